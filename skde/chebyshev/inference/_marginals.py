"""The distribution of each feature, to draw from and to integrate over."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import stats
from scipy.special import roots_sh_legendre

from skde._utils import Floats
from skde.chebyshev.model import ChebyshevModel, FeatureBasis, warp

#: Each tail is cut into pieces at these chances, and ends at the last.
_TAILS = 10.0 ** -np.arange(1, 15)
_N_PIECES, _LEAST_NODES, _MAX_VALUES = 16, 12, 10**5


def read_marginals(
    distributions: Sequence[Any] | None, model: ChebyshevModel
) -> dict[int, Any]:
    """Return a frozen distribution for each feature that the model uses."""
    expansion, categorical = model.expansion, model.schema.categories
    n_features = len(model.schema.kinds)
    given = [None] * n_features if distributions is None else distributions
    if not isinstance(given, Sequence | np.ndarray) or len(given) != n_features:
        raise ValueError(
            f"distributions must have an entry for each of the {n_features} features, "
            f"got {distributions!r}."
        )
    for j, each in enumerate(given):
        if each is not None and (j in categorical or not hasattr(each, "ppf")):
            kind = "a frozen distribution"
            kind = "None, as it has levels" if j in categorical else kind
            raise ValueError(f"distributions[{j}] must be {kind}, got {each!r}.")
    marginals = {
        j: given[j] or _usual(expansion.bases[j], j in categorical)
        for j in model.schema.sources[list(expansion.terms.highest())].tolist()
    }
    ends = expansion.bases.knots[:, [0, -1]].T.copy()
    for j, marginal in marginals.items():
        ends[:, j] = marginal.ppf([_TAILS[-1], 1 - _TAILS[-1]])
    if not np.isfinite(ends).all():
        raise ValueError("distributions must have valid, finite parameters.")
    expansion.bases.rows_to_extend(ends)
    return marginals


def _usual(basis: FeatureBasis, is_categorical: bool) -> Any:
    low, high = basis.knots[[0, -1]]
    if low == high:
        return stats.rv_discrete(values=([low], [1]))
    if not is_categorical:
        return stats.uniform(low, high - low)
    assert basis.averages is not None
    # Two levels map to -1 and 1, and the first factor is their mean.
    shares = (
        basis.averages[1 : 1 + basis.n_levels]
        if basis.has_levels
        else 1 + basis.averages[1] * np.r_[-1, 1]
    )
    return stats.rv_discrete(values=(np.arange(len(shares)), shares / shares.sum()))


def quadrature(
    marginal: Any, basis: FeatureBasis, degree: int
) -> tuple[Floats, Floats]:
    """Return values and chances that give the means of the factors and their products.

    They are Gauss's, on each piece between the kinks of the basis.
    """
    if hasattr(marginal, "pmf"):
        levels = np.r_[_TAILS, np.linspace(0, 1, _MAX_VALUES)[1:-1], 1 - _TAILS]
        x = np.unique(marginal.ppf(levels))
        chances = marginal.pmf(x)
        return x.astype(float), chances / chances.sum()
    low, high = basis.knots[[0, -1]]
    beyond = np.r_[basis.margin, basis.margin + basis.reach] * (high - low) / 2
    steps = np.linspace(low, high, _N_PIECES)
    if basis.width < np.inf:
        first, last = warp(basis.knots[[0, -1]], basis.centre, basis.width)
        even = np.linspace(first, last, _N_PIECES)
        steps = basis.centre + basis.width * np.sinh(even)
    kinks = marginal.cdf(np.r_[basis.knots, steps, low - beyond, high + beyond])
    cuts = np.unique(np.r_[_TAILS, kinks, 1 - _TAILS].clip(_TAILS[-1], 1 - _TAILS[-1]))
    nodes, weights = roots_sh_legendre(max(degree + 1, _LEAST_NODES))
    chances = np.outer(np.diff(cuts), weights).ravel()
    x = marginal.ppf((cuts[:-1, None] + np.outer(np.diff(cuts), nodes)).ravel())
    return x, chances / chances.sum()
