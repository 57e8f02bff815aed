"""Choose a penalty's strength and a number of terms by exact leave-one-out."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from skde._utils import EPSILON, Floats, Ints


@dataclass(frozen=True)
class Choice:
    """A model: squared error plus ``alpha * penalty @ coef**2`` over these terms.

    ``errors`` holds each row's residual in a fit that leaves the row out.
    """

    terms: Ints
    penalty: Floats
    alpha: float
    errors: Floats


def first_adequate(
    errors: Floats, y: Floats, weights: Floats, margin: float | Floats
) -> int:
    """Return the first row of residuals that is as good as the best, within noise.

    The rows come simplest first. ``margin`` counts standard errors.
    """
    scores = errors**2 * weights
    means = scores.mean(axis=1)
    excess = scores - scores[means.argmin()]
    noise = margin * excess.std(axis=1) / np.sqrt(len(y))
    # One row can make any gap look like noise, so a large gap always counts.
    allowed = means.min() + np.minimum(noise, 3 * means.min())
    rounding = (4 * EPSILON * np.abs(y).max()) ** 2 * weights.mean()
    return int(np.argmax(means <= np.maximum(allowed, rounding)))


def choose_prefix(
    columns: Floats,
    y: Floats,
    weights: Floats,
    terms: Ints,
    penalty: Floats,
    sizes: Iterable[int],
    alpha: float | None,
) -> Choice:
    """Choose how many leading terms to keep, and ``alpha`` if it is None."""
    weights = weights / weights.sum()
    root = np.sqrt(weights)
    scaled = root[:, None] * (columns - weights @ columns) / np.sqrt(penalty)
    target = root * (y - weights @ y)
    choices = []
    for size in sizes:
        best_alpha, errors = _best_on_path(scaled[:, :size], target, weights, alpha)
        choices.append(Choice(terms[:size], penalty[:size], best_alpha, errors / root))
    errors = np.array([choice.errors for choice in choices])
    return choices[first_adequate(errors, y, weights, margin=1)]


def _best_on_path(
    scaled: Floats, target: Floats, weights: Floats, alpha: float | None
) -> tuple[float, Floats]:
    # A Gram matrix could not resolve the tiny penalties that noiseless curves need.
    axes, values, _ = np.linalg.svd(scaled, full_matrices=False)
    top = values.max(initial=0) or 1.0
    resolved = values > 1e-15 * top
    axes, values = axes[:, resolved], values[resolved]
    alphas = top**2 * np.logspace(2, -26, 57) if alpha is None else np.array([alpha])
    shrunk = alphas / (values[:, None] ** 2 + alphas)
    components, squares = target @ axes, axes**2
    residuals = (target - axes @ components)[:, None] + (axes * components) @ shrunk
    spare = np.maximum(1 - weights - squares.sum(axis=1), 0)[:, None] + squares @ shrunk
    # A row of leverage one has 0 / 0 here, and must not pass as well predicted.
    rounding = EPSILON * np.abs(target).max()
    errors = (residuals + np.copysign(rounding, residuals)) / np.maximum(spare, 1e-15)
    best = np.vecdot(errors.T, errors.T).argmin()
    return float(alphas[best]), errors[:, best]
