#include "kernel.h"

void kernel(const int32_t edge[N][N], int32_t path[N][N]) {
  COPY(path, edge, N);
  for (int k = 0; k < N; k++)
    for (int i = 0; i < N; i++) {
      int32_t to_k = path[i][k];
      for (int j = 0; j < N; j++) {
        int32_t through = to_k + path[k][j];
        path[i][j] = through < path[i][j] ? through : path[i][j];
      }
    }
}
