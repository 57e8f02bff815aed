"""Each member's weight and loss, beside the blend's."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from skde.plot._axes import fitted_model, literal, loss_name, panels
from skde.stacking import DEBlendClassifier, DEBlendRegressor


class BlendDisplay:
    """Each member's weight and loss, beside the plain mean's and the blend's.

    Build it with :meth:`from_estimator`.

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

    def __init__(
        self,
        *,
        names: Sequence[str],
        weights: ArrayLike,
        losses: ArrayLike,
        mean_loss: float,
        blend_loss: float,
        loss_label: str = "loss",
    ) -> None:
        self.names = names
        self.weights = weights
        self.losses = losses
        self.mean_loss = mean_loss
        self.blend_loss = blend_loss
        self.loss_label = loss_label

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Any = None) -> Self:
        """Draw a fitted stack or blend.

        A stack's blend shows its cross-fitted loss, as in its ``summary``. A blend
        alone keeps no rows, and shows its training loss.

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
        if hasattr(model, "summary"):
            names = [member.name for member in model.members_]
            blend_loss = model.summary()[-1]["loss"]
        else:
            names = [f"member {i}" for i in range(len(blend.member_losses_))]
            if len(getattr(blend, "feature_names_in_", ())) == len(names):
                names = list(blend.feature_names_in_)
            blend_loss = blend.loss_
        sign, kind = (-1, "score") if blend.is_score_ else (1, "loss")
        return cls(
            names=names,
            weights=np.atleast_2d(blend.coef_).mean(axis=0),
            losses=sign * blend.member_losses_,
            mean_loss=sign * blend.mean_loss_,
            blend_loss=sign * blend_loss,
            loss_label=f"{kind} ({loss_name(blend.loss)})",
        ).plot(ax=ax)

    def plot(self, *, ax: Any = None) -> Self:
        """Draw the display; ``ax`` is as in :meth:`from_estimator`."""
        labels = [literal(name) for name in self.names]
        places = np.arange(len(labels))
        size = (7 + max(map(len, labels)) / 14, 1.6 + 0.27 * len(labels))
        self.ax_ = left, right = panels(ax, 2, 2, size)
        self.figure_ = left.figure

        self.bars_ = left.barh(places, self.weights)
        left.bar_label(self.bars_, fmt=lambda w: f"{w:.2f}" if w else "0", padding=3)
        left.set_yticks(places, labels)
        left.set_xlabel("weight")
        left.margins(x=0.2)

        # Dots, not bars: the losses differ by little, and may be negative.
        right.plot(self.losses, places, "o")
        right.axvline(self.blend_loss, color="C1", label="blend")
        right.axvline(self.mean_loss, color="0.5", linestyle=":", label="plain mean")
        right.set_yticks(places, [""] * len(places))
        right.set_xlabel(literal(self.loss_label))
        right.locator_params(axis="x", nbins=5)
        right.grid(axis="y", alpha=0.3)
        right.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False)
        for axes in self.ax_:
            axes.set_ylim(len(places) - 0.4, -0.6)
        return self
