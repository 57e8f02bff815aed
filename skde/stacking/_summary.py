"""The table that a stack's ``summary`` returns."""

from typing import Any, Self

import numpy as np


class Summary(list[dict[str, Any]]):
    """A list of rows that prints as a table and suits ``pandas.DataFrame``.

    Each row is a dict of ``name``, ``weight``, ``loss`` and ``fit_time`` (seconds,
    over all folds and the refit). A value that does not apply is NaN. If the loss is
    minus a score, the rows also have that ``score``, and it is printed instead.
    If a member failed, they also have ``error``, which is None for the others.
    """

    @classmethod
    def from_rows(
        cls, rows: list[tuple[Any, ...]], is_score: bool, errors: dict[str, str]
    ) -> Self:
        """Build the table from each row's name, weight, loss and seconds."""
        return cls(
            {"name": name, "weight": float(weight), "loss": float(loss)}
            | ({"score": -float(loss)} if is_score else {})
            | {"fit_time": seconds}
            | ({"error": errors.get(name)} if errors else {})
            for name, weight, loss, seconds in rows
        )

    def __repr__(self) -> str:
        metric = "score" if any("score" in row for row in self) else "loss"
        formats = {"weight": ".4f", metric: ".6g", "fit_time": ".3f"}
        width = max(len(name) for name in ["name", *(row["name"] for row in self)])
        lines = ["name".ljust(width) + "".join(key.rjust(13) for key in formats)]
        for row in self:
            cells = (
                "-" if np.isnan(row[key]) else format(row[key], spec)
                for key, spec in formats.items()
            )
            lines.append(row["name"].ljust(width) + "".join(c.rjust(13) for c in cells))
        return "\n".join(lines + [row["error"] for row in self if row.get("error")])
