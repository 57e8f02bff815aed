"""The default members, and the wrappers that free them from the data's units."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import (
    HuberRegressor,
    LinearRegression,
    LogisticRegression,
    RidgeCV,
)
from sklearn.preprocessing import StandardScaler
from sklearn.utils import Tags, check_array, get_tags
from sklearn.utils.validation import check_is_fitted, validate_data

from skde._base import atomic_fit
from skde._data import Schema, read_new_rows
from skde._utils import Floats, robust_scale, weighted_quantile
from skde.stacking._wrapper import ClassifierWrapper, RegressorWrapper, Wrapper

#: A column's one-hot encoding may have so many cells, and between so many levels.
_MAX_CELLS, _LEVEL_LIMITS = 10**7, (50, 1000)


class _Standardized(Wrapper):
    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def _learn_target(self, y: NDArray[Any], weights: Floats) -> NDArray[Any]:
        """Return the target as the model learns it."""
        return y

    @atomic_fit
    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Standardise the rows of positive weight, and fit the model to them."""
        validate_data(self, X, y, skip_check_array=True)
        y, weights = self._read_target(X, y, sample_weight)
        most = int(np.clip(_MAX_CELLS // max(len(y), 1), *_LEVEL_LIMITS))
        self.schema_, X = Schema.learn(X, weights > 0, "from_dtype", most, "csr")
        self.n_features_in_, levels = X.shape[1], self.schema_.categories
        self.one_hot_ = {j: len(each) for j, each in levels.items() if len(each) > 2}
        X = self._one_hot(X)
        # Sparse input has no missing values.
        rows = np.zeros((1, X.shape[1])) if sparse.issparse(X) else X[weights > 0]
        is_nan = np.isnan(rows)
        self.medians_ = np.nanmedian(np.where(is_nan.all(axis=0), 0, rows), axis=0)
        self.has_missing_ = is_nan.any(axis=0)
        X = self._impute(X)
        if not weights.all():
            X, y, weights = X[weights > 0], y[weights > 0], weights[weights > 0]
        self.scaler_ = StandardScaler(with_mean=not sparse.issparse(X))
        self.scaler_.set_output(transform="default").fit(X, sample_weight=weights)
        X, y = self.scaler_.transform(X), self._learn_target(y, weights)
        extra = {} if sample_weight is None else {"sample_weight": weights}
        self.estimator_ = clone(self.estimator).fit(X, y, **extra)
        if is_classifier(self):
            self.classes_ = self.estimator_.classes_
        return self

    def _one_hot(self, X: Any) -> Any:
        if not self.one_hot_:
            return X
        columns = [
            x[:, None] == np.arange(self.one_hot_[j]) if j in self.one_hot_ else x
            for j, x in enumerate(X.T)
        ]
        return np.column_stack(columns).astype(np.float64, copy=False)

    def _impute(self, X: Any) -> Any:
        if sparse.issparse(X):
            if not self.has_missing_.any():
                return check_array(X, accept_sparse="csr", input_name="X")
            X = X.toarray()
        is_nan = np.isnan(X)
        filled = np.where(is_nan, self.medians_, X)
        return np.hstack([filled, is_nan[:, self.has_missing_]])

    def _output(self, method: str, X: Any) -> NDArray[Any]:
        check_is_fitted(self)
        X = self._impute(self._one_hot(read_new_rows(self, self.schema_, X, "csr")))
        is_centred = self.scaler_.with_mean and sparse.issparse(X)
        X = self.scaler_.transform(X.toarray() if is_centred else X)
        return getattr(self.estimator_, method)(X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = get_tags(self.estimator).input_tags.sparse
        return tags


class StandardizedRegressor(RegressorWrapper, _Standardized):
    """A regressor fitted on standardised features and a robustly scaled target.

    Linear models lose accuracy without warning when columns, or the target, are
    far from unit scale. Sparse features are scaled but not centred.

    A table may be raw, and is read by a :class:`Schema`. Levels are one-hot encoded:
    the commonest 1,000, or on many rows as few as 50, with one column for the rest. A
    missing number becomes the median, with an indicator column.

    Parameters
    ----------
    estimator : regressor
        The model to wrap.

    Attributes
    ----------
    estimator_ : regressor
        The model, fitted to ``(y - target_center_) / target_scale_``.
    scaler_ : StandardScaler
        The features' scaler.
    schema_ : Schema
        How the columns are read.
    one_hot_ : dict
        The number of levels of each one-hot encoded column, by its index.
    medians_, has_missing_ : ndarray of shape (n_encoded_columns,)
        What fills a missing value, and whether an indicator column follows for it.
    target_center_ : float
        The target's weighted median.
    target_scale_ : float
        A robust estimate of the target's standard deviation.
    n_features_in_ : int
        Number of features seen in :meth:`fit`.
    feature_names_in_ : ndarray of shape (``n_features_in_``,)
        Their names, if ``X`` had string column names.
    """

    def _learn_target(self, y: Floats, weights: Floats) -> Floats:
        self.target_center_ = float(weighted_quantile(y, weights, 0.5))
        self.target_scale_ = robust_scale(y - self.target_center_, weights) or 1.0
        return (y - self.target_center_) / self.target_scale_


class StandardizedClassifier(ClassifierWrapper, _Standardized):
    """A probabilistic classifier fitted on standardised features.

    It takes raw data frames, as :class:`StandardizedRegressor` does.

    Parameters
    ----------
    estimator : classifier
        The model to wrap. It needs ``predict_proba``.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels of the rows of positive weight.
    estimator_ : classifier
        The fitted model.
    scaler_, schema_, one_hot_, medians_, has_missing_
        As in :class:`StandardizedRegressor`.
    n_features_in_, feature_names_in_
        As in :class:`StandardizedRegressor`.
    """


def is_near_interpolation(model: Any, n_rows: int) -> bool:
    """Tell whether a fitted linear member has about as many columns as rows.

    Least squares errs most there, and far more than on the fewer rows of a fold, which
    is double descent (Belkin and others, 2019).
    """
    inner = getattr(model, "estimator_", None)
    if not (isinstance(model, StandardizedRegressor) and hasattr(inner, "coef_")):
        return False
    return bool(0.8 < model.scaler_.n_features_in_ / n_rows < 2)


def default_regressors() -> list[tuple[str, Any]]:
    """Return the blending paper's members, which ``estimators=None`` stands for.

    Returns
    -------
    list of (str, StandardizedRegressor)
        New, unfitted ``"glm"`` (least squares), ``"ridge"`` and ``"huber"``.

    Examples
    --------
    >>> from sklearn.ensemble import ExtraTreesRegressor
    >>> from skde import DEStackingRegressor, default_regressors
    >>> members = [*default_regressors(), ("trees", ExtraTreesRegressor())]
    >>> list(DEStackingRegressor(members).named_estimators)
    ['glm', 'ridge', 'huber', 'trees']
    """
    alphas = tuple(np.logspace(-4, 4, 17).tolist())
    return [
        ("glm", StandardizedRegressor(LinearRegression())),
        ("ridge", StandardizedRegressor(RidgeCV(alphas=alphas))),
        ("huber", StandardizedRegressor(HuberRegressor(max_iter=1000))),
    ]


def default_classifiers() -> list[tuple[str, Any]]:
    """Return the members that a classifier's ``estimators=None`` stands for.

    They are of three kinds, since a blend of linear models gains little.

    Returns
    -------
    list of (str, StandardizedClassifier)
        New, unfitted ``"logistic"``, ``"forest"`` and ``"boosting"``.
    """
    boosting = HistGradientBoostingClassifier(
        max_iter=50, l2_regularization=1.0, early_stopping=False, random_state=0
    )
    forest = RandomForestClassifier(n_estimators=50, random_state=0)
    return [
        ("logistic", StandardizedClassifier(LogisticRegression(max_iter=1000))),
        ("forest", StandardizedClassifier(forest)),
        ("boosting", StandardizedClassifier(boosting)),
    ]
