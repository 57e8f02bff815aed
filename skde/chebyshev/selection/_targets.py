"""Choose a model for each target, under one scaling and with the right units."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from skde._weights import Family, Method
from skde.chebyshev.model import Bases
from skde.chebyshev.selection._choose import choose_model
from skde.chebyshev.selection._rules import TermRules
from skde.chebyshev.selection._scaling import scalings
from skde.chebyshev.selection._serial import (
    in_blocks,
    is_correlated,
    leaves_signal,
    variance_inflation,
)
from skde.chebyshev.selection._table import Table
from skde.chebyshev.selection._terms import select_ridge
from skde.chebyshev.selection._transfer import Choice
from skde.chebyshev.selection._validate import Report
from skde.chebyshev.selection._working import WorkingData

#: Of many targets, the first so many vote on the scaling.
_MAX_VOTERS = 5


def choose_models(
    table: Table,
    methods: list[Method],
    families: list[Family],
    rules: TermRules,
    scaling: str,
) -> Iterator[Choice]:
    """Yield a model for each target, all under one scaling.

    The first family is the loss's. Any others are there to be tried against it.
    """
    samples = [data.under(families[0]) for data in table.draw(rules.bases)]
    options = scalings(samples[0], rules, scaling)

    def choose(target: int, options: list[Bases]) -> Choice:
        def draw(size: int) -> WorkingData:
            return table.draw(rules.bases, size)[target]

        def on(view: Callable[[WorkingData], WorkingData]) -> Choice:
            report, settings = Report(), (methods[target], options, families[1:], rules)
            choice = choose_model(
                view(samples[target]), *settings, lambda n: view(draw(n)), report
            )
            return choice._replace(report=report)

        sample = replace(samples[target], bases=options[0])
        return _choose_units(on, sample, table.time, rules)

    first = [choose(t, options) for t in range(min(len(samples), _MAX_VOTERS))]
    winner = Counter(each.bases.scaling for each in first).most_common(1)[0][0]
    shared = next(each.bases for each in first if each.bases.scaling == winner)
    for target in range(len(samples)):
        is_settled = target < len(first) and first[target].bases is shared
        yield first[target] if is_settled else choose(target, [shared])


def _choose_units(
    choose: Callable[[Callable[[WorkingData], WorkingData]], Choice],
    sample: WorkingData,
    time: int | None,
    rules: TermRules,
) -> Choice:
    """Leave rows out in blocks of time if their errors are autocorrelated."""
    if time is None or not is_correlated(line := select_ridge(sample, rules), time):
        return choose(replace)
    inflation, dates = variance_inflation(line, time), sample.X[:, time]
    blocked = choose(partial(in_blocks, j=time, dates=dates, inflation=inflation))
    if not is_correlated(blocked.model, time) or leaves_signal(blocked.model, time):
        # It is still a time series, whose trend is damped.
        return choose(replace)._replace(time=time)
    report = Report(blocked.report)
    reason = f"the errors are autocorrelated, and {inflation:.2g} rows are worth one"
    report.add(
        "units", [blocked.model], blocked.model, reason, [", by blocks of dates"]
    )
    return blocked._replace(report=report, time=time)
