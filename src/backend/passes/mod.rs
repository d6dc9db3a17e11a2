//! From the `mlir-affine` stage towards the LLVM dialect. `pipeline` gives their order.

mod build;
mod call_libm;
mod capture;
mod describe_for_debugger;
mod guard_recursion;
mod inline_helpers;
mod lower_memrefs;
mod lower_prints;
mod lower_stops;
mod mark_scalar_work;
mod name_symbols;
mod outline_parallel_loops;
mod pass_sizes;
mod place_buffers;
mod prepare_stepping;
mod print_results;
mod runtime;
mod split_long_functions;
mod sum_pairwise;

pub use call_libm::call_libm;
pub use describe_for_debugger::{describe_for_debugger, drop_debug_variables};
pub use guard_recursion::guard_recursion;
pub use inline_helpers::inline_helpers;
pub use lower_memrefs::lower_memrefs;
pub use lower_prints::lower_prints;
pub use lower_stops::lower_stops;
pub use mark_scalar_work::{has_scalar_work, mark_scalar_work};
pub use name_symbols::{EXTERN_PREFIX, name_symbols};
pub use outline_parallel_loops::outline_parallel_loops;
pub use pass_sizes::pass_sizes;
pub use place_buffers::place_buffers;
pub use prepare_stepping::prepare_stepping;
pub use print_results::print_results;
pub use runtime::sites;
pub use split_long_functions::split_long_functions;
pub use sum_pairwise::sum_pairwise;
