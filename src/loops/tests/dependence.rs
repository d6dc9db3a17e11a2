//! Work that dependence analysis calls independent shares no element that either part stores.

use super::evaluate::Point;
use super::for_each_seed;
use super::generate::Generator;
use crate::loops::{Access, Block, Buffer, Expr, Kernel, Node, Plan, Reduce, Set, Site, Statement};
use crate::model::Element::I64;
use crate::model::Elementwise::Add;

/// The elements that a run of some statements touches.
#[derive(Default)]
struct Footprint {
    loads: Set<(Buffer, Vec<i64>)>,
    stores: Set<(Buffer, Vec<i64>)>,
}

impl Footprint {
    fn of(plan: &Plan, block: &Block, point: &Point) -> Self {
        let mut footprint = Self::default();
        footprint.run(plan, block, point.clone());
        footprint
    }

    fn run(&mut self, plan: &Plan, block: &Block, mut point: Point) {
        for statement in &block.statements {
            match statement {
                Statement::Kernel(Kernel { axes, target, value, .. }) => {
                    for point in point.across(plan, axes) {
                        target.subscripts.iter().chain([value]).for_each(|&it| self.load(plan, it, &point));
                        self.stores.insert((target.buffer, point.element(plan, target)));
                    }
                }
                Statement::For(inner) => {
                    point.along(plan, inner.index).into_iter().for_each(|it| self.run(plan, &inner.body, it))
                }
                Statement::Let(index, value, _) => {
                    self.load(plan, *value, &point);
                    point = point.with(*index, point.value(plan, *value));
                }
                _ => panic!("no other statement is generated"),
            }
        }
    }

    fn load(&mut self, plan: &Plan, expr: Expr, point: &Point) {
        if let Node::Reduce(reduce) = plan.node(expr) {
            self.load(plan, reduce.init, point);
            return point.along(plan, reduce.index).iter().for_each(|it| self.load(plan, reduce.body, it));
        }
        self.loads.extend(plan.as_load(expr).map(|access| (access.buffer, point.element(plan, access))));
        plan.node(expr).children().into_iter().for_each(|child| self.load(plan, child, point));
    }

    fn feeds(&self, other: &Self) -> bool {
        !self.stores.is_disjoint(&other.loads)
    }

    fn conflicts_with(&self, other: &Self) -> bool {
        self.feeds(other) || other.feeds(self) || !self.stores.is_disjoint(&other.stores)
    }
}

/// Makes statements on a vector and a matrix, with subscripts that often just meet or just miss.
struct Statements<'a> {
    plan: &'a Plan,
    buffers: [Buffer; 2],
}

impl<'a> Statements<'a> {
    fn new(plan: &'a Plan) -> Self {
        Self { plan, buffers: [vec![64], vec![64, 64]].map(|shape| plan.temporary(I64, plan.sizes(&shape))) }
    }

    fn subscript(&self, random: &mut Generator) -> Expr {
        let (plan, indices) = (self.plan, self.plan.points(&random.nest));
        let (a, b, near) =
            (random.pick(&indices), random.pick(&indices), random.pick(&[0, 0, 0, 1, -1, 2, 5]));
        match random.number(0..=11) {
            0 => plan.int(near),
            1 => random.affine().simplified,
            2 => random.expr(I64, 1).simplified,
            3 | 4 => plan.combination([(a, random.pick(&[2, 3, 4, 5, -3])), (b, 1)], near),
            5 => plan.combination([(a, random.pick(&[-1, 2]))], near),
            _ => plan.offset(a, near),
        }
    }

    fn access(&self, random: &mut Generator) -> Access {
        let buffer = random.pick(&self.buffers);
        let subscripts = self.plan.buffer(buffer).shape.iter().map(|_| self.subscript(random)).collect();
        Access { buffer, subscripts }
    }

    fn store(&self, random: &mut Generator) -> Statement {
        let (plan, target) = (self.plan, self.access(random));
        let value = match random.number(0..=3) {
            0 => plan.load(target.clone()),
            1 => {
                let (index, body) = (random.open_loop(), plan.load(self.access(random)));
                random.nest.pop();
                plan.reduce(Reduce { op: Add, index, init: plan.int(0), body, regroups: true })
            }
            _ => plan.load(self.access(random)),
        };
        Kernel::store(target, value, Site::default()).into()
    }

