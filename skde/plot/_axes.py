"""Axes and labels for the displays."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from numpy.typing import NDArray
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted


def panels(
    ax: Any, count: int, n_columns: int, size: tuple[float, float], **grid: Any
) -> NDArray[Any]:
    """Return ``count`` axes: those given, or a grid in one's place or a new figure."""
    if ax is None:
        _, ax = plt.subplots(figsize=size, layout="constrained")
    if not isinstance(ax, Axes):
        axes = np.ravel(ax)
        if len(axes) != count:
            raise ValueError(
                f"ax must be one Axes or {count} of them, got {len(axes)}."
            )
        return axes
    if count == 1:
        return np.array([ax])
    place = ax.get_subplotspec()
    if place is None:
        raise ValueError(f"ax is not a subplot, so it cannot be split; give {count}.")
    cells = place.subgridspec(-(-count // n_columns), n_columns, **grid)
    ax.set_axis_off()
    return np.array([ax.figure.add_subplot(cells[i]) for i in range(count)])


def literal(name: object, width: int = 40) -> str:
    """Make a user's name a label that fits, and is never read as mathematics."""
    text = " ".join(str(name).split())
    if len(text) > width:
        # Long names tend to differ at one end or the other.
        text = f"{text[: width // 2]}…{text[1 - width // 2 :]}"
    return text.replace("$", r"\$")


def unwrap(estimator: Any) -> list[Any]:
    """List any searches, pipelines and target transformers, and the model within."""
    check_is_fitted(estimator)
    if isinstance(estimator, Pipeline):
        return [estimator, *unwrap(estimator[-1])]
    if isinstance(estimator, TransformedTargetRegressor):
        return [estimator, *unwrap(estimator.regressor_)]
    if hasattr(estimator, "best_estimator_"):
        return [estimator, *unwrap(estimator.best_estimator_)]
    return [estimator]


def fitted_model(estimator: Any) -> Any:
    return unwrap(estimator)[-1]


def set_ticks(axes: Any, x: Any, most: int) -> None:
    """Keep the ticks of the x axis few, and short if they are dates."""
    if x.dtype.kind == "M":
        locator = AutoDateLocator(minticks=2, maxticks=most + 2)
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    else:
        axes.locator_params(axis="x", nbins=most)
