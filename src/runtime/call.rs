//! Calls a function that the JIT has compiled.

use super::host::ffi::{self, Ending, Outcome, Output, Request};
use super::results::{Destination, Results};
use super::signature::LeafType;
use super::{Signature, Site, capture, interrupt};
use crate::diagnostics::Diagnostic;
use crate::model::tensor::Scalar;
use crate::model::{Element, Fault, Stop, Value, shape};
use std::ffi::{CStr, c_void};
use std::marker::PhantomData;
use std::mem::MaybeUninit;

/// Takes one pointer for each leaf of the parameters and results, and after it one for each of its run-time sizes.
type Entry = unsafe extern "C" fn(*mut c_void);

/// One leaf of an argument, borrowed. A struct is passed as the leaves of its fields, in order.
#[derive(Clone, Copy, Debug)]
pub struct Leaf<'a> {
    pub(super) address: *const c_void,
    /// `None` for a string.
    pub(super) contents: Option<(Element, &'a [usize])>,
    pub(super) data: PhantomData<&'a [u8]>,
}

// SAFETY: it stands for a shared slice of plain numbers.
unsafe impl Send for Leaf<'_> {}
// SAFETY: as above.
unsafe impl Sync for Leaf<'_> {}

impl<'a> Leaf<'a> {
    /// A tensor's elements in row-major order, or a scalar's one.
    pub fn of<T: Scalar>(elements: &'a [T], shape: &'a [usize]) -> Self {
        assert_eq!(elements.len(), shape.iter().product::<usize>(), "the elements fill the shape");
        Self {
            address: elements.as_ptr().cast(),
            contents: Some((T::ELEMENT.row(), shape)),
            data: PhantomData,
        }
    }

    /// Bools, of which any byte but 0 is true.
    pub fn bools(bytes: &'a [u8], shape: &'a [usize]) -> Self {
        Self { contents: Some((Element::Bool, shape)), ..Self::of(bytes, shape) }
    }

    pub(super) fn fits(&self, ty: &LeafType) -> bool {
        match (self.contents, ty.tensor()) {
            (Some((element, lengths)), Some(ty)) => {
                element == ty.element && shape::admits(&ty.shape, lengths)
            }
            (contents, ty) => contents.is_none() && ty.is_none(),
        }
    }

    pub fn text(text: &'a CStr) -> Self {
        Self { address: text.as_ptr().cast(), contents: None, data: PhantomData }
    }
}

#[derive(Default)]
pub struct CallOptions<'a> {
    /// By default the environment decides.
    pub threads: Option<usize>,
    /// Takes what the program prints, in place of standard output.
    pub capture: Option<&'a mut dyn std::io::Write>,
    /// The caller's own memory for some leaves of the results, by their numbers.
    pub destinations: &'a [Option<Destination<'a>>],
}

/// Compiled code, which any number of threads may call at once.
pub struct Function {
    signature: Signature,
    /// The leaves of the parameters, and those of the results, of which the updated parameters are the last.
    parameters: Vec<LeafType>,
    results: Vec<LeafType>,
    sites: Vec<Site>,
    entry: Entry,
    _code: Box<dyn Send + Sync>,
}

impl Function {
    /// # Safety
    /// `entry` must be the address of an [`Entry`] with this signature and these sites, and must stay
    /// valid for as long as `code` lives.
    pub unsafe fn new(
        entry: *const c_void,
        code: Box<dyn Send + Sync>,
        signature: Signature,
        sites: Vec<Site>,
    ) -> Self {
        // SAFETY: the caller's promise.
        let entry = unsafe { std::mem::transmute::<*const c_void, Entry>(entry) };
        let [parameters, mut results] = [signature.parameter_leaves(), signature.result_leaves()]
            .map(|leaves| Vec::from_iter(leaves.into_iter().map(|(_, leaf)| leaf)));
        results.extend(signature.updates().iter().map(|&parameter| parameters[parameter].clone()));
        Self { signature, parameters, results, sites, entry, _code: code }
    }

