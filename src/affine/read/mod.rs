//! Reads a `func.func` into the loop form. It makes no decisions: each loop stays a loop, and each
//! store a store, until the step `raise` finds the kernels among them.
//!
//! An op that it does not know becomes a call that may write every memref that it is given.

mod arithmetic;
mod control;
mod maps;
mod memory;
mod obstacle;
mod sharing;
mod types;

pub use obstacle::{obstacle, restates_parameter};
pub use types::{element_of, sizes_of};

use super::{Callees, Origins};
use crate::dialect::{self, attributes};
use crate::ir::{self, Attribute, Op, Value};
use crate::loops::{
    Access, Argument, Block, Buffer, BufferInfo, Call, Callee, Check, Dimension, Expr, Function, Kernel, Map,
    Node, Plan, Scopes, Set, Site, Statement, Storage,
};
use crate::model::{Element, shape};
use sharing::{Sharing, failing_call, is_bound, is_computation};
use types::{stated_element, stated_range};

/// No expression is left to grow beyond this many ops.
const MOST_OPS: usize = 400;
/// Index arithmetic of up to this many ops is repeated wherever it is used, so that it stays in sight.
const MOST_REPEATED_OPS: usize = 64;

struct Reader<'a, 'm> {
    plan: &'a Plan,
    origins: &'a mut Origins<'m>,
    callees: &'a Callees<'m>,
    sharing: Sharing<'m>,
    scopes: Scopes<'a>,
    /// Each scalar. That of an `index` loads nothing, unless it is only the subscript of a gather.
    values: Map<Value<'m>, Expr>,
    /// How many ops lie behind each scalar that is not in a register, counting shared ones again.
    sizes: Map<Value<'m>, usize>,
    buffers: Map<Value<'m>, Buffer>,
    /// The buffer that has taken a parameter's place.
    restated: Map<Buffer, Buffer>,
    /// The registers that stand for SSA values, and so do not change while those are in scope.
    stable: Set<Buffer>,
    /// Where the ops since the last statement come from.
    recent_sites: Vec<Site>,
}

pub fn function<'m>(plan: &Plan, origins: &mut Origins<'m>, callees: &Callees<'m>, op: Op<'m>) -> Function {
    let mut reader = Reader {
        plan,
        origins,
        callees,
        sharing: Sharing::of(callees, op),
        scopes: Scopes::new(plan),
        values: Map::default(),
        sizes: Map::default(),
        buffers: Map::default(),
        restated: Map::default(),
        stable: Set::default(),
        recent_sites: Vec::new(),
    };
    reader.locate(op);
    reader.scopes.open();
    let elements = op.attribute(attributes::ELEMENTS).and_then(Attribute::as_array).unwrap_or_default();
    let (mut parameters, mut results, mut dimensions) = (Vec::new(), Vec::new(), Vec::new());
    for (position, parameter) in op.body(0).arguments().into_iter().enumerate() {
        let element = stated_element(parameter.ty(), elements.get(position).copied());
        let (first, sizes) = (dimensions.len(), parameter.ty().shape().unwrap_or_default());
        dimensions.extend(shape::dynamic_axes(&sizes).map(|axis| Dimension {
            parameter: position,
            axis,
            index: plan.unknown_size(),
        }));
        dimensions[first..].iter().for_each(|it| reader.scopes.assume_bound(it.index));
        let buffer = plan.add_buffer(reader.describe(
            parameter,
            element,
            dimensions[first..].iter().map(|it| plan.at(it.index)),
        ));
        if parameter.ty().is_memref() {
            reader.buffers.insert(parameter, buffer);
            results.extend(Some(buffer).filter(|_| callees.is_written(parameter)));
        } else {
            reader.receive(parameter, buffer);
        }
        parameters.push(buffer);
    }
    let returned = reader.block(op.body(0));
    parameters
        .iter_mut()
        .chain(&mut results)
        .for_each(|it| *it = reader.restated.get(it).copied().unwrap_or(*it));
    results.retain(|&result| !matches!(plan.buffer(result).storage, Storage::Returned));
    let (mut registers, mut scalars) = (Vec::new(), Vec::new());
    for value in returned {
        results.push(reader.buffers.get(&value).copied().unwrap_or_else(|| {
            scalars.push(value);
            registers.push(plan.register(plan.element(reader.values[&value]), 1));
            registers[registers.len() - 1]
        }));
    }
    reader.assign(&registers, &scalars);
    let body = reader.close();
    plan.note_nests(&body, &[]);
    Function { name: dialect::Function(op).name().into(), parameters, results, body, dimensions }
}

