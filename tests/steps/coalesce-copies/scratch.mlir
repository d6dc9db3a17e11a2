// The squares are computed straight into the buffer that they would be copied to.
// RUN: %form | FileCheck %s
// RUN: %same

func.func @main(%a: memref<8xi64>) -> i64 {
  %scratch = memref.alloc() : memref<8xi64>
  %kept = memref.alloc() : memref<8xi64>
  affine.for %i = 0 to 8 {
    %x = affine.load %a[%i] : memref<8xi64>
    %square = arith.muli %x, %x : i64
    affine.store %square, %scratch[%i] : memref<8xi64>
  }
  memref.copy %scratch, %kept : memref<8xi64> to memref<8xi64>
  affine.for %i = 1 to 8 {
    %x = affine.load %kept[%i - 1] : memref<8xi64>
    %y = affine.load %kept[%i] : memref<8xi64>
    %sum = arith.addi %x, %y : i64
    affine.store %sum, %kept[%i] : memref<8xi64>
  }
  %last = affine.load %kept[7] : memref<8xi64>
  return %last : i64
}

// CHECK: [[KEPT:t[0-9]+]][i0] = arg0[i0] * arg0[i0]
// CHECK-NEXT: for
// CHECK-NEXT: [[KEPT]][i1] =
