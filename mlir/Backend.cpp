// The parts of MLIR and LLVM that the back end needs and that their C APIs lack.
// src/backend/bridge.rs and src/ir/bridge.rs declare these functions.

#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Support.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/FuncToLLVM/ConvertFuncToLLVM.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/ExecutionEngine/ExecutionEngine.h"
#include "mlir/IR/Iterators.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Rewrite/PatternApplicator.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/Support/Process.h"
#include "llvm/Target/TargetMachine.h"

using namespace mlir;
using llvm::sys::Memory;
using llvm::sys::MemoryBlock;

namespace {

// MLIR's own patterns, applied from the end of each block. In the stock pass's order every split
// moves all of the ops that follow, which takes quadratic time.
struct ConvertSCFToCF : PassWrapper<ConvertSCFToCF, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ConvertSCFToCF)

  StringRef getArgument() const override { return "convert-scf-to-cf"; }

  void runOnOperation() override {
    RewritePatternSet patterns(&getContext());
    populateSCFToControlFlowConversionPatterns(patterns);
    FrozenRewritePatternSet frozen(std::move(patterns));
    PatternApplicator applicator(frozen);
    applicator.applyDefaultCostModel();
    PatternRewriter rewriter(&getContext());
    // A parallel loop first becomes a serial one, which the next round finds.
    for (bool changed = true; std::exchange(changed, false);) {
      SmallVector<Operation *> ops;
      getOperation()->walk<WalkOrder::PreOrder, ReverseIterator>([&](Operation *op) {
        if (isa<scf::ForOp, scf::IfOp, scf::WhileOp, scf::ParallelOp>(op))
          ops.push_back(op);
      });
      for (Operation *op : ops)
        changed |= succeeded(applicator.matchAndRewrite(op, rewriter));
    }
  }
};

// One full conversion: it fails if any operation outside the LLVM dialect is left.
struct ConvertToLLVM : PassWrapper<ConvertToLLVM, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ConvertToLLVM)

  StringRef getArgument() const override { return "convert-to-llvm"; }

  void runOnOperation() override {
    LLVMTypeConverter types(&getContext());
    SymbolTableCollection symbols;
    RewritePatternSet patterns(&getContext());
    arith::populateCeilFloorDivExpandOpsPatterns(patterns);
    arith::populateArithToLLVMConversionPatterns(types, patterns);
    cf::populateControlFlowToLLVMConversionPatterns(types, patterns);
    populateFuncToLLVMConversionPatterns(types, patterns, &symbols);
    populateMathToLLVMConversionPatterns(types, patterns, /*approximateLog1p=*/false);
    populateVectorToLLVMConversionPatterns(types, patterns);
    ub::populateUBToLLVMConversionPatterns(types, patterns);
    LLVMConversionTarget target(getContext());
    target.addLegalOp<ModuleOp>();
    ConversionConfig config;
    config.allowPatternRollback = false; // faster, and a failure ends the compilation anyway
    if (failed(applyFullConversion(getOperation(), target, std::move(patterns), config)))
      signalPassFailure();
  }
};

// Carves an engine's sections from one reservation. They then lie within the reach of 32-bit
// offsets, and the JIT can run the very instructions that a library would.
class ContiguousMapper final : public llvm::SectionMemoryManager::MemoryMapper {
public:
  ~ContiguousMapper() override { Memory::releaseMappedMemory(reservation); }

  void reserveFor(const llvm::Module &module) {
    size_t bytes = (1 << 20) + size_t{module.getInstructionCount()} * 1024;
    for (const llvm::GlobalVariable &global : module.globals())
      if (global.hasInitializer())
        bytes += module.getDataLayout().getTypeAllocSize(global.getValueType()) + 256 +
                 2 * global.getAlign().valueOrOne().value();
    std::error_code refused; // then the first allocation finds no room, which is fatal to LLVM
    reservation = Memory::allocateMappedMemory(bytes, nullptr, Memory::MF_READ, refused);
  }

  MemoryBlock allocateMappedMemory(llvm::SectionMemoryManager::AllocationPurpose, size_t bytes,
                                   const MemoryBlock *, unsigned flags, std::error_code &error) override {
    bytes = llvm::alignTo(bytes, llvm::sys::Process::getPageSizeEstimate());
    if (used + bytes > reservation.allocatedSize()) {
      error = std::make_error_code(std::errc::not_enough_memory);
      return {};
    }
    MemoryBlock block(static_cast<char *>(reservation.base()) + used, bytes);
    used += bytes;
    error = protectMappedMemory(block, flags);
    return block;
  }

