//! Python objects as Toy arguments. The common ones are read here; `toyc._convert` reduces the rest to those.

use crate::error;
use crate::exit::Visit;
use crate::out::{Outs, Overlap};
use numpy::prelude::*;
use numpy::{PyArrayDyn, PyReadonlyArrayDyn, PyUntypedArray};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple, PyType};
use std::fmt;
use toyc::{Argument, Function, Out, Scalar};

/// The most axes that an array can be viewed with.
const RANK: usize = 32;
/// How deep structs may nest. A dict that holds itself ends here.
const NESTING: usize = 100;

/// An argument that keeps the arrays it borrows alive.
pub enum Given<'py> {
    Array(Box<dyn Borrowed + 'py>),
    /// The array of this number among those of `out=`.
    Out(usize),
    /// An array of bools, whose bytes need not be 0 or 1.
    Bools(PyReadonlyArrayDyn<'py, u8>),
    /// A list of whole numbers.
    Integers(PyReadonlyArrayDyn<'py, i64>),
    /// A list of other numbers.
    Floats(PyReadonlyArrayDyn<'py, f64>),
    Bool(bool),
    Integer(i64),
    Float(f64),
    String(String),
    Struct(Vec<(String, Given<'py>)>),
}

pub trait Borrowed {
    fn argument(&self) -> Argument<'_>;
}

impl<T: Scalar + numpy::Element> Borrowed for PyReadonlyArrayDyn<'_, T> {
    fn argument(&self) -> Argument<'_> {
        self.as_array().into()
    }
}

/// Where a value lies: a parameter, or a field inside one.
struct Path<'a> {
    function: &'a Function,
    overlap: &'a dyn Fn(&Bound<PyUntypedArray>) -> PyResult<Overlap>,
    outer: Option<&'a Path<'a>>,
    name: &'a str,
    depth: usize,
}

impl Path<'_> {
    fn field<'a>(&'a self, name: &'a str) -> Path<'a> {
        Path { outer: Some(self), name, depth: self.depth + 1, ..*self }
    }

    fn error(&self, py: Python, fault: impl fmt::Display) -> PyErr {
        error::argument(py, &format!("the argument '{self}' {fault}"))
    }
}

impl fmt::Display for Path<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.outer {
            Some(outer) => write!(f, "{outer}.{}", self.name),
            None => f.write_str(self.name),
        }
    }
}

impl<'py> Given<'py> {
    pub fn new(
        value: &Bound<'py, PyAny>,
        function: &Function,
        parameter: &str,
        outs: Option<&Outs>,
    ) -> PyResult<Self> {
        let _visit = Visit::attached(value.py());
        let overlap = &|array: &Bound<PyUntypedArray>| {
            outs.map_or(Ok(Overlap::None), |outs| outs.overlap(array, function.is_const(parameter)))
        };
        Self::any(value, &Path { function, overlap, outer: None, name: parameter, depth: 0 })
    }

