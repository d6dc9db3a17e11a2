// PolyBench's 30 kernels in the loop structure that the suite gives them: arrays updated in place, totals kept in
// memory, and scalar temporaries. The sizes are macros. Data lies between 1 and 2, so the solvers that would break
// down on it condition their input first. The C in ../polybench follows its Toy twins instead: it keeps its
// inputs, and holds totals in registers.

#define EACH(i, from, to) for (int i = from; i < to; i++)
#define DOWN(i, from, to) for (int i = from; i >= to; i--)
#define MAX(a, b) ((a) >= (b) ? (a) : (b))
#define MAKE_DOMINANT(a) EACH(i, 0, N) a[i][i] += 2 * N

// Data mining

void kernel_correlation(double data[N][M], double corr[M][M], double mean[M], double stddev[M]) {
  EACH(j, 0, M) {
    mean[j] = 0.0;
    EACH(i, 0, N) mean[j] += data[i][j];
    mean[j] /= N;
  }
  EACH(j, 0, M) {
    stddev[j] = 0.0;
    EACH(i, 0, N) stddev[j] += (data[i][j] - mean[j]) * (data[i][j] - mean[j]);
    stddev[j] /= N;
    stddev[j] = sqrt(stddev[j]);
    stddev[j] = stddev[j] <= 0.1 ? 1.0 : stddev[j];
  }
  EACH(i, 0, N) EACH(j, 0, M) {
    data[i][j] -= mean[j];
    data[i][j] /= sqrt(N) * stddev[j];
  }
  EACH(i, 0, M - 1) {
    corr[i][i] = 1.0;
    EACH(j, i + 1, M) {
      corr[i][j] = 0.0;
      EACH(k, 0, N) corr[i][j] += data[k][i] * data[k][j];
      corr[j][i] = corr[i][j];
    }
  }
  corr[M - 1][M - 1] = 1.0;
}

void kernel_covariance(double count, double data[N][M], double cov[M][M], double mean[M]) {
  EACH(j, 0, M) {
    mean[j] = 0.0;
    EACH(i, 0, N) mean[j] += data[i][j];
    mean[j] /= count;
  }
  EACH(i, 0, N) EACH(j, 0, M) data[i][j] -= mean[j];
  EACH(i, 0, M) EACH(j, i, M) {
    cov[i][j] = 0.0;
    EACH(k, 0, N) cov[i][j] += data[k][i] * data[k][j];
    cov[i][j] /= count - 1.0;
    cov[j][i] = cov[i][j];
  }
}

// BLAS

void kernel_gemm(double alpha, double beta, double C[N][M], double A[N][P], double B[P][M]) {
  EACH(i, 0, N) {
    EACH(j, 0, M) C[i][j] *= beta;
    EACH(k, 0, P) EACH(j, 0, M) C[i][j] += alpha * A[i][k] * B[k][j];
  }
}

void kernel_gemver(double alpha, double beta, double A[N][N], double u1[N], double v1[N], double u2[N], double v2[N],
                   double w[N], double x[N], double y[N], double z[N]) {
  EACH(i, 0, N) EACH(j, 0, N) A[i][j] = A[i][j] + u1[i] * v1[j] + u2[i] * v2[j];
  EACH(i, 0, N) EACH(j, 0, N) x[i] = x[i] + beta * A[j][i] * y[j];
  EACH(i, 0, N) x[i] = x[i] + z[i];
  EACH(i, 0, N) EACH(j, 0, N) w[i] = w[i] + alpha * A[i][j] * x[j];
}

void kernel_gesummv(double alpha, double beta, double A[N][N], double B[N][N], double tmp[N], double x[N],
                    double y[N]) {
  EACH(i, 0, N) {
    tmp[i] = 0.0;
    y[i] = 0.0;
    EACH(j, 0, N) {
      tmp[i] = A[i][j] * x[j] + tmp[i];
      y[i] = B[i][j] * x[j] + y[i];
    }
    y[i] = alpha * tmp[i] + beta * y[i];
  }
}

