//! A process's first use of LLVM spends milliseconds on paging its code in. Another core can do that
//! while the earlier stages run.

use super::precompiled::Precompiled;
use super::{Target, llvm, optimiser};
use llvm_sys::target_machine::LLVMCodeGenFileType::LLVMObjectFile;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

pub fn while_llvm_warms_up<T>(target: &Target, level: u8, work: impl FnOnce() -> T) -> T {
    static IS_WARM: AtomicBool = AtomicBool::new(false);
    thread::scope(|scope| {
        if !IS_WARM.swap(true, Relaxed) {
            // Without the thread, compiling only takes longer.
            _ = thread::Builder::new().spawn_scoped(scope, || compile_something_small(target, level));
        }
        work()
    })
}

fn compile_something_small(target: &Target, level: u8) -> Option<Vec<u8>> {
    let (context, machine) = (llvm::Context::new(), target.llvm(level));
    let mut module = llvm::Module::parse(&context, Precompiled::of(target).ok()?.recursion).ok()?;
    module.run_passes(&optimiser::pipeline(level, false), &machine);
    module.generate(&machine, LLVMObjectFile).ok()
}
