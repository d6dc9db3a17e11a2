//! Says of each copy that is left why it is needed.

use super::clashes::{self, Clash};
use super::flow::Flow;
use super::steps::{Step, WholeCopy};
use crate::loops::{Argument, Buffer, Function, Kernel, Map, Plan, Site, Statement, Storage};

/// The text, in which `{line}` stands for the site's.
type Reason = (&'static str, Option<Site>);

pub fn note_copies(plan: &Plan, function: &Function) {
    let mut has_copies = false;
    function.body.walk(&mut |statement| has_copies |= as_copy(plan, statement).is_some());
    if !has_copies {
        return;
    }
    let flow = Flow::of(plan, function);
    let pairs = flow.steps.iter().filter_map(|step| step.copy).map(|copy| (copy.target, copy.source));
    let mut judge = Judge {
        plan,
        function,
        flow: &flow,
        clashes: Map::default(),
        writers: Map::default(),
        passed: Map::default(),
    };
    for clash in clashes::find(plan, &flow, &super::families(pairs)).all {
        judge.clashes.entry(unordered(clash.written, clash.needed)).or_default().push(clash);
    }
    flow.steps.iter().enumerate().for_each(|(position, step)| judge.index(position, step));
    for (position, step) in flow.steps.iter().enumerate() {
        let Some((kernel, source)) = step.statement.and_then(|it| as_copy(plan, it.0)) else { continue };
        let (reason, cause) = judge.reason(position, kernel, source);
        let is_exact = kernel.axes.iter().all(|&axis| plan.known_extent(axis).is_some());
        let count = plan.volume(&kernel.axes).min(plan.count(kernel.target.buffer) as f64);
        let bytes = count * plan.element(kernel.value).bytes() as f64;
        let remark = match plan.is_fixed(kernel.target.buffer)
            && kernel.axes.iter().all(|&axis| plan.capacity(axis).is_some())
        {
            true => format!("copies {}{bytes} bytes: {reason}", if is_exact { "" } else { "up to " }),
            false => format!("copies an array of a run-time size: {reason}"),
        };
        plan.notes.add_with_cause(kernel.site(), remark, cause);
    }
}

/// A kernel that only moves elements, each once, and the tensor that they come from.
fn as_copy<'a>(plan: &Plan, statement: &'a Statement) -> Option<(&'a Kernel, Buffer)> {
    let kernel = statement.as_kernel().filter(|kernel| !kernel.axes.is_empty())?;
    let source = plan.as_load(kernel.value)?;
    let is_plain = kernel.axes.iter().all(|&axis| plan.depends_on(kernel.value, axis))
        && !source.subscripts.iter().any(|&subscript| plan.has_loads(subscript));
    is_plain.then_some((kernel, source.buffer))
}

fn unordered(a: Buffer, b: Buffer) -> (Buffer, Buffer) {
    (a.min(b), a.max(b))
}

struct Judge<'a> {
    plan: &'a Plan,
    function: &'a Function,
    flow: &'a Flow<'a>,
    clashes: Map<(Buffer, Buffer), Vec<Clash>>,
    /// The steps that write each tensor.
    writers: Map<Buffer, Vec<usize>>,
    /// A step that prints each tensor, or gives it to a function.
    passed: Map<Buffer, usize>,
}

impl Judge<'_> {
    fn index(&mut self, position: usize, step: &Step) {
        step.writes.iter().for_each(|&buffer| self.writers.entry(buffer).or_default().push(position));
        let arguments = match step.statement {
            Some((Statement::Call(call), _)) => &call.arguments[..],
            Some((Statement::Print { value, .. }, _)) => std::slice::from_ref(value),
            _ => &[],
        };
        for argument in arguments {
            if let Argument::Tensor(buffer) = *argument {
                self.passed.entry(buffer).or_insert(position);
            }
        }
    }

    fn statement(&self, step: usize) -> Option<&Statement> {
        Some(self.flow.steps[step].statement?.0)
    }

    fn site(&self, step: usize) -> Option<Site> {
        self.statement(step)?.site()
    }

    fn reason(&self, step: usize, kernel: &Kernel, source: Buffer) -> Reason {
        let (target, Function { parameters, results, .. }) = (kernel.target.buffer, self.function);
        let writers = |buffer| self.writers.get(&buffer).map_or(&[][..], Vec::as_slice);
        let change = writers(target).iter().find(|&&other| other > step).and_then(|&other| self.site(other));
        let is_staged = matches!(writers(source), &[writer] if writer + 1 == step
            && self.statement(writer).is_some_and(|it| it.as_kernel().is_some())
            && self.flow.steps[writer].reads.contains(&target));
        let is_borrowed = parameters.contains(&source) && !results.contains(&source);
        let copy = self.flow.steps[step].copy;
        match () {
            () if is_staged => ("the new elements are made from old ones that they would overwrite", None),
            () if !kernel.fills_target(self.plan) => ("its elements become a part of another array", None),
            () if copy.is_none() => match self.passed.get(&target) {
                Some(&user) => ("{line} needs these elements as an array of their own", self.site(user)),
                None => ("a slice or a rearrangement is kept as an array of its own", None),
            },
            () if matches!(self.plan.buffer(source).storage, Storage::Global(_)) => match change {
                Some(_) => ("{line} changes the copy, and the original is a constant", change),
                None => ("the original is a constant", None),
            },
            () if is_borrowed => match change {
                Some(_) => ("{line} changes the copy, and the caller keeps the original", change),
                None => ("the caller keeps the original", None),
            },
            () => copy.and_then(|copy| self.clash(step, copy)).unwrap_or(match () {
                () if results.contains(&target) => ("a result must end up in the caller's memory", None),
                () if results.contains(&source) => ("the caller's memory holds only the result", None),
                () => ("the two are kept apart, for a debugger or by a skipped step", None),
            }),
        }
    }

    /// The write that keeps the two apart: the first after the copy, if there is one.
    fn clash(&self, step: usize, WholeCopy { target, source }: WholeCopy) -> Option<Reason> {
        let is_between = |copy: WholeCopy| [target, source].contains(&copy.source);
        let clashes = self.clashes.get(&unordered(target, source))?.iter();
        let clashes = clashes.filter(|clash| !self.flow.steps[clash.step].copy.is_some_and(is_between));
        let clash = clashes.min_by_key(|clash| (clash.step < step, clash.step))?;
        let text = match self.flow.steps[clash.step].reads.contains(&clash.needed) {
            true if matches!(self.statement(clash.step), Some(Statement::Call(_))) => {
                "the call on {line} reads one of the two while it writes the other"
            }
            _ if clash.written == target && self.flow.steps[clash.step].copy.is_some() => {
                "{line} gives the same variable another array, and the original is still needed"
            }
            _ if clash.step < step && clash.written == source => {
                "{line} makes the new value while the old one is still needed"
            }
            _ if clash.written == target => "{line} changes the copy while the original is still needed",
            _ => "{line} changes the original while the copy is still needed",
        };
        Some((text, self.site(clash.step)))
    }
}
