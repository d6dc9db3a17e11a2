//! The ways in which a running program ends without results.

use crate::diagnostics::Diagnostic;

#[derive(Clone, Debug, PartialEq)]
pub enum Stop {
    Error(Diagnostic),
    /// The program called `exit`; the code is in `0..=255`.
    Exit(i32),
}
