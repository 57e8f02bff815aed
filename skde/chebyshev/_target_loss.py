"""What is minimised under a link, and what stands in for it while terms are chosen."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from skde._utils import Floats, robust_scale
from skde._weights import (
    GAUSSIAN,
    LEAST_SQUARES,
    LOG_LOSS,
    MEDIAN,
    Family,
    Method,
    Prober,
    family_of,
    family_of_classes,
    stabilizing_family,
    under_link,
)
from skde.chebyshev.selection._transfer import Choice
from skde.losses._links import IDENTITY, LOG, LOGIT, SQRT, Link


@dataclass(frozen=True)
class TargetLoss:
    """One target's loss, and the ``surrogate`` loss that chooses its model."""

    method: Method
    surrogate: Method
    family: Family
    #: Whether a search must follow the surrogate's fit, since the two losses differ.
    is_searched: bool = False
    is_on_link_scale: bool = False

    @classmethod
    def for_numbers(
        cls, methods: list[Method], link: Link, Y: Floats, weights: Floats
    ) -> list[Self]:
        """Return one for each column of ``Y``. They share one family."""
        first = methods[0]
        if link.lowest < first.loss.link.lowest:
            raise ValueError(
                f"loss={first.given or first.loss!r} needs positive predictions, which "
                f"link={link.name!r} cannot ensure. Use 'log', 'sqrt' or 'auto'."
            )
        if link is IDENTITY:
            return [cls(method, method, GAUSSIAN) for method in methods]
        if link is LOGIT and not 0 <= Y.min() <= Y.max() <= 1:
            raise ValueError(
                "Under the logit link y must be a share within [0, 1], but it runs "
                f"from {Y.min():g} to {Y.max():g}."
            )
        if not (least := np.min(weights @ Y)) > 0:
            raise ValueError(
                f"Under the {link.name} link every prediction is positive, but the "
                f"mean of y is {least:g}."
            )
        if (
            len(powers := {method.power for method in methods}) == 1
            and None not in powers
        ):
            family = family_of(link, first.power or 0)
            return [cls(each, under_link(each, family), family) for each in methods]
        if 0 < Y.min() <= Y.max() < link.highest and (
            first.level or first.robustness(Y[:, 0], weights).is_robust
        ):
            # A quantile of y is the link's inverse of the same quantile of its link.
            surrogate = first if first.level else MEDIAN
            family = stabilizing_family(link)
            return [cls(method, surrogate, family, True, True) for method in methods]
        family = family_of(link, 1.0 * (Y.min() >= 0))
        family = stabilizing_family(link) if link is LOGIT else family
        return [
            cls(each, under_link(LEAST_SQUARES, family), family, True)
            for each in methods
        ]

    @classmethod
    def for_classes(cls, method: Method, n_classes: int, prober: Prober | None) -> Self:
        family = family_of_classes(n_classes)
        if method.wants_likelihood or (
            prober and prober.ignores_confidence(method.loss)
        ):
            return cls(method, under_link(LOG_LOSS, family), family)
        return cls(method, under_link(LOG_LOSS, family), family, True)

    @property
    def working_family(self) -> Family:
        return GAUSSIAN if self.is_on_link_scale else self.family

    def working_targets(self, y: Floats) -> Floats:
        return self.family.link(y) if self.is_on_link_scale else y

    def importance(self, y: NDArray[Any], weights: Floats) -> Floats:
        """Return how much each row tells, so that a sample favours rare events."""
        if y.dtype.kind == "i":
            return 1 / np.bincount(y, weights)[y]
        if 1 <= self.family.power < 2:
            return 1 + np.abs(y / (weights @ y) - 1)
        return np.ones(len(y))

    def max_weights(self, n_rows: int) -> int:
        return (self.method if self.is_searched else self.surrogate).max_weights(n_rows)

    def family_of(self, choice: Choice) -> Family:
        return self.family if self.is_searched else choice.model.data.family

    def final(self, choice: Choice, y: NDArray[Any]) -> tuple[Method, float]:
        """Return how to fit these targets, and the factor on the penalty."""
        fit, weights = choice.model, choice.observed.weights
        if not self.is_searched:
            if fit.data.judge:
                return under_link(LEAST_SQUARES, fit.data.family), choice.scale
            return choice.method, choice.scale
        y, link = y[choice.observed.rows], self.family.link
        predictions = self.family.predictions(
            fit.glm.eta + fit.data.subtracted + choice.shift
        )
        method = self.method.with_scale(lambda: robust_scale(y - predictions, weights))
        # Each loss is measured by what it gains halfway to the truth.
        both = np.stack([predictions, (predictions + self.family.targets(y)) / 2])
        ours = method.loss.evaluate(y, both, weights)
        if self.is_on_link_scale:
            theirs = choice.method.loss.evaluate(link(y), link(both), weights)
        elif not self.family.is_for_classes:
            theirs = np.array(
                [weights @ self.family.losses(y, link(p)[None]) for p in both]
            )
        else:
            theirs = LOG_LOSS.loss.evaluate(y, both, weights)
        with np.errstate(all="ignore"):
            rate = float((ours[0] - ours[1]) / (theirs[0] - theirs[1]))
        scale = choice.scale * (rate if 0 < rate < np.inf else 1)
        usual = replace(choice.observed, y=y).under(self.family).information
        return under_link(method, self.family, scale / usual or 1.0), scale


def links_to_try(y: Floats) -> list[Family]:
    """Return the families that could serve squared error better than none."""
    low, high = y.min(), y.max()
    is_possible = {LOGIT: low >= 0 and high <= 1, SQRT: low >= 0, LOG: low > 0}
    return [stabilizing_family(k) for k in is_possible if is_possible[k] and low < high]
