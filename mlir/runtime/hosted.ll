; What only the JIT needs.

; src/runtime/host.rs fills it in, so that only a program with parallel loops has OpenMP loaded.
@rt.openmp = hidden global [5 x ptr] zeroinitializer
