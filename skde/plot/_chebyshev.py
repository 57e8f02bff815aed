"""A fitted curve with its residuals, or a network's largest effects."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from matplotlib.colors import CenteredNorm
from numpy.typing import ArrayLike

from skde._utils import Floats, check_count, check_real
from skde.plot._axes import literal, panels, set_ticks
from skde.plot._effects import DisplayData, as_dates

_MAX_MARKED_POINTS = 12


@dataclass(kw_only=True, eq=False, repr=False)
class ChebyshevDisplay:
    """The largest effects of a Chebyshev model, or for one feature, its curve.

    The effects are those of the model's ``explain``. A number is drawn as a line,
    levels as bars, and a pair of features as a heat map that is blank far from any row.
    Build the display with :meth:`from_estimator`.

    Parameters
    ----------
    names : sequence
        For each panel, a feature's name, or a pair of names.
    grids : sequence
        For each panel, an array of numbers, dates or levels, or a pair of them.
    effects : sequence of ndarray
        For each panel, the effect on its grid.
    values : ndarray of shape (n_samples, n_panels)
        The rows, which are drawn as a rug or as points. Dates count in seconds.
    y, residuals : ndarray of shape (n_samples,), default=None
        Targets and residuals to draw with a single curve.
    bands : sequence of ndarray of shape (n_points, 2), default=None
        For each panel, lower and upper bounds on its effect, or None for a pair.
    interval : ndarray of shape (n_points, 2), default=None
        Bounds on a new observation, to draw with a single curve.
    level : float, default=0.9
        The probability of both, for the legend.
    missing : sequence of float, default=None
        For each panel, the effect of a missing number, or NaN if it has none.
    label : str, default="effect"
        What the effects are.
    multiplies : bool, default=False
        Whether the effects are logarithms, to be labelled as multipliers.

    Attributes
    ----------
    ax_ : ndarray of Axes
        One per panel, or the curve's and the residuals'.
    figure_ : Figure
        Their figure.
    lines_, bars_, maps_ : list of Line2D, of BarContainer, and of QuadMesh
        One for each panel of that kind.
    bands_ : list of PolyCollection
        The band around each line, and then the interval if there is one.
    """

    names: Sequence[Any]
    grids: Sequence[Any]
    effects: Sequence[Floats]
    values: Floats
    y: Floats | None = None
    residuals: Floats | None = None
    bands: Sequence[Floats | None] | None = None
    interval: Floats | None = None
    level: float = 0.9
    missing: Sequence[float] | None = None
    label: str = "effect"
    multiplies: bool = False

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: ArrayLike,
        y: ArrayLike | None = None,
        *,
        features: Sequence[Any] | None = None,
        max_effects: int = 9,
        target: int = 0,
        level: float | None = 0.9,
        ax: Any = None,
    ) -> Self:
        """Draw a fitted Chebyshev regressor or classifier.

        Parameters
        ----------
        estimator : estimator
            The model, or a pipeline, search or target transformer that ends in it.
        X : array-like or data frame of shape (n_samples, n_features)
            Rows for ``estimator``. They set the range that is drawn.
        y : array-like, default=None
            Their targets, drawn with the residuals of a regressor of one feature.
        features : sequence, default=None
            What to draw: columns by name or number, pairs of them, or names from
            ``effect_names_``. None means the largest effects of one or two features,
            down to an importance of 0.1%.
        max_effects : int, default=9
            How many of the largest to draw.
        target : int, default=0
            Which target to draw or, of more than two classes, which class's place.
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
        check_count(max_effects, "max_effects", 1)
        if level is not None:
            check_real(level, "level", 0, 1, "neither")
        source = DisplayData(estimator, X, target, level)
        chosen = source.choose(features, max_effects)
        # A series is drawn whole beside its targets, and otherwise by its cycles.
        is_whole = not source.has_cycles or (y is not None and features is None)
        is_curve = source.is_curve and is_whole
        parts = source.curve(y) if is_curve else source.effects(chosen)
        return cls(**parts, level=level or 0.9).plot(ax=ax)

    def plot(self, *, ax: Any = None) -> Self:
        """Draw the display; ``ax`` is as in :meth:`from_estimator`."""
        self.lines_: list[Any] = []
        self.bands_: list[Any] = []
        self.bars_: list[Any] = []
        self.maps_: list[Any] = []
        if self.residuals is None:
            self._plot_effects(ax)
        else:
            self._plot_curve(ax)
        self.figure_ = self.ax_[0].figure
        return self

    def _rows(self, j: int) -> Any:
        is_date = np.asarray(self.grids[j]).dtype.kind == "M"
        return as_dates(self.values[:, j]) if is_date else self.values[:, j]

    def _band(self, j: int) -> Floats | None:
        return None if self.bands is None else self.bands[j]

    def _plot_line(self, j: int, axes: Any) -> None:
        x, share = self.grids[j], f"{100 * self.level:g}%"
        marker = "o" if len(x) <= _MAX_MARKED_POINTS else ""
        self.lines_ += axes.plot(x, self.effects[j], marker=marker, label="fit")
        color = self.lines_[-1].get_color()
        for bounds, alpha, label in (
            (self._band(j), 0.3, f"{share} for the fit"),
            (self.interval, 0.12, f"{share} for a new row"),
        ):
            if bounds is not None:
                style = {"color": color, "alpha": alpha, "lw": 0, "label": label}
                self.bands_.append(axes.fill_between(x, *bounds.T, **style))

    def _plot_curve(self, ax: Any) -> None:
        self.ax_ = top, bottom = panels(ax, 2, 1, (6.4, 5), height_ratios=[3, 1])
        x = self._rows(0)
        top.plot(x, self.y, ".", color="0.6", label="data")
        self._plot_line(0, top)
        top.set_ylabel("target")
        top.tick_params(labelbottom=False)
        top.legend()
        bottom.plot(x, self.residuals, ".", color="0.6")
        bottom.axhline(0)
        set_ticks(bottom, x, 8)
        bottom.set(xlabel=literal(self.names[0]), ylabel="residual")
        bottom.set_xlim(top.get_xlim())

    def _plot_effects(self, ax: Any) -> None:
        count = len(self.names)
        n_columns = count if count <= 4 else int(np.ceil(count**0.5))
        size = (0.6 + 3.4 * n_columns, 0.4 + 2.7 * -(-count // n_columns))
        self.ax_ = panels(ax, count, n_columns, size)
        missing = [np.nan] * count if self.missing is None else self.missing
        singles: list[tuple[Any, Floats]] = []
        for j, axes in enumerate(self.ax_):
            if np.ndim(self.effects[j]) == 2:
                self._plot_pair(j, axes)
                continue
            is_level = _has_levels(self.grids[j])
            (self._plot_levels if is_level else self._plot_numbers)(j, axes)
            axes.set_xlabel(literal(self.names[j]))
            if np.isfinite(missing[j]):
                line = axes.axhline(missing[j], color="C1", ls=":", label="missing")
                axes.legend(handles=[line], frameon=False, fontsize="small")
            if not singles or j % n_columns == 0:
                axes.set_ylabel(literal(self.label))
            singles.append((axes, self.effects[j]))
        if not singles:
            return
        # One scale for all, so that strong and weak effects look as they are. A band
        # that flares where rows are few may run off it.
        drawn = np.array([axes.get_ylim() for axes, _ in singles])
        heights = np.concatenate([*(effect for _, effect in singles), missing])
        heights = heights[np.isfinite(heights)]
        room = np.ptp(heights) * (0.25 if self.interval is None else 10) or np.inf
        limits = drawn.clip(heights.min() - room, heights.max() + room)
        for axes, _ in singles:
            axes.set_ylim(limits.min(), limits.max())
            self._label_effects(axes.yaxis, limits.min(), limits.max())

    def _plot_numbers(self, j: int, axes: Any) -> None:
        self._plot_line(j, axes)
        x, limits = self._rows(j), axes.get_xlim()
        rug = {"color": "0.4", "alpha": 0.2, "transform": axes.get_xaxis_transform()}
        axes.plot(x, np.full(len(x), 0.02), "|", **rug)
        axes.set_xlim(limits)
        set_ticks(axes, x, 4)
        if len(self.grids[j]) <= 4:
            axes.set_xticks(self.grids[j])

    def _plot_levels(self, j: int, axes: Any) -> None:
        effect, band = self.effects[j], self._band(j)
        errors = None if band is None else np.abs(band.T - effect)
        places = _places(axes.xaxis, self.grids[j])
        bars = axes.bar(places, effect, yerr=errors, ecolor="0.3", alpha=0.8)
        self.bars_.append(bars)

    def _plot_pair(self, j: int, axes: Any) -> None:
        x, y = map(_places, (axes.xaxis, axes.yaxis), self.grids[j])
        effect = np.ma.masked_invalid(self.effects[j]).T
        # One scale for all maps, on which a slight pair stays pale beside main effects.
        sizes = [
            np.nanmax(np.abs(e)) / (1 if np.ndim(e) == 2 else 3) for e in self.effects
        ]
        size = float(max(sizes)) or 1.0
        mesh = axes.pcolormesh(x, y, effect, cmap="RdBu_r", norm=CenteredNorm(0, size))
        self.maps_.append(mesh)
        first, second = self.names[j]
        axes.set(xlabel=literal(first), ylabel=literal(second, 28), facecolor="0.85")
        if not _has_levels(self.grids[j][0]):
            set_ticks(axes, x, 4)
        bar = axes.figure.colorbar(mesh, cax=axes.inset_axes([1.03, 0, 0.05, 1]))
        self._label_effects(bar.ax.yaxis, -size, size)

    def _label_effects(self, axis: Any, low: float, high: float) -> None:
        """Put the ticks of logarithms at round multipliers."""
        if not self.multiplies:
            return
        steps = np.exp(np.linspace(max(low, -700), min(high, 700), 7)[1:-1])
        digits = 1 if high - low > 2 else 1 + int(np.ceil(-np.log10((high - low) / 3)))
        ticks = sorted({1.0, *(float(f"{step:.{digits}g}") for step in steps)})
        ticks = [t for t in ticks if t == 1 or abs(np.log(t)) > (high - low) / 10]
        axis.set_ticks(np.log(ticks), [f"\N{MULTIPLICATION SIGN}{t:g}" for t in ticks])


def _has_levels(grid: Any) -> bool:
    return np.asarray(grid).dtype.kind in "OU"


def _places(axis: Any, grid: Any) -> Any:
    """Return where a grid's points lie along an axis, and name any levels there."""
    if not _has_levels(grid):
        return grid
    labels = [literal(level, 16) for level in grid]
    is_crowded = axis.axis_name == "x" and len(labels) * max(map(len, labels)) > 26
    slanted = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    turn = slanted if is_crowded else {}
    axis.set_ticks(range(len(labels)), labels, fontsize="small", **turn)
    return np.arange(len(labels))
