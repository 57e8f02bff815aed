"""Made-up predictions, which show how a loss behaves whatever form it came in."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from skde._utils import Floats, robust_scale
from skde.losses import Loss

_N_MADE_UP = 120
_N_ERRING_ROWS = 8


@dataclass(frozen=True)
class Prober:
    """Rates losses on predictions of ``y``, which holds numbers or class numbers.

    ``members`` holds real predictions on its last axis. They may be wilder than any
    that is made up.
    """

    y: NDArray[Any]
    weights: Floats
    n_classes: int | None = None
    members: Floats | None = None

    @property
    def n_predictions(self) -> int:
        return _N_MADE_UP + (0 if self.members is None else self.members.shape[-1])

    @cached_property
    def scales(self) -> tuple[float, float]:
        """The typical and the largest distance between targets."""
        typical = robust_scale(self.y - np.median(self.y), self.weights) or 1.0
        return typical, max(float(np.ptp(self.y)), typical)

    def prediction(self, index: int) -> Floats:
        """Return a prediction: from very good to very poor, and then the members'.

        The first is all but perfect. The second errs upwards and by much, and the
        third downwards and by little. Any loss should accept those three.
        """
        if self.members is not None and index >= _N_MADE_UP:
            return self.members[..., index - _N_MADE_UP]
        rng, y, share = np.random.default_rng(index), self.y, index / _N_MADE_UP
        if self.n_classes is not None:
            lead = {0: 6, 1: -1}.get(index) or rng.uniform(0, 3)
            logits = rng.normal(size=(len(y), self.n_classes)) * (0.5 + 3 * share)
            logits += rng.normal(size=self.n_classes) * share
            logits[np.arange(len(y)), y] += lead
            probabilities = softmax(logits, axis=1)
            return probabilities[:, 1] if self.n_classes == 2 else probabilities
        typical, largest = self.scales
        small = 1e-3 * typical
        top = small * (4 * largest / small) ** share
        low, high = {
            0: (small / 1000, small / 100),
            1: (small, largest),
            2: (small, 2 * small),
        }.get(index, (top / 30, top))
        sizes = low * (high / low) ** rng.random(len(y))
        is_up = rng.random(len(y)) < (0.5, 1, 0)[index % 3]
        prediction = y + np.where(is_up, sizes, -sizes)
        return prediction if index > 2 and index % 2 else self._inside(prediction, low)

    def ordinary(self) -> Floats:
        """Return a prediction with errors as large as the targets' spread."""
        if self.n_classes is not None:
            return self.prediction(1)
        return self._inside(self.y + self.scales[0], self.scales[0] / 1000)

    def _inside(self, prediction: Floats, margin: float) -> Floats:
        """Keep off the targets' extremes, where a logarithm might fail."""
        margin = min(margin, np.ptp(self.y) / 100)
        return prediction.clip(self.y.min() + margin, self.y.max() - margin)

    def rate(self, loss: Loss, prediction: Floats) -> float:
        """Return the loss, or infinity if it refuses the prediction.

        A fit need not go there. If it does, the error surfaces then.
        """
        evaluate = partial(loss.evaluate, self.y, prediction[None], self.weights)
        with np.errstate(all="ignore"):
            try:
                value = float(evaluate()[0])
            except Exception:
                try:
                    evaluate()
                except Exception:
                    return np.inf
                # An error that does not recur was not the prediction's doing.
                raise
        return np.inf if np.isnan(value) else value

    def with_labels(self, labels: NDArray[Any]) -> Floats:
        """Return probabilities that favour these classes, all by as much."""
        assert self.n_classes is not None
        probabilities = softmax(3 * np.eye(self.n_classes), axis=1)[labels]
        return probabilities[:, 1] if self.n_classes == 2 else probabilities

    def sees_only_labels(self, loss: Loss) -> bool:
        """Tell whether a loss depends on the likeliest class, and on nothing else."""
        values = set()
        for index in (0, 1, 30, 60, 90, 110) if self.n_classes else ():
            if not self.rates_as_labels(loss, soft := self.prediction(index)):
                return False
            values.add(self.rate(loss, soft))
        return len(values) > 1

    def rates_as_labels(self, loss: Loss, soft: Floats) -> bool:
        """Tell whether a loss is the same for probabilities as for their labels."""
        labels = 1 * (soft > 0.5) if soft.ndim == 1 else soft.argmax(axis=1)
        return self.rate(loss, soft) == self.rate(loss, self.with_labels(labels))

    def ignores_confidence(self, loss: Loss) -> bool:
        """Tell whether a loss is the same if the odds of all classes are squared."""
        chances = self.prediction(30)
        squares = chances**2
        is_binary = chances.ndim == 1
        totals = squares + (1 - chances) ** 2 if is_binary else np.c_[squares.sum(1)]
        return self.rate(loss, chances) == self.rate(loss, squares / totals) < np.inf

    def is_robust(self, loss: Loss) -> bool:
        """Tell whether one large error costs little more than the same, shared out.

        Only the order of values is used, so a root or a sum changes nothing.
        """
        by_weight, count = self.weights.argsort(), min(_N_ERRING_ROWS, len(self.y))
        rows = by_weight[(len(self.y) - count) // 2 :][:count]
        typical, largest = self.scales
        loss = loss.with_scale(largest / 1000)
        perfect = self._inside(self.y, 1e-6 * typical)

        def cost(erring: Any, error: float) -> float:
            prediction = perfect.copy()
            prediction[erring] += error
            return self.rate(loss, prediction)

        return all(
            np.mean([cost(row, error) for row in rows])
            <= cost(rows, 1.5 * error / count)
            < np.inf
            for error in (largest, -largest)
        )
