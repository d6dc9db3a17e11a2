//! Rewrites a typed tree so that only plain element types are left in it. No later stage knows the others.
//!
//! An unsigned integer or a 16-bit float becomes the signed integer of the same width. A complex tensor becomes a
//! struct of two real ones, which vectors suit better than pairs:
//!
//! ```text
//! (z + w)[i]      =>      {(z.re + w.re)[i], (z.im + w.im)[i]}
//! ```
//!
//! Hosts keep complex numbers in pairs, so the entry converts its arguments and results.

use super::build::{self, Lets};
use super::call::Outcome;
use super::extended::is_complex;
use super::operand::Operand;
use super::tree::{Block, Call, Callee, Expr, ExprKind, Function, FunctionId, Statement, StatementKind};
use super::{Analyzer, Checked, Frame};
use crate::model::{Element, Field, Size, TensorType, Type};

fn represented(ty: &Type) -> Type {
    ty.map_extended(&|TensorType { element, shape }| {
        let part = Type::Tensor(TensorType { element: element.stored_as(), shape: shape.clone() });
        if !element.is_complex() {
            return part;
        }
        let fields = ["re", "im"].map(|name| Field { name: name.into(), ty: part.clone() }).into();
        Type::structure(element.name(), fields)
    })
}

fn stood_for(ty: &Type) -> Vec<Option<Element>> {
    match ty {
        Type::Struct(record) => record.fields.iter().flat_map(|field| stood_for(&field.ty)).collect(),
        Type::Tensor(tensor) if tensor.element.is_complex() => vec![None; 2],
        Type::Tensor(tensor) => vec![Some(tensor.element).filter(|it| it.is_extended())],
        Type::String => vec![None],
    }
}

