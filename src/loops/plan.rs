//! The tables that statements refer to: expressions, loop indices and buffers.

use super::range::{Interval, Wide};
use super::{Expr, Map, Node, Notes, Op};
use crate::model::{Element, Elementwise, Machine, Tensor};
use elsa::FrozenVec;
use std::cell::{Cell, OnceCell, RefCell};

/// The number of a source location.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Site(pub u32);

/// An `i64` that a loop, a kernel, a reduction or a `Let` binds.
///
/// An index is newer, and so compares greater, than every index in its bounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Index(pub(super) u32);

#[derive(Clone, Copy, Debug)]
pub struct IndexInfo {
    /// The bounds load nothing, cannot fail and do not overflow.
    pub start: Expr,
    pub stop: Expr,
    /// The most values that it can take, if that is known.
    pub capacity: Option<usize>,
    /// More than one for a `Let` in a vectorised loop.
    pub lanes: usize,
    /// Whether it has no range of its own. Then `start..=stop` is what is known of the value that a `Let` gives it.
    pub is_let: bool,
    /// For a `Let` that is the size of some buffer, the value that estimates assume.
    pub typical: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Buffer(pub(super) u32);

#[derive(Clone, Debug)]
pub struct BufferInfo {
    pub element: Element,
    /// No size is negative or loads anything. Each is in scope wherever the buffer is used.
    pub shape: Vec<Expr>,
    pub storage: Storage,
    /// More than one for a vector register.
    pub lanes: usize,
    /// What is known of every integer stored in it.
    pub values: Option<Interval>,
    pub site: Site,
}

#[derive(Clone, Debug)]
pub enum Storage {
    Register,
    Memory,
    /// Memory that the function returns as a memref: a parameter's, or else allocated at its first use.
    Returned,
    /// A constant.
    Global(Tensor),
}

impl BufferInfo {
    pub fn is_register(&self) -> bool {
        matches!(self.storage, Storage::Register)
    }
}

/// A node, and what is worked out about it once.
pub(super) struct Facts {
    node: Node,
    element: Element,
    lanes: usize,
    /// In increasing order.
    free: Vec<Index>,
    loads: bool,
    fails: bool,
    reduces: bool,
    site: Site,
    pub bounds: OnceCell<Option<Wide>>,
}

/// The tables only grow, so they are shared freely and expressions can be built in one breath.
pub struct Plan {
    pub machine: Machine,
    pub notes: Notes,
    /// The steps that are left out, which no other step may then do on its own account.
    pub skipped: RefCell<Vec<&'static str>>,
    /// Where the nodes and buffers made from now on come from.
    pub site: Cell<Site>,
    facts: FrozenVec<Box<Facts>>,
    known: RefCell<Map<Node, Expr>>,
    pub(super) indices: RefCell<Vec<IndexInfo>>,
    /// Whether any index has a typical value.
    pub(super) has_run_time_sizes: Cell<bool>,
    buffers: FrozenVec<Box<BufferInfo>>,
}

impl Plan {
    pub fn new(machine: Machine) -> Self {
        Self {
            machine,
            notes: Notes::default(),
            skipped: RefCell::default(),
            site: Cell::default(),
            facts: FrozenVec::new(),
            known: RefCell::default(),
            indices: RefCell::default(),
            has_run_time_sizes: Cell::default(),
            buffers: FrozenVec::new(),
        }
    }

    pub fn skips(&self, step: &str) -> bool {
        self.skipped.borrow().contains(&step)
    }

    pub(super) fn facts(&self, expr: Expr) -> &Facts {
        &self.facts[expr.0 as usize]
    }

    pub fn node(&self, expr: Expr) -> &Node {
        &self.facts(expr).node
    }

    pub fn element(&self, expr: Expr) -> Element {
        self.facts(expr).element
    }

    pub fn lanes(&self, expr: Expr) -> usize {
        self.facts(expr).lanes
    }

    pub fn free_indices(&self, expr: Expr) -> &[Index] {
        &self.facts(expr).free
    }

    pub fn depends_on(&self, expr: Expr, index: Index) -> bool {
        self.free_indices(expr).contains(&index)
    }

    pub fn has_loads(&self, expr: Expr) -> bool {
        self.facts(expr).loads
    }

    pub fn may_fail(&self, expr: Expr) -> bool {
        self.facts(expr).fails
    }

    pub fn has_reduction(&self, expr: Expr) -> bool {
        self.facts(expr).reduces
    }

    /// Where the expression was first written.
    pub fn site_of(&self, expr: Expr) -> Site {
        self.facts(expr).site
    }

    pub fn index(&self, index: Index) -> IndexInfo {
        self.indices.borrow()[index.0 as usize]
    }

    pub fn add_index(&self, info: IndexInfo) -> Index {
        let mut indices = self.indices.borrow_mut();
        indices.push(info);
        Index(indices.len() as u32 - 1)
    }

    /// An index over `start..stop`.
    pub fn range(&self, start: Expr, stop: Expr) -> Index {
        let most = self.interval(self.sub(stop, start)).high;
        let capacity = (most < i64::MAX).then_some(most.max(0) as usize);
        self.add_index(IndexInfo { start, stop, capacity, lanes: 1, is_let: false, typical: None })
    }

    /// An index over `0..size`.
    pub fn axis(&self, size: usize) -> Index {
        self.range(self.int(0), self.size(size))
    }

