#include "kernel.h"

void kernel(const double a[N][N], const double x1[N], const double x2[N], const double u[N], const double v[N],
            double out1[N], double out2[N]) {
  for (int i = 0; i < N; i++) {
    double total = x1[i];
    for (int j = 0; j < N; j++) total += a[i][j] * u[j];
    out1[i] = total;
  }
  for (int i = 0; i < N; i++) {
    double total = x2[i];
    for (int j = 0; j < N; j++) total += a[j][i] * v[j];
    out2[i] = total;
  }
}