impl<'m> Reader<'_, 'm> {
    fn locate(&mut self, op: Op<'m>) -> Site {
        self.plan.site.set(self.origins.add(op.location()));
        self.plan.site.get()
    }

    /// The writer allocates a block's last local first, so this keeps the order of the allocations.
    fn close(&mut self) -> Block {
        let mut block = self.scopes.close();
        block.locals.reverse();
        block
    }

    /// Reads a block into the current scope, and gives its terminator's operands.
    fn block(&mut self, block: ir::Block<'m>) -> Vec<Value<'m>> {
        let mut ops = block.ops();
        let terminator = ops.pop().expect("a verified block has a terminator");
        ops.into_iter().for_each(|op| self.op(op));
        self.locate(terminator);
        terminator.operands()
    }

    fn op(&mut self, op: Op<'m>) {
        self.locate(op);
        match op.name() {
            "affine.load" | "memref.load" => self.load(op),
            "affine.store" | "memref.store" => self.store(op),
            "memref.alloc" | "memref.alloca" => self.allocate(op),
            "memref.get_global" => self.global(op),
            "memref.copy" => self.copy(op),
            "memref.dim" => self.dimension(op),
            "memref.reinterpret_cast" => self.restate(op),
            "memref.cast" => _ = self.buffers.insert(op.result(0), self.buffers[&op.operand(0)]),
            _ if self.callees.calls_one_with(op, attributes::GIVES) => self.give(op),
            _ if self.callees.calls_one_with(op, attributes::TAKES) => self.take(op),
            "memref.dealloc" | "affine.prefetch" | "memref.prefetch" | "toy.debug_variable" => {}
            "affine.for" | "scf.for" => self.for_loop(op),
            "affine.parallel" | "scf.parallel" => self.parallel_loop(op),
            "scf.while" => self.while_loop(op),
            "affine.if" | "scf.if" => match failing_call(self.callees, op) {
                Some(call) => self.check(call, self.values[&op.operand(0)]),
                None => self.branch(op),
            },
            _ if self.callees.failure(op).is_some() => self.check(op, self.plan.bool(true)),
            _ => match is_computation(self.callees, op).then(|| self.compute(op)).flatten() {
                Some(value) => self.define(op, value),
                None => self.opaque(op),
            },
        }
    }

    /// Says what an op's result is.
    fn define(&mut self, op: Op<'m>, mut value: Expr) {
        let (plan, result) = (self.plan, op.result(0));
        let is_gather =
            || !is_bound(result) && !self.sharing.held.contains(&result) && !self.is_stable(value);
        if result.ty().is_index() && !is_gather() {
            let position = match stated_range(op) {
                Some(known) => self.scopes.narrowed(value, known),
                None => self.position(value),
            };
            self.values.insert(result, position);
            return;
        }
        if plan.has_loads(value) && !self.recent_sites.contains(&plan.site.get()) {
            self.recent_sites.push(plan.site.get());
        }
        let size = 1 + op.operands().iter().filter_map(|operand| self.sizes.get(operand)).sum::<usize>();
        let most = if self.sharing.checked.contains(&result) { MOST_REPEATED_OPS } else { MOST_OPS };
        let is_free = || size <= MOST_REPEATED_OPS && self.is_free_to_repeat(value);
        if size > most || self.sharing.held.contains(&result) && !is_free() {
            value = self.hold(value);
        } else {
            self.sizes.insert(result, size);
        }
        self.values.insert(result, value);
    }

    fn is_stable(&self, value: Expr) -> bool {
        self.plan.loads(value).iter().all(|(_, access)| self.stable.contains(&access.buffer))
    }

    fn is_free_to_repeat(&self, value: Expr) -> bool {
        let plan = self.plan;
        match plan.node(value) {
            Node::Float(..) => true,
            Node::Load(_) | Node::Linear(_) => self.is_stable(value),
            // A bool that crosses a call or a return is a byte.
            Node::Apply(crate::loops::Op::Cast(_), operands) if plan.element(value).bytes() == 1 => {
                self.is_free_to_repeat(operands[0])
            }
            _ => !plan.has_loads(value) && !plan.element(value).is_float(),
        }
    }

    /// Puts a value in a register of its own, and gives the load of that.
    fn hold(&mut self, value: Expr) -> Expr {
        let (plan, element) = (self.plan, self.plan.element(value));
        let values = element.is_integer().then(|| plan.interval(value));
        let register = self.scopes.declare(BufferInfo { values, ..plan.describe(element, Vec::new()) });
        self.push_store(Access::scalar(register), value);
        self.settle(register)
    }

    fn settle(&mut self, register: Buffer) -> Expr {
        self.stable.insert(register);
        self.scopes.settle(register);
        self.plan.value_of(register)
    }

    fn position(&mut self, value: Expr) -> Expr {
        let value = if self.is_stable(value) { value } else { self.hold(value) };
        self.scopes.position(value)
    }

    /// Binds a block's argument or an op's result to the register that holds it.
    fn receive(&mut self, value: Value<'m>, register: Buffer) {
        let held = self.settle(register);
        let expr = match value.ty().is_index() && value.is_used() {
            true => self.scopes.position(held),
            false => self.as_type_of(value, held),
        };
        self.values.insert(value, expr);
    }

    /// A bool that MLIR keeps in a byte is that byte.
    fn as_type_of(&self, value: Value<'m>, expr: Expr) -> Expr {
        let is_byte = self.plan.element(expr) == Element::Bool && value.ty().integer_bits() == Some(8);
        if is_byte { self.plan.cast(expr, Element::U8) } else { expr }
    }

    fn push_store(&mut self, target: Access, value: Expr) {
        let value = self.plan.cast(value, self.plan.buffer(target.buffer).element);
        let mut kernel = Kernel::store(target, value, self.plan.site.get());
        kernel.absorb_sites(&std::mem::take(&mut self.recent_sites));
        self.scopes.push(kernel);
    }

    /// Assigns all the registers at once.
    fn assign(&mut self, registers: &[Buffer], values: &[Value<'m>]) {
        let (plan, mut changed, mut stores) = (self.plan, Set::default(), Vec::new());
        for (&register, value) in registers.iter().zip(values) {
            let mut expr = self.values[value];
            if plan.cast(expr, plan.buffer(register).element) == plan.value_of(register) {
                continue;
            }
            if plan.loads(expr).iter().any(|(_, access)| changed.contains(&access.buffer)) {
                expr = self.hold(expr);
            }
            changed.insert(register);
            stores.push((register, expr));
        }
        stores.into_iter().for_each(|(register, expr)| self.push_store(Access::scalar(register), expr));
    }

    fn check(&mut self, call: Op<'m>, fails: Expr) {
        let (format, is_assertion) = self.callees.failure(call).expect("the call fails");
        let values = call.operands().iter().map(|operand| self.values[operand]).collect();
        let holds = arithmetic::not(self.plan, fails);
        let check = Check { holds, message: format.into(), values, is_assertion, site: self.locate(call) };
        if self.plan.is_needed(&check) {
            self.scopes.push(Statement::Check(check));
        }
    }

    fn opaque(&mut self, op: Op<'m>) {
        let (mut arguments, mut written) = (Vec::new(), Vec::new());
        for (position, operand) in op.operands().into_iter().enumerate() {
            let Some(&buffer) = self.buffers.get(&operand) else {
                arguments.push(Argument::Scalar(self.values[&operand]));
                continue;
            };
            arguments.push(Argument::Tensor(buffer));
            if self.callees.may_write(op, position) && !written.contains(&buffer) {
                written.push(buffer);
            }
        }
        let registers: Vec<_> =
            op.result_types().into_iter().map(|ty| self.scopes.register(stated_element(ty, None))).collect();
        let name = self.callees.called(op).and_then(Op::symbol_name).unwrap_or(op.name());
        let callee = Callee::Opaque {
            name: name.into(),
            number: self.origins.opaque.len(),
            is_pure: self.callees.is_pure(op),
            may_recurse: self.callees.may_recurse(op),
        };
        self.origins.opaque.push(op);
        self.recent_sites.clear();
        let results = [&registers[..], &written].concat();
        self.scopes.push(Statement::Call(Call { callee, arguments, results, site: self.plan.site.get() }));
        op.results().into_iter().zip(registers).for_each(|(result, register)| self.receive(result, register));
    }
}
