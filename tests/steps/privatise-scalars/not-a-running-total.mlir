// Each iteration reads what the one before left.
// RUN: %form
// RUN: %same

func.func @main(%a: memref<64xi32>, %sums: memref<64xi32>) {
  %zero = arith.constant 0 : i32
  %total = memref.alloca() : memref<i32>
  affine.store %zero, %total[] : memref<i32>
  affine.for %i = 0 to 64 {
    %term = affine.load %a[%i] : memref<64xi32>
    %old = affine.load %total[] : memref<i32>
    %new = arith.addi %old, %term : i32
    affine.store %new, %total[] : memref<i32>
    affine.store %new, %sums[%i] : memref<64xi32>
  }
  return
}
