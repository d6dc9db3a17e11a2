//! What JIT-compiled code needs from this process, which has the runtime of mlir/runtime linked in.

use super::capture;
use crate::diagnostics::Diagnostic;
use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};
use std::ffi::c_void;
use std::sync::OnceLock;

/// GCC's runtime comes with the C compiler. LLVM's has the same entry points.
const OPENMP_LIBRARIES: [&str; 3] = ["libgomp.so.1", "libomp.so.5", "libomp.so"];
/// In the order that mlir/runtime/threads.ll gives.
const OPENMP_FUNCTIONS: [&str; 5] = [
    "GOMP_parallel",
    "omp_get_thread_num",
    "omp_get_num_threads",
    "omp_get_num_procs",
    "omp_pause_resource_all",
];

// Only the functions' addresses are taken, so their types do not matter.
unsafe extern "C" {
    #[link_name = "rt.openmp"]
    static mut OPENMP: [*mut c_void; OPENMP_FUNCTIONS.len()];
    #[link_name = "rt.allocate"]
    fn allocate();
    #[link_name = "rt.release"]
    fn release();
    #[link_name = "rt.parallel"]
    fn parallel();
    #[link_name = "rt.fail"]
    fn fail();
    #[link_name = "rt.exit"]
    fn exit_program();
    #[link_name = "rt.check_printed"]
    fn check_printed();
    #[link_name = "rt.stack_limit"]
    fn stack_limit();
}

/// The name and address of each function that programs call and that the JIT would not find.
pub fn functions() -> [(&'static str, *const c_void); 8] {
    [
        ("rt.allocate", allocate as _),
        ("rt.release", release as _),
        ("rt.parallel", parallel as _),
        ("rt.fail", fail as _),
        ("rt.exit", exit_program as _),
        ("rt.check_printed", check_printed as _),
        ("rt.stack_limit", stack_limit as _),
        ("printf", capture::toycPrintf as _),
    ]
}

/// This must succeed before a program with parallel loops runs.
pub fn load_openmp() -> Result<(), Diagnostic> {
    // It is never unloaded, because its threads never end.
    static LOADED: OnceLock<Option<Library>> = OnceLock::new();
    match LOADED.get_or_init(|| OPENMP_LIBRARIES.into_iter().find_map(connect_openmp)) {
        Some(_) => Ok(()),
        None => Err(Diagnostic::unplaced("threads need an OpenMP runtime: install libgomp or libomp")),
    }
}

fn connect_openmp(file: &str) -> Option<Library> {
    // SAFETY: these libraries' initialisers only read the environment. Only addresses are taken, and
    // nothing reads the table before `load_openmp` has returned.
    unsafe {
        let library = Library::open(Some(file), RTLD_NOW | RTLD_LOCAL).ok()?;
        for (index, name) in OPENMP_FUNCTIONS.into_iter().enumerate() {
            OPENMP[index] = library.get::<*mut c_void>(name).ok()?.into_raw();
        }
        Some(library)
    }
}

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
