"""What the two stacks share: members fitted on folds, and a top layer over them."""

import time
import warnings
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from itertools import compress
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import (
    MetaEstimatorMixin,
    OneToOneFeatureMixin,
    TransformerMixin,
    clone,
    is_classifier,
)
from sklearn.ensemble import StackingRegressor
from sklearn.exceptions import FitFailedWarning
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import KFold, StratifiedKFold, check_cv
from sklearn.utils import Bunch, check_consistent_length, check_scalar, get_tags
from sklearn.utils.metadata_routing import MetadataRouter, process_routing
from sklearn.utils.validation import check_is_fitted, check_memory

from skde._base import atomic_fit
from skde._data import is_numeric
from skde._progress import Task
from skde._summary import Summary
from skde._utils import (
    Seed,
    check_choice,
    check_count,
    check_flag,
    check_sample_weight,
    refuse_masks,
)
from skde.losses import LossLike
from skde.optimize import Optimizer
from skde.stacking._cache import make_caches
from skde.stacking._early_stopping import check_early_stopping
from skde.stacking._fitted_member import (
    FittedMember,
    calibrate,
    take_as_fitted,
    warn_of_leak,
)
from skde.stacking._folds import Batch, make_splits
from skde.stacking._job import take_params
from skde.stacking._labels import fit_on_labels
from skde.stacking._members import NamedMembers, is_estimator
from skde.stacking._outputs import Labels, append, take
from skde.stacking._routing import (
    calls,
    check_params,
    hold_out_whole_groups,
    request_groups,
    route,
    routing_enabled,
)
from skde.stacking._row_checks import warn_of_rows
from skde.stacking._top_layer import choose_top_layer
from skde.stacking.blend import BaseBlend, summarise


