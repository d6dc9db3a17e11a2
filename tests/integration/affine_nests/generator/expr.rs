//! Scalar expressions. They read memory, and never write it.

use super::types::Contents;
use super::{Element, Generator, Layout, Value};

/// Nodes below this depth are leaves.
const DEEPEST: usize = 7;
const FLOAT_PREDICATES: [&str; 8] = ["olt", "ole", "ogt", "oge", "oeq", "une", "ult", "uge"];
const INTEGER_PREDICATES: [&str; 10] = ["slt", "sle", "sgt", "sge", "eq", "ne", "ult", "ule", "ugt", "uge"];

impl Generator {
    pub(super) fn expression(&mut self, element: Element) -> Value {
        self.node(|this| {
            if this.depth >= DEEPEST || !this.choices.chance(70 - 7 * this.depth) {
                return this.leaf(element);
            }
            if this.is_odd() {
                return match this.choices.below(6) {
                    0 | 1 => this.branching(element),
                    2 => this.iterated(element),
                    3 => this.outline(|this| this.expression(element)),
                    _ => this.conversion(element),
                };
            }
            match this.choices.below(14) {
                0..=8 => {
                    let (left, right) = (this.expression(element), this.expression(element));
                    this.combine(&left, &right)
                }
                9 | 10 if element.is_float() => this.float_function(element),
                9 | 10 => this.integer_function(element),
                11 => {
                    let condition = this.condition();
                    let (chosen, other) = (this.expression(element), this.expression(element));
                    this.select(&condition, &chosen, &other)
                }
                12 => this.conversion(element),
                _ => this.reduction(element),
            }
        })
    }

    fn leaf(&mut self, element: Element) -> Value {
        let named: Vec<_> =
            self.scope.values.iter().rev().filter(|it| it.element == element).cloned().collect();
        match self.choices.below(16) {
            0 | 1 => {
                let value = self.choices.pick(&[1, 0, 2, -1, 3, 7, -100]);
                self.constant(value, element)
            }
            2 => {
                let layout = Layout { element, shape: Vec::new() };
                Value { name: self.parameter("s", layout, false, Contents::Any), element }
            }
            3 if !self.scope.loops.is_empty() => {
                let index = self.choices.pick(&self.scope.loops);
                let index = if self.is_odd() { self.distort(index) } else { index };
                let index = Value { name: self.index_value(&index), element: Element::Index };
                if element.is_float() {
                    let integer = self.cast("index_cast", &index, Element::I32);
                    self.cast("sitofp", &integer, element)
                } else {
                    self.cast("index_cast", &index, element)
                }
            }
            4..=7 if !named.is_empty() => self.choices.pick(&named),
            _ => {
                let place = self.place(element, Contents::Any);
                self.load(&place)
            }
        }
    }

    pub(super) fn constant(&mut self, value: i64, element: Element) -> Value {
        let fraction = if element.is_float() { ".0" } else { "" };
        Value { name: self.define(format!("arith.constant {value}{fraction} : {element}")), element }
    }

    /// An op whose operands and result have one type.
    pub(super) fn operate(&mut self, operation: &str, operands: &[&Value]) -> Value {
        let (names, element) = (super::listed(operands.iter().map(|it| &it.name)), operands[0].element);
        Value { name: self.define(format!("{operation} {names} : {element}")), element }
    }

    /// `add`, `sub` or `mul`, for the operands' type.
    pub(super) fn arithmetic(&mut self, stem: &str, left: &Value, right: &Value) -> Value {
        self.operate(
            &format!("arith.{stem}{}", if left.element.is_float() { 'f' } else { 'i' }),
            &[left, right],
        )
    }

    /// A binary op that is defined on all operands.
    pub(super) fn combine(&mut self, left: &Value, right: &Value) -> Value {
        if !self.choices.chance(20) {
            let stem = self.choices.pick(&["add", "add", "add", "mul", "sub"]);
            return self.arithmetic(stem, left, right);
        }
        let operation = self.choices.pick(match left.element.is_float() {
            true => &["maximumf", "minimumf"],
            false => &["maxsi", "minsi", "maxui", "minui", "andi", "ori", "xori"],
        });
        self.operate(&format!("arith.{operation}"), &[left, right])
    }

    fn float_function(&mut self, element: Element) -> Value {
        let operand = self.expression(element);
        match self.choices.pick(&[
            "arith.negf",
            "math.absf",
            "math.floor",
            "math.sqrt",
            "math.fma",
            "arith.divf",
        ]) {
            "math.sqrt" => {
                let magnitude = self.operate("math.absf", &[&operand]);
                self.operate("math.sqrt", &[&magnitude])
            }
            "math.fma" => {
                let (factor, addend) = (self.expression(element), self.expression(element));
                self.operate("math.fma", &[&operand, &factor, &addend])
            }
            "arith.divf" => {
                let divisor = self.expression(element);
                self.operate("arith.divf", &[&operand, &divisor])
            }
            unary => self.operate(unary, &[&operand]),
        }
    }

