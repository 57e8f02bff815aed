"""Fit many targets that move together through their leading principal components."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from skde._utils import EPSILON, Floats
from skde._weights import GAUSSIAN, LEAST_SQUARES
from skde.chebyshev._diagnostics import is_useless
from skde.chebyshev._fitting import Fit, Outcome, Search, fit_choices
from skde.chebyshev._inputs import Rows
from skde.chebyshev._target_loss import TargetLoss
from skde.chebyshev.inference import HeldOut
from skde.chebyshev.selection._rules import TermRules
from skde.chebyshev.selection._scaling import scalings
from skde.chebyshev.selection._terms import select_terms
from skde.chebyshev.selection._transfer import Choice
from skde.chebyshev.selection._working import WorkingData

PLAIN_LOSS = TargetLoss(LEAST_SQUARES, LEAST_SQUARES, GAUSSIAN)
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


class Components(NamedTuple):
    """Each target is about ``means + scores @ loadings``."""

    means: Floats
    loadings: Floats
    scores: Floats
    #: How many of the first stand out from the targets' own noise.
    n_clear: int
    #: Each target's sample.
    samples: list[WorkingData]

    @classmethod
    def of(
        cls,
        rows: Rows,
        losses: list[TargetLoss],
        sample: list[WorkingData],
        rules: TermRules,
    ) -> Self | None:
        """Return the components in their order of fitting, if the targets have any."""
        is_plain = all(
            each.family.is_quadratic and each.method.power == 0 for each in losses
        )
        if (
            not (is_plain and rules.is_open)
            or rules.is_limit_given
            or rules.directions.any()
        ):
            return None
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
        data = replace(data, bases=scalings(data, rules, "minmax")[0])
        terms = rules.main_effects(_TREND_DEGREE, rules.max_indicators)
        trends = data.design(terms[: min(len(drawn) // 4, _MAX_TRENDS)])[some]

        def is_predictable(target: int) -> bool:
            return not is_useless(
                select_terms(replace(data, y=sample[target].y), rules)
            )

        found = _axes(drawn, np.linalg.qr(root * trends).Q, is_predictable)
        if found is None:
            return None
        axes, noises, n_clear = found
        # The signs are fixed, so that they do not depend on the linear algebra.
        axes *= np.sign(np.take_along_axis(axes, np.abs(axes).argmax(1)[:, None], 1))
        scores = (Y - means) / (ranges * noises) @ axes.T
        loadings = axes * np.nan_to_num(ranges, posinf=0) * noises
        # So scaled, the components' squared errors add up to the targets' mean one.
        lengths = np.sqrt(np.mean(loadings**2, axis=1))
        return cls(
            means, loadings / lengths[:, None], scores * lengths, n_clear, sample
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
            # After two faint ones in a row that cannot be predicted, the rest is noise.
            is_noise = k >= self.n_clear and is_useless(choice.model)
            if (n_useless := n_useless + 1 if is_noise else 0) == 2:
                break
            errors += shares[k] * choice.model.loss
            if (variances[k + 1 :].sum(axis=0) <= _SLIGHT * errors).all():
                break
        return taken[: len(taken) - n_useless] or taken[:1]

    def fit(
        self,
        rows: Rows,
        losses: list[TargetLoss],
        choices: list[Choice],
        search: Search,
    ) -> Fit:
        """Fit the chosen components, and return what they amount to for the targets."""
        count = len(choices)
        loadings, scores = self.loadings[:count], self.scores[:, :count]

        def mix(table: Floats) -> Floats:
            return table @ loadings + np.eye(len(table), 1) * self.means

        own = replace(rows, Y=scores, offset=0 * scores)
        fit = fit_choices(own, [PLAIN_LOSS] * count, choices, search, mix)
        parts = fit.outcomes
        left_out = rows.weights @ (rows.Y - self.means - scores @ loadings) ** 2
        fit.histories = [count * history + left_out.mean() for history in fit.histories]
        held_out: list[list[HeldOut]] = [[] for _ in losses]
        fit.loadings = loadings
        if all(fit.covariances):
            variances = np.array([part.sample.spread**2 for part in parts])
            fit.mixing = loadings, variances, left_out * (rows.weights @ rows.weights)
            stacked = np.stack([part.held_out[0] for part in parts], axis=1)
            eta, shares, weights = stacked[0], stacked[1], stacked[2, 0]
            drawn = np.array([part.sample.y for part in parts])
            Y = np.array([sample.y for sample in self.samples])
            predictions = self.means[:, None] + loadings.T @ eta
            # The components' own errors are owed partly to their coefficients.
            owed = loadings.T**2 @ ((1 - shares) * np.c_[(drawn - eta) ** 2 @ weights])
            totals = np.c_[(Y - predictions) ** 2 @ weights] + 1e-300
            shares = np.maximum(1 - owed / totals, shares.min(axis=0))
            held_out = [
                [HeldOut(*own, weights)]
                for own in zip(predictions, shares, strict=True)
            ]
        else:
            fit.covariances = [None] * len(losses)
        fitted = self.means + np.column_stack([p.predictions for p in parts]) @ loadings
        bases = fit.model.bases
        fit.outcomes = [
            Outcome(GAUSSIAN, loss.method, own, replace(sample, bases=bases), held)
            for loss, own, sample, held in zip(
                losses, fitted.T, self.samples, held_out, strict=True
            )
        ]
        return fit


def _axes(
    Y: Floats, trends: Floats, is_predictable: Callable[[int], bool]
) -> tuple[Floats, Floats, int] | None:
    """Return orthonormal axes over the targets, each one's unit, and ``n_clear``.

    The targets come as shares of their ranges, since deviations would magnify a tail
    that only a few rows stir. ``trends`` are orthonormal functions of the features.
    """
    rest, sizes = Y - trends @ (trends.T @ Y), np.linalg.norm(Y, axis=0)
    noises = np.hypot(_noise_levels(rest), _LEAST_NOISE)
    # Mixed in, one that has a trend of its own would get the others' errors.
    is_odd = _noise_levels(Y) > _CLEAR * sizes
    if is_odd.sum() > _MOST_INDEPENDENT * len(sizes):
        is_odd &= np.linalg.norm(rest, axis=0) < _CLEAR * sizes
    else:
        is_odd[is_odd] = list(map(is_predictable, np.flatnonzero(is_odd).tolist()))
    _, spreads, axes = np.linalg.svd(Y / noises * ~is_odd, full_matrices=False)
    n_independent = np.sum(spreads**2) ** 2 / (np.sum(spreads**4) or np.nan)
    if not n_independent + is_odd.sum() <= _MOST_INDEPENDENT * np.count_nonzero(sizes):
        return None
    own = np.flatnonzero(is_odd)[:, None] == np.arange(len(sizes))
    axes = axes[spreads > 1e-13 * spreads[0]]
    # The largest singular value of independent noise (Marchenko and Pastur, 1967).
    edge = 1 + np.sqrt(len(sizes) / len(Y))
    n_clear = np.count_nonzero(spreads > 2 * edge) + len(own)
    return np.vstack([axes[:1], own, axes[1:]]), noises, int(n_clear)


def _noise_levels(Y: Floats) -> Floats:
    """Return the norm of what a ridge on the other targets leaves of each."""
    _, sizes, axes = np.linalg.svd(Y, full_matrices=False)
    penalty = sizes[min(Y.shape) // 8] ** 2 + _LEAST_NOISE**2
    kept = sizes**2 / (sizes**2 + penalty)
    leverages = kept @ axes**2
    least = _LEAST_NOISE**2 / (sizes[0] ** 2 + penalty)
    residuals = np.linalg.norm((sizes * (1 - kept))[:, None] * axes, axis=0)
    return residuals / np.maximum(1 - leverages, least)
