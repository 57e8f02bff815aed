"""The blend for regression."""

from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import validate_data

from skde._base import atomic_fit
from skde._utils import Floats, Seed, refuse_masks
from skde.losses import LossLike
from skde.optimize import Optimizer
from skde.stacking.blend._base import BaseBlend


class DEBlendRegressor(RegressorMixin, BaseBlend):
    """Weights over members' predictions, found by evolution.

    Use it on out-of-fold predictions that you hold already, or as the
    ``final_estimator`` of a stack. See the :doc:`guide </stacking>`.

    Parameters
    ----------
    loss : str, Loss, function or scorer, default="squared_error"
        What to minimise; see :mod:`skde.losses`.
    optimizer : str or Optimizer, default="auto"
        ``"de"``, ``"pso"``, ``"mde"``, ``"lshade"``, an instance, or ``"exact"``,
        which skips the search and leaves ``max_iter``, ``tol``, ``polish`` and
        ``random_state`` unused. ``"auto"`` is DE, or another where that does
        better; ``optimizer__*`` makes it DE.
    constraint : {"convex", "nonnegative", "free", "auto"}, default="convex"
        Convex weights are non-negative and sum to one. ``"nonnegative"`` and
        ``"free"`` drop the sum and add an intercept. ``"auto"`` takes the best by
        cross-fitting, but stays convex unless that is a standard error behind, or
        the gain may be an artefact of the folds.
    shrinkage : float, "auto" or None, default=None
        How far to pull the weights towards equal, in [0, 1]. ``"auto"`` picks it
        by cross-fitting. None is 0, except under accuracy, F1 or AUC, where
        it is ``n_members / (n_members + n_samples)``.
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
    coef_ : ndarray of shape (n_members,)
        The weights. Members that predict the same share their weight equally.
    intercept_ : float
        Zero for convex weights, except under a quantile's pinball loss.
    constraint_ : str
        The constraint used.
    shrinkage_ : float
        The shrinkage used.
    loss_ : float
        The blend's loss on the training rows.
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

    def __init__(
        self,
        loss: LossLike = "squared_error",
        *,
        optimizer: str | Optimizer = "auto",
        constraint: str = "convex",
        shrinkage: float | Literal["auto"] | None = None,
        max_iter: int | None = None,
        tol: float = 1e-7,
        polish: bool = True,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.loss = loss
        self.optimizer = optimizer
        self.constraint = constraint
        self.shrinkage = shrinkage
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
        """Find the weights.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_members)
            Predictions for rows that the members were not fitted on.
        y : array-like of shape (n_samples,)
            Targets.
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
        predictions, target = validate_data(
            self, X, y, dtype=np.float64, y_numeric=True
        )
        target = check_array(target, ensure_2d=False, dtype=np.float64, input_name="y")
        return self._fit(predictions, target, sample_weight, groups)

    def _by_member(self, X: Floats) -> Floats:
        return X

    def predict(self, X: ArrayLike) -> Floats:
        """Return ``X @ coef_ + intercept_``.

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
        return self._weighted_sum(X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # Arbitrary features are not predictions, so no convex mix of them fits.
        tags.regressor_tags.poor_score = True
        return tags
