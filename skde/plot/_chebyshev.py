"""A fitted curve with its residuals, or each feature's effect."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import norm
from sklearn.utils import check_array, check_consistent_length
from sklearn.utils.validation import check_is_fitted

from skde._times import count_times
from skde._utils import Floats, check_count, check_real, refuse_masks
from skde.chebyshev import DEChebyshevRegressor
from skde.plot._axes import literal, panels, set_ticks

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
    bands : sequence of ndarray of shape (n_points, 2), default=None
        For each feature, lower and upper bounds on its effect.
    interval : ndarray of shape (n_points, 2), default=None
        Bounds on a new observation, to draw with a single curve.
    level : float, default=0.9
        The probability of both, for the legend.
    dates : sequence of bool, default=None
        For each feature, whether its values are seconds since 1970.

    Attributes
    ----------
    ax_ : ndarray of Axes
        One per feature, or the curve's and the residuals'.
    figure_ : Figure
        Their figure.
    lines_ : list of Line2D
        One line per feature.
    bands_ : list of PolyCollection
        The band around each line, and then the interval if there is one.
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
        bands: Sequence[Floats] | None = None,
        interval: Floats | None = None,
        level: float = 0.9,
        dates: Sequence[bool] | None = None,
    ) -> None:
        self.names = names
        self.grids = grids
        self.effects = effects
        self.values = values
        self.y = y
        self.residuals = residuals
        self.bands = bands
        self.interval = interval
        self.level = level
        self.dates = dates

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: ArrayLike,
        y: ArrayLike | None = None,
        *,
        features: Sequence[int | str] | None = None,
        target: int = 0,
        level: float | None = 0.9,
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
        level : float, default=0.9
            The probability of the band around each effect and, for one feature, of
            the interval for a new observation. None draws neither.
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
        if level is not None:
            check_real(level, "level", 0, 1, "neither")
        values = model._read(X)
        names = [f"x{j}" for j in range(values.shape[1])]
        names = list(getattr(model, "feature_names_in_", names))
        chosen = _places(features, names)
        rows = np.random.default_rng(0).permutation(values)[:_MAX_AVERAGED_ROWS]
        size = _CURVE_POINTS if len(names) == 1 else _EFFECT_POINTS
        grids = [_grid(values[:, j], model.domain_[:, j], size) for j in chosen]
        curves = [
            _partial_dependence(model, rows, j, grid, target)
            for j, grid in zip(chosen, grids, strict=True)
        ]
        bands = interval = observed = residuals = None
        if level is not None and model._uncertainty[target]:
            sides = norm.ppf([(1 - level) / 2, (1 + level) / 2])
            bands = [mean[:, None] + np.outer(std, sides) for mean, std in curves]
            if len(names) == 1:
                expansion, uncertainty = model._assessed(target)
                interval = uncertainty.interval(expansion, grids[0][:, None], level)
        if y is not None and len(names) == 1:
            refuse_masks(y=y)
            check_consistent_length(values, y)
            targets = check_array(count_times(y)[0], ensure_2d=False)
            observed = targets.reshape(len(values), -1)[:, target]
            residuals = observed - model._target_expansion(target)(values)
        return cls(
            names=[names[j] for j in chosen],
            grids=grids,
            effects=[mean for mean, _ in curves],
            values=(rows if observed is None else values)[:, chosen],
            y=observed,
            residuals=residuals,
            bands=bands,
            interval=interval,
            level=level or 0.9,
            dates=[model._times.get(j) == "date" for j in chosen],
        ).plot(ax=ax)

    def plot(self, *, ax: Any = None) -> Self:
        """Draw the display; ``ax`` is as in :meth:`from_estimator`."""
        self.lines_: list[Any] = []
        self.bands_: list[Any] = []
        if self.residuals is None:
            self._plot_effects(ax)
        else:
            self._plot_curve(ax)
        self.figure_ = self.ax_[0].figure
        return self

    def _x(self, j: int, values: Floats) -> Any:
        if self.dates is None or not self.dates[j]:
            return values
        return (1e6 * values).round().astype(np.int64).astype("datetime64[us]")

    def _plot_line(self, j: int, axes: Any, marker: str = "") -> None:
        x, share = self._x(j, self.grids[j]), f"{100 * self.level:g}%"
        self.lines_ += axes.plot(x, self.effects[j], marker=marker, label="fit")
        for bounds, alpha, label in (
            (
                None if self.bands is None else self.bands[j],
                0.3,
                f"{share} for the fit",
            ),
            (self.interval, 0.12, f"{share} for a new row"),
        ):
            if bounds is not None:
                style = {"color": self.lines_[-1].get_color(), "alpha": alpha, "lw": 0}
                self.bands_.append(
                    axes.fill_between(x, *bounds.T, label=label, **style)
                )

    def _plot_curve(self, ax: Any) -> None:
        self.ax_ = top, bottom = panels(ax, 2, 1, (6.4, 5), height_ratios=[3, 1])
        x = self._x(0, self.values[:, 0])
        top.plot(x, self.y, ".", color="0.6", label="data")
        self._plot_line(0, top)
        top.set_ylabel("target")
        top.tick_params(labelbottom=False)
        top.legend()
        bottom.plot(x, self.residuals, ".", color="0.6")
        bottom.axhline(0)
        set_ticks(bottom, x, 8)
        bottom.set(
            xlabel=literal(self.names[0]), ylabel="residual", xlim=top.get_xlim()
        )

    def _plot_effects(self, ax: Any) -> None:
        count = len(self.names)
        n_columns = min(count, max(4, round(count**0.5)))
        size = (1.5 + 2.4 * n_columns, 0.6 + 2 * -(-count // n_columns))
        self.ax_ = panels(ax, count, n_columns, size)
        for j, axes in enumerate(self.ax_):
            marker = "o" if len(self.grids[j]) < _EFFECT_POINTS else ""
            self._plot_line(j, axes, marker)
            x, rug = self._x(j, self.values[:, j]), np.full(len(self.values), 0.02)
            place = axes.get_xaxis_transform()
            axes.plot(x, rug, "|", color="0.4", alpha=0.2, transform=place)
            axes.set_xlabel(literal(self.names[j], 28))
            set_ticks(axes, x, 4)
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


def _partial_dependence(
    model: DEChebyshevRegressor, rows: Floats, feature: int, grid: Floats, target: int
) -> tuple[Floats, Floats]:
    """Return the mean prediction at each value of a feature, and its standard error."""
    expansion = model._target_expansion(target)
    uncertainty = model._assessed(target)[1] if model._uncertainty[target] else None
    if rows.shape[1] == 1 and uncertainty:
        points = grid[:, None]
        return expansion(points), uncertainty.standard_errors(expansion, points)
    points = np.tile(rows, (len(grid), 1))
    points[:, feature] = grid.repeat(len(rows))
    means = expansion.mean_designs(points, len(rows))
    errors = means @ uncertainty.root if uncertainty else 0 * means
    return means @ expansion.weights, np.linalg.norm(errors, axis=1)
