"""The portfolio itself. Its settings were chosen on the arena's design tables."""

from typing import Any

from sklearn import config_context, ensemble

from skde.chebyshev import DEChebyshevClassifier, DEChebyshevRegressor
from skde.portfolio._encoded import EncodedClassifier, EncodedRegressor
from skde.portfolio._kernel import LaplaceKernelClassifier, LaplaceKernelRegressor


def portfolio_regressors() -> list[tuple[str, Any]]:
    """Return members that make a stack as accurate as skde can, on a raw table.

    See the :doc:`guide </accuracy>`.

    Returns
    -------
    list of (str, estimator)
        New, unfitted ``"network"``, ``"deep_boosting"``, ``"shallow_boosting"``,
        ``"extra_trees"`` and ``"kernel"``.

    Examples
    --------
    >>> from skde import DEStackingRegressor, portfolio_regressors
    >>> stack = DEStackingRegressor(portfolio_regressors(), random_state=0)
    >>> list(stack.named_estimators)
    ['network', 'deep_boosting', 'shallow_boosting', 'extra_trees', 'kernel']
    """
    return _members(
        DEChebyshevRegressor,
        EncodedRegressor,
        ensemble.HistGradientBoostingRegressor,
        ensemble.ExtraTreesRegressor,
        LaplaceKernelRegressor,
    )


def portfolio_classifiers() -> list[tuple[str, Any]]:
    """Return the classifiers that match :func:`portfolio_regressors`.

    Returns
    -------
    list of (str, estimator)
        New, unfitted members of the same names.
    """
    return _members(
        DEChebyshevClassifier,
        EncodedClassifier,
        ensemble.HistGradientBoostingClassifier,
        ensemble.ExtraTreesClassifier,
        LaplaceKernelClassifier,
    )


def _members(
    network: type, encoded: type, boosting: type, trees: type, kernel: type
) -> list[tuple[str, Any]]:
    shared = {"early_stopping": True, "n_iter_no_change": 20, "random_state": 0}
    shared |= {"max_iter": 1000, "l2_regularization": 10}
    deep = boosting(
        learning_rate=0.06,
        max_depth=6,
        max_leaf_nodes=20,
        min_samples_leaf=5,
        max_features=0.2,
        **shared,
    )
    shallow = boosting(max_depth=4, min_samples_leaf=10, max_features=0.5, **shared)
    # A limit on the leaves bounds the size of the stored model.
    forest = trees(40, max_features=0.5, max_leaf_nodes=1500, random_state=0)
    readable = network(store_cv_predictions=True, random_state=0)
    with config_context(enable_metadata_routing=True):
        readable.set_fit_request(sample_weight=True)
    return [
        ("network", readable),
        ("deep_boosting", encoded(deep, max_categories=2, max_paired=8)),
        ("shallow_boosting", encoded(shallow)),
        ("extra_trees", encoded(forest, max_samples=50_000)),
        ("kernel", encoded(kernel(), max_samples=8000)),
    ]
