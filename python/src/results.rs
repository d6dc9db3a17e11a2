//! Toy values as Python objects. An array takes over the memory that compiled code wrote.

use numpy::PyArray;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString, PyTuple};
use toyc::ndarray::ArcArrayD;
use toyc::{Tensor, Value};

/// `None`, the one result, or a tuple, as a Python function would give.
pub fn returned<'py>(py: Python<'py>, mut results: Vec<Bound<'py, PyAny>>) -> PyResult<Bound<'py, PyAny>> {
    match results.len() {
        0 => Ok(py.None().into_bound(py)),
        1 => Ok(results.remove(0)),
        _ => Ok(PyTuple::new(py, results)?.into_any()),
    }
}

pub fn convert(py: Python, value: Value) -> PyResult<Bound<PyAny>> {
    let is_extended = value.as_extended().is_some();
    match value {
        Value::Tensor(Tensor::Bool(elements)) => array(py, elements),
        Value::Tensor(Tensor::U8(elements)) => array(py, elements),
        Value::Tensor(Tensor::I8(elements)) => array(py, elements),
        Value::Tensor(Tensor::I16(elements)) => array(py, elements),
        Value::Tensor(Tensor::I32(elements)) => array(py, elements),
        Value::Tensor(Tensor::I64(elements)) => array(py, elements),
        Value::Tensor(Tensor::F32(elements)) => array(py, elements),
        Value::Tensor(Tensor::F64(elements)) => array(py, elements),
        Value::String(text) => Ok(PyString::new(py, &text).into_any()),
        Value::Struct(mut fields) if is_extended => {
            let (name, stored) = fields.remove(0);
            py.import("toyc._extended")?.call_method1("restore", (name, convert(py, stored)?))
        }
        Value::Struct(fields) if is_repeated(&fields) => {
            let items = convert_each(py, fields.into_iter().map(|(_, item)| item))?;
            Ok(PyList::new(py, items)?.into_any())
        }
        Value::Struct(fields) => {
            let dict = PyDict::new(py);
            for (name, field) in fields {
                dict.set_item(name, convert(py, field)?)?;
            }
            Ok(dict.into_any())
        }
    }
}

pub fn convert_each(py: Python, values: impl IntoIterator<Item = Value>) -> PyResult<Vec<Bound<PyAny>>> {
    values.into_iter().map(|value| convert(py, value)).collect()
}

/// A repeated field's items are named 0, 1, and so on.
fn is_repeated(fields: &[(String, Value)]) -> bool {
    !fields.is_empty() && fields.iter().enumerate().all(|(position, (name, _))| *name == position.to_string())
}

/// Rank 0 gives a NumPy scalar, as NumPy's own functions do.
fn array<T: numpy::Element + Clone>(py: Python, elements: ArcArrayD<T>) -> PyResult<Bound<PyAny>> {
    let is_scalar = elements.ndim() == 0;
    let array = PyArray::from_owned_array(py, elements.into_owned()).into_any();
    if is_scalar { array.get_item(()) } else { Ok(array) }
}
