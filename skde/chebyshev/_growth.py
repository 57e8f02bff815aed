"""Grow a set of terms for a table, and learn a penalty for each."""

from dataclasses import dataclass

import numpy as np

from skde._utils import Floats, Ints, Mask
from skde._weights import invert_triangle
from skde.chebyshev._basis import Basis
from skde.chebyshev._prior import Prior
from skde.chebyshev._ridge import Choice, first_adequate
from skde.chebyshev._terms import TermRules

N_ROUNDS = 5
_MAX_ADDED_TERMS = 450
_MAX_FEATURE_DEGREE = 12
_MAX_ORDER = 4
_MAX_CURVED_FEATURES = 200
_MAX_CANDIDATES = 4000
#: A term is dropped when the data fix less than this share of its coefficient.
_MIN_DETERMINED = 0.03
#: Extra penalties on non-linear terms, tried last, from the strongest.
_CAUTIONS = (1e10, 300, 30, 6, 2, 1)
#: Standard errors by which each may trail the best. The first is a linear model,
#: and leaving it takes more, as the others' penalties were learnt on the same rows.
_MARGINS = np.array([2.0, 1, 1, 1, 1, 1])


@dataclass
class _Fit:
    """A ridge fit to the standardised target."""

    penalties: Floats
    inverse_factor: Floats
    coef: Floats
    determined: Floats
    residuals: Floats


