"""The fitted function, which the estimators, displays and exports all read."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from skde._data import CYCLES, Schema
from skde._utils import Floats, narrow
from skde.chebyshev.model._basis import Bases
from skde.chebyshev.model._expansion import Expansion
from skde.chebyshev.model._few_rows import FewRows
from skde.chebyshev.model._terms import Terms
from skde.losses._links import IDENTITY, LINKS, LOG, Link


@dataclass(frozen=True, eq=False)
class ChebyshevModel:
    """The function that a Chebyshev estimator has fitted, which is its ``model_``.

    Its methods take rows of numbers, as ``schema.transform`` gives them. An output is
    one target of a regressor, or one linear predictor of a classifier. An offset has a
    column for each output.

    Parameters
    ----------
    schema : Schema
        How a raw table is read.
    bases : Bases
        Each column's map to [-1, 1], and its rule beyond the domain.
    terms : Terms
        The products of basis functions.
    coef : ndarray of shape (1 + n_terms, n_outputs)
        The intercepts, and the coefficients of each term.
    link : str
        The name of the link.
    ceilings : ndarray of shape (n_outputs,)
        The linear predictor past which a regressor's link gives way to a straight line.
    is_classifier : bool
        Whether the outputs are a classifier's.
    """

    schema: Schema
    bases: Bases
    terms: Terms
    coef: Floats
    link: str
    ceilings: Floats
    is_classifier: bool

    def __getstate__(self) -> dict[str, Any]:
        state = {field.name: getattr(self, field.name) for field in fields(self)}
        return state | {
            "bases": vars(self.bases),
            "terms": narrow(self.terms.table),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        terms = Terms(state["terms"].astype(np.intp))
        vars(self).update(state, bases=Bases(**state["bases"]), terms=terms)

    def with_bases(self, **changes: Any) -> Self:
        """Return a copy whose bases have these fields, such as ``extrapolation``."""
        return replace(self, bases=replace(self.bases, **changes))

    @property
    def expansion(self) -> Expansion:
        """The linear predictors, without the ceilings."""
        return Expansion(self.bases, self.terms, self.coef)

    @property
    def mean_link(self) -> Link:
        """A regressor's link. A classifier's outputs stay on the scale of log-odds."""
        return IDENTITY if self.is_classifier else LINKS[self.link]

    @property
    def active_ceilings(self) -> Floats:
        """The ceilings, or infinity where the link or the extrapolation has none."""
        is_bounded = self.mean_link is not IDENTITY
        is_bounded &= self.bases.extrapolation != "continue"
        return np.where(is_bounded, self.ceilings, np.inf)

    @cached_property
    def _few_rows(self) -> FewRows:
        return FewRows(self.bases, self.terms)

    def check_domain(self, X: Floats, names: Sequence[Any] | None = None) -> None:
        """Refuse a value outside the domain, if ``extrapolation`` is ``"error"``."""
        if self.bases.extrapolation != "error":
            return
        lows, highs = self.bases.knots[:, [0, -1]].T
        is_outside = ((lows > X) | (highs < X)) & (self.bases.periods == 0)
        for row, j in np.argwhere(is_outside)[:1].tolist():
            found = self.schema.decode(j, np.array([X[row, j], lows[j], highs[j]]))
            value, low, high = (f"{v:g}" if type(v) is float else v for v in found)
            raise ValueError(
                f"Feature {j if names is None else names[j]!r} has the value {value}, "
                f"outside its domain [{low}, {high}], and extrapolation='error'."
            )

    def linear_predictor(self, X: Floats, offset: Floats | float = 0.0) -> Floats:
        """Return the predictions on the link's scale, with a column per output."""
        self.check_domain(X)
        eta = self._few_rows.predict(X, self.coef)
        if eta is None:
            with np.errstate(over="ignore", invalid="ignore"):
                eta = self.expansion(X)
        if not np.isfinite(eta).all():
            raise ValueError(
                "X lies so far outside the domain that the prediction overflows "
                f"under extrapolation={self.bases.extrapolation!r}."
            )
        return self.mean_link.bounded(eta + offset, self.active_ceilings, offset)

    def predict(self, X: Floats, offset: Floats | float = 0.0) -> Floats:
        """Return a regressor's predictions or a classifier's log-odds, by output."""
        return self.mean_link.inverse(self.linear_predictor(X, offset))

    def gradient(self, X: Floats, offset: Floats | float = 0.0) -> Floats:
        """Differentiate :meth:`predict`: shape (n_rows, n_outputs, n_features)."""
        # Past its ceiling, a prediction goes on with the slope that it had there.
        link, n_features = self.mean_link, len(self.schema.kinds)
        ceilings = self.active_ceilings + offset * (link is LOG)
        eta = np.minimum(self.linear_predictor(X, offset), ceilings)
        gradient = self.expansion.gradient(X) * link.slope(eta)[..., None]
        gradient[..., list(self.schema.levels)] = 0
        for place, (j, kind) in enumerate(self.schema.cycles, n_features):
            gradient[..., j] += gradient[..., place] / CYCLES[kind].unit
        return gradient[..., :n_features]
