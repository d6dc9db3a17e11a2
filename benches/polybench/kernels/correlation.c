#include "kernel.h"

void kernel(const double data[N][M], double r[M][M]) {
  static double z[N][M], centre[M], deviation[M];
  for (int j = 0; j < M; j++) {
    centre[j] = deviation[j] = 0;
    for (int i = 0; i < N; i++) centre[j] += data[i][j];
    centre[j] /= N;
    for (int i = 0; i < N; i++) deviation[j] += (data[i][j] - centre[j]) * (data[i][j] - centre[j]);
    deviation[j] = sqrt(deviation[j] / N);
    if (deviation[j] <= 0.1) deviation[j] = 1;
  }
  for (int i = 0; i < N; i++)
    for (int j = 0; j < M; j++) z[i][j] = (data[i][j] - centre[j]) / (sqrt(N) * deviation[j]);
  for (int i = 0; i < M; i++) {
    r[i][i] = 1;
    for (int j = i + 1; j < M; j++) {
      double total = 0;
      for (int k = 0; k < N; k++) total += z[k][i] * z[k][j];
      r[i][j] = r[j][i] = total;
    }
  }
}
