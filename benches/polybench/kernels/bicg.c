#include "kernel.h"

void kernel(const double a[N][M], const double p[M], const double r[N], double q[N], double s[M]) {
  CLEAR(s, M);
  for (int i = 0; i < N; i++) {
    double total = 0;
    for (int j = 0; j < M; j++) {
      s[j] += r[i] * a[i][j];
      total += a[i][j] * p[j];
    }
    q[i] = total;
  }
}
