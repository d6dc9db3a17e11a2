#include "kernel.h"

void kernel(const double a[N][N], const double b[N][M], const double c[N][M], double out[N][M]) {
  for (int i = 0; i < N; i++)
    for (int j = 0; j < M; j++) {
      double total = a[i][i] * b[i][j];
      for (int k = 0; k < i; k++) {
        out[k][j] += 1.5 * a[i][k] * b[i][j];
        total += a[i][k] * b[k][j];
      }
      out[i][j] = 1.5 * total + 1.2 * c[i][j];
    }
}
