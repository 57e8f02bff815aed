"""Rate penalties by their marginal likelihood."""

import numpy as np

from skde._utils import Floats, Ints
from skde._weights import Columns, triangle
from skde.chebyshev.selection._posterior import Posterior
from skde.chebyshev.selection._ridge import Ridge, rounding
from skde.chebyshev.selection._selection import Selection
from skde.chebyshev.selection._working import WorkingData

#: The deviance that an error shared by repeated rows must remove to be believed.
_COST_OF_SHARED_ERROR = 6.0
#: How much the variance in a gap counts, beside the error of one row.
_GAP_WEIGHT = 0.02
_MANY_ROWS = 100
_MAX_UPDATES = 12


class Evidence:
    """Rates the penalties of leading terms, the first ``n_free`` of which have none.

    ``inflation`` says how many rows are worth one independent row.
    """

    def __init__(
        self,
        data: WorkingData,
        terms: Ints,
        n_free: int = 0,
        inflation: float = 1.0,
        gaps: Floats | None = None,
    ) -> None:
        pooled = data.pooled()
        # That holds in the limit, and would leave few rows no say at all.
        inflation *= np.clip(len(pooled.y) / _MANY_ROWS, 1, data.inefficiency)
        self._terms, self._n_free, self._inflation = terms, n_free, inflation
        self._n_rows = len(pooled.y) - 1 - n_free
        self._n_repeats, self._scatter = len(data.y) - len(pooled.y), 0.0
        if self._n_repeats:
            self._scatter = float(data.weights @ (data.y - pooled.y[data.units]) ** 2)
        self._rounding = rounding(data.y)
        stacked = np.c_[pooled.design(terms), pooled.y - pooled.weights @ pooled.y]
        factor = triangle(stacked * np.sqrt(pooled.weights)[:, None])
        self._factor = factor[1 + n_free : len(stacked), 1 + n_free :]
        self._gaps: Floats = np.empty((0, len(terms) - n_free))
        if gaps is not None and self._n_rows > 0:
            free, rest = slice(1 + n_free), slice(1 + n_free, -1)
            lines = np.linalg.lstsq(factor[free, free], factor[free, rest])[0]
            self._gaps = gaps[:, 1 + n_free :] - gaps[:, free] @ lines

    def rate(self, penalty: Floats) -> tuple[float, Selection]:
        """Return the deviance of a penalty at its best strength, and that model."""
        shape, target = penalty[self._n_free :], self._factor[:, -1]
        size, terms = len(shape), self._terms[: len(penalty)]
        if self._n_rows < 1:
            return 0.0, Selection(terms, penalty, 1.0)
        scaled = self._factor[:size, :size] / np.sqrt(shape)
        axes, values, directions = np.linalg.svd(scaled, full_matrices=False)
        powers, squares = (target[:size] @ axes) ** 2, values**2
        top = squares.max(initial=0) or 1.0
        alphas = top * np.logspace(3, -30, 133)
        if len(values) == self._n_rows:
            # Below this the fit meets every row, and only its leverages blur.
            alphas = alphas[alphas >= 1e-7 * squares.min()]
        ratios = squares[:, None] / alphas
        objective = powers @ (1 / (1 + ratios)) + target[size:] @ target[size:]
        misfit, has_free_repeats = self._misfit(objective + self._rounding)
        complexity = np.log1p(ratios).sum(axis=0)

        gaps = self._gaps[:, :size] / np.sqrt(shape)
        along = gaps @ directions.T
        doubt = np.sum(along**2, axis=0) @ (1 / (1 + ratios))
        if len(values) < size:
            doubt += np.sum((gaps - along @ directions) ** 2)
        usual = alphas * self._n_rows**2 * np.exp(complexity / self._n_rows)
        misfit += self._n_rows * np.log1p(_GAP_WEIGHT * doubt / usual)
        deviances = misfit / self._inflation + complexity
        best = np.argmax(deviances <= deviances.min() + 1e-3)
        is_free = bool(has_free_repeats[best])
        model = Selection(terms, penalty, float(alphas[best]), has_free_repeats=is_free)
        return float(deviances.min()), model

    def _misfit(self, objective: Floats) -> tuple[Floats, Floats]:
        """Return the data's part of the deviance, and where repeats show the noise."""

        def deviance(total: Floats | float, count: int) -> Floats:
            return count * np.log((total + self._rounding) / count)

        apart = deviance(objective, self._n_rows)
        if not self._n_repeats:
            return apart, np.zeros(len(apart))
        joint = deviance(objective + self._scatter, self._n_rows + self._n_repeats)
        joint -= deviance(self._scatter, self._n_repeats) + _COST_OF_SHARED_ERROR
        return np.minimum(joint, apart), 1.0 * (joint < apart)


def inflation(data: WorkingData, model: Selection) -> float:
    """Measure how many rows are worth one independent row of equal weight.

    Weights cost nothing if they follow the rows' precision, and groups cost nothing
    if their rows' errors are unrelated. The held-out residuals tell.
    """
    data = data.pooled()
    if data.n_units == len(data.y) and np.ptp(data.weights) < 1e-9 * data.weights[0]:
        return 1.0
    fit = Ridge(data, model)
    errors = fit.left_out * np.sqrt(fit.spare)
    pulls = data.weights * errors
    # The first axis is the constant, which says nothing about the terms.
    scores = fit.whitened[:, 1:] * pulls[:, None]
    if not np.sum(scores**2):
        return 1.0
    by_weights = len(errors) * (pulls @ pulls) / (pulls @ errors)
    by_groups = np.sum((data.membership @ scores) ** 2) / np.sum(scores**2)
    return float(max(by_weights * max(by_groups, 1), 1))


def likeliest(data: WorkingData, terms: Ints, penalty: Floats) -> Selection:
    """Return the model with these terms and the likeliest strength of this penalty."""
    if not data.family.is_quadratic:
        return _likeliest_under_link(data, terms, penalty)
    model = Evidence(data, terms).rate(penalty)[1]
    if (factor := inflation(data, model)) > 1:
        model = Evidence(data, terms, 0, factor).rate(penalty)[1]
    return model


def _likeliest_under_link(data: WorkingData, terms: Ints, penalty: Floats) -> Selection:
    """No closed form is left, so take MacKay's steps."""
    pooled = data.pooled().by_unit()
    fit, design = Posterior(pooled, len(data.y)), pooled.design(terms).T
    columns = Columns(lambda _: design, [slice(None)], design.size)
    fit.place(columns, np.pad(fit.w, [(0, 0), (0, len(terms))]))
    scale = fit.total / (np.sum(np.var(design[1:], axis=1) / penalty) or 1.0)
    for _ in range(_MAX_UPDATES):
        fit.fit(scale / penalty)
        fit.measure_noise()
        fit.measure_shared_noise()
        earlier, scale = (
            scale,
            fit.squares @ penalty / fit.determined.sum() + 1e-9 * scale,
        )
        if abs(np.log(scale / earlier)) < 0.05:
            break
    fit.fit(fit.widening(scale / penalty) * scale / penalty)
    alpha = float(np.median(fit.penalties / penalty)) / data.unit
    return Selection(terms, penalty, alpha, weights=fit.w)
