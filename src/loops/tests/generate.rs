//! Random loop bounds and integer expressions.

use super::evaluate::Point;
use crate::loops::{
    Access, Block, Expr, Index, Kernel, Loop, Node, Op, Order, Plan, Reduce, Site, Statement,
};
use crate::model::Element::{self, *};
use crate::model::Elementwise::{self, *};
use fastrand::Rng;
use std::ops::RangeInclusive;

const LANES: usize = 4;
/// An index that sets a loop's bounds stays below this, so that every point can be visited.
const SMALL: i64 = 100;
/// Constants around which arithmetic wraps.
const EXTREMES: [i64; 8] = [i64::MIN, i64::MIN + 3, i64::MAX, i64::MAX - 5, 1 << 62, 1 << 32, 32767, 255];
const INTEGERS: [Element; 5] = [U8, I8, I16, I32, I64];

/// One expression, node for node and as the simplifying constructors make it.
#[derive(Clone, Copy)]
pub struct Twin {
    pub written: Expr,
    pub simplified: Expr,
}

impl From<Expr> for Twin {
    fn from(leaf: Expr) -> Self {
        Self { written: leaf, simplified: leaf }
    }
}

pub struct Generator<'a> {
    plan: &'a Plan,
    random: Rng,
    seed: u64,
    /// The indices in scope, outermost first.
    pub nest: Vec<Index>,
    has_lanes: bool,
}

impl<'a> Generator<'a> {
    pub fn new(plan: &'a Plan, seed: u64) -> Self {
        Self { plan, random: Rng::with_seed(seed), seed, nest: Vec::new(), has_lanes: false }
    }

    pub fn number(&mut self, range: RangeInclusive<i64>) -> i64 {
        self.random.i64(range)
    }

    pub fn one_in(&mut self, count: i64) -> bool {
        self.number(1..=count) == 1
    }

