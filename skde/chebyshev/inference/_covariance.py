"""The covariance of the coefficients, and the standard errors that follow from it."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from skde._utils import Floats, Ints, narrow
from skde.chebyshev.inference._compression import compress, expand
from skde.chebyshev.model import ChebyshevModel, Expansion, FactoredDesign
from skde.chebyshev.selection._transfer import Choice

#: Selection overlooks about so many degrees of freedom in each effect.
_UNRESOLVED = 1.0
#: A feature of more values than this is taken to show its whole shape.
_MAX_GRID = 12
#: A compressed covariance is checked on about so many rows.
_CHECKED_ROWS = 50


class Covariance(NamedTuple):
    """That of one linear predictor's coefficients, ``root @ root.T + diag(diagonal)``.

    ``root`` has a row for each coefficient, and any number of columns.
    """

    #: Those of its terms among the model's coefficients, the intercept's first.
    indices: Ints
    coef: Floats
    root: Floats
    #: For each feature, how far its effect departs from a straight line.
    curvature: Floats
    #: The variance of what any one effect may hold that was too faint to select, and
    #: that of the effects that were left out for brevity.
    unresolved: float
    omitted: float
    #: For each feature with too few values to show its whole shape: those values,
    #: mapped, and the size to expect of the first polynomial that vanishes on them all.
    grids: dict[int, tuple[Floats, float]]
    diagonal: Floats | None = None

    def stored(self, model: ChebyshevModel, X: Floats) -> dict[str, Any]:
        """Return the fields, compressed so that rows like ``X`` keep their errors."""
        design = self.expansion(model).design(X[:: len(X) // _CHECKED_ROWS + 1])
        compressed = compress(self.root, design)
        return self._asdict() | {"root": compressed, "indices": narrow(self.indices)}

    @classmethod
    def load(cls, fields: dict[str, Any]) -> Self:
        return cls(**fields)._replace(root=expand(*fields["root"]))

    def expansion(self, model: ChebyshevModel) -> Expansion:
        return Expansion(model.bases, model.terms[self.indices[1:] - 1], self.coef)

    def variances_of(self, design: Floats | FactoredDesign) -> Floats:
        """Return the variance of each row of ``design`` times the coefficients."""
        variances = np.sum((design @ self.root) ** 2, axis=1)
        return variances + (0 if self.diagonal is None else design**2 @ self.diagonal)

    @property
    def coef_variances(self) -> Floats:
        variances = np.vecdot(self.root, self.root)
        return variances + (0 if self.diagonal is None else self.diagonal)

    def effect_variances(
        self, design: FactoredDesign, transform: sparse.csr_array
    ) -> Floats:
        """Return those of ``design @ transform`` times all the model's coefficients."""
        transform = transform[:, self.indices]
        variances = np.sum((design @ (transform @ self.root)) ** 2, axis=1)
        if self.diagonal is not None:
            shared = transform * self.diagonal @ transform.T
            variances += design.quadratic_forms(shared)
        return variances

    def unresolved_variances(
        self, model: ChebyshevModel, features: Collection[int], X: Floats
    ) -> Floats:
        """Return the variance of what the rows cannot show of the features' shapes."""
        variances = np.full(len(X), self.unresolved * len(features))
        for j in self.grids.keys() & features:
            nodes, size = self.grids[j]
            u = np.nan_to_num(model.bases[j].map(X[:, j]), nan=nodes[0])
            variances += (size * np.prod(2 * (u[:, None] - nodes), axis=1) / 2) ** 2
        return variances


def predictor_variances(
    model: ChebyshevModel, parts: list[Covariance], X: Floats
) -> Floats:
    """Return the variance of each linear predictor: shape (n_rows, n_parts).

    Beyond the domain, allow for a trend that goes on, and for one that bends.
    """
    bases, found = model.bases, np.zeros((len(X), len(parts)))
    endless = replace(bases, reach=np.full(len(bases), np.inf), extrapolation="linear")
    for rows, design in Expansion(endless, model.terms).factored_designs(X):
        for k, part in enumerate(parts):
            found[rows, k] = part.variances_of(design.take(part.indices))
    for k, part in enumerate(parts):
        used = part.expansion(model).terms.highest()
        found[:, k] += part.omitted + part.unresolved_variances(model, used, X)
    if len(far := endless.rows_to_extend(X)):
        X, fitted = X[far], joint_expansion(model, parts)
        found[far] += (replace(fitted, bases=endless)(X) - fitted(X)) ** 2
        curvatures = np.array([part.curvature for part in parts]).T
        for j in np.flatnonzero(curvatures.any(axis=1)).tolist():
            on_line = np.maximum(bases[j].overshoot(X[:, j]) - bases.margin[j], 0)
            found[far] += np.outer(on_line, curvatures[j]) ** 2
    return found


def joint_expansion(model: ChebyshevModel, parts: list[Covariance]) -> Expansion:
    """Return the parts' linear predictors, over all the model's terms."""
    coef = np.zeros((len(model.coef), len(parts)))
    for column, part in zip(coef.T, parts, strict=True):
        column[part.indices] = part.coef
    return Expansion(model.bases, model.terms, coef)


class HeldOut(NamedTuple):
    """Each array has a value for each row of the sample that a model was chosen on."""

    #: The linear predictor with its offset, as if the row's unit were new.
    eta: Floats
    #: The share of its error's variance that is not owed to the coefficients.
    noise_share: Floats
    #: Its weight among new units.
    weights: Floats


