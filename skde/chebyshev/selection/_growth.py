"""Grow a set of terms for a table, and learn a penalty for each."""

from dataclasses import dataclass

import numpy as np

from skde._utils import Floats, Ints, Mask
from skde._weights import inverse_root
from skde.chebyshev.selection._candidates import Screen, are_allowed, single_terms
from skde.chebyshev.selection._prior import Prior
from skde.chebyshev.selection._ridge import Selection, left_out, simplest_adequate
from skde.chebyshev.selection._rules import DEGREE_TYPE, TermRules
from skde.chebyshev.selection._working import WorkingData

_USUAL_ROUNDS = 5
#: Rounds go on past the usual ones while each still removes much of the noise.
_MAX_ROUNDS = 12
_MAX_ADDED_TERMS = 450
#: Places beyond the budget, for terms that the residuals call for.
_ROOM_FOR_EVIDENT = 30
_MAX_CURVED_FEATURES = 200
_MAX_CANDIDATES = 4000
#: A term is dropped when the data fix less than this share of its coefficient.
_MIN_DETERMINED = 0.03
#: Factors by which the penalties of non-linear terms may be raised at the end.
_CAUTIONS = (1, 2, 6, 30, 300)
_LINEAR_ONLY = 1e10
#: A full model is short of terms if further pairs could explain this much noise.
_CRAMPED = 0.3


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

    Each round drops the terms that did nothing, adds those that the prior or the
    residuals favour, and learns the prior again.
    """

    def __init__(self, data: WorkingData, rules: TermRules) -> None:
        data = data.pooled()
        X, y = data.X, data.y
        self._data, self._y, self._rules = data, y, rules
        self._weights = data.weights / data.weights.mean()
        self._root = np.sqrt(self._weights)
        target = self._centre(y[None])[0]
        self._unit = np.sqrt(np.mean(target**2)) or 1.0
        self._target = target / self._unit
        # The noise that terms are weighed against, and the part that a group shares.
        self._noise = 0.3 * np.mean(self._weights**2)
        self._shared_noise = 0.3 * (data.n_units < len(y))
        self._n_rows = round(len(y) / np.mean(self._weights**2))

        mapped = data.bases.map(X)
        variances = np.mean(self._centre(mapped) ** 2, axis=1)
        ranked = self._rank_features(mapped)
        self._curved = np.sort(ranked[:_MAX_CURVED_FEATURES])
        self._prior = Prior(variances, self._curved)
        self._screen = Screen(data, self._curved, rules)

        self._terms: Ints = np.empty((0, X.shape[1]), dtype=DEGREE_TYPE)
        self._columns, self._gram = np.empty((0, len(y))), np.empty((0, 0))
        self._variances: Floats = np.empty(0)
        self._clustering: Floats = np.empty(0)
        self._tried: set[bytes] = set()
        required, first = self._first_terms()
        self._n_required = len(required)
        room = min(_MAX_ADDED_TERMS, max(self._n_rows, 50))
        self._budget = min(len(required) + room, rules.max_terms)
        first = np.vstack([required, first])
        self._add(first, self._prior.variances(first))
        self._learn(4)

    def _centre(self, rows: Floats) -> Floats:
        centred = rows - (rows @ self._weights / len(self._y))[:, None]
        centred *= self._root
        return centred

    def _rank_features(self, mapped: Floats) -> Ints:
        """Order the features by their linear and quadratic correlations."""
        strength = sum(
            (rows @ self._target) ** 2 / (np.vecdot(rows, rows) + 1e-12)
            for rows in (self._centre(mapped), self._centre(mapped**2))
        )
        return np.argsort(-strength, kind="stable")

    def _first_terms(self) -> tuple[Ints, Ints]:
        """Return the terms that always stay, and those to try beside them."""
        rules = self._rules
        required = rules.main_effects(rules.degree or 1)
        room = min(self._n_rows, _MAX_ADDED_TERMS, rules.max_terms)
        if rules.degree is not None or 3 * len(required) > room:
            return required, self._terms
        return required, rules.main_effects(3)[len(required) :]

    def _add(self, terms: Ints, variances: Floats) -> None:
        columns = self._centre(self._data.design(terms).T[1:])
        cross = self._columns @ columns.T
        self._gram = np.block([[self._gram, cross], [cross.T, columns @ columns.T]])
        self._columns = np.vstack([self._columns, columns])
        self._terms = np.vstack([self._terms, terms])
        self._variances = np.r_[self._variances, variances]
        self._clustering = np.r_[self._clustering, self._measure_clustering(columns)]
        self._tried.update(term.tobytes() for term in terms)

    def _measure_clustering(self, columns: Floats) -> Floats:
        """Return how much of a group's shared noise adds up in each term's fit."""
        if not self._data.is_grouped:
            return np.zeros(len(columns))
        pulls = columns * self._root
        excess = np.sum((self._data.membership @ pulls.T) ** 2, axis=0)
        excess -= np.vecdot(pulls, pulls)
        return np.maximum(excess, 0) / (np.vecdot(columns, columns) + 1e-300)

    def _needed(self, fit: _Fit) -> Mask:
        needed = fit.determined > _MIN_DETERMINED
        needed[: self._n_required] = True
        return needed

    def _fit(self, caution: float = 1) -> _Fit:
        extra = np.where(self._terms.sum(axis=1) > 1, caution, 1)
        # A least noise keeps the Gram matrix positive definite. A least penalty
        # would too, but would flatten the prior when there are more terms than rows.
        least = 1e-13 * np.max(self._gram.diagonal() * self._variances)
        noise = max(self._noise, least) + self._shared_noise * self._clustering
        penalties = extra * noise / self._variances
        inverse = inverse_root(self._gram + np.diag(penalties))
        coef = inverse @ (self._columns @ self._target @ inverse)
        determined = np.maximum(1 - penalties * np.vecdot(inverse, inverse), 1e-12)
        residuals = self._target - coef @ self._columns
        return _Fit(penalties, inverse, coef, determined, residuals)

    def _learn(self, n_updates: int) -> None:
        for _ in range(n_updates):
            self._last = fit = self._fit()
            self._noise = self._measure_noise(fit)
            self._variances = self._prior.update(self._terms, fit.coef, fit.determined)
        if self._data.is_grouped:
            self._shared_noise = self._measure_shared_noise(self._last)

    def _measure_noise(self, fit: _Fit) -> float:
        """Return the variance of a weighted sum of the errors, per unit of weight.

        That is right both for weights that follow precision and for any others.
        """
        weights, used = self._weights, 1 + fit.determined.sum()
        if used > len(weights) - 1e-3:
            # The fit meets every row already. Less noise would only blur its leverages.
            return self._noise * 1e-3 / max(len(weights) - used, 1e-6)
        # A row's leverage has odds in proportion to its weight.
        odds = used / (len(weights) - used)
        for _ in range(20 if np.ptp(weights) else 0):
            odds = used / np.sum(weights / (1 + odds * weights))
        return float(np.mean(weights * fit.residuals**2 * (1 + odds * weights))) + 1e-28

    def _measure_shared_noise(self, fit: _Fit) -> float:
        """Return the covariance of the errors of two rows in one group."""

        def over_pairs(a: Floats, b: Floats) -> float:
            totals = self._data.membership @ np.c_[a, b]
            return float(totals[:, 0] @ totals[:, 1] - a @ b)

        seen, unseen = self._root * fit.residuals, self._weights * self._left_out(fit)
        n_pairs = over_pairs(self._weights, self._weights)
        return max(over_pairs(seen, unseen / self._unit), 0) / max(n_pairs, 1e-9)

    def grow(self, round_number: int) -> None:
        """Run one round; the budget is reached in the last usual round but one."""
        first = min(4 * len(self._curved), self._budget / 4)
        share = min((round_number + 1) / (_USUAL_ROUNDS - 1), 1)
        size = round(first ** (1 - share) * self._budget**share)
        candidates, variances, evident = self._candidates()

        needed = self._needed(self._last)
        self._terms, self._columns = self._terms[needed], self._columns[needed]
        self._gram = self._gram[np.ix_(needed, needed)]
        self._variances = self._variances[needed]
        self._clustering = self._clustering[needed]

        chosen: list[int] = []
        present = {term.tobytes() for term in self._terms}
        visible = variances * len(self._y) / 4 > _MIN_DETERMINED * self._noise
        # Single precision, so that rounding does not order equal variances.
        order = np.argsort(-variances.astype(np.float32), kind="stable")
        order = order[visible[order]]
        for index, is_evident in zip(
            order.tolist(), evident[order].tolist(), strict=True
        ):
            room = size + is_evident * _ROOM_FOR_EVIDENT
            if len(present) >= min(room, self._rules.max_terms):
                continue
            key = candidates[index].tobytes()
            if key not in (present if is_evident else self._tried):
                self._tried.add(key)
                present.add(key)
                chosen.append(index)
        self._add(candidates[chosen], variances[chosen])
        self._learn(2)

    def _candidates(self) -> tuple[Ints, Floats, Mask]:
        """Return new terms, their likely variances, and which of them are evident."""
        order = np.argsort(-self._variances.astype(np.float32), kind="stable")
        strong = order[: _MAX_CANDIDATES // len(self._curved)]
        parents = self._terms[strong]
        inflation = 1 + self._shared_noise * np.median(self._clustering) / self._noise
        found, scores = self._screen.find(
            parents, self._columns[strong], self._last.residuals, self._noise, inflation
        )
        # The prior speaks for one more degree, and passes on some of a parent's luck.
        steps = single_terms(self._curved, 1, parents.shape[1])
        likely = (parents[:, None] + steps).reshape(-1, parents.shape[1])
        luck = np.sqrt(self._variances[strong] / self._prior.variances(parents))
        terms = np.vstack([found, likely])
        variances = np.r_[
            4 * scores * self._noise / len(self._y),
            self._prior.variances(likely) * luck.repeat(len(steps)),
        ]
        allowed = np.flatnonzero(are_allowed(terms, self._rules))
        return terms[allowed], variances[allowed], allowed < len(found)

    def _left_out(self, fit: _Fit) -> Floats:
        columns, inverse = self._columns, fit.inverse_factor
        # Under the strongest caution, most terms add no leverage.
        if 2 * np.count_nonzero(active := fit.determined > 1e-7) < len(active):
            columns, inverse = columns[active], inverse[np.ix_(active, active)]
        whitened = np.ones((len(columns) + 1, len(self._y)))
        np.matmul(inverse.T, columns, out=whitened[1:])
        whitened[1:] *= np.sqrt(len(self._y)) / self._root
        residuals = self._unit * fit.residuals / self._root
        return left_out(self._data, whitened.T, residuals)

    def left_out_error(self) -> float:
        """Return the mean squared error on units left out one at a time."""
        return float(self._data.weights @ self._left_out(self._fit()) ** 2)

    def complete(self) -> Selection:
        """Grow, and return the most cautious model that predicts well enough.

        The marginal likelihood assumes even, Gaussian noise. Where a few rows
        dominate, it bends the model to them, and leave-one-out shows that.
        """
        for round_number in range(_MAX_ROUNDS):
            noise = self._noise
            self.grow(round_number)
            if round_number + 1 >= _USUAL_ROUNDS and self._noise > 0.7 * noise:
                break
        fits: list[_Fit] = []
        scores: list[Floats] = []
        for caution in (*_CAUTIONS, _LINEAR_ONLY):
            # Once more caution has clearly done harm, only the linear model is left.
            is_harmful = bool(scores) and simplest_adequate(self._data, scores, 1) > 0
            if caution == _LINEAR_ONLY or not is_harmful:
                fits.insert(0, self._fit(caution))
                scores.insert(0, self._left_out(fits[0]))
        # Leaving it takes two standard errors, as the others learnt from these rows.
        margins = np.r_[2.0, np.ones(len(fits) - 1)]
        best = simplest_adequate(self._data, scores, margins)
        fit = fits[best]
        needed = self._needed(fit)
        penalties = fit.penalties[needed] / len(self._y)
        alpha = float(penalties.min())
        is_full = needed.sum() >= self._budget > _MAX_ADDED_TERMS
        is_cramped = bool(is_full and self._screen.unexplained > _CRAMPED)
        return Selection(self._terms[needed], penalties / alpha, alpha, is_cramped)
