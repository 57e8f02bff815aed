"""Inverse links, from other libraries' raw predictions to means and probabilities."""

from collections.abc import Callable

from skde.export._graph import Tensor

#: A model's raw predictions, and the inverse link. Two classes have ``-s`` and ``s``.
Raw = tuple[Tensor, Callable[[Tensor], Tensor]]


def identity(raw: Tensor) -> Tensor:
    return raw


def exp(raw: Tensor) -> Tensor:
    return raw.apply("Exp")


def softmax(raw: Tensor) -> Tensor:
    return raw.apply("Softmax", axis=1)


def one_against_rest(raw: Tensor) -> Tensor:
    """Return each class's logistic function, as a share of their sum."""
    return softmax(0 - (1 + exp(0 - raw.at_least(-700))).apply("Log"))


def logits(raw: Tensor, n_outputs: int, slope: float = 1) -> Raw:
    """Take a score for each class, or the log-odds of two divided by ``slope``."""
    if n_outputs > 1:
        return raw, softmax
    return raw * [-1, 1], lambda scores: softmax(scores * (slope / 2))
