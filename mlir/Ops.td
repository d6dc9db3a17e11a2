// The ops of the toy dialect. They mirror the typed tree in src/sema/tree.rs, and mean the same.
//
// A scalar is a tensor of rank 0. The verifiers check an op's structure; shape inference checks its
// element types and shapes against the rules in src/model.

include "Types.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/FunctionInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class Toy_Op<string mnemonic, list<Trait> traits = []> : Op<Toy_Dialect, mnemonic, traits>;

// An op that may be dropped or shared, though it may fail and so must not be speculated.
class Toy_ValueOp<string mnemonic, list<Trait> traits = []>
    : Toy_Op<mnemonic, traits # [NoMemoryEffect]>;

// An op whose regions each end in toy.yield.
class Toy_RegionOp<string mnemonic, list<Trait> traits = []> : Toy_Op<mnemonic, traits> {
  let hasVerifier = 1;
}

// ---- Functions

def FuncOp : Toy_Op<"func", [FunctionOpInterface, IsolatedFromAbove, HasParent<"::mlir::ModuleOp">]> {
  let summary = "a function, which is generic if its types are unranked";
  let arguments = (ins SymbolNameAttr:$sym_name, TypeAttrOf<FunctionType>:$function_type,
                       OptionalAttr<StrAttr>:$sym_visibility,
                       OptionalAttr<DictArrayAttr>:$arg_attrs, OptionalAttr<DictArrayAttr>:$res_attrs);
  let regions = (region SizedRegion<1>:$body);
  let extraClassDeclaration = [{
    ::llvm::ArrayRef<::mlir::Type> getArgumentTypes() { return getFunctionType().getInputs(); }
    ::llvm::ArrayRef<::mlir::Type> getResultTypes() { return getFunctionType().getResults(); }
    ::mlir::Region *getCallableRegion() { return &getBody(); }
  }];
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
}

def ReturnOp : Toy_Op<"return", [Pure, Terminator, HasParent<"FuncOp">]> {
  let summary = "ends a function with its results";
  let arguments = (ins Variadic<Toy_Value>:$values);
  let assemblyFormat = "($values^ `:` type($values))? attr-dict";
  let hasVerifier = 1;
}

def GenericCallOp : Toy_Op<"generic_call"> {
  let summary = "calls a toy.func";
  let arguments = (ins FlatSymbolRefAttr:$callee, Variadic<Toy_Value>:$inputs);
  let results = (outs Variadic<Toy_Value>:$outputs);
  let assemblyFormat = "$callee `(` $inputs `)` attr-dict `:` functional-type($inputs, $outputs)";
}

def ExternCallOp : Toy_Op<"extern_call"> {
  let summary = "calls a C function of scalars";
  let arguments = (ins StrAttr:$symbol, Variadic<Toy_Tensor>:$inputs);
  let results = (outs Optional<Toy_Tensor>:$output);
  let assemblyFormat = "$symbol `(` $inputs `)` attr-dict `:` functional-type($inputs, results)";
}

// ---- Constants and structs

def ConstantOp : Toy_Op<"constant", [Pure]> {
  let summary = "a tensor literal";
  let arguments = (ins ElementsAttr:$value);
  let results = (outs Toy_Tensor:$output);
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
}

def StringOp : Toy_Op<"string", [Pure]> {
  let summary = "a string literal";
  let arguments = (ins StrAttr:$value);
  let results = (outs Toy_String:$output);
  let assemblyFormat = "$value attr-dict";
}

def StructConstantOp : Toy_Op<"struct_constant", [Pure]> {
  let summary = "a struct literal whose fields are all literals";
  let arguments = (ins ArrayAttr:$value);
  let results = (outs Toy_Struct:$output);
  let assemblyFormat = "$value attr-dict `:` qualified(type($output))";
  let hasVerifier = 1;
}

def StructOp : Toy_Op<"struct", [Pure]> {
  let summary = "a struct of its operands";
  let arguments = (ins Variadic<Toy_Value>:$fields);
  let results = (outs Toy_Struct:$output);
  let assemblyFormat = "`(` $fields `)` attr-dict `:` functional-type($fields, $output)";
}

def StructAccessOp : Toy_Op<"struct_access", [Pure]> {
  let summary = "one field of a struct, or of a struct variable";
  let arguments = (ins Toy_StructOrVar:$input, Toy_Count:$index);
  let results = (outs AnyTypeOf<[Toy_Value, Toy_Var]>:$output);
  let assemblyFormat = "$input `[` $index `]` attr-dict `:` type($input) `->` type($output)";
  let hasVerifier = 1;
}

// ---- Elementwise operations, whose operands broadcast together

