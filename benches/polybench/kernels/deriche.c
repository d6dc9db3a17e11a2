#include "kernel.h"

static inline void smooth(const float *x, float *out, int length, int stride) {
  const double alpha = 0.25, decay = exp(-alpha);
  const double gain = (1 - decay) * (1 - decay) / (1 + 2 * alpha * decay - decay * decay);
  const float a1 = gain, a2 = gain * decay * (alpha - 1), a3 = gain * decay * (alpha + 1);
  const float a4 = -gain * decay * decay, b1 = 2 * decay, b2 = -decay * decay;
  float x1 = 0, x2 = 0, y1 = 0, y2 = 0;
  for (int j = 0; j < length; j++) {
    float y = a1 * x[j * stride] + a2 * x1 + b1 * y1 + b2 * y2;
    x1 = x[j * stride], y2 = y1, y1 = y;
    out[j * stride] = y;
  }
  x1 = y1 = y2 = 0;
  for (int j = length - 1; j >= 0; j--) {
    float y = a3 * x1 + a4 * x2 + b1 * y1 + b2 * y2;
    x2 = x1, x1 = x[j * stride], y2 = y1, y1 = y;
    out[j * stride] += y;
  }
}

void kernel(const float *image, float *out) {
  static float rows[N * M];
  for (int i = 0; i < N; i++) smooth(image + i * M, rows + i * M, M, 1);
  for (int j = 0; j < M; j++) smooth(rows + j, out + j, N, M);
}
