"""Fitted members, and their predictions for rows that they have not seen."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from skde._utils import Floats, Ints
from skde.stacking._fold_average import FoldAverage
from skde.stacking._folds import Fits, Member, Split
from skde.stacking._outputs import blame, is_pairwise, member_columns


@dataclass(frozen=True)
class HeldOut:
    """The models that will predict, and each member's columns for ``rows``."""

    models: list[Any]
    columns: dict[str, NDArray[Any]]
    rows: Ints
    seconds: Floats


def from_prefit(members: list[Member], X: Any, n_rows: int) -> HeldOut:
    columns = {}
    for member in members:
        try:
            check_is_fitted(member.estimator)
        except NotFittedError as error:
            raise NotFittedError(
                f"Member {member.name!r} is not fitted, but cv='prefit'. A search or "
                "cross-validation clones members, which unfits them: wrap each in "
                "sklearn.frozen.FrozenEstimator."
            ) from error
        with blame(member.name, "on the rows given"):
            columns[member.name] = member_columns(
                member.estimator, member.method, X, member.classes
            )
    models = [member.estimator for member in members]
    return HeldOut(models, columns, np.arange(n_rows), np.zeros(len(members)))


def from_folds(members: list[Member], fits: list[Fits], splits: list[Split]) -> HeldOut:
    rows = np.concatenate([test for _, test in splits])
    order = rows.argsort(kind="stable")
    models, columns = [], {}
    for member, fit in zip(members, fits, strict=True):
        columns[member.name] = np.concatenate(fit.held_out)[order]
        model = fit.refitted
        if model is None:
            model = FoldAverage(
                fit.fold_models,
                member.classes if is_classifier(member.estimator) else None,
                [train for train, _ in splits]
                if is_pairwise(member.estimator)
                else None,
            )
        models.append(model)
    return HeldOut(models, columns, rows[order], np.array([f.seconds for f in fits]))


def reproduces(columns: NDArray[Any], exact: NDArray[Any]) -> bool:
    """Tell whether a member's columns are those of one that makes no error."""
    if columns.shape != exact.shape:
        return False
    exact = exact.astype(np.float64)
    return bool(np.abs(columns - exact).max() < 1e-10 * np.ptp(exact))