void kernel_symm(double alpha, double beta, double C[M][N], double A[M][M], double B[M][N]) {
  double total;
  EACH(i, 0, M) EACH(j, 0, N) {
    total = 0;
    EACH(k, 0, i) {
      C[k][j] += alpha * B[i][j] * A[i][k];
      total += B[k][j] * A[i][k];
    }
    C[i][j] = beta * C[i][j] + alpha * B[i][j] * A[i][i] + alpha * total;
  }
}

void kernel_syrk(double alpha, double beta, double C[N][N], double A[N][M]) {
  EACH(i, 0, N) {
    EACH(j, 0, i + 1) C[i][j] *= beta;
    EACH(k, 0, M) EACH(j, 0, i + 1) C[i][j] += alpha * A[i][k] * A[j][k];
  }
}

void kernel_syr2k(double alpha, double beta, double C[N][N], double A[N][M], double B[N][M]) {
  EACH(i, 0, N) {
    EACH(j, 0, i + 1) C[i][j] *= beta;
    EACH(k, 0, M) EACH(j, 0, i + 1) C[i][j] += A[j][k] * alpha * B[i][k] + B[j][k] * alpha * A[i][k];
  }
}

void kernel_trmm(double alpha, double A[M][M], double B[M][N]) {
  EACH(i, 0, M) EACH(j, 0, N) {
    EACH(k, i + 1, M) B[i][j] += A[k][i] * B[k][j];
    B[i][j] = alpha * B[i][j];
  }
}

// Linear algebra kernels

void kernel_2mm(double alpha, double beta, double tmp[N][M], double A[N][P], double B[P][M], double C[M][Q],
                double D[N][Q]) {
  EACH(i, 0, N) EACH(j, 0, M) {
    tmp[i][j] = 0.0;
    EACH(k, 0, P) tmp[i][j] += alpha * A[i][k] * B[k][j];
  }
  EACH(i, 0, N) EACH(j, 0, Q) {
    D[i][j] *= beta;
    EACH(k, 0, M) D[i][j] += tmp[i][k] * C[k][j];
  }
}

void kernel_3mm(double E[N][M], double A[N][P], double B[P][M], double F[M][Q], double C[M][R], double D[R][Q],
                double G[N][Q]) {
  EACH(i, 0, N) EACH(j, 0, M) {
    E[i][j] = 0.0;
    EACH(k, 0, P) E[i][j] += A[i][k] * B[k][j];
  }
  EACH(i, 0, M) EACH(j, 0, Q) {
    F[i][j] = 0.0;
    EACH(k, 0, R) F[i][j] += C[i][k] * D[k][j];
  }
  EACH(i, 0, N) EACH(j, 0, Q) {
    G[i][j] = 0.0;
    EACH(k, 0, M) G[i][j] += E[i][k] * F[k][j];
  }
}

void kernel_atax(double A[M][N], double x[N], double y[N], double tmp[M]) {
  EACH(i, 0, N) y[i] = 0;
  EACH(i, 0, M) {
    tmp[i] = 0.0;
    EACH(j, 0, N) tmp[i] = tmp[i] + A[i][j] * x[j];
    EACH(j, 0, N) y[j] = y[j] + A[i][j] * tmp[i];
  }
}

void kernel_bicg(double A[N][M], double s[M], double q[N], double p[M], double r[N]) {
  EACH(i, 0, M) s[i] = 0;
  EACH(i, 0, N) {
    q[i] = 0.0;
    EACH(j, 0, M) {
      s[j] = s[j] + r[i] * A[i][j];
      q[i] = q[i] + A[i][j] * p[j];
    }
  }
}

