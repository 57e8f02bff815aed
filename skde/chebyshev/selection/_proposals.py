"""Terms to try next: the neighbours of strong ones, and what residuals call for."""

import numpy as np

from skde._utils import Floats, Ints, Mask
from skde.chebyshev.selection._factors import Factors

_MAX_CANDIDATES = 6000
#: Degrees up to this are screened, whether or not lower ones lead to them.
_SCREENED_DEGREE = 20
_MAX_PARTNERS = 400


def within_reach(factors: Factors, terms: Ints, least: int) -> Mask:
    """Mark the factors of at most twice the highest degree of their feature so far."""
    highest = np.zeros(factors.feature.max() + 2, np.intp)
    np.maximum.at(highest, factors.feature[terms], factors.degree[terms])
    return factors.degree <= np.maximum(2 * highest, least)[factors.feature]


def _partners(factors: Factors, degree: int) -> Ints:
    """Return the factors up to this degree that may interact, but for rare levels."""
    places = np.flatnonzero((factors.degree <= degree) & factors.may_interact)[1:]
    rarity = -factors.variance[places].astype(np.float32) * factors.is_indicator[places]
    order = np.lexsort((rarity, factors.is_indicator[places]))
    return np.sort(places[order[:_MAX_PARTNERS]])


def neighbours(factors: Factors, terms: Ints, degree: int = 1) -> Ints:
    """Return terms to consider, given the present ones from the strongest down.

    A term's neighbours have one more factor of up to this degree, or another of the
    same feature.
    """
    reached = within_reach(factors, terms, 3)
    partners = _partners(factors, degree)
    count = _MAX_CANDIDATES // max(len(partners), 1)
    # Features that do nothing alone may still matter in pairs.
    lines = terms[count:][factors.degrees(terms[count:]) == 1]
    strong = np.vstack([terms[:count], lines[:count]])
    stems, places = strong.repeat(len(partners), axis=0), np.tile(partners, len(strong))

    owners, slots = np.nonzero(terms * (terms[:, 1:2] > 0).sum(axis=1, keepdims=True))
    shorn = terms[owners]
    features = factors.feature[shorn[np.arange(len(owners)), slots]]
    shorn[np.arange(len(owners)), slots] = 0
    shorn = -np.sort(-shorn, axis=1)
    # Terms that differ in that one factor have the same neighbours.
    lines = factors.keys(shorn) + features.astype(np.uint64)
    first = np.sort(np.unique(lines, return_index=True)[1])
    options = np.flatnonzero(reached)
    lines, others = np.nonzero(features[first, None] == factors.feature[options])
    lines, others = first[lines[:_MAX_CANDIDATES]], options[others[:_MAX_CANDIDATES]]

    found, _ = factors.times(np.vstack([stems, shorn[lines]]), np.r_[places, others])
    return np.vstack([found, factors.singles(reached)])


def screen(
    factors: Factors, terms: Ints, scores: Floats, spread: Floats
) -> tuple[Ints, Floats, float]:
    """Return the terms that pass a score test, given the present ones as above.

    ``scores`` are the weighted residuals, and ``spread`` their variances. Also return
    the test statistics, and the share of the residuals that all pairs could explain.
    """
    # Beyond an even share of the rows, high degrees could only fit noise.
    top = int(np.clip(scores.shape[1] // len(factors.curved), 2, _SCREENED_DEGREE))
    # Linear factors and, for symmetric effects, quadratic ones.
    low = _partners(factors, 2)
    is_low = np.isin(np.arange(len(factors.feature)), low)
    is_curved = np.isin(factors.feature, factors.curved)
    high = factors.singles(within_reach(factors, terms, top) & is_curved & ~is_low)
    strong = terms[~is_low[terms[:, 0]] | terms[:, 1:].any(axis=1)]
    strong = strong[: 2 * _MAX_CANDIDATES // max(len(low), 1)]
    stems = np.vstack([0 * terms[:1], factors.singles(is_low), strong])
    width, right = len(stems), slice(1, len(low) + 1)

    shapes = (2, len(scores), width, len(low)), (2, len(scores), len(high))
    joint, alone = map(np.zeros, shapes)
    unit = np.sqrt(spread.mean())
    scores = (scores / unit).astype(np.float32)
    spread = (spread / unit**2).astype(np.float32)
    for rows, block in factors.design(np.vstack([stems[1:], high]))[0]:
        values = block.astype(np.float32)
        for moment, weights in enumerate((scores[:, rows], spread[:, rows])):
            alone[moment] += weights @ values[width:].T
            for total, own in zip(joint[moment], weights, strict=True):
                total += values[:width] @ (values[right] * own).T
            values *= values
    joint, alone = (each[0] ** 2 / (each[1] + 1e-9) for each in (joint, alone))

    # So high that no candidate should reach it by chance.
    threshold = 2 * np.log(joint.size + alone.size + 1) + 4
    left, partner = np.nonzero(joint.max(axis=0) > threshold)
    products, allowed = factors.times(stems[left], low[partner])
    passes = alone.max(axis=0) > threshold
    statistics = joint.mean(axis=0)[left, partner][allowed], alone.mean(axis=0)[passes]
    # Each pair is there twice, and chance gives a score of one to any not yet fitted.
    keys = factors.keys(stems[right])
    is_new = ~np.isin(keys[:, None] + keys, factors.keys(terms))
    unexplained = float(
        np.sum(joint.mean(axis=0)[right][is_new] - 1) / 2 / scores.shape[1]
    )
    return np.vstack([products, high[passes]]), np.concatenate(statistics), unexplained
