#include "kernel.h"

void kernel(const double a[N][P], const double b[P][M], const double c[M][Q], const double d[N][Q],
            double out[N][Q]) {
  static double ab[N][M];
  for (int i = 0; i < N; i++)
    for (int j = 0; j < M; j++) {
      double total = 0;
      for (int k = 0; k < P; k++) total += a[i][k] * b[k][j];
      ab[i][j] = 1.5 * total;
    }
  for (int i = 0; i < N; i++)
    for (int j = 0; j < Q; j++) {
      double total = 1.2 * d[i][j];
      for (int k = 0; k < M; k++) total += ab[i][k] * c[k][j];
      out[i][j] = total;
    }
}
