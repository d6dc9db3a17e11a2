//! Prints the typed tree, in a notation close to Toy's own.
//!
//! A function or a variable is shown as its name and its number, as in `x#2`. Every operation is a
//! call followed by its type, so the conversions that sema has inserted stand out as `cast(…)`.

use super::operand::describe;
use super::tree::{
    Block, Call, Callee, Expr, ExprKind, Function, Position, Program, StatementKind, VariableId,
};
use crate::diagnostics::{Place, Sources};
use crate::model::Style;
use crate::model::Type;
use crate::model::tensor::with_array;

/// A constant shows no more elements than this.
const MOST_ELEMENTS: usize = 8;
/// Indentation stops growing here, so that the dump of a long `else if` chain stays linear in size.
const MOST_LEVELS: usize = 60;

pub fn dump(program: &Program, sources: &Sources) -> String {
    let mut text = String::new();
    for (number, function) in program.functions.iter().enumerate() {
        let mut printer = Printer { program, function, text: &mut text };
        let Place { file, line, column } = sources.place(function.span);
        let role = if number == program.entry.0 { "entry, " } else { "" };
        printer.write(format!("# {role}{file}:{line}:{column}\ndef {}#{number}(", function.name));
        printer.list(&function.parameters, |printer, &parameter| printer.declaration(parameter));
        printer.write(if function.results.is_empty() { ")" } else { ") -> " });
        printer.list(&function.results, |printer, ty| printer.write(describe(ty)));
        printer.block(&function.body, 0);
        printer.write("\n");
    }
    text
}

struct Printer<'a> {
    program: &'a Program,
    function: &'a Function,
    text: &'a mut String,
}

