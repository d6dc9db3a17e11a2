//! Loops and branches, with masks where the lanes of a vector disagree.

use super::Generator;
use super::instructions::lanes_of;
use crate::dialect::attributes;
use crate::ir::{AffineExpr, Attribute, Type, Value};
use crate::loops::{Block, Buffer, Expr, Index, Loop, Node, Order, Statement};
use crate::model::Element;

fn types<'m>(values: &[Value<'m>]) -> Vec<Type<'m>> {
    values.iter().map(|value| value.ty()).collect()
}

impl<'m> Generator<'_, 'm> {
    /// The expressions as an affine map and its operands, if they are affine in enclosing `affine.for`s.
    pub(super) fn affine_map(&self, exprs: &[Expr]) -> Option<(Attribute<'m>, Vec<Value<'m>>)> {
        let (module, mut operands, mut results) = (self.at.module, Vec::new(), Vec::new());
        for &expr in exprs {
            let linear = self.plan.linear(expr);
            let is_small = |number: i64| number.unsigned_abs() < 1 << 48;
            let mut terms = Vec::new();
            for (atom, coefficient) in linear.terms {
                let Node::Index(index) = self.plan.node(atom) else { return None };
                let dimension = *self.dimensions.get(index).filter(|_| is_small(coefficient))?;
                if !operands.contains(&dimension) {
                    operands.push(dimension);
                }
                let position = operands.iter().position(|&operand| operand == dimension)?;
                terms.push((AffineExpr::dimension(module, position), coefficient));
            }
            results.push(AffineExpr::linear(
                module,
                terms,
                Some(linear.constant).filter(|&it| is_small(it))?,
            ));
        }
        Some((Attribute::affine_map(module, operands.len(), 0, &results), operands))
    }

    pub(super) fn index_value(&mut self, expr: Expr) -> Value<'m> {
        let ty = Type::index(self.at.module);
        match self.plan.as_int(expr) {
            Some(constant) => self.constant(Attribute::integer(ty, constant)),
            None => {
                let value = self.expr(expr);
                self.at.op("arith.index_cast").operand(value).value(ty)
            }
        }
    }

    /// A loop over an index's range. `step` maps the carried values to their next ones.
    pub(super) fn count(
        &mut self,
        index: Index,
        initial: &[Value<'m>],
        step: impl FnOnce(&mut Self, &[Value<'m>]) -> Vec<Value<'m>>,
    ) -> Vec<Value<'m>> {
        let (range, counter) = (self.plan.index(index), Type::index(self.at.module));
        let maps = self.affine_map(&[range.start]).zip(self.affine_map(&[range.stop]));
        let body = self.at.new_block(&[&[counter], &types(initial)[..]].concat());
        let header = match &maps {
            Some((start, stop)) => (self.at.op("affine.for"))
                .operand_segments(&[&start.1, &stop.1, initial])
                .attribute("lowerBoundMap", start.0)
                .attribute("upperBoundMap", stop.0)
                .attribute("step", Attribute::integer(counter, 1)),
            None => {
                let bounds = [range.start, range.stop, self.plan.int(1)].map(|bound| self.index_value(bound));
                self.at.op("scf.for").operands(bounds).operands(initial.iter().copied())
            }
        };
        self.indices.insert(index, body.argument(0));
        if maps.is_some() {
            self.dimensions.insert(index, body.argument(0));
        }
        self.inside(body, |this| {
            let at = this.at;
            let next = step(this, &body.arguments()[1..]);
            at.op(if maps.is_some() { "affine.yield" } else { "scf.yield" }).operands(next).build();
        });
        self.dimensions.remove(&index);
        header.results(types(initial)).region(body).build().results()
    }

    /// An `scf.if`. `side` fills each region, and is told whether it is the one for true.
    pub(super) fn when(
        &mut self,
        condition: Value<'m>,
        results: &[Type<'m>],
        mut side: impl FnMut(&mut Self, bool) -> Vec<Value<'m>>,
    ) -> Vec<Value<'m>> {
        let [yes, no] = [true, false].map(|is_taken| {
            let block = self.at.new_block(&[]);
            self.inside(block, |this| {
                let values = side(this, is_taken);
                this.at.op("scf.yield").operands(values).build();
            });
            block
        });
        let no = Some(no).filter(|no| !results.is_empty() || no.first() != no.terminator());
        self.at
            .op("scf.if")
            .operand(condition)
            .results(results.iter().copied())
            .region(yes)
            .region(no)
            .build()
            .results()
    }

    /// The lanes that are switched on and for which `condition` holds.
    pub(super) fn masked(&self, condition: Value<'m>) -> Value<'m> {
        self.mask.map_or(condition, |mask| {
            self.simple("arith.andi", &[mask, self.broadcast(condition, lanes_of(mask))])
        })
    }

    /// Runs `fill` for the lanes in `mask`, unless there are none. Then the results are `otherwise`.
    fn for_lanes(
        &mut self,
        mask: Value<'m>,
        otherwise: &[Value<'m>],
        mut fill: impl FnMut(&mut Self) -> Vec<Value<'m>>,
    ) -> Vec<Value<'m>> {
        self.when(self.any(mask), &types(otherwise), |this, is_taken| {
            this.mask = Some(mask);
            if is_taken { fill(this) } else { otherwise.to_vec() }
        })
    }

    /// The masks for the two sides of a condition that is a vector.
    fn side_masks(&mut self, condition: Value<'m>) -> [Value<'m>; 2] {
        let opposite = self.not(condition);
        [self.masked(condition), self.masked(opposite)]
    }

    pub(super) fn choose(&mut self, condition: Expr, sides: [Expr; 2], lanes: usize) -> Value<'m> {
        let (condition, element) = (self.expr(condition), self.plan.element(sides[0]));
        if lanes_of(condition) == 1 {
            let side =
                |this: &mut Self, is_taken: bool| vec![this.wide(sides[usize::from(!is_taken)], lanes)];
            return self.when(condition, &[self.ty(element, lanes)], side)[0];
        }
        let (masks, unused) = (self.side_masks(condition), self.number(element, 0, lanes));
        let [yes, no] = [0, 1].map(|side| {
            self.for_lanes(masks[side], &[unused], |this| vec![this.wide(sides[side], lanes)])[0]
        });
        self.simple("arith.select", &[condition, yes, no])
    }

    /// The registers that these blocks assign and the buffers that they swap, if declared outside.
    fn carried(&self, blocks: &[&Block]) -> Vec<Buffer> {
        let mut carried = Vec::new();
        let is_register = |buffer: &Buffer| self.plan.buffer(*buffer).is_register();
        for block in blocks {
            block.walk(&mut |statement| match statement {
                Statement::Kernel(kernel) => carried.extend(Some(kernel.target.buffer).filter(is_register)),
                Statement::Call(call) => carried.extend(call.results.iter().copied().filter(is_register)),
                Statement::Swap(a, b) => carried.extend([a, b]),
                _ => {}
            });
        }
        carried.retain(|buffer| self.buffers.contains_key(buffer));
        carried.sort_unstable();
        carried.dedup();
        carried
    }

    fn state(&self, carried: &[Buffer]) -> Vec<Value<'m>> {
        carried.iter().map(|buffer| self.buffers[buffer]).collect()
    }

    fn restore(&mut self, carried: &[Buffer], state: &[Value<'m>]) {
        self.buffers.extend(carried.iter().copied().zip(state.iter().copied()));
    }

    /// Runs a block from one state of the carried buffers, and gives the next.
    fn run(&mut self, block: &Block, carried: &[Buffer], state: &[Value<'m>]) -> Vec<Value<'m>> {
        self.restore(carried, state);
        self.block(block);
        self.state(carried)
    }

    pub(super) fn for_loop(&mut self, whole: &Loop) {
        if let Order::Threads { uneven } = whole.order {
            return self.tasks(whole, uneven);
        }
        let carried = self.carried(&[&whole.body]);
        let last = self
            .count(whole.index, &self.state(&carried), |this, state| this.run(&whole.body, &carried, state));
        self.restore(&carried, &last);
    }

    fn tasks(&mut self, whole: &Loop, uneven: bool) {
        let (module, plan) = (self.at.module, self.plan);
        let [start, stop, step] =
            [plan.int(0), plan.extent(whole.index), plan.int(1)].map(|it| self.index_value(it));
        let body = self.at.new_block(&[Type::index(module)]);
        self.indices.insert(whole.index, body.argument(0));
        // A task that swaps buffers swaps them back.
        let carried = self.carried(&[&whole.body]);
        let state = self.state(&carried);
        self.inside(body, |this| {
            this.block(&whole.body);
            this.at.op("scf.reduce").build();
        });
        self.restore(&carried, &state);
        (self.at.op("scf.parallel"))
            .operand_segments(&[&[start], &[stop], &[step], &[]])
            .attribute(attributes::UNEVEN, uneven.then(|| Attribute::unit(module)))
            .region(body)
            .build();
    }

    pub(super) fn branch(&mut self, condition: Value<'m>, yes: &Block, no: &Block) {
        let carried = self.carried(&[yes, no]);
        let mut state = self.state(&carried);
        if lanes_of(condition) == 1 {
            let side =
                |this: &mut Self, is_taken| this.run(if is_taken { yes } else { no }, &carried, &state);
            state = self.when(condition, &types(&state), side);
        } else {
            let sides = self.side_masks(condition).into_iter().zip([yes, no]);
            for (mask, side) in sides.filter(|side| !side.1.statements.is_empty()) {
                state = self.for_lanes(mask, &state, |this| this.run(side, &carried, &state));
            }
        }
        self.restore(&carried, &state);
    }

    /// If the condition is a vector, the loop also carries the mask of the lanes that still run.
    pub(super) fn while_loop(&mut self, head: &Block, condition: Expr, body: &Block) {
        let (carried, lanes, at) = (self.carried(&[head, body]), self.plan.lanes(condition), self.at);
        let mut initial = self.state(&carried);
        if lanes > 1 {
            initial.push(self.mask.unwrap_or_else(|| self.number(Element::Bool, -1, lanes)));
        }
        let [before, after] = [(); 2].map(|()| at.new_block(&types(&initial)));
        let enter = |this: &mut Self, block: &Block, state: Vec<Value<'m>>| {
            this.mask = state.get(carried.len()).copied().or(this.mask);
            this.run(block, &carried, &state)
        };
        self.inside(before, |this| {
            let mut state = enter(this, head, before.arguments());
            this.at = this.at.located(at.location);
            let mut goes_on = this.expr(condition);
            if lanes > 1 {
                goes_on = this.masked(goes_on);
                state.push(goes_on);
            }
            this.at.op("scf.condition").operand(this.any(goes_on)).operands(state).build();
        });
        self.inside(after, |this| {
            let state = enter(this, body, after.arguments());
            at.inside(after)
                .op("scf.yield")
                .operands(state)
                .operands(this.mask.filter(|_| lanes > 1))
                .build();
        });
        let whole = at
            .op("scf.while")
            .operands(initial.clone())
            .results(types(&initial))
            .region(before)
            .region(after);
        self.restore(&carried, &whole.build().results());
    }
}
