"""Grow a set of terms for a table, and learn a penalty for each."""

import numpy as np

from skde._utils import Floats, Ints, Mask
from skde.chebyshev.selection._candidates import neighbours, screen
from skde.chebyshev.selection._factors import Factors
from skde.chebyshev.selection._posterior import Posterior
from skde.chebyshev.selection._prior import Prior
from skde.chebyshev.selection._ridge import simplest_adequate
from skde.chebyshev.selection._rules import USUAL_TERMS, TermRules
from skde.chebyshev.selection._selection import Progress, Selection
from skde.chebyshev.selection._units import MAX_ROWS
from skde.chebyshev.selection._working import WorkingData

_USUAL_ROUNDS = 4
#: Rounds go on past the usual ones while each still removes much of the error.
_MAX_ROUNDS = 12
#: Places beyond the budget, for terms that the residuals call for.
_ROOM_FOR_EVIDENT = 30
#: A term is dropped when the data fix less than a share of its coefficient. Within
#: these limits, it is the share at which dropping all would cost so much of the loss.
_MIN_DETERMINED, _MAX_DROPPED, _NEGLIGIBLE = 0.01, 0.3, 2e-4
#: Factors by which the penalties of non-linear terms may be raised at the end.
_CAUTIONS = (1, 2, 6, 30, 300, 1e10)
#: A model is full if terms are waiting, and it needs this share of those that it has.
_CROWDED = 0.85
#: More terms can help only if fitting these takes up such a share of the rows.
_BUSY = 0.02
#: A full model is short of terms if further pairs could explain this much noise.
_CRAMPED = 0.3
#: A further round offers this many times the terms, and must gain this share.
_EXPANSION, _WORTHWHILE = 1.6, 0.003
#: With fewer rows than this for each term, it must gain more in proportion.
_ROWS_PER_TERM = 10


