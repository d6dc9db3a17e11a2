//! Small pieces of IR that several of these passes build or read.

use crate::dialect::attributes;
use crate::ir::{Attribute, Builder, Error, Module, Op, Type, Value};
use crate::model::{Element, Size, shape};
use melior::dialect::arith::CmpiPredicate;

pub fn error_at(op: Op, message: impl Into<String>) -> Error {
    let place = op.location().place().map(|place| (place.file.to_owned(), place.line, place.column));
    Error { message: message.into(), place }
}

/// Every `func.func` that has a body.
pub fn functions(module: &Module) -> Vec<Op<'_>> {
    let mut ops = module.body().ops();
    ops.retain(|op| op.name() == "func.func" && !op.blocks(0).is_empty());
    ops
}

pub fn ops_named<'m>(root: Op<'m>, name: &str) -> Vec<Op<'m>> {
    let mut ops = root.walk();
    ops.retain(|op| op.name() == name);
    ops
}

pub fn is_loop(op: Op) -> bool {
    matches!(op.name(), "scf.for" | "scf.while" | "scf.parallel")
}

/// Whether threads share a loop. An `affine.parallel` must ask for them.
pub fn is_threaded(op: Op) -> bool {
    let has_unit_step = || match op.name() {
        "scf.parallel" => op.operand_count() == 3 && op.operand(2).as_constant() == Some(1),
        _ => op
            .attribute("steps")
            .and_then(Attribute::as_array)
            .is_some_and(|it| it.iter().map(|step| step.as_integer()).eq([Some(1)])),
    };
    (op.name() == "scf.parallel"
        || op.name() == "affine.parallel" && op.attribute(attributes::TASKS).is_some())
        && op.result_count() == 0
        && has_unit_step()
}

/// The inputs and results of a `func.func`.
pub fn function_signature(function: Op<'_>) -> (Vec<Type<'_>>, Vec<Type<'_>>) {
    let ty = function.attribute("function_type").and_then(Attribute::as_type);
    ty.and_then(Type::signature).expect("a verified function has a signature")
}

pub fn set_function_signature<'m>(
    module: &'m Module,
    function: Op<'m>,
    inputs: &[Type<'m>],
    results: &[Type<'m>],
) {
    function.set_attribute("function_type", Attribute::of_type(Type::function(module, inputs, results)));
}

pub fn add_parameter<'m>(module: &'m Module, function: Op<'m>, ty: Type<'m>) -> Value<'m> {
    let (mut inputs, results) = function_signature(function);
    inputs.push(ty);
    set_function_signature(module, function, &inputs, &results);
    function.remove_attribute("arg_attrs");
    function.body(0).add_argument(ty, function.location())
}

pub fn forbid_inlining<'m>(module: &'m Module, function: Op<'m>) {
    function.set_attribute("passthrough", Attribute::array(module, &[Attribute::string(module, "noinline")]));
}

/// The name that the user gave a function.
pub fn source_name(function: Op<'_>) -> &str {
    function
        .attribute(attributes::NAME)
        .and_then(Attribute::as_str)
        .or(function.symbol_name())
        .unwrap_or_default()
}

/// An `index` for each `?` in a memref's type. After `pass_sizes`, only a view has them.
pub fn run_time_sizes<'m>(memref: Value<'m>, user: Op) -> Result<Vec<Value<'m>>, Error> {
    let count = memref.ty().dynamic_sizes();
    match memref.defining_op() {
        _ if count == 0 => Ok(Vec::new()),
        Some(view) if view.name() == "memref.reinterpret_cast" => Ok(view.operands()[1..=count].to_vec()),
        _ => Err(error_at(
            user,
            format!(
                "the sizes of this {} are not known here; state them with memref.reinterpret_cast",
                memref.ty()
            ),
        )),
    }
}

/// What a memref holds.
pub struct Buffer<'m> {
    pub element: Type<'m>,
    pub shape: Vec<Size>,
    /// With 1 for each run-time size.
    pub count: usize,
    pub bytes: usize,
}

