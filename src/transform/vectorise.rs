//! Gives an index a vector of values, so that whatever depends on it becomes a vector too.
//!
//! ```text
//! r[i] = a[i] + 1               =>    r[8 v + lane] = a[8 v + lane] + 1
//! sum[k in 0:1000] x[k]         =>    across(sum[v in 0:62] x[16 v + lane]) + sum[k in 992:1000] x[k]
//! for x { n = 0; while c(x) … } =>    for v { n = 0; while any(c(8 v + lane)) …, where it holds }
//! ```
//!
//! All lanes go through each inner loop together, so none may set that loop's bounds. Code generation
//! puts a mask on each branch and each `while` whose condition differs between lanes.

use super::split::{self, Part, Remainder, may_regroup};
use super::{Legal, Refusal, refuse_if};
use crate::loops::Statement;
use crate::loops::{Access, Block, Buffer, Expr, Index, Kernel, Loop, Map, Node, Op, Order, Plan, Reduce};
use crate::model::Elementwise::{And, Maximum, Minimum, Or};

pub const HAS_VECTORS: Refusal = "vectors are used further in";
const UNEVEN_LOOP: Refusal = "a loop inside it runs a different number of times in each iteration";

/// `lanes` values from `first`.
fn ramp(plan: &Plan, first: Expr, lanes: usize) -> Expr {
    plan.add(first, plan.lane(lanes))
}

/// A kernel's axis that can run in lanes.
#[derive(Clone, Copy)]
pub struct VectorAxis {
    pub axis: Index,
    /// A short axis that lies between its elements in the target, and is stored with them.
    pub channel: Option<Index>,
}

impl VectorAxis {
    pub fn of(plan: &Plan, kernel: &Kernel, axis: Index) -> Legal<Self> {
        refuse_if(plan.lanes(kernel.value) > 1, HAS_VECTORS)?;
        refuse_if(plan.sets_bounds(kernel.value, axis), UNEVEN_LOOP)?;
        Ok(Self { axis, channel: None })
    }

    /// Also writes out `channel`, and weaves its vectors together for one store.
    pub fn with_channel(self, plan: &Plan, kernel: &Kernel, channel: Index) -> Legal<Self> {
        let count = plan.known_extent(channel).ok_or("its length is not fixed")?;
        let is_between = plan.stride(&kernel.target, channel) == Some(1)
            && plan.stride(&kernel.target, self.axis) == Some(count as i64);
        refuse_if(!is_between, "its elements do not fill the gaps between the lanes")?;
        refuse_if(plan.may_fail(kernel.value), "its elements are checked")?;
        Ok(Self { channel: Some(channel), ..self })
    }

    /// The axes that [`Self::store`] takes from a kernel.
    pub fn axes(self) -> Vec<Index> {
        [self.axis].into_iter().chain(self.channel).collect()
    }

    /// The kernel on `lanes` points of the axis from `first`.
    pub fn store(self, plan: &Plan, kernel: &Kernel, first: Expr, lanes: usize) -> Kernel {
        let along = (self.axis, ramp(plan, first, lanes));
        let Some(channel) = self.channel else { return plan.substitute_kernel(kernel, [along]) };
        let of_channel = |number| plan.substitute_kernel(kernel, [along, (channel, plan.size(number))]).value;
        let values: Vec<_> = (0..plan.trips(channel)).map(of_channel).collect();
        let mut store = plan.substitute_kernel(kernel, [(self.axis, first), (channel, plan.int(0))]);
        let last = store.target.subscripts.last_mut().expect("a target with strides has subscripts");
        *last = ramp(plan, *last, lanes * values.len());
        Kernel { value: plan.apply(Op::Interleave { lanes }, &values), ..store }
    }
}

/// Whether a kernel's vectors may overlap: storing an element again gives it the same value.
pub fn may_overlap(plan: &Plan, kernel: &Kernel) -> bool {
    let mut value = kernel.value;
    // A prefetch may name the target, but does not read it.
    while let Node::Apply(Op::Prefetch, operands) = plan.node(value) {
        value = operands[0];
    }
    !plan.reads(value, kernel.target.buffer)
}

