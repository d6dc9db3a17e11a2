//! Prints the syntax tree. For the tutorial's part of the language, the format is the tutorial's.

use super::ast::{
    Annotation, Block, Const, Declared, Expr, ExprKind, Field, Index, Item, Module, Parameter, Prototype,
    Statement, StatementKind, Subscript,
};
use crate::diagnostics::{Place, Sources, Span};
use crate::limits;

/// Indentation stops growing here, so that the dump of a long sum stays linear in size.
const MOST_LEVELS: usize = 60;

pub fn dump(module: &Module, sources: &Sources) -> String {
    let mut printer = Printer { sources, text: String::new(), level: 1 };
    printer.node("Module:", "", |printer| module.items.iter().for_each(|item| printer.item(item)));
    printer.text
}

struct Printer<'a> {
    sources: &'a Sources,
    text: String,
    level: usize,
}

impl Printer<'_> {
    fn indent(&mut self) {
        self.text.extend(std::iter::repeat_n("  ", self.level.min(MOST_LEVELS)));
    }

    fn line(&mut self, line: impl AsRef<str>) {
        self.indent();
        self.text += line.as_ref();
        self.text.push('\n');
    }

    /// A heading, its children one level in, and a closing line unless that is empty.
    fn node(&mut self, heading: impl AsRef<str>, closing: &str, children: impl FnOnce(&mut Self)) {
        self.line(heading);
        self.level += 1;
        children(self);
        self.level -= 1;
        if !closing.is_empty() {
            self.line(closing);
        }
    }

    fn over<'e>(
        &mut self,
        heading: impl AsRef<str>,
        closing: &str,
        parts: impl IntoIterator<Item = &'e Expr>,
    ) {
        self.node(heading, closing, |printer| parts.into_iter().for_each(|part| printer.expression(part)));
    }

    fn at(&self, span: Span) -> String {
        let Place { file, line, column } = self.sources.place(span);
        format!("@{file}:{line}:{column}")
    }

    /// Source text on one line.
    fn written(&self, span: Span) -> String {
        self.sources.slice(span).split_whitespace().collect::<Vec<_>>().join(" ")
    }

    fn annotation(&self, annotation: Option<&Annotation>) -> String {
        annotation.map(|annotation| self.written(annotation.span)).unwrap_or_default()
    }

    fn item(&mut self, item: &Item) {
        match item {
            Item::Function(function) => self.node("Function ", "", |printer| {
                printer.prototype(&function.prototype);
                printer.block(&function.body);
            }),
            Item::Extern(prototype) => self.node("Extern", "", |printer| printer.prototype(prototype)),
            Item::Struct(definition) => {
                let heading = format!("Struct: {} {}", definition.name.text, self.at(definition.span));
                self.node(heading, "", |printer| {
                    printer.node("Variables: [", "]", |printer| {
                        definition.fields.iter().for_each(|field| printer.field(field));
                    });
                });
            }
            Item::Const(constant) => self.constant(constant),
            Item::Import(path, span) => self.line(format!("Import {path:?} {}", self.at(*span))),
        }
    }

    fn field(&mut self, field: &Field) {
        let ty = self.annotation(field.annotation.as_ref());
        let count = field.count.as_ref().map(|count| format!("[{}]", self.written(count.span)));
        let key = field.key.as_ref().map(|key| format!(" = {key:?}"));
        let (count, key) = (count.unwrap_or_default(), key.unwrap_or_default());
        self.line(format!("VarDecl {}<{ty}>{count}{key} {}", field.name.text, self.at(field.span)));
    }

    fn constant(&mut self, constant: &Const) {
        self.over(
            format!("ConstDecl {} {}", constant.name.text, self.at(constant.span)),
            "",
            [&constant.value],
        );
    }

    fn prototype(&mut self, prototype: &Prototype) {
        self.line(format!("Proto '{}' {}", prototype.name.text, self.at(prototype.span)));
        self.parameters(&prototype.parameters);
        if let Some(results) = &prototype.results {
            let results: Vec<_> = results.iter().map(|result| self.written(result.span)).collect();
            self.line(format!("Results: [{}]", results.join(", ")));
        }
    }

    fn parameters(&mut self, parameters: &[Parameter]) {
        let describe = |parameter: &Parameter| match &parameter.annotation {
            _ if parameter.is_const => format!("const {}", parameter.name.text),
            // The tutorial shows nothing of the `Point` in `Point p`.
            Some(annotation) if annotation.span > parameter.name.span => {
                format!("{}: {}", parameter.name.text, self.written(annotation.span))
            }
            _ => parameter.name.text.clone(),
        };
        self.line(format!("Params: [{}]", parameters.iter().map(describe).collect::<Vec<_>>().join(", ")));
        for Parameter { name, default, .. } in parameters {
            default.iter().for_each(|value| self.over(format!("Default {}", name.text), "", [value]));
        }
    }

    fn block(&mut self, block: &Block) {
        self.node("Block {", "} // Block", |printer| {
            block.statements.iter().for_each(|statement| printer.statement(statement));
        });
    }

    fn declared(&self, declared: &Declared) -> String {
        format!("{}<{}>", declared.name.text, self.annotation(declared.annotation.as_ref()))
    }

    fn statement(&mut self, statement: &Statement) {
        let at = self.at(statement.span);
        match &statement.kind {
            StatementKind::Var(declared, values) => {
                let declared: Vec<_> = declared.iter().map(|declared| self.declared(declared)).collect();
                self.over(format!("VarDecl {} {at}", declared.join(", ")), "", values);
            }
            StatementKind::Reshape { name, sizes, value } => {
                let sizes: Vec<_> = sizes.iter().map(|size| self.written(size.span)).collect();
                self.over(format!("VarDecl {}<{}> {at}", name.text, sizes.join(", ")), "", [value]);
            }
            StatementKind::Define { declared, indices, body } => {
                self.indexed(format!("VarDecl {} {at}", self.declared(declared)), indices, body);
            }
            StatementKind::Const(constant) => self.constant(constant),
            StatementKind::Assign(targets, values) => self.node(format!("Assign {at}"), "", |printer| {
                printer.over("Targets [", "]", targets);
                printer.over("Values [", "]", values);
            }),
            StatementKind::Update { target, op, value, .. } => {
                self.over(format!("Update: {}= {at}", op.symbol()), "", [target, value]);
            }
            StatementKind::If(branches, otherwise) => {
                for (position, (condition, block)) in branches.iter().enumerate() {
                    let heading = if position == 0 { format!("If {at}") } else { "ElseIf".into() };
                    self.compound(heading, [condition], block);
                }
                otherwise.iter().for_each(|block| self.compound("Else".into(), [], block));
            }
            StatementKind::While(condition, body) => self.compound(format!("While {at}"), [condition], body),
            StatementKind::For { index, start, stop, step, body } => {
                self.compound(
                    format!("For {} {at}", index.text),
                    [start, stop].into_iter().chain(step),
                    body,
                );
            }
            StatementKind::ForEach { item, items, body } => {
                self.compound(format!("ForEach {} {at}", item.text), [items], body);
            }
            StatementKind::Block(block) => self.block(block),
            StatementKind::Break => self.line(format!("Break {at}")),
            StatementKind::Continue => self.line(format!("Continue {at}")),
            StatementKind::Return(values) if values.is_empty() => {
                self.node("Return", "", |printer| printer.line("(void)"));
            }
            StatementKind::Return(values) => self.over("Return", "", values),
            StatementKind::Expr(expression) => self.expression(expression),
        }
    }

    fn compound<'e>(&mut self, heading: String, parts: impl IntoIterator<Item = &'e Expr>, body: &Block) {
        self.node(heading, "", |printer| {
            parts.into_iter().for_each(|part| printer.expression(part));
            printer.block(body);
        });
    }

    fn indexed(&mut self, heading: String, indices: &[Index], body: &Expr) {
        self.node(heading, "", |printer| {
            for Index { name, range } in indices {
                let bounds = range.iter().flat_map(|(start, stop)| [start, stop]);
                printer.over(format!("Index {} {}", name.text, printer.at(name.span)), "", bounds);
            }
            printer.expression(body);
        });
    }

    fn expression(&mut self, expression: &Expr) {
        let at = self.at(expression.span);
        if is_literal(expression) {
            let mut line = String::from(if items(expression).is_some() { "Literal: " } else { "" });
            write_literal(expression, &mut line);
            return self.line(format!("{line} {at}"));
        }
        let children = expression.kind.children();
        match &expression.kind {
            ExprKind::Whole(_) | ExprKind::Real(_) | ExprKind::List(_) => {
                self.over(format!("Stack [ {at}"), "]", children);
            }
            ExprKind::Imaginary(value) => self.line(format!("{}j {at}", scientific(*value))),
            ExprKind::String(text) => self.line(format!("String: {text:?} {at}")),
            ExprKind::Name(name) => self.line(format!("var: {name} {at}")),
            ExprKind::RunTimeSize(_) => self.line(format!("size: {} {at}", self.written(expression.span))),
            ExprKind::Struct(fields) => {
                self.indent();
                self.text += "Struct Literal: ";
                self.level += 1;
                fields.iter().for_each(|field| self.expression(field));
                self.level -= 1;
                self.line(format!(" {at}"));
            }
            ExprKind::Unary(op, _) => self.over(format!("UnaryOp: {} {at}", op.symbol()), "", children),
            ExprKind::Binary(binary) => {
                self.over(
                    format!("BinOp: {} {}", binary.op.symbol(), self.at(binary.after_op)),
                    "",
                    children,
                );
            }
            ExprKind::Field(operand, name) => {
                let at = self.at(name.span);
                self.node(format!("BinOp: . {at}"), "", |printer| {
                    printer.expression(operand);
                    printer.line(format!("var: {} {at}", name.text));
                });
            }
            ExprKind::Call(callee, arguments) => {
                let heading = match callee.as_name() {
                    Some("print") => format!("Print [ {at}"),
                    Some(name) => format!("Call '{name}' [ {at}"),
                    None => format!("Call [ {at}"),
                };
                self.node(heading, "]", |printer| {
                    if callee.as_name().is_none() {
                        printer.over("Callee", "", [&**callee]);
                    }
                    for argument in arguments {
                        match &argument.keyword {
                            Some(name) => {
                                printer.over(format!("Keyword {}", name.text), "", [&argument.value])
                            }
                            None => printer.expression(&argument.value),
                        }
                    }
                });
            }
            ExprKind::Subscript(operand, subscripts) => {
                self.node(format!("Subscript [ {at}"), "]", |printer| {
                    printer.expression(operand);
                    subscripts.iter().for_each(|subscript| printer.subscript(subscript));
                })
            }
            ExprKind::If(..) => self.over(format!("IfExpr {at}"), "", children),
            ExprKind::Closure(closure) => self.node(format!("Closure {at}"), "", |printer| {
                printer.parameters(&closure.parameters);
                printer.expression(&closure.body);
            }),
            ExprKind::Fold { name, indices, body } => {
                self.indexed(format!("Reduction '{}' {at}", name.text), indices, body);
            }
        }
    }

    fn subscript(&mut self, subscript: &Subscript) {
        match subscript {
            Subscript::Index(index) => self.expression(index),
            Subscript::Ellipsis(span) => self.line(format!("Ellipsis {}", self.at(*span))),
            Subscript::Slice { start, stop, step, span } => {
                self.node(format!("Slice {}", self.at(*span)), "", |printer| {
                    for (label, part) in [("Start", start), ("Stop", stop), ("Step", step)] {
                        part.iter().for_each(|part| printer.over(label, "", [&**part]));
                    }
                });
            }
        }
    }
}

