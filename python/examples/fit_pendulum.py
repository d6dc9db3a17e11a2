"""Fits the damping and the stiffness of a simulated pendulum, with SciPy's `minimize` and Toy's gradient."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

import toyc

PROGRAM = toyc.compile("""
const STEP = 0.01;

def swing(p: f64<2>, steps: i64) {
  var angles, angle, speed = zeros([steps]), 1, 0;
  for t in 0:steps {
    speed -= STEP * (p[0] * speed + p[1] * sin(angle));
    angle += STEP * speed;
    angles[t] = angle;
  }
  return angles;
}

def misfit(p, seen: f64<?Steps>) {
  return value_and_grad(|p| mean((swing(p, Steps) - seen) ** 2))(p);
}
""")


def fit(seen: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(minimize(PROGRAM.misfit, [1.0, 3.0], args=(seen,), jac=True).x)


if __name__ == "__main__":
    angles = PROGRAM.swing([0.3, 4.0], 1000)
    damping, stiffness = fit(angles + np.random.default_rng(0).normal(0, 0.02, angles.shape))
    print(f"damping {damping:.2f}, stiffness {stiffness:.2f}")
