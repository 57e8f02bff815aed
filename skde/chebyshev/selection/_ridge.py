"""Choose a penalty's strength and a number of terms by exact leave-one-out."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from skde._held_out import first_adequate
from skde._utils import EPSILON, Floats, Ints, Mask
from skde.chebyshev.selection._working import WorkingData

#: How much an error where there are no rows counts, beside one where there are.
_GAP_WEIGHT = 0.03
#: Noise in gaps is free up to this share of the target's variance.
_GAP_ALLOWANCE = 0.01
#: How far a curve may go from the middle of y's range, in ranges.
_SWING_LIMIT = 0.75


@dataclass(frozen=True)
class Selection:
    """A model: squared error plus ``alpha * penalty @ coef**2`` over these terms."""

    terms: Ints
    penalty: Floats
    alpha: float
    #: The mean squared error on left-out rows.
    error: float
    #: For the fit under the user's loss: its size per unit of squared error, rough
    #: weights, and what to add to the intercept afterwards.
    unit: float = 1.0
    start: Floats | None = None
    shift: float = 0.0

    @property
    def weight_penalties(self) -> Floats:
        """The whole penalty on each weight, the free intercept first."""
        return self.alpha * np.r_[0, self.penalty]


def simplest_adequate(scores: Floats, y: Floats, margin: float | Floats) -> int:
    """Pick a row of left-out squared errors; rounding in ``y`` is as good as none."""
    return first_adequate(scores, margin, (4 * EPSILON * np.abs(y).max()) ** 2)


@dataclass(frozen=True)
class Probes:
    """The terms' values on a grid, where a curve must stay tame as well."""

    columns: Floats
    #: Which points lie between the first sample and the last.
    is_inside: Mask


def choose_ridge(
    data: WorkingData,
    columns: Floats,
    terms: Ints,
    alpha: float | None,
    probes: Probes | None,
    penalties: Iterable[Floats],
) -> Selection:
    """Choose among penalties, simplest first, and ``alpha`` if it is None.

    A penalty covers as many leading terms as it has values.
    """
    choices, scores = [], []
    for penalty in penalties:
        best_alpha, score = _best_on_path(data, columns, penalty, alpha, probes)
        choices.append(
            Selection(terms[: len(penalty)], penalty, best_alpha, score.sum())
        )
        scores.append(score)
    return choices[simplest_adequate(np.array(scores), data.y, margin=1)]


def _best_on_path(
    data: WorkingData,
    columns: Floats,
    penalty: Floats,
    alpha: float | None,
    probes: Probes | None,
) -> tuple[float, Floats]:
    """Return the best ``alpha``, and each row's weighted squared error under it."""
    y, weights = data.y, data.weights
    root, columns = np.sqrt(weights), columns[:, : len(penalty)]
    means, target = weights @ columns, root * (y - weights @ y)
    scaled = root[:, None] * (columns - means) / np.sqrt(penalty)
    # A Gram matrix could not resolve the tiny penalties that noiseless curves need.
    axes, values, directions = _svd_beside(root, scaled)
    top = values.max(initial=0) or 1.0
    resolved = values > 1e-15 * top
    axes, values, directions = axes[:, resolved], values[resolved], directions[resolved]

    alphas = top**2 * np.logspace(2, -26, 57) if alpha is None else np.array([alpha])
    shrunk = alphas / (values[:, None] ** 2 + alphas)
    components, squares = target @ axes, axes**2
    residuals = (target - axes @ components)[:, None] + (axes * components) @ shrunk
    spare = np.maximum(1 - weights - squares.sum(axis=1), 0)[:, None] + squares @ shrunk
    # A row of leverage one has 0 / 0 here, and must not pass as well predicted.
    rounding = EPSILON * np.abs(target).max()
    scores = ((np.abs(residuals) + rounding) / np.maximum(spare, 1e-15)) ** 2

    if probes is not None:
        # Leaving out rows says nothing about gaps between them. So charge for the
        # noise that a fit would amplify there, and for swings far beyond y's range.
        reach = (probes.columns[:, : len(penalty)] - means) / np.sqrt(penalty)
        reach = reach @ directions.T
        gains = values[:, None] / (values[:, None] ** 2 + alphas)
        noise = np.sum(residuals**2, axis=0) / np.maximum(spare.sum(axis=0), 1e-15)
        variance = noise * (np.mean(reach**2, axis=0) @ gains**2)
        variance = np.maximum(variance - _GAP_ALLOWANCE * np.var(y), 0)
        curves = weights @ y + (reach[probes.is_inside] * components) @ gains
        swings = np.abs(curves - (y.min() + y.max()) / 2) - _SWING_LIMIT * np.ptp(y)
        swing = np.sum(np.maximum(swings, 0) ** 2, axis=0) / len(reach)
        scores += (_GAP_WEIGHT * variance + swing) / len(y)
    best = scores.sum(axis=0).argmin()
    return float(alphas[best]), scores[:, best]


def _svd_beside(unit: Floats, matrix: Floats) -> tuple[Floats, Floats, Floats]:
    """Decompose a matrix whose columns are orthogonal to a positive unit vector.

    Rounding would tilt the faintest axes towards that vector, and so spoil the
    leverages. A reflection takes it out of the space altogether.
    """
    mirror = (unit + np.eye(1, len(unit))[0]) / np.sqrt(1 + unit[0])
    reflected = matrix - np.outer(mirror, mirror @ matrix)
    axes, values, directions = np.linalg.svd(reflected[1:], full_matrices=False)
    axes = np.insert(axes, 0, 0, axis=0)
    return axes - np.outer(mirror, mirror @ axes), values, directions
