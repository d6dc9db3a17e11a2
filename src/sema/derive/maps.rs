//! Finds the loops that are really index notation, and takes their arithmetic out into a nest, whose reverse is parallel.
//!
//! ```text
//! for i in 1:n { v[i] = f(u[i - 1], u[i]); }      =>      t[k] = f(u[k], u[k + 1]); for i in 1:n { v[i] = t[i - 1]; }
//! ```

use super::algebra::*;
use super::nest::{Axis, Nest, needed_by};
use super::writer::Writer;
use crate::sema::build;
use crate::sema::tree::{Block, Expr, ExprKind, Statement, StatementKind};
use crate::sema::walk::{self, Node};

/// A perfect nest of loops around one store.
struct Map {
    /// The bounds of the inner loops.
    before: Block,
    axes: Vec<Axis>,
    steps: Block,
    store: Statement,
}

impl Map {
    fn of(whole: &Statement) -> Option<Self> {
        let (mut before, mut axes, mut steps, mut last) = (Block::new(), Vec::<Axis>::new(), &[][..], whole);
        while let StatementKind::For { index, start, stop, step: 1, body } = &last.kind {
            let is_fixed = |value: &Expr| {
                build::is_simple(value) && !may_fail(value) && !axes.iter().any(|axis| axis.is_read_by(value))
            };
            (steps.iter().all(|step| defined(step).is_some_and(|it| is_fixed(it.1)))
                && is_fixed(start)
                && is_fixed(stop))
            .then_some(())?;
            before.extend_from_slice(steps);
            axes.push(Axis { index: *index, start: start.clone(), stop: stop.clone() });
            (last, steps) = body.split_last()?;
        }
        let StatementKind::Assign { target, .. } = &last.kind else { return None };
        let (steps, positions) = (steps.to_vec(), needed_by(&steps.to_vec(), [target]));
        let reads =
            |block: &Block, id| block.iter().filter_map(defined).any(|it| it.1.reads(&|own| own == id));
        let is_map = !axes.is_empty()
            && is_float(target)
            && rank(target) == 0
            && !reads(&steps, root(target))
            && axes.iter().all(|axis| axis.is_read_by(target) || reads(&positions, axis.index));
        is_map.then(|| Self { before, axes, steps, store: last.clone() })
    }
}

fn may_fail(value: &Expr) -> bool {
    matches!(value.kind, ExprKind::Elementwise(op, _) if op.may_fail())
        || value.operands().into_iter().any(may_fail)
}

impl Writer<'_, '_> {
    /// Rewrites a flat block whose activity is known.
    pub fn extract_maps(&mut self, block: Block) -> Block {
        let outer = self.open();
        for mut statement in block {
            self.span = statement.span;
            if Map::of(&statement).and_then(|map| self.extract(map)).is_none() {
                statement
                    .kind
                    .parts_mut()
                    .1
                    .into_iter()
                    .for_each(|inner| *inner = self.extract_maps(std::mem::take(inner)));
                self.block.push(statement);
            }
        }
        self.close(outer)
    }

    fn extract(&mut self, Map { before, axes, steps, mut store }: Map) -> Option<()> {
        let StatementKind::Assign { target, value, .. } = &mut store.kind else {
            unreachable!("it is a store")
        };
        let is_effect = |node: &Node| matches!(node, Node::Call(call, _) if self.analyzer.has_effects(call));
        let has_effects = walk::nodes(&steps).iter().any(is_effect);
        let reads = steps
            .iter()
            .filter_map(defined)
            .filter(|(id, value)| self.active.contains(id) && is_view(value))
            .count();
        if has_effects
            || reads < 2
            || !self.is_active(value)
            || !Nest::is_elementary(&steps, |id| self.active.contains(&id))
        {
            return None;
        }
        self.block.extend(before);
        let (mut free, mut own_steps) = (Vec::new(), Block::new());
        for axis in &axes {
            let own =
                Axis { index: root(&self.index()), start: self.integer(0), stop: self.bind(axis.trips()) };
            own_steps.push(build::statement(
                StatementKind::Let(axis.index, own.read() + axis.start.clone()),
                self.span,
            ));
            free.push(own);
        }
        own_steps.extend(steps.clone());
        let table =
            self.bind(Nest { free, summed: Vec::new(), steps: own_steps, value: value.clone() }.into_expr());
        let body = self.nested(|writer| {
            writer.block.extend(needed_by(&steps, [&*target]));
            let position =
                Vec::from_iter(axes.iter().map(|axis| writer.bind(axis.read() - axis.start.clone())));
            *value = writer.bind(element_at(table.clone(), position));
        });
        self.active.extend([root(&table), root(value)]);
        self.loops(&axes, [body, vec![store]].concat());
        Some(())
    }
}
