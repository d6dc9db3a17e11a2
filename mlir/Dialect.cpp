// The toy dialect's registration, custom syntax and verifiers, and a C interface to its types.

#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Registration.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/DialectImplementation.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/FunctionImplementation.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "llvm/ADT/TypeSwitch.h"

#include "dialect-decls.inc"
#define GET_TYPEDEF_CLASSES
#include "typedef-decls.inc"
#define GET_OP_CLASSES
#include "op-decls.inc"

using namespace mlir;

namespace toy {

// ---- Types

static bool isTensor(Type type) {
  if (auto ranked = dyn_cast<RankedTensorType>(type); ranked && ranked.getEncoding())
    return false;
  auto tensor = dyn_cast<TensorType>(type);
  if (!tensor)
    return false;
  Type element = tensor.getElementType();
  return element.isF32() || element.isF64() || element.isUnsignedInteger(8) ||
         (element.isSignlessInteger() &&
          llvm::is_contained({1u, 8u, 16u, 32u, 64u}, element.getIntOrFloatBitWidth()));
}

static bool isValue(Type type) { return isTensor(type) || isa<StringType, StructType>(type); }

/// Sees through !toy.var.
static Type contentOf(Type type) {
  auto variable = dyn_cast<VarType>(type);
  return variable ? variable.getContent() : type;
}

/// Whether shape inference could make the two types equal.
static bool mayAgree(Type a, Type b) {
  auto first = dyn_cast<StructType>(a), second = dyn_cast<StructType>(b);
  if (a == b)
    return true;
  if (first && second)
    return llvm::all_of_zip(first.getFields(), second.getFields(), mayAgree);
  return isTensor(a) && isTensor(b) && getElementTypeOrSelf(a) == getElementTypeOrSelf(b) &&
         succeeded(verifyCompatibleShape(a, b));
}

static LogicalResult verifyValues(function_ref<InFlightDiagnostic()> emitError, ArrayRef<Type> types) {
  for (Type type : types)
    if (!isValue(type))
      return emitError() << "expected a Toy tensor, string or struct, but got " << type;
  return success();
}

LogicalResult StructType::verify(function_ref<InFlightDiagnostic()> emitError, ArrayRef<Type> fields) {
  return verifyValues(emitError, fields);
}

LogicalResult VarType::verify(function_ref<InFlightDiagnostic()> emitError, Type content) {
  return verifyValues(emitError, content);
}

// ---- Syntax

/// Parses `%a, %b : type`, where the type is that of every value or else a function type.
static ParseResult parseElementwise(OpAsmParser &parser, OperationState &state) {
  SmallVector<OpAsmParser::UnresolvedOperand> operands;
  SMLoc start = parser.getCurrentLocation();
  Type type;
  if (parser.parseOperandList(operands) || parser.parseOptionalAttrDict(state.attributes) ||
      parser.parseColonType(type))
    return failure();
  if (auto function = dyn_cast<FunctionType>(type)) {
    state.addTypes(function.getResults());
    return parser.resolveOperands(operands, function.getInputs(), start, state.operands);
  }
  state.addTypes(type);
  return parser.resolveOperands(operands, type, state.operands);
}

static void printElementwise(OpAsmPrinter &printer, Operation *op, ArrayRef<StringRef> elided) {
  printer << ' ' << op->getOperands();
  printer.printOptionalAttrDict(op->getAttrs(), elided);
  printer << " : ";
  Type result = op->getResult(0).getType();
  if (llvm::all_of(op->getOperandTypes(), [&](Type operand) { return operand == result; }))
    printer << result;
  else
    printer.printFunctionalType(op);
}

ParseResult MapOp::parse(OpAsmParser &parser, OperationState &state) {
  std::string function;
  if (parser.parseString(&function))
    return failure();
  state.addAttribute(getFunctionAttrName(state.name), parser.getBuilder().getStringAttr(function));
  return parseElementwise(parser, state);
}

void MapOp::print(OpAsmPrinter &printer) {
  printer << ' ' << getFunctionAttr();
  printElementwise(printer, *this, getFunctionAttrName().getValue());
}

/// The result has the literal's type, unless `to` and another type follow.
ParseResult ConstantOp::parse(OpAsmParser &parser, OperationState &state) {
  DenseElementsAttr literal;
  if (parser.parseOptionalAttrDict(state.attributes) ||
      parser.parseAttribute(literal, getValueAttrName(state.name), state.attributes))
    return failure();
  Type result = literal.getType();
  if (succeeded(parser.parseOptionalKeyword("to")) && parser.parseType(result))
    return failure();
  state.addTypes(result);
  return success();
}

void ConstantOp::print(OpAsmPrinter &printer) {
  printer.printOptionalAttrDict((*this)->getAttrs(), getValueAttrName().getValue());
  printer << ' ' << getValue();
  if (getType() != getValue().getType())
    printer << " to " << getType();
}

ParseResult FuncOp::parse(OpAsmParser &parser, OperationState &state) {
  auto makeType = [](Builder &builder, ArrayRef<Type> inputs, ArrayRef<Type> results, auto, auto &) {
    return builder.getFunctionType(inputs, results);
  };
  return function_interface_impl::parseFunctionOp(
      parser, state, /*allowVariadic=*/false, getFunctionTypeAttrName(state.name), makeType,
      getArgAttrsAttrName(state.name), getResAttrsAttrName(state.name));
}

void FuncOp::print(OpAsmPrinter &printer) {
  function_interface_impl::printFunctionOp(printer, *this, /*isVariadic=*/false, getFunctionTypeAttrName(),
                                           getArgAttrsAttrName(), getResAttrsAttrName());
}

// ---- Verifiers

static LogicalResult verifyAgree(Operation *op, StringRef what, Type actual, Type wanted) {
  if (mayAgree(actual, wanted))
    return success();
  return op->emitOpError() << "has " << what << " of type " << actual << " where " << wanted << " is needed";
}

static LogicalResult verifyLiteral(Operation *op, Attribute literal, Type type) {
  if (auto dense = dyn_cast<DenseElementsAttr>(literal))
    return verifyAgree(op, "a literal", dense.getType(), type);
  if (isa<StringAttr>(literal))
    return verifyAgree(op, "a literal", StringType::get(op->getContext()), type);
  auto items = dyn_cast<ArrayAttr>(literal);
  auto record = dyn_cast<StructType>(type);
  if (!items || !record || items.size() != record.getFields().size())
    return op->emitOpError() << "has a literal that does not fit " << type;
  for (auto [item, field] : llvm::zip(items, record.getFields()))
    if (failed(verifyLiteral(op, item, field)))
      return failure();
  return success();
}

/// Checks that a region takes so many indices, and ends by yielding so many values.
static LogicalResult verifyRegion(Region &region, size_t indices, size_t values) {
  Operation *op = region.getParentOp();
  Block &block = region.front();
  Type index = RankedTensorType::get({}, IntegerType::get(op->getContext(), 64));
  if (size_t(llvm::count(block.getArgumentTypes(), index)) != indices || block.getNumArguments() != indices)
    return op->emitOpError() << "needs a region with " << indices << " arguments of type " << index;
  if (block.empty() || !isa<YieldOp>(block.back()) || block.back().getNumOperands() != values)
    return op->emitOpError() << "needs a region that ends in a toy.yield of " << values << " values";
  return success();
}

LogicalResult FuncOp::verify() {
  Block &block = getBody().front();
  if (block.empty() || !isa<ReturnOp>(block.back()))
    return emitOpError("must end in toy.return");
  auto emitError = [&] { return emitOpError(); };
  return success(succeeded(verifyValues(emitError, getArgumentTypes())) &&
                 succeeded(verifyValues(emitError, getResultTypes())));
}

LogicalResult ReturnOp::verify() {
  ArrayRef<Type> stated = (*this)->getParentOfType<FuncOp>().getResultTypes();
  if (getNumOperands() != stated.size())
    return emitOpError() << "gives " << getNumOperands() << " values, but the function has " << stated.size()
                         << " results";
  for (auto [actual, wanted] : llvm::zip(getOperandTypes(), stated))
    if (failed(verifyAgree(*this, "an operand", actual, wanted)))
      return failure();
  return success();
}

LogicalResult ConstantOp::verify() { return verifyLiteral(*this, getValue(), getType()); }

LogicalResult StructConstantOp::verify() { return verifyLiteral(*this, getValue(), getType()); }

LogicalResult StructAccessOp::verify() {
  ArrayRef<Type> fields = cast<StructType>(contentOf(getInput().getType())).getFields();
  if (getIndex() >= fields.size())
    return emitOpError() << "asks for field " << getIndex() << " of a struct with " << fields.size();
  return verifyAgree(*this, "a result", contentOf(getType()), fields[getIndex()]);
}

LogicalResult CastOp::verify() { return verifyAgree(*this, "an operand", getInput().getType(), getType()); }

LogicalResult TransposeOp::verify() {
  auto input = dyn_cast<RankedTensorType>(getInput().getType());
  if (!input || getAxes())
    return success();
  return verifyAgree(*this, "a result", getType(), input.clone(to_vector(llvm::reverse(input.getShape()))));
}

LogicalResult GenerateOp::verify() {
  return verifyRegion(getBody(), getType().getRank(), 1);
}

LogicalResult FoldOp::verify() { return verifyRegion(getBody(), 1, 1); }

LogicalResult IfOp::verify() {
  return success(succeeded(verifyRegion(getWhenTrue(), 0, getNumResults())) &&
                 succeeded(verifyRegion(getWhenFalse(), 0, getNumResults())));
}

LogicalResult ForOp::verify() { return verifyRegion(getBody(), 1, 0); }

LogicalResult WhileOp::verify() {
  return success(succeeded(verifyRegion(getCondition(), 0, 1)) && succeeded(verifyRegion(getBody(), 0, 0)));
}

} // namespace toy

