//! Calls libm for the scalar functions that LLVM has no exact intrinsic for.
//!
//! ```text
//! math.erf %x : f32     =>     llvm.call @erff(%x)
//! ```

use super::runtime::Runtime;
use crate::ir::{Builder, Error, Module};
use crate::model::Element;

pub fn call_libm(module: &Module) -> Result<(), Error> {
    let mut runtime = Runtime::new(module);
    for op in module.op().walk() {
        let Some(name @ ("erf" | "log1p")) = op.name().strip_prefix("math.") else { continue };
        let ty = op.result(0).ty();
        let suffix = match ty.as_element() {
            Some(Element::F32) => "f",
            Some(Element::F64) => "",
            _ => continue,
        };
        let call =
            runtime.call(Builder::before(module, op), &format!("{name}{suffix}"), &op.operands(), Some(ty));
        module.replace(op, &call.results());
    }
    Ok(())
}
