//! Memory for a call's results, and the values that it holds afterwards.

use super::call::Leaf;
use super::signature::LeafType;
use crate::diagnostics::Diagnostic;
use crate::model::tensor::{Scalar, with_element};
use crate::model::{Size, TensorType, Type, Value, shape};
use ndarray::{Array1, ArrayD, IxDyn};
use std::any::Any;
use std::ffi::{CStr, c_char, c_void};
use std::marker::PhantomData;

/// From this size on, faulting pages in one by one takes longer than most kernels do.
const HUGE_PAGES_FROM: usize = 4 << 20;

/// The caller's memory for one tensor among the results.
pub struct Destination<'a>(Leaf<'a>);

impl<'a> Destination<'a> {
    pub fn of<T: Scalar>(elements: &'a mut [T], shape: &'a [usize]) -> Self {
        assert_eq!(elements.len(), shape.iter().product::<usize>(), "the elements fill the shape");
        let address = elements.as_mut_ptr().cast_const().cast();
        Self(Leaf { address, contents: Some((T::ELEMENT.row(), shape)), data: PhantomData })
    }

    pub fn has_type(&self, element: crate::model::Element, shape: &[usize]) -> bool {
        self.0.contents == Some((element, shape))
    }

    /// The argument for a parameter that was compiled to arrive in this result's memory.
    pub fn contents(&self) -> Leaf<'_> {
        self.0
    }
}

/// One leaf of the results.
struct Slot<'a> {
    ty: &'a LeafType,
    destination: Option<Leaf<'a>>,
    /// An empty `Vec` with room for a tensor, or for a pointer to a string.
    buffer: Option<Box<dyn Any>>,
    /// If the code allocates it: where that writes its address, and then each run-time size.
    returned: Vec<usize>,
}

pub struct Results<'a> {
    slots: Vec<Slot<'a>>,
    /// Why memory was refused while the code ran, unless there was just too little.
    pub refusal: Option<Diagnostic>,
}

impl<'a> Results<'a> {
    pub fn new(types: &'a [LeafType], destinations: &'a [Option<Destination>]) -> Self {
        let slot = |(number, ty): (usize, &'a LeafType)| {
            let destination = destinations.get(number).and_then(|it| Some(it.as_ref()?.0));
            assert!(destination.is_none_or(|leaf| leaf.fits(ty)), "a destination has its result's type");
            Slot { ty, destination, buffer: None, returned: Vec::new() }
        };
        Self { slots: types.iter().enumerate().map(slot).collect(), refusal: None }
    }

    /// Appends the addresses through which the code gives one leaf.
    pub fn reserve(&mut self, number: usize, addresses: &mut Vec<*const c_void>) -> Result<(), Diagnostic> {
        let slot = &mut self.slots[number];
        match slot.ty.tensor().map_or(Some(1), |ty| shape::count(&ty.shape)) {
            Some(count) => addresses.push(slot.memory(count)?),
            None => {
                slot.returned = vec![0; 1 + slot.ty.run_time_axes().len()];
                addresses.extend(
                    slot.returned.iter_mut().map(|word| std::ptr::from_mut(word).cast_const().cast()),
                );
            }
        }
        Ok(())
    }

    /// Fills a leaf with a copy of an argument, and gives the copy's address.
    pub fn copy_of(&mut self, number: usize, argument: Leaf) -> Result<*const c_void, Diagnostic> {
        let (slot, (element, lengths)) =
            (&mut self.slots[number], argument.contents.expect("only tensors are updated"));
        if let Some(own) = slot.destination_shape().filter(|&own| own != lengths) {
            return Err(slot.misfit(own, &TensorType::new(element, lengths).to_string()));
        }
        let (count, axes) = (lengths.iter().product(), slot.ty.run_time_axes());
        let copy = slot.memory(count)?;
        slot.returned = [0].into_iter().chain(axes.iter().map(|&axis| lengths[axis])).collect();
        // SAFETY: both hold `count` elements.
        unsafe { argument.address.cast::<u8>().copy_to(copy.cast_mut().cast(), count * element.bytes()) };
        Ok(copy)
    }

