"""The table that an estimator's ``summary`` returns."""

from typing import Any

import numpy as np

_FORMATS = {"weight": ".4f", "importance": ".3f", "fit_time": ".3f"}
_FORMATS |= {"loss": ".6g", "score": ".6g"}
#: A table of effects is sorted, and prints only its head.
_MAX_PRINTED_EFFECTS = 20


class Summary(list[dict[str, Any]]):
    """A list of dicts that prints as a table and suits ``pandas.DataFrame``.

    Each has a ``name``. The ``summary`` method that returns it describes the rest.
    """

    def __repr__(self) -> str:
        keys = dict.fromkeys(key for row in self for key in row)
        hidden = {"name", "error", "loss" if "score" in keys else ""}
        columns = [key for key in keys if key not in hidden]
        rows = self[:_MAX_PRINTED_EFFECTS] if "importance" in keys else self
        names = [" ".join(str(row["name"]).split()) for row in rows]
        width = max(map(len, ["name", *names]))
        lines = ["name".ljust(width) + "".join(key.rjust(13) for key in columns)]
        for name, row in zip(names, rows, strict=True):
            cells = (_format(row[key], _FORMATS.get(key, ".4g")) for key in columns)
            lines.append(name.ljust(width) + "".join(c.rjust(13) for c in cells))
        if len(rows) < len(self):
            lines.append(f"... and {len(self) - len(rows):,} more")
        return "\n".join(lines + [row["error"] for row in self if row.get("error")])


def _format(value: float, spec: str) -> str:
    return "-" if np.isnan(value) else format(value, spec)
