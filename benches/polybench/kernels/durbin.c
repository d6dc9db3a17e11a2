#include "kernel.h"

void kernel(const double r[N], double y[N]) {
  static double next[N];
  double alpha = y[0] = -r[0], beta = 1;
  for (int k = 1; k < N; k++) {
    beta *= 1 - alpha * alpha;
    double total = 0;
    for (int i = 0; i < k; i++) total += r[k - 1 - i] * y[i];
    alpha = -(r[k] + total) / beta;
    for (int i = 0; i < k; i++) next[i] = y[i] + alpha * y[k - 1 - i];
    COPY(y, next, k);
    y[k] = alpha;
  }
}
