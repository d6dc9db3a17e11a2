// The dialects, translations and stock passes that toyc uses. Naming only these keeps the rest of
// MLIR out of the binary and out of its start-up.

#include "mlir-c/Dialect/Affine.h"
#include "mlir-c/Dialect/Arith.h"
#include "mlir-c/Dialect/ControlFlow.h"
#include "mlir-c/Dialect/Func.h"
#include "mlir-c/Dialect/Math.h"
#include "mlir-c/Dialect/MemRef.h"
#include "mlir-c/Dialect/SCF.h"
#include "mlir-c/Dialect/UB.h"
#include "mlir-c/Dialect/Vector.h"
#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Support.h"
#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Dialect/Affine/Transforms/Passes.h"
#include "mlir/Dialect/DLTI/DLTI.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Verifier.h"
#include "llvm/Support/CrashRecoveryContext.h"

using namespace mlir;

extern "C" {

MLIR_DECLARE_CAPI_DIALECT_REGISTRATION(Toy, toy);

void toycRegisterConversions();

void toycLoadDialects(MlirContext context) {
  // A failed verifier would otherwise print the op into a note that nobody reads.
  unwrap(context)->printOpOnDiagnostic(false);
  registerBuiltinDialectTranslation(*unwrap(context));
  registerLLVMDialectTranslation(*unwrap(context));
  unwrap(context)->getOrLoadDialect("llvm");
  unwrap(context)->getOrLoadDialect<DLTIDialect>();
  for (auto handle : {mlirGetDialectHandle__toy__, mlirGetDialectHandle__func__, mlirGetDialectHandle__affine__,
                      mlirGetDialectHandle__arith__, mlirGetDialectHandle__math__, mlirGetDialectHandle__memref__,
                      mlirGetDialectHandle__scf__, mlirGetDialectHandle__cf__, mlirGetDialectHandle__vector__,
                      mlirGetDialectHandle__ub__})
    mlirDialectHandleLoadDialect(handle(), context);
}

void toycRegisterPasses() {
  registerPass([] { return affine::createAffineFoldMemRefAliasOps(); });
  registerPass([] { return affine::createAffineExpandIndexOpsAsAffinePass(); });
  registerPass([] { return createLowerAffinePass(); });
  toycRegisterConversions();
}

#ifndef TOYC_ALL_MLIR
// melior's printers share an object with its `register_all_*` functions, so the linker would fetch every
// dialect, pass and target for these three, and keep their static constructors. It finds ours first.
static void refuse() {
  llvm::reportFatalUsageError("to register all of MLIR beside toyc, turn on toyc's `all-mlir` feature");
}
void mlirRegisterAllDialects(MlirDialectRegistry) { refuse(); }
void mlirRegisterAllLLVMTranslations(MlirContext) { refuse(); }
void mlirRegisterAllPasses() { refuse(); }
#endif

/// The C API's parsers either take no file name or refuse several top-level ops.
MlirModule toycParseModule(MlirContext context, MlirStringRef text, MlirStringRef name) {
  std::string terminated = unwrap(text).str();
  ModuleOp module;
  // Some stock parsers crash on malformed text, such as a `distinct[0]<` with no attribute after it.
  llvm::CrashRecoveryContext::Enable();
  bool survived = llvm::CrashRecoveryContext().RunSafely([&] {
    ParserConfig config(unwrap(context), /*verifyAfterParse=*/false);
    auto parsed = parseSourceString<ModuleOp>(terminated, config, unwrap(name));
    if (!parsed)
      return;
    // A C front end records its own target, but toyc's options choose that.
    for (StringRef target : {"dlti.dl_spec", "llvm.data_layout", "llvm.target_triple"})
      (*parsed)->removeAttr(target);
    if (succeeded(verify(*parsed)))
      module = parsed.release();
  });
  llvm::CrashRecoveryContext::Disable();
  if (!survived)
    emitError(UnknownLoc::get(unwrap(context)), "MLIR's parser broke down on something malformed in this file");
  return wrap(module);
}

/// The C API's translation prints what LLVM's verifier finds, instead of reporting it as an error.
llvm::Module *toycTranslateModule(MlirOperation module, llvm::LLVMContext *context) {
  auto translated =
      translateModuleToLLVMIR(unwrap(module), *context, "LLVMDialectModule", /*disableVerification=*/true);
  std::string faults;
  llvm::raw_string_ostream stream(faults);
  if (!translated || !llvm::verifyModule(*translated, &stream))
    return translated.release();
  emitError(UnknownLoc::get(unwrap(module)->getContext()), "LLVM refuses this module: ") << StringRef(faults).trim();
  return nullptr;
}
}
