//! Loops and branches. Each value that they carry or give gets a register.

use super::maps::map_in;
use super::types::stated_element;
use super::{Reader, arithmetic};
use crate::dialect::attributes;
use crate::ir::{self, Attribute, Op, Value};
use crate::loops::{Access, Block, Buffer, Expr, Index, IndexInfo, Order, Statement};
use crate::model::Element;
use crate::model::Elementwise::{self, *};

/// The op that each of an `affine.parallel`'s reductions repeats, and the one whose identity it starts from.
pub fn reductions(parallel: Op) -> Option<Vec<(&'static str, Elementwise)>> {
    // In the order of `arith::AtomicRMWKind`.
    const KINDS: [Option<(&str, Elementwise)>; 16] = [
        Some(("addf", Add)),
        Some(("addi", Add)),
        Some(("andi", And)),
        None,
        Some(("maximumf", Maximum)),
        None,
        Some(("maxsi", Maximum)),
        Some(("maxui", Or)),
        Some(("minimumf", Minimum)),
        None,
        Some(("minsi", Minimum)),
        Some(("minui", And)),
        Some(("mulf", Mul)),
        Some(("muli", Mul)),
        Some(("ori", Or)),
        Some(("xori", Xor)),
    ];
    let kind = |(kind, ty): (Attribute, ir::Type)| {
        let found = (*KINDS.get(usize::try_from(kind.as_integer()?).ok()?)?)?;
        (ty.integer_bits() != Some(1) || matches!(found.1, And | Or | Xor)).then_some(found)
    };
    parallel.attribute("reductions")?.as_array()?.into_iter().zip(parallel.result_types()).map(kind).collect()
}

/// Whether the op that makes a value may be regrouped, or those that a loop makes it with.
fn may_regroup(value: Value) -> bool {
    value.defining_op().is_some_and(|op| match op.name() {
        "affine.for" | "scf.for" => {
            let position = op.results().iter().position(|&result| result == value);
            op.body(0)
                .terminator()
                .zip(position)
                .is_some_and(|(end, position)| may_regroup(end.operand(position)))
        }
        _ => op.allows("reassoc"),
    })
}

/// A loop regroups if every float that outlives one of its iterations does.
fn order_of(whole: Op) -> Order {
    let is_lasting = |op: &Op| {
        matches!(op.name(), "affine.store" | "memref.store")
            && op.operand(1).defining_op().is_none_or(|source| !whole.contains(source))
    };
    let yielded = whole.body(0).terminator().map(Op::operands).unwrap_or_default();
    let stored = std::iter::once(whole).flat_map(Op::walk).filter(is_lasting).map(|store| store.operand(0));
    let mut floats = yielded.into_iter().chain(stored).filter(|value| value.ty().is_float()).peekable();
    if floats.peek().is_some() && floats.all(may_regroup) { Order::Regroups } else { Order::Written }
}

