//! The ops of MLIR's own dialects that are made with melior's dialect builders.
//!
//! Other ops are built by name. melior has no builder for `affine`, `vector` or `math` ops, for a
//! loop that carries values, or for most of `llvm`. Its generated ones leave out `operandSegmentSizes`.

use super::builder::region_of;
use super::types::{DYNAMIC, mlir_size};
use super::{Attribute, Block, Builder, Op, Type, Value};
use melior::dialect::llvm::{AllocaOptions, LoadStoreOptions};
use melior::dialect::{arith, func, llvm, memref, scf};
use melior::ir::Identifier;
use melior::ir::attribute::{
    DenseI32ArrayAttribute, FlatSymbolRefAttribute, IntegerAttribute, StringAttribute, TypeAttribute,
};
use melior::ir::r#type::MemRefType;

pub use arith::{CmpfPredicate, CmpiPredicate};

fn memref_type(ty: Type<'_>) -> MemRefType<'_> {
    ty.0.try_into().expect("a buffer has a memref type")
}

impl<'m> Builder<'m> {
    pub fn arith_constant(self, value: Attribute<'m>) -> Value<'m> {
        self.insert(arith::constant(self.module.context(), value.0, self.location.0)).result(0)
    }

    pub fn arith_cmpi(self, predicate: CmpiPredicate, a: Value<'m>, b: Value<'m>) -> Value<'m> {
        self.insert(arith::cmpi(self.module.context(), predicate, a.0, b.0, self.location.0)).result(0)
    }

    pub fn arith_cmpf(self, predicate: CmpfPredicate, a: Value<'m>, b: Value<'m>) -> Value<'m> {
        self.insert(arith::cmpf(self.module.context(), predicate, a.0, b.0, self.location.0)).result(0)
    }

    /// A private function that takes the arguments of `body` and returns nothing.
    pub fn func_procedure(self, name: &str, body: Block<'m>) -> Op<'m> {
        let context = self.module.context();
        let inputs: Vec<_> = body.arguments().into_iter().map(Value::ty).collect();
        let name = StringAttribute::new(context, name);
        let ty = TypeAttribute::new(Type::function(self.module, &inputs, &[]).0);
        let private =
            (Identifier::new(context, "sym_visibility"), Attribute::string(self.module, "private").0);
        self.insert(func::func(context, name, ty, region_of(Some(body)), &[private], self.location.0))
    }

    pub fn func_call(self, callee: &str, arguments: &[Value<'m>], results: &[Type<'m>]) -> Op<'m> {
        let context = self.module.context();
        let callee = FlatSymbolRefAttribute::new(context, callee);
        self.insert(func::call(context, callee, &Value::all(arguments), &Type::all(results), self.location.0))
    }

    pub fn func_return(self, values: &[Value<'m>]) -> Op<'m> {
        self.insert(func::r#return(&Value::all(values), self.location.0))
    }

    /// A loop that carries no values.
    pub fn scf_for(self, start: Value<'m>, end: Value<'m>, step: Value<'m>, body: Block<'m>) -> Op<'m> {
        self.insert(scf::r#for(start.0, end.0, step.0, region_of(Some(body)), self.location.0))
    }

    pub fn scf_yield(self, values: &[Value<'m>]) -> Op<'m> {
        self.insert(scf::r#yield(&Value::all(values), self.location.0))
    }

    /// A buffer of fixed sizes.
    pub fn memref_alloc(self, ty: Type<'m>) -> Value<'m> {
        let context = self.module.context();
        self.insert(memref::alloc(context, memref_type(ty), &[], &[], None, self.location.0)).result(0)
    }

    /// A buffer of fixed sizes.
    pub fn memref_alloca(self, ty: Type<'m>) -> Value<'m> {
        let context = self.module.context();
        self.insert(memref::alloca(context, memref_type(ty), &[], &[], None, self.location.0)).result(0)
    }

    /// A row-major view of a memref's elements. `sizes` has an `index` for each `?` of the type.
    pub fn memref_view(self, source: Value<'m>, ty: Type<'m>, sizes: &[Value<'m>]) -> Value<'m> {
        let (shape, index) = (ty.shape().expect("a memref has a shape"), Type::index(self.module));
        let (mut inner, mut fixed, mut product) = (sizes.iter().rev(), 1, None);
        let (mut stated, mut strides) = (Vec::new(), Vec::new());
        let times = |a, b| self.op("arith.muli").operands([a, b]).value(index);
        for (axis, size) in shape.iter().enumerate().rev() {
            stated.insert(0, if product.is_some() { DYNAMIC } else { fixed });
            strides.splice(
                ..0,
                product.map(|it| {
                    if fixed == 1 {
                        it
                    } else {
                        times(it, self.arith_constant(Attribute::integer(index, fixed)))
                    }
                }),
            );
            match size.known() {
                Some(size) => fixed *= size as i64,
                None if axis > 0 => {
                    product = inner.next().map(|&size| product.map_or(size, |product| times(product, size)))
                }
                None => {}
            }
        }
        let list = |numbers: &[i64]| Attribute::i64_array(self.module, numbers);
        (self.op("memref.reinterpret_cast").operand_segments(&[&[source], &[], sizes, &strides]))
            .attribute("static_offsets", list(&[0]))
            .attribute("static_sizes", list(&Vec::from_iter(shape.iter().map(mlir_size))))
            .attribute("static_strides", list(&stated))
            .value(ty)
    }

    pub fn memref_dim(self, memref: Value<'m>, axis: usize) -> Value<'m> {
        let axis = self.arith_constant(Attribute::integer(Type::index(self.module), axis as i64));
        self.op("memref.dim").operands([memref, axis]).value(axis.ty())
    }

    pub fn memref_dealloc(self, buffer: Value<'m>) {
        self.insert(memref::dealloc(buffer.0, self.location.0));
    }

    pub fn memref_load(self, buffer: Value<'m>, indices: &[Value<'m>]) -> Value<'m> {
        self.insert(memref::load(buffer.0, &Value::all(indices), self.location.0)).result(0)
    }

    pub fn llvm_alloca(self, ty: Type<'m>, count: Value<'m>, alignment: Option<usize>) -> Value<'m> {
        let alignment =
            alignment.map(|bytes| IntegerAttribute::new(Type::integer(self.module, 64).0, bytes as i64));
        let options = AllocaOptions::new().elem_type(Some(TypeAttribute::new(ty.0))).align(alignment);
        let pointer = Type::llvm_pointer(self.module).0;
        self.insert(llvm::alloca(self.module.context(), count.0, pointer, self.location.0, options)).result(0)
    }

    pub fn llvm_load(self, address: Value<'m>, ty: Type<'m>) -> Value<'m> {
        let context = self.module.context();
        self.insert(llvm::load(context, address.0, ty.0, self.location.0, LoadStoreOptions::new())).result(0)
    }

    pub fn llvm_store(self, value: Value<'m>, address: Value<'m>) {
        let context = self.module.context();
        self.insert(llvm::store(context, value.0, address.0, self.location.0, LoadStoreOptions::new()));
    }

    /// The address of a field of the struct at `record`.
    pub fn llvm_field_address(self, record: Value<'m>, record_type: Type<'m>, field: usize) -> Value<'m> {
        let (context, pointer) = (self.module.context(), record.ty().0);
        let path = DenseI32ArrayAttribute::new(context, &[0, field as i32]);
        self.insert(llvm::get_element_ptr(context, record.0, path, record_type.0, pointer, self.location.0))
            .result(0)
    }
}
