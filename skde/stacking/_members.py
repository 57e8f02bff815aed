"""Named members as parameters of a stack."""

from abc import ABC
from collections.abc import Callable
from typing import Any, Self

from sklearn.utils import Bunch, Tags, get_tags

from skde._base import SearchEstimator


def is_dropped(estimator: Any) -> bool:
    return isinstance(estimator, str) and estimator == "drop"


def is_estimator(value: Any) -> bool:
    return hasattr(value, "fit") and not isinstance(value, type)


class NamedMembers(SearchEstimator, ABC):
    """Base that exposes ``estimators`` as parameters, as scikit-learn's stacks do."""

    estimators: list[tuple[str, Any]] | None
    _default_members: Callable[[], list[tuple[str, Any]]]

    def _pairs(self) -> list[tuple[str, Any]]:
        """Return the members, or none if they are malformed: ``fit`` reports that."""
        if self.estimators is None:
            return self._default_members()
        is_valid = isinstance(self.estimators, list | tuple) and all(
            isinstance(pair, list | tuple)
            and len(pair) == 2
            and isinstance(pair[0], str)
            for pair in self.estimators
        )
        return [(name, member) for name, member in self.estimators] if is_valid else []

    def _active_members(self) -> dict[str, Any]:
        return {name: m for name, m in self._pairs() if not is_dropped(m)}

    @property
    def named_estimators(self) -> Bunch:
        """The unfitted members, by name."""
        return Bunch(**dict(self._pairs()))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Get the parameters, including the members and theirs.

        Parameters
        ----------
        deep : bool, default=True
            Whether to include those of members and other nested objects.

        Returns
        -------
        dict
            Values by name.
        """
        params = super().get_params(deep)
        for name, member in self._pairs() if deep else ():
            params.setdefault(name, member)
            if hasattr(member, "get_params") and not isinstance(member, type):
                nested = member.get_params(deep=True).items()
                params.update((f"{name}__{key}", value) for key, value in nested)
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters, replace or drop members, or set members' parameters.

        Parameters
        ----------
        **params : dict
            Parameters, such as ``cv=3``, ``huber="drop"`` or ``knn__p=1``.

        Returns
        -------
        self
            The estimator.
        """
        self.estimators = params.pop("estimators", self.estimators)
        pairs = self._pairs()
        names = {name for name, _ in pairs} - set(self.get_params(deep=False))
        if any(key.partition("__")[0] in names for key in params):
            # A new list, so the caller's is unchanged and None becomes real members.
            self.estimators = [
                (name, params.pop(name, member) if name in names else member)
                for name, member in pairs
            ]
        return super().set_params(**params)

    def _check_members(self) -> dict[str, Any]:
        """Return the members that are not dropped."""
        # The wording is scikit-learn's, which callers may match on.
        names = [name for name, _ in self._pairs()]
        if not names:
            raise ValueError(
                "Invalid 'estimators' attribute, 'estimators' should be None or a "
                "non-empty list of (string, estimator) tuples."
            )
        if len(set(names)) < len(names):
            raise ValueError(f"Names provided are not unique: {names!r}")
        if taken := sorted(set(names) & {*self.get_params(False), "final_estimator_"}):
            raise ValueError(
                f"Estimator names conflict with constructor arguments: {taken!r}"
            )
        if nested := [name for name in names if "__" in name]:
            raise ValueError(f"Estimator names must not contain __: got {nested!r}")
        members = self._active_members()
        if not members:
            raise ValueError("All estimators are dropped. At least one must remain.")
        for name, member in members.items():
            if not is_estimator(member):
                raise ValueError(
                    f"Member {name!r} of estimators must be an estimator instance or "
                    f"'drop', got {member!r}."
                )
        return members

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        inputs = [
            get_tags(member).input_tags
            for member in self._active_members().values()
            if hasattr(member, "__sklearn_tags__") and not isinstance(member, type)
        ]
        for name in ("allow_nan", "sparse", "pairwise"):
            shared = bool(inputs) and all(getattr(tag, name) for tag in inputs)
            setattr(tags.input_tags, name, shared)
        return tags