void kernel_doitgen(double A[N][M][P], double C4[P][P], double sum[P]) {
  EACH(r, 0, N) EACH(q, 0, M) {
    EACH(p, 0, P) {
      sum[p] = 0.0;
      EACH(s, 0, P) sum[p] += A[r][q][s] * C4[s][p];
    }
    EACH(p, 0, P) A[r][q][p] = sum[p];
  }
}

void kernel_mvt(double x1[N], double x2[N], double y1[N], double y2[N], double A[N][N]) {
  EACH(i, 0, N) EACH(j, 0, N) x1[i] = x1[i] + A[i][j] * y1[j];
  EACH(i, 0, N) EACH(j, 0, N) x2[i] = x2[i] + A[j][i] * y2[j];
}

// Solvers

void kernel_cholesky(double A[N][N]) {
  MAKE_DOMINANT(A);
  EACH(i, 0, N) {
    EACH(j, 0, i) {
      EACH(k, 0, j) A[i][j] -= A[i][k] * A[j][k];
      A[i][j] /= A[j][j];
    }
    EACH(k, 0, i) A[i][i] -= A[i][k] * A[i][k];
    A[i][i] = sqrt(A[i][i]);
  }
}

void kernel_durbin(double r[N], double y[N]) {
  double z[N], alpha, beta, sum;
  EACH(i, 0, N) r[i] /= 4 * N;
  y[0] = -r[0];
  beta = 1.0;
  alpha = -r[0];
  EACH(k, 1, N) {
    beta = (1 - alpha * alpha) * beta;
    sum = 0.0;
    EACH(i, 0, k) sum += r[k - i - 1] * y[i];
    alpha = -(r[k] + sum) / beta;
    EACH(i, 0, k) z[i] = y[i] + alpha * y[k - i - 1];
    EACH(i, 0, k) y[i] = z[i];
    y[k] = alpha;
  }
}

void kernel_gramschmidt(double A[M][N], double R[N][N], double Q[M][N]) {
  double norm;
  EACH(k, 0, N) {
    norm = 0.0;
    EACH(i, 0, M) norm += A[i][k] * A[i][k];
    R[k][k] = sqrt(norm);
    EACH(i, 0, M) Q[i][k] = A[i][k] / R[k][k];
    EACH(j, k + 1, N) {
      R[k][j] = 0.0;
      EACH(i, 0, M) R[k][j] += Q[i][k] * A[i][j];
      EACH(i, 0, M) A[i][j] = A[i][j] - Q[i][k] * R[k][j];
    }
  }
}

void kernel_lu(double A[N][N]) {
  MAKE_DOMINANT(A);
  EACH(i, 0, N) {
    EACH(j, 0, i) {
      EACH(k, 0, j) A[i][j] -= A[i][k] * A[k][j];
      A[i][j] /= A[j][j];
    }
    EACH(j, i, N) EACH(k, 0, i) A[i][j] -= A[i][k] * A[k][j];
  }
}

void kernel_ludcmp(double A[N][N], double b[N], double x[N], double y[N]) {
  double w;
  MAKE_DOMINANT(A);
  EACH(i, 0, N) {
    EACH(j, 0, i) {
      w = A[i][j];
      EACH(k, 0, j) w -= A[i][k] * A[k][j];
      A[i][j] = w / A[j][j];
    }
    EACH(j, i, N) {
      w = A[i][j];
      EACH(k, 0, i) w -= A[i][k] * A[k][j];
      A[i][j] = w;
    }
  }
  EACH(i, 0, N) {
    w = b[i];
    EACH(j, 0, i) w -= A[i][j] * y[j];
    y[i] = w;
  }
  DOWN(i, N - 1, 0) {
    w = y[i];
    EACH(j, i + 1, N) w -= A[i][j] * x[j];
    x[i] = w / A[i][i];
  }
}

void kernel_trisolv(double L[N][N], double x[N], double b[N]) {
  MAKE_DOMINANT(L);
  EACH(i, 0, N) {
    x[i] = b[i];
    EACH(j, 0, i) x[i] -= L[i][j] * x[j];
    x[i] = x[i] / L[i][i];
  }
}

