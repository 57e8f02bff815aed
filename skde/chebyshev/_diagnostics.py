"""Warn of a fit that has learnt nothing, or that a limit kept from learning more."""

import warnings

import numpy as np

from skde._utils import Floats
from skde.chebyshev._fitting import Outcome
from skde.chebyshev.selection._candidate import Candidate
from skde.chebyshev.selection._curve import autocorrelation
from skde.chebyshev.selection._rules import TermRules
from skde.chebyshev.selection._terms import select_ridge
from skde.chebyshev.selection._units import number_clusters
from skde.chebyshev.selection._validate import simplest_adequate

#: So strong an autocorrelation does not arise by chance among so many values.
_CORRELATED, _MANY_VALUES = 0.7, 100
_FEWEST_CLUSTERS = 10
#: A model overfits clusters if its loss on new ones is so many times that on new rows,
#: and this share of ridge's: below one, since its terms were selected on all clusters.
_WORSE, _AS_BAD = 1.15, 0.7


def warn_of_shortfalls(
    model: Candidate,
    rules: TermRules,
    outcome: Outcome,
    y: Floats,
    which: str,
    names: list[str],
) -> None:
    """Warn at most once. ``which`` names the target, if there are several."""
    data = model.data
    if data.n_units < 5 or np.ptp(data.y) ** 2 <= 4 * data.rounding:
        return
    constant = Candidate.constant(data)
    # Residuals below a hundredth of the target's spread are not worth a warning.
    is_open = rules.degree is None and model.glm.loss > 1e-4 * constant.glm.loss
    if is_open and (limit := _binding_limit(model, rules)):
        message = f"The fit is constrained{which} by the limit on {limit}."
    elif is_useless(model) and not _gains_under_own_loss(outcome, y):
        message = (
            f"The model predicts no better than a constant{which}, judged by rows that "
            "were left out. The features may not bear on y, or the rows may be too few."
        ) + " Or max_effects is too low." * (rules.is_capped)
    elif features := _overfitted_clusters(model, rules):
        message = (
            f"The rows come in clusters that share {[names[j] for j in features[:5]]}, "
            f"and the model{which} fits their own effects. If new rows will come "
            "from new clusters, such as other people, pass their labels as groups."
        )
    else:
        return
    warnings.warn(message, UserWarning, stacklevel=2)


def is_useless(model: Candidate) -> bool:
    """Tell whether a constant predicts as well, within one standard error.

    That must hold for the losses' roots too, or one wild row could decide it.
    """
    if model.data.levels:
        # Random intercepts are kept only if they do better.
        return False
    losses = np.abs([Candidate.constant(model.data).losses, model.losses])
    return not any(simplest_adequate(model.data, list(losses**p)) for p in (1, 0.5))


def _gains_under_own_loss(outcome: Outcome, y: Floats) -> bool:
    """Tell whether held-out predictions beat constants under the user's loss.

    Selection judges the mean, which may be flat while the best prediction is not.
    """
    family, rater, _, data, held_out = outcome
    if rater.is_glm or family.is_for_classes or not held_out:
        return False
    eta, offset = held_out[0].eta, data.offset[:, 0]
    constants = np.quantile(eta - offset, np.linspace(0, 1, 21))
    ours, *others = (
        rater.rate_predictions(y[data.rows], family.predictions(e[None]), data.weights)
        for e in (eta, *(each + offset for each in constants))
    )
    return ours < min(others)


def _overfitted_clusters(model: Candidate, rules: TermRules) -> list[int]:
    """Return the columns that mark clusters, if the model does badly on new ones."""
    data, used = model.data, sorted(model.terms.highest())
    numeric = [j for j in used if data.bases.is_polynomial[j]]
    if data.is_grouped or not numeric:
        return []
    # A designed grid has clusters too, but next to no noise.
    if model.loss < 0.01 * Candidate.constant(data).loss:
        return []
    clusters, features = number_clusters(data.X[:, numeric])
    if not features or clusters.max() < _FEWEST_CLUSTERS:
        return []

    def on_new_clusters(each: Candidate) -> float:
        return each.knowing(optimism=each.glm.optimism(clusters)).loss

    apart = on_new_clusters(model)
    is_bad = apart > _WORSE * model.loss
    is_bad = is_bad and apart > _AS_BAD * on_new_clusters(select_ridge(data, rules))
    return [numeric[j] for j in features] * is_bad


def _binding_limit(model: Candidate, rules: TermRules) -> str | None:
    """Return what the residuals show to be lacking, and what a user can do."""
    data, glm = model.data, model.glm
    if model.state and model.state.is_at_limit and not rules.is_limit_given:
        return (
            "terms: the data call for more. Raise max_terms, or drop features that "
            "do not matter"
        )
    # A group's rows have errors in common, whatever the degree. So have neighbours
    # of one class.
    if data.is_grouped or data.family.is_for_classes:
        return None
    counted, information = data.weights > 0, data.family.information(glm.eta)[0]
    pearson = (glm.score[0] * np.sqrt(data.weights / (information + 1e-300)))[counted]
    for j in np.flatnonzero(
        (rules.degree_caps >= _MANY_VALUES) & rules.bases.is_polynomial
    ):
        if autocorrelation(data.X[counted, j], pearson) > _CORRELATED:
            return (
                f"degree: its residuals still vary smoothly with feature {j}. Fit a "
                "shorter range of it, or add features for its cycles or steps"
            )
    return None
