"""The format of stored models, and the way from older ones to it.

Every stored object carries its format's number, except those of format 1, which predate
it. To change what one stores, raise ``FORMAT`` and add a step from the last release.
"""

from typing import Any

from skde._migrations import _from_1, _from_7
from skde._migrations._record import Record, State

FORMAT = 8
#: The step that leads from each released format to the next.
_STEPS = {1: _from_1.upgrade, 7: _from_7.upgrade}
_CLASSES: dict[str, Any] = {}


def _migrate(kind: type, state: State) -> State:
    state = dict(state)
    found = state.pop("_skde_format", 1)
    if found == FORMAT:
        return state
    if found not in _STEPS:
        cause = "that was never released. Fit it again"
        if found > FORMAT:
            cause = f"newer than this one, which reads up to {FORMAT}. Upgrade skde"
        raise ValueError(
            f"This {kind.__name__} was stored in format {found}, by a skde {cause}."
        )
    names = {base.__name__ for base in kind.__mro__}
    for version, step in _STEPS.items():
        if version >= found:
            step(names, state)
    return {name: _build(value) for name, value in state.items()}


def _build(value: Any) -> Any:
    """Turn the records that a step left into objects, as unpickling would."""
    if isinstance(value, list) and value and isinstance(value[0], Record):
        return list(map(_build, value))
    if not isinstance(value, Record):
        return value
    built = object.__new__(_CLASSES[value.kind])
    state = {name: _build(each) for name, each in value.state.items()}
    built.__setstate__(state | {"_skde_format": value.format})
    return built


def version_pickles(kind: Any) -> None:
    """Make a class's objects record their format, and migrate as they load."""
    store = kind.__getstate__
    load: Any = getattr(
        kind, "__setstate__", lambda self, new: self.__dict__.update(new)
    )

    def __getstate__(self: Any) -> State:
        return store(self) | {"_skde_format": FORMAT}

    def __setstate__(self: Any, state: State) -> None:
        load(self, _migrate(type(self), state))

    kind.__getstate__, kind.__setstate__ = __getstate__, __setstate__
    _CLASSES[kind.__name__] = kind
