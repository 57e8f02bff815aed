"""The steps of a regressor's fit to many targets that move together."""

from dataclasses import replace
from typing import Any

import numpy as np

from skde._progress import Task
from skde._utils import Floats
from skde._weights import GAUSSIAN, LEAST_SQUARES, SearchSettings
from skde.chebyshev._aims import Aim
from skde.chebyshev._expansion import merge_terms
from skde.chebyshev._field import FEWEST_TARGETS, Component, Field, mixed_errors
from skde.chebyshev._inputs import Rows
from skde.chebyshev._network import BaseChebyshev, Outcome
from skde.chebyshev.selection._rules import TermRules
from skde.chebyshev.selection._table import Table


class FieldNetwork(BaseChebyshev):
    """It fits components as if they were targets, and stores weights by target."""

    components_: Any
    #: The fields of a ``Component`` for each, if all could be assessed.
    _components: list[dict[str, Any]]
    #: For each target, the variance that what they leave out gives its mean.
    _slack: Floats

    def _fit_together(
        self,
        table: Table,
        rows: Rows,
        aims: list[Aim],
        rules: TermRules,
        settings: SearchSettings,
        task: Task,
    ) -> bool:
        self.components_, self._components = None, []
        is_plain = all(a.family.is_quadratic and a.method.power == 0 for a in aims)
        is_free = rules.is_open and not (rules.is_limit_given or rules.directions.any())
        if not (is_plain and is_free and len(aims) >= FEWEST_TARGETS):
            return False
        if not (field := Field.of(rows, table.draw(self._plain_bases(rules)), rules)):
            return False
        plain = [Aim(LEAST_SQUARES, LEAST_SQUARES, GAUSSIAN)] * len(field.loadings)
        found = self._choose(replace(table, Y=field.scores), rows, plain, rules)
        if not (choices := field.enough_of(found, rows.weights)):
            return False
        field, plain = field.leading(len(choices)), plain[: len(choices)]
        scores = replace(rows, Y=field.scores)
        parts = self._fit_each(scores, plain, choices, rules, settings, task, field.mix)
        self.components_ = field.loadings
        self.alpha_ = np.atleast_1d(self.alpha_)
        self.penalty_ = np.atleast_2d(self.penalty_)
        kept = field.means + field.scores @ field.loadings
        left_out = rows.weights @ (rows.Y - kept) ** 2
        self._slack = left_out * (rows.weights @ rows.weights)
        self.loss_curve_ = len(parts) * self.loss_curve_ + left_out.mean()
        self._conclude(rows, self._by_target(field, parts, table, aims), settings, task)
        return True

    def _by_target(
        self, field: Field, parts: list[Outcome], table: Table, aims: list[Aim]
    ) -> list[Outcome]:
        """Keep the components' doubts, and return what they amount to by target."""
        first, whole = parts[0], self._expansion()
        observed = table.draw(first.choice.bases)
        doubts: list[Any] = [None] * len(aims)
        own = [doubt for part in parts for doubt in part.doubts or ()]
        if len(own) == len(parts):
            Y = np.column_stack([data.y for data in observed])
            scores = np.column_stack([part.choice.observed.y for part in parts])
            doubts = [[doubt] for doubt in field.doubts(own, Y, scores)]
            each = [part.choice.model.expansion(whole.bases) for part in parts]
            self._components = [
                Component(
                    places,
                    part.weights[0],
                    doubt.root,
                    doubt.bends,
                    part.choice.observed.spread**2,
                )._asdict()
                for places, part, doubt in zip(
                    merge_terms(each)[1], parts, own, strict=True
                )
            ]
        fitted = np.column_stack([part.predictions for part in parts]) @ field.loadings
        return [
            replace(
                first,
                aim=aim,
                rater=aim.method,
                choice=replace(first.choice, observed=observed[t]),
                predictions=field.means[t] + fitted[:, t],
                doubts=doubts[t],
            )
            for t, aim in enumerate(aims)
        ]

    def _mixed_errors(self, features: Floats) -> Floats:
        parts = [Component(**fields) for fields in self._components]
        return mixed_errors(
            parts, self.components_, self._slack, self._expansion(), features
        )

    def _deviations(self, output: int, design: Floats) -> Floats:
        if not self._components:
            return super()._deviations(output, design)
        parts = [design[:, own["places"]] @ own["root"] for own in self._components]
        squares = np.column_stack([np.vecdot(part, part) for part in parts])
        return np.sqrt(squares @ self.components_[:, output] ** 2)