fn items(expression: &Expr) -> Option<&[Expr]> {
    match &expression.kind {
        ExprKind::List(items) => Some(items),
        _ => None,
    }
}

/// Whether this is a number, or nested lists of numbers that a tensor can hold.
fn is_literal(expression: &Expr) -> bool {
    match items(expression) {
        Some(items) => expression.height as usize <= limits::RANK && items.iter().all(is_literal),
        None => matches!(expression.kind, ExprKind::Whole(_) | ExprKind::Real(_)),
    }
}

fn write_literal(literal: &Expr, text: &mut String) {
    match &literal.kind {
        &ExprKind::Whole(Ok(whole)) => *text += &scientific(whole as f64),
        &ExprKind::Whole(Err(real)) | &ExprKind::Real(real) => *text += &scientific(real),
        kind => {
            let axes = std::iter::successors(items(literal), |outer| items(outer.first()?));
            *text += &format!("<{}>[ ", Vec::from_iter(axes.map(|axis| axis.len().to_string())).join(", "));
            for (position, item) in kind.children().into_iter().enumerate() {
                *text += if position > 0 { ", " } else { "" };
                write_literal(item, text);
            }
            text.push(']');
        }
    }
}

/// C's `%e`.
fn scientific(value: f64) -> String {
    let text = format!("{value:.6e}");
    match text.split_once('e').and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?))) {
        Some((digits, power)) => format!("{digits}e{power:+03}"),
        None => text,
    }
}
