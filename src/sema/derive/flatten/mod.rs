//! Brings a function into the flat form that both modes work on.
//!
//! Calls are inlined and structs are taken apart. Whatever may have a derivative is one operation on atoms, one view of
//! a variable, or one [nest](super::nest); other expressions stay whole. A variable changes only where a loop, a branch
//! or a subscript makes it, so that straight code still fuses and has nothing to restore.
//!
//! ```text
//! x = sin(p.a * x);                        t = a * x0; x1 = sin(t);
//! for i in 0:n { x = f(x); }      =>       x = x1; for i in 0:n { x2 = x; x3 = … x2 …; x = x3; }
//! ```

mod assign;
mod calls;
mod notation;

use super::algebra::{self, as_variable, assemble, filler, is_view, root};
use super::callees::Kind;
use super::writer::Writer;
use crate::model::{Element, Elementwise, Reduction, Type};
use crate::sema::tree::{Block, Expr, ExprKind, Statement, StatementKind, VariableId};
use crate::sema::{Checked, TOO_DEEP, build, fail};
use crate::stack;
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct LeafId(usize);

/// One tensor or string of a variable in the source. It has a value, a home or both.
struct Leaf {
    /// An atom.
    value: Option<Expr>,
    /// A variable that can change.
    home: Option<Expr>,
    /// Whether the home has yet to be given the value.
    is_stale: bool,
}

pub struct Flattener<'f, 'w, 'a> {
    writer: &'f mut Writer<'w, 'a>,
    leaves: Vec<Leaf>,
    /// The variables of the function that is being inlined.
    names: FxHashMap<VariableId, Vec<LeafId>>,
    /// The leaves that have been given a value beside their home, which lasts until the end of its block.
    cached: Vec<LeafId>,
    /// The new variables that may have derivatives.
    varied: FxHashSet<VariableId>,
    /// Whether the function is linear in those, which are then derivatives themselves.
    is_rule: bool,
}

/// 16-bit floats are stored as `i16`, and are followed so that they can be refused.
fn may_vary(ty: &Type) -> bool {
    match ty {
        Type::Struct(record) => record.fields.iter().any(|field| may_vary(&field.ty)),
        _ => ty.element().is_some_and(|it| it.is_float() || it == Element::I16),
    }
}

impl<'f, 'w, 'a> Flattener<'f, 'w, 'a> {
    pub fn new(writer: &'f mut Writer<'w, 'a>, sources: Vec<VariableId>) -> Self {
        let (leaves, names, cached) = Default::default();
        Self { writer, leaves, names, cached, varied: sources.into_iter().collect(), is_rule: false }
    }

    /// In a rule too, a seed that is 0 stays 0 whatever it is multiplied by.
    pub fn for_rule(writer: &'f mut Writer<'w, 'a>, seeds: &[Expr]) -> Self {
        Self { is_rule: true, ..Self::new(writer, seeds.iter().filter_map(as_variable).collect()) }
    }

    fn new_leaves(&mut self, atoms: Vec<Expr>) -> Vec<LeafId> {
        let first = self.leaves.len();
        self.leaves.extend(atoms.into_iter().map(|atom| Leaf {
            value: Some(atom),
            home: None,
            is_stale: false,
        }));
        (first..self.leaves.len()).map(LeafId).collect()
    }

    fn name(&mut self, variable: VariableId, atoms: Vec<Expr>) {
        let leaves = self.new_leaves(atoms);
        self.names.insert(variable, leaves);
    }

    fn new_index(&mut self, index: VariableId) -> VariableId {
        let own = self.writer.index();
        self.name(index, vec![own.clone()]);
        root(&own)
    }

    /// The leaves of a variable, or of a field of one.
    fn path(&self, expr: &Expr) -> Option<&[LeafId]> {
        match &expr.kind {
            ExprKind::Variable(id) => self.names.get(id).map(Vec::as_slice),
            ExprKind::Field(whole, index) => Some(&self.path(whole)?[whole.ty.leaves_of_field(*index)]),
            _ => None,
        }
    }

    /// Good until the next assignment.
    fn current(&self, leaf: LeafId) -> &Expr {
        let Leaf { value, home, .. } = &self.leaves[leaf.0];
        value.as_ref().or(home.as_ref()).expect("it has one of them")
    }

    fn snapshot(&mut self, leaf: LeafId) -> Expr {
        if self.leaves[leaf.0].value.is_none() {
            let home = Expr { span: self.writer.span, ..self.current(leaf).clone() };
            self.leaves[leaf.0].value = Some(self.bind_varied(home));
            self.cached.push(leaf);
        }
        self.current(leaf).clone()
    }

    /// Gives the leaf's home, which then holds its value and may be changed.
    fn settle(&mut self, leaf: LeafId) -> Expr {
        let Leaf { value, home, is_stale } = &mut self.leaves[leaf.0];
        let settled = match (home.take(), value.take()) {
            (Some(home), Some(value)) if *is_stale => {
                self.writer.assign(home.clone(), value);
                home
            }
            (Some(home), _) => home,
            (None, value) => self.new_home(value.expect("it has one of them")),
        };
        self.leaves[leaf.0] = Leaf { value: None, home: Some(settled.clone()), is_stale: false };
        settled
    }

