//! Calls a function that the JIT has compiled.

use super::host::ffi::{self, Ending, Outcome, Output, Request};
use super::results::{Destination, Results};
use super::{Signature, Site, capture, interrupt};
use crate::diagnostics::Diagnostic;
use crate::model::tensor::Scalar;
use crate::model::{Element, Fault, Stop, Value};
use std::ffi::{CStr, c_void};
use std::marker::PhantomData;
use std::mem::MaybeUninit;

/// Takes one pointer for each leaf of the parameters and results.
type Entry = unsafe extern "C" fn(*mut c_void);

/// One leaf of an argument, borrowed. A struct is passed as the leaves of its fields, in order.
#[derive(Clone, Copy, Debug)]
pub struct Leaf<'a> {
    pub(super) address: *const c_void,
    /// `None` for a string.
    pub(super) contents: Option<(Element, usize)>,
    pub(super) data: PhantomData<&'a [u8]>,
}

// SAFETY: it stands for a shared slice of plain numbers.
unsafe impl Send for Leaf<'_> {}
// SAFETY: as above.
unsafe impl Sync for Leaf<'_> {}

impl<'a> Leaf<'a> {
    /// A tensor's elements in row-major order, or a scalar's one.
    pub fn of<T: Scalar>(elements: &'a [T]) -> Self {
        Self {
            address: elements.as_ptr().cast(),
            contents: Some((T::ELEMENT, elements.len())),
            data: PhantomData,
        }
    }

    /// Bools, of which any byte but 0 is true.
    pub fn bools(bytes: &'a [u8]) -> Self {
        Self { contents: Some((Element::Bool, bytes.len())), ..Self::of(bytes) }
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
    /// [`Leaf::contents`] for each leaf of the parameters.
    expected: Vec<Option<(Element, usize)>>,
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
        let expected = signature.parameter_leaves().iter().map(|(_, leaf)| leaf.contents()).collect();
        Self { signature, expected, sites, entry, _code: code }
    }

    pub fn signature(&self) -> &Signature {
        &self.signature
    }

    pub fn call(&self, arguments: &[Leaf], options: CallOptions) -> Result<Vec<Value>, Stop> {
        if !arguments.iter().map(|leaf| &leaf.contents).eq(&self.expected) {
            let message =
                format!("the arguments are not of the types that '{}' was compiled for", self.signature.name);
            return Err(Stop::Error(Diagnostic::unplaced(message)));
        }
        let mut addresses = Vec::with_capacity(arguments.len() + self.signature.results.len());
        addresses.extend(arguments.iter().map(|leaf| leaf.address));
        let results = Results::reserve(&self.signature.results, options.destinations, &mut addresses)
            .map_err(Stop::Error)?;
        // The caller's arguments never change, so the function updates copies of them.
        let copies = addresses.split_off(addresses.len() - self.signature.updates().len());
        for (&parameter, copy) in self.signature.updates().iter().zip(copies) {
            let bytes = arguments[parameter].contents.map_or(0, |(element, count)| element.bytes() * count);
            // SAFETY: the result was reserved with the parameter's type.
            unsafe {
                addresses[parameter].cast::<u8>().copy_to_nonoverlapping(copy.cast_mut().cast(), bytes)
            };
            addresses[parameter] = copy;
        }

        let threads = super::host::threads(options.threads);
        let mut outcome = MaybeUninit::<Outcome>::uninit();
        let (entry, leaves) = (Some(self.entry), addresses.as_mut_ptr().cast());
        let mut run = |output| {
            let request = Request { entry, leaves, threads, output, should_stop: interrupt::question() };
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
                Ending::RETURNED => Ok(results.into_values(&self.signature.results)),
                Ending::FAILED => {
                    let message = CStr::from_ptr((&raw const (*outcome).message).cast()).to_string_lossy();
                    let site = self.sites.get((*outcome).site as usize);
                    Err(Stop::Error(site.unwrap_or(&Site::Unknown).error(&message)))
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
