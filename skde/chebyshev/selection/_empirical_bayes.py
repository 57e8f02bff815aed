"""Learn a GLM's penalties by empirical Bayes, with MacKay's (1992) updates."""

from collections.abc import Callable

import numpy as np

from skde._utils import Floats
from skde._weights import Design, PenalizedGLM
from skde.chebyshev.selection._working import WorkingData

#: Rare events suggest a vast variance of the logarithms, which is held to this.
_MAX_VARIANCE = 4.0
#: The share of the variance that is taken for noise before any fit.
_FIRST_NOISE = 0.3


class EmpiricalBayes:
    """A GLM with a normal prior on each term. The data are pooled, and sorted by unit.

    ``dispersion`` is the variance of the score per unit of the Hessian, so that a
    term's penalty is the dispersion over its prior variance. That is right both for
    weights that follow precision and for any others.
    """

    glm: PenalizedGLM

    def __init__(self, data: WorkingData, n_rows: int) -> None:
        self._data, self._n_rows, family = data, n_rows, data.family
        self.intercepts = family.intercepts(data.y, data.weights, data.added)
        eta = self.intercepts.repeat(len(data.y), 1) + data.added
        score, curvature = family.derivatives(data.y, eta)
        total = np.mean(score**2 @ data.weights / (curvature @ data.weights) ** 2)
        is_logarithmic = not family.link.exponent
        #: About the variance that the linear predictors have to explain.
        self.total = (
            min(float(total), _MAX_VARIANCE if is_logarithmic else np.inf) or 1.0
        )
        noise = _FIRST_NOISE * self.total
        self.dispersion = noise * data.information * float(data.weights @ data.weights)
        #: The covariance of the errors of two rows in one group, on the link's scale.
        self._shared = noise * (data.n_units < len(data.y))
        self._least, self._y = 1e-28 * self.dispersion, data.y

    def place(self, design: Design, start: Floats | None = None) -> None:
        """Go on with these columns."""
        data = self._data
        may_round = self.glm.may_round if hasattr(self, "glm") else True
        self.glm = PenalizedGLM(
            data.family, design, self._y, data.weights, start, data.added, may_round
        )
        self._diagonal = np.einsum("kii->i", self.glm.grams) / len(self.glm.grams)
        # How much of a group's shared error adds up in each term's coefficient.
        excess, weights = 0 * self._diagonal, self.glm.hessian_weights.mean(axis=0)
        steps, squares = 0 * excess, 0 * excess + 1e-300
        for rows, block in design if data.is_grouped else ():
            parts, units = block * weights[rows], data.units[rows]
            starts = np.flatnonzero(np.diff(units, prepend=-1))
            totals = np.add.reduceat(parts, starts, axis=1)
            excess += np.vecdot(totals, totals) - np.vecdot(parts, parts)
            steps += np.sum(np.diff(block) ** 2, axis=1) / 2
            squares += np.vecdot(block, block)
        # Under AR(1) errors, a term that changes slowly is the less precisely known.
        both = (
            (data.inflation - 1) / (data.inflation + 1) * (1 - steps / squares).clip(0)
        )
        self._inflation = ((1 + both) / (1 - both))[1:]
        self._clustering = (np.maximum(excess, 0) / (self._diagonal + 1e-300))[1:]

    def cap_large_claims(self) -> None:
        """Cap them for the next columns that are placed.

        The prior would take a few such rows for a rough effect, and oscillate there.
        """
        self._y = self._data.capped_targets(self.glm.eta)

    @property
    def precision(self) -> float:
        """What the rows tell of the coefficient of a term of unit variance."""
        return float(self._diagonal[0] / self.dispersion)

    @property
    def design_effect(self) -> float:
        """How many rows of groups are worth one independent row, for a usual term."""
        shared = 1 + self._shared * np.median(self._clustering) / self.dispersion
        return float(max(shared, self._data.inflation))

    @property
    def aic(self) -> float:
        """The loss to expect on new rows, by Akaike's criterion."""
        return float(
            self.glm.loss + 2 * self.dispersion * np.sum(self.edf * self._inflation)
        )

    def fit(self, variances: Floats) -> None:
        """Find the MAP estimate under these prior variances, roughly."""
        # A least dispersion keeps the Gram matrix positive definite. A least penalty
        # would too, but would flatten the prior when there are more terms than rows.
        least = 1e-13 * float(np.max(self._diagonal[1:] * variances))
        noise = max(self.dispersion, least)
        noise = np.maximum(
            noise + self._shared * self._clustering, noise * self._inflation
        )
        self.variances, self.penalties = variances, noise / variances
        self.glm.penalize(np.r_[0, self.penalties]).iterate(1e-3, 8)
        self.edf = self.glm.edf

    def learn(
        self,
        variances: Floats,
        update: Callable[[Floats, Floats], Floats],
        n_updates: int,
    ) -> None:
        """Fit in turn with ``update``, from squared coefficients and ``edf``."""
        for _ in range(n_updates):
            self.fit(variances)
            self._measure_dispersion()
            variances = update(np.sum(self.glm.coef[:, 1:] ** 2, axis=0), self.edf)
        self.variances = variances
        if self._data.is_grouped:
            self._measure_shared_error()

    def _measure_dispersion(self) -> None:
        data, glm, n_units = self._data, self.glm, len(self._data.y)
        used = 1 + self.edf.sum() / (len(glm.coef) * data.family.identified)
        if used > n_units - 1e-3:
            # The fit meets every row already. Less noise would only blur its leverages.
            self.dispersion *= 1e-3 / max(n_units - used, 1e-6)
            return
        # A row's leverage has odds in proportion to its weight.
        odds = data.weights * n_units * used / (n_units - used)
        squares = np.sum(glm.score**2 @ (data.weights**2 * (1 + odds)))
        expected = data.family.squared_scores(data.y, glm.eta)
        if expected is None:
            scale = np.sum(glm.curvature @ data.weights)
        else:
            # Classes scatter as their probabilities say, but for weights and repeats.
            scale = 2 * np.sum(expected @ data.weights) / (1 - used / self._n_rows)
        self.dispersion = float(squares / (scale + 1e-300)) + self._least

    def _measure_shared_error(self) -> None:
        data, weights = self._data, self.glm.hessian_weights

        def over_pairs(a: Floats, b: Floats) -> float:
            totals = [data.membership @ each.T for each in (a, b)]
            return float(np.vdot(*totals) - np.vdot(a, b))

        fitted = data.weights * self.glm.score
        held_out = fitted + weights * self.glm.optimism(data.units)
        n_pairs = over_pairs(weights, weights)
        self._shared = max(over_pairs(fitted, held_out), 0) / (n_pairs or np.inf)

    def held_out_losses(self, variances: Floats) -> Floats:
        """Fit, and return each row's loss under the fit without its unit."""
        self.fit(variances)
        self.glm.refresh()
        optimism = self.glm.optimism(self._data.units)
        return self._data.held_out_losses(self.glm.eta, optimism)
