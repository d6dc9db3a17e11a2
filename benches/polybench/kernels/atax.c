#include "kernel.h"

void kernel(const double a[N][M], const double x[M], double y[M]) {
  CLEAR(y, M);
  for (int i = 0; i < N; i++) {
    double ax = 0;
    for (int j = 0; j < M; j++) ax += a[i][j] * x[j];
    for (int j = 0; j < M; j++) y[j] += a[i][j] * ax;
  }
}
