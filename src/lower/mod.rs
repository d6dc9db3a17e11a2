//! Lowers the toy dialect plainly to affine loops on memrefs: one loop nest and one buffer for each op.
//!
//! ```text
//! %t = toy.add %a, %b : tensor<4x64xf64>      =>      %t = memref.alloc() : memref<4x64xf64>
//!                                                     affine.parallel (%i, %j) = (0, 0) to (4, 64) { … }
//! ```
//!
//! It shares the form in [`loops`] and its writer with the optimiser, but does not fuse, tile or vectorise.

mod calls;
mod control;
mod growth;
mod handles;
mod lessons;
mod masks;
mod ownership;
mod reductions;
mod reshape;
mod sizes;
mod tensors;
mod translate;
mod variables;
mod view;

use crate::affine::write::{self, Style, Symbols, Writing};
use crate::affine::{Explanation, Origins};
use crate::dialect::{CallGroups, Function, attributes, value_type};
use crate::ir::{Attribute, Builder, Module, Op, Type};
use crate::loops::{self, Call, Callee, Map, Plan, Set, Statement};
use crate::model::{Machine, Size};
use crate::optimize;
use calls::{Conventions, Role};
use lessons::Lessons;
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
    let (mut parts, mut conventions) = translate_all(&sources, options);
    let mut claims = ownership::settle(&Vec::from_iter(parts.iter().map(|it| (&it.plan, &it.function))));
    let mut symbols = Symbols::new(module);
    separate_entries(&mut parts, &mut claims, &mut conventions, &mut symbols, options);
    let mut explanation = Explanation::default();
    for mut part in parts {
        part.remove_copies(&claims, options);
        let Part { source, plan, origins, function } = part;
        let at = Builder::before(module, source.0);
        let exit = source.exit().location();
        let writing = Writing { plan: &plan, origins: &origins, style: Style::Plain, exit };
        describe(module, source, write::new_function(writing, &mut symbols, at, &function));
        explanation.add(plan.notes, &origins);
    }
    sources.into_iter().for_each(|source| module.erase(source.0));
    cast_arguments(module);
    explanation
}

fn has_dynamic_results(source: Function) -> bool {
    source.exit().operands().into_iter().any(|value| value_type(value).is_dynamic())
}

/// Callees go first, so that their callers know the sizes of their results.
fn translate_all<'m>(sources: &[Function<'m>], options: &Options) -> (Vec<Part<'m>>, Conventions<'m>) {
    let groups = CallGroups::of(sources.iter().map(|source| source.0)).groups;
    let called: Set<_> = sources.iter().flat_map(|it| it.calls()).filter_map(Function::called_by).collect();
    let mut conventions = Conventions::default();
    loop {
        let translate = |&function: &Op<'m>| {
            let source = Function(function);
            let is_entry =
                source.is_public() && !(called.contains(source.name()) && has_dynamic_results(source));
            let role = if is_entry { Role::Entry } else { Role::Callee };
            (source, Part::new(source, role, &mut conventions, options))
        };
        let mut parts: Map<_, _> = groups.iter().flat_map(|group| &group.functions).map(translate).collect();
        if !conventions.review() {
            return (sources.iter().filter_map(|source| parts.remove(source)).collect(), conventions);
        }
    }
}

/// A caller may know a size that its callee takes as a run-time one, or the other way round.
fn cast_arguments(module: &Module) {
    let functions = module.symbols();
    for call in module.op().walk().into_iter().filter(|op| op.name() == "func.call") {
        let Some(body) =
            Function::called_by(call).and_then(|name| functions[name].blocks(0).first().copied())
        else {
            continue;
        };
        for (position, (operand, parameter)) in call.operands().into_iter().zip(body.arguments()).enumerate()
        {
            if operand.ty() != parameter.ty() {
                call.set_operand(
                    position,
                    Builder::before(module, call).op("memref.cast").operand(operand).value(parameter.ty()),
                );
            }
        }
    }
}

impl<'m> Part<'m> {
    fn new(source: Function<'m>, role: Role, conventions: &mut Conventions<'m>, options: &Options) -> Self {
        let mut lessons = Lessons::default();
        loop {
            let (plan, mut origins) = (Plan::new(options.machine), Origins::default());
            let mut function =
                translate::Translator::new(&plan, &mut origins, options, &mut lessons, conventions)
                    .function(source, role);
            if !lessons.review() {
                // Translation copies a variable wherever it is read, so `a[i] = a[i - 1]` would take as long as `a` is.
                optimize::forward_copies(&plan, &mut function);
                return Self { source, plan, origins, function };
            }
        }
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
fn separate_entries<'m>(
    parts: &mut Vec<Part<'m>>,
    claims: &mut Claims,
    conventions: &mut Conventions<'m>,
    symbols: &mut Symbols,
    options: &Options,
) {
    for number in 0..parts.len() {
        let source = parts[number].source;
        let Some(own) = claims.get(source.name()).filter(|_| source.is_public()) else { continue };
        if own.is_empty() && options.in_place.is_empty() && !has_dynamic_results(source) {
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
        parts.push(Part::new(source, Role::Wrapper(&name), conventions, options));
        parts[number].function.name = name;
    }
}

/// An entry returns a memref with each `?` that it states, even where the size turned out to be constant.
fn cast_results<'m>(module: &'m Module, source: Function<'m>, built: Op<'m>) {
    let (stated, exit) = (source.exit(), Function(built).exit());
    let stated = stated.operands().into_iter().flat_map(|value| translate::leaves(&value_type(value)));
    let memrefs = exit.operands().into_iter().enumerate().filter(|(_, result)| result.ty().is_memref());
    for ((position, result), leaf) in memrefs.zip(stated.filter(|leaf| leaf.shape.contains(&Size::Dynamic))) {
        let ty = Type::memref(result.ty().element_type(), &leaf.shape);
        if ty != result.ty() {
            exit.set_operand(
                position,
                Builder::before(module, exit).op("memref.cast").operand(result).value(ty),
            );
            Function(built).set_results(module, &exit.operand_types());
        }
    }
}

/// Keeps what callers and debuggers need to know of the toy function.
fn describe<'m>(module: &'m Module, source: Function<'m>, built: Op<'m>) {
    let name = built.symbol_name();
    if name != Some(source.source_name()) {
        Function(built).set_source_name(module, source.source_name());
    }
    if !source.is_public() || name != Some(source.name()) {
        return;
    }
    Function(built).set_public(module, true);
    cast_results(module, source, built);
    let (parameters, results) = (source.parameter_types(), source.result_types());
    if !parameters.is_empty() || !results.is_empty() {
        built.set_attribute(
            attributes::TYPE,
            Attribute::of_type(Type::function(module, &parameters, &results)),
        );
        Function(built).set_parameter_names(module, &source.parameter_names());
    }
}
