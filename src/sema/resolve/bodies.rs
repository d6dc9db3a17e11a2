//! The walk over statements and expressions.

use super::{Definition, Kind, Resolver};
use crate::syntax::ast::{self, BinaryOp, Expr, ExprKind, Statement, StatementKind};

/// Whether what follows a statement is compiled for certain.
type GoesOn = bool;

/// How far into an expression the questions about it look, so that a long chain takes linear time.
const MOST_DEPTH: usize = 32;

impl<'a> Resolver<'a> {
    pub(super) fn statements(&mut self, statements: &'a [Statement]) -> GoesOn {
        let mut goes_on = true;
        for statement in statements {
            goes_on &= self.provided(goes_on, |resolver| resolver.statement(statement));
        }
        goes_on
    }

    fn block(&mut self, is_certain: bool, block: &'a ast::Block) -> GoesOn {
        self.provided(is_certain, |resolver| {
            resolver.in_block(block.end.end, |it| it.statements(&block.statements))
        })
    }

    fn statement(&mut self, statement: &'a Statement) -> GoesOn {
        use StatementKind::*;
        match &statement.kind {
            If(branches, otherwise) => {
                let (mut is_open, mut goes_on) = (true, false);
                for (condition, body) in branches {
                    self.provided(is_open, |resolver| resolver.exprs([condition]));
                    is_open &= self.varies(condition, MOST_DEPTH);
                    goes_on |= self.block(is_open, body) && is_open;
                }
                return otherwise.as_ref().is_none_or(|body| self.block(is_open, body)) && is_open || goes_on;
            }
            Define { indices, body, .. } => self.under_indices(indices, body),
            _ => self.exprs(statement.exprs()),
        }
        match &statement.kind {
            While(condition, body) => _ = self.block(self.varies(condition, MOST_DEPTH), body),
            For { index, body, .. } => self.loop_body(index, None, body, true),
            // There may be no items, or the body may return.
            ForEach { item, items, body } => {
                self.loop_body(item, self.struct_of(items, MOST_DEPTH), body, false)
            }
            Block(block) => return self.block(true, block),
            _ => self.declare_all(statement),
        }
        !matches!(statement.kind, Return(_) | Break | Continue | ForEach { .. })
    }

    fn loop_body(
        &mut self,
        name: &'a ast::Name,
        held: Option<&'a ast::Struct>,
        body: &'a ast::Block,
        is_certain: bool,
    ) {
        self.in_block(body.end.end, |resolver| {
            resolver.declare(name.span, Definition::new(&name.text, Kind::Index, held), name.span.end);
            resolver.block(is_certain, body);
        });
    }

    fn declare_all(&mut self, statement: &'a Statement) {
        let (declared, values) = (statement.declared(), statement.exprs());
        self.annotations(declared.iter().filter_map(|it| it.1), true);
        let is_paired = matches!(statement.kind, StatementKind::Var(..)) && values.len() == declared.len();
        let value = |position: usize| is_paired.then(|| values[position]);
        let held = |position: usize| {
            self.struct_in(declared[position].1).or_else(|| self.struct_of(value(position)?, MOST_DEPTH))
        };
        for (position, held) in Vec::from_iter((0..declared.len()).map(held)).into_iter().enumerate() {
            let (name, annotation) = declared[position];
            let is_closure = value(position).is_some_and(|it| matches!(it.kind, ExprKind::Closure(_)));
            let kind = match statement.kind {
                StatementKind::Const(_) => Kind::Constant,
                _ if is_closure => Kind::Closure,
                _ => Kind::Variable,
            };
            let is_inferred = annotation.is_none()
                && !is_closure
                && !matches!(statement.kind, StatementKind::Reshape { .. });
            self.declare(
                name.span,
                Definition { is_inferred, ..Definition::new(&name.text, kind, held) },
                statement.span.end,
            );
        }
    }

    fn under_indices(&mut self, indices: &'a [ast::Index], body: &'a Expr) {
        self.in_block(body.span.end, |resolver| {
            for index in indices {
                resolver.exprs(index.bounds());
                resolver.declare(
                    index.name.span,
                    Definition::new(&index.name.text, Kind::Index, None),
                    index.name.span.end,
                );
            }
            resolver.exprs([body]);
        });
    }

