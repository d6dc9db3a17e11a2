//! Strings across the C API.

use mlir_sys::{MlirStringCallback, MlirStringRef};
use std::ffi::c_void;

/// A view of `text` for a call that copies it.
pub fn lend(text: &str) -> MlirStringRef {
    MlirStringRef { data: text.as_ptr().cast(), length: text.len() }
}

/// # Safety
/// The bytes must stay unchanged for `'a`.
pub unsafe fn bytes<'a>(text: MlirStringRef) -> &'a [u8] {
    if text.length == 0 {
        return &[];
    }
    // SAFETY: a string that is not empty has data, which the caller vouches for.
    unsafe { std::slice::from_raw_parts(text.data.cast(), text.length) }
}

/// Gives `None` for bytes that are not UTF-8.
///
/// # Safety
/// The bytes must stay unchanged for `'a`.
pub unsafe fn borrow<'a>(text: MlirStringRef) -> Option<&'a str> {
    // SAFETY: the caller's promise.
    std::str::from_utf8(unsafe { bytes(text) }).ok()
}

/// Gathers what one of MLIR's printers writes to its callback.
pub fn collect(print: impl FnOnce(MlirStringCallback, *mut c_void)) -> String {
    unsafe extern "C" fn append(piece: MlirStringRef, buffer: *mut c_void) {
        // SAFETY: `buffer` is the vector below, and the piece lasts for this call.
        unsafe { (*buffer.cast::<Vec<u8>>()).extend_from_slice(bytes(piece)) }
    }
    let mut buffer = Vec::<u8>::new();
    print(Some(append), (&raw mut buffer).cast());
    String::from_utf8_lossy(&buffer).into_owned()
}
