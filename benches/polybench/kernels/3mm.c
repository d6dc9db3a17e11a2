#include "kernel.h"

static inline void multiply(int n, int m, int p, const double a[n][p], const double b[p][m], double c[n][m]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++) {
      double total = 0;
      for (int k = 0; k < p; k++) total += a[i][k] * b[k][j];
      c[i][j] = total;
    }
}

void kernel(const double a[N][P], const double b[P][M], const double c[M][R], const double d[R][Q],
            double out[N][Q]) {
  static double ab[N][M], cd[M][Q];
  multiply(N, M, P, a, b, ab);
  multiply(M, Q, R, c, d, cd);
  multiply(N, Q, M, ab, cd, out);
}
