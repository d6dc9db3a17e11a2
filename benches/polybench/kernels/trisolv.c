#include "kernel.h"

void kernel(const double l[N][N], const double b[N], double x[N]) {
  for (int i = 0; i < N; i++) {
    double rest = b[i];
    for (int j = 0; j < i; j++) rest -= l[i][j] * x[j];
    x[i] = rest / l[i][i];
  }
}
