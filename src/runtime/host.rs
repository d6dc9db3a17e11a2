//! What JIT-compiled code needs from this process. For libraries, mlir/runtime/standalone.ll does
//! the same jobs.

use crate::backend::{Engine, bridge};
use crate::diagnostics::Diagnostic;
use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};
use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::sync::OnceLock;

/// GCC's runtime comes with the C compiler. LLVM's has the same entry points.
const OPENMP_LIBRARIES: [&str; 3] = ["libgomp.so.1", "libomp.so.5", "libomp.so"];
const OPENMP_FUNCTIONS: [&str; 4] =
    ["GOMP_parallel", "omp_get_thread_num", "omp_get_num_threads", "omp_get_num_procs"];

/// Never unloaded, because its threads never end.
static OPENMP: OnceLock<Option<Library>> = OnceLock::new();

thread_local! {
    /// `%Thread` in mlir/runtime/calls.ll.
    static THREAD: Cell<[usize; 2]> = const { Cell::new([0; 2]) };
}

pub fn provide(engine: &mut Engine, uses_threads: bool) -> Result<(), Diagnostic> {
    engine.define("rt.this_thread", this_thread as *const c_void);
    engine.define("printf", bridge::toycPrintf as *const c_void);
    if uses_threads {
        engine.define("rt.prepare_threads", prepare_threads as *const c_void);
        OPENMP.get_or_init(load_openmp);
        for name in OPENMP_FUNCTIONS {
            let missing =
                || Diagnostic::unplaced("threads need an OpenMP runtime: install libgomp or libomp");
            engine.define(name, openmp_symbol(name).ok_or_else(missing)?);
        }
    }
    Ok(())
}

extern "C" fn this_thread() -> *mut [usize; 2] {
    THREAD.with(Cell::as_ptr)
}

/// [`load_openmp`] has done all that there is to do.
extern "C" fn prepare_threads() {}

/// Makes idle threads sleep soon, unless the user has chosen otherwise. By default GCC's runtime
/// spins for milliseconds, which stalls each loop for as long whenever another process wants a core.
///
/// This changes the environment, so it does nothing once the process has a second thread.
pub fn prefer_short_spins() {
    let is_alone = std::fs::read_dir("/proc/self/task").is_ok_and(|threads| threads.count() == 1);
    if is_alone && ["GOMP_SPINCOUNT", "OMP_WAIT_POLICY"].iter().all(|name| std::env::var_os(name).is_none()) {
        // SAFETY: there is no other thread to be reading the environment.
        unsafe { std::env::set_var("GOMP_SPINCOUNT", "5000") }
    }
}

fn load_openmp() -> Option<Library> {
    // SAFETY: these libraries' initialisers only read the environment.
    let library = OPENMP_LIBRARIES
        .iter()
        .find_map(|&name| unsafe { Library::open(Some(name), RTLD_NOW | RTLD_LOCAL) }.ok());
    // SAFETY: the handler is part of this library, and libc forgets it if this library is unloaded.
    unsafe { libc::pthread_atfork(Some(dismiss_threads), None, None) };
    library
}

fn openmp_symbol(name: &str) -> Option<*const c_void> {
    // SAFETY: only the symbol's address is taken.
    let symbol = unsafe { OPENMP.get()?.as_ref()?.get::<*mut c_void>(name) };
    Some(symbol.ok()?.into_raw().cast_const())
}

/// A forked child would wait for ever for threads that only its parent has.
extern "C" fn dismiss_threads() {
    const OMP_PAUSE_SOFT: c_int = 1;
    if let Some(pause) = openmp_symbol("omp_pause_resource_all") {
        // SAFETY: OpenMP gives the function this type.
        unsafe { std::mem::transmute::<*const c_void, extern "C" fn(c_int) -> c_int>(pause)(OMP_PAUSE_SOFT) };
    }
}
