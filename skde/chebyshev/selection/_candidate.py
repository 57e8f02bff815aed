"""A candidate model: a scaling, a link, terms and their penalties."""

from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from skde._utils import Floats, Ints, Mask
from skde._weights import Design, PenalizedGLM
from skde.chebyshev.model import Expansion, Terms
from skde.chebyshev.selection._working import WorkingData

#: With no penalty, this one picks the least of coefficients that fit equally well.
_TIE_BREAKER = 1e-11


@dataclass(frozen=True, eq=False)
class Candidate:
    """The GLM of ``data``, with its bases and family, under ``alpha * penalty``.

    It is fitted when first asked for a result.
    """

    #: The method that selected the terms.
    selector: str
    data: WorkingData
    terms: Terms
    penalty: Floats
    alpha: float
    #: Rough coefficients, with a row for each linear predictor.
    start: Floats | None = None
    #: What ARD needs in order to go on from here.
    state: Any = None
    #: The rise in the loss to expect from the effects that it leaves out for brevity.
    omitted: float = 0.0
    #: Its terms and ``start`` were learnt from so many times the evidence of ``data``.
    evidence: float = 1.0

    @classmethod
    def constant(cls, data: WorkingData, alpha: float = 0.0) -> Self:
        return cls("constant", data, Terms.of([]), np.empty(0), alpha)

    @property
    def penalties(self) -> Floats:
        """The whole penalty on each coefficient, the free intercept first."""
        if self.alpha:
            return self.alpha * np.r_[0, self.penalty]
        # The rows may not determine these, as at a level that has none.
        terms, bases = self.terms, self.data.bases
        is_loose = bases.indicates(terms.features, terms.numbers)
        is_loose |= (bases.periods[terms.features] > 0) & (terms.numbers != 0)
        return _TIE_BREAKER * np.r_[0, is_loose.any(axis=1)]

    @property
    def expansion(self) -> Expansion:
        return Expansion(self.data.bases, self.terms)

    def on(self, data: WorkingData, features: Ints | None = None) -> Self:
        """Return it for other rows, among whose columns its own are ``features``."""
        terms = self.terms if features is None else self.terms.renumbered(features)
        return replace(self, data=data, terms=terms)

    def take(self, kept: Mask | Ints) -> Self:
        """Return it with only some of its terms."""
        terms, penalty = self.terms[kept], self.penalty[kept]
        columns = np.r_[0, 1 + np.arange(len(self.terms))[kept]]
        start = None if self.start is None else self.start[:, columns]
        other = replace(self, terms=terms, penalty=penalty, start=start, state=None)
        if (glm := vars(self).get("glm")) and glm.is_single:
            design = Design.of(glm.design.matrix().T[columns].T)
            hessian = glm.hessian_weights, glm.grams[:, columns][..., columns]
            vars(other)["_unfitted"] = other._glm_of(design, hessian)
        return other

    def _glm_of(self, design: Design, hessian: Any = None) -> PenalizedGLM:
        data, start = self.data, None if self.data.family.is_quadratic else self.start
        rows = data.y, data.weights, start, data.added
        return PenalizedGLM(data.family, design, *rows, hessian=hessian)

    @cached_property
    def _unfitted(self) -> PenalizedGLM:
        return self._glm_of(Design.of(self.data.design(self.terms)))

    @cached_property
    def glm(self) -> PenalizedGLM:
        return copy(self._unfitted).fit(self.data.information * self.penalties)

    def penalized(self, alpha: float, penalty: Floats) -> Self:
        """Return it under other penalties. It shares the design and the Hessian."""
        other = replace(self, alpha=alpha, penalty=penalty)
        vars(other)["_unfitted"] = vars(self).get("glm") or self._unfitted
        return other

    @cached_property
    def leverages(self) -> Floats:
        return self.glm.leverages(self.glm.whitened())

    @cached_property
    def optimism(self) -> Floats:
        """What each row's own unit adds to its linear predictors."""
        return self.glm.optimism(self.data.units)

    @property
    def residuals(self) -> Floats:
        """Those of least squares. Adding the optimism gives the held-out ones."""
        return self.glm.score[0]

    def working_residuals(self) -> tuple[Floats, Floats]:
        """Return those of IRLS and their weights, by linear predictor."""
        data, glm = self.data, self.glm
        information = data.family.information(glm.eta) + 1e-12 * data.information
        return glm.score / information, data.weights * information

    @cached_property
    def losses(self) -> Floats:
        """Each row's loss under the fit without its unit."""
        return self.data.held_out_losses(self.glm.eta, self.optimism)

    @property
    def loss(self) -> float:
        return float(self.data.weights @ self.losses)

    def knowing(self, **results: Floats) -> Self:
        """Return it with an ``optimism`` or ``losses`` that were found elsewhere."""
        known = copy(self)
        vars(known).pop("losses", None)
        vars(known).update(results)
        return known