    fn new_home(&mut self, initial: Expr) -> Expr {
        let home = self.writer.mutable(initial);
        self.note_varied(&home);
        home
    }

    fn note_varied(&mut self, atom: &Expr) {
        if may_vary(&atom.ty) && !self.varied.is_empty() {
            self.varied.extend(as_variable(atom));
        }
    }

    fn bind_varied(&mut self, value: Expr) -> Expr {
        let atom = self.writer.bind(value);
        self.note_varied(&atom);
        atom
    }

    fn is_varied(&mut self, expr: &Expr) -> bool {
        if let Some(leaves) = self.path(expr) {
            return leaves
                .iter()
                .any(|&leaf| as_variable(self.current(leaf)).is_some_and(|id| self.varied.contains(&id)));
        }
        let is_stopped =
            matches!(&expr.kind, ExprKind::Call(call) if matches!(self.writer.kind_of(call), Kind::Constant));
        // The last operand of a long chain is the shallow one.
        may_vary(&expr.ty) && !is_stopped && expr.operands().into_iter().rev().any(|it| self.is_varied(it))
    }

    /// Makes an expression of the source read the new variables.
    fn rename(&mut self, expr: &mut Expr) {
        if let Some(leaves) = self.path(expr) {
            let mut atoms = leaves.iter().map(|&leaf| Expr { span: expr.span, ..self.current(leaf).clone() });
            *expr = assemble(&expr.ty, &mut atoms, expr.span);
            return;
        }
        match &mut expr.kind {
            ExprKind::Let { variable, value, .. } => {
                let own = self.writer.declare(value.ty.clone());
                self.name(std::mem::replace(variable, root(&own)), build::leaves(own));
            }
            ExprKind::Generate { indices, .. } => {
                indices.iter_mut().for_each(|index| *index = self.new_index(*index))
            }
            ExprKind::Fold { index, .. } => *index = self.new_index(*index),
            _ => {}
        }
        expr.operands_mut().into_iter().for_each(|operand| self.rename(operand));
    }

    fn deeper<T>(&mut self, flatten: impl FnOnce(&mut Self) -> Checked<T>) -> Checked<T> {
        let span = self.writer.span;
        self.writer.analyzer.spend(span)?;
        let result = stack::deeper(|| flatten(self)).unwrap_or_else(|_| fail(span, TOO_DEEP));
        self.writer.span = span;
        result
    }

    /// A block of its own, at whose end every home holds its value.
    fn scope<T>(&mut self, fill: impl FnOnce(&mut Self) -> Checked<T>) -> Checked<(Block, T)> {
        let (outer, first) = (self.writer.open(), self.cached.len());
        let result = self.deeper(fill)?;
        self.cached.split_off(first).into_iter().for_each(|leaf| drop(self.settle(leaf)));
        Ok((self.writer.close(outer), result))
    }

    fn inner(&mut self, block: Block) -> Checked<Block> {
        Ok(self.scope(|this| this.block(block))?.0)
    }

    fn block(&mut self, block: Block) -> Checked<()> {
        let mut rest = block.into_iter();
        while let Some(statement) = rest.next() {
            self.writer.span = statement.span;
            self.statement(statement, rest.as_slice())?;
        }
        Ok(())
    }

    fn statement(&mut self, mut statement: Statement, rest: &[Statement]) -> Checked<()> {
        let mut assigned = Vec::new();
        statement.kind.parts().1.into_iter().for_each(|block| self.assigned_in(block, &mut assigned));
        assigned.into_iter().for_each(|leaf| drop(self.settle(leaf)));
        let kind = match statement.kind {
            StatementKind::Let(variable, value) => {
                return self.values(value).map(|atoms| self.name(variable, atoms));
            }
            StatementKind::LetCall(variables, call) => return self.call_statement(variables, call, rest),
            StatementKind::Assign { target, value, combine } => return self.assign(target, value, combine),
            StatementKind::If(condition, then, otherwise) => {
                StatementKind::If(self.atom(condition)?, self.inner(then)?, self.inner(otherwise)?)
            }
            StatementKind::While(mut condition, body) => {
                self.rename(&mut condition);
                StatementKind::While(condition, self.inner(body)?)
            }
            StatementKind::For { index, start, stop, step, body } => {
                let (start, stop, index) = (self.atom(start)?, self.atom(stop)?, self.new_index(index));
                StatementKind::For { index, start, stop, step, body: self.inner(body)? }
            }
            _ => {
                statement.kind.parts_mut().0.into_iter().for_each(|value| self.rename(value));
                statement.kind
            }
        };
        self.writer.push(kind);
        Ok(())
    }

