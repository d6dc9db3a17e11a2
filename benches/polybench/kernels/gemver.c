#include "kernel.h"

void kernel(const double a[N][N], const double u[2][N], const double v[2][N], const double y[N],
            const double z[N], double b[N][N], double x[N], double w[N]) {
  for (int i = 0; i < N; i++)
    for (int j = 0; j < N; j++) b[i][j] = a[i][j] + u[0][i] * v[0][j] + u[1][i] * v[1][j];
  for (int i = 0; i < N; i++) {
    double total = 0;
    for (int j = 0; j < N; j++) total += b[j][i] * y[j];
    x[i] = 1.2 * total + z[i];
  }
  for (int i = 0; i < N; i++) {
    double total = 0;
    for (int j = 0; j < N; j++) total += b[i][j] * x[j];
    w[i] = 1.5 * total;
  }
}
