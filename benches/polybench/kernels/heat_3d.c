#include "kernel.h"

static inline void update(const double u[N][N][N], double v[N][N][N]) {
  for (int i = 1; i < N - 1; i++)
    for (int j = 1; j < N - 1; j++)
      for (int k = 1; k < N - 1; k++) {
        double centre = u[i][j][k];
        v[i][j][k] = centre + 0.125 * (u[i + 1][j][k] - 2 * centre + u[i - 1][j][k]) +
                     0.125 * (u[i][j + 1][k] - 2 * centre + u[i][j - 1][k]) +
                     0.125 * (u[i][j][k + 1] - 2 * centre + u[i][j][k - 1]);
      }
}

void kernel(const double start[N][N][N], double u[N][N][N]) {
  static double v[N][N][N];
  COPY(u, start, N);
  COPY(v, start, N);
  for (int t = 0; t < STEPS; t++) {
    update(u, v);
    update(v, u);
  }
}
