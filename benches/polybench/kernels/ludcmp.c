#include "kernel.h"

void kernel(const double a[N][N], const double b[N], double x[N]) {
  static double lu[N][N];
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
  for (int i = 0; i < N; i++) {
    double rest = b[i];
    for (int j = 0; j < i; j++) rest -= lu[i][j] * x[j];
    x[i] = rest;
  }
  for (int i = N - 1; i >= 0; i--) {
    double rest = x[i];
    for (int j = i + 1; j < N; j++) rest -= lu[i][j] * x[j];
    x[i] = rest / lu[i][i];
  }
}
