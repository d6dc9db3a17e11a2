//! The type of a program's entry, as the runtime and the back end take it.

use crate::runtime::Signature;
use crate::sema::tree::Program;

pub fn entry_signature(program: &Program) -> Signature {
    let entry = &program.functions[program.entry.0];
    let parameters = entry.parameters.iter().map(|id| &entry.variables[id.0]);
    Signature {
        name: entry.name.clone(),
        parameters: parameters.map(|it| (it.name.clone().unwrap_or_default(), it.ty.clone())).collect(),
        results: entry.results.clone(),
        in_place: None,
    }
}
