//! An object's code and data, linked into this process by mlir/Loader.cpp.

use super::bridge::{self, RawImage, string_ref};
use crate::diagnostics::Diagnostic;
use mlir_sys::MlirStringRef;
use std::borrow::Cow;
use std::ffi::c_void;
use std::ptr::{self, NonNull};

/// Owns the memory, which is freed when it is dropped.
pub struct Image(NonNull<RawImage>);

// SAFETY: an image is tied to no thread.
unsafe impl Send for Image {}
// SAFETY: no method takes `&self`.
unsafe impl Sync for Image {}

/// Gives an undefined symbol its address. It must not panic.
type Resolve<'a> = &'a dyn Fn(&str) -> Option<*const c_void>;

impl Image {
    /// Also gives the address of the symbol `entry`.
    pub fn load(
        object: &[u8],
        entry: &str,
        notify_debugger: bool,
        mut resolve: Resolve,
    ) -> Result<(Self, *const c_void), Diagnostic> {
        let (mut address, mut message) = (ptr::null(), String::new());
        // SAFETY: each callback gets the kind of data that it expects, and only during this call.
        let raw = unsafe {
            bridge::toycImageLoad(
                MlirStringRef { data: object.as_ptr().cast(), length: object.len() },
                string_ref(entry),
                &raw mut address,
                notify_debugger,
                find_symbol,
                (&raw mut resolve).cast(),
                keep_message,
                (&raw mut message).cast(),
            )
        };
        let failure =
            || Diagnostic::unplaced(format!("the JIT could not load the program: {}", message.trim()));
        Ok((Self(NonNull::new(raw).ok_or_else(failure)?), address))
    }
}

impl Drop for Image {
    fn drop(&mut self) {
        // SAFETY: this value is the image's only owner.
        unsafe { bridge::toycImageDestroy(self.0.as_ptr()) }
    }
}

unsafe extern "C" fn find_symbol(name: MlirStringRef, resolve: *mut c_void) -> *const c_void {
    // SAFETY: the name is valid during this call, and `Image::load` passed a `Resolve`.
    unsafe { (*resolve.cast::<Resolve>())(&text(&name)).unwrap_or(ptr::null()) }
}

unsafe extern "C" fn keep_message(given: MlirStringRef, message: *mut c_void) {
    // SAFETY: the text is valid during this call, and `Image::load` passed a `String`.
    unsafe { *message.cast::<String>() = text(&given).into_owned() }
}

/// # Safety
/// The bytes must be valid for as long as the reference is.
unsafe fn text(given: &MlirStringRef) -> Cow<'_, str> {
    // SAFETY: the caller's promise.
    String::from_utf8_lossy(unsafe { std::slice::from_raw_parts(given.data.cast(), given.length) })
}
