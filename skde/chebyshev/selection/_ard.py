"""Grow a table's terms by automatic relevance determination (ARD; MacKay, 1994)."""

from typing import NamedTuple

import numpy as np

from skde._utils import Floats, Ints, Mask
from skde.chebyshev.selection._candidate import Candidate
from skde.chebyshev.selection._empirical_bayes import EmpiricalBayes
from skde.chebyshev.selection._factors import Factors
from skde.chebyshev.selection._prior import Hyperparameters, Prior
from skde.chebyshev.selection._proposals import neighbours, screen
from skde.chebyshev.selection._rules import USUAL_TERMS, TermRules
from skde.chebyshev.selection._units import MAX_ROWS
from skde.chebyshev.selection._working import WorkingData

_USUAL_ROUNDS, _MAX_ROUNDS = 4, 12
#: Places beyond the budget, for terms that pass the score test.
_ROOM_FOR_SIGNIFICANT = 30
#: A term of fewer effective degrees of freedom is dropped.
_LEAST_EDF = 0.02
#: On many rows, terms that together gain this share of the loss are not worth the time.
_NEGLIGIBLE = 2e-4
#: A further round offers this many times the terms, and must gain this share.
_EXPANSION, _WORTHWHILE = 1.6, 0.003


class State(NamedTuple):
    """What ARD has learnt, and needs in order to go on."""

    #: Each term's prior variance, and the dispersion of one row.
    variances: Floats
    dispersion: float
    curved: Ints
    hyperparameters: Hyperparameters
    #: Whether the budget turned terms away; and whether the last limit did, at a cost.
    is_full: bool
    is_at_limit: bool


