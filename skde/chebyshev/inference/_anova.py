"""The functional ANOVA of a model: a constant, main effects and interactions.

Each factor is split into its mean and the rest, so that a product passes on to fewer
features whatever they can say alone. Where features go together, an interaction can
still look like their main effects on the rows, and that part is passed on too.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from skde._utils import EPSILON, Floats, Ints
from skde.chebyshev.inference._centring import by_features, changes_of_basis, with_parts
from skde.chebyshev.model import Expansion, Terms

#: Chance explains about one row's worth of an interaction for each main-effect term.
#: What is passed on must be so many times that, and so many rows' worth more.
_BEYOND_CHANCE, _BEYOND_LUCK = 2, 12


class Anova(NamedTuple):
    """The effects as linear maps of a model's coefficients, the largest first."""

    features: list[tuple[int, ...]]
    #: The model's terms and their sub-products, as the table of ``Terms``.
    terms: Ints
    #: Each entry is the weight of one of those terms in one effect.
    entry_terms: Ints
    entry_effects: Ints
    #: The entries are this sparse matrix, in compressed rows, times the weights.
    transform: tuple[Floats, Ints, Ints]
    #: On the training rows, by effect and output: the deviation, and both extremes.
    sizes: Floats
    lows: Floats
    highs: Floats
    #: The mean of each output there.
    baseline: Floats

    @classmethod
    def of(cls, model: Expansion, X: Floats, weights: Floats) -> Self:
        """Split a model, with a column of coefficients per output, on these rows."""
        own = [(), *model.terms.listed()]
        terms = with_parts(own)
        whole = Expansion(model.bases, Terms.of(terms[1:]))
        means = sum(weights[rows] @ design for rows, design in whole.designs(X))
        to_centred, to_plain = changes_of_basis(terms, np.asarray(means))
        places = {term: place for place, term in enumerate(terms)}
        to_centred = to_centred[:, [places[term] for term in own]]

        members = by_features(terms)
        shares = _share_out(whole, to_plain, members, X, weights)
        entries, transform = _in_plain_terms(shares, to_plain, np.asarray(means))
        transform = sparse.csr_array(transform @ to_centred)
        stored = transform.data, transform.indices, transform.indptr
        baseline = np.asarray(means)[[places[term] for term in own]] @ model.coef
        blank = np.zeros((len(members), len(baseline)))
        maps = list(members), whole.terms.table, *entries, stored
        effects = cls(*maps, blank, blank, blank, baseline)
        return effects._measured(model, X, weights)._ranked(len(model.bases))

    def _measured(self, model: Expansion, X: Floats, weights: Floats) -> Self:
        squares, lows, highs = (self.sizes.copy() for _ in range(3))
        tables = self._tables(model)
        for rows, design in self._whole(model).designs(X):
            for k, table in enumerate(tables):
                values = design @ table
                squares[:, k] += weights[rows] @ values**2
                lows[:, k] = np.minimum(lows[:, k], values.min(axis=0))
                highs[:, k] = np.maximum(highs[:, k], values.max(axis=0))
        return self._replace(sizes=np.sqrt(squares), lows=lows, highs=highs)

    def _ranked(self, n_features: int) -> Self:
        """Sort the effects, and list last the features that have none."""
        order = np.argsort(-self.importances.astype(np.float32), kind="stable")
        unused = sorted({(j,) for j in range(n_features)} - set(self.features))
        figures: dict[str, Any] = {
            name: np.pad(getattr(self, name)[order], [(0, len(unused)), (0, 0)])
            for name in ("sizes", "lows", "highs")
        }
        features = [self.features[i] for i in order] + unused
        owners = order.argsort()[self.entry_effects]
        return self._replace(features=features, entry_effects=owners, **figures)

    @property
    def importances(self) -> Floats:
        """Each effect's share of their summed variances, as a mean over outputs."""
        # What a constant output shows is rounding.
        sizes = self.sizes * (self.sizes > 100 * EPSILON * np.abs(self.baseline))
        shares = (sizes / (sizes.max(axis=0, initial=0) + 1e-300)) ** 2
        shares = np.mean(shares / np.maximum(shares.sum(axis=0), 1), axis=1)
        return shares / (shares.sum() or 1.0)

    def by_feature(self, values: Floats, n_features: int) -> Floats:
        """Sum values by feature. An interaction's is shared equally."""
        orders = np.array(list(map(len, self.features)))
        shares = np.repeat(values / orders, orders)
        return np.bincount(np.concatenate(self.features), shares, n_features).astype(
            float
        )

    def _whole(self, model: Expansion) -> Expansion:
        return Expansion(model.bases, Terms(self.terms))

    def _matrix(self, model: Expansion) -> sparse.csr_array:
        return sparse.csr_array(
            self.transform, (len(self.entry_terms), len(model.coef))
        )

    def _tables(self, model: Expansion) -> list[sparse.csr_array]:
        """Return, for each output, each term's weight in each effect."""
        shape = 1 + len(self.terms), len(self.features)
        entries = self._matrix(model) @ model.coef
        return [
            sparse.csr_array((e, (self.entry_terms, self.entry_effects)), shape)
            for e in entries.T
        ]

    def __call__(self, model: Expansion, X: Floats) -> Floats:
        """Return the effects on each row: shape (n_rows, n_effects, n_outputs)."""
        tables = self._tables(model)
        values = np.empty((len(X), len(self.features), len(tables)))
        for rows, design in self._whole(model).designs(X):
            for k, table in enumerate(tables):
                values[rows, :, k] = design @ table
        return values

    def design(self, model: Expansion, features: tuple[int, ...], X: Floats) -> Floats:
        """Return the matrix that turns the coefficients into one effect on rows."""
        effect = self.features.index(features) if features in self.features else -1
        own = np.flatnonzero(self.entry_effects == effect)
        if not len(own):
            return np.zeros((len(X), len(model.coef)))
        # Its first entry is the constant's.
        part = Expansion(model.bases, Terms(self.terms[self.entry_terms[own[1:]] - 1]))
        return part.design(X) @ self._matrix(model)[own]


