"""What the steps work on. They call none of the package's code, which may change."""

from typing import Any, NamedTuple

State = dict[str, Any]


class Record(NamedTuple):
    """An object that a step asks for: its class's name, and its stored form."""

    kind: str
    format: int
    state: State