// ---- Registration

#include "dialect-defs.inc"
#define GET_TYPEDEF_CLASSES
#include "typedef-defs.inc"
#define GET_OP_CLASSES
#include "op-defs.inc"

void toy::ToyDialect::initialize() {
  addTypes<StringType, StructType, VarType>();
  addOperations<
#define GET_OP_LIST
#include "op-defs.inc"
      >();
}

extern "C" {

MLIR_DEFINE_CAPI_DIALECT_REGISTRATION(Toy, toy, toy::ToyDialect)

MlirType toycStringTypeGet(MlirContext context) { return wrap(toy::StringType::get(unwrap(context))); }

bool toycTypeIsAString(MlirType type) { return isa<toy::StringType>(unwrap(type)); }

MlirType toycVarTypeGet(MlirType content) {
  return wrap(toy::VarType::get(unwrap(content).getContext(), unwrap(content)));
}

MlirType toycVarTypeGetContent(MlirType type) {
  auto variable = dyn_cast<toy::VarType>(unwrap(type));
  return wrap(variable ? variable.getContent() : Type());
}

MlirType toycStructTypeGet(MlirContext context, size_t count, const MlirType *fields) {
  SmallVector<Type> types;
  return wrap(toy::StructType::get(unwrap(context), unwrapList(count, fields, types)));
}

intptr_t toycStructTypeGetNumFields(MlirType type) {
  auto record = dyn_cast<toy::StructType>(unwrap(type));
  return record ? intptr_t(record.getFields().size()) : -1;
}

MlirType toycStructTypeGetField(MlirType type, intptr_t index) {
  return wrap(cast<toy::StructType>(unwrap(type)).getFields()[index]);
}
}
