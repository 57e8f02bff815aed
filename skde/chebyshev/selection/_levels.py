"""Random intercepts for columns of hundreds or thousands of levels.

As terms, they would cost the square of their number. Here each column is an array of
codes, and its levels are fitted by backfitting, beside the other terms' prediction.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from skde._utils import Floats, Ints
from skde._weights import KEPT_VALUES
from skde.chebyshev.model import Terms
from skde.chebyshev.selection._candidate import Candidate
from skde.chebyshev.selection._rules import TermRules
from skde.chebyshev.selection._validate import N_FOLDS, simplest_adequate
from skde.chebyshev.selection._working import WorkingData

#: A column of more levels than this is long. So many of its levels may interact even
#: if a table has too many for terms.
_MANY_LEVELS, _FREQUENT = 100, 30
_MAX_SWEEPS, _MAX_HALVINGS, _MAX_EASINGS = 30, 20, 3
#: A sweep that changes the loss by less than this share is the last.
_TOLERANCE = 5e-4
#: So many of the terms are fitted jointly with the levels.
_MAX_JOINT_TERMS = 64
#: A column stays if it lowers the held-out loss by so many standard errors.
_MARGIN = 2


def long_columns(rules: TermRules) -> Ints:
    """Return the columns to fit in this way."""
    is_free = rules.is_open and not rules.is_limit_given
    is_long = (rules.degree_caps == 0) & (rules.n_indicators > _MANY_LEVELS)
    return np.flatnonzero(is_free & is_long)


def without_levels(
    rules: TermRules, columns: Ints, interact: bool = False
) -> TermRules:
    """Leave these columns' commonest level as a term, and perhaps some to interact."""
    counts, mains = rules.n_indicators.copy(), rules.n_main_indicators.copy()
    mains[columns] = 1
    if not interact or counts.sum() > rules.max_indicators:
        counts[columns] = _FREQUENT if interact else 1
    return replace(rules, n_indicators=counts, n_main_indicators=mains)


