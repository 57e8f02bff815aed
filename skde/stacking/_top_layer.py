"""Which final estimator a stack uses: its own blend, the user's, or a fallback."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.utils import get_tags

from skde._utils import Floats
from skde.stacking.blend import BaseBlend


def top_layer_has(method: str) -> Callable[["TopLayerChoice"], bool]:
    def check(stack: "TopLayerChoice") -> bool:
        # The AttributeError, if any, becomes the cause of the one that users see.
        getattr(stack._current_top_layer(), method)
        return True

    return check


class TopLayerChoice(ABC):
    """Mixin for a stack, which has all of its blend's parameters."""

    _blend_class: ClassVar[type[BaseBlend]]
    final_estimator: Any
    passthrough: bool

    @abstractmethod
    def _fallback_top_layer(self) -> Any:
        """Return scikit-learn's default final estimator."""

    @property
    def _labels(self) -> NDArray[Any] | None:
        """The labels that members learn by number, if there are such."""
        return None

    def _blend_obstacle(self, members: dict[str, Any]) -> str | None:
        """Say why no blend is defined, if none is."""
        return "passthrough=True" if self.passthrough else None

    def _new_blend(self) -> BaseBlend:
        names = self._blend_class().get_params(deep=False)
        return self._blend_class(**{name: getattr(self, name) for name in names})

    def _current_top_layer(self) -> Any:
        top = getattr(self, "final_estimator_", self.final_estimator)
        if top is not None:
            return top
        return self._fallback_top_layer() if self.passthrough else self._new_blend()

    def _new_top_layer(
        self, members: dict[str, Any], y: NDArray[Any], weights: Floats | None
    ) -> Any:
        """Choose the final estimator, and check it before any member is fitted."""
        obstacle = self._blend_obstacle(members)
        top = self.final_estimator
        if top is None and obstacle is None:
            top = self._new_blend()
        else:
            self._refuse_blend_settings(
                "final_estimator given" if top is not None else obstacle
            )
        if top is None:
            top = self._fallback_top_layer()
            warnings.warn(
                f"No blend is defined with {obstacle}, so the top layer is "
                f"scikit-learn's default, {top!r}. Pass final_estimator to choose it.",
                stacklevel=5,
            )
        kind = get_tags(self).estimator_type
        if (
            isinstance(top, type)
            or not hasattr(top, "fit")
            or get_tags(top).estimator_type != kind
        ):
            raise ValueError(
                f"'final_estimator' parameter should be a {kind}. Got {top!r}"
            )
        self._is_blended = isinstance(top, BaseBlend) and obstacle is None
        if self._is_blended:
            top.check_target(
                y if self._labels is None else self._labels[y], weights, self._labels
            )
        return clone(top)

    def _refuse_blend_settings(self, cause: str | None) -> None:
        defaults = self._blend_class()
        for name in ("loss", "constraint", "shrinkage"):
            if (value := getattr(self, name)) not in (getattr(defaults, name), 0):
                raise ValueError(
                    f"{name}={value!r} is a setting of the stack's own blend, which "
                    f"is not used with {cause}. Leave {name} at its default."
                )
