//! What a memref holds, and how large it is.

use super::build::error_at;
use crate::ir::{Builder, Error, Op, Type, Value};
use crate::model::{Element, Size, shape};
use melior::dialect::arith::CmpiPredicate;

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
