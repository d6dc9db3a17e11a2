//! Lowers the toy dialect plainly to affine loops on memrefs: one loop nest and one buffer for each op.
//!
//! ```text
//! %t = toy.add %a, %b : tensor<4x64xf64>      =>      %t = memref.alloc() : memref<4x64xf64>
//!                                                     affine.parallel (%i, %j) = (0, 0) to (4, 64) { … }
//! ```
//!
//! It shares the form in [`loops`] and its writer with the optimiser, but makes no choice for speed.

mod control;
mod tensors;
mod translate;
mod view;

use crate::affine::write::{self, Style, Symbols, Writing};
use crate::affine::{Explanation, Origins};
use crate::dialect::{Function, attributes};
use crate::ir::{Attribute, Builder, Module, Op, Type};
use crate::loops::{self, Plan};
use crate::model::Machine;
use crate::optimize;

pub struct Options {
    /// At 0 a transpose is a loop nest, and variables can be shown to a debugger.
    pub level: u8,
    pub debug: bool,
    pub machine: Machine,
}

/// Replaces each toy function, whose shapes must have been inferred, by a `func.func`.
pub fn lower(module: &Module, options: &Options) -> Explanation {
    let mut symbols = Symbols::new(module);
    let mut explanation = Explanation::default();
    for source in Function::all(module) {
        let (plan, mut origins) = (Plan::new(options.machine), Origins::default());
        let mut function = translate::Translator::new(&plan, &mut origins, options).function(source);
        remove_copies(&plan, &mut function);
        let at = Builder::before(module, source.0);
        let exit = source.body().terminator().map_or(at.location, Op::location);
        let writing = Writing { plan: &plan, origins: &origins, style: Style::Plain, exit };
        describe(module, source, write::new_function(writing, &mut symbols, at, &function));
        explanation.add(plan.notes, &origins);
        module.erase(source.0);
    }
    explanation
}

/// Translation copies a variable wherever it is read, so `a[i] = a[i - 1]` would take as long as `a` is.
fn remove_copies(plan: &Plan, function: &mut loops::Function) {
    optimize::forward_copies(plan, function);
    optimize::coalesce_copies(plan, function);
    optimize::stage_overlaps(plan, function);
}

/// Keeps what callers and debuggers need to know of the toy function.
fn describe<'m>(module: &'m Module, source: Function<'m>, built: Op<'m>) {
    if source.source_name() != source.name() {
        built.set_attribute(attributes::NAME, Attribute::string(module, source.source_name()));
    }
    if !source.is_public() {
        return;
    }
    built.remove_attribute("sym_visibility");
    let (parameters, results) = (source.parameter_types(), source.result_types());
    if !parameters.is_empty() || !results.is_empty() {
        let names: Vec<_> =
            source.parameter_names().iter().map(|name| Attribute::string(module, name)).collect();
        built.set_attribute(
            attributes::TYPE,
            Attribute::of_type(Type::function(module, &parameters, &results)),
        );
        built.set_attribute(attributes::PARAMETERS, Attribute::array(module, &names));
    }
}
