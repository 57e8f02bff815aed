"""The default members, and the wrappers that free them from the data's units."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    MetaEstimatorMixin,
    RegressorMixin,
    clone,
)
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import (
    HuberRegressor,
    LinearRegression,
    LogisticRegression,
    RidgeCV,
)
from sklearn.preprocessing import StandardScaler
from sklearn.utils import (
    Tags,
    check_array,
    check_consistent_length,
    column_or_1d,
    get_tags,
)
from sklearn.utils.validation import check_is_fitted, validate_data

from skde._base import atomic_fit
from skde._frames import is_frame
from skde._utils import (
    Floats,
    check_sample_weight,
    refuse_masks,
    robust_scale,
    weighted_quantile,
)
from skde.stacking._encoding import Encoding

_INPUT = {"accept_sparse": "csr", "dtype": np.float64, "ensure_all_finite": "allow-nan"}


class _Standardized(MetaEstimatorMixin, BaseEstimator):
    """Unlike a ``Pipeline``, it takes weights alike with routing on or off."""

    __metadata_request__fit: ClassVar[dict[str, bool]] = {"sample_weight": True}

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def _standardize(
        self, X: Any, y: Any, sample_weight: ArrayLike | None
    ) -> tuple[Any, NDArray[Any], Floats]:
        """Fit the scaler, and return the rows of positive weight."""
        refuse_masks(X=X, y=y)
        validate_data(self, X, y, skip_check_array=True)
        y = check_array(
            column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y"
        )
        if not is_frame(X):
            X = validate_data(self, X, **_INPUT)
        check_consistent_length(X, y)
        weights = check_sample_weight(sample_weight, len(y))
        self._encoding: dict[str, Any] | None = Encoding.learn(X, weights)._asdict()
        X = Encoding(**self._encoding)(X)
        if not weights.all():
            X, y, weights = X[weights > 0], y[weights > 0], weights[weights > 0]
        self.scaler_ = StandardScaler(with_mean=not sparse.issparse(X))
        self.scaler_.set_output(transform="default").fit(X, sample_weight=weights)
        return self.scaler_.transform(X), y, weights

    def _fit_estimator(self, X: Any, y: Any, weights: Floats | None) -> Self:
        extra = {} if weights is None else {"sample_weight": weights}
        self.estimator_ = clone(self.estimator).fit(X, y, **extra)
        return self

    def _transform(self, X: Any) -> Any:
        check_is_fitted(self)
        refuse_masks(X=X)
        is_raw = self._encoding is not None and is_frame(X)
        X = validate_data(self, X, reset=False, skip_check_array=is_raw, **_INPUT)
        X = X if self._encoding is None else Encoding(**self._encoding)(X)
        is_centred = self.scaler_.with_mean and sparse.issparse(X)
        return self.scaler_.transform(X.toarray() if is_centred else X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = get_tags(self.estimator).input_tags.sparse
        tags.input_tags.allow_nan = True
        return tags


class StandardizedRegressor(RegressorMixin, _Standardized):
    """A regressor fitted on standardised features and a robustly scaled target.

    Linear models lose accuracy without warning when columns, or the target, are
    far from unit scale. Sparse features are scaled but not centred.

    A data frame may be raw. Text and categories become a column for each of their 50
    commonest levels, and times become seconds. A missing number becomes the median,
    with a column to mark it.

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
    target_center_ : float
        The target's weighted median.
    target_scale_ : float
        A robust estimate of the target's standard deviation.
    n_features_in_ : int
        Number of features seen in :meth:`fit`.
    feature_names_in_ : ndarray of shape (``n_features_in_``,)
        Their names, if ``X`` had string column names.
    """

    @atomic_fit
    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Standardise the rows of positive weight, and fit the model to them."""
        X, y, weights = self._standardize(X, y, sample_weight)
        target = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        self.target_center_ = float(weighted_quantile(target, weights, 0.5))
        target = target - self.target_center_
        self.target_scale_ = robust_scale(target, weights) or 1.0
        return self._fit_estimator(
            X, target / self.target_scale_, None if sample_weight is None else weights
        )

    def predict(self, X: Any) -> Floats:
        """Predict in the target's own units."""
        X = self._transform(X)
        return self.target_center_ + self.target_scale_ * self.estimator_.predict(X)


class StandardizedClassifier(ClassifierMixin, _Standardized):
    """A probabilistic classifier fitted on standardised features.

    It takes raw data frames, as :class:`StandardizedRegressor` does.

    Parameters
    ----------
    estimator : classifier
        The model to wrap. It needs ``predict_proba``.

    Attributes
    ----------
    estimator_ : classifier
        The fitted model.
    scaler_ : StandardScaler
        The features' scaler.
    classes_ : ndarray of shape (n_classes,)
        The labels of the rows of positive weight.
    n_features_in_ : int
        Number of features seen in :meth:`fit`.
    feature_names_in_ : ndarray of shape (``n_features_in_``,)
        Their names, if ``X`` had string column names.
    """

    @atomic_fit
    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Standardise the rows of positive weight, and fit the model to them."""
        X, y, weights = self._standardize(X, y, sample_weight)
        self._fit_estimator(X, y, None if sample_weight is None else weights)
        self.classes_ = self.estimator_.classes_
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Return the probability of each class."""
        X = self._transform(X)
        return self.estimator_.predict_proba(X)

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the likeliest class."""
        X = self._transform(X)
        return self.estimator_.predict(X)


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