@dataclass(frozen=True)
class RandomIntercepts:
    """The arrays have a row for each linear predictor and a column for each term."""

    terms: Terms
    coef: Floats
    #: The posterior variances, and the penalties.
    variances: Floats
    penalties: Floats
    #: The training rows, without copies. By training row: their sum from a fit without
    #: its fold, and its leverage.
    rows: Ints
    held_out: Floats
    leverages: Floats

    @classmethod
    def beside(cls, model: Candidate, data: WorkingData, columns: Ints) -> Self | None:
        """Fit to all the rows, beside a model. Keep the columns that help."""
        eta = replace(model.expansion, coef=model.glm.coef.T)(data.X).T + data.added
        # Levels come by falling count. The first is a term, so here it has no effect.
        codes = np.nan_to_num(data.X[:, columns].T).astype(np.intp)
        whole = _Backfit(data, data.weights, eta, codes).run(_joint_terms(model, data))
        eta = eta + whole.correction
        # Copies of a row stay together, even where they count as separate units.
        _, first, copies = np.unique(data.rows, return_index=True, return_inverse=True)

        def cross_fit(penalties: Floats, units: Ints = data.units[first]) -> Floats:
            order = np.random.default_rng(0).permutation(units.max() + 1)
            folds = order[units[copies]] % N_FOLDS
            parts = np.zeros((len(columns), *eta.shape))
            for fold in (folds == k for k in range(N_FOLDS)):
                rest = _Backfit(data, data.weights * ~fold, eta, codes, penalties).run()
                for part, coef, own in zip(parts, rest.coef, codes, strict=True):
                    part[:, fold] = coef[:, own[fold]]
            return parts

        def losses(change: Floats | float) -> Floats:
            return data.family.losses(data.y, eta + change)

        parts = cross_fit(whole.penalties)
        # A column that names the groups is of no use for new ones, only for these.
        known = cross_fit(whole.penalties, first) if data.is_grouped else parts
        helps = [
            simplest_adequate(data, [losses(0), losses(each)], _MARGIN)
            for each in known
        ]
        if not all(helps):
            kept = columns[np.flatnonzero(helps)]
            return cls.beside(model, data, kept) if len(kept) else None
        # For rare events, Laplace's approximation makes the variances too small.
        for _ in range(0 if data.family.is_quadratic else _MAX_EASINGS):
            weaker = cross_fit(penalties := whole.penalties / 3)
            if data.weights @ (losses(weaker.sum(0)) - losses(parts.sum(0))) >= 0:
                break
            whole.penalties, parts = penalties, weaker
        whole.run()

        sizes = [coef.shape[1] - 1 for coef in whole.coef]
        numbers = np.concatenate([2 + np.arange(size) for size in sizes])
        spreads = [
            (np.arange(h.shape[1]) > 0) / (h + penalty)
            for h, penalty in zip(whole.hessians, whole.penalties, strict=True)
        ]
        odds = whole.row_weights * sum(
            own[:, code] for own, code in zip(spreads, codes, strict=True)
        )
        by_row = np.zeros((2, data.rows.max() + 1, len(eta)))
        by_row[:, data.rows] = parts.sum(axis=0).T, np.minimum(odds, 0.9).T
        return cls(
            Terms.main_effects(columns.repeat(sizes), numbers),
            np.hstack([coef[:, 1:] for coef in whole.coef]),
            whole.dispersion * np.hstack([own[:, 1:] for own in spreads]),
            whole.penalties.repeat(sizes),
            data.rows,
            *by_row,
        )

    @property
    def columns(self) -> Ints:
        return np.unique(self.terms.features)

    def shift(self, data: WorkingData) -> WorkingData:
        """Add their held-out values to the offset."""
        change = self.held_out[data.rows]
        y = data.y - change[:, 0] if data.family.is_quadratic else data.y
        return replace(data, y=y, offset=data.offset + change, levels=self)


