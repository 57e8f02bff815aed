"""Terms to try next, and the evidence for them in the residuals."""

import numpy as np

from skde._utils import Floats, Ints, Mask
from skde.chebyshev.selection._rules import DEGREE_TYPE, TermRules
from skde.chebyshev.selection._working import WorkingData

_MAX_FEATURE_DEGREE = 20
_MAX_ORDER = 4


def single_terms(features: Ints, degree: int, n_features: int) -> Ints:
    """Return a term of this degree for each of the features."""
    return degree * (features[:, None] == np.arange(n_features)).astype(DEGREE_TYPE)


class Screen:
    """Finds products of terms that the residuals clearly call for."""

    def __init__(self, data: WorkingData, features: Ints, rules: TermRules) -> None:
        X, bases, weights = data.X, data.bases, data.weights / data.weights.mean()
        # Beyond an even share of the rows, high degrees could only fit noise.
        top = int(np.clip(len(weights) // len(features), 2, _MAX_FEATURE_DEGREE))
        values = np.stack([bases[j].values(X[:, j], top)[1:] for j in features], axis=1)
        values = values.reshape(-1, len(weights))
        terms = np.vstack(
            [single_terms(features, k, len(bases)) for k in range(1, top + 1)]
        )
        allowed = are_allowed(terms, rules)
        self._terms, values = terms[allowed], values[allowed]
        self._values = values - np.average(values, axis=1, weights=weights)[:, None]
        self._low = slice(np.count_nonzero(self._terms.sum(axis=1) <= 2))
        self._root = np.sqrt(weights)
        #: The share of the last residuals that all pairs of features could explain.
        self.unexplained = 0.0

    def find(
        self,
        parents: Ints,
        columns: Floats,
        residuals: Floats,
        noise: float,
        inflation: float,
    ) -> tuple[Ints, Floats]:
        """Return terms and their squared z-scores, given weighted, centred parents."""
        low = self._low
        groups = [
            # Strong terms times a linear factor or, for symmetric effects, a quadratic.
            (parents, columns, low),
            # What no strong term leads to: high degrees of one feature, and pairs
            # of features that do nothing alone.
            (0 * parents[:1], self._root[None], slice(None)),
            (self._terms[low], self._values[low] * self._root, low),
        ]
        # Standard errors allow for uneven noise, and for groups that share theirs.
        spread = inflation * (residuals**2 + noise) / 2
        scores = [
            (left @ (self._values[some] * residuals).T) ** 2
            / (left**2 @ (self._values[some] ** 2 * spread).T + 1e-12 * noise)
            for _, left, some in groups
        ]
        # Each pair is there twice, and chance gives it a score of one.
        self.unexplained = float(np.sum(scores[-1] - 1) / 2 / len(residuals))
        # So high that no candidate should reach it by chance.
        threshold = 2 * np.log(sum(score.size for score in scores)) + 4
        terms = []
        for (left_terms, _, _), score in zip(groups, scores, strict=True):
            left, right = np.nonzero(score > threshold)
            terms.append(left_terms[left] + self._terms[right])
        return np.vstack(terms), np.concatenate([s[s > threshold] for s in scores])


def are_allowed(terms: Ints, rules: TermRules) -> Mask:
    order = np.count_nonzero(terms, axis=1)
    caps = np.minimum(rules.degree_caps, rules.degree or _MAX_FEATURE_DEGREE)
    allowed = (terms <= caps).all(axis=1)
    allowed &= order <= (rules.max_interaction or _MAX_ORDER)
    allowed &= (order == 1) | ~terms[:, rules.directions != 0].any(axis=1)
    return allowed & (terms.sum(axis=1) <= (rules.degree or np.inf))
