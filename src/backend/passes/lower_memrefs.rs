//! Replaces every memref with a bare pointer. Its sizes are constants or values, so no descriptor is needed.
//!
//! ```text
//! a = memref.alloc : memref<2x3xf64>          a = llvm.call @rt.allocate(48, site)
//! x = memref.load a[i, j]               =>    x = llvm.load (llvm.getelementptr inbounds a[i, j])
//! ```
//!
//! No buffer that a function writes overlaps another of its parameters, so all are `noalias`,
//! unless the function says otherwise.

use super::buffer::{Buffer, run_time_sizes};
use super::build::{error_at, function_signature, set_function_signature};
use super::runtime::Runtime;
use crate::dialect::attributes::MAY_ALIAS;
use crate::dialect::attributes::RESULT;
use crate::ir::{Attribute, Builder, Error, Module, Op, Type, Value};
use crate::limits::CONSTANT_ELEMENTS;
use crate::model::{Size, shape};
use rustc_hash::FxHashMap;

/// How `llvm.getelementptr` says that an index is an operand.
const DYNAMIC_INDEX: i32 = i32::MIN;

struct Lowering<'m> {
    module: &'m Module,
    runtime: Runtime<'m>,
    pointer: Type<'m>,
    /// Results of ops that are gone, and what takes their place. They are replaced last, so that
    /// every op is rewritten while its operands still have their shapes.
    replacements: Vec<(Value<'m>, Value<'m>)>,
    /// The run-time sizes of each view.
    views: FxHashMap<Value<'m>, Vec<Value<'m>>>,
}

pub fn lower_memrefs(module: &Module) -> Result<(), Error> {
    let pointer = Type::llvm_pointer(module);
    let mut lowering = Lowering {
        module,
        runtime: Runtime::new(module),
        pointer,
        replacements: Vec::new(),
        views: FxHashMap::default(),
    };
    let mut survivors = Vec::new();
    for op in module.op().walk().into_iter().skip(1) {
        if lowering.rewrite(op)? {
            module.erase(op);
        } else {
            survivors.push(op);
        }
    }
    // Backwards, so that a view of a view comes to name the buffer itself.
    for &(old, new) in lowering.replacements.iter().rev() {
        old.replace_uses_with(new);
    }
    survivors.into_iter().try_for_each(|op| lowering.retype(op))
}

impl<'m> Lowering<'m> {
    /// Whether `op` has been given an equivalent, and can go.
    fn rewrite(&mut self, op: Op<'m>) -> Result<bool, Error> {
        let at = Builder::before(self.module, op);
        if op.name() == "memref.reinterpret_cast" && op.result(0).ty().dynamic_sizes() > 0 {
            self.views.insert(op.result(0), run_time_sizes(op.result(0), op)?);
        }
        let result = match op.name() {
            "memref.global" => self.global(at, op).map(|()| None)?,
            "memref.get_global" => {
                op.attribute("name").and_then(Attribute::as_symbol).map(|name| at.address_of(name))
            }
            "memref.alloc" => Some(self.allocate(at, op)?),
            "memref.alloca" => {
                let buffer = Buffer::of(op.result(0).ty(), op)?;
                Some(at.stack_slot(array_of(buffer.element, &buffer.shape), Some(buffer.alignment())))
            }
            "memref.dealloc" => {
                self.runtime.call(at, "rt.release", &op.operands(), None);
                None
            }
            "memref.copy" => self.copy(at, op).map(|()| None)?,
            "memref.reinterpret_cast"
            | "memref.cast"
            | "memref.collapse_shape"
            | "memref.expand_shape"
            | "memref.assume_alignment" => Buffer::of(op.result(0).ty(), op).map(|_| Some(op.operand(0)))?,
            "builtin.unrealized_conversion_cast" if self.casts_memref(op) => Some(op.operand(0)),
            "memref.load" | "vector.load" | "vector.maskedload" | "vector.gather" => Some(self.load(at, op)?),
            "memref.store" | "vector.store" | "vector.maskedstore" | "vector.scatter" => {
                self.store(at, op).map(|()| None)?
            }
            "memref.atomic_rmw" => Some(self.update_atomically(at, op)?),
            "memref.prefetch" => self.prefetch(at, op).map(|()| None)?,
            _ => return Ok(false),
        };
        self.replacements.extend(result.map(|result| (op.result(0), result)));
        Ok(true)
    }

