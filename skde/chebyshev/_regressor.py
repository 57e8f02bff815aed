"""The Chebyshev network as a scikit-learn regressor."""

from collections.abc import Sequence
from typing import Any, Literal, Self, overload

import numpy as np
from numpy.polynomial import Chebyshev
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags, check_array

from skde._base import atomic_fit
from skde._data import as_numbers
from skde._progress import Task
from skde._utils import (
    Floats,
    Seed,
    check_choice,
    check_real,
    check_sample_weight,
    refuse_masks,
)
from skde._weights import Family, SearchSettings
from skde.chebyshev._estimator import BaseChebyshev
from skde.chebyshev._fitting import Fit, extend_left_out
from skde.chebyshev._inputs import Rows
from skde.chebyshev._target_loss import TargetLoss, links_to_try
from skde.chebyshev.inference import learn_intervals, sampling_margin
from skde.chebyshev.model._series import as_series
from skde.chebyshev.selection._rules import TermRules
from skde.losses import LossLike
from skde.losses._links import LINKS
from skde.optimize import Optimizer


class DEChebyshevRegressor(RegressorMixin, BaseChebyshev):
    """A network of Chebyshev polynomials, which can be fitted under any loss.

    Each number is mapped to ``u`` in [-1, 1], and the linear predictor is::

        intercept_ + sum(coef_[t] * prod(T(term_degrees_[t, j], u[j]) for j) for t)

    where ``T(k, u)`` is the Chebyshev polynomial of degree ``k``. Text and missing
    values have factors of their own, and periodic columns have harmonics. The
    prediction is that, or under a link, its square, exponential or logistic. The
    weights minimise ``loss + alpha_ * sum(penalty_ * coef_**2)``. See the :doc:`guide
    </chebyshev>`.

    Parameters
    ----------
    degree : int, dict or "auto", default="auto"
        Highest total degree of a term, at most 1000. A feature's degree is then
        capped at its number of distinct values less one. A dict gives some columns, by
        name or number, a degree or a number of harmonics of their own.
    max_interaction : int or "auto", default="auto"
        Most features in one term. If it is a number, and ``degree`` covers every
        column, all such terms are used; otherwise terms are chosen from the data.
    max_terms : int or "auto", default="auto"
        Most terms for a target, up to 4000. ``"auto"`` allows more as the rows grow.
        Most terms of a large model are small, and heavily penalised.
    max_effects : int, "auto" or None, default="auto"
        ``"auto"`` leaves out the main effects and interactions that cannot be told
        from none, as far as that costs little. A number also caps them, over all
        targets, and None keeps them all. An interaction counts with those within it.
    alpha : float or "auto", default="auto"
        Strength of the ridge penalty; 0 turns it off.
    link : {"auto", "identity", "sqrt", "log", "logit"}, default="auto"
        The scale on which effects add up. ``"auto"`` is log under Poisson, gamma and
        Tweedie losses. Under squared error it leaves identity if that predicts clearly
        better, for one target of several features, with no ``offset`` and no given
        ``degree`` or ``alpha``. The logit is for shares, within [0, 1].
    categorical_features : "from_dtype", array-like or None, default="from_dtype"
        Which columns hold levels: those of text, categories or booleans; or those of
        text and these names, numbers or mask; or none.
    scaling : {"auto", "minmax", "smooth", "quantile"}, default="auto"
        Map features to [-1, 1] linearly, by a logarithm-like warp, or piecewise
        between quantiles. ``"auto"`` chooses from the data. A column that ``degree``
        names stays linear, as do a lone feature with a given ``degree`` or ``alpha``,
        and given terms with ``alpha=0``.
    domain : (low, high), default=None
        The interval mapped to [-1, 1]. Each end is a number or a date, or an array
        with one per feature. None means the range of the training rows.
    extrapolation : {"linear", "constant", "continue", "error"}, default="linear"
        Beyond the domain: go on with the mean slope of the nearer half, hold the
        value at the edge, follow the polynomial, or raise an error. A value that is
        further out than ``reach_`` is taken for an error, and its line fades.
    monotonic_cst : array-like of shape (n_features,) or dict, default=None
        1 for a rising effect, -1 for a falling one and 0 for no constraint; a dict is
        keyed by name or number. A constrained feature may be an ordered category. It
        interacts only with levels, and keeps its direction at each of them.
    interaction_cst : {"pairwise", "no_interactions"} or sequence of lists, default=None
        The sets of columns, by name or number, within which terms may interact. As in
        scikit-learn's boosting, the columns that are not listed make one more set.
    periodic : dict, default=None
        The period of some columns, by name or number, such as ``{"wind": 360}``. For
        dates it is a duration, or None to leave out the cycles that they bring.
    loss : str, Loss, function or scorer, default="squared_error"
        What to minimise; see :mod:`skde.losses`. With several targets, each is
        fitted on its own, unless there are ``components_``.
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
    store_cv_predictions : bool, default=False
        Keep ``cv_predictions_``. A stack under k-fold cross-validation then takes
        those, and fits this model only once.
    random_state : int, Generator or RandomState, default=None
        Seed of the search. The choice of terms and penalty does not use it.
    verbose : int, default=0
        1 prints ``selection_`` and reports every 50th generation, and 2 every one.

    Attributes
    ----------
    model_ : ChebyshevModel
        The fitted function, of which the attributes of terms and scaling are views.
    inference_ : object
        Its effects, standard errors and intervals, for rows that its schema has read.
    selection_ : Summary
        A row for each candidate that was tried: its ``name``, the ``step`` that it took
        part in, its ``terms`` and held-out ``loss``, whether it was ``chosen``, and the
        ``reason``. Several targets add ``target`` or ``component``.
    coef_ : ndarray of shape (n_terms,) or (n_targets, n_terms)
        Weight of each term.
    intercept_ : float or ndarray of shape (n_targets,)
        Weight of the constant.
    link_ : str
        ``"identity"``, ``"sqrt"``, ``"log"`` or ``"logit"``.
    effect_names_ : list of str
        The main effects and interactions, such as ``"age & region"``, largest first.
        A feature that the model does not use has none.
    baseline_ : float or ndarray of shape (n_targets,)
        The constant that :meth:`explain` leaves out.
    feature_importances_ : ndarray of shape (n_features,)
        Each feature's share of the effects' variances. Interactions are split evenly.
    categories_ : dict
        The levels of each column that has any, by the column's number.
    cycle_names_ : list of str
        The cycles of dates for which there was evidence, such as ``"when (hour)"``.
    term_degrees_ : ndarray of shape (n_terms, n_features + n_cycles)
        Each term's degree in each feature, and then in each cycle. For three levels or
        more, it is the level's place counted from 1, and counts on past the last for
        the degrees of an ordered category's rank. For a periodic column, ``2 * h - 1``
        is harmonic ``h``'s cosine, and ``2 * h`` its sine. -1 marks a missing value.
    components_ : ndarray of shape (n_components, n_targets) or None
        Each target's share in the principal components that were fitted in place of
        many related targets. ``alpha_`` and ``penalty_`` then have a row for each
        component, and ``loss_curve_`` holds squared errors.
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
    cv_predictions_ : ndarray of the shape of y
        If they are stored, the approximate leave-one-out predictions behind
        ``cv_loss_``. They are NaN where it is, and on rows of weight zero.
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

    def __init__(
        self,
        degree: int | dict[Any, int] | Literal["auto"] = "auto",
        *,
        max_interaction: int | Literal["auto"] = "auto",
        max_terms: int | Literal["auto"] = "auto",
        max_effects: int | Literal["auto"] | None = "auto",
        alpha: float | Literal["auto"] = "auto",
        link: str = "auto",
        categorical_features: ArrayLike | None = "from_dtype",
        scaling: str = "auto",
        domain: tuple[ArrayLike, ArrayLike] | None = None,
        extrapolation: str = "linear",
        monotonic_cst: ArrayLike | dict[Any, int] | None = None,
        interaction_cst: str | Sequence[Any] | None = None,
        periodic: dict[Any, Any] | None = None,
        loss: LossLike = "squared_error",
        optimizer: str | Optimizer = "auto",
        max_iter: int | None = None,
        tol: float = 1e-14,
        polish: bool = True,
        store_cv_predictions: bool = False,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.degree = degree
        self.max_interaction = max_interaction
        self.max_terms = max_terms
        self.max_effects = max_effects
        self.alpha = alpha
        self.link = link
        self.categorical_features = categorical_features
        self.scaling = scaling
        self.domain = domain
        self.extrapolation = extrapolation
        self.monotonic_cst = monotonic_cst
        self.interaction_cst = interaction_cst
        self.periodic = periodic
        self.loss = loss
        self.optimizer = optimizer
        self.max_iter = max_iter
        self.tol = tol
        self.polish = polish
        self.store_cv_predictions = store_cv_predictions
        self.random_state = random_state
        self.verbose = verbose

    @atomic_fit
    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> Self:
        """Choose the model and find its weights.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            Numbers, text, categories, booleans, dates or durations. Any may be missing.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            Targets. One column counts as one-dimensional.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative weights; only their ratios matter. For counts, give the
            exposure here and the count per exposure as ``y``.
        groups : array-like of shape (n_samples,), default=None
            Labels, such as a patient's or a batch's. The model is then chosen and
            assessed for groups that it has not seen.
        offset : array-like of shape (n_samples,) or that of y, default=None
            A known part of the prediction on the link's scale, such as the logarithm of
            an exposure or of a fixed rating factor. Give it to :meth:`predict` too.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._fit(X, y, sample_weight, groups, offset)
        return self

    def _read_targets(self, y: ArrayLike) -> Floats:
        numbers = as_numbers(y)
        return check_array(numbers, ensure_2d=False, dtype=np.float64, input_name="y")

    def _losses(self, rows: Rows, is_weighted: bool) -> tuple[Rows, list[TargetLoss]]:
        check_choice(self.link, "link", ["auto", *LINKS])
        methods = [
            self._choose_method(y, rows.given_weights, is_weighted) for y in rows.Y.T
        ]
        link = LINKS.get(self.link, methods[0].loss.link)
        return rows, TargetLoss.for_numbers(methods, link, rows.Y, rows.weights)

    def _links(self, rows: Rows, loss: TargetLoss, rules: TermRules) -> list[Family]:
        is_free = rules.is_open and rows.Y.shape[1] == 1 and loss.method.power == 0
        families = links_to_try(rows.Y[:, 0]) if is_free and len(rules.varying) else []
        if self.link == "auto":
            # An offset is on the scale of the link that the user expects.
            return families if len(rules.varying) > 1 and not rows.offset.any() else []
        return [family for family in families if family.link.name == self.link]

    def _conclude(
        self, rows: Rows, fit: Fit, settings: SearchSettings, task: Task
    ) -> list[Floats]:
        model, data, self.components_ = fit.model, fit.outcomes[0].sample, fit.loadings
        link, losses = model.mean_link, np.full((len(fit.outcomes), 2), np.nan)
        offset, errors = rows.offset[data.rows], np.ones(len(losses))
        fitted = link.inverse(model.expansion(data.X) + offset)
        everywhere = np.full(rows.Y.shape, np.nan)
        for t, outcome in enumerate(fit.outcomes):
            family, rater, predictions, data, held_out = outcome
            losses[t, 0] = rater.rate_predictions(
                rows.Y[:, t].copy(), predictions, rows.weights
            )
            for eta, noise_share, weights in held_out:
                y, ceiling = rows.Y[data.rows, t], model.active_ceilings[t]
                left_out = link.inverse(link.bounded(eta, ceiling, offset[:, t]))
                rated = weights if rater.is_additive else data.weights
                losses[t, 1] = rater.rate_predictions(y, left_out, rated)
                everywhere[:, t] = extend_left_out(
                    predictions, left_out, rows.Y[:, t] - predictions, data
                )
                errors[t] = np.std(y - left_out) / (np.std(y) or np.inf)
                # An interval adds the uncertainty of the coefficients again.
                noise = (y - left_out) * np.sqrt(noise_share)
                both = weights, rows.given_weights[data.rows]
                self._inference["intervals"][t] = learn_intervals(
                    model, data.X, y, fitted[:, t], noise, *both, family.power / 2
                )
        self.loss_, self.cv_loss_ = losses.mean(axis=0).tolist()
        if self.store_cv_predictions:
            found = everywhere[:, 0] if len(losses) == 1 else everywhere
            self.cv_predictions_ = rows.scatter(found)
        if self.domain is None:
            margin = sampling_margin(model, errors.max(), data.n_units)
            self._model = model.with_bases(
                margin=np.maximum(model.bases.margin, margin)
            )
        return [outcome.predictions for outcome in fit.outcomes]

    @overload
    def predict(
        self, X: ArrayLike, return_std: Literal[False] = False, offset: Any = None
    ) -> Floats: ...

    @overload
    def predict(
        self, X: ArrayLike, return_std: Literal[True], offset: Any = None
    ) -> tuple[Floats, Floats]: ...

    def predict(
        self, X: ArrayLike, return_std: bool = False, offset: ArrayLike | None = None
    ) -> Floats | tuple[Floats, Floats]:
        """Predict, in blocks of rows.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            As in :meth:`fit`.
        return_std : bool, default=False
            Whether to return the standard errors too.
        offset : float or array-like, default=None
            As in :meth:`fit`. None is zero, with a warning if the fit had one.

        Returns
        -------
        prediction : ndarray of shape (n_samples,) or (n_samples, n_targets)
            The predictions.
        std : ndarray of the same shape
            The standard error of the fitted function, without the noise of a new
            observation. Only with ``return_std=True``.
        """
        features = self._read(X)
        shift = self._offset(offset, features)
        prediction = self.model_.predict(features, shift)[:, self._shown]
        if not return_std:
            return prediction
        return prediction, self.inference_.standard_errors(features, shift)[
            :, self._shown
        ]

    def predict_interval(
        self,
        X: ArrayLike,
        level: float = 0.9,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> Floats:
        """Return bounds that hold a new observation with the given probability.

        They come from the held-out errors, and widen where those are large and far
        from the training rows. They stay within the target's natural range.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            As in :meth:`fit`.
        level : float, default=0.9
            The probability, in (0, 1). Half of the rest lies on each side.
        sample_weight : array-like of shape (n_samples,), default=None
            Each new row's exposure, on the scale of the weights in :meth:`fit`. A
            lighter row is noisier. None means a mix of weights like training's.
        offset : float or array-like, default=None
            As in :meth:`fit`. None is zero, with a warning if the fit had one.

        Returns
        -------
        ndarray of shape (n_samples, 2) or (n_samples, n_targets, 2)
            The lower and the upper bound.
        """
        features = self._read(X)
        check_real(level, "level", 0, 1, "neither")
        weights = None
        if sample_weight is not None:
            weights = check_sample_weight(sample_weight, len(features))
            if not weights.all():
                raise ValueError(
                    "sample_weight must be positive here: an observation with no "
                    "exposure has no bounds."
                )
        shift = self._offset(offset, features)
        bounds = self.inference_.prediction_intervals(features, level, weights, shift)
        return bounds[:, self._shown]

    def score(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> float:
        """Return R², averaged over targets. The arguments are as in :meth:`fit`."""
        refuse_masks(y=y, sample_weight=sample_weight)
        is_counted = "ticks" not in self.model_.schema.kinds
        y, predictions = (
            as_numbers(y) if is_counted else y,
            self.predict(X, False, offset),
        )
        return float(r2_score(y, predictions, sample_weight=sample_weight))

    def to_polynomial(self) -> Chebyshev:
        """Return the fitted curve, which equals :meth:`predict` inside the domain.

        It needs one feature and one target. A curve with a smooth warp or a link is no
        polynomial in ``x``, and is interpolated to 1e-12 of its size.

        Returns
        -------
        numpy.polynomial.Chebyshev
            The series, with its domain. Keep it in this form: converting it to
            powers of ``x`` can lose every digit.
        """
        model = self.model_
        if self.cycle_names_:
            raise ValueError(
                f"to_polynomial cannot follow the cycles {self.cycle_names_}. Give a "
                "degree, or leave them out by a period of None in periodic."
            )
        if (
            self.n_features_in_ > 1
            or self.coef_.ndim > 1
            or self.scaling_ == "quantile"
            or model.bases.has_levels.any()
        ):
            raise ValueError(
                "to_polynomial needs one feature of numbers, one target and a smooth "
                f"curve; this model has {self.n_features_in_} feature(s), "
                f"{np.size(self.intercept_)} target(s) and scaling={self.scaling_!r}."
            )
        return as_series(model)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
