"""Grow a set of terms for a table, and learn a penalty for each."""

from dataclasses import dataclass

import numpy as np

from skde._utils import Floats, Ints, Mask
from skde.chebyshev.selection._candidates import Screen, are_allowed, single_terms
from skde.chebyshev.selection._prior import Prior
from skde.chebyshev.selection._ridge import Selection, simplest_adequate
from skde.chebyshev.selection._rules import TermRules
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
        X, y, bases = data.X, data.y, data.bases
        self._data, self._y, self._rules = data, y, rules
        self._weights = data.weights / data.weights.mean()
        self._root = np.sqrt(self._weights)
        target = self._centre(y[None])[0]
        self._unit = np.sqrt(np.mean(target**2)) or 1.0
        self._target = target / self._unit
        self._noise = 0.3

        mapped = np.array([basis.map(x) for basis, x in zip(bases, X.T, strict=True)])
        variances = np.mean(self._centre(mapped) ** 2, axis=1)
        ranked = self._rank_features(mapped)
        self._curved = np.sort(ranked[:_MAX_CURVED_FEATURES])
        self._prior = Prior(variances, self._curved)
        self._screen = Screen(data, self._curved, rules)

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
            for rows in (self._centre(mapped), self._centre(mapped**2))
        )
        ranked = np.argsort(-strength, kind="stable")
        return ranked[self._rules.degree_caps[ranked] > 0]

    def _first_terms(self, ranked: Ints) -> tuple[Ints, Ints]:
        """Return the terms that always stay, and those to try beside them."""
        rules, n_rows = self._rules, len(self._y)
        if rules.degree is not None:
            return rules.main_effects(rules.degree), self._terms
        kept = np.sort(ranked[: min(max(n_rows, 1000), rules.max_terms * 3 // 4)])
        linear = single_terms(kept, 1, len(rules.degree_caps))
        if 3 * len(kept) > min(n_rows, _MAX_ADDED_TERMS, rules.max_terms):
            return linear, self._terms
        return linear, rules.main_effects(3)[len(linear) :]

    def _add(self, terms: Ints, variances: Floats) -> None:
        columns = self._centre(self._data.design(terms).T[1:])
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
        # A least noise keeps the Gram matrix positive definite. A least penalty
        # would too, but would flatten the prior when there are more terms than rows.
        least = 1e-13 * np.max(self._gram.diagonal() * self._variances)
        penalties = extra * max(self._noise, least) / self._variances
        inverse = _invert_triangle(
            np.linalg.cholesky(self._gram + np.diag(penalties)).T
        )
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
        """Run one round; the budget is reached in the last usual round but one."""
        first = min(4 * len(self._curved), self._budget / 4)
        share = min((round_number + 1) / (_USUAL_ROUNDS - 1), 1)
        size = round(first ** (1 - share) * self._budget**share)
        candidates, variances, evident = self._candidates()

        needed = self._needed(self._last)
        self._terms, self._columns = self._terms[needed], self._columns[needed]
        self._gram = self._gram[np.ix_(needed, needed)]
        self._variances = self._variances[needed]

        chosen: list[int] = []
        present = {term.tobytes() for term in self._terms}
        visible = variances * len(self._y) / 4 > _MIN_DETERMINED * self._noise
        # Single precision, so that rounding does not order equal variances.
        for index in np.argsort(-variances.astype(np.float32), kind="stable"):
            room = size + evident[index] * _ROOM_FOR_EVIDENT - len(present)
            if not visible[index] or len(present) >= self._rules.max_terms:
                break
            key = candidates[index].tobytes()
            if room > 0 and key not in (present if evident[index] else self._tried):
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
        found, scores = self._screen.find(
            parents, self._columns[strong], self._last.residuals, self._noise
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

    def _left_out_scores(self, fit: _Fit) -> Floats:
        columns, inverse = self._columns, fit.inverse_factor
        # Under the strongest caution, most terms add no leverage.
        if 2 * np.count_nonzero(active := fit.determined > 1e-7) < len(active):
            columns, inverse = columns[active], inverse[np.ix_(active, active)]
        whitened = inverse.T @ columns
        leverages = np.einsum("ij,ij->j", whitened, whitened)
        spare = np.maximum(1 - self._weights / len(self._y) - leverages, 1e-12)
        return (self._unit * fit.residuals / spare) ** 2 / len(self._y)

    def left_out_error(self) -> float:
        """Return the mean squared error on rows left out one at a time."""
        return float(self._left_out_scores(self._fit()).sum())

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
            is_harmful = simplest_adequate(np.array(scores), self._y, 1) > 0
            if caution == _LINEAR_ONLY or not is_harmful:
                fits.insert(0, self._fit(caution))
                scores.insert(0, self._left_out_scores(fits[0]))
        # Leaving it takes two standard errors, as the others learnt from these rows.
        margins = np.r_[2.0, np.ones(len(fits) - 1)]
        best = simplest_adequate(np.array(scores), self._y, margins)
        fit = fits[best]
        needed = self._needed(fit)
        penalties = fit.penalties[needed] / len(self._y)
        alpha = float(penalties.min())
        return Selection(
            self._terms[needed], penalties / alpha, alpha, scores[best].sum()
        )


def _invert_triangle(upper: Floats) -> Floats:
    """Invert by halves: less stable than ``inv``, but several times faster."""
    if len(upper) <= 32:
        return np.linalg.inv(upper)
    half = len(upper) // 2
    inverse = np.zeros_like(upper)
    inverse[:half, :half] = first = _invert_triangle(upper[:half, :half])
    inverse[half:, half:] = second = _invert_triangle(upper[half:, half:])
    inverse[:half, half:] = -first @ upper[:half, half:] @ second
    return inverse
