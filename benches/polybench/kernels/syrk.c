#include "kernel.h"

void kernel(const double a[N][M], const double c[N][N], double out[N][N]) {
  COPY(out, c, N);
  for (int i = 0; i < N; i++) {
    for (int j = 0; j <= i; j++) out[i][j] *= 1.2;
    for (int k = 0; k < M; k++)
      for (int j = 0; j <= i; j++) out[i][j] += 1.5 * a[i][k] * a[j][k];
  }
}