    pub(super) fn exprs(&mut self, exprs: impl IntoIterator<Item = &'a Expr>) {
        let (was_certain, mut waiting) =
            (self.is_certain, Vec::from_iter(exprs.into_iter().map(|it| (it, true))));
        waiting.reverse();
        while let Some((expr, is_certain)) = waiting.pop() {
            self.is_certain = was_certain && is_certain;
            let parts = self.expr(expr);
            let may_skip_rest = matches!(expr.kind, ExprKind::If(..)) || is_logical(expr);
            waiting.extend(
                parts
                    .into_iter()
                    .enumerate()
                    .rev()
                    .map(|(at, it)| (it, is_certain && (at == 0 || !may_skip_rest))),
            );
        }
        self.is_certain = was_certain;
    }

    /// Resolves the expression's own names, and gives the parts that are still to do.
    fn expr(&mut self, expr: &'a Expr) -> Vec<&'a Expr> {
        let mut parts = expr.kind.children();
        match &expr.kind {
            ExprKind::Name(name) => _ = self.look_up(name, expr.span, false),
            ExprKind::Call(callee, arguments) => {
                let keywords = arguments.iter().filter_map(|argument| argument.keyword.as_ref());
                let called = callee.as_name().map(|name| {
                    parts.remove(0);
                    self.look_up(name, callee.span, true)
                });
                match (called, &callee.kind) {
                    (Some(Some(Definition { kind: Kind::Function(prototype), .. })), _) => {
                        for keyword in keywords {
                            let parameter =
                                prototype.parameters.iter().find(|it| it.name.text == keyword.text);
                            self.names.uses.extend(parameter.map(|it| (keyword.span, Some(it.name.span))));
                        }
                    }
                    (Some(None), _) => {}
                    // This is a misspelt reduction, as in `summ[k](a[k])`, so its indices are not at fault.
                    (_, ExprKind::Subscript(whole, _))
                        if whole
                            .as_name()
                            .is_some_and(|it| self.local(it).is_none() && !self.values.contains_key(it)) =>
                    {
                        return vec![whole];
                    }
                    _ => self.names.loose_keywords.extend(keywords.map(|it| &*it.text)),
                }
            }
            ExprKind::Field(whole, name) => {
                let field = self.field(whole, &name.text, MOST_DEPTH);
                self.names.uses.extend(field.map(|it| (name.span, Some(it.name.span))));
            }
            ExprKind::Closure(closure) => {
                self.is_certain = false;
                self.in_block(expr.span.end, |resolver| {
                    resolver.parameters(&closure.parameters);
                    resolver.exprs(parts.drain(..));
                });
            }
            ExprKind::Fold { name, indices, body } => {
                self.names.uses.push((name.span, None));
                self.under_indices(indices, body);
                parts.clear();
            }
            _ => {}
        }
        parts
    }

    fn local(&self, name: &str) -> Option<Definition<'a>> {
        self.scopes.find(name).map(|binding| self.names.definitions[&binding.span])
    }

    /// Where the struct is not known, it is the only one that has such a field.
    fn field(&self, whole: &Expr, name: &str, depth: usize) -> Option<&'a ast::Field> {
        let named =
            |definition: &'a ast::Struct| definition.fields.iter().find(|field| field.name.text == name);
        if let Some(definition) = self.struct_of(whole, depth) {
            return named(definition);
        }
        let mut fields = self.structs.values().copied().filter_map(named);
        fields.next().filter(|_| fields.next().is_none())
    }

    /// The struct that a value is, or that its items are.
    fn struct_of(&self, expr: &Expr, depth: usize) -> Option<&'a ast::Struct> {
        match &expr.kind {
            ExprKind::Name(name) => self.local(name)?.structure,
            ExprKind::Subscript(whole, _) => self.struct_of(whole, depth.checked_sub(1)?),
            ExprKind::Field(whole, name) => {
                self.struct_in(self.field(whole, &name.text, depth.checked_sub(1)?)?.annotation.as_ref())
            }
            _ => None,
        }
    }

    /// Whether an expression is certainly no constant.
    fn varies(&self, expr: &Expr, depth: usize) -> bool {
        let varies = |part| depth > 0 && self.varies(part, depth - 1);
        match &expr.kind {
            ExprKind::Name(name) => self.local(name).is_some_and(|it| !matches!(it.kind, Kind::Constant)),
            ExprKind::Unary(_, whole) | ExprKind::Subscript(whole, _) | ExprKind::Field(whole, _) => {
                varies(whole)
            }
            ExprKind::Binary(binary) => varies(&binary.left) || !is_logical(expr) && varies(&binary.right),
            _ => false,
        }
    }
}

fn is_logical(expr: &Expr) -> bool {
    matches!(&expr.kind, ExprKind::Binary(it) if matches!(it.op, BinaryOp::LogicalAnd | BinaryOp::LogicalOr))
}
