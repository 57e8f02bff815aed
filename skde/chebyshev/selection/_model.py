"""Choose a model under the user's loss, by way of the working data."""

from dataclasses import replace

import numpy as np

from skde._held_out import fold_masks
from skde._utils import Floats, Ints, robust_scale, weighted_quantile
from skde._weights import MEDIAN, Constraint, Method, Problem
from skde.chebyshev._expansion import Expansion
from skde.chebyshev._features import FeatureBasis, quantile_bases
from skde.chebyshev._monotone import monotone_constraint
from skde.chebyshev.selection._ridge import Selection
from skde.chebyshev.selection._rules import TermRules
from skde.chebyshev.selection._terms import prefers_warp, select_terms
from skde.chebyshev.selection._working import MAX_ROWS, WorkingData

_MAX_ROUNDS = 6
_MAX_PILOT_TERMS = 400
_N_FOLDS = 5
_FREE = Constraint()


def select_models(
    X: Floats,
    Y: Floats,
    weights: Floats,
    methods: list[Method],
    rules: TermRules,
    scaling: str,
    plain: list[FeatureBasis],
) -> tuple[str, list[FeatureBasis], list[tuple[Selection, Method]]]:
    """Return the scaling and bases that the targets share, and a model for each."""
    drawn = WorkingData.draw(X, Y, weights, plain)
    if scaling == "auto" and rules.is_curve:
        scaling = "minmax"
    bases = plain
    if scaling != "minmax":
        bases = quantile_bases(drawn[0].X, drawn[0].weights, plain)
    working = [
        _pilot(replace(data, bases=bases), method, rules)
        for data, method in zip(drawn, methods, strict=True)
    ]
    if scaling == "auto":
        warp = prefers_warp([data.counted() for data in working], plain, rules)
        scaling, bases = ("quantile", bases) if warp else ("minmax", plain)

    # Guards against noise were set on a share of the rows, and all of them need less.
    share = min(MAX_ROWS / len(X), 1) if rules.alpha is None else 1
    models = []
    for observed, data, method in zip(drawn, working, methods, strict=True):
        observed, data = replace(observed, bases=bases), replace(data, bases=bases)
        model, data = _settle(observed, data, method, rules)
        if not method.is_least_squares:
            model, method = _carry_over(model, observed, data, method, rules)
        model = replace(model, alpha=share * model.alpha, shift=share * model.shift)
        models.append((model, method))
    return scaling, bases, models


def shared_terms(models: list[Selection]) -> Ints:
    """Return the terms that any target uses, the simplest first."""
    terms = np.unique(np.vstack([model.terms for model in models]), axis=0)[::-1]
    return terms[np.lexsort((terms.sum(axis=1), np.count_nonzero(terms, axis=1)))]


