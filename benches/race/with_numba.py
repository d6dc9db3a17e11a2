"""The kernels as parallel Numba loops, fused by hand. Large products are left to the other engines' BLAS."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from harness import Array, Call, Inputs

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
njit: Callable[..., Decorator] = numba.njit
prange: Callable[..., range] = numba.prange
parallel = njit(parallel=True, cache=True, error_model="numpy")
# Sums may regroup and use fused multiply-add, as Toy's do.
regrouping = njit(parallel=True, cache=True, error_model="numpy", fastmath={"reassoc", "contract"})
inline = njit(inline="always")
# How many parts a reduction or a pipeline is cut into, each with its own scratch.
PARTS = 16
f32 = np.float32


def bind(kernel: str, inputs: Inputs) -> Call:
    function = globals()[kernel]
    arguments = [value if isinstance(value, int) else value.copy() for value in inputs.values()]
    return lambda: function(*arguments)


@regrouping
def rms_norm(x: Array, scale: Array) -> Any:
    out = np.empty_like(x)
    for i in prange(len(x)):
        squares = f32(0)
        for j in range(x.shape[1]):
            squares += x[i, j] ** 2
        factor = f32(1) / np.sqrt(squares / f32(x.shape[1]) + f32(1e-6))
        for j in range(x.shape[1]):
            out[i, j] = x[i, j] * factor * scale[j]
    return out


@parallel
def haversine(latitude: Array, longitude: Array) -> Any:
    out = np.empty_like(latitude)
    for i in prange(len(out)):
        h = np.sin((latitude[i] - 0.9) / 2) ** 2 + 0.62 * np.cos(latitude[i]) * np.sin(longitude[i] / 2) ** 2
        out[i] = 2 * np.arctan2(np.sqrt(h), np.sqrt(1 - h))
    return out


@parallel
def collatz(starts: Array) -> Any:
    out = np.empty(len(starts), np.int32)
    for i in prange(len(starts)):
        n, steps = starts[i], 0
        while n > 1:
            n = 3 * n + 1 if n & 1 else n >> 1
            steps += 1
        out[i] = steps
    return out


@regrouping
def potential(places: Array, charges: Array) -> Any:
    x, y, z = places[:, 0].copy(), places[:, 1].copy(), places[:, 2].copy()
    out = np.empty_like(charges)
    for i in prange(len(out)):
        total = 0.0
        for j in range(len(out)):
            total += charges[j] / np.sqrt((x[i] - x[j]) ** 2 + (y[i] - y[j]) ** 2 + (z[i] - z[j]) ** 2 + 0.1)
        out[i] = total
    return out


@parallel
def symmetrise(a: Array) -> Any:
    out, side = np.empty_like(a), 64
    for band in prange((len(a) + side - 1) // side):
        for left in range(0, len(a), side):
            for i in range(band * side, min(len(a), (band + 1) * side)):
                for j in range(left, min(len(a), left + side)):
                    out[i, j] = (a[i, j] + a[j, i]) / 2
    return out


@regrouping
def gradient(x: Array, y: Array, w: Array) -> Any:
    rows, columns = x.shape
    sums = np.zeros((PARTS, columns))
    for part in prange(PARTS):
        for i in range(part * rows // PARTS, (part + 1) * rows // PARTS):
            residual = -y[i]
            for j in range(columns):
                residual += x[i, j] * w[j]
            for j in range(columns):
                sums[part, j] += residual * x[i, j]
    return sums.sum(axis=0)


@parallel
def stencil_3d(start: Array, steps: int) -> Any:
    u, v = start.copy(), start.copy()
    depth, height, width = u.shape
    for _ in range(steps):
        for z in prange(depth - 2):
            for y in range(height - 2):
                for x in range(width - 2):
                    around = u[z, y + 1, x + 1] + u[z + 2, y + 1, x + 1]
                    around += u[z + 1, y, x + 1] + u[z + 1, y + 2, x + 1]
                    around += u[z + 1, y + 1, x] + u[z + 1, y + 1, x + 2]
                    v[z + 1, y + 1, x + 1] = 0.4 * u[z + 1, y + 1, x + 1] + 0.1 * around
        u, v = v, u
    return u


@parallel
def blur_threshold(image: Array) -> Any:
    height, width = image.shape
    out = np.empty((height - 2, width - 2), np.uint8)
    for y in prange(height - 2):
        down = np.empty(width, np.int16)
        for x in range(width):
            down[x] = image[y, x] + 2 * image[y + 1, x] + image[y + 2, x]
        for x in range(width - 2):
            out[y, x] = 255 if np.int16(down[x] + 2 * down[x + 1] + down[x + 2]) >> 4 > 127 else 0
    return out


@inline
def window(p: Array, x: int) -> Any:
    top = p[0, x] + p[0, x + 1] + p[0, x + 2]
    middle = p[1, x] + p[1, x + 1] + p[1, x + 2]
    return top + middle + p[2, x] + p[2, x + 1] + p[2, x + 2]


@parallel
def harris(image: Array) -> Any:
    height, width = image.shape
    out = np.empty((height - 4, width - 4), f32)
    for part in prange(PARTS):
        first, last = part * (height - 4) // PARTS, (part + 1) * (height - 4) // PARTS
        # The latest three rows of each product of gradients.
        xx, yy, xy = np.empty((3, width), f32), np.empty((3, width), f32), np.empty((3, width), f32)
        for y in range(first, last + 2):
            up, level, down, row = image[y], image[y + 1], image[y + 2], y % 3
            for x in range(width - 2):
                gx = (up[x + 2] - up[x]) + f32(2) * (level[x + 2] - level[x]) + (down[x + 2] - down[x])
                gy = (down[x] - up[x]) + f32(2) * (down[x + 1] - up[x + 1]) + (down[x + 2] - up[x + 2])
                xx[row, x], yy[row, x], xy[row, x] = gx * gx, gy * gy, gx * gy
            if y >= first + 2:
                line = out[y - 2]
                for x in range(width - 4):
                    a, b, c = window(xx, x), window(yy, x), window(xy, x)
                    line[x] = a * b - c * c - f32(0.04) * (a + b) * (a + b)
    return out


@parallel
def unsharp(image: Array) -> Any:
    height, width, _ = image.shape
    flat = image.reshape(height, width * 3)
    out = np.empty((height - 2, (width - 2) * 3), f32)
    for y in prange(height - 2):
        down = np.empty(width * 3, f32)
        for x in range(width * 3):
            down[x] = (flat[y, x] + f32(2) * flat[y + 1, x] + flat[y + 2, x]) * f32(0.25)
        for x in range((width - 2) * 3):
            blurred = (down[x] + f32(2) * down[x + 3] + down[x + 6]) * f32(0.25)
            centre = flat[y + 1, x + 3]
            out[y, x] = min(max(centre + f32(1.5) * (centre - blurred), f32(0)), f32(1))
    return out.reshape(height - 2, width - 2, 3)


@parallel
def column_moments(x: Array) -> Any:
    rows, columns = x.shape
    sums, squares = np.zeros((PARTS, columns)), np.zeros((PARTS, columns))
    for part in prange(PARTS):
        for row in x[part * rows // PARTS : (part + 1) * rows // PARTS]:
            for j in range(columns):
                sums[part, j] += row[j]
    centre = sums.sum(axis=0) / rows
    for part in prange(PARTS):
        for row in x[part * rows // PARTS : (part + 1) * rows // PARTS]:
            for j in range(columns):
                squares[part, j] += (row[j] - centre[j]) ** 2
    return centre, squares.sum(axis=0) / rows


@parallel
def max_pool(x: Array) -> Any:
    channels, height, width = x.shape
    out = np.empty((channels, (height - 1) // 2, (width - 1) // 2), f32)
    for c in prange(channels):
        tall = np.empty(width, f32)
        for i in range(out.shape[1]):
            for j in range(width):
                tall[j] = max(x[c, 2 * i, j], x[c, 2 * i + 1, j], x[c, 2 * i + 2, j])
            for j in range(out.shape[2]):
                out[c, i, j] = max(tall[2 * j], tall[2 * j + 1], tall[2 * j + 2])
    return out


@regrouping
def tiny_products(a: Array, b: Array) -> Any:
    out = np.empty_like(a)
    for n in prange(len(a)):
        for i in range(4):
            for j in range(4):
                total = f32(0)
                for k in range(4):
                    total += a[n, i, k] * b[n, k, j]
                out[n, i, j] = total
    return out


@parallel
def histogram(pixels: Array) -> Any:
    counts = np.zeros((PARTS, 256), np.int64)
    for part in prange(PARTS):
        for pixel in pixels[part * len(pixels) // PARTS : (part + 1) * len(pixels) // PARTS]:
            counts[part, pixel] += 1
    return counts.sum(axis=0)


@parallel
def cumsum(x: Array) -> Any:
    out = np.empty_like(x)
    for i in prange(len(x)):
        total = 0.0
        for j in range(x.shape[1]):
            total += x[i, j]
            out[i, j] = total
    return out


@parallel
def embedding(table: Array, words: Array) -> Any:
    out = np.empty((len(words), table.shape[1]), f32)
    for i in prange(len(words)):
        total = out[i]
        total[:] = 0
        for word in words[i]:
            for d in range(len(total)):
                total[d] += table[word, d]
        for d in range(len(total)):
            total[d] /= f32(words.shape[1])
    return out


@regrouping
def log_sum_exp(x: Array) -> Any:
    out = np.empty(len(x), f32)
    for i in prange(len(x)):
        top, total = x[i].max(), f32(0)
        for j in range(x.shape[1]):
            total += np.exp(x[i, j] - top)
        out[i] = top + np.log(total)
    return out


@regrouping
def dot(x: Array, y: Array) -> Any:
    total = 0.0
    for i in prange(len(x)):
        total += x[i] * y[i]
    return total
