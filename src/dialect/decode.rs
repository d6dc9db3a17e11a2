//! From an op to its typed view.

use super::{Bound, Literal, ToyOp};
use crate::ir::{Attribute, Op, Value};
use crate::model::{Conversion, Element, Elementwise, Reduction, Style};

impl ToyOp {
    /// `None` for an op of another dialect, or one whose attributes mean nothing.
    pub fn decode(op: Op) -> Option<Self> {
        let text = |name| op.attribute(name)?.as_str();
        let string = |name| text(name).map(str::to_owned);
        let flag = |name| op.attribute(name).is_some();
        let integer = |name| op.attribute(name)?.as_integer();
        let count = |name| usize::try_from(integer(name)?).ok();
        let parameter = || u32::try_from(integer("parameter")?).ok();
        let element = || {
            optional(op, "element", |name| Element::from_name(name.as_str()?).filter(|it| !it.is_extended()))
        };
        let reduction = || Reduction::from_name(text("reduction")?);

        Some(match op.name().strip_prefix("toy.")? {
            "func" => Self::Func,
            "return" => Self::Return,
            "generic_call" => Self::Call { callee: Self::callee(op)?.to_owned() },
            "extern_call" => Self::ExternCall { symbol: string("symbol")? },
            "constant" => Self::Constant(op.attribute("value")?.as_tensor()?),
            "string" => Self::String(string("value")?),
            "struct_constant" => Self::StructConstant(literals(op.attribute("value")?)?),
            "struct" => Self::Struct,
            "struct_access" => Self::Field(count("index")?),
            "cast" => Self::Cast,
            "convert" => Self::Convert,
            name @ ("add" | "sub" | "mul" | "div" | "neg") => {
                Self::Elementwise(Elementwise::from_name(name)?)
            }
            "map" => Self::Elementwise(Elementwise::from_name(text("function")?)?),
            "broadcast" => Self::Broadcast,
            "reshape" => Self::Reshape { open: count("open") },
            "dim" => Self::Dim { axis: count("axis")? },
            "same_length" => Self::SameLength,
            "mask" => Self::Mask { axis: count("axis")? },
            "transpose" => Self::Transpose { axes: optional(op, "axes", axes)? },
            "new_axis" => Self::NewAxis { axis: count("axis")? },
            "take" => Self::Take { axis: count("axis")?, from_end: flag("from_end") },
            "slice" => {
                let segments = op.attribute("operandSegmentSizes")?.as_integers()?;
                let bound = |index, name| (segments[index] == 1).then(|| Bound { from_end: flag(name) });
                let (start, stop) = (bound(1usize, "start_from_end"), bound(2, "stop_from_end"));
                Self::Slice { axis: count("axis")?, start, stop, step: integer("step")? }
            }
            "concat" => Self::Concat { axis: count("axis")? },
            "reduce" => Self::Reduce { op: reduction()?, axes: axes(op.attribute("axes")?)? },
            "cumsum" => Self::Cumsum { axis: count("axis")? },
            "matmul" => Self::MatMul,
            "generate" => Self::Generate,
            "fold" => Self::Fold(reduction()?),
            "if" => Self::If,
            "for" => Self::For { step: integer("step")? },
            "while" => Self::While,
            "yield" => Self::Yield,
            "var" => Self::Var { name: string("name")?, parameter: parameter() },
            "read" => Self::Read,
            "assign" => Self::Assign {
                combine: optional(op, "combine", |name| Elementwise::from_name(name.as_str()?))?,
            },
            "print" => {
                let conversion = optional(op, "format", |format| Conversion::parse(format.as_str()?))?;
                let plain = if flag("bare") { Style::Bare } else { Style::Spaced };
                Self::Print { style: conversion.map_or(plain, Style::Converted), element: element()? }
            }
            "assert" => Self::Assert,
            "exit" => Self::Exit,
            "string_address" => Self::StringAddress(string("value")?),
            "print_string" => Self::PrintString,
            "fail" => Self::Fail { format: string("format")? },
            "debug_variable" => {
                Self::DebugVariable { name: string("name")?, parameter: parameter(), element: element()? }
            }
            _ => return None,
        })
    }

    /// Like [`Self::decode`], but `None` for a constant, whose data that would copy.
    pub fn decode_unless_constant(op: Op) -> Option<Self> {
        Self::literal(op).is_none().then(|| Self::decode(op))?
    }

    /// The function that `op` calls, if it is a call.
    pub fn callee<'m>(op: Op<'m>) -> Option<&'m str> {
        (op.name() == "toy.generic_call").then(|| op.attribute("callee")?.as_symbol())?
    }

    /// The attribute of a constant tensor or struct. Unlike decoding, this copies no data.
    pub fn literal(op: Op) -> Option<Attribute> {
        matches!(op.name(), "toy.constant" | "toy.struct_constant").then(|| op.attribute("value"))?
    }
}

/// The `toy.var` of which `variable` is the whole or a part.
pub fn declaration(mut variable: Value) -> Op {
    loop {
        let op = variable.defining_op().expect("no block takes a variable");
        if op.name() == "toy.var" {
            return op;
        }
        variable = op.operand(0);
    }
}

/// An absent attribute gives `Some(None)`, and one that `decode` refuses gives `None`.
fn optional<T>(op: Op, name: &str, decode: impl FnOnce(Attribute) -> Option<T>) -> Option<Option<T>> {
    op.attribute(name).map_or(Some(None), |attribute| decode(attribute).map(Some))
}

fn axes(attribute: Attribute) -> Option<Vec<usize>> {
    attribute.as_integers()?.into_iter().map(|axis| usize::try_from(axis).ok()).collect()
}

fn literals(array: Attribute) -> Option<Vec<Literal>> {
    let literal = |item: Attribute| {
        let tensor = item.as_tensor().map(Literal::Tensor);
        let string = || item.as_str().map(|text| Literal::String(text.to_owned()));
        tensor.or_else(string).or_else(|| literals(item).map(Literal::Struct))
    };
    array.as_array()?.into_iter().map(literal).collect()
}
