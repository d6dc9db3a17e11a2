#include "kernel.h"

void kernel(const double a[N][P], const double b[P][M], const double c[N][M], double out[N][M]) {
  for (int i = 0; i < N; i++) {
    for (int j = 0; j < M; j++) out[i][j] = 1.2 * c[i][j];
    for (int k = 0; k < P; k++)
      for (int j = 0; j < M; j++) out[i][j] += 1.5 * a[i][k] * b[k][j];
  }
}
