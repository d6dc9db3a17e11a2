// `a[1:] = a[:-1]` through a temporary. MLIR 22's own loop fusion gets it wrong:
//
//   mlir-opt --affine-loop-fusion stock_fusion.mlir | toyc -x mlir -O0 --arg 'arg0=[1, 2, 3, 4, 5]'
//
// prints 1 1 1 1 1, where the function as written gives 1 1 2 3 4. The pass joins the two loops
// although each iteration of the second then overwrites what the next one of the first reads.
func.func @main(%a: memref<5xi64>) {
  %saved = memref.alloc() : memref<4xi64>
  affine.for %i = 0 to 4 {
    %element = affine.load %a[%i] : memref<5xi64>
    affine.store %element, %saved[%i] : memref<4xi64>
  }
  affine.for %i = 0 to 4 {
    %element = affine.load %saved[%i] : memref<4xi64>
    affine.store %element, %a[%i + 1] : memref<5xi64>
  }
  memref.dealloc %saved : memref<4xi64>
  return
}
