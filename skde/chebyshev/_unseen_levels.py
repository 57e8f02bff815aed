"""Give a level that training never saw the mean prediction, also under a link."""

from dataclasses import replace

import numpy as np
from scipy.optimize import least_squares

from skde._utils import Floats
from skde.chebyshev.model import MISSING, ChebyshevModel, Expansion, Terms
from skde.chebyshev.selection._working import WorkingData
from skde.losses._links import IDENTITY, Link

_MAX_VALUES = 10**7
#: Keeps the tilt small in a column that has next to no main effect.
_RIDGE = 0.01


def tilt_averages(
    model: ChebyshevModel, link: Link, sample: WorkingData, offset: Floats
) -> ChebyshevModel:
    """Move the factors' values at an unseen level towards the levels of high effect.

    Their plain means would give the mean on the link's scale, which by Jensen's
    inequality is not that of the prediction.
    """
    bases, averages = model.bases, dict(model.bases.averages)
    # Tilted, they could leave the levels' range, where a slope is known to hold.
    bound = {
        j for e in model.terms.effects() if bases.directions[list(e)].any() for j in e
    }
    unseen = [j for j in model.schema.categories if j in averages and j not in bound]
    if link is IDENTITY or not (
        unseen := [j for j in unseen if not averages[j][MISSING]]
    ):
        return model
    some = slice(None, None, len(offset) * len(model.terms) // _MAX_VALUES + 1)
    X, weights = sample.X[some], sample.weights[some] / sample.weights[some].sum()
    eta = model.expansion(X) + offset[some]
    target = weights @ link.inverse(eta)
    for j, own, numbers in model.terms.by_feature():
        if j not in unseen:
            continue
        table, coef = model.terms.table[own], model.coef[1 + own]
        rest = Expansion(bases, Terms(table * (table[..., :1] != j))).design(X)[:, 1:]
        means = averages[j]
        centred = bases[j].values(X[:, j], len(means) - 2) - means[:, None]
        effects = centred[numbers].T * (weights @ rest) @ coef
        spreads = np.sqrt(weights @ effects**2) + 1e-300
        directions = centred * weights @ (effects / spreads)
        plain = eta - rest * centred[numbers].T @ coef
        tilt = _tilt(link, plain, rest, coef, directions[numbers], weights, target)
        averages[j] = means + directions @ tilt
    return replace(model, bases=replace(bases, averages=averages))


def _tilt(
    link: Link,
    eta: Floats,
    design: Floats,
    coef: Floats,
    directions: Floats,
    weights: Floats,
    target: Floats,
) -> Floats:
    """Return the step along each direction that brings the mean prediction to a target.

    A direction has a factor for each term, which adds ``design * factors @ coef``.
    """

    def moved(tilt: Floats) -> Floats:
        return eta + design @ (np.c_[directions @ tilt] * coef)

    def misses(tilt: Floats) -> Floats:
        means = weights @ link.inverse(moved(tilt))
        return np.r_[np.log((means + 1e-300) / (target + 1e-300)), _RIDGE * tilt]

    def jacobian(tilt: Floats) -> Floats:
        predictions = link.inverse(here := moved(tilt))
        is_joint = link.name == "softmax"
        slopes = (predictions if is_joint else link.slope(here)).T * weights
        by_term = slopes @ design * coef.T
        if is_joint:
            by_term -= slopes @ (design * (predictions @ coef.T))
        relative = by_term @ directions / np.c_[weights @ predictions + 1e-300]
        return np.vstack([relative, _RIDGE * np.eye(len(tilt))])

    start = np.zeros(directions.shape[1])
    return least_squares(misses, start, jacobian, max_nfev=10).x
