"""The Chebyshev network as a scikit-learn regressor."""

from dataclasses import replace
from functools import partial
from typing import Any, Literal, Self

import numpy as np
from numpy.polynomial import Chebyshev
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from skde._base import SearchEstimator, atomic_fit
from skde._progress import Task
from skde._utils import (
    Floats,
    Ints,
    Seed,
    check_choice,
    check_count,
    check_real,
    check_sample_weight,
    is_auto,
)
from skde._weights import Method, Problem, SearchSettings
from skde.chebyshev._expansion import Expansion
from skde.chebyshev._features import EXTRAPOLATIONS, check_domain, make_bases
from skde.chebyshev._monotone import check_directions, monotone_constraint
from skde.chebyshev.selection._model import select_models, shared_terms
from skde.chebyshev.selection._ridge import Selection
from skde.chebyshev.selection._rules import MAX_DEGREE, TermRules, degree_caps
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
    scaling : {"auto", "minmax", "quantile"}, default="auto"
        Map features to [-1, 1] linearly, or by a monotone warp that spreads out
        skewed columns. ``"auto"`` is min-max for one feature, and otherwise
        whichever predicts left-out rows better.
    domain : (low, high), default=None
        The interval mapped to [-1, 1]. Each end is a number, or an array with one
        value per feature. None means the range of the training rows.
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
        ``"minmax"`` or ``"quantile"``.
    knots_ : ndarray of shape (n_features, n_knots)
        Feature values between which the map to [-1, 1] is linear.
    mapped_knots_ : ndarray of shape (n_features, n_knots)
        Their images: ``u[j] = numpy.interp(x[j], knots_[j], mapped_knots_[j])``.
    loss_ : float
        Loss on the training rows without the penalty, averaged over targets.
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
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Choose the model and find its weights.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Finite numbers.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            Targets. One column counts as one-dimensional.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative weights; only their ratios matter.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._check_settings()
        settings = self._search_settings()
        features, Y, weights = self._check_data(X, y, sample_weight)
        weighted = sample_weight is not None
        methods = [self._choose_method(column, weights, weighted) for column in Y.T]
        if methods[0].loss.link.lowest > -np.inf:
            raise ValueError(
                f"loss={self.loss!r} is for blends only: it needs positive "
                "predictions, and the Chebyshev network has no link function."
            )
        weights = weights / weights.sum()
        names = getattr(self, "feature_names_in_", None)
        directions = check_directions(self.monotonic_cst, self.n_features_in_, names)
        self.domain_ = check_domain(self.domain, features)
        given: list[Any] = [self.degree, self.max_interaction, self.alpha]
        degree, order, alpha = (None if value == "auto" else value for value in given)
        caps, most = degree_caps(features), methods[0].max_weights(len(features))
        rules = TermRules(degree, order, alpha, caps, directions, most)
        rules.check_size()

        task = Task.root(self, Y.shape[1], X, y, sample_weight)
        ends = np.tile([-1.0, 1.0], (self.n_features_in_, 1))
        plain = make_bases(self.domain_.T, ends, self.extrapolation)
        self.scaling_, bases, models = select_models(
            features, Y, weights, methods, rules, self.scaling, plain
        )
        self.knots_ = np.array([basis.knots for basis in bases])
        self.mapped_knots_ = np.array([basis.images for basis in bases])
        self.term_degrees_ = shared_terms([model for model, _ in models])
        self.degree_ = int(self.term_degrees_.sum(axis=1).max(initial=0))
        task.say(
            f"chose {len(self.term_degrees_)} terms of degree up to {self.degree_}, "
            f"with {self.scaling_} scaling"
        )
        self._fit_targets(features, Y, weights, models, directions, settings, task)
        task.end(dict)
        return self

    def _check_settings(self) -> None:
        if not is_auto(self.degree, "degree"):
            check_count(self.degree, "degree", 1, MAX_DEGREE)
        if not is_auto(self.max_interaction, "max_interaction"):
            check_count(self.max_interaction, "max_interaction", 1)
        if not is_auto(self.alpha, "alpha"):
            check_real(self.alpha, "alpha", 0)
        check_choice(self.scaling, "scaling", ["auto", "minmax", "quantile"])
        check_choice(self.extrapolation, "extrapolation", EXTRAPOLATIONS)

    def _check_data(
        self, X: Any, y: Any, sample_weight: ArrayLike | None
    ) -> tuple[Floats, Floats, Floats]:
        """Return the rows of positive weight, with one column per target."""
        X, y = validate_data(
            self, X, y, dtype=np.float64, multi_output=True, y_numeric=True
        )
        Y = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        Y = Y.reshape(len(X), -1)
        weights = check_sample_weight(sample_weight, len(X))
        kept = slice(None) if weights.all() else weights > 0
        return X[kept], Y[kept], weights[kept]

    def _fit_targets(
        self,
        X: Floats,
        Y: Floats,
        weights: Floats,
        models: list[tuple[Selection, Method]],
        directions: Ints,
        settings: SearchSettings,
        task: Task,
    ) -> None:
        places = {term.tobytes(): i for i, term in enumerate(self.term_degrees_, 1)}
        table = np.zeros((len(models), len(places) + 1))
        penalties = np.full(table.shape, np.inf)
        only = 0 if len(models) == 1 else slice(None)

        def fitted(target: int, columns: list[int], w: Floats) -> dict[str, Any]:
            table[target, columns] = w
            intercept, coef = table[only, 0].copy(), table[only, 1:].copy()
            return {"intercept_": intercept, "coef_": coef}

        histories, final_losses = [], []
        for target, (model, method) in enumerate(models):
            y, expansion = Y[:, target].copy(), self._expansion(model.terms)
            columns = [0, *(places[term.tobytes()] for term in model.terms)]
            penalties[target, columns] = np.r_[0, model.unit * model.penalty]
            limits = monotone_constraint(expansion, directions)
            penalty = model.unit * model.weight_penalties
            problem = Problem(X, y, weights, method.loss, limits, penalty, model.start)
            problem = method.prepare(replace(problem, expand=expansion.design))
            store = partial(fitted, target, columns)
            solution = self._find_weights(problem, method, settings, task, store)
            w = solution.weights[None]
            w = monotone_constraint(expansion, directions, w[0]).repair(w)
            w[0, 0] += model.shift
            self.__dict__.update(store(w[0]))
            histories.append(solution.history)
            final_losses.append(method.rate(problem, w)[0])

        self.alpha_ = np.array([model.alpha for model, _ in models])[only]
        self.penalty_ = penalties[only, 1:]
        self.loss_ = float(np.mean(final_losses))
        self.n_iter_ = max(map(len, histories))
        padded = [np.pad(h, (0, self.n_iter_ - len(h)), mode="edge") for h in histories]
        self.loss_curve_ = np.mean(padded, axis=0)

    def _expansion(self, terms: Ints) -> Expansion:
        bases = make_bases(self.knots_, self.mapped_knots_, self.extrapolation)
        return Expansion.of(bases, terms)

    def predict(self, X: ArrayLike) -> Floats:
        """Predict, in blocks of rows.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Finite numbers.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_targets)
            The predictions.
        """
        check_is_fitted(self)
        check_choice(self.extrapolation, "extrapolation", EXTRAPOLATIONS)
        features = validate_data(self, X, dtype=np.float64, reset=False)
        weights = np.insert(self.coef_.T, 0, self.intercept_, axis=0)
        expansion = replace(self._expansion(self.term_degrees_), weights=weights)
        with np.errstate(over="ignore", invalid="ignore"):
            prediction = expansion(features)
        if not np.isfinite(prediction).all():
            raise ValueError(
                "X lies so far outside the domain that the prediction overflows "
                f"under extrapolation={self.extrapolation!r}."
            )
        return prediction

    def to_polynomial(self) -> Chebyshev:
        """Return the fitted curve, which equals :meth:`predict` inside the domain.

        It needs one feature, one target and min-max scaling.

        Returns
        -------
        numpy.polynomial.Chebyshev
            The series, with its domain. For coefficients of powers of ``x``, call
            its ``convert(kind=numpy.polynomial.Polynomial)``.
        """
        check_is_fitted(self)
        if self.n_features_in_ > 1 or self.coef_.ndim > 1 or self.scaling_ != "minmax":
            raise ValueError(
                "to_polynomial needs one feature, one target and scaling='minmax'; "
                f"this model has {self.n_features_in_} feature(s), "
                f"{np.size(self.intercept_)} target(s) and scaling={self.scaling_!r}."
            )
        domain = self.domain_[:, 0]
        # NumPy cannot map an interval of no length, as a constant feature has.
        return Chebyshev(
            np.r_[self.intercept_, self.coef_], domain if np.ptp(domain) else None
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
