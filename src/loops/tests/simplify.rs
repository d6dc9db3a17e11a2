//! A simplified expression has the value of the one that was written.

use super::for_each_seed;
use super::generate::Twin;
use crate::loops::Access;
use crate::model::Element::I64;

#[test]
fn simplifying_keeps_the_type_and_the_value() {
    for_each_seed(0.9, |plan, random| {
        let points = random.open_nest();
        let Twin { written, simplified } = random.any_expr();
        let case = || random.show(&[written, simplified]);
        assert_eq!(plan.element(written), plan.element(simplified), "{}", case());
        for point in points {
            assert_eq!(point.value(plan, written), point.value(plan, simplified), "{point:?}, {}", case());
        }
        written != simplified
    });
}

#[test]
fn substituting_an_index_is_evaluating_at_its_new_value() {
    for_each_seed(0.4, |plan, random| {
        let points = random.open_nest();
        let (size, index) = (random.number(1..=12), random.affine().simplified);
        // What is known of an index holds only within its range.
        let (axis, value) = (plan.axis(size as usize), plan.modulo(index, size));
        random.nest.push(axis);
        let old = random.any_expr().simplified;
        let new = plan.substitute(old, [(axis, value)]);
        for point in points {
            let expected = point.with(axis, point.value(plan, value)).value(plan, old);
            assert_eq!(point.value(plan, new), expected, "{point:?}, {}", random.show(&[old, value, new]));
        }
        new != old
    });
}

#[test]
fn a_reshape_keeps_each_elements_position() {
    for_each_seed(0.2, |plan, random| {
        let sizes = [(); 4].map(|()| random.number(1..=4) as usize);
        let [a, b, c, d] = sizes;
        random.nest = sizes.iter().map(|&size| plan.axis(size)).collect();
        let shape = random.pick(&[[a * b, c, d], [d, b * c, a], [a, 1, b * c * d], [c, a * d, b]]);
        let position = plan.flatten(&plan.points(&random.nest), &plan.sizes(&sizes));
        let subscripts = plan.unflatten(position, &shape);
        let access = Access { buffer: plan.temporary(I64, plan.sizes(&shape)), subscripts };
        let case = || random.show(&[plan.load(access.clone()), plan.address(&access)]);
        for (expected, point) in
            super::evaluate::Point::default().across(plan, &random.nest).iter().enumerate()
        {
            let place = [expected / shape[2] / shape[1], expected / shape[2] % shape[1], expected % shape[2]];
            assert_eq!(point.element(plan, &access), place.map(|it| it as i64), "{}", case());
            assert_eq!(point.value(plan, plan.address(&access)), expected as i64, "{}", case());
        }
        plan.address(&access) == position
    });
}

#[test]
fn pieces_cover_a_length_and_no_more() {
    for_each_seed(0.9, |plan, random| {
        let points = random.open_nest();
        let (length, size) = (random.affine().simplified, random.number(1..=12));
        let pieces = plan.pieces(length, size as usize);
        // A length within one piece of the greatest integer is cut short.
        for point in points.iter().filter(|point| point.value(plan, length) <= i64::MAX - size) {
            let expected = (point.value(plan, length) + size - 1).div_euclid(size);
            assert_eq!(point.value(plan, pieces), expected, "{point:?}, {}", random.show(&[length, pieces]));
        }
        !points.is_empty() || pieces != length
    });
}

#[test]
fn a_slope_is_the_difference_between_neighbours() {
    for_each_seed(0.3, |plan, random| {
        let points = random.open_nest();
        let (index, depth) = (random.open_loop(), random.number(0..=2));
        let expr = random.expr(I64, depth).simplified;
        let Some(slope) = plan.slope(expr, index) else { return false };
        for point in points {
            let values: Vec<_> = point.along(plan, index).iter().map(|it| it.value(plan, expr)).collect();
            let is_constant = values.windows(2).all(|pair| pair[1].wrapping_sub(pair[0]) == slope);
            assert!(is_constant, "{slope} for {values:?}, {}", random.show(&[expr]));
        }
        true
    });
}

#[test]
fn a_ramp_gives_every_lane() {
    for_each_seed(0.3, |plan, random| {
        let points = random.open_nest();
        let (points, depth) = (random.use_lanes(&points), random.number(0..=2));
        let Twin { written, simplified } = random.expr(I64, depth);
        let Some((first, step)) = plan.as_ramp(simplified) else { return false };
        for point in points {
            let lane = point.value(plan, first).wrapping_add(step.wrapping_mul(point.lane));
            assert_eq!(lane, point.value(plan, written), "{point:?}, {}", random.show(&[written, first]));
        }
        true
    });
}
