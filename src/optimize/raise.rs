//! Turns loops and branches around a single store into kernels, so that index notation and
//! hand-written nests are fused and scheduled like any tensor operation.
//!
//! ```text
//! for i { for k { y[i] = y[i] + a[i, k] } }      =>      y[i] = y[i] + sum[k, in order] a[i, k]
//! ```

use super::MOST_NODES;
use crate::loops::{Block, Expr, Index, IndexInfo, Kernel, Loop, Node, Order, Plan, Reduce, Statement};
use crate::transform::distribute::{distribute, expand_scalars};
use std::ops::RangeInclusive;

const MOST_SELECTS: usize = 4;
/// With fewer, a row holds no vector.
const LEAST_COLUMNS: usize = 8;
const LEAST_LENGTH: i64 = -(1 << 24);
const DISTRIBUTED_STATEMENTS: RangeInclusive<usize> = 2..=8;
/// No variable gets an element for each iteration of a longer loop.
const MOST_EXPANDED_ITERATIONS: usize = 1 << 16;

pub fn raise_block(plan: &Plan, block: &mut Block) {
    for statement in std::mem::take(&mut block.statements) {
        let kernel = match &statement {
            Statement::For(inner) if inner.body.statements.is_empty() => continue,
            Statement::For(inner) if plan.known_extent(inner.index) == Some(0) => continue,
            Statement::For(inner) => raise_loop(plan, inner),
            Statement::If { condition, yes, no, .. } if plan.as_int(*condition).is_some() => {
                block.append(if plan.as_int(*condition) == Some(0) { no } else { yes }.clone());
                continue;
            }
            Statement::If { condition, yes, no, .. }
                if yes.statements.iter().filter_map(Statement::as_kernel).count() > 1 =>
            {
                let selects = as_selects(plan, *condition, yes, no);
                block.append(selects.unwrap_or_else(|| Block::of(vec![statement])));
                continue;
            }
            Statement::If { condition, yes, no, .. } => raise_branch(plan, *condition, yes, no, false),
            _ => None,
        };
        match (kernel, statement) {
            (Some(kernel), _) => block.push(kernel),
            (None, Statement::For(inner)) => {
                block.append(raise_apart(plan, &inner).unwrap_or_else(|| inner.into()))
            }
            (None, statement) => block.push(statement),
        }
    }
}

/// Gives each kernel in a loop a loop of its own, if that is right and each can then be raised.
fn raise_apart(plan: &Plan, whole: &Loop) -> Option<Block> {
    let statements =
        Some(&whole.body.statements).filter(|all| DISTRIBUTED_STATEMENTS.contains(&all.len()))?;
    let kernels: Vec<_> = statements.iter().map(Statement::as_kernel).collect::<Option<_>>()?;
    // One more pass over a few scalars costs nothing beside a kernel over a row.
    let is_row = |kernel: &&&Kernel| !kernel.axes.is_empty() || plan.has_reduction(kernel.value);
    let has_one_row =
        matches!(kernels.iter().filter(is_row).collect::<Vec<_>>()[..], [row] if !row.axes.is_empty());
    // Each iteration takes a column, so the kernels do better to take the rows.
    let mut moving =
        Vec::from_iter(plan.accesses(&whole.body).all().map(|access| plan.stride(access, whole.index)));
    moving.retain(|&stride| stride != Some(0));
    let takes_columns = kernels.iter().any(|kernel| is_row(&kernel))
        && plan.whole_trips(whole.index) >= Some(LEAST_COLUMNS)
        && moving.iter().all(|&stride| stride == Some(1))
        && kernels.iter().filter(is_row).all(|kernel| {
            plan.loaded(kernel.value)
                .any(|it| it.subscripts.len() > 1 && plan.stride(it, whole.index) == Some(1))
        });
    let is_worthwhile = has_one_row || takes_columns;
    let may_expand = is_worthwhile
        && plan.trips(whole.index) <= MOST_EXPANDED_ITERATIONS
        && !plan.block_effects(&whole.body).may_fail;
    let mut apart = Block::default();
    let whole = if may_expand { &expand_scalars(plan, whole, &mut apart).ok()? } else { whole };
    let loops = distribute(plan, whole).ok()?;
    let raised: Vec<_> = loops.iter().map(|alone| raise_loop(plan, alone)).collect::<Option<_>>()?;
    let is_heavy = |kernel: &Kernel| plan.has_reduction(kernel.value) && !kernel.target.subscripts.is_empty();
    (is_worthwhile || raised.iter().any(is_heavy)).then_some(())?;
    apart.statements.extend(raised.into_iter().map(Statement::from));
    super::simplify::merge_unless_skipped(plan, &mut apart);
    Some(apart)
}

