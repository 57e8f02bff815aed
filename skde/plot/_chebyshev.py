"""A fitted curve with its residuals, or each feature's effect."""

from collections.abc import Sequence
from copy import copy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array, check_consistent_length
from sklearn.utils.validation import check_is_fitted, validate_data

from skde._utils import Floats, check_count
from skde.chebyshev import DEChebyshevRegressor
from skde.plot._axes import literal, panels

_CURVE_POINTS = 500
_EFFECT_POINTS = 60
_MAX_AVERAGED_ROWS = 300


class ChebyshevDisplay:
    """For one feature, the curve and its residuals; for several, each one's effect.

    A feature's effect is its partial dependence: the mean prediction over the rows
    when that feature is set to each value in turn. Build the display with
    :meth:`from_estimator`.

    Parameters
    ----------
    names : sequence of str
        The features' names.
    grids, effects : sequence of ndarray
        For each feature, its values and the mean prediction at each.
    values : ndarray of shape (n_samples, n_features)
        The rows, which are drawn as a rug or as points.
    y, residuals : ndarray of shape (n_samples,), default=None
        Targets and residuals to draw with a single curve.

    Attributes
    ----------
    ax_ : ndarray of Axes
        One per feature, or the curve's and the residuals'.
    figure_ : Figure
        Their figure.
    lines_ : list of Line2D
        One line per feature.
    """

    def __init__(
        self,
        *,
        names: Sequence[str],
        grids: Sequence[Floats],
        effects: Sequence[Floats],
        values: Floats,
        y: Floats | None = None,
        residuals: Floats | None = None,
    ) -> None:
        self.names = names
        self.grids = grids
        self.effects = effects
        self.values = values
        self.y = y
        self.residuals = residuals

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: ArrayLike,
        y: ArrayLike | None = None,
        *,
        features: Sequence[int | str] | None = None,
        target: int = 0,
        ax: Any = None,
    ) -> Self:
        """Draw a fitted :class:`~skde.DEChebyshevRegressor`.

        Parameters
        ----------
        estimator : DEChebyshevRegressor
            The model, or a search whose best estimator it is.
        X : array-like of shape (n_samples, n_features)
            Rows to average over; at most 300 of them are used.
        y : array-like, default=None
            Their targets, drawn with the residuals if there is one feature.
        features : sequence of int or str, default=None
            Which features to draw; None means all.
        target : int, default=0
            Which target to draw, if there are several.
        ax : Axes or array of Axes, default=None
            Where to draw; one Axes is split as needed. None makes a figure.

        Returns
        -------
        ChebyshevDisplay
            The display, drawn.
        """
        check_is_fitted(estimator)
        model = getattr(estimator, "best_estimator_", estimator)
        if not isinstance(model, DEChebyshevRegressor):
            raise ValueError(
                f"ChebyshevDisplay needs a DEChebyshevRegressor, got {model!r}. For a "
                "pipeline, pass pipeline[-1] and pipeline[:-1].transform(X)."
            )
        check_count(target, "target", 0, np.size(model.intercept_) - 1)
        values = validate_data(model, X, dtype=np.float64, reset=False)
        names = [f"x{j}" for j in range(values.shape[1])]
        names = list(getattr(model, "feature_names_in_", names))
        chosen = _places(features, names)
        rows = np.random.default_rng(0).permutation(values)[:_MAX_AVERAGED_ROWS]
        size = _CURVE_POINTS if len(names) == 1 else _EFFECT_POINTS
        grids = [_grid(values[:, j], model.domain_[:, j], size) for j in chosen]
        effects = [
            _mean_prediction(model, rows, j, grid)[:, target]
            for j, grid in zip(chosen, grids, strict=True)
        ]
        observed = residuals = None
        if y is not None and len(names) == 1:
            check_consistent_length(values, y)
            targets = check_array(y, ensure_2d=False).reshape(len(values), -1)
            observed = targets[:, target]
            residuals = observed - model.predict(X).reshape(len(values), -1)[:, target]
        return cls(
            names=[names[j] for j in chosen],
            grids=grids,
            effects=effects,
            values=(rows if observed is None else values)[:, chosen],
            y=observed,
            residuals=residuals,
        ).plot(ax=ax)

    def plot(self, *, ax: Any = None) -> Self:
        """Draw the display; ``ax`` is as in :meth:`from_estimator`."""
        if self.residuals is None:
            self._plot_effects(ax)
        else:
            self._plot_curve(ax)
        self.figure_ = self.ax_[0].figure
        return self

    def _plot_curve(self, ax: Any) -> None:
        self.ax_ = top, bottom = panels(ax, 2, 1, (6.4, 5), height_ratios=[3, 1])
        top.plot(self.values, self.y, ".", color="0.6", label="data")
        self.lines_ = top.plot(self.grids[0], self.effects[0], label="fit")
        top.set_ylabel("target")
        top.tick_params(labelbottom=False)
        top.legend()
        bottom.plot(self.values, self.residuals, ".", color="0.6")
        bottom.axhline(0)
        bottom.set(
            xlabel=literal(self.names[0]), ylabel="residual", xlim=top.get_xlim()
        )

    def _plot_effects(self, ax: Any) -> None:
        count = len(self.names)
        n_columns = min(count, max(4, round(count**0.5)))
        size = (1.5 + 2.4 * n_columns, 0.6 + 2 * -(-count // n_columns))
        self.ax_, self.lines_ = panels(ax, count, n_columns, size), []
        for j, axes in enumerate(self.ax_):
            marker = "o" if len(self.grids[j]) < _EFFECT_POINTS else ""
            self.lines_ += axes.plot(self.grids[j], self.effects[j], marker=marker)
            rug = np.full(len(self.values), 0.02)
            place = axes.get_xaxis_transform()
            axes.plot(
                self.values[:, j], rug, "|", color="0.4", alpha=0.2, transform=place
            )
            axes.set_xlabel(literal(self.names[j], 28))
            axes.locator_params(axis="x", nbins=4)
            if j % n_columns == 0:
                axes.set_ylabel("mean prediction")
        # One scale for all, so that strong and weak features look as they are.
        limits = np.array([axes.get_ylim() for axes in self.ax_])
        for axes in self.ax_:
            axes.set_ylim(limits.min(), limits.max())


def _places(features: Sequence[int | str] | None, names: list[str]) -> list[int]:
    if features is None:
        return list(range(len(names)))
    places: dict[int | str, int] = {
        key: j for j, name in enumerate(names) for key in (j, name)
    }
    if np.ndim(features) != 1 or not len(features) or set(features) - set(places):
        raise ValueError(f"features must list names or numbers of columns: {features}.")
    return [places[feature] for feature in features]


def _grid(column: Floats, domain: Floats, size: int) -> Floats:
    """Return an even grid, or for an effect, just the levels if they are few."""
    levels = np.unique(column)
    if size == _EFFECT_POINTS and len(levels) <= min(8, len(column) // 4):
        return levels
    return np.linspace(min(domain[0], levels[0]), max(domain[1], levels[-1]), size)


def _mean_prediction(
    model: DEChebyshevRegressor, rows: Floats, feature: int, grid: Floats
) -> Floats:
    """Return the partial dependence, with a column per target."""
    # The rows are an array by now, and their names have been checked.
    unnamed = copy(model)
    unnamed.__dict__.pop("feature_names_in_", None)
    points = np.tile(rows, (len(grid), 1))
    points[:, feature] = grid.repeat(len(rows))
    return unnamed.predict(points).reshape(len(grid), len(rows), -1).mean(axis=1)
