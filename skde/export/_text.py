"""Read text in ONNX, which can neither fold its case nor cut it by position."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np

from skde._utils import blocks
from skde.chebyshev.model._cells import SPACES, Levels, case_folds
from skde.export._graph import ML, Tensor

_SPACES, _NO_SPACE = f"[{SPACES}]*", f"[^{SPACES}]"
#: The first opset with regular expressions, whose size runtimes limit.
_TEXT_OPSET, _LEVELS_AT_ONCE = 20, 32


def table_at(values: Any, places: Tensor) -> Tensor:
    return places.graph.node("Gather", values, places.cast(np.int64))


class Text:
    """The distinct values of a column of text, which regular expressions read."""

    def __init__(self, column: Tensor) -> None:
        graph = column.graph
        if graph.opset < _TEXT_OPSET:
            raise ValueError(
                f"Text needs opset {_TEXT_OPSET} or later, got {graph.opset}. "
                "skde.export.to_onnx uses one."
            )
        self.values, _, self.rows = graph.node_outputs(
            "Unique", column.take(0), outputs=[None] * 3
        )

    def by_row(self, values: Tensor) -> Tensor:
        """Return shape (1, n_rows), given something for each distinct value."""
        first_axis = values.graph.constant(np.zeros(1, np.int64))
        return values.apply("Gather", self.rows).apply("Unsqueeze", first_axis)

    def _matches(self, before: str, options: Iterable[str], after: str) -> Tensor:
        pattern = f"(?s){before}(?:{'|'.join(options)}){after}"
        return self.values.apply("RegexFullMatch", pattern=pattern)

    def _number(self, options: dict[int, str], before: str, after: str) -> Tensor:
        """Return the number of the option that matches, or zero, a bit at a time."""
        bits = [
            self._matches(before, own, after).doubles() * 2**bit
            for bit in range(max(options).bit_length())
            if (own := [option for i, option in options.items() if i >> bit & 1])
        ]
        return sum(bits[1:], bits[0])

    def fits(self, patterns: list[str]) -> Tensor:
        wildcards = str.maketrans({"*": ".*", "?": ".", ".": r"\."})
        return self._matches(
            _SPACES, (p.translate(wildcards) for p in patterns), _SPACES
        )

    def digits(self, places: range) -> Tensor:
        digits = {digit: str(digit) for digit in range(10)}
        number: Any = 0
        for place in places:
            skipped = max(place, ~place)
            end = [_SPACES] + [_NO_SPACE, "." * (skipped - 1)] * (skipped > 0)
            ends = ("".join(end), ".*") if place >= 0 else (".*", "".join(end[::-1]))
            number = 10 * number + self._number(digits, *ends)
        return number

    def match(self, levels: Levels) -> Tensor:
        if "" in levels.exact and not np.isnan(levels.missing):
            raise ValueError(
                f"Column {levels.name!r} had both empty and missing text in training, "
                "which ONNX cannot tell apart. Replace one by the other, or by a word, "
                "and fit the model again."
            )
        codes, exact = levels.folded, {"": levels.missing} | levels.exact
        options = {key: _any_case(key) for key in codes}
        # In a run such as sss, only the level itself shows where its ß stands.
        for text in map(str.strip, levels.exact):
            if len(text) < len(key := text.casefold()):
                options[key] += f"|{re.escape(text)}"
        index: Any = {"keys_strings": [*exact], "values_int64s": [*range(len(exact))]}
        places = self.values.apply("LabelEncoder", domain=ML, **index).doubles()
        loose, numbered = 0 * places, list(enumerate(options.values(), 1))
        for part in blocks(len(numbered), _LEVELS_AT_ONCE):
            loose += self._number(dict(numbered[part]), f"(?i){_SPACES}", _SPACES)
        others = table_at([levels.unseen, *codes.values()], loose)
        return (places < 0).where(others, table_at([*exact.values()], places))


def _any_case(folded: str) -> str:
    """Let a letter such as ß stand for its fold of several, as (?i) does not."""
    letters = _long_folds()
    pattern = "|".join(sorted(letters, key=len, reverse=True))
    return re.sub(pattern, lambda m: f"(?:{m[0]}|[{letters[m[0]]}])", re.escape(folded))


@cache
def _long_folds() -> dict[str, str]:
    letters: dict[str, str] = defaultdict(str)
    for letter, fold in case_folds().items():
        if len(fold) > 1:
            letters[fold] += letter
    return letters
