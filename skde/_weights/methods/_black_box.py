"""Losses that offer only their values: a search, and a local polish."""

import numpy as np
from scipy.optimize import Bounds, minimize

from skde._utils import Floats
from skde._weights._problem import Problem
from skde._weights._spaces import Space
from skde._weights.methods._base import Method

_STEP = 1e-6
_MAX_GRADIENTS = 50


class BlackBox(Method):
    def polish(self, problem: Problem, space: Space, point: Floats) -> Floats:
        """Run L-BFGS-B, on gradients from finite differences."""

        def decode(points: Floats) -> Floats:
            # On the simplex this rescales to a sum of one, so bounds are enough.
            return problem.constraint.repair(space.decode(points))

        def value_and_gradient(x: Floats) -> tuple[float, Floats]:
            steps = _STEP * np.eye(len(x))
            ahead, behind = x + steps, np.maximum(x - steps, space.lower)
            values = problem.objective(decode(np.vstack([x, ahead, behind])))
            rises = np.subtract(*values[1:].reshape(2, -1))
            return values[0], rises / (ahead - behind).diagonal()

        # Trial points may leave the loss's range; such a polish is then discarded.
        with np.errstate(all="ignore"):
            first_value, gradient = value_and_gradient(point)
            # Scaled so that the first step is short, whatever the loss's units.
            unit = 1e2 * np.linalg.norm(gradient)
            if not 0 < unit < np.inf:
                # On a plateau, the least-squares weights are the safest of equals.
                is_tied = problem.start is not None and unit == 0
                return problem.rough_answer() if is_tied else decode(point[None])[0]

            def scaled(x: Floats) -> tuple[float, Floats]:
                if not np.isfinite(decode(x[None])).all():
                    return np.inf, np.zeros_like(x)
                value, gradient = value_and_gradient(x)
                return (value - first_value) / unit, gradient / unit

            result = minimize(
                scaled,
                point,
                jac=True,
                method="L-BFGS-B",
                bounds=Bounds(space.lower, np.inf),
                options={"maxfun": _MAX_GRADIENTS, "ftol": 0, "gtol": 1e-12},
            )
            return problem.snap(decode(result.x[None])[0])