    fn block(&self, random: &mut Generator, depth: usize) -> Block {
        let (mut block, outer) = (Block::default(), random.nest.len());
        for _ in 0..random.pick(&[1, 1, 2]) {
            if random.one_in(8) {
                let value = self.subscript(random);
                random.nest.push(self.plan.symbol(value));
                block.push(Statement::Let(random.nest[random.nest.len() - 1], value, Site::default()));
            }
            match depth > 0 && random.one_in(2) {
                true => block.push(random.in_loop(|random| self.block(random, depth - 1))),
                false => block.push(self.store(random)),
            }
        }
        random.nest.truncate(outer);
        block
    }
}

/// Opens no loop or one, and gives the points.
fn surroundings(plan: &Plan, random: &mut Generator) -> Vec<Point> {
    if random.one_in(2) {
        random.open_loop();
    }
    Point::default().across(plan, &random.nest)
}

#[test]
fn a_loop_that_carries_no_dependence_has_independent_iterations() {
    for_each_seed(0.1, |plan, random| {
        let (points, statements) = (surroundings(plan, random), Statements::new(plan));
        let whole = random.in_loop(|random| statements.block(random, 2));
        if plan.carried_dependence(whole.index, &whole.body).is_some() {
            return false;
        }
        for point in points {
            let runs: Vec<_> = point
                .along(plan, whole.index)
                .iter()
                .map(|it| Footprint::of(plan, &whole.body, it))
                .collect();
            let is_carried =
                (0..runs.len()).any(|at| runs[..at].iter().any(|it| it.conflicts_with(&runs[at])));
            assert!(!is_carried, "{point:?}, {}", random.show_block(Block::of(vec![whole.into()])));
        }
        true
    });
}

#[test]
fn blocks_that_cannot_conflict_or_feed_each_other_do_not() {
    for_each_seed(0.05, |plan, random| {
        random.open_loop();
        let (points, statements) = (surroundings(plan, random), Statements::new(plan));
        let (first, second) = (statements.block(random, 2), statements.block(random, 2));
        let (may_conflict, may_feed) =
            (plan.may_conflict(&first, &second), plan.may_change_input(&first, &second));
        let case = || random.show_block(first.clone()) + &random.show_block(second.clone());
        for point in points {
            let (a, b) = (Footprint::of(plan, &first, &point), Footprint::of(plan, &second, &point));
            assert!(may_conflict || !a.conflicts_with(&b), "they conflict at {point:?}, {}", case());
            assert!(may_feed || !a.feeds(&b), "the first feeds the second at {point:?}, {}", case());
        }
        !may_conflict
    });
}

#[test]
fn effects_name_every_buffer_that_is_touched() {
    for_each_seed(0.5, |plan, random| {
        let (index, statements) = (random.open_loop(), Statements::new(plan));
        let block = statements.block(random, 1);
        let (effects, points) = (plan.block_effects(&block), Point::default().along(plan, index));
        for footprint in points.iter().map(|point| Footprint::of(plan, &block, point)) {
            let is_named = footprint.loads.iter().all(|(buffer, _)| effects.reads.contains(buffer))
                && footprint.stores.iter().all(|(buffer, _)| effects.writes.contains(buffer));
            assert!(is_named, "{}", random.show_block(block));
        }
        !points.is_empty()
    });
}

#[test]
fn a_reach_holds_every_distance_from_the_origin() {
    for_each_seed(0.2, |plan, random| {
        let outer = random.open_loop();
        let (origin, inner) = (plan.at(outer), random.open_loop());
        let subscript = plan.add(origin, Statements::new(plan).subscript(random));
        let Some(reach) = plan.reach(subscript, origin, &|index| index == inner) else { return false };
        for point in Point::default().across(plan, &[outer, inner]) {
            let distance = point.value(plan, subscript).wrapping_sub(point.value(plan, origin));
            let is_inside = (reach.low..=reach.high).contains(&distance);
            assert!(is_inside, "{distance} is outside {reach:?}, {}", random.show(&[subscript]));
        }
        true
    });
}