impl Printer<'_> {
    fn write(&mut self, text: impl AsRef<str>) {
        self.text.push_str(text.as_ref());
    }

    fn list<T>(&mut self, items: impl IntoIterator<Item = T>, mut each: impl FnMut(&mut Self, T)) {
        for (position, item) in items.into_iter().enumerate() {
            self.write(if position == 0 { "" } else { ", " });
            each(self, item);
        }
    }

    fn name(&self, id: VariableId) -> String {
        format!("{}#{}", self.function.variables[id.0].name.as_deref().unwrap_or("_"), id.0)
    }

    fn declaration(&mut self, id: VariableId) {
        let variable = &self.function.variables[id.0];
        let mutable = if variable.assigned { "mut " } else { "" };
        self.write(format!("{mutable}{}: {}", self.name(id), describe(&variable.ty)));
    }

    fn indent(&mut self, level: usize) {
        self.write("  ".repeat(level.min(MOST_LEVELS)));
    }

    fn block(&mut self, block: &Block, level: usize) {
        self.write(" {\n");
        for statement in block {
            self.indent(level + 1);
            self.statement(&statement.kind, level + 1);
            self.write("\n");
        }
        self.indent(level);
        self.write("}");
    }

    fn after(&mut self, text: impl AsRef<str>, expr: &Expr) {
        self.write(text);
        self.expr(expr);
    }

    fn statement(&mut self, statement: &StatementKind, level: usize) {
        match statement {
            StatementKind::Let(id, value) => {
                self.write("var ");
                self.declaration(*id);
                self.after(" = ", value);
            }
            StatementKind::LetCall(ids, call) => {
                if !ids.is_empty() {
                    self.write("var ");
                    self.list(ids, |printer, &id| printer.declaration(id));
                    self.write(" = ");
                }
                self.call(call);
            }
            StatementKind::Assign { target, value, combine } => {
                self.expr(target);
                self.after(format!(" {}= ", combine.map_or("", |op| op.name())), value);
            }
            StatementKind::If(condition, then, otherwise) => {
                self.after("if ", condition);
                self.block(then, level);
                if !otherwise.is_empty() {
                    self.write(" else");
                    self.block(otherwise, level);
                }
            }
            StatementKind::While(condition, body) => {
                self.after("while ", condition);
                self.block(body, level);
            }
            StatementKind::For { index, start, stop, step, body } => {
                self.after(format!("for {} in ", self.name(*index)), start);
                self.after(" to ", stop);
                self.write(format!(" by {step}"));
                self.block(body, level);
            }
            StatementKind::Break => self.write("break"),
            StatementKind::Continue => self.write("continue"),
            StatementKind::Return(values) => self.apply("return", values),
            StatementKind::Print(value) => self.apply("print", [value]),
            StatementKind::Println(values) => self.apply("println", values),
            StatementKind::Printf(values, styles) => {
                let written = |style: &Style| {
                    if let Style::Converted(it) = style { it.to_string() } else { "%s".into() }
                };
                self.apply(format!("printf[{}]", String::from_iter(styles.iter().map(written))), values);
            }
            StatementKind::Assert(condition, message) => self.apply("assert", [condition, message]),
            StatementKind::Exit(code) => self.apply("exit", [code]),
        }
    }

    fn apply<'e>(&mut self, name: impl AsRef<str>, operands: impl IntoIterator<Item = &'e Expr>) {
        self.write(name);
        self.write("(");
        self.list(operands, Self::expr);
        self.write(")");
    }

    fn call(&mut self, call: &Call) {
        let name = match &call.callee {
            Callee::Function(id) => format!("{}#{}", self.program.functions[id.0].name, id.0),
            Callee::Extern(function) => format!("extern {}", function.name),
        };
        self.apply(name, &call.arguments);
    }

    /// A subscript of one axis, with those of the earlier axes left whole.
    fn subscript(&mut self, operand: &Expr, axis: usize, inside: impl FnOnce(&mut Self)) {
        self.untyped(operand);
        self.write(format!("[{}", ":, ".repeat(axis)));
        inside(self);
        self.write("]");
    }

    fn position(&mut self, position: &Position) {
        self.after(if position.from_end { "end + " } else { "" }, &position.offset);
    }

    fn expr(&mut self, expr: &Expr) {
        self.untyped(expr);
        if !matches!(expr.kind, ExprKind::Variable(_) | ExprKind::String(_)) {
            self.write(format!(": {}", expr.ty));
        }
    }

    fn untyped(&mut self, expr: &Expr) {
        match &expr.kind {
            ExprKind::Constant(tensor) => {
                let shown: Vec<_> = with_array!(tensor, array => {
                    let more = (array.len() > MOST_ELEMENTS).then(|| "…".to_owned());
                    array.iter().take(MOST_ELEMENTS).map(|value| format!("{value:?}")).chain(more).collect()
                });
                let shown = shown.join(", ");
                self.write(if tensor.shape().is_empty() { shown } else { format!("[{shown}]") });
            }
            ExprKind::String(text) => self.write(format!("{text:?}")),
            ExprKind::Variable(id) => self.write(self.name(*id)),
            ExprKind::Elementwise(op, operands) => self.apply(op.name(), operands),
            ExprKind::Cast(operand) => self.apply("cast", [&**operand]),
            ExprKind::Broadcast { .. } => self.apply("broadcast", expr.operands()),
            ExprKind::Reshape { open: None, .. } => self.apply("reshape", expr.operands()),
            ExprKind::Reshape { open: Some(axis), .. } => {
                self.apply(format!("reshape[open {axis}]"), expr.operands())
            }
            ExprKind::Lengths { axes, .. } => self.apply(format!("lengths{axes:?}"), expr.operands()),
            ExprKind::SameLength(..) => self.apply("same_length", expr.operands()),
            ExprKind::Mask { axis, .. } => self.apply(format!("mask[{axis}]"), expr.operands()),
            ExprKind::Let { variable, .. } => {
                self.apply(format!("let[{}]", self.name(*variable)), expr.operands())
            }
            ExprKind::Transpose { operand, axes } => self.apply(format!("transpose{axes:?}"), [&**operand]),
            ExprKind::NewAxis { operand, axis } => {
                self.subscript(operand, *axis, |printer| printer.write("newaxis"))
            }
            ExprKind::Take { operand, axis, index } => {
                self.subscript(operand, *axis, |printer| printer.position(index))
            }
            ExprKind::Slice { operand, axis, start, stop, step } => {
                self.subscript(operand, *axis, |printer| {
                    start.iter().for_each(|start| printer.position(start));
                    printer.write(" .. ");
                    stop.iter().for_each(|stop| printer.position(stop));
                    printer.write(format!(" by {step}"));
                })
            }
            ExprKind::Concat { parts, axis } => self.apply(format!("concat[{axis}]"), parts),
            ExprKind::Reduce { op, operand, axes } => {
                self.apply(format!("{}{axes:?}", op.name()), [&**operand])
            }
            ExprKind::Cumsum { operand, axis } => self.apply(format!("cumsum[{axis}]"), [&**operand]),
            ExprKind::MatMul(a, b) => self.apply("matmul", [&**a, b]),
            ExprKind::Generate { indices, .. } => {
                let indices: Vec<_> = indices.iter().map(|&index| self.name(index)).collect();
                self.apply(format!("generate[{}]", indices.join(", ")), expr.operands());
            }
            ExprKind::Fold { op, index, start, stop, body } => {
                self.after(format!("{}[{} in ", op.name(), self.name(*index)), start);
                self.after(" to ", stop);
                self.apply("]", [&**body]);
            }
            ExprKind::If(condition, then, otherwise) => self.apply("if", [&**condition, then, otherwise]),
            ExprKind::Call(call) => self.call(call),
            ExprKind::Struct(fields) => self.apply("struct", fields),
            ExprKind::Field(operand, index) => {
                self.untyped(operand);
                if let Type::Struct(record) = &operand.ty {
                    self.write(format!(".{}", record.fields[*index].name));
                }
            }
        }
    }
}
