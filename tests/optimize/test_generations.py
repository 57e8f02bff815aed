"""One generation of each algorithm, against numbers worked by hand."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skde.optimize import DE, LSHADE, MDE, PSO, Box, Search
from skde.optimize._operators import draw_crossover, draw_donors


class Constant:
    """A generator whose uniform draws are all one number."""

    def __init__(self, value):
        self.value = value

    def random(self, shape, dtype=float):
        return np.full(shape, self.value, dtype)

    def integers(self, high, size, dtype=int):
        return np.zeros(size, dtype)

    def standard_normal(self, size):
        return np.zeros(size)

    def permutation(self, n):
        return np.arange(n)


def begin(optimizer, population, scores, draw=0.5, max_iter=1):
    # Equal draws leave the ring of donors in order: i gets i + 1, i + 2, ...
    population, scores = np.array(population, float), np.array(scores, float)
    domain = Box([-99] * population.shape[1], 99)
    search = Search(domain, Constant(draw), max_iter, population, scores)
    optimizer.start(search)
    return search


POINTS, SCORES = [[0, 0], [2, 4], [6, 2], [8, 8]], [3, 1, 2, 4]


@pytest.mark.parametrize(
    ("strategy", "expected"),
    [
        ("rand1bin", [[6, 9], [-1, -3], [6, 8], [5, 0]]),
        ("best1bin", [[0, 5], [1, 1], [6, 8], [1, 2]]),
        ("currenttopbest1bin", [[-1, 3], [1, 1], [8, 7], [4, 4]]),
    ],
)
def test_de_mutation(strategy, expected):
    optimizer = DE(4, 0.5, 0.9, strategy)
    assert_allclose(optimizer.ask(begin(optimizer, POINTS, SCORES)), expected)


def test_de_crossover_and_selection():
    optimizer = DE(4, 0.5, 0.1, "best1bin")
    search = begin(optimizer, POINTS, SCORES)
    trials = optimizer.ask(search)
    assert_allclose(trials, [[0, 0], [1, 4], [6, 2], [1, 8]])
    optimizer.tell(search, trials, np.array([3.0, 5.0, 2.0, 0.0]))
    assert_allclose(search.population, [[0, 0], [2, 4], [6, 2], [1, 8]])
    assert_allclose(search.scores, [3, 1, 2, 0])


@pytest.mark.parametrize(
    ("selection", "survivors"),
    [
        ("pooled", [1, 2, 4, 8, 12, 8.5, 1.5, 3, 6, 16]),
        ("parent", [1, 2, 4, 8, 16, 12, 8.5, 1.5, 3, 6]),
    ],
)
def test_mde(selection, survivors):
    optimizer = MDE.published().set_params(selection=selection)
    values = np.array([50, 1, 60, 2, 70, 4, 80, 8, 90, 16])
    search = begin(optimizer, values[:, None], values)
    trials = optimizer.ask(search)
    eta = 0.5 * (1.6487212707 - 1)  # G = G_max, so the exponent is one half.
    mutants = 1 + eta * np.array([2 - 4, 4 - 8, 8 - 16, 16 - 1, 1 - 2])
    assert_allclose(trials.ravel(), [*mutants, 12, 8.5, 1.5, 3, 6])
    optimizer.tell(search, trials, np.r_[[99.0] * 5, 9, 10, 11, 12, 13])
    assert_allclose(search.population.ravel(), survivors)


@pytest.mark.parametrize("rotate", [False, True])
def test_pso(rotate):
    # Equal factors on every axis give the same step however the axes turn.
    optimizer = PSO(2, inertia=0.5, cognitive=2, social=1, rotate=rotate)
    search = begin(optimizer, [[0, 0], [4, 8]], [1, 2])
    moved = optimizer.ask(search)
    assert_allclose(moved, [[0, 0], [2, 4]], atol=1e-12)
    optimizer.tell(search, moved, np.array([1.0, 3.0]))
    # 0.5 * (-2, -4) + 1 * (2, 4) + 0.5 * (-2, -4) is no velocity at all.
    assert_allclose(optimizer.ask(search), [[0, 0], [2, 4]], atol=1e-12)
    assert_allclose(search.population, [[0, 0], [4, 8]])


def test_lshade():
    optimizer = LSHADE(9, archive_rate=1)
    search = begin(optimizer, np.arange(9)[:, None], np.arange(9), max_iter=2)
    trials = optimizer.ask(search)
    factor = 0.5 + 0.1 * np.tan((np.pi / 2 - np.arctan(5)) / 2)
    # Individual 0 is the elite, and draws the partners 5 and 4.
    assert trials[0, 0] == pytest.approx(factor * (5 - 4))
    search.memory["factors"] = np.r_[0.2, 0.8, np.ones(7)]
    optimizer.tell(search, trials, np.r_[-3.0, 0.0, [99.0] * 7])
    lehmer = (3 * 0.2**2 + 0.8**2) / (3 * 0.2 + 0.8)
    assert_allclose(search.memory["mean_factors"], [lehmer, *[0.5] * 5])
    assert_array_equal(search.memory["archive"].ravel(), [0, 1])
    assert_array_equal(search.scores, [-3, 0, 2, 3, 4, 5])  # sqrt(9 * 4) remain


def test_donors_are_distinct_and_even(rng):
    donors = draw_donors(4000, 4, 5, rng)
    own = np.broadcast_to(np.arange(5), (4000, 1, 5))
    everyone = np.sort(np.concatenate([own, donors], axis=1), axis=1)
    assert (everyone == np.arange(5)[:, None]).all()
    assert_allclose(np.bincount(donors[:, 0, 0])[1:], 1000, rtol=0.1)


def test_crossover_takes_at_least_one_coordinate(rng):
    assert (draw_crossover((50, 20, 6), 0, rng).sum(axis=2) == 1).all()
    assert draw_crossover((50, 20, 6), 1, rng).all()
