// RUN: %form | FileCheck %s
// RUN: %same

func.func @main(%a: memref<40x40xi64>) {
  affine.for %i = 0 to 40 {
    affine.for %j = max affine_map<(i) -> (i - 5, 1)>(%i) to 40 {
      %own = affine.load %a[%i, %j] : memref<40x40xi64>
      %twice = arith.addi %own, %own : i64
      affine.store %twice, %a[%i, %j] : memref<40x40xi64>
    }
  }
  return
}

// CHECK: for i[[#]] in maximum(