class Growth:
    """A Bayesian ridge regression whose terms are added round by round.

    Each round drops the terms that did nothing, adds those that the prior or the
    residuals favour, and learns the prior again. It may go on from an earlier model.
    """

    def __init__(
        self, data: WorkingData, rules: TermRules, start: Selection | None = None
    ) -> None:
        self._data, self._rules = data.pooled().by_unit(), rules
        earlier = None if start is None else start.progress
        self._factors = factors = Factors(self._data, rules, earlier and earlier.curved)
        self._fit = Posterior(self._data, len(data.y))
        self._prior = Prior(factors, self._fit.total, earlier and earlier.beliefs)
        self._n_rows = round(1 / float(self._data.weights @ self._data.weights))
        self._is_required = ~factors.is_mark & (factors.degree <= (rules.degree or 1))
        self._unexplained, self._has_waiting = 0.0, False
        self._widening = earlier.widening if earlier else 1.0

        terms = np.vstack(
            [factors.singles(self._is_required), factors.singles(self._common_marks())]
        )
        # Each class has to pay for every term.
        usual = USUAL_TERMS / np.cbrt(max(data.family.link.n_sums / 3, 1))
        room = min(int(usual), max(self._n_rows, 50))
        self._budget = min(len(terms) + room, rules.room)
        curves = factors.singles(~self._is_required & np.isin(factors.degree, [2, 3]))
        if 3 * len(rules.degree_caps) <= min(self._n_rows, USUAL_TERMS, rules.room):
            terms = np.vstack([terms, curves])
        w = np.pad(self._fit.w, [(0, 0), (0, len(terms))])
        self._variances = self._prior.variances(terms)
        if start is not None:
            terms, w = self._resume(start)
        self._tried = factors.keys(terms)
        self._place(terms, w)
        self._learn(4 if start is None else 1)

    def _common_marks(self) -> Mask:
        factors = self._factors
        ranks = _descending(factors.energy * factors.is_mark).argsort()
        return factors.is_mark & (ranks < self._rules.max_marks)

    def _resume(self, start: Selection) -> tuple[Ints, Floats]:
        assert start.weights is not None
        assert start.progress is not None
        terms, is_listed = self._factors.find(start.terms)
        self._variances = start.progress.variances[is_listed]
        self._fit.noise = start.progress.noise / self._n_rows
        return terms, start.weights[:, np.r_[True, is_listed]]

    def _place(self, terms: Ints, w: Floats) -> None:
        """Go on with these terms, from weights on their uncentred values."""
        self._terms = terms
        columns, self._means = self._factors.columns(terms)
        self._fit.place(columns, np.c_[w[:, 0] + w @ self._means, w[:, 1:]])

    def _weights(self, w: Floats, kept: Mask) -> Floats:
        """Return the weights of some terms, for their uncentred values."""
        w = w[:, np.r_[True, kept]]
        w[:, 0] -= w @ self._means[np.r_[True, kept]]
        return w

    def _learn(self, n_updates: int) -> None:
        fit = self._fit
        for _ in range(n_updates):
            fit.fit(self._variances)
            fit.measure_noise()
            self._variances = self._prior.update(
                self._terms, fit.squares, fit.determined
            )
        fit.measure_shared_noise()

    @property
    def _least_share(self) -> float:
        share = np.sqrt(_NEGLIGIBLE * self._n_rows / max(len(self._terms), USUAL_TERMS))
        return float(np.clip(share, _MIN_DETERMINED, _MAX_DROPPED))

    def _needed(self, determined: Floats) -> Mask:
        is_main = ~self._terms[:, 1:].any(axis=1)
        least = self._least_share * np.sqrt(len(self._fit.w))
        is_required = is_main & self._is_required[self._terms[:, 0]]
        return is_required | (determined >= min(least, determined.max()))

    def _grow(self, size: int) -> None:
        """Run one round, and end it with at most about so many terms."""
        needed = self._needed(self._fit.determined)
        terms, variances = self._terms[needed], self._variances[needed]
        found, expected, is_evident = self._candidates(terms, variances)
        has_place = (np.arange(len(found)) < size - len(terms)) | is_evident
        room = min(size + _ROOM_FOR_EVIDENT, self._rules.room) - len(terms)
        chosen = np.flatnonzero(has_place)[: max(room, 0)]
        self._has_waiting = len(chosen) < len(found)

        self._tried = np.r_[self._tried, self._factors.keys(found[chosen])]
        self._variances = np.r_[variances, expected[chosen]]
        w = np.pad(self._weights(self._fit.w, needed), [(0, 0), (0, len(chosen))])
        self._place(np.vstack([terms, found[chosen]]), w)
        self._learn(2)

    def _candidates(self, terms: Ints, variances: Floats) -> tuple[Ints, Floats, Mask]:
        """Return new terms, the best first, their variances, and the evident ones."""
        factors, fit = self._factors, self._fit
        terms = terms[_descending(variances * factors.energies(terms) / fit.total)]
        pulls = self._data.weights * fit.descent.pulls
        # Standard errors allow for uneven noise, and for groups that share theirs.
        spread = fit.inflation * (pulls**2 + fit.noise * fit.descent.bends) / 2
        evident, scores, self._unexplained = screen(factors, terms, pulls, spread)
        likely = neighbours(factors, terms)

        found = np.vstack([evident, likely])
        is_evident, keys = np.arange(len(found)) < len(evident), factors.keys(found)
        precisions = fit.precision * factors.energies(found) + 1e-300
        odds = np.r_[scores, self._prior.variances(likely) * precisions[~is_evident]]
        is_new = ~np.isin(keys, factors.keys(terms)) & (odds > self._least_share)
        order = np.flatnonzero(is_new & (is_evident | ~np.isin(keys, self._tried)))
        order = order[_descending(odds[order])]
        order = order[np.sort(np.unique(keys[order], return_index=True)[1])]
        # The prior can learn what interactions are worth only if some get a place.
        places, is_joint = np.arange(len(order)), found[order, 1:].any(axis=1)
        places[is_joint] = np.minimum(
            places[is_joint], 2 * np.arange(is_joint.sum()) + 1
        )
        order = order[np.argsort(places, kind="stable")]
        return found[order], (odds / precisions)[order], is_evident[order]

    def _usual_round(self, number: int) -> None:
        """Run a round; the budget is reached in the last usual round but one."""
        n_marks = np.count_nonzero(self._common_marks())
        first = n_marks + min(
            4 * len(self._factors.curved), (self._budget - n_marks) / 4
        )
        share = min((number + 1) / (_USUAL_ROUNDS - 1), 1)
        self._grow(round(first ** (1 - share) * self._budget**share))

    def sketch(self) -> tuple[Floats, Floats]:
        """Run one round. Return the rows' weights, and their losses when left out."""
        self._usual_round(0)
        return self._data.weights, self._fit.try_out(self._variances)

    def complete(self) -> Selection:
        """Grow within the usual budget."""
        for number in range(_MAX_ROUNDS):
            noise = self._fit.noise
            self._usual_round(number)
            if number + 1 >= _USUAL_ROUNDS and self._fit.noise > 0.7 * noise:
                break
        return self._conclude()

    def extend(self) -> Selection:
        """Grow for as long as more terms are worth their time."""
        for _ in range(_MAX_ROUNDS):
            risk = self._fit.risk
            size = _EXPANSION * np.count_nonzero(self._needed(self._fit.determined))
            self._grow(round(size) + _ROOM_FOR_EVIDENT)
            needed = _WORTHWHILE * max(
                1, _ROWS_PER_TERM * len(self._terms) / self._n_rows
            )
            if (
                len(self._terms) >= self._rules.room
                or self._fit.risk > (1 - needed) * risk
            ):
                break
        return self._conclude()

    def _conclude(self) -> Selection:
        """Return the most cautious model that predicts well enough.

        The marginal likelihood assumes even, Gaussian noise. Where a few rows
        dominate, it bends the model to them, and leave-one-out shows that.
        """
        fit, is_linear = self._fit, self._factors.sizes(self._terms) == 1
        if len(self._terms) >= self._rules.room:
            # This looks at the residuals that the last round left.
            self._candidates(self._terms, self._variances)
        if len(self._data.y) > 2 * MAX_ROWS:
            # No few rows dominate so many, and leaving each out would take long.
            fit.fit(self._widening * self._variances)
            return self._selection()
        self._widening = fit.widening(self._variances)
        widest = self._widening * self._variances
        models: list[Selection] = []
        losses: list[Floats] = []
        for caution in _CAUTIONS:
            # Once more caution has clearly done harm, only the linear model is left.
            is_harmful = bool(losses) and simplest_adequate(self._data, losses, 1) > 0
            if not is_harmful or caution == _CAUTIONS[-1]:
                losses.insert(0, fit.try_out(widest / np.where(is_linear, 1, caution)))
                models.insert(0, self._selection())
        # Leaving it takes two standard errors, as the others learnt from these rows.
        margins = np.r_[2.0, np.ones(len(models) - 1)]
        return models[simplest_adequate(self._data, losses, margins)]

    def _selection(self) -> Selection:
        fit = self._fit
        needed = self._needed(fit.determined)
        penalties = fit.penalties[needed] / self._data.unit
        alpha = float(penalties.min())
        is_full = self._has_waiting and needed.mean() > _CROWDED
        is_at_limit = is_full and len(needed) >= self._rules.room
        return Selection(
            self._factors.spelt_out(self._terms[needed]),
            penalties / alpha,
            alpha,
            is_full=bool(is_full and fit.determined.sum() > _BUSY * self._n_rows),
            is_cramped=bool(is_at_limit and self._unexplained > _CRAMPED),
            weights=self._weights(fit.w, needed),
            progress=Progress(
                self._variances[needed],
                fit.noise * self._n_rows,
                self._factors.curved,
                self._prior.beliefs,
                self._widening,
            ),
        )


def _descending(values: Floats) -> Ints:
    """Sort in single precision, so that rounding does not order equal values."""
    return np.argsort(-values.clip(0, 1e38).astype(np.float32), kind="stable")
