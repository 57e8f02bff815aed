"""The table that an estimator's ``summary`` returns."""

from collections.abc import Iterable
from html import escape
from numbers import Real
from typing import Any

import numpy as np

_FORMATS = {"weight": ".4f", "importance": ".3f", "fit_time": ".3f", "share": ".3f"}
_FORMATS |= {"loss": ".6g", "score": ".6g", "value": ".10g"}
#: A table of effects is sorted, and shows only its head.
_MAX_SHOWN = {"importance": 20, "estimate": 500}


class Summary(list[dict[str, Any]]):
    """A list of dicts that shows as a table, and suits ``pandas.DataFrame``.

    The method that returns it describes the keys.

    Parameters
    ----------
    rows : iterable of dict, default=()
        The rows.
    caption : str, default=""
        What to show below them.
    """

    caption = ""

    def __init__(self, rows: Iterable[dict[str, Any]] = (), caption: str = "") -> None:
        super().__init__(rows)
        self.caption = caption

    def _cells(self) -> tuple[list[list[str]], list[bool], list[str]]:
        """Return the texts with their heading, which columns are text, and notes."""
        keys = dict.fromkeys(key for row in self for key in row) or {"name": None}
        hidden = {"error", "chosen", "loss" if "score" in keys else ""}
        columns = [key for key in keys if key not in hidden]
        rows = self[: next((n for key, n in _MAX_SHOWN.items() if key in keys), None)]
        table = [
            [_format(row[key], _FORMATS.get(key, ".4g")) for key in columns]
            for row in rows
        ]
        is_text = [not all(isinstance(r[key], Real) for r in rows) for key in columns]
        notes = [f"... and {len(self) - len(rows):,} more"] * (len(rows) < len(self))
        notes += filter(None, [*(row.get("error") for row in self), self.caption])
        return [columns, *table], is_text, notes

    def __repr__(self) -> str:
        table, is_text, notes = self._cells()
        lines = [""] * len(table)
        for j, texts in enumerate(zip(*table, strict=True)):
            width, gap = max(map(len, texts)), "  " * (j > 0)
            for i, cell in enumerate(texts):
                is_left = is_text[j] or not j
                lines[i] += gap + cell.ljust(width) if is_left else cell.rjust(13)
        return "\n".join([line.rstrip() for line in lines] + notes)

    def _repr_html_(self) -> str:
        table, is_text, notes = self._cells()
        sides = ["left" if flag else "right" for flag in is_text]
        rows = [
            "".join(
                f'<{tag} style="text-align: {side}">{escape(cell)}</{tag}>'
                for cell, side in zip(cells, sides, strict=True)
            )
            for cells, tag in zip(table, ["th"] + ["td"] * len(self), strict=False)
        ]
        body = "".join(f"<tr>{row}</tr>\n" for row in rows[1:])
        below = "".join(f"<p>{escape(note)}</p>" for note in notes)
        # These classes keep a notebook from reading dollar signs as mathematics.
        return (
            '<div class="tex2jax_ignore mathjax_ignore"><table class="dataframe">\n'
            f"<thead><tr>{rows[0]}</tr></thead>\n<tbody>\n{body}</tbody></table>"
            f"{below}</div>"
        )


def _format(value: Any, spec: str) -> str:
    if isinstance(value, tuple):
        return " & ".join(_format(each, spec) for each in value)
    if isinstance(value, Real) and not isinstance(value, bool):
        return "-" if np.isnan(float(value)) else format(value, spec)
    return "missing" if value is None else " ".join(str(value).split())
