// Reversing straight into the parameter would overwrite its first half before reading it.
// RUN: %form
// RUN: %same

func.func @main(%x: memref<40xf64>) {
  %reversed = memref.alloca() : memref<40xf64>
  affine.for %i = 0 to 40 {
    %v = affine.load %x[39 - %i] : memref<40xf64>
    affine.store %v, %reversed[%i] : memref<40xf64>
  }
  memref.copy %reversed, %x : memref<40xf64> to memref<40xf64>
  return
}
