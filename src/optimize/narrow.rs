//! Does integer arithmetic in fewer bits where its range allows, so that a vector holds more of it.
//!
//! ```text
//! i64(p[i]) + i64(p[i + 1]), for p of u8      =>      i64(i16(p[i]) + i16(p[i + 1]))
//! ```
//!
//! A temporary's range is found too, and it is stored in the narrower type.

use crate::loops::{
    Access, Block, Buffer, BufferInfo, Expr, Function, Map, Node, Op, Plan, Reduce, Statement, Uses,
};
use crate::model::Element;
use crate::model::Elementwise::*;

pub fn narrow_integers(plan: &Plan, function: &mut Function) {
    function.body.change_blocks(&mut |block| narrow_in(plan, block));
}

fn narrow_in(plan: &Plan, block: &mut Block) {
    let (uses, mut renamed) = (Uses::of(plan, block), Map::<Buffer, Buffer>::default());
    for (position, statement) in block.statements.iter_mut().enumerate() {
        if uses.at(position).reads.iter().any(|buffer| renamed.contains_key(buffer)) {
            plan.transform_statement(statement, &mut |expr| {
                let read = plan.as_load(expr).and_then(|old| Some((old, *renamed.get(&old.buffer)?)));
                let load = read.map(|(old, buffer)| plan.load(Access { buffer, ..old.clone() }));
                load.map_or(expr, |load| plan.cast(load, plan.element(expr)))
            });
        }
        let Statement::Kernel(kernel) = statement else { continue };
        if kernel.axes.is_empty() {
            continue;
        }
        kernel.value = plan.transform(kernel.value, &mut Map::default(), &mut |it| {
            narrowed(plan, it).or_else(|| narrow_quotient(plan, it)).unwrap_or(it)
        });
        let (old, values) = (kernel.target.buffer, kernel.value);
        if uses.is_defined_at(old, position)
            && !uses.is_used_whole(old)
            && kernel.fills_target(plan)
            && let Some(element) = least_type(plan, &[values])
        {
            kernel.value = plan.cast(values, element);
            let info =
                BufferInfo { element, values: Some(plan.interval(values)), ..plan.buffer(old).clone() };
            kernel.target.buffer = plan.add_buffer(info);
            renamed.insert(old, kernel.target.buffer);
        }
    }
    block.locals.iter_mut().for_each(|local| *local = renamed.get(local).copied().unwrap_or(*local));
}

/// The narrowest type of 16 or 32 bits that holds all of these, if it is no wider than the first's own.
fn least_type(plan: &Plan, values: &[Expr]) -> Option<Element> {
    let own = plan.element(values[0]);
    let holds = |element: &Element| {
        let fits = |&value: &Expr| {
            let known = plan.interval(value);
            element.limits().is_some_and(|(least, greatest)| least <= known.low && known.high <= greatest)
        };
        element.bytes() <= own.bytes() && values.iter().all(fits)
    };
    [Element::I16, Element::I32]
        .into_iter()
        .find(holds)
        .filter(|_| !own.is_float() && plan.has_loads(values[0]))
}

