#include "kernel.h"

void kernel(const double a[N][N], double l[N][N]) {
  COPY(l, a, N);
  for (int i = 0; i < N; i++)
    for (int j = 0; j <= i; j++) {
      double rest = l[i][j];
      for (int k = 0; k < j; k++) rest -= l[i][k] * l[j][k];
      l[i][j] = j < i ? rest / l[j][j] : sqrt(rest);
    }
}
