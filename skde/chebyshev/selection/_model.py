"""Choose a model under the user's loss, by way of the working data."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from skde._held_out import fold_masks
from skde._utils import Floats, robust_scale, weighted_quantile
from skde._weights import Constraint, Family, Method, Problem
from skde.chebyshev._features import Bases
from skde.chebyshev._monotone import monotone_constraint
from skde.chebyshev.selection._extension import extend
from skde.chebyshev.selection._link import choose_link
from skde.chebyshev.selection._robust import outdo_pilot, pilot, settle
from skde.chebyshev.selection._rules import TermRules
from skde.chebyshev.selection._scaling import (
    candidate_bases,
    choose_bases,
    with_averages,
)
from skde.chebyshev.selection._selection import Selection
from skde.chebyshev.selection._sparse import best_of, is_exact, try_sparse
from skde.chebyshev.selection._table import Table
from skde.chebyshev.selection._terms import select_terms
from skde.chebyshev.selection._trial import Trial, try_out
from skde.chebyshev.selection._working import WorkingData
from skde.losses import SquaredError

_MAX_PROBED_DEGREE = 160
_N_FOLDS = 5
#: Of many targets, the first so many choose the bases.
_MAX_CONSULTED = 5
_FREE = Constraint()


@dataclass(frozen=True)
class Choice:
    """What to fit to one target, and how it did on units that it had not seen."""

    observed: WorkingData
    trial: Trial
    method: Method
    alpha: float
    #: The loss per unit of squared error, rough weights, and what to add to the
    #: intercept after the fit.
    unit: float = 1.0
    start: Floats | None = None
    shift: float = 0.0

    @property
    def model(self) -> Selection:
        return self.trial.fit.model

    @property
    def bases(self) -> Bases:
        return self.trial.fit.data.bases


def choose_models(
    table: Table,
    plain: Bases,
    methods: list[Method],
    rules: TermRules,
    scaling: str,
    families: list[Family],
) -> Iterator[Choice]:
    """Yield a model for each target, all on the same bases.

    The first family is the loss's. Any others are there to be tried against it.
    """
    drawn = [data.under(families[0]) for data in table.draw(plain)]
    linear = with_averages(plain, drawn[0], rules)
    # Sparse models come first, since a warp would hide a polynomial.
    probes = [
        try_sparse(replace(data, bases=linear), rules)
        for data in drawn[: _MAX_CONSULTED * (scaling in ("auto", "minmax"))]
    ]
    is_polynomial = probes and all(map(is_exact, probes))
    bases, working = _temper(
        drawn, methods, rules, "minmax" if is_polynomial else scaling
    )
    # Targets share their bases, so only a lone one can fall back on others.
    if not (scaling == "auto" and len(drawn) == 1):
        linear, probes = bases, probes if bases.scaling == "minmax" else []

    for target, (observed, data, method) in enumerate(
        zip(drawn, working, methods, strict=True)
    ):
        untempered = replace(observed, bases=linear)
        sparse = (
            probes[target] if target < len(probes) else try_sparse(untempered, rules)
        )
        observed, data = replace(observed, bases=bases), replace(data, bases=bases)
        if method.is_least_squares:
            trials = [sparse] if sparse else []
            if not is_exact(sparse):
                rebase = partial(_bases_for, plain, rules, scaling)
                draw = partial(_draw, table, target)
                trials.append(
                    _usual_trial(data, rules, families[1:], rebase, linear, draw)
                )
            fit = (trial := best_of(trials, untempered, rules)).fit
            start = None if fit.data.family.is_quadratic else fit.weights
            choice = Choice(
                observed, trial, method, fit.model.alpha, fit.data.unit, start
            )
        elif sparse and is_exact(sparse):
            trial = best_of([sparse], untempered, rules)
            choice = _under_loss(trial, observed, method.without_outliers(), rules)
        else:
            model, data = settle(observed, data, method, rules)
            choice = _carry_over(model, observed, data, method, rules, linear)
        if rules.alpha is None:
            # Guards against noise were set on a share of the rows; all need less.
            alpha, shift = data.share * choice.alpha, data.share * choice.shift
            choice = replace(choice, alpha=alpha, shift=shift)
        yield replace(choice, observed=replace(observed, bases=choice.bases))


def _usual_trial(
    data: WorkingData,
    rules: TermRules,
    links: list[Family],
    rebase: Callable[[WorkingData], Bases],
    linear: Bases,
    draw: Callable[[WorkingData, int], WorkingData],
) -> Trial:
    """Choose the terms and the link, try them out, and grow them on more rows."""
    model, data = choose_link(select_terms(data, rules), data, rules, links, rebase)
    trial = try_out(model, data, rules, replace(data, bases=linear))
    return extend(trial, model, data, rules, partial(draw, data))


def _bases_for(
    plain: Bases, rules: TermRules, scaling: str, data: WorkingData
) -> Bases:
    candidates = candidate_bases(replace(data, bases=plain), rules, scaling)
    return choose_bases([data], candidates, rules)


def _draw(table: Table, target: int, like: WorkingData, size: int) -> WorkingData:
    return table.draw(like.bases, size)[target].under(like.family, like.judge)


def _temper(
    drawn: list[WorkingData], methods: list[Method], rules: TermRules, scaling: str
) -> tuple[Bases, list[WorkingData]]:
    """Choose the bases, and return each target as it should steer the choice."""
    candidates = candidate_bases(drawn[0], rules, scaling)
    working = [
        pilot(replace(data, bases=candidates[-1]), method, rules)
        for data, method in zip(drawn, methods, strict=True)
    ]
    if rules.is_curve and rules.is_open and any(data.noise for data in working):
        brief = rules.limited(_MAX_PROBED_DEGREE)
        bases = choose_bases(drawn, candidates, brief)
        better = [
            outdo_pilot(replace(data, bases=bases), piloted, method, brief)
            for data, piloted, method in zip(drawn, working, methods, strict=True)
        ]
        working = [new or old for new, old in zip(better, working, strict=True)]
        if all(better):
            return bases, working
    return choose_bases(working[:_MAX_CONSULTED], candidates, rules), working


def _carry_over(
    model: Selection,
    observed: WorkingData,
    data: WorkingData,
    method: Method,
    rules: TermRules,
    linear: Bases,
) -> Choice:
    """Try the model out, and turn it into one for the loss."""
    if data.is_noiseless:
        method = method.without_outliers()
    if method.level in (None, 0.5):
        trial = try_out(model, data, rules, replace(data, bases=linear))
        return _under_loss(trial, observed, method, rules)
    method, unit, _, residuals = _priced(model, data, observed, method, rules)
    weights = observed.take(data.weights > 0).weights

    # Add the residuals' sizes, so that terms for the spread are chosen too.
    sizes = np.abs(residuals)
    sizes /= weights @ sizes or 1.0
    height = weighted_quantile(residuals, weights, method.level)
    raised = data.y.copy()
    raised[data.weights > 0] += height * sizes
    data, y, weights = replace(data, y=raised), observed.y, observed.weights
    trial = try_out(select_terms(data, rules), data, rules, replace(data, bases=linear))
    model, start = trial.fit.model, trial.fit.weights
    design = model.expansion(trial.fit.data.bases).design(data.X)
    penalty = unit * model.weight_penalties
    problem = Problem(design, y, weights, method.loss, _FREE, penalty, start)
    shift = _coverage_shift(problem, method, data) if rules.alpha is None else 0.0
    return Choice(observed, trial, method, model.alpha, unit, start, shift)


def _under_loss(
    trial: Trial, observed: WorkingData, method: Method, rules: TermRules
) -> Choice:
    model, data = trial.fit.model, trial.fit.data
    method, unit, start, _ = _priced(model, data, observed, method, rules)
    return Choice(observed, trial, method, model.alpha, unit, start)


def _priced(
    model: Selection,
    data: WorkingData,
    observed: WorkingData,
    method: Method,
    rules: TermRules,
) -> tuple[Method, float, Floats, Floats]:
    """Return the loss on the residuals' scale, its unit, and a least-squares fit.

    That is its weights, and its residuals on the rows that count.
    """
    kept, counted = observed.take(data.weights > 0), data.counted()
    expansion = model.expansion(data.bases)
    limits, design = monotone_constraint(expansion), expansion.design(counted.X)
    start = Problem(
        design,
        counted.y,
        counted.weights,
        SquaredError(),
        limits,
        model.weight_penalties,
    ).least_squares()
    residuals = counted.y - design @ start
    # A constraint that the data break leaves larger residuals than the noise.
    is_measured = data.noise and not rules.directions.any()
    misfit = 0 if is_measured else robust_scale(residuals, counted.weights)
    method = method.with_scale(lambda: max(data.noise, misfit))
    squared = float(counted.weights @ residuals**2)
    charged = float(model.weight_penalties @ start**2)
    unit = _unit(method, kept.y, kept.weights, residuals, squared, charged)
    return method, unit, start, residuals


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


def _coverage_shift(problem: Problem, method: Method, data: WorkingData) -> float:
    """Return how far a quantile fit falls short on units that it has not seen.

    The fit bends to its own rows, so that it covers too few fresh ones.
    """
    if not (
        data.n_units >= 2 * _N_FOLDS and data.n_effective <= 200 * problem.n_weights
    ):
        return 0.0
    residuals = np.empty(len(problem.y))
    # The units are sorted, so neighbours go to different folds.
    for units in fold_masks(np.arange(data.n_units) // _N_FOLDS, _N_FOLDS):
        held_out = units[data.units]
        w = method.solve(problem.take(~held_out))
        residuals[held_out] = problem.take(held_out).residuals(w)
    return float(weighted_quantile(residuals, problem.sample_weight, method.level))