def _joint_terms(model: Candidate, data: WorkingData) -> Floats:
    """Return the design of the model's simplest terms."""
    terms = model.terms
    order = np.lexsort((model.penalty, terms.degrees(data.bases), terms.orders))
    # They have no prior here, so each needs many rows.
    most = min(_MAX_JOINT_TERMS, len(data.y) // 50, KEPT_VALUES // len(data.y))
    return data.design(terms[order[:most]])


class _Backfit:
    """Newton's steps for one column at a time, whose Hessian is diagonal."""

    def __init__(
        self,
        data: WorkingData,
        weights: Floats,
        eta: Floats,
        codes: Ints,
        penalties: Floats | None = None,
    ) -> None:
        self._data, self._weights, self._eta, self._codes = data, weights, eta, codes
        self.coef = [np.zeros((len(eta), own.max() + 1)) for own in codes]
        self.hessians = [0 * coef for coef in self.coef]
        #: What the terms' joint steps have added to ``eta``.
        self.correction = np.zeros_like(eta)
        # At first the prior is worth a few rows for each column.
        row = data.family.information(eta).mean(axis=0) @ weights**2
        first = np.full(len(codes), 2 * len(codes) * row)
        self.penalties = first if penalties is None else penalties
        self._loss = self._loss_at(eta)

    def _loss_at(self, eta: Floats) -> float:
        with np.errstate(over="ignore", invalid="ignore"):
            return float(self._weights @ self._data.family.losses(self._data.y, eta))

    def run(self, design: Floats | None = None) -> Self:
        """Sweep until the loss settles.

        With a ``design``, also correct its coefficients, and learn the penalties.
        """
        learns = design is not None
        for sweep in range(_MAX_SWEEPS):
            before = self._loss
            for c in range(len(self._codes)):
                self._step(c)
            if design is not None:
                self._joint_step(design)
                self._learn(updates=sweep > 0)
            if sweep > learns and abs(before - self._loss) <= _TOLERANCE * before:
                break
        return self

    def _step(self, c: int) -> None:
        codes, coef, penalty = self._codes[c], self.coef[c], self.penalties[c]
        score, curvature = self._data.family.derivatives(self._data.y, self._eta)
        slopes, self.hessians[c] = (
            np.array([np.bincount(codes, self._weights * row) for row in each])
            for each in (score, curvature)
        )
        step = (slopes - penalty * coef) / (self.hessians[c] + penalty)
        step[:, 0] = 0
        self._line_search({c: step}, step[:, codes])

    def _joint_step(self, design: Floats) -> None:
        """Move the terms, and let each level take back their mean change on its rows.

        A term that varies mostly between levels would otherwise hardly move, and keep
        the slope of the pooled rows, which can even have the wrong sign.
        """
        score, curvature = self._data.family.derivatives(self._data.y, self._eta)
        weights, rows = self._weights * curvature, np.arange(len(design))
        within, means, usual = design.copy(), [], weights.mean(axis=0)
        for codes, penalty in zip(self._codes, self.penalties, strict=True):
            shares = usual * (codes > 0) / (np.bincount(codes, usual) + penalty)[codes]
            means.append(sparse.csr_array((shares, (codes, rows))) @ within)
            within -= means[-1][codes]
        slopes, prior = self._weights * score @ within, np.zeros(2 * design.shape[1:])
        for mean, coef, penalty in zip(means, self.coef, self.penalties, strict=True):
            slopes += penalty * coef @ mean
            prior += penalty * mean.T @ mean
        # Damping by one row's worth keeps collinear terms apart.
        prior += np.diag(usual @ within**2 / len(rows) + 1e-12 * usual.sum())
        hessians = np.array([within.T * own @ within for own in weights]) + prior
        step = np.linalg.solve(hessians, slopes[..., None])[..., 0]
        steps = {c: -step @ mean.T for c, mean in enumerate(means)}
        self.correction += self._line_search(steps, step @ within.T) * step @ design.T

    def _line_search(self, steps: dict[int, Floats], change: Floats) -> float:
        """Move some columns' levels and ``eta``. Return the share of the step taken."""

        def objective(loss: float, coef: dict[int, Floats]) -> float:
            return loss + sum(self.penalties[c] * np.sum(coef[c] ** 2) for c in coef)

        before = objective(self._loss, {c: self.coef[c] for c in steps})
        for length in 0.5 ** np.arange(_MAX_HALVINGS):
            moved = {c: self.coef[c] + length * step for c, step in steps.items()}
            loss = self._loss_at(eta := self._eta + length * change)
            if objective(loss, moved) <= before * (1 + 1e-12):
                self.coef = [moved.get(c, own) for c, own in enumerate(self.coef)]
                self._eta, self._loss = eta, loss
                return length
        return 0.0

    def _learn(self, updates: bool) -> None:
        """Set each column's penalty by MacKay's update, as in ``EmpiricalBayes``."""
        data, family, weights = self._data, self._data.family, self._weights
        score, curvature = family.derivatives(data.y, self._eta)
        pairs = zip(self.hessians, self.penalties, strict=True)
        edf = np.array([np.sum(h[:, 1:] / (h[:, 1:] + own)) for h, own in pairs])
        left = max(1 - edf.sum() / score.size, 0.1)
        squares = np.sum(score**2 @ weights**2) / left
        if family.is_for_classes:
            squares = max(squares, np.sum(curvature @ weights**2) / 2)
        self.row_weights = weights * curvature
        self.dispersion = float(squares / self.row_weights.sum()) + 1e-300
        if updates:
            sizes = np.array([np.sum(coef**2) for coef in self.coef]) + 1e-300
            found = self.dispersion * family.identified * edf / sizes
            row = self.row_weights.mean()
            self.penalties = found.clip(1e-6 * row, 1e6 * row)
