// The copy is read from where it came.
// RUN: %form | FileCheck %s
// RUN: %same

func.func @main(%a: memref<9xi64>, %b: memref<8xi64>) {
  %copy = memref.alloc() : memref<8xi64>
  affine.for %i = 0 to 8 {
    %x = affine.load %a[8 - %i] : memref<9xi64>
    affine.store %x, %copy[%i] : memref<8xi64>
  }
  affine.for %i = 0 to 8 {
    %x = affine.load %copy[%i] : memref<8xi64>
    %square = arith.muli %x, %x : i64
    affine.store %square, %b[%i] : memref<8xi64>
  }
  return
}

// CHECK-NOT: local
// CHECK: arg1[i0] = arg0[-i0 + 8] * arg0[-i0 + 8]
