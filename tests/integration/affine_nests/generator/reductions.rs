//! Loops that give a value.

use super::types::Contents;
use super::{Element, Generator, Value};

impl Generator {
    pub(super) fn reduction(&mut self, element: Element) -> Value {
        match self.choices.below(7) {
            0..=2 => self.fold(element),
            3 => self.recurrence(element),
            4 if element.is_float() => self.regroupable_sum(element),
            _ => self.parallel_reduction(element),
        }
    }

    /// A total in `iter_args`, whose order counts.
    fn fold(&mut self, element: Element) -> Value {
        let (initial, bounds) = (self.expression(element), self.bounds());
        let mut results = self.carry(&bounds, &[initial], |this, carried| {
            let term = this.expression(element);
            vec![this.accumulate(&carried[0], &term)]
        });
        results.remove(0)
    }

    /// A total's next value. C writes a maximum as a comparison and a choice.
    pub(super) fn accumulate(&mut self, total: &Value, term: &Value) -> Value {
        match self.choices.below(8) {
            0..=3 => self.arithmetic("add", total, term),
            4 | 5 => self.combine(total, term),
            6 => self.combine(term, total),
            _ => {
                let predicate = self.predicate(total.element);
                let keeps = self.compare(predicate, total, term);
                self.select(&keeps, total, term)
            }
        }
    }

    /// Two carried values, of which one takes the other's last value.
    fn recurrence(&mut self, element: Element) -> Value {
        let (initial, bounds) = ([self.expression(element), self.expression(element)], self.bounds());
        let results = self.carry(&bounds, &initial, |this, carried| {
            this.scope.values.extend_from_slice(carried);
            let term = this.expression(element);
            let mut next = vec![carried[1].clone(), this.combine(&carried[0], &term)];
            next.rotate_left(this.choices.below(2));
            next
        });
        self.choices.pick(&results)
    }

    /// -1, 0 or 1. No loop nest runs so often that a sum of these is inexact.
    fn sign(&mut self, element: Element) -> Value {
        let [left, right] = [(); 2].map(|()| {
            let place = self.place(element, Contents::Signs);
            self.load(&place)
        });
        self.arithmetic("mul", &left, &right)
    }

    fn add_in_any_order(&mut self, total: &Value, term: &Value) -> Value {
        let (flags, element) =
            (self.choices.pick(&["reassoc", "reassoc,contract", "contract"]), total.element);
        let name =
            self.define(format!("arith.addf {}, {} fastmath<{flags}> : {element}", total.name, term.name));
        Value { name, element }
    }

    fn regroupable_sum(&mut self, element: Element) -> Value {
        let (zero, bounds) = (self.constant(0, element), self.bounds());
        let mut results = self.carry(&bounds, &[zero], |this, carried| {
            let term = this.sign(element);
            vec![this.add_in_any_order(&carried[0], &term)]
        });
        results.remove(0)
    }

    fn parallel_reduction(&mut self, element: Element) -> Value {
        // MLIR 22 refuses `maxs`, `minu` and their like on signless integers.
        let kind = self.choices.pick(match element.is_float() {
            true => &["addf", "addf", "maximumf", "minimumf"],
            false => &["addi", "addi", "muli", "andi", "ori"],
        });
        let name = self.fresh("v");
        self.parallel(&format!("{name} = "), &format!(" reduce (\"{kind}\") -> ({element})"), |this, _| {
            let term = if kind == "addf" { this.sign(element) } else { this.expression(element) };
            this.write(format!("affine.yield {} : {element}", term.name));
        });
        Value { name, element }
    }

    /// An `scf.while` whose few iterations depend on data.
    pub(super) fn iterated(&mut self, element: Element) -> Value {
        let (count, initial, one) =
            (self.data_dependent(4), self.expression(element), self.constant(1, Element::Index));
        let [ended, name, left, state, still_left, current] =
            ["v", "v", "c", "c", "c", "c"].map(|it| self.fresh(it));
        let types = format!("index, {element}");
        let starts = format!("{left} = {}, {state} = {}", count.text, initial.name);
        self.region(format!("{ended}, {name} = scf.while ({starts}) : ({types}) -> ({types})"), |this| {
            let goes_on = this.compare("sge", &Value { name: left.clone(), element: Element::Index }, &one);
            this.write(format!("scf.condition({goes_on}) {left}, {state} : {types}"));
        });
        self.region("} do".into(), |this| {
            this.write(format!("^body({still_left}: index, {current}: {element}):"));
            this.scope.repeats *= 2;
            let term = this.expression(element);
            let next = this.combine(&Value { name: current, element }, &term);
            let fewer = this.arithmetic("sub", &Value { name: still_left, element: Element::Index }, &one);
            this.write(format!("scf.yield {}, {} : {types}", fewer.name, next.name));
        });
        self.close();
        Value { name, element }
    }
}
