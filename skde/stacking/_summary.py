"""The table that a stack's ``summary`` returns."""

from typing import Any, Self

import numpy as np


class Summary(list[dict[str, Any]]):
    """A list of rows that prints as a table and suits ``pandas.DataFrame``.

    Each row is a dict of ``name``, ``weight``, ``loss`` and ``fit_time`` (seconds,
    over all folds and the refit). A value that does not apply is NaN.
    """

    @classmethod
    def from_columns(cls, **columns: list[Any]) -> Self:
        """Build the table from a list of values for each key."""
        rows = zip(*columns.values(), strict=True)
        return cls(dict(zip(columns, row, strict=True)) for row in rows)

    def __repr__(self) -> str:
        formats = {"weight": ".4f", "loss": ".6g", "fit_time": ".3f"}
        width = max(len(name) for name in ["name", *(row["name"] for row in self)])
        lines = ["name".ljust(width) + "".join(key.rjust(13) for key in formats)]
        for row in self:
            cells = (
                "-" if np.isnan(row[key]) else format(row[key], spec)
                for key, spec in formats.items()
            )
            lines.append(row["name"].ljust(width) + "".join(c.rjust(13) for c in cells))
        return "\n".join(lines)
