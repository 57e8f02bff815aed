"""Choose the models of all the targets, or of their principal components."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from skde._weights import Family
from skde.chebyshev._components import FEWEST_TARGETS, PLAIN_LOSS, Components
from skde.chebyshev._inputs import Rows
from skde.chebyshev._target_loss import TargetLoss
from skde.chebyshev.selection._cases import count_cases, summed_cells
from skde.chebyshev.selection._cycles import evident_cycles
from skde.chebyshev.selection._rules import TermRules
from skde.chebyshev.selection._serial import time_column
from skde.chebyshev.selection._shorten import strongest_effects
from skde.chebyshev.selection._table import Table
from skde.chebyshev.selection._targets import choose_models
from skde.chebyshev.selection._transfer import Choice
from skde.chebyshev.selection._validate import Report


def keep_evident_cycles(
    rows: Rows, losses: list[TargetLoss], rules: TermRules
) -> tuple[Rows, TermRules]:
    """Leave out the other cycles, which then have no bearing on the fit."""
    if not (cycles := rows.schema.cycles):
        return rows, rules
    samples = _table(rows, losses, rules).draw(rules.bases)
    samples = [data.under(losses[0].working_family) for data in samples]
    kept, own = evident_cycles(samples, rules, rows.schema), len(rows.schema.kinds)
    rules = rules.narrow(np.array([*range(own), *kept]))
    return rows.with_cycles([cycles[j - own] for j in kept]), rules


def select(
    rows: Rows,
    losses: list[TargetLoss],
    links: list[Family],
    rules: TermRules,
    scaling: str,
) -> tuple[list[Choice], Components | None]:
    """Return a choice for each target, or for each component if there are any."""

    def choose(
        table: Table, losses: list[TargetLoss], rules: TermRules
    ) -> Iterator[Choice]:
        families = [losses[0].working_family, *links]
        methods = [loss.surrogate for loss in losses]
        return choose_models(table, methods, families, rules, scaling)

    table, choices, components = _table(rows, losses, rules), [], None
    if rows.groups is None and rules.alpha is None:
        kinds, categorical = enumerate(rows.schema.kinds), rows.schema.categories
        dates = [j for j, kind in kinds if kind == "date" and j not in categorical]
        table = replace(table, time=time_column(rows.X, dates))
    if len(losses) >= FEWEST_TARGETS and not rows.offset.any():
        components = Components.of(rows, losses, table.draw(rules.bases), rules)
    if components:
        scores = replace(table, Y=components.scores, offset=0 * components.scores)
        found = choose(scores, [PLAIN_LOSS] * len(components.loadings), rules)
        if choices := components.enough_of(found, rows.weights):
            table, losses = scores, [PLAIN_LOSS] * len(choices)
            used = table.Y[:, : len(choices)]
            table = replace(table, Y=used, offset=0 * used)
    if not choices:
        choices, components = list(choose(table, losses, rules)), None
    models = [choice.model for choice in choices]
    if rules.max_effects and (effects := strongest_effects(models, rules.max_effects)):
        capped = choose(table, losses, rules.within(effects))
        choices = list(map(_after_cap, choices, capped))
    return choices, components


def _after_cap(free: Choice, capped: Choice) -> Choice:
    """Record what the cap cost."""
    report, models = Report(capped.report), [free.model, capped.model]
    report.add(
        "cap", models, capped.model, "max_effects allows no more", [", uncapped", ""]
    )
    return capped._replace(report=report)


def _table(rows: Rows, losses: list[TargetLoss], rules: TermRules) -> Table:
    pairs = zip(losses, rows.Y.T, strict=True)
    Y = np.column_stack([loss.working_targets(y) for loss, y in pairs])
    y, categorical = rows.Y[:, 0], list(rows.schema.levels)
    importance = losses[0].importance(y, rows.weights)
    table = partial(
        Table.of,
        rows.X,
        Y,
        rows.offset,
        rows.weights,
        rows.groups,
        importance,
        categorical,
    )
    keys = np.c_[rows.X, rows.offset] if rows.offset.any() else rows.X
    if y.dtype.kind != "i" or (cells := summed_cells(keys, y, rows.weights)) is None:
        return table(None)
    sample = table(None).draw(rules.bases)[0].under(losses[0].family)
    return table(count_cases(sample, rules, cells, rows.weights))
