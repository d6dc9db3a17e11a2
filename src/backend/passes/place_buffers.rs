//! Puts small buffers on the stack, where they cost nothing and can become registers.
//!
//! ```text
//! for ... {                            t = memref.alloca
//!   t = memref.alloc          =>       for ... {
//!   ...                                  ...
//!   memref.dealloc t                   }
//! }
//! ```

use super::buffer::Buffer;
use super::build::functions;
use crate::dialect::attributes::RECURSIVE;
use crate::ir::{Builder, Error, Module, Op, Value};

/// A buffer this small goes on the stack however full the frame is, as a scalar would.
const TINY_BYTES: usize = 32;
const SMALL_BYTES: usize = 4 << 10;
const FRAME_BYTES: usize = 16 << 10;
/// Whatever a recursive function keeps on the stack shortens its deepest recursion.
const RECURSIVE_FRAME_BYTES: usize = 256;

pub fn place_buffers(module: &Module) -> Result<(), Error> {
    for function in functions(module) {
        let mut room =
            if function.attribute(RECURSIVE).is_some() { RECURSIVE_FRAME_BYTES } else { FRAME_BYTES };
        for op in function.walk() {
            if !matches!(op.name(), "memref.alloc" | "memref.alloca") {
                continue;
            }
            let buffer = op.result(0);
            let contents @ Buffer { bytes, .. } = &Buffer::of(buffer.ty(), op)?;
            let bytes = *bytes;
            if !contents.is_fixed() {
                if op.name() == "memref.alloca" {
                    move_to_heap(module, op);
                }
                continue;
            }
            if op.name() == "memref.alloc" {
                let fits = bytes <= TINY_BYTES || bytes <= SMALL_BYTES.min(room);
                let Some(deallocations) = fits.then(|| deallocations(buffer)).flatten() else { continue };
                deallocations.into_iter().for_each(|deallocation| module.erase(deallocation));
            }
            room = room.saturating_sub(bytes);
            module.replace(op, &[Builder::at_entry(module, function).memref_alloca(buffer.ty())]);
        }
    }
    Ok(())
}

/// A buffer of a run-time size could overflow the stack.
fn move_to_heap<'m>(module: &'m Module, alloca: Op<'m>) {
    let stays = deallocations(alloca.result(0)).is_some();
    let buffer = Builder::before(module, alloca)
        .op("memref.alloc")
        .operand_segments(&[&alloca.operands(), &[]])
        .value(alloca.result(0).ty());
    if let Some(end) = alloca.block().terminator().filter(|_| stays) {
        Builder::before(module, end).memref_dealloc(buffer);
    }
    module.replace(alloca, &[buffer]);
}

/// The ops that free a buffer. `None` if it may pass into another value, and so outlive an iteration.
fn deallocations(buffer: Value<'_>) -> Option<Vec<Op<'_>>> {
    let mut found = Vec::new();
    for user in buffer.users() {
        let gives_memref = user.result_types().into_iter().any(|ty| ty.is_memref());
        match user.name() {
            "memref.dealloc" => found.push(user),
            // Its memory is given away.
            "builtin.unrealized_conversion_cast" if !gives_memref => return None,
            "memref.reinterpret_cast" => found.extend(deallocations(user.result(0))?),
            _ if gives_memref || user.region_count() > 0 || user.block().terminator() == Some(user) => {
                return None;
            }
            _ => {}
        }
    }
    Some(found)
}
