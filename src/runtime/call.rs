//! Calls a function that the JIT has compiled.

use super::foreign::Libraries;
use super::results::Results;
use super::{Signature, capture};
use crate::backend::{Engine, Site};
use crate::diagnostics::Diagnostic;
use crate::model::tensor::Scalar;
use crate::model::{Element, Stop, Value};
use std::ffi::{CStr, c_char, c_void};
use std::marker::PhantomData;
use std::mem::MaybeUninit;

/// `%Call` in mlir/runtime/calls.ll.
#[repr(C, align(64))]
struct Call {
    ending: i32,
    site: MaybeUninit<u32>,
    code: MaybeUninit<i32>,
    threads: i32,
    printed: i32,
    message: MaybeUninit<[c_char; 1024]>,
}

const RETURNED: i32 = 0;
const FAILED: i32 = 1;
const EXITED: i32 = 2;

/// One leaf of an argument, borrowed. A struct is passed as the leaves of its fields, in order.
#[derive(Clone, Copy, Debug)]
pub struct Leaf<'a> {
    address: *const c_void,
    /// `None` for a string.
    contents: Option<(Element, usize)>,
    data: PhantomData<&'a [u8]>,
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

    pub fn text(text: &'a CStr) -> Self {
        Self { address: text.as_ptr().cast(), contents: None, data: PhantomData }
    }
}

#[derive(Default)]
pub struct CallOptions<'a> {
    /// By default `TOY_NUM_THREADS`, or else the cores available.
    pub threads: Option<usize>,
    /// Takes what the program prints, in place of standard output.
    pub capture: Option<&'a mut dyn std::io::Write>,
}

/// Compiled code, which any number of threads may call at once.
pub struct Function {
    signature: Signature,
    /// [`Leaf::contents`] for each leaf of the parameters.
    expected: Vec<Option<(Element, usize)>>,
    sites: Vec<Site>,
    run: unsafe extern "C" fn(*mut Call, *const *const c_void, i32),
    unload: Option<unsafe extern "C" fn()>,
    _engine: Engine,
    _libraries: Libraries,
}

impl Function {
    /// # Safety
    /// `engine` must hold the runtime, with an entry of this signature that has these sites.
    pub unsafe fn load(
        mut engine: Engine,
        libraries: Libraries,
        signature: Signature,
        sites: Vec<Site>,
        allocates: bool,
    ) -> Result<Self, Diagnostic> {
        let run = engine.lookup("rt.run")?;
        let unload = allocates.then(|| engine.lookup("rt.destroy_resting_pools")).transpose()?;
        // SAFETY: mlir/runtime gives the functions these types.
        let (run, unload) = unsafe {
            (
                std::mem::transmute::<*const c_void, unsafe extern "C" fn(_, _, _)>(run),
                unload.map(|unload| std::mem::transmute::<*const c_void, unsafe extern "C" fn()>(unload)),
            )
        };
        let expected = signature.parameter_leaves().iter().map(|(_, leaf)| leaf.contents()).collect();
        Ok(Self { signature, expected, sites, run, unload, _engine: engine, _libraries: libraries })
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
        let results = Results::reserve(&self.signature.results, &mut addresses).map_err(Stop::Error)?;

        let threads = options.threads.map_or(0, |threads| threads.try_into().unwrap_or(i32::MAX));
        let mut call = MaybeUninit::<Call>::uninit();
        // SAFETY: there is an address of the right type and size for each leaf.
        let mut run = || unsafe { (self.run)(call.as_mut_ptr(), addresses.as_ptr(), threads) };
        match options.capture {
            Some(output) => capture::capture_output(output, run).map_err(unwritten)?,
            None => run(),
        }
        // SAFETY: `rt.run` sets the plain fields, and each ending sets the others that it has. An
        // entry that returns has filled its results, and its strings are arguments or constants.
        unsafe {
            let call = call.assume_init_ref();
            match call.ending {
                RETURNED => Ok(results.into_values(&self.signature.results)),
                FAILED => {
                    let message = CStr::from_ptr(call.message.as_ptr().cast()).to_string_lossy();
                    let site = self.sites.get(call.site.assume_init() as usize);
                    Err(Stop::Error(site.unwrap_or(&Site::Unknown).error(&message)))
                }
                EXITED => Err(Stop::Exit(call.code.assume_init())),
                _ => Err(unwritten(std::io::Error::from_raw_os_error(call.code.assume_init()))),
            }
        }
    }
}

fn unwritten(error: std::io::Error) -> Stop {
    Stop::Error(Diagnostic::unplaced(format!("cannot write the program's output: {error}")))
}

impl Drop for Function {
    fn drop(&mut self) {
        if let Some(unload) = self.unload {
            // SAFETY: the engine is dropped after this, and no call is running.
            unsafe { unload() }
        }
    }
}
