"""Each member's weight and loss, beside the blend's."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from skde.plot._axes import fitted_model, literal, panels
from skde.stacking import DEBlendClassifier, DEBlendRegressor

_MAX_SHOWN = 30


@dataclass(kw_only=True, eq=False, repr=False)
class BlendDisplay:
    """Each member's weight and loss, beside the plain mean's and the blend's.

    Build it with :meth:`from_estimator`. Of more than 30 members, it shows the best and
    those of most weight, and sums up the others in a last row.

    Parameters
    ----------
    names : sequence of str
        The members' names.
    weights, losses : array-like of shape (n_members,)
        Their weights and losses.
    mean_loss, blend_loss : float
        The losses of the plain mean and of the blend.
    loss_label : str, default="loss"
        Label of the loss axis.

    Attributes
    ----------
    ax_ : ndarray of two Axes
        The weights' and the losses' axes.
    figure_ : Figure
        Their figure.
    bars_ : BarContainer
        The weights' bars.
    """

    names: Sequence[str]
    weights: ArrayLike
    losses: ArrayLike
    mean_loss: float
    blend_loss: float
    loss_label: str = "loss"

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Any = None) -> Self:
        """Draw a fitted stack or blend.

        The blend's loss is cross-fitted, as in ``summary``.

        Parameters
        ----------
        estimator : stack or blend
            It may end a ``Pipeline``, or be a search's best estimator.
        ax : Axes or two Axes, default=None
            Where to draw; one Axes is split in two. None makes a figure.

        Returns
        -------
        BlendDisplay
            The display, drawn.
        """
        model = fitted_model(estimator)
        blend = getattr(model, "final_estimator_", model)
        if not isinstance(blend, DEBlendRegressor | DEBlendClassifier):
            raise ValueError(f"BlendDisplay needs a stack with a blend, got {blend!r}.")
        rows = model.summary()
        # Only a blend stored by skde 0.2.0 or before, or one of a single row, has none.
        blend_loss = blend.loss_ if np.isnan(rows[-1]["loss"]) else rows[-1]["loss"]
        sign, kind = (-1, "score") if blend.is_score_ else (1, "loss")
        loss = blend.loss
        loss = loss if isinstance(loss, str) else getattr(loss, "__name__", repr(loss))
        return cls(
            names=[row["name"] for row in rows[: len(blend.member_losses_)]],
            weights=np.atleast_2d(blend.coef_).mean(axis=0),
            losses=sign * blend.member_losses_,
            mean_loss=sign * blend.mean_loss_,
            blend_loss=sign * blend_loss,
            loss_label=f"{kind} ({loss})",
        ).plot(ax=ax)

    def plot(self, *, ax: Any = None) -> Self:
        """Draw the display; ``ax`` is as in :meth:`from_estimator`."""
        weights, losses = np.asarray(self.weights), np.asarray(self.losses)
        shown = order = np.arange(len(weights))
        if len(weights) > _MAX_SHOWN:
            # A score is best at its highest, and a loss at its lowest.
            sign = -1 if self.loss_label.startswith("score") else 1
            ranks = np.argsort(np.argsort(sign * losses))
            order = np.lexsort((ranks, -np.abs(weights)))
            is_shown = (weights[order] != 0) & (shown < _MAX_SHOWN - 2)
            shown = order[is_shown | (ranks[order] == 0)]
        labels = [literal(self.names[i]) for i in shown.tolist()]
        widths, rest = weights[shown], np.setdiff1d(order, shown)
        if len(rest):
            labels.append(f"{len(rest)} others")
            widths = np.append(widths, weights[rest].sum())
        places = np.arange(len(labels))
        size = (7 + max(map(len, labels)) / 14, 1.6 + 0.27 * len(labels))
        self.ax_ = left, right = panels(ax, 2, 2, size)
        self.figure_ = left.figure

        self.bars_ = left.barh(places, widths)
        left.bar_label(self.bars_, fmt=lambda w: f"{w:.2f}" if w else "0", padding=3)
        left.set_yticks(places, labels)
        left.set_xlabel("weight")
        left.margins(x=0.2)

        # Dots, not bars: the losses differ by little, and may be negative.
        right.plot(losses[shown], places[: len(shown)], "o")
        right.axvline(self.blend_loss, color="C1", label="blend")
        right.axvline(self.mean_loss, color="0.5", linestyle=":", label="plain mean")
        if len(rest):
            # The worst of many would squeeze all the rest together.
            right.set_xlim(right.get_xlim())
            right.plot(losses[rest], np.full(len(rest), places[-1]), "C0|", alpha=0.4)
        right.set_yticks(places, [""] * len(places))
        right.set_xlabel(literal(self.loss_label))
        right.locator_params(axis="x", nbins=5)
        right.grid(axis="y", alpha=0.3)
        right.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False)
        for axes in self.ax_:
            axes.set_ylim(len(places) - 0.4, -0.6)
        return self
