#include "kernel.h"

// Solves along the lines that are `apart` from each other, whose elements are `next` apart.
static inline void sweep(const double *u, double *v, int apart, int next, double along, double across) {
  static double p[N], q[N];
  for (int j = 0; j < N; j++) v[j * next] = v[(N - 1) * apart + j * next] = 1;
  for (int i = 1; i < N - 1; i++) {
    p[0] = 0, q[0] = 1;
    for (int j = 1; j < N - 1; j++) {
      int at = i * apart + j * next;
      double known = across * (u[at - apart] + u[at + apart]) + (1 - 2 * across) * u[at];
      double pivot = 1 + 2 * along - along * p[j - 1];
      p[j] = along / pivot;
      q[j] = (known + along * q[j - 1]) / pivot;
    }
    double *line = v + i * apart;
    line[0] = line[(N - 1) * next] = 1;
    for (int j = N - 2; j > 0; j--) line[j * next] = p[j] * line[(j + 1) * next] + q[j];
  }
}

void kernel(const double *start, double *u) {
  static double v[N * N];
  const double rate = (double)N * N / STEPS;
  COPY(u, start, N * N);
  for (int t = 0; t < STEPS; t++) {
    sweep(u, v, 1, N, rate, rate / 2);
    sweep(v, u, N, 1, rate / 2, rate);
  }
}
