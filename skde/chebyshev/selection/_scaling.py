"""Choose how the columns are mapped to [-1, 1]."""

from dataclasses import replace

import numpy as np

from skde.chebyshev.model import Bases
from skde.chebyshev.selection._curve_warp import choose_warp
from skde.chebyshev.selection._rules import TermRules
from skde.chebyshev.selection._terms import pilot_model
from skde.chebyshev.selection._validate import Report, validate
from skde.chebyshev.selection._warps import quantile_bases, smooth_bases
from skde.chebyshev.selection._working import WorkingData


def scalings(data: WorkingData, rules: TermRules, scaling: str) -> list[Bases]:
    """Return the bases to choose from, the simplest first. ``data`` has linear ones."""
    names = ["minmax", "smooth", "quantile"] if scaling == "auto" else [scaling]
    if scaling == "auto" and rules.is_curve:
        # A curve of a given degree or penalty is meant as a polynomial in x.
        names = names[: 1 + (rules.is_open and rules.degree_caps.max() > 2)]
    if scaling == "auto" and rules.is_fixed and rules.alpha == 0:
        # Given terms with no penalty are meant as a plain GLM.
        names = names[:1]
    makers = {"smooth": smooth_bases, "quantile": quantile_bases}
    # Under "auto", a column of a given degree is meant as a polynomial in itself.
    is_bent = data.bases.is_polynomial & ~(
        (rules.given_degrees > 0) & (scaling == "auto")
    )
    columns = data.filled(), data.weights, data.bases, is_bent
    found = [makers[name](*columns) if name in makers else data.bases for name in names]
    # These columns can have a missing value or an unseen level in training.
    tops = rules.highest + data.bases.n_levels
    is_cyclic = (data.bases.periods > 0) & rules.has_missing.any()
    gapped = np.flatnonzero(rules.has_missing | rules.has_levels | is_cyclic)
    highest = {j: tops[j] for j in gapped.tolist()}
    return [bases.averaged(data.X, data.weights, highest) for bases in found]


def choose_scaling(
    data: WorkingData, rules: TermRules, options: list[Bases], report: Report
) -> Bases:
    plain = options[0]
    if len(options) == 1 or not len(rules.varying):
        return plain
    data = replace(data.counted(), bases=plain)
    if rules.is_curve:
        feature, warps = rules.varying, plain.warps.copy()
        found = choose_warp(data.narrow(feature), rules.narrow(feature), report)
        warps[feature] = found.warps
        return (
            replace(plain, scaling=found.scaling, warps=warps)
            if found.scaling == "smooth"
            else plain
        )
    # A map that bends no column is the linear one again.
    straight = plain.map(data.X)
    options = [plain, *(b for b in options if not np.allclose(b.map(data.X), straight))]
    if len(options) == 1:
        return plain
    pilots = [pilot_model(replace(data, bases=bases), rules) for bases in options]
    return options[pilots.index(validate(pilots, "scaling", report, 0))]
