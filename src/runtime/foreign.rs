//! Finds the C functions that `extern def` declares, and calls them and `printf` for the interpreter.

use crate::diagnostics::Diagnostic;
use crate::model::number::Number;
use crate::model::tensor::with_array;
use crate::model::{Conversion, Element, Tensor};
use libffi::middle::{Arg, Cif, CodePtr, Type};
use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};
use std::error::Error;
use std::ffi::{CString, c_void};
use std::marker::PhantomData;
use std::path::{Path, PathBuf};

/// Always searched last. Their unversioned `.so` names are linker scripts, which cannot be loaded.
const SYSTEM_LIBRARIES: [(&str, &str); 2] = [("m", "libm.so.6"), ("c", "libc.so.6")];

/// What C's `printf` writes, with a decimal point in any locale. The conversion is for the number's type.
pub fn formatted(conversion: Conversion, number: Number) -> Vec<u8> {
    let format = CString::new(conversion.to_string()).expect("a conversion holds no NUL");
    // SAFETY: the format takes one value of the type that is passed, `snprintf` keeps to the room that it is
    // given, and the locale is freed once it is out of use.
    let write = |text: &mut [u8]| unsafe {
        let (start, room) = (text.as_mut_ptr().cast(), text.len());
        let plain = libc::newlocale(libc::LC_ALL_MASK, c"C".as_ptr(), std::ptr::null_mut());
        let hosts = libc::uselocale(plain);
        let length = match (number, conversion.element()) {
            (Number::Int(value), Some(Element::I64)) => libc::snprintf(start, room, format.as_ptr(), value),
            (Number::Float(value), Some(Element::F64)) => libc::snprintf(start, room, format.as_ptr(), value),
            _ => unreachable!("sema casts a value to the type of its conversion"),
        };
        libc::uselocale(hosts);
        libc::freelocale(plain);
        length.max(0) as usize
    };
    let mut text = vec![0; write(&mut []) + 1];
    write(&mut text);
    text.pop();
    text
}

/// Loaded shared libraries, in the order in which they are searched.
#[derive(Debug)]
pub struct Libraries(Vec<Library>);

impl Libraries {
    /// Loads each library, given by its path or as the linker's `-l` names it, then libm and libc.
    pub fn open(names: &[String]) -> Result<Self, Diagnostic> {
        let names = names.iter().map(String::as_str).chain(SYSTEM_LIBRARIES.map(|(name, _)| name));
        names.map(load).collect::<Result<_, _>>().map(Self)
    }

    /// The address of a symbol. It is valid while these libraries live.
    pub fn symbol(&self, name: &str) -> Option<usize> {
        self.0.iter().find_map(|library| {
            // SAFETY: only the symbol's address is taken; nothing is read through it.
            let symbol = unsafe { library.get::<*mut c_void>(name) }.ok()?;
            Some(symbol.into_raw().expose_provenance()).filter(|&address| address != 0)
        })
    }

    /// The function of this name, taken on the program's word to have this signature.
    pub fn function(
        &self,
        name: &str,
        parameters: &[Element],
        result: Option<Element>,
    ) -> Option<Function<'_>> {
        Some(Function {
            code: CodePtr(std::ptr::with_exposed_provenance_mut(self.symbol(name)?)),
            interface: Cif::new(
                parameters.iter().copied().map(c_type),
                result.map_or_else(Type::void, c_type),
            ),
            parameters: parameters.to_vec(),
            result,
            libraries: PhantomData,
        })
    }
}

/// The message for a function that [`Libraries::symbol`] does not find.
pub fn missing(name: &str) -> String {
    format!("the C function '{name}' is not in libc, libm or a library given with --link")
}

fn load(name: &str) -> Result<Library, Diagnostic> {
    // SAFETY: loading runs the library's initialisers, which whoever names it asks for.
    unsafe { Library::open(Some(file_of(name).as_path()), RTLD_NOW | RTLD_LOCAL) }.map_err(|error| {
        let cause = error.source().unwrap_or(&error);
        Diagnostic::unplaced(format!("cannot load the library '{name}': {cause}"))
    })
}

