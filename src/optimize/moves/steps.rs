//! A function as a flat list of steps, each with what it does to tensors and to flags.

use crate::loops::{Argument, Block, Buffer, Expr, Function, Map, Plan, Statement};
use crate::model::Element;

#[derive(Default)]
pub struct Step<'a> {
    /// The statement that starts here, and how many start before it. A block's end has none.
    pub statement: Option<(&'a Statement, usize)>,
    /// How many loops stand around it.
    pub depth: usize,
    pub reads: Vec<Buffer>,
    pub writes: Vec<Buffer>,
    /// The tensors of whose earlier contents nothing is left after it.
    pub resets: Vec<Buffer>,
    /// The locals that were last used by the statement before it.
    pub expired: Vec<Buffer>,
    pub copy: Option<WholeCopy>,
    /// The bool registers that it sets, each with its value unless a call gives that.
    pub flags: Vec<(Buffer, Option<Expr>)>,
    pub next: Next,
}

#[derive(Clone, Copy, Default)]
pub enum Next {
    #[default]
    Following,
    Jump(usize),
    /// The following step if the condition holds, and else this one. A counted loop has no condition.
    Fork(Option<Expr>, usize),
    Return,
}

#[derive(Clone, Copy)]
pub struct WholeCopy {
    pub target: Buffer,
    pub source: Buffer,
}

pub fn whole_copy(plan: &Plan, statement: &Statement) -> Option<WholeCopy> {
    let kernel = statement.as_kernel().filter(|kernel| !kernel.target.subscripts.is_empty())?;
    Some(WholeCopy { target: kernel.target.buffer, source: kernel.copied_buffer(plan)? })
}

/// The steps, of which the last returns, and how many blocks stand around each local's declaration.
pub fn flatten<'a>(plan: &Plan, function: &'a Function) -> (Vec<Step<'a>>, Map<Buffer, usize>) {
    let mut flattener = Flattener {
        plan,
        steps: Vec::new(),
        spans: Map::default(),
        levels: Map::default(),
        statements: 0,
        level: 0,
        depth: 0,
    };
    let fresh = function.results.iter().filter(|result| !function.parameters.contains(result));
    let end = flattener.block(&function.body, &Vec::from_iter(fresh.copied()));
    let exit = &mut flattener.steps[end];
    exit.reads.extend(function.results.iter().filter(|&&result| !plan.buffer(result).is_register()));
    exit.next = Next::Return;
    (flattener.steps, flattener.levels)
}

struct Flattener<'a, 'p> {
    plan: &'p Plan,
    steps: Vec<Step<'a>>,
    /// The first and the last step that use each buffer.
    spans: Map<Buffer, (usize, usize)>,
    levels: Map<Buffer, usize>,
    statements: usize,
    level: usize,
    depth: usize,
}

impl<'a> Flattener<'a, '_> {
    fn push(&mut self) -> usize {
        self.steps.push(Step { depth: self.depth, ..Step::default() });
        self.steps.len() - 1
    }

    /// Gives the step at the block's end. `results` start empty, as its locals do, but outlive it.
    fn block(&mut self, block: &'a Block, results: &[Buffer]) -> usize {
        self.level += 1;
        let mut starts: Vec<_> = block.statements.iter().map(|statement| self.statement(statement)).collect();
        let end = self.push();
        starts.push(end);
        for (position, &buffer) in block.locals.iter().chain(results).enumerate() {
            let Some((first, last)) = self.spans.remove(&buffer).filter(|span| span.0 >= starts[0]) else {
                continue;
            };
            let after = |step| starts.partition_point(|&start| start <= step);
            self.steps[starts[after(first) - 1]].resets.push(buffer);
            if position < block.locals.len() {
                self.steps[starts[after(last)]].expired.push(buffer);
                self.levels.insert(buffer, self.level);
            }
        }
        self.level -= 1;
        end
    }

    /// Gives the statement's first step.
    fn statement(&mut self, statement: &'a Statement) -> usize {
        let (plan, start) = (self.plan, self.push());
        self.steps[start].statement = Some((statement, self.statements));
        self.statements += 1;
        if !matches!(statement, Statement::While { .. }) {
            statement.exprs().into_iter().for_each(|expr| self.load(start, expr));
        }
        match statement {
            Statement::Kernel(kernel) => {
                let target = kernel.target.buffer;
                self.write(start, target, Some(kernel.value));
                if !plan.buffer(target).is_register() && kernel.fills_target(plan) {
                    self.steps[start].resets.push(target);
                    self.steps[start].copy = whole_copy(plan, statement);
                }
            }
            Statement::Call(call) => {
                for argument in &call.arguments {
                    if let Argument::Tensor(buffer) = *argument {
                        self.read(start, buffer);
                    }
                }
                call.results.iter().for_each(|&result| self.write(start, result, None));
                let Step { reads, writes, resets, .. } = &mut self.steps[start];
                resets.extend(writes.iter().filter(|result| !reads.contains(result)));
            }
            Statement::Swap(a, b) => [*a, *b].into_iter().for_each(|buffer| self.update(start, buffer)),
            Statement::Name { buffer, .. } => self.update(start, *buffer),
            Statement::Print { value: Argument::Tensor(buffer), .. } => self.read(start, *buffer),
            Statement::If { condition, yes, no, .. } => {
                let middle = self.block(yes, &[]);
                let end = self.block(no, &[]);
                self.steps[start].next = Next::Fork(Some(*condition), middle + 1);
                self.steps[middle].next = Next::Jump(end + 1);
            }
            Statement::For(inner) => {
                self.depth += 1;
                let end = self.block(&inner.body, &[]);
                self.depth -= 1;
                self.steps[end].next = Next::Fork(None, start + 1);
                if plan.known_extent(inner.index).is_none_or(|trips| trips == 0) {
                    self.steps[start].next = Next::Fork(None, end + 1);
                }
            }
            Statement::While { head, condition, body, .. } => {
                self.depth += 1;
                let test = self.block(head, &[]);
                self.load(test, *condition);
                let end = self.block(body, &[]);
                self.depth -= 1;
                self.steps[test].next = Next::Fork(Some(*condition), end + 1);
                self.steps[end].next = Next::Jump(start + 1);
            }
            _ => {}
        }
        start
    }

    fn touch(&mut self, step: usize, buffer: Buffer) {
        self.spans.entry(buffer).or_insert((step, step)).1 = step;
    }

    fn load(&mut self, step: usize, expr: Expr) {
        self.plan.loaded(expr).for_each(|access| self.read(step, access.buffer));
    }

    fn read(&mut self, step: usize, buffer: Buffer) {
        self.touch(step, buffer);
        if !self.plan.buffer(buffer).is_register() && !self.steps[step].reads.contains(&buffer) {
            self.steps[step].reads.push(buffer);
        }
    }

    fn write(&mut self, step: usize, buffer: Buffer, value: Option<Expr>) {
        self.touch(step, buffer);
        let info = self.plan.buffer(buffer);
        if !info.is_register() {
            self.steps[step].writes.push(buffer);
        } else if info.element == Element::Bool {
            self.steps[step].flags.push((buffer, value));
        }
    }

    fn update(&mut self, step: usize, buffer: Buffer) {
        self.read(step, buffer);
        self.write(step, buffer, None);
    }
}
