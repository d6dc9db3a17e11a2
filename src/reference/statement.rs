//! Runs statements and calls.

use super::datum::{Datum, element_of};
use super::{Interpreter, Outcome, print};
use crate::diagnostics::{Diagnostic, Span};
use crate::model::number::Number;
use crate::model::{CALLED_HERE, Fault, Stop, Style};
use crate::sema::tree::{Block, Call, Callee, Expr, Extern, Function, Statement, StatementKind, VariableId};
use crate::{limits, stack};
use std::sync::atomic::Ordering::Relaxed;
use std::{io, sync::Arc};

/// What calls may use of the stack. The rest is for the deepest expression of the last one.
const CALL_STACK_BYTES: usize = limits::STACK_BYTES / 2;

/// How a statement ended.
#[derive(PartialEq)]
enum Flow {
    Next,
    Break,
    Continue,
    /// The results are on top of the stack.
    Return,
}

/// A recursion's calls are noted once.
#[cold]
fn called_from(mut stop: Box<Stop>, call: Span) -> Box<Stop> {
    if let Stop::Error(error) = &mut *stop
        && error.span.is_some_and(|own| own != call)
        && error.notes.iter().all(|note| note.1 != Some(call))
    {
        error.notes.push((CALLED_HERE.into(), Some(call)));
    }
    stop
}

