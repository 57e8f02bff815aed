"""A model's effects, standard errors and intervals, from what the fit has stored."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit, log_softmax, logsumexp, ndtri, softmax
from scipy.stats import qmc

from skde._intervals import Intervals
from skde._noise import Covariates
from skde._utils import Floats, weighted_quantile
from skde.chebyshev.inference._anova import Anova
from skde.chebyshev.inference._covariance import (
    Covariance,
    joint_expansion,
    predictor_variances,
)
from skde.chebyshev.model import MISSING, ChebyshevModel, Effect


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
    #: For each target, what :func:`learn_intervals` returned.
    intervals: list[dict[str, Any] | None]
    #: The fields of the effects' ``Frequencies``, or None if they were not stored.
    frequencies: dict[str, Any] | None

    @cached_property
    def effects(self) -> Anova:
        """The main effects and interactions, the largest first."""
        if self.anova is not None:
            return Anova(self.model.expansion, **self.anova)
        bases, n_rows = self.model.bases, 1000
        even = qmc.LatinHypercube(len(bases), scramble=False, rng=0).random(n_rows)
        X = np.array([*map(np.interp, 2 * even.T - 1, bases.mapped_knots, bases.knots)])
        return Anova.of(self.model.expansion, X.T, np.full(n_rows, 1 / n_rows))

    def is_assessed(self, output: int) -> bool:
        """Tell whether an output's standard errors are known."""
        return self.mixing is not None or self.covariances[output] is not None

    @cached_property
    def _covariances(self) -> list[Covariance | None]:
        return [Covariance.load(part) if part else None for part in self.covariances]

    def _covariance(self, part: int) -> Covariance:
        if (found := self._covariances[part]) is None:
            raise ValueError(
                "This model's uncertainty is unknown. Either it has a free weight for "
                "each training row, and needs more rows or a penalty; or it was "
                "stored by skde 0.1.0, and needs fitting again."
            )
        return found

    def explain(self, X: Floats, by_feature: bool = False) -> Floats:
        """Return shape (n_rows, n_effects or n_features, n_outputs)."""
        wanted = self.model.linear_predictor(X) - self.effects.baseline
        values = self.effects(X)
        totals = values.sum(axis=1)
        # Where a link's ceiling holds a prediction back, its effects shrink alike.
        is_held = np.abs(wanted) < (1 - 1e-9) * np.abs(totals)
        is_held &= self.model.link in ("sqrt", "log")
        shrinkage = np.divide(wanted, totals, np.ones_like(totals), where=is_held)
        if by_feature:
            shares = self.effects.shares(self.model.schema.sources)
            values = np.stack(
                [each @ shares.T for each in values.transpose(2, 0, 1)], -1
            )
        values *= shrinkage[:, None]
        return values

    def effect(
        self, features: Effect, points: Floats, output: int
    ) -> tuple[Floats, Floats | None]:
        """Return one effect at values of its features, and any standard errors."""
        # The other columns play no part, and any value within their domain will do.
        X = np.tile(self.model.bases.knots[:, 0], (len(points), 1))
        X[:, features] = points
        design, transform = self.effects.design(tuple(sorted(features)), X)
        values = design @ (transform @ self.model.coef[:, output])
        if not self.is_assessed(output):
            return values, None
        loadings = {output: 1.0}
        if self.mixing is not None:
            loadings = dict(enumerate(self.mixing[0][:, output]))
        variances = np.zeros(len(X))
        for k, loading in loadings.items():
            part = self._covariance(k)
            own = part.effect_variances(design, transform)
            own += part.unresolved_variances(self.model, features, X)
            variances += loading**2 * own
        return values, np.sqrt(variances)

    def standard_errors(self, X: Floats, offset: Floats | float = 0.0) -> Floats:
        """Return those of the predictions, with a column for each target."""
        model = self.model
        eta = model.linear_predictor(X, offset)
        parts = [self._covariance(k) for k in range(len(self.covariances))]
        with np.errstate(over="ignore"):
            variances = predictor_variances(model, parts, X)
            if self.mixing is not None:
                # A target's mean and loadings are a regression on the components.
                loadings, score_variances, residual = self.mixing
                leverages = 1 + joint_expansion(model, parts)(X) ** 2 @ (
                    1 / score_variances
                )
                variances = variances @ loadings**2 + np.outer(leverages, residual)
        # A value that training never saw could have been any that it did.
        is_new, averages = np.isnan(X), model.bases.averages
        is_new[:, [j for j in averages if averages[j][MISSING]]] = False
        if is_new.any():
            shares = self.effects.shares(np.arange(X.shape[1]))
            variances += is_new @ (shares @ self.effects.sizes**2)
        return model.mean_link.deviations(eta, np.sqrt(variances))

    def prediction_intervals(
        self,
        X: Floats,
        level: float,
        weights: Floats | None = None,
        offset: Floats | float = 0.0,
    ) -> Floats:
        """Return bounds for new observations: shape (n_rows, n_targets, 2)."""
        model, errors, bounds = self.model, self.standard_errors(X, offset), []
        rows = _covariates(model, X)
        for learnt, prediction, std in zip(
            self.intervals, model.predict(X, offset).T, errors.T, strict=True
        ):
            assert learnt is not None
            fields, own = learnt["mixed"], rows._replace(prediction=prediction)
            if weights is not None:
                if learnt["usual_weight"] is None:
                    raise ValueError(
                        "sample_weight needs the scale of the training weights, which "
                        "skde 0.2.0 did not store. Fit the model again."
                    )
                fields = learnt["by_weight"] or fields
                own = own._replace(log_weights=np.log(weights / learnt["usual_weight"]))
            bounds.append(Intervals(**fields)(own, std, level))
        link = model.mean_link
        return np.stack(bounds, axis=1).clip(link.lowest, link.highest)

    def probability_intervals(
        self, X: Floats, level: float, offset: Floats | float = 0.0
    ) -> Floats:
        """Return a classifier's, by the delta method: shape (n_rows, n_classes, 2)."""
        eta = self.model.linear_predictor(X, offset)
        variances = self.standard_errors(X) ** 2
        if eta.shape[1] == 1:
            eta, variances = np.c_[0 * eta, eta], np.c_[0 * eta, variances]
        # The rest of the classes are the whole less one, except for the likeliest, for
        # which that subtraction would lose every digit.
        is_top = np.arange(eta.shape[1]) == np.c_[eta.argmax(axis=1)]
        others = np.where(is_top, -np.inf, eta)
        log_odds = log_softmax(eta, axis=1)
        chances = np.exp(log_odds) * ~is_top
        log_odds -= np.log1p(-chances)
        spread = np.c_[np.vecdot(softmax(eta, axis=1) ** 2, variances)]
        spread = (spread - chances**2 * variances).clip(0) / (1 - chances) ** 2
        log_odds[is_top] = eta[is_top] - logsumexp(others, axis=1)
        spread[is_top] = np.vecdot(softmax(others, axis=1) ** 2, variances)
        sides = ndtri([(1 - level) / 2, (1 + level) / 2])
        return expit(
            log_odds[..., None] + np.sqrt(variances + spread)[..., None] * sides
        )


