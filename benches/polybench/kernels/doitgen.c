#include "kernel.h"

void kernel(const double a[N][M][P], const double basis[P][P], double out[N][M][P]) {
  for (int i = 0; i < N; i++)
    for (int j = 0; j < M; j++)
      for (int p = 0; p < P; p++) {
        double total = 0;
        for (int k = 0; k < P; k++) total += a[i][j][k] * basis[k][p];
        out[i][j][p] = total;
      }
}
