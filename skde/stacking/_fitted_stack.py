"""What a fitted stack gives: its members' columns, predictions and a summary."""

from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.base import (
    MetaEstimatorMixin,
    OneToOneFeatureMixin,
    TransformerMixin,
)
from sklearn.utils.metadata_routing import process_routing
from sklearn.utils.validation import check_is_fitted

from skde._summary import Summary
from skde._utils import (
    refuse_masks,
)
from skde.stacking._fitted_member import (
    FittedMember,
)
from skde.stacking._members import NamedMembers
from skde.stacking._routing import routing_enabled


class FittedStack(TransformerMixin, MetaEstimatorMixin, NamedMembers):
    """The methods that read a stack's fitted state."""

    members_: list[FittedMember]
    dropped_: list[FittedMember]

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

    def _weighted_members(self) -> list[FittedMember]:
        """Return the members that a prediction depends on."""
        if not (self._is_blended and self.weights_.any()):
            return self.members_
        n_uses = np.atleast_2d(self.weights_ != 0).sum(axis=0)
        return list(compress(self.members_, n_uses))

    def _features(self, X: Any, skip_unweighted: bool) -> Any:
        """Return what the top layer sees."""
        check_is_fitted(self)
        refuse_masks(X=X)
        needed = self._weighted_members() if skip_unweighted else self.members_
        parts = {member.name: member.transform(X) for member in needed}
        # Any valid columns can stand in for those that count for nothing.
        filler = parts[needed[0].name]
        features = np.hstack([parts.get(m.name, filler) for m in self.members_])
        return self._append(features, X) if self.passthrough else features

    def _append(self, features: NDArray[Any], X: Any) -> Any:
        if sparse.issparse(X):
            return sparse.hstack([features, X], format=X.format)
        if not self._passes_frame:
            return np.hstack([features, X])
        # A frame, so that the top layer can tell the columns' names and types.
        columns = dict(zip(self._member_names(), features.T, strict=True))
        joined = (
            X.with_columns(**columns)
            if hasattr(X, "with_columns")
            else X.assign(**columns)
        )
        return joined[[*columns, *X.columns]]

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
        cross_fitted = blend.cross_fitted_loss(
            self.oof_predictions_.astype(np.float64),
            self._oof_target,
            self._oof_weight,
            self._oof_groups,
        )
        weights = np.atleast_2d(self.weights_).mean(axis=0)
        rows = [
            (member.name, weight, loss, member.fit_time)
            for member, weight, loss in zip(
                self.members_, weights, blend.member_losses_, strict=True
            )
        ]
        rows += [(member.name, 0, np.nan, member.fit_time) for member in self.dropped_]
        rows.append(("mean", np.nan, blend.mean_loss_, np.nan))
        rows.append(("blend", np.nan, cross_fitted, self._blend_seconds))
        errors = {member.name: member.error for member in self.dropped_ if member.error}
        return Summary(
            {"name": name, "weight": float(weight), "loss": float(loss)}
            | ({"score": -float(loss)} if blend.is_score_ else {})
            | {"fit_time": seconds}
            | ({"error": errors.get(name)} if errors else {})
            for name, weight, loss, seconds in rows
        )
