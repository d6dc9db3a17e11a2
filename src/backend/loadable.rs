//! What the JIT makes of a program: plain data, which this process or a later one can load and call.

use super::glue::CALL_ENTRY;
use super::image::Image;
use super::llvm::c_text;
use super::passes::EXTERN_PREFIX;
use crate::diagnostics::Diagnostic;
use crate::runtime::foreign::{self, Libraries};
use crate::runtime::{Function, Signature, Site, host};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::ffi::c_void;

#[derive(Serialize, Deserialize)]
pub struct Loadable {
    #[serde(with = "serde_bytes")]
    pub(super) object: Vec<u8>,
    pub(super) signature: Signature,
    pub(super) sites: Vec<Site>,
    /// Each C function's name, and where it is declared.
    pub(super) externs: Vec<(String, Site)>,
    pub(super) has_debug_information: bool,
}

impl Loadable {
    pub fn signature(&self) -> &Signature {
        &self.signature
    }

    /// `links` names the libraries in which C functions are looked for.
    pub fn load(self, links: &[String]) -> Result<Function, Diagnostic> {
        let libraries = Libraries::open(links)?;
        let mut known: FxHashMap<String, *const c_void> =
            host::functions().map(|(name, address)| (name.into(), address)).collect();
        for (name, declaration) in &self.externs {
            let address = libraries.symbol(name).ok_or_else(|| declaration.error(&foreign::missing(name)))?;
            known.insert(format!("{EXTERN_PREFIX}{name}"), std::ptr::with_exposed_provenance(address));
        }
        let resolve = |name: &str| known.get(name).copied().or_else(|| in_process(name));
        let (image, entry) = Image::load(&self.object, CALL_ENTRY, self.has_debug_information, &resolve)?;
        // SAFETY: the glue made `entry` from this signature, and the image owns its code.
        Ok(unsafe { Function::new(entry, Box::new((image, libraries)), self.signature, self.sites) })
    }
}

/// What LLVM calls of its own accord, such as `memcpy`, and the C library's mathematics.
fn in_process(name: &str) -> Option<*const c_void> {
    // SAFETY: the name is a C string, and only the address is taken.
    let address = unsafe { libc::dlsym(libc::RTLD_DEFAULT, c_text(name).as_ptr()) };
    (!address.is_null()).then_some(address.cast_const())
}
