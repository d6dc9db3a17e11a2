"""From the same start and on the same batches, JAX follows the same curve."""

from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import toyc

HERE = Path(__file__).parent
STEPS = 60


def normalize(x):
    return x / jnp.sqrt((x**2).mean(-1, keepdims=True) + 1e-5)


def loss(model, rows):
    x = model["letters"][rows[:, :-1]] + model["positions"]
    queries, keys, values = jnp.moveaxis((normalize(x) @ model["project"]).reshape(16, 32, 3, 4, -1), 2, 0)
    x += jax.nn.dot_product_attention(queries, keys, values, is_causal=True).reshape(x.shape) @ model["output"]
    x += jax.nn.relu(normalize(x) @ model["widen"]) @ model["narrow"]
    logarithms = jax.nn.log_softmax(normalize(x) @ model["letters"].T)
    return -jnp.take_along_axis(logarithms, rows[:, 1:, None], -1).mean()


@jax.jit
def adam(model, mean, square, rows, rate):
    value, gradient = jax.value_and_grad(loss)(model, rows)
    mean = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, mean, gradient)
    square = jax.tree.map(lambda s, g: 0.999 * s + 0.001 * g**2, square, gradient)
    model = jax.tree.map(lambda w, m, s: w - rate * m / (jnp.sqrt(s) + 1e-8), model, mean, square)
    return model, mean, square, value


def test_the_loss_falls_as_it_does_in_jax():
    program, text = toyc.load(HERE / "transformer.toy"), np.fromfile(HERE.parents[1] / "LICENSE", np.uint8)
    model = program.new_model(0)
    _, losses = program.train(model, text, STEPS)

    mean = square = jax.tree.map(np.zeros_like, model)
    expected = []
    for step in range(STEPS):
        rate = np.float32(3e-3 * np.sqrt(1 - 0.999 ** (step + 1)) / (1 - 0.9 ** (step + 1)))
        model, mean, square, value = adam(model, mean, square, program.batch(text, step).astype(int), rate)
        expected.append(value)
    np.testing.assert_allclose(losses, expected, rtol=2e-3)
    assert losses[-1] < 0.6 * losses[0]
