//! Loops, and the registers that they carry.

use super::Writer;
use super::instructions::types;
use crate::dialect::attributes;
use crate::ir::{self, Attribute, NewOp, Type, Value};
use crate::loops::{Block, Buffer, Expr, Index, Kernel, Loop, Order, SIZES, Statement, Tasks};
use crate::model::{Element, Size};

/// A smaller nest is not worth calling parallel, and the tutorial's dumps have `affine.for`.
const LEAST_PARALLEL_POINTS: f64 = 64.0;

impl<'m> Writer<'_, 'm> {
    /// A loop over an index's range. `step` maps the carried values to their next ones.
    pub(super) fn count(
        &mut self,
        index: Index,
        initial: &[Value<'m>],
        step: impl FnOnce(&mut Self, &[Value<'m>]) -> Vec<Value<'m>>,
    ) -> Vec<Value<'m>> {
        let counter = Type::index(self.at.module);
        let bounds = self.affine_bounds(index);
        if !self.is_plain() && bounds.as_ref().is_some_and(|[start, stop]| start == stop && start.len() == 1)
        {
            return initial.to_vec();
        }
        let maps = bounds.and_then(|[start, stop]| self.affine_map(&start).zip(self.affine_map(&stop)));
        let body = self.at.new_block(&[&[counter], &types(initial)[..]].concat());
        let header = match &maps {
            Some((start, stop)) => (self.at.op("affine.for"))
                .operand_segments(&[&start.operands, &stop.operands, initial])
                .attribute("lowerBoundMap", start.attribute)
                .attribute("upperBoundMap", stop.attribute)
                .attribute("step", Attribute::integer(counter, 1)),
            None => {
                let bounds = self.computed_bounds(index);
                self.at.op("scf.for").operands(bounds).operands(initial.iter().copied())
            }
        };
        let terminator = if maps.is_some() { "affine.yield" } else { "scf.yield" };
        self.iterate(&[index], body, terminator, |this| step(this, &body.arguments()[1..]));
        let header = header.attribute(attributes::MAX_TRIPS, self.hidden_limits(&[index]));
        header.results(types(initial)).region(body).build().results()
    }

    /// The start, the stop and the step of an `scf` loop.
    fn computed_bounds(&mut self, index: Index) -> [Value<'m>; 3] {
        let range = self.plan.index(index);
        [range.start, range.stop, self.plan.int(1)].map(|bound| self.index_value(bound))
    }

    /// Fills the body of a loop, whose first arguments are the indices.
    fn iterate(
        &mut self,
        indices: &[Index],
        body: ir::Block<'m>,
        terminator: &'static str,
        fill: impl FnOnce(&mut Self) -> Vec<Value<'m>>,
    ) {
        self.indices.extend(indices.iter().copied().zip(body.arguments()));
        self.dimensions.extend(indices.iter().filter(|_| terminator == "affine.yield"));
        self.inside(body, |this| {
            let at = this.at;
            let next = fill(this);
            at.op(terminator).operands(next).build();
        });
        indices.iter().for_each(|index| _ = self.dimensions.remove(index));
    }

    /// The most trips of each index, if a slice or the rest of a run-time length is shorter than its bounds show.
    fn hidden_limits(&self, indices: &[Index]) -> Option<Attribute<'m>> {
        let plan = self.plan;
        let limit = |&index: &Index| plan.index(index).capacity.map_or(i64::MAX, |most| most as i64);
        let is_hidden = |index: &Index| limit(index) < plan.interval(plan.extent(*index)).high;
        let is_wanted = |index: &Index| {
            is_hidden(index)
                && (self.is_plain() || plan.interval(plan.extent(*index)).high >= SIZES.high / 64)
        };
        (indices.iter().any(is_wanted))
            .then(|| Attribute::i64_array(self.at.module, &Vec::from_iter(indices.iter().map(limit))))
    }

    /// An `affine.parallel` that only lacks its region, if the bounds are affine.
    fn affine_parallel(&mut self, indices: &[Index]) -> Option<NewOp<'m>> {
        let module = self.at.module;
        let bounds: Vec<_> = indices.iter().map(|&index| self.affine_bounds(index)).collect::<Option<_>>()?;
        let mut header = (self.at.op("affine.parallel"))
            .attribute("reductions", Attribute::array(module, &[]))
            .attribute("steps", Attribute::array(module, &vec![Attribute::i64(module, 1); indices.len()]));
        let sides = [("lowerBoundsMap", "lowerBoundsGroups"), ("upperBoundsMap", "upperBoundsGroups")];
        for (side, (map_name, groups_name)) in sides.into_iter().enumerate() {
            let groups = bounds.iter().map(|bound| &bound[side]);
            let map = self.affine_map(&Vec::from_iter(groups.clone().flatten().copied()))?;
            let sizes: Vec<_> = groups.flat_map(|group| (group.len() as i32).to_ne_bytes()).collect();
            let sizes = Attribute::dense(
                Type::tensor(Type::integer(module, 32), &[Size::Known(indices.len())]),
                &sizes,
            );
            header = header
                .operands(map.operands)
                .attribute(map_name, map.attribute)
                .attribute(groups_name, sizes);
        }
        Some(header)
    }

    /// A kernel that no step has scheduled. None of its points reads what another one stores.
    pub(super) fn nest(&mut self, kernel: &Kernel, axes: &[Index]) {
        let Some((&outer, inner)) = axes.split_first() else {
            return self.store(&kernel.target, kernel.value);
        };
        let is_large = self.plan.volume(axes) >= LEAST_PARALLEL_POINTS;
        let fill = |this: &mut Self, axes| {
            this.nest(kernel, axes);
            Vec::new()
        };
        if let Some(header) = is_large.then(|| self.affine_parallel(axes)).flatten() {
            let body = self.at.new_block(&vec![Type::index(self.at.module); axes.len()]);
            self.iterate(axes, body, "affine.yield", |this| fill(this, &[]));
            header.attribute(attributes::MAX_TRIPS, self.hidden_limits(axes)).region(body).build();
        } else {
            self.count(outer, &[], |this, _| fill(this, inner));
        }
    }

    /// The registers that these blocks assign and the buffers that they swap, if declared outside.
    pub(super) fn carried(&self, blocks: &[&Block]) -> Vec<Buffer> {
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

    pub(super) fn state(&self, carried: &[Buffer]) -> Vec<Value<'m>> {
        carried.iter().map(|buffer| self.buffers[buffer]).collect()
    }

    pub(super) fn restore(&mut self, carried: &[Buffer], state: &[Value<'m>]) {
        self.buffers.extend(carried.iter().copied().zip(state.iter().copied()));
        carried.iter().for_each(|&buffer| self.state_sizes(buffer));
    }

    /// Runs a block from one state of the carried buffers, and gives the next.
    pub(super) fn run(&mut self, block: &Block, carried: &[Buffer], state: &[Value<'m>]) -> Vec<Value<'m>> {
        self.restore(carried, state);
        self.block(block);
        self.state(carried)
    }

    pub(super) fn for_loop(&mut self, whole: &Loop) {
        if let Order::Threads(tasks) = whole.order {
            return self.threaded(whole, tasks);
        }
        let carried = self.carried(&[&whole.body]);
        if whole.order == Order::Declared
            && self.is_plain()
            && carried.is_empty()
            && let Some(header) = self.affine_parallel(&[whole.index])
        {
            let body = self.at.new_block(&[Type::index(self.at.module)]);
            self.iterate(&[whole.index], body, "affine.yield", |this| this.run(&whole.body, &[], &[]));
            header.region(body).build();
            return;
        }
        let last = self.count(whole.index, &self.state(&carried), |this, state| {
            let totals = this.run(&whole.body, &carried, state);
            if whole.order == Order::Regroups {
                totals.iter().for_each(|&total| this.allow_regrouping(total));
            }
            totals
        });
        self.restore(&carried, &last);
    }

    /// Marks the op that takes a total of floats one term further.
    pub(super) fn allow_regrouping(&self, total: Value<'m>) {
        if let Some(op) = total.defining_op().filter(|_| self.is_plain() && total.ty().is_float()) {
            op.set_attribute(
                "fastmath",
                Attribute::parse(self.at.module, c"#arith.fastmath<reassoc,contract>"),
            );
        }
    }

    fn threaded(&mut self, whole: &Loop, tasks: Tasks) {
        let module = self.at.module;
        let (header, terminator) = match self.affine_parallel(&[whole.index]) {
            Some(header) => (header, "affine.yield"),
            None => {
                let [start, stop, step] = self.computed_bounds(whole.index);
                (
                    self.at.op("scf.parallel").operand_segments(&[&[start], &[stop], &[step], &[]]),
                    "scf.reduce",
                )
            }
        };
        let body = self.at.new_block(&[Type::index(module)]);
        // An iteration that swaps buffers swaps them back.
        let carried = self.carried(&[&whole.body]);
        let state = self.state(&carried);
        self.iterate(&[whole.index], body, terminator, |this| {
            this.block(&whole.body);
            Vec::new()
        });
        self.restore(&carried, &state);
        let grain = self.plan.as_int(tasks.grain);
        if grain.is_none() {
            let computed = self.expr(tasks.grain);
            let mark = Attribute::unit(module);
            self.at
                .op("arith.index_cast")
                .operand(computed)
                .attribute(attributes::GRAIN, mark)
                .value(Type::index(module));
        }
        (header.region(body))
            .attribute(attributes::TASKS, Attribute::i64(module, tasks.most as i64))
            .attribute(
                attributes::GRAIN,
                grain.filter(|&grain| grain > 1).map(|grain| Attribute::i64(module, grain)),
            )
            .attribute(attributes::UNEVEN, tasks.uneven.then(|| Attribute::unit(module)))
            .build();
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
