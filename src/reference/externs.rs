//! Finds every C function that a program calls, so that a missing one is reported before it runs.

use crate::diagnostics::Diagnostic;
use crate::runtime::foreign::{self, Libraries};
use crate::sema::tree::{Call, Callee, Extern, Program};
use crate::sema::walk::Node;
use rustc_hash::FxHashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

/// The function behind each declaration, by the declaration's address.
pub type Externs<'a> = FxHashMap<*const Extern, foreign::Function<'a>>;

pub fn resolve<'a>(program: &Program, libraries: &'a Libraries) -> Result<Externs<'a>, Diagnostic> {
    let mut externs = Externs::default();
    for node in program.nodes() {
        if let Node::Call(Call { callee: Callee::Extern(declared), .. }, call) = node
            && let Entry::Vacant(entry) = externs.entry(Arc::as_ptr(declared))
        {
            let function = libraries.function(&declared.name, &declared.parameters, declared.result);
            entry.insert(function.ok_or_else(|| Diagnostic::at(call, foreign::missing(&declared.name)))?);
        }
    }
    Ok(externs)
}
