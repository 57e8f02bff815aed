"""Recognise ISO 8601 dates in text, and text that may not be meant as levels."""

import re
import warnings
from datetime import datetime

import numpy as np

from skde._data._columns import Column
from skde._utils import Ints

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_CLOCK = r"\d\d?:\d\d"
_DATE = re.compile(
    rf"(\d{{1,4}}[-/.]\d\d?[-/.]\d{{1,4}}|\d{{4}}[-/]\d\d|\d\d?/\d{{4}})([t ].*)?"
    rf"|(\w+\W+)?(\d\d?\w*\W*{_MONTH}\W*\d+|{_MONTH}\W+\d+)(\W.*)?|{_CLOCK}.*"
)
_WHOLE = re.compile(r"\d+")
#: A number with a sign, a separator, an exponent, a currency or a percent sign.
_AMOUNT = re.compile(
    r"[-+(]?[$€£¥₹]?\s*[-+]?[.,]?\d+([.,'\s]\d+)*\.?(e[-+]?\d+)?\s*[%$€£¥₹]?\)?"
)
_WITH_UNIT = re.compile(r"[-+]?\d+([.,]\d+)*\s*[a-z°µ/²]{1,8}|[a-z]{3} \d+([.,]\d+)*")
#: Whole numbers and numbers with units make good levels, up to so many.
_FEW_LEVELS = 20
#: A column is lost as levels if this share of its rows hold a value that comes once.
_LOST = 0.8


def parse_dates(column: Column) -> Column | None:
    """Return text as dates, if all of it that is not blank is written in ISO 8601."""
    dates = []
    for value in column.values:
        if not isinstance(value, str | None):
            return None
        text = (value or "").strip()
        try:
            # Without dashes it may be a code.
            dates.append(datetime.fromisoformat(text * ("-" in text)) if text else None)
        except ValueError:
            return None
    values = np.fromiter(dates, object)
    return column._replace(kind="date", values=values) if any(dates) else None


def check_ambiguity(column: Column, counts: Ints) -> None:
    """Warn of text that looks like measurements or dates; refuse it if it is lost."""
    seen = [
        (text, count)
        for value, count in zip(column.values, counts, strict=True)
        if count and value is not None and (text := str(value).strip().lower())
    ]
    texts = [text for text, _ in seen[:: len(seen) // 1000 + 1]]
    is_lost = sum(n == 1 for _, n in seen) > _LOST * sum(n for _, n in seen)
    patterns = [_DATE, _AMOUNT] + [_WITH_UNIT] * (len(seen) > _FEW_LEVELS)
    alike = [text for text in texts if any(p.fullmatch(text) for p in patterns)]
    if 2 * len(alike) <= len(texts):
        return
    # Whole numbers are usually codes or names, unless a word stands for missing ones.
    measured = [text for text in alike if not _WHOLE.fullmatch(text)]
    has_words = len(alike) < len(texts) and len(seen) > _FEW_LEVELS
    if not (measured or has_words or is_lost):
        return
    message = (
        f"Column {column.name!r} holds text that looks like numbers or dates, such as "
        f"{(measured or alike)[0]!r}. {{}} Convert it to numbers or dates, or declare "
        "it categorical, by its dtype or in categorical_features."
    )
    if is_lost:
        message = message.replace(
            "{}", "Hardly a value repeats, so as levels it is lost."
        )
    if is_lost and measured:
        raise ValueError(message)
    warnings.warn(message.replace("{}", "It is read as levels."), stacklevel=2)
