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
        hidden = {"name", "error", "chosen", "loss" if "score" in keys else ""}
        columns = [key for key in keys if key not in hidden]
        rows = self[:_MAX_PRINTED_EFFECTS] if "importance" in keys else self
        table = [["name", *columns]]
        for row in rows:
            cells = (_format(row[key], _FORMATS.get(key, ".4g")) for key in columns)
            table.append([" ".join(str(row["name"]).split()), *cells])
        lines = [""] * len(table)
        for key, texts in zip(table[0], zip(*table, strict=True), strict=True):
            is_text = key == "name" or isinstance(self[0][key], str)
            width, gap = max(map(len, texts)), "  " * (key != "name")
            for i, cell in enumerate(texts):
                lines[i] += gap + cell.ljust(width) if is_text else cell.rjust(13)
        lines = [line.rstrip() for line in lines]
        if len(rows) < len(self):
            lines.append(f"... and {len(self) - len(rows):,} more")
        return "\n".join(lines + [row["error"] for row in self if row.get("error")])


def _format(value: Any, spec: str) -> str:
    if isinstance(value, str):
        return value
    return "-" if np.isnan(value) else format(value, spec)