    /// What the runtime calls for each result that has a run-time size.
    ///
    /// # Safety
    /// `owner` must point to a `Results` that nothing else is using.
    pub unsafe extern "C" fn allocate(owner: *mut c_void, number: i64, bytes: usize) -> *mut c_void {
        // SAFETY: the caller's promise.
        let results = unsafe { &mut *owner.cast::<Self>() };
        let slot = results.slots.iter_mut().filter(|slot| !slot.returned.is_empty()).nth(number as usize);
        let Some((count, slot)) =
            slot.and_then(|slot| Some((bytes / slot.ty.tensor()?.element.bytes(), slot)))
        else {
            return std::ptr::null_mut();
        };
        if let Some(own) = slot.destination_shape().filter(|own| own.iter().product::<usize>() != count) {
            results.refusal = Some(slot.misfit(own, &crate::diagnostics::counted(count, "element")));
            return std::ptr::null_mut();
        }
        slot.memory(count).map_or(std::ptr::null_mut(), <*const c_void>::cast_mut)
    }

    /// # Safety
    /// The leaves must be those of `types`, the code must have filled them all, and strings must still live.
    pub unsafe fn into_values(self, types: &[Type]) -> Result<Vec<Value>, Diagnostic> {
        fn assemble(
            ty: &Type,
            leaves: &mut impl Iterator<Item = Result<Value, Diagnostic>>,
        ) -> Result<Value, Diagnostic> {
            let Type::Struct(record) = ty else { return leaves.next().expect("each leaf has a slot") };
            let fields =
                record.fields.iter().map(|field| Ok((field.name.clone(), assemble(&field.ty, leaves)?)));
            fields.collect::<Result<_, _>>().map(Value::Struct)
        }
        // SAFETY: the caller's promise.
        let mut leaves = self.slots.into_iter().map(|slot| unsafe { slot.into_value() });
        types.iter().map(|ty| assemble(ty, &mut leaves)).collect()
    }
}

impl<'a> Slot<'a> {
    fn destination_shape(&self) -> Option<&'a [usize]> {
        Some(self.destination?.contents?.1)
    }

    fn misfit(&self, own: &[usize], found: &str) -> Diagnostic {
        Diagnostic::unplaced(format!("an `out` array has the shape {own:?}, but its result has {found}"))
    }

    fn memory(&mut self, count: usize) -> Result<*const c_void, Diagnostic> {
        match (self.destination, self.ty) {
            (Some(leaf), _) => Ok(leaf.address),
            (None, LeafType::Tensor(ty)) => with_element!(ty.element, T => self.new_buffer::<T>(count)),
            (None, LeafType::String) => self.new_buffer::<*const c_char>(1),
        }
    }

    fn new_buffer<T: 'static>(&mut self, count: usize) -> Result<*const c_void, Diagnostic> {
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
        self.buffer = Some(Box::new(buffer));
        Ok(address)
    }

    /// One that went to a destination has no elements.
    ///
    /// # Safety
    /// As for [`Results::into_values`].
    unsafe fn into_value(self) -> Result<Value, Diagnostic> {
        let LeafType::Tensor(ty) = self.ty else {
            // SAFETY: the caller's promise.
            return Ok(Value::String(
                unsafe { CStr::from_ptr(self.filled(1)[0]) }.to_string_lossy().into_owned(),
            ));
        };
        let mut returned = self.returned.iter().skip(1).copied();
        let sizes: Vec<_> =
            ty.shape.iter().filter_map(|&size| Size::known(size).or_else(|| returned.next())).collect();
        with_element!(ty.element, T => match self.destination_shape() {
            Some(own) if own == sizes => Ok(Value::Tensor(Array1::<T>::default(0).into())),
            Some(own) => Err(self.misfit(own, &format!("the shape {sizes:?}"))),
            None => {
                // SAFETY: the caller's promise.
                let elements = unsafe { self.filled::<T>(sizes.iter().product()) };
                let array = ArrayD::from_shape_vec(IxDyn(&sizes), elements);
                let array = array.map_err(|_| Diagnostic::unplaced(format!("the shape {sizes:?} is too large")))?;
                Ok(Value::Tensor(T::wrap(array.into_shared())))
            }
        })
    }

    /// # Safety
    /// The buffer must hold `count` values.
    unsafe fn filled<T: 'static>(self, count: usize) -> Vec<T> {
        let buffer = self.buffer.and_then(|buffer| buffer.downcast::<Vec<T>>().ok());
        let mut buffer = *buffer.expect("each leaf has been given a buffer");
        assert!(count <= buffer.capacity(), "a result's sizes are those that it was allocated with");
        // SAFETY: the caller's promise.
        unsafe { buffer.set_len(count) };
        buffer
    }
}
