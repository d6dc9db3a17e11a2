//! The owner of all IR, and what is done to it as a whole.

use super::error::capture;
use super::{Block, Error, Location, Op, Type, bridge, text};
use melior::pass::PassManager;
use mlir_sys::*;
use std::sync::Once;

/// A `builtin.module` with a context of its own, in which every dialect that we use is loaded.
pub struct Module {
    raw: MlirModule,
    /// Holds erased ops, and blocks that no op has taken yet.
    attic: MlirModule,
    context: melior::Context,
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
        let context = melior::Context::new_with_threading(false);
        // SAFETY: the context is live, and `drop` destroys both modules before it.
        unsafe {
            bridge::toycLoadDialects(context.to_raw());
            let nowhere = mlirLocationUnknownGet(context.to_raw());
            Self { raw: mlirModuleCreateEmpty(nowhere), attic: mlirModuleCreateEmpty(nowhere), context }
        }
    }

    /// Parses and verifies MLIR text, whose locations will name `file`.
    pub fn parse(source: &str, file: &str) -> Result<Self, Error> {
        let mut module = Self::new();
        let context = module.raw_context();
        let parsed = capture(context, || {
            // SAFETY: the context is live, and the bridge copies both strings.
            let parsed = unsafe { bridge::toycParseModule(context, text::lend(source), text::lend(file)) };
            (!parsed.ptr.is_null()).then_some(parsed)
        })?;
        // SAFETY: nothing refers to the empty module that is replaced.
        unsafe { mlirModuleDestroy(std::mem::replace(&mut module.raw, parsed)) };
        Ok(module)
    }

    pub fn raw_context(&self) -> MlirContext {
        self.context.to_raw()
    }

    pub fn op(&self) -> Op<'_> {
        // SAFETY: the module is live.
        Op::wrap(unsafe { mlirModuleGetOperation(self.raw) })
    }

    pub fn body(&self) -> Block<'_> {
        self.op().body(0)
    }

    /// The top-level op with this symbol name. It searches the whole module.
    pub fn symbol(&self, name: &str) -> Option<Op<'_>> {
        self.body().ops().into_iter().find(|op| op.symbol_name() == Some(name))
    }

    /// An empty block, to be filled and then given to [`NewOp::region`](super::NewOp::region).
    pub fn new_block<'m>(&'m self, arguments: &[Type<'m>], location: Location<'m>) -> Block<'m> {
        // SAFETY: the attic is live and takes ownership of the new block.
        let block = Block::wrap(unsafe {
            let block = mlirBlockCreate(0, std::ptr::null(), std::ptr::null());
            mlirRegionAppendOwnedBlock(mlirBlockGetParentRegion(mlirModuleGetBody(self.attic)), block);
            block
        });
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
        // SAFETY: the attic is live.
        op.move_to_end(Block::wrap(unsafe { mlirModuleGetBody(self.attic) }));
    }

    /// Erases an op after giving each use of its results the matching value.
    pub fn replace<'m>(&'m self, op: Op<'m>, values: &[super::Value<'m>]) {
        assert_eq!(op.result_count(), values.len(), "each result needs one replacement");
        for (result, &value) in op.results().into_iter().zip(values) {
            result.replace_uses_with(value);
        }
        self.erase(op);
    }

    /// Runs a call into MLIR that gives `None` when it fails, and keeps the error that it reports.
    pub fn capture<T>(&self, action: impl FnOnce() -> Option<T>) -> Result<T, Error> {
        capture(self.raw_context(), action)
    }

    pub fn verify(&self) -> Result<(), Error> {
        // SAFETY: the module is live.
        capture(self.raw_context(), || unsafe { mlirOperationVerify(self.op().raw()) }.then_some(()))
    }

    pub fn print(&self, options: PrintOptions) -> String {
        // SAFETY: the flags live from their creation to their destruction here.
        text::collect(|sink, data| unsafe {
            let flags = mlirOpPrintingFlagsCreate();
            mlirOpPrintingFlagsEnableDebugInfo(flags, options.locations, false);
            if options.generic {
                mlirOpPrintingFlagsPrintGenericOpForm(flags);
            }
            mlirOperationPrintWithFlags(self.op().raw(), flags, sink, data);
            mlirOpPrintingFlagsDestroy(flags);
        })
    }

    /// Runs stock passes, such as `"lower-affine"`, without verifying between them.
    /// `mlir/Registry.cpp` lists the ones that are linked in.
    pub fn run_passes(&mut self, pipeline: &str) -> Result<(), Error> {
        static REGISTER: Once = Once::new();
        // SAFETY: `Once` keeps other threads out of MLIR's table of passes while it is filled.
        REGISTER.call_once(|| unsafe { bridge::toycRegisterPasses() });

        let manager = PassManager::new(&self.context);
        manager.enable_verifier(false);
        let passes = manager.as_operation_pass_manager().to_raw();
        let mut parsed = false;
        // SAFETY: the manager is live, and the pipeline's text is copied.
        let message = text::collect(|sink, data| unsafe {
            parsed = mlirOpPassManagerAddPipeline(passes, text::lend(pipeline), sink, data).value != 0;
        });
        if !parsed {
            return Err(Error { message, place: None });
        }
        capture(self.raw_context(), || {
            // SAFETY: `&mut self` proves that no handle is left to the ops that the passes free.
            (unsafe { mlirPassManagerRunOnOp(manager.to_raw(), self.op().raw()) }.value != 0).then_some(())
        })
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: no handle is left. Destroyed as one op, the modules may refer to each other's values.
        unsafe {
            mlirBlockAppendOwnedOperation(mlirModuleGetBody(self.attic), mlirModuleGetOperation(self.raw));
            mlirModuleDestroy(self.attic);
        }
    }
}
