//! Text that comes out of MLIR.
//!
//! melior's `StringRef::as_str` panics on an empty string and drops a final NUL, and its accessors
//! panic on bytes that are not UTF-8. A `.mlir` file can hold all three.

use melior::ir::Identifier;
use mlir_sys::MlirStringRef;
use std::fmt::{Display, Write};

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
pub fn of_identifier(identifier: Identifier<'_>) -> Option<&str> {
    // SAFETY: the context keeps an identifier's bytes.
    str::from_utf8(unsafe { bytes(identifier.as_string_ref().to_raw()) }).ok()
}

/// What melior prints. It gives up at a piece that is not UTF-8, where `to_string` would panic.
pub fn shown(item: impl Display) -> String {
    let mut text = String::new();
    if write!(text, "{item}").is_err() {
        text.push(char::REPLACEMENT_CHARACTER);
    }
    text
}
