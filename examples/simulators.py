"""Seven test functions from the literature on computer experiments.

The formulas and ranges are those that Surjanovic and Bingham list in their Virtual
Library of Simulation Experiments. They are for reporting a result, not for tuning.
"""

import numpy as np
from scipy.stats import qmc


def ishigami(a, b, c):
    return np.sin(a) * (1 + 0.1 * c**4) + 7 * np.sin(b) ** 2


def borehole(well, reach, upper, head, lower, tail, length, conductivity):
    log = np.log(reach / well)
    drag = 2 * length * upper / (log * well**2 * conductivity)
    return 2 * np.pi * upper * (head - tail) / (log * (1 + drag + upper / lower))


def wing_weight(area, fuel, aspect, sweep, q, taper, thickness, load, gross, paint):
    cosine = np.cos(np.radians(sweep))
    shape = (
        (aspect / cosine**2) ** 0.6 * taper**0.04 * (100 * thickness / cosine) ** -0.3
    )
    size = area**0.758 * fuel**0.0035 * q**0.006 * (load * gross) ** 0.49
    return 0.036 * shape * size + area * paint


def otl_circuit(b1, b2, feedback, c1, c2, gain):
    base, driven = 12 * b2 / (b1 + b2), gain * (c2 + 9)
    parts = (base + 0.74) * driven + 11.35 * feedback + 0.74 * feedback * driven / c1
    return parts / (driven + feedback)


def piston(mass, area, start, spring, pressure, ambient, gas):
    force = pressure * area + 19.62 * mass - spring * start / area
    energy = pressure * start * ambient / gas
    volume = area / (2 * spring) * (np.sqrt(force**2 + 4 * spring * energy) - force)
    return 2 * np.pi * np.sqrt(mass / (spring + area**2 * energy / volume**2))


def sobol_g(*x):
    a = np.c_[[0, 1, 4.5, 9, 99, 99, 99, 99]]
    return np.prod((np.abs(4 * np.array(x) - 2) + a) / (1 + a), axis=0)


def friedman(a, b, c, d, e):
    return 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e


#: Each function, with the lower and the upper ends of its inputs.
SIMULATORS = {
    "ishigami": (ishigami, [-np.pi] * 3, [np.pi] * 3),
    "borehole": (
        borehole,
        [0.05, 100, 63070, 990, 63.1, 700, 1120, 9855],
        [0.15, 50000, 115600, 1110, 116, 820, 1680, 12045],
    ),
    "wing weight": (
        wing_weight,
        [150, 220, 6, -10, 16, 0.5, 0.08, 2.5, 1700, 0.025],
        [200, 300, 10, 10, 45, 1, 0.18, 6, 2500, 0.08],
    ),
    "OTL circuit": (
        otl_circuit,
        [50, 25, 0.5, 1.2, 0.25, 50],
        [150, 70, 3, 2.5, 1.2, 300],
    ),
    "piston": (
        piston,
        [30, 0.005, 0.002, 1000, 90000, 290, 340],
        [60, 0.02, 0.01, 5000, 110000, 296, 360],
    ),
    "Sobol-G": (sobol_g, [0] * 8, [1] * 8),
    "Friedman": (friedman, [0] * 5, [1] * 5),
}


def runs(simulator, n_runs, seed):
    """Return a Latin hypercube of inputs, and the outputs there."""
    function, low, high = simulator
    X = qmc.scale(qmc.LatinHypercube(len(low), rng=seed).random(n_runs), low, high)
    return X, function(*X.T)
