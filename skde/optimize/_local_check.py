"""Test that a run's best point is a minimum, by a finite-difference Newton descent.

A population that agrees with itself proves nothing: it may have shrunk on a slope,
against a bound or across a narrow valley. These probes owe nothing to it.
"""

from collections.abc import Iterator

import numpy as np

from skde._utils import EPSILON, Floats, Mask, blocks
from skde.optimize._constraints import INFEASIBLE
from skde.optimize._curvature import (
    LARGEST_RISE,
    Model,
    Stencil,
    choose_stencil,
    fit_model,
    parabola_minimum,
)
from skde.optimize._record import Record
from skde.optimize._region import Region

_CLEAR_OF_NOISE = 1e3
_MAX_STEP_SIZES = 50
_STEP_LENGTHS = np.r_[16, 8, 4, 3, 2, 1.5, 0.5 ** np.arange(6), 0.2 ** np.arange(3, 8)]
_STRIDES = 4.0 ** np.arange(6)
_N_CORRECTIONS = 4
_VALUES_PER_BATCH = 2**20
_ROUNDS_TO_FIND_AXES = 3
_GRID_SIZE = 12
_PLATEAU_SHARE = 0.15


class LocalCheck:
    """Probes around the record's best point, and follows whatever is better."""

    def __init__(
        self, record: Record, region: Region, tol: float, rng: np.random.Generator
    ) -> None:
        self._record = record
        self._region = region
        self._tol = max(tol, 8 * EPSILON)
        self._rng = rng
        self._is_real = ~region.integer & (region.lower < region.upper)
        self._noise = 0.0
        self._recentre()

    def is_on_slope(self) -> bool:
        """Tell whether a step gains that is far longer than the last digits."""
        share = self._tol**0.25
        steps = np.diag(share * self._region.magnitude(self._x, share))
        self._measure_noise()
        self._rises(self._x + np.vstack([steps, -steps]))
        return self._has_gained()

    def reaches_minimum(self, patience: int) -> bool:
        """Descend until nothing better is near.

        Give up after ``patience`` rounds that gained without help from a model, as
        a population is the better tool for such ground.
        """
        unaided = 0
        while True:
            axes, has_gained, n_rounds = np.diag(self._is_real)[self._is_real], False, 0
            while True:
                self._snap()
                model, was_useful = self._probe(axes.astype(np.float64))
                axes, n_rounds = model.axes, n_rounds + 1
                if self._has_gained():
                    has_gained = True
                    unaided += not was_useful
                    if unaided > patience:
                        return False
                elif model.is_resolved:
                    return True
                elif n_rounds >= _ROUNDS_TO_FIND_AXES:
                    break
            # Axes fitted across a kink can lose a direction, so begin afresh.
            if not has_gained:
                return True

    def survey(self) -> tuple[bool, Mask]:
        """Move each parameter alone over its whole range.

        Return whether that gained, and which parameters lie on a plateau: they
        matter elsewhere, but here they are flat over much of their range.
        """
        self._recentre()
        region, n_parameters = self._region, len(self._x)
        grid = region.grid(_GRID_SIZE)
        far = _PLATEAU_SHARE * np.ptp(region.encode(grid), axis=0)
        on_plateau = np.zeros(n_parameters, dtype=bool)
        for column in np.flatnonzero(region.lower < region.upper).tolist():
            values = np.vstack([grid, region.scatter(_GRID_SIZE, self._rng)])
            is_moved = np.arange(n_parameters) == column
            points, rises = self._rises(np.where(is_moved, values, self._x))
            moves = np.abs(region.encode(points) - region.encode(self._x))[:, column]
            is_flat = (np.abs(rises) <= self._noise) & (moves > far[column])
            on_plateau[column] = is_flat.any() and self._matters_elsewhere(column)
        return self._has_gained(), on_plateau

    def _matters_elsewhere(self, column: int) -> bool:
        points = self._region.scatter(4 * _GRID_SIZE, self._rng)
        others = points.copy()
        others[:, column] = np.roll(points[:, column], 1)
        rises = self._rises(np.vstack([points, others]))[1].reshape(2, -1)
        first, second = rises[:, np.isfinite(rises).all(axis=0)]
        return not np.allclose(first, second, rtol=1e-9, atol=self._noise)

    def _recentre(self) -> None:
        self._x, self._fun = self._record.x, self._record.fun
        self._resolution = self._tol * np.where(
            self._x == 0, self._tol * self._region.width, np.abs(self._x)
        )

    def _has_gained(self) -> bool:
        return self._fun - self._record.fun > self._noise

    def _rises(self, points: Floats) -> tuple[Floats, Floats]:
        """Return the points made feasible, and their scores above the centre's."""
        points = self._region.nearest_feasible(points)
        scores = self._record.generation(points)
        if self._region.constraints:
            scores[scores >= INFEASIBLE] = np.inf
        return points, scores - self._fun

    def _snap(self) -> None:
        """Try a bound or zero for parameters close to one: steps never get there."""
        self._recentre()
        region, x = self._region, self._x
        zero = np.maximum(region.lower, 0)
        anchors = np.array([region.lower, region.upper, zero])
        nearest = np.choose(np.abs(anchors - x).argmin(axis=0), anchors)
        reach = np.sqrt(self._tol) * np.where(region.log, x, region.width)
        is_close = (x != nearest) & (np.abs(x - nearest) <= reach)
        if is_close.any():
            alone = np.diag(is_close)[is_close]
            _, rises = self._rises(np.where(alone, nearest, x))
            harmless = alone[rises <= 0].any(axis=0)
            points, rises = self._rises(np.where([is_close, harmless], nearest, x))
            if rises.min() <= self._record.fun - self._fun:
                self._record.x = points[rises.argmin()]
            self._recentre()

    def _measure_noise(self) -> None:
        """Find the change in score that rounding, or a move within tol, can cause."""
        self._noise = 2 * EPSILON * abs(self._fun)
        nudges = np.diag(self._resolution)[self._is_real]
        if len(nudges):
            _, rises = self._rises(self._x + np.vstack([nudges, -nudges]))
            # The gentler side of each, as the other may be over a cliff.
            gentler = np.abs(rises).reshape(2, -1).min(axis=0)
            self._noise += 2 * gentler.max(where=np.isfinite(gentler), initial=0)

    def _probe(self, axes: Floats) -> tuple[Model, bool]:
        """Probe along the axes, and then as a model of those probes advises.

        Return the model, and whether its step beat the probes.
        """
        self._measure_noise()
        stencils, flat_axes = [], []
        best_moves = np.zeros_like(self._x)
        for axis, (moves, rises) in zip(axes, self._line_scans(axes), strict=True):
            if rises.min() < 0:
                best_moves += moves.reshape(-1, len(axis))[rises.argmin()]
            if stencil := choose_stencil(moves, rises, _CLEAR_OF_NOISE * self._noise):
                stencils.append(stencil)
            else:
                flat_axes.append(axis)
        model = Model(0 * self._x, axes[:0], axes[:0], is_resolved=True)
        if stencils:
            model = fit_model(stencils, self._paired_rises(stencils))
        if flat_axes:
            model.axes, model.is_resolved = np.vstack([model.axes, *flat_axes]), False

        by_probes = self._record.fun - self._fun
        steps = np.outer(_STEP_LENGTHS, model.step)
        steps = np.vstack([steps, best_moves, self._random_steps(stencils)])
        _, rises = self._rises(self._x + steps)
        by_model = rises[: len(_STEP_LENGTHS)].min()
        if len(model.walls) and not model.is_resolved and by_model < -self._noise:
            by_model = min(by_model, self._follow_valley(model))
        return model, bool(by_model <= by_probes)

    def _follow_valley(self, model: Model) -> float:
        """Take long steps, each corrected back to the valley's floor.

        A straight step soon leaves a curved valley. Return the lowest rise reached.
        """
        points, rises = self._rises(self._x + np.outer(_STRIDES, model.step))
        lowest = np.inf
        for _ in range(_N_CORRECTIONS):
            points, rises = points[rises < LARGEST_RISE], rises[rises < LARGEST_RISE]
            if not len(points):
                break
            # By the model, the floor is about this far away.
            lengths = np.sqrt(np.abs(rises) + _CLEAR_OF_NOISE * self._noise)
            steps = lengths[:, None, None] * model.walls
            probes = points[:, None] + np.array([steps, -steps])
            _, sides = self._rises(probes.reshape(-1, len(self._x)))
            forward, backward = sides.reshape(2, len(points), -1)
            shares = parabola_minimum(forward, backward, rises[:, None])
            corrections = (shares[..., None] * steps).sum(axis=1)
            points, rises = self._rises(points + corrections)
            lowest = min(lowest, rises.min())
        return lowest

    def _line_scans(self, axes: Floats) -> Iterator[tuple[Floats, Floats]]:
        """Yield the moves and rises, forwards and backwards, along each axis."""
        size = _VALUES_PER_BATCH // (_MAX_STEP_SIZES * len(self._x))
        for block in blocks(len(axes), size):
            scans = [self._step_sizes(axis) for axis in axes[block]]
            steps = np.vstack(scans)
            points, rises = self._rises(self._x + np.vstack([steps, -steps]))
            moves = (points - self._x).reshape(2, len(steps), -1)
            cuts = np.cumsum([len(scan) for scan in scans])[:-1]
            parts = (np.split(each, cuts, 1) for each in (moves, rises.reshape(2, -1)))
            yield from zip(*parts, strict=True)

    def _step_sizes(self, axis: Floats) -> Floats:
        """Return steps of every power of ten from tol to the domain's width."""
        moving = axis != 0
        if not moving.any():
            return axis[None]
        axis = axis / np.abs(axis).max()
        reach = np.maximum(self._region.width, np.abs(self._x))
        with np.errstate(over="ignore"):
            shortest, longest = (
                np.log10(max((ends[moving] / np.abs(axis[moving])).min(), 1e-300))
                for ends in (self._resolution, reach)
            )
        n_sizes = int(np.clip(longest - shortest + 2, 2, _MAX_STEP_SIZES))
        return np.outer(np.logspace(shortest, longest, n_sizes), axis)

    def _paired_rises(self, stencils: list[Stencil]) -> Floats:
        steps = np.array([stencil.step for stencil in stencils])
        paired = np.zeros((len(steps), len(steps)))
        pairs = np.array(np.tril_indices(len(steps), -1))
        for block in blocks(pairs.shape[1], _VALUES_PER_BATCH // len(self._x)):
            first, second = pairs[:, block]
            points = self._x + steps[first] + steps[second]
            paired[first, second] = self._rises(points)[1]
        return paired + paired.T

    def _random_steps(self, stencils: list[Stencil]) -> Floats:
        """Return random moves, for what no model covers: kinks, edges and integers."""
        rng, integer = self._rng, self._region.integer
        size = 4 * len(self._x)
        steps = np.reshape([stencil.step for stencil in stencils], (-1, len(self._x)))
        lengths = 10 ** rng.uniform(-1, 3, (size, 1))
        moves = lengths * rng.standard_normal((size, len(steps))) @ steps
        units = np.diag(integer)[integer].astype(np.float64)
        hops = rng.integers(-1, 2, (4 * len(units), len(units))) @ units
        # Steps of one would take for ever to cross a wide range.
        widest = self._region.width.max(where=integer, initial=1)
        n_lengths = np.log2(max(widest, 1)) // 2 + 1
        leaps = np.kron(4.0 ** np.arange(n_lengths)[:, None], units)
        return np.vstack([moves, leaps, -leaps, hops])
