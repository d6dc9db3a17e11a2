//! Memory for a call's results, and the values that it holds afterwards.

use super::Leaf;
use crate::diagnostics::Diagnostic;
use crate::model::tensor::{Scalar, with_element};
use crate::model::{Type, Value, shape};
use ndarray::{Array1, ArrayD, IxDyn};
use std::any::Any;
use std::ffi::{CStr, c_char, c_void};
use std::iter::Peekable;
use std::marker::PhantomData;

/// From this size on, faulting pages in one by one takes longer than most kernels do.
const HUGE_PAGES_FROM: usize = 4 << 20;

/// The caller's memory for one tensor among the results.
pub struct Destination<'a>(Leaf<'a>);

impl<'a> Destination<'a> {
    pub fn of<T: Scalar>(elements: &'a mut [T]) -> Self {
        let contents = Some((T::ELEMENT, elements.len()));
        Self(Leaf { address: elements.as_mut_ptr().cast_const().cast(), contents, data: PhantomData })
    }

    /// The argument for a parameter that was compiled to arrive in this result's memory.
    pub fn contents(&self) -> Leaf<'_> {
        self.0
    }
}

/// Stands for the buffer of a result that has a [`Destination`]. Its value has no elements.
struct Delivered;

/// One buffer for each leaf: an empty `Vec` with room for a tensor, or a pointer to a string.
pub struct Results(Vec<Box<dyn Any>>);

impl Results {
    /// Appends each buffer's address to `addresses`.
    pub fn reserve(
        types: &[Type],
        destinations: &[Option<Destination>],
        addresses: &mut Vec<*const c_void>,
    ) -> Result<Self, Diagnostic> {
        let mut results = Self(Vec::new());
        types.iter().try_for_each(|ty| results.add(ty, destinations, addresses))?;
        Ok(results)
    }

    fn add(
        &mut self,
        ty: &Type,
        destinations: &[Option<Destination>],
        addresses: &mut Vec<*const c_void>,
    ) -> Result<(), Diagnostic> {
        match ty {
            Type::Tensor(tensor) => {
                let count = shape::count(&tensor.shape).unwrap_or(usize::MAX);
                addresses.push(match destinations.get(self.0.len()) {
                    Some(Some(Destination(leaf))) => {
                        assert_eq!(
                            leaf.contents,
                            Some((tensor.element, count)),
                            "a destination has its result's type"
                        );
                        self.0.push(Box::new(Delivered));
                        leaf.address
                    }
                    _ => with_element!(tensor.element, T => self.add_buffer::<T>(count)?),
                });
            }
            Type::String => addresses.push(self.add_buffer::<*const c_char>(1)?),
            Type::Struct(record) => {
                record.fields.iter().try_for_each(|field| self.add(&field.ty, destinations, addresses))?
            }
        }
        Ok(())
    }

    fn add_buffer<T: 'static>(&mut self, count: usize) -> Result<*const c_void, Diagnostic> {
        let bytes = count.saturating_mul(size_of::<T>());
        let mut buffer = Vec::<T>::new();
        if buffer.try_reserve_exact(count).is_err() {
            return Err(Diagnostic::unplaced(format!("out of memory: cannot allocate {bytes} bytes")));
        }
        let address = buffer.as_mut_ptr().cast::<c_void>();
        if bytes >= HUGE_PAGES_FROM {
            // SAFETY: this advice changes no memory's contents.
            unsafe { libc::madvise(address.map_addr(|at| at & !4095), bytes, libc::MADV_HUGEPAGE) };
        }
        self.0.push(Box::new(buffer));
        Ok(address)
    }

    /// # Safety
    /// `types` must be those that were reserved, every buffer must be filled, and strings still live.
    pub unsafe fn into_values(self, types: &[Type]) -> Vec<Value> {
        let mut buffers = self.0.into_iter().peekable();
        // SAFETY: the caller's promise.
        types.iter().map(|ty| unsafe { value(ty, &mut buffers) }).collect()
    }
}

/// # Safety
/// As for [`Results::into_values`].
unsafe fn value(ty: &Type, buffers: &mut Peekable<impl Iterator<Item = Box<dyn Any>>>) -> Value {
    // SAFETY: the caller's promise.
    unsafe {
        match ty {
            Type::Tensor(tensor) if buffers.next_if(|buffer| buffer.is::<Delivered>()).is_some() => {
                with_element!(tensor.element, T => Value::Tensor(Array1::<T>::default(0).into()))
            }
            Type::Tensor(tensor) => with_element!(tensor.element, T => {
                let sizes = shape::known(&tensor.shape).expect("a result's sizes are known");
                let elements = filled::<T>(buffers, sizes.iter().product());
                let array = ArrayD::from_shape_vec(IxDyn(&sizes), elements).expect("the elements fill the shape");
                Value::Tensor(T::wrap(array.into_shared()))
            }),
            Type::String => {
                Value::String(CStr::from_ptr(filled(buffers, 1)[0]).to_string_lossy().into_owned())
            }
            Type::Struct(record) => Value::Struct(
                record.fields.iter().map(|field| (field.name.clone(), value(&field.ty, buffers))).collect(),
            ),
        }
    }
}

/// # Safety
/// The next buffer must hold `count` values.
unsafe fn filled<T: 'static>(buffers: &mut impl Iterator<Item = Box<dyn Any>>, count: usize) -> Vec<T> {
    let buffer = buffers.next().and_then(|buffer| buffer.downcast::<Vec<T>>().ok());
    let mut buffer = *buffer.expect("a buffer was reserved for each leaf");
    // SAFETY: the caller's promise.
    unsafe { buffer.set_len(count) };
    buffer
}
