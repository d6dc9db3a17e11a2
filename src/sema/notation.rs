//! Index notation: `var c[i, j] = …` and `sum[k](…)`, with ranges taken from what they subscript.

use super::build::Lets;
use super::operand::Operand;
use super::scopes::Meaning;
use super::sizes::{Wanted, length_from_variables, source_of_axis};
use super::tree::{Expr, ExprKind, VariableId};
use super::{Analyzer, Checked, build, fail};
use crate::diagnostics::{Diagnostic, Span};
use crate::model::{Element, Elementwise, Reduction, Size, Type};
use crate::syntax::ast::{self, Name};

/// An index with its bounds, whether they were written or inferred.
struct Ranged {
    variable: VariableId,
    start: Operand,
    stop: Operand,
}

/// The axes along which an index is a whole subscript.
#[derive(Default)]
pub struct Subscripted {
    /// The first whose size is a constant, and where.
    fixed: Option<(usize, Span)>,
    /// The lengths that variables have only at run time.
    lengths: Vec<Expr>,
    /// The length of a value such as `a[:n]`, which sets the range only if nothing else does.
    computed: Option<Expr>,
}

impl Subscripted {
    fn add(&mut self, operand: &Expr, axis: usize, index: VariableId, span: Span) {
        let mut sources =
            std::iter::successors(Some((operand, axis)), |&(value, axis)| source_of_axis(value, axis));
        // What is declared after the index does not exist where its range is needed.
        let is_outside = |value: &Expr| !value.reads(&|id| id.0 >= index.0);
        match length_from_variables(operand, axis).filter(is_outside) {
            Some(length) => self.lengths.push(Expr { span, ..length }),
            None if self.computed.is_none() => {
                self.computed = sources
                    .find(|source| is_outside(source.0))
                    .map(|(value, axis)| build::length(value.clone(), axis, span));
            }
            None => {}
        }
    }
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
    pub fn note_range(&mut self, index: &Operand, operand: &Operand, axis: usize, size: Size) -> Checked<()> {
        let Some((id, range)) =
            index.as_variable().and_then(|id| Some((id, self.frame.ranges.get_mut(&id)?)))
        else {
            return Ok(());
        };
        let size = match (size, operand) {
            (Size::Known(size), _) => size,
            (_, Operand::Typed(operand)) => {
                range.add(operand, axis, id, index.span());
                return Ok(());
            }
            _ => return Ok(()),
        };
        let &mut (first_size, first_use) = range.fixed.get_or_insert((size, index.span()));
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
        checks: &mut Lets,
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
                    analyzer.frame.ranges.insert(variable, Subscripted::default());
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
            let (start, stop) = bounds.map_or_else(|| self.inferred_bounds(variable, name, checks), Ok)?;
            Ok(Ranged { variable, start, stop })
        });
        Ok((ranged.collect::<Checked<_>>()?, body))
    }

    fn inferred_bounds(
        &mut self,
        variable: VariableId,
        name: &Name,
        checks: &mut Lets,
    ) -> Checked<(Operand, Operand)> {
        let Name { text, span } = name;
        let Subscripted { fixed, lengths, computed } =
            self.frame.ranges.remove(&variable).unwrap_or_default();
        let whole = |value: usize| Operand::array(super::constant::Array::whole(value as i128), *span);
        let mut lengths = lengths.into_iter();
        let Some(stop) =
            fixed.map(|(size, _)| whole(size)).or_else(|| lengths.next().or(computed).map(Operand::Typed))
        else {
            let why = "it subscripts no axis on its own, or none whose length is the same throughout";
            return fail(*span, format!("the index `{text}` has no range, as {why}; write `{text} in 0:n`"));
        };
        for length in lengths {
            let span = length.span;
            self.once(build::same_length(stop.clone().scalar_index("a size")?, length, span), checks);
        }
        Ok((whole(0), stop))
    }

    /// The value of `var c[i, j] = body`, whose annotation may state an element type for a weak body.
    pub fn definition(
        &mut self,
        indices: &'a [ast::Index],
        body: &'a ast::Expr,
        stated: Option<Element>,
        span: Span,
    ) -> Checked<Expr> {
        let (mut checks, mut wanted) = (Lets::default(), Vec::new());
        let (indices, body) = self.over_indices(indices, body, &mut checks)?;
        for Ranged { start, stop, .. } in &indices {
            if start.constant_integer("the start of a defining index")? != 0 {
                return fail(start.span(), "a defining index must start at 0");
            }
            wanted.push(match stop {
                Operand::Typed(value)
                    if value.reads(&|id| indices.iter().any(|index| index.variable == id)) =>
                {
                    return fail(value.span, "the bound of a defining index cannot depend on another index");
                }
                Operand::Typed(Expr { kind: ExprKind::Lengths { .. }, .. }) => Wanted::of(stop.clone())?,
                Operand::Typed(_) => {
                    let stop = stop.clone().scalar_index("an index's bound")?;
                    Wanted::Computed(build::on_integers(Elementwise::Maximum, stop, build::integer(0, span)))
                }
                _ => Wanted::Constant(stop.constant_integer("a defining index's bound")?.max(0) as usize),
            });
        }
        let (shape, sizes) = Wanted::split(wanted);
        let body = match stated {
            Some(element) => super::convert::assigned_element(body, element, span)?,
            None => body.settle()?,
        };
        let indices = indices.iter().map(|index| index.variable).collect();
        Ok(checks.around(build::rearranged(body, shape, span, |body| ExprKind::Generate {
            indices,
            sizes,
            body,
        })?))
    }

    pub fn fold(&mut self, name: &Name, indices: &'a [ast::Index], body: &'a ast::Expr) -> Checked<Operand> {
        let op = Reduction::from_name(&name.text).expect("the parser knows the reductions that take indices");
        let mut checks = Lets::default();
        let (indices, body) = self.over_indices(indices, body, &mut checks)?;
        let body = body.settle()?;
        let element = op.operand(build::tensor_type(&body).element);
        if element.is_complex() && op != Reduction::Sum {
            return fail(name.span, super::arithmetic::not_for_complex(&format!("`{}[…]`", name.text)));
        }
        let mut result = build::cast(body, element, name.span);
        for Ranged { variable, start, stop } in indices.into_iter().rev() {
            let [start, stop] =
                [start, stop].map(|bound| bound.range_bound("an index's bound").map(Box::new));
            let kind =
                ExprKind::Fold { op, index: variable, start: start?, stop: stop?, body: Box::new(result) };
            result = build::scalar(kind, element, name.span);
        }
        Ok(Operand::Typed(checks.around(result)))
    }
}
