"""Fit many targets that move together through their leading principal components."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from skde._utils import EPSILON, Floats, Ints
from skde.chebyshev._expansion import Expansion
from skde.chebyshev._inputs import Rows
from skde.chebyshev._shortfalls import is_useless
from skde.chebyshev._uncertainty import Doubt, standard_errors
from skde.chebyshev.selection._model import Choice
from skde.chebyshev.selection._rules import TermRules
from skde.chebyshev.selection._scaling import with_averages
from skde.chebyshev.selection._working import WorkingData

FEWEST_TARGETS = 10
_MAX_ROWS, _TREND_DEGREE, _MAX_TRENDS = 3000, 3, 300
#: Targets count in units of their noise, or of this share of their range.
_LEAST_NOISE = 1e-5
#: The share of a target's deviation that is left when half its variance is explained.
_CLEAR = 0.5**0.5
#: Targets move together if they hold at most this share of as many independent ones.
_MOST_INDEPENDENT = 0.25
#: What is left out of a target is slight at this share of its squared error.
_SLIGHT = 0.1
#: After so many components in a row that cannot be predicted, the rest is noise.
_MAX_USELESS = 2


class Field(NamedTuple):
    """Each target is about ``means + scores @ loadings``."""

    means: Floats
    loadings: Floats
    scores: Floats

    @classmethod
    def of(cls, rows: Rows, sample: list[WorkingData], rules: TermRules) -> Self | None:
        """Return the components in their order of fitting, if the targets have any."""
        Y, data = rows.Y, sample[0]
        means, ranges = rows.weights @ Y, np.ptp(Y, axis=0)
        ranges *= ranges > 16 * EPSILON * np.abs(means)
        if np.count_nonzero(ranges) < FEWEST_TARGETS:
            return None
        ranges[ranges == 0] = np.inf
        some = slice(None, None, len(data.y) // _MAX_ROWS + 1)
        root = np.sqrt(data.weights[some, None] / data.weights[some].sum())
        drawn = np.column_stack([own.y[some] for own in sample])
        drawn = root * (drawn - means) / ranges
        data = replace(data, bases=with_averages(data.bases, data, rules))
        terms = rules.main_effects(_TREND_DEGREE, rules.max_marks)
        trends = data.design(terms[: min(len(drawn) // 4, _MAX_TRENDS)])[some]
        if (found := _axes(drawn, np.linalg.qr(root * trends).Q)) is None:
            return None
        axes, noises = found
        # The signs are fixed, so that they do not depend on the linear algebra.
        axes *= np.sign(np.take_along_axis(axes, np.abs(axes).argmax(1)[:, None], 1))
        scores = (Y - means) / (ranges * noises) @ axes.T
        loadings = axes * np.nan_to_num(ranges, posinf=0) * noises
        # So scaled, the components' squared errors add up to the targets' mean one.
        lengths = np.sqrt(np.mean(loadings**2, axis=1))
        return cls(means, loadings / lengths[:, None], scores * lengths)

    def leading(self, count: int) -> Self:
        return self._replace(
            loadings=self.loadings[:count], scores=self.scores[:, :count]
        )

    def enough_of(self, choices: Iterable[Choice], weights: Floats) -> list[Choice]:
        """Draw the components' models while they help; none if too many would."""
        shares = self.loadings**2
        variances = (weights @ self.scores**2)[:, None] * shares
        taken, errors, n_useless = [], np.zeros(len(self.means)), 0
        for k, choice in enumerate(choices):
            if k > len(self.means) // 2:
                return []
            taken.append(choice)
            n_useless = n_useless + 1 if is_useless(choice.trial) else 0
            if n_useless == _MAX_USELESS:
                break
            errors += shares[k] * (choice.observed.weights @ choice.trial.losses)
            if (variances[k + 1 :].sum(axis=0) <= _SLIGHT * errors).all():
                break
        return taken[: len(taken) - n_useless] or taken[:1]

    def mix(self, table: Floats) -> Floats:
        """Turn a row of weights for each component into one for each target."""
        mixed = self.loadings.T @ table
        mixed[:, 0] += self.means
        return mixed

    def doubts(self, parts: list[Doubt], Y: Floats, scores: Floats) -> list[Doubt]:
        """Return each target's, given the trial's rows. Roots stay with the parts."""
        unseen, shares = (
            np.column_stack([getattr(part, name) for part in parts])
            for name in ("unseen", "noise_share")
        )
        weights, predictions = parts[0].weights, self.means + unseen @ self.loadings
        owed = (1 - shares) * (weights @ (scores - unseen) ** 2) @ self.loadings**2
        totals = weights @ (Y - predictions) ** 2 + 1e-300
        noise_shares = np.maximum(1 - owed / totals, shares.min(axis=1, keepdims=True))
        blank = parts[0]._replace(root=np.empty((0, 0)), bends=np.empty(0))
        return [
            blank._replace(unseen=own, noise_share=share)
            for own, share in zip(predictions.T, noise_shares.T, strict=True)
        ]


