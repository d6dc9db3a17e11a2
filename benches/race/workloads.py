"""Each kernel's inputs, at any scale."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from harness import Array, Inputs


@dataclass
class Workload:
    inputs: Inputs
    # Given where arithmetic is the limit, and not memory.
    flops: float | None = None


def next_prime(start: int) -> int:
    return next(n for n in itertools.count(start) if all(n % d for d in range(2, math.isqrt(n) + 1)))


class Data:
    """Seeded arrays, and sizes for `scale` times the usual work."""

    def __init__(self, scale: float, prime: bool) -> None:
        self.scale = scale
        self.prime = prime
        self.random = np.random.default_rng(1)

    def sizes(self, *usual: int) -> list[int]:
        """Scales sizes whose product is the work. The least is 5, which the widest stencil needs."""
        factor = self.scale ** (1 / len(usual))
        scaled = [max(5, round(size * factor)) for size in usual]
        return [next_prime(size) for size in scaled] if self.prime else scaled

    def f64(self, *shape: int) -> Array:
        return self.random.random(shape)

    def f32(self, *shape: int) -> Array:
        return self.random.random(shape, np.float32)

    def u8(self, *shape: int) -> Array:
        return self.random.integers(0, 256, shape, np.uint8)

    def dominant(self, n: int) -> Array:
        """Symmetric, with a diagonal so heavy that it is positive definite and needs no pivoting."""
        a = self.f64(n, n)
        matrix: Array = a + a.T + 2 * n * np.eye(n)
        return matrix


def product(data: Data) -> Workload:
    m, n, k = data.sizes(1000, 1000, 1000)
    return Workload({"a": data.f64(m, k), "b": data.f64(k, n)}, 2 * m * n * k)


def covariance(data: Data) -> Workload:
    n, d, _ = data.sizes(5000, 300, 300)
    return Workload({"x": data.f64(n, d)}, n * d * d)


def perceptron(data: Data) -> Workload:
    n, width, hidden = data.sizes(600, 400, 1200)
    inputs = {"x": data.f32(n, width), "first": data.f32(hidden, width), "second": data.f32(width, hidden)}
    return Workload(inputs, 4 * n * width * hidden)


def attention(data: Data) -> Workload:
    heads, n, _, d = data.sizes(8, 640, 640, 64)
    return Workload({name: data.f32(heads, n, d) for name in ["queries", "keys", "values"]}, 4 * heads * n * n * d)


def convolution(data: Data) -> Workload:
    height, width, inputs, outputs = data.sizes(130, 130, 32, 96)
    flops = 18 * (height - 2) * (width - 2) * inputs * outputs
    return Workload({"x": data.f32(height, width, inputs), "filters": data.f32(3, 3, inputs, outputs)}, flops)


def rms_norm(data: Data) -> Workload:
    n, d = data.sizes(1500, 1024)
    return Workload({"x": data.f32(n, d), "scale": data.f32(d)})


def haversine(data: Data) -> Workload:
    (n,) = data.sizes(500_000)
    return Workload({"latitude": data.f64(n), "longitude": data.f64(n)})


def potential(data: Data) -> Workload:
    n, _ = data.sizes(1200, 1200)
    return Workload({"places": data.f64(n, 3), "charges": data.f64(n)}, 12 * n * n)


def symmetrise(data: Data) -> Workload:
    n, _ = data.sizes(1500, 1500)
    return Workload({"a": data.f64(n, n)})


def gradient(data: Data) -> Workload:
    n, d = data.sizes(20_000, 500)
    return Workload({"x": data.f64(n, d), "y": data.f64(n), "w": data.f64(d)})


def gram(data: Data) -> Workload:
    k, m, n = data.sizes(2000, 300, 400)
    return Workload({"a": data.f64(k, m), "b": data.f64(k, n)}, 2 * k * m * n)


def batched_product(data: Data) -> Workload:
    batch, m, n, k = data.sizes(96, 128, 128, 64)
    return Workload({"a": data.f32(batch, m, k), "b": data.f32(batch, n, k)}, 2 * batch * m * n * k)


def tiny_products(data: Data) -> Workload:
    (batch,) = data.sizes(50_000)
    return Workload({"a": data.f32(batch, 4, 4), "b": data.f32(batch, 4, 4)})


def loop_product(data: Data) -> Workload:
    m, n, k = data.sizes(500, 500, 500)
    return Workload({"a": data.f64(m, k), "b": data.f64(k, n)}, 2 * m * n * k)


def lu(data: Data) -> Workload:
    n, _, _ = data.sizes(500, 500, 500)
    return Workload({"a": data.dominant(n)}, 2 * n**3 / 3)


def cholesky(data: Data) -> Workload:
    n, _, _ = data.sizes(600, 600, 600)
    return Workload({"a": data.dominant(n)}, n**3 / 3)


def stencil_3d(data: Data) -> Workload:
    shape, steps = data.sizes(100, 100, 100), 10
    return Workload({"u": data.f64(*shape), "steps": steps}, 8 * steps * math.prod(shape))


def embedding(data: Data) -> Workload:
    (vocabulary,), (sentences,) = data.sizes(30_000), data.sizes(2000)
    words = data.random.integers(0, vocabulary, (sentences, 32))
    return Workload({"table": data.f32(vocabulary, 128), "words": words})


def dot(data: Data) -> Workload:
    (n,) = data.sizes(4_000_000)
    return Workload({"x": data.f64(n), "y": data.f64(n)})


WORKLOADS: dict[str, Callable[[Data], Workload]] = {
    "product": product,
    "covariance": covariance,
    "perceptron": perceptron,
    "attention": attention,
    "convolution": convolution,
    "rms_norm": rms_norm,
    "haversine": haversine,
    "collatz": lambda data: Workload({"starts": np.arange(*data.sizes(30_000)) + 1}),
    "potential": potential,
    "symmetrise": symmetrise,
    "gradient": gradient,
    "stencil_3d": stencil_3d,
    "blur_threshold": lambda data: Workload({"image": data.u8(*data.sizes(2160, 3840))}),
    "harris": lambda data: Workload({"image": data.f32(*data.sizes(1080, 1920))}),
    "unsharp": lambda data: Workload({"image": data.f32(*data.sizes(720, 1280), 3)}),
    "column_moments": lambda data: Workload({"x": data.f64(*data.sizes(10_000, 300))}),
    "max_pool": lambda data: Workload({"x": data.f32(*data.sizes(256, 112, 112))}),
    "gram": gram,
    "batched_product": batched_product,
    "tiny_products": tiny_products,
    "loop_product": loop_product,
    "lu": lu,
    "cholesky": cholesky,
    "histogram": lambda data: Workload({"pixels": data.u8(*data.sizes(4_000_000))}),
    "cumsum": lambda data: Workload({"x": data.f64(*data.sizes(1000, 2000))}),
    "embedding": embedding,
    "log_sum_exp": lambda data: Workload({"x": 20 * data.f32(*data.sizes(2000, 1000))}),
    "dot": dot,
}
