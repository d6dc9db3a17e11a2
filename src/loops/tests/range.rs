//! What range analysis says holds at every point.

use super::evaluate::Point;
use super::for_each_seed;
use crate::loops::{Access, Node};
use crate::model::Element::I64;

#[test]
fn an_interval_holds_every_value() {
    for_each_seed(0.4, |plan, random| {
        let mut points = random.open_nest();
        if random.one_in(4) {
            points = random.use_lanes(&points);
        }
        let twin = random.any_expr();
        for expr in [twin.written, twin.simplified] {
            let interval = plan.interval(expr);
            for value in points.iter().map(|point| point.value(plan, expr)) {
                let is_inside = (interval.low..=interval.high).contains(&value);
                assert!(is_inside, "{value} is outside {interval:?}, {}", random.show(&[expr]));
            }
        }
        let interval = plan.interval(twin.simplified);
        plan.element(twin.simplified).limits() != Some((interval.low, interval.high))
    });
}

#[test]
fn an_affine_sum_over_a_box_has_its_exact_interval() {
    for_each_seed(0.5, |plan, random| {
        random.nest = (0..3).map(|_| plan.axis(random.number(1..=4) as usize)).collect();
        let sum = random.affine().simplified;
        let values: Vec<_> =
            Point::default().across(plan, &random.nest).iter().map(|point| point.value(plan, sum)).collect();
        let (interval, exact) = (plan.interval(sum), values.iter().min().zip(values.iter().max()));
        let is_exact = exact == Some((&interval.low, &interval.high));
        assert!(is_exact || !plan.never_wraps(sum), "{interval:?} for {exact:?}, {}", random.show(&[sum]));
        is_exact
    });
}

#[test]
fn a_sum_that_never_wraps_has_its_exact_value() {
    for_each_seed(0.3, |plan, random| {
        let (points, depth) = (random.open_nest(), random.number(0..=2));
        let sum = random.expr(I64, depth).simplified;
        let (Node::Linear(linear), true) = (plan.node(sum), plan.never_wraps(sum)) else { return false };
        for point in points {
            let terms = linear
                .terms
                .iter()
                .map(|&(atom, times)| i128::from(point.value(plan, atom)) * i128::from(times));
            let exact = terms.fold(linear.constant.into(), i128::wrapping_add);
            assert_eq!(exact, point.value(plan, sum).into(), "{point:?}, {}", random.show(&[sum]));
        }
        true
    });
}

#[test]
fn a_proved_order_holds_at_every_point() {
    for_each_seed(0.15, |plan, random| {
        let points = random.open_nest();
        let [a, b] = [(); 2].map(|()| {
            let depth = random.number(0..=2);
            random.expr(I64, depth).simplified
        });
        // The least gap that fails somewhere is the hardest to refuse.
        let slack = |point: &Point| i128::from(point.value(plan, b)) - i128::from(point.value(plan, a));
        let Some(least) = points.iter().map(slack).min() else { return false };
        let too_wide = i64::try_from((least + 1).max(i64::MIN.into())).ok();
        let is_wrong = too_wide.is_some_and(|gap| plan.is_at_most(a, gap, b));
        assert!(!is_wrong, "the least gap is {least}, {}", random.show(&[a, b]));
        i64::try_from(least).is_ok_and(|gap| plan.is_at_most(a, gap, b))
    });
}

#[test]
fn a_span_holds_every_value_as_the_inner_indices_run() {
    for_each_seed(0.5, |plan, random| {
        let points = random.open_nest();
        let inner: Vec<_> = (0..random.number(1..=2)).map(|_| random.open_loop()).collect();
        let depth = random.number(0..=2);
        let expr = random.expr(I64, depth).simplified;
        let Some((low, high)) = plan.span(expr, &|index| inner.contains(&index)) else { return false };
        for outer in points {
            let span = outer.value(plan, low)..=outer.value(plan, high);
            for value in outer.across(plan, &inner).iter().map(|point| point.value(plan, expr)) {
                assert!(
                    span.contains(&value),
                    "{value} is outside {span:?}, {}",
                    random.show(&[expr, low, high])
                );
            }
        }
        true
    });
}

#[test]
fn no_loop_runs_more_often_than_its_capacity() {
    for_each_seed(0.9, |plan, random| {
        let (points, index) = (random.open_nest(), random.open_loop());
        let Some(capacity) = plan.index(index).capacity else { return false };
        for trips in points.iter().map(|point| point.along(plan, index).len()) {
            let is_right = trips <= capacity && plan.known_extent(index).is_none_or(|known| known == trips);
            assert!(is_right, "{trips} trips with a capacity of {capacity}, {}", random.show(&[]));
        }
        true
    });
}

#[test]
fn an_access_that_is_in_bounds_never_leaves_its_buffer() {
    for_each_seed(0.1, |plan, random| {
        let (points, size, depth) = (random.open_nest(), random.number(0..=30), random.number(0..=2));
        let subscript = random.expr(I64, depth).simplified;
        let access =
            Access { buffer: plan.temporary(I64, vec![plan.int(size)]), subscripts: vec![subscript] };
        let is_inside = points.iter().all(|point| (0..size).contains(&point.value(plan, subscript)));
        assert!(is_inside || !plan.is_in_bounds(&access), "a size of {size}, {}", random.show(&[subscript]));
        plan.is_in_bounds(&access)
    });
}
