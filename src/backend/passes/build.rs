//! Small pieces of IR that several of these passes build or read.

use crate::dialect::attributes;
use crate::ir::{Attribute, Builder, Error, Module, Op, Type, Value};
use crate::model::shape;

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
