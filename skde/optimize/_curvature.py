"""A quadratic model of the score, from probes along a set of axes."""

from dataclasses import dataclass

import numpy as np

from skde._utils import Floats

# Below this eigenvalue, errors in the differences could hide a descent.
_WELL_RESOLVED = 0.02
#: Sums of a few rises below this cannot overflow.
LARGEST_RISE = 1e300


@dataclass
class Stencil:
    """A step along one axis, and the rises in score forwards and backwards.

    ``backward`` is NaN if the domain only allows the step forwards.
    """

    step: Floats
    forward: float
    backward: float = np.nan


@dataclass
class Model:
    """Newton's step, and axes along which the parameters do not interact.

    ``walls`` holds the free axes but the flattest, scaled to a curvature of one.
    """

    step: Floats
    axes: Floats
    walls: Floats
    is_resolved: bool


def choose_stencil(moves: Floats, rises: Floats, clear: float) -> Stencil | None:
    """Return the shortest probe whose effect is ``clear`` of rounding, if any.

    ``moves`` has shape (2, n_lengths, n_parameters): forwards and backwards, by
    growing lengths, and cut short where they left the domain.
    """
    forwards, backwards = moves
    is_mirrored = np.abs(forwards + backwards) <= 0.1 * np.abs(forwards - backwards)
    is_finite = np.abs(rises) < LARGEST_RISE
    diagonal = np.abs(np.where(is_finite, rises, 0).sum(axis=0))
    usable = is_mirrored.all(axis=1) & is_finite.all(axis=0) & (diagonal > clear)
    if usable.any():
        length = usable.argmax()
        return Stencil(forwards[length], *rises[:, length])
    usable = is_finite & (np.abs(rises) > clear)
    if usable.any():
        length, side = np.argwhere(usable.T)[0]
        return Stencil(moves[side, length], rises[side, length])
    return None


def fit_model(stencils: list[Stencil], paired: Floats) -> Model:
    """Fit the model, given the rises ``paired[i, j]`` of two steps taken together."""
    steps = np.array([stencil.step for stencil in stencils])
    forward, backward = np.array([(s.forward, s.backward) for s in stencils]).T
    is_free = ~np.isnan(backward)
    diagonal = np.where(is_free, forward + backward, forward)
    units = np.sqrt(np.abs(diagonal))
    with np.errstate(over="ignore"):
        hessian = (paired - forward - forward[:, None]) / units / units[:, None]
    # Larger entries come from a cliff or a kink, and would swamp the others.
    hessian = np.where(np.isfinite(hessian), hessian, 0).clip(-2, 2)
    np.fill_diagonal(hessian, np.sign(diagonal))
    steps /= units[:, None]

    curvatures, rotation = np.linalg.eigh(hessian[np.ix_(is_free, is_free)])
    principal = rotation.T @ steps[is_free]
    sizes = np.maximum(np.abs(curvatures), 1e-8)[:, None]
    inverse = principal / sizes
    slopes = ((forward - backward) / (2 * units))[is_free]
    # A parameter leaves its bound best with the free ones following along.
    followed = steps[~is_free] - hessian[np.ix_(~is_free, is_free)] @ rotation @ inverse
    return Model(
        step=-slopes @ rotation @ inverse,
        axes=np.vstack([principal, followed]),
        walls=(principal / np.sqrt(sizes))[1:],
        is_resolved=bool(is_free.all() and curvatures[0] > _WELL_RESOLVED),
    )


def parabola_minimum(forward: Floats, backward: Floats, centre: Floats) -> Floats:
    """Return where the parabola through three scores is lowest, in steps; else 0."""
    with np.errstate(all="ignore"):
        diagonal = forward + backward - 2 * centre
        shares = (backward - forward) / (2 * diagonal)
    return np.where((diagonal > 0) & np.isfinite(shares), shares, 0).clip(-10, 10)
