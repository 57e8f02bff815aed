"""Make many members from a grid of settings."""

from collections.abc import Iterable, Mapping
from typing import Any

from sklearn.base import clone
from sklearn.model_selection import ParameterGrid


def members_from_grid(
    name: str, estimator: Any, grid: Mapping[str, Any] | Iterable[Mapping[str, Any]]
) -> list[tuple[str, Any]]:
    """Return a member for each setting, to blend where a grid search would pick one.

    Parameters
    ----------
    name : str
        The members are named ``<name>_0``, ``<name>_1`` and so on.
    estimator : estimator
        The model to copy.
    grid : dict or list of dict
        A dict lists each parameter's values, and every combination is made. A list
        holds the settings themselves, as a search's ``cv_results_["params"]`` does.

    Returns
    -------
    list of (str, estimator)
        Unfitted members, for a stack's ``estimators``.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> from skde import members_from_grid
    >>> members_from_grid("ridge", Ridge(), {"alpha": [0.1, 10]})
    [('ridge_0', Ridge(alpha=0.1)), ('ridge_1', Ridge(alpha=10))]
    """
    settings = ParameterGrid(grid) if isinstance(grid, Mapping) else grid
    return [
        (f"{name}_{i}", clone(estimator).set_params(**clone(dict(setting), safe=False)))
        for i, setting in enumerate(settings)
    ]
