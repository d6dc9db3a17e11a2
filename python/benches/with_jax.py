"""The functions of objectives.toy, in JAX."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.nn import logsumexp, sigmoid

Fields = dict[str, Array]


def mixture(p: Fields, x: Array) -> Any:
    log_diagonal = jnp.diagonal(p["factors"], axis1=1, axis2=2)
    q = jnp.tril(p["factors"], -1) + jnp.exp(log_diagonal)[..., None] * jnp.eye(x.shape[1])
    whitened = (x - p["means"][:, None]) @ q.transpose(0, 2, 1)
    terms = p["weights"] + log_diagonal.sum(1) - (whitened**2).sum(-1).T / 2
    return logsumexp(terms, -1).sum() - len(x) * logsumexp(p["weights"])


def lstm(p: Fields, inputs: Array, targets: Array) -> Any:
    def step(state: Any, given: Any) -> Any:
        (h, c), (x, target) = state, given
        gates = (p["weight"] @ jnp.concatenate([x, h]) + p["bias"]).reshape(4, -1)
        c = sigmoid(gates[0]) * c + sigmoid(gates[1]) * jnp.tanh(gates[2])
        h = sigmoid(gates[3]) * jnp.tanh(c)
        return (h, c), (p["readout"] @ h - target) ** 2

    start = jnp.zeros_like(p["readout"])
    return lax.scan(step, (start, start), (inputs, targets))[1].sum()


def k_means(centres: Array, x: Array) -> Any:
    return ((x[:, None] - centres) ** 2).sum(-1).min(1).sum()


def runge_kutta(rates: Array, observed: Array) -> Any:
    h = 1e-3

    def growth(y: Array) -> Array:
        return jnp.stack([y[0] * (rates[0] - rates[1] * y[1]), y[1] * (rates[2] * y[0] - rates[3])])

    def step(y: Array, seen: Array) -> Any:
        k1 = growth(y)
        k2 = growth(y + h / 2 * k1)
        k3 = growth(y + h / 2 * k2)
        k4 = growth(y + h * k3)
        y += h / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
        return y, ((y - seen) ** 2).sum()

    return lax.scan(step, observed[0], observed)[1].sum()


def stencil(conductivity: Array, u: Array, wanted: Array) -> Any:
    def step(u: Array, _: None) -> Any:
        bend = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * u[1:-1, 1:-1]
        return u.at[1:-1, 1:-1].add(conductivity * bend), None

    return ((lax.scan(step, u, length=200)[0] - wanted) ** 2).sum()


def springs(points: Array, ends: Array, rest: Array) -> Any:
    lengths = jnp.sqrt(((points[ends[:, 0]] - points[ends[:, 1]]) ** 2).sum(1))
    return ((lengths - rest) ** 2).sum() / 2


def classifier(p: Fields, x: Array, labels: Array) -> Any:
    scores = jax.nn.relu(x @ p["w1"] + p["b1"]) @ p["w2"] + p["b2"]
    return (logsumexp(scores, -1) - scores[jnp.arange(len(x)), labels]).mean()