  std::error_code protectMappedMemory(const MemoryBlock &block, unsigned flags) override {
    return Memory::protectMappedMemory(block, flags);
  }

  std::error_code releaseMappedMemory(MemoryBlock &) override { return {}; }

private:
  MemoryBlock reservation;
  size_t used = 0;
};

struct Engine {
  ContiguousMapper mapper; // first, so that it outlives the engine
  std::unique_ptr<ExecutionEngine> jit;
};

void report(llvm::Error error, MlirStringCallback onError, void *errorData) {
  onError(wrap(llvm::StringRef(llvm::toString(std::move(error)))), errorData);
}

} // namespace

extern "C" {

void toycRegisterConversions() {
  PassRegistration<ConvertSCFToCF>();
  PassRegistration<ConvertToLLVM>();
}

// The C API counts elements in 32 bits.
MlirType toycLLVMArrayTypeGet(MlirType element, uint64_t count) {
  return wrap(LLVM::LLVMArrayType::get(unwrap(element), count));
}

// These flags are a property, which the C API cannot set.
void toycMarkInBounds(MlirOperation address) {
  cast<LLVM::GEPOp>(unwrap(address)).setNoWrapFlags(LLVM::GEPNoWrapFlags::inbounds | LLVM::GEPNoWrapFlags::nuw);
}

MlirAttribute toycDISubrangeGet(MlirAttribute count) {
  return wrap(LLVM::DISubrangeAttr::get(unwrap(count).getContext(), unwrap(count), {}, {}, {}));
}

// The C API leaves destructors in `.dtors`, which are never run if LLVM's own linker is used.
void toycUseInitArray(llvm::TargetMachine *machine) { machine->Options.UseInitArray = true; }

bool toycTargetKnowsCpu(llvm::TargetMachine *machine, MlirStringRef cpu) {
  return machine->getMCSubtargetInfo()->isCPUStringValid(unwrap(cpu));
}

bool toycTargetHasFeature(llvm::TargetMachine *machine, MlirStringRef name) {
  auto features = machine->getMCSubtargetInfo()->getEnabledProcessorFeatures();
  return llvm::any_of(features, [&](const auto &feature) { return unwrap(name) == feature.Key; });
}

// Takes over `machine`, and the module that `build` makes. Gives null after reporting an error.
Engine *toycEngineCreate(MlirOperation module, llvm::TargetMachine *machine, bool notifyDebugger,
                        llvm::Module *(*build)(llvm::LLVMContext *, void *), void *buildData,
                        MlirStringCallback onError, void *errorData) {
  auto engine = std::make_unique<Engine>();
  auto builder = [&](Operation *, llvm::LLVMContext &context) {
    std::unique_ptr<llvm::Module> built(build(&context, buildData));
    if (built)
      engine->mapper.reserveFor(*built);
    return built;
  };
  ExecutionEngineOptions options;
  options.llvmModuleBuilder = builder;
  options.sectionMemoryMapper = &engine->mapper;
  options.enableGDBNotificationListener = notifyDebugger;
  options.enablePerfNotificationListener = false;
  auto jit = ExecutionEngine::create(unwrap(module), options, std::unique_ptr<llvm::TargetMachine>(machine));
  if (!jit) {
    report(jit.takeError(), onError, errorData);
    return nullptr;
  }
  engine->jit = std::move(*jit);
  return engine.release();
}

void toycEngineDefine(Engine *engine, MlirStringRef name, void *address) {
  engine->jit->registerSymbols([&](llvm::orc::MangleAndInterner intern) {
    llvm::orc::SymbolMap symbols;
    symbols[intern(unwrap(name))] = {llvm::orc::ExecutorAddr::fromPtr(address), llvm::JITSymbolFlags::Exported};
    return symbols;
  });
}

// The first lookup generates the code. Gives null after reporting an error.
void *toycEngineLookup(Engine *engine, MlirStringRef name, MlirStringCallback onError, void *errorData) {
  llvm::Expected<void *> address = engine->jit->lookup(unwrap(name));
  if (!address) {
    report(address.takeError(), onError, errorData);
    return nullptr;
  }
  return *address;
}

void toycEngineDestroy(Engine *engine) { delete engine; }

} // extern "C"
