// The optimiser does not know this op, so it stays in the loop, between the store and the load.
// RUN: %after | FileCheck %s
// RUN: %same

func.func @main(%a: memref<64xi64>, %b: memref<64xi64>) {
  %one = arith.constant 1 : i64
  %first = arith.constant 0 : index
  affine.for %i = 0 to 64 {
    %x = affine.load %b[%i] : memref<64xi64>
    affine.store %x, %a[%i] : memref<64xi64>
    %old = memref.atomic_rmw addi %one, %a[%first] : (i64, memref<64xi64>) -> i64
    %y = affine.load %a[0] : memref<64xi64>
    affine.store %y, %b[%i] : memref<64xi64>
  }
  return
}

// CHECK: for i0 in 0:64
// CHECK: arg0[i0] =
// CHECK-NEXT: memref.atomic_rmw
// CHECK-NEXT: arg1[i0] = arg0[0]
