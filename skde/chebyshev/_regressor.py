"""The Chebyshev network as a scikit-learn regressor."""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, Literal, Self, overload

import numpy as np
from numpy.polynomial import Chebyshev
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skde._base import SearchEstimator, atomic_fit
from skde._progress import Task
from skde._times import count_times
from skde._utils import (
    Floats,
    Ints,
    Seed,
    check_choice,
    check_count,
    check_real,
    is_auto,
    mean_curve,
    refuse_masks,
)
from skde._weights import Constraint, Problem, SearchSettings
from skde.chebyshev._expansion import Expansion, merge_terms
from skde.chebyshev._extrapolation import choose_margin, choose_reach
from skde.chebyshev._features import EXTRAPOLATIONS, Bases
from skde.chebyshev._inputs import (
    TIME_UNIT,
    Rows,
    read_domain,
    read_new_rows,
    read_rows,
)
from skde.chebyshev._monotone import check_directions, monotone_constraint
from skde.chebyshev._series import as_series
from skde.chebyshev._shortfalls import warn_of_shortfalls
from skde.chebyshev._uncertainty import Uncertainty, assess, even_out
from skde.chebyshev.selection._model import Choice, choose_models
from skde.chebyshev.selection._rules import MAX_DEGREE, TermRules, degree_caps
from skde.chebyshev.selection._working import WorkingData
from skde.losses import LossLike
from skde.optimize import Optimizer


