//! Calls, recursion, closures and structs.

use super::types::{Want, join};
use super::{Frame, Generator};
use toyc::Element;

impl Generator {
    pub(super) fn call(&mut self, want: &Want) -> Option<String> {
        (self.depth < 5).then(|| match self.choices.chance(15) {
            true => self.recursion(want),
            false => self.call_giving(std::slice::from_ref(want)),
        })
    }

    /// Writes a new function, and gives a call of it. It may be called once more, on other data.
    pub(super) fn call_giving(&mut self, results: &[Want]) -> String {
        let name = self.name("g");
        let frame = self.in_new_function(results, |this| {
            if this.choices.chance(60) {
                this.statements(45);
            }
            this.return_statement();
        });
        let parameters = join(frame.parameters.iter().map(|parameter| match self.choices.chance(40) {
            true => format!("{}: {}", parameter.text, self.annotation(&parameter.holds, true)),
            false => parameter.text.clone(),
        }));
        self.define(format!("{name}({parameters})"), &frame);
        let call = |this: &mut Self| {
            format!("{name}({})", join(frame.parameters.iter().map(|it| this.expr(&it.holds))))
        };
        if results.len() == 1 && self.choices.chance(30) {
            let mask = self.expr(&results[0].of(Element::Bool));
            return format!("where({mask}, {}, {})", call(self), call(self));
        }
        call(self)
    }

    fn recursion(&mut self, want: &Want) -> String {
        let (name, levels) = (self.name("r"), self.choices.below(4));
        let mut step = String::new();
        let mut frame = self.in_new_function(&[], |this| {
            this.repeats *= levels.max(1);
            let base = this.expr(want);
            this.line(format!("if n <= 0 {{ return {base}; }}"));
            this.add_read_only("below", want.clone());
            step = this.expr(want);
        });
        let passed: String =
            frame.parameters.iter().map(|parameter| format!(", {}", parameter.text)).collect();
        frame.lines.extend([format!("  var below = {name}(n - 1{passed});"), format!("  return {step};")]);
        let result = self.annotation(want, false);
        self.define(format!("{name}(n: i64{passed}) -> {result}"), &frame);
        let arguments: String =
            frame.parameters.iter().map(|it| format!(", {}", self.expr(&it.holds))).collect();
        format!("{name}({levels}{arguments})")
    }

    /// Writes `a = f(a, ...)` for a new function that updates its first parameter, and so may be handed it.
    pub(super) fn update(&mut self) {
        const OTHERS: &str = "OTHERS";
        let (target, name, levels) = (self.assignable(), self.name("update"), self.choices.below(3));
        if !self.can_afford(target.holds.count() << levels) {
            return self.assignment_to(&target);
        }
        let second = self.choices.chance(30).then(|| self.want());
        let results: Vec<_> = [target.holds.clone()].into_iter().chain(second.clone()).collect();
        let mut frame = self.in_new_function(&[], |this| {
            this.repeats <<= levels;
            let (own, mut calls) = (this.parameter(target.holds.clone()), 0);
            let leave = |this: &mut Self| {
                let first = if this.choices.chance(85) { own.text.clone() } else { this.expr(&own.holds) };
                let second = second.iter().map(|want| this.expr(want));
                let values = join([first].into_iter().chain(second));
                this.line(format!("return {values};"));
            };
            for _ in 0..1 + this.choices.below(4) {
                match this.choices.below(6) {
                    0 | 1 => this.nested(|this| this.assignment_to(&own)),
                    2 => this.statements(40),
                    3 if calls < 2 => {
                        calls += 1;
                        let rest =
                            if second.is_some() { format!(", {}", this.name("v")) } else { String::new() };
                        let (result, own) = (this.name("v"), &own.text);
                        let call = format!("var {result}{rest} = {name}(n - 1, {own}{OTHERS});");
                        this.line(format!("if n > 0 {{ {call} {own} = {result}; }}"));
                    }
                    _ => {
                        let heading = format!("if {}", this.condition());
                        this.block(heading, leave);
                    }
                }
            }
            leave(this);
        });
        let others: String = frame.parameters[1..].iter().map(|it| format!(", {}", it.text)).collect();
        frame.lines.iter_mut().for_each(|line| *line = line.replace(OTHERS, &others));
        let types = join(results.iter().map(|want| self.annotation(want, false)));
        self.define(format!("{name}(n: i64, {}{others}) -> {types}", frame.parameters[0].text), &frame);

        let arguments: String =
            frame.parameters[1..].iter().map(|it| format!(", {}", self.expr(&it.holds))).collect();
        let call = format!("{name}({levels}, {}{arguments})", target.text);
        match second {
            None if self.choices.chance(20) => drop(self.bind(&call, target.holds)),
            None => self.line(format!("{} = {call};", target.text)),
            Some(want) => {
                let value = self.expr(&want);
                let other = self.bind(&value, want);
                self.line(format!("{}, {other} = {call};", target.text));
            }
        }
    }

    fn in_new_function(&mut self, results: &[Want], write: impl FnOnce(&mut Self)) -> Frame {
        let caller =
            std::mem::replace(&mut self.frame, Frame { results: results.to_vec(), ..Frame::default() });
        self.scoped(write);
        std::mem::replace(&mut self.frame, caller)
    }

    pub(super) fn define(&mut self, heading: String, frame: &Frame) {
        self.items.push(format!("def {heading} {{\n{}\n}}\n", frame.lines.join("\n")));
    }

    fn define_once(&mut self, item: &str) {
        if !self.items.iter().any(|known| known == item) {
            self.items.push(item.to_owned());
        }
    }

    pub(super) fn return_statement(&mut self) {
        let values = join(self.frame.results.clone().iter().map(|result| self.expr(result)));
        self.line(format!("return {values};"));
    }

    pub(super) fn bind_two_results(&mut self) {
        let results = [self.want(), self.want()];
        let (call, names) = (self.call_giving(&results), [self.name("v"), self.name("v")]);
        self.line(format!("var {} = {call};", join(&names)));
        names.into_iter().zip(results).for_each(|(name, holds)| self.add_local(name, holds));
    }

    /// A call of the closure becomes a leaf, so it may follow assignments to what was captured.
    pub(super) fn closure(&mut self) {
        let (name, parameter, want) = (self.name("c"), self.name("x"), self.want());
        let body = self.scoped(|this| {
            this.add_read_only(&parameter, want.clone());
            this.expr(&want)
        });
        self.line(format!("var {name} = |{parameter}| {body};"));
        let argument = self.data(&want).text;
        if self.choices.chance(50) {
            self.define_once("def twice(f, x) {\n  return f(f(x));\n}\n");
            self.add_read_only(format!("twice({name}, {argument})"), want);
        } else {
            self.add_read_only(format!("{name}({argument})"), want);
        }
    }

    pub(super) fn record(&mut self) {
        self.define_once("struct Pair {\n  var a;\n  var b;\n}\n");
        let (name, fields) = (self.name("s"), [self.want(), self.want()]);
        let values = join(fields.iter().map(|field| self.expr(field)));
        self.line(format!("Pair {name} = {{{values}}};"));
        if self.choices.chance(50) {
            self.define_once("def flip(Pair p) {\n  Pair q = {p.b, p.a};\n  return q;\n}\n");
            let flipped = self.name("s");
            self.line(format!("var {flipped} = flip({name});"));
            self.add_local(format!("{flipped}.b"), fields[0].clone());
        }
        for (field, holds) in ["a", "b"].into_iter().zip(fields) {
            self.add_local(format!("{name}.{field}"), holds);
        }
    }
}
