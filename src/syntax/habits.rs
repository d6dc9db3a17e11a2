//! The Toy spellings of what people bring from other languages, for the syntax errors that those cause.

/// To end an error at the token `found`.
pub fn advice(previous: &str, found: &str) -> &'static str {
    match (previous, found) {
        (_, "and") => "; write `&&`, or `&` for arrays",
        (_, "or") => "; write `||`, or `|` for arrays",
        ("not", _) => "; write `!` in place of `not`",
        (_, "//") => "; a comment starts with `#`",
        ("/", "*") | (_, "/") => "; a comment starts with `#`, and ends with its line",
        (_, "'") => "; a string takes double quotes",
        _ => "",
    }
}

/// To end any error in a statement, given its first and fourth tokens.
pub fn advice_on_statement(words: [&str; 2]) -> &'static str {
    match words {
        ["elif", _] => "; write `else if` in place of `elif`",
        ["let", _] => "; declare a variable with `var`",
        ["for", "range"] => "; write a counted loop as `for i in 0:n { … }`",
        _ => "",
    }
}
