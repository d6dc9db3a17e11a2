//! A parsed program, which `toyc.Program` wraps.

use crate::error::detached;
use crate::fork;
use crate::function::Function;
use pyo3::prelude::*;
use std::path::PathBuf;

#[pyclass(frozen, module = "toyc._native")]
pub struct Options(toyc::Options);

#[pymethods]
impl Options {
    #[new]
    fn new(level: u8, threads: Option<usize>, link: Vec<String>, debug: bool) -> Self {
        Self(toyc::Options { level, threads, link, debug, ..toyc::Options::default() })
    }
}

#[pyclass(frozen, module = "toyc._native")]
pub struct Program(toyc::Program);

#[pymethods]
impl Program {
    #[staticmethod]
    fn compile(py: Python, name: &str, source: &str, options: &Options) -> PyResult<Self> {
        detached(py, || toyc::Program::compile_with(name, source, options.0.clone())).map(Self)
    }

    #[staticmethod]
    fn load(py: Python, path: PathBuf, options: &Options) -> PyResult<Self> {
        detached(py, || toyc::Program::load_with(path, options.0.clone())).map(Self)
    }

    #[staticmethod]
    fn from_files(py: Python, files: Vec<(String, String)>, options: &Options) -> PyResult<Self> {
        detached(py, || toyc::Program::from_files(&files, options.0.clone())).map(Self)
    }

    fn files(&self) -> Vec<(&str, &str)> {
        self.0.files().collect()
    }

    fn warnings(&self, py: Python) -> PyResult<Vec<String>> {
        detached(py, || self.0.warnings())
    }

    fn function_names(&self) -> Vec<&str> {
        self.0.function_names().collect()
    }

    fn function(&self, py: Python, name: &str, recipe: Py<PyAny>) -> PyResult<Function> {
        let function = detached(py, || fork::postponed(|| self.0.function(name)))?;
        Ok(Function::new(function, name, recipe))
    }
}
