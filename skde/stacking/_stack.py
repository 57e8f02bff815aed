"""What the two stacks share: members' predictions, and a top layer over them."""

import time
import warnings
from abc import abstractmethod
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.base import (
    MetaEstimatorMixin,
    OneToOneFeatureMixin,
    TransformerMixin,
    is_classifier,
)
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import check_cv
from sklearn.utils import (
    Bunch,
    check_consistent_length,
    check_scalar,
    indexable,
)
from sklearn.utils.metadata_routing import (
    MetadataRouter,
    MethodMapping,
    process_routing,
)
from sklearn.utils.validation import check_is_fitted, check_memory

from skde._base import atomic_fit
from skde._progress import Task
from skde._utils import Floats, check_flag, check_sample_weight
from skde.stacking import _routing
from skde.stacking._folds import Batch, Member, make_splits, take_params
from skde.stacking._held_out import HeldOut, from_folds, from_prefit, reproduces
from skde.stacking._members import NamedMembers
from skde.stacking._outputs import blame, member_columns, take
from skde.stacking._summary import Summary
from skde.stacking._top_layer import TopLayerChoice


class BaseStack(TransformerMixin, MetaEstimatorMixin, TopLayerChoice, NamedMembers):
    """The fold machinery, and a final estimator that is the blend by default."""

    __metadata_request__fit: ClassVar[dict[str, bool]] = {"sample_weight": True}
    _upstream_class: ClassVar[type]

    cv: Any
    n_jobs: int | None
    refit: bool
    memory: Any

    @abstractmethod
    def _check_target(self, y: Any, members: dict[str, Any]) -> NDArray[Any]:
        """Return the target that members learn."""

    @abstractmethod
    def _method(self, name: str, member: Any) -> str:
        """Return the method whose output is stacked."""

    def _exact_columns(self, y: NDArray[Any], method: str) -> NDArray[Any]:
        """Return the columns of a member that makes no error."""
        return y.reshape(len(y), -1)

    @abstractmethod
    def _fit_top_layer(self, X: Any, y: NDArray[Any], params: dict[str, Any]) -> None:
        """Fit ``final_estimator_``."""

    def _blend_target(self, y: NDArray[Any]) -> NDArray[Any]:
        return y.astype(np.float64)

    def _fit_calibration(
        self, held_out: dict[str, NDArray[Any]], y: NDArray[Any], weights: Floats | None
    ) -> None:
        """Learn whatever ``_calibrate`` needs."""

    def _calibrate(self, name: str, columns: NDArray[Any]) -> NDArray[Any]:
        return columns

    @atomic_fit
    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        **params: Any,
    ) -> Self:
        """Fit the members, and the top layer on their held-out predictions.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix with n_samples rows
            Passed to the members as it is.
        y : array-like of shape (n_samples,)
            Targets. A classifier also takes a multilabel indicator matrix.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative weights, for the members and the top layer.
        **params : dict
            ``groups`` for the splitter and, with metadata routing on, whatever
            the members request.

        Returns
        -------
        self
            The fitted stack.
        """
        params = {name: value for name, value in params.items() if value is not None}
        _routing.check_param_names(self, params)
        self._check_settings()
        estimators = self._check_members()
        target = self._check_target(y, estimators)
        check_consistent_length(X, target)
        weights = None
        if sample_weight is not None:
            weights = check_sample_weight(sample_weight, len(target))

        splitter = None
        if not self._is_prefit:
            splitter = check_cv(self.cv, target, classifier=is_classifier(self))
        member_params, split_params = _routing.route(
            self, estimators, splitter, weights, params
        )
        self.stack_method_ = [self._method(*pair) for pair in estimators.items()]
        members = [
            Member(name, member, method, member_params[name], self._classes_of(member))
            for (name, member), method in zip(
                estimators.items(), self.stack_method_, strict=True
            )
        ]
        self.final_estimator_ = self._new_top_layer(estimators, target, weights)
        top_params = _routing.top_layer_params(self.final_estimator_, weights, params)

        task = Task.root(self, 1 if splitter is None else 2, X, y, sample_weight)
        if splitter is None:
            held_out = from_prefit(members, X, len(target))
        else:
            splits = make_splits(splitter, X, target, split_params, self.random_state)
            memory = None if self.memory is None else check_memory(self.memory)
            batch = Batch(X, target, self._labels, self.refit, memory)
            fits = batch.run(members, splits, self.n_jobs, task)
            held_out = from_folds(members, fits, splits)
        self._record_members(members, held_out)
        top_params = take_params(top_params, held_out.rows, len(target))
        self._warn_of_leaks(members, held_out.columns, target[held_out.rows])
        self._finish(X, held_out.columns, target[held_out.rows], top_params, task)
        task.end(dict)
        return self

    @property
    def _is_prefit(self) -> bool:
        return isinstance(self.cv, str) and self.cv == "prefit"

    def _check_settings(self) -> None:
        self._search_settings()
        check_flag(self.passthrough, "passthrough")
        check_flag(self.refit, "refit")
        if self.n_jobs is not None:
            check_scalar(self.n_jobs, "n_jobs", (int, np.integer))
        if isinstance(self.cv, int | np.integer):
            check_scalar(self.cv, "cv", (int, np.integer), min_val=2)
        if self._is_prefit and not self.refit:
            raise ValueError(
                "refit=False predicts with the fold models, but cv='prefit' fits none."
            )
        check_memory(self.memory)

    def _comes_fitted(self, member: Any) -> bool:
        return self._is_prefit or isinstance(member, FrozenEstimator)

    def _classes_of(self, member: Any) -> NDArray[Any] | None:
        """Return the labels as a member knows them."""
        labels = self._labels
        if labels is None or self._comes_fitted(member):
            return labels
        return np.arange(len(labels))

    def _record_members(self, members: list[Member], held_out: HeldOut) -> None:
        self.estimators_, self.fit_times_ = held_out.models, held_out.seconds
        self.oof_indices_ = held_out.rows
        self._member_classes = {member.name: member.classes for member in members}
        fitted = dict(zip(self._member_classes, self.estimators_, strict=True))
        self.named_estimators_ = Bunch(
            **{name: fitted.get(name, "drop") for name, _ in self._pairs()}
        )
        for model in self.estimators_:
            if hasattr(model, "feature_names_in_"):
                self.feature_names_in_ = model.feature_names_in_

    def _warn_of_leaks(
        self, members: list[Member], held_out: dict[str, NDArray[Any]], y: NDArray[Any]
    ) -> None:
        for member in members:
            if self._comes_fitted(member.estimator) and reproduces(
                held_out[member.name], self._exact_columns(y, member.method)
            ):
                warnings.warn(
                    f"Prefit member {member.name!r} reproduces y exactly, which "
                    "suggests leakage: it may have been fitted on these rows. Fit the "
                    "stack on rows that its members have not seen.",
                    stacklevel=5,
                )

    def _finish(
        self,
        X: Any,
        held_out: dict[str, NDArray[Any]],
        y: NDArray[Any],
        params: dict[str, Any],
        task: Task,
    ) -> None:
        """Fit the top layer on the held-out rows."""
        start, weights = time.perf_counter(), params.get("sample_weight")
        if weights is not None and not weights.any():
            raise ValueError("sample_weight is zero on every row that cv holds out.")
        self._fit_calibration(held_out, y, weights)
        columns = [self._calibrate(*pair) for pair in held_out.items()]
        self._widths = [part.shape[1] for part in columns]
        width = self._exact_columns(y[:1], "predict_proba").shape[1]
        for name, actual in zip(held_out, self._widths, strict=True):
            if self._is_blended and actual != width:
                raise ValueError(
                    f"Member {name!r} gives {actual} columns; a blend needs {width}."
                )
        self.oof_predictions_ = features = np.hstack(columns)
        if self.passthrough:
            features = _append(features, take(indexable(X)[0], self.oof_indices_))
        top = self.final_estimator_
        with task.delegate("top layer", top):
            self._fit_top_layer(features, y, params)
        self.n_iter_ = 1
        if self._is_blended:
            self.weights_, self.intercept_ = top.coef_, top.intercept_
            self.loss_, self.loss_curve_ = top.loss_, top.loss_curve_
            self.n_iter_ = top.n_iter_
            self._oof_target, self._oof_weight = self._blend_target(y), weights
            self._blend_seconds = time.perf_counter() - start

    @property
    def n_features_in_(self) -> int:
        """Number of features that the first member saw."""
        if not hasattr(self, "estimators_"):
            raise AttributeError(
                f"{type(self).__name__} object has no attribute n_features_in_"
            )
        return self.estimators_[0].n_features_in_

    def _features(self, X: Any, skip_unweighted: bool) -> Any:
        """Return what the top layer sees."""
        check_is_fitted(self)
        needed = np.ones(len(self.estimators_), dtype=bool)
        if skip_unweighted and self._is_blended and self.weights_.any():
            needed = self.weights_ != 0
        parts = {}
        for i, (name, classes) in enumerate(self._member_classes.items()):
            if needed[i]:
                with blame(name, "to predict"):
                    model, method = self.estimators_[i], self.stack_method_[i]
                    columns = member_columns(model, method, X, classes)
                    parts[i] = self._calibrate(name, columns)
        # Any valid columns can stand in for those that count for nothing.
        filler = next(iter(parts.values()))
        features = np.hstack([parts.get(i, filler) for i in range(len(needed))])
        return _append(features, X) if self.passthrough else features

    def transform(self, X: Any) -> Any:
        """Return every member's predictions, and ``X`` under ``passthrough``.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix with n_samples rows
            Passed to the members as it is.

        Returns
        -------
        ndarray or sparse matrix of shape (n_samples, n_columns)
            The top layer's input. On the training rows it is in-sample; see
            ``oof_predictions_``.
        """
        return self._features(X, skip_unweighted=False)

    def _predict(self, X: Any, params: dict[str, Any]) -> Any:
        features = self._features(X, skip_unweighted=True)
        if _routing.routing_enabled():
            params = process_routing(self, "predict", **params)["final_estimator_"][
                "predict"
            ]
        return self.final_estimator_.predict(features, **params)

    def get_feature_names_out(
        self, input_features: ArrayLike | None = None
    ) -> NDArray[Any]:
        """Return the names of the columns of :meth:`transform`.

        Parameters
        ----------
        input_features : array-like of str, default=None
            Names of the columns of ``X``, which ``passthrough`` appends.

        Returns
        -------
        ndarray of str
            ``<lowercase class>_<member>``, with an index if a member has several.
        """
        check_is_fitted(self)
        prefix = type(self).__name__.lower()
        names = [
            f"{prefix}_{name}{index if width > 1 else ''}"
            for name, width in zip(self._member_classes, self._widths, strict=True)
            for index in range(width)
        ]
        if self.passthrough or input_features is not None:
            # The mixin checks the names against those seen in fit, or makes some up.
            inputs = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
            names += list(inputs) if self.passthrough else []
        return np.array(names, dtype=object)

    def summary(self) -> Summary:
        """Compare the members, their plain mean and the blend on held-out rows.

        The blend's loss is cross-fitted: each row is rated by weights that were
        found without it, so it can be worse than ``loss_``, or than a member's.

        Returns
        -------
        Summary
            A row per member, then ``"mean"`` and ``"blend"``.
        """
        check_is_fitted(self)
        if not self._is_blended:
            raise ValueError(
                "summary needs a blend, but the top layer is "
                f"{self.final_estimator_!r}."
            )
        blend = self.final_estimator_
        cross_fitted = blend.cross_fitted_loss(
            self.oof_predictions_.astype(np.float64), self._oof_target, self._oof_weight
        )
        return Summary.from_columns(
            name=[*self._member_classes, "mean", "blend"],
            weight=[*self.weights_.tolist(), np.nan, np.nan],
            loss=[*blend.member_losses_.tolist(), blend.mean_loss_, cross_fitted],
            fit_time=[*self.fit_times_.tolist(), np.nan, self._blend_seconds],
        )

    def get_metadata_routing(self) -> MetadataRouter:
        """Describe how metadata reaches the members, splitter and top layer.

        Returns
        -------
        MetadataRouter
            The routing.
        """

        def calls(caller: str, callee: str) -> MethodMapping:
            return MethodMapping().add(caller=caller, callee=callee)

        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        if not self._is_prefit:
            for name, member in self._active_members().items():
                router.add(**{name: member}, method_mapping=calls("fit", "fit"))
            if hasattr(self.cv, "get_n_splits"):
                router.add(cv=self.cv, method_mapping=calls("fit", "split"))
        return router.add(
            final_estimator_=self._current_top_layer(),
            method_mapping=calls("predict", "predict"),
        )

    def _sk_visual_block_(self) -> Any:
        pairs = self._pairs() or [("estimators", "malformed")]
        return self._upstream_class(
            pairs, self._current_top_layer()
        )._sk_visual_block_()


def _append(features: NDArray[Any], X: Any) -> Any:
    if sparse.issparse(X):
        return sparse.hstack([features, X], format=X.format)
    return np.hstack([features, X])
