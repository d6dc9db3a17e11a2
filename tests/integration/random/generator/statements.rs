//! Declarations, assignments and control flow.

use super::expr::converted;
use super::types::{Kind, SCALAR_COST, Want, join, on_axis};
use super::{Generator, Variable};
use toyc::Element;

type Form = fn(&mut Generator);

const SIMPLE: &[(usize, Form)] = &[
    (8, Generator::declaration),
    (5, Generator::index_notation),
    (2, Generator::stencil),
    (8, Generator::assignment),
    (2, Generator::run_time_slices),
    (1, Generator::swap),
    (2, Generator::masked_assignment),
    (3, Generator::list_statement),
];

const COMPOUND: &[(usize, Form)] = &[
    (3, Generator::for_loop),
    (4, Generator::nest),
    (2, Generator::while_loop),
    (2, Generator::branch),
    (1, Generator::closure),
    (1, Generator::record),
    (1, Generator::bind_two_results),
    (3, Generator::update),
];

impl Generator {
    /// One statement, and after each another so many times in a hundred.
    pub(super) fn statements(&mut self, percent: usize) {
        let parent = self.choices.enter();
        while self.choices.list_goes_on(percent) {
            self.nested(Self::statement);
        }
        self.choices.leave(parent);
    }

    fn statement(&mut self) {
        let may_jump = self.frame.is_in_loop || !self.frame.results.is_empty();
        if may_jump && self.choices.chance(15) {
            return self.jump();
        }
        if self.frame.may_print && self.choices.chance(20) {
            return self.print();
        }
        let forms = if self.depth < 4 && self.choices.chance(35) { COMPOUND } else { SIMPLE };
        self.choices.weighted(forms)(self);
    }

    pub(super) fn block(&mut self, heading: String, write: impl FnOnce(&mut Self)) {
        self.line(format!("{heading} {{"));
        self.frame.indent += 1;
        self.scoped(write);
        self.frame.indent -= 1;
        self.line("}");
    }

    fn loop_block(&mut self, heading: String, write: impl FnOnce(&mut Self)) {
        let was_in_loop = std::mem::replace(&mut self.frame.is_in_loop, true);
        self.block(heading, write);
        self.frame.is_in_loop = was_in_loop;
    }

    pub(super) fn bind(&mut self, value: &str, holds: Want) -> String {
        let name = self.name("v");
        self.line(format!("var {name} = {value};"));
        self.add_local(&name, holds);
        name
    }

    fn declaration(&mut self) {
        let mut want = self.want();
        if want.is_float() && self.choices.chance(30) {
            want.kind = Kind::Whole(self.choices.pick(&[9, 100, 2000]));
        }
        let value = self.expr(&want);
        self.bind(&value, want);
    }

    fn index_notation(&mut self) {
        let want = self.want();
        if want.rank() == 0 || !self.can_afford(want.count() * SCALAR_COST) {
            return self.declaration();
        }
        let (name, element) = (self.name("v"), want.shaped(&[]));
        let indices: Vec<_> = want.shape.iter().map(|&size| (self.name("j"), size)).collect();
        let body = self.scoped(|this| {
            indices.iter().for_each(|(index, size)| this.enter_loop(index, 0, *size));
            let contraction = if this.choices.chance(50) { this.indexed_reduction(&element) } else { None };
            contraction.unwrap_or_else(|| this.expr(&element))
        });
        let ranges = join(indices.iter().map(|(index, size)| format!("{index} in 0:{}", self.size(*size))));
        self.line(format!("var {name}[{ranges}] = {body};"));
        self.add_local(name, want);
    }

    /// A variable that is small enough to work on as a whole.
    fn tensor(&mut self, test: impl Fn(&Variable) -> bool) -> Option<Variable> {
        let candidates = self.variables(|it| test(it) && self.can_afford(it.holds.count()));
        self.choices.pick_any(&candidates)
    }

    pub(super) fn assignable(&mut self) -> Variable {
        let candidates = self.variables(|it| it.is_assignable);
        self.choices.pick_any(&candidates).unwrap_or_else(|| {
            let want = self.want();
            self.parameter(want)
        })
    }

    /// Puts several overlapping windows of a tensor in scope, and gives their type.
    fn windows(&mut self, tensor: &Variable) -> Want {
        let shape = &tensor.holds.shape;
        let trim = |size: usize| [size.saturating_sub(1), size.saturating_sub(2), size, size / 2];
        let window: Vec<_> = shape.iter().map(|&size| self.choices.pick(&trim(size))).collect();
        for _ in 0..3 {
            let slices = self.slices(shape, &window);
            self.add_read_only(format!("{}{slices}", tensor.text), tensor.holds.shaped(&window));
        }
        Want::any(tensor.holds.element, &window)
    }