impl Interpreter<'_> {
    /// Leaves the call's results on top of the stack.
    pub(super) fn call(&mut self, call: &Call, span: Span) -> Outcome<()> {
        match &call.callee {
            Callee::Function(function) => {
                if stack::bytes_used() + size_of_val(self.stack.as_slice()) > CALL_STACK_BYTES
                    || self.held_bytes > limits::RECURSION_BYTES
                {
                    return Err(Fault::RecursionTooDeep.at(span));
                }
                let held = self.stack[self.frame..].iter().map(Datum::own_bytes).sum::<usize>();
                let held = held.min(limits::CALL_BYTES);
                self.push_all(&call.arguments)?;
                self.held_bytes += held;
                let function = &self.program.functions[function.0];
                stack::deeper(|| self.enter(function, span))
                    .map_err(|_| Fault::RecursionTooDeep.at(span))?
                    .map_err(|stop| if span == function.span { stop } else { called_from(stop, span) })?;
                self.held_bytes -= held;
                Ok(())
            }
            Callee::Extern(function) => self.call_extern(function, &call.arguments),
        }
    }

    /// Replaces the arguments on top of the stack with the function's results.
    pub(super) fn enter(&mut self, function: &Function, span: Span) -> Outcome<()> {
        let arguments = self.stack.len() - function.parameters.len();
        let caller = std::mem::replace(&mut self.frame, self.stack.len());
        let end = self.frame + function.variables.len();
        self.stack.try_reserve(function.variables.len()).map_err(|_| Fault::RecursionTooDeep.at(span))?;
        self.stack.resize(end, Datum::Unset);
        for (position, parameter) in function.parameters.iter().enumerate() {
            self.stack.swap(arguments + position, self.frame + parameter.0);
        }
        self.block(&function.body)?;
        self.stack.drain(arguments..end);
        self.frame = caller;
        Ok(())
    }

    #[inline(never)]
    fn call_extern(&mut self, function: &Arc<Extern>, arguments: &[Expr]) -> Outcome<()> {
        let arguments = self.tensors(arguments)?;
        // The C function may print too.
        self.out.flush().map_err(unwritable)?;
        let result = self.externs[&Arc::as_ptr(function)].call(&arguments);
        self.stack.extend(result.map(Datum::from));
        Ok(())
    }

    fn push_all(&mut self, exprs: &[Expr]) -> Outcome<()> {
        for expr in exprs {
            let datum = self.evaluate(expr)?;
            self.stack.push(datum);
        }
        Ok(())
    }

    /// Every loop and call comes here.
    pub(super) fn poll(&self) -> Outcome<()> {
        match self.is_stopped.load(Relaxed) {
            true => Err(error(Diagnostic::unplaced(Fault::Interrupted.to_string()))),
            false => Ok(()),
        }
    }

    fn block(&mut self, block: &Block) -> Outcome<Flow> {
        self.poll()?;
        let mut flow = Flow::Next;
        for statement in block {
            flow = self.statement(statement)?;
            if flow != Flow::Next {
                break;
            }
        }
        // A variable that outlived its scope would make stores into what it shares copy.
        for statement in block {
            match &statement.kind {
                StatementKind::Let(variable, _) => *self.variable(*variable) = Datum::Unset,
                StatementKind::LetCall(variables, _) => {
                    variables.iter().for_each(|variable| *self.variable(*variable) = Datum::Unset);
                }
                _ => {}
            }
        }
        Ok(flow)
    }

    fn statement(&mut self, statement: &Statement) -> Outcome<Flow> {
        match &statement.kind {
            StatementKind::Let(variable, value) => *self.variable(*variable) = self.evaluate(value)?,
            StatementKind::LetCall(variables, call) => {
                let results = self.stack.len();
                self.call(call, statement.span)?;
                for (position, variable) in variables.iter().enumerate() {
                    self.stack.swap(results + position, self.frame + variable.0);
                }
                self.stack.truncate(results);
            }
            StatementKind::Assign { target, value, combine } => {
                self.assign(target, value, *combine, statement.span)?;
            }
            StatementKind::If(condition, then, otherwise) => {
                let side = if self.condition(condition)? { then } else { otherwise };
                return self.block(side);
            }
            StatementKind::While(condition, body) => return self.while_loop(condition, body),
            StatementKind::For { index, start, stop, step, body } => {
                return self.for_loop(*index, [start, stop], *step, body);
            }
            StatementKind::Break => return Ok(Flow::Break),
            StatementKind::Continue => return Ok(Flow::Continue),
            StatementKind::Return(values) => return self.push_all(values).map(|()| Flow::Return),
            StatementKind::Print(value) => self.print(value)?,
            StatementKind::Println(values) => self.println(values)?,
            StatementKind::Printf(values, styles) => self.printf(values, styles)?,
            StatementKind::Assert(condition, why) => self.assert(condition, why, statement.span)?,
            StatementKind::Exit(code) => return Err(Box::new(Stop::Exit(self.integer(code)? as u8 as i32))),
        }
        Ok(Flow::Next)
    }

    fn while_loop(&mut self, condition: &Expr, body: &Block) -> Outcome<Flow> {
        while self.condition(condition)? {
            match self.block(body)? {
                Flow::Break => break,
                Flow::Return => return Ok(Flow::Return),
                Flow::Next | Flow::Continue => {}
            }
        }
        Ok(Flow::Next)
    }

    fn for_loop(
        &mut self,
        index: VariableId,
        [start, stop]: [&Expr; 2],
        step: i64,
        body: &Block,
    ) -> Outcome<Flow> {
        let (mut value, stop) = (self.integer(start)?, self.integer(stop)?);
        while if step > 0 { value < stop } else { value > stop } {
            *self.variable(index) = Datum::Number(Number::Int(value));
            match self.block(body)? {
                Flow::Break => break,
                Flow::Return => return Ok(Flow::Return),
                Flow::Next | Flow::Continue => value = value.saturating_add(step),
            }
        }
        Ok(Flow::Next)
    }

    #[inline(never)]
    fn print(&mut self, value: &Expr) -> Outcome<()> {
        let written = match self.evaluate(value)? {
            Datum::String(text) => self.out.write_all(text.as_bytes()),
            tensor => print::print(self.out, &tensor.into_tensor(element_of(&value.ty))),
        };
        written.map_err(unwritable)
    }

    #[inline(never)]
    fn printf(&mut self, values: &[Expr], styles: &[Style]) -> Outcome<()> {
        let items: Vec<Datum> = values.iter().map(|value| self.evaluate(value)).collect::<Outcome<_>>()?;
        let written = items.into_iter().zip(styles).flat_map(|pair| match pair {
            (Datum::String(text), Style::Converted(conversion)) => conversion.pad(text.as_bytes()),
            (Datum::String(text), _) => text.as_bytes().to_vec(),
            (Datum::Number(number), &Style::Converted(conversion)) => print::converted(number, conversion),
            _ => unreachable!("each number is a scalar, and has a conversion"),
        });
        self.out.write_all(&Vec::from_iter(written)).map_err(unwritable)
    }

    #[inline(never)]
    fn println(&mut self, values: &[Expr]) -> Outcome<()> {
        let items: Vec<Datum> = values.iter().map(|value| self.evaluate(value)).collect::<Outcome<_>>()?;
        let write_line = || {
            for (position, (item, value)) in items.into_iter().zip(values).enumerate() {
                if position > 0 {
                    self.out.write_all(b" ")?;
                }
                match item {
                    Datum::String(text) => self.out.write_all(text.as_bytes())?,
                    tensor => print::print_item(self.out, &tensor.into_tensor(element_of(&value.ty)))?,
                }
            }
            self.out.write_all(b"\n")
        };
        write_line().map_err(unwritable)
    }

    #[inline(never)]
    fn assert(&mut self, condition: &Expr, why: &Expr, span: Span) -> Outcome<()> {
        match (self.condition(condition)?, self.evaluate(why)?) {
            (true, _) => Ok(()),
            (false, Datum::String(why)) => {
                Err(error(Diagnostic::at(span, format!("assertion failed: {why}"))))
            }
            _ => unreachable!("an assertion's reason is a string"),
        }
    }
}

fn error(diagnostic: Diagnostic) -> Box<Stop> {
    Box::new(Stop::Error(diagnostic))
}

fn unwritable(cause: io::Error) -> Box<Stop> {
    error(Diagnostic::unplaced(format!("cannot write the program's output: {cause}")))
}