impl<'m> Buffer<'m> {
    /// Fails, at `user`, for a memref that a bare pointer cannot stand for.
    pub fn of(ty: Type<'m>, user: Op) -> Result<Self, Error> {
        let describe = || {
            let (stated, shape) = (ty.element_type(), ty.shape()?);
            let element = stated.without_index();
            let element_bytes = element.as_element().filter(|&element| element != Element::U8)?.bytes();
            let known = shape::of(&Vec::from_iter(shape.iter().filter_map(|size| size.known())));
            let count = shape::count(&known).filter(|&count| count <= crate::limits::ELEMENTS)?;
            (ty == Type::memref(stated, &shape)).then_some(Self {
                element,
                shape,
                count,
                bytes: count * element_bytes,
            })
        };
        describe().ok_or_else(|| {
            error_at(
                user,
                format!("{ty} is not supported: a memref needs plain numbers, a rank and no layout"),
            )
        })
    }

    pub fn is_fixed(&self) -> bool {
        !self.shape.contains(&Size::Dynamic)
    }

    /// Its bytes as an `i64`, given its run-time sizes. Too many come out as more than any machine has.
    pub fn byte_count(&self, at: Builder<'m>, sizes: &[Value<'m>]) -> Value<'m> {
        let number = |value: usize| at.whole_number(Type::integer(at.module, 64), value as i64);
        sizes.iter().fold(number(self.bytes), |bytes, &size| {
            let product = at
                .op("arith.mului_extended")
                .operands([bytes, at.to_llvm(size)])
                .results([bytes.ty(); 2])
                .build();
            let fits = at.arith_cmpi(CmpiPredicate::Eq, product.result(1), number(0));
            let product =
                at.op("arith.select").operands([fits, product.result(0), number(1 << 61)]).value(bytes.ty());
            at.op("arith.minui").operands([product, number(1 << 61)]).value(bytes.ty())
        })
    }

    pub fn element_bytes(&self) -> usize {
        self.element.as_element().map_or(1, Element::bytes)
    }

    /// A vector load then never straddles two cache lines.
    pub fn alignment(&self) -> usize {
        if self.bytes >= 64 { 64 } else { self.element_bytes() }
    }
}

impl<'m> Builder<'m> {
    /// Builds at the very start of a function, where an `alloca` is made only once.
    pub(super) fn at_entry(module: &'m Module, function: Op<'m>) -> Self {
        let first = function.body(0).first().expect("a verified block has a terminator");
        Self::before(module, first).located(crate::ir::Location::unknown(module))
    }

    pub(super) fn whole_number(self, ty: Type<'m>, value: i64) -> Value<'m> {
        self.arith_constant(Attribute::integer(ty, value))
    }

    pub(super) fn stack_slot(self, ty: Type<'m>, alignment: Option<usize>) -> Value<'m> {
        self.llvm_alloca(ty, self.whole_number(Type::integer(self.module, 64), 1), alignment)
    }

    /// The same value in a type that the LLVM dialect has: a memref as a pointer, an index as `i64`.
    pub(super) fn to_llvm(self, value: Value<'m>) -> Value<'m> {
        let ty = value.ty();
        let int64 = Type::integer(self.module, 64);
        let llvm_type = match ty.shape().and_then(|sizes| shape::count(&sizes)) {
            _ if ty.is_memref() => Type::llvm_pointer(self.module),
            Some(lanes) if ty.element_type().is_index() => Type::vector(int64, lanes),
            _ if ty.is_index() => int64,
            _ => ty,
        };
        self.recast(value, llvm_type)
    }

    /// Converts as [`Self::to_llvm`] does, or back. Casts of memrefs go when the memrefs do.
    pub(super) fn recast(self, value: Value<'m>, ty: Type<'m>) -> Value<'m> {
        if ty == value.ty() {
            return value;
        }
        let is_memref = ty.is_memref() || value.ty().is_memref();
        let cast = if is_memref { "builtin.unrealized_conversion_cast" } else { "arith.index_cast" };
        self.op(cast).operand(value).value(ty)
    }

    /// A loop from `start` to `end` in steps of 1. `fill` gets the place for its body, and its index.
    pub(super) fn count_up(self, start: Value<'m>, end: Value<'m>, fill: impl FnOnce(Self, Value<'m>)) {
        let body = self.new_block(&[start.ty()]);
        fill(self.inside(body), body.argument(0));
        self.inside(body).scf_yield(&[]);
        self.scf_for(start, end, self.whole_number(start.ty(), 1), body);
    }

    pub(super) fn address_of(self, symbol: &str) -> Value<'m> {
        let name = Attribute::symbol(self.module, symbol);
        self.op("llvm.mlir.addressof").attribute("global_name", name).value(Type::llvm_pointer(self.module))
    }
}
