#include "kernel.h"

void kernel(const double start[N], double u[N]) {
  static double v[N];
  COPY(u, start, N);
  COPY(v, start, N);
  for (int t = 0; t < STEPS; t++) {
    for (int i = 1; i < N - 1; i++) v[i] = 0.33333 * (u[i - 1] + u[i] + u[i + 1]);
    for (int i = 1; i < N - 1; i++) u[i] = 0.33333 * (v[i - 1] + v[i] + v[i + 1]);
  }
}
