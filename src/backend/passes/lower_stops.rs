//! Turns run-time errors and `exit` into calls that do not return.
//!
//! ```text
//! toy.fail "no index %lld" (%i)     =>     llvm.call @rt.fail(site, "no index %lld", %i)
//! toy.exit %code                           llvm.call @rt.exit(site, %code)
//! ```
//!
//! A site says where the error is, and which calls led there. If several chains of calls reach a function, each of its
//! errors has a site for each, and its callers pass it the number of the chain. Nothing else happens at run time.

use super::build::functions;
use super::build::{add_parameter, error_at};
use super::runtime::Runtime;
use crate::diagnostics::Place;
use crate::dialect::CallGroups;
use crate::ir::{Attribute, Builder, Error, Module, Op, Type, Value};

/// Chains can multiply at each call. A function that would need more sites than this does not report its callers.
const MOST_SITES: usize = 1024;

/// The places of some calls, from the innermost out.
type Chain<'m> = Vec<Place<'m>>;

pub fn lower_stops(module: &Module) -> Result<(), Error> {
    let (calls, int32) = (CallGroups::of(functions(module)), Type::integer(module, 32));
    let chains = Chains::of(&calls);
    let mut runtime = Runtime::new(module);
    for (own, group) in calls.groups.iter().enumerate() {
        for &function in &group.functions {
            let chain = (chains.reaching[own].len() > 1).then(|| add_parameter(module, function, int32));
            for op in function.walk() {
                let at = Builder::before(module, op);
                let counted_from = |first| {
                    chain.map_or(first, |chain| at.op("arith.addi").operands([first, chain]).value(int32))
                };
                match op.name() {
                    "toy.fail" => {
                        let site = counted_from(runtime.first_site(at, &chains.reaching[own]));
                        fail(&mut runtime, at, op, site)?;
                    }
                    "toy.exit" if op.operand(0).ty() == Type::integer(module, 64) => {
                        let site = runtime.site(at);
                        runtime.call(at, "rt.exit", &[site, op.operand(0)], None);
                        module.erase(op);
                    }
                    "func.call" if calls.number(op).is_some_and(|it| chains.reaching[it].len() > 1) => {
                        let first = chains.first_through.get(&op).map_or(0, |&first| first as i64);
                        op.set_operands(
                            &[op.operands(), vec![counted_from(at.whole_number(int32, first))]].concat(),
                        );
                    }
                    _ => {}
                }
            }
        }
    }
    Ok(())
}

fn fail<'m>(runtime: &mut Runtime<'m>, at: Builder<'m>, op: Op<'m>, site: Value<'m>) -> Result<(), Error> {
    let format = op.attribute("format").and_then(Attribute::as_str).unwrap_or_default();
    if placeholders(format) != Some(op.operand_count()) {
        return Err(error_at(op, "the format must have one %lld or %s for each operand, and no other"));
    }
    let fixed = [site, runtime.text(at, format)];
    runtime.call_variadic(at, "rt.fail", &fixed, Some(&op.operands()), None);
    at.module.erase(op);
    Ok(())
}

/// The calls within a recursion are not part of any chain.
struct Chains<'m> {
    /// For each group of functions, at least one.
    reaching: Vec<Vec<Chain<'m>>>,
    /// For each call from one group to another, the number of the first chain that goes through it.
    first_through: rustc_hash::FxHashMap<Op<'m>, usize>,
}

impl<'m> Chains<'m> {
    fn of(calls: &CallGroups<'m>) -> Self {
        let count = calls.groups.len();
        let (mut failures, mut can_fail, mut callers) =
            (vec![0; count], vec![false; count], vec![Vec::new(); count]);
        for (own, group) in calls.groups.iter().enumerate() {
            for op in group.functions.iter().flat_map(|function| function.walk()) {
                failures[own] += usize::from(op.name() == "toy.fail");
                if let Some(callee) = calls.number(op).filter(|&callee| callee != own && can_fail[callee]) {
                    can_fail[own] = true;
                    callers[callee].push((own, op));
                }
            }
            can_fail[own] |= failures[own] > 0;
        }
        let mut chains =
            Self { reaching: vec![vec![Chain::new()]; count], first_through: Default::default() };
        for own in (0..count).rev() {
            let needed: usize = callers[own].iter().map(|&(caller, _)| chains.reaching[caller].len()).sum();
            if needed == 0 || needed * failures[own].max(1) > MOST_SITES {
                continue;
            }
            let mut reaching = Vec::new();
            for &(caller, call) in &callers[own] {
                chains.first_through.insert(call, reaching.len());
                // The library's functions lie at their calls, and so does an entry for the function that wraps it.
                let mut places = call.location().chain();
                places.retain(|&place| {
                    calls.groups[own].functions.iter().all(|it| it.location().place() != Some(place))
                });
                reaching.extend(chains.reaching[caller].iter().map(|outer| [&places[..], outer].concat()));
            }
            if reaching.iter().all(|chain| *chain == reaching[0]) {
                reaching.truncate(1);
            }
            chains.reaching[own] = reaching;
        }
        chains
    }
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
