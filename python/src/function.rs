//! `toyc.Function`. It is native all the way, to keep the cost of a call low.

use crate::arguments::Given;
use crate::error::{self, detached};
use crate::interrupt::interruptible;
use crate::out::{self, Outs};
use crate::stdout::Stdout;
use crate::{fork, results};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyTuple};
use std::path::PathBuf;
use toyc::{Argument, Out, Output, Specialization, Value};

/// Named as the command line's `-emit` names them.
const STAGES: [(&str, Output); 6] = [
    ("mlir", Output::Mlir),
    ("mlir-affine", Output::MlirAffine),
    ("mlir-llvm", Output::MlirLlvm),
    ("llvm", Output::Llvm),
    ("asm", Output::Assembly),
    ("header", Output::Header),
];

/// A Toy function. Calling it compiles it once for each set of argument types.
#[pyclass(frozen, weakref, module = "toyc")]
pub struct Function {
    function: toyc::Function,
    #[pyo3(get, name = "__name__")]
    name: String,
    /// What another process needs to make the program again.
    recipe: Py<PyAny>,
}

#[pymethods]
impl Function {
    #[pyo3(signature = (*args, **kwargs))]
    fn __call__<'py>(
        &self,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (mut outs, mut stdout) = (self.outs(kwargs, true)?, Stdout::default());
        let values = interruptible(args.py(), || {
            self.with_specialization(args, kwargs, outs.as_mut(), |specialization, arguments, outs| {
                fork::postponed(|| specialization.compile())?;
                specialization.call_into(arguments, outs, Some(&mut stdout))
            })
        });
        conclude(args.py(), stdout, values, outs)
    }

    /// Runs on the reference interpreter, which is slow and shares no code generator with a call.
    #[pyo3(signature = (*args, **kwargs))]
    fn interpret<'py>(
        &self,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (mut outs, mut stdout) = (self.outs(kwargs, false)?, Stdout::default());
        let values = interruptible(args.py(), || {
            self.with_specialization(args, kwargs, outs.as_mut(), |specialization, arguments, _| {
                specialization.interpret(arguments, &mut stdout)
            })
        });
        conclude(args.py(), stdout, values, outs)
    }

    /// Compiles for arguments like these, without running.
    #[pyo3(signature = (*args, **kwargs))]
    fn compile(&self, args: &Bound<PyTuple>, kwargs: Option<&Bound<PyDict>>) -> PyResult<()> {
        self.inspect(args, kwargs, Specialization::compile)
    }

    /// Reports each source line's fusion, vectors, tiles, threads and allocations.
    #[pyo3(signature = (*args, **kwargs))]
    fn explain(&self, args: &Bound<PyTuple>, kwargs: Option<&Bound<PyDict>>) -> PyResult<String> {
        self.inspect(args, kwargs, Specialization::explain)
    }

    /// The code for arguments like these, at one stage of compiling.
    #[pyo3(signature = (stage, /, *args, **kwargs))]
    fn ir(&self, stage: &str, args: &Bound<PyTuple>, kwargs: Option<&Bound<PyDict>>) -> PyResult<String> {
        let Some(&(_, output)) = STAGES.iter().find(|(name, _)| *name == stage) else {
            let known = STAGES.map(|(name, _)| name).join(", ");
            return Err(error::usage(args.py(), &format!("there is no stage '{stage}'; there are {known}")));
        };
        let text = self.inspect(args, kwargs, |specialization| specialization.emit(output))?;
        Ok(String::from_utf8_lossy(&text).into_owned())
    }

    /// Reads a parameter's value from a .npy, .npz or .safetensors file, as `--arg` does.
    fn read<'py>(&self, py: Python<'py>, parameter: &str, path: PathBuf) -> PyResult<Bound<'py, PyAny>> {
        results::convert(
            py,
            detached(py, || self.function.read_argument(parameter, &path.to_string_lossy()))?,
        )
    }

    /// Builds a struct parameter's value from a mapping with a file's keys. Nothing is copied.
    fn fill<'py>(&self, parameter: &str, tensors: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let py = tensors.py();
        let keys = results::convert(py, detached(py, || self.function.argument_keys(parameter))?)?;
        py.import("toyc._convert")?.call_method1("look_up", (keys, tensors))
    }

    /// The names of the parameters, in order.
    #[getter]
    fn parameters<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.function.parameter_names())
    }

    #[getter]
    fn __signature__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let defaults = self.function.parameter_names().map(|name| self.default(py, name));
        let arguments = (self.parameters(py)?, defaults.collect::<PyResult<Vec<_>>>()?);
        py.import("toyc._signature")?.call_method1("signature", arguments)
    }

    fn __repr__(&self) -> String {
        format!("<toyc.Function {:?}>", self.function)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        let restore = py.import("toyc._program")?.getattr("restore_function")?;
        (restore, (&self.recipe, &self.name)).into_pyobject(py)
    }
}

