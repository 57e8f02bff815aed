"""The calendar's cycles, which a column of dates adds as columns of their own."""

from bisect import bisect_left
from datetime import timedelta, tzinfo
from typing import NamedTuple

import numpy as np

from skde._data._times import date_at
from skde._utils import Floats

_HOUR, _DAY, _WEEK, _YEAR = 3600, 86400, 7 * 86400, 365.2425
_WEEKDAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"
#: Dates must fall on this share of a period. Yearly dates drift by a day, for instance.
_LEAST_ARC = 0.02
#: The mean resultant length of the phases within an hour, but not within a month.
_SAME_PHASE = 0.995
#: A time zone is followed for so long before and after the median date.
_ZONE_MARGIN = 50 * _YEAR * _DAY


class Cycle(NamedTuple):
    """Its value is ``(seconds / unit + shift) % period``, floored if it has levels."""

    unit: float
    period: float
    shift: float = 0.0
    levels: tuple[str, ...] = ()

    def __call__(self, seconds: Floats) -> Floats:
        values = (seconds + self.shift * self.unit) % (self.period * self.unit)
        return np.floor(values / self.unit) if self.levels else values / self.unit

    def is_seen_in(self, seconds: Floats) -> bool:
        """Tell whether distinct, sorted times go round the cycle, and vary on it."""
        length = self.period * self.unit
        # Monthly dates, for one, stand for their months, whatever their weekdays.
        if np.ptp(seconds) < length or np.diff(seconds).min() >= length:
            return False
        values = np.unique(self(seconds))
        widest = np.diff(values, append=values[0] + self.period).max()
        return bool(widest < (1 - _LEAST_ARC) * self.period)

    def follows_from(self, x: Floats, seconds: Floats) -> bool:
        """Tell whether a column holds the cycle already, on rows sorted by time."""
        _, first, codes = np.unique(x, True, True)
        last = np.zeros(len(first), np.intp)
        last[codes] = np.arange(len(codes))
        # Rows that are close in time agree in any column that changes slowly.
        recurs = seconds[last] - seconds[first] > self.period * self.unit / 2
        angles = 2 * np.pi * self(seconds) / self.period
        lengths = np.hypot(*(np.bincount(codes, f(angles)) for f in (np.cos, np.sin)))
        n_rows = np.count_nonzero(recurs[codes])
        return bool(n_rows > len(x) / 10 and lengths @ recurs > _SAME_PHASE * n_rows)


CYCLES = {
    "hour": Cycle(_HOUR, 24),
    # 1970 began on a Thursday.
    "weekday": Cycle(_DAY, 7, 3, tuple(_WEEKDAYS.split())),
    "time of year": Cycle(_DAY, _YEAR),
}


def utc_offsets(zone: tzinfo, seconds: Floats) -> tuple[Floats, Floats]:
    """Return the instants at which a zone's offset changes, and each offset in turn."""

    def offset(instant: float) -> float:
        moment = date_at(instant, has_zone=True).astimezone(zone)
        return (moment.utcoffset() or timedelta()).total_seconds()

    ends = np.nanmedian(seconds) + np.array([-_ZONE_MARGIN, _ZONE_MARGIN])
    first, last = ends.clip(-60e9, 250e9).astype(np.int64).tolist()
    changes, offsets = [], [offset(first)]
    for start in range(first, last, _WEEK):
        if offset(start + _WEEK) != offsets[-1]:
            week = range(start, start + _WEEK + 1)
            place = bisect_left(week, True, key=lambda t: offset(t) != offsets[-1])
            changes.append(week[place])
            offsets.append(offset(week[place]))
    return np.array(changes, float), np.array(offsets)