fn file_of(name: &str) -> PathBuf {
    match SYSTEM_LIBRARIES.iter().find(|(short, _)| *short == name) {
        Some((_, file)) => file.into(),
        None if name.contains('/') => name.into(),
        None if !name.contains(".so") => format!("lib{name}.so").into(),
        // The loader does not look in the current folder for a bare file name.
        None if Path::new(name).is_file() => Path::new(".").join(name),
        None => name.into(),
    }
}

fn c_type(element: Element) -> Type {
    match element {
        Element::Bool | Element::U8 => Type::u8(),
        Element::I8 => Type::i8(),
        Element::I16 => Type::i16(),
        Element::I32 => Type::i32(),
        Element::I64 => Type::i64(),
        Element::F32 => Type::f32(),
        Element::F64 => Type::f64(),
        extended => unreachable!("sema leaves no {extended}"),
    }
}

fn by_value(scalar: &Tensor) -> Arg<'_> {
    with_array!(scalar, array => Arg::new(array.first().expect("a scalar has an element")))
}

/// A C function of scalars.
pub struct Function<'a> {
    code: CodePtr,
    interface: Cif,
    parameters: Vec<Element>,
    result: Option<Element>,
    libraries: PhantomData<&'a Libraries>,
}

impl Function<'_> {
    /// Calls the function, then flushes whatever it printed through C's buffers.
    pub fn call(&self, arguments: &[Tensor]) -> Option<Tensor> {
        assert!(arguments.iter().map(Tensor::kind).eq(self.parameters.iter().copied()));
        let arguments: Vec<Arg> = arguments.iter().map(by_value).collect();
        let (interface, code) = (&self.interface, self.code);
        // SAFETY: the arguments and the result have the types in `interface`, and the library is
        // still loaded. That the C function has this signature is the promise of `extern def`.
        let result = unsafe {
            match self.result {
                None => {
                    interface.call::<()>(code, &arguments);
                    None
                }
                Some(Element::Bool) => Some(Tensor::scalar(interface.call::<u8>(code, &arguments) != 0)),
                Some(Element::U8) => Some(Tensor::scalar(interface.call::<u8>(code, &arguments))),
                Some(Element::I8) => Some(Tensor::scalar(interface.call::<i8>(code, &arguments))),
                Some(Element::I16) => Some(Tensor::scalar(interface.call::<i16>(code, &arguments))),
                Some(Element::I32) => Some(Tensor::scalar(interface.call::<i32>(code, &arguments))),
                Some(Element::I64) => Some(Tensor::scalar(interface.call::<i64>(code, &arguments))),
                Some(Element::F32) => Some(Tensor::scalar(interface.call::<f32>(code, &arguments))),
                Some(Element::F64) => Some(Tensor::scalar(interface.call::<f64>(code, &arguments))),
                Some(extended) => unreachable!("sema leaves no {extended}"),
            }
        };
        // SAFETY: a null stream asks `fflush` to flush every open one.
        unsafe { libc::fflush(std::ptr::null_mut()) };
        result
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn system_functions_take_and_give_their_own_types() {
        let libraries = Libraries::open(&["m".into()]).unwrap();
        let ldexpf = libraries.function("ldexpf", &[Element::F32, Element::I32], Some(Element::F32)).unwrap();
        assert_eq!(ldexpf.call(&[Tensor::scalar(1.5f32), Tensor::scalar(3)]), Some(Tensor::scalar(12f32)));
        let abs = libraries.function("abs", &[Element::I32], Some(Element::I32)).unwrap();
        assert_eq!(abs.call(&[Tensor::scalar(-7)]), Some(Tensor::scalar(7)));
        assert_eq!(libraries.symbol("no_such_function"), None);
    }

    #[test]
    fn a_missing_library_is_named() {
        let error = Libraries::open(&["no_such_library".into()]).unwrap_err();
        assert!(error.message.contains("libno_such_library.so"), "{}", error.message);
    }
}