// Medley

// A recursive filter along `along`, forwards and then backwards, for each line `across`.
#define SMOOTH(from, across, lines, along, length)                       \
  EACH(across, 0, lines) {                                               \
    x1 = y1 = y2 = 0.0f;                                                 \
    EACH(along, 0, length) {                                             \
      forward[i][j] = a1 * from[i][j] + a2 * x1 + b1 * y1 + b2 * y2;     \
      x1 = from[i][j];                                                   \
      y2 = y1;                                                           \
      y1 = forward[i][j];                                                \
    }                                                                    \
  }                                                                      \
  EACH(across, 0, lines) {                                               \
    x1 = x2 = y1 = y2 = 0.0f;                                            \
    DOWN(along, length - 1, 0) {                                         \
      backward[i][j] = a3 * x1 + a4 * x2 + b1 * y1 + b2 * y2;            \
      x2 = x1;                                                           \
      x1 = from[i][j];                                                   \
      y2 = y1;                                                           \
      y1 = backward[i][j];                                               \
    }                                                                    \
  }                                                                      \
  EACH(i, 0, N) EACH(j, 0, M) out[i][j] = forward[i][j] + backward[i][j]

void kernel_deriche(float alpha, float in[N][M], float out[N][M], float forward[N][M], float backward[N][M]) {
  float decay, a1, a2, a3, a4, b1, b2, x1, x2, y1, y2;
  decay = expf(-alpha);
  b1 = powf(2.0f, -alpha);
  b2 = -decay * decay;
  a1 = (1.0f - decay) * (1.0f - decay) / (1.0f + 2.0f * alpha * decay + b2);
  a2 = a1 * decay * (alpha - 1.0f);
  a3 = a1 * decay * (alpha + 1.0f);
  a4 = a1 * b2;
  SMOOTH(in, i, N, j, M);
  SMOOTH(out, j, M, i, N);
}

void kernel_floyd_warshall(int path[N][N]) {
  EACH(k, 0, N) EACH(i, 0, N) EACH(j, 0, N)
    path[i][j] = path[i][j] < path[i][k] + path[k][j] ? path[i][j] : path[i][k] + path[k][j];
}

void kernel_nussinov(int seq[N], int table[N][N]) {
  DOWN(i, N - 1, 0) EACH(j, i + 1, N) {
    if (j - 1 >= 0) table[i][j] = MAX(table[i][j], table[i][j - 1]);
    if (i + 1 < N) table[i][j] = MAX(table[i][j], table[i + 1][j]);
    if (j - 1 >= 0 && i + 1 < N) {
      if (i < j - 1)
        table[i][j] = MAX(table[i][j], table[i + 1][j - 1] + (seq[i] + seq[j] == 3 ? 1 : 0));
      else
        table[i][j] = MAX(table[i][j], table[i + 1][j - 1]);
    }
    EACH(k, i + 1, j) table[i][j] = MAX(table[i][j], table[i][k] + table[k + 1][j]);
  }
}

// Stencils

#define ROW(a, i, j) a[i][j]
#define COLUMN(a, i, j) a[j][i]
// Half a step: a tridiagonal solve along each LINE, whose right side is explicit across the lines.
#define SWEEP(LINE, from, to, along, across)                                                       \
  EACH(i, 1, N - 1) {                                                                              \
    LINE(to, i, 0) = 1.0;                                                                          \
    p[i][0] = 0.0;                                                                                 \
    q[i][0] = LINE(to, i, 0);                                                                      \
    EACH(j, 1, N - 1) {                                                                            \
      p[i][j] = along / (1.0 + 2.0 * along - along * p[i][j - 1]);                                 \
      q[i][j] = (across * LINE(from, i - 1, j) + (1.0 - 2.0 * across) * LINE(from, i, j) +         \
                 across * LINE(from, i + 1, j) + along * q[i][j - 1]) /                            \
                (1.0 + 2.0 * along - along * p[i][j - 1]);                                         \
    }                                                                                              \
    LINE(to, i, N - 1) = 1.0;                                                                      \
    DOWN(j, N - 2, 1) LINE(to, i, j) = p[i][j] * LINE(to, i, j + 1) + q[i][j];                     \
  }

