"""A fitted network: its sums, their explanation, and their sensitivities."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import Bunch
from sklearn.utils.validation import check_is_fitted

from skde._summary import Summary
from skde._utils import Floats, Ints, check_choice
from skde.chebyshev._columns import Reader
from skde.chebyshev._effects import Effects
from skde.chebyshev._expansion import Expansion
from skde.chebyshev._features import EXTRAPOLATIONS, Bases
from skde.chebyshev._few_rows import sums_of_few
from skde.chebyshev._inputs import read_new_rows
from skde.chebyshev._marginals import read_marginals
from skde.chebyshev._sensitivity import exact_indices, sampled_indices
from skde.losses._links import IDENTITY, LINKS

_MULTIPLYING_LINKS = ("log", "logit", "softmax")


class FittedNetwork:
    """An output is one target of a regressor, or one sum of a classifier."""

    extrapolation: str
    n_features_in_: int
    categories_: dict[int, NDArray[np.object_]]
    coef_: Floats
    intercept_: Any
    link_: str
    scaling_: str
    domain_: Floats
    knots_: Floats
    mapped_knots_: Floats
    warp_: Floats
    margin_: Floats
    reach_: Floats
    #: The other fields of the ``Reader``, and all those of the ``Effects``.
    _reading: dict[str, Any]
    _effects: dict[str, Any]
    _directions: Ints
    _averages: dict[int, Floats]
    _factors: Ints
    #: For each output: the places of its weights, and the fields of its uncertainty.
    _places: list[Ints]
    _uncertainty: list[dict[str, Any] | None]
    _ceilings: Floats

    @property
    def _reader(self) -> Reader:
        return Reader(self.categories_, **self._reading)

    @property
    def _names(self) -> list[str]:
        numbered = (f"x{j}" for j in range(self.n_features_in_))
        return list(getattr(self, "feature_names_in_", numbered))

    @property
    def term_degrees_(self) -> Ints:
        """Each term's degree in each feature. It is built anew on every use."""
        terms, features, degrees = self._factors.T
        table = np.zeros((terms.max(initial=-1) + 1, self.n_features_in_), np.intp)
        table[terms, features] = degrees
        return table

    @property
    def effect_names_(self) -> list[str]:
        """The names of the main effects and interactions, the largest first."""
        names, effects = self._names, self._effects["features"]
        return [" & ".join(names[j] for j in features) for features in effects]

    @property
    def feature_importances_(self) -> Floats:
        """Each feature's share of the effects' variances."""
        effects = Effects(**self._effects)
        return effects.by_feature(effects.importances, self.n_features_in_)

    @property
    def baseline_(self) -> Any:
        """The constant that :meth:`explain` leaves out."""
        return self._effects["baseline"][self._shown]

    @property
    def _shown(self) -> int | slice:
        """Index an axis of outputs with this, to drop it if there is only one."""
        return 0 if len(self._places) == 1 else slice(None)

    def _bases(self) -> Bases:
        check_choice(self.extrapolation, "extrapolation", EXTRAPOLATIONS)
        averages = np.full(self.n_features_in_, None)
        for j, own in self._averages.items():
            averages[j] = own
        maps = self.knots_, self.mapped_knots_, self.warp_, self.margin_, self.reach_
        kinds = self._reader.has_levels(self.n_features_in_), averages
        return Bases(self.scaling_, *maps, self._directions, self.extrapolation, *kinds)

    def _weights(self) -> Floats:
        return np.vstack([self.intercept_, np.atleast_2d(self.coef_).T])

    def _expansion(self) -> Expansion:
        """Return the sums as a function, with a column of weights for each output."""
        return Expansion.from_factors(self._bases(), self._factors, self._weights())

    def _output_expansion(self, output: int) -> Expansion:
        whole, own = self._expansion(), self._places[output]
        return Expansion(whole.bases, whole.terms[own], whole.weights[own, output])

    def _deviations(self, output: int, design: Floats) -> Floats:
        """Return the standard error of ``design @ weights``, for an assessed output."""
        fields = self._uncertainty[output]
        assert fields is not None
        return np.linalg.norm(design[:, self._places[output]] @ fields["root"], axis=1)

    def _read(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return read_new_rows(self, X, self._reader)

    def _ceiling(self, output: int | slice) -> Any:
        is_bounded = self.link_ in ("sqrt", "log") and self.extrapolation != "continue"
        return np.where(is_bounded, self._ceilings, np.inf)[output]

    def _bounded(self, sums: Floats, output: int | slice = slice(None)) -> Floats:
        return LINKS.get(self.link_, IDENTITY).bounded(sums, self._ceiling(output))

    def _sums(self, features: Floats) -> Floats:
        """Return the predictions on the link's scale, with a column per output."""
        sums = sums_of_few(self._bases(), self._factors, self._weights(), features)
        if sums is None:
            with np.errstate(over="ignore", invalid="ignore"):
                sums = self._expansion()(features)
        if not np.isfinite(sums).all():
            raise ValueError(
                "X lies so far outside the domain that the prediction overflows "
                f"under extrapolation={self.extrapolation!r}."
            )
        return self._bounded(sums)

    def explain(self, X: ArrayLike) -> Floats:
        """Split each row's prediction into main effects and interactions.

        With ``baseline_`` they add up to the prediction on the scale of ``link_``.
        Under the log link their exponentials multiply it, and for a classifier the
        odds. Each has a mean of zero over the training rows.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            As in :meth:`fit`.

        Returns
        -------
        ndarray of shape (n_samples, n_effects) or (n_samples, n_effects, n_outputs)
            A column for each of ``effect_names_``. There is a last axis for several
            targets, or for more than two classes.
        """
        features, effects = self._read(X), Effects(**self._effects)
        wanted = self._sums(features) - effects.baseline
        values = effects(self._expansion(), features)
        totals = values.sum(axis=1)
        # Where a link's bound holds a prediction back, its effects shrink alike.
        is_held = np.abs(wanted) < (1 - 1e-9) * np.abs(totals)
        is_held &= self.link_ in ("sqrt", "log")
        values *= np.divide(wanted, totals, np.ones_like(totals), where=is_held)[
            :, None
        ]
        return values[..., self._shown]

    def summary(self) -> Summary:
        """Return a row for each main effect and interaction, the largest first.

        Returns
        -------
        Summary
            Each row has the effect's ``name``, and its ``importance``: its share of
            the variances of all effects over the training rows. For a single output,
            ``low`` and ``high`` are the least and the most that it adds there, on the
            link's scale. Under the log and logit links they are ``times_low`` and
            ``times_high`` instead, which multiply the mean or the odds.
        """
        check_is_fitted(self)
        effects = Effects(**self._effects)
        columns = {
            "name": self.effect_names_,
            "importance": effects.importances.tolist(),
        }
        ends = {"low": effects.lows[:, 0], "high": effects.highs[:, 0]}
        if self.link_ in _MULTIPLYING_LINKS:
            ends = {
                f"times_{key}": np.exp(end.clip(-700, 700)) for key, end in ends.items()
            }
        if len(self._places) == 1:
            columns |= {key: end.tolist() for key, end in ends.items()}
        rows = zip(*columns.values(), strict=True)
        return Summary(dict(zip(columns, row, strict=True)) for row in rows)

    def gradient(self, X: ArrayLike) -> Floats:
        """Return the prediction's exact derivative by each feature, in its own units.

        For a classifier it is that of the log-odds, or of each class's sum. It is per
        second for dates and durations, and zero for levels and missing values.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            As in :meth:`fit`.

        Returns
        -------
        ndarray of shape (n_samples, n_features) or (n_samples, n_outputs, n_features)
            The derivatives. At a kink of the scaling, they are those from one side.
        """
        features, link = self._read(X), LINKS.get(self.link_, IDENTITY)
        # Past its ceiling, a prediction goes on with the slope that it had there.
        sums = np.minimum(self._sums(features), self._ceiling(slice(None)))
        gradient = self._expansion().gradient(features) * link.slope(sums)[..., None]
        gradient[..., list(self.categories_)] = 0
        return gradient[:, self._shown]

    def sobol_indices(self, distributions: Sequence[Any] | None = None) -> Bunch:
        """Return the shares of the prediction's variance, for independent features.

        They come from the coefficients by quadrature. Under the square root and log
        links they are sampled, to about 0.001. For a classifier they are those of the
        log-odds, or of each class's sum.

        Parameters
        ----------
        distributions : sequence of length n_features, default=None
            A frozen :mod:`scipy.stats` distribution for each feature. None, for one or
            for all, means uniform on ``domain_``, or for levels, their training shares.

        Returns
        -------
        Bunch
            ``first_order`` and ``total_order`` of shape (n_features,), and
            ``second_order``, a symmetric matrix with zeros on its diagonal. With
            several outputs, each has a first axis for them.
        """
        check_is_fitted(self)
        expansion = self._expansion()
        marginals = read_marginals(distributions, expansion, self.categories_)
        if (link := LINKS.get(self.link_, IDENTITY)) is IDENTITY:
            variances = exact_indices(expansion, marginals)
        else:
            variances = sampled_indices(
                lambda X: link.inverse(self._sums(X)), self.domain_[0], marginals
            )
        return Bunch(**{k: v[self._shown] for k, v in variances._asdict().items()})

    def to_sympy(self) -> Any:
        """Return the formula inside the domain, from which SymPy prints C and more.

        It needs the ``sympy`` extra. For a classifier it gives the log-odds, or each
        class's sum. A symbol is named after its column, with underscores for what a
        program could not take. It stands for a level's place in ``categories_``, or for
        seconds. No value may be missing.

        Returns
        -------
        sympy.Expr or list of sympy.Expr
            The formula, or one for each output.
        """
        from skde.chebyshev._formula import formulas

        check_is_fitted(self)
        found = formulas(
            self._expansion(), self._names, self.link_, self._ceiling(slice(None))
        )
        return found[self._shown]
