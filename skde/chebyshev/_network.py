"""The steps of a fit, which the Chebyshev regressor and classifier share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import zip_longest
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import Tags

from skde._base import SearchEstimator
from skde._progress import Task
from skde._utils import (
    Floats,
    Ints,
    check_choice,
    check_count,
    check_real,
    is_auto,
    mean_curve,
)
from skde._weights import (
    LOG_LOSS,
    MAX_WEIGHTS,
    Family,
    Method,
    Problem,
    SearchSettings,
    Solution,
)
from skde.chebyshev._aims import Aim
from skde.chebyshev._effects import Effects
from skde.chebyshev._expansion import merge_terms
from skde.chebyshev._extrapolation import choose_margin, choose_reach
from skde.chebyshev._features import EXTRAPOLATIONS, Bases
from skde.chebyshev._fitted import FittedNetwork
from skde.chebyshev._inputs import Rows, read_domain, read_rows
from skde.chebyshev._monotone import check_directions, monotone_constraint
from skde.chebyshev._shortfalls import warn_of_shortfalls
from skde.chebyshev._uncertainty import Doubt
from skde.chebyshev.selection._model import Choice, choose_models
from skde.chebyshev.selection._rules import MAX_DEGREE, TermRules
from skde.chebyshev.selection._table import Table
from skde.losses._links import Link

#: Each sum needs a square matrix over the terms, and all may hold this many values.
_MAX_CURVATURES = 2 * 10**7


@dataclass(frozen=True)
class Outcome:
    """One target's fit. ``predictions`` are for all the rows, as a loss takes them."""

    aim: Aim
    choice: Choice
    #: It knows the user's loss, with any scale that the fit gave it.
    rater: Method
    predictions: Floats
    penalty: Floats
    history: Floats
    #: A row for each of its sums, over its own terms.
    weights: Floats
    #: One for each of its sums, or None if the fit meets every row whatever its y.
    doubts: list[Doubt] | None = None


