"""Kernel ridge regression with a length scale learnt for each feature."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from skde._base import atomic_fit
from skde._decisions import by_class
from skde._utils import Floats, Ints, blocks, check_sample_weight
from skde.portfolio._gaussian_process import distances, kernel, solve, tune
from skde.stacking._wrapper import check_classes
from skde.stacking.blend._calibration import Calibration

_MAX_ROWS = 30_000
_CALIBRATION_ROWS = 2000
#: A score becomes a probability by a softplus of this width.
_SOFTNESS = 0.03
_CHECKS = {"dtype": np.float64, "ensure_all_finite": "allow-nan"}


class _LaplaceKernel(BaseEstimator):
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"sample_weight": True}

    def __init__(self, categorical_features: list[int] | None = None) -> None:
        self.categorical_features = categorical_features

    def _read(self, X: Any, y: Any, given: Any) -> tuple[Floats, NDArray[Any], Floats]:
        """Return the rows of positive weight, shuffled, as parts of them are used."""
        X, y = validate_data(self, X, y, **_CHECKS)
        weights = check_sample_weight(given, len(y))
        rows = np.random.default_rng(0).permutation(np.flatnonzero(weights))
        if len(rows) > _MAX_ROWS:
            raise ValueError(
                f"A kernel matrix of more than {_MAX_ROWS:,} rows is too large, and X "
                f"has {len(rows):,}. Fit a sample, as EncodedRegressor does."
            )
        return X[rows], y[rows], weights[rows] / weights[rows].mean()

    def _expand(self, X: Floats) -> tuple[Floats, Ints]:
        """Return indicators for levels and missing values, and each one's feature."""
        parts = [
            x[:, None] == self.categories_[j]
            if j in self.categories_
            else np.nan_to_num(x[:, None])
            for j, x in enumerate(X.T)
        ]
        parts += [1.5 * np.isnan(x[:, None]) for x in X.T[self.has_missing_]]
        owners = np.repeat(np.arange(len(parts)), [part.shape[1] for part in parts])
        return np.hstack(parts, dtype=np.float64), owners

    def _fit(self, X: Floats, Y: Floats, weights: Floats, n_left_out: int) -> Floats:
        listed = self.categorical_features or ()
        self.categories_ = {j: np.unique(X[:, j]) for j in listed}
        self.has_missing_ = np.isnan(X).any(axis=0)
        X, owners = self._expand(X)
        self.intercept_ = weights @ Y / len(Y)
        Y, spread = Y - self.intercept_, Y.std() or 1.0
        self.scales_, self.alpha_ = tune(X, Y / spread, weights, owners)
        self.X_fit_ = (X * self.scales_).astype(np.float32)
        fitted = self.X_fit_.astype(np.float64)
        dual, left_out = solve(fitted, Y / spread, self.alpha_ / weights, n_left_out)
        self.dual_coef_ = spread * dual
        return spread * left_out + self.intercept_

    def _scores(self, X: Any) -> Floats:
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, **_CHECKS)
        X, fitted = self._expand(X)[0] * self.scales_, self.X_fit_.astype(np.float64)
        parts = (distances(X[rows], fitted, np.float64) for rows in blocks(len(X), 500))
        return self.intercept_ + np.vstack([kernel(d) @ self.dual_coef_ for d in parts])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class LaplaceKernelRegressor(RegressorMixin, _LaplaceKernel):
    """Kernel ridge regression under ``exp(-distance)``, with a scale for each feature.

    It is the mean of a Gaussian process with a Matérn kernel of order 1/2. The scales
    and the noise maximise the marginal likelihood of up to 3,200 rows. Features should
    be centred and of about unit scale, as :class:`EncodedRegressor` makes them. The fit
    takes time cubic in the rows, and the model keeps them.

    Parameters
    ----------
    categorical_features : list of int, default=None
        The columns that hold level codes.

    Attributes
    ----------
    scales_ : ndarray of shape (n_columns,)
        The inverse length scale of each number, level and indicator of a missing value.
    alpha_ : float
        The noise's variance over the signal's, which is the ridge penalty.
    X_fit_, dual_coef_, intercept_ : ndarray
        The scaled training rows, their coefficients, and the mean target.
    categories_, has_missing_
        The codes of each categorical column, and which columns had a missing value.
    n_features_in_ : int
        Number of features seen in :meth:`fit`.
    feature_names_in_ : ndarray of shape (``n_features_in_``,)
        Their names, if ``X`` had string column names.
    """

    @atomic_fit
    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model. A row's noise has a variance inverse to its weight."""
        X, y, weights = self._read(X, y, sample_weight)
        self._fit(X, np.c_[y].astype(np.float64), weights, 1)
        return self

    def predict(self, X: Any) -> Floats:
        """Return the posterior mean."""
        return self._scores(X)[:, 0]


class LaplaceKernelClassifier(ClassifierMixin, _LaplaceKernel):
    """A :class:`LaplaceKernelRegressor` of class indicators, with calibrated scores.

    Parameters
    ----------
    categorical_features : list of int, default=None
        The columns that hold level codes.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels of the rows of positive weight.
    calibration_ : dict
        As in :class:`DEBlendClassifier`, learnt from leave-one-out scores.
    scales_, alpha_, X_fit_, dual_coef_, intercept_, categories_, has_missing_
        As in :class:`LaplaceKernelRegressor`.
    n_features_in_, feature_names_in_
        As in :class:`LaplaceKernelRegressor`.
    """

    @atomic_fit
    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model. A row's noise has a variance inverse to its weight."""
        X, labels, weights = self._read(X, y, sample_weight)
        check_classification_targets(labels)
        self.classes_, numbers = np.unique(labels, return_inverse=True)
        check_classes(self.classes_)
        Y = np.eye(len(self.classes_))[numbers, int(len(self.classes_) == 2) :]
        shares = _as_shares(self._fit(X, Y, weights, _CALIBRATION_ROWS))
        numbers, weights = numbers[-len(shares) :], weights[-len(shares) :]
        calibration = Calibration.fit(shares, numbers, weights / weights.sum())
        self.calibration_ = calibration._asdict()
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Return the probability of each class."""
        shares = _as_shares(self._scores(X))
        return Calibration(**self.calibration_)(shares)

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the likeliest class."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]


def _as_shares(scores: Floats) -> Floats:
    scores = by_class(scores[:, 0]) if scores.shape[1] == 1 else scores
    positive = np.logaddexp(0, scores / _SOFTNESS)
    return positive / positive.sum(axis=1, keepdims=True)