    pub fn signature(&self) -> &Signature {
        &self.signature
    }

    /// What an [`Entry`] takes.
    fn addresses(&self, arguments: &[Leaf], results: &mut Results) -> Result<Vec<*const c_void>, Diagnostic> {
        let updates = self.signature.updates();
        let returned = self.results.len() - updates.len();
        let mut addresses = Vec::with_capacity(arguments.len() + returned);
        for (parameter, (&argument, ty)) in arguments.iter().zip(&self.parameters).enumerate() {
            // The caller's arguments never change, so the function updates copies of them.
            addresses.push(match updates.binary_search(&parameter) {
                Ok(number) => results.copy_of(returned + number, argument)?,
                Err(_) => argument.address,
            });
            let lengths = argument.contents.map_or(&[][..], |contents| contents.1);
            addresses.extend(ty.run_time_axes().into_iter().map(|axis| (&raw const lengths[axis]).cast()));
        }
        (0..returned).try_for_each(|number| results.reserve(number, &mut addresses))?;
        Ok(addresses)
    }

    pub fn call(&self, arguments: &[Leaf], options: CallOptions) -> Result<Vec<Value>, Stop> {
        if arguments.len() != self.parameters.len()
            || !arguments.iter().zip(&self.parameters).all(|(leaf, ty)| leaf.fits(ty))
        {
            let message =
                format!("the arguments are not of the types that '{}' was compiled for", self.signature.name);
            return Err(Stop::Error(Diagnostic::unplaced(message)));
        }
        let mut results = Results::new(&self.results, options.destinations);
        let mut addresses = self.addresses(arguments, &mut results).map_err(Stop::Error)?;
        let allocator =
            ffi::Allocator { allocate: Some(Results::allocate), owner: (&raw mut results).cast() };
        let threads = super::host::threads(options.threads);
        let mut outcome = MaybeUninit::<Outcome>::uninit();
        let (entry, leaves) = (Some(self.entry), addresses.as_mut_ptr().cast());
        let mut run = |output| {
            let request = Request {
                entry,
                leaves,
                threads,
                output,
                results: allocator,
                should_stop: interrupt::question(),
            };
            // SAFETY: there is an address of the right type and size for each leaf.
            unsafe { ffi::run(&request, outcome.as_mut_ptr()) }
        };
        match options.capture {
            Some(output) => capture::capture_output(output, run).map_err(unwritten)?,
            None => run(Output { write: None, sink: std::ptr::null_mut() }),
        }
        let outcome = outcome.as_ptr();
        // SAFETY: `run` sets all but the message, which a failure sets. An entry that returns has
        // filled its results, and its strings are arguments or constants.
        unsafe {
            match (*outcome).ending {
                Ending::RETURNED => results.into_values(&self.signature.results).map_err(Stop::Error),

                Ending::FAILED => {
                    let message = CStr::from_ptr((&raw const (*outcome).message).cast()).to_string_lossy();
                    let site = self.sites.get((*outcome).site as usize);
                    Err(Stop::Error(
                        results.refusal.unwrap_or_else(|| site.unwrap_or(&Site::default()).error(&message)),
                    ))
                }
                Ending::EXITED => Err(Stop::Exit((*outcome).code)),
                Ending::UNWRITTEN => Err(unwritten(std::io::Error::from_raw_os_error((*outcome).code))),
                Ending::INTERRUPTED => Err(Stop::Error(Diagnostic::unplaced(Fault::Interrupted.to_string()))),
            }
        }
    }
}

fn unwritten(error: std::io::Error) -> Stop {
    Stop::Error(Diagnostic::unplaced(format!("cannot write the program's output: {error}")))
}

impl Drop for Function {
    /// All functions share the arenas, which would otherwise keep buffers of sizes that none asks for.
    fn drop(&mut self) {
        // SAFETY: it has no preconditions.
        unsafe { ffi::free_idle_memory() };
    }
}
