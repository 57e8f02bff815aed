"""A choice of terms and penalties."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skde._utils import Floats, Ints, Mask
from skde.chebyshev._expansion import Expansion
from skde.chebyshev._features import Bases


class Progress(NamedTuple):
    """What a table's growth has learnt, and needs in order to go on."""

    #: Each term's prior variance, and the noise of one row.
    variances: Floats
    noise: float
    curved: Ints
    beliefs: tuple[Floats, NDArray[np.uint64], Floats]
    widening: float


@dataclass(frozen=True)
class Selection:
    """A model: squared error plus ``alpha * penalty @ coef**2`` over these terms."""

    #: A row of degrees per term, with a column for each of ``features``.
    terms: Ints
    penalty: Floats
    alpha: float
    #: Whether its budget turned terms away; and whether the last limit did, at a cost.
    is_full: bool = False
    is_cramped: bool = False
    #: Whether rows that share an ``X`` proved to have no error in common.
    has_free_repeats: bool = False
    #: None stands for all of them.
    features: Ints | None = None
    #: Where its choice ended: with a row of weights for each sum.
    weights: Floats | None = None
    progress: Progress | None = None

    @property
    def weight_penalties(self) -> Floats:
        """The whole penalty on each weight, the free intercept first."""
        return self.alpha * np.r_[0, self.penalty]

    def take(self, kept: Mask) -> "Selection":
        progress = self.progress and self.progress._replace(
            variances=self.progress.variances[kept]
        )
        weights = None if self.weights is None else self.weights[:, np.r_[True, kept]]
        terms, penalty = self.terms[kept], self.penalty[kept]
        return replace(
            self,
            terms=terms,
            penalty=penalty,
            weights=weights,
            progress=progress,
            is_cramped=False,
        )

    def expansion(self, bases: Bases) -> Expansion:
        return Expansion.of(bases, self.terms, self.features)
