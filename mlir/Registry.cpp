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
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"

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
  for (auto handle : {mlirGetDialectHandle__toy__, mlirGetDialectHandle__func__, mlirGetDialectHandle__affine__,
                      mlirGetDialectHandle__arith__, mlirGetDialectHandle__math__, mlirGetDialectHandle__memref__,
                      mlirGetDialectHandle__scf__, mlirGetDialectHandle__cf__, mlirGetDialectHandle__vector__,
                      mlirGetDialectHandle__ub__})
    mlirDialectHandleLoadDialect(handle(), context);
}

void toycRegisterPasses() {
  registerPass([] { return createLowerAffinePass(); });
  toycRegisterConversions();
}

/// The C API's parsers either take no file name or refuse several top-level ops.
MlirModule toycParseModule(MlirContext context, MlirStringRef text, MlirStringRef name) {
  std::string terminated = unwrap(text).str();
  return wrap(parseSourceString<ModuleOp>(terminated, ParserConfig(unwrap(context)), unwrap(name)).release());
}
}