    fn allocate(&mut self, at: Builder<'m>, op: Op<'m>) -> Result<Value<'m>, Error> {
        let (buffer, int64) = (Buffer::of(op.result(0).ty(), op)?, Type::integer(self.module, 64));
        let (bytes, site) = (buffer.byte_count(at, &op.operands()), self.runtime.site(at));
        let call = match op.attribute(RESULT).and_then(Attribute::as_integer) {
            Some(number) => self.runtime.call(
                at,
                "rt.allocate_result",
                &[at.whole_number(int64, number), bytes, site],
                Some(self.pointer),
            ),
            None => {
                let one = || at.whole_number(int64, 1);
                let bytes = match buffer.is_fixed() {
                    true if buffer.bytes == 0 => one(),
                    true => bytes,
                    false => at.op("arith.maxui").operands([bytes, one()]).value(int64),
                };
                self.runtime.call(at, "rt.allocate", &[bytes, site], Some(self.pointer))
            }
        };
        Ok(call.result(0))
    }

    fn casts_memref(&self, cast: Op) -> bool {
        match (&cast.operand_types()[..], &cast.result_types()[..]) {
            (&[from], &[to]) => {
                [from, to].iter().all(|&ty| ty.is_memref() || ty == self.pointer) && from != to
            }
            _ => false,
        }
    }

    /// Changes the memrefs that an op only passes along into pointers.
    fn retype(&self, op: Op<'m>) -> Result<(), Error> {
        let is_address = |ty: &Type| ty.is_memref() || *ty == self.pointer;
        let passes_along = matches!(
            op.name().split_once('.'),
            Some(("func" | "scf" | "cf" | "llvm", _) | ("arith", "select"))
        );
        if !passes_along && [op.operand_types(), op.result_types()].concat().iter().any(is_address) {
            return Err(error_at(op, format!("'{}' is not supported on memrefs", op.name())));
        }
        let convert =
            |ty: Type<'m>| if ty.is_memref() { Buffer::of(ty, op).map(|_| self.pointer) } else { Ok(ty) };
        for value in op.bodies().into_iter().flat_map(|block| block.arguments()).chain(op.results()) {
            value.set_type(convert(value.ty())?);
        }
        if op.name() == "func.func" {
            let (inputs, results) = function_signature(op);
            let flags = |ty: &Type| {
                Attribute::flags(
                    self.module,
                    if ty.is_memref() && op.attribute(MAY_ALIAS).is_none() { &["llvm.noalias"] } else { &[] },
                )
            };
            op.set_attribute(
                "arg_attrs",
                Attribute::array(self.module, &Vec::from_iter(inputs.iter().map(flags))),
            );
            let convert_all = |types: Vec<_>| types.into_iter().map(convert).collect::<Result<Vec<_>, _>>();
            set_function_signature(self.module, op, &convert_all(inputs)?, &convert_all(results)?);
        }
        Ok(())
    }

    fn global(&self, at: Builder<'m>, op: Op<'m>) -> Result<(), Error> {
        let ty = op.attribute("type").and_then(Attribute::as_type).expect("a verified global has a type");
        let buffer = Buffer::of(ty, op)?;
        let value = op.attribute("initial_value");
        let is_uninitialised = value == Some(Attribute::unit(self.module));
        if buffer.count > CONSTANT_ELEMENTS
            && (is_uninitialised || value.and_then(Attribute::as_splat).is_some())
        {
            return Err(error_at(op, format!("a global of one value has over {CONSTANT_ELEMENTS} elements")));
        }
        let contents = value.and_then(Attribute::as_tensor).map(|contents| contents.to_bytes());
        let Some(mut bytes) = contents.or(is_uninitialised.then(Vec::new)) else {
            return Err(error_at(op, "a global needs dense elements as its value"));
        };
        // LLVM has no constant of no elements, and builds one of many axes row by row.
        bytes.resize(buffer.bytes.max(buffer.element_bytes()), 0);
        let count = buffer.count.max(1);
        (at.op("llvm.mlir.global").region(None))
            .attribute("sym_name", op.attribute("sym_name"))
            .attribute("global_type", Attribute::of_type(Type::llvm_array(buffer.element, count)))
            .attribute("value", Attribute::dense(Type::tensor(buffer.element, &[Size::Known(count)]), &bytes))
            .attribute("constant", op.attribute("constant"))
            .attribute("alignment", Attribute::i64(self.module, buffer.alignment() as i64))
            .attribute("linkage", Attribute::llvm_private_linkage(self.module))
            .build();
        Ok(())
    }

    fn load(&self, at: Builder<'m>, op: Op<'m>) -> Result<Value<'m>, Error> {
        let access = self.access(at, op, 0)?;
        let load = match (op.name(), &access.others[..]) {
            ("vector.maskedload", &[mask, fallback]) => {
                at.op("llvm.intr.masked.load").operands([access.address, mask, fallback])
            }
            ("vector.gather", &[offsets, mask, fallback]) => {
                at.op("llvm.intr.masked.gather").operands([self.lanes(at, &access, offsets), mask, fallback])
            }
            _ => at.op("llvm.load").operand(access.address),
        };
        let ty = op.result(0).ty();
        let loaded = load.attribute("alignment", access.alignment).value(if ty.is_index() {
            access.element
        } else {
            ty
        });
        Ok(at.recast(loaded, ty))
    }

    fn copy(&self, at: Builder<'m>, op: Op<'m>) -> Result<(), Error> {
        Buffer::of(op.operand(0).ty(), op)?;
        let bytes = Buffer::of(op.operand(1).ty(), op)?.byte_count(at, &self.sizes(op.operand(1), op)?);
        (at.op("llvm.intr.memmove").operands([op.operand(1), op.operand(0), bytes]))
            .attribute("isVolatile", Attribute::bool(self.module, false))
            .build();
        Ok(())
    }

    fn store(&self, at: Builder<'m>, op: Op<'m>) -> Result<(), Error> {
        let is_plain = matches!(op.name(), "memref.store" | "vector.store");
        let access = self.access(at, op, is_plain.into())?;
        let store = match access.others[..] {
            [mask, value] => at.op("llvm.intr.masked.store").operands([value, access.address, mask]),
            [offsets, mask, value] => {
                at.op("llvm.intr.masked.scatter").operands([value, self.lanes(at, &access, offsets), mask])
            }
            _ => at.op("llvm.store").operands([at.to_llvm(op.operand(0)), access.address]),
        };
        store.attribute("alignment", access.alignment).build();
        Ok(())
    }

    fn update_atomically(&self, at: Builder<'m>, op: Op<'m>) -> Result<Value<'m>, Error> {
        /// `llvm.atomicrmw`'s number for each of `arith::AtomicRMWKind`. It has no products.
        #[rustfmt::skip]
        const OPERATIONS: [Option<i64>; 16] = [
            Some(11), Some(1), Some(3), Some(0), Some(19), Some(13), Some(7), Some(9),
            Some(20), Some(14), Some(8), Some(10), None, None, Some(5), Some(6),
        ];
        const ACQUIRE_AND_RELEASE: i64 = 6;
        let kind = op.attribute("kind").and_then(Attribute::as_integer);
        let operation = kind.and_then(|kind| *OPERATIONS.get(kind as usize)?);
        let operation = operation.ok_or_else(|| error_at(op, "an atomic product is not supported"))?;
        let access = self.access(at, op, 1)?;
        let old = (at.op("llvm.atomicrmw").operands([access.address, at.to_llvm(op.operand(0))]))
            .attribute("bin_op", Attribute::i64(self.module, operation))
            .attribute("ordering", Attribute::i64(self.module, ACQUIRE_AND_RELEASE))
            .value(access.element);
        Ok(at.recast(old, op.result(0).ty()))
    }

    fn prefetch(&self, at: Builder<'m>, op: Op<'m>) -> Result<(), Error> {
        let address = self.access(at, op, 0)?.address;
        let flag = |name| {
            let is_set = op.attribute(name) == Some(Attribute::bool(self.module, true));
            Attribute::integer(Type::integer(self.module, 32), is_set.into())
        };
        (at.op("llvm.intr.prefetch").operand(address))
            .attribute("rw", flag("isWrite"))
            .attribute("hint", op.attribute("localityHint"))
            .attribute("cache", flag("isDataCache"))
            .build();
        Ok(())
    }

    /// Reads an op whose operand number `position` is a memref, which its indices follow.
    fn access(&self, at: Builder<'m>, op: Op<'m>, position: usize) -> Result<Access<'m>, Error> {
        let operands = op.operands();
        let memref = operands[position];
        let buffer = Buffer::of(memref.ty(), op)?;
        let is_flat = |ty: &Type| !ty.is_vector() || ty.shape().is_some_and(|sizes| sizes.len() == 1);
        if ![op.operand_types(), op.result_types()].concat().iter().all(is_flat) {
            return Err(error_at(op, "only vectors of one axis can be loaded or stored"));
        }
        let (indices, others) = operands[position + 1..].split_at(buffer.shape.len());
        let address = match buffer.shape.split_first() {
            None => memref,
            Some((_, row)) => {
                let mut indices: Vec<_> = indices.iter().map(|&index| at.to_llvm(index)).collect();
                // The axes up to the last run-time size become one.
                let (joined, row) = row
                    .split_at(row.iter().rposition(|&size| size == Size::Dynamic).map_or(0, |last| last + 1));
                let sizes = if joined.is_empty() { Vec::new() } else { self.sizes(memref, op)? };
                let mut sizes = sizes.into_iter().skip((buffer.shape[0] == Size::Dynamic).into());
                for size in joined {
                    let size = size
                        .known()
                        .map(|it| at.whole_number(indices[0].ty(), it as i64))
                        .or_else(|| sizes.next())
                        .expect("each `?` has a size");
                    let start = at
                        .op("arith.muli")
                        .operands([indices.remove(0), at.to_llvm(size)])
                        .value(indices[0].ty());
                    indices[0] = at.op("arith.addi").operands([start, indices[0]]).value(start.ty());
                }
                let address = self.offset(at, memref, array_of(buffer.element, row), &indices, self.pointer);
                // A prefetch, or a lane that is masked off, may lie outside the buffer.
                if others.is_empty() && op.name() != "memref.prefetch" {
                    address.mark_in_bounds();
                }
                address.result(0)
            }
        };
        let alignment_type = Type::integer(self.module, if others.is_empty() { 64 } else { 32 });
        let alignment = Attribute::integer(alignment_type, buffer.element_bytes() as i64);
        Ok(Access { address, element: buffer.element, alignment, others: others.to_vec() })
    }

    /// A view is gone by the time that its users are rewritten.
    fn sizes(&self, memref: Value<'m>, user: Op) -> Result<Vec<Value<'m>>, Error> {
        self.views.get(&memref).map_or_else(|| run_time_sizes(memref, user), |sizes| Ok(sizes.clone()))
    }

    /// The address of each lane of a gather or a scatter.
    fn lanes(&self, at: Builder<'m>, access: &Access<'m>, offsets: Value<'m>) -> Value<'m> {
        let count = offsets.ty().shape().and_then(|sizes| shape::count(&sizes)).unwrap_or(1);
        let addresses = Type::vector(self.pointer, count);
        self.offset(at, access.address, access.element, &[at.to_llvm(offsets)], addresses).result(0)
    }

    fn offset(
        &self,
        at: Builder<'m>,
        base: Value<'m>,
        step: Type<'m>,
        indices: &[Value<'m>],
        result: Type<'m>,
    ) -> Op<'m> {
        (at.op("llvm.getelementptr").operand(base).operands(indices.iter().copied()).results([result]))
            .attribute("elem_type", Attribute::of_type(step))
            .attribute(
                "rawConstantIndices",
                Attribute::i32_array(self.module, &vec![DYNAMIC_INDEX; indices.len()]),
            )
            .build()
    }
}

struct Access<'m> {
    address: Value<'m>,
    element: Type<'m>,
    /// A caller's buffer is aligned only to its elements.
    alignment: Attribute<'m>,
    /// The operands after the indices.
    others: Vec<Value<'m>>,
}

fn array_of<'m>(element: Type<'m>, shape: &[Size]) -> Type<'m> {
    shape.iter().rev().filter_map(|size| size.known()).fold(element, Type::llvm_array)
}
