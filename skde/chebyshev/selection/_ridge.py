"""A penalised least-squares model, and its errors on units that are left out."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skde._held_out import first_adequate
from skde._utils import EPSILON, Floats, Ints
from skde._weights import inverse_root, triangle, whitener
from skde.chebyshev._expansion import Expansion
from skde.chebyshev._features import Bases
from skde.chebyshev.selection._working import WorkingData

#: One less a leverage is not known more finely than this.
_LEAST_SPARE = 1e-11


@dataclass(frozen=True)
class Selection:
    """A model: squared error plus ``alpha * penalty @ coef**2`` over these terms."""

    #: A row of degrees per term, with a column for each of ``features``.
    terms: Ints
    penalty: Floats
    alpha: float
    #: Whether the data called for more terms than there was room for.
    is_cramped: bool = False
    #: Whether rows that share an ``X`` proved to have no error in common.
    has_free_repeats: bool = False
    #: None stands for all of them.
    features: Ints | None = None

    @property
    def weight_penalties(self) -> Floats:
        """The whole penalty on each weight, the free intercept first."""
        return self.alpha * np.r_[0, self.penalty]

    def expansion(self, bases: Bases) -> Expansion:
        return Expansion.of(bases, self.terms, self.features)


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
        return left_out(self.data, self.whitened, self.residuals)


def _whiten(design: Floats, penalties: Floats) -> Floats:
    gram = design.T @ design
    if penalties[1:].min(initial=np.inf) > 1e-8 * gram.diagonal().max():
        return inverse_root(gram + np.diag(penalties))
    # A Gram matrix cannot resolve the tiny penalties that noiseless curves need.
    stacked = np.vstack([design, np.diag(np.sqrt(penalties))])
    first = whitener(triangle(stacked))
    nearly = stacked @ first
    return first @ inverse_root(nearly.T @ nearly)


def left_out(data: WorkingData, whitened: Floats, residuals: Floats) -> Floats:
    """Return each row's residual from the fit without its unit."""
    weights, sizes = data.weights, np.bincount(data.units)
    spare = 1 - weights * np.einsum("ij,ij->i", whitened, whitened)
    errors = residuals / np.maximum(spare, _LEAST_SPARE)
    order, n_axes = data.units.argsort(kind="stable"), whitened.shape[1]
    for size in np.unique(sizes[sizes > 1]):
        rows = order[sizes[data.units[order]] == size].reshape(-1, size)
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
    data: WorkingData, errors: list[Floats], margin: float | Floats
) -> int:
    """Pick from models' held-out residuals; rounding in ``y`` is as good as none."""
    losses = data.membership @ (data.weights * np.square(errors)).T
    return first_adequate(losses.T, margin, rounding(data.y))


def smallest_adequate(data: WorkingData, models: list[Selection]) -> Selection:
    """Pick from models of rising size, which may have next to no penalty."""
    errors, allowed = [], None
    for model in models:
        fit = Ridge(data, model)
        # A fit that meets a row whatever its y shows only rounding as its error there.
        n_met = np.count_nonzero(data.membership @ fit.spare < 1e4 * _LEAST_SPARE)
        allowed = n_met if allowed is None else allowed
        if n_met > allowed:
            break
        errors.append(fit.left_out)
    return models[simplest_adequate(data, errors, 1)]


def rounding(y: Floats) -> float:
    """Return the squared error that rounding alone may cause."""
    return float(4 * EPSILON * np.abs(y).max()) ** 2 + 1e-300
