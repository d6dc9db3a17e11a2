//! Index notation: `var c[i, j] = …` and `sum[k](…)`, with ranges taken from what they subscript.

use super::operand::Operand;
use super::scopes::Meaning;
use super::tree::{Expr, ExprKind, VariableId};
use super::{Analyzer, Checked, build, fail};
use crate::diagnostics::{Diagnostic, Span};
use crate::model::{Element, Reduction, Size, Type};
use crate::syntax::ast::{self, Name};

/// An index with its bounds, whether they were written or inferred.
struct Ranged {
    variable: VariableId,
    start: Operand,
    stop: Operand,
}

impl<'a> Analyzer<'a> {
    /// Declares a read-only `i64`.
    pub fn declare_index(&mut self, name: &'a Name) -> Checked<VariableId> {
        let ty = Type::scalar(Element::I64);
        let id = self.new_variable(Some(&name.text), ty.clone(), name.span);
        self.declare(name, Meaning::ReadOnly(build::variable(id, ty, name.span)))?;
        Ok(id)
    }

    /// If `index` is an index whose range is not written, takes it from the axis that it subscripts.
    pub fn note_range(&mut self, index: &Operand, size: Size) -> Checked<()> {
        let Some(id) = index.as_variable() else { return Ok(()) };
        let (Some(range), Size::Known(size)) = (self.frame.ranges.get_mut(&id), size) else { return Ok(()) };
        let &mut (first_size, first_use) = range.get_or_insert((size, index.span()));
        if first_size != size {
            let name = self.frame.variables[id.0].name.as_deref().unwrap_or_default();
            let message =
                format!("the index `{name}` subscripts axes of different sizes: {first_size} and {size}");
            let note =
                format!("this axis has size {first_size}; to use only a part, write `{name} in lo:hi`");
            return Err(Diagnostic::at(index.span(), message).with_note(note, first_use));
        }
        Ok(())
    }

    /// Analyses a scalar body with its indices in scope.
    fn over_indices(
        &mut self,
        indices: &'a [ast::Index],
        body: &'a ast::Expr,
    ) -> Checked<(Vec<Ranged>, Operand)> {
        build::check_shape(&vec![Size::Dynamic; indices.len()], indices[0].name.span)?;
        let was_inside = self.frame.in_index_notation;
        let (declared, body) = self.in_block(|analyzer| {
            let mut declared = Vec::new();
            for index in indices {
                let bounds = match &index.range {
                    Some((start, stop)) => Some((analyzer.expression(start)?, analyzer.expression(stop)?)),
                    None => None,
                };
                let variable = analyzer.declare_index(&index.name)?;
                if bounds.is_none() {
                    analyzer.frame.ranges.insert(variable, None);
                }
                declared.push((variable, bounds, &index.name));
                // All that follows the first index is evaluated once for each of its values.
                analyzer.frame.in_index_notation = true;
            }
            Checked::Ok((declared, analyzer.expression(body)?))
        })?;
        self.frame.in_index_notation = was_inside;
        if !body.tensor("index notation")?.shape.is_empty() {
            return fail(body.span(), format!("the body of index notation must be a scalar, not {body}"));
        }
        let ranged = declared.into_iter().map(|(variable, bounds, name)| {
            let (start, stop) = bounds.map_or_else(|| self.inferred_bounds(variable, name), Ok)?;
            Ok(Ranged { variable, start, stop })
        });
        Ok((ranged.collect::<Checked<_>>()?, body))
    }

    fn inferred_bounds(&mut self, variable: VariableId, name: &Name) -> Checked<(Operand, Operand)> {
        let Name { text, span } = name;
        let Some((size, _)) = self.frame.ranges.remove(&variable).flatten() else {
            let why = "it subscripts no axis of known size on its own";
            return fail(*span, format!("the index `{text}` has no range, as {why}; write `{text} in 0:n`"));
        };
        let whole = |value: usize| Operand::array(super::constant::Array::whole(value as i128), *span);
        Ok((whole(0), whole(size)))
    }

    /// The value of `var c[i, j] = body`, whose annotation may state an element type for a weak body.
    pub fn definition(
        &mut self,
        indices: &'a [ast::Index],
        body: &'a ast::Expr,
        stated: Option<Element>,
        span: Span,
    ) -> Checked<Expr> {
        let (indices, body) = self.over_indices(indices, body)?;
        let mut shape = Vec::new();
        for Ranged { start, stop, .. } in &indices {
            if start.constant_integer("a defining index's bound")? != 0 {
                return fail(start.span(), "a defining index must start at 0");
            }
            shape.push(Size::Known(stop.constant_integer("a defining index's bound")?.max(0) as usize));
        }
        let body = match stated {
            Some(element) => super::convert::assigned_element(body, element, span)?,
            None => body.settle()?,
        };
        let indices = indices.iter().map(|index| index.variable).collect();
        build::rearranged(body, shape, span, |body| ExprKind::Generate { indices, body })
    }

    pub fn fold(&mut self, name: &Name, indices: &'a [ast::Index], body: &'a ast::Expr) -> Checked<Operand> {
        let op = Reduction::from_name(&name.text).expect("the parser knows the reductions that take indices");
        let (indices, body) = self.over_indices(indices, body)?;
        let body = body.settle()?;
        let element = op.operand(build::tensor_type(&body).element);
        let mut result = build::cast(body, element, name.span);
        for Ranged { variable, start, stop } in indices.into_iter().rev() {
            let [start, stop] =
                [start, stop].map(|bound| bound.scalar_index("an index's bound").map(Box::new));
            let kind =
                ExprKind::Fold { op, index: variable, start: start?, stop: stop?, body: Box::new(result) };
            result = build::scalar(kind, element, name.span);
        }
        Ok(Operand::Typed(result))
    }
}
