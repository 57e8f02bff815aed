"""Choose the bases that all targets share."""

from dataclasses import replace

import numpy as np

from skde.chebyshev._features import Bases
from skde.chebyshev.selection._curve_warp import choose_warp
from skde.chebyshev.selection._growth import Growth
from skde.chebyshev.selection._ridge import rounding
from skde.chebyshev.selection._rules import TermRules
from skde.chebyshev.selection._terms import usable_features
from skde.chebyshev.selection._warps import (
    quantile_bases,
    smooth_bases,
    smoothly_warped,
)
from skde.chebyshev.selection._working import WorkingData

#: How much lower the logarithm of an error must be for a clear win.
_CLEAR_WIN = 0.2


def candidate_bases(data: WorkingData, rules: TermRules, scaling: str) -> list[Bases]:
    """Return the bases to choose from. The last suit a pilot fit best."""
    plain, columns = data.bases, (data.X, data.weights, data.bases)
    if scaling == "quantile":
        return [quantile_bases(*columns)]
    if scaling == "smooth":
        return [smooth_bases(*columns)]
    if scaling == "minmax":
        return [plain]
    if not rules.is_curve:
        return [plain, smooth_bases(*columns), quantile_bases(*columns)]
    # A curve of a given degree or penalty is meant as a polynomial in x.
    may_warp = rules.is_open and rules.degree_caps.max() > 2
    return [plain, smooth_bases(*columns)] if may_warp else [plain]


def choose_bases(
    targets: list[WorkingData], candidates: list[Bases], rules: TermRules
) -> Bases:
    """Return the bases that suit the targets best. The first are the linear ones."""
    plain = candidates[0]
    if len(candidates) == 1:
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
    rules = replace(rules, degree=rules.degree and min(rules.degree, 3))
    usable = [(data, usable_features(data, rules)) for data in targets]

    def log_error(bases: Bases) -> float:
        errors = []
        for data, features in usable:
            narrowed = replace(data, bases=bases).narrow(features)
            growth = Growth(narrowed, rules.narrow(features))
            growth.grow(0)
            errors.append(growth.left_out_error() + rounding(data.y))
        return float(np.log(errors).mean())

    # Polynomials are poorly pinned down along a long tail, so there min-max has to
    # win clearly. Elsewhere it gets the ties, which rounding must not decide.
    has_long_tail = np.abs(quantile.images - plain.map(quantile.knots.T)).max() > 1
    errors = log_error(plain), log_error(quantile)
    if not np.array_equal(smooth.warps, plain.warps) and (
        log_error(smooth) < min(errors) - _CLEAR_WIN
    ):
        return smooth
    handicap = _CLEAR_WIN if has_long_tail else -1e-3
    return plain if errors[0] + handicap <= errors[1] else quantile