def _pilot(data: WorkingData, method: Method, rules: TermRules) -> WorkingData:
    """Temper the target by a modest additive model that outliers cannot pull."""
    median = weighted_quantile(data.y, data.weights, 0.5)
    spread = robust_scale(data.y - median, data.weights)
    if spread == 0 or not method.is_robust(data.y, data.weights):
        return data
    n_features = int(np.count_nonzero(rules.degree_caps)) or 1
    affordable = min(len(data.y) // 10, _MAX_PILOT_TERMS) // n_features
    degree = min(max(affordable, 1), rules.degree or 8, 8)
    terms = rules.main_effects(degree)[: rules.max_terms // 2]
    design = data.design(terms)
    # Light, but enough that the fit cannot swing out to a lone row.
    penalty = np.r_[0, terms.sum(axis=1) ** 2] * np.var(design, axis=0)
    penalty /= 10 * len(data.y) * spread
    start = median * np.eye(1, len(penalty))[0]
    weights = data.weights * method.emphasis(data.y, data.weights)
    problem = Problem(design, data.y, weights, MEDIAN.loss, _FREE, penalty, start)
    w = method.pilot(problem, MEDIAN.solve(problem))
    return data.tempered(method, design @ w, len(w))


def _settle(
    observed: WorkingData, data: WorkingData, method: Method, rules: TermRules
) -> tuple[Selection, WorkingData]:
    """Choose and temper in turn, as what looked outlying may be a sharp effect."""
    model = select_terms(data, rules)
    y, emphasis = observed.y, method.emphasis(observed.y, observed.weights)
    weights = observed.weights * emphasis
    for _ in range(_MAX_ROUNDS if data.noise else 0):
        design, w = data.design(model.terms), _ridge(data, model).weights
        if data.weights.all():
            # A median follows most rows however far away, and ignores a lone one.
            penalty = model.weight_penalties * (weights @ emphasis) / (2 * data.noise)
            w = MEDIAN.solve(
                Problem(design, y, weights, MEDIAN.loss, _FREE, penalty, w)
            )
        earlier, data = data, observed.tempered(method, design @ w, len(w))
        if data.resembles(earlier) or not data.noise:
            break
        model = select_terms(data, rules)
    return model, data


def _carry_over(
    model: Selection,
    observed: WorkingData,
    data: WorkingData,
    method: Method,
    rules: TermRules,
) -> tuple[Selection, Method]:
    """Put the penalty in the loss's units, and the loss on the residuals' scale."""
    y, weights = observed.y[data.weights > 0], observed.weights[data.weights > 0]
    data, weights = data.counted(), weights / weights.sum()
    limits = monotone_constraint(
        Expansion.of(data.bases, model.terms), rules.directions
    )
    ridge = _ridge(data, model, limits)
    residuals = data.y - ridge(data.X)
    # A constraint that the data break leaves larger residuals than the noise.
    is_measured = data.noise and not rules.directions.any()
    misfit = 0 if is_measured else robust_scale(residuals, data.weights)
    method = method.with_scale(lambda: max(data.noise, misfit))
    squared = float(data.weights @ residuals**2)
    charged = float(model.weight_penalties @ ridge.weights**2)
    unit = _unit(method, y, weights, residuals, squared, charged)
    if method.level in (None, 0.5):
        return replace(model, unit=unit, start=ridge.weights), method

    # Add the residuals' sizes, so that terms for the spread are chosen too.
    sizes = np.abs(residuals)
    sizes /= weights @ sizes or 1.0
    height = weighted_quantile(residuals, weights, method.level)
    model = select_terms(replace(data, y=data.y + height * sizes), rules)
    design, start = data.design(model.terms), _ridge(data, model).weights
    penalty = unit * model.weight_penalties
    problem = Problem(design, y, weights, method.loss, _FREE, penalty, start)
    shift = _coverage_shift(problem, method) if rules.alpha is None else 0.0
    return replace(model, unit=unit, start=start, shift=shift), method


def _unit(
    method: Method,
    y: Floats,
    weights: Floats,
    residuals: Floats,
    squared: float,
    penalty: float,
) -> float:
    """Return the loss per unit of squared error, at the size of a ridge's objective.

    A noiseless fit's residuals are far below its penalty. Measured on them, a loss
    with a kink would be so steep that the penalty ruled the fit.
    """
    if not squared:
        return 0.0
    size = max(squared, penalty)
    trials = np.stack([y, y - residuals * np.sqrt(size / squared)])
    perfect, actual = map(float, method.loss.evaluate(y, trials, weights))
    unit = (actual - perfect) / size
    return unit if 0 < unit < np.inf else 0.0


def _ridge(
    data: WorkingData, model: Selection, limits: Constraint = _FREE
) -> Expansion:
    expansion, penalty = Expansion.of(data.bases, model.terms), model.weight_penalties
    return expansion.fitted(data.X, data.y, data.weights, penalty, limits)


def _coverage_shift(problem: Problem, method: Method) -> float:
    """Return how far a quantile fit falls short on rows that it has not seen.

    The fit bends to its own rows, so that it covers too few fresh ones.
    """
    n_rows = len(problem.y)
    if not 2 * _N_FOLDS <= n_rows <= 200 * problem.n_weights:
        return 0.0
    residuals = np.empty(n_rows)
    # The units are sorted, so neighbours go to different folds.
    for held_out in fold_masks(np.arange(n_rows) // _N_FOLDS, _N_FOLDS):
        w = method.solve(problem.take(~held_out))
        residuals[held_out] = problem.take(held_out).residuals(w)
    return float(weighted_quantile(residuals, problem.sample_weight, method.level))
