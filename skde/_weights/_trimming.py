"""Starting points and a local solver for trimmed losses.

Both follow FAST-LTS (Rousseeuw and Van Driessen, 2006).
"""

from dataclasses import replace

import numpy as np

from skde._utils import Floats
from skde._weights._problem import Problem

_N_SUBSETS = 150
# With more weights than this, hardly any random subset is free of outliers.
_MAX_WEIGHTS_FOR_SUBSETS = 30


def concentrate(problem: Problem, w: Floats, max_steps: int = 100) -> Floats:
    """Refit on the rows that fit best, until they stay the same."""
    previous: Floats = np.zeros(len(problem.y))
    for _ in range(max_steps):
        kept = problem.loss.kept_weights(problem.residuals(w), problem.sample_weight)
        if np.array_equal(kept, previous):
            break
        w, previous = replace(problem, sample_weight=kept).least_squares(), kept
    return w


def trimmed_starts(problem: Problem, rng: np.random.Generator) -> Floats:
    """Return fits to small random subsets, each refitted twice on its best rows."""
    starts = [problem.rough_answer()]
    problem = problem.sample(max(1000, 5 * problem.n_weights))
    if problem.n_weights <= _MAX_WEIGHTS_FOR_SUBSETS:
        size = min(problem.n_weights, len(problem.y))
        starts += [
            problem.take(rng.choice(len(problem.y), size, False)).least_squares()
            for _ in range(_N_SUBSETS)
        ]
    return np.array([concentrate(problem, w, max_steps=2) for w in starts])
