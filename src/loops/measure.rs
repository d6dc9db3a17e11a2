//! Estimates of work, in units of one simple instruction.

use super::{Access, Block, Expr, Index, Kernel, Node, Op, Plan, Statement};
use crate::model::{Element, Elementwise};

/// What is assumed of a loop whose bounds say nothing, and of a `while`.
const UNKNOWN_TRIPS: usize = 64;
/// Past these, a capacity tells only how wide an integer is.
const MOST_KNOWN_TRIPS: usize = 1 << 48;
const MOST_BOUNDED_TRIPS: usize = 1 << 28;
const CALL_COST: f64 = 100.0;
const ADDITION_LATENCY: f64 = 8.0;

impl Plan {
    /// The most values that an index takes, unless all that limits it is a run-time size or the width of an integer.
    pub fn capacity(&self, index: Index) -> Option<usize> {
        let limit = if self.known_extent(index).is_some() { MOST_KNOWN_TRIPS } else { MOST_BOUNDED_TRIPS };
        self.index(index).capacity.filter(|&most| most <= limit && self.typical_trips(index).is_none())
    }

    /// About how many values an index takes.
    pub fn trips(&self, index: Index) -> usize {
        self.capacity(index).or_else(|| self.typical_trips(index)).unwrap_or(UNKNOWN_TRIPS)
    }

    /// The same, but no more than run-time sizes of typical values would allow.
    pub fn likely_trips(&self, index: Index) -> usize {
        let is_estimated = self.has_run_time_sizes.get() && self.known_extent(index).is_none();
        self.trips(index)
            .min(is_estimated.then(|| self.typical_size(self.extent(index))).flatten().unwrap_or(usize::MAX))
    }

    pub fn volume(&self, indices: &[Index]) -> f64 {
        indices.iter().map(|&index| self.trips(index) as f64).product()
    }

    fn access_cost(&self, access: &Access) -> f64 {
        if access.subscripts.iter().all(|&subscript| self.lanes(subscript) == 1) {
            return if access.subscripts.is_empty() { 0.0 } else { 1.0 };
        }
        let address = self.address(access);
        let lanes = self.lanes(address) as f64;
        match self.as_ramp(address) {
            Some((_, 0 | 1)) => 1.0,
            Some((first, step)) if self.is_channel(access.buffer, first, step) => 2.0 + (step as f64).log2(),
            Some((_, step)) => (step.unsigned_abs() as f64 + 1.0).min(lanes),
            None => 2.0 * lanes + self.nodes(address).len() as f64,
        }
    }

    /// The cost of a node without its children.
    fn own_cost(&self, expr: Expr) -> f64 {
        use Elementwise::*;
        match self.node(expr) {
            Node::Load(access) => self.access_cost(access),
            Node::Reduce(_) => 1.0,
            Node::Apply(Op::Map(Pow), operands) if self.node(operands[1]).children().is_empty() => 12.0,
            Node::Apply(Op::Map(FloorDiv | Mod), operands) if self.as_int(operands[1]).is_none() => {
                16.0 * self.lanes(expr) as f64
            }
            Node::Linear(linear) => linear.terms.len() as f64,
            Node::Apply(Op::Map(Div | Sqrt | FloorDiv | Mod), _) => 8.0,
            Node::Apply(Op::Map(op), _) if op.is_transcendental() => 30.0,
            Node::Apply(Op::Library(_), _) => 30.0 * self.lanes(expr) as f64,
            Node::Apply(..) => 1.0,
            Node::If(..) | Node::Guard(..) | Node::Across(..) => 4.0,
            _ => 0.0,
        }
    }

    /// The cost of evaluating an expression once. Addresses are taken to be free.
    pub fn cost(&self, root: Expr) -> f64 {
        let mut total = 0.0;
        self.walk(&[root], |expr, node| {
            total += self.own_cost(expr);
            match node {
                Node::Reduce(reduce) => {
                    // Each addition waits for the last, so a light step is no faster than that.
                    let is_waiting =
                        self.element(expr).is_float() && (!reduce.regroups || self.lanes(expr) == 1);
                    let least = if is_waiting { ADDITION_LATENCY } else { 0.0 };
                    total +=
                        self.likely_trips(reduce.index) as f64 * (self.cost(reduce.body) + 1.0).max(least);
                    vec![reduce.init]
                }
                Node::Load(access) => {
                    access.subscripts.iter().copied().filter(|&it| self.has_loads(it)).collect()
                }
                _ => node.children(),
            }
        });
        total
    }

    pub fn kernel_work(&self, kernel: &Kernel) -> f64 {
        self.volume(&kernel.axes) * (self.cost(kernel.value) + self.access_cost(&kernel.target))
    }

    pub fn work(&self, block: &Block) -> f64 {
        let of = |statement: &Statement| match statement {
            Statement::Kernel(kernel) => self.kernel_work(kernel),
            Statement::For(inner) => self.likely_trips(inner.index) as f64 * (self.work(&inner.body) + 1.0),
            Statement::While { head, body, .. } => {
                UNKNOWN_TRIPS as f64 * (self.work(head) + self.work(body) + 2.0)
            }
            Statement::If { yes, no, .. } => self.work(yes).max(self.work(no)) + 2.0,
            Statement::Call(_) => CALL_COST,
            _ => 1.0,
        };
        block.statements.iter().map(of).sum()
    }

    /// How many lanes of these expressions' widest data fill one of the machine's vectors.
    pub fn natural_lanes(&self, roots: &[Expr]) -> usize {
        let mut widest = 1;
        self.walk(roots, |expr, node| {
            if self.element(expr) != Element::Bool && self.has_loads(expr) || roots.contains(&expr) {
                widest = widest.max(self.element(expr).bytes());
            }
            if matches!(node, Node::Load(_)) { vec![] } else { node.children() }
        });
        (self.machine.vector_bytes / widest).max(1)
    }
}