    fn stencil(&mut self) {
        let Some(tensor) = self.tensor(|it| it.holds.rank() > 0) else {
            return self.declaration();
        };
        let (value, window) = self.scoped(|this| {
            let window = this.windows(&tensor);
            let operator = if window.element == Element::Bool { "^" } else { "+" };
            (format!("{} {operator} {}", this.expr(&window), this.expr(&window)), window)
        });
        self.bind(&value, window);
    }

    fn assignment(&mut self) {
        let target = self.assignable();
        self.assignment_to(&target);
    }

    pub(super) fn assignment_to(&mut self, target: &Variable) {
        let (whole, axis) = (&target.holds, self.choices.below(target.holds.rank().max(1)));
        let form = if self.can_afford(whole.count()) { self.choices.below(8) } else { 7 };
        self.scoped(|this| {
            let (subscripts, part) = match form {
                _ if whole.rank() == 0 || whole.is_empty() && form > 4 => (String::new(), whole.clone()),
                0 | 1 => (String::new(), whole.clone()),
                2..=4 => {
                    let window = this.windows(target);
                    (this.slices(&whole.shape, &window.shape), window)
                }
                5 => {
                    let length = this.size_beside(whole.with_axis(axis, &[]).count());
                    (
                        on_axis(axis, this.positions(&[length], whole.shape[axis])),
                        whole.with_axis(axis, &[length]),
                    )
                }
                6 => (on_axis(axis, this.position(whole.shape[axis])), whole.with_axis(axis, &[])),
                _ => (
                    format!("[{}]", join(whole.shape.iter().map(|&size| this.position(size)))),
                    whole.shaped(&[]),
                ),
            };
            this.assign(&format!("{}{subscripts}", target.text), &part);
        });
    }