    /// An index over `0..length`, for a length that is at most `capacity`.
    pub fn bounded_axis(&self, length: Expr, capacity: usize) -> Index {
        let info = self.index(self.range(self.int(0), length));
        let capacity = Some(info.capacity.map_or(capacity, |most| most.min(capacity)));
        self.add_index(IndexInfo { capacity, ..info })
    }

    /// A new index over the same range.
    pub fn renewed(&self, index: Index) -> Index {
        self.add_index(self.index(index))
    }

    /// An index for a `Let` to bind to `value`.
    pub fn symbol(&self, value: Expr) -> Index {
        self.symbol_within(value, self.interval(value))
    }

    /// The same, for a value whose limits are known in some other way.
    pub fn symbol_within(&self, value: Expr, Interval { low, high }: Interval) -> Index {
        let (start, stop) = (self.int(low), self.int(high));
        self.add_index(IndexInfo {
            start,
            stop,
            capacity: None,
            lanes: self.lanes(value),
            is_let: true,
            typical: None,
        })
    }

    /// `stop - start`, which is negative for some empty ranges.
    pub fn extent(&self, index: Index) -> Expr {
        let info = self.index(index);
        self.sub(info.stop, info.start)
    }

    pub fn known_extent(&self, index: Index) -> Option<usize> {
        let info = self.index(index);
        // A difference that wraps has no capacity.
        self.as_int(self.extent(index)).filter(|_| info.capacity.is_some()).map(|size| size.max(0) as usize)
    }

    pub fn buffer(&self, buffer: Buffer) -> &BufferInfo {
        &self.buffers[buffer.0 as usize]
    }

    pub fn add_buffer(&self, info: BufferInfo) -> Buffer {
        self.buffers.push(Box::new(info));
        Buffer(self.buffers.len() as u32 - 1)
    }

    /// A new buffer's description: a register if it holds one scalar.
    pub fn describe(&self, element: Element, shape: Vec<Expr>) -> BufferInfo {
        let storage = if shape.is_empty() { Storage::Register } else { Storage::Memory };
        BufferInfo { element, shape, storage, lanes: 1, values: None, site: self.site.get() }
    }

    pub fn temporary(&self, element: Element, shape: Vec<Expr>) -> Buffer {
        self.add_buffer(self.describe(element, shape))
    }

    pub fn register(&self, element: Element, lanes: usize) -> Buffer {
        self.add_buffer(BufferInfo { lanes, ..self.describe(element, Vec::new()) })
    }

    /// The expression for exactly this node. The constructors in `arithmetic` simplify first.
    pub fn intern(&self, node: Node) -> Expr {
        if let Some(&expr) = self.known.borrow().get(&node) {
            return expr;
        }
        let expr = Expr(self.facts.len() as u32);
        self.facts.push(Box::new(self.study(node.clone())));
        self.known.borrow_mut().insert(node, expr);
        expr
    }

    fn study(&self, node: Node) -> Facts {
        let children: Vec<_> = node.children().into_iter().map(|child| self.facts(child)).collect();
        let mut free: Vec<_> = children.iter().flat_map(|child| &child.free).copied().collect();
        let mut lanes = children.iter().map(|child| child.lanes).max().unwrap_or(1);
        match &node {
            Node::Index(index) => {
                free.push(*index);
                lanes = self.index(*index).lanes;
            }
            Node::Reduce(reduce) => {
                let info = self.index(reduce.index);
                free.retain(|&index| index != reduce.index);
                free.extend(self.free_indices(info.start).iter().chain(self.free_indices(info.stop)));
            }
            Node::Lane(count) => lanes = *count,
            Node::Load(access) => lanes = lanes.max(self.buffer(access.buffer).lanes),
            Node::Across(..) | Node::Apply(Op::MaskBits, _) => lanes = 1,
            Node::Apply(Op::Interleave { lanes: each } | Op::Concatenate { lanes: each }, operands) => {
                lanes = each * operands.len()
            }
            Node::Apply(Op::Part { lanes: count, .. }, _) => lanes = *count,
            _ => {}
        }
        free.sort_unstable();
        free.dedup();
        Facts {
            element: self.element_of(&node),
            lanes,
            free,
            loads: matches!(node, Node::Load(_)) || children.iter().any(|child| child.loads),
            fails: matches!(node, Node::Guard(..)) || children.iter().any(|child| child.fails),
            reduces: matches!(node, Node::Reduce(_)) || children.iter().any(|child| child.reduces),
            site: self.site.get(),
            bounds: OnceCell::new(),
            node,
        }
    }

    fn element_of(&self, node: &Node) -> Element {
        match node {
            Node::Linear(_)
            | Node::Text(_)
            | Node::Index(_)
            | Node::Lane(_)
            | Node::Apply(Op::MaskBits, _) => Element::I64,
            Node::Integer(element, _) | Node::Float(element, _) => *element,
            Node::Load(access) => self.buffer(access.buffer).element,
            Node::Apply(Op::Cast(to) | Op::Reinterpret(to) | Op::Truncate(to), _) => *to,
            Node::Apply(Op::Map(Elementwise::Where), operands) => self.element(operands[1]),
            Node::Apply(Op::Map(op), operands) => {
                let elements: Vec<_> = operands.iter().map(|&operand| self.element(operand)).collect();
                op.result(&elements).unwrap_or_else(|| unreachable!("{op:?} of {elements:?}"))
            }
            Node::Apply(_, operands) => self.element(operands[0]),
            Node::If(_, value, _) | Node::Guard(_, value) | Node::Across(_, value) => self.element(*value),
            Node::Reduce(reduce) => self.element(reduce.body),
        }
    }
}
