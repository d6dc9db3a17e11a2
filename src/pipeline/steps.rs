//! The optimiser's steps, in order.

use super::observer::Observer;
use crate::affine::{self, Callees, Explanation, Program};
use crate::ir::Module;
use crate::loops::{Function, Plan};
use crate::{dialect, optimize, passes, schedule};

pub const READ: &str = "read-affine";
pub const WRITE: &str = "write-affine";
const LAST_TO_REMOVE_COPIES: &str = "coalesce-results";

pub struct Step {
    pub name: &'static str,
    pub summary: &'static str,
    /// The lowest level at which it runs.
    pub level: u8,
    /// Whether the program is right without it.
    pub is_optional: bool,
    /// `None` for the first and the last, which change the form.
    run: Option<Run>,
}

type Run = fn(&Plan, &mut Function);

const fn optional(name: &'static str, level: u8, run: Run, summary: &'static str) -> Step {
    Step { name, summary, level, is_optional: true, run: Some(run) }
}

const fn required(name: &'static str, level: u8, run: Run, summary: &'static str) -> Step {
    Step { is_optional: false, ..optional(name, level, run, summary) }
}

const fn conversion(name: &'static str, summary: &'static str) -> Step {
    Step { name, summary, level: 1, is_optional: false, run: None }
}

#[rustfmt::skip]
pub const STEPS: &[Step] = &[
    conversion(READ,
        "reads affine MLIR into the loop form"),
    optional("privatise-scalars", 1, optimize::privatise_scalars,
        "gives each use of a reused scalar a register of its own"),
    optional("count-in-integers", 2, optimize::count_in_integers,
        "keeps a float that only counts in an integer, which may be added in any order"),
    optional("hoist-checks", 1, optimize::hoist_checks,
        "makes a check that a loop would repeat once, before it"),
    optional("raise", 1, optimize::raise,
        "turns loops and branches around a store into kernels"),
    optional("forward-copies", 1, optimize::forward_copies,
        "reads a copy or a slice from where it came"),
    optional("coalesce-copies", 1, optimize::coalesce_copies,
        "builds a value in the buffer that it would be copied to"),
    optional("merge-stores", 1, optimize::merge_stores,
        "joins successive stores to the same elements"),
    optional("fuse", 1, optimize::fuse,
        "computes a temporary where it is read, if that repeats no work"),
    optional("separate-windows", 2, optimize::separate_windows,
        "reduces a sliding window one axis at a time"),
    optional("unroll-reductions", 1, optimize::unroll_reductions,
        "writes out reductions of a few terms"),
    optional("fold-tables", 1, optimize::fold_tables,
        "puts a constant in the place of a load from a known place in a table"),
    optional("recompute", 1, optimize::recompute,
        "raises, merges and fuses again, now repeating cheap work to save a buffer"),
    optional("interchange", 2, optimize::interchange,
        "runs a triangular nest by columns, where its rows are serial"),
    optional("split-at-pivots", 2, optimize::split_at_pivots,
        "splits a loop around the one iteration that stores what the others read"),
    optional("block-loops", 2, optimize::block_loops,
        "finds the matrix products in factorisations and triangular solves"),
    optional("sink-loops", 2, optimize::sink_loops,
        "moves a serial loop inside the kernels of its body, and fuses those"),
    optional("split-totals", 2, optimize::split_totals,
        "computes a loop's costly terms apart from adding them up"),
    optional("join-reductions", 2, optimize::join_reductions,
        "takes the reductions of one value in a single pass over memory"),
    optional("narrow-integers", 2, optimize::narrow_integers,
        "computes integers in as few bits as their range needs"),
    optional("isolate", 1, optimize::isolate,
        "gives repeated work and nested contractions kernels of their own"),
    required("resolve-overlaps", 1, optimize::resolve_overlaps,
        "copies what a kernel would overwrite before reading it"),
    optional(LAST_TO_REMOVE_COPIES, 1, optimize::coalesce_results,
        "builds each result in the caller's buffer"),
    optional("drop-fills", 1, optimize::drop_fills,
        "drops a fill that a later loop overwrites"),
    optional("merge-shifted", 2, optimize::merge_shifted,
        "joins updates of windows that nearly coincide into one pass"),
    optional("find-parallel-loops", 1, schedule::find_parallel_loops,
        "marks the loops that carry no dependence"),
    optional("fuse-loops", 2, optimize::fuse_loops,
        "takes a parallel loop and its neighbours through the rows together"),
    optional("privatise-scatters", 3, schedule::privatise_scatters,
        "gives each part of a counting loop a table of its own"),
    optional("vectorise-filters", 2, schedule::vectorise_filters,
        "packs the elements that a mask selects, a vector at a time"),
    optional("pack-operands", 2, schedule::pack_operands,
        "copies a small strided operand into the order that vectors want"),
    optional("tile-time", 2, schedule::tile_time,
        "takes a band of a stencil's rows through several time steps"),
    optional("fuse-rows", 2, schedule::fuse_rows,
        "computes several kernels in one loop over tiles of rows"),
    optional("tile-contractions", 2, schedule::tile_contractions,
        "tiles and packs matrix products for the registers and the caches"),
    optional("hoist-kernels", 2, schedule::hoist_kernels,
        "moves invariant kernels out of loops"),
    optional("vectorise-loops", 2, schedule::vectorise_loops,
        "runs a parallel loop's iterations in vector lanes, with masks"),
    optional("collapse-axes", 2, schedule::collapse_axes,
        "joins the axes of a kernel that walk through memory as one"),
    optional("transpose", 2, schedule::transpose,
        "transposes in registers what is read across its rows"),
    optional("peel-borders", 2, schedule::peel_borders,
        "computes the ends of a row apart from its middle"),
    optional("unroll-and-jam", 2, schedule::unroll_and_jam,
        "reduces several rows of a matrix-vector product side by side"),
    optional("vectorise", 2, schedule::vectorise,
        "turns a kernel into loops over vectors along its best axis"),
    required("expand-kernels", 1, schedule::expand_kernels,
        "turns each kernel that is left into scalar loops"),
    optional("vectorise-reductions", 2, schedule::vectorise_reductions,
        "keeps a scalar reduction's totals in vectors"),
    optional("sum-pairwise", 1, schedule::sum_pairwise,
        "adds long sums of floats as trees, for accuracy"),
    optional("parallelise", 3, schedule::parallelise,
        "cuts the outermost parallel loops into tasks for threads"),
    optional("unroll-loops", 2, schedule::unroll_loops,
        "writes out the shortest inner loops"),
    optional("shift-loops", 2, schedule::shift_loops,
        "moves a maximum from a loop's subscripts to its start, to keep them affine"),
    optional("hoist-buffers", 1, schedule::hoist_buffers,
        "allocates a loop's buffers once, before it"),
    conversion(WRITE,
        "writes the loop form as affine MLIR"),
];

