//! A function that is being written, a statement at a time.

use super::algebra::{as_variable, root};
use crate::diagnostics::Span;
use crate::model::{Elementwise, Type};
use crate::sema::tree::{Block, Call, Expr, ExprKind, StatementKind, Variable, VariableId};
use crate::sema::{Analyzer, build};
use rustc_hash::{FxHashMap, FxHashSet};

pub struct Writer<'w, 'a> {
    pub analyzer: &'w mut Analyzer<'a>,
    pub variables: Vec<Variable>,
    /// Where the next statement goes, and its place in the source.
    pub block: Block,
    pub span: Span,
    /// Whether nothing will differentiate this function in turn.
    pub is_last: bool,
    /// A definition whose own rule is not used.
    pub bypassed: Option<Span>,
    /// The variables that have derivatives.
    pub active: FxHashSet<VariableId>,
    /// The leaves of each struct that was [spread](Self::spread).
    leaves: FxHashMap<VariableId, Vec<Expr>>,
}

impl<'w, 'a> Writer<'w, 'a> {
    pub fn new(analyzer: &'w mut Analyzer<'a>, span: Span, is_last: bool, bypassed: Option<Span>) -> Self {
        let (variables, block, active, leaves) = Default::default();
        Self { analyzer, variables, block, span, is_last, bypassed, active, leaves }
    }

    pub fn push(&mut self, kind: StatementKind) {
        self.block.push(build::statement(kind, self.span));
    }

    /// Starts a block. [`Self::close`] takes what this gives, and gives the block.
    pub fn open(&mut self) -> Block {
        std::mem::take(&mut self.block)
    }

    pub fn close(&mut self, outer: Block) -> Block {
        std::mem::replace(&mut self.block, outer)
    }

    pub fn nested(&mut self, fill: impl FnOnce(&mut Self)) -> Block {
        let outer = self.open();
        fill(self);
        self.close(outer)
    }

    pub fn read(&self, id: VariableId) -> Expr {
        build::variable(id, self.variables[id.0].ty.clone(), self.span)
    }

    pub fn is_mutable(&self, id: VariableId) -> bool {
        self.variables[id.0].assigned
    }

    pub fn is_active(&self, atom: &Expr) -> bool {
        as_variable(atom).is_some_and(|id| self.active.contains(&id))
    }

    /// A variable, which the caller must define.
    pub fn declare(&mut self, ty: Type) -> Expr {
        self.variables.push(Variable {
            name: None,
            span: self.span,
            ty,
            stands_for: Vec::new(),
            assigned: false,
        });
        self.read(VariableId(self.variables.len() - 1))
    }

    pub fn index(&mut self) -> Expr {
        self.declare(self.integer(0).ty)
    }

    pub fn integer(&self, value: i64) -> Expr {
        build::integer(value, self.span)
    }

    fn define(&mut self, value: Expr) -> Expr {
        let variable = self.declare(value.ty.clone());
        self.push(StatementKind::Let(root(&variable), value));
        variable
    }

    /// Evaluates now, and gives an *atom*: a constant, or a variable that never changes.
    pub fn bind(&mut self, value: Expr) -> Expr {
        match value.kind {
            ExprKind::Constant(_) | ExprKind::String(_) => value,
            ExprKind::Variable(id) if !self.is_mutable(id) => value,
            _ => self.define(value),
        }
    }

    /// An atom for each leaf.
    pub fn spread(&mut self, value: Expr) -> Vec<Expr> {
        let whole = self.bind(value);
        let leaves = Vec::from_iter(build::leaves(whole.clone()).into_iter().map(|leaf| self.bind(leaf)));
        if let Type::Struct(_) = whole.ty {
            self.leaves.insert(root(&whole), leaves.clone());
        }
        leaves
    }

    /// The atoms that these variables were spread into.
    pub fn leaves_of(&self, variables: &[VariableId]) -> Vec<Expr> {
        variables
            .iter()
            .flat_map(|id| self.leaves.get(id).cloned().unwrap_or_else(|| vec![self.read(*id)]))
            .collect()
    }

    pub fn mutable(&mut self, initial: Expr) -> Expr {
        let variable = self.define(initial);
        self.variables[root(&variable).0].assigned = true;
        variable
    }

    pub fn assign(&mut self, target: Expr, value: Expr) {
        self.push(StatementKind::Assign { target, value, combine: None });
    }

    /// Until it is pruned, such a statement has a `combine` even if it has no gather.
    pub fn add_to(&mut self, target: Expr, value: Expr) {
        self.push(StatementKind::Assign { target, value, combine: Some(Elementwise::Add) });
    }

    /// Gives the leaves of each result.
    pub fn call(&mut self, call: Call, results: &[Type]) -> Vec<Vec<Expr>> {
        if let [ty] = results {
            return vec![self.spread(Expr { kind: ExprKind::Call(call), ty: ty.clone(), span: self.span })];
        }
        let variables = Vec::from_iter(results.iter().map(|ty| self.declare(ty.clone())));
        self.push(StatementKind::LetCall(variables.iter().map(root).collect(), call));
        variables.into_iter().map(|variable| self.spread(variable)).collect()
    }

    pub fn count_up(&mut self, index: VariableId, start: Expr, stop: Expr, body: Block) {
        self.push(StatementKind::For { index, start, stop, step: 1, body });
    }
}
