//! The MLIR tutorial's form of a program: generic functions on `tensor<*xf64>`.
//!
//! It suits a program whose every shape can be inferred again from its literals and reshapes.
//! Specialisations that differ only in their shapes then become one function.

use crate::ir::{Attribute, Block, Module, Type};
use crate::model::{self, Element, Elementwise, shape};
use crate::sema::tree::{Call, Callee, Expr, ExprKind, FunctionId, Program, Statement, StatementKind};
use rustc_hash::FxHashMap;

/// The functions in an order that puts callees first, if the program has the generic form.
pub fn callees_first(program: &Program) -> Option<Vec<FunctionId>> {
    let mut survey = Survey { program, fits: FxHashMap::default(), order: Vec::new() };
    let has_parameters = !program.functions[program.entry.0].parameters.is_empty();
    (!has_parameters && survey.function(program.entry)).then_some(survey.order)
}

struct Survey<'a> {
    program: &'a Program,
    fits: FxHashMap<FunctionId, bool>,
    order: Vec<FunctionId>,
}

impl Survey<'_> {
    fn function(&mut self, id: FunctionId) -> bool {
        if let Some(&fits) = self.fits.get(&id) {
            return fits;
        }
        // Recursion meets this entry, and so does not fit.
        self.fits.insert(id, false);
        let fits = self.program.functions[id.0].body.iter().all(|statement| self.statement(statement));
        self.fits.insert(id, fits);
        self.order.push(id);
        fits
    }

    fn statement(&mut self, statement: &Statement) -> bool {
        match &statement.kind {
            StatementKind::Let(_, expr) | StatementKind::Print(expr) => self.expr(expr),
            StatementKind::LetCall(_, call) => self.call(call),
            StatementKind::Return(exprs) => self.exprs(exprs),
            _ => false,
        }
    }

    fn call(&mut self, call: &Call) -> bool {
        matches!(call.callee, Callee::Function(id) if self.exprs(&call.arguments) && self.function(id))
    }

    fn exprs(&mut self, exprs: &[Expr]) -> bool {
        exprs.iter().all(|expr| self.expr(expr))
    }

    /// No op here changes an element type, so the constants decide them all.
    fn expr(&mut self, expr: &Expr) -> bool {
        use Elementwise::{Add, Div, Mul, Neg, Sub};
        match &expr.kind {
            ExprKind::Constant(tensor) => tensor.kind() == Element::F64,
            ExprKind::Variable(_) => true,
            ExprKind::Elementwise(Add | Sub | Mul | Div | Neg, operands) | ExprKind::Struct(operands) => {
                self.exprs(operands)
            }
            ExprKind::Reshape { operand, .. } | ExprKind::Field(operand, _) => {
                !expr.ty.is_dynamic() && self.expr(operand)
            }
            ExprKind::Transpose { operand, axes } => {
                *axes == shape::reversed_axes(axes.len()) && self.expr(operand)
            }
            ExprKind::Call(call) => self.call(call),
            _ => false,
        }
    }
}

pub fn erased<'m>(module: &'m Module, ty: &model::Type) -> Type<'m> {
    match ty {
        model::Type::Tensor(tensor) => Type::unranked_tensor(Type::of_element(module, tensor.element)),
        model::Type::String => Type::toy_string(module),
        model::Type::Struct(record) => Type::toy_struct(
            module,
            &record.fields.iter().map(|field| erased(module, &field.ty)).collect::<Vec<_>>(),
        ),
    }
}

/// One op, with its operands numbered in the order of their definitions.
#[derive(PartialEq, Eq, Hash)]
pub struct Line<'m> {
    name: &'m str,
    operands: Vec<usize>,
    attributes: Vec<(&'m str, Attribute<'m>)>,
}

/// A key that is equal for bodies without regions that are alike: the types of all values, and the ops.
pub fn outline(body: Block) -> (Vec<Type>, Vec<Line>) {
    let ops = body.ops();
    let values: Vec<_> = body.arguments().into_iter().chain(ops.iter().flat_map(|op| op.results())).collect();
    let numbers: FxHashMap<_, _> = values.iter().zip(0..).collect();
    let lines = ops.into_iter().map(|op| Line {
        name: op.name(),
        operands: op.operands().iter().map(|operand| numbers[operand]).collect(),
        attributes: op.attributes(),
    });
    (values.iter().map(|value| value.ty()).collect(), lines.collect())
}
