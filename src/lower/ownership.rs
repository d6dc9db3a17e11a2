//! Decides which arguments a function takes over, so that `a = f(a)` copies nothing.
//!
//! ```text
//! f(p) -> r { r = p; r[0] = 1 }               f(p) { p[0] = 1 }
//! t = f(a); a = t                     =>      t = a; f(t); a = t          =>      f(a)
//! ```
//!
//! A function that would copy a parameter anyway leaves that to its callers, and each of them drops the
//! copy unless it still needs the original. Claims are first spread as far as they go, since those of a
//! recursive function rest on themselves. Then each that saves no copy is withdrawn.

use super::sizes::LENGTHS_DIFFER;
use crate::loops::{
    Argument, Block, Buffer, Call, Callee, Check, Function, Kernel, Map, Plan, Set, Statement, Storage,
};
use crate::model::Elementwise;
use crate::optimize::{Flow, has_whole_copy, share_memory, whole_copy};
use std::collections::BTreeSet;

/// A function may overwrite this parameter. It may leave a result there, in place of another buffer.
#[derive(Clone, Copy, PartialEq)]
pub struct Claim {
    parameter: usize,
    result: Option<usize>,
}

/// By the function's name.
pub type Claims = Map<String, Vec<Claim>>;

/// Each function that the program calls has a list, and no other.
pub fn settle(functions: &[(&Plan, &Function)]) -> Claims {
    let mut callers = Map::<&str, BTreeSet<usize>>::default();
    for (number, (_, function)) in functions.iter().enumerate() {
        function.body.walk(&mut |statement| {
            if let Statement::Call(Call { callee: Callee::Function(name), .. }) = statement {
                callers.entry(name).or_default().insert(number);
            }
        });
    }
    let mut claims: Claims = callers.keys().map(|&name| (name.into(), Vec::new())).collect();
    for revise in [with_new_claims, without_idle_claims] {
        let mut pending: BTreeSet<_> = (0..functions.len()).collect();
        while let Some(number) = pending.pop_last() {
            let (plan, function) = functions[number];
            let Some(callers) = callers.get(&*function.name) else { continue };
            let revised = revise(plan, function, &claims);
            if revised != own(&claims, function) {
                claims.insert(function.name.clone(), revised);
                pending.extend(callers.iter().chain([&number]));
            }
        }
    }
    claims
}

fn own<'c>(claims: &'c Claims, function: &Function) -> &'c [Claim] {
    claims.get(&function.name).map_or(&[], Vec::as_slice)
}

/// Claims each parameter whose contents may be returned, or which is always copied and then updated.
fn with_new_claims(plan: &Plan, function: &Function, claims: &Claims) -> Vec<Claim> {
    let mut own = own(claims, function).to_vec();
    if function.parameters.iter().all(|&parameter| plan.buffer(parameter).is_register()) {
        return own;
    }
    let mut function = function.clone();
    hand_over_arguments(plan, &mut function.body, claims);
    if !has_whole_copy(plan, &function.body) {
        return own;
    }
    let flow = Flow::of(plan, &function);
    let copied: Set<_> = flow.steps.iter().filter_map(|step| Some(step.copy?.source)).collect();
    let given_away = last_used_by_a_copy(plan, &function.body);
    for (parameter, buffer) in function.parameters.iter().enumerate() {
        if !copied.contains(buffer) || own.iter().any(|it| it.parameter == parameter && it.result.is_some()) {
            continue;
        }
        let fate = flow.fate(*buffer, true);
        let is_open = |&result: &usize| own.iter().all(|claim| claim.result != Some(result));
        let result = (0..function.results.len())
            .filter(is_open)
            .find(|&it| fate.holders.contains(&function.results[it]));
        match own.iter_mut().find(|claim| claim.parameter == parameter) {
            Some(claim) => claim.result = result,
            None if result.is_some() || fate.is_updated && given_away.contains(buffer) => {
                own.push(Claim { parameter, result });
            }
            None => {}
        }
    }
    own
}

/// The buffers of which the last thing that a block does is always to copy them.
fn last_used_by_a_copy(plan: &Plan, block: &Block) -> Set<Buffer> {
    let mut found = Set::default();
    for statement in &block.statements {
        plan.effects(statement).reads.iter().for_each(|buffer| _ = found.remove(buffer));
        found.extend(whole_copy(plan, statement).map(|copy| copy.source));
    }
    found
}