void kernel_adi(double u[N][N], double v[N][N], double p[N][N], double q[N][N]) {
  double rate, half;
  rate = 1.0 * N * N / STEPS;
  half = rate / 2.0;
  EACH(t, 0, STEPS) {
    SWEEP(COLUMN, u, v, rate, half)
    SWEEP(ROW, v, u, half, rate)
  }
}

void kernel_fdtd_2d(double ex[N][M], double ey[N][M], double hz[N][M], double source[STEPS]) {
  EACH(t, 0, STEPS) {
    EACH(j, 0, M) ey[0][j] = source[t];
    EACH(i, 1, N) EACH(j, 0, M) ey[i][j] = ey[i][j] - 0.5 * (hz[i][j] - hz[i - 1][j]);
    EACH(i, 0, N) EACH(j, 1, M) ex[i][j] = ex[i][j] - 0.5 * (hz[i][j] - hz[i][j - 1]);
    EACH(i, 0, N - 1) EACH(j, 0, M - 1)
      hz[i][j] = hz[i][j] - 0.7 * (ex[i][j + 1] - ex[i][j] + ey[i + 1][j] - ey[i][j]);
  }
}

#define DIFFUSE(from, to)                                                                  \
  EACH(i, 1, N - 1) EACH(j, 1, N - 1) EACH(k, 1, N - 1)                                    \
    to[i][j][k] = 0.125 * (from[i + 1][j][k] - 2.0 * from[i][j][k] + from[i - 1][j][k]) + \
                  0.125 * (from[i][j + 1][k] - 2.0 * from[i][j][k] + from[i][j - 1][k]) + \
                  0.125 * (from[i][j][k + 1] - 2.0 * from[i][j][k] + from[i][j][k - 1]) + from[i][j][k]

void kernel_heat_3d(double A[N][N][N], double B[N][N][N]) {
  EACH(t, 1, STEPS + 1) {
    DIFFUSE(A, B);
    DIFFUSE(B, A);
  }
}

void kernel_jacobi_1d(double A[N], double B[N]) {
  EACH(t, 0, STEPS) {
    EACH(i, 1, N - 1) B[i] = 0.33333 * (A[i - 1] + A[i] + A[i + 1]);
    EACH(i, 1, N - 1) A[i] = 0.33333 * (B[i - 1] + B[i] + B[i + 1]);
  }
}

void kernel_jacobi_2d(double A[N][N], double B[N][N]) {
  EACH(t, 0, STEPS) {
    EACH(i, 1, N - 1) EACH(j, 1, N - 1)
      B[i][j] = 0.2 * (A[i][j] + A[i][j - 1] + A[i][j + 1] + A[i + 1][j] + A[i - 1][j]);
    EACH(i, 1, N - 1) EACH(j, 1, N - 1)
      A[i][j] = 0.2 * (B[i][j] + B[i][j - 1] + B[i][j + 1] + B[i + 1][j] + B[i - 1][j]);
  }
}

void kernel_seidel_2d(double A[N][N]) {
  EACH(t, 0, STEPS) EACH(i, 1, N - 1) EACH(j, 1, N - 1)
    A[i][j] = (A[i - 1][j - 1] + A[i - 1][j] + A[i - 1][j + 1] + A[i][j - 1] + A[i][j] + A[i][j + 1] +
               A[i + 1][j - 1] + A[i + 1][j] + A[i + 1][j + 1]) / 9.0;
}
