"""Choose the bases that all targets share."""

from dataclasses import replace
from operator import itemgetter

import numpy as np

from skde.chebyshev._features import Bases
from skde.chebyshev.selection._curve_warp import choose_warp
from skde.chebyshev.selection._rules import TermRules
from skde.chebyshev.selection._terms import sketch
from skde.chebyshev.selection._warps import (
    quantile_bases,
    smooth_bases,
    smoothly_warped,
)
from skde.chebyshev.selection._working import WorkingData

#: How much lower the logarithm of an error must be for a clear win.
_CLEAR_WIN = 0.2
_COST_OF_SMOOTH = 0.03


def candidate_bases(data: WorkingData, rules: TermRules, scaling: str) -> list[Bases]:
    """Return the bases to choose from. The last suit a pilot fit best."""
    makers = {"quantile": [quantile_bases], "smooth": [smooth_bases], "minmax": []}
    # A curve of a given degree or penalty is meant as a polynomial in x.
    may_warp = rules.is_open and bool(rules.degree_caps.max() > 2)
    usual = (
        [smooth_bases] * may_warp if rules.is_curve else [smooth_bases, quantile_bases]
    )
    columns = data.filled(), data.weights, data.bases
    warped = [make(*columns) for make in makers.get(scaling, usual)]
    plain = [data.bases] if scaling in ("auto", "minmax") else []
    return [with_averages(bases, data, rules) for bases in plain + warped]


def with_averages(bases: Bases, data: WorkingData, rules: TermRules) -> Bases:
    """Prepare the columns in which a value or a level is missing from some row."""
    features, highest = (
        np.flatnonzero(rules.has_missing | rules.has_levels),
        rules.highest,
    )
    return bases.averaged(
        data.X, data.weights, {j: highest[j] for j in features.tolist()}
    )


def choose_bases(
    targets: list[WorkingData], candidates: list[Bases], rules: TermRules
) -> Bases:
    """Return the bases that suit the targets best. The first are the linear ones."""
    plain = candidates[0]
    if len(candidates) == 1 or not len(rules.varying):
        return plain
    targets = [replace(data.counted(), bases=plain) for data in targets]
    if not rules.is_curve:
        return _for_table(targets, candidates, rules)
    feature = np.flatnonzero(rules.degree_caps)
    found = choose_warp(
        [data.narrow(feature) for data in targets], rules.narrow(feature)
    )
    if found is None:
        return plain
    warps = plain.warps.copy()
    warps[feature] = found
    return smoothly_warped(plain, warps)


def _for_table(
    targets: list[WorkingData], candidates: list[Bases], rules: TermRules
) -> Bases:
    """Compare a small model's held-out errors under each."""
    plain, smooth, quantile = candidates

    def log_error(bases: Bases) -> float:
        errors = [sketch(replace(data, bases=bases), rules) for data in targets]
        return float(np.log(errors).mean())

    # Polynomials are poorly pinned down along a long tail, so there min-max has to
    # win clearly. Elsewhere it gets the ties, which rounding must not decide.
    shifts = quantile.images - plain.map(quantile.knots.T)
    has_long_tail = np.abs(shifts[~plain.has_levels]).max(initial=0) > 1
    options = [(log_error(plain) + (_CLEAR_WIN if has_long_tail else -1e-3), plain)]
    if np.abs(shifts[~plain.has_levels]).max(initial=0) > 1e-9:
        options.append((log_error(quantile), quantile))
    if not np.array_equal(smooth.warps, plain.warps):
        options.append((log_error(smooth) + _COST_OF_SMOOTH, smooth))
    return min(options, key=itemgetter(0))[1]
