"""Wrappers that fit a model to an encoded sample of a raw table."""

from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self
from zlib import crc32

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone, is_classifier
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted, validate_data

from skde._base import atomic_fit
from skde._data import Schema, expecting_new_levels, read_new_rows
from skde._utils import (
    Floats,
    Ints,
    Seed,
    blocks,
    check_count,
    make_rng,
    number_groups,
    refuse_masks,
)
from skde.portfolio._encoder import TableEncoder
from skde.stacking._early_stopping import validation_params
from skde.stacking._wrapper import (
    ClassifierWrapper,
    RegressorWrapper,
    Wrapper,
    check_classes,
)

_MAX_CELLS = 3 * 10**7
_MAX_VALIDATION_ROWS = 50_000
#: With many classes, boosting stops once the held-out log loss gains less than this.
_LEAST_GAIN = 1e-3
#: Levels are encoded by the shares of the commonest classes, up to so many.
_MAX_ENCODED_CLASSES = 8
#: Targets are winsorised so many times their central range beyond it.
_FENCE, _FEWEST_VALUES = 3, 20


@dataclass(eq=False, repr=False)
class _Encoded(Wrapper, ABC):
    __metadata_request__fit: ClassVar[dict[str, Any]] = {
        "groups": True,
        **dict.fromkeys(["X_val", "y_val", "sample_weight_val"], UNUSED),
    }
    #: It asks a stack for each fold's held-out rows, and for the mean of those fits.
    averages_folds = True

    estimator: Any
    _: KW_ONLY
    max_categories: int = 32
    max_paired: int = 0
    max_samples: int = 300_000
    random_state: Seed = 0

    @abstractmethod
    def _learn_target(self, y: NDArray[Any], weights: Floats) -> Floats:
        """Return the columns whose means encode a level."""

    def _scale(self, y: NDArray[Any]) -> NDArray[Any]:
        return y

    @atomic_fit
    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        X_val: Any = None,
        y_val: ArrayLike | None = None,
        sample_weight_val: ArrayLike | None = None,
    ) -> Self:
        """Encode the rows of positive weight, and fit the model to them.

        ``groups`` stay together in the cross-fitting of target encodings. The rows of
        ``X_val`` go to a model that can stop early.
        """
        check_count(self.max_categories, "max_categories", 2)
        check_count(self.max_paired, "max_paired", 0)
        check_count(self.max_samples, "max_samples", 1)
        refuse_masks(groups=groups)
        validate_data(self, X, y, skip_check_array=True)
        y, weights = self._read_target(X, y, sample_weight)
        schema, X = Schema.learn(X, weights > 0, max_levels=None)
        self.n_features_in_ = X.shape[1]
        # Each fold's rows get draws of their own, which makes the folds' mean better.
        seed = int(make_rng(self.random_state).integers(2**31))
        rng = np.random.default_rng([seed, crc32(y.argsort(kind="stable").tobytes())])
        rows = self._sample(y, weights, X.shape[1], rng)
        units = np.arange(len(rows))
        if groups is not None:
            numbers = number_groups(groups, len(y))[rows]
            units = np.unique(numbers, return_inverse=True)[1]
        y, weights = y[rows], weights[rows] / weights[rows].mean()
        self.estimator_ = model = clone(self.estimator)
        known, targets = model.get_params(), self._learn_target(y, weights)
        most = self.max_categories if "categorical_features" in known else 2
        self.encoder_, X = TableEncoder.learn(
            schema, X[rows], targets, weights, units, most, self.max_paired
        )
        settings: dict[str, Any] = {
            "categorical_features": list(range(len(self.encoder_.categorical))) or None,
            "random_state": int(rng.integers(2**31)),
        }
        if (factor := self._trees_factor(y)) > 1 and "l2_regularization" in known:
            # A class's Hessian shrinks with its share, until the penalty stalls every
            # step, and the held-out loss creeps down for a thousand rounds.
            settings["l2_regularization"] = known["l2_regularization"] / factor**2
            settings["tol"] = max(known.get("tol", 0), _LEAST_GAIN)
        model.set_params(**{k: settings[k] for k in settings.keys() & known})
        params = {}
        if X_val is not None:
            params = self._validation(X_val, y_val, sample_weight_val)
        if not params and "validation_fraction" in known:
            X, y, weights = self._allow_split(X, y, weights)
        if np.ptp(weights):
            params["sample_weight"] = weights
        model.fit(X, self._scale(y), **params)
        return self

    def _trees_factor(self, y: NDArray[Any]) -> int:
        """Return a third of the classes, since boosting grows a tree for each."""
        return max(len(np.unique(y)) // 3, 1) if is_classifier(self) else 1

    def _sample(
        self, y: NDArray[Any], weights: Floats, width: int, rng: np.random.Generator
    ) -> Ints:
        """Return a bounded number of rows in random order, with every class."""
        rows = rng.permutation(np.flatnonzero(weights))
        most = _MAX_CELLS // (width * self._trees_factor(y[rows]))
        is_kept = np.arange(len(rows)) < min(self.max_samples, most)
        if is_classifier(self):
            is_kept[np.unique(y[rows], return_index=True)[1]] = True
        return rows[is_kept]

    def _validation(self, X: Any, y: Any, given: Any) -> dict[str, Any]:
        y, weights = self._read_target(X, y, given)
        rows = np.flatnonzero(weights)
        rows = rows[:: len(rows) // _MAX_VALIDATION_ROWS + 1]
        with expecting_new_levels():
            X = self.encoder_.encode(read_new_rows(self, self.encoder_.schema, X)[rows])
        kept = weights[rows] if np.ptp(weights[rows]) else None
        return validation_params(self.estimator_, X, self._scale(y[rows]), kept)

    def _allow_split(
        self, X: Floats, y: NDArray[Any], weights: Floats
    ) -> tuple[Floats, NDArray[Any], Floats]:
        """Let a model hold out rows of its own, which takes two of each class."""
        strata = y if is_classifier(self) else np.zeros(len(y))
        _, first, counts = np.unique(strata, return_index=True, return_counts=True)
        rows = np.r_[: len(y), first[counts == 1]]
        share = self.estimator_.validation_fraction
        if share and share * len(y) < len(first):
            self.estimator_.set_params(validation_fraction=len(first))
        return X[rows], y[rows], weights[rows]

    def _output(self, method: str, X: Any) -> NDArray[Any]:
        check_is_fitted(self)
        X = read_new_rows(self, self.encoder_.schema, X)
        predict = getattr(self.estimator_, method)
        some = blocks(len(X), _MAX_VALIDATION_ROWS)
        return np.concatenate([predict(self.encoder_.encode(X[rows])) for rows in some])


class EncodedRegressor(RegressorWrapper, _Encoded):
    """A regressor fitted on a raw table, which is encoded for trees or a kernel.

    A number is mapped, in order, to about unit scale, and stays missing if it is. A
    date adds its hour, weekday and time of year. A column of many levels is replaced by
    each level's mean target and count. In a stack, it is fitted on each fold with early
    stopping on the held-out rows, and predicts by the mean of those fits.

    Parameters
    ----------
    estimator : regressor
        The model to wrap. It must take missing values.
    max_categories : int, default=32
        If the model has a ``categorical_features`` parameter, columns of up to so many
        levels are passed on as codes, and not target-encoded.
    max_paired : int, default=0
        Every pair of so many columns, those of most levels, is target-encoded too.
    max_samples : int, default=300_000
        A larger table is sampled, as is one of more than 30 million cells. For a
        classifier, a cell counts once for every three classes.
    random_state : int, Generator or RandomState, default=0
        Seed of the sample, the cross-fitting and the model.

    Attributes
    ----------
    estimator_ : regressor
        The model, fitted to ``(y - target_center_) / target_scale_``.
    encoder_ : TableEncoder
        How the table is encoded.
    target_limits_ : ndarray of shape (2,)
        Where ``y`` is winsorised: three times the range of the central 98% of its
        distinct values beyond that range.
    target_center_, target_scale_ : float
        The target's mean and standard deviation.
    n_features_in_ : int
        Number of features seen in :meth:`fit`.
    feature_names_in_ : ndarray of shape (``n_features_in_``,)
        Their names, if ``X`` had string column names.
    """

    def _learn_target(self, y: Floats, weights: Floats) -> Floats:
        values, self.target_limits_ = np.unique(y), np.array([-np.inf, np.inf])
        if len(values) >= _FEWEST_VALUES:
            # One wild target would spoil the fit everywhere, whatever the blend's loss.
            ends = values[[skipped := len(values) // 100 + 1, -1 - skipped]]
            self.target_limits_ = ends + _FENCE * np.ptp(ends) * np.array([-1, 1])
        y = y.clip(*self.target_limits_)
        self.target_center_ = float(np.average(y, weights=weights))
        variance = np.average((y - self.target_center_) ** 2, weights=weights)
        self.target_scale_ = float(np.sqrt(variance)) or 1.0
        return self._scale(y)[:, None]

    def _scale(self, y: Floats) -> Floats:
        return (y.clip(*self.target_limits_) - self.target_center_) / self.target_scale_


class EncodedClassifier(ClassifierWrapper, _Encoded):
    """The classifier that matches :class:`EncodedRegressor`.

    With six classes or more, histogram boosting's ``l2_regularization`` is divided by
    ``(n_classes // 3) ** 2``, and its ``tol`` is at least 0.001.

    Parameters
    ----------
    estimator : classifier
        The model to wrap. It needs ``predict_proba``, and must take missing values.
    max_categories, max_paired, max_samples, random_state
        As in :class:`EncodedRegressor`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels of the rows of positive weight.
    estimator_, encoder_, n_features_in_, feature_names_in_
        As in :class:`EncodedRegressor`.
    """

    def _learn_target(self, y: NDArray[Any], weights: Floats) -> Floats:
        self.classes_, numbers = np.unique(y, return_inverse=True)
        check_classes(self.classes_)
        most = _MAX_ENCODED_CLASSES if len(self.classes_) > 2 else 1
        commonest = np.argsort(-np.bincount(numbers), kind="stable")[:most]
        return 1.0 * (numbers[:, None] == commonest)