class Growth:
    """A Bayesian ridge regression whose terms are added round by round.

    Each round raises one degree of the strongest terms, keeps the results that the
    prior or the residuals favour, and learns the prior again.
    """

    def __init__(
        self, X: Floats, y: Floats, weights: Floats, basis: Basis, rules: TermRules
    ) -> None:
        self._X, self._y, self._basis, self._rules = X, y, basis, rules
        self._weights = weights / weights.mean()
        self._root = np.sqrt(self._weights)
        target = self._centre(y[None])[0]
        self._unit = np.sqrt(np.mean(target**2)) or 1.0
        self._target = target / self._unit
        self._noise = 0.3

        mapped = basis.map(X)
        self._features = self._centre(mapped)
        variances = np.mean(self._features**2, axis=1)
        ranked = self._rank_features(mapped)
        self._curved = np.sort(ranked[:_MAX_CURVED_FEATURES])
        self._prior = Prior(variances, self._curved)

        self._terms = np.empty((0, X.shape[1]), dtype=np.intp)
        self._columns, self._gram = np.empty((0, len(y))), np.empty((0, 0))
        self._variances: Floats = np.empty(0)
        self._tried: set[bytes] = set()
        required, first = self._first_terms(ranked)
        self._n_required = len(required)
        self._budget = min(
            len(required) + min(_MAX_ADDED_TERMS, max(len(y), 50)), rules.max_terms
        )
        first = np.vstack([required, first])
        self._add(first, self._prior.variances(first))
        self._learn(4)

    def _centre(self, rows: Floats) -> Floats:
        centred = rows - (rows @ self._weights / len(self._y))[:, None]
        centred *= self._root
        return centred

    def _rank_features(self, mapped: Floats) -> Ints:
        """Order the varying features by their linear and quadratic correlations."""
        strength = sum(
            (rows @ self._target) ** 2 / (np.vecdot(rows, rows) + 1e-12)
            for rows in (self._features, self._centre(mapped**2))
        )
        ranked = np.argsort(-strength, kind="stable")
        return ranked[self._rules.degree_caps[ranked] > 0]

    def _first_terms(self, ranked: Ints) -> tuple[Ints, Ints]:
        """Return the terms that always stay, and those to try beside them."""
        rules, n_rows = self._rules, len(self._y)
        if rules.degree is not None:
            return rules.main_effects(rules.degree), self._terms
        kept = np.sort(ranked[: min(max(n_rows, 1000), rules.max_terms * 3 // 4)])
        linear = np.zeros((len(kept), len(rules.degree_caps)), dtype=np.intp)
        linear[np.arange(len(kept)), kept] = 1
        if 3 * len(kept) > min(n_rows, _MAX_ADDED_TERMS, rules.max_terms):
            return linear, self._terms
        return linear, rules.main_effects(3)[len(linear) :]

    def _add(self, terms: Ints, variances: Floats) -> None:
        columns = self._centre(self._basis.columns(self._X, terms).T)
        cross = self._columns @ columns.T
        self._gram = np.block([[self._gram, cross], [cross.T, columns @ columns.T]])
        self._columns = np.vstack([self._columns, columns])
        self._terms = np.vstack([self._terms, terms])
        self._variances = np.r_[self._variances, variances]
        self._tried.update(term.tobytes() for term in terms)

    def _needed(self, fit: _Fit) -> Mask:
        needed = fit.determined > _MIN_DETERMINED
        needed[: self._n_required] = True
        return needed

    def _fit(self, caution: float = 1) -> _Fit:
        extra = np.where(self._terms.sum(axis=1) > 1, caution, 1)
        # The floor keeps the Gram matrix positive definite when there is no noise.
        floor = 1e-12 * np.maximum(self._gram.diagonal(), 1e-6 * len(self._y))
        penalties = np.maximum(extra * self._noise / self._variances, floor)
        inverse = invert_triangle(np.linalg.cholesky(self._gram + np.diag(penalties)).T)
        coef = inverse @ (self._columns @ self._target @ inverse)
        determined = np.maximum(1 - penalties * np.vecdot(inverse, inverse), 1e-12)
        residuals = self._target - coef @ self._columns
        return _Fit(penalties, inverse, coef, determined, residuals)

    def _learn(self, n_updates: int) -> None:
        for _ in range(n_updates):
            self._last = fit = self._fit()
            freedom = max(len(self._y) - 1 - fit.determined.sum(), 1e-3)
            self._noise = float(fit.residuals @ fit.residuals) / freedom + 1e-28
            self._variances = self._prior.update(self._terms, fit.coef, fit.determined)

    def grow(self, round_number: int) -> None:
        """Run one round; the budget is reached in the last but one."""
        first = min(4 * len(self._curved), self._budget / 4)
        share = min((round_number + 1) / (N_ROUNDS - 1), 1)
        size = round(first ** (1 - share) * self._budget**share)
        candidates, variances = self._candidates()

        needed = self._needed(self._last)
        self._terms, self._columns = self._terms[needed], self._columns[needed]
        self._gram = self._gram[np.ix_(needed, needed)]
        self._variances = self._variances[needed]

        chosen: list[int] = []
        visible = variances * len(self._y) / 4 > _MIN_DETERMINED * self._noise
        for index in np.argsort(-variances.astype(np.float32), kind="stable"):
            if len(chosen) + len(self._terms) >= size or not visible[index]:
                break
            if (key := candidates[index].tobytes()) not in self._tried:
                self._tried.add(key)
                chosen.append(index)
        self._add(candidates[chosen], variances[chosen])
        self._learn(2)

    def _candidates(self) -> tuple[Ints, Floats]:
        """Return strong terms with one degree raised, and their likely variances."""
        rules, curved, residuals = self._rules, self._curved, self._last.residuals
        order = np.argsort(-self._variances.astype(np.float32), kind="stable")
        parents = order[: _MAX_CANDIDATES // len(curved)]
        terms = self._terms[parents].repeat(len(curved), axis=0)
        terms[np.arange(len(terms)), np.tile(curved, len(parents))] += 1

        # Squared z-scores of the residuals against parent times feature, with
        # standard errors that allow for uneven noise.
        columns, features = self._columns[parents], self._features[curved] / self._root
        spread = columns**2 @ (features**2 * (residuals**2 + self._noise) / 2).T
        z_squared = (
            (columns @ (features * residuals).T) ** 2 / (spread + 1e-300)
        ).ravel()

        own_share = self._variances[parents] / self._prior.variances(
            self._terms[parents]
        )
        variances = self._prior.variances(terms) * np.sqrt(own_share).repeat(
            len(curved)
        )
        # Only evidence that no candidate would show by chance overrides the prior.
        evident = z_squared > 2 * np.log(len(terms)) + 4
        observed = 4 * z_squared * self._noise / len(self._y)
        variances = np.maximum(variances, evident * observed)

        order = np.count_nonzero(terms, axis=1)
        allowed = (terms <= rules.degree_caps).all(axis=1)
        allowed &= order <= (rules.max_interaction or _MAX_ORDER)
        allowed &= (order == 1) | ~terms[:, ~rules.interacts].any(axis=1)
        if rules.degree is None:
            allowed &= terms.max(axis=1) <= _MAX_FEATURE_DEGREE
        else:
            allowed &= terms.sum(axis=1) <= rules.degree
        return terms[allowed], variances[allowed]

    def _left_out_errors(self, fit: _Fit) -> Floats:
        whitened = fit.inverse_factor.T @ self._columns
        leverages = np.einsum("ij,ij->j", whitened, whitened)
        spare = np.maximum(1 - self._weights / len(self._y) - leverages, 1e-12)
        return self._unit * fit.residuals / spare / self._root

    def errors(self) -> Floats:
        """Return each row's residual in a fit that leaves it out."""
        return self._left_out_errors(self._fit())

    def choice(self) -> Choice:
        """Return the most cautious model that predicts left-out rows well enough.

        The marginal likelihood assumes even, Gaussian noise. Where a few rows
        dominate, it bends the model to them, and leave-one-out shows that.
        """
        fits = [self._fit(caution) for caution in _CAUTIONS]
        errors = np.array([self._left_out_errors(fit) for fit in fits])
        best = first_adequate(errors, self._y, self._weights, _MARGINS)
        needed = self._needed(fits[best])
        penalties = fits[best].penalties[needed] / len(self._y)
        alpha = float(penalties.min())
        return Choice(self._terms[needed], penalties / alpha, alpha, errors[best])