impl Analyzer<'_> {
    /// Gives the program's new entry.
    pub fn represent(&mut self, entry: FunctionId) -> Checked<FunctionId> {
        let adapter = self.adapter(entry)?;
        self.represent_new_functions()?;
        Ok(adapter.map_or(entry, |adapter| self.functions.add(adapter)))
    }

    pub fn represent_new_functions(&mut self) -> Checked<()> {
        // The library's functions that this calls are added at the end, and have their turn too.
        while self.represented < self.functions.count() {
            let id = FunctionId(self.represented);
            let mut function = self.functions[id].function.take().expect("every body has been analysed");
            let frame = Frame { function: Some(id), variables: function.variables, ..Frame::default() };
            function.variables = self.in_frame(frame, |analyzer| {
                analyzer.represent_block(&mut function.body)?;
                Checked::Ok(std::mem::take(&mut analyzer.frame.variables))
            })?;
            for variable in function.variables.iter_mut().filter(|variable| variable.ty.has_extended()) {
                (variable.stands_for, variable.ty) = (stood_for(&variable.ty), represented(&variable.ty));
            }
            function.results.iter_mut().for_each(|ty| *ty = represented(ty));
            self.functions[id].function = Some(function);
            self.finish()?;
            self.represented += 1;
        }
        Ok(())
    }

    fn represent_block(&mut self, block: &mut Block) -> Checked<()> {
        for mut statement in std::mem::take(block) {
            let span = statement.span;
            match statement.kind {
                StatementKind::Assign { target, value, combine } if is_complex(&target) => {
                    let mut lets = Lets::default();
                    let mut computed = self.parts(value, &mut lets)?;
                    // Storing the real part must not change what the other is computed from.
                    let id = self.new_variable(None, computed[1].ty.clone(), span);
                    let read = build::variable(id, computed[1].ty.clone(), span);
                    lets.0.push((id, std::mem::replace(&mut computed[1], read)));
                    let targets = self.parts(target, &mut lets)?;
                    block.extend(lets.statements(span));
                    let store = |(target, value)| {
                        build::statement(StatementKind::Assign { target, value, combine }, span)
                    };
                    block.extend(targets.into_iter().zip(computed).map(store));
                }
                StatementKind::Print(ref value) if value.ty.has_extended() => {
                    self.print_extended(statement, block)?
                }
                StatementKind::Println(ref values) if values.iter().any(|it| it.ty.has_extended()) => {
                    self.print_extended(statement, block)?;
                }
                _ => {
                    let (exprs, blocks) = statement.kind.parts_mut();
                    exprs.into_iter().try_for_each(|expr| self.represent_expr(expr))?;
                    blocks
                        .into_iter()
                        .try_for_each(|inner| self.deeper(span, |it| it.represent_block(inner)))?;
                    block.push(statement);
                }
            }
        }
        Ok(())
    }

    fn print_extended(&mut self, mut statement: Statement, block: &mut Block) -> Checked<()> {
        let (span, is_line, mut own) =
            (statement.span, matches!(statement.kind, StatementKind::Println(_)), Block::new());
        let values = statement.kind.parts_mut().0.into_iter();
        let values: Vec<_> = values.map(|value| self.temporary(build::taken(value), &mut own)).collect();
        let last = values.len() - 1;
        for (position, value) in values.into_iter().enumerate() {
            let is_bare = is_line && value.ty.as_tensor().is_some_and(|ty| ty.shape.is_empty());
            let outcome = match value.ty {
                Type::String => Outcome::Effect(StatementKind::Print(value)),
                _ => self.call_library(
                    if is_bare { "_print_number" } else { "_print" },
                    vec![Operand::Typed(value)],
                    span,
                )?,
            };
            self.perform(outcome, span, &mut own);
            let gap = build::string(if position == last { "\n" } else { " " }, span);
            own.extend(is_line.then(|| build::statement(StatementKind::Print(gap), span)));
        }
        self.represent_block(&mut own)?;
        block.append(&mut own);
        Ok(())
    }

    fn represent_expr(&mut self, expr: &mut Expr) -> Checked<()> {
        self.deeper(expr.span, |analyzer| analyzer.represent_node(expr))
    }

    fn represent_node(&mut self, expr: &mut Expr) -> Checked<()> {
        if let Some(call) = self.complex_operation(expr)? {
            *expr = call;
            return self.represent_expr(expr);
        }
        let holds_parts = matches!(
            expr.kind,
            ExprKind::Variable(_)
                | ExprKind::Field(..)
                | ExprKind::Struct(_)
                | ExprKind::Call(_)
                | ExprKind::If(..)
                | ExprKind::Let { .. }
        );
        if is_complex(expr) && !holds_parts {
            *expr = self.by_parts(build::taken(expr))?;
            return Ok(());
        }
        if let ExprKind::Lengths { operand, .. } = &mut expr.kind
            && is_complex(operand)
        {
            **operand = build::complex_part(build::taken(operand), 0);
        }
        let (own, last) = (expr.ty.element(), expr.operands().last().and_then(|it| it.ty.element()));
        expr.operands_mut().into_iter().try_for_each(|operand| self.represent_expr(operand))?;
        expr.ty = represented(&expr.ty);
        match (&mut expr.kind, own.zip(last)) {
            (ExprKind::Cast(operand), Some((to, from))) if to.is_extended() || from.is_extended() => {
                *expr = self.stored_cast(build::taken(operand), from, to)?;
            }
            (_, Some((_, last))) if last.is_extended() && last.is_integer() => {
                *expr = self.unsigned_operation(build::taken(expr), last)?;
            }
            _ => {}
        }
        Ok(())
    }

    /// The same operation on the real parts and on the imaginary ones.
    fn by_parts(&mut self, mut re: Expr) -> Checked<Expr> {
        let (whole, span, mut lets) = (represented(&re.ty), re.span, Lets::default());
        let body = match re.kind {
            ExprKind::Generate { .. } => Some(0),
            ExprKind::Fold { .. } => Some(2),
            _ => None,
        };
        let mut operands = Vec::new();
        for (position, operand) in re.operands_mut().into_iter().map(build::taken).enumerate() {
            operands.push(if body == Some(position) {
                // What a body binds must stay inside it.
                let mut inner = Lets::default();
                self.parts(operand, &mut inner)?.map(|part| Lets(inner.0.clone()).around(part))
            } else if is_complex(&operand) {
                self.parts(operand, &mut lets)?
            } else {
                let mut shared = operand;
                self.represent_expr(&mut shared)?;
                let shared = self.once(shared, &mut lets);
                [shared.clone(), shared]
            });
        }
        if let Type::Tensor(ty) = &mut re.ty {
            ty.element = ty.element.stored_as();
        }
        let mut im = re.clone();
        for ((re, im), parts) in re.operands_mut().into_iter().zip(im.operands_mut()).zip(operands) {
            [*re, *im] = parts;
        }
        Ok(lets.around(Expr { kind: ExprKind::Struct(vec![re, im]), ty: whole, span }))
    }

    /// The represented parts of a complex tensor, which may read what this adds to `lets`.
    fn parts(&mut self, mut whole: Expr, lets: &mut Lets) -> Checked<[Expr; 2]> {
        self.represent_expr(&mut whole)?;
        while let ExprKind::Let { variable, value, body } = whole.kind {
            lets.0.push((variable, *value));
            whole = *body;
        }
        if let ExprKind::Struct(parts) = whole.kind {
            return Ok(parts.try_into().expect("there are two"));
        }
        let whole = self.once(whole, lets);
        Ok([0, 1].map(|part| build::field(whole.clone(), part, whole.span)))
    }

    /// A function that calls the entry for a host, if their types differ. It is represented already.
    fn adapter(&mut self, entry: FunctionId) -> Checked<Option<Function>> {
        let Function { name, span, parameters, results, variables, .. } =
            self.functions[entry].function.as_ref().expect("it has been analysed");
        let given: Vec<_> = parameters.iter().map(|id| variables[id.0].clone()).collect();
        if !given.iter().map(|it| &it.ty).chain(results).any(Type::has_extended) {
            return Ok(None);
        }
        let (name, span, results) = (name.clone(), *span, results.clone());
        self.in_frame(Frame::default(), |analyzer| {
            let (mut parameters, mut arguments) = (Vec::new(), Vec::new());
            for variable in &given {
                let id = analyzer.new_variable(variable.name.as_deref(), variable.ty.for_host(), span);
                parameters.push(id);
                arguments.push(converted(
                    build::variable(id, variable.ty.for_host(), span),
                    &variable.ty,
                    Way::In,
                )?);
            }
            let ids: Vec<_> =
                results.iter().map(|ty| analyzer.new_variable(None, represented(ty), span)).collect();
            let returned = ids
                .iter()
                .zip(&results)
                .map(|(&id, ty)| converted(build::variable(id, represented(ty), span), ty, Way::Out));
            let returned = StatementKind::Return(returned.collect::<Checked<_>>()?);
            let call = StatementKind::LetCall(ids, Call { callee: Callee::Function(entry), arguments });
            let body = [call, returned].map(|kind| build::statement(kind, span)).into();
            let (results, variables) =
                (results.iter().map(Type::for_host).collect(), std::mem::take(&mut analyzer.frame.variables));
            Ok(Some(Function { name, span, parameters, results, variables, body }))
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Way {
    In,
    Out,
}

/// A value of the type `ty`, from the host's form to the represented one, or the other way.
fn converted(value: Expr, ty: &Type, way: Way) -> Checked<Expr> {
    let span = value.span;
    let field = |position| build::field(value.clone(), position, span);
    let fields = match (ty, way) {
        _ if !ty.has_extended() => return Ok(value),
        (Type::Struct(record), _) => record
            .fields
            .iter()
            .enumerate()
            .map(|(at, own)| converted(field(at), &own.ty, way))
            .collect::<Checked<_>>()?,
        (Type::Tensor(TensorType { element, shape }), _) if element.is_complex() => {
            let axis = shape.len();
            if way == Way::In {
                let part = |at| build::take(field(0), axis, build::position(build::integer(at, span)), span);
                vec![part(0)?, part(1)?]
            } else {
                let parts =
                    vec![build::new_axis(field(0), axis, span)?, build::new_axis(field(1), axis, span)?];
                let shape = [&shape[..], &[Size::Known(2)]].concat();
                vec![build::tensor(ExprKind::Concat { parts, axis }, element.stored_as(), shape, span)?]
            }
        }
        (_, Way::In) => return Ok(field(0)),
        (_, Way::Out) => vec![value],
    };
    Ok(Expr {
        kind: ExprKind::Struct(fields),
        ty: if way == Way::In { represented(ty) } else { ty.for_host() },
        span,
    })
}
