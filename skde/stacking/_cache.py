"""Keep members' fits in a ``joblib.Memory``."""

import pickle
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import joblib
import sklearn
from sklearn.base import clone

from skde.stacking._fitted_member import FittedMember
from skde.stacking._outputs import blame


@dataclass(frozen=True)
class Cache:
    """One member's part of a memory. Without a memory, it keeps nothing."""

    memory: Any = None
    digest: str | None = None

    def recall(
        self, key: Any, compute: Callable[[], tuple[Any, ...]]
    ) -> tuple[Any, ...]:
        if self.memory is None:
            return compute()
        cached = self.memory.cache(_pickled_result, ignore=["compute"])
        return pickle.loads(cached(joblib.hash((self.digest, key)), compute))


def make_caches(
    memory: Any, members: list[FittedMember], params: dict[str, Any], X: Any, y: Any
) -> dict[str, Cache]:
    """Return each member's cache. A worker could not hash a function of the script."""
    if memory is None:
        return {member.name: Cache() for member in members}
    data, caches = joblib.hash((X, y, sklearn.__version__)), {}
    seen: Counter[str] = Counter()
    for member in members:
        with blame(member.name, "to be cached"):
            own = clone(member.model), member.classes, params[member.name]
            try:
                digest = joblib.hash((data, own))
            except pickle.PicklingError as error:
                raise ValueError(
                    "memory needs members that can be pickled. Replace any lambda or "
                    "local function in it by a named one."
                ) from error
        # Members with equal settings and no seed are different models.
        seen[digest] += 1
        caches[member.name] = Cache(memory, f"{digest} {seen[digest]}")
    return caches


def _pickled_result(key: str, compute: Callable[[], tuple[Any, ...]]) -> bytes:
    """Give joblib bytes to cache: its own pickler is far slower on tree ensembles."""
    result = tuple(compute())
    try:
        return pickle.dumps(result)
    except pickle.PicklingError:
        # In a worker, the script's functions and classes have no name to go by.
        return pickle.dumps(
            joblib.wrap_non_picklable_objects(result, keep_wrapper=False)
        )
