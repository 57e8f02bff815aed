"""Rank a model's main effects and interactions by backward elimination."""

import heapq
from collections import defaultdict
from collections.abc import Iterable
from copy import copy
from itertools import combinations
from math import comb, log
from typing import NamedTuple

import numpy as np

from skde._utils import Floats, Ints, blocks
from skde._weights import inverse_root
from skde.chebyshev.model import Effect
from skde.chebyshev.selection._candidate import Candidate

#: Beside an interaction, a main effect needs this share of the evidence to stay.
_MAIN_EFFECT_COST = 0.2


class Step(NamedTuple):
    """When an effect was eliminated."""

    #: It rises from step to step, with the Wald statistic.
    strength: float
    is_significant: bool
    #: The rise in the loss to expect, and the same in units of the dispersion.
    cost: float
    chi_squared: float


def eliminate(model: Candidate, is_even: bool = False) -> dict[Effect, Step]:
    """Take the effects out, the weakest first, with the interactions that hold them.

    Interactions need more evidence than main effects, unless ``is_even``.
    """
    own, above = defaultdict(list), defaultdict(list)
    for place, effect in enumerate(model.terms.effects(), 1):
        own[effect].append(place)
    for effect in with_sub_effects(own):
        for part in with_sub_effects([effect]):
            above[part].append(effect)
    posterior, n_features = _Posterior(model), len(model.terms.highest())
    steps: dict[Effect, Step] = {}

    def by_chance(effect: Effect) -> float:
        """Return the most that chance gives among so many (Foster and George, 1994)."""
        return 2 * log(1 + comb(n_features, len(effect)))

    def rate(effect: Effect) -> tuple[float, bool, list[Effect], Ints]:
        lost = [each for each in above[effect] if each not in steps]
        places = np.array([place for each in lost for place in own[each]], np.intp)
        wald, needed = posterior.wald(places), sum(map(by_chance, lost))
        price = needed * (1 if effect[1:] else _MAIN_EFFECT_COST)
        # In single precision, so that rounding does not order twins.
        strength = np.float32(min(wald / (len(lost) if is_even else price), 1e38))
        return float(strength), wald > needed, lost, places

    # An effect mostly gains as others go, so only the weakest needs rating again.
    queue, highest = sorted((rate(e)[0], -len(e), e) for e in above), 0.0
    while queue:
        _, order, effect = heapq.heappop(queue)
        if effect in steps:
            continue
        strength, is_significant, lost, places = rate(effect)
        if queue and strength > queue[0][0]:
            heapq.heappush(queue, (strength, order, effect))
            continue
        cost, highest = posterior.condition_on_zero(places), max(highest, strength)
        # The highest order goes first, and bears the cost.
        step = Step(highest, is_significant, 0, 0)
        steps |= dict.fromkeys(lost[::-1], step)
        steps[lost[-1]] = step._replace(
            cost=cost, chi_squared=cost / posterior.dispersions[0]
        )
    return steps


def mean_leverage(model: Candidate) -> float:
    glm = model.glm
    return float(min(glm.edf.sum() / len(glm.coef) / len(model.data.y), 1 - 1e-6))


def with_sub_effects(effects: Iterable[Effect]) -> list[Effect]:
    """Return the effects and all that they contain, the lowest orders first."""
    found = {
        part for e in effects for n in range(len(e)) for part in combinations(e, n + 1)
    }
    return sorted(found, key=lambda effect: (len(effect), effect))


