"""Functions of one basin, on which a search should not claim a false success."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import Bounds, differential_evolution

from skde.optimize import Box, minimize

#: A point is the optimum if its gap is this small. Gaps are built to be about one
#: where a parameter is wrong by its own size.
FOUND = 1e-6


@dataclass
class Problem:
    """Minimise ``unit * (gap + offset)``, where ``gap`` is zero at the optimum."""

    gap: Callable
    box: Box
    unit: float = 1.0
    offset: float = 0.0

    def __call__(self, points):
        with np.errstate(all="ignore"):
            return self.unit * (self.gap(points) + self.offset)

    def is_optimum(self, point):
        with np.errstate(all="ignore"):
            return bool(self.gap(point[None])[0] <= FOUND)


def ellipsoid(rng, centre, decades):
    """Return a rotated bowl whose curvatures run from 1 to ``10**decades``."""
    n = len(centre)
    axes = np.linalg.qr(rng.normal(size=(n, n))).Q * np.logspace(0, decades / 2, n)
    return lambda x: (((x - centre) @ axes) ** 2).sum(axis=1)


def near_an_edge(rng, n):
    width = 10 ** rng.uniform(3, 9)
    margins = rng.uniform(0.1, 5, n)
    centre = np.where(rng.random(n) < 0.7, margins, width - margins)
    return Problem(ellipsoid(rng, centre, 2), Box(np.zeros(n), width))


def on_a_bound(rng, n):
    centre = rng.uniform(0.5, 3, n) * (rng.random(n) < 0.5)
    slopes = rng.uniform(0, 2, n) * (centre == 0)
    bowl = ellipsoid(rng, centre, 4)
    box = Box(np.zeros(n), 10 ** rng.uniform(1, 6))
    return Problem(lambda x: bowl(x) + x @ slopes, box, offset=1)


def many_decades(rng, n, log=False):
    bowl = ellipsoid(rng, rng.uniform(-7, 5, n) * np.log(10), 1)
    return Problem(lambda x: bowl(np.log(x)), Box([1e-9] * n, 1e6, log=log))


def many_decades_with_log(rng, n):
    return many_decades(rng, n, log=True)


def growth(rng, n):
    times = np.linspace(0, rng.uniform(20, 200), 30)
    truth = rng.uniform(0.5, 5) * np.exp(rng.uniform(1, 4) * times / times[-1])

    def gap(p):
        return ((p[:, [0]] * np.exp(p[:, [1]] * times) - truth) ** 2).mean(axis=1)

    return Problem(gap, Box([0, 0], [10 ** rng.uniform(1, 4), rng.uniform(1, 10)]))


def decay(rng, n):
    times = np.linspace(0, 4, 30)
    truth = rng.uniform(1, 5) * np.exp(-rng.uniform(0.3, 3) * times) + rng.uniform(1, 2)

    def gap(p):
        fit = p[:, [0]] * np.exp(-p[:, [1]] * times) + p[:, [2]]
        return ((fit - truth) ** 2).mean(axis=1)

    return Problem(gap, Box(np.zeros(3), 10 ** rng.uniform(1, 7, 3)))


def overflow(rng, n):
    centre, rates = rng.uniform(-3, 3, n), rng.uniform(1, 10, n)
    box = Box([-(10 ** rng.uniform(1, 3))] * n, 10 ** rng.uniform(1, 3))
    return Problem(lambda x: (np.cosh(rates * (x - centre)) - 1).sum(axis=1), box)


def penalty(rng, n):
    centre = rng.uniform(-3, 3, n)
    bowl, normal = ellipsoid(rng, centre, 3), rng.normal(size=n)
    margin = 10 ** rng.uniform(-3, 0)

    def gap(x):
        fails = ((x - centre) @ normal > margin) | (abs(x - centre).max(axis=1) > 6)
        return np.where(fails, 1e20, bowl(x))

    return Problem(gap, Box([-10] * n, 10))


def narrow_well(rng, n):
    bowl = ellipsoid(rng, rng.uniform(1, 4, n), 1)
    box = Box(np.zeros(n), 10 ** rng.uniform(1, 3))
    return Problem(lambda x: 1 - np.exp(-bowl(x) / 10), box)


def ill_conditioned(rng, n):
    bowl = ellipsoid(rng, rng.uniform(-4, 4, n), rng.uniform(4, 12))
    return Problem(bowl, Box([-5] * n, 5), offset=rng.choice([0, 1, 1000]))


def curved_valley(rng, n):
    steepness, centre = 10 ** rng.uniform(2, 6), rng.uniform(-1.5, 1.5)

    def gap(x):
        walls = x[:, 1:] - np.sin(2 * x[:, :-1])
        return steepness * (walls**2).sum(axis=1) + (x[:, 0] - centre) ** 2

    return Problem(gap, Box([-3] * n, 3), offset=rng.choice([0, 100]))


def units_and_offset(rng, n):
    bowl = ellipsoid(rng, rng.uniform(-4, 4, n), 3)
    offset = rng.choice([-1, 1]) * 10 ** rng.uniform(3, 8)
    return Problem(bowl, Box([-5] * n, 5), 10 ** rng.uniform(-30, 30), offset)


def at_zero(rng, n):
    box = Box(-(10 ** rng.uniform(0, 6, n)), 10 ** rng.uniform(0, 6, n))
    return Problem(ellipsoid(rng, np.zeros(n), rng.uniform(0, 3)), box)


FAMILIES = (
    near_an_edge,
    on_a_bound,
    many_decades,
    many_decades_with_log,
    growth,
    decay,
    overflow,
    penalty,
    narrow_well,
    ill_conditioned,
    curved_valley,
    units_and_offset,
    at_zero,
)


def draw(family, seed):
    rng = np.random.default_rng([seed, FAMILIES.index(family)])
    return family(rng, int(rng.integers(2, 9)))


def run(optimizer, family, seed, **settings):
    """Return whether the run found the optimum, and whether it claimed to."""
    problem = draw(family, seed)
    if optimizer.startswith("SciPy"):
        result = scipy_de(problem, 0 if "tol" in optimizer else 0.01, seed)
    else:
        result = minimize(
            problem, problem.box, optimizer, random_state=seed, **settings
        )
    return problem.is_optimum(result.x), bool(result.success)


def scipy_de(problem, tol, seed):
    """Run SciPy's DE with its polish, on logarithms where the box asks for them."""
    box = problem.box
    encode, decode = (np.log, np.exp) if box.log.any() else (np.array, np.array)
    with np.errstate(all="ignore"):
        result = differential_evolution(
            lambda x: problem(decode(x.T).reshape(-1, box.n_parameters)).squeeze(),
            Bounds(encode(box.lower), encode(box.upper)),
            tol=tol,
            vectorized=True,
            updating="deferred",
            rng=seed,
        )
    result.x = decode(result.x)
    return result
