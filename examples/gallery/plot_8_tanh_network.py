"""
Train a small tanh network
==========================

Section 4 of the network paper trains all of a network's weights and biases by
MDE, starting in [-1, 1]. ``minimize`` does that for any objective that scores a
whole population at once. These weights interact, which suits L-SHADE better.
"""

import matplotlib.pyplot as plt
import numpy as np

from skde.optimize import Box, minimize
from skde.plot import ConvergenceDisplay

N_HIDDEN = 4
x = np.linspace(-1, 1, 41)
y = np.exp(-x) * np.sin(np.pi * x)


def outputs(population):
    """Run one 1-4-1 network per row: shape (n_candidates, n_samples)."""
    slopes, biases, heights = np.split(population[:, :-1, None], 3, axis=1)
    return (heights * np.tanh(slopes * x + biases)).sum(axis=1) + population[:, -1:]


def fitness(population):
    return ((outputs(population) - y) ** 2).sum(axis=1) / 2


start = Box(-np.ones(3 * N_HIDDEN + 1), 1, bounded=False)
results = {
    name: minimize(fitness, start, name, max_iter=3000, random_state=0)
    for name in ("mde", "lshade")
}

_, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
left.plot(x, y, ".", color="0.5")
for name, result in results.items():
    left.plot(x, outputs(result.x[None])[0], label=f"{name}: E = {result.fun:.1e}")
left.legend()
ConvergenceDisplay.from_estimator(results, ax=right)
plt.show()
