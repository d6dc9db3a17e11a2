//! The arrays of `out=`, which `toyc._out` has made row-major.

use crate::error;
use crate::exit::Visit;
use numpy::prelude::*;
use numpy::{PyArrayDyn, PyReadwriteArrayDyn, PyUntypedArray};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyList;
use std::cell::Cell;
use std::ops::Range;
use toyc::{Out, Scalar};

pub const KEYWORD: &str = "out";

pub struct Outs<'py> {
    pub result_count: usize,
    /// Compiled code writes the arrays itself. The interpreter's results are copied into them.
    is_compiled: bool,
    targets: Vec<Target<'py>>,
    /// As `toyc._out` gave them.
    described: Bound<'py, PyList>,
}

struct Target<'py> {
    result: usize,
    fields: Vec<String>,
    memory: Bound<'py, PyUntypedArray>,
    addresses: Range<usize>,
    writer: Box<dyn Writer + 'py>,
    is_argument: Cell<bool>,
}

/// How an argument lies beside the arrays.
pub enum Overlap {
    None,
    /// It is the array of this number, which the function can so update where it lies.
    Whole(usize),
    /// The function must get a copy.
    Partial,
}

trait Writer {
    fn out(&mut self, result: usize) -> Out<'_>;
}

impl<T: Scalar + numpy::Element> Writer for PyReadwriteArrayDyn<'_, T> {
    fn out(&mut self, result: usize) -> Out<'_> {
        Out::new(result, self.as_array_mut())
    }
}

impl<'py> Outs<'py> {
    pub fn new(out: &Bound<'py, PyAny>, is_compiled: bool) -> PyResult<Self> {
        let py = out.py();
        let _visit = Visit::attached(py);
        let (result_count, described): (_, Bound<PyList>) =
            helpers(py)?.call_method1(intern!(py, "take_apart"), (out,))?.extract()?;
        let targets = described.iter().map(|target| Target::new(&target)).collect::<PyResult<_>>()?;
        Ok(Self { result_count, is_compiled, targets, described })
    }

    /// For a row-major array. Only one argument can be updated in each, and none that is compiled in.
    pub fn overlap(&self, argument: &Bound<PyUntypedArray>, is_const: bool) -> PyResult<Overlap> {
        let own = addresses(argument)?;
        if own.is_empty() {
            return Ok(Overlap::Partial);
        }
        let meets = |other: &Range<usize>| own.start.max(other.start) < own.end.min(other.end);
        let Some(number) = self.targets.iter().position(|target| meets(&target.addresses)) else {
            return Ok(Overlap::None);
        };
        let Target { memory, addresses, is_argument, .. } = &self.targets[number];
        let is_same = *addresses == own
            && memory.shape() == argument.shape()
            && memory.dtype().is_equiv_to(&argument.dtype());
        let is_updated = is_same && self.is_compiled && !is_const && !is_argument.replace(true);
        Ok(if is_updated { Overlap::Whole(number) } else { Overlap::Partial })
    }

    pub fn for_call(&mut self) -> Vec<Out<'_>> {
        let outs = self.targets.iter_mut().map(|Target { result, fields, writer, .. }| {
            fields.iter().fold(writer.out(*result), |out, name| out.field(name))
        });
        outs.collect()
    }

    pub fn deliver(self, results: Vec<Bound<'py, PyAny>>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let py = self.described.py();
        let _visit = Visit::attached(py);
        let results = PyList::new(py, results)?;
        helpers(py)?.call_method1(intern!(py, "deliver"), (&results, self.described, self.is_compiled))?;
        Ok(results.iter().collect())
    }
}

impl<'py> Target<'py> {
    fn new(described: &Bound<'py, PyAny>) -> PyResult<Self> {
        fn of<'py, T: Scalar + numpy::Element>(
            array: &Bound<'py, PyAny>,
        ) -> Option<PyResult<Box<dyn Writer + 'py>>> {
            Some(match array.cast::<PyArrayDyn<T>>().ok()?.try_readwrite() {
                Ok(writer) => Ok(Box::new(writer)),
                Err(_) => Err(error::argument(array.py(), "`out` is in use by another call")),
            })
        }
        let (result, fields, memory, _): (_, _, Bound<PyUntypedArray>, Bound<PyAny>) = described.extract()?;
        let types = [of::<f64>, of::<f32>, of::<i64>, of::<i32>, of::<i16>, of::<i8>, of::<u8>, of::<bool>];
        let Some(writer) = types.iter().find_map(|of| of(&memory)) else {
            return Err(PyErr::from_value(
                helpers(described.py())?.call_method1("unknown_type", (described,))?,
            ));
        };
        Ok(Self {
            result,
            fields,
            addresses: addresses(&memory)?,
            memory,
            writer: writer?,
            is_argument: Cell::new(false),
        })
    }
}

fn helpers<'py>(py: Python<'py>) -> PyResult<&'py Bound<'py, PyModule>> {
    static MODULE: PyOnceLock<Py<PyModule>> = PyOnceLock::new();
    Ok(MODULE.get_or_try_init(py, || py.import("toyc._out").map(Bound::unbind))?.bind(py))
}

fn addresses(array: &Bound<PyUntypedArray>) -> PyResult<Range<usize>> {
    let py = array.py();
    let interface = array.getattr(intern!(py, "__array_interface__"))?;
    let start: usize = interface.get_item(intern!(py, "data"))?.get_item(0)?.extract()?;
    Ok(start..start + array.len() * array.dtype().itemsize())
}
