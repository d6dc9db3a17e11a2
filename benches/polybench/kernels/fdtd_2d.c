#include "kernel.h"

void kernel(const double ex0[N][M], const double ey0[N][M], const double hz0[N][M], double ex[N][M],
            double ey[N][M], double hz[N][M]) {
  COPY(ex, ex0, N);
  COPY(ey, ey0, N);
  COPY(hz, hz0, N);
  for (int t = 0; t < STEPS; t++) {
    for (int j = 0; j < M; j++) ey[0][j] = t;
    for (int i = 1; i < N; i++)
      for (int j = 0; j < M; j++) ey[i][j] -= 0.5 * (hz[i][j] - hz[i - 1][j]);
    for (int i = 0; i < N; i++)
      for (int j = 1; j < M; j++) ex[i][j] -= 0.5 * (hz[i][j] - hz[i][j - 1]);
    for (int i = 0; i < N - 1; i++)
      for (int j = 0; j < M - 1; j++) hz[i][j] -= 0.7 * (ex[i][j + 1] - ex[i][j] + ey[i + 1][j] - ey[i][j]);
  }
}
