"""Fit a selection, and find its errors on units that are left out."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from skde._held_out import first_adequate
from skde._utils import EPSILON, Floats, Ints
from skde._weights import (
    GAUSSIAN,
    Columns,
    Descent,
    descend,
    inverse_root,
    triangle,
    whitener,
)
from skde.chebyshev.selection._selection import Selection
from skde.chebyshev.selection._working import WorkingData

#: One less a leverage is not known more finely than this.
_LEAST_SPARE = 1e-11


class Ridge:
    """A model's fit to working data. ``whitened @ whitened.T * weights`` smooths y."""

    def __init__(self, data: WorkingData, model: Selection) -> None:
        self.data, self.model = data, model
        design, root = model.expansion(data.bases).design(data.X), np.sqrt(data.weights)
        #: Turns the terms into functions that are orthonormal, penalty included.
        self.whitener = _whiten(design * root[:, None], model.weight_penalties)
        self.whitened = design @ self.whitener
        centred = data.y - data.weights @ data.y
        components = (data.weights * centred) @ self.whitened
        self.weights = self.whitener @ components
        self.weights[0] += data.weights @ data.y
        self.residuals = centred - self.whitened @ components
        leverages = data.weights * np.vecdot(self.whitened, self.whitened)
        self.spare = np.maximum(1 - leverages, _LEAST_SPARE)

    @cached_property
    def left_out(self) -> Floats:
        return left_out(
            self.data.weights, self.data.units, self.whitened, self.residuals
        )

    @property
    def is_saturated(self) -> bool:
        """Whether the fit meets every row whatever ``y``, and so shows no error."""
        return bool(self.spare[self.data.weights > 0].max() < 1e-10)

    @property
    def sums(self) -> Floats:
        return (self.data.y - self.residuals)[None]

    @property
    def optimism(self) -> Floats:
        """What each row's own unit adds to its sums."""
        return (self.left_out - self.residuals)[None]

    def linearised(self, index: int) -> "Ridge":
        return self


class Mode:
    """A model's fit under a link, with the attributes that :class:`Ridge` shares."""

    def __init__(self, data: WorkingData, model: Selection) -> None:
        self.data, self.model = data, model
        design, w = model.expansion(data.bases).design(data.X).T, model.weights
        columns = Columns(lambda _: design, [slice(None)], design.size)
        descent = descend(data.family, columns, data.y, data.weights, w)
        descent.penalise(data.unit * model.weight_penalties)
        descent.settle(1e-7, 50)
        descent.renew()
        descent.penalise(descent.penalties)
        self.weights, self.sums = descent.w.ravel(), descent.sums
        self.optimism = optimism(descent, data.units)

    def linearised(self, index: int) -> Ridge:
        """Return the least-squares fit that one of the sums amounts to, near here."""
        data, family = self.data, self.data.family
        information = family.information(self.sums)[index] + 1e-12 * data.unit
        y = self.sums[index] + family.slopes(data.y, self.sums)[0][index] / information
        total = data.weights @ information
        weights = data.weights * information / total
        model = replace(self.model, alpha=self.model.alpha * data.unit / total)
        return Ridge(
            replace(data, y=y, weights=weights, is_linearised=True).under(GAUSSIAN),
            model,
        )


def fit_model(data: WorkingData, model: Selection) -> Ridge | Mode:
    return (Ridge if data.family.is_quadratic else Mode)(data, model)


def optimism(descent: Descent, units: Ints) -> Floats:
    """Return what each row's own unit adds to its sums, by a Newton step without it."""
    residuals = descent.weights * descent.pulls / (descent.bends + 1e-300)
    errors = np.empty_like(residuals)
    for rows, block in descent.columns:
        for k, (root, gram) in enumerate(
            zip(descent.roots, descent.grams, strict=True)
        ):
            # Under the strongest caution, most terms add no leverage.
            active = gram.diagonal() > 1e-7 * descent.penalties
            if 2 * active.sum() < len(active):
                whitened = block[active].T @ root[np.ix_(active, active)]
            else:
                whitened = block.T @ root
            own = descent.bends[k, rows], units[rows], whitened, residuals[k, rows]
            errors[k, rows] = left_out(*own)
    return errors - residuals


def _whiten(design: Floats, penalties: Floats) -> Floats:
    gram = design.T @ design
    if penalties[1:].min(initial=np.inf) > 1e-8 * gram.diagonal().max():
        return inverse_root(gram + np.diag(penalties))
    # A Gram matrix cannot resolve the tiny penalties that noiseless curves need.
    stacked = np.vstack([design, np.diag(np.sqrt(penalties))])
    first = whitener(triangle(stacked))
    nearly = stacked @ first
    return first @ inverse_root(nearly.T @ nearly)


def left_out(
    weights: Floats, units: Ints, whitened: Floats, residuals: Floats
) -> Floats:
    """Return each row's residual from the fit without its unit."""
    sizes = np.bincount(units)
    spare = 1 - weights * np.einsum("ij,ij->i", whitened, whitened)
    errors = residuals / np.maximum(spare, _LEAST_SPARE)
    order, n_axes = units.argsort(kind="stable"), whitened.shape[1]
    for size in np.unique(sizes[sizes > 1]):
        rows = order[sizes[units[order]] == size].reshape(-1, size)
        own, misses = whitened[rows], residuals[rows][..., None]
        pull = (own * weights[rows][..., None]).mT
        # Woodbury's identity gives two forms, of which the smaller is solved.
        identity = (1 + _LEAST_SPARE) * np.eye(min(size, n_axes))
        if size <= n_axes:
            misses = np.linalg.solve(identity - own @ pull, misses)
        else:
            misses = misses + own @ np.linalg.solve(
                identity - pull @ own, pull @ misses
            )
        errors[rows] = misses[..., 0]
    return errors


def simplest_adequate(
    data: WorkingData, losses: list[Floats], margin: float | Floats
) -> int:
    """Pick from models' held-out losses; rounding in ``y`` is as good as none."""
    totals = data.membership @ (data.weights * np.array(losses)).T
    is_squared = not (data.judge or data.family).power
    return first_adequate(totals.T, margin, is_squared * rounding(data.y))


def smallest_adequate(data: WorkingData, models: list[Selection]) -> Selection:
    """Pick from models of rising size, which may have next to no penalty."""
    losses, allowed = [], None
    for model in models:
        fit = fit_model(data, model)
        # A fit that meets a row whatever its y shows only rounding as its error there.
        spare = data.membership @ fit.linearised(0).spare
        n_met = np.count_nonzero(spare < 1e4 * _LEAST_SPARE)
        allowed = n_met if allowed is None else allowed
        if n_met > allowed:
            break
        losses.append(data.unseen_losses(fit.sums, fit.optimism))
    return models[simplest_adequate(data, losses, 1)]


def rounding(y: Floats) -> float:
    """Return the squared error that rounding alone may cause."""
    return float(4 * EPSILON * np.abs(y).max()) ** 2 + 1e-300