    /// A shift or a division, with a right operand for which it is defined.
    fn integer_function(&mut self, element: Element) -> Value {
        let (left, right, mask) =
            (self.expression(element), self.expression(element), self.constant(7, element));
        let small = self.operate("arith.andi", &[&right, &mask]);
        if self.choices.chance(30) {
            let shift = self.choices.pick(&["arith.shli", "arith.shrsi", "arith.shrui"]);
            return self.operate(shift, &[&left, &small]);
        }
        let division = self.choices.pick(&["divsi", "remsi", "divui", "remui", "floordivsi", "ceildivsi"]);
        let division = format!("arith.{division}");
        if self.is_odd() {
            // Only the branch keeps this from dividing by zero.
            let zero = self.constant(0, element);
            let is_safe = self.compare("ne", &small, &zero);
            let divide = |this: &mut Self| this.operate(&division, &[&left, &small]);
            return self.choose(&format!("scf.if {is_safe}"), element, divide, |_| left.clone());
        }
        // The divisor is neither 0 nor -1.
        let offset = self.choices.pick(&[1, 1, -9]);
        let offset = self.constant(offset, element);
        let divisor = self.arithmetic("add", &small, &offset);
        self.operate(&division, &[&left, &divisor])
    }

    fn cast(&mut self, operation: &str, value: &Value, element: Element) -> Value {
        Value {
            name: self.define(format!("arith.{operation} {} : {} to {element}", value.name, value.element)),
            element,
        }
    }

    fn conversion(&mut self, to: Element) -> Value {
        let others: Vec<_> = Element::STORED.into_iter().filter(|&other| other != to).collect();
        let from = self.choices.pick(&others);
        let mut value = self.expression(from);
        let operation = match (from.is_float(), to.is_float(), from.bits() < to.bits()) {
            (true, true, true) => "extf",
            (true, true, false) => "truncf",
            (false, false, true) => self.choices.pick(&["extsi", "extui"]),
            (false, false, false) => "trunci",
            (false, true, _) => self.choices.pick(&["sitofp", "uitofp"]),
            (true, false, _) => {
                let (magnitude, limit) = (self.operate("math.absf", &[&value]), self.constant(100, from));
                let fits = self.compare("olt", &magnitude, &limit);
                let operation = self.choices.pick(&["fptosi", "fptoui"]);
                value = self.select(&fits, if operation == "fptosi" { &value } else { &magnitude }, &limit);
                operation
            }
        };
        self.cast(operation, &value, to)
    }

    pub(super) fn compare(&mut self, predicate: &str, left: &Value, right: &Value) -> String {
        let operation = if left.element.is_float() { "cmpf" } else { "cmpi" };
        self.operate(&format!("arith.{operation} {predicate},"), &[left, right]).name
    }

    pub(super) fn select(&mut self, condition: &str, chosen: &Value, other: &Value) -> Value {
        self.operate(&format!("arith.select {condition},"), &[chosen, other])
    }

    pub(super) fn predicate(&mut self, element: Element) -> &'static str {
        self.choices.pick(if element.is_float() { &FLOAT_PREDICATES } else { &INTEGER_PREDICATES })
    }

    /// The name of an `i1` that depends on data.
    pub(super) fn condition(&mut self) -> String {
        let element = self.element();
        let (predicate, left, right) =
            (self.predicate(element), self.expression(element), self.expression(element));
        let comparison = self.compare(predicate, &left, &right);
        if self.depth < DEEPEST && self.is_odd() {
            let (operation, other) =
                (self.choices.pick(&["andi", "ori", "xori"]), self.node(Self::condition));
            return self.define(format!("arith.{operation} {comparison}, {other} : i1"));
        }
        comparison
    }

    /// The first words of an `affine.if` or an `scf.if`, and the loops' indices as they are in its first branch.
    pub(super) fn branch_head(&mut self) -> (String, Vec<super::Index>) {
        if self.choices.chance(40) {
            return (format!("scf.if {}", self.condition()), self.scope.loops.clone());
        }
        let (set, loops) = self.affine_condition();
        (format!("affine.if {set}"), loops)
    }

    fn branching(&mut self, element: Element) -> Value {
        let (head, loops) = self.branch_head();
        let chosen = |this: &mut Self| {
            this.scope.loops = loops;
            this.expression(element)
        };
        self.choose(&head, element, chosen, |this| this.expression(element))
    }

    fn choose(
        &mut self,
        head: &str,
        element: Element,
        chosen: impl FnOnce(&mut Self) -> Value,
        other: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        let (name, (dialect, _)) = (self.fresh("v"), head.split_once('.').unwrap());
        let give =
            |this: &mut Self, value: Value| this.write(format!("{dialect}.yield {} : {element}", value.name));
        self.region(format!("{name} = {head} -> ({element})"), |this| {
            let value = chosen(this);
            give(this, value);
        });
        self.region("} else".into(), |this| {
            let value = other(this);
            give(this, value);
        });
        self.close();
        Value { name, element }
    }
}
