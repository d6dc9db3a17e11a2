#include "kernel.h"

static inline void relax(const double u[N][N], double v[N][N]) {
  for (int i = 1; i < N - 1; i++)
    for (int j = 1; j < N - 1; j++)
      v[i][j] = 0.2 * (u[i][j] + u[i][j - 1] + u[i][j + 1] + u[i + 1][j] + u[i - 1][j]);
}

void kernel(const double start[N][N], double u[N][N]) {
  static double v[N][N];
  COPY(u, start, N);
  COPY(v, start, N);
  for (int t = 0; t < STEPS; t++) {
    relax(u, v);
    relax(v, u);
  }
}
