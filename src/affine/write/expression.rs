//! Expressions as SSA values.

use super::Writer;
use super::instructions::{lanes_of, types};
use crate::affine::expand::expand;
use crate::dialect::ToyOp;
use crate::ir::{Attribute, Type, Value};
use crate::loops::{Check, Expr, Linear, Node, Op, Reduce};
use crate::model::Element;
use crate::model::Elementwise::{self, *};
use std::mem::take;

impl<'m> Writer<'_, 'm> {
    pub(super) fn expr(&mut self, expr: Expr) -> Value<'m> {
        if let Some(&value) = self.values.get(&expr) {
            return value;
        }
        let (plan, location) = (self.plan, self.at.location);
        // Unoptimised, a statement is one op, and an expression that it shares may be older.
        if !self.is_plain() && matches!(plan.node(expr), Node::Apply(..)) && plan.has_loads(expr) {
            self.locate(plan.site_of(expr));
        }
        let value = self.compute(expr);
        self.at = self.at.located(location);
        self.values.insert(expr, value);
        self.trail.push(expr);
        value
    }

    /// The expression's value in every one of these lanes.
    pub(super) fn wide(&mut self, expr: Expr, lanes: usize) -> Value<'m> {
        if let Some(scalar) = self.literal(expr) {
            return self.splat(scalar, lanes);
        }
        let value = self.expr(expr);
        self.broadcast(value, lanes)
    }

    fn literal(&self, expr: Expr) -> Option<Attribute<'m>> {
        let (plan, element) = (self.plan, self.plan.element(expr));
        let signless = |value: i64| match element {
            Element::Bool => -value,
            Element::U8 => (value as i8).into(),
            _ => value,
        };
        let integer = plan.as_int(expr).map(|value| Attribute::integer(self.ty(element, 1), signless(value)));
        integer.or_else(|| plan.as_float(expr).map(|value| Attribute::float(self.ty(element, 1), value)))
    }

    fn compute(&mut self, expr: Expr) -> Value<'m> {
        let (plan, lanes) = (self.plan, self.plan.lanes(expr));
        if let Some(scalar) = self.literal(expr) {
            return self.constant(scalar);
        }
        match plan.node(expr) {
            Node::Integer(..) | Node::Float(..) => unreachable!("it is a literal"),
            Node::Linear(linear) => self.sum(linear, lanes),
            Node::Text(text) => {
                self.at.toy(&ToyOp::StringAddress(text.to_string())).value(self.ty(Element::I64, 1))
            }
            Node::Index(index) if self.indices[index].ty().is_index() => {
                self.convert("arith.index_cast", self.indices[index], Element::I64)
            }
            Node::Index(index) => self.indices[index],
            Node::Lane(_) => {
                let numbers: Vec<_> = (0..lanes as i64).flat_map(i64::to_ne_bytes).collect();
                self.constant(Attribute::dense(self.ty(Element::I64, lanes), &numbers))
            }
            Node::Load(access) => self.load(access, lanes),
            Node::Apply(Op::LazySelect, operands) => {
                self.lazy_select(operands[0], operands[1], operands[2], lanes)
            }
            Node::Apply(Op::Prefetch, operands) => {
                plan.as_load(operands[1]).into_iter().for_each(|access| self.prefetch(access, operands[2]));
                self.wide(operands[0], lanes)
            }
            Node::Apply(Op::MaskBits, operands) => self.mask_bits(operands[0]),
            Node::Apply(Op::Permute, operands) => self.permute(operands[0], operands[1], lanes),
            Node::Apply(Op::Interleave { .. }, operands) => self.interleave(operands, lanes),
            Node::Apply(Op::Concatenate { lanes }, operands) => self.concatenate(operands, *lanes),
            Node::Apply(Op::Part { first, .. }, operands) => {
                let whole = self.wide(operands[0], plan.lanes(operands[0]).max(first + lanes));
                self.shuffle(whole, (*first as i64..).take(lanes))
            }
            Node::Apply(op, operands) => self.apply(*op, operands, lanes),
            Node::If(condition, yes, no) => self.choose(*condition, [*yes, *no], lanes),
            Node::Guard(check, value) => {
                self.check(check);
                self.wide(*value, lanes)
            }
            Node::Reduce(reduce) => self.reduce(reduce, lanes),
            Node::Across(op, vector) => {
                // Its lanes are its own. They are all on, as this runs only if some outer lane is.
                let mask = self.mask.take();
                // What was computed under the mask holds only in the mask's lanes.
                let hidden = mask.map(|_| (take(&mut self.values), take(&mut self.trail)));
                let value = self.expr(*vector);
                if let Some(known) = hidden {
                    (self.values, self.trail) = known;
                }
                self.mask = mask;
                self.across(*op, plan.element(expr), value)
            }
        }
    }

    fn sum(&mut self, linear: &Linear, lanes: usize) -> Value<'m> {
        let plan = self.plan;
        let (vectors, scalars): (Vec<_>, Vec<_>) =
            linear.terms.iter().partition(|term| plan.lanes(term.0) > 1);
        // The constant comes last, where it can become part of an address.
        let (terms, rest) = match lanes {
            1 => (scalars, plan.int(linear.constant)),
            _ => (vectors, plan.combination(scalars, linear.constant)),
        };
        let mut parts = Vec::new();
        for (atom, coefficient) in terms {
            let (value, factor) = (self.expr(atom), self.number(Element::I64, coefficient, lanes));
            parts.push(if coefficient == 1 { value } else { self.simple("arith.muli", &[value, factor]) });
        }
        if rest != plan.int(0) {
            parts.push(self.wide(rest, lanes));
        }
        parts
            .into_iter()
            .reduce(|sum, part| self.simple("arith.addi", &[sum, part]))
            .expect("it is no literal")
    }

    fn apply(&mut self, op: Op, operands: &[Expr], lanes: usize) -> Value<'m> {
        let plan = self.plan;
        // The operands come first, as an expansion may use them only inside a branch.
        for &operand in operands {
            if self.literal(operand).is_none() {
                self.expr(operand);
            }
        }
        plan.site.set(self.origins.site(self.at.location));
        if self.is_plain()
            && let Some(value) = self.as_one_op(op, operands)
        {
            return value;
        }
        if let Some(simpler) = expand(plan, op, operands) {
            return self.wide(simpler, lanes);
        }
        let values: Vec<_> = operands.iter().map(|&operand| self.wide(operand, lanes)).collect();
        match (op, operands) {
            (Op::Map(op @ (Minimum | Maximum)), &[_, limit])
                if plan.as_float(limit).is_some_and(|it| !it.is_nan()) =>
            {
                self.clamp(op, values[0], values[1])
            }
            _ => self.instruction(op, plan.element(operands[usize::from(op == Op::Map(Where))]), &values),
        }
    }

    /// An operation whose expansion would hide what it is. Where MLIR has no op for it, it is a call.
    fn as_one_op(&mut self, op: Op, operands: &[Expr]) -> Option<Value<'m>> {
        let (plan, element) = (self.plan, self.plan.element(operands[0]));
        let values: Vec<_> = operands.iter().map(|&operand| self.expr(operand)).collect();
        let is_composite = match op {
            Op::Map(op) if element.is_float() && op.is_transcendental() => {
                let value = self.instruction(Op::Library(op), element, &values);
                let approximate = Attribute::parse(self.at.module, c"#arith.fastmath<afn>");
                value.defining_op()?.set_attribute("fastmath", approximate);
                return Some(value);
            }
            Op::Cast(to) if to.is_float() => return Some(self.instruction(op, element, &values)),
            Op::Cast(to) => element.is_float() && to.is_integer(),
            Op::Map(Minimum | Maximum) => element.is_float(),
            Op::Map(Abs) => !element.is_float(),
            Op::Map(Shl | Shr) => !plan
                .as_int(operands[1])
                .is_some_and(|count| (0..8 * element.bytes() as i64).contains(&count)),
            Op::Map(FloorDiv | Mod | Pow) => true,
            _ => false,
        };
        is_composite.then(|| {
            let callee = self.symbols.operation(op, element, plan.machine);
            let result = if let Op::Cast(to) = op { to } else { element };
            self.call_symbol(callee, &values, &[self.ty(result, 1)])[0]
        })
    }

    fn lazy_select(&mut self, usual: Expr, condition: Expr, rare: Expr, lanes: usize) -> Value<'m> {
        let (usual, condition) = (self.wide(usual, lanes), self.wide(condition, lanes));
        self.when(self.any(condition), &[usual.ty()], |this, is_needed| {
            if !is_needed {
                return vec![usual];
            }
            let rare = this.wide(rare, lanes);
            vec![this.simple("arith.select", &[condition, rare, usual])]
        })[0]
    }

    fn mask_bits(&mut self, mask: Expr) -> Value<'m> {
        let (mask, bits) = (self.expr(mask), Type::integer(self.at.module, self.plan.lanes(mask) as u32));
        let packed = self.at.op("vector.bitcast").operand(mask).value(Type::vector(bits, 1));
        self.convert("arith.extui", self.extract(packed, 0), Element::I64)
    }

    /// MLIR has no op for it, but LLVM finds the machine's in a vector that is put together lane by lane.
    fn permute(&mut self, vector: Expr, sources: Expr, lanes: usize) -> Value<'m> {
        let (vector, sources) = (self.wide(vector, lanes), self.wide(sources, lanes));
        self.assemble(&Vec::from_iter(
            (0..lanes).map(|lane| self.extract_at(vector, self.extract(sources, lane))),
        ))
    }

    /// The lane whose number is an integer.
    fn extract_at(&self, vector: Value<'m>, lane: Value<'m>) -> Value<'m> {
        let lane = self.at.op("arith.index_cast").operand(lane).value(Type::index(self.at.module));
        let dynamic = Attribute::i64_array(self.at.module, &[i64::MIN]);
        self.at
            .op("vector.extract")
            .operands([vector, lane])
            .attribute("static_position", dynamic)
            .value(vector.ty().element_type())
    }

    fn interleave(&mut self, operands: &[Expr], lanes: usize) -> Value<'m> {
        let (count, each) = (operands.len(), lanes / operands.len());
        if each == 1 {
            let scalars: Vec<_> = operands.iter().map(|&operand| self.expr(operand)).collect();
            return self.assemble(&scalars);
        }
        let whole = self.concatenate(operands, each);
        self.shuffle(whole, (0..lanes).map(|lane| (lane % count * each + lane / count) as i64))
    }

    /// Joins pairs until one vector is left. An odd one out is paired with itself.
    fn concatenate(&mut self, operands: &[Expr], each: usize) -> Value<'m> {
        let mut parts: Vec<_> = operands.iter().map(|&operand| self.wide(operand, each)).collect();
        while parts.len() > 1 {
            let join = |pair: &[Value<'m>]| {
                self.blend(pair[0], pair[pair.len() - 1], 0..2 * lanes_of(pair[0]) as i64)
            };
            parts = parts.chunks(2).map(join).collect();
        }
        parts[0]
    }

    fn reduce(&mut self, reduce: &Reduce, lanes: usize) -> Value<'m> {
        let (plan, init) = (self.plan, self.wide(reduce.init, lanes));
        let totals = self.count(reduce.index, &[init], |this, totals| {
            let factors =
                plan.fused_factors(reduce, reduce.body).filter(|_| !this.is_plain() && plan.machine.has_fma);
            let (op, operands) = match factors {
                Some([a, b]) => (Op::MulAdd, vec![this.wide(a, lanes), this.wide(b, lanes), totals[0]]),
                None => (Op::Map(reduce.op), vec![totals[0], this.wide(reduce.body, lanes)]),
            };
            let element = plan.element(reduce.body);
            let total = if this.is_plain() && element.is_float() && matches!(reduce.op, Minimum | Maximum) {
                let callee = this.symbols.operation(op, element, plan.machine);
                this.call_symbol(callee, &operands, &types(totals))[0]
            } else {
                this.instruction(op, element, &operands)
            };
            if reduce.regroups {
                this.allow_regrouping(total);
            }
            vec![total]
        });
        totals[0]
    }

    /// Folds the two halves of a vector together until one lane is left.
    fn across(&self, op: Elementwise, element: Element, vector: Value<'m>) -> Value<'m> {
        let half = lanes_of(vector) as i64 / 2;
        if half == 1 {
            return self.instruction(Op::Map(op), element, &[0, 1].map(|lane| self.extract(vector, lane)));
        }
        let halves = [0, half].map(|first| self.shuffle(vector, first..first + half));
        self.across(op, element, self.instruction(Op::Map(op), element, &halves))
    }

    pub(super) fn check(&mut self, check: &Check) {
        let holds = self.expr(check.holds);
        let fails = self.not(holds);
        let fails = if lanes_of(fails) > 1 { self.masked(fails) } else { fails };
        let (location, is_plain) = (self.at.location, self.is_plain());
        self.locate(check.site);
        // The reader knows a check by a branch that holds nothing but the call.
        for &value in check.values.iter().filter(|_| is_plain) {
            self.expr(value);
        }
        self.when(self.any(fails), &[], |this, is_taken| {
            if is_taken {
                let values: Vec<_> =
                    check.values.iter().map(|&value| this.first_where(fails, value)).collect();
                let callee = this.symbols.failure(check);
                this.call_symbol(callee, &values, &[]);
            }
            Vec::new()
        });
        self.at = self.at.located(location);
    }

    /// An `i64` in the first lane that is set.
    fn first_where(&mut self, set: Value<'m>, expr: Expr) -> Value<'m> {
        let (value, lanes) = (self.expr(expr), self.plan.lanes(expr));
        if lanes == 1 {
            return value;
        }
        let (numbers, last) =
            (self.expr(self.plan.lane(lanes)), self.number(Element::I64, lanes as i64 - 1, lanes));
        let candidates = self.simple("arith.select", &[self.broadcast(set, lanes), numbers, last]);
        self.extract_at(value, self.across(Minimum, Element::I64, candidates))
    }
}