class Toy_ElementwiseOp<string mnemonic, dag inputs> : Toy_ValueOp<mnemonic> {
  let arguments = inputs;
  let results = (outs Toy_Tensor:$output);
  let hasCustomAssemblyFormat = 1;
  let extraClassDefinition = [{
    ::mlir::ParseResult $cppClass::parse(::mlir::OpAsmParser &parser, ::mlir::OperationState &state) {
      return parseElementwise(parser, state);
    }
    void $cppClass::print(::mlir::OpAsmPrinter &printer) { printElementwise(printer, *this, {}); }
  }];
}

def AddOp : Toy_ElementwiseOp<"add", (ins Toy_Tensor:$lhs, Toy_Tensor:$rhs)>;
def SubOp : Toy_ElementwiseOp<"sub", (ins Toy_Tensor:$lhs, Toy_Tensor:$rhs)>;
def MulOp : Toy_ElementwiseOp<"mul", (ins Toy_Tensor:$lhs, Toy_Tensor:$rhs)>;
def DivOp : Toy_ElementwiseOp<"div", (ins Toy_Tensor:$lhs, Toy_Tensor:$rhs)>;
def NegOp : Toy_ElementwiseOp<"neg", (ins Toy_Tensor:$input)>;

def MapOp : Toy_ValueOp<"map"> {
  let summary = "any other row of the table in src/model/ops.rs";
  let arguments = (ins StrAttr:$function, Variadic<Toy_Tensor>:$inputs);
  let results = (outs Toy_Tensor:$output);
  let hasCustomAssemblyFormat = 1;
}

def ConvertOp : Toy_ValueOp<"convert"> {
  let summary = "changes the element type";
  let arguments = (ins Toy_Tensor:$input);
  let results = (outs Toy_Tensor:$output);
  let assemblyFormat = "$input attr-dict `:` type($input) `to` type($output)";
}

// ---- Views

def CastOp : Toy_Op<"cast", [Pure]> {
  let summary = "states more or less of a tensor's shape, and changes no data";
  let arguments = (ins Toy_Tensor:$input);
  let results = (outs Toy_Tensor:$output);
  let assemblyFormat = "$input attr-dict `:` type($input) `to` type($output)";
  let hasVerifier = 1;
}

// `sizes` has an operand for each `?` of the result, as it does in toy.generate.
class Toy_ResizeOp<string mnemonic, dag attributes = (ins)> : Toy_ValueOp<mnemonic> {
  let arguments = !con((ins Toy_Tensor:$input, Variadic<Toy_Tensor>:$sizes), attributes);
  let results = (outs Toy_RankedTensor:$output);
  let assemblyFormat = [{
    `(` $input `:` type($input) `)` (`sizes` `(` $sizes^ `:` type($sizes) `)`)? attr-dict `to` type($output)
  }];
}

def BroadcastOp : Toy_ResizeOp<"broadcast"> {
  let summary = "stretches a tensor to the result's shape; without `sizes`, each `?` keeps the input's length";
}

def ReshapeOp : Toy_ResizeOp<"reshape", (ins OptionalAttr<Toy_Count>:$open)> {
  let summary = "the same elements in the result's shape, which a scalar fills; the `open` axis takes what is left";
}

def DimOp : Toy_Op<"dim", [Pure]> {
  let summary = "the length of one axis";
  let arguments = (ins Toy_Tensor:$input, Toy_Count:$axis);
  let results = (outs Toy_Tensor:$output);
  let assemblyFormat = "$input `axis` $axis attr-dict `:` functional-type(operands, results)";
}

def TransposeOp : Toy_Op<"transpose", [Pure]> {
  let summary = "permutes the axes; without `axes` it reverses them";
  let arguments = (ins Toy_Tensor:$input, OptionalAttr<DenseI64ArrayAttr>:$axes);
  let results = (outs Toy_Tensor:$output);
  let assemblyFormat = "`(` $input `:` type($input) `)` (`axes` $axes^)? attr-dict `to` type($output)";
  let hasVerifier = 1;
}

def NewAxisOp : Toy_Op<"new_axis", [Pure]> {
  let summary = "inserts an axis of size 1";
  let arguments = (ins Toy_TensorOrVar:$input, Toy_Count:$axis);
  let results = (outs Toy_TensorOrVar:$output);
  let assemblyFormat = "$input `axis` $axis attr-dict `:` functional-type(operands, results)";
}

def TakeOp : Toy_ValueOp<"take"> {
  let summary = "a subscript, or a gather if the index is no scalar";
  let arguments = (ins Toy_TensorOrVar:$input, Toy_Tensor:$index, Toy_Count:$axis, UnitAttr:$from_end);
  let results = (outs Toy_TensorOrVar:$output);
  let assemblyFormat = "$input `[` $index `]` `axis` $axis attr-dict `:` functional-type(operands, results)";
}

