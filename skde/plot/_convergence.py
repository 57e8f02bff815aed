"""The best objective after each generation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike
from scipy.optimize import OptimizeResult

from skde.plot._axes import fitted_model, literal, panels


@dataclass(kw_only=True, eq=False, repr=False)
class ConvergenceDisplay:
    """The best objective after each generation, for one search or several.

    Build it with :meth:`from_estimator`.

    Parameters
    ----------
    curves : sequence of array-like
        Each search's history.
    names : sequence of str
        Their names in the legend.

    Attributes
    ----------
    ax_ : Axes
        The axes.
    figure_ : Figure
        Their figure.
    lines_ : list of Line2D
        One line per search.
    """

    curves: Sequence[ArrayLike]
    names: Sequence[str]

    @classmethod
    def from_estimator(
        cls, estimator: Any, *, gap: bool = False, ax: Any = None
    ) -> Self:
        """Draw the searches of fitted estimators.

        Parameters
        ----------
        estimator : estimator, or a list or dict of them
            Results of :func:`~skde.optimize.minimize` serve too. A dict's keys
            name the curves.
        gap : bool, default=False
            Draw the distance to the lowest value of any curve, on a log scale.
        ax : Axes, default=None
            Where to draw. None makes a figure.

        Returns
        -------
        ConvergenceDisplay
            The display, drawn.
        """
        if isinstance(estimator, Mapping) and not isinstance(estimator, OptimizeResult):
            names = list(estimator)
            curves = [_describe(search)[1] for search in estimator.values()]
        else:
            searches = estimator if isinstance(estimator, list | tuple) else [estimator]
            described = [_describe(search) for search in searches]
            names, curves = [name for name, _ in described], [c for _, c in described]
        if not curves:
            raise ValueError("estimator is empty, so there is no search to draw.")
        return cls(curves=curves, names=names).plot(gap=gap, ax=ax)

    def plot(self, *, gap: bool = False, ax: Any = None) -> Self:
        """Draw the display; the parameters are as in :meth:`from_estimator`."""
        (self.ax_,) = panels(ax, 1, 1, (6.4, 4))
        self.figure_ = self.ax_.figure
        curves = [np.asarray(curve, dtype=np.float64) for curve in self.curves]
        lowest = min(curve.min() for curve in curves)
        if gap:
            curves = [np.where(c > lowest, c - lowest, np.nan) for c in curves]
        self.lines_ = [
            self.ax_.plot(np.arange(len(c)) + 1, c, marker="o" * (len(c) == 1))[0]
            for c in curves
        ]
        values = np.concatenate(curves)
        values = values[np.isfinite(values)]
        if len(values) and (gap or 0 < 100 * values.min() < values.max()):
            self.ax_.set_yscale("log")
        self.ax_.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        self.ax_.set_xlabel("generation")
        self.ax_.set_ylabel("gap to the lowest value" if gap else "best objective")
        self.ax_.legend(self.lines_, [literal(name) for name in self.names])
        return self


def _describe(search: Any) -> tuple[str, ArrayLike]:
    if isinstance(search, OptimizeResult):
        return "search", search.history
    model = fitted_model(search)
    if not hasattr(model, "loss_curve_"):
        raise ValueError(f"{type(model).__name__} has no loss_curve_ to draw.")
    return str(getattr(model, "optimizer", type(model).__name__)), model.loss_curve_
