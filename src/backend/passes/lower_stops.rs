//! Turns run-time errors and `exit` into calls that do not return.
//!
//! ```text
//! toy.fail "no index %lld" (%i)     =>     llvm.call @rt.fail(site, "no index %lld", %i)
//! toy.exit %code                           llvm.call @rt.exit(site, %code)
//! ```

use super::build::error_at;
use super::runtime::Runtime;
use crate::ir::{Attribute, Builder, Error, Module, Type};

pub fn lower_stops(module: &Module) -> Result<(), Error> {
    let mut runtime = Runtime::new(module);
    for op in module.op().walk() {
        let at = Builder::before(module, op);
        match op.name() {
            "toy.fail" => {
                let format = op.attribute("format").and_then(Attribute::as_str).unwrap_or_default();
                if placeholders(format) != Some(op.operand_count()) {
                    return Err(error_at(
                        op,
                        "the format must have one %lld or %s for each operand, and no other",
                    ));
                }
                let fixed = [runtime.site(at), runtime.text(at, format)];
                runtime.call_variadic(at, "rt.fail", &fixed, Some(&op.operands()), None);
            }
            "toy.exit" if op.operand(0).ty() == Type::integer(module, 64) => {
                let site = runtime.site(at);
                runtime.call(at, "rt.exit", &[site, op.operand(0)], None);
            }
            _ => continue,
        }
        module.erase(op);
    }
    Ok(())
}

/// How many values a format takes. `None` if it asks `printf` for anything else.
fn placeholders(format: &str) -> Option<usize> {
    let format = format.replace("%%", "");
    let conversions = format.split('%').skip(1);
    conversions.map(|rest| (rest.starts_with("lld") || rest.starts_with('s')).then_some(1)).sum()
}

#[cfg(test)]
mod tests {
    use super::placeholders;

    #[test]
    fn a_format_may_ask_only_for_integers_and_strings() {
        assert_eq!(placeholders("100%% of %lld: %s"), Some(2));
        assert_eq!(placeholders("%n"), None);
        assert_eq!(placeholders("50%"), None);
    }
}