@dataclass(eq=False, repr=False)
class BaseStack(TransformerMixin, MetaEstimatorMixin, NamedMembers):
    """Members fitted on folds, and a final estimator that is a blend by default."""

    __metadata_request__fit: ClassVar[dict[str, bool]] = {"sample_weight": True}
    _blend_class: ClassVar[type[BaseBlend]]

    estimators: list[tuple[str, Any]] | None = None
    final_estimator: Any = None
    _: KW_ONLY
    cv: Any = None
    n_jobs: int | None = None
    passthrough: bool = False
    loss: LossLike = "squared_error"
    optimizer: str | Optimizer = "auto"
    constraint: str = "convex"
    shrinkage: float | Literal["auto"] | None = None
    refit: bool = True
    early_stopping: bool = False
    memory: Any = None
    on_error: str = "raise"
    max_members: int | None = None
    max_iter: int | None = None
    tol: float = 1e-7
    polish: bool = True
    random_state: Seed = None
    verbose: int = 0

    @abstractmethod
    def _check_target(self, y: Any) -> tuple[NDArray[Any], Labels]:
        """Return what members learn and, if that is class numbers, their labels."""

    @abstractmethod
    def _method(self, name: str, member: Any) -> str:
        """Return the method whose output is stacked."""

    @abstractmethod
    def _fallback_top_layer(self) -> Any:
        """Return scikit-learn's default final estimator."""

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
            Targets. A regressor also takes several columns, and a classifier a
            multilabel indicator matrix.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative weights, for the members and the top layer.
        **params : dict
            ``groups`` for the splitter and the members that take them and, with
            metadata routing on, whatever the members request.

        Returns
        -------
        self
            The fitted stack.
        """
        params = check_params(self, params)
        refuse_masks(X=X, y=y, groups=params.get("groups"))
        self._check_settings()
        memory = None if self.memory is None else check_memory(self.memory)
        estimators = self._check_members()
        target, labels = self._check_target(y)
        check_consistent_length(X, target)
        weights = None
        if sample_weight is not None:
            weights = check_sample_weight(sample_weight, len(target))

        if self.early_stopping:
            check_early_stopping(estimators, self._is_prefit, target)

        splitter = None
        if not self._is_prefit:
            splitter = check_cv(self.cv, target, classifier=is_classifier(self))
        is_k_fold = type(splitter) in (KFold, StratifiedKFold)
        member_params, split_params, top_params = route(
            self, estimators, splitter, self._current_top_layer(), weights, params
        )
        self.members_ = members = [
            FittedMember(name, model, self._method(name, model), labels)
            for name, model in estimators.items()
        ]
        self._passes_frame = self.passthrough and not is_numeric(X, booleans=True)
        top, self._is_blended = choose_top_layer(self, target)
        named = target if labels is None else labels[target]
        if self._is_blended:
            top.check_target(named, weights, labels, params.get("groups"))
        self.final_estimator_ = clone(top)

        is_staged = self.max_members is not None and self.refit and splitter is not None
        n_tasks = 1 + (splitter is not None) + is_staged
        task = Task.root(self, n_tasks, X, y, sample_weight)
        self.dropped_: list[FittedMember] = []
        if splitter is None:
            rows = np.arange(len(target))
            for member in members:
                take_as_fitted(member, X, self.on_error == "drop")
        else:
            splits = make_splits(splitter, X, named, split_params, self.random_state)
            splits = hold_out_whole_groups(splits, top, params.get("groups"))
            caches = make_caches(memory, members, member_params, X, target)
            batch = Batch(
                X, target, weights, splits, is_k_fold, member_params, caches, self
            )
            batch.run(members, task, refits_now=not is_staged)
            rows = batch.rows
            if self._is_blended and labels is not None and batch.unlearnt_share > 0.02:
                # Calibration would correct errors that the final members do not make.
                self.final_estimator_.set_params(calibrate=False)
        self._drop_failed()
        for member in self.members_:
            if self._comes_fitted(estimators[member.name]):
                warn_of_leak(member, target[rows])
        if self._is_blended and is_k_fold:
            is_default = isinstance(self.cv, int | np.integer | None)
            tests = [test for _, test in splits]
            warn_of_rows(X, target, self.members_, tests, is_default)
        self.oof_indices_, held_out = rows, target[rows]
        top_params = take_params(top_params, rows, len(target))
        if not np.any(top_params.get("sample_weight", 1)):
            raise ValueError("sample_weight is zero on every row that cv holds out.")
        if self._is_blended:
            if "groups" in params:
                top_params.setdefault("groups", np.asarray(params["groups"])[rows])
            top_params = self._prepare_blend(held_out, labels, top_params)
            if self.max_members is not None:
                self._prune(top_params)
            if is_staged:
                batch.finish(self.members_, task)
                self._drop_failed()
            self._fit_blend(top_params, task)
        self._record_members()
        if not self._is_blended:
            self._fit_final_estimator(X, held_out, labels, top_params, task)
        task.end(dict)
        return self

    def _keep(self, kept: list[FittedMember]) -> None:
        # Without their models, which would only make the stack larger.
        self.dropped_ += [
            replace(m, model=None, calibrator=None)
            for m in self.members_
            if m not in kept
        ]
        self.members_ = kept

    def _drop_failed(self) -> None:
        errors = [member.error for member in self.members_ if member.error]
        if len(errors) == len(self.members_):
            raise ValueError("Every member failed. " + " ".join(errors))
        for error in errors:
            message = f"{error} It is left out, as on_error='drop'."
            warnings.warn(message, FitFailedWarning, stacklevel=5)
        self._keep([member for member in self.members_ if not member.error])

    @property
    def _is_prefit(self) -> bool:
        return isinstance(self.cv, str) and self.cv == "prefit"

    def _comes_fitted(self, model: Any) -> bool:
        return self._is_prefit or isinstance(model, FrozenEstimator)

    def _check_settings(self) -> None:
        check_flag(self.passthrough, "passthrough")
        check_flag(self.refit, "refit")
        check_flag(self.early_stopping, "early_stopping")
        check_choice(self.on_error, "on_error", ["raise", "drop"])
        if self.max_members is not None:
            check_count(self.max_members, "max_members", 1)
        if self.n_jobs is not None:
            check_scalar(self.n_jobs, "n_jobs", (int, np.integer))
        if isinstance(self.cv, int | np.integer):
            check_scalar(self.cv, "cv", (int, np.integer), min_val=2)
        if self._is_prefit and not self.refit:
            raise ValueError(
                "refit=False predicts with the fold models, but cv='prefit' fits none."
            )
        top, kind = self._current_top_layer(), get_tags(self).estimator_type
        if not is_estimator(top) or get_tags(top).estimator_type != kind:
            raise ValueError(
                f"'final_estimator' parameter should be a {kind}. Got {top!r}"
            )

    def _current_top_layer(self) -> Any:
        top = getattr(self, "final_estimator_", self.final_estimator)
        if top is not None:
            return top
        if self.passthrough:
            return self._fallback_top_layer()
        names = self._blend_class().get_params(deep=False)
        return self._blend_class(**{name: getattr(self, name) for name in names})

    def _record_members(self) -> None:
        """List ``members_`` in the attributes that scikit-learn's stacks have."""
        self.estimators_ = [member.model for member in self.members_]
        self.stack_method_ = [member.method for member in self.members_]
        self.fit_times_ = np.array([member.fit_time for member in self.members_])
        self.named_estimators_ = Bunch(**dict.fromkeys(self.named_estimators, "drop"))
        for member in self.members_:
            self.named_estimators_[member.name] = member.model
            if hasattr(member.model, "feature_names_in_"):
                self.feature_names_in_ = member.model.feature_names_in_

    def _fit_final_estimator(
        self,
        X: Any,
        y: NDArray[Any],
        labels: Labels,
        params: dict[str, Any],
        task: Task,
    ) -> None:
        features = self.oof_predictions_
        if self.passthrough:
            features = self._append(features, take(X, self.oof_indices_))

        def fit(top: Any, encode: Callable[[Any], Any]) -> None:
            with task.delegate("top layer", top):
                top.fit(features, encode(y), **params)

        self.top_classes_: Any
        self.final_estimator_, self.top_classes_ = fit_on_labels(
            self.final_estimator_, y, labels, fit
        )
        self.n_iter_ = 1

    def _prepare_blend(
        self, y: NDArray[Any], labels: Labels, params: dict[str, Any]
    ) -> dict[str, Any]:
        """Make the members' columns fit for a blend, and return its fit parameters."""
        self._oof_weight = params.get("sample_weight")
        self._oof_groups = params.get("groups")
        width = y[0].size if labels is None or len(labels) == 2 else len(labels)
        for member in self.members_:
            if member.method == "decision_function":
                calibrate(member, y, self._oof_weight)
            if member.columns.shape[1] != width:
                raise ValueError(
                    f"Member {member.name!r} gives {member.columns.shape[1]} columns; "
                    f"a blend needs {width}."
                )
        # Real labels, so that a scorer's pos_label means what it says.
        self._oof_target = y.astype(np.float64) if labels is None else labels[y]
        return params | ({} if labels is None else {"classes": labels})

    def _prune(self, params: dict[str, Any]) -> None:
        """Keep the members to which a blend of at most ``max_members`` gives weight."""
        blend = clone(self.final_estimator_)
        blend.set_params(max_members=self.max_members, verbose=0)
        blend._weights_only = True
        blend.fit(self.oof_predictions_, self._oof_target, **params)
        kept = compress(self.members_, _is_weighted(blend.coef_))
        self._keep(list(kept) or self.members_[:1])

    def _fit_blend(self, params: dict[str, Any], task: Task) -> None:
        blend, start = self.final_estimator_, time.perf_counter()
        with task.delegate("top layer", blend):
            blend.fit(self.oof_predictions_, self._oof_target, **params)
        self.weights_, self.intercept_ = blend.coef_, blend.intercept_
        self.loss_, self.loss_curve_ = blend.loss_, blend.loss_curve_
        self.n_iter_, self._blend_seconds = blend.n_iter_, time.perf_counter() - start

    @property
    def oof_predictions_(self) -> NDArray[Any]:
        """The members' held-out predictions, laid out as by :meth:`transform`."""
        return np.hstack([member.columns for member in self.members_])

    @property
    def n_features_in_(self) -> int:
        """Number of features that the first member saw."""
        if not hasattr(self, "estimators_"):
            raise AttributeError(
                f"{type(self).__name__} object has no attribute n_features_in_"
            )
        return self.estimators_[0].n_features_in_

    @property
    def weighted_members_(self) -> list[FittedMember]:
        """The members that a prediction depends on."""
        if not (self._is_blended and self.weights_.any()):
            return self.members_
        return list(compress(self.members_, _is_weighted(self.weights_)))

    def _features(self, X: Any, skip_unweighted: bool) -> Any:
        """Return what the top layer sees."""
        check_is_fitted(self)
        refuse_masks(X=X)
        needed = self.weighted_members_ if skip_unweighted else self.members_
        parts = {member.name: member.transform(X) for member in needed}
        # Any valid columns can stand in for those that count for nothing.
        filler = parts[needed[0].name]
        features = np.hstack([parts.get(m.name, filler) for m in self.members_])
        return self._append(features, X) if self.passthrough else features

    def _append(self, features: NDArray[Any], X: Any) -> Any:
        return append(features, X, self._member_names() if self._passes_frame else None)

    def _member_names(self) -> list[str]:
        prefix = type(self).__name__.lower()
        return [
            f"{prefix}_{member.name}{index if member.columns.shape[1] > 1 else ''}"
            for member in self.members_
            for index in range(member.columns.shape[1])
        ]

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
        if routing_enabled():
            routed = process_routing(self, "predict", **params)
            params = routed["final_estimator_"]["predict"]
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
        names = self._member_names()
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
            A row per member, the dropped ones last, then ``"mean"`` and ``"blend"``.
        """
        check_is_fitted(self)
        if not self._is_blended:
            raise ValueError(
                "summary needs a blend, but the top layer is "
                f"{self.final_estimator_!r}."
            )
        blend = self.final_estimator_
        # A blend stored by skde 0.2.0 or before has no estimate of its own.
        if np.isnan(cv_loss := blend.cv_loss_):
            rows = self._oof_target, self._oof_weight, self._oof_groups
            cv_loss = blend.cross_fitted_loss(self.oof_predictions_, *rows)
        members = [vars(member) for member in self.members_ + self.dropped_]
        return summarise(blend, members, cv_loss, self._blend_seconds)

    def get_metadata_routing(self) -> MetadataRouter:
        """Describe how metadata reaches the members, splitter and top layer.

        Returns
        -------
        MetadataRouter
            The routing.
        """
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        if not self._is_prefit:
            for name, member in self._active_members().items():
                router.add(**{name: member}, method_mapping=calls("fit", "fit"))
            if hasattr(self.cv, "get_n_splits"):
                router.add(cv=self.cv, method_mapping=calls("fit", "split"))
        request_groups(router, self._current_top_layer())
        return router.add(
            final_estimator_=self._current_top_layer(),
            method_mapping=calls("predict", "predict"),
        )

    def _sk_visual_block_(self) -> Any:
        pairs = self._pairs() or [("estimators", "malformed")]
        # scikit-learn draws its two stacks alike.
        return StackingRegressor(pairs, self._current_top_layer())._sk_visual_block_()


def _is_weighted(weights: NDArray[Any]) -> Any:
    """Mark the members that have weight for some target."""
    return np.atleast_2d(weights).any(axis=0)


def top_layer_has(method: str) -> Callable[[BaseStack], bool]:
    # The AttributeError, if any, becomes the cause of the one that users see.
    return lambda stack: callable(getattr(stack._current_top_layer(), method))