/// The same operation in a narrower type, if its operands were only just widened.
fn narrowed(plan: &Plan, expr: Expr) -> Option<Expr> {
    let node = plan.node(expr);
    let operands = match node {
        Node::Linear(_) | Node::Reduce(Reduce { op: Add, .. }) => node.children(),
        Node::Apply(Op::Map(Where), operands) => operands[1..].to_vec(),
        Node::Apply(Op::Map(FloorDiv | Mod | Shr), operands) => {
            plan.as_int(operands[1]).filter(|&by| by > 0).map(|_| operands.clone())?
        }
        Node::Apply(
            Op::Map(Add | Sub | Mul | Abs | Minimum | Maximum | And | Eq | Ne | Lt | Le | Gt | Ge),
            operands,
        ) => operands.clone(),
        _ => return None,
    };
    let (&loaded, is_comparison) =
        (operands.iter().find(|&&it| plan.has_loads(it))?, plan.element(expr) == Element::Bool);
    let to = least_type(plan, &[&[loaded, expr], &operands[..]].concat())?;
    let is_widened = |&operand: &Expr| match plan.node(operand) {
        Node::Apply(Op::Cast(_), from) => {
            !plan.element(from[0]).is_float() && plan.element(from[0]).bytes() <= to.bytes()
        }
        _ => plan.as_int(operand).is_some(),
    };
    if to == plan.element(loaded) || !operands.iter().all(is_widened) {
        return None;
    }
    let short: Vec<_> = operands.iter().map(|&operand| plan.cast(operand, to)).collect();
    let result = match node {
        Node::Linear(linear) => {
            let terms =
                short.iter().zip(&linear.terms).map(|(&atom, term)| plan.mul(atom, plan.integer(to, term.1)));
            terms.fold(plan.integer(to, linear.constant), |sum, term| plan.add(sum, term))
        }
        Node::Reduce(reduce) => plan.reduce(Reduce { init: short[0], body: short[1], ..*reduce }),
        Node::Apply(Op::Map(Where), old) => plan.select(old[0], short[0], short[1]),
        Node::Apply(op, _) => plan.apply(*op, &short),
        _ => return None,
    };
    Some(if is_comparison { result } else { plan.cast(result, plan.element(expr)) })
}

/// A quotient of a sum that needs all 16 bits. The signed type may wrap on the way, as its bits stay right.
fn narrow_quotient(plan: &Plan, expr: Expr) -> Option<Expr> {
    let (sum, divisor) = match plan.node(expr) {
        Node::Apply(Op::Map(Shr), operands) => {
            (operands[0], 1 << plan.as_int(operands[1]).filter(|it| (0..16).contains(it))?)
        }
        Node::Apply(Op::Map(FloorDiv), operands) => (operands[0], plan.as_int(operands[1])?),
        _ => return None,
    };
    let (known, most) = (plan.interval(sum), i64::from(u16::MAX));
    let fits = plan.element(sum).bytes() > 2
        && !plan.element(sum).is_float()
        && known.low >= 0
        && known.high <= most;
    (fits && (2..=most).contains(&divisor) && plan.has_loads(sum)).then_some(())?;
    let short = |value| plan.integer(Element::I16, value);
    let quotient =
        plan.apply(Op::UnsignedQuotient, &[low_half(plan, sum, &mut Map::default())?, short(divisor)]);
    // The mask changes nothing, but tells the range.
    Some(plan.cast(plan.binary(And, quotient, short(most >> divisor.ilog2())), plan.element(expr)))
}

/// The last 16 bits of sums and products of narrow numbers.
fn low_half(plan: &Plan, expr: Expr, done: &mut Map<Expr, Expr>) -> Option<Expr> {
    if let Some(&half) = done.get(&expr) {
        return Some(half);
    }
    let constant = |value| plan.integer(Element::I16, value);
    let half = match plan.node(expr) {
        _ if plan.as_int(expr).is_some() => constant(plan.as_int(expr)?),
        Node::Apply(Op::Cast(_), from) if !plan.element(from[0]).is_float() => {
            match plan.element(from[0]).bytes() {
                ..=2 => plan.cast(from[0], Element::I16),
                _ => low_half(plan, from[0], done)?,
            }
        }
        Node::Apply(Op::Map(op @ (Add | Sub | Mul)), sides) => {
            plan.binary(*op, low_half(plan, sides[0], done)?, low_half(plan, sides[1], done)?)
        }
        Node::Linear(linear) => {
            linear.terms.iter().try_fold(constant(linear.constant), |sum, &(atom, factor)| {
                Some(plan.add(sum, plan.mul(low_half(plan, atom, done)?, constant(factor))))
            })?
        }
        _ => return None,
    };
    done.insert(expr, half);
    Some(half)
}
