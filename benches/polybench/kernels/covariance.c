#include "kernel.h"

void kernel(const double data[N][M], double c[M][M]) {
  static double centred[N][M], centre[M];
  for (int j = 0; j < M; j++) {
    centre[j] = 0;
    for (int i = 0; i < N; i++) centre[j] += data[i][j];
    centre[j] /= N;
  }
  for (int i = 0; i < N; i++)
    for (int j = 0; j < M; j++) centred[i][j] = data[i][j] - centre[j];
  for (int i = 0; i < M; i++)
    for (int j = i; j < M; j++) {
      double total = 0;
      for (int k = 0; k < N; k++) total += centred[k][i] * centred[k][j];
      c[i][j] = c[j][i] = total / (N - 1);
    }
}
