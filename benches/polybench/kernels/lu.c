#include "kernel.h"

void kernel(const double a[N][N], double lu[N][N]) {
  for (int i = 0; i < N; i++) {
    for (int j = 0; j < i; j++) {
      double rest = a[i][j];
      for (int k = 0; k < j; k++) rest -= lu[i][k] * lu[k][j];
      lu[i][j] = rest / lu[j][j];
    }
    for (int j = i; j < N; j++) {
      double rest = a[i][j];
      for (int k = 0; k < i; k++) rest -= lu[i][k] * lu[k][j];
      lu[i][j] = rest;
    }
  }
}