def _axes(Y: Floats, trends: Floats) -> tuple[Floats, Floats] | None:
    """Return orthonormal axes over the targets, and the unit that each counts in.

    The targets come as shares of their ranges, since deviations would magnify a tail
    that only a few rows stir. ``trends`` are orthonormal functions of the features.
    """
    rest, sizes = Y - trends @ (trends.T @ Y), np.linalg.norm(Y, axis=0)
    noises = np.hypot(_noise_levels(rest), _LEAST_NOISE)
    # Mixed in, one that has a trend of its own would get the others' errors.
    has_trend = np.linalg.norm(rest, axis=0) < _CLEAR * sizes
    is_odd = has_trend & (_noise_levels(Y) > _CLEAR * sizes)
    _, spreads, axes = np.linalg.svd(Y / noises * ~is_odd, full_matrices=False)
    n_independent = np.sum(spreads**2) ** 2 / (np.sum(spreads**4) or np.nan)
    if not n_independent + is_odd.sum() <= _MOST_INDEPENDENT * np.count_nonzero(sizes):
        return None
    own = np.flatnonzero(is_odd)[:, None] == np.arange(len(sizes))
    axes = axes[spreads > 1e-13 * spreads[0]]
    return np.vstack([axes[:1], own, axes[1:]]), noises


def _noise_levels(Y: Floats) -> Floats:
    """Return the norm of what a ridge on the other targets leaves of each."""
    _, sizes, axes = np.linalg.svd(Y, full_matrices=False)
    penalty = sizes[min(Y.shape) // 8] ** 2 + _LEAST_NOISE**2
    kept = sizes**2 / (sizes**2 + penalty)
    spare = np.maximum(1 - kept @ axes**2, _LEAST_NOISE**2 / (sizes[0] ** 2 + penalty))
    return np.linalg.norm((sizes * (1 - kept))[:, None] * axes, axis=0) / spare


class Component(NamedTuple):
    """What a fitted component adds to the doubt about the targets."""

    places: Ints
    weights: Floats
    root: Floats
    bends: Floats
    #: That of its scores in training.
    variance: float


def mixed_errors(
    parts: list[Component], loadings: Floats, slack: Floats, whole: Expansion, X: Floats
) -> Floats:
    """Return a column of standard errors for each target.

    Its mean and loadings are a regression on the scores, and ``slack`` is the variance
    that this leaves in the mean.
    """
    variances, leverages = [], np.ones(len(X))
    for part in parts:
        score = Expansion(whole.bases, whole.terms[part.places], part.weights)
        variances.append(standard_errors(score, part.root, part.bends, X) ** 2)
        leverages += score(X) ** 2 / part.variance
    return np.sqrt(
        np.column_stack(variances) @ loadings**2 + np.outer(leverages, slack)
    )