class BaseChebyshev(FittedNetwork, SearchEstimator, ABC):
    _usual_optimizer = "mde"
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    degree: int | Literal["auto"]
    max_interaction: int | Literal["auto"]
    max_terms: int | Literal["auto"]
    alpha: float | Literal["auto"]
    scaling: str
    domain: tuple[ArrayLike, ArrayLike] | None
    monotonic_cst: ArrayLike | dict[str, int] | None

    @abstractmethod
    def _read_targets(self, y: ArrayLike) -> NDArray[Any]:
        """Check the targets, and return them as an array."""

    @abstractmethod
    def _aims(self, rows: Rows, is_weighted: bool) -> tuple[Rows, list[Aim]]:
        """Return the rows with numbers for targets, and what to minimise for each."""

    @abstractmethod
    def _conclude(
        self, rows: Rows, outcomes: list[Outcome], settings: SearchSettings, task: Task
    ) -> None:
        """Set ``loss_``, ``cv_loss_``, and all else that needs held-out predictions."""

    def _rivals(self, rows: Rows, aim: Aim, rules: TermRules) -> list[Family]:
        """Return the families to try against the aim's own."""
        return []

    def _fit_together(
        self,
        table: Table,
        rows: Rows,
        aims: list[Aim],
        rules: TermRules,
        settings: SearchSettings,
        task: Task,
    ) -> bool:
        """Fit the targets as one if that suits them, and tell whether it did."""
        return False

    def _check_settings(self) -> None:
        counts = {
            "degree": MAX_DEGREE,
            "max_interaction": None,
            "max_terms": MAX_WEIGHTS,
        }
        for name, most in counts.items():
            if not is_auto(getattr(self, name), name):
                check_count(getattr(self, name), name, 1, most)
        if not is_auto(self.alpha, "alpha"):
            check_real(self.alpha, "alpha", 0)
        check_choice(self.scaling, "scaling", ["auto", "minmax", "smooth", "quantile"])
        check_choice(self.extrapolation, "extrapolation", EXTRAPOLATIONS)

    def _fit(self, X: ArrayLike, y: ArrayLike, sample_weight: Any, groups: Any) -> None:
        self._check_settings()
        settings = self._search_settings()
        rows = read_rows(self, X, y, sample_weight, groups)
        rows, aims = self._aims(rows, sample_weight is not None)
        self._reading = rows.reader._asdict()
        self.categories_ = self._reading.pop("categories")
        self.domain_, rules = read_domain(self.domain, rows), self._rules(rows, aims)

        task = Task.root(self, len(aims) + aims[0].method.decides, X, y, sample_weight)
        table = self._table(rows, aims)
        if not self._fit_together(table, rows, aims, rules, settings, task):
            choices = list(self._choose(table, rows, aims, rules))
            outcomes = self._fit_each(rows, aims, choices, rules, settings, task)
            self._conclude(rows, outcomes, settings, task)
        task.end(dict)

    def _rules(self, rows: Rows, aims: list[Aim]) -> TermRules:
        has_levels = rows.reader.has_levels(rows.X.shape[1])
        names = getattr(self, "feature_names_in_", None)
        self._directions = check_directions(self.monotonic_cst, has_levels, names)
        n_sums = aims[0].family.link.n_sums
        if n_sums > 1 and self._directions.any():
            raise ValueError(
                "monotonic_cst needs two classes: with more, no one sum says which way "
                "a probability moves."
            )
        limit = min(
            int(np.sqrt(_MAX_CURVATURES / n_sums)),
            *(aim.max_weights(len(rows.X)) for aim in aims),
        )
        given = [self.degree, self.max_interaction, self.alpha, self.max_terms]
        settings: list[Any] = [None if value == "auto" else value for value in given]
        is_linked = not aims[0].working_family.is_quadratic
        rules = TermRules.of(
            rows.X, has_levels, self._directions, limit, is_linked, *settings
        )
        rules.check_size()
        return rules

    def _table(self, rows: Rows, aims: list[Aim]) -> Table:
        Y = np.column_stack(
            [a.working_targets(y) for a, y in zip(aims, rows.Y.T, strict=True)]
        )
        importance = aims[0].importance(rows.Y[:, 0], rows.weights)
        return Table.of(
            rows.X,
            Y,
            rows.weights,
            rows.groups,
            importance,
            list(self.categories_),
            rows.counts,
        )

    def _plain_bases(self, rules: TermRules) -> Bases:
        return Bases.linear(
            self.domain_, self._directions, self.extrapolation, rules.has_levels
        )

    def _choose(
        self, table: Table, rows: Rows, aims: list[Aim], rules: TermRules
    ) -> Iterator[Choice]:
        """Choose the bases, the link and each target's terms."""
        plain = self._plain_bases(rules)
        families = [aims[0].working_family, *self._rivals(rows, aims[0], rules)]
        guides = [aim.guide for aim in aims]
        return choose_models(table, plain, guides, rules, self.scaling, families)

    def _fit_each(
        self,
        rows: Rows,
        aims: list[Aim],
        choices: list[Choice],
        rules: TermRules,
        settings: SearchSettings,
        task: Task,
        mix: Callable[[Floats], Floats] = np.asarray,
    ) -> list[Outcome]:
        """Find and record the weights. ``mix`` turns them into those of the outputs."""
        link = aims[0].family_of(choices[0]).link
        places = self._lay_out(choices, link)
        table = np.zeros((len(places), 1 + max(map(max, places))))

        def store(target: int, w: Floats) -> dict[str, Any]:
            own = slice(target, target + link.n_sums)
            table[own, places[target]] = w.reshape(link.n_sums, -1)
            outputs = mix(table)[self._shown].T
            self.intercept_, self.coef_ = outputs[0].copy(), outputs[1:].T.copy()
            return {"intercept_": self.intercept_, "coef_": self.coef_}

        is_mixed = (n_outputs := len(mix(table))) != len(places)
        self._places = [np.arange(table.shape[1])] * n_outputs if is_mixed else places
        self._ceilings = np.full(n_outputs, np.inf)
        store(0, table[: link.n_sums, places[0]])
        task.say(
            f"chose {self.coef_.shape[-1]} terms of degree up to {self.degree_}, "
            f"with {self.scaling_} scaling and the {self.link_} link"
        )
        search = partial(self._find_weights, settings=settings, parent=task)
        outcomes = [
            self._fit_target(t, aim, choices[t], rows, search, partial(store, t))
            for t, aim in enumerate(aims)
        ]
        self._record(outcomes, places)
        # Later components are expected to fall short.
        labels = [f" on target {t}" * (len(aims) > 1) for t in range(len(aims))]
        return [
            self._assess(outcome, rules, label)
            for outcome, label in zip_longest(outcomes, [""] if is_mixed else labels)
        ]

    def _lay_out(self, choices: list[Choice], link: Link) -> list[Ints]:
        """Record the bases and the terms, and return the places of each sum's own."""
        bases, sample = choices[0].bases, choices[0].observed
        self.link_, self.scaling_, self.warp_ = link.name, bases.scaling, bases.warps
        self.margin_, self.reach_ = bases.margin, bases.reach
        self.knots_, self.mapped_knots_ = bases.knots, bases.images
        merged, places = merge_terms(
            [choice.model.expansion(bases) for choice in choices]
        )
        self._factors, self.degree_ = merged.factor_rows(), int(merged.sizes.max())
        highest = merged.highest()
        unknown = {j: top for j, top in highest.items() if bases.averages[j] is None}
        averages = bases.averaged(sample.X, sample.weights, unknown).averages
        self._averages = {j: averages[j] for j in highest}
        return places * link.n_sums

    def _fit_target(
        self,
        target: int,
        aim: Aim,
        choice: Choice,
        rows: Rows,
        search: Callable[..., Solution],
        store: Callable[[Floats], dict[str, Any]],
    ) -> Outcome:
        (method, unit), family = aim.final(choice), aim.family_of(choice)
        link, y = family.link, rows.Y[:, target].copy()
        self._check_solver(method, f" under the {link.name} link")
        expansion = choice.model.expansion(self._bases())
        penalty = unit * np.r_[0, choice.model.penalty]
        problem = Problem(
            rows.X,
            y,
            rows.weights,
            method.loss,
            monotone_constraint(expansion),
            np.tile(choice.alpha * penalty, link.n_sums),
            choice.start,
            expand=expansion.design,
        )
        solution = search(method.prepare(problem), method, fitted=store)
        w = solution.weights.reshape(link.n_sums, -1)
        w = monotone_constraint(expansion, w[0]).repair(w)
        w[:, 0] += choice.shift
        # A shift of all the classes' sums means nothing, so none is left in.
        store(w := w - w.mean(axis=0) if link.n_sums > 1 else w)

        sums, history = replace(expansion, weights=w.T)(rows.X).T, solution.history
        self._ceilings[target] = choice.trial.fit.data.ceiling(sums, link)
        rater = aim.method if method.loss is LOG_LOSS.loss else method
        if (rate := aim.exchange_rate(choice, y, sums, rows.weights)) is not None:
            rater, penalty = aim.method, rate * penalty
            history = rater.report(rate * history, y, rows.weights)
        predictions = family.predictions(sums)
        return Outcome(aim, choice, rater, predictions, penalty, history, w)

    def _record(self, outcomes: list[Outcome], places: list[Ints]) -> None:
        penalties = np.full((len(outcomes), self.coef_.shape[-1] + 1), np.inf)
        for row, own, outcome in zip(penalties, places, outcomes, strict=False):
            row[own] = outcome.penalty
        shown = 0 if len(outcomes) == 1 else slice(None)
        self.alpha_ = np.array([outcome.choice.alpha for outcome in outcomes])[shown]
        self.penalty_ = penalties[shown, 1:]
        self.loss_curve_ = mean_curve([outcome.history for outcome in outcomes])
        self.n_iter_ = len(self.loss_curve_)
        sample = outcomes[0].choice.observed
        effects = Effects.of(self._expansion(), sample.X, sample.weights)
        self._effects = effects._asdict()

    def _assess(self, outcome: Outcome, rules: TermRules, label: str | None) -> Outcome:
        """Weigh the doubt in a target's weights. Given a label, warn of shortfalls."""
        trial, observed, doubts = outcome.choice.trial, outcome.choice.observed, []
        for index, optimism in enumerate(trial.optimism):
            fit = trial.fit.linearised(index)
            if fit.is_saturated:
                return outcome
            expansion = outcome.choice.model.expansion(self._bases())
            expansion = replace(expansion, weights=outcome.weights[index])
            doubts.append(
                doubt := Doubt.weigh(fit, optimism, expansion, observed.weights)
            )
            reach = choose_reach(expansion, doubt, fit.data.spread)
            self.reach_ = np.minimum(self.reach_, reach)
            if not index:
                margin = choose_margin(expansion, doubt.root, observed)
                self.margin_ = np.maximum(self.margin_, margin)
                if label is not None:
                    warn_of_shortfalls(trial, fit, rules, label)
        return replace(outcome, doubts=doubts)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
