//! Finds the entry function of a lowered module, and reads its signature.

use crate::diagnostics::{Diagnostic, Sources};
use crate::dialect::attributes::ENTRY;
use crate::dialect::{Function, attributes, model_type};
use crate::ir::{Attribute, Module, Op};
use crate::model::Type;
use crate::runtime::{InPlace, Signature};

fn defined_functions(module: &Module) -> Vec<Op<'_>> {
    let mut ops = module.body().ops();
    ops.retain(|op| matches!(op.name(), "func.func" | "llvm.func") && !op.blocks(0).is_empty());
    ops
}

/// Marks the function `name` as the entry. In a dump, which has chosen already, `main` means that one.
pub fn select_entry(module: &Module, name: &str, sources: &Sources) -> Result<(), Diagnostic> {
    let functions = defined_functions(module);
    let text = |op: Op<'_>, key| op.attribute(key).and_then(Attribute::as_str).map(str::to_owned);
    let source_name =
        |op| text(op, ENTRY).or(text(op, attributes::NAME)).or(text(op, "sym_name")).unwrap_or_default();
    let is_public = |&op: &Op| text(op, "sym_visibility").is_none_or(|word| word == "public");
    let marked = functions.iter().copied().find(|op| op.attribute(ENTRY).is_some());
    let candidates =
        marked.map_or_else(|| functions.into_iter().filter(is_public).collect(), |entry| vec![entry]);
    let entry = match candidates[..] {
        [only] if name == "main" => Some(only),
        _ => candidates.into_iter().find(|&op| source_name(op) == name),
    };
    let entry =
        entry.ok_or_else(|| Diagnostic::unplaced(format!("there is no public function '{name}' to run")))?;
    let takes_or_gives =
        || !Function(entry).parameter_types().is_empty() || !Function(entry).result_types().is_empty();
    if entry.name() == "func.func" && entry.attribute(attributes::TYPE).is_none() && takes_or_gives() {
        let message = "an entry may take only numbers and row-major memrefs, and return only numbers";
        return Err(Diagnostic { span: entry.location().span(sources), ..Diagnostic::unplaced(message) });
    }
    entry.set_attribute(ENTRY, Attribute::string(module, &source_name(entry)));
    Ok(())
}

/// The function that [`select_entry`] marked.
pub fn entry(module: &Module) -> Op<'_> {
    let marked = defined_functions(module).into_iter().find(|op| op.attribute(ENTRY).is_some());
    marked.expect("the entry was selected, and passes keep it")
}

/// The signature that the entry's attributes state. Struct fields are named by their numbers.
pub fn stated_signature(module: &Module) -> Result<Signature, Diagnostic> {
    let entry = entry(module);
    let name = entry.attribute(ENTRY).and_then(Attribute::as_str).unwrap_or_default().to_owned();
    let Some(ty) = entry.attribute(attributes::TYPE) else {
        return Ok(Signature { name, parameters: Vec::new(), results: Vec::new(), in_place: None });
    };
    let names = entry.attribute(attributes::PARAMETERS).and_then(Attribute::as_array).unwrap_or_default();
    let read = || {
        let (inputs, results) = ty.as_type()?.signature()?;
        let parameter = |(index, ty)| {
            let stated = names.get(index).copied().and_then(Attribute::as_str);
            Some((stated.map_or_else(|| format!("arg{index}"), str::to_owned), model_type(ty)?))
        };
        let parameters: Vec<_> = inputs.into_iter().enumerate().map(parameter).collect::<Option<_>>()?;
        let mut results: Vec<_> = results.into_iter().map(model_type).collect::<Option<_>>()?;
        let mut in_place = None;
        if entry.attribute(attributes::BUFFERS).is_some() {
            let is_tensor = |(_, ty): &(String, Type)| matches!(ty, Type::Tensor(_));
            let list = |name| {
                let numbers =
                    entry.attribute(name)?.as_integers()?.into_iter().map(|it| usize::try_from(it).ok());
                numbers.map(|it| it.filter(|&it| it < parameters.len())).collect::<Option<Vec<_>>>()
            };
            let (buffers, updates) = (list(attributes::BUFFERS)?, list(attributes::UPDATES)?);
            (parameters.iter().all(is_tensor) && updates.is_sorted_by(|a, b| a < b)).then_some(())?;
            results.extend(updates.iter().map(|&updated| parameters[updated].1.clone()));
            in_place = Some(InPlace { buffers, updates });
        }
        Some(Signature { name: name.clone(), parameters, results, in_place })
    };
    read().ok_or_else(|| {
        Diagnostic::unplaced(format!("the `toy.type` of '{name}' must be a function of Toy types"))
    })
}