def _share_out(
    whole: Expansion,
    to_plain: sparse.csc_array,
    members: dict[tuple[int, ...], list[int]],
    X: Floats,
    weights: Floats,
) -> tuple[Ints, Ints, Ints, Floats]:
    """List (effect, term, source, share): what a centred weight gives to which term."""
    numbers = {features: number for number, features in enumerate(members)}
    owner = np.zeros(1 + len(whole.terms), np.intp)
    for features, places in members.items():
        owner[places] = numbers[features]
    every = np.arange(1, len(owner))
    cells = [(owner[every], every, every, np.ones(len(every)))]
    joint = [features for features in members if len(features) > 1]
    mains = np.array(
        sorted(p for j in set().union(*joint) for p in members[j,]), np.intp
    )
    cross, variances = _moments(whole, to_plain, mains, X, weights)
    for features in joint:
        own = np.array(members[features])
        lower = np.concatenate([members[j,] for j in features])
        rows = cross[mains.searchsorted(lower)]
        gram, moments = rows[:, lower], rows[:, own]
        # The ridge splits evenly between twins, and leaves alone what no row sees.
        ridge = 1e-6 * gram.diagonal() + 1e-12
        moved = np.linalg.solve(gram + np.diag(ridge), moments)
        by_chance = (_BEYOND_CHANCE * len(lower) + _BEYOND_LUCK) * (weights @ weights)
        if np.vdot(moved, moments) > by_chance * variances[own].sum():
            terms, sources = lower.repeat(len(own)), np.tile(own, len(lower))
            cells.append((owner[terms], terms, sources, moved.ravel()))
            cells.append((owner[sources], terms, sources, -moved.ravel()))
    effects, terms, sources, shares = map(np.concatenate, zip(*cells, strict=True))
    return effects, terms, sources, shares


def _moments(
    whole: Expansion,
    to_plain: sparse.csc_array,
    mains: Ints,
    X: Floats,
    weights: Floats,
) -> tuple[Floats, Floats]:
    """Return some centred terms' covariances with all, and the variances of all."""
    size = 1 + len(whole.terms)
    cross, squares, means = np.zeros((len(mains), size)), np.zeros(size), np.zeros(size)
    for rows, design in whole.designs(X) if len(mains) else ():
        centred = to_plain.T @ design.T
        cross += centred[mains] * weights[rows] @ centred.T
        means += centred @ weights[rows]
        squares += centred**2 @ weights[rows]
    return cross, squares - means**2


def _in_plain_terms(
    shares: tuple[Ints, Ints, Ints, Floats], to_plain: sparse.csc_array, means: Floats
) -> tuple[tuple[Ints, Ints], sparse.csr_array]:
    """Return each entry's term and effect, and the map to them from centred weights."""
    (effects, terms, sources, values), size = shares, len(means)
    pairs, rows = np.unique(effects * size + terms, return_inverse=True)
    to_pairs = sparse.csr_array((values, (rows, sources)), (len(pairs), size))
    spread = to_plain[:, pairs % size].tocoo()
    owners = pairs[spread.col] // size
    # The constant takes whatever gives the effect a mean of zero on the rows.
    is_constant = spread.row == 0
    offsets = -np.bincount(spread.col, spread.data * means[spread.row], len(pairs))
    values = spread.data + is_constant * offsets[spread.col]
    entries, rows = np.unique(owners * size + spread.row, return_inverse=True)
    to_entries = sparse.csr_array(
        (values, (rows, spread.col)), (len(entries), len(pairs))
    )
    return (entries % size, entries // size), to_entries @ to_pairs
