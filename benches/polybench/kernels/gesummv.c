#include "kernel.h"

void kernel(const double a[N][N], const double b[N][N], const double x[N], double y[N]) {
  for (int i = 0; i < N; i++) {
    double ax = 0, bx = 0;
    for (int j = 0; j < N; j++) {
      ax += a[i][j] * x[j];
      bx += b[i][j] * x[j];
    }
    y[i] = 1.5 * ax + 1.2 * bx;
  }
}
