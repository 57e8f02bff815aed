"""The whole choice of a model: its scaling, its link, its terms and their penalties."""

import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from skde._utils import Ints
from skde._weights import Family, Method
from skde.chebyshev.model import Bases
from skde.chebyshev.selection._candidate import Candidate
from skde.chebyshev.selection._levels import (
    RandomIntercepts,
    long_columns,
    without_levels,
)
from skde.chebyshev.selection._link import choose_link, has_linear_mean
from skde.chebyshev.selection._penalty import tune_penalty
from skde.chebyshev.selection._pursuit import is_exact, pursue_further, try_pursuit
from skde.chebyshev.selection._robust import (
    refit_winsorized,
    winsorized_by,
    winsorized_start,
)
from skde.chebyshev.selection._rules import TermRules
from skde.chebyshev.selection._scaling import choose_scaling
from skde.chebyshev.selection._shorten import shorten
from skde.chebyshev.selection._terms import (
    extend_terms,
    select_ridge,
    select_terms,
    usable_features,
)
from skde.chebyshev.selection._transfer import Choice, for_quantile, transfer
from skde.chebyshev.selection._validate import Report, nested, selection_bias, validate
from skde.chebyshev.selection._working import WorkingData

#: Ridge regression is preferred by one more standard error on so few rows, or on so few
#: units of several rows. On many, the selected terms are preferred by half of one.
_FEW_ROWS, _FEW_UNITS = 70, 20
#: The rows that a large table goes on with.
_SAMPLE_SIZES = (50_000, 250_000)
#: Levels and terms are fitted in turn again if only this share of the loss is left.
_MAX_ALTERNATIONS, _WORTH_ANOTHER = 4, 0.8


def choose_model(
    observed: WorkingData,
    method: Method,
    options: list[Bases],
    links: list[Family],
    rules: TermRules,
    draw: Callable[[int], WorkingData],
    report: Report,
) -> Choice:
    """Choose one target's model from a sample, which ``draw`` can enlarge.

    ``options`` are the scalings to try, the simplest first, and ``links`` the families
    to try against the loss's own.
    """
    plain = replace(observed, bases=options[0])
    long, given = long_columns(rules), rules
    rules = without_levels(given, long)

    # 1. A noiseless table may be a short polynomial, which a warp would hide.
    sparse = try_pursuit(plain, rules)
    if sparse and is_exact(sparse):
        best = validate(pursue_further([sparse], plain, rules), "terms", report, 0)
        return transfer(best, plain, method.without_outliers(), rules)

    # 2. Small pilot models choose the scaling. Under a robust loss they see winsorised
    # targets.
    scale = partial(choose_scaling, options=options, report=report)
    robustness = method.robustness(observed.y + observed.subtracted, observed.weights)
    data = winsorized_start(
        replace(observed, bases=options[-1]), robustness, rules, scale
    )
    observed = replace(observed, bases=data.bases)

    # 3. The marginal likelihood selects the terms and their penalties. A link is tried
    # against that model, and held-out units correct the penalties.
    model = choose_link(select_terms(data, rules), links, rules, scale, report)
    may_be_line = links and data.family.is_quadratic and data.share == 1
    if may_be_line and not len(long) and has_linear_mean(model, plain, rules):
        line = select_ridge(plain, rules)
        report.add("terms", [line, model], line, "it fits, given how the noise grows")
        return transfer(shorten(line, rules, report), plain, method, rules)
    model = refit_winsorized(model, observed, robustness, rules)
    if len(long):
        rules = without_levels(given, long, interact=True)
        model = _with_levels(model, observed, method, long, rules, draw, report)
    grown = for_quantile(model, observed, method, rules)
    model, rescale = tune_penalty(grown, rules, report)

    # 4. Nested cross-validation judges that selection, against plain ridge regression.
    finalists = [model]
    if not (rules.is_curve or rules.is_fixed):
        finalists = [nested(model, lambda rows: rescale(select_terms(rows, rules)))]
        if rules.is_open:
            ridge = partial(select_ridge, rules=rules)
            linear = ridge(replace(model.data, bases=plain.bases))
            finalists.insert(0, nested(linear, ridge))
    margin = _FEW_ROWS / data.n_effective_rows - 0.5
    margin += _FEW_UNITS / data.n_effective * (data.n_units < len(data.y))
    best = validate(finalists[:: 1 if margin > 0 else -1], "terms", report, abs(margin))

    # 5. Terms go on growing with the evidence: by ARD, or without noise by pursuit.
    if method.is_glm:
        best = _extend(grown, best, rescale, rules, draw, report)
        rivals = pursue_further([best, sparse] if sparse else [best], plain, rules)
        if len(rivals) > 1:
            best = validate(rivals, "sparsity", report, 0)

    # 6. The effects that are not significant go.
    return transfer(shorten(best, rules, report), observed, method, rules)


