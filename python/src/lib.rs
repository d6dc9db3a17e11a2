//! `toyc._native`: the part of the Python package that calls the compiler.

mod arguments;
mod error;
mod exit;
mod fork;
mod function;
mod interrupt;
mod out;
mod program;
mod results;
mod stdout;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::exit::before_exit;
    #[pymodule_export]
    use crate::fork::{after_fork, before_fork};
    #[pymodule_export]
    use crate::function::Function;
    #[pymodule_export]
    use crate::interrupt::become_main_thread;
    #[pymodule_export]
    use crate::program::{Options, Program};

    /// Does what the `toyc` command would with these words, and gives its exit status.
    #[pyo3::pyfunction]
    fn command(py: pyo3::Python, words: Vec<std::ffi::OsString>) -> u8 {
        py.detach(|| toyc::cli::status_of(words))
    }
}