def SliceOp : Toy_ValueOp<"slice", [AttrSizedOperandSegments]> {
  let summary = "a range of one axis; it fails if the result's type states another length";
  let arguments = (ins Toy_TensorOrVar:$input, Optional<Toy_Tensor>:$start, Optional<Toy_Tensor>:$stop,
                       Toy_Count:$axis, Toy_Step:$step, UnitAttr:$start_from_end, UnitAttr:$stop_from_end);
  let results = (outs Toy_TensorOrVar:$output);
  let assemblyFormat = [{
    $input (`from` $start^)? (`to` $stop^)? `step` $step `axis` $axis attr-dict
    `:` functional-type(operands, results)
  }];
}

def MaskOp : Toy_ValueOp<"mask"> {
  let summary = "the positions, from `axis` on, where the mask is true; on a variable, it can only be assigned";
  let arguments = (ins Toy_TensorOrVar:$input, Toy_Tensor:$mask, Toy_Count:$axis);
  let results = (outs Toy_TensorOrVar:$output);
  let assemblyFormat = "$input `[` $mask `]` `axis` $axis attr-dict `:` functional-type(operands, results)";
}

// ---- Operations along axes

def ConcatOp : Toy_ValueOp<"concat"> {
  let summary = "joins tensors along an axis";
  let arguments = (ins Variadic<Toy_Tensor>:$parts, Toy_Count:$axis);
  let results = (outs Toy_Tensor:$output);
  let assemblyFormat = "$parts `axis` $axis attr-dict `:` functional-type(operands, results)";
}

def ReduceOp : Toy_ValueOp<"reduce"> {
  let summary = "folds axes away; a mask, which broadcasts to the input, says which elements count";
  let arguments = (ins StrAttr:$reduction, Toy_Tensor:$input, Optional<Toy_Tensor>:$mask, DenseI64ArrayAttr:$axes);
  let results = (outs Toy_Tensor:$output);
  let assemblyFormat = [{
    $reduction $input (`where` $mask^)? `axes` $axes attr-dict `:` functional-type(operands, results)
  }];
}

def CumsumOp : Toy_Op<"cumsum", [Pure]> {
  let summary = "running sums along an axis";
  let arguments = (ins Toy_Tensor:$input, Toy_Count:$axis);
  let results = (outs Toy_Tensor:$output);
  let assemblyFormat = "$input `axis` $axis attr-dict `:` functional-type(operands, results)";
}

def MatMulOp : Toy_ValueOp<"matmul"> {
  let summary = "the batched matrix product";
  let arguments = (ins Toy_Tensor:$lhs, Toy_Tensor:$rhs);
  let results = (outs Toy_Tensor:$output);
  let assemblyFormat = "$lhs `,` $rhs attr-dict `:` functional-type(operands, results)";
}

// ---- Regions

def GenerateOp : Toy_RegionOp<"generate", [RecursiveMemoryEffects]> {
  let summary = "a tensor of what the body yields at each point; its arguments are the indices";
  let arguments = (ins Variadic<Toy_Tensor>:$sizes);
  let results = (outs Toy_RankedTensor:$output);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = "(`sizes` `(` $sizes^ `:` type($sizes) `)`)? attr-dict `:` type($output) $body";
}

def FoldOp : Toy_RegionOp<"fold", [RecursiveMemoryEffects]> {
  let summary = "reduces what the body yields for each index from `start` up to `stop`";
  let arguments = (ins StrAttr:$reduction, Toy_Tensor:$start, Toy_Tensor:$stop);
  let results = (outs Toy_Tensor:$output);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = "$reduction $start `to` $stop attr-dict `:` functional-type(operands, results) $body";
}

def IfOp : Toy_RegionOp<"if", [RecursiveMemoryEffects, NoRegionArguments]> {
  let summary = "runs one of two regions, and gives what that yields";
  let arguments = (ins Toy_Tensor:$condition);
  let results = (outs Variadic<Toy_Value>:$outputs);
  let regions = (region SizedRegion<1>:$when_true, SizedRegion<1>:$when_false);
  let assemblyFormat = [{
    $condition attr-dict `:` type($condition) (`->` type($outputs)^)? $when_true `else` $when_false
  }];
}

def ForOp : Toy_RegionOp<"for", [RecursiveMemoryEffects]> {
  let summary = "a counted loop, whose index is the body's argument and never overflows";
  let arguments = (ins Toy_Tensor:$start, Toy_Tensor:$stop, Toy_Step:$step);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = "$start `to` $stop `step` $step attr-dict `:` type(operands) $body";
}

def WhileOp : Toy_RegionOp<"while", [NoRegionArguments]> {
  let summary = "runs the body for as long as the first region yields true";
  let regions = (region SizedRegion<1>:$condition, SizedRegion<1>:$body);
  let assemblyFormat = "attr-dict-with-keyword $condition `do` $body";
}

