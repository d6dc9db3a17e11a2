//! Counts how often, and where, a temporary is read.

use crate::loops::{Buffer, Expr, Node, Plan, Statement};

/// How a statement reads a temporary.
#[derive(Default)]
pub struct Reads {
    /// How many elements it would compute if the producer were fused into it.
    pub elements: f64,
    pub places: usize,
    pub in_reduction: bool,
    pub in_branch: bool,
    /// A subscript may yet be simplified away, and a check in it must not be.
    pub in_subscript: bool,
    /// Whether a subscript is anything but a sum of indices.
    pub is_irregular: bool,
    /// Whether neighbouring points of the reader skip elements of a row.
    pub is_strided: bool,
}

/// Adds the reads of `buffer` in a statement. Gives the number of nodes in its largest expression.
pub fn count_reads_in(
    plan: &Plan,
    statement: &Statement,
    buffer: Buffer,
    times: f64,
    reads: &mut Reads,
) -> usize {
    let times = match statement {
        Statement::Kernel(kernel) => times * plan.volume(&kernel.axes),
        Statement::For(inner) => {
            times * if plan.is_sized(inner.index) { plan.trips(inner.index) as f64 } else { f64::MAX }
        }
        Statement::While { .. } => f64::MAX,
        _ => times,
    };
    let own = count_reads(plan, &statement.exprs(), buffer, times, reads);
    let inner = statement.blocks().into_iter().flat_map(|block| &block.statements);
    inner.map(|inner| count_reads_in(plan, inner, buffer, times, reads)).fold(own, usize::max)
}

/// Adds the reads of `buffer` in expressions that run `times` times. Gives the number of nodes.
fn count_reads(plan: &Plan, roots: &[Expr], buffer: Buffer, times: f64, reads: &mut Reads) -> usize {
    let mut nodes = 0;
    plan.walk(roots, |_, node| {
        nodes += 1;
        let places = reads.places;
        match node {
            Node::Load(access) if access.buffer == buffer => {
                reads.places += 1;
                reads.elements += times;
                let mut atoms = access.subscripts.iter().flat_map(|&subscript| plan.linear(subscript).terms);
                let last = access.subscripts.last().map(|&subscript| plan.linear(subscript).terms);
                reads.is_strided |=
                    last.is_some_and(|terms| !terms.is_empty() && terms.iter().all(|term| term.1 > 1));
                reads.is_irregular |= atoms.any(|(atom, _)| !matches!(plan.node(atom), Node::Index(_)));
                node.children()
            }
            Node::Load(access) => {
                reads.in_subscript |=
                    access.subscripts.iter().any(|&subscript| plan.reads(subscript, buffer));
                node.children()
            }
            Node::Reduce(reduce) => {
                nodes +=
                    count_reads(plan, &[reduce.body], buffer, times * plan.trips(reduce.index) as f64, reads);
                reads.in_reduction |= reads.places > places;
                vec![reduce.init]
            }
            Node::If(condition, yes, no) => {
                nodes += [yes, no]
                    .map(|&side| count_reads(plan, &[side], buffer, times, reads))
                    .iter()
                    .sum::<usize>();
                reads.in_branch |= reads.places > places;
                vec![*condition]
            }
            _ => node.children(),
        }
    });
    nodes
}
