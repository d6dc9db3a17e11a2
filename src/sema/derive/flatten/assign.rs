//! Flattens assignments. What is left stores an atom, adds one or subtracts one.

use super::super::algebra::*;
use super::{Flattener, LeafId};
use crate::model::Elementwise::{self, Add, Sub};
use crate::sema::tree::{Expr, ExprKind, StatementKind};
use crate::sema::{Checked, build};

impl Flattener<'_, '_, '_> {
    pub(super) fn assign(
        &mut self,
        target: Expr,
        mut value: Expr,
        mut combine: Option<Elementwise>,
    ) -> Checked<()> {
        // A total's adjoint does not change, so the reverse of a loop that adds to one carries nothing.
        if let ExprKind::Elementwise(op @ (Add | Sub), operands) = &mut value.kind
            && (operands[0] == target
                || self.path(&target).is_some_and(|own| self.path(&operands[0]) == Some(own)))
            && combine.is_none()
            && value.ty == target.ty
            && is_float(&target)
            && !has_gather(&target)
        {
            (combine, value) = (Some(*op), operands.remove(1));
        }
        let Some(leaves) = self.path(&target).map(<[_]>::to_vec) else {
            return self.store(target, value, combine);
        };
        if let Some(op) = combine {
            let (term, leaf) = (self.atom(value)?, leaves[0]);
            let total = self.current(leaf).clone();
            if self.leaves[leaf.0].value.is_none() {
                self.writer.push(StatementKind::Assign { target: total, value: term, combine });
            } else {
                let total = self.bind_varied(apply(op, [total, term]));
                self.replace(leaf, total);
            }
            return Ok(());
        }
        let sources = match value.kind {
            ExprKind::Call(call) if value.ty == target.ty => {
                self.call(call, &[value.ty], &[Some(leaves.clone())])?.remove(0)
            }
            _ => self.borrowed(value)?,
        };
        let moved = leaves.into_iter().zip(sources).filter(|(leaf, source)| leaf != source);
        let moved = Vec::from_iter(moved.map(|(leaf, source)| (leaf, self.snapshot(source))));
        moved.into_iter().for_each(|(leaf, atom)| self.replace(leaf, atom));
        Ok(())
    }

    fn replace(&mut self, leaf: LeafId, mut atom: Expr) {
        let old = self.current(leaf);
        if atom.ty != old.ty {
            let missing = rank(old) - rank(&atom);
            let length = |axis: usize| {
                axis.checked_sub(missing).map_or_else(|| length(old, axis), |own| length(&atom, own))
            };
            let whole = broadcast(atom.clone(), shape_of(old), length);
            atom = self.bind_varied(whole);
        }
        let own = &mut self.leaves[leaf.0];
        (own.value, own.is_stale) = (Some(atom), true);
        self.cached.extend(own.home.is_some().then_some(leaf));
    }

    fn store(&mut self, target: Expr, value: Expr, combine: Option<Elementwise>) -> Checked<()> {
        let is_varied = self.is_varied(&value);
        let value = self.atom(value)?;
        let target = self.view(target, Self::settle)?;
        let is_ordered = combine.map_or(is_varied, |op| !matches!(op, Add | Sub));
        if is_ordered && has_gather(&target) && is_float(&target) {
            self.store_one_by_one(&target, value, combine);
        } else {
            self.writer.push(StatementKind::Assign { target, value, combine });
        }
        Ok(())
    }

    /// Where a gather repeats a position, a later store hides or changes an earlier one. The reverse of a loop knows that.
    fn store_one_by_one(&mut self, target: &Expr, value: Expr, combine: Option<Elementwise>) {
        let (span, home) = (self.writer.span, self.writer.read(root(target)));
        let coordinates = Vec::from_iter((0..rank(&home)).map(|axis| {
            let indices = Vec::from_iter((0..rank(&home)).map(|_| self.writer.index()));
            let ((shape, sizes), body) = (split_lengths(lengths(&home)), Box::new(indices[axis].clone()));
            let all = ExprKind::Generate { indices: indices.iter().map(root).collect(), sizes, body };
            self.writer.bind(rebased(target, typed(all, element_of(&indices[0]), shape, span)))
        }));
        let whole = self.writer.bind(broadcast_like(value, &coordinates[0]));
        let (values, index) = (self.writer.bind(flat(&whole)), self.writer.index());
        let coordinates = Vec::from_iter(coordinates.iter().map(|it| self.writer.bind(flat(it))));
        let body = self.writer.nested(|writer| {
            let place = element_at(
                home,
                coordinates.iter().map(|it| writer.bind(take(it.clone(), 0, index.clone()))),
            );
            let mut stored = writer.bind(take(values.clone(), 0, index.clone()));
            if let Some(op) = combine {
                let old = writer.bind(place.clone());
                let old = writer.bind(build::cast(old, element_of(&stored), span));
                let combined = writer.bind(apply(op, [old, stored]));
                stored = writer.bind(build::cast(combined, element_of(&place), span));
            }
            writer.assign(place, stored);
        });
        let count = self.writer.bind(length(&values, 0));
        self.writer.count_up(root(&index), self.writer.integer(0), count, body);
    }
}
