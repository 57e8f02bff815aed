"""Print expressions as a SELECT that both SQLite and DuckDB run."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np

from skde.chebyshev.model._cells import SPACES, Levels, case_folds
from skde.chebyshev.model._expression import Node, Value, in_order, only_nodes

#: SQLite's parser gives up at about twice this nesting, and at 1,000 terms in a row.
_MAX_NESTING, _TERMS_IN_A_ROW = 8, 40
#: Without it SQLite would copy each step's expressions into every use in the next.
_FENCE = f"LIMIT {2**62 - 1} OFFSET 0"
_TEMPLATES = {
    "absolute": "abs({})",
    "add": "({} + {})",
    "arcsinh": "asinh({})",
    "cos": "cos({})",
    "divide": "({} / {})",
    "equal": "({} = {})",
    "exp": "exp({})",
    "floor": "floor({})",
    "less": "({} < {})",
    "less_equal": "({} <= {})",
    "maximum": "CASE WHEN {0} < {1} THEN {1} ELSE {0} END",
    "minimum": "CASE WHEN {0} > {1} THEN {1} ELSE {0} END",
    "multiply": "({} * {})",
    "sin": "sin({})",
    "subtract": "({} - {})",
    "where": "CASE WHEN {} THEN {} ELSE {} END",
}
#: These repeat their arguments.
_REPEATING = {"fits", "interp", "lookup", "match", "maximum", "minimum", "step"}


def quoted(text: str, mark: str = '"') -> str:
    if "\0" in text or not (text or mark == "'"):
        raise ValueError(f"SQL has no NUL character and no empty name, got {text!r}.")
    return mark + text.replace(mark, 2 * mark) + mark


def _string(text: str) -> str:
    return quoted(text, "'")


def _number(value: float, is_compared: bool = False) -> str:
    """With an exponent, so that it is neither an integer nor a DECIMAL."""
    if not np.isfinite(value):
        return "NULL" if np.isnan(value) else "1e999" if value > 0 else "-1e999"
    value = float(value)
    numerator, denominator = value.as_integer_ratio()
    if is_compared and denominator > 2**10:
        # SQLite may misread a decimal's last bit.
        return f"({numerator} * power(2e0, {1 - denominator.bit_length()}))"
    return repr(value).removesuffix(".0") + "e0" * ("e" not in repr(value))


@dataclass(frozen=True)
class Part:
    """An expression, the first step that can hold it, and the columns that it reads."""

    text: str
    step: int = 0
    needs: frozenset[str] = frozenset()
    nesting: int = 0

    def __str__(self) -> str:
        return self.text


class Select:
    """A chain of steps, each of which adds columns to those of the one before."""

    def __init__(self) -> None:
        self.steps: list[dict[str, Part]] = [{}]
        self._names = (f"v{i}" for i in count())

    def store(self, part: Part) -> Part:
        """Return a column that holds this expression."""
        name = next(self._names)
        self.steps += [{} for _ in range(len(self.steps), part.step + 1)]
        self.steps[part.step][name] = part
        return Part(name, part.step + 1, frozenset([name]))

    def _stored(self, part: Part) -> Part:
        return self.store(part) if part.nesting else part

    def _join(self, text: str, *parts: Part) -> Part:
        """Return the expression ``text``, which holds these parts."""
        needs = frozenset[str]().union(*(part.needs for part in parts))
        nesting = 1 + max(part.nesting for part in parts)
        part = Part(text, max(part.step for part in parts), needs, nesting)
        return self.store(part) if part.nesting >= _MAX_NESTING else part

    def print(self, values: Sequence[Value], cells: dict[int, Part]) -> list[Part]:
        """Return expressions for these values, given those of the cells by index."""
        nodes, parts = in_order(values), dict[Node, Part]()
        uses = Counter(only_nodes(values))
        for node in nodes:
            uses.update(only_nodes(node.args) * (1 + (node.op in _REPEATING)))

        def show(value: Value, is_compared: bool = False) -> Part:
            is_node = isinstance(value, Node)
            return parts[value] if is_node else Part(_number(value, is_compared))

        for node in nodes:
            args = [show(arg, node.op in ("equal", "less")) for arg in node.args]
            part = self._print(node, *args) if args else cells[node.data]
            parts[node] = self._stored(part) if uses[node] > 1 else part
        return [show(value) for value in values]

    def _print(self, node: Node, x: Part, *others: Part) -> Part:
        match node.op, node.data:
            case "sum", (constant, weights):
                pairs = zip(weights, [x, *others], strict=True)
                terms = [f"{_number(w)} * {part}" for w, part in pairs if w]
                text = _sum([_number(constant), *terms])
            case "lookup", (keys, values, default):
                cases = [(_number(k, True), _number(v)) for k, v in np.c_[keys, values]]
                text = _case(cases, _number(default), f" {x}")
            case "step", (edges, values):
                text = _pieces(x, edges, [_number(value) for value in values])
            case "interp", (knots, images, slopes):
                rows = np.c_[knots[:-1], slopes, images[:-1]]
                lines = [
                    "({} - {}) * {} + {}".format(x, *map(_number, r)) for r in rows
                ]
                text = _pieces(x, knots[1:-1], lines)
            case "match", levels:
                return self._match(x, levels)
            case "fits", patterns:
                text = f"({' OR '.join(f'{x} GLOB {_string(p)}' for p in patterns)})"
            case "digits", places:
                # It stays within its CASE, since DuckDB fails on what is no number.
                start = places[0] + (places[0] >= 0)
                text = f"CAST(substr({x}, {start}, {len(places)}) AS DOUBLE)"
            case _:
                text = _TEMPLATES[node.op].format(x, *others)
        return self._join(text, x, *others)

    def _match(self, x: Part, levels: Levels) -> Part:
        folded, key = levels.folded, trimmed(x.text)
        letters, folds = "\0".join(folded), case_folds()
        # DuckDB lowers it to a plain i.
        key = f"replace({key}, 'İ', {_string(folds['İ'])})" if "i" in letters else key
        lower = self._join(f"lower({key})", x)
        # SQLite lowers only ASCII, and neither database folds ß to ss.
        for c, fold in folds.items():
            if not c.isascii() and fold in letters:
                lower = self._join(f"replace({lower}, '{c}', '{fold}')", lower)
        lower = self._stored(lower)
        cases = [(_string(text), _number(code)) for text, code in folded.items()]
        others = [(f"{x} IS NULL", _number(levels.missing))] + [
            (f"{x} = {_string(text)}", _number(code))
            for text, code in levels.exact.items()
            if code != folded[text.strip().casefold()]
        ]
        rest = _case(cases, _number(levels.unseen), f" {lower}")
        return self._join(_case(others, rest), x, lower)

    def columns(self, outputs: Iterable[Part]) -> list[list[str]]:
        """Return what each step selects, so that the last holds what these read."""
        needed, selected = {name for part in outputs for name in part.needs}, []
        for step in reversed(self.steps):
            names = sorted(needed, key=lambda name: int(name[1:]))
            own = {name: step[name] for name in names if name in step}
            selected.append([f"{own[n]} AS {n}" if n in own else n for n in names])
            needed = needed.difference(own).union(*(p.needs for p in own.values()))
        return selected[::-1]

    def text(self, table: Sequence[str], outputs: list[tuple[str, Part]]) -> str:
        # No step may have the table's name.
        stem = "part" if table[-1].lower().startswith("step") else "step"
        # Asked for fewer columns, SQLite might take the rows in an index's order.
        steps = [f"{stem}0 AS (SELECT * FROM {'.'.join(map(quoted, table))} {_FENCE})"]
        for i, columns in enumerate(self.columns(part for _, part in outputs)):
            listed = ",".join(("\n  " if " " in c else " ") + c for c in columns or "0")
            source = f"FROM {stem}{i} AS t {_FENCE}"
            steps.append(f"{stem}{i + 1} AS (SELECT{listed}\n{source})")
        source = f"{stem}{len(steps) - 1}"
        listed = ",\n  ".join(f"{part} AS {quoted(name)}" for name, part in outputs)
        return "WITH " + ",\n".join(steps) + f"\nSELECT\n  {listed}\nFROM {source}"


def trimmed(text: str) -> str:
    return f"trim({text}, {_string(SPACES)})"


def _sum(terms: list[str]) -> str:
    starts = range(0, len(terms), _TERMS_IN_A_ROW)
    rows = ["(" + "\n    + ".join(terms[i : i + _TERMS_IN_A_ROW]) + ")" for i in starts]
    return _sum(rows) if len(rows) > 1 else rows[0]


def _case(cases: Iterable[tuple[str, str]], default: str, subject: str = "") -> str:
    listed = "".join(f" WHEN {key} THEN {value}" for key, value in cases)
    return f"CASE{subject}{listed} ELSE {default} END" if listed else default


def _pieces(x: Part, edges: Iterable[float], pieces: list[str]) -> str:
    conditions = (f"{x} < {_number(edge)}" for edge in edges)
    return _case(zip(conditions, pieces, strict=False), pieces[-1])
