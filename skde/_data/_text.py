"""Recognise ISO 8601 dates in text, and text that may not be meant as levels."""

import re
import warnings
from datetime import datetime

import numpy as np

from skde._data._columns import Column
from skde._utils import Ints

_MONTH = (
    "(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?"
    "|sept?(ember)?|oct(ober)?|nov(ember)?|dec(ember)?)"
)
_TIME = re.compile(
    r"""
    ( (\d\d?|\d{4}) [-/.] \d\d? [-/.] \d{1,4}     # 06/30/2024
    | \d{4} [-/] \d\d | \d\d? / \d{4}             # 2024-06
    ) ([t\ ,_].*)?
    | \d{8} t \d{4}.* | \d{4} [年년] .*
    | (\w+\W+)? (\d\d? \w* \W* MONTH \W* \d+ | MONTH \W+ \d+) (\W.*)?
    | (-?\d+ \ days? \W+)? \d\d? : \d\d .*        # 14:05, and durations
    """.replace("MONTH", _MONTH),
    re.VERBOSE,
)
_WHOLE = re.compile(r"\d+")
#: Either a point or a comma may mark the decimals.
_NUMBER = (
    r"[-+\u2212]?((\d{1,3}([,'\s]\d\d\d?)+|\d+)(\.\d*)?"
    r"|(\d{1,3}([.'\s]\d{3})+|\d+)(,\d+)?|[.,]\d+)(e[-+]?\d+)?"
)
_CURRENCY = r"([a-z]{0,2}[$¢-¥₠-₿]|usd|eur|gbp|jpy|chf|cad|aud|cny|inr|rs\.?)"
_AMOUNT = re.compile(
    rf"[-+(<>≤≥~]?\s*({_CURRENCY}\s*{_NUMBER}\s*(k|m|bn?)?"
    rf"|{_NUMBER}\s*(%|{_CURRENCY})?)\)?"
)
#: It leaves out labels such as "12a" and "12th".
_WITH_UNIT = re.compile(
    rf"(?!\d+([a-f]+\d?|st|nd|rd|th)$){_NUMBER}\s*[a-z°µ/]{{1,8}}( [a-z]+)?[23²³]?"
    r"|[a-z]{3} \d+[.,]\d+"
)
#: Whole numbers and numbers with units make good levels, up to so many.
_FEW_LEVELS = 20
#: A column is lost as levels if this share of its rows hold a value that comes once.
_LOST = 0.8


def parse_dates(
    column: Column, most_others: float = np.inf
) -> tuple[Column, list[str]]:
    """Return the ISO 8601 dates in text, and what else is not blank, up to so many."""
    dates, others = np.full(len(column.values), None), []
    for i, value in enumerate(column.values):
        if text := "" if value is None else str(value).strip():
            try:
                # Without dashes it may be a code.
                dates[i] = datetime.fromisoformat(text * ("-" in text))
            except ValueError:
                others.append(text)
                if len(others) >= most_others:
                    break
    kind = "date" if any(dates) else "empty"
    return column._replace(kind=kind, values=dates), others


def read_dates(column: Column) -> Column:
    """Read text where dates were. Among dates, a mere word stands for a missing one."""
    dates, others = parse_dates(column)
    for text in others:
        if dates.kind == "empty" or any(map(str.isdigit, text)):
            raise ValueError(
                f"Column {column.name!r} holds text, such as {text!r}, but the model "
                "was fitted on dates there. As text, they must follow ISO 8601."
            )
    if others:
        warnings.warn(
            f"Column {column.name!r} holds words among its dates, such as "
            f"{others[0]!r}. They are read as missing.",
            stacklevel=2,
        )
    return dates


def check_ambiguity(column: Column, counts: Ints) -> None:
    """Warn of text that looks like measurements or dates; refuse it if it is lost."""
    seen = [
        (text, count)
        for value, count in zip(column.values, counts.tolist(), strict=True)
        if count and value is not None and (text := str(value).strip())
    ]
    texts = [text for text, _ in seen[:: len(seen) // 1000 + 1]]
    patterns = [_TIME, _AMOUNT] + [_WITH_UNIT] * (len(seen) > _FEW_LEVELS)
    alike = [t for t in texts if any(p.fullmatch(t.lower()) for p in patterns)]
    if 2 * len(alike) <= len(texts):
        return
    # A column that is almost empty has little to lose.
    least = min(_FEW_LEVELS, counts.sum() / 2)
    is_lost = sum(n == 1 for _, n in seen) > max(_LOST * sum(n for _, n in seen), least)
    # Whole numbers are usually codes or names, unless a word stands for missing ones.
    measured = [text for text in alike if not _WHOLE.fullmatch(text)]
    has_words = len(alike) < len(texts) and len(seen) > _FEW_LEVELS
    if not (measured or has_words or is_lost):
        return
    fate = "hardly repeats, so as levels it is lost" if is_lost else "is read as levels"
    message = (
        f"Column {column.name!r} holds text that looks like numbers or dates, such as "
        f"{(measured or alike)[0]!r}. It {fate}. Convert it to numbers or dates, or "
        "declare it categorical, by its dtype or in a Chebyshev model's "
        "categorical_features. If it only identifies the rows, drop it."
    )
    if is_lost and measured:
        raise ValueError(message)
    warnings.warn(message, stacklevel=2)
