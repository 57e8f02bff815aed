"""The stack for regression."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import RegressorMixin, is_regressor
from sklearn.linear_model import RidgeCV
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.metaestimators import available_if

from skde._utils import Floats
from skde.stacking._defaults import default_regressors
from skde.stacking._stack import BaseStack, top_layer_has
from skde.stacking.blend import DEBlendRegressor, has_several_targets


class DEStackingRegressor(RegressorMixin, BaseStack):
    """A stack of regressors with blending weights found by evolution.

    It replaces :class:`sklearn.ensemble.StackingRegressor`. Members predict rows
    that they were not fitted on, and a :class:`DEBlendRegressor` weights those
    predictions to minimise ``loss``. See the :doc:`guide </stacking>`.

    Parameters
    ----------
    estimators : list of (str, estimator), default=None
        The members; None means :func:`default_regressors`, and
        :func:`portfolio_regressors` gives the most accurate. ``"drop"`` in place of an
        estimator leaves it out.
    final_estimator : regressor, default=None
        A top layer in place of the blend. ``loss``, ``constraint`` and
        ``shrinkage`` must then keep their defaults, and the search settings are
        unused.
    cv : int, splitter, iterable or "prefit", default=None
        How to hold rows out; None means 5 unshuffled folds. Any splitter works,
        including ``TimeSeriesSplit``, ``ShuffleSplit``, ``RepeatedKFold`` and
        ``GroupKFold``. ``"prefit"`` takes the members as they are, and learns the
        top layer on the rows given.
    n_jobs : int, default=None
        Number of fits to run at once, over all members, folds and refits.
    passthrough : bool, default=False
        Give the top layer ``X`` as well. No blend is defined then, so the default
        top layer becomes scikit-learn's, with a warning.
    loss, optimizer, constraint, shrinkage
        As in :class:`DEBlendRegressor`.
    refit : bool, default=True
        Refit each member on all rows. If False, predict with the mean of its fold
        models, a :class:`FoldAverage`.
    early_stopping : bool, default=False
        Give each fold's held-out rows to the members whose ``fit`` takes ``X_val`` or
        ``eval_set``. Those members then predict by the mean of their fold models.
    memory : str or joblib.Memory, default=None
        Cache for members' fits, so that a search over the top layer repeats none.
    on_error : {"raise", "drop"}, default="raise"
        Whether a member that fails stops the fit, or is left out with a warning.
    max_members : int, default=None
        The most members that get weight. The rest are dropped, and never refitted.
    max_iter, tol, polish
        As in :class:`DEBlendRegressor`.
    random_state : int, Generator or RandomState, default=None
        Seed of the search, and of a splitter that has none. Members keep their own.
    verbose : int, default=0
        1 reports each member's folds and every 50th generation, and 2 every one.

    Attributes
    ----------
    members_ : list of FittedMember
        The members, without the dropped ones.
    dropped_ : list of FittedMember
        Those that ``on_error`` or ``max_members`` left out, without their models.
    estimators_ : list of estimators
        Their fitted models.
    named_estimators_ : Bunch
        The same by name, with ``"drop"`` for the dropped ones.
    final_estimator_ : estimator
        The fitted top layer.
    stack_method_ : list of str
        The method called on each of ``estimators_``.
    weights_ : ndarray of shape (n_members,) or (n_targets, n_members)
        The blend's weight for each of ``estimators_``. This and the next three
        exist only if the top layer is a blend.
    intercept_ : float
        The blend's intercept.
    loss_ : float
        The blend's loss on ``oof_predictions_``.
    loss_curve_ : ndarray of shape (``n_iter_``,)
        The search's best loss after each generation.
    n_iter_ : int
        Number of generations; 1 if there was no search.
    oof_predictions_ : ndarray of shape (n_held_out, n_columns)
        The members' held-out predictions, laid out as by :meth:`transform`.
    oof_indices_ : ndarray of shape (n_held_out,)
        Their rows of ``X``, in order. A row appears each time it was held out.
    weighted_members_ : list of FittedMember
        The members that a prediction depends on.
    top_classes_ : ndarray or None
        The classes as a top layer other than a blend knows them.
    fit_times_ : ndarray of shape (n_members,)
        Seconds spent fitting each member.
    feature_names_in_ : ndarray of shape (``n_features_in_``,)
        The column names of ``X``, if a member recorded them.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import LinearRegression
    >>> from sklearn.neighbors import KNeighborsRegressor
    >>> from skde import DEStackingRegressor
    >>> members = [("linear", LinearRegression()), ("knn", KNeighborsRegressor(10))]
    >>> stack = DEStackingRegressor(members, loss="absolute_error", random_state=0)
    >>> stack.fit(*load_diabetes(return_X_y=True)).weights_.round(1)
    array([0.6, 0.4])
    """

    _blend_class = DEBlendRegressor
    _default_members = staticmethod(default_regressors)

    @property
    def cut_points_(self) -> Any:
        """Under a metric on grades, the blend's values between each and the next."""
        return self.final_estimator_.cut_points_

    def _check_target(self, y: Any) -> tuple[NDArray[Any], None]:
        target = np.asarray(y) if has_several_targets(y) else column_or_1d(y, warn=True)
        if target.dtype.kind not in "fiu":
            target = target.astype(np.float64)
        return check_array(target, ensure_2d=False, input_name="y"), None

    def _method(self, name: str, member: Any) -> str:
        if not is_regressor(member):
            raise ValueError(
                f"The estimator {type(member).__name__} should be a regressor, to "
                f"serve as member {name!r}."
            )
        return "predict"

    def _fallback_top_layer(self) -> RidgeCV:
        return RidgeCV()

    @available_if(top_layer_has("predict"))
    def predict(self, X: Any, **predict_params: Any) -> Any:
        """Predict, without running the members of weight zero.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix with n_samples rows
            Passed to the members as it is.
        **predict_params : dict
            Passed to the final estimator's ``predict``.

        Returns
        -------
        ndarray of shape (n_samples,)
            The predictions.
        """
        return self._predict(X, predict_params)

    @available_if(top_layer_has("predict_interval"))
    def predict_interval(self, X: Any, level: float = 0.9) -> Floats:
        """Return bounds that hold a new observation with the given probability.

        A blend learns them from its cross-fitted residuals.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix with n_samples rows
            Passed to the members as it is.
        level : float, default=0.9
            The probability, in (0, 1). Half of the rest lies on each side.

        Returns
        -------
        ndarray of shape (n_samples, 2) or (n_samples, n_targets, 2)
            The lower and the upper bound.
        """
        features = self._features(X, skip_unweighted=True)
        return self.final_estimator_.predict_interval(features, level)
