// Views become subscripts of the memrefs themselves.
// RUN: %form | FileCheck %s
// RUN: %same

func.func @main(%a: memref<8x8xi64>, %b: memref<64xi64>) {
  %first = arith.constant 0 : index
  %rows = memref.dim %a, %first : memref<8x8xi64>
  %flat = memref.collapse_shape %a [[0, 1]] : memref<8x8xi64> into memref<64xi64>
  affine.for %i = 0 to %rows {
    %row = memref.subview %a[%i, 0] [1, 8] [1, 1] : memref<8x8xi64> to memref<8xi64, strided<[1], offset: ?>>
    affine.for %j = 0 to 8 {
      %x = affine.load %row[%j] : memref<8xi64, strided<[1], offset: ?>>
      %y = affine.load %flat[%j * 8 + %i] : memref<64xi64>
      %both = arith.addi %x, %y : i64
      affine.store %both, %b[%i * 8 + %j] : memref<64xi64>
    }
  }
  return
}

// CHECK: for i0 in 0:8
// CHECK: = arg0[i0, i1] + arg0[
