"""Turn a mix of probabilities into ones that hold on fresh rows."""

from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import minimize

from skde._utils import Floats, Ints
from skde._weights import VALUES_AT_ONCE

#: The prior's standard deviations: of the logarithms of the floor and the temperature,
#: and of each bias.
_SPREADS = (1.5, 0.3, 0.6)
#: The floor is expected to be worth this many rows.
_FLOOR_ROWS = 2
_MAX_ROWS = 100_000


class Calibration(NamedTuple):
    """``softmax(log(mix + floors) / temperature + biases)``."""

    floors: Floats
    temperature: float
    biases: Floats

    def __call__(self, mix: Floats) -> Floats:
        scores = np.log(np.add(mix.T, self.floors[:, None], order="C"))
        return _softmax(scores / self.temperature + self.biases[:, None])[0].T.copy()

    @classmethod
    def fit(cls, mix: Floats, y: Ints, weights: Floats) -> Self:
        """Return the MAP estimate, under a weak prior on leaving the mix as it is."""
        n_rows, n_classes = count_rows(weights), mix.shape[1]
        counts = n_rows * np.bincount(y, weights, n_classes)
        shares = (counts + 1) / (n_rows + n_classes)
        size = min(_MAX_ROWS, VALUES_AT_ONCE // n_classes)
        if len(y) > size:
            rows = np.random.default_rng(0).choice(len(y), size, replace=False)
            n_rows *= size / len(y)
            mix, y, weights = mix[rows], y[rows], weights[rows] / weights[rows].sum()
        # With the classes first, NumPy reduces over them several times as fast.
        mix, truths = mix.T.copy(), weights * (y == np.c_[:n_classes])
        centre = np.r_[np.log(_FLOOR_ROWS / n_rows), np.zeros(n_classes + 1)]
        spreads = np.repeat(_SPREADS, [1, 1, n_classes])

        def decode(z: Floats) -> tuple[Floats, float, Floats]:
            logs = (centre + spreads * z).clip(-30, 30)
            return np.exp(logs[0]) * shares, float(np.exp(logs[1])), logs[2:]

        def objective(z: Floats) -> tuple[float, Floats]:
            floors, temperature, biases = decode(z)
            raised = mix + floors[:, None]
            scores = np.log(raised) / temperature
            chances, log_totals = _softmax(logits := scores + biases[:, None])
            slopes = chances * weights - truths
            gradient = np.empty(len(z))
            gradient[0] = floors @ (slopes / raised).sum(axis=1) / temperature
            gradient[1], gradient[2:] = -np.vdot(slopes, scores), slopes.sum(axis=1)
            loss = weights @ log_totals - np.vdot(truths, logits)
            return z @ z / 2 + n_rows * loss, z + n_rows * spreads * gradient

        # The objective is a sum over rows, so its rounding grows with them.
        options = {"ftol": 0, "gtol": 1e-8 * n_rows, "maxfun": 100}
        start = np.zeros(len(centre))
        found = minimize(objective, start, jac=True, method="L-BFGS-B", options=options)
        return cls(*decode(found.x))


def _softmax(logits: Floats) -> tuple[Floats, Floats]:
    """Return the softmax of each column, and the logarithm of its divisor."""
    highest = logits.max(axis=0)
    powers = np.exp(logits - highest)
    totals = powers.sum(axis=0)
    return powers / totals, highest + np.log(totals)


def count_rows(weights: Floats) -> float:
    """Count whole multiples of the least weight as repeats, and others as by Kish."""
    ratios = weights / weights.min()
    if ratios.max() < 1e6 and np.allclose(ratios, ratios.round(), rtol=0, atol=1e-6):
        return float(ratios.round().sum())
    return float(weights.sum() ** 2 / (weights @ weights))
