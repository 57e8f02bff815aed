"""One fit of one member, as a worker runs it."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier, is_regressor
from sklearn.multioutput import MultiOutputRegressor
from sklearn.utils import get_tags

from skde._data import expecting_new_levels
from skde._utils import Floats, Ints
from skde.stacking._cache import Cache
from skde.stacking._early_stopping import can_stop_early, fit_with_validation
from skde.stacking._fitted_member import FittedMember
from skde.stacking._labels import fit_on_labels
from skde.stacking._outputs import Labels, blame, is_pairwise, member_columns, take

Split = tuple[Ints, Ints]


class Fit(NamedTuple):
    """One job's model if it is kept, and its held-out columns if it has any."""

    model: Any
    classes: Labels
    seconds: float
    columns: NDArray[Any] | None = None


@dataclass(frozen=True)
class Job:
    """One fit of one member. Without a split, it is on all rows."""

    member: FittedMember
    params: dict[str, Any]
    cache: Cache
    split: Split | None
    occasion: str
    keeps_model: bool
    #: Whether the member gets the held-out rows, to stop early on.
    stops_early: bool
    #: The stack's weights, which those rows keep.
    weights: Floats | None

    def attempt(self, X: Any, y: NDArray[Any]) -> Fit | str:
        """Return the fit, or why it failed."""
        try:
            return self(X, y)
        except Exception as error:
            return str(error)

    def __call__(self, X: Any, y: NDArray[Any]) -> Fit:
        with blame(self.member.name, self.occasion):
            if self.keeps_model:
                return self._fit_and_predict(X, y)
            # Cached apart from the model, which is far slower to load.
            key = self.split, self.member.method
            return Fit(*self.cache.recall(key, partial(self._fit_and_predict, X, y)))

    def _fit_and_predict(self, X: Any, y: NDArray[Any]) -> Fit:
        train, test = self.split or (None, None)
        key = self.split if self.stops_early else train
        fit = Fit(*self.cache.recall(key, partial(self._fit, X, y)))
        if test is None:
            return fit
        X = self._rows(X, test, train, len(y))
        with expecting_new_levels():
            columns = member_columns(
                fit.model, self.member.method, X, fit.classes, self.member.learns
            )
        model = fit.model if self.keeps_model else None
        return fit._replace(model=model, columns=columns)

    def _rows(self, X: Any, rows: Ints, train: Ints | None, n_rows: int) -> Any:
        X = take(X, rows)
        if train is None or not is_pairwise(self.member.model):
            return X
        if X.shape[1] != n_rows:
            raise ValueError("X should be a square kernel matrix.")
        return take(X, train, axis=1)

    def _fit(self, X: Any, y: NDArray[Any]) -> Fit:
        params, member, held_out = self.params, self.member, None
        if self.split is not None:
            held_out, train = self._held_out(X, y), self.split[0]
            params = take_params(params, train, len(y))
            X, y = self._rows(X, train, train, len(y)), y[train]
        start = time.perf_counter()
        model = member.model
        is_wide = y.ndim > 1 and member.learns and is_regressor(model)
        if is_wide and not get_tags(model).target_tags.multi_output:
            model = MultiOutputRegressor(model)

        def fit(model: Any, encode: Callable[[Any], Any]) -> None:
            if held_out is None or not can_stop_early(model):
                model.fit(X, encode(y), **params)
            else:
                rows = held_out[0], encode(held_out[1]), held_out[2]
                fit_with_validation(model, X, encode(y), params, rows)

        model, classes = fit_on_labels(model, y, member.classes, fit)
        return Fit(model, classes, time.perf_counter() - start)

    def _held_out(self, X: Any, y: NDArray[Any]) -> tuple[Any, Any, Any] | None:
        """Return the rows to stop early on, with their targets and weights."""
        if self.split is None or not self.stops_early:
            return None
        train, test = self.split
        weights = np.ones(len(y)) if self.weights is None else self.weights
        test = test[weights[test] > 0]
        if is_classifier(self.member.model) and y.ndim == 1:
            test = test[np.isin(y[test], y[train[weights[train] > 0]])]
        kept = None if self.weights is None else weights[test]
        return (take(X, test), y[test], kept) if len(test) else None


def take_params(params: dict[str, Any], rows: Ints, n_rows: int) -> dict[str, Any]:
    """Slice the fit parameters that have one value per row."""

    def is_per_row(value: Any) -> bool:
        if isinstance(value, list | tuple | range):
            return len(value) == n_rows
        return getattr(value, "shape", ())[:1] == (n_rows,)

    return {
        name: take(value, rows) if is_per_row(value) else value
        for name, value in params.items()
    }
