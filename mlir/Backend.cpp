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
#include "mlir/IR/Iterators.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Rewrite/PatternApplicator.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/Target/TargetMachine.h"

using namespace mlir;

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
        if (isa<scf::ForOp, scf::IfOp, scf::WhileOp, scf::ParallelOp, scf::IndexSwitchOp,
                scf::ExecuteRegionOp>(op))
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

} // extern "C"
