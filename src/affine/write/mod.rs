//! Builds MLIR for the loop form. It makes no decisions, apart from which op can say a thing:
//! `affine` ops where bounds and subscripts are affine, `scf` and `memref` ones elsewhere.
//!
//! Registers become SSA values, carried through the loops and branches that assign them.

mod branches;
mod calls;
mod clamps;
mod expression;
mod instructions;
mod loops;
mod maps;
mod memory;
mod places;
mod statement;
mod symbols;

use super::Origins;
use crate::dialect::attributes;
use crate::ir::{self, Attribute, Builder, Location, Op, Type, Value};
use crate::loops::{Buffer, Expr, Function, Index, Interval, Map, Plan, Set, Site, Storage};
use crate::model::{Element, Size};
pub use symbols::Symbols;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    /// One op for each of Toy's operations, with all that the reader needs to get them back.
    Plain,
    /// Machine operations, and formulas for the transcendental functions.
    Optimised,
}

#[derive(Clone, Copy)]
pub struct Writing<'a, 'm> {
    pub plan: &'a Plan,
    pub origins: &'a Origins<'m>,
    pub style: Style,
    /// Where the function returns.
    pub exit: Location<'m>,
}

struct Writer<'a, 'm> {
    plan: &'a Plan,
    origins: &'a Origins<'m>,
    symbols: &'a mut Symbols<'m>,
    style: Style,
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
    /// The indices that MLIR accepts as dimensions of a map, and those that it accepts as symbols.
    dimensions: Set<Index>,
    invariants: Set<Index>,
    /// The `index` values of the symbols made so far, and of the divisions on the way here.
    hoisted: Map<Expr, Value<'m>>,
    divisions: Vec<(Expr, Value<'m>)>,
    unclamped: Map<Expr, Expr>,
    /// One-dimensional views of memrefs, made in the current region.
    flat: Map<Value<'m>, Value<'m>>,
    /// The lanes that are switched on, inside a branch or a loop on which they disagree.
    mask: Option<Value<'m>>,
    /// The mask under which each register was declared.
    declared_under: Map<Buffer, Option<Value<'m>>>,
}

/// Builds a private `func.func`. It returns its scalar and [`Storage::Returned`] results, and fills the others as further parameters,
/// unless they are parameters already.
pub fn new_function<'m>(
    writing: Writing<'_, 'm>,
    symbols: &mut Symbols<'m>,
    at: Builder<'m>,
    function: &Function,
) -> Op<'m> {
    let (plan, module) = (writing.plan, at.module);
    let (returned, mut filled): (Vec<Buffer>, Vec<Buffer>) =
        function.results.iter().partition(|&&result| is_returned(plan, result));
    let passed =
        |buffers: &[Buffer]| buffers.iter().map(|&it| passed_type(module, plan, it)).collect::<Vec<_>>();
    filled.retain(|result| !function.parameters.contains(result));
    let parameters = [&function.parameters[..], &filled].concat();
    let body = at.new_block(&passed(&parameters));
    write_body(writing, symbols, at.inside(body), function, &parameters, &passed(&returned));
    let signature = Type::function(module, &passed(&parameters), &passed(&returned));
    let built = symbols::function(at, &function.name, signature, Some(body));
    let elements = parameters.iter().map(|&parameter| plan.buffer(parameter).element);
    if writing.style == Style::Plain && elements.clone().any(Element::is_unsigned) {
        let names: Vec<_> = elements.map(|element| Attribute::string(module, element.name())).collect();
        built.set_attribute(attributes::ELEMENTS, Attribute::array(module, &names));
    }
    built
}

/// Replaces the body of the `func.func` that `function` was read from.
pub fn replace_body<'m>(
    writing: Writing<'_, 'm>,
    symbols: &mut Symbols<'m>,
    op: Op<'m>,
    function: &Function,
) {
    let (module, old) = (symbols.module, op.body(0).ops());
    let returned = old[old.len() - 1].operand_types();
    let at = Builder::at_end(module, op.body(0), op.location());
    write_body(writing, symbols, at, function, &function.parameters, &returned);
    old.into_iter().for_each(|op| module.erase(op));
    op.remove_attribute(attributes::ELEMENTS);
}

