"""The Chebyshev network as a scikit-learn classifier."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import log_softmax, softmax
from sklearn.metrics import accuracy_score
from sklearn.utils import assert_all_finite, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from skde._base import atomic_fit
from skde._data import is_missing
from skde._decisions import DecidingClassifier, by_class
from skde._progress import Task
from skde._utils import Floats, Seed, check_real, floored_log
from skde._weights import Prober, SearchSettings
from skde.chebyshev._estimator import BaseChebyshev
from skde.chebyshev._fitting import Fit, extend_left_out
from skde.chebyshev._inputs import Rows
from skde.chebyshev._target_loss import TargetLoss
from skde.losses import LossLike
from skde.optimize import Optimizer


class DEChebyshevClassifier(DecidingClassifier, BaseChebyshev):
    """A network of Chebyshev polynomials for the log-odds, fitted by evolution.

    For two classes the linear predictor is the log-odds of the second. For more, each
    class has one over the same terms, and their softmax gives the probabilities.
    See the :doc:`guide </tables>`.

    Parameters
    ----------
    degree, max_interaction, max_terms, max_effects, alpha
        As in :class:`DEChebyshevRegressor`.
    categorical_features, scaling, domain, extrapolation
        As in :class:`DEChebyshevRegressor`.
    monotonic_cst : array-like of shape (n_features,) or dict, default=None
        For two classes: 1 if the second's probability may only rise with a feature,
        -1 if it may only fall, and otherwise 0. A dict is keyed by name or number.
    interaction_cst, periodic
        As in :class:`DEChebyshevRegressor`.
    loss : str, Loss, function or scorer, default="log_loss"
        What to minimise; see :mod:`skde.losses`. Under a metric on labels or on ranks
        the weights minimise log loss, and ``class_offsets_`` a metric on labels.
    optimizer, max_iter, tol, polish, store_cv_predictions, random_state, verbose
        As in :class:`DEChebyshevRegressor`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels of the rows that have weight.
    coef_ : ndarray of shape (n_terms,) or (n_classes, n_terms)
        Weight of each term. Over more than two classes, a term's add up to zero.
    intercept_, baseline_ : float or ndarray of shape (n_classes,)
        Weight of the constant, and the constant that :meth:`explain` leaves out.
    link_ : str
        ``"logit"`` or ``"softmax"``.
    class_offsets_ : ndarray of shape (n_classes,)
        What :meth:`predict` adds to the log-probabilities. They are zero unless the
        loss is a metric on labels.
    threshold_ : float
        For two classes, the probability above which the second is predicted.
    regrets_ : ndarray of shape (n_classes, n_classes) or None
        The cost of each mistake, if decisions go by expected cost.
    model_, inference_, selection_
        As in :class:`DEChebyshevRegressor`.
    effect_names_, feature_importances_, categories_, cycle_names_
        As in :class:`DEChebyshevRegressor`.
    cv_predictions_ : ndarray of shape (n_samples, n_classes)
        As in :class:`DEChebyshevRegressor`, but probabilities.
    alpha_, penalty_, loss_, cv_loss_, loss_curve_, n_iter_
        As in :class:`DEChebyshevRegressor`. The classes share the penalty.
    term_degrees_, degree_, domain_, scaling_, warp_, knots_, mapped_knots_, margin_,
    reach_
        As in :class:`DEChebyshevRegressor`.
    n_features_in_, feature_names_in_
        As in :class:`DEChebyshevRegressor`.

    Examples
    --------
    >>> from sklearn.datasets import make_circles
    >>> from skde import DEChebyshevClassifier
    >>> X, y = make_circles(200, noise=0.1, factor=0.5, random_state=0)
    >>> model = DEChebyshevClassifier(random_state=0).fit(X, y)
    >>> model.predict([[0, 0], [0, 1]])
    array([1, 0])
    """

    def __init__(
        self,
        degree: int | dict[Any, int] | Literal["auto"] = "auto",
        *,
        max_interaction: int | Literal["auto"] = "auto",
        max_terms: int | Literal["auto"] = "auto",
        max_effects: int | Literal["auto"] | None = "auto",
        alpha: float | Literal["auto"] = "auto",
        categorical_features: ArrayLike | None = "from_dtype",
        scaling: str = "auto",
        domain: tuple[ArrayLike, ArrayLike] | None = None,
        extrapolation: str = "linear",
        monotonic_cst: ArrayLike | dict[Any, int] | None = None,
        interaction_cst: str | Sequence[Any] | None = None,
        periodic: dict[Any, Any] | None = None,
        loss: LossLike = "log_loss",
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
        """Choose the model, find its weights, and learn any decisions.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            Numbers, text, categories, booleans, dates or durations. Any may be missing.
        y : array-like of shape (n_samples,)
            Labels.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative weights. Only their ratios matter. In a table with one row
            for each set of features and label, what they are worth is learnt.
        groups : array-like of shape (n_samples,), default=None
            Labels, such as a patient's or a batch's. The model is then chosen and
            assessed for groups that it has not seen.
        offset : array-like of shape (n_samples,) or (n_samples, k), default=None
            A known part of the log-odds or, for k > 2 classes, of each one's
            linear predictor. Give it to :meth:`predict` and its kin too.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._fit(X, y, sample_weight, groups, offset)
        return self

    def _read_targets(self, y: ArrayLike) -> NDArray[Any]:
        labels = column_or_1d(y, warn=True)
        if labels.dtype == object and any(map(is_missing, labels)):
            raise ValueError("Input y contains NaN or another missing label.")
        assert_all_finite(labels, input_name="y")
        check_classification_targets(labels)
        return labels

    def _losses(self, rows: Rows, is_weighted: bool) -> tuple[Rows, list[TargetLoss]]:
        self.classes_, y = np.unique(rows.Y[:, 0], return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError(
                "A classifier needs two classes or more, but the rows that have weight "
                "hold only one class."
            )
        method = self._choose_method(y, rows.given_weights, is_weighted, self.classes_)
        self.regrets_ = method.regrets(len(self.classes_))
        self.class_offsets_ = np.zeros(len(self.classes_))
        # Probes that have misled once are not asked again.
        prober = (
            None if self._n_mismatches else Prober(y, rows.weights, len(self.classes_))
        )
        loss = TargetLoss.for_classes(method, len(self.classes_), prober)
        return replace(rows, Y=y[:, None]), [loss]

    def _conclude(
        self, rows: Rows, fit: Fit, settings: SearchSettings, task: Task
    ) -> list[Floats]:
        ((family, rater, predictions, data, held_out),) = fit.outcomes
        y, eta = rows.Y[data.rows, 0], np.array([each.eta for each in held_out])
        eta = eta if held_out else fit.model.expansion(data.X).T + data.added
        left_out = by_class(family.predictions(eta))
        fitted = by_class(predictions)
        # Decisions are for new rows, of which a model is less sure than of its own.
        if problem := rater.decision_problem(floored_log(left_out), y, data.weights):
            own = rater.decision_problem(
                floored_log(fitted), rows.Y[:, 0], rows.weights
            )
            solution = self._find_weights(
                problem,
                rater.also_on(own),
                settings,
                task,
                lambda w: {"class_offsets_": w},
            )
            self.class_offsets_ = solution.weights

        def rate(y: NDArray[Any], probabilities: Floats, weights: Floats) -> float:
            rated = self._as_rated(probabilities, self.class_offsets_)
            return rater.rate_predictions(y, rated, weights)

        self.loss_, self.cv_loss_ = (
            rate(rows.Y[:, 0], fitted, rows.weights),
            np.nan,
        )
        if held_out:
            weights = held_out[0].weights if rater.is_additive else data.weights
            self.cv_loss_ = rate(y, left_out, weights)
        if self.store_cv_predictions:
            errors = np.eye(len(self.classes_))[rows.Y[:, 0]] - fitted
            logs = floored_log(fitted), floored_log(left_out) if held_out else np.nan
            found = softmax(extend_left_out(*logs, errors, data), axis=1)
            self.cv_predictions_ = rows.scatter(found)
        return [self._as_rated(fitted, self.class_offsets_)]

    def _logits(self, X: ArrayLike, offset: Any) -> Floats:
        rows = self._read(X)
        eta = self.model_.linear_predictor(rows, self._offset(offset, rows))
        return eta if eta.shape[1] > 1 else np.c_[np.zeros(len(eta)), eta]

    def predict_proba(self, X: ArrayLike, offset: ArrayLike | None = None) -> Floats:
        """Return the probability of each class. Decisions do not change them.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            As in :meth:`fit`.
        offset : float or array-like, default=None
            As in :meth:`fit`. None is zero, with a warning if the fit had one.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Probabilities, in the order of ``classes_``.
        """
        return softmax(self._logits(X, offset), axis=1)

    def predict_proba_interval(
        self, X: ArrayLike, level: float = 0.9, offset: ArrayLike | None = None
    ) -> Floats:
        """Return confidence intervals for the true probability of each class.

        They are symmetric in each class's log-odds against the rest.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            As in :meth:`fit`.
        level : float, default=0.9
            The confidence level, in (0, 1).
        offset : float or array-like, default=None
            As in :meth:`fit`. None is zero, with a warning if the fit had one.

        Returns
        -------
        ndarray of shape (n_samples, n_classes, 2)
            The lower and the upper bound.
        """
        rows = self._read(X)
        check_real(level, "level", 0, 1, "neither")
        shift = self._offset(offset, rows)
        return self.inference_.probability_intervals(rows, level, shift)

    def decision_function(
        self, X: ArrayLike, offset: ArrayLike | None = None
    ) -> Floats:
        """Return the log-odds of the second class, or for more, log-probabilities.

        They include ``class_offsets_``, and so agree with :meth:`predict`. The
        arguments are as in :meth:`predict_proba`.
        """
        return self._decision_scores(log_softmax(self._logits(X, offset), axis=1))

    def predict(self, X: ArrayLike, offset: ArrayLike | None = None) -> NDArray[Any]:
        """Return the class of the highest :meth:`decision_function`."""
        return self._labels(log_softmax(self._logits(X, offset), axis=1))

    def score(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> float:
        """Return the accuracy. The arguments are as in :meth:`fit`."""
        labels = self.predict(X, offset)
        return float(accuracy_score(y, labels, sample_weight=sample_weight))