    pub(super) fn assignment_operator(&mut self, target: &Want) -> &'static str {
        self.choices.pick(match target.element {
            Element::Bool => &["=", "=", "|=", "^="][..],
            Element::F32 | Element::F64 => &["=", "=", "=", "+=", "+=", "-=", "*="],
            _ => &["=", "=", "=", "+=", "+=", "-=", "*=", "^=", "&="],
        })
    }

    fn assign(&mut self, target: &str, part: &Want) {
        let (operator, source) = (self.assignment_operator(part), self.narrower(part));
        let value = self.expr(&source);
        // A whole variable would take a length of 1 from the value.
        let target = if self.has_run_time_sizes && source != *part && !target.ends_with(']') {
            &format!("{target}[:]")
        } else {
            target
        };
        self.line(format!("{target} {operator} {value};"));
    }

    fn swap(&mut self) {
        let first = self.assignable();
        match self.tensor(|it| it.is_assignable && it.holds == first.holds && it.text != first.text) {
            Some(second) => self.line(format!("{0}, {1} = {1}, {0};", first.text, second.text)),
            None => drop(self.bind(&first.text, first.holds)),
        }
    }

    fn run_time_slices(&mut self) {
        let target = self.assignable();
        let Some(&size) =
            target.holds.shape.last().filter(|&&size| !target.holds.is_empty() && self.can_afford(size))
        else {
            return self.declaration();
        };
        let leading: String =
            target.holds.shape.iter().rev().skip(1).rev().map(|&size| self.position(size) + ", ").collect();
        let (row, length) = (target.holds.shaped(&[size]), self.name("n"));
        let position = self.position(size + 1);
        self.line(format!("var {length} = i64({position});"));
        let slices = [format!(":{length}"), format!("{size} - {length}:")];
        let part =
            |this: &mut Self, want: &Want| format!("{}[{}]", this.expr(want), this.choices.pick(&slices));

        if self.choices.chance(50) {
            let [own, other] =
                [0; 2].map(|_| format!("{}[{leading}{}]", target.text, self.choices.pick(&slices)));
            let (operator, value) = (self.assignment_operator(&row), part(self, &row));
            let mixed = if row.element == Element::Bool { "^" } else { "-" };
            self.line(format!("{own} {operator} {other} {mixed} {value};"));
        } else if let Some(plan) = self.plan(&row.shaped(&[]), size, true, false) {
            let factor = plan.operand.shaped(&[size]).with_kind(plan.operand.kind.factor());
            let (value, element) = match plan.function {
                "sum" if self.choices.chance(50) => {
                    (format!("{} @ {}", part(self, &factor), part(self, &factor)), row.element)
                }
                function => {
                    (format!("{function}({})", part(self, &plan.operand.shaped(&[size]))), plan.result)
                }
            };
            self.bind(&converted(value, element, row.element), row.shaped(&[]));
        }
    }

    /// The heading of a loop over some of `0..size`, with its index's name and range.
    fn for_heading(&mut self, size: usize) -> (String, String, [usize; 2]) {
        let name = self.name("j");
        let [low, high] = [self.choices.pick(&[0, 0, 1]), size.saturating_sub(self.choices.pick(&[0, 0, 1]))];
        let range = match self.choices.below(11) {
            10 => format!("{low}:minimum({}, {high})", self.expr(&Want::any(Element::I64, &[]))),
            6 => format!("{low}:{high}:{}", self.choices.pick(&[2, 3])),
            7 => format!("{}:{}:-{}", high as i64 - 1, low as i64 - 1, self.choices.pick(&[1, 1, 2])),
            8 => format!("{low}:{}", self.position(high + 1)),
            9 => format!("{low} + {}:{high}", self.position(high + 1)),
            _ => format!("{low}:{}", self.size(high)),
        };
        (format!("for {name} in {range}"), name, [low.min(high), high])
    }

    fn for_loop(&mut self) {
        let largest = self.variables(|_| true).iter().map(|it| it.holds.count()).max().unwrap_or(1);
        let trips =
            if self.choices.chance(50) { self.trips_beside(1) } else { self.trips_beside(largest).max(2) };
        let (heading, name, [low, high]) = self.for_heading(trips);
        self.loop_block(heading, |this| {
            this.enter_loop(&name, low, high);
            this.statements(50);
        });
    }

    /// A loop for each axis of a tensor, and perhaps one more, around assignments to its elements.
    fn nest(&mut self) {
        let target = self.assignable();
        if target.holds.is_empty() || !self.can_afford(target.holds.count() * SCALAR_COST) {
            return self.for_loop();
        }
        let mut sizes = target.holds.shape.clone();
        if sizes.is_empty() || self.choices.chance(40) {
            sizes.push(self.trips_beside(target.holds.count()));
        }
        let order = self.choices.permutation(sizes.len());
        self.nest_level(&target, &sizes, &order, vec![String::new(); sizes.len()]);
    }

    fn nest_level(&mut self, target: &Variable, sizes: &[usize], order: &[usize], mut indices: Vec<String>) {
        let Some((&axis, inner)) = order.split_first() else {
            let subscripts = &indices[..target.holds.rank()];
            let subscripts =
                if subscripts.is_empty() { String::new() } else { format!("[{}]", join(subscripts)) };
            let (place, element) = (format!("{}{subscripts}", target.text), target.holds.shaped(&[]));
            if element.element != Element::Bool && self.choices.chance(30) {
                let product = format!("{} * {}", self.one_element(&element), self.one_element(&element));
                return self.line(format!("{place} += {product};"));
            }
            self.add_read_only(&place, element.clone());
            return self.assign(&place, &element);
        };
        let (heading, name, [low, high]) = self.for_heading(sizes[axis]);
        self.loop_block(heading, |this| {
            this.enter_loop(&name, low, high);
            indices[axis] = name;
            this.nest_level(target, sizes, inner, indices);
            if this.choices.chance(15) {
                this.nested(Self::assignment);
            }
        });
    }

    fn while_loop(&mut self) {
        let (counter, trips) = (self.name("w"), self.choices.below(6));
        self.line(format!("var {counter}: i64 = 0;"));
        let also = if self.choices.chance(40) { format!(" && {}", self.condition()) } else { String::new() };
        self.loop_block(format!("while {counter} < {trips}{also}"), |this| {
            this.line(format!("{counter} += 1;"));
            this.enter_loop(&counter, 1, trips + 1);
            this.statements(50);
        });
    }

    fn branch(&mut self) {
        let heading = format!("if {}", self.condition());
        self.block(heading, |this| this.statements(35));
        if self.choices.chance(50) {
            self.block("else".into(), |this| this.statements(35));
        }
    }

    fn jump(&mut self) {
        let heading = format!("if {}", self.condition());
        self.block(heading, |this| {
            if this.choices.chance(30) {
                this.nested(Self::assignment);
            }
            if this.frame.is_in_loop && (this.frame.results.is_empty() || this.choices.chance(60)) {
                let jump = this.choices.pick(&["break;", "continue;"]);
                this.line(jump);
            } else {
                this.return_statement();
            }
        });
    }
}
