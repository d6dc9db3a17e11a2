//! Reductions and products, on operands that make them exact.

use super::expr::converted;
use super::types::{Kind, SCALAR_COST, Want, join};
use super::{Generator, Index};
use toyc::Element;

/// A reduction that gives what is wanted, perhaps after a cast.
pub struct Plan {
    pub function: &'static str,
    /// The shape is still that of the result.
    pub operand: Want,
    pub result: Element,
}

impl Generator {
    /// With `is_simple`, only `sum`, `prod`, `max` and `min`, which also take indices.
    pub(super) fn plan(
        &mut self,
        want: &Want,
        terms: usize,
        may_be_empty: bool,
        is_simple: bool,
    ) -> Option<Plan> {
        self.zero_signs_are_fixed &= !want.is_float();
        let any_element = want.of(self.element());
        let (function, operand, result) = match self.choices.below(if is_simple { 7 } else { 10 }) {
            _ if want.element == Element::Bool && !is_simple => {
                (self.choices.pick(&["any", "all"]), any_element, Element::Bool)
            }
            4 | 5 if !may_be_empty => (self.choices.pick(&["max", "min"]), want.clone(), want.element),
            6 if want.is_float() => ("prod", want.with_kind(Kind::Whole(1)), want.element),
            6 => ("prod", want.clone(), Element::I64),
            7 | 8 if !may_be_empty && want.kind == Kind::Any => {
                (self.choices.pick(&["argmax", "argmin"]), any_element, Element::I64)
            }
            9 if want.is_float() && want.kind == Kind::Any => {
                ("mean", want.with_kind(want.term_kind(terms)?), want.element)
            }
            _ => (
                "sum",
                want.with_kind(want.term_kind(terms)?),
                if want.is_float() { want.element } else { Element::I64 },
            ),
        };
        Some(Plan { function, operand, result })
    }

    pub(super) fn reduction(&mut self, want: &Want) -> Option<String> {
        if want.rank() > 0 && want.kind == Kind::Any && self.choices.chance(12) {
            self.zero_signs_are_fixed &= !want.is_float();
            let sums = format!("cumsum({}, axis={})", self.expr(want), self.choices.below(want.rank()));
            return Some(converted(
                sums,
                if want.is_float() { want.element } else { Element::I64 },
                want.element,
            ));
        }
        let (mut operand, mut axes) = (want.clone(), Vec::new());
        let kept = want.shape.iter().position(|&size| size == 1).filter(|_| self.choices.chance(80));
        if let Some(axis) = kept {
            operand.shape[axis] = self.size_beside(want.count());
            axes.push(axis);
        } else {
            for _ in 0..self.choices.pick(&[1, 1, 1, 2]) {
                let earliest = axes.last().map_or(0, |axis| axis + 1);
                let axis = operand.rank() - self.choices.below(operand.rank() + 1 - earliest);
                operand = operand.with_new_axis(axis, self.size_beside(operand.count()));
                axes.push(axis);
            }
        }
        let terms = axes.iter().map(|&axis| operand.shape[axis]).product();
        let plan = self.plan(want, terms, operand.is_empty(), false)?;
        let keywords = match axes[..] {
            [axis] if kept.is_some() => format!(", axis={axis}, keepdims=true"),
            _ if want.rank() == 0 => String::new(),
            [axis] => format!(", axis={axis}"),
            _ if plan.function.starts_with("arg") => return None,
            _ => format!(", axis=[{}]", join(axes)),
        };
        let operand = self.expr(&plan.operand.shaped(&operand.shape));
        Some(converted(format!("{}({operand}{keywords})", plan.function), plan.result, want.element))
    }

    pub(super) fn matmul(&mut self, want: &Want) -> Option<String> {
        self.zero_signs_are_fixed &= !want.is_float();
        // A product is cheaper for the reference than its number of terms suggests.
        let inner = self.size_beside(want.count() / 16);
        let factor = want.with_kind(want.term_kind(inner)?.factor());
        let (left, right) = match want.shape[..] {
            [] => (vec![inner], vec![inner]),
            [columns] if self.choices.chance(50) => (vec![inner], vec![inner, columns]),
            [rows] => (vec![rows, inner], vec![inner]),
            [ref batch @ .., rows, columns] => {
                let shared = self.narrower(&want.shaped(batch)).shape;
                let (left, right) =
                    if self.choices.chance(50) { (&shared[..], batch) } else { (batch, &shared[..]) };
                ([left, &[rows, inner]].concat(), [right, &[inner, columns]].concat())
            }
        };
        let (left, right) = (factor.shaped(&left), factor.shaped(&right));
        self.can_afford(left.count().max(right.count()))
            .then(|| format!("({} @ {})", self.expr(&left), self.expr(&right)))
    }

    /// `sum[k in low:high](…)` and its like, whose bounds may be the indices around it.
    pub(super) fn indexed_reduction(&mut self, want: &Want) -> Option<String> {
        if want.rank() > 0 || want.element == Element::Bool || !self.can_afford(SCALAR_COST) {
            return None;
        }
        let name = self.name("k");
        let outer =
            self.frame.indices.last().cloned().filter(|outer| self.can_afford(outer.high * SCALAR_COST));
        let (range, high, may_be_empty) = match outer.filter(|_| self.choices.chance(30)) {
            Some(Index { name, high, .. }) => {
                let most = self.choices.pick(&[2, 3, 8, 16]);
                match self.choices.below(7) {
                    0 | 1 => (format!("0:{name}"), high, true),
                    2 | 3 => (format!("{name}:{high}"), high, false),
                    4 => (format!("0:{name} // {most}"), high / most, true),
                    5 => (format!("0:minimum({name} + 1, {most})"), most.min(high), false),
                    _ => {
                        (format!("maximum({name} - {most}, 0):minimum({name} + {most}, {high})"), high, false)
                    }
                }
            }
            None => {
                let trips = self.trips_beside(1);
                (format!("0:{trips}"), trips, trips == 0)
            }
        };
        let Plan { function, operand, result } = self.plan(want, high, may_be_empty || high == 0, true)?;
        let body = self.scoped(|this| {
            this.enter_loop(&name, 0, high);
            if this.choices.chance(50) {
                return this.expr(&operand);
            }
            let factor = operand.with_kind(operand.kind.factor());
            let lesser = factor.with_kind(factor.kind.factor());
            let [a, b] = [&factor, &lesser].map(|want| this.one_element(want));
            match this.choices.below(6) {
                3 => format!("{a} * {b} * {}", this.one_element(&lesser)),
                4 => format!("{a} * ({b} * {})", this.one_element(&lesser)),
                5 => format!("if {} {{ {a} }} else {{ {b} }}", this.condition()),
                _ => format!("{a} * {b}"),
            }
        });
        Some(converted(format!("{function}[{name} in {range}]({body})"), result, want.element))
    }
}
