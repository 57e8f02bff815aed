"""Set the strength of a penalty by its marginal likelihood, or evidence."""

from dataclasses import replace

import numpy as np

from skde._utils import Floats
from skde._weights import Design, triangle
from skde.chebyshev.selection._candidate import Candidate
from skde.chebyshev.selection._empirical_bayes import EmpiricalBayes
from skde.chebyshev.selection._working import WorkingData

#: How much the posterior variance in a gap counts, beside the error of one row.
_GAP_WEIGHT = 0.02
#: The strengths to try, relative to the largest eigenvalue: all that rounding allows.
_STRENGTHS = np.logspace(3, -30, 133)


class Evidence:
    """The marginal likelihood of least squares on leading terms, in closed form.

    The data are pooled. The first ``n_free`` terms have no penalty. ``design_effect``
    rows are worth one independent row. ``gaps`` is the design at points that are far
    from any row.
    """

    def __init__(
        self,
        data: WorkingData,
        design: Floats,
        n_free: int = 0,
        design_effect: float = 1.0,
        gaps: Floats | None = None,
    ) -> None:
        self._rounding = data.rounding
        # A loss's inefficiency holds in the limit, and would leave few rows no say.
        self._effect = max(design_effect, data.inflation)
        self._effect *= np.clip(len(data.y) / 100, 1, data.inefficiency)
        self._n_free, self._n_rows = n_free, len(data.y) - 1 - n_free
        stacked = np.c_[design, data.y - data.weights @ data.y]
        factor = triangle(stacked * np.sqrt(data.weights)[:, None])
        self._factor = factor[1 + n_free : len(stacked), 1 + n_free :]
        self._gaps: Floats = np.empty((0, design.shape[1] - 1 - n_free))
        if gaps is not None and self._n_rows > 0:
            free, rest = slice(1 + n_free), slice(1 + n_free, -1)
            lines = np.linalg.lstsq(factor[free, free], factor[free, rest])[0]
            self._gaps = gaps[:, 1 + n_free :] - gaps[:, free] @ lines

    def rate(self, penalty: Floats) -> tuple[float, float]:
        """Return the deviance of a penalty at its best strength, and that strength."""
        if self._n_rows < 1:
            return 0.0, 1.0
        shape, target = penalty[self._n_free :], self._factor[:, -1]
        size, n_rows = len(shape), self._n_rows
        scaled = self._factor[:size, :size] / np.sqrt(shape)
        axes, values, directions = np.linalg.svd(scaled, full_matrices=False)
        powers, squares = (target[:size] @ axes) ** 2, values**2
        alphas = (squares.max(initial=0) or 1.0) * _STRENGTHS
        if len(values) == n_rows:
            # Below this the fit meets every row, and only its leverages blur.
            alphas = alphas[alphas >= 1e-7 * squares.min()]
        ratios = squares[:, None] / alphas
        shrinkage = 1 / (1 + ratios)
        objective = powers @ shrinkage + target[size:] @ target[size:]
        misfit = n_rows * np.log((objective + 2 * self._rounding) / n_rows)
        complexity = np.log1p(ratios).sum(axis=0)

        gaps = self._gaps[:, :size] / np.sqrt(shape)
        along = gaps @ directions.T
        variance = np.sum(along**2, axis=0) @ shrinkage
        if len(values) < size:
            variance += np.sum((gaps - along @ directions) ** 2)
        usual = alphas * n_rows**2 * np.exp(complexity / n_rows)
        misfit += n_rows * np.log1p(_GAP_WEIGHT * variance / usual)
        deviances = misfit / self._effect + complexity
        best = np.argmax(deviances <= deviances.min() + 1e-3)
        return float(deviances.min()), float(alphas[best])


def design_effect(model: Candidate) -> float:
    """Measure how many rows are worth one independent row of equal weight (Kish, 1965).

    Weights cost nothing if they follow the rows' precision, and groups cost nothing
    if their rows' errors are unrelated. The held-out residuals tell.
    """
    data = model.data.pooled()
    if data.n_units == len(data.y) and np.ptp(data.weights) < 1e-9 * data.weights[0]:
        return 1.0
    fit = model.on(data)
    errors = (fit.residuals + fit.optimism[0]) * np.sqrt(1 - fit.leverages)
    weighted = data.weights * errors
    # The first axis is the constant, which says nothing about the terms.
    scores = fit.glm.whitened()[:, 1:] * weighted[:, None]
    if not np.sum(scores**2):
        return 1.0
    by_weights = len(errors) * (weighted @ weighted) / (weighted @ errors)
    by_groups = np.sum((data.membership @ scores) ** 2) / np.sum(scores**2)
    return float(max(by_weights * max(by_groups, 1), 1))


def likeliest(model: Candidate) -> Candidate:
    """Return the model with the likeliest strength of its penalty."""
    data, penalty = model.data, model.penalty
    design = (pooled := data.pooled().by_unit()).design(model.terms)
    if data.family.is_quadratic:
        model = replace(model, alpha=Evidence(pooled, design).rate(penalty)[1])
        if (effect := design_effect(model)) > 1:
            model = replace(
                model, alpha=Evidence(pooled, design, 0, effect).rate(penalty)[1]
            )
        return model
    # Under a link there is no closed form.
    fit = EmpiricalBayes(pooled, len(data.y))
    fit.place(Design.of(design))
    scale = fit.total / (np.sum(np.var(design[:, 1:], axis=0) / penalty) or 1.0)

    def update(squares: Floats, edf: Floats) -> Floats:
        return (squares @ penalty / edf.sum() + 1e-9 * scale) / penalty

    for _ in range(12):
        fit.learn(scale / penalty, update, 1)
        earlier, scale = scale, fit.variances[0] * penalty[0]
        if abs(np.log(scale / earlier)) < 0.05:
            break
    fit.fit(scale / penalty)
    alpha = float(np.median(fit.penalties / penalty)) / data.information
    return replace(model, alpha=alpha, start=fit.glm.coef)
