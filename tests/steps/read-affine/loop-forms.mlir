// A step, a bound with a minimum, a carried value and a condition.
// RUN: %form | FileCheck %s
// RUN: %same

func.func @main(%a: memref<20x20xi64>) -> i64 {
  %zero = arith.constant 0 : i64
  %total = affine.for %i = 0 to 20 step 2 iter_args(%sum = %zero) -> i64 {
    affine.for %j = 0 to min affine_map<(i) -> (i + 3, 20)>(%i) {
      affine.if affine_set<(i, j) : (i + j - 5 >= 0)>(%i, %j) {
        affine.store %sum, %a[%i + 1, %j] : memref<20x20xi64>
      }
    }
    %term = affine.load %a[%i, 19] : memref<20x20xi64>
    %more = arith.addi %sum, %term : i64
    affine.yield %more : i64
  }
  return %total : i64
}

// CHECK: for i0 in 0:10
// CHECK: for i1 in 0:minimum(
// CHECK: if
