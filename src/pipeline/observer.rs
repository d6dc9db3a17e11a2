//! Runs passes, and shows them as MLIR's own pass manager does: on standard error.

use super::steps::{READ, WRITE};
use crate::affine::{Explanation, Program};
use crate::ir::{Module, PrintOptions};
use crate::loops::{Function, Plan};
use std::io::Write;
use std::time::{Duration, Instant};

/// The `-mlir-*` options of MLIR's tools.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct MlirFlags {
    /// Print each operation's location.
    pub print_debuginfo: bool,
    /// Print operations in the generic form.
    pub print_op_generic: bool,
    /// Print the module before each pass.
    pub print_ir_before_all: bool,
    /// Print the module after each pass.
    pub print_ir_after_all: bool,
    /// Print how long each pass took.
    pub timing: bool,
    /// Compile on one thread only.
    pub disable_threading: bool,
}

impl MlirFlags {
    pub(crate) fn print(self, module: &Module) -> String {
        module.print(PrintOptions { locations: self.print_debuginfo, generic: self.print_op_generic })
    }
}

/// The `-mlir-*` options that narrow a trace down. Only the command has them.
#[derive(Clone, Debug, Default, Hash)]
pub struct TraceFilter {
    /// The steps before which, and after which, the program is printed.
    pub before: Vec<&'static str>,
    pub after: Vec<&'static str>,
    /// Whether nothing is printed after a pass that changed nothing.
    pub only_changes: bool,
}

/// Reports the times when it is dropped.
pub struct Observer {
    flags: MlirFlags,
    filter: TraceFilter,
    times: Vec<(&'static str, Duration)>,
}

impl Observer {
    pub fn new(flags: MlirFlags, filter: TraceFilter) -> Self {
        Self { flags, filter, times: Vec::new() }
    }

    pub fn time<T>(&mut self, name: &'static str, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let outcome = work();
        self.times.push((name, start.elapsed()));
        outcome
    }

    pub fn pass<T, E>(
        &mut self,
        name: &'static str,
        module: &mut Module,
        pass: impl FnOnce(&mut Module) -> Result<T, E>,
    ) -> Result<T, E> {
        let flags = self.flags;
        let old = self.before(name, || flags.print(module));
        let outcome = self.time(name, || pass(module))?;
        self.after(name, old, || flags.print(module));
        Ok(outcome)
    }

    /// Like [`Self::pass`], for the step from MLIR to the loop form.
    pub fn read<'m>(&mut self, module: &'m Module, read: impl FnOnce() -> Program<'m>) -> Program<'m> {
        let old = self.before(READ, || self.flags.print(module));
        let program = self.time(READ, read);
        self.after(READ, old, || program.print());
        program
    }

    /// The same for the step back.
    pub fn write<'m>(&mut self, module: &'m Module, program: Program<'m>) -> Explanation {
        let old = self.before(WRITE, || program.print());
        let explanation = self.time(WRITE, || program.write());
        self.after(WRITE, old, || self.flags.print(module));
        explanation
    }

    /// Like [`Self::pass`], for a step of the optimiser, which works on the loop form.
    pub fn step(
        &mut self,
        name: &'static str,
        functions: &mut [(&Plan, &mut Function)],
        step: impl Fn(&Plan, &mut Function),
    ) {
        let print = |functions: &[(&Plan, &mut Function)]| {
            functions.iter().map(|(plan, function)| plan.print(function)).collect()
        };
        let old = self.before(name, || print(functions));
        self.time(name, || functions.iter_mut().for_each(|(plan, function)| step(plan, function)));
        self.after(name, old, || print(functions));
    }

    /// Gives the program's text, if [`Self::after`] will have to compare with it.
    fn before(&self, name: &str, program: impl Fn() -> String) -> Option<String> {
        if self.flags.print_ir_before_all || self.filter.before.contains(&name) {
            dump("Before", name, &program());
        }
        (self.filter.only_changes && self.prints_after(name)).then(program)
    }

    fn after(&self, name: &str, old: Option<String>, program: impl FnOnce() -> String) {
        if let Some(new) = self.prints_after(name).then(program)
            && old.as_ref() != Some(&new)
        {
            dump("After", name, &new);
        }
    }

    fn prints_after(&self, name: &str) -> bool {
        self.flags.print_ir_after_all || self.filter.after.contains(&name)
    }
}

fn dump(when: &str, pass: &str, program: &str) {
    report(&format!("// -----// IR Dump {when} {pass} //----- //\n{program}\n"));
}

impl Drop for Observer {
    fn drop(&mut self) {
        if !self.flags.timing {
            return;
        }
        let total: Duration = self.times.iter().map(|(_, time)| time).sum();
        let rule = format!("==={}===", "-".repeat(73));
        let mut text = format!("{rule}\n{:^79}\n{rule}\n", "... Execution time report ...");
        text += &format!("  Total Execution Time: {:.4} seconds\n\n", total.as_secs_f64());
        text += "  ----Wall Time----  ----Name----\n";
        for (name, time) in self.times.iter().chain([&("Total", total)]) {
            text += &format!(
                "  {:8.4} ({:5.1}%)  {name}\n",
                time.as_secs_f64(),
                100.0 * time.div_duration_f64(total)
            );
        }
        report(&text);
    }
}

/// A report that nobody reads is no reason to stop compiling.
fn report(text: &str) {
    std::io::stderr().write_all(text.as_bytes()).ok();
}
