"""A hierarchical prior on the terms' coefficients, learnt by empirical Bayes."""

from collections.abc import Callable

import numpy as np

from skde._utils import Floats, Ints
from skde.chebyshev.selection._factors import Factors, Keys

# Log-variance effects as (expected value, standard deviation), in _shared's order.
_SHARED_EFFECTS = np.array(
    [(0, 5), (-0.5, 2), (-0.25, 2), (-1, 1), (-2.5, 1), (-0.1, 0.5), (0, 1), (0, 1)]
)
#: The place of the one that is per degree. A variance may not grow exponentially.
_GROWTH = 5
#: The deviations of each feature's own effects: that of its presence and of its degree.
_OWN_SPREADS = (1.0, 0.5)
#: Degrees of freedom of the Student's t that lets single terms, and effects, stand out.
_TAIL = 5.0
#: The traits' effects; and the sets of features that were seen, with their scales.
Hyperparameters = tuple[Floats, Keys, Floats]


class Prior:
    """A log-linear model of a coefficient's variance, from its term's traits.

    Terms share strength through it: an interaction of two features that matter is
    penalised less than one of two that do not. The terms of one set of features also
    share a scale, and each has one of its own.
    """

    def __init__(
        self, factors: Factors, total: float, hyperparameters: Hyperparameters | None
    ) -> None:
        self._factors, n_curved = factors, len(factors.curved)
        is_curved = np.isin(factors.feature, factors.curved)
        self._owner = np.where(
            is_curved, factors.curved.searchsorted(factors.feature), n_curved
        )
        self._roughness = np.log(np.maximum(factors.degree, 1))
        # Linear terms start out as in ridge regression on standardised columns.
        energies = np.where(factors.is_indicator, 1, factors.variance)
        self._linear_offsets = -np.log(4 * energies)
        self._expected = np.r_[_SHARED_EFFECTS[:, 0], np.zeros(2 * n_curved)]
        self._expected[0] += np.log(2 * total / (factors.feature.max() + 1))
        spreads = np.r_[_SHARED_EFFECTS[:, 1], np.repeat(_OWN_SPREADS, n_curved)]
        self._precision = spreads**-2.0
        first: Hyperparameters = self._expected, np.zeros(1, np.uint64), np.ones(1)
        self._effects, self._known, self._scales = hyperparameters or first

    @property
    def hyperparameters(self) -> Hyperparameters:
        return self._effects, self._known, self._scales

    def _shared(self, terms: Ints) -> tuple[Floats, Floats]:
        """Return the terms' common traits, and the set part of their log-variance."""
        size, order = self._factors.degrees(terms), np.count_nonzero(terms, axis=1)
        rough = self._roughness[terms].sum(axis=1)
        traits = (
            np.ones(len(terms)),
            size > 1,
            order > 1,
            order - 1,
            rough,
            np.maximum(size - 2, 0),
            rough * (order > 1),
            self._factors.is_indicator[terms].sum(axis=1),
        )
        return np.column_stack(traits), (size == 1) * self._linear_offsets[terms[:, 0]]

    def _effect_scales(self, keys: Keys) -> Floats:
        places = self._known.searchsorted(keys, "right") - 1
        return np.where(self._known[places] == keys, self._scales[places], 1)

    def variances(self, terms: Ints) -> Floats:
        traits, offsets = self._shared(terms)
        n_shared = len(_SHARED_EFFECTS)
        own = np.zeros((2, len(self._factors.curved) + 1))
        own[:, :-1] = self._effects[n_shared:].reshape(2, -1)
        logs = (own[0, self._owner] + own[1, self._owner] * self._roughness)[terms]
        logs = traits @ self._effects[:n_shared] + offsets + logs.sum(axis=1)
        return np.exp(logs) * self._effect_scales(self._factors.effect_keys(terms))

    def updater(self, terms: Ints) -> Callable[[Floats, Floats], Floats]:
        """Return a step that raises the marginal likelihood of these terms.

        It is MacKay's update, ``variance = coef**2 / edf``, as a regression on the
        traits. It takes each term's squared coefficients and effective degrees of
        freedom, summed over the linear predictors, and returns the new variances.
        """
        shared, offsets = self._shared(terms)
        own = np.zeros((len(terms), 2, len(self._factors.curved) + 1))
        rows, owners = np.arange(len(terms))[:, None], self._owner[terms]
        own[rows, 0, owners], own[rows, 1, owners] = 1, self._roughness[terms]
        traits = np.hstack([shared, own[..., :-1].reshape(len(terms), -1)])
        known, effect = np.unique(self._factors.effect_keys(terms), return_inverse=True)
        mains = effect[shared[:, 2] == 0]

        def update(squares: Floats, edf: Floats) -> Floats:
            scales = self._effect_scales(known)

            def current() -> Floats:
                usual = np.exp(traits @ self._effects + offsets) * scales[effect]
                return (_TAIL * usual + squares) / (_TAIL + edf)

            for _ in range(2):
                self._step(traits, squares / current(), edf)
                totals = np.bincount(effect, squares / current()) * scales
                scales = (_TAIL + totals) / (_TAIL + np.bincount(effect, edf))
                # A main effect has its feature's own traits for that.
                scales[mains] = 1
            self._known = np.append(np.uint64(0), known)
            self._scales = np.append(1, scales)
            return current()

        return update

    def _step(self, traits: Floats, ratios: Floats, edf: Floats) -> None:
        """Take Newton's step, given squared coefficients over their variances."""
        curvature = np.maximum(edf, ratios) * _TAIL / (_TAIL + edf) / 2
        scaled = traits * np.sqrt(curvature)[:, None]
        hessian = scaled.T @ scaled + np.diag(self._precision)
        sides = np.zeros((2, len(hessian)))
        sides[0] = (ratios - edf) @ traits / 2
        sides[0] -= self._precision * (self._effects - self._expected)
        sides[1, _GROWTH] = 1
        step, along = np.linalg.solve(hessian, sides.T).T
        # Variances that grew exponentially with the degree would make curves oscillate.
        excess = max(self._effects[_GROWTH] + step[_GROWTH], 0)
        self._effects = self._effects + step - excess / along[_GROWTH] * along
