//! The paths that control can take through a function, and what a tensor holds along them.
//!
//! An early `return` only clears flags, and the statements after it test them. So each step is visited
//! once for each state of the flags, and a path that no run could take is not in the graph.

use super::steps::{Next, Step, WholeCopy, flatten};
use crate::loops::{Buffer, Expr, Function, Map, Node, Op, Plan, Set};
use crate::model::Elementwise::{And, Or};

/// A step that is reached in more states than this takes the rest as one, of which nothing is known.
const MOST_STATES: usize = 16;
/// How far into a condition its flags are looked for.
const CONDITION_DEPTH: usize = 6;

/// The flags whose values are known, in order.
type State = Vec<(Buffer, bool)>;

pub struct Flow<'a> {
    pub steps: Vec<Step<'a>>,
    /// How many blocks stand around each local's declaration.
    pub levels: Map<Buffer, usize>,
    /// The first is the function's start.
    points: Vec<Point>,
    readers: Map<Buffer, Vec<usize>>,
}

/// A step in one state of the flags.
#[derive(Default)]
struct Point {
    step: usize,
    before: Vec<usize>,
    after: Vec<usize>,
}

/// What can become of the contents that a parameter arrives with.
#[derive(Default)]
pub struct Fate {
    /// The buffers that may hold some of them when the function returns.
    pub holders: Set<Buffer>,
    /// Whether a part of them may be overwritten while the rest is kept.
    pub is_updated: bool,
}

impl<'a> Flow<'a> {
    pub fn of(plan: &Plan, function: &'a Function) -> Self {
        let (steps, levels) = flatten(plan, function);
        let (mut points, mut readers) = (vec![Point::default()], Map::<_, Vec<_>>::default());
        let mut states = vec![Vec::<(State, usize)>::new(); steps.len()];
        let mut pending = vec![(0, State::new())];
        while let Some((point, state)) = pending.pop() {
            let position = points[point].step;
            steps[position].reads.iter().for_each(|&buffer| readers.entry(buffer).or_default().push(point));
            let (mut state, successors) = advance(plan, &steps[position], position, state);
            for step in successors.into_iter().flatten() {
                let seen = &mut states[step];
                let own = std::mem::take(&mut state);
                let mut entering = own.clone();
                entering.retain(|(flag, _)| !steps[step].expired.contains(flag));
                if seen.len() >= MOST_STATES && seen.iter().all(|known| known.0 != entering) {
                    entering.clear();
                }
                let next = seen.iter().find(|known| known.0 == entering).map(|known| known.1);
                let next = next.unwrap_or_else(|| {
                    seen.push((entering.clone(), points.len()));
                    pending.push((points.len(), entering));
                    points.push(Point { step, ..Point::default() });
                    points.len() - 1
                });
                points[point].after.push(next);
                points[next].before.push(point);
                state = own;
            }
        }
        Self { steps, levels, points, readers }
    }

    /// Calls `visit` on each step after which the buffer's contents may yet be read, perhaps repeatedly.
    pub fn while_needed(&self, buffer: Buffer, mut visit: impl FnMut(usize)) {
        let (mut pending, mut seen) =
            (self.readers.get(&buffer).cloned().unwrap_or_default(), Set::default());
        while let Some(point) = pending.pop() {
            for &earlier in self.points[point].before.iter().filter(|&&earlier| seen.insert(earlier)) {
                let step = self.points[earlier].step;
                visit(step);
                if !self.steps[step].resets.contains(&buffer) {
                    pending.push(earlier);
                }
            }
        }
    }

    /// Follows a parameter's contents from the start, and into whole copies of them if `through_copies`.
    pub fn fate(&self, parameter: Buffer, through_copies: bool) -> Fate {
        let (mut fate, mut pending, mut seen) = (Fate::default(), vec![(0, parameter)], Set::default());
        while let Some((point, buffer)) = pending.pop() {
            let (point, step) = (&self.points[point], &self.steps[self.points[point].step]);
            if step.expired.contains(&buffer) {
                continue;
            }
            if matches!(step.next, Next::Return) {
                fate.holders.insert(buffer);
            }
            let kept = Some(buffer).filter(|buffer| !step.resets.contains(buffer));
            fate.is_updated |= kept.is_some() && step.writes.contains(&buffer);
            let copy = step.copy.filter(|copy| through_copies && copy.source == buffer);
            for holder in kept.into_iter().chain(copy.map(|WholeCopy { target, .. }| target)) {
                pending.extend(point.after.iter().map(|&next| (next, holder)).filter(|&it| seen.insert(it)));
            }
        }
        fate
    }
}

/// The flags after a step, and the steps that may come next.
fn advance(plan: &Plan, step: &Step, position: usize, mut state: State) -> (State, [Option<usize>; 2]) {
    for &(flag, value) in &step.flags {
        let known = value.and_then(|value| truth(plan, value, &state, CONDITION_DEPTH));
        state.retain(|entry| entry.0 != flag);
        state.extend(known.map(|known| (flag, known)));
        state.sort_unstable();
    }
    let successors = match step.next {
        Next::Following => [Some(position + 1), None],
        Next::Jump(target) => [Some(target), None],
        Next::Return => [None, None],
        Next::Fork(condition, otherwise) => {
            let holds = condition.and_then(|condition| truth(plan, condition, &state, CONDITION_DEPTH));
            [(holds != Some(false)).then_some(position + 1), (holds != Some(true)).then_some(otherwise)]
        }
    };
    (state, successors)
}

/// A bool's value, if the flags decide it.
fn truth(plan: &Plan, condition: Expr, state: &State, depth: usize) -> Option<bool> {
    let inner = |&operand: &Expr| truth(plan, operand, state, depth.checked_sub(1)?);
    match plan.node(condition) {
        Node::Integer(_, value) => Some(*value != 0),
        Node::Load(access) => state.iter().find(|entry| entry.0 == access.buffer).map(|entry| entry.1),
        Node::Apply(Op::Map(op @ (And | Or)), operands) => {
            let (sides, decisive) = ([inner(&operands[0]), inner(&operands[1])], *op == Or);
            if sides.contains(&Some(decisive)) { Some(decisive) } else { sides[0].and(sides[1]) }
        }
        _ => None,
    }
}
