// The toy dialect, its types, and the constraints that its ops put on them.

#ifndef TOY_TYPES_TD
#define TOY_TYPES_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"

def Toy_Dialect : Dialect {
  let name = "toy";
  let cppNamespace = "::toy";
  let summary = "Toy programs as whole-tensor operations";
  let useDefaultTypePrinterParser = 1;
}

class Toy_Type<string name, string keyword> : TypeDef<Toy_Dialect, name> {
  let mnemonic = keyword;
}

def Toy_String : Toy_Type<"String", "string"> {
  let summary = "string";
}

def Toy_Struct : Toy_Type<"Struct", "struct"> {
  let summary = "struct";
  let parameters = (ins OptionalArrayRefParameter<"::mlir::Type">:$fields);
  let assemblyFormat = "`<` (`>`) : ($fields^ `>`)?";
  let genVerifyDecl = 1;
}

def Toy_Var : Toy_Type<"Var", "var"> {
  let summary = "variable, or part of one";
  let parameters = (ins "::mlir::Type":$content);
  let assemblyFormat = "`<` $content `>`";
  let genVerifyDecl = 1;
}

def Toy_Tensor : Type<CPred<"::toy::isTensor($_self)">,
                      "tensor of i1, ui8, i8, i16, i32, i64, f32 or f64", "::mlir::TensorType">;
def Toy_RankedTensor : Type<And<[Toy_Tensor.predicate, HasRankPred]>, "ranked tensor", "::mlir::TensorType">;
def Toy_Value : AnyTypeOf<[Toy_Tensor, Toy_String, Toy_Struct]>;
def Toy_TensorOrVar : Type<CPred<"::toy::isTensor(::toy::contentOf($_self))">, "tensor or tensor variable">;
def Toy_StructOrVar : Type<CPred<"::llvm::isa<::toy::StructType>(::toy::contentOf($_self))">,
                           "struct or struct variable">;

def Toy_Count : ConfinedAttr<I64Attr, [IntNonNegative]>;
def Toy_Step : ConfinedAttr<I64Attr, [IntNEQValue<0>]>;

#endif
