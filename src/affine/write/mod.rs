//! Builds MLIR for scheduled loops. It makes no decisions, apart from which op can say a thing:
//! `affine` ops where bounds and subscripts are affine, `scf` and `memref` ones elsewhere.
//!
//! Registers become SSA values, carried through the loops and branches that assign them.

mod control;
mod expression;
mod instructions;
mod memory;
mod statement;
mod symbols;

use super::sites::Sites;
use crate::dialect::{self, attributes};
use crate::ir::{self, Attribute, Builder, Op, Type, Value};
use crate::loops::{self, Buffer, Expr, Index, Map, Plan};
use crate::lower::Options;
use crate::model::{Element, shape};
pub use symbols::Symbols;

struct Generator<'a, 'm> {
    plan: &'a Plan,
    sites: &'a Sites<'m>,
    symbols: &'a mut Symbols<'m>,
    optimize: bool,
    at: Builder<'m>,
    /// The start of the function, where constants go.
    top: Builder<'m>,
    constants: Map<Attribute<'m>, Value<'m>>,
    /// The expressions already computed on the way here, and the order in which they were.
    values: Map<Expr, Value<'m>>,
    trail: Vec<Expr>,
    /// A register's present value, or a buffer's memref.
    buffers: Map<Buffer, Value<'m>>,
    indices: Map<Index, Value<'m>>,
    /// The indices that are induction variables of an `affine.for`.
    dimensions: Map<Index, Value<'m>>,
    /// One-dimensional views of memrefs, made in the current region.
    flat: Map<Value<'m>, Value<'m>>,
    /// The lanes that are switched on, inside a branch or a loop on which they disagree.
    mask: Option<Value<'m>>,
    /// The mask under which each register was declared.
    declared_under: Map<Buffer, Option<Value<'m>>>,
}

/// Builds the `func.func` for `source`, just before it.
pub fn build_function<'m>(
    plan: &Plan,
    sites: &Sites<'m>,
    symbols: &mut Symbols<'m>,
    options: &Options,
    source: dialect::Function<'m>,
    function: &loops::Function,
) {
    let (module, outside) = (symbols.module, Builder::before(symbols.module, source.0));
    let (returned, filled): (Vec<Buffer>, Vec<Buffer>) =
        function.results.iter().partition(|&&result| plan.buffer(result).is_register());
    let passed =
        |buffers: &[Buffer]| buffers.iter().map(|&it| passed_type(module, plan, it)).collect::<Vec<_>>();
    let parameters = [&function.parameters[..], &filled].concat();
    let body = outside.new_block(&passed(&parameters));
    let anchor = outside.inside(body).op("func.return").build();
    let mut generator = Generator {
        plan,
        sites,
        symbols,
        optimize: options.level > 0,
        at: outside.inside(body),
        top: Builder::before(module, anchor),
        constants: Map::default(),
        values: Map::default(),
        trail: Vec::new(),
        buffers: Map::default(),
        indices: Map::default(),
        dimensions: Map::default(),
        flat: Map::default(),
        mask: None,
        declared_under: Map::default(),
    };
    for (&buffer, value) in parameters.iter().zip(body.arguments()) {
        generator.receive(buffer, value);
    }
    returned.iter().for_each(|&result| generator.declare_register(result));
    generator.block(&function.body);
    generator.at = generator.at.located(source.body().terminator().map_or(outside.location, Op::location));
    let results: Vec<_> =
        returned.iter().map(|result| generator.to_stored(generator.buffers[result])).collect();
    generator.at.op("func.return").operands(results).build();
    module.erase(anchor);
    let signature = Type::function(module, &passed(&parameters), &passed(&returned));
    describe(module, source, symbols::function(outside, source.name(), signature, Some(body)));
}

/// Keeps what callers and debuggers need to know of the toy function.
fn describe<'m>(module: &'m ir::Module, source: dialect::Function<'m>, built: Op<'m>) {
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

/// The type of an element in memory and in calls, where a bool takes a byte.
fn stored_type(module: &ir::Module, element: Element) -> Type<'_> {
    Type::signless(module, if element == Element::Bool { Element::I8 } else { element })
}

fn passed_type<'m>(module: &'m ir::Module, plan: &Plan, buffer: Buffer) -> Type<'m> {
    let info = plan.buffer(buffer);
    let element = stored_type(module, info.element);
    if info.is_register() { element } else { Type::memref(element, &shape::of(&info.shape)) }
}

impl<'m> Generator<'_, 'm> {
    fn locate(&mut self, site: loops::Site) {
        self.at = self.at.located(self.sites.location(site));
    }

    /// Binds a buffer to a parameter or to a call's result.
    fn receive(&mut self, buffer: Buffer, value: Value<'m>) {
        let info = self.plan.buffer(buffer);
        let value = if info.is_register() { self.of_stored(value, info.element) } else { value };
        self.buffers.insert(buffer, value);
    }

    /// Fills a region's block, and then forgets what was computed in it.
    fn inside<T>(&mut self, block: ir::Block<'m>, fill: impl FnOnce(&mut Self) -> T) -> T {
        let (outside, known, mask) = (self.at, self.trail.len(), self.mask);
        // Each region makes its own views, so that a task never sees one buffer under two names.
        let flat = std::mem::take(&mut self.flat);
        self.at = outside.inside(block);
        let result = fill(self);
        for expr in self.trail.drain(known..) {
            self.values.remove(&expr);
        }
        (self.at, self.flat, self.mask) = (outside, flat, mask);
        result
    }

    /// Forgets the loads since `mark`, which the next store may make stale.
    fn forget_loads(&mut self, mark: usize) {
        for expr in self.trail.split_off(mark) {
            if self.plan.has_loads(expr) {
                self.values.remove(&expr);
            } else {
                self.trail.push(expr);
            }
        }
    }
}
