//! Memory for a call's results, and the values that it holds afterwards.

use crate::diagnostics::Diagnostic;
use crate::model::tensor::{Scalar, with_element};
use crate::model::{Type, Value, shape};
use ndarray::{ArrayD, IxDyn};
use std::any::Any;
use std::ffi::{CStr, c_char, c_void};

/// From this size on, faulting pages in one by one takes longer than most kernels do.
const HUGE_PAGES_FROM: usize = 4 << 20;

/// One buffer for each leaf: an empty `Vec` with room for a tensor, or a pointer to a string.
pub struct Results(Vec<Box<dyn Any>>);

impl Results {
    /// Appends each buffer's address to `addresses`.
    pub fn reserve(types: &[Type], addresses: &mut Vec<*const c_void>) -> Result<Self, Diagnostic> {
        let mut results = Self(Vec::new());
        types.iter().try_for_each(|ty| results.add(ty, addresses))?;
        Ok(results)
    }

    fn add(&mut self, ty: &Type, addresses: &mut Vec<*const c_void>) -> Result<(), Diagnostic> {
        match ty {
            Type::Tensor(tensor) => {
                let count = shape::count(&tensor.shape).unwrap_or(usize::MAX);
                addresses.push(with_element!(tensor.element, T => self.add_buffer::<T>(count)?));
            }
            Type::String => addresses.push(self.add_buffer::<*const c_char>(1)?),
            Type::Struct(record) => {
                record.fields.iter().try_for_each(|field| self.add(&field.ty, addresses))?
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
        let mut buffers = self.0.into_iter();
        // SAFETY: the caller's promise.
        types.iter().map(|ty| unsafe { value(ty, &mut buffers) }).collect()
    }
}

/// # Safety
/// As for [`Results::into_values`].
unsafe fn value(ty: &Type, buffers: &mut impl Iterator<Item = Box<dyn Any>>) -> Value {
    // SAFETY: the caller's promise.
    unsafe {
        match ty {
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
