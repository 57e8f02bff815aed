"""An interior-point method for linear programmes with a quadratic penalty.

SciPy's ``linprog`` takes no quadratic term, and is slow on tall, dense matrices.
"""

from dataclasses import dataclass

import numpy as np

from skde._utils import Floats
from skde._weights._linalg import triangle, whitener

_MAX_STEPS = 150
_TOLERANCE = 1e-14


@dataclass
class Program:
    """Minimise ``linear @ x + penalty @ x**2 + prices @ max(bounds - rows @ x, 0)``.

    Without ``prices``, every ``rows @ x >= bounds`` must hold. In any case
    ``inequalities @ x >= 0`` and ``equalities @ x == 1``.
    """

    rows: Floats
    bounds: Floats
    prices: Floats | None
    linear: Floats
    penalty: Floats
    inequalities: Floats
    equalities: Floats

    def solve(self, origin: Floats, scale: float) -> Floats:
        """Solve from a point that meets the equalities, with residuals near ``scale``.

        The steps are taken in whitened coordinates around that point, so accuracy
        is relative to the residuals, whatever the units and offsets.
        """
        prices = np.empty(0) if self.prices is None else self.prices
        gain = len(self.rows) / (prices.sum() or 1.0)
        root_curvature = np.sqrt(2 * gain * scale * self.penalty)

        sizes = np.linalg.norm(self.rows, axis=0) / np.sqrt(len(self.rows))
        sizes[sizes == 0] = sizes[sizes > 0].min(initial=scale)
        inequalities, equalities = (
            matrix / np.linalg.norm(matrix / sizes, axis=1, keepdims=True)
            for matrix in (self.inequalities, self.equalities)
        )
        rows = np.vstack([self.rows, inequalities])
        bounds = np.r_[self.bounds, np.zeros(len(inequalities))]
        basis = whitener(
            triangle(np.vstack([triangle(rows), equalities, np.diag(root_curvature)]))
        )
        curvature = root_curvature[:, None] * basis
        step = _predictor_corrector(
            np.asfortranarray(rows @ basis),
            (bounds - rows @ origin) / scale,
            np.maximum(gain * prices, 1e-30),
            gain * (self.linear + 2 * self.penalty * origin) @ basis,
            curvature.T @ curvature,
            equalities @ basis,
        )
        return origin + scale * (basis @ step)


def _predictor_corrector(
    rows: Floats,
    bounds: Floats,
    prices: Floats,
    linear: Floats,
    hessian: Floats,
    equalities: Floats,
) -> Floats:
    """Run Mehrotra's method, with ``equalities @ x == 0``.

    The first ``len(prices)`` rows may be broken at that price. ``primal`` holds
    each row's slack and then each priced row's shortfall; ``dual`` holds their
    multipliers, of which a priced row's two add up to its price.
    """
    n_rows, n_priced, n_free = len(rows), len(prices), len(linear)
    x = np.zeros(n_free)
    primal = 1 + np.maximum(np.r_[-bounds, bounds[:n_priced]], 0)
    dual = np.r_[prices / 2, np.ones(n_rows - n_priced), prices / 2]
    system = np.zeros((n_free + len(equalities),) * 2)
    system[n_free:, :n_free], system[:n_free, n_free:] = equalities, equalities.T

    def net(values: Floats, sign: int) -> Floats:
        """Combine each row's slack entry with its shortfall entry."""
        combined = values[:n_rows].copy()
        combined[:n_priced] += sign * values[n_rows:]
        return combined

    def direction(products: Floats | float) -> tuple[Floats, Floats, Floats]:
        """Take the Newton step towards ``primal * dual == products``."""
        wanted = products / dual
        dual_change = row_weights * (net(wanted, -1) - excess)
        right_side = (dual[:n_rows] + dual_change) @ rows - linear - hessian @ x
        x_step = np.linalg.solve(system, np.r_[right_side, -equalities @ x])[:n_free]
        row_step = dual_change - row_weights * (rows @ x_step)
        dual_step = np.concatenate([row_step, -row_step[:n_priced]])
        return x_step, wanted - primal - ratio * dual_step, dual_step

    def lengths(primal_step: Floats, dual_step: Floats) -> tuple[float, float]:
        """Return how far each step can go while staying positive."""
        first = -1 / min((primal_step / primal).min(), -1)
        second = -1 / min((dual_step / dual).min(), -1)
        # A quadratic term ties the two together.
        return (min(first, second),) * 2 if hessian.any() else (first, second)

    for _ in range(_MAX_STEPS):
        gap = primal @ dual / len(dual)
        excess = rows @ x - bounds
        if gap < _TOLERANCE:
            break
        ratio = primal / dual
        row_weights = 1 / net(ratio, 1)
        scaled = rows * np.sqrt(row_weights)[:, None]
        normal = scaled.T @ scaled + hessian
        # Keeps the system solvable when the optimum is not unique.
        normal.flat[:: n_free + 1] *= 1 + 1e-15 * n_free
        system[:n_free, :n_free] = normal

        _, primal_step, dual_step = direction(0.0)
        first, second = lengths(primal_step, dual_step)
        reached = (primal + first * primal_step) @ (dual + second * dual_step)
        aim = gap * (reached / len(dual) / gap) ** 3
        x_step, primal_step, dual_step = direction(aim - primal_step * dual_step)
        first, second = lengths(primal_step, dual_step)
        x += 0.999 * first * x_step
        primal += 0.999 * first * primal_step
        dual += 0.999 * second * dual_step
    return x