    fn assigned_in(&self, block: &Block, leaves: &mut Vec<LeafId>) {
        for statement in block {
            if let StatementKind::Assign { target, .. } = &statement.kind {
                leaves.extend(algebra::spine(target).find_map(|part| self.path(part)).unwrap_or_default());
            }
            statement.kind.parts().1.into_iter().for_each(|inner| self.assigned_in(inner, leaves));
        }
    }

    fn atom(&mut self, expr: Expr) -> Checked<Expr> {
        Ok(self.values(expr)?.remove(0))
    }

    /// An atom for each leaf.
    fn values(&mut self, expr: Expr) -> Checked<Vec<Expr>> {
        if let Some(leaves) = self.path(&expr).map(<[_]>::to_vec) {
            return Ok(leaves
                .into_iter()
                .map(|leaf| Expr { span: expr.span, ..self.snapshot(leaf) })
                .collect());
        }
        self.deeper(|this| {
            this.writer.span = expr.span;
            this.operation(expr)
        })
    }

    fn operation(&mut self, mut expr: Expr) -> Checked<Vec<Expr>> {
        if let ExprKind::Struct(fields) = expr.kind {
            return Ok(fields
                .into_iter()
                .map(|field| self.values(field))
                .collect::<Checked<Vec<_>>>()?
                .concat());
        }
        if !self.is_varied(&expr) {
            self.rename(&mut expr);
            return Ok(self.writer.spread(expr));
        }
        let operation = match expr.kind {
            ExprKind::Field(whole, index) => {
                let own = whole.ty.leaves_of_field(index);
                return Ok(self.values(*whole)?[own].to_vec());
            }
            ExprKind::Let { variable, value, body } => {
                let leaves = self.borrowed(*value)?;
                self.names.insert(variable, leaves);
                return self.values(*body);
            }
            ExprKind::If(condition, then, otherwise) => return self.choice(*condition, [*then, *otherwise]),
            ExprKind::Call(call) => {
                let leaves = self.call(call, &[expr.ty], &[])?.remove(0);
                return Ok(leaves.into_iter().map(|leaf| self.snapshot(leaf)).collect());
            }
            ExprKind::Generate { .. } | ExprKind::Fold { .. } => self.notation(expr)?,
            ExprKind::Reduce { op: Reduction::Prod, operand, axes } => self.product(*operand, &axes)?,
            _ if is_view(&expr) => self.view(expr, |this, leaf| this.current(leaf).clone())?,
            _ => {
                for operand in expr.operands_mut() {
                    *operand = self.atom(build::taken(operand))?;
                }
                match &expr.kind {
                    ExprKind::Elementwise(op @ (Elementwise::Mul | Elementwise::Div), factors)
                        if self.is_rule && algebra::is_float(&expr) =>
                    {
                        let is_seed =
                            |it: &&Expr| as_variable(it).is_some_and(|id| self.varied.contains(&id));
                        let seed = factors.iter().find(is_seed).filter(|_| *op == Elementwise::Mul);
                        let is_unseeded = algebra::is_zero(seed.unwrap_or(&factors[0]));
                        self.writer.zero_if(is_unseeded, expr)
                    }
                    _ => expr,
                }
            }
        };
        Ok(vec![self.bind_varied(operation)])
    }

    /// The leaves of a value that is only read, and only until the end of this statement.
    fn borrowed(&mut self, value: Expr) -> Checked<Vec<LeafId>> {
        match self.path(&value) {
            Some(leaves) => Ok(leaves.to_vec()),
            None => self.values(value).map(|atoms| self.new_leaves(atoms)),
        }
    }

    /// Its positions are atoms. It stays whole, so that its reverse touches only the elements that it selects.
    fn view(&mut self, mut view: Expr, base: fn(&mut Self, LeafId) -> Expr) -> Checked<Expr> {
        for (position, operand) in view.operands_mut().into_iter().enumerate() {
            let own = build::taken(operand);
            *operand = match self.path(&own) {
                Some(&[leaf]) if position == 0 => Expr { span: own.span, ..base(self, leaf) },
                _ if position == 0 && is_view(&own) && !matches!(own.kind, ExprKind::Mask { .. }) => {
                    self.view(own, base)?
                }
                _ => self.atom(own)?,
            };
        }
        Ok(view)
    }

    fn choice(&mut self, condition: Expr, sides: [Expr; 2]) -> Checked<Vec<Expr>> {
        let (condition, span) = (self.atom(condition)?, self.writer.span);
        let homes = Vec::from_iter(sides[0].ty.leaves().iter().map(|ty| self.new_home(filler(ty, span))));
        let [then, otherwise] = sides.map(|side| {
            self.scope(|this| {
                this.values(side)?
                    .into_iter()
                    .zip(&homes)
                    .for_each(|(atom, home)| this.writer.assign(home.clone(), atom));
                Ok(())
            })
        });
        self.writer.push(StatementKind::If(condition, then?.0, otherwise?.0));
        Ok(homes.into_iter().map(|home| self.bind_varied(home)).collect())
    }
}
