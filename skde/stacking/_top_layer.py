"""Choose a stack's final estimator, before any member is fitted."""

import warnings
from typing import Any

from numpy.typing import NDArray
from sklearn.base import is_classifier

from skde.stacking._defaults import StandardizedClassifier, StandardizedRegressor
from skde.stacking.blend import BaseBlend


def choose_top_layer(stack: Any, y: NDArray[Any]) -> tuple[Any, bool]:
    """Return it, and whether it is a blend of the stack's ``members_``."""
    top, obstacle = stack._current_top_layer(), _blend_obstacle(stack, y)
    if stack.final_estimator is not None:
        _check_unused_blend(stack, "final_estimator given")
    elif obstacle:
        _check_unused_blend(stack, obstacle)
        top = stack._fallback_top_layer()
        if stack._passes_frame:
            is_labels = is_classifier(stack)
            top = (StandardizedClassifier if is_labels else StandardizedRegressor)(top)
        warnings.warn(
            f"No blend is defined with {obstacle}, so the top layer is "
            f"scikit-learn's default, {top!r}. Pass final_estimator to choose it.",
            stacklevel=5,
        )
    is_blended = isinstance(top, BaseBlend) and not obstacle
    if not is_blended and stack.max_members is not None:
        raise ValueError(
            f"max_members goes by a blend's weights, but the top layer is {top!r}."
        )
    return top, is_blended


def _blend_obstacle(stack: Any, y: NDArray[Any]) -> str | None:
    """Say why no blend is defined, if none is."""
    if y.ndim > 1 and is_classifier(stack):
        return "a multilabel target"
    for member in stack.members_ if is_classifier(stack) else ():
        if not is_classifier(member.model):
            return f"a member that is not a classifier ({member.name!r})"
        if member.method == "predict":
            return f"a member that gives only labels ({member.name!r})"
    return "passthrough=True" if stack.passthrough else None


def _check_unused_blend(stack: Any, cause: str) -> None:
    stack._search_settings()
    defaults = stack._blend_class()
    for name in ("loss", "constraint", "shrinkage"):
        if (value := getattr(stack, name)) not in (getattr(defaults, name), 0):
            raise ValueError(
                f"{name}={value!r} is a setting of the stack's own blend, which "
                f"is not used with {cause}. Leave {name} at its default."
            )