fn write_body<'m>(
    Writing { plan, origins, style, exit }: Writing<'_, 'm>,
    symbols: &mut Symbols<'m>,
    at: Builder<'m>,
    function: &Function,
    parameters: &[Buffer],
    returned_types: &[Type<'m>],
) {
    let anchor = at.op("func.return").build();
    let mut writer = Writer {
        plan,
        origins,
        symbols,
        style,
        at,
        top: Builder::before(at.module, anchor),
        constants: Map::default(),
        values: Map::default(),
        trail: Vec::new(),
        buffers: Map::default(),
        indices: Map::default(),
        dimensions: Set::default(),
        invariants: Set::default(),
        hoisted: Map::default(),
        divisions: Vec::new(),
        unclamped: Map::default(),
        flat: Map::default(),
        mask: None,
        declared_under: Map::default(),
    };
    writer.receive_parameters(parameters, &function.dimensions);
    let returned = function.results.iter().copied().filter(|&result| is_returned(plan, result));
    let (registers, mut tensors): (Vec<_>, Vec<_>) =
        returned.clone().partition(|&result| plan.buffer(result).is_register());
    registers.into_iter().for_each(|result| writer.declare_register(result));
    tensors.retain(|result| !parameters.contains(result));
    writer.block_with(&function.body, &tensors);
    writer.at = at.located(exit);
    let results: Vec<_> =
        returned.zip(returned_types).map(|(result, &ty)| writer.adapt(writer.buffers[&result], ty)).collect();
    writer.at.op("func.return").operands(results).build();
    at.module.erase(anchor);
}

/// The type of an element in memory and in calls, where a bool takes a byte.
fn stored_type(module: &ir::Module, element: Element) -> Type<'_> {
    Type::signless(module, if element == Element::Bool { Element::I8 } else { element })
}

fn passed_type<'m>(module: &'m ir::Module, plan: &Plan, buffer: Buffer) -> Type<'m> {
    let info = plan.buffer(buffer);
    let element = stored_type(module, info.element);
    if info.is_register() { element } else { memref_type(plan, element, &info.shape) }
}

fn memref_type<'m>(plan: &Plan, element: Type<'m>, shape: &[Expr]) -> Type<'m> {
    Type::memref(
        element,
        &Vec::from_iter(shape.iter().map(|&size| plan.as_size(size).map_or(Size::Dynamic, Size::Known))),
    )
}

/// Whether a result is among the function's own, and not one of its parameters.
fn is_returned(plan: &Plan, result: Buffer) -> bool {
    matches!(plan.buffer(result).storage, Storage::Register | Storage::Returned)
}

/// What MLIR's signless `i8` does not say.
fn element_attribute(module: &ir::Module, element: Element) -> Option<Attribute<'_>> {
    element.is_unsigned().then(|| Attribute::string(module, element.name()))
}

fn range_attribute(module: &ir::Module, Interval { low, high }: Interval) -> Attribute<'_> {
    Attribute::i64_array(module, &[low, high])
}

impl<'m> Writer<'_, 'm> {
    fn is_plain(&self) -> bool {
        self.style == Style::Plain
    }

    fn locate(&mut self, site: Site) {
        self.at = self.at.located(self.origins.location(site));
    }

    /// Fills a region's block, and then forgets what was computed in it.
    fn inside<T>(&mut self, block: ir::Block<'m>, fill: impl FnOnce(&mut Self) -> T) -> T {
        let (outside, known, divisions, mask) = (self.at, self.trail.len(), self.divisions.len(), self.mask);
        // Each region makes its own views, so that a task never sees one buffer under two names.
        let flat = std::mem::take(&mut self.flat);
        self.at = outside.inside(block);
        let result = fill(self);
        for expr in self.trail.drain(known..) {
            self.values.remove(&expr);
        }
        self.divisions.truncate(divisions);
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
