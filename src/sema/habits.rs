//! The Toy spellings of what people bring from NumPy and other languages, for the errors that those cause.

/// For a name that is unknown.
pub fn spelling_of_name(name: &str) -> Option<&'static str> {
    Some(match name {
        "np" | "numpy" | "jnp" | "math" | "linalg" => {
            "functions need no prefix, so write `exp(x)` for `np.exp(x)`"
        }
        "None" => "write `newaxis` in a subscript, and leave out an `axis=` to take all axes",
        "True" | "False" => "write `true` and `false`",
        "not" => "write `!x`",
        "range" => "write a counted loop as `for i in 0:n`, or an array of numbers as `arange(n)`",
        "array" | "asarray" => "a list such as `[1, 2]` is an array already",
        "concatenate" | "append" => "write `concat(a, b)`",
        "matmul" => "write `a @ b`",
        "pow" | "power" => "write `a ** b`",
        "arcsin" | "arccos" | "arctan" | "arctan2" | "arcsinh" | "arccosh" | "arctanh" => {
            "write `a` for `arc`, as in `asin`"
        }
        _ => return spelling_of_type(name),
    })
}

pub fn spelling_of_type(name: &str) -> Option<&'static str> {
    Some(match name {
        "let" | "auto" => "declare a variable with `var`",
        "int" | "int64" | "long" => "write `i64`",
        "int32" => "write `i32`",
        "uint8" => "write `u8`",
        "float" | "float64" | "double" => "write `f64`, or `f32` for single precision",
        "float32" => "write `f32`",
        "complex64" => "write `c64`",
        "complex" | "complex128" => "write `c128`",
        "str" => "write `string`",
        _ => return None,
    })
}

/// For a field of a tensor. `is_function` says that a function has its name.
pub fn spelling_of_field(name: &str, is_function: bool) -> Option<String> {
    let spelling = match name {
        "T" => "transpose(x)",
        "ndim" => "len(shape(x))",
        "size" => "prod(shape(x))",
        "astype" => "f32(x)",
        "var" => "variance(x)",
        "flatten" | "ravel" => "reshape(x, [-1])",
        "reshape" => "reshape(x, [2, 3])",
        "copy" => "var y = x;",
        _ => return is_function.then(|| format!("; write `{name}(x)`")),
    };
    Some(format!("; write `{spelling}`"))
}
