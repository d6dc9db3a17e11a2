#include "kernel.h"

void kernel(const uint8_t base[N], int32_t best[N][N]) {
  CLEAR(best, N);
  for (int i = N - 1; i >= 0; i--)
    for (int j = i + 1; j < N; j++) {
      int32_t most = best[i + 1][j - 1] + (i < j - 1 && base[i] + base[j] == 3);
      for (int k = i; k < j; k++) {
        int32_t split = best[i][k] + best[k + 1][j];
        if (split > most) most = split;
      }
      best[i][j] = most;
    }
}
