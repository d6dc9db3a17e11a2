"""The kernels in NumPy, with LAPACK for the factorisations. The other engines are checked against these."""

from typing import Any

import numpy as np
import scipy.linalg
from harness import Array, Call, Inputs


def bind(kernel: str, inputs: Inputs) -> Call:
    function = globals()[kernel]
    arguments = [value if isinstance(value, int) else value.copy() for value in inputs.values()]
    return lambda: function(*arguments)


def diffuse(u: Any) -> Any:
    """The interior after one step."""
    i = slice(1, -1)
    around = u[:-2, i, i] + u[2:, i, i] + u[i, :-2, i] + u[i, 2:, i] + u[i, i, :-2] + u[i, i, 2:]
    return 0.4 * u[i, i, i] + 0.1 * around


def smooth_down(p: Any) -> Any:
    return p[:-2] + 2 * p[1:-1] + p[2:]


def smooth_across(p: Any) -> Any:
    return p[:, :-2] + 2 * p[:, 1:-1] + p[:, 2:]


def window(p: Any) -> Any:
    rows = p[:-2] + p[1:-1] + p[2:]
    return rows[:, :-2] + rows[:, 1:-1] + rows[:, 2:]


def product(a: Array, b: Array) -> Any:
    return a @ b


def covariance(x: Array) -> Any:
    centred = x - x.mean(axis=0)
    return centred.T @ centred / (len(x) - 1)


def perceptron(x: Array, first: Array, second: Array) -> Any:
    return x.__array_namespace__().tanh(x @ first.T / x.shape[1]) @ second.T


def attention(queries: Array, keys: Array, values: Array) -> Any:
    affinity = queries @ keys.swapaxes(1, 2) / queries.shape[2]
    weight = affinity.__array_namespace__().exp(affinity - affinity.max(axis=2, keepdims=True))
    return weight @ values / weight.sum(axis=2, keepdims=True)


def convolution(x: Array, filters: Array) -> Any:
    patches = np.lib.stride_tricks.sliding_window_view(x, filters.shape[:3])[:, :, 0]
    return np.tensordot(patches, filters, 3)


def rms_norm(x: Array, scale: Array) -> Any:
    return x * (1 / x.__array_namespace__().sqrt((x**2).mean(axis=1, keepdims=True) + 1e-6)) * scale


def haversine(latitude: Array, longitude: Array) -> Any:
    xp = latitude.__array_namespace__()
    h = xp.sin((latitude - 0.9) / 2) ** 2 + 0.62 * xp.cos(latitude) * xp.sin(longitude / 2) ** 2
    return 2 * xp.atan2(xp.sqrt(h), xp.sqrt(1 - h))


def collatz_step(state: tuple[Any, Any]) -> tuple[Any, Any]:
    n, steps = state
    xp = n.__array_namespace__()
    return xp.where(n > 1, xp.where(n & 1 == 1, 3 * n + 1, n >> 1), n), steps + (n > 1)


def collatz(starts: Array) -> Any:
    state = starts, np.zeros(len(starts), np.int32)
    while state[0].max() > 1:
        state = collatz_step(state)
    return state[1]


def potential(places: Array, charges: Array) -> Any:
    squares = ((places[:, None] - places) ** 2).sum(axis=2)
    return (charges / squares.__array_namespace__().sqrt(squares + 0.1)).sum(axis=1)


def symmetrise(a: Array) -> Any:
    return (a + a.T) / 2


def gradient(x: Array, y: Array, w: Array) -> Any:
    return x.T @ (x @ w - y)


def stencil_3d(u: Array, steps: int) -> Any:
    u = u.copy()
    for _ in range(steps):
        u[1:-1, 1:-1, 1:-1] = diffuse(u)
    return u


def blur_threshold(image: Array) -> Any:
    blurred = smooth_down(smooth_across(image.astype(np.int16))) >> 4
    return (blurred > 127).astype(np.uint8) * 255


def harris(image: Array) -> Any:
    gx = smooth_down(image[:, 2:] - image[:, :-2])
    gy = smooth_across(image[2:] - image[:-2])
    xx, yy, xy = window(gx * gx), window(gy * gy), window(gx * gy)
    return xx * yy - xy * xy - 0.04 * (xx + yy) ** 2


def unsharp(image: Array) -> Any:
    blurred = smooth_across(smooth_down(image) * 0.25) * 0.25
    centre = image[1:-1, 1:-1]
    return (centre + 1.5 * (centre - blurred)).clip(0, 1)


def column_moments(x: Array) -> Any:
    centre = x.mean(axis=0)
    return centre, ((x - centre) ** 2).mean(axis=0)


def max_pool(x: Array) -> Any:
    rows = np.maximum(np.maximum(x[:, :-2:2], x[:, 1:-1:2]), x[:, 2::2])
    return np.maximum(np.maximum(rows[..., :-2:2], rows[..., 1:-1:2]), rows[..., 2::2])


def gram(a: Array, b: Array) -> Any:
    return a.T @ b


def batched_product(a: Array, b: Array) -> Any:
    return a @ b.swapaxes(1, 2)


def tiny_products(a: Array, b: Array) -> Any:
    return a @ b


def loop_product(a: Array, b: Array) -> Any:
    return a @ b


def lu(a: Array) -> Any:
    return scipy.linalg.lu_factor(a, check_finite=False)[0]


def cholesky(a: Array) -> Any:
    return scipy.linalg.cholesky(a, lower=True, check_finite=False)


def histogram(pixels: Array) -> Any:
    return np.bincount(pixels, minlength=256)


def cumsum(x: Array) -> Any:
    return x.cumsum(axis=1)


def embedding(table: Array, words: Array) -> Any:
    return table[words].mean(axis=1)


def log_sum_exp(x: Array) -> Any:
    top = x.max(axis=1, keepdims=True)
    return top[:, 0] + np.log(np.exp(x - top).sum(axis=1))


def dot(x: Array, y: Array) -> Any:
    return x @ y
