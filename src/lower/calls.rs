//! Functions' parameters and results, and calls.
//!
//! The caller provides a result's memory if the arguments tell it the sizes. Otherwise the function
//! returns a [`Handle`]: an address, and each run-time size.

use super::handles::Handle;
use super::lessons::EqualSizes;
use super::translate::{Translator, leaves};
use super::view::{Item, View};
use crate::dialect::{self, value_type};
use crate::ir::Op;
use crate::loops::{
    Argument, Buffer, BufferInfo, Call, Callee, Dimension, Expr, Function, Map, Statement, Storage,
};
use crate::model::{Element, Size, TensorType, Type, shape};

/// Where a caller finds one size of a result.
#[derive(Clone, Copy, PartialEq)]
enum Source {
    Constant(usize),
    /// Among the arguments' run-time sizes, in order.
    Dimension(usize),
}

/// How the functions with run-time sizes are called, by name.
#[derive(Default)]
pub struct Conventions<'m> {
    /// For each leaf of the results, its sizes, unless it comes in a handle.
    results: Map<String, Vec<Option<Vec<Source>>>>,
    /// What a function checks first. Its callers do so too, and learn from it.
    equal_sizes: Map<String, Vec<EqualSizes<'m>>>,
    is_revised: bool,
}

impl Conventions<'_> {
    /// Whether a call has been translated in a way that its function did not bear out.
    pub fn review(&mut self) -> bool {
        self.equal_sizes.clear();
        std::mem::take(&mut self.is_revised)
    }
}

/// Whom a function's results go to.
#[derive(Clone, Copy, PartialEq)]
pub enum Role<'a> {
    Callee,
    Entry,
    /// An entry that only passes its arguments on to this function.
    Wrapper(&'a str),
}

fn all_leaves(types: &[Type]) -> Vec<TensorType> {
    types.iter().flat_map(leaves).collect()
}

fn constants(leaf: &TensorType) -> Option<Vec<Source>> {
    Some(shape::known(&leaf.shape)?.into_iter().map(Source::Constant).collect())
}

/// For a recursive call, before its function is known: each result is like the next parameter of its type.
fn guess(parameters: &[TensorType], results: &[TensorType]) -> Vec<Option<Vec<Source>>> {
    let mut dimensions = (0..).map(Source::Dimension);
    let mut sources = |leaf: &TensorType| {
        leaf.shape
            .iter()
            .map(|size| size.known().map(Source::Constant).or_else(|| dimensions.next()))
            .collect()
    };
    let mut open: Vec<(_, Option<Vec<_>>)> = parameters.iter().map(|leaf| (leaf, sources(leaf))).collect();
    let mut like =
        |leaf| open.iter().position(|it| it.0 == leaf).and_then(|position| open.remove(position).1);
    results.iter().map(|leaf| constants(leaf).or_else(|| like(leaf))).collect()
}

