//! The owner of all IR, and what is done to it as a whole.

use super::error::capture;
use super::{Block, Error, Location, Op, Type, Value, bridge};
use melior::ir::operation::{OperationLike, OperationPrintingFlags};
use melior::ir::{BlockLike, Operation, RegionLike};
use melior::pass::PassManager;
use melior::utility::parse_pass_pipeline;
use melior::{Context, StringRef};
use std::mem::ManuallyDrop;
use std::sync::Once;

/// A `builtin.module` with a context of its own, in which every dialect that we use is loaded.
pub struct Module {
    program: ManuallyDrop<melior::ir::Module<'static>>,
    /// Holds erased ops, and blocks that no op has taken yet.
    attic: melior::ir::Module<'static>,
    /// Last, so that it outlives both modules.
    context: Context,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PrintOptions {
    pub locations: bool,
    pub generic: bool,
}

impl Default for Module {
    fn default() -> Self {
        Self::new()
    }
}

impl Module {
    pub fn new() -> Self {
        let context = Context::new_with_threading(false);
        // SAFETY: the context is live.
        unsafe { bridge::toycLoadDialects(context.to_raw()) };
        let empty = || melior::ir::Module::new(melior::ir::Location::unknown(&context));
        Self { program: ManuallyDrop::new(empty()), attic: empty(), context }
    }

    /// Parses and verifies MLIR text, whose locations will name `file`. melior's parser takes no file
    /// name, and panics on a NUL.
    pub fn parse(source: &str, file: &str) -> Result<Self, Error> {
        let mut module = Self::new();
        let [source, file] = [source, file].map(|text| StringRef::new(text).to_raw());
        // SAFETY: the context is live, the bridge copies both strings, and nothing else owns what it gives.
        *module.program = module.capture(|| unsafe {
            melior::ir::Module::from_option_raw(bridge::toycParseModule(module.raw_context(), source, file))
        })?;
        Ok(module)
    }

    pub(super) fn context(&self) -> &Context {
        &self.context
    }

    pub(super) fn raw_context(&self) -> mlir_sys::MlirContext {
        self.context.to_raw()
    }

    pub fn op(&self) -> Op<'_> {
        Op(self.program.as_operation())
    }

    pub fn body(&self) -> Block<'_> {
        Block(self.program.body())
    }

    /// The top-level ops by their symbol names.
    pub fn symbols(&self) -> rustc_hash::FxHashMap<&str, Op<'_>> {
        self.body().ops().into_iter().filter_map(|op| Some((op.symbol_name()?, op))).collect()
    }

    /// The top-level op with this symbol name. It searches the whole module.
    pub fn symbol(&self, name: &str) -> Option<Op<'_>> {
        self.body().ops().into_iter().find(|op| op.symbol_name() == Some(name))
    }

    /// An empty block, to be filled and then given to [`NewOp::region`](super::NewOp::region).
    pub fn new_block<'m>(&'m self, arguments: &[Type<'m>], location: Location<'m>) -> Block<'m> {
        let attic = self.attic.body().parent_region().expect("a module's body is in its region");
        let block = Block(attic.append_block(melior::ir::Block::new(&[])));
        for &ty in arguments {
            block.add_argument(ty, location);
        }
        block
    }

    /// Takes an op out of the program. It and the ops inside it lose their operands.
    pub fn erase<'m>(&'m self, op: Op<'m>) {
        for inner in op.walk() {
            inner.set_operands(&[]);
        }
        op.move_to_end(Block(self.attic.body()));
    }

    /// Erases an op after giving each use of its results the matching value.
    pub fn replace<'m>(&'m self, op: Op<'m>, values: &[Value<'m>]) {
        assert_eq!(op.result_count(), values.len(), "each result needs one replacement");
        for (result, &value) in op.results().into_iter().zip(values) {
            result.replace_uses_with(value);
        }
        self.erase(op);
    }

    /// Runs a call into MLIR that gives `None` when it fails, and keeps the error that it reports.
    pub fn capture<T>(&self, action: impl FnOnce() -> Option<T>) -> Result<T, Error> {
        capture(&self.context, action)
    }

    pub fn verify(&self) -> Result<(), Error> {
        self.capture(|| self.op().0.verify().then_some(()))
    }

    pub fn print(&self, options: PrintOptions) -> String {
        let flags = OperationPrintingFlags::new().enable_debug_info(options.locations, false);
        let flags = if options.generic { flags.print_generic_operation_form() } else { flags };
        self.op().0.to_string_with_flags(flags).expect("MLIR escapes the bytes that are not ASCII")
    }

    /// Runs stock passes, such as `"lower-affine"`, without verifying between them.
    /// `mlir/Registry.cpp` lists the ones that are linked in.
    pub fn run_passes(&mut self, pipeline: &str) -> Result<(), Error> {
        static REGISTER: Once = Once::new();
        // SAFETY: `Once` keeps other threads out of MLIR's table of passes while it is filled.
        REGISTER.call_once(|| unsafe { bridge::toycRegisterPasses() });

        let manager = PassManager::new(&self.context);
        manager.enable_verifier(false);
        parse_pass_pipeline(manager.as_operation_pass_manager(), &format!("builtin.module({pipeline})"))
            .map_err(|error| Error { message: error.to_string(), place: None })?;
        capture(&self.context, || manager.run(&mut self.program).ok())
    }
}

impl Drop for Module {
    /// Destroyed as one op, the two modules may refer to each other's values.
    fn drop(&mut self) {
        // SAFETY: no handle is left, and `program` is not dropped.
        self.attic.body().append_operation(unsafe { Operation::from_raw(self.op().raw()) });
    }
}
