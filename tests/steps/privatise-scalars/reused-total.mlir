// C declares one total for the whole function. Each row may have its own.
// RUN: %form | FileCheck %s
// RUN: %explain | FileCheck %s --check-prefix=REPORT
// RUN: %same

func.func @main(%a: memref<64x48xi32>, %sums: memref<64xi32>) {
  %zero = arith.constant 0 : i32
  %total = memref.alloca() : memref<i32>
  affine.for %i = 0 to 64 {
    affine.store %zero, %total[] : memref<i32>
    affine.for %j = 0 to 48 {
      %term = affine.load %a[%i, %j] : memref<64x48xi32>
      %old = affine.load %total[] : memref<i32>
      %new = arith.addi %old, %term : i32
      affine.store %new, %total[] : memref<i32>
    }
    %sum = affine.load %total[] : memref<i32>
    affine.store %sum, %sums[%i] : memref<64xi32>
  }
  return
}

// CHECK: for i0 in 0:64
// CHECK-NEXT: local r[[#]]: i32
// REPORT: vectorised