def YieldOp : Toy_Op<"yield",
    [Pure, Terminator, ParentOneOf<["GenerateOp", "FoldOp", "IfOp", "ForOp", "WhileOp"]>]> {
  let summary = "ends a region with its values";
  let arguments = (ins Variadic<Toy_Value>:$values);
  let assemblyFormat = "($values^ `:` type($values))? attr-dict";
}

// ---- Variables

def VarOp : Toy_Op<"var"> {
  let summary = "declares a variable; `parameter` counts from 1";
  let arguments = (ins StrAttr:$name, Toy_Value:$initial, OptionalAttr<Toy_Count>:$parameter);
  let results = (outs Res<Toy_Var, "", [MemAlloc, MemWrite]>:$variable);
  let assemblyFormat = [{
    $name (`parameter` $parameter^)? `=` $initial attr-dict
    `:` type($initial) `->` qualified(type($variable))
  }];
}

def ReadOp : Toy_Op<"read"> {
  let summary = "the value that a variable, or a part of one, holds now";
  let arguments = (ins Arg<Toy_Var, "", [MemRead]>:$variable);
  let results = (outs Toy_Value:$output);
  let assemblyFormat = "$variable attr-dict `:` qualified(type($variable)) `->` type($output)";
}

def AssignOp : Toy_Op<"assign"> {
  let summary = "stores into a variable or a part of one; `combine` names an elementwise operation";
  let arguments = (ins Arg<Toy_Var, "", [MemRead, MemWrite]>:$variable, Toy_Value:$value,
                       OptionalAttr<StrAttr>:$combine);
  let assemblyFormat = [{
    $variable `=` $value (`combine` $combine^)? attr-dict `:` qualified(type($variable)) `,` type($value)
  }];
}

// ---- Effects

def PrintOp : Toy_Op<"print"> {
  let summary = "writes a value; after lowering, a memref or a plain scalar";
  let description = [{
    `bare` leaves out the space after a scalar. `element` is "u8" or "bool" for data stored as `i8`.
    `format` is one conversion of C's `printf`, for a scalar or a string.
  }];
  let arguments = (ins AnyTypeOf<[Toy_Tensor, Toy_String, AnyMemRef, AnySignlessInteger, F32, F64]>:$input,
                       UnitAttr:$bare, OptionalAttr<StrAttr>:$element, OptionalAttr<StrAttr>:$format);
  let assemblyFormat = "$input attr-dict `:` type($input)";
}

def AssertOp : Toy_Op<"assert"> {
  let summary = "fails with a message unless the condition holds";
  let arguments = (ins Toy_Tensor:$condition, Toy_String:$message);
  let assemblyFormat = "$condition `,` $message attr-dict `:` type($condition)";
}

def SameLengthOp : Toy_Op<"same_length"> {
  let summary = "fails unless two lengths are equal, and gives that length";
  let arguments = (ins Toy_Tensor:$lhs, Toy_Tensor:$rhs);
  let results = (outs Toy_Tensor:$output);
  let assemblyFormat = "$lhs `,` $rhs attr-dict `:` functional-type(operands, results)";
}

def ExitOp : Toy_Op<"exit"> {
  let summary = "ends the program with a status, which is a plain i64 after lowering";
  let arguments = (ins AnyTypeOf<[Toy_Tensor, I64]>:$status);
  let assemblyFormat = "$status attr-dict `:` type($status)";
}

// ---- Ops that lowering to loops introduces, and lowering to LLVM removes

def StringAddressOp : Toy_Op<"string_address", [Pure]> {
  let summary = "a string literal, as an address";
  let arguments = (ins StrAttr:$value);
  let results = (outs I64:$address);
  let assemblyFormat = "$value attr-dict `:` type($address)";
}

def PrintStringOp : Toy_Op<"print_string"> {
  let summary = "writes the string at an address";
  let arguments = (ins I64:$address);
  let assemblyFormat = "$address attr-dict";
}

def FailOp : Toy_Op<"fail"> {
  let summary = "a run-time error; the format has a %lld or %s for each operand";
  let arguments = (ins StrAttr:$format, Variadic<I64>:$values);
  let assemblyFormat = "$format `(` $values `)` attr-dict";
}

def DebugVariableOp : Toy_Op<"debug_variable"> {
  let summary = "tells a debugger where a variable is stored; `parameter` counts from 1";
  let arguments = (ins StrAttr:$name, AnyMemRef:$storage, OptionalAttr<Toy_Count>:$parameter,
                       OptionalAttr<StrAttr>:$element);
  let assemblyFormat = "$name (`parameter` $parameter^)? `=` $storage attr-dict `:` type($storage)";
}
