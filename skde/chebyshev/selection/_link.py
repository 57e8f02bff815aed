"""Choose the link, or find that the mean needs none."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from skde._weights import Family, family_of
from skde.chebyshev.model import Bases
from skde.chebyshev.selection._candidate import Candidate
from skde.chebyshev.selection._rules import TermRules
from skde.chebyshev.selection._terms import pilot_model, select_ridge, select_terms
from skde.chebyshev.selection._validate import Report, simplest_adequate, validate
from skde.chebyshev.selection._working import WorkingData
from skde.losses._links import LOGIT


def choose_link(
    model: Candidate,
    links: list[Family],
    rules: TermRules,
    scale: Callable[[WorkingData, TermRules], Bases],
    report: Report,
) -> Candidate:
    """Return the model under the best family, judged by squared errors on ``y``."""

    def scaled(rival: WorkingData) -> WorkingData:
        return replace(rival, bases=scale(rival, rules))

    data = model.data
    rivals = [data.under(each, family_of(each.link)) for each in links]
    if not data.family.is_quadratic:
        # Under a given link, its usual variance needs no evidence in its favour.
        models = [*(select_terms(each, rules) for each in rivals), model]
        return validate(models, "variance", report, 2) if rivals else model
    # Where the root predicts zero its loss is flat, and without noise on the other
    # rows, too little holds its coefficients in place.
    if not rivals or model.loss <= ((1e-5 if data.y.min() else 0.1) * data.spread) ** 2:
        return model
    # A warp that imitates the logit's bends would count against the logit itself.
    early = [each.family.link is LOGIT for each in rivals]
    rivals = [
        scaled(each) if flag else each for each, flag in zip(rivals, early, strict=True)
    ]
    pilots = [pilot_model(each, rules) for each in (data, *rivals)]
    if not (best := pilots.index(validate(pilots, "link", report, 2))):
        return model
    rival = rivals[best - 1] if early[best - 1] else scaled(rivals[best - 1])
    # The largest rows can drown out a gain, so the better on a typical row comes first.
    models = [model, select_terms(rival, rules)]
    models.sort(key=lambda each: data.weights @ np.sqrt(each.losses))
    return validate(models, "link", report)


def has_linear_mean(model: Candidate, data: WorkingData, rules: TermRules) -> bool:
    """Tell whether a line fits once rows are weighted by how their noise grows.

    Unweighted, the largest rows bend a model, and a link wins by its weights alone.
    """
    means = model.data.family.predictions(model.glm.eta).clip(0)
    logs = np.log(means + 0.05 * (data.weights @ data.y))
    sizes = np.log(model.losses + 0.01 * np.median(model.losses) + data.rounding)
    covariance = np.cov(logs, sizes, aweights=data.weights, ddof=0)
    if not covariance[0, 1] > 0.5 * covariance[0, 0] > 0:
        return False
    weights = data.weights * np.exp(-min(covariance[0, 1] / covariance[0, 0], 2) * logs)
    weighted = replace(data, weights=weights / weights.sum())
    line = select_ridge(weighted, rules).losses
    return not (
        simplest_adequate(weighted, [line, model.losses])
        or simplest_adequate(weighted, [line, select_terms(weighted, rules).losses], 2)
    )