impl<'m> Reader<'_, 'm> {
    fn nested(&mut self, fill: impl FnOnce(&mut Self)) -> Block {
        let site = self.plan.site.get();
        self.recent_sites.clear();
        self.scopes.open();
        fill(self);
        self.plan.site.set(site);
        self.close()
    }

    /// A register for a value that control flow passes on. A byte's sign is guessed from its users.
    fn register_for(&mut self, value: Value<'m>) -> Buffer {
        let is_unsigned =
            value.ty().integer_bits() == Some(8) && value.users().iter().any(|op| op.name().ends_with("ui"));
        self.scopes.register(if is_unsigned { Element::U8 } else { stated_element(value.ty(), None) })
    }

    fn carry(&mut self, arguments: &[Value<'m>], initial: &[Value<'m>]) -> Vec<Buffer> {
        let registers: Vec<_> = arguments.iter().map(|&argument| self.register_for(argument)).collect();
        self.assign(&registers, initial);
        registers
    }

    fn receive_all(&mut self, values: &[Value<'m>], registers: &[Buffer]) {
        values.iter().zip(registers).for_each(|(&value, &register)| self.receive(value, register));
    }

    /// The index of one of an op's loops, from the greatest start to the least stop.
    fn counter(&mut self, op: Op<'m>, axis: usize, [starts, stops]: [&[Expr]; 2], step: i64) -> Index {
        let (plan, variable) = (self.plan, op.body(0).argument(axis));
        let extreme = |op, bounds: &[Expr]| bounds[1..].iter().fold(bounds[0], |a, &b| plan.binary(op, a, b));
        let (start, stop) = (self.position(extreme(Maximum, starts)), self.position(extreme(Minimum, stops)));
        let (mut index, mut value) = self.scopes.counter(start, stop, step);
        let limits = op.attribute(attributes::MAX_TRIPS).and_then(Attribute::as_integers).unwrap_or_default();
        if let Some(&most @ 0..) = limits.get(axis).filter(|&&most| most < i64::MAX) {
            let info = plan.index(index);
            let capacity = Some(info.capacity.unwrap_or(usize::MAX).min(most as usize));
            let limited = plan.add_index(IndexInfo { capacity, ..info });
            (index, value) = (limited, plan.substitute(value, [(index, plan.at(limited))]));
        }
        self.values.insert(variable, plan.cast(value, stated_element(variable.ty(), None)));
        index
    }

    /// The index of an `scf` loop, whose start, stop and step are these operands.
    fn computed_counter(&mut self, op: Op<'m>, axis: usize, [start, stop, step]: [usize; 3]) -> Index {
        let [start, stop] =
            [start, stop].map(|bound| arithmetic::to_i64(self.plan, self.values[&op.operand(bound)]));
        self.counter(
            op,
            axis,
            [&[start], &[stop]],
            op.operand(step).as_constant().expect("the step is constant"),
        )
    }

    pub(super) fn for_loop(&mut self, op: Op<'m>) {
        let (operands, body, site) = (op.operands(), op.body(0), self.plan.site.get());
        let arguments = &body.arguments()[1..];
        let index = if op.name() == "affine.for" {
            let [lower, upper] = ["lowerBoundMap", "upperBoundMap"].map(|name| map_in(op, name));
            let (starts, stops) =
                (self.apply_map(&lower, &operands), self.apply_map(&upper, &operands[lower.inputs()..]));
            let step =
                op.attribute("step").and_then(Attribute::as_integer).expect("a verified loop has a step");
            self.counter(op, 0, [&starts, &stops], step)
        } else {
            self.computed_counter(op, 0, [0, 1, 2])
        };
        let registers = self.carry(arguments, &operands[operands.len() - arguments.len()..]);
        let body = self.nested(|this| {
            this.receive_all(arguments, &registers);
            let next = this.block(body);
            this.assign(&registers, &next);
        });
        self.scopes.block().append(body.in_loops(&[index], order_of(op), site));
        self.receive_all(&op.results(), &registers);
    }

    fn affine_counters(&mut self, op: Op<'m>) -> Vec<Index> {
        let [lower, upper] = ["lowerBoundsMap", "upperBoundsMap"].map(|name| map_in(op, name));
        let operands = op.operands();
        let mut bounds =
            [self.apply_map(&lower, &operands), self.apply_map(&upper, &operands[lower.inputs()..])];
        let groups = ["lowerBoundsGroups", "upperBoundsGroups"].map(|name| {
            let sizes =
                op.attribute(name).and_then(Attribute::as_tensor).expect("a verified loop has its groups");
            self.plan.constants(&sizes)
        });
        let steps = op.attribute("steps").and_then(Attribute::as_array).unwrap_or_default();
        let counter = |(axis, step): (usize, Attribute)| {
            let [starts, stops]: [Vec<_>; 2] = [0, 1].map(|side| {
                let size = self.plan.as_int(groups[side][axis]).expect("a group's size is an integer");
                bounds[side].drain(..size as usize).collect()
            });
            self.counter(op, axis, [&starts, &stops], step.as_integer().expect("a step is an integer"))
        };
        steps.into_iter().enumerate().map(counter).collect()
    }

    pub(super) fn parallel_loop(&mut self, op: Op<'m>) {
        let (plan, site, rank) = (self.plan, self.plan.site.get(), op.body(0).argument_count());
        let indices = match op.name() {
            "affine.parallel" => self.affine_counters(op),
            _ => (0..rank)
                .map(|axis| self.computed_counter(op, axis, [0, 1, 2].map(|part| part * rank + axis)))
                .collect(),
        };
        let kinds = reductions(op).unwrap_or_default();
        let mut totals = Vec::new();
        for (&(_, neutral), ty) in kinds.iter().zip(op.result_types()) {
            let element = stated_element(ty, None);
            totals.push(self.scopes.register(element));
            self.push_store(Access::scalar(totals[totals.len() - 1]), plan.identity(neutral, element));
        }
        let body = self.nested(|this| {
            for ((term, &total), &(name, _)) in this.block(op.body(0)).iter().zip(&totals).zip(&kinds) {
                let next = arithmetic::binary(plan, name, plan.value_of(total), this.values[term]);
                this.push_store(Access::scalar(total), next.expect("the form has every reduction's op"));
            }
        });
        let order = if totals.is_empty() { Order::Declared } else { Order::Regroups };
        self.scopes.block().append(body.in_loops(&indices, order, site));
        self.receive_all(&op.results(), &totals);
    }

    pub(super) fn while_loop(&mut self, op: Op<'m>) {
        let (before, after) = (op.body(0), op.body(1));
        let state = self.carry(&before.arguments(), &op.operands());
        // The first is the condition. What the head passes on unchanged stays in its register.
        let passed = before.terminator().map(Op::operands).unwrap_or_default();
        let register =
            |&value: &Value<'m>| match before.arguments().iter().position(|&argument| argument == value) {
                Some(position) => state[position],
                None => self.register_for(value),
            };
        let registers: Vec<_> = passed.iter().map(register).collect();
        let head = self.nested(|this| {
            this.receive_all(&before.arguments(), &state);
            this.block(before);
            let is_new = |&(register, _): &(Buffer, _)| !state.contains(&register);
            let (targets, values): (Vec<_>, Vec<_>) =
                registers.iter().copied().zip(passed).filter(is_new).unzip();
            this.assign(&targets, &values);
        });
        let body = self.nested(|this| {
            this.receive_all(&after.arguments(), &registers[1..]);
            let next = this.block(after);
            this.assign(&state, &next);
        });
        let condition = self.plan.value_of(registers[0]);
        self.scopes.push(Statement::While { head, condition, body, site: self.plan.site.get() });
        self.receive_all(&op.results(), &registers[1..]);
    }

    pub(super) fn branch(&mut self, op: Op<'m>) {
        let condition =
            if op.name() == "affine.if" { self.is_in_set(op) } else { self.values[&op.operand(0)] };
        let used: Vec<_> = (0..op.result_count()).filter(|&position| op.result(position).is_used()).collect();
        let results: Vec<_> = used.iter().map(|&position| op.result(position)).collect();
        let registers: Vec<_> = results.iter().map(|&result| self.register_for(result)).collect();
        let [yes, no] = [0, 1].map(|side| {
            self.nested(|this| {
                let Some(&block) = op.blocks(side).first() else { return };
                let yielded = this.block(block);
                this.assign(&registers, &Vec::from_iter(used.iter().map(|&position| yielded[position])));
            })
        });
        self.scopes.push(Statement::If { condition, yes, no, site: self.plan.site.get() });
        self.receive_all(&results, &registers);
    }
}