impl<'m> Translator<'_, 'm> {
    pub fn function(&mut self, source: dialect::Function<'m>, role: Role) -> Function {
        self.locate(source.0);
        let (mut parameters, mut results, mut dimensions) = (Vec::new(), Vec::new(), Vec::new());
        let body = self.nested(|this| {
            let arguments = source.body().arguments();
            let types: Vec<_> = arguments.iter().map(|&argument| value_type(argument)).collect();
            (parameters, dimensions) = this.receive(&all_leaves(&types));
            let views: Vec<_> = parameters.iter().map(|&parameter| View::of(this.plan, parameter)).collect();
            this.items.extend(arguments.into_iter().zip(Item::assemble(&types, views.clone())));
            let exit = source.body().terminator().expect("a function ends in a return");
            let returned = all_leaves(&Vec::from_iter(exit.operands().into_iter().map(value_type)));
            let values = match role {
                Role::Wrapper(name) => this.call(
                    Callee::Function(name.into()),
                    source.name(),
                    &views,
                    &all_leaves(&types),
                    &returned,
                ),
                _ => this.region(source.body()).iter().flat_map(Item::views).cloned().collect(),
            };
            results = match role {
                Role::Callee => this.return_to_caller(source.name(), &values, &returned),
                _ => this.return_to_host(&values, &returned, &parameters),
            };
        });
        Function { name: source.name().into(), parameters, results, body, dimensions }
    }

    /// A buffer for each parameter, and the sizes that they arrive with.
    fn receive(&mut self, types: &[TensorType]) -> (Vec<Buffer>, Vec<Dimension>) {
        let (plan, site, mut dimensions) = (self.plan, self.site(), Vec::new());
        for (parameter, leaf) in types.iter().enumerate() {
            dimensions.extend(shape::dynamic_axes(&leaf.shape).map(|axis| Dimension {
                parameter,
                axis,
                index: plan.unknown_size(),
            }));
        }
        dimensions.iter().for_each(|dimension| self.scopes.assume_bound(dimension.index));
        let sizes: Vec<_> = dimensions.iter().map(|dimension| plan.at(dimension.index)).collect();
        self.check_equal_sizes(&self.lessons.equal_sizes.clone(), &sizes);
        (self.dimensions, self.harmless) = (sizes.clone(), self.block().statements.len());
        plan.site.set(site);
        let mut sizes = sizes.into_iter().map(|size| self.canonical(size));
        let buffer = |leaf: &TensorType| {
            let shape: Vec<_> = leaf
                .shape
                .iter()
                .filter_map(|size| size.known().map(|it| plan.size(it)).or_else(|| sizes.next()))
                .collect();
            plan.note_sizes(&shape);
            plan.temporary(leaf.element, shape)
        };
        (types.iter().map(buffer).collect(), dimensions)
    }

    fn check_equal_sizes(&mut self, demands: &[EqualSizes<'m>], sizes: &[Expr]) {
        let (site, current) = (self.site(), self.current);
        for &EqualSizes { dimensions: [a, b], op } in demands {
            self.locate(op);
            self.same_length(sizes[a], sizes[b]);
        }
        self.plan.site.set(site);
        self.current = current;
    }

    /// Notes a check of two sizes that could as well be the first thing that the function does.
    pub(super) fn note_parameter_check(&mut self, a: Expr, b: Expr) {
        let numbers = [a, b].map(|size| self.dimensions.iter().position(|&own| own == size));
        let ([Some(a), Some(b)], Some(op), true) = (numbers, self.current, self.scopes.is_outermost()) else {
            return;
        };
        // Unoptimised, errors come in the order in which they are written.
        let (plan, is_strict, first) = (self.plan, self.options.level == 0, self.harmless);
        let statements = &self.scopes.block().statements;
        let mut effects = statements[first..].iter().map(|statement| plan.effects(statement));
        if effects.all(|effects| !(effects.must_follow_errors() || is_strict && effects.may_fail)) {
            self.harmless = statements.len() + 1;
            self.lessons.more_equal_sizes.push(EqualSizes { dimensions: [a, b], op });
        }
    }

    /// The lengths of a value, with constants wherever its type has them.
    pub(super) fn typed_shape(&self, value: &View, ty: &TensorType) -> Vec<Expr> {
        let sizes = self.exact_shape(value).into_iter().zip(&ty.shape);
        sizes.map(|(own, size)| size.known().map_or(own, |size| self.plan.size(size))).collect()
    }

    fn return_to_caller(&mut self, name: &str, values: &[View], types: &[TensorType]) -> Vec<Buffer> {
        let plan = self.plan;
        let size_of = |this: &Self, source| match source {
            Source::Constant(size) => plan.size(size),
            Source::Dimension(number) => this.dimensions[number],
        };
        let sources_of = |(value, ty)| {
            let source = |size| {
                let size = self.canonical(size);
                let dimension = self.dimensions.iter().position(|&own| self.canonical(own) == size);
                dimension.map(Source::Dimension).or_else(|| plan.as_size(size).map(Source::Constant))
            };
            constants(ty).or_else(|| self.typed_shape(value, ty).into_iter().map(source).collect())
        };
        let found: Vec<Option<Vec<_>>> = values.iter().zip(types).map(sources_of).collect();
        let mut all = self.conventions.results.get(name).cloned().unwrap_or(found);
        let (mut results, mut is_revised) = (Vec::new(), false);
        for ((value, ty), sources) in values.iter().zip(types).zip(&mut all) {
            let shape = sources
                .as_ref()
                .map(|sources| Vec::from_iter(sources.iter().map(|&source| size_of(self, source))));
            let own = self.typed_shape(value, ty);
            match shape
                .filter(|shape| shape.iter().zip(&own).all(|(&a, &b)| self.canonical(a) == self.canonical(b)))
            {
                // In its own terms, the result can be built where it is wanted.
                Some(_)
                    if own
                        .iter()
                        .all(|size| self.dimensions.contains(size) || plan.as_int(*size).is_some()) =>
                {
                    results.push(self.result(value, plan.describe(ty.element, own)))
                }
                Some(shape) => results.push(self.result(value, plan.describe(ty.element, shape))),
                None => {
                    is_revised |= sources.take().is_some();
                    let (handle, registers) = self.result_handle(ty);
                    self.give_copy(value, &handle);
                    results.extend(registers);
                }
            }
        }
        if !self.lessons.is_stale() {
            self.conventions.is_revised |= is_revised;
            self.conventions.results.insert(name.into(), all);
            self.conventions.equal_sizes.insert(name.into(), self.lessons.equal_sizes.clone());
        }
        results
    }

    fn result(&mut self, value: &View, info: BufferInfo) -> Buffer {
        let result = self.plan.add_buffer(info);
        self.store(&View::of(self.plan, result), value);
        result
    }

    /// A handle, and the registers in it, which no block declares yet.
    fn result_handle(&self, ty: &TensorType) -> (Handle, Vec<Buffer>) {
        let plan = self.plan;
        let mut registers = vec![plan.register(Element::I64, 1)];
        let mut carried = || {
            registers.push(plan.register(Element::I64, 1));
            plan.value_of(registers[registers.len() - 1])
        };
        let sizes =
            ty.shape.iter().map(|size| size.known().map_or_else(&mut carried, |size| plan.size(size)));
        let windows = sizes.map(|size| self.whole_window(size)).collect();
        (Handle { element: ty.element, address: registers[0], windows }, registers)
    }

    /// An entry allocates each result that has a run-time size, unless it arrives in a parameter's memory.
    fn return_to_host(
        &mut self,
        values: &[View],
        types: &[TensorType],
        parameters: &[Buffer],
    ) -> Vec<Buffer> {
        let (plan, mut results) = (self.plan, Vec::new());
        for (number, (value, ty)) in values.iter().zip(types).enumerate() {
            let mut info = plan.describe(ty.element, self.typed_shape(value, ty));
            let shared = self
                .options
                .in_place
                .iter()
                .find(|pair| pair.1 == number)
                .map(|pair| plan.buffer(parameters[pair.0]));
            if let Some(parameter) = shared {
                parameter
                    .shape
                    .iter()
                    .zip(&info.shape)
                    .for_each(|(&own, &size)| _ = self.same_length(own, size));
            }
            if ty.shape.contains(&Size::Dynamic) {
                info.storage = Storage::Returned;
                info.shape = shared.map_or(info.shape, |parameter| parameter.shape.clone());
            }
            results.push(self.result(value, info));
        }
        results
    }

    pub(super) fn argument(&mut self, view: &View) -> Argument {
        if view.axes.is_empty() {
            return Argument::Scalar(view.element);
        }
        let whole = self.whole_buffer(view);
        Argument::Tensor(whole.unwrap_or_else(|| self.define_exactly(view).access(self.plan).buffer))
    }

    pub(super) fn call_op(&mut self, op: Op<'m>, callee: Callee, name: &str) -> Vec<Item> {
        let arguments: Vec<_> = self.operands(op).iter().flat_map(Item::views).cloned().collect();
        let [parameters, results] =
            [op.operands(), op.results()].map(|values| Vec::from_iter(values.into_iter().map(value_type)));
        Item::assemble(
            &results,
            self.call(callee, name, &arguments, &all_leaves(&parameters), &all_leaves(&results)),
        )
    }

    /// `name` is the callee's among the conventions.
    fn call(
        &mut self,
        callee: Callee,
        name: &str,
        views: &[View],
        parameters: &[TensorType],
        types: &[TensorType],
    ) -> Vec<View> {
        let (plan, arguments) = (self.plan, Vec::from_iter(views.iter().map(|view| self.argument(view))));
        let mut sizes = Vec::new();
        for (argument, ty) in arguments.iter().zip(parameters) {
            if let Argument::Tensor(buffer) = *argument {
                sizes.extend(shape::dynamic_axes(&ty.shape).map(|axis| plan.buffer(buffer).shape[axis]));
            }
        }
        let all = match types.iter().any(|ty| ty.shape.contains(&Size::Dynamic)) {
            true => self
                .conventions
                .results
                .entry(name.into())
                .or_insert_with(|| guess(parameters, types))
                .clone(),
            false => types.iter().map(constants).collect(),
        };
        if matches!(callee, Callee::Function(_)) {
            self.check_equal_sizes(
                &self.conventions.equal_sizes.get(name).cloned().unwrap_or_default(),
                &sizes,
            );
        }
        let (mut results, mut received) = (Vec::new(), Vec::new());
        for (ty, sources) in types.iter().zip(all) {
            let Some(sources) = sources else {
                let (handle, registers) = self.result_handle(ty);
                self.block().locals.extend(&registers);
                results.extend(registers);
                received.push(Err(handle));
                continue;
            };
            let shape = sources.into_iter().map(|source| match source {
                Source::Constant(size) => plan.size(size),
                Source::Dimension(number) => sizes[number],
            });
            let buffer = self.local(plan.describe(ty.element, shape.collect()));
            results.push(buffer);
            received.push(Ok(View::of(plan, buffer)));
        }
        self.push(Statement::Call(Call { callee, arguments, results, site: self.site() }));
        received.into_iter().map(|result| result.unwrap_or_else(|handle| self.take_over(&handle))).collect()
    }
}
