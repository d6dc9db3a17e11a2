#include "kernel.h"

void kernel(const double start[N][M], double q[N][M], double r[M][M]) {
  static double a[N][M];
  COPY(a, start, N);
  CLEAR(r, M);
  for (int k = 0; k < M; k++) {
    double squares = 0;
    for (int i = 0; i < N; i++) squares += a[i][k] * a[i][k];
    r[k][k] = sqrt(squares);
    for (int i = 0; i < N; i++) q[i][k] = a[i][k] / r[k][k];
    for (int j = k + 1; j < M; j++) {
      double along = 0;
      for (int i = 0; i < N; i++) along += q[i][k] * a[i][j];
      for (int i = 0; i < N; i++) a[i][j] -= q[i][k] * along;
      r[k][j] = along;
    }
  }
}
