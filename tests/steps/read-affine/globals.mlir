// Globals of rank 0, of indices and without a value, in a module that names its target as C front ends do.
// RUN: %form
// RUN: %same
// RUN: %toyc | FileCheck %s

module attributes {
  dlti.dl_spec = #dlti.dl_spec<#dlti.dl_entry<i64, dense<64> : vector<2xi32>>>,
  llvm.target_triple = "x86_64-unknown-linux-gnu"
} {
  memref.global "private" constant @scale : memref<f64> = dense<2.5>
  memref.global "private" constant @order : memref<4xindex> = dense<[3, 1, 0, 2]>
  memref.global @saved : memref<4xf64> = uninitialized
  memref.global "private" constant @given : memref<4xf64> = dense<[1.0, 2.0, 3.0, 4.0]>

  func.func @main(%a: memref<4xf64>) {
    %given = memref.get_global @given : memref<4xf64>
    %scale = memref.get_global @scale : memref<f64>
    %order = memref.get_global @order : memref<4xindex>
    %saved = memref.get_global @saved : memref<4xf64>
    memref.copy %given, %saved : memref<4xf64> to memref<4xf64>
    affine.for %i = 0 to 4 {
      %from = affine.load %order[%i] : memref<4xindex>
      %x = memref.load %saved[%from] : memref<4xf64>
      %by = affine.load %scale[] : memref<f64>
      %y = arith.mulf %x, %by : f64
      affine.store %y, %a[%i] : memref<4xf64>
    }
    return
  }
}

// CHECK: 10.000000 5.000000 2.500000 7.500000
