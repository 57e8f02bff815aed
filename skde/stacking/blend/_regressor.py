"""The blend for regression."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin, clone
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import validate_data

from skde._base import atomic_fit
from skde._held_out import residual_bounds
from skde._progress import Task
from skde._utils import Floats, check_real, mean_curve, refuse_masks
from skde._weights import Grading, Method
from skde.losses._names import metric_on_grades
from skde.stacking.blend._base import BaseBlend, Solver
from skde.stacking.blend._bounds import learn_bounds, predict_bounds
from skde.stacking.blend._data import BlendData


class DEBlendRegressor(RegressorMixin, BaseBlend):
    """Weights over members' predictions, found by evolution.

    Use it on out-of-fold predictions that you hold already, or as the
    ``final_estimator`` of a stack. See the :doc:`guide </stacking>`.

    Parameters
    ----------
    loss : str, Loss, function or scorer, default="squared_error"
        What to minimise; see :mod:`skde.losses`. Under a metric on grades, such as
        ``"quadratic_kappa"``, the weights minimise squared error, and ``cut_points_``
        the metric.
    optimizer : str or Optimizer, default="auto"
        ``"de"``, ``"pso"``, ``"mde"``, ``"lshade"``, an instance, or ``"exact"``,
        which skips the search and leaves ``max_iter``, ``tol``, ``polish`` and
        ``random_state`` unused. ``"auto"`` is DE, or another where that does
        better; ``optimizer__*`` makes it DE.
    constraint : {"convex", "nonnegative", "ridge", "free", "auto"}, default="convex"
        Convex weights are non-negative and sum to one. The others drop the sum and
        add an intercept. ``"ridge"`` is free weights, pulled towards the convex ones
        by a penalty that cross-fitting chooses. ``"auto"`` takes the best of the
        first three, but stays convex unless that is a standard error behind, or the
        errors drift along the rows.
    shrinkage : float, "auto" or None, default=None
        How far to pull the weights towards equal, in [0, 1]. ``"auto"`` picks it
        by cross-fitting. None is 0, but under a metric on ranks it moves the weights
        halfway to those of log loss.
    max_members : int, default=None
        The most members that may have weight, over all targets. Those of least
        weight are dropped, and the rest weighed anew.
    max_iter : int, default=None
        Budget in generations. None suits it to the loss and the polish.
    tol : float, default=1e-7
        The search stops once its scores agree to this share of the best, or to a
        hundredth of that under losses other than squared error. Before a solver,
        1e-7 is enough. 0 runs all of ``max_iter``.
    polish : bool, default=True
        Finish with an exact or local solver.
    random_state : int, Generator or RandomState, default=None
        Seed of the search.
    verbose : int, default=0
        1 reports every 50th generation, and 2 every one.

    Attributes
    ----------
    coef_ : ndarray of shape (n_members,) or (n_targets, n_members)
        The weights. Members that predict the same share their weight equally.
    intercept_ : float
        Zero for convex weights, except under a quantile's pinball loss.
    grades_ : ndarray of shape (n_grades,) or None
        Under a metric on grades, the sorted values of ``y``. Several targets have a
        list.
    cut_points_ : ndarray of shape (n_grades - 1,) or None
        The weighted sums above which each next grade is predicted.
    floor_ : float or None
        Under a loss on positive values, what stands in for a prediction too low.
    floor_limits_ : ndarray of shape (n_members,) or None
        The value at or below which each member's prediction is too low.
    blends_ : list of DEBlendRegressor
        The blend of each target, if there are several.
    constraint_ : str
        The constraint used.
    alpha_ : float
        The penalty on ridge weights, in rows of evidence; otherwise zero.
    shrinkage_ : float
        The shrinkage used.
    loss_ : float
        The blend's loss on the training rows. Losses are averaged over targets.
    cv_loss_ : float
        Its loss on fresh rows, as cross-fitting estimates it; NaN if rows are too few.
    is_score_ : bool
        Whether the loss is minus a score, which ``summary`` and the plots then show.
    member_losses_ : ndarray of shape (n_members,)
        Each member's loss on those rows.
    mean_loss_ : float
        The plain mean's loss on those rows.
    loss_curve_ : ndarray of shape (``n_iter_``,)
        The search's best loss after each generation, before polish or shrinkage.
    n_iter_ : int
        Number of generations; 1 for ``optimizer="exact"``.
    n_features_in_ : int
        Number of columns seen in :meth:`fit`.
    feature_names_in_ : ndarray of shape (``n_features_in_``,)
        Their names, if ``X`` had string column names.

    Examples
    --------
    >>> from skde import DEBlendRegressor
    >>> predictions = [[0, 4, 9], [1, 5, 9], [2, 6, 9]]
    >>> DEBlendRegressor(random_state=0).fit(predictions, [1, 2, 3]).coef_
    array([0.75, 0.25, 0.  ])
    """

    @atomic_fit
    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Find the weights.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_members)
            Predictions for rows that the members were not fitted on.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            Targets. Several get a blend each, and ``X`` then has a column for each,
            member after member.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative weights.
        groups : array-like of shape (n_samples,), default=None
            Labels of rows that cross-fitting should keep together.

        Returns
        -------
        self
            The fitted estimator.
        """
        refuse_masks(X=X, y=y)
        is_wide = has_several_targets(y)
        predictions, target = validate_data(
            self, X, y, dtype=np.float64, y_numeric=True, multi_output=is_wide
        )
        target = check_array(target, ensure_2d=False, dtype=np.float64, input_name="y")
        self.blends_: list[Self] = []
        self.grades_: Any = None
        self.cut_points_: Any = None
        self._bounds: dict[str, Any] | None = {}
        fit = self._fit_each if is_wide else self._fit
        return fit(predictions, target, sample_weight, groups)

    def _choose_method(
        self, y: Floats, weights: Floats, weighted: bool, *rest: Any
    ) -> Method:
        *_, groups = rest
        if (loss := metric_on_grades(self.loss, y, groups)) is None:
            return super()._choose_method(y, weights, weighted, *rest)
        grades, places = np.unique(y, return_inverse=True)
        rows = places, weights, weighted, grades.astype(np.intp), None, groups
        return Grading.of(self._method_for(loss, *rows), grades)

    def _fit_output(self, data: BlendData, mixed: Floats, solve: Solver) -> None:
        if isinstance(method := data.method, Grading):
            self.grades_ = method.grades
            problem = method.decision_problem(mixed, data.y, data.weights)
            self.cut_points_ = solve(problem, "cut_points_")

    def _output(self, mixed: Floats) -> Floats:
        if self.cut_points_ is None:
            return mixed
        return self.grades_[self.cut_points_.searchsorted(mixed)]

    def _use_left_out(self, data: BlendData, left_out: Floats) -> None:
        if not np.isnan(left_out).any():
            self._bounds = learn_bounds(data.y, left_out, data.weights)

    def _fit_each(self, X: Floats, Y: Floats, sample_weight: Any, groups: Any) -> Self:
        if X.shape[1] % Y.shape[1]:
            raise ValueError(
                f"X must hold {Y.shape[1]} predictions for each member, one per "
                f"target, but it has {X.shape[1]} columns."
            )
        task, allowed = Task.root(self, Y.shape[1], X, Y, sample_weight), None
        parts = [
            (X[:, t :: Y.shape[1]], y, sample_weight, groups) for t, y in enumerate(Y.T)
        ]
        if self.max_members is not None:
            settings, blank = self._check_settings(), clone(self)
            targets = [blank._fit_floors(blank._data(*part)) for part in parts]
            allowed = self._choose_members(targets, settings)
        for t, part in enumerate(parts):
            self.blends_.append(blend := clone(self))
            blend._allowed, blend._weights_only = allowed, self._weights_only
            # This blend's callbacks reach it as a subtask.
            vars(blend).pop("_skl_callbacks", None)
            with task.delegate(f"target {t}", blend):
                blend.fit(*part)
        task.end()

        def each(name: str) -> Any:
            return np.array([getattr(blend, name) for blend in self.blends_])

        for name in ("coef_", "intercept_", "constraint_", "alpha_", "shrinkage_"):
            setattr(self, name, each(name))
        for name in ("loss_", "cv_loss_", "member_losses_", "mean_loss_"):
            setattr(self, name, each(name).mean(axis=0))
        if blend.cut_points_ is not None:
            self.grades_ = [blend.grades_ for blend in self.blends_]
            self.cut_points_ = [blend.cut_points_ for blend in self.blends_]
        self.n_iter_, self.is_score_ = int(each("n_iter_").max()), blend.is_score_
        self.loss_curve_ = mean_curve([blend.loss_curve_ for blend in self.blends_])
        return self

    def predict(self, X: ArrayLike) -> Floats:
        """Return ``X @ coef_ + intercept_`` or, under a metric on grades, its grade.

        Under a loss on positive values, predictions that are too low are first
        raised to a floor; see the :doc:`guide </stacking>`.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_members)
            The members' predictions.

        Returns
        -------
        ndarray of shape (n_samples,)
            The blend's predictions.
        """
        each = [b._output(b._weighted_sum(P)) for b, P in self._by_target(X)]
        return np.column_stack(each) if self.blends_ else each[0]

    def predict_interval(self, X: ArrayLike, level: float = 0.9) -> Floats:
        """Return bounds that hold a new observation with the given probability.

        They are learnt in :meth:`fit` from cross-fitted residuals. Their width follows
        the prediction, and they keep to the target's natural range.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_members)
            The members' predictions.
        level : float, default=0.9
            The probability, in (0, 1). Half of the rest lies on each side.

        Returns
        -------
        ndarray of shape (n_samples, 2) or (n_samples, n_targets, 2)
            The lower and the upper bound.
        """
        parts = self._by_target(X)
        check_real(level, "level", 0, 1, "neither")
        each = [blend._interval(columns, level) for blend, columns in parts]
        return np.stack(each, axis=1) if self.blends_ else each[0]

    def _interval(self, X: Floats, level: float) -> Floats:
        prediction = self._output(self._weighted_sum(X))
        if self._bounds is None:
            raise ValueError("This model was stored by skde 0.1.0; fit it again.")
        if "intervals" in self._bounds:
            bounds = predict_bounds(self._bounds, prediction, level)
        elif self._bounds:
            # A model stored by skde 0.2.0 holds a sample of its rows instead.
            data, left_out = self._cross_fit(*self._bounds["sample"])
            errors = data.y - left_out
            bounds = prediction[:, None] + residual_bounds(errors, data.weights, level)
        if not self._bounds or np.isnan(bounds).all():
            raise ValueError("An interval needs at least two rows, or two groups.")
        return np.maximum(bounds, -np.inf if self.floor_ is None else 0)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # Arbitrary features are not predictions, so no convex mix of them fits.
        tags.regressor_tags.poor_score = True
        return tags


def has_several_targets(y: Any) -> bool:
    return np.asarray(y).shape[1:2] > (1,)