    pub fn argument(&self, outs: &[Out]) -> Argument<'_> {
        match self {
            Self::Array(array) => array.argument(),
            Self::Out(number) => outs[*number].argument(),
            Self::Bools(bytes) => Argument::bools(bytes.as_array()),
            Self::Integers(values) => Argument::integers(values.to_owned_array()),
            Self::Floats(values) => Argument::floats(values.to_owned_array()),
            Self::Bool(value) => (*value).into(),
            Self::Integer(value) => Argument::integer(*value),
            Self::Float(value) => Argument::float(*value),
            Self::String(text) => text.as_str().into(),
            Self::Struct(fields) => {
                Argument::fields(fields.iter().map(|(name, field)| (name.as_str(), field.argument(outs))))
            }
        }
    }

    fn any(value: &Bound<'py, PyAny>, path: &Path) -> PyResult<Self> {
        if let Some(given) = Self::common(value, path)? {
            return Ok(given);
        }
        let place = path.to_string();
        let stated = path.function.stated_element(&place);
        let converted =
            value.py().import("toyc._convert")?.call_method1("convert", (value, place, stated))?;
        let (value, is_literal): (Bound<PyAny>, bool) = converted.extract()?;
        let fault = || match value.is_instance_of::<PyUntypedArray>() {
            true => "is the `out` of a call that is still running",
            false => "has no type in Toy",
        };
        let given = Self::common(&value, path)?.ok_or_else(|| path.error(value.py(), fault()))?;
        Ok(match (is_literal, borrow(&value), borrow(&value)) {
            (true, Some(integers), _) => Self::Integers(integers),
            (true, _, Some(floats)) => Self::Floats(floats),
            _ => given,
        })
    }

    fn common(value: &Bound<'py, PyAny>, path: &Path) -> PyResult<Option<Self>> {
        Ok(if let Ok(array) = value.cast_exact::<PyUntypedArray>() {
            if array.ndim() > RANK {
                return Err(path.error(value.py(), format!("has more than {RANK} axes")));
            }
            match (array.is_c_contiguous() && array.is_aligned())
                .then(|| (path.overlap)(array))
                .transpose()?
            {
                Some(Overlap::None) => Self::array(array),
                Some(Overlap::Whole(number)) => Some(Self::Out(number)),
                _ => Self::array(array.call_method0(intern!(value.py(), "copy"))?.cast()?),
            }
        } else if let Ok(number) = value.cast_exact::<PyFloat>() {
            Some(Self::Float(number.value()))
        } else if let Ok(truth) = value.cast_exact::<PyBool>() {
            Some(Self::Bool(truth.is_true()))
        } else if value.is_exact_instance_of::<PyInt>() {
            Some(value.extract().map(Self::Integer).or_else(|_| Self::past_64_bits(value, path))?)
        } else if let Ok(text) = value.cast::<PyString>() {
            let text = text.to_str().map_err(|_| path.error(value.py(), "is not valid Unicode"))?;
            Some(Self::String(text.into()))
        } else if let Ok(fields) = value.cast::<PyDict>() {
            Some(Self::fields(fields, path)?)
        } else if is_numpy_scalar(value)? {
            Self::array(value.call_method0(intern!(value.py(), "__array__"))?.cast()?)
        } else if (value.is_instance_of::<PyList>() || value.is_instance_of::<PyTuple>())
            && let Some(count) = path.function.repeat_count(&path.to_string())
        {
            Some(Self::items(value, count, path)?)
        } else {
            None
        })
    }

    /// As with a literal, such an integer is a float.
    fn past_64_bits(value: &Bound<'py, PyAny>, path: &Path) -> PyResult<Self> {
        let nearest: f64 =
            value.extract().map_err(|_| path.error(value.py(), "is too large even for f64"))?;
        match value.eq(nearest)? {
            true => Ok(Self::Float(nearest)),
            false => Err(path.error(value.py(), format!("has {value}, which f64 would round; pass a float"))),
        }
    }

    /// Gives `None` unless the elements are of one of Toy's types, in this machine's byte order.
    fn array(array: &Bound<'py, PyUntypedArray>) -> Option<Self> {
        fn of<'py, T: Scalar + numpy::Element>(array: &Bound<'py, PyAny>) -> Option<Given<'py>> {
            Some(Given::Array(Box::new(borrow::<T>(array)?)))
        }
        let dtype = array.dtype();
        match (dtype.kind(), dtype.itemsize()) {
            (b'b', 1) => {
                let bytes =
                    array.call_method1(intern!(array.py(), "view"), (numpy::dtype::<u8>(array.py()),));
                borrow(&bytes.ok()?).map(Self::Bools)
            }
            (b'u', 1) => of::<u8>(array),
            (b'i', 1) => of::<i8>(array),
            (b'i', 2) => of::<i16>(array),
            (b'i', 4) => of::<i32>(array),
            (b'i', 8) => of::<i64>(array),
            (b'f', 4) => of::<f32>(array),
            (b'f', 8) => of::<f64>(array),
            _ => None,
        }
    }

    fn fields(fields: &Bound<'py, PyDict>, path: &Path) -> PyResult<Self> {
        let py = fields.py();
        if path.depth == NESTING {
            return Err(path.error(py, format!("nests more than {NESTING} deep")));
        }
        // Converting may run Python code, and another thread may change the dict meanwhile.
        let entries: Vec<_> = fields.iter().collect();
        let fields = entries.iter().map(|(key, value)| {
            let name: String =
                key.extract().map_err(|_| path.error(py, format!("has the key {key:?}, not a name")))?;
            let field = Self::any(value, &path.field(&name))?;
            Ok((name, field))
        });
        fields.collect::<PyResult<_>>().map(Self::Struct)
    }

    /// A repeated field, whose items are named by their positions.
    fn items(list: &Bound<'py, PyAny>, count: usize, path: &Path) -> PyResult<Self> {
        let items: Vec<Bound<PyAny>> = list.extract()?;
        if items.len() != count {
            return Err(path.error(list.py(), format!("has length {}; expected {count}", items.len())));
        }
        let fields = items.iter().enumerate().map(|(position, item)| {
            let name = position.to_string();
            let field = Self::any(item, &path.field(&name))?;
            Ok((name, field))
        });
        fields.collect::<PyResult<_>>().map(Self::Struct)
    }
}

fn is_numpy_scalar(value: &Bound<PyAny>) -> PyResult<bool> {
    static GENERIC: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    value.is_instance(GENERIC.import(value.py(), "numpy", "generic")?)
}

fn borrow<'py, T: numpy::Element>(array: &Bound<'py, PyAny>) -> Option<PyReadonlyArrayDyn<'py, T>> {
    array.cast::<PyArrayDyn<T>>().ok()?.try_readonly().ok()
}
