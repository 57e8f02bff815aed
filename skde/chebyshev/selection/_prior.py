"""How large each term's coefficient is expected to be, learnt from the data."""

import numpy as np

from skde._utils import Floats, Ints

# Log-variance effects as (expected value, standard deviation), in _traits' order.
_SHARED_EFFECTS = np.array(
    [(0, 5), (-1, 2), (-0.5, 2), (-1, 1), (-2, 1), (-0.2, 0.5), (0, 1)]
)
_FEATURE_SPREAD = 1.0
_ROUGHNESS_SPREAD = 0.5
#: Degrees of freedom of the Student's t that lets single terms stand out.
_TAIL = 5.0


class Prior:
    """A log-linear model of a coefficient's variance, from its term's traits.

    Terms share strength through it: an interaction of two features that matter is
    penalised less than one of two that do not.
    """

    def __init__(self, mapped_variances: Floats, features: Ints) -> None:
        self._features = features
        # Linear terms start out as in ridge regression on standardised columns.
        self._linear_offsets = -np.log(4 * np.maximum(mapped_variances, 1e-9))
        self._expected = np.r_[_SHARED_EFFECTS[:, 0], np.zeros(2 * len(features))]
        self._expected[0] += np.log(2 / len(mapped_variances))
        own_spreads = np.repeat([_FEATURE_SPREAD, _ROUGHNESS_SPREAD], len(features))
        self._precision = np.r_[_SHARED_EFFECTS[:, 1], own_spreads] ** -2.0
        self._effects = self._expected.copy()

    def _traits(self, terms: Ints) -> tuple[Floats, Floats]:
        """Return the terms' traits, and the part of their log-variance that is set."""
        own = terms[:, self._features]
        present, roughness = own > 0, np.zeros(own.shape)
        roughness[own > 1] = np.log(own[own > 1], dtype=float)
        total, order = terms.sum(axis=1), np.count_nonzero(terms, axis=1)
        rough = roughness.sum(axis=1)
        shared = (
            np.ones(len(terms)),
            total > 1,
            order > 1,
            order - 1,
            rough,
            np.maximum(total - 2, 0),
            rough * (order > 1),
        )
        offsets = (total == 1) * self._linear_offsets[terms.argmax(axis=1)]
        return np.column_stack([*shared, present, roughness]), offsets

    def variances(self, terms: Ints) -> Floats:
        traits, offsets = self._traits(terms)
        return np.exp(traits @ self._effects + offsets)

    def update(self, terms: Ints, coef: Floats, determined: Floats) -> Floats:
        """Raise the marginal likelihood, and return the terms' new variances.

        This is MacKay's update, ``variance = coef**2 / determined``, as a regression
        on the traits. ``determined`` is the share of a coefficient that the data fix.
        """
        traits, offsets = self._traits(terms)

        def current() -> Floats:
            shared = np.exp(traits @ self._effects + offsets)
            return (_TAIL * shared + coef**2) / (_TAIL + determined)

        for _ in range(2):
            used = coef**2 / current()
            curvature = np.maximum(determined, used) * _TAIL / (_TAIL + determined) / 2
            scaled = traits * np.sqrt(curvature)[:, None]
            self._effects += np.linalg.solve(
                scaled.T @ scaled + np.diag(self._precision),
                (used - determined) @ traits / 2
                - self._precision * (self._effects - self._expected),
            )
        return current()
