"""Sobol's indices as bars."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from skde._utils import check_count, feature_names
from skde.plot._axes import fitted_model, literal, panels

_MAX_FEATURES = 25


@dataclass(kw_only=True, eq=False, repr=False)
class SensitivityDisplay:
    """Each feature's share of a model's variance: alone, and with its interactions.

    The 25 largest are drawn. Build the display with :meth:`from_estimator`.

    Parameters
    ----------
    names : sequence of str
        The features' names.
    first_order, total_order : array-like of shape (n_features,)
        Their Sobol indices.

    Attributes
    ----------
    ax_ : Axes
        The axes.
    figure_ : Figure
        Their figure.
    bars_ : list of BarContainer
        The total and the first-order bars, the largest feature first.
    """

    names: Sequence[str]
    first_order: ArrayLike
    total_order: ArrayLike

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        distributions: Sequence[Any] | None = None,
        *,
        target: int = 0,
        ax: Any = None,
    ) -> Self:
        """Draw the indices of a fitted Chebyshev model.

        Parameters
        ----------
        estimator : estimator
            The model, or a search or pipeline that ends in it. The features are then
            those that reach the model.
        distributions : sequence, default=None
            As in :meth:`~skde.DEChebyshevRegressor.sobol_indices`.
        target : int, default=0
            Which output to draw, if there are several.
        ax : Axes, default=None
            Where to draw. None makes a figure.

        Returns
        -------
        SensitivityDisplay
            The display, drawn.
        """
        model = fitted_model(estimator)
        if not hasattr(model, "sobol_indices"):
            raise ValueError(
                f"SensitivityDisplay needs a Chebyshev model, got {model!r}."
            )
        check_count(target, "target", 0, np.size(model.intercept_) - 1)
        indices = model.sobol_indices(distributions)
        orders = ("first_order", "total_order")
        shown = {order: np.atleast_2d(indices[order])[target] for order in orders}
        return cls(names=feature_names(model), **shown).plot(ax=ax)

    def plot(self, *, ax: Any = None) -> Self:
        """Draw the display; ``ax`` is as in :meth:`from_estimator`."""
        first, total = np.asarray(self.first_order), np.asarray(self.total_order)
        shown = np.argsort(-total, kind="stable")[:_MAX_FEATURES]
        (self.ax_,) = panels(ax, 1, 1, (6.4, 1.4 + 0.3 * len(shown)))
        self.figure_, places = self.ax_.figure, np.arange(len(shown))
        self.bars_ = [
            self.ax_.barh(places, total[shown], color="C0", alpha=0.4, label="total"),
            self.ax_.barh(places, first[shown], color="C0", label="alone"),
        ]
        self.ax_.set_yticks(places, [literal(self.names[j]) for j in shown])
        self.ax_.set(xlabel="share of the variance", ylim=(len(shown) - 0.4, -0.6))
        self.ax_.legend(loc="lower right")
        return self