def assess(
    choice: Choice, k: int, coef: Floats, indices: Ints
) -> tuple[Covariance, HeldOut] | None:
    """Assess the final ``coef`` of the ``k``-th linear predictor by its candidate.

    The covariance is the sandwich estimate by unit, plus the bias that the penalty
    leads one to expect (Nychka, 1988). Return None if
    the fit meets every row whatever ``y``, and so shows no error.
    """
    model, rules, weights = choice.model, choice.rules, choice.observed.weights
    data, glm, optimism = model.data, model.glm, model.optimism[k]
    whitened, hessian = glm.whitened(k), glm.hessian_weights[k]
    leverages = glm.leverages(whitened, k)
    if leverages[data.weights > 0].min() > 1 - 1e-10:
        return None
    eta = glm.design.predict(coef[None])[0] + data.offset[:, k] - data.subtracted
    scores = glm.score[k] + glm.curvature[k] * optimism
    errors = data.weights * scores * np.sqrt(1 - leverages)
    size = np.abs(errors).max() or 1.0
    by_unit = whitened * (errors / size).astype(whitened.dtype)[:, None]
    if data.n_units < len(eta):
        by_unit = data.membership.astype(whitened.dtype) @ by_unit
    # Under AR(1) errors, so much of the variance lies between adjacent blocks.
    between = min((data.inflation - 1) * data.n_units / len(eta), 1) / 2
    sandwich = (by_unit.T @ by_unit).astype(float) * size**2 / (1 - between)
    noise = np.trace(sandwich) / leverages.sum()
    shrinkage = np.sqrt(glm.penalties)[:, None] * glm.roots[k]
    shrinkage = shrinkage.T @ shrinkage
    covariance = data.share * (sandwich + noise * shrinkage)
    least = max(1e-12, 100 * float(np.finfo(whitened.dtype).eps))
    least = least * covariance.diagonal().max() + 1e-300
    root = np.linalg.cholesky(covariance + least * np.eye(len(covariance)))

    # The GLM is the steadiest fit, so what sets another apart is extra noise.
    change = eta - glm.eta[k]
    change -= np.average(change, weights=hessian)
    variance = max(np.trace(covariance) - np.vdot(shrinkage, covariance), 0)
    inflation = np.sqrt(1 + data.share * hessian @ change**2 / (variance or np.inf))
    pearson = scores / np.sqrt(data.family.information(glm.eta)[k] + 1e-300)
    held_out = HeldOut(
        eta + data.subtracted - data.share * min(inflation, 2) * optimism,
        1 - data.share * leverages,
        _weights_by_unit(data.units, pearson, weights),
    )
    expansion, root = (
        replace(model.expansion, coef=coef),
        inflation * glm.roots[k] @ root,
    )
    unresolved = (
        _UNRESOLVED * data.share * noise * (rules.is_open and not rules.is_curve)
    )
    left_out = unresolved / hessian.sum(), model.omitted / len(glm.coef) / hessian.sum()
    grids = _grids(expansion, data.X) if rules.degree is None else {}
    found = Covariance(indices, coef, root, _curvature(expansion), *left_out, grids)
    if levels := data.levels:
        found = found._replace(
            coef=np.r_[coef, levels.coef[k]],
            root=np.pad(root, [(0, len(levels.terms)), (0, 0)]),
            diagonal=np.r_[0 * coef, levels.variances[k]],
        )
        share = held_out.noise_share * (1 - levels.leverages[data.rows, k])
        held_out = held_out._replace(noise_share=share)
    return found, held_out


def _weights_by_unit(units: Ints, errors: Floats, weights: Floats) -> Floats:
    """Lighten the rows of large units, by their errors' intraclass correlation."""
    sizes = np.bincount(units)[units]
    if not np.ptp(sizes):
        return weights
    means = np.bincount(units, errors)[units] / sizes
    within = np.sum((errors - means) ** 2) / (len(errors) - units.max() - 1)
    shared = 1 - within / (np.average(errors**2, weights=1 / sizes) or np.inf)
    weights = weights / (1 + (sizes - 1) * max(shared, 0))
    return weights / weights.sum()


def _curvature(expansion: Expansion) -> Floats:
    """Return each feature's largest departure from the chord over its domain."""
    found, steps = np.zeros(len(expansion.bases)), np.linspace(0, 1, 17)
    orders = expansion.terms.orders
    for j, own, numbers in expansion.terms.by_feature():
        basis = expansion.bases[j]
        if not basis.is_polynomial or (numbers.max() <= 1 and basis.is_straight):
            continue
        x = np.interp(steps, [0, 1], basis.knots[[0, -1]])
        values = basis.values(x, max(numbers.max(), 0))[numbers]
        values -= np.outer(values[:, 0], 1 - steps) + np.outer(values[:, -1], steps)
        parts, is_main = values * expansion.coef[1 + own, None], orders[own] == 1
        squares = parts[is_main].sum(axis=0) ** 2 + np.sum(parts[~is_main] ** 2, 0) / 2
        found[j] = 2 * np.sqrt(squares.max())
    return found


def _grids(expansion: Expansion, X: Floats) -> dict[int, tuple[Floats, float]]:
    """Expect the first degree that a feature's values cannot show to follow on.

    It is given half the size of the last two, since a shape may be odd or even.
    """
    found = {}
    for j, own, numbers in expansion.terms.by_feature():
        basis, values = expansion.bases[j], np.unique(X[~np.isnan(X[:, j]), j])
        is_last = numbers >= max(len(values) - 2, 1)
        if len(values) <= _MAX_GRID and is_last.any() and basis.is_polynomial:
            size = np.linalg.norm(expansion.coef[1 + own[is_last]]) / 2
            found[j] = basis.map(values), float(size)
    return found