def _like(data: WorkingData, more: WorkingData) -> WorkingData:
    return replace(more, bases=data.bases).under(data.family, data.judge)


def _with_levels(
    model: Candidate,
    observed: WorkingData,
    method: Method,
    columns: Ints,
    rules: TermRules,
    draw: Callable[[int], WorkingData],
    report: Report,
) -> Candidate:
    """Fit the levels and select the terms in turn, while much is gained."""
    first, whole = model, _like(model.data, draw(sys.maxsize))
    robustness = method.robustness(observed.y + observed.subtracted, observed.weights)
    for _ in range(_MAX_ALTERNATIONS):
        rows = winsorized_by(model, whole, method)
        if not (levels := RandomIntercepts.beside(model, rows, columns)):
            break
        earlier, model = model, select_terms(levels.shift(first.data), rules)
        model = refit_winsorized(model, levels.shift(observed), robustness, rules)
        columns = levels.columns
        if model.loss > _WORTH_ANOTHER * earlier.loss:
            break
    if model is first:
        # The levels do nothing alone, but may still interact.
        return select_terms(first.data, rules)
    reason, notes = "they lower the held-out loss", ["", ", with random intercepts"]
    return report.add("levels", [first, model], model, reason, notes)


def _extend(
    grown: Candidate,
    best: Candidate,
    rescale: Callable[[Candidate], Candidate],
    rules: TermRules,
    draw: Callable[[int], WorkingData],
    report: Report,
) -> Candidate:
    """Let ARD go on, if its budget of terms or its sample held it back."""
    if grown.state is None or not rules.is_open:
        return best
    model, data, n_predictors = grown, grown.data, grown.data.family.link.n_predictors
    features = usable_features(data, rules)
    has_more_levels = rules.n_indicators.sum() > rules.max_indicators
    is_full = has_more_levels or (grown.state.is_full and best.terms is grown.terms)
    if is_full and len(grown.terms) < rules.affordable(len(data.y), n_predictors):
        model = extend_terms(model, data, rules, features)
    for size in _SAMPLE_SIZES if len(data.y) >= 5000 else ():
        # The memory goes with the cells, and the time with the square of the terms.
        work = len(model.terms) ** 2 * n_predictors
        size = min(size, 10**7 // data.X.shape[1], 2 * 10**11 // work)
        if model.state is None or size < 1.5 * len(model.data.y):
            break
        more = _like(data, draw(size))
        more = data.levels.shift(more) if data.levels else more
        # A unit is held in memory whole.
        if len(more.y) == len(model.data.y) or np.bincount(more.units).max() > 5000:
            break
        model = extend_terms(model, more, rules, features)
    if model is grown:
        return best
    # It is assessed on the first sample, whose fewer rows need a larger penalty.
    evidence = model.data.share / data.share
    model = rescale(
        replace(model, data=data, alpha=model.alpha * evidence, evidence=evidence)
    )
    bias = selection_bias(best, best.optimism, best.glm.optimism(best.data.units))
    model = model.knowing(optimism=bias * model.optimism)
    reason = "more terms or more rows lowered the AIC"
    return report.add("growth", [best, model], model, reason)