    pub fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.random.usize(..items.len())]
    }

    /// Opens up to three loops, and gives all their points.
    pub fn open_nest(&mut self) -> Vec<Point> {
        for _ in 0..self.number(1..=3) {
            self.open_loop();
        }
        // Nothing in the nest's bounds may use this one, or they would overflow.
        let mut points = Point::default().across(self.plan, &self.nest);
        if self.one_in(6) {
            let start = self.pick(&[i64::MIN, i64::MAX - 3, (1 << 62) - 1]);
            let far = self.plan.range(self.plan.int(start), self.plan.int(start + 3));
            points = points.iter().flat_map(|point| point.along(self.plan, far)).collect();
            self.nest.insert(0, far);
        }
        points
    }

    /// Lets expressions be vectors, and gives each point once for each lane.
    pub fn use_lanes(&mut self, points: &[Point]) -> Vec<Point> {
        self.has_lanes = true;
        points.iter().flat_map(|it| (0..LANES as i64).map(|lane| Point { lane, ..it.clone() })).collect()
    }

    /// A short loop: rectangular, triangular or a tile, and at times empty.
    pub fn open_loop(&mut self) -> Index {
        let plan = self.plan;
        let (low, high) = (plan.int(self.number(-2..=2)), plan.int(self.number(1..=5)));
        let outer = plan.add(self.small_index(), plan.int(self.number(-1..=1)));
        let size = self.number(2..=3);
        let tile = plan.scale(outer, size);
        let (start, stop) = match self.number(0..=9) {
            0 => (low, outer),
            1 => (outer, high),
            2 => (tile, plan.offset(tile, size)),
            3 => (tile, plan.least(plan.offset(tile, size), plan.scale(high, 2))),
            4 => (plan.most(plan.offset(outer, -size), low), plan.least(plan.offset(outer, size), high)),
            5 => (plan.divide(outer, size), plan.sub(high, plan.modulo(outer, size))),
            6 => (low, high),
            _ => (plan.int(0), high),
        };
        self.nest.push(plan.range(start, stop));
        self.nest[self.nest.len() - 1]
    }

    fn small_index(&mut self) -> Expr {
        let plan = self.plan;
        let is_small = |index: &Expr| {
            let interval = plan.interval(*index);
            -SMALL < interval.low && interval.high < SMALL
        };
        let small: Vec<_> = plan.points(&self.nest).into_iter().filter(is_small).collect();
        if small.is_empty() { plan.int(2) } else { self.pick(&small) }
    }

    fn constant(&mut self) -> i64 {
        if self.one_in(12) { self.pick(&EXTREMES) } else { self.number(-4..=9) }
    }

    fn apply(&self, op: Op, operands: &[Twin]) -> Twin {
        let (written, simplified): (Vec<_>, Vec<_>) =
            operands.iter().map(|twin| (twin.written, twin.simplified)).unzip();
        Twin {
            written: self.plan.intern(Node::Apply(op, written)),
            simplified: self.plan.apply(op, &simplified),
        }
    }

    fn binary(&self, op: Elementwise, a: Twin, b: impl Into<Twin>) -> Twin {
        self.apply(Op::Map(op), &[a, b.into()])
    }

    /// A sum of multiples of indices, as a subscript is.
    pub fn affine(&mut self) -> Twin {
        let plan = self.plan;
        let mut sum = Twin::from(plan.int(self.constant()));
        let lane = self.has_lanes.then(|| plan.lane(LANES));
        for atom in plan.points(&self.nest).into_iter().chain(lane) {
            let factor = match self.one_in(16) {
                true => self.pick(&EXTREMES),
                false => self.pick(&[0, 0, 0, 1, 1, 1, -1, 2, 4, 6, 12, -4]),
            };
            sum = self.binary(Add, sum, self.binary(Mul, atom.into(), plan.int(factor)));
        }
        sum
    }

    pub fn any_expr(&mut self) -> Twin {
        let (element, depth) = (self.pick(&[I64, I64, I64, I32, U8, I8, Bool]), self.number(1..=3));
        self.expr(element, depth)
    }

    pub fn expr(&mut self, element: Element, depth: i64) -> Twin {
        let plan = self.plan;
        if depth == 0 {
            return self.leaf(element);
        }
        let below = self.number(0..=depth - 1).max(depth - 2);
        let (a, b) = (self.expr(element, depth - 1), self.expr(element, below));
        match (self.number(0..=11), element) {
            (0, _) => {
                let from = self.pick(&[Bool, U8, I8, I16, I32, I64]);
                let operand = self.expr(from, depth - 1);
                self.apply(Op::Cast(element), &[operand])
            }
            (1, _) => {
                let condition = self.expr(Bool, depth - 1);
                Twin {
                    written: plan.intern(Node::If(condition.written, a.written, b.written)),
                    simplified: plan.branch(condition.simplified, a.simplified, b.simplified),
                }
            }
            (2, _) => {
                let op = self.pick(&[And, Or, Xor]);
                self.binary(op, a, b)
            }
            (3 | 4, _) => {
                let op = self.pick(&[Minimum, Maximum]);
                self.binary(op, a, b)
            }
            (5, Bool) => self.apply(Op::Map(Invert), &[a]),
            (_, Bool) => {
                let (op, compared) =
                    (self.pick(&[Eq, Ne, Lt, Le, Gt, Ge]), self.pick(&[I64, I64, I64, U8, I8]));
                let (a, b) = (self.expr(compared, depth - 1), self.expr(compared, below));
                self.binary(op, a, b)
            }
            (5, _) => {
                let op = self.pick(&[Neg, Abs, Invert, Square]);
                self.apply(Op::Map(op), &[a])
            }
            (6..=8, _) => {
                let op = self.pick(&[FloorDiv, FloorDiv, Mod, Mod, Shr, Shl]);
                let by = match self.one_in(5) {
                    true => self.binary(Or, b, plan.integer(element, 1)),
                    false => {
                        plan.integer(element, self.pick(&[1, 2, 3, 4, 4, 6, 12, 24, -2, i64::MAX])).into()
                    }
                };
                self.binary(op, a, by)
            }
            (9, _) => self.reduction(a, below),
            _ => {
                let op = self.pick(&[Add, Sub, Mul]);
                self.binary(op, a, b)
            }
        }
    }

    fn leaf(&mut self, element: Element) -> Twin {
        let plan = self.plan;
        match self.number(0..=5) {
            0 => plan.integer(element, self.constant()).into(),
            1 => {
                let (buffer, at) = (plan.temporary(self.pick(&INTEGERS), plan.sizes(&[7])), self.affine());
                let load = |subscript| plan.load(Access { buffer, subscripts: vec![subscript] });
                let loaded = Twin { written: load(at.written), simplified: load(at.simplified) };
                self.apply(Op::Cast(element), &[loaded])
            }
            _ => {
                let sum = self.affine();
                self.apply(Op::Cast(element), &[sum])
            }
        }
    }

    fn reduction(&mut self, init: Twin, depth: i64) -> Twin {
        let (plan, op, index) = (self.plan, self.pick(&[Add, Add, Maximum]), self.open_loop());
        let body = self.expr(plan.element(init.written), depth);
        self.nest.pop();
        let reduce = |init, body| Reduce { op, index, init, body, regroups: true };
        Twin {
            written: plan.intern(Node::Reduce(reduce(init.written, body.written))),
            simplified: plan.reduce(reduce(init.simplified, body.simplified)),
        }
    }

    /// The seed, and the expressions inside the open loops.
    pub fn show(&self, exprs: &[Expr]) -> String {
        let store = |&expr: &Expr| {
            let target = Access::scalar(self.plan.register(self.plan.element(expr), 1));
            Statement::from(Kernel::store(target, expr, Site::default()))
        };
        self.show_block(Block::of(exprs.iter().map(store).collect()))
    }

    pub fn show_block(&self, block: Block) -> String {
        let nest = block.in_loops(&self.nest, Order::Written, Site::default());
        format!("seed {}:\n{}", self.seed, self.plan.print(&super::function(nest)))
    }

    /// A new loop around what `body` makes.
    pub fn in_loop(&mut self, body: impl FnOnce(&mut Self) -> Block) -> Loop {
        let (index, body) = (self.open_loop(), body(self));
        self.nest.pop();
        Loop { index, body, order: Order::Written, site: Site::default() }
    }
}
