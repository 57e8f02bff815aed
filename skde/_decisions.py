"""From probabilities to labels, for classifiers that learn an offset for each class."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, softmax
from sklearn.base import ClassifierMixin

from skde._utils import Floats, floored_log


class DecidingClassifier(ClassifierMixin):
    """Predicts the class whose log-probability plus offset is highest."""

    classes_: NDArray[Any]
    class_offsets_: Floats
    #: The cost of each mistake, if decisions go by expected cost instead.
    regrets_: Floats | None

    def _scores(self, logs: Floats, offsets: Floats) -> Floats:
        if self.regrets_ is None:
            return logs + offsets
        return offsets - floored_log(np.exp(logs) @ self.regrets_)

    def _decision_scores(self, logs: Floats) -> Floats:
        scores = self._scores(logs, self.class_offsets_)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def _labels(self, logs: Floats) -> NDArray[Any]:
        return self.classes_[self._scores(logs, self.class_offsets_).argmax(axis=1)]

    def _as_rated(self, probabilities: Floats, offsets: Floats) -> Floats:
        """Return probabilities as losses take them, with the decision as likeliest."""
        if offsets.any() or self.regrets_ is not None:
            scores = self._scores(floored_log(probabilities), offsets)
            probabilities = softmax(scores, axis=1)
        return probabilities[:, 1] if len(offsets) == 2 else probabilities

    @property
    def threshold_(self) -> float:
        """For two classes, the probability above which the second is predicted."""
        if len(self.classes_) != 2:
            raise AttributeError("threshold_ needs two classes; see class_offsets_.")
        return float(expit(self.class_offsets_[0] - self.class_offsets_[1]))

    def decision_function(self, X: ArrayLike) -> Floats:
        """Return the log-odds of the second class, or for more, log-probabilities.

        They include ``class_offsets_``, and so agree with :meth:`predict`.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_columns)
            As in :meth:`fit`.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            Finite scores.
        """
        return self._decision_scores(floored_log(self.predict_proba(X)))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Return the class whose log-probability plus offset is highest.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_columns)
            As in :meth:`fit`.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels.
        """
        return self._labels(floored_log(self.predict_proba(X)))


def by_class(probabilities: Floats) -> Floats:
    """Return a column per class, given just the second's if there are two."""
    chances = probabilities.clip(0, 1)
    return np.column_stack([1 - chances, chances]) if chances.ndim == 1 else chances
