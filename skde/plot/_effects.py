"""The curves, bars and maps of a Chebyshev model, as arrays for its display."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from scipy.ndimage import binary_dilation
from scipy.special import ndtri
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils import check_array, check_consistent_length

from skde._data import as_numbers, read_new_rows
from skde._utils import Floats, Ints, check_count, feature_names, refuse_masks
from skde.chebyshev import DEChebyshevClassifier, DEChebyshevRegressor
from skde.plot._axes import unwrap

_CURVE_POINTS, _EFFECT_POINTS, _MAP_POINTS = 500, 200, 30
_MAX_RUG = 300
#: So many levels are drawn. For a pair, they are picked from the commonest so many.
_MAX_LEVELS, _SEARCHED_LEVELS = 12, 60
#: A column of no more values than this is drawn at just those.
_FEW_VALUES = 31
#: This share of the rows at each end is left out, so that a long tail hides nothing.
_TAIL = 0.002
#: An effect of less importance is drawn only if it is asked for.
_FAINT = 1e-3
_LABELS = {
    "identity": "effect",
    "sqrt": "effect on the root",
    "log": "effect on the mean",
}


def as_dates(seconds: Floats) -> Any:
    return (1e6 * seconds).round().astype("timedelta64[us]") + np.datetime64(0, "us")


class DisplayData:
    """One output of a model, and rows as the model sees them."""

    def __init__(
        self, estimator: Any, X: Any, target: int, level: float | None
    ) -> None:
        *self._wrappers, model = unwrap(estimator)
        if not isinstance(model, DEChebyshevRegressor | DEChebyshevClassifier):
            raise ValueError(
                "ChebyshevDisplay needs a DEChebyshevRegressor or a "
                f"DEChebyshevClassifier, got {model!r}."
            )
        check_count(target, "target", 0, np.size(model.intercept_) - 1)
        self._names = feature_names(model)
        for outer in self._wrappers:
            if isinstance(outer, Pipeline) and len(outer) > 1:
                X = outer[:-1].transform(X)
                # Many transformers do not name their outputs.
                with suppress(AttributeError):
                    self._names = list(outer[:-1].get_feature_names_out())
        if hasattr(model, "feature_names_in_"):
            self._names = feature_names(model)
        self._schema = schema = model.model_.schema
        self._names, self._levels = schema.names(self._names), schema.levels
        # A column transformer puts its steps' names first, which fill a label.
        short = [name.split("__", 1)[-1] for name in self._names]
        is_clear = self._wrappers and len(set(short)) == len(short)
        self._short_names = short if is_clear else self._names
        self._model, self._target, self._inference = model, target, model.inference_
        self._rows = read_new_rows(model, schema, X)
        periods = model.model_.bases.periods
        self._rows = np.mod(self._rows, periods, self._rows.copy(), where=periods > 0)
        self._effects = self._inference.effects
        self._level = level if self._inference.is_assessed(target) else None
        is_number = model.n_features_in_ == 1 and not model.categories_
        self.has_cycles = bool(schema.cycles)
        self.is_curve = is_number and isinstance(model, DEChebyshevRegressor)

    def choose(
        self, features: Sequence[Any] | None, most: int
    ) -> list[tuple[int, ...]]:
        """Return the features of each effect to draw."""
        drawable = [effect for effect in self._effects.features if len(effect) <= 2]
        if features is None:
            n_visible = np.count_nonzero(self._effects.importances >= _FAINT)
            visible = [e for e in self._effects.features[:n_visible] if len(e) <= 2]
            return (visible or drawable or [(0,)])[:most]
        known: dict[Any, tuple[int, ...]] = {
            " & ".join(self._names[j] for j in effect): effect for effect in drawable
        }
        known |= {name: (j,) for j, name in enumerate(self._short_names)}
        known |= {j: (j,) for j in range(len(self._names))}
        chosen: list[tuple[int, ...]] = []
        with suppress(KeyError, TypeError):
            for item in [] if isinstance(features, str) else features:
                parts = item if isinstance(item, tuple | list) else [item]
                chosen.append(sum((known[part] for part in parts), ()))
            sizes = {(len(effect), len(set(effect))) for effect in chosen}
            if chosen and sizes <= {(1, 1), (2, 2)}:
                return chosen
        raise ValueError(
            "features must list names or numbers of columns, or pairs of them: "
            f"{features}."
        )

    def _shown(self, j: int, grid: Floats) -> Any:
        """Return a column's numbers as the levels or dates that they stand for."""
        if j in self._levels:
            levels = self._schema.decode(j, grid)
            return np.array(
                ["missing" if v is None else str(v) for v in levels], object
            )
        return as_dates(grid) if self._schema.kind_of(j) == "date" else grid

    def _band(self, values: Floats, errors: Any) -> Floats:
        assert self._level is not None
        sides = ndtri([(1 - self._level) / 2, (1 + self._level) / 2])
        return values[:, None] + np.outer(errors, sides)

    def curve(self, y: Any) -> dict[str, Any]:
        """Return the display's arguments for a regressor of one number."""
        model, target, rows = self._model, self._target, self._rows
        ends = np.r_[model.domain_[:, 0], rows[:, 0]]
        n_points = _CURVE_POINTS * (20 if self._schema.cycles else 1)
        grid = np.linspace(np.nanmin(ends), np.nanmax(ends), n_points)[:, None]
        grid = self._schema.with_cycles(grid)
        mean = model.model_.predict(grid)[:, target]
        parts: dict[str, Any] = {"names": self._names, "label": "prediction"}
        parts.update(grids=[self._shown(0, grid[:, 0])], effects=[mean], values=rows)
        if self._level:
            errors = self._inference.standard_errors(grid)[:, target]
            bounds = self._inference.prediction_intervals(grid, self._level)[:, target]
            parts.update(bands=[self._band(mean, errors)], interval=bounds)
        if y is not None:
            refuse_masks(y=y)
            check_consistent_length(rows, y)
            targets = check_array(as_numbers(y), ensure_2d=False).reshape(len(rows), -1)
            for outer in self._wrappers:
                if isinstance(outer, TransformedTargetRegressor):
                    targets = outer.transformer_.transform(targets)
            parts["y"] = targets[:, target]
            parts["residuals"] = (targets - model.model_.predict(rows))[:, target]
        return parts

    def effects(self, chosen: list[tuple[int, ...]]) -> dict[str, Any]:
        """Return the display's arguments for a panel of each effect."""
        drawn = [self._main(*e) if len(e) == 1 else self._pair(*e) for e in chosen]
        names, grids, effects, bands, missing = map(list, zip(*drawn, strict=True))
        rug = np.random.default_rng(0).permutation(len(self._rows))[:_MAX_RUG]
        link = self._model.link_
        place = self._target if link == "softmax" else 1
        label = _LABELS.get(link, "effect on the odds")
        if hasattr(self._model, "classes_"):
            label = f"odds of {self._model.classes_[place]}"
        return {
            "names": names,
            "grids": grids,
            "effects": effects,
            "missing": missing,
            "values": self._rows[rug][:, [effect[0] for effect in chosen]],
            "bands": bands if self._level else None,
            "label": label,
            "multiplies": link not in ("identity", "sqrt"),
        }

    def _grid(self, j: int, size: int) -> Floats:
        """Return the values to draw a column at: for levels, the commonest."""
        if j in self._levels:
            return np.arange(min(len(self._levels[j]), size), dtype=float)
        known = self._rows[~np.isnan(self._rows[:, j]), j]
        basis = self._model.model_.bases[j]
        known = known if len(known) else basis.knots[[0, -1]]
        values = np.unique(known)
        if len(values) <= min(_FEW_VALUES, len(known) // 4):
            return values
        low, high = np.quantile(known, [_TAIL, 1 - _TAIL], method="nearest")
        if low == high:
            low, high = basis.knots[[0, -1]]
        return np.linspace(low, high, size)

    def _is_ordered(self, j: int) -> bool:
        return j in self._schema.ordered or j not in self._schema.categories

    def _largest(self, j: int, contributions: Floats) -> Ints:
        """Return the levels that make up most of an effect, in their own order."""
        most = _FEW_VALUES if self._is_ordered(j) else _MAX_LEVELS
        return np.sort(np.argsort(-contributions, kind="stable")[:most])

    def _main(self, j: int) -> tuple[Any, ...]:
        has_levels, name = j in self._levels, self._short_names[j]
        grid = self._grid(j, len(self._levels[j]) if has_levels else _EFFECT_POINTS)
        averages = self._model.model_.bases.averages.get(j, np.zeros(1))
        points = np.c_[np.r_[grid, np.nan]]
        effect, errors = self._inference.effect((j,), points, self._target)
        missing, shown = effect[-1] if averages[-1] else np.nan, np.arange(len(grid))
        if len(grid) > 2 and has_levels:
            known = self._rows[~np.isnan(self._rows[:, j]), j].astype(np.intp)
            counts = np.bincount(known, minlength=len(grid)) + 1e-9
            shown = self._largest(j, counts * effect[:-1] ** 2)
            shown = shown if self._is_ordered(j) else shown[np.argsort(effect[shown])]
            name += f" ({len(shown)} of {len(grid)} levels)" * (len(shown) < len(grid))
        band = None
        if self._level and errors is not None:
            band = self._band(effect[shown], errors[shown])
        return name, self._shown(j, grid[shown]), effect[shown], band, missing

    def _pair(self, *features: int) -> tuple[Any, ...]:
        is_level = [j in self._levels for j in features]
        sizes = [_SEARCHED_LEVELS if flag else _MAP_POINTS for flag in is_level]
        grids = list(map(self._grid, features, sizes))
        points = np.stack(np.meshgrid(*grids, indexing="ij"), axis=-1)
        effect = self._inference.effect(features, points.reshape(-1, 2), self._target)[
            0
        ]
        effect = effect.reshape(points.shape[:2])

        edges, near = [], []
        for grid, flag in zip(grids, is_level, strict=True):
            middles = (grid[1:] + grid[:-1]) / 2
            edges.append(np.r_[-np.inf, middles, grid[-1] + 0.5 if flag else np.inf])
            near.append(1 if flag else 1 + 2 * (len(grid) // 12))
        rows = self._rows[:, features]
        counts = np.histogramdd(rows[~np.isnan(rows).any(axis=1)], edges)[0]
        contributions = counts * effect**2
        if counts.any():
            effect[~binary_dilation(counts > 0, np.ones(near, bool))] = np.nan
        for axis in np.flatnonzero(is_level):
            shown = self._largest(features[axis], contributions.sum(axis=1 - axis))
            grids[axis], effect = grids[axis][shown], effect.take(shown, axis)
        names = tuple(self._short_names[j] for j in features)
        return names, tuple(map(self._shown, features, grids)), effect, None, np.nan
