// Measures the processor's fused multiply-add peak and its bandwidth, on every core.
// Prints f64 GFLOP/s, then for each working set its bytes, and GB/s reading and copying.
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#elif defined(__AVX__)
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif

// Enough independent chains to hide the latency, and few enough for 16 registers.
enum { CHAINS = 12, LANES = VECTOR_BYTES / sizeof(double), TRIALS = 7 };
typedef double Vector __attribute__((vector_size(VECTOR_BYTES)));

// Volatile, so that no work is folded or dropped.
static volatile double one = 1;
static _Thread_local volatile Vector sink;

static double multiply_add(size_t steps) {
#pragma omp parallel
  {
    Vector chain[CHAINS], factor = (Vector){0} + one / 2;
    for (int c = 0; c < CHAINS; c++) chain[c] = factor + (double)c;
    for (size_t step = 0; step < steps; step++)
      for (int c = 0; c < CHAINS; c++) chain[c] = chain[c] * factor + factor;
    for (int c = 0; c < CHAINS; c++) sink = chain[c];
  }
  return 2.0 * LANES * CHAINS * steps * omp_get_max_threads();
}

static const size_t MOST_BYTES = 512 << 20;
static Vector *memory;

static double read_memory(size_t bytes) {
  size_t share = bytes / VECTOR_BYTES / omp_get_max_threads() / 4 * 4, passes = MOST_BYTES / bytes;
#pragma omp parallel
  for (size_t pass = 0; pass < passes; pass++) {
    const Vector *own = memory + share * omp_get_thread_num();
    Vector total[4] = {sink};
    // Four streams, since memory serves one alone more slowly.
    for (size_t i = 0; i < share / 4; i++)
      for (int c = 0; c < 4; c++) total[c] += own[c * (share / 4) + i];
    sink = total[0] + total[1] + total[2] + total[3];
  }
  return (double)bytes * passes;
}

static double copy_memory(size_t bytes) {
  size_t share = bytes / VECTOR_BYTES / omp_get_max_threads() / 2, passes = MOST_BYTES / bytes;
#pragma omp parallel
  for (size_t pass = 0; pass < passes; pass++) {
    Vector *own = memory + 2 * share * omp_get_thread_num();
    double factor = one;
    for (size_t i = 0; i < share; i++) own[share + i] = own[i] * factor;
  }
  return (double)bytes * passes;
}

// `work` returns how much it did. The result is in billions a second.
static double best_rate(double (*work)(size_t), size_t size) {
  double best = 0;
  for (int trial = 0; trial < TRIALS; trial++) {
    double start = omp_get_wtime(), amount = work(size);
    double rate = amount / (omp_get_wtime() - start) / 1e9;
    if (rate > best) best = rate;
  }
  return best;
}

int main(void) {
  memory = aligned_alloc(2 << 20, MOST_BYTES);
  if (!memory) return perror("limits"), 1;
  // NumPy asks for huge pages too.
  madvise(memory, MOST_BYTES, MADV_HUGEPAGE);
  for (size_t i = 0; i < MOST_BYTES / VECTOR_BYTES; i++) memory[i] = (Vector){0} + one;

  printf("%f\n", best_rate(multiply_add, 20000000));
  for (size_t bytes = MOST_BYTES >> 10; bytes <= MOST_BYTES; bytes *= 4)
    printf("%zu %f %f\n", bytes, best_rate(read_memory, bytes), best_rate(copy_memory, bytes));
}