/// Takes affine MLIR through each step that the options ask for. Toy's own calls are inlined already.
pub fn optimise(
    module: &Module,
    inlines: bool,
    options: &super::Options,
    observer: &mut Observer,
) -> Explanation {
    let mut program = observer.read(module, || {
        let callees = Callees::of(module);
        if inlines {
            let open = module.body().ops().into_iter().filter(|&op| affine::may_inline(&callees, op));
            passes::inline_among(module, &open.map(dialect::Function).collect());
        }
        Program::read(module, &callees, options.target.machine())
    });
    run(&mut program.functions(), options, observer);
    observer.write(module, program)
}

fn run(functions: &mut [(&Plan, &mut Function)], options: &super::Options, observer: &mut Observer) {
    functions.iter().for_each(|(plan, _)| plan.skipped.borrow_mut().clone_from(&options.skipped));
    let is_wanted = |step: &Step| step.level <= options.level && !options.skipped.contains(&step.name);
    let verify = |functions: &[(&Plan, &mut Function)], when: &str| {
        for (plan, function) in functions.iter().filter(|_| cfg!(debug_assertions)) {
            if let Err(fault) = plan.verify(function) {
                panic!("the loop form is broken {when}: {fault}\n{}", plan.print(function));
            }
        }
    };
    verify(functions, "before the first step");
    for step in STEPS {
        if let Some(run) = step.run.filter(|_| is_wanted(step)) {
            observer.step(step.name, functions, run);
            verify(functions, &format!("after `{}`", step.name));
        }
        if step.name == LAST_TO_REMOVE_COPIES {
            functions.iter().for_each(|(plan, function)| optimize::note_copies(plan, function));
        }
    }
}
