//! Lowers the toy dialect to affine loops, memrefs and vectors.
//!
//! ```text
//! toy ops ─ translate ─ optimize ─ schedule ─ codegen ─ affine, scf, memref, arith, vector
//!                     └──── kernels and loops ────┘
//! ```
//!
//! Fusion, tiling and vectors are decided on the form in [`loops`], where tensors are still values
//! and every rewrite is legal by construction. No stock affine pass moves a loop.

mod control;
mod tensors;
mod translate;
mod view;

use crate::affine::{Explanation, Sites, write};
use crate::dialect::{Function, ToyOp};
use crate::ir::Module;
use crate::loops::{self, Map, Plan, Set};
use crate::model::Machine;

pub struct Options {
    /// 0 translates op by op, 1 fuses, 2 adds vectors and tiles, and 3 adds threads.
    pub level: u8,
    pub debug: bool,
    pub machine: Machine,
}

/// Replaces each toy function, whose shapes must have been inferred, by a `func.func`.
pub fn lower(
    module: &Module,
    options: &Options,
    optimise: impl FnOnce(&mut [(&Plan, &mut loops::Function)]),
) -> Explanation {
    let functions = Function::all(module);
    let pure = pure_functions(&functions);
    let mut symbols = write::Symbols::new(module);
    let mut explanation = Explanation::default();
    let translate = |&function| {
        let (plan, mut sites) = (Plan::new(options.machine), Sites::default());
        let loops = translate::Translator::new(&plan, &mut sites, options, &pure).function(function);
        (plan, sites, loops)
    };
    let mut planned: Vec<_> = functions.iter().map(translate).collect();
    optimise(&mut planned.iter_mut().map(|(plan, _, loops)| (&*plan, loops)).collect::<Vec<_>>());
    for (function, (plan, sites, loops)) in functions.into_iter().zip(planned) {
        write::build_function(&plan, &sites, &mut symbols, options, function, &loops);
        explanation.add(plan.notes, &sites);
        module.erase(function.0);
    }
    explanation
}

/// The functions that neither print, exit nor call C, and call none that does.
///
/// Unlike `passes::effects`, which decides what may be dropped, this counts loops and recursion
/// as pure: it only decides what may be reordered.
fn pure_functions<'m>(functions: &[Function<'m>]) -> Set<&'m str> {
    let (mut callers, mut impure) = (Map::<_, Vec<_>>::default(), Vec::new());
    for function in functions {
        for op in function.0.walk() {
            if let Some(callee) = ToyOp::callee(op) {
                callers.entry(callee).or_default().push(function.name());
            } else if matches!(
                ToyOp::decode_unless_constant(op),
                Some(ToyOp::Print { .. } | ToyOp::Exit | ToyOp::ExternCall { .. })
            ) {
                impure.push(function.name());
            }
        }
    }
    let mut pure: Set<_> = functions.iter().map(|function| function.name()).collect();
    while let Some(name) = impure.pop() {
        if pure.remove(name) {
            impure.extend(callers.get(name).into_iter().flatten());
        }
    }
    pure
}
