//! The result types of each op, given those of its operands and of what its regions yield.

use super::types::{Check, agrees, describe_all};
use crate::dialect::{self, Function, ToyOp, tensor_type};
use crate::ir::{Module, Op, Type};
use crate::limits;
use crate::model::{self, Element, Elementwise, Reduction, Size, Style, TensorType, shape};
use rustc_hash::FxHashMap;

pub struct Rules<'m> {
    module: &'m Module,
    /// The signature with which each C function was first called.
    externs: FxHashMap<String, Type<'m>>,
    /// For each type that is within the limits, its leaves and how deep it nests.
    sizes: FxHashMap<Type<'m>, (usize, usize)>,
}

impl<'m> Rules<'m> {
    pub fn new(module: &'m Module) -> Self {
        Self { module, externs: FxHashMap::default(), sizes: FxHashMap::default() }
    }

    /// For any op but a call or a constant.
    pub fn results(&mut self, op: Op<'m>, kind: &ToyOp) -> Check<Vec<Type<'m>>> {
        check_placement(op, kind)?;
        let operands = op.operand_types();
        let yields: Vec<_> =
            op.bodies().iter().filter_map(|body| body.terminator()).map(Op::operand_types).collect();
        self.apply(op, kind, &operands, &yields).ok_or_else(|| misfit(op, kind, &operands, &yields))
    }

    pub fn check_limits(&mut self, ty: Type<'m>) -> Check {
        self.measure(dialect::content(ty)).map(drop)
    }

    fn measure(&mut self, ty: Type<'m>) -> Check<(usize, usize)> {
        if let Some(&size) = self.sizes.get(&ty) {
            return Ok(size);
        }
        let sizes = ty.shape().unwrap_or_default();
        if sizes.len() > limits::RANK {
            return Err(format!("a tensor may have at most {} axes", limits::RANK));
        }
        if limits::has_too_many_elements(sizes.iter().filter_map(|size| size.known())) {
            return Err(format!("{ty} has too many elements"));
        }
        let (mut leaves, mut depth) = (0, 0);
        for field in ty.toy_struct_fields().unwrap_or_default() {
            let (field_leaves, field_depth) = self.measure(field)?;
            (leaves, depth) = (leaves + field_leaves, depth.max(field_depth + 1));
        }
        if leaves > limits::STRUCT_LEAVES || depth > limits::NESTING {
            return Err("this struct is too large or too deeply nested".into());
        }
        Ok(*self.sizes.entry(ty).or_insert((leaves.max(1), depth)))
    }

    fn apply(
        &mut self,
        op: Op<'m>,
        kind: &ToyOp,
        operands: &[Type<'m>],
        yields: &[Vec<Type<'m>>],
    ) -> Option<Vec<Type<'m>>> {
        let is_scalar = |types: &[Type], element| types.iter().all(|&ty| scalar_element(ty) == Some(element));

        let nothing_if = |fits: bool| fits.then(Vec::new);
        let one_if = |fits: bool, ty| fits.then(|| vec![ty]);
        // A part of a variable is a variable.
        let part = |ty| match operands.first().and_then(|whole| whole.toy_var_content()) {
            Some(_) => vec![Type::toy_var(ty)],
            None => vec![ty],
        };
        match kind {
            ToyOp::Yield => Some(Vec::new()),
            ToyOp::Return => {
                let stated = Function::from_op(op.parent()?)?.result_types();
                nothing_if(operands.iter().zip(stated).all(|(&ty, stated)| agrees(ty, stated)))
            }
            ToyOp::ExternCall { symbol } => {
                let results = op.result_types();
                let signature = Type::function(self.module, operands, &results);
                let is_consistent = *self.externs.entry(symbol.clone()).or_insert(signature) == signature;
                let is_name =
                    !symbol.is_empty() && symbol.chars().all(|c| c == '_' || c.is_ascii_alphanumeric());
                let scalars = operands.iter().chain(&results).all(|&ty| scalar_element(ty).is_some());
                (is_consistent && is_name && scalars).then_some(results)
            }
            ToyOp::String(_) => Some(op.result_types()),
            ToyOp::Cast => Some(operands.to_vec()),
            ToyOp::Struct => Some(vec![Type::toy_struct(self.module, operands)]),
            ToyOp::Field(index) => {
                Some(part(*dialect::content(operands[0]).toy_struct_fields()?.get(*index)?))
            }
            ToyOp::Generate => {
                let element = scalar_element(yields[0][0])?;
                let sizes = op.result(0).ty().shape()?;
                let fits = is_scalar(operands, Element::I64)
                    && shape::dynamic_axes(&sizes).count() == operands.len();
                one_if(fits, Type::tensor(Type::of_element(self.module, element), &sizes))
            }
            ToyOp::Fold(reduction) => {
                let element = scalar_element(yields[0][0])?;
                let takes_index =
                    matches!(reduction, Reduction::Sum | Reduction::Prod | Reduction::Max | Reduction::Min);
                let fits = takes_index && reduction.operand(element) == element;
                one_if(fits && is_scalar(operands, Element::I64), yields[0][0])
            }
            ToyOp::If => {
                (is_scalar(operands, Element::Bool) && yields[0] == yields[1]).then(|| yields[0].clone())
            }
            ToyOp::SameLength => one_if(is_scalar(operands, Element::I64), operands[0]),
            ToyOp::For { .. } | ToyOp::Exit => nothing_if(is_scalar(operands, Element::I64)),
            ToyOp::While => nothing_if(is_scalar(&yields[0], Element::Bool)),
            ToyOp::Var { .. } => Some(vec![Type::toy_var(operands[0])]),
            ToyOp::Read => Some(vec![dialect::content(operands[0])]),
            ToyOp::Assign { combine } => nothing_if(is_assignable(operands[0], operands[1], *combine)),
            ToyOp::Assert => nothing_if(is_scalar(&operands[..1], Element::Bool)),
            ToyOp::Print { style, element } => {
                let (scalar, is_string) = (scalar_element(operands[0]), operands[0].is_toy_string());
                let fits = match style {
                    Style::Spaced => operands[0].is_tensor() || is_string,
                    Style::Bare => scalar.is_some(),
                    Style::Converted(conversion) => {
                        conversion.element().map_or(is_string, |it| scalar == Some(it))
                    }
                };
                nothing_if(fits && element.is_none())
            }
            _ => {
                let operands: Vec<_> = operands.iter().map(|&ty| tensor_type(ty)).collect::<Option<_>>()?;
                let stated = dialect::content(*op.result_types().first()?);
                let result = tensor_rule(kind, &operands, stated)?;
                Some(part(dialect::mlir_type(self.module, &model::Type::Tensor(result))))
            }
        }
    }
}

/// The ops that make one tensor of others. Some take a part of their meaning from the stated type.
fn tensor_rule(kind: &ToyOp, operands: &[TensorType], stated: Type) -> Option<TensorType> {
    let (input, others) = operands.split_first()?;
    let with_shape = |shape| Some(TensorType { element: input.element, shape });
    let one_element_type = others.iter().all(|other| other.element == input.element);
    let are_sizes = |count| {
        others.len() == count && others.iter().all(|size| *size == TensorType::new(Element::I64, &[]))
    };
    let is_mask =
        |mask: &TensorType| mask.element == Element::Bool && shape::broadcasts_to(&mask.shape, &input.shape);
    match kind {
        ToyOp::Convert => Some(TensorType { element: stated.element_type().as_element()?, ..input.clone() }),
        ToyOp::Elementwise(op) => Some(TensorType {
            element: op.result(&operands.iter().map(|operand| operand.element).collect::<Vec<_>>())?,
            shape: shape::broadcast_all(operands.iter().map(|operand| &operand.shape))?,
        }),
        ToyOp::Broadcast => {
            let target = stated.shape().filter(|target| shape::broadcasts_to(&input.shape, target))?;
            let keeps_lengths = others.is_empty()
                && shape::dynamic_axes(&target).all(|axis| axis + input.shape.len() >= target.len());
            (keeps_lengths || are_sizes(shape::dynamic_axes(&target).count())).then(|| with_shape(target))?
        }
        ToyOp::Reshape { open } => {
            let target = stated.shape().filter(|target| shape::reshapes_to(&input.shape, target))?;
            let is_valid = |axis| target.get(axis) == Some(&Size::Dynamic) && !input.shape.is_empty();
            let given = shape::dynamic_axes(&target).filter(|&axis| Some(axis) != *open).count();
            (open.is_none_or(is_valid) && are_sizes(given)).then(|| with_shape(target))?
        }
        ToyOp::Dim { axis } => (*axis < input.shape.len()).then(|| TensorType::new(Element::I64, &[])),
        ToyOp::Mask { axis } if others[0].element == Element::Bool => {
            with_shape(shape::mask(&input.shape, *axis, &others[0].shape)?)
        }
        ToyOp::Transpose { axes } => {
            let reversed = shape::reversed_axes(input.shape.len());
            with_shape(shape::transpose(&input.shape, axes.as_ref().unwrap_or(&reversed))?)
        }
        ToyOp::NewAxis { axis } => with_shape(shape::new_axis(&input.shape, *axis)?),
        ToyOp::Take { axis, .. } if others[0].element == Element::I64 => {
            with_shape(shape::take(&input.shape, *axis, &others[0].shape)?)
        }
        ToyOp::Slice { axis, .. } if are_sizes(others.len()) => {
            let length = stated.shape().and_then(|sizes| sizes.get(*axis).copied()).unwrap_or(Size::Dynamic);
            with_shape(shape::take(&input.shape, *axis, &[length])?)
        }
        ToyOp::Concat { axis } if one_element_type => with_shape(shape::concat(
            &operands.iter().map(|part| &part.shape[..]).collect::<Vec<_>>(),
            *axis,
        )?),
        ToyOp::Reduce { op, axes }
            if op.operand(input.element) == input.element && others.iter().all(is_mask) =>
        {
            Some(TensorType { element: op.result(input.element), shape: shape::reduce(&input.shape, axes)? })
        }
        ToyOp::Cumsum { axis } if Reduction::Sum.operand(input.element) == input.element => {
            (*axis < input.shape.len()).then(|| input.clone())
        }
        ToyOp::MatMul if one_element_type => with_shape(shape::matmul(&input.shape, &others[0].shape)?),
        _ => None,
    }
}

fn scalar_element(ty: Type) -> Option<Element> {
    tensor_type(ty).filter(|tensor| tensor.shape.is_empty()).map(|tensor| tensor.element)
}

fn is_assignable(variable: Type, value: Type, combine: Option<Elementwise>) -> bool {
    let (Some(target), Some(source)) = (tensor_type(variable), tensor_type(value)) else {
        return dialect::content(variable) == value && combine.is_none();
    };
    let elements_fit = match combine {
        Some(op) => op.result(&[source.element; 2]) == Some(source.element),
        None => source.element == target.element,
    };
    elements_fit && shape::broadcasts_to(&source.shape, &target.shape)
}

/// The elements of a `generate` or `fold` are computed in any order, and maybe more than once.
fn check_placement(op: Op, kind: &ToyOp) -> Check {
    let innermost = || {
        op.ancestors().find(|&outer| matches!(ToyOp::decode(outer), Some(ToyOp::Generate | ToyOp::Fold(_))))
    };
    let outer = match kind {
        ToyOp::Print { .. } => innermost(),
        ToyOp::Assign { .. } => {
            innermost().filter(|outer| !outer.contains(dialect::declaration(op.operand(0))))
        }
        ToyOp::Mask { .. } if op.operand(0).ty().toy_var_content().is_some() => {
            let is_assigned = op.result(0).users().iter().all(|user| user.name() == "toy.assign");
            return if is_assigned { Ok(()) } else { Err("a masked variable can only be assigned".into()) };
        }
        ToyOp::StringAddress(_) | ToyOp::PrintString | ToyOp::Fail { .. } | ToyOp::DebugVariable { .. } => {
            return Err(format!("'{}' belongs to a later stage than toy functions", op.name()));
        }
        _ => None,
    };
    outer.map_or(Ok(()), |outer| {
        Err(format!("'{}' has an effect outside the '{}' around it", op.name(), outer.name()))
    })
}

fn misfit(op: Op, kind: &ToyOp, operands: &[Type], yields: &[Vec<Type>]) -> String {
    let name = match kind {
        ToyOp::Elementwise(function) => function.name(),
        ToyOp::Reduce { op, .. } | ToyOp::Fold(op) => op.name(),
        _ => op.name(),
    };
    let given = describe_all(&[operands, &yields.concat()].concat(), " and ");
    let stated = match kind {
        ToyOp::Reshape { .. } | ToyOp::Broadcast => op.result_types(),
        ToyOp::Return => {
            op.parent().and_then(Function::from_op).map(Function::result_types).unwrap_or_default()
        }
        _ => return format!("'{name}' does not apply to {given}"),
    };
    format!("'{name}' cannot make {} of {given}", describe_all(&stated, " and "))
}