impl Function {
    pub fn new(function: toyc::Function, name: &str, recipe: Py<PyAny>) -> Self {
        Self { function, name: name.into(), recipe }
    }

    /// A parameter's default, as Python would write it.
    fn default<'py>(&self, py: Python<'py>, parameter: &str) -> PyResult<Option<Bound<'py, PyAny>>> {
        let literal = |value| match value {
            Value::String(_) => results::convert(py, value),
            _ => results::convert(py, value)?.call_method0("tolist"),
        };
        self.function.default_value(parameter).map(literal).transpose()
    }

    /// A function with a parameter of that name keeps it.
    fn takes_out(&self) -> bool {
        self.function.parameter_names().all(|name| name != out::KEYWORD)
    }

    fn outs<'py>(
        &self,
        kwargs: Option<&Bound<'py, PyDict>>,
        is_compiled: bool,
    ) -> PyResult<Option<Outs<'py>>> {
        let Some(kwargs) = kwargs.filter(|_| self.takes_out()) else { return Ok(None) };
        kwargs
            .get_item(out::KEYWORD)?
            .filter(|out| !out.is_none())
            .map(|out| Outs::new(&out, is_compiled))
            .transpose()
    }

    fn inspect<T: Send>(
        &self,
        args: &Bound<PyTuple>,
        kwargs: Option<&Bound<PyDict>>,
        work: impl FnOnce(&Specialization) -> Result<T, toyc::Error> + Send,
    ) -> PyResult<T> {
        self.with_specialization(args, kwargs, self.outs(kwargs, true)?.as_mut(), |specialization, _, _| {
            fork::postponed(|| work(specialization))
        })
    }

    /// Does `work` without the GIL, on one argument for each parameter.
    fn with_specialization<T: Send>(
        &self,
        args: &Bound<PyTuple>,
        kwargs: Option<&Bound<PyDict>>,
        outs: Option<&mut Outs>,
        work: impl FnOnce(&Specialization, &[Argument], Vec<Out>) -> Result<T, toyc::Error> + Send,
    ) -> PyResult<T> {
        let given = self.in_order(args, kwargs, outs.as_deref())?;
        let expected = outs.as_ref().map(|outs| outs.result_count);
        let outs = outs.map(Outs::for_call).unwrap_or_default();
        let arguments: Vec<_> = given.iter().map(|given| given.argument(&outs)).collect();
        toyc::note_environment();
        let outcome = detached(args.py(), || {
            let specialization = fork::postponed(|| self.function.specialize(&arguments))?;
            let count = specialization.result_count()?;
            Ok(match expected.filter(|&expected| expected != count) {
                None => Ok(work(&specialization, &arguments, outs)?),
                Some(expected) => {
                    Err(format!("`out` must have one entry for each result: {count}, not {expected}"))
                }
            })
        });
        if let Some(advice) = self.function.take_advice() {
            args.py()
                .import("warnings")?
                .call_method1("warn", (advice, args.py().get_type::<pyo3::exceptions::PyRuntimeWarning>()))?;
        }
        outcome?.map_err(|fault| error::argument(args.py(), &fault))
    }

    fn in_order<'py>(
        &self,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<PyDict>>,
        outs: Option<&Outs>,
    ) -> PyResult<Vec<Given<'py>>> {
        let py = args.py();
        let wrong = |fault: String| error::argument(py, &format!("{:?} {fault}", self.function));
        let names = || self.function.parameter_names();
        if args.len() > names().len() {
            return Err(wrong(format!("is given too many arguments: {}", args.len())));
        }
        for (keyword, _) in kwargs.into_iter().flatten() {
            let keyword = keyword.cast::<PyString>()?.to_str()?;
            match names().position(|name| name == keyword) {
                None if keyword == out::KEYWORD => {}
                None => return Err(wrong(format!("has no parameter '{keyword}'"))),
                Some(position) if position < args.len() => {
                    return Err(wrong(format!("is given '{keyword}' twice")));
                }
                Some(_) => {}
            }
        }
        let mut positional = args.iter();
        let given = names().map(|name| {
            let value = match (positional.next(), kwargs) {
                (None, Some(kwargs)) => kwargs.as_unbound().bind(py).get_item(name)?,
                (value, _) => value,
            };
            let value = value.map_or_else(|| self.default(py, name), |value| Ok(Some(value)))?;
            let value = value.ok_or_else(|| wrong(format!("needs the argument '{name}'")))?;
            Given::new(&value, &self.function, name, outs)
        });
        given.collect()
    }
}

fn conclude<'py>(
    py: Python<'py>,
    stdout: Stdout,
    values: PyResult<Vec<Value>>,
    outs: Option<Outs<'py>>,
) -> PyResult<Bound<'py, PyAny>> {
    let mut results = results::convert_each(py, stdout.failure.map_or(values, Err)?)?;
    if let Some(outs) = outs {
        results = outs.deliver(results)?;
    }
    results::returned(py, results)
}
