//! From the typed view to an op.

use super::{Bound, Literal, ToyOp};
use crate::ir::{Attribute, Builder, Module, NewOp, Op, Type, Value};
use crate::model::{Element, Style};

impl<'m> Builder<'m> {
    /// Starts a `toy` op with its attributes. The caller adds operands, results and regions.
    pub fn toy(self, op: &ToyOp) -> NewOp<'m> {
        let module = self.module;
        let string = |text: &str| Attribute::string(module, text);
        let flag = |is_set: bool| is_set.then(|| Attribute::unit(module));
        let integer = |value: i64| Attribute::i64(module, value);
        let count = |value: &usize| integer(*value as i64);
        let list = |axes: &Vec<usize>| {
            Attribute::i64_array(module, &axes.iter().map(|&axis| axis as i64).collect::<Vec<_>>())
        };
        let number = |parameter: &Option<u32>| parameter.map(|number| integer(number.into()));
        let stored = |element: &Option<Element>| element.map(|element| string(element.name()));

        let new = self.op(op.name());
        match op {
            ToyOp::Call { callee } => new.attribute("callee", Attribute::symbol(module, callee)),
            ToyOp::ExternCall { symbol } => new.attribute("symbol", string(symbol)),
            ToyOp::Constant(tensor) => new.attribute("value", Attribute::tensor(module, tensor)),
            ToyOp::String(text) | ToyOp::StringAddress(text) => new.attribute("value", string(text)),
            ToyOp::StructConstant(fields) => new.attribute("value", literals(module, fields)),
            ToyOp::Field(index) => new.attribute("index", count(index)),
            ToyOp::Elementwise(function) if op.name() == "toy.map" => {
                new.attribute("function", string(function.name()))
            }
            ToyOp::Transpose { axes } => new.attribute("axes", axes.as_ref().map(list)),
            ToyOp::Reshape { open } => new.attribute("open", open.as_ref().map(count)),
            ToyOp::NewAxis { axis }
            | ToyOp::Concat { axis }
            | ToyOp::Cumsum { axis }
            | ToyOp::Dim { axis }
            | ToyOp::Mask { axis } => new.attribute("axis", count(axis)),
            ToyOp::Take { axis, from_end } => {
                new.attribute("axis", count(axis)).attribute("from_end", flag(*from_end))
            }
            ToyOp::Slice { axis, start, stop, step } => {
                let from_end = |bound: &Option<Bound>| flag(bound.is_some_and(|bound| bound.from_end));
                let segments = [1, start.is_some().into(), stop.is_some().into()];
                new.attribute("axis", count(axis))
                    .attribute("step", integer(*step))
                    .attribute("start_from_end", from_end(start))
                    .attribute("stop_from_end", from_end(stop))
                    .attribute("operandSegmentSizes", Attribute::i32_array(module, &segments))
            }
            ToyOp::Reduce { op, axes } => {
                new.attribute("reduction", string(op.name())).attribute("axes", list(axes))
            }
            ToyOp::Fold(op) => new.attribute("reduction", string(op.name())),
            ToyOp::For { step } => new.attribute("step", integer(*step)),
            ToyOp::Var { name, parameter } => {
                new.attribute("name", string(name)).attribute("parameter", number(parameter))
            }
            ToyOp::Assign { combine } => new.attribute("combine", combine.map(|op| string(op.name()))),
            ToyOp::Print { style, element } => {
                let format =
                    if let Style::Converted(it) = style { Some(string(&it.to_string())) } else { None };
                let new = new.attribute("bare", flag(*style == Style::Bare));
                new.attribute("format", format).attribute("element", stored(element))
            }
            ToyOp::Fail { format } => new.attribute("format", string(format)),
            ToyOp::DebugVariable { name, parameter, element } => new
                .attribute("name", string(name))
                .attribute("parameter", number(parameter))
                .attribute("element", stored(element)),
            _ => new,
        }
    }

    /// A `toy.constant` of dense elements that are already an attribute.
    pub fn toy_constant(self, elements: Attribute<'m>) -> Value<'m> {
        self.op("toy.constant").attribute("value", elements).value(elements.ty())
    }

    /// A `toy.struct` of these values.
    pub fn toy_struct(self, fields: &[Value<'m>]) -> Value<'m> {
        let types: Vec<_> = fields.iter().map(|field| field.ty()).collect();
        self.toy(&ToyOp::Struct).operands(fields.iter().copied()).value(Type::toy_struct(self.module, &types))
    }
}

impl ToyOp {
    /// Makes a parameter's `toy.var` a local one. Any other op stays as it is.
    pub fn forget_parameter_number(op: Op) {
        op.remove_attribute("parameter");
    }

    /// Points a call at another function.
    pub fn set_callee<'m>(module: &'m Module, call: Op<'m>, callee: &str) {
        call.set_attribute("callee", Attribute::symbol(module, callee));
    }
}

fn literals<'m>(module: &'m Module, fields: &[Literal]) -> Attribute<'m> {
    let attribute = |field: &Literal| match field {
        Literal::Tensor(tensor) => Attribute::tensor(module, tensor),
        Literal::String(text) => Attribute::string(module, text),
        Literal::Struct(fields) => literals(module, fields),
    };
    Attribute::array(module, &fields.iter().map(attribute).collect::<Vec<_>>())
}
