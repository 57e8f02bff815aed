"""Search for the chosen models' coefficients on all the rows, and assess them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from skde._utils import Floats, Ints
from skde._weights import Family, Method, Problem, Solution
from skde.chebyshev._inputs import Rows
from skde.chebyshev._target_loss import TargetLoss
from skde.chebyshev._unseen_levels import tilt_averages
from skde.chebyshev.inference import (
    Anova,
    Covariance,
    HeldOut,
    assess,
    choose_reach,
    collinear_margin,
    damp_trend,
)
from skde.chebyshev.model import ChebyshevModel, Expansion, monotone_constraint
from skde.chebyshev.model._terms import union
from skde.chebyshev.selection._transfer import Choice
from skde.chebyshev.selection._working import WorkingData
from skde.losses._links import LOG

#: It takes a problem, its method, and a map from coefficients to the model so far.
Search = Callable[[Problem, Method, Callable[[Floats], ChebyshevModel]], Solution]


class Outcome(NamedTuple):
    """What a fit predicts for one target, on its training rows and held out."""

    family: Family
    #: It knows the user's loss, with any scale that the fit gave it.
    rater: Method
    #: For all the rows, as a loss takes them.
    predictions: Floats
    sample: WorkingData
    #: One for each linear predictor, or none if the fit meets every row whatever its y.
    held_out: list[HeldOut]


@dataclass
class Fit:
    """The model of all targets, and lists with an entry per target or predictor."""

    model: ChebyshevModel
    outcomes: list[Outcome]
    covariances: list[Covariance | None]
    #: By target: each coefficient's penalty per unit of alpha, and the loss curve.
    penalties: Floats
    histories: list[Floats]
    #: If components were fitted: their loadings, and what ``Inference`` takes of them.
    loadings: Floats | None = None
    mixing: Any = None


def fit_choices(
    rows: Rows,
    losses: list[TargetLoss],
    choices: list[Choice],
    search: Search,
    mix: Callable[[Floats], Floats] = np.asarray,
) -> Fit:
    """Fit each target. ``mix`` turns their coefficients into those of the outputs."""
    family, bases = losses[0].family_of(choices[0]), choices[0].bases
    link = family.link
    terms, indices = union([choice.terms for choice in choices], bases.has_levels)
    # Any feature may be missing from a new row.
    sample, highest = choices[0].observed, terms.highest()
    unknown = {j: top for j, top in highest.items() if j not in bases.averages}
    averages = bases.averaged(sample.X, sample.weights, unknown).averages
    bases = replace(bases, averages={j: averages[j] for j in highest})
    table = np.zeros((1 + len(terms), len(choices) * link.n_predictors))
    ceilings = np.full(mix(table).shape[1], np.inf)
    outputs = mix(table), link.name, ceilings, family.is_for_classes
    model = ChebyshevModel(rows.schema, bases, terms, *outputs)
    fit = Fit(model, [], [], np.full((len(choices), len(table)), np.inf), [])
    for t, (loss, choice) in enumerate(zip(losses, choices, strict=True)):

        def with_coef(coef: Floats, t: int = t) -> ChebyshevModel:
            own = slice(t, t + link.n_predictors)
            coef = coef.reshape(link.n_predictors, -1)
            if levels := choices[t].model.data.levels:
                coef = np.hstack([coef, levels.coef])
            table[indices[t], own] = coef.T
            return replace(fit.model, coef=mix(table.copy()))

        _fit_target(fit, t, rows, loss, choice, indices[t], search, with_coef)
    fit.model = tilt_averages(fit.model, link, sample, rows.offset[sample.rows])
    return fit


def _fit_target(
    fit: Fit,
    target: int,
    rows: Rows,
    loss: TargetLoss,
    choice: Choice,
    indices: Ints,
    search: Search,
    with_coef: Callable[[Floats], ChebyshevModel],
) -> None:
    y, offset, chosen = rows.Y[:, target].copy(), rows.offset_of(target), choice.model
    (method, scale), family = loss.final(choice, y), loss.family_of(choice)
    link = family.link
    expansion = replace(chosen.expansion, bases=fit.model.bases)
    penalty = scale * np.r_[0, chosen.penalty]
    penalties = choice.alpha * penalty if choice.alpha else scale * chosen.penalties
    is_balanced = link is LOG and bool(loss.method.power) and choice.rules.alpha is None
    given, searched, capped = offset, offset, y.copy()
    if levels := chosen.data.levels:
        # The search finds the other coefficients, given these. A quantile or a cost
        # has to see errors as large as new rows will have.
        table = np.pad(levels.coef.T, [(1, 0), (0, 0)])
        offset = offset + Expansion(fit.model.bases, levels.terms, table)(rows.X)
        searched = offset.copy()
        if loss.is_searched or not choice.method.is_glm:
            searched[levels.rows] = given[levels.rows] + levels.held_out[levels.rows]
    if is_balanced and family.power > 1:
        capped[chosen.data.rows] = chosen.data.capped_targets(chosen.glm.eta)
    problem = Problem(
        rows.X,
        capped,
        rows.weights,
        method.loss,
        monotone_constraint(expansion),
        np.tile(penalties, link.n_predictors),
        choice.start,
        link,
        expand=expansion.design,
        offset=searched if searched.any() else None,
    )
    solution = search(problem, method, with_coef)
    coef = solution.weights.reshape(link.n_predictors, -1)
    coef = monotone_constraint(expansion, coef[0]).repair(coef)
    coef[:, 0] += choice.shift
    # A shift of all the classes' linear predictors means nothing, so none is left in.
    coef = coef - coef.mean(axis=0) if link.n_predictors > 1 else coef
    eta = (replace(expansion, coef=coef.T)(rows.X) + offset).T
    history = solution.history
    if is_balanced:
        # Only Poisson's score equation meets the total. This spreads capped claims too.
        balance = np.log(rows.weights @ y / (rows.weights @ family.predictions(eta)))
        coef[:, 0], eta = coef[:, 0] + balance, eta + balance
    fit.model = with_coef(coef)
    fit.model.ceilings[target] = link.ceiling(eta, given.T)

    # Only a search under the user's own loss has given it a scale.
    rater = loss.method if method.is_glm else method
    if levels:
        penalty = np.r_[penalty, levels.penalties / (choice.alpha or 1)]
    if judge := chosen.data.judge:
        # A deviance stood in for squared error, and is reported in its units.
        ours, theirs = (rows.weights @ each.losses(y, eta) for each in (judge, family))
        rate = float(ours / theirs) if theirs else 1.0
        penalty, history = rate * penalty, rater.report(rate * history, y, rows.weights)
    fit.penalties[target, indices] = penalty
    fit.histories.append(history)

    found = [assess(choice, k, own, indices) for k, own in enumerate(coef)]
    assessed = [each for each in found if each] if all(found) else []
    fit.covariances += [each[0] if each and assessed else None for each in found]
    reach, margin = fit.model.bases.reach, fit.model.bases.margin
    for k, (part, _) in enumerate(assessed):
        reach = np.minimum(
            reach, choose_reach(fit.model, part, _working_spread(choice, k))
        )
    for part, _ in assessed[:1]:
        margin = np.maximum(margin, collinear_margin(fit.model, part, choice.observed))
    fit.model = fit.model.with_bases(reach=reach, margin=margin)
    predictions, held_out = family.predictions(eta), [each for _, each in assessed]
    fit.outcomes.append(Outcome(family, rater, predictions, choice.observed, held_out))


def extend_left_out(
    fitted: Floats, left_out: Floats | float, errors: Floats, sample: WorkingData
) -> Floats:
    """Return left-out predictions for all the rows, given those of the sample.

    Any other row loses the share of its error that is usual in the sample.
    """
    seen = errors[sample.rows]
    weighted = (seen.T * sample.weights).T
    optimism = np.sum(weighted * (fitted[sample.rows] - left_out))
    found = fitted - optimism / (np.sum(weighted * seen) or np.inf) * errors
    found[sample.rows] = left_out
    return found


def damp_series(fit: Fit, choices: list[Choice], anova: Anova) -> ChebyshevModel:
    """Damp the dates that make a time series, by their cycles or by serial errors."""
    model, parts = fit.model, [part for part in fit.covariances if part]
    dates = {j for j, _ in model.schema.cycles} | {each.time for each in choices}
    damping = np.ones(len(model.bases))
    for j in (j for j in model.terms.highest() if j in dates):
        damping[j] = damp_trend(model, anova, parts, choices[0].observed.X, j)
    return model.with_bases(damping=damping)


def _working_spread(choice: Choice, k: int) -> float:
    """Return the standard deviation of the working response of IRLS."""
    model, (residuals, weights) = choice.model, choice.model.working_residuals()
    response = model.glm.eta - model.data.added + residuals
    return float(np.sqrt(np.cov(response[k], aweights=weights[k], ddof=0)))