/// The body as one kernel, with the checks and `Let`s before it moved into its value.
fn only_kernel(plan: &Plan, body: &Block) -> Option<Kernel> {
    let (Statement::Kernel(kernel), before) = body.statements.split_last()? else { return None };
    if before.iter().any(|statement| !matches!(statement, Statement::Check(_) | Statement::Let(..))) {
        return None;
    }
    let (mut kernel, effects) = (kernel.clone(), plan.block_effects(body));
    if body.locals.iter().any(|&local| effects.touches(local))
        || !before.is_empty() && !kernel.axes.is_empty()
    {
        return None;
    }
    for statement in before.iter().rev() {
        match statement {
            // The store comes after its value, so the check still protects it. But a value that goes
            // unused loses its checks, and an assertion must hold regardless.
            Statement::Check(check) if !check.is_assertion => {
                kernel.value = plan.guard(check.clone(), kernel.value);
            }
            Statement::Let(index, value, _) if !is_structural(plan, &kernel, *index) => {
                kernel.value = plan.substitute(kernel.value, [(*index, *value)]);
            }
            _ => return None,
        }
    }
    (plan.nodes(kernel.value).len() <= MOST_NODES).then_some(kernel)
}

/// Whether an index is in a kernel's target or bounds, where no load may go.
fn is_structural(plan: &Plan, kernel: &Kernel, index: Index) -> bool {
    let bounds = plan.kernel_indices(kernel).into_iter().map(|bound| plan.index(bound));
    let bounds = bounds.flat_map(|info| [info.start, info.stop]);
    bounds.chain(kernel.target.subscripts.iter().copied()).any(|expr| plan.depends_on(expr, index))
}

/// A branch whose sides give a few variables cheap values, as one select for each.
fn as_selects(plan: &Plan, condition: Expr, yes: &Block, no: &Block) -> Option<Block> {
    let is_paired = [0, yes.statements.len()].contains(&no.statements.len());
    (is_paired && yes.statements.len() <= MOST_SELECTS && yes.locals.is_empty() && no.locals.is_empty())
        .then_some(())?;
    let select = |position| {
        let [yes, no] =
            [yes, no].map(|side| Block::of(side.statements.get(position).into_iter().cloned().collect()));
        raise_branch(plan, condition, &yes, &no, false).filter(|Kernel { target, value, .. }| {
            let is_plain = plan.buffer(target.buffer).is_register() && !plan.reads(condition, target.buffer);
            is_plain && !matches!(plan.node(*value), Node::If(..))
        })
    };
    let kernels = (0..yes.statements.len()).map(|position| select(position).map(Statement::from));
    kernels.collect::<Option<_>>().filter(|_| plan.is_safe_anywhere(condition)).map(Block::of)
}

/// With `may_store_again`, an element that the branch leaves alone gets its own value.
fn raise_branch(
    plan: &Plan,
    condition: Expr,
    yes: &Block,
    no: &Block,
    may_store_again: bool,
) -> Option<Kernel> {
    let mut kernel = only_kernel(plan, yes).filter(|kernel| kernel.axes.is_empty())?;
    let may_keep = plan.buffer(kernel.target.buffer).is_register()
        || may_store_again && plan.is_in_bounds(&kernel.target);
    let otherwise = if no.statements.is_empty() && may_keep {
        plan.load(kernel.target.clone())
    } else {
        let other =
            only_kernel(plan, no).filter(|other| other.axes.is_empty() && other.target == kernel.target)?;
        kernel.absorb_sites(&other.sites);
        other.value
    };
    kernel.value = plan.branch(condition, kernel.value, otherwise);
    Some(kernel)
}