class DEChebyshevRegressor(RegressorMixin, SearchEstimator):
    """A network of Chebyshev polynomials with output weights found by evolution.

    Each feature is mapped to ``u`` in [-1, 1], and the prediction is::

        intercept_ + sum(coef_[t] * prod(T(term_degrees_[t, j], u[j]) for j) for t)

    where ``T(k, u)`` is the Chebyshev polynomial of degree ``k``. The weights
    minimise ``loss + alpha_ * sum(penalty_ * coef_**2)``. See the
    :doc:`guide </chebyshev>`.

    Parameters
    ----------
    degree : int or "auto", default="auto"
        Highest total degree of a term, at most 1000. A feature's degree is then
        capped at its number of distinct values less one.
    max_interaction : int or "auto", default="auto"
        Most features in one term. If it and ``degree`` are both numbers, every
        such term is used; otherwise terms are chosen from the data.
    alpha : float or "auto", default="auto"
        Strength of the ridge penalty; 0 turns it off.
    scaling : {"auto", "minmax", "smooth", "quantile"}, default="auto"
        Map features to [-1, 1] linearly, by a logarithm-like warp, or piecewise
        between quantiles. ``"auto"`` chooses from the data. One feature with a given
        ``degree`` or ``alpha`` stays linear.
    domain : (low, high), default=None
        The interval mapped to [-1, 1]. Each end is a number or a date, or an array
        with one per feature. None means the range of the training rows.
    extrapolation : {"linear", "constant", "continue", "error"}, default="linear"
        Beyond the domain: go on with the mean slope of the nearer half, hold the
        value at the edge, follow the polynomial, or raise an error.
    monotonic_cst : array-like of shape (n_features,) or dict, default=None
        1 for a rising effect, -1 for a falling one and 0 for no constraint; a
        dict is keyed by feature name. Constrained features do not interact.
    loss : str, Loss, function or scorer, default="squared_error"
        What to minimise; see :mod:`skde.losses`. With several targets, each is
        fitted on its own.
    optimizer : str or Optimizer, default="auto"
        ``"mde"``, ``"de"``, ``"pso"``, ``"lshade"``, an instance, or ``"exact"``,
        which skips the search and leaves the next four settings unused. ``"auto"``
        is MDE, or L-SHADE where that does better; ``optimizer__*`` makes it MDE.
    max_iter : int, default=None
        Budget in generations. None suits it to the loss and the polish.
    tol : float, default=1e-14
        The search stops once its scores agree to this share of the best, or to a
        hundredth of that under losses other than squared error. Before a solver,
        1e-7 is enough. 0 runs all of ``max_iter``.
    polish : bool, default=True
        Finish with an exact or local solver.
    random_state : int, Generator or RandomState, default=None
        Seed of the search. The choice of terms and penalty does not use it.
    verbose : int, default=0
        1 reports the model chosen and every 50th generation, and 2 every one.

    Attributes
    ----------
    coef_ : ndarray of shape (n_terms,) or (n_targets, n_terms)
        Weight of each term.
    intercept_ : float or ndarray of shape (n_targets,)
        Weight of the constant.
    term_degrees_ : ndarray of shape (n_terms, n_features)
        Each term's degree in each feature.
    degree_ : int
        Highest total degree of a term.
    alpha_ : float or ndarray of shape (n_targets,)
        Strength of the penalty.
    penalty_ : ndarray of the shape of ``coef_``
        Each term's penalty per unit of ``alpha_``, in the loss's units (those of
        the built-in, for a loss that equals one). It is infinite for a term that a
        target does not use.
    domain_ : ndarray of shape (2, n_features)
        Lower and upper end of each feature's interval.
    scaling_ : str
        ``"minmax"``, ``"smooth"`` or ``"quantile"``.
    warp_ : ndarray of shape (n_features, 2)
        The centre and width of each feature's warp, ``asinh((x - centre) / width)``.
        An infinite width means that it has none.
    knots_ : ndarray of shape (n_features, n_knots)
        Feature values between which the map to [-1, 1] is linear, after any warp.
    mapped_knots_ : ndarray of shape (n_features, n_knots)
        Their images. Without a warp, ``u[j]`` is
        ``numpy.interp(x[j], knots_[j], mapped_knots_[j])``.
    margin_, reach_ : ndarray of shape (n_features,)
        Under ``extrapolation="linear"``, for how many half ranges beyond the domain
        the polynomials are followed, and for how many more the straight line is.
    loss_ : float
        Loss on the training rows without the penalty, averaged over targets.
    cv_loss_ : float
        An estimate of the same loss on new rows, or on new groups if there were any.
        It is NaN if the model has a free weight for each row.
    loss_curve_ : ndarray of shape (``n_iter_``,)
        The search's best objective after each generation, before any polish.
    n_iter_ : int
        Number of generations; 1 for ``optimizer="exact"``.
    n_features_in_ : int
        Number of features seen in :meth:`fit`.
    feature_names_in_ : ndarray of shape (``n_features_in_``,)
        Their names, if ``X`` had string column names.

    Examples
    --------
    >>> import numpy as np
    >>> from skde import DEChebyshevRegressor
    >>> x = np.linspace(-1, 1, 50)
    >>> model = DEChebyshevRegressor(random_state=0).fit(x[:, None], 2 * x**2 + 1)
    >>> model.degree_
    2
    >>> model.predict([[0.5]])
    array([1.5])
    """

    _usual_optimizer = "mde"
    _predicts_any_sign = True
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    def __init__(
        self,
        degree: int | Literal["auto"] = "auto",
        *,
        max_interaction: int | Literal["auto"] = "auto",
        alpha: float | Literal["auto"] = "auto",
        scaling: str = "auto",
        domain: tuple[ArrayLike, ArrayLike] | None = None,
        extrapolation: str = "linear",
        monotonic_cst: ArrayLike | dict[str, int] | None = None,
        loss: LossLike = "squared_error",
        optimizer: str | Optimizer = "auto",
        max_iter: int | None = None,
        tol: float = 1e-14,
        polish: bool = True,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.degree = degree
        self.max_interaction = max_interaction
        self.alpha = alpha
        self.scaling = scaling
        self.domain = domain
        self.extrapolation = extrapolation
        self.monotonic_cst = monotonic_cst
        self.loss = loss
        self.optimizer = optimizer
        self.max_iter = max_iter
        self.tol = tol
        self.polish = polish
        self.random_state = random_state
        self.verbose = verbose

    @atomic_fit
    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Choose the model and find its weights.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Finite numbers, dates or durations.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            Targets. One column counts as one-dimensional.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative weights; only their ratios matter.
        groups : array-like of shape (n_samples,), default=None
            Labels, such as a patient's or a batch's. The model is then chosen and
            assessed for groups that it has not seen.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._check_settings()
        settings = self._search_settings()
        rows = read_rows(self, X, y, sample_weight, groups)
        self._times, self._time_unit = rows.times, TIME_UNIT
        methods = [
            self._choose_method(column, rows.given_weights, sample_weight is not None)
            for column in rows.Y.T
        ]
        if methods[0].loss.link.lowest == 0:
            raise ValueError(
                f"loss={self.loss!r} is for blends only: it needs positive "
                "predictions, and the Chebyshev network has no link function."
            )
        names = getattr(self, "feature_names_in_", None)
        self._directions = check_directions(self.monotonic_cst, rows.X.shape[1], names)
        self.domain_ = read_domain(self.domain, rows)
        given: list[Any] = [self.degree, self.max_interaction, self.alpha]
        degree, order, alpha = (None if value == "auto" else value for value in given)
        caps, most = degree_caps(rows.X), methods[0].max_weights(len(rows.X))
        rules = TermRules(degree, order, alpha, caps, self._directions, most)
        rules.check_size()

        task = Task.root(self, len(methods), X, y, sample_weight)
        plain = Bases.linear(self.domain_, self._directions, self.extrapolation)
        drawn = WorkingData.draw(rows.X, rows.Y, rows.weights, rows.groups, plain)
        choices = choose_models(drawn, methods, rules, self.scaling)
        bases = choices[0].bases
        self.scaling_, self.warp_ = bases.scaling, bases.warps
        self.margin_, self.reach_ = bases.margin, bases.reach
        self.knots_, self.mapped_knots_ = bases.knots, bases.images
        expansions = [choice.model.expansion(bases) for choice in choices]
        self._factors, self._places = merge_terms(expansions)
        degrees = np.bincount(self._factors[:, 0], self._factors[:, 2])
        self.degree_ = int(degrees.max(initial=0))
        task.say(
            f"chose {len(degrees)} terms of degree up to {self.degree_}, "
            f"with {self.scaling_} scaling"
        )
        self._fit_targets(rows, choices, len(degrees), settings, task)
        self._assess(choices, rules)
        task.end(dict)
        return self

    def _check_settings(self) -> None:
        if not is_auto(self.degree, "degree"):
            check_count(self.degree, "degree", 1, MAX_DEGREE)
        if not is_auto(self.max_interaction, "max_interaction"):
            check_count(self.max_interaction, "max_interaction", 1)
        if not is_auto(self.alpha, "alpha"):
            check_real(self.alpha, "alpha", 0)
        check_choice(self.scaling, "scaling", ["auto", "minmax", "smooth", "quantile"])
        check_choice(self.extrapolation, "extrapolation", EXTRAPOLATIONS)

    def _fit_targets(
        self,
        rows: Rows,
        choices: list[Choice],
        n_terms: int,
        settings: SearchSettings,
        task: Task,
    ) -> None:
        table = np.zeros((len(choices), n_terms + 1))
        penalties = np.full(table.shape, np.inf)
        only = 0 if len(choices) == 1 else slice(None)

        def fitted(target: int, w: Floats) -> dict[str, Any]:
            table[target, self._places[target]] = w
            intercept, coef = table[only, 0].copy(), table[only, 1:].copy()
            return {"intercept_": intercept, "coef_": coef}

        histories, final_losses = [], []
        for target, choice in enumerate(choices):
            method, expansion = choice.method, choice.model.expansion(choice.bases)
            shape = choice.unit * np.r_[0, choice.model.penalty]
            penalties[target, self._places[target]] = shape
            problem = Problem(
                rows.X,
                rows.Y[:, target].copy(),
                rows.weights,
                method.loss,
                monotone_constraint(expansion),
                choice.alpha * shape,
                choice.start,
                expand=expansion.design,
            )
            prepared, store = method.prepare(problem), partial(fitted, target)
            solution = self._find_weights(prepared, method, settings, task, store)
            w = solution.weights[None]
            w = monotone_constraint(expansion, w[0]).repair(w)
            w[0, 0] += choice.shift
            self.__dict__.update(store(w[0]))
            histories.append(solution.history)
            final_losses.append(method.rate(problem, w)[0])

        self.alpha_ = np.array([choice.alpha for choice in choices])[only]
        self.penalty_ = penalties[only, 1:]
        self.loss_ = float(np.mean(final_losses))
        self.loss_curve_ = mean_curve(histories)
        self.n_iter_ = len(self.loss_curve_)

    def _assess(self, choices: list[Choice], rules: TermRules) -> None:
        """Measure each target's uncertainty, and warn of a fit that falls short."""
        self._uncertainty: list[dict[str, Any] | None] = [None] * len(choices)
        losses, margin, reach = np.full(len(choices), np.nan), self.margin_, self.reach_
        for target, choice in enumerate(choices):
            trial, data, method = choice.trial, choice.observed, choice.method
            if trial.is_saturated:
                continue
            expansion = self._target_expansion(target)
            evened = even_out(trial, data.weights)
            uncertainty, unseen = assess(trial, expansion, data.y, evened)
            self._uncertainty[target] = uncertainty.stored()
            margin = np.maximum(margin, choose_margin(expansion, uncertainty, data))
            spread = trial.fit.data.spread
            reach = np.minimum(reach, choose_reach(expansion, uncertainty, spread))
            weights = evened if method.is_additive else data.weights
            problem = Problem(np.c_[unseen], data.y, weights, method.loss, Constraint())
            losses[target] = method.rate(problem, np.ones((1, 1)))[0]
            warn_of_shortfalls(trial, rules, target if len(choices) > 1 else None)
        self.margin_, self.reach_, self.cv_loss_ = margin, reach, float(losses.mean())

    @property
    def term_degrees_(self) -> Ints:
        """Each term's degree in each feature. It is built anew on every use."""
        terms, features, degrees = self._factors.T
        table = np.zeros((terms.max(initial=-1) + 1, self.n_features_in_), np.intp)
        table[terms, features] = degrees
        return table

    def _expansion(self) -> Expansion:
        check_choice(self.extrapolation, "extrapolation", EXTRAPOLATIONS)
        maps = self.knots_, self.mapped_knots_, self.warp_, self.margin_, self.reach_
        bases = Bases(self.scaling_, *maps, self._directions, self.extrapolation)
        weights = np.insert(self.coef_.T, 0, self.intercept_, axis=0)
        return Expansion.from_factors(bases, self._factors, weights)

    def _target_expansion(self, target: int) -> Expansion:
        whole, own = self._expansion(), self._places[target]
        weights = whole.weights.reshape(len(whole.weights), -1)[own, target]
        return Expansion(whole.bases, whole.terms[own], weights)

    def _assessed(self, target: int) -> tuple[Expansion, Uncertainty]:
        if (fields := self._uncertainty[target]) is None:
            raise ValueError(
                "This model's uncertainty is unknown. Either it has a free weight for "
                "each training row, and needs more rows or a penalty; or it was "
                "stored by skde 0.1.0, and needs fitting again."
            )
        return self._target_expansion(target), Uncertainty.restore(fields)

    def _by_target(self, measure: Callable[[Expansion, Uncertainty], Floats]) -> Floats:
        with np.errstate(over="ignore"):
            results = [measure(*self._assessed(t)) for t in range(len(self._places))]
        return np.stack(results, axis=1) if self.coef_.ndim > 1 else results[0]

    def _read(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return read_new_rows(self, X, self._times, self._time_unit)

    def _predict(self, features: Floats) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            prediction = self._expansion()(features)
        if not np.isfinite(prediction).all():
            raise ValueError(
                "X lies so far outside the domain that the prediction overflows "
                f"under extrapolation={self.extrapolation!r}."
            )
        return prediction

    @overload
    def predict(self, X: ArrayLike, return_std: Literal[False] = False) -> Floats: ...

    @overload
    def predict(
        self, X: ArrayLike, return_std: Literal[True]
    ) -> tuple[Floats, Floats]: ...

    def predict(
        self, X: ArrayLike, return_std: bool = False
    ) -> Floats | tuple[Floats, Floats]:
        """Predict, in blocks of rows.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Finite numbers, dates or durations.
        return_std : bool, default=False
            Whether to return the standard errors too.

        Returns
        -------
        prediction : ndarray of shape (n_samples,) or (n_samples, n_targets)
            The predictions.
        std : ndarray of the same shape
            The standard error of the fitted function, without the noise of a new
            observation. Only with ``return_std=True``.
        """
        features = self._read(X)
        prediction = self._predict(features)
        if not return_std:
            return prediction
        return prediction, self._by_target(lambda f, u: u.standard_errors(f, features))

    def predict_interval(self, X: ArrayLike, level: float = 0.9) -> Floats:
        """Return bounds that hold a new observation with the given probability.

        They come from the held-out errors, and widen where those are large and far
        from the training rows.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Finite numbers, dates or durations.
        level : float, default=0.9
            The probability, in (0, 1). Half of the rest lies on each side.

        Returns
        -------
        ndarray of shape (n_samples, 2) or (n_samples, n_targets, 2)
            The lower and the upper bound.
        """
        features = self._read(X)
        check_real(level, "level", 0, 1, "neither")
        self._predict(features)
        return self._by_target(lambda f, u: u.interval(f, features, level))

    def score(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> float:
        """Return R², averaged over targets. The arguments are as in :meth:`fit`."""
        check_is_fitted(self)
        refuse_masks(y=y, sample_weight=sample_weight)
        return super().score(X, count_times(y, self._time_unit)[0], sample_weight)

    def to_polynomial(self) -> Chebyshev:
        """Return the fitted curve, which equals :meth:`predict` inside the domain.

        It needs one feature and one target. A curve with a smooth warp is no
        polynomial in ``x``, and is interpolated to 1e-12 of its size.

        Returns
        -------
        numpy.polynomial.Chebyshev
            The series, with its domain. Keep it in this form: converting it to
            powers of ``x`` can lose every digit.
        """
        check_is_fitted(self)
        if (
            self.n_features_in_ > 1
            or self.coef_.ndim > 1
            or self.scaling_ == "quantile"
        ):
            raise ValueError(
                "to_polynomial needs one feature, one target and a smooth curve; "
                f"this model has {self.n_features_in_} feature(s), "
                f"{np.size(self.intercept_)} target(s) and scaling={self.scaling_!r}."
            )
        return as_series(self._expansion())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
