//! Lowers the toy dialect plainly to affine loops on memrefs: one loop nest and one buffer for each op.
//!
//! ```text
//! %t = toy.add %a, %b : tensor<4x64xf64>      =>      %t = memref.alloc() : memref<4x64xf64>
//!                                                     affine.parallel (%i, %j) = (0, 0) to (4, 64) { … }
//! ```
//!
//! It shares the form in [`loops`] and its writer with the optimiser, but makes no choice for speed.

mod control;
mod ownership;
mod tensors;
mod translate;
mod view;

use crate::affine::write::{self, Style, Symbols, Writing};
use crate::affine::{Explanation, Origins};
use crate::dialect::{Function, attributes};
use crate::ir::{Attribute, Builder, Module, Op, Type};
use crate::loops::{self, Call, Callee, Plan, Statement};
use crate::model::Machine;
use crate::optimize;
use ownership::Claims;

pub struct Options {
    /// At 0 a transpose is a loop nest, and variables can be shown to a debugger.
    pub level: u8,
    pub debug: bool,
    pub machine: Machine,
    /// Leaves of the entry's parameters, each with the leaf of its results in whose memory it arrives.
    pub in_place: Vec<(usize, usize)>,
}

/// A toy function in the loop form.
struct Part<'m> {
    source: Function<'m>,
    plan: Plan,
    origins: Origins<'m>,
    function: loops::Function,
}

/// Replaces each toy function, whose shapes must have been inferred, by a `func.func`.
pub fn lower(module: &Module, options: &Options) -> Explanation {
    let sources = Function::all(module);
    let mut parts: Vec<_> = sources.iter().map(|&source| Part::new(source, options, None)).collect();
    let mut claims = ownership::settle(&Vec::from_iter(parts.iter().map(|it| (&it.plan, &it.function))));
    let mut symbols = Symbols::new(module);
    separate_entries(&mut parts, &mut claims, &mut symbols, options);
    let mut explanation = Explanation::default();
    for mut part in parts {
        part.remove_copies(&claims, options);
        let Part { source, plan, origins, function } = part;
        let at = Builder::before(module, source.0);
        let exit = source.body().terminator().map_or(at.location, Op::location);
        let writing = Writing { plan: &plan, origins: &origins, style: Style::Plain, exit };
        describe(module, source, write::new_function(writing, &mut symbols, at, &function));
        explanation.add(plan.notes, &origins);
    }
    sources.into_iter().for_each(|source| module.erase(source.0));
    explanation
}

impl<'m> Part<'m> {
    /// With a `callee`, it only passes its arguments on to that.
    fn new(source: Function<'m>, options: &Options, callee: Option<&str>) -> Self {
        let (plan, mut origins) = (Plan::new(options.machine), Origins::default());
        let mut function = translate::Translator::new(&plan, &mut origins, options).function(source, callee);
        // Translation copies a variable wherever it is read, so `a[i] = a[i - 1]` would take as long as `a` is.
        optimize::forward_copies(&plan, &mut function);
        Self { source, plan, origins, function }
    }

    fn is_entry(&self) -> bool {
        self.source.is_public() && self.function.name == self.source.name()
    }

    fn remove_copies(&mut self, claims: &Claims, options: &Options) {
        let in_place = if self.is_entry() { &options.in_place[..] } else { &[] };
        let (plan, function) = (&self.plan, &mut self.function);
        ownership::start_in_results(plan, function, in_place);
        // The optimiser builds results in place itself, once it knows which buffers it would rather swap.
        let is_open = |position| options.level == 0 || in_place.iter().any(|pair| pair.1 == position);
        let results = function.results.iter().enumerate().filter(|it| is_open(it.0)).map(|it| *it.1);
        let results: Vec<_> = results.filter(|&result| !plan.buffer(result).is_register()).collect();
        ownership::apply(plan, function, claims, &results);
        optimize::stage_overlaps(plan, function);
        if options.level == 0 {
            optimize::note_copies(plan, function);
        }
    }
}

/// A host and the program itself may have to call an entry in different ways. Then its body becomes a
/// function of its own, which both call.
fn separate_entries(parts: &mut Vec<Part>, claims: &mut Claims, symbols: &mut Symbols, options: &Options) {
    for number in 0..parts.len() {
        let source = parts[number].source;
        let Some(own) = claims.get(source.name()).filter(|_| source.is_public()) else { continue };
        if own.is_empty() && options.in_place.is_empty() {
            continue;
        }
        let name = symbols.fresh(source.name());
        let own = claims.remove(source.name());
        claims.extend(own.map(|own| (name.clone(), own)));
        for part in &mut *parts {
            part.function.body.change_blocks(&mut |block| {
                for statement in &mut block.statements {
                    if let Statement::Call(Call { callee: Callee::Function(callee), .. }) = statement
                        && **callee == *source.name()
                    {
                        *callee = name.as_str().into();
                    }
                }
            });
        }
        parts.push(Part::new(source, options, Some(&name)));
        parts[number].function.name = name;
    }
}

/// Keeps what callers and debuggers need to know of the toy function.
fn describe<'m>(module: &'m Module, source: Function<'m>, built: Op<'m>) {
    let name = built.symbol_name();
    if name != Some(source.source_name()) {
        built.set_attribute(attributes::NAME, Attribute::string(module, source.source_name()));
    }
    if !source.is_public() || name != Some(source.name()) {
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