fn raise_loop(plan: &Plan, whole: &Loop) -> Option<Kernel> {
    let (index, kernel) = match &whole.body.statements[..] {
        [Statement::If { condition, yes, no, .. }] if whole.body.locals.is_empty() => {
            let moves = |kernel: &Kernel| plan.stride(&kernel.target, whole.index) == Some(1);
            let is_select = |kernel: &Kernel| {
                !matches!(plan.node(kernel.value), Node::If(..)) && plan.has_loads(*condition)
            };
            (whole.index, raise_branch(plan, *condition, yes, no, true).filter(moves).filter(is_select)?)
        }
        _ => (whole.index, only_kernel(plan, &whole.body)?),
    };
    let is_triangular = kernel.axes.iter().any(|&axis| plan.depends_on(plan.extent(axis), index));
    if is_triangular || kernel.target.subscripts.iter().any(|&subscript| plan.has_loads(subscript)) {
        return None;
    }
    plan.site.set(kernel.site());
    let mut raised = if kernel.target.subscripts.iter().any(|&subscript| plan.depends_on(subscript, index)) {
        as_axis(plan, index, &kernel, whole.order == Order::Declared)?
    } else {
        as_reduction(plan, index, kernel, whole.order == Order::Regroups)?
    };
    raised.absorb_sites(&[whole.site]);
    Some(raised)
}

/// An index from 0 with as many values as `index`, and `index` in terms of it.
fn from_zero(plan: &Plan, index: Index) -> Option<(Index, Expr)> {
    let (info, extent) = (plan.index(index), plan.extent(index));
    // Schedules multiply lengths and subtract from them, which must not wrap a negative one round.
    let stop = if plan.interval(extent).low < LEAST_LENGTH { plan.most(extent, plan.int(0)) } else { extent };
    let new = plan.add_index(IndexInfo { start: plan.int(0), stop, ..info });
    plan.never_wraps(extent).then(|| (new, plan.add(info.start, plan.at(new))))
}

fn as_axis(plan: &Plan, index: Index, kernel: &Kernel, is_declared: bool) -> Option<Kernel> {
    // An inner loop that has become a reduction stores its total even where the program did not.
    let is_trusted = is_declared && !plan.reads(kernel.value, kernel.target.buffer);
    if !is_trusted && plan.carried_dependence(index, &kernel.clone().into()).is_some() {
        return None;
    }
    let (axis, value) = from_zero(plan, index)?;
    let mut raised = plan.substitute_kernel(kernel, [(index, value)]);
    raised.axes.insert(0, axis);
    Some(raised.without_unit_axes(plan))
}

fn as_reduction(plan: &Plan, index: Index, mut kernel: Kernel, may_regroup: bool) -> Option<Kernel> {
    let total = plan.load(kernel.target.clone());
    let (op, term) = plan.as_update(kernel.value, total, may_regroup)?;
    let bound = plan.kernel_indices(&kernel);
    let varying = |other| other == index || bound.contains(&other);
    if !plan.loads(term).iter().all(|load| plan.are_disjoint(load.1, &kernel.target, &varying)) {
        return None;
    }
    // A loop that never runs stores nothing, so its target need not exist.
    let range = plan.index(index);
    let may_store_nothing = plan.may_fail(term) || !plan.is_at_most(range.start, 1, range.stop);
    if may_store_nothing && !plan.is_in_bounds(&kernel.target) {
        return None;
    }
    let (inner, value) = from_zero(plan, index)?;
    let regroups = may_regroup || !plan.element(term).is_float();
    let body = plan.substitute(term, [(index, value)]);
    kernel.value = plan.reduce(Reduce { op, index: inner, init: total, body, regroups });
    Some(kernel)
}
