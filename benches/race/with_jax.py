"""The kernels under `jax.jit`. Those not written here trace their NumPy version unchanged."""

from typing import Any

import jax
import jax.numpy as jnp
import with_numpy
from harness import Call, Inputs

jax.config.update("jax_enable_x64", True)  # type: ignore[no-untyped-call]
jax.config.update("jax_platforms", "cpu")  # type: ignore[no-untyped-call]


def bind(kernel: str, inputs: Inputs) -> Call:
    function = globals().get(kernel) or getattr(with_numpy, kernel)
    constants = [index for index, value in enumerate(inputs.values()) if isinstance(value, int)]
    compiled = jax.jit(function, static_argnums=constants)
    arguments = [value if isinstance(value, int) else jnp.array(value) for value in inputs.values()]
    return lambda: jax.block_until_ready(compiled(*arguments))  # type: ignore[no-untyped-call]


def convolution(x: jax.Array, filters: jax.Array) -> Any:
    layout = ("NHWC", "HWIO", "NHWC")
    return jax.lax.conv_general_dilated(x[None], filters, (1, 1), "VALID", dimension_numbers=layout)[0]


def collatz(starts: jax.Array) -> Any:
    state = starts, jnp.zeros(len(starts), jnp.int32)
    return jax.lax.while_loop(lambda state: state[0].max() > 1, with_numpy.collatz_step, state)[1]


def stencil_3d(u: jax.Array, steps: int) -> Any:
    return jax.lax.fori_loop(0, steps, lambda _, v: v.at[1:-1, 1:-1, 1:-1].set(with_numpy.diffuse(v)), u)


def max_pool(x: jax.Array) -> Any:
    return jax.lax.reduce_window(x, -jnp.inf, jax.lax.max, (1, 3, 3), (1, 2, 2), "VALID")


def lu(a: jax.Array) -> Any:
    return jax.lax.linalg.lu(a)[0]


def cholesky(a: jax.Array) -> Any:
    return jax.lax.linalg.cholesky(a, symmetrize_input=False)


def histogram(pixels: jax.Array) -> Any:
    return jnp.bincount(pixels.astype(jnp.int32), length=256)


def log_sum_exp(x: jax.Array) -> Any:
    return jax.nn.logsumexp(x, axis=1)
