//! Keeps a float variable that only counts in an integer. Its sums are then exact in any order, as they were before.
//!
//! ```text
//! n = 0.0; for i { if x[i] > 0.0 { n = n + 1.0 } }      =>      m = 0; for i { if x[i] > 0.0 { m = m + 1 } }; n = f64(m)
//! ```
//!
//! An `f64` holds every whole number that steps of 1 can reach.

use crate::loops::{Access, Block, Buffer, Expr, Function, Map, Node, Op, Plan, Set, Statement};
use crate::model::Element::{Bool, F64, I64};
use crate::model::Elementwise::{Add, Sub, Where};

const MOST_START: f64 = u32::MAX as f64;
const MOST_ROUNDS: usize = 12;

struct Counters<'a> {
    plan: &'a Plan,
    /// The integer register for each float one that may still be a counter.
    integers: Map<Buffer, Buffer>,
}

pub fn count_in_integers(plan: &Plan, function: &mut Function) {
    let mut counters = Counters { plan, integers: Map::default() };
    function.body.change_blocks(&mut |block| {
        let floats = block
            .locals
            .iter()
            .filter(|&&it| plan.buffer(it).is_register() && plan.buffer(it).element == F64);
        counters.integers.extend(floats.map(|&it| (it, plan.register(I64, 1))));
    });
    // Each round follows one more copy between registers, and the cost must stay linear.
    let has_settled = |_| counters.integers.is_empty() || !counters.drop_others(&function.body);
    if !(0..MOST_ROUNDS).any(has_settled) || counters.integers.is_empty() {
        return;
    }
    function.body.change_blocks(&mut |block| {
        block
            .locals
            .iter_mut()
            .for_each(|local| *local = counters.integers.get(local).copied().unwrap_or(*local));
        block.statements.iter_mut().for_each(|statement| counters.convert(statement));
    });
}

impl Counters<'_> {
    fn integer_of(&self, load: Expr) -> Option<Expr> {
        self.integers.get(&self.plan.as_load(load)?.buffer).map(|&it| self.plan.value_of(it))
    }

    /// 1, 0 or -1, as an integer.
    fn step(&self, expr: Expr) -> Option<Expr> {
        match self.plan.node(expr) {
            Node::Apply(Op::Cast(F64), from) if self.plan.element(from[0]) == Bool => {
                Some(self.plan.cast(from[0], I64))
            }
            _ => self
                .plan
                .as_float(expr)
                .filter(|step| step.abs() == 1.0)
                .map(|step| self.plan.int(step as i64)),
        }
    }

    /// A value that a counter may be given, as an integer.
    fn count(&self, expr: Expr) -> Option<Expr> {
        let plan = self.plan;
        let is_whole =
            |start: &f64| start.abs() <= MOST_START && (*start as i64 as f64).to_bits() == start.to_bits();
        match plan.node(expr) {
            Node::Apply(Op::Map(op @ (Add | Sub)), sides) => {
                self.step(sides[1]).and_then(|step| Some(plan.binary(*op, self.count(sides[0])?, step)))
            }
            Node::Apply(Op::Map(Where), parts)
                if parts[1..].iter().any(|&it| plan.node(it).children().is_empty()) =>
            {
                Some(plan.select(parts[0], self.count(parts[1])?, self.count(parts[2])?))
            }
            _ => self
                .integer_of(expr)
                .or_else(|| plan.as_float(expr).filter(is_whole).map(|it| plan.int(it as i64))),
        }
    }

    /// The counter that a statement assigns, and the value if that suits it.
    fn assignment(&self, statement: &Statement) -> Option<(Buffer, Option<Expr>)> {
        let kernel = statement.as_kernel().filter(|it| self.integers.contains_key(&it.target.buffer))?;
        Some((kernel.target.buffer, self.count(kernel.value)))
    }

    /// Drops those that get other values, or whose loops need them as floats. Tells if there were any.
    fn drop_others(&mut self, body: &Block) -> bool {
        let (plan, before, mut others) = (self.plan, self.integers.len(), Set::default());
        let (mut stored_at, mut read_at) = (Map::<Buffer, usize>::default(), Map::<Buffer, usize>::default());
        let deepen = |depths: &mut Map<_, usize>, buffer, depth: usize| {
            depths.entry(buffer).and_modify(|it| *it = depth.max(*it)).or_insert(depth);
        };
        let mut pending = Vec::from_iter(body.statements.iter().map(|it| (it, 1)));
        while let Some((statement, depth)) = pending.pop() {
            let inside =
                depth + usize::from(matches!(statement, Statement::For(_) | Statement::While { .. }));
            pending.extend(
                statement.blocks().into_iter().flat_map(|block| &block.statements).map(|it| (it, inside)),
            );
            let mut floats = statement.exprs();
            match self.assignment(statement) {
                Some((counter, Some(count))) => {
                    deepen(&mut stored_at, counter, depth);
                    floats = vec![count];
                }
                Some((counter, None)) => _ = others.insert(counter),
                None if statement.blocks().is_empty() => others.extend(plan.effects(statement).whole),
                None => {}
            }
            floats
                .into_iter()
                .flat_map(|it| plan.loaded(it))
                .for_each(|it| deepen(&mut read_at, it.buffer, inside));
        }
        self.integers.retain(|it, _| !others.contains(it) && read_at.get(it) < stored_at.get(it));
        self.integers.len() < before
    }

    fn convert(&self, statement: &mut Statement) {
        let plan = self.plan;
        if let (Some((counter, Some(count))), Statement::Kernel(kernel)) =
            (self.assignment(statement), &mut *statement)
        {
            (kernel.target, kernel.value) = (Access::scalar(self.integers[&counter]), count);
        }
        let mut as_float = |expr| self.integer_of(expr).map_or(expr, |count| plan.cast(count, F64));
        statement.change_exprs(&mut |expr| plan.transform(expr, &mut Map::default(), &mut as_float));
    }
}