class ARD:
    """A Bayesian ridge regression whose terms are added round by round.

    Each round drops the terms that did nothing, adds those that the prior or the
    residuals favour, and learns the prior again. It may go on from an earlier model.
    """

    def __init__(
        self, data: WorkingData, rules: TermRules, start: Candidate | None = None
    ) -> None:
        self._data, self._rules = data.pooled().by_unit(), rules
        earlier = start.state if start else None
        self._factors = factors = Factors(self._data, rules, earlier and earlier.curved)
        self._fit = fit = EmpiricalBayes(self._data, len(data.y))
        self._prior = Prior(factors, fit.total, earlier and earlier.hyperparameters)
        self._n_rows = round(self._data.n_effective_rows)
        is_low = factors.degree <= rules.required_degrees[factors.feature]
        self._is_required = ~factors.is_indicator & is_low
        self._unexplained, self._has_waiting = 0.0, False

        is_level = factors.is_indicator & factors.may_stand_alone
        ranks = _descending(factors.variance * is_level).argsort()
        common = factors.singles(is_level & (ranks < rules.max_indicators))
        terms = np.vstack([factors.singles(self._is_required), common])
        # Each class has to pay for every term.
        usual = USUAL_TERMS / np.cbrt(max(data.family.link.n_predictors / 3, 1))
        room = min(int(usual), max(self._n_rows, 50))
        self._budget = min(len(terms) + room, rules.room)
        n_curves = min(4 * len(factors.curved), (self._budget - len(common)) / 4)
        self._first_budget = len(common) + n_curves
        if 3 * len(rules.degree_caps) <= min(self._n_rows, USUAL_TERMS, rules.room):
            curves = ~self._is_required & np.isin(factors.degree, [2, 3])
            terms = np.vstack([terms, factors.singles(curves)])
        coef = np.pad(fit.intercepts, [(0, 0), (0, len(terms))])
        variances = self._prior.variances(terms)
        if start and earlier and start.start is not None:
            terms, is_listed = factors.find(start.terms)
            coef = start.start[:, np.r_[True, is_listed]]
            variances = earlier.variances[is_listed]
            fit.dispersion = earlier.dispersion / self._n_rows
        self._learn(terms, coef, variances, 1 if start else 4)

    def _learn(
        self, terms: Ints, coef: Floats, variances: Floats, n_updates: int
    ) -> None:
        """Go on with these terms, from coefficients of their uncentred values."""
        self._terms, (design, self._means) = terms, self._factors.design(terms)
        self._fit.place(design, np.c_[coef[:, 0] + coef @ self._means, coef[:, 1:]])
        self._fit.learn(variances, self._prior.updater(terms), n_updates)

    def _coef(self, kept: Mask) -> Floats:
        """Return the coefficients of some terms, for their uncentred values."""
        coef = self._fit.glm.coef[:, np.r_[True, kept]]
        coef[:, 0] -= coef @ self._means[np.r_[True, kept]]
        return coef

    @property
    def _least_edf(self) -> float:
        if self._n_rows <= 2 * MAX_ROWS:
            return _LEAST_EDF
        share = _NEGLIGIBLE * self._n_rows / max(len(self._terms), USUAL_TERMS)
        return float(np.sqrt(share))

    def _needed(self) -> Mask:
        is_main, edf = ~self._terms[:, 1:].any(axis=1), self._fit.edf
        least = self._least_edf * np.sqrt(len(self._fit.intercepts))
        is_required = is_main & self._is_required[self._terms[:, 0]]
        return is_required | (edf >= min(least, edf.max()))

    def _grow(self, size: int) -> None:
        """Run one round, and end it with at most about so many terms."""
        self._fit.cap_large_claims()
        needed = self._needed()
        terms, variances = self._terms[needed], self._fit.variances[needed]
        found, expected, is_significant = self._propose(terms, variances)
        has_place = (np.arange(len(found)) < size - len(terms)) | is_significant
        room = min(size + _ROOM_FOR_SIGNIFICANT, self._rules.room) - len(terms)
        chosen = np.flatnonzero(has_place)[: max(room, 0)]
        self._has_waiting = len(chosen) < len(found)
        coef = np.pad(self._coef(needed), [(0, 0), (0, len(chosen))])
        terms = np.vstack([terms, found[chosen]])
        self._learn(terms, coef, np.r_[variances, expected[chosen]], 2)

    def _propose(self, terms: Ints, variances: Floats) -> tuple[Ints, Floats, Mask]:
        """Return new terms, best first, their variances, and which are significant."""
        factors, fit = self._factors, self._fit
        terms = terms[_descending(variances * factors.variances(terms) / fit.total)]
        scores = self._data.weights * fit.glm.score
        # Standard errors allow for uneven noise, and for groups that share theirs.
        spread = scores**2 + fit.dispersion * fit.glm.hessian_weights
        spread *= fit.design_effect / 2
        tested, statistics, self._unexplained = screen(factors, terms, scores, spread)
        likely = neighbours(factors, terms)

        found = np.vstack([tested, likely])
        is_tested, keys = np.arange(len(found)) < len(tested), factors.keys(found)
        precisions = fit.precision * factors.variances(found) + 1e-300
        odds = np.r_[statistics, self._prior.variances(likely) * precisions[~is_tested]]
        is_new = ~np.isin(keys, factors.keys(terms)) & (odds > self._least_edf)
        is_new &= factors.may_stand_alone[found[:, 0]] | found[:, 1:].any(axis=1)
        order = np.flatnonzero(is_new)
        order = order[_descending(odds[order])]
        order = order[np.sort(np.unique(keys[order], return_index=True)[1])]
        # The prior can learn what interactions are worth only if some get a place.
        ranks, is_joint = np.arange(len(order)), found[order, 1:].any(axis=1)
        ranks[is_joint] = np.minimum(ranks[is_joint], 2 * np.arange(is_joint.sum()) + 1)
        order = order[np.argsort(ranks, kind="stable")]
        return found[order], (odds / precisions)[order], is_tested[order]

    def _usual_round(self, number: int) -> None:
        """Run a round; the budget is reached in the last usual round but one."""
        share = min((number + 1) / (_USUAL_ROUNDS - 1), 1)
        self._grow(round(self._first_budget ** (1 - share) * self._budget**share))

    def pilot(self) -> Candidate:
        """Return the small model of one round, by which to compare settings.

        It is judged by the roots of its losses, so that a few wild rows do not decide.
        """
        self._usual_round(0)
        losses = self._fit.held_out_losses(self._fit.variances)
        return self._candidate("pilot").knowing(losses=np.sqrt(np.abs(losses)))

    def complete(self) -> Candidate:
        """Grow within the usual budget."""
        for number in range(_USUAL_ROUNDS):
            self._usual_round(number)
        return self._conclude()

    def extend(self) -> Candidate:
        """Grow for as long as more terms lower the AIC by enough."""
        for _ in range(_MAX_ROUNDS):
            before = self._fit.aic
            size = _EXPANSION * np.count_nonzero(self._needed())
            self._grow(round(size))
            # With few rows for each term, the gain is more likely to be luck.
            needed = _WORTHWHILE * max(1, 10 * len(self._terms) / self._n_rows)
            is_slight = self._fit.aic > (1 - needed) * before
            if is_slight or len(self._terms) >= self._rules.room:
                break
        return self._conclude()

    def _conclude(self) -> Candidate:
        fit, variances = self._fit, self._fit.variances
        if len(self._terms) >= self._rules.room:
            # This looks at the residuals that the last round left.
            self._propose(self._terms, variances)
        fit.fit(variances)
        return self._candidate("ARD")

    def _candidate(self, name: str) -> Candidate:
        fit, needed = self._fit, self._needed()
        penalties = fit.penalties[needed] / self._data.information
        alpha, terms = float(penalties.min()), self._factors.terms(self._terms[needed])
        is_full = self._has_waiting and needed.mean() > 0.85
        state = State(
            fit.variances[needed],
            fit.dispersion * self._n_rows,
            self._factors.curved,
            self._prior.hyperparameters,
            is_full and fit.edf.sum() > 0.02 * self._n_rows,
            is_full and len(needed) >= self._rules.room and self._unexplained > 0.3,
        )
        coef = self._coef(needed)
        return Candidate(name, self._data, terms, penalties / alpha, alpha, coef, state)


def _descending(values: Floats) -> Ints:
    """Sort in single precision, so that rounding does not order equal values."""
    return np.argsort(-values.clip(0, 1e38).astype(np.float32), kind="stable")
