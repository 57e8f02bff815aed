"""A model's effects, standard errors and intervals, from what the fit has stored."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.stats import qmc

from skde._utils import Floats
from skde.chebyshev.inference._anova import Anova
from skde.chebyshev.inference._covariance import Covariance
from skde.chebyshev.inference._intervals import Intervals
from skde.chebyshev.model import MISSING, ChebyshevModel


@dataclass(frozen=True, eq=False)
class Inference:
    """An estimator's ``inference_``. Its methods take rows as its ``model_``'s do.

    All but the model is held as plain values, which are what the estimator stores.
    """

    model: ChebyshevModel
    #: The fields of an ``Anova``, or None if the training rows are not known.
    anova: dict[str, Any] | None
    #: Those of a ``Covariance`` for each output or component, or None if unknown.
    covariances: list[dict[str, Any] | None]
    #: The components' loadings and variances, and the variance that what they leave out
    #: gives each target's mean.
    mixing: tuple[Floats, Floats, Floats] | None
    #: Those of the ``Intervals`` of each target.
    intervals: list[dict[str, Any] | None]

    @cached_property
    def effects(self) -> Anova:
        """The main effects and interactions, the largest first."""
        if self.anova is not None:
            return Anova(**self.anova)
        bases, n_rows = self.model.bases, 1000
        even = qmc.LatinHypercube(len(bases), scramble=False, rng=0).random(n_rows)
        X = np.array(
            list(map(np.interp, 2 * even.T - 1, bases.mapped_knots, bases.knots))
        )
        return Anova.of(self.model.expansion, X.T, np.full(n_rows, 1 / n_rows))

    def is_assessed(self, output: int) -> bool:
        """Tell whether an output's standard errors are known."""
        return self.mixing is not None or self.covariances[output] is not None

    def _covariance(self, part: int) -> Covariance:
        if (fields := self.covariances[part]) is None:
            raise ValueError(
                "This model's uncertainty is unknown. Either it has a free weight for "
                "each training row, and needs more rows or a penalty; or it was "
                "stored by skde 0.1.0, and needs fitting again."
            )
        return Covariance(**fields)

    def explain(self, X: Floats) -> Floats:
        """Return the effects on each row: shape (n_rows, n_effects, n_outputs)."""
        wanted = self.model.linear_predictor(X) - self.effects.baseline
        values = self.effects(self.model.expansion, X)
        totals = values.sum(axis=1)
        # Where a link's ceiling holds a prediction back, its effects shrink alike.
        is_held = np.abs(wanted) < (1 - 1e-9) * np.abs(totals)
        is_held &= self.model.link in ("sqrt", "log")
        shrinkage = np.divide(wanted, totals, np.ones_like(totals), where=is_held)
        return values * shrinkage[:, None]

    def effect(
        self, features: tuple[int, ...], points: Floats, output: int
    ) -> tuple[Floats, Floats | None]:
        """Return one effect at values of its features, and any standard errors."""
        # The other columns play no part, and any value within their domain will do.
        X = np.tile(self.model.bases.knots[:, 0], (len(points), 1))
        X[:, features] = points
        design = self.effects.design(self.model.expansion, tuple(sorted(features)), X)
        values = design @ self.model.coef[:, output]
        if not self.is_assessed(output):
            return values, None
        loadings = {output: 1.0}
        if self.mixing is not None:
            loadings = dict(enumerate(self.mixing[0][:, output]))
        parts = ((self._covariance(k), loading) for k, loading in loadings.items())
        roots = [loading * design[:, c.indices] @ c.root for c, loading in parts]
        return values, np.linalg.norm(np.hstack(roots), axis=1)

    def standard_errors(self, X: Floats) -> Floats:
        """Return those of the predictions, with a column for each target."""
        model, effects = self.model, self.effects
        eta = model.linear_predictor(X)
        parts = [self._covariance(k) for k in range(len(self.covariances))]
        with np.errstate(over="ignore"):
            variances = np.column_stack([part.variances(model, X) for part in parts])
            if self.mixing is not None:
                # A target's mean and loadings are a regression on the components.
                loadings, spreads, slack = self.mixing
                scores = np.column_stack([part.expansion(model)(X) for part in parts])
                leverages = 1 + scores**2 @ (1 / spreads)
                variances = variances @ loadings**2 + np.outer(leverages, slack)
        # A value that training never saw could have been any that it did.
        is_new, averages = np.isnan(X), model.bases.averages
        is_new[:, [j for j in averages if averages[j][MISSING]]] = False
        unknown = [effects.by_feature(own**2, X.shape[1]) for own in effects.sizes.T]
        variances += is_new @ np.column_stack(unknown)
        return model.mean_link.deviations(eta, np.sqrt(variances))

    def prediction_intervals(self, X: Floats, level: float) -> Floats:
        """Return bounds for new observations: shape (n_rows, n_targets, 2)."""
        model, errors = self.model, self.standard_errors(X)
        bounds = [
            Intervals(**fields or {})(model.bases, X, prediction, std, level)
            for fields, prediction, std in zip(
                self.intervals, model.predict(X).T, errors.T, strict=True
            )
        ]
        return np.maximum(np.stack(bounds, axis=1), model.mean_link.lowest)
