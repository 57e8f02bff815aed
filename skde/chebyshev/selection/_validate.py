"""Pick among candidates by one held-out score and one rule, and say why."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from skde._held_out import first_adequate
from skde._utils import Floats, Mask
from skde.chebyshev.selection._candidate import Candidate
from skde.chebyshev.selection._working import WorkingData

N_FOLDS = 5
#: Folds are held out until they amount to so many units.
_ENOUGH_UNITS = 200
#: The most by which the bias of selection may multiply a fit's optimism.
_MAX_BIAS = 4
#: On so many units, and so many effective ones, ARD's factor varies less from table to
#: table than a fold's estimate of it does.
_MANY_UNITS, _MANY_EFFECTIVE, _USUAL_BIAS = 300, 100, 1.25


class Report(list[dict[str, Any]]):
    """The rows of ``selection_``."""

    def add(
        self,
        step: str,
        candidates: list[Candidate],
        winner: Candidate,
        reason: str,
        notes: Sequence[str] = (),
    ) -> Candidate:
        for each, note in zip(candidates, notes or [""] * len(candidates), strict=True):
            data = each.data
            name = f"{each.selector}, {data.bases.scaling}, {data.family.link.name}"
            figures = {"step": step, "terms": len(each.terms), "loss": each.loss}
            verdict = {"chosen": each is winner, "reason": reason * (each is winner)}
            self.append({"name": name + note} | figures | verdict)
        return winner


def simplest_adequate(
    data: WorkingData, losses: list[Floats], margin: float = 1
) -> int:
    """Apply the one-standard-error rule to the held-out losses of each model's rows."""
    totals = data.membership @ (data.weights * np.array(losses)).T
    is_squared = not (data.judge or data.family).power
    return first_adequate(totals.T, margin, is_squared * data.rounding)


def validate(
    candidates: list[Candidate], step: str, report: Report, margin: float = 1
) -> Candidate:
    """Return the first candidate within ``margin`` standard errors of the best.

    They come in order of preference, as from the simplest, and share their rows and
    the loss that judges them.
    """
    losses = [each.losses for each in candidates]
    winner = candidates[simplest_adequate(candidates[0].data, losses, margin)]
    if len(candidates) == 1:
        reason = "the only candidate"
    elif winner.loss <= min(each.loss for each in candidates):
        reason = "the lowest held-out loss"
    else:
        errors = f"{margin:.2g} standard error" + "s" * (margin != 1)
        reason = f"preferred, and within {errors} of the lowest loss"
    return report.add(step, candidates, winner, reason)


def nested(model: Candidate, select: Callable[[WorkingData], Candidate]) -> Candidate:
    """Add the bias of selection to a model's optimism, by nested cross-validation.

    The terms are selected again without each fold, and the fold's units are then left
    out of that model one at a time.
    """
    data, optimism = model.data, model.optimism.copy()
    if data.n_units >= _MANY_UNITS and data.n_effective >= _MANY_EFFECTIVE:
        bias = _USUAL_BIAS if model.selector == "ARD" else 1
        return model.knowing(optimism=bias * optimism)
    is_tried = np.zeros(len(data.y), dtype=bool)
    for fold in _folds(data):
        other = select(data.take(~fold)).on(data)
        optimism[:, fold] = (model.glm.eta - other.glm.eta + other.optimism)[:, fold]
        is_tried |= fold
    # The rows that were not tried are taken to have the same bias.
    optimism[:, ~is_tried] *= selection_bias(model, optimism, model.optimism, is_tried)
    return model.knowing(optimism=optimism)


def selection_bias(
    model: Candidate, optimism: Floats, own: Floats, rows: Mask | bool = True
) -> float:
    """Return the factor on a fit's ``own`` optimism that costs as much as this one."""
    data, glm = model.data, model.glm

    def error(optimism: Floats, rows: Mask | bool = True) -> float:
        losses = data.held_out_losses(glm.eta, optimism)
        return float(np.sqrt(abs(data.weights * rows @ losses)))

    ratio = error(optimism, rows) / (error(own, rows) or 1)
    training, estimated = error(0 * own), error(own)
    if not (ratio > 1 and estimated > training):
        return 1.0
    return min((ratio * estimated - training) / (estimated - training), _MAX_BIAS)


def _folds(data: WorkingData) -> list[Mask]:
    totals = data.membership @ data.weights
    if np.count_nonzero(totals) < N_FOLDS:
        return []
    # Dealt out by weight, so that no fold is left without any.
    draws = np.random.default_rng(0).random(data.n_units)
    order = np.lexsort((draws, -totals.astype(np.float32)))
    folds = (order.argsort() % N_FOLDS)[data.units]
    needed = np.ceil(N_FOLDS * _ENOUGH_UNITS / data.n_effective - 1e-6)
    return [folds == fold for fold in range(int(min(needed, N_FOLDS)))]
