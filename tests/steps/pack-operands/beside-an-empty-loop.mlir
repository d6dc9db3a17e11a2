// By columns, the last column has no rows below it. Its operand is packed all the same, and has 16 elements.
// RUN: %form --cpu x86-64 | FileCheck %s
// RUN: %same --cpu x86-64

func.func @main(%a: memref<17x17xi32>) {
  affine.for %i = 0 to 17 {
    affine.for %j = 0 to affine_map<(d) -> (d)>(%i) {
      affine.for %k = 0 to affine_map<(d) -> (d)>(%j) {
        %old = affine.load %a[%i, %j] : memref<17x17xi32>
        %left = affine.load %a[%i, %k] : memref<17x17xi32>
        %above = affine.load %a[%k, %j] : memref<17x17xi32>
        %product = arith.muli %left, %above : i32
        %new = arith.subi %old, %product : i32
        affine.store %new, %a[%i, %j] : memref<17x17xi32>
      }
    }
  }
  return
}

// CHECK: local t{{[0-9]+}}: i32[16]
