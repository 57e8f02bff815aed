"""Make many members from a grid of settings, and keep the few that a blend needs."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid

from skde._utils import Floats
from skde.stacking._fitted_member import FittedMember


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


def prune(
    members: list[FittedMember],
    most: int,
    weigh: Callable[[list[FittedMember]], Floats],
) -> list[FittedMember]:
    """Drop the members of least weight, and weigh the rest anew, until few remain."""
    while True:
        sizes = np.abs(np.atleast_2d(weigh(members))).sum(axis=0)
        n_used = int(np.count_nonzero(sizes)) or 1
        # Half of the excess at a time, since near twins each hold half of their due.
        n_kept = n_used if n_used <= most else (n_used + most) // 2
        kept = np.sort(np.argsort(-sizes, kind="stable")[:n_kept])
        members = [members[i] for i in kept]
        if n_kept <= most:
            return members