/// Keeps the claims with which some way through the function copies less.
fn without_idle_claims(plan: &Plan, function: &Function, claims: &Claims) -> Vec<Claim> {
    let mut own = own(claims, function).to_vec();
    if own.is_empty() {
        return own;
    }
    let mut moved = function.clone();
    apply(plan, &mut moved, claims, &[]);
    let (flow, given_away) = (Flow::of(plan, &moved), last_used_by_a_copy(plan, &moved.body));
    own.retain(|&Claim { parameter, result }| {
        let buffer = moved.parameters[parameter];
        let fate = flow.fate(buffer, false);
        match result {
            Some(result) => moved.results[result] == buffer && fate.holders.contains(&buffer),
            None => fate.is_updated && !given_away.contains(&buffer),
        }
    });
    own
}

/// Makes a function and its calls follow the claims, and takes out the copies that are then needless.
/// Locals may also be built in the memory of `results`.
pub fn apply(plan: &Plan, function: &mut Function, claims: &Claims, results: &[Buffer]) {
    hand_over_arguments(plan, &mut function.body, claims);
    let buffers = |claim: &Claim| {
        let result = claim.result.map(|result| function.results[result]);
        [function.parameters[claim.parameter]].into_iter().chain(result).collect()
    };
    let mut open: Vec<Vec<_>> = own(claims, function).iter().map(buffers).collect();
    let claimed = open.concat();
    let names = share_memory(plan, function, &open);
    function.results.iter_mut().for_each(|result| *result = names.get(result).copied().unwrap_or(*result));
    // Apart, so that whether a claim holds does not depend on them.
    open.iter_mut().for_each(|buffers| buffers.truncate(1));
    let count = open.len();
    open.extend(results.iter().filter(|result| !claimed.contains(result)).map(|&result| vec![result]));
    if open.len() > count {
        share_memory(plan, function, &open);
    }
}

/// Gives each callee a copy of each argument that it claims, in the buffer of the result if it has one.
fn hand_over_arguments(plan: &Plan, body: &mut Block, claims: &Claims) {
    body.change_blocks(&mut |block| {
        for mut statement in std::mem::take(&mut block.statements) {
            if let Statement::Call(Call { callee: Callee::Function(name), arguments, results, site }) =
                &mut statement
            {
                plan.site.set(*site);
                for claim in claims.get(&**name).into_iter().flatten() {
                    let Argument::Tensor(given) = &mut arguments[claim.parameter] else { continue };
                    let taken = claim.result.map(|result| results[result]).unwrap_or_else(|| {
                        results.push(block.declare(plan.temporary_like(*given)));
                        results[results.len() - 1]
                    });
                    // A recursive call may not yet have made the checks that the callee starts with.
                    for (&a, &b) in plan
                        .buffer(taken)
                        .shape
                        .iter()
                        .zip(&plan.buffer(*given).shape)
                        .filter(|sizes| sizes.0 != sizes.1)
                    {
                        let (holds, message) = (plan.binary(Elementwise::Eq, a, b), LENGTHS_DIFFER.into());
                        block.push(Statement::Check(Check {
                            holds,
                            message,
                            values: vec![a, b],
                            is_assertion: false,
                            site: *site,
                        }));
                    }
                    block.push(Kernel::copy(plan, taken, std::mem::replace(given, taken), *site));
                }
            }
            block.push(statement);
        }
    });
}

/// Has an entry read parameters from the memory of its results. Each pair numbers one of each.
pub fn start_in_results(plan: &Plan, function: &mut Function, pairs: &[(usize, usize)]) {
    for &(parameter, result) in pairs {
        let (own, result) = (function.parameters[parameter], function.results[result]);
        let info = plan.buffer(own);
        // Beside a result that the host passes, the parameter keeps its place in the signature and is never looked at.
        function.parameters[parameter] = match plan.buffer(result).storage {
            Storage::Returned => result,
            _ => plan.add_buffer(info.clone()),
        };
        function.body.declare(own);
        // The first checks may be about its sizes.
        let is_about_sizes =
            |it: &&Statement| matches!(it, Statement::Check(check) if !plan.has_loads(check.holds));
        let start = function.body.statements.iter().take_while(is_about_sizes).count();
        function.body.statements.insert(start, Kernel::copy(plan, own, result, info.site).into());
    }
}
