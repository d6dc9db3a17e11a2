#include "kernel.h"

void kernel(const double a[N][N], const double b[N][M], double out[N][M]) {
  for (int i = 0; i < N; i++)
    for (int j = 0; j < M; j++) {
      double total = b[i][j];
      for (int k = i + 1; k < N; k++) total += a[k][i] * b[k][j];
      out[i][j] = 1.5 * total;
    }
}
