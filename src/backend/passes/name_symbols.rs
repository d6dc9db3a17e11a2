//! Renames the program's symbols so that none can be taken for one of C's or the runtime's.
//!
//! ```text
//! func.func @malloc(...) {...}                        func.func @toy.malloc(...) {...}
//! func.func private @f(f64) {toy.extern = "cbrt"}  => func.func private @extern.cbrt(f64)
//! ```
//!
//! `main` keeps its name, as in the tutorial. The back end binds each `extern.` symbol.

use super::build::{error_at, function_signature};
use crate::dialect::Function;
use crate::dialect::attributes;
use crate::ir::{Attribute, Error, Module};
use rustc_hash::FxHashMap;

pub const EXTERN_PREFIX: &str = "extern.";

pub fn name_symbols(module: &Module) -> Result<(), Error> {
    let mut new_names = FxHashMap::default();
    let mut externs = FxHashMap::default();
    for op in module.body().ops() {
        let Some(old) = op.symbol_name().filter(|_| matches!(op.name(), "func.func" | "memref.global"))
        else {
            return Err(error_at(
                op,
                format!("'{}' cannot stand at the top of this stage's module", op.name()),
            ));
        };
        let is_function = op.name() == "func.func";
        let new = if is_function && op.blocks(0).is_empty() {
            let symbol = op.attribute(attributes::EXTERN).and_then(Attribute::as_str).unwrap_or(old);
            let first = *externs.entry(symbol).or_insert(op);
            if function_signature(first) != function_signature(op) {
                return Err(error_at(op, format!("the C function '{symbol}' is declared with two types")));
            }
            if first != op {
                module.erase(op);
            }
            format!("{EXTERN_PREFIX}{symbol}")
        } else if is_function && old == "main" {
            continue;
        } else {
            if is_function {
                Function(op).set_source_name(module, Function(op).source_name());
            }
            format!("toy.{old}")
        };
        op.set_attribute("sym_name", Attribute::string(module, &new));
        new_names.insert(old, Attribute::symbol(module, &new));
    }
    for op in module.op().walk() {
        let key = match op.name() {
            "func.call" => "callee",
            "memref.get_global" => "name",
            _ => continue,
        };
        if let Some(&new) =
            op.attribute(key).and_then(Attribute::as_symbol).and_then(|old| new_names.get(old))
        {
            op.set_attribute(key, new);
        }
    }
    Ok(())
}