/// A reduction with `wide` totals, then with `lanes` for the terms that are left, and then with one.
///
/// It must have room for at least `wide` terms.
pub fn reduction(plan: &Plan, reduce: Reduce, wide: usize, lanes: usize) -> Legal<Expr> {
    may_regroup(reduce)?;
    refuse_if(plan.sets_bounds(reduce.body, reduce.index), UNEVEN_LOOP)?;
    refuse_if(!plan.depends_on(reduce.body, reduce.index), "its terms are all the same")?;
    let across = |total, vector, lanes| plan.binary(reduce.op, total, plan.across(reduce.op, vector, lanes));
    // Taking a term twice does not change these, so the last vector may overlap the others.
    if let (Maximum | Minimum | And | Or, Some(terms)) = (reduce.op, plan.known_extent(reduce.index)) {
        let last = plan.substitute(reduce.body, [(reduce.index, ramp(plan, plan.size(terms - wide), wide))]);
        let index = plan.axis((terms - 1) / wide);
        let others = Part { index, value: ramp(plan, plan.scale(plan.at(index), wide as i64), wide) };
        return Ok(across(reduce.init, others.of_reduction(plan, reduce, last), wide));
    }
    let (mut total, mut left) = (reduce.init, Remainder::of(plan, reduce.index));
    let (mut widths, mut most_left) = (vec![wide, lanes, 1], plan.index(reduce.index).capacity);
    widths.dedup();
    for width in widths {
        let run = left.take(width);
        let index = match most_left.replace(width - 1) {
            Some(most) => plan.bounded_axis(run.count, most / width),
            None => plan.range(plan.int(0), run.count),
        };
        let part = Part { index, value: ramp(plan, run.first(plan.at(index)), width) };
        total = match width {
            _ if plan.known_extent(index) == Some(0) => total,
            1 => part.of_reduction(plan, reduce, total),
            _ => across(total, part.subtotal(plan, reduce)?, width),
        };
    }
    Ok(total)
}

/// A loop whose iterations can run in lanes, each with its own lane of the body's variables.
pub struct VectorLoop<'a> {
    plan: &'a Plan,
    whole: &'a Loop,
    variables: Vec<Buffer>,
}

impl<'a> VectorLoop<'a> {
    pub fn of(plan: &'a Plan, whole: &'a Loop) -> Legal<Self> {
        let is_parallel = matches!(whole.order, Order::Analysed | Order::Independent);
        refuse_if(!is_parallel, "its iterations must run in order")?;
        let mut variables = whole.body.locals.clone();
        let (mut has_nest, mut has_call, mut has_vectors) = (false, false, false);
        whole.body.walk(&mut |statement| {
            variables.extend(statement.blocks().into_iter().flat_map(|inner| &inner.locals));
            has_nest |= statement.as_kernel().is_some_and(|kernel| !kernel.axes.is_empty())
                || matches!(statement, Statement::For(Loop { order: Order::Independent, .. }));
            has_call |= matches!(statement, Statement::Call(_));
            // An inner loop may have taken the lanes and, if it was one vector long, left no loop.
            has_vectors |= statement.exprs().into_iter().any(|expr| plan.lanes(expr) > 1);
        });
        refuse_if(has_nest, HAS_VECTORS)?;
        refuse_if(has_call, "it calls a function that was not inlined")?;
        refuse_if(has_vectors, HAS_VECTORS)?;
        let has_tensor = variables.iter().any(|&local| !plan.buffer(local).is_register());
        refuse_if(has_tensor, "each iteration has a tensor of its own")?;
        Ok(Self { plan, whole, variables })
    }

    /// The loop over whole vectors, and the one over the iterations that are then left.
    pub fn with_lanes(&self, lanes: usize) -> Legal<(Block, Option<Loop>)> {
        let Self { plan, whole, .. } = *self;
        let (run, rest) = split::with_remainder(plan, whole, lanes)?;
        let vectors = run.each(Order::Independent, |first| {
            plan.substitute_block(&self.widened(lanes), [(whole.index, ramp(plan, first, lanes))])
        });
        refuse_if(
            !vectors.statements.iter().all(|statement| plan.has_uniform_bounds(statement)),
            UNEVEN_LOOP,
        )?;
        Ok((vectors, rest.map(|rest| Loop { order: Order::Independent, ..rest })))
    }

    /// The body with a vector register for each of its variables.
    fn widened(&self, lanes: usize) -> Block {
        let (plan, mut body) = (self.plan, self.whole.body.clone());
        let widen = |&local: &Buffer| (local, plan.register(plan.buffer(local).element, lanes));
        let wide: Map<_, _> = self.variables.iter().map(widen).collect();
        for statement in &mut body.statements {
            plan.redirect(statement, &|access| wide.get(&access.buffer).copied().map(Access::scalar));
        }
        body.change_blocks(&mut |block| block.locals.iter_mut().for_each(|local| *local = wide[local]));
        body
    }
}