class _Posterior:
    """Laplace's approximation to that of the coefficients, as some are set to zero."""

    def __init__(self, model: Candidate) -> None:
        glm, coef = model.glm, model.glm.coef
        if model.evidence > 1 and model.start is not None:
            # The sample's Hessian stands in for that of all those rows.
            glm, coef = copy(glm).penalize(glm.penalties / model.evidence), model.start
        # A move costs the rise in the objective less that in the penalty. Where the fit
        # can meet its rows anyway, new rows feel each term's move as if it were alone.
        grams, leverage = glm.grams, mean_leverage(model)
        variances = np.einsum("kii->ki", grams) - grams[:, 0] ** 2 / grams[:, :1, 0]
        self._first, self._coef = coef, coef
        self._prices = leverage**2 * variances - glm.penalties
        self._whole, self._edf = glm.roots @ glm.roots.mT, np.r_[0, glm.edf]
        self._scales = np.linalg.norm(glm.roots, axis=-1, keepdims=True) + 1e-150
        #: The covariance is ``whole - spent @ spent.T``.
        self._spent, self._n_spent = np.zeros_like(glm.grams), 0
        self.dispersions = _dispersions(model) / model.evidence

    def _whitened(self, places: Ints) -> tuple[Floats, Floats]:
        """Return the map that whitens these coefficients, and their images under it."""
        scales, spent = self._scales[:, places], self._spent[:, places, : self._n_spent]
        covariance = self._whole[:, places[:, None], places] - spent @ spent.mT
        covariance /= scales * scales.mT
        try:
            whitener = np.array([inverse_root(each) for each in covariance])
        except np.linalg.LinAlgError:
            whitener = np.array([np.inf])
        if np.abs(whitener).max() > 1e5:
            # What the others determine but for rounding is known no better than that.
            values, axes = np.linalg.eigh(covariance)
            whitener = axes / np.sqrt(values.clip(1e-12))[:, None]
        whitener /= scales
        return whitener, whitener.mT @ self._coef[:, places, None]

    def wald(self, places: Ints) -> float:
        """Return the Wald statistic of these terms."""
        if not len(places):
            return 0.0
        edf = self._edf[places]
        dispersion = self.dispersions[places] @ edf / edf.sum()
        return float(np.sum(self._whitened(places)[1] ** 2) / dispersion)

    def condition_on_zero(self, places: Ints) -> float:
        """Return how much further the predictions move, as a rise in the loss."""
        if not len(places):
            return 0.0
        whitener, scores = self._whitened(places)
        spent = self._spent[..., : self._n_spent]
        gains = (self._whole[:, places].mT - spent @ spent[:, places].mT) @ whitener
        start, self._n_spent = self._n_spent, self._n_spent + len(places)
        self._spent[..., start : self._n_spent] = gains
        before, self._coef = self._coef, self._coef - (gains @ scores)[..., 0]
        moves = (self._coef - self._first) ** 2 - (before - self._first) ** 2
        return max(float(np.sum(scores**2) + np.vdot(moves, self._prices)), 0)


def _dispersions(model: Candidate) -> Floats:
    """Return the variance of each term's score, per unit of its information.

    It is halfway between the usual one, which comes first, and the sandwich estimate.
    """
    data, glm = model.data, model.glm
    design, hessian = glm.design.matrix().T, glm.hessian_weights.sum(axis=0)
    means = design @ hessian / hessian.sum()
    means[0] = 0
    # Residuals are too small, and held-out ones too large, by about the same factor.
    fitted = data.weights * glm.score
    held_out = fitted + data.weights * glm.curvature * model.optimism
    is_shared = np.bincount(data.units)[data.units] > 1
    totals = data.membership[np.unique(data.units[is_shared])][:, is_shared]
    own = np.empty(len(design))
    for part in blocks(len(design), 2**17 // len(hessian) + 8):
        centred = design[part] - means[part, None]
        squares, shared = centred**2, centred[:, is_shared].T
        products = fitted * held_out * ~is_shared @ squares.T
        for total, *both in zip(products, fitted, held_out, strict=True):
            a, b = (totals @ (each[is_shared, None] * shared) for each in both)
            total += np.einsum("ij,ij->j", a, b)
        own[part] = np.abs(products).sum(axis=0) / (squares @ hessian + 1e-300)
    usual = np.median(own)
    return np.r_[usual, (own[1:] + usual) / 2] + data.rounding / len(data.y)
