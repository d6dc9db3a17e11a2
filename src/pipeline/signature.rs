//! The type of a program's entry, as the runtime and the back end take it.

use crate::runtime::{Place, Signature};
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

/// The numbers of the leaves in each pair of a parameter and a result. A scalar arrives by value, and a
/// pair whose types differ is refused when the entry is called.
pub fn shared_leaves(program: &Program, pairs: &[(Place, Place)]) -> Vec<(usize, usize)> {
    let Signature { parameters, results, .. } = entry_signature(program);
    let numbers = |(parameter, result): &(Place, Place)| {
        let (parameter, ty) = parameter.find_in(parameters.iter().map(|(_, ty)| ty))?;
        let (result, other) = result.find_in(&results)?;
        let (own, other) = (ty.as_tensor()?, other.as_tensor()?);
        let may_agree =
            own.element == other.element && crate::model::shape::unify(&own.shape, &other.shape).is_some();
        (may_agree && !own.shape.is_empty()).then_some((parameter, result))
    };
    pairs.iter().filter_map(numbers).collect()
}