def _covariates(model: ChebyshevModel, X: Floats) -> Covariates:
    """Return them without predictions or weights. To be missing is a level too."""
    bases, zeros = model.bases, np.zeros(len(X))
    gapped = [j for j, means in bases.averages.items() if means[MISSING]]
    levels = np.c_[X[:, bases.has_levels], np.isnan(X[:, sorted(gapped)])]
    return Covariates(zeros, bases.map(X), levels.T, zeros)


def learn_intervals(
    model: ChebyshevModel,
    X: Floats,
    y: Floats,
    predictions: Floats,
    errors: Floats,
    weights: Floats,
    given_weights: Floats,
    power: float,
) -> dict[str, Any]:
    """Learn intervals for a mix of weights like training's, and for a known weight."""
    rows = _covariates(model, X)._replace(prediction=predictions)
    mixed, by_weight = Intervals.learn(rows, y, errors, weights, power), None
    usual = float(weighted_quantile(given_weights, weights, 0.5))
    if np.ptp(given_weights):
        # A light row has as much to say of light rows as a heavy one has of heavy.
        even = weights / given_weights
        even = np.minimum(even, np.quantile(even, 0.99))
        rows = rows._replace(log_weights=np.log(given_weights / usual))
        by_weight = Intervals.learn(rows, y, errors, even / even.sum(), power)._asdict()
    return {"mixed": mixed._asdict(), "by_weight": by_weight, "usual_weight": usual}
