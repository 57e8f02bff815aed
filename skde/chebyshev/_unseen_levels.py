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
        moves = np.stack([rest * each[numbers] @ coef for each in directions.T], -1)
        averages[j] = means + directions @ _tilt(link, plain, moves, weights, target)
    return replace(model, bases=replace(bases, averages=averages))


def _tilt(
    link: Link, eta: Floats, moves: Floats, weights: Floats, target: Floats
) -> Floats:
    """Return how much of each move brings the mean prediction to a target."""

    def misses(tilt: Floats) -> Floats:
        means = weights @ link.inverse(eta + moves @ tilt)
        return np.r_[np.log((means + 1e-300) / (target + 1e-300)), _RIDGE * tilt]

    return least_squares(misses, np.zeros(moves.shape[-1]), max_nfev=10).x
