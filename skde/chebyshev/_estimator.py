"""What the Chebyshev regressor and classifier share: the fit, and views of it."""

import sys
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import Bunch, Tags
from sklearn.utils.validation import check_is_fitted

from skde._base import SearchEstimator
from skde._data import read_new_rows
from skde._progress import Task
from skde._summary import Summary
from skde._utils import Floats, check_choice, feature_names, mean_curve
from skde._weights import Family, Method, Problem, SearchSettings, Solution
from skde.chebyshev._diagnostics import warn_of_shortfalls
from skde.chebyshev._effect_table import effect_table
from skde.chebyshev._fitting import Fit, damp_series, fit_choices
from skde.chebyshev._inputs import Rows, read_offset, read_rows
from skde.chebyshev._selecting import keep_evident_cycles, select
from skde.chebyshev._settings import (
    check_settings,
    offered_cycles,
    read_bases,
    read_rules,
)
from skde.chebyshev._target_loss import TargetLoss
from skde.chebyshev.inference import (
    Anova,
    Frequencies,
    Inference,
    sobol_indices,
)
from skde.chebyshev.model import EXTRAPOLATIONS, ChebyshevModel
from skde.chebyshev.selection._rules import TermRules
from skde.chebyshev.selection._transfer import Choice
from skde.losses._names import takes_groups

#: What the effects add up to, under each link.
_SCALES = {"identity": "y", "sqrt": "sqrt(y)", "log": "log(y)"}
_SCALES |= {"logit": "log-odds", "softmax": "log-odds"}


def _view_of_bases(name: str, doc: str) -> Any:
    """It leaves out the rows of any cycles."""

    def read_it(self: Any) -> Any:
        return getattr(self.model_.bases, name)[: self.n_features_in_]

    def replace_it(self: Any, value: Any) -> None:
        cycles = getattr(self._model.bases, name)[self.n_features_in_ :]
        whole = np.r_[value, cycles] if len(cycles) else np.asarray(value)
        self._model = self._model.with_bases(**{name: whole})

    return property(read_it, replace_it, doc=doc)


class BaseChebyshev(SearchEstimator, ABC):
    """Its fitted attributes are views of ``model_`` and ``inference_``."""

    _usual_optimizer = "mde"
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    scaling: str
    extrapolation: str
    domain: tuple[ArrayLike, ArrayLike] | None
    _model: ChebyshevModel

    @abstractmethod
    def _read_targets(self, y: ArrayLike) -> NDArray[Any]:
        """Check the targets, and return them as an array."""

    @abstractmethod
    def _losses(self, rows: Rows, is_weighted: bool) -> tuple[Rows, list[TargetLoss]]:
        """Return the rows with numbers for targets, and what to minimise for each."""

    @abstractmethod
    def _conclude(
        self, rows: Rows, fit: Fit, settings: SearchSettings, task: Task
    ) -> list[Floats]:
        """Set ``loss_``, ``cv_loss_``, and all else that needs held-out predictions.

        Return the predictions that ``loss_`` rates, for each target.
        """

    def _links(self, rows: Rows, loss: TargetLoss, rules: TermRules) -> list[Family]:
        """Return the families to try against the loss's own."""
        return []

    def _fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: Any, groups: Any, offset: Any
    ) -> None:
        check_settings(self)
        if takes_groups(self.loss, optional=groups is not None):
            raise ValueError(
                f"loss={self.loss!r} takes groups, which only a blend or a stack can "
                "give it. Fit this model under another loss, as a member of one."
            )
        settings = self._search_settings()
        rows = read_rows(self, X, y, self._read_targets, sample_weight, groups, offset)
        rows, losses = self._losses(rows, sample_weight is not None)
        self._has_offset = bool(rows.offset.any())
        rows = rows.with_cycles(offered_cycles(self, rows))
        rules = read_rules(self, rows, losses, read_bases(self, rows))
        rows, rules = keep_evident_cycles(rows, losses, rules)
        task = Task.root(
            self, len(losses) + losses[0].method.decides, X, y, sample_weight
        )

        def search(
            problem: Problem, method: Method, model: Callable[[Floats], ChebyshevModel]
        ) -> Solution:
            self._check_solver(method, f" under the {problem.link.name} link")
            return self._find_weights(
                method.prepare(problem),
                method,
                settings,
                task,
                lambda w: {"_model": model(w)},
            )

        links = self._links(rows, losses[0], rules)
        choices, components = select(rows, losses, links, rules, self.scaling)
        self._announce(choices, "component" if components else "target", task)
        if components:
            fit = components.fit(rows, losses, choices, search)
        else:
            fit = fit_choices(rows, losses, choices, search)
        self._record(rows, fit, choices)
        # Later components are expected to fall short.
        for t, choice in enumerate(choices[: None if fit.loadings is None else 1]):
            which = f" on target {t}" * (len(choices) > 1 and fit.loadings is None)
            if fit.covariances[t]:
                fitted = choice.model, choice.rules, fit.outcomes[t], rows.Y[:, t]
                warn_of_shortfalls(*fitted, which, self._names)
        rated = self._conclude(rows, fit, settings, task)
        for loss, prediction in zip(losses, rated, strict=True):
            self._confirm(loss.method, prediction)
        task.end(dict)

    def _announce(self, choices: list[Choice], kind: str, task: Task) -> None:
        self._selection = [
            row | ({kind: t} if len(choices) > 1 else {})
            for t, choice in enumerate(choices)
            for row in choice.report
        ]
        task.say(f"candidates, by their held-out loss:\n{Summary(self._selection)!r}")

    def _record(self, rows: Rows, fit: Fit, choices: list[Choice]) -> None:
        self._model, sample = fit.model, fit.outcomes[0].sample
        shown = 0 if len(choices) == 1 and fit.loadings is None else slice(None)
        self.alpha_ = np.array([choice.alpha for choice in choices])[shown]
        self.penalty_ = fit.penalties[shown, 1:]
        self.loss_curve_ = mean_curve(fit.histories)
        self.n_iter_ = len(self.loss_curve_)
        anova = Anova.of(fit.model.expansion, sample.X, sample.weights)
        if self.domain is None:
            fit.model = self._model = damp_series(fit, choices, anova)
        frequencies = Frequencies.of(fit.model, anova.features, rows.X, rows.weights)
        self._inference: dict[str, Any] = {
            "anova": anova.stored(),
            "frequencies": frequencies._asdict(),
            "covariances": [
                part and part.stored(fit.model, sample.X) for part in fit.covariances
            ],
            "mixing": fit.mixing,
            "intervals": [None] * fit.model.coef.shape[1],
        }

    @property
    def model_(self) -> ChebyshevModel:
        """The fitted function, under the present ``extrapolation``."""
        check_is_fitted(self, "_model")
        if self._model.bases.extrapolation == self.extrapolation:
            return self._model
        check_choice(self.extrapolation, "extrapolation", EXTRAPOLATIONS)
        return self._model.with_bases(extrapolation=self.extrapolation)

    @property
    def inference_(self) -> Inference:
        """Its effects, standard errors and intervals."""
        return Inference(self.model_, **self._inference)

    @property
    def selection_(self) -> Summary:
        """A row for each candidate model that was tried."""
        check_is_fitted(self)
        return Summary(map(dict, self._selection))

    @property
    def coef_(self) -> Floats:
        """The coefficient of each term."""
        # The selectors would take these for the features'. Without them they read
        # feature_importances_, and no estimator tag asks for that.
        if sys._getframe(1).f_globals.get("__package__") == "sklearn.feature_selection":
            raise AttributeError(
                "coef_ is by term, not by feature: importance_getter should name "
                "feature_importances_."
            )
        return self.model_.coef[1:, self._shown].T

    @property
    def intercept_(self) -> Any:
        """The coefficient of the constant."""
        return self.model_.coef[0, self._shown]

    @property
    def link_(self) -> str:
        """The name of the link."""
        return self.model_.link

    @property
    def categories_(self) -> dict[int, NDArray[np.object_]]:
        """The levels of each column that has any."""
        return self.model_.schema.categories

    @property
    def _names(self) -> list[str]:
        return self.model_.schema.names(feature_names(self))

    @property
    def cycle_names_(self) -> list[str]:
        """The cycles of dates that were kept."""
        return self._names[self.n_features_in_ :]

    @property
    def term_degrees_(self) -> Any:
        """Each term's degree in each feature. It is built anew on every use."""
        terms = self.model_.terms
        table = np.zeros((len(terms), len(self._model.bases)), np.intp)
        np.add.at(table, (np.c_[: len(terms)], terms.features), terms.numbers)
        return table

    @property
    def degree_(self) -> int:
        """The highest total degree of a term."""
        model = self.model_
        return int(model.terms.degrees(model.bases).max(initial=0))

    @property
    def domain_(self) -> Floats:
        """The ends of each feature's interval."""
        return self.knots_[:, [0, -1]].T

    scaling_ = property(
        lambda self: self.model_.bases.scaling, doc="The scaling's name."
    )
    warp_ = _view_of_bases("warps", "The centre and width of each feature's warp.")
    knots_ = _view_of_bases("knots", "The values between which each map is linear.")
    mapped_knots_ = _view_of_bases("mapped_knots", "The images of ``knots_``.")
    margin_ = _view_of_bases("margin", "How far the polynomials are followed.")
    reach_ = _view_of_bases("reach", "How far the straight lines are followed.")

    @property
    def effect_names_(self) -> list[str]:
        """The names of the main effects and interactions, the largest first."""
        effects, names = self.inference_.effects, self._names
        return [" & ".join(names[j] for j in features) for features in effects.features]

    @property
    def feature_importances_(self) -> Floats:
        """Each feature's share of the effects' variances."""
        effects = self.inference_.effects
        return effects.shares(self.model_.schema.sources) @ effects.importances

    @property
    def baseline_(self) -> Any:
        """The constant that :meth:`explain` leaves out."""
        return self.inference_.effects.baseline[self._shown]

    @property
    def _shown(self) -> int | slice:
        """Index an axis of outputs with this, to drop it if there is only one."""
        return 0 if self._model.coef.shape[1] == 1 else slice(None)

    def _read(self, X: ArrayLike) -> Floats:
        model = self.model_
        rows = read_new_rows(self, model.schema, X)
        model.check_domain(rows, getattr(self, "feature_names_in_", None))
        return rows

    def _offset(self, offset: Any, X: Floats) -> Floats | float:
        if offset is not None:
            return read_offset(self, offset, len(X), self._model.coef.shape[1])
        if self._has_offset:
            warnings.warn(
                "The model was fitted with an offset, but none was given here, so it "
                "is taken for zero. Scorers and cross_val_predict cannot pass one on. "
                "To predict without it, give offset=0.",
                stacklevel=3,
            )
        return 0.0

    def explain(self, X: ArrayLike, by: str = "effect") -> Floats:
        """Split each row's prediction into main effects and interactions.

        With ``baseline_`` and any offset they add up to the prediction on the scale of
        ``link_``. Under the log link their exponentials multiply it, and under the
        logit the odds. A main effect is its column's partial dependence, and an
        interaction what is left of the joint one. Each has a mean of zero over the
        training rows.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            As in :meth:`fit`.
        by : {"effect", "feature"}, default="effect"
            ``"feature"`` shares each interaction equally among its features. That gives
            their Shapley values against the training rows, which serve as reason codes.

        Returns
        -------
        ndarray of shape (n_samples, n_effects) or (n_samples, n_effects, n_outputs)
            A column for each of ``effect_names_``, or for each feature. There is a last
            axis for several targets, or for more than two classes.
        """
        check_choice(by, "by", ["effect", "feature"])
        values = self.inference_.explain(self._read(X), by == "feature")
        return values[..., self._shown]

    def summary(self) -> Summary:
        """Return a row for each main effect and interaction, the largest first.

        Returns
        -------
        Summary
            Each row has the effect's ``name``, and its ``importance``: its share of
            the variances of all effects over the training rows. For a single output,
            ``low`` and ``high`` are the least and the most that it adds there, on the
            link's scale. Under the log and logit links they are ``times_low`` and
            ``times_high`` instead, which multiply the mean or the odds. ``scale`` says
            which: ``"y"``, ``"sqrt(y)"``, ``"log(y)"`` or ``"log-odds"``.
        """
        effects = self.inference_.effects
        columns = {
            "name": self.effect_names_,
            "importance": effects.importances.tolist(),
        }
        ends = {"low": effects.lows[:, 0], "high": effects.highs[:, 0]}
        if self.link_ in ("log", "logit", "softmax"):
            ends = {
                f"times_{key}": np.exp(end.clip(-700, 700)) for key, end in ends.items()
            }
        if self._shown == 0:
            columns |= {key: end.tolist() for key, end in ends.items()}
        columns["scale"] = [_SCALES[self.link_]] * len(effects.features)
        rows = zip(*columns.values(), strict=True)
        return Summary(dict(zip(columns, row, strict=True)) for row in rows)

    def effect_table(
        self, points: int | dict[Any, Any] | None = None, level: float = 0.9
    ) -> Summary:
        """Return the rating table or scorecard: a row per level, or point of a curve.

        The estimates are those of :meth:`explain`, and add to ``baseline_``. Under the
        log and logit links they are multipliers of its exponential instead.

        Parameters
        ----------
        points : int or dict, default=None
            At how many values to list each number, or the values of some columns, by
            name or number. None lists a few values whole, and otherwise round numbers.
        level : float, default=0.9
            The confidence level of the bounds.

        Returns
        -------
        Summary
            Each row has the ``effect``'s name; its ``value``, which is None for missing
            and a tuple for an interaction; the ``estimate`` with its bounds, ``low``
            and ``high``; and the ``share`` of the training weight at that level, or
            nearest to that number. Several outputs add ``target`` or ``class``. Of over
            2,000 combinations, an interaction lists those that training had.
        """
        n_outputs = self.model_.coef.shape[1]
        key = "class" if hasattr(self, "classes_") else "target"
        labels = getattr(self, "classes_", np.arange(n_outputs)).tolist()
        outputs = [{key: label} for label in labels] if n_outputs > 1 else [{}]
        return effect_table(self.inference_, self._names, outputs, points, level)

    def gradient(self, X: ArrayLike, offset: ArrayLike | None = None) -> Floats:
        """Return the prediction's exact derivative by each feature, in its own units.

        For a classifier it is that of the log-odds, or of each class's linear
        predictor. It is per second for dates and durations, and zero for levels and
        missing values.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            As in :meth:`fit`.
        offset : float or array-like, default=None
            As in :meth:`fit`. None is zero, with a warning if the fit had one.

        Returns
        -------
        ndarray of shape (n_samples, n_features) or (n_samples, n_outputs, n_features)
            The derivatives. At a kink of the scaling, they are those from one side.
        """
        rows = self._read(X)
        return self.model_.gradient(rows, self._offset(offset, rows))[:, self._shown]

    def sobol_indices(self, distributions: Sequence[Any] | None = None) -> Bunch:
        """Return the shares of the prediction's variance, for independent features.

        They come from the coefficients by quadrature. Under a regressor's link, and
        with cycles of dates, they are sampled, to about 0.001. For a classifier they
        are those of the log-odds, or of each class's linear predictor.

        Parameters
        ----------
        distributions : sequence of length n_features, default=None
            A frozen :mod:`scipy.stats` distribution for each feature. None, for one or
            for all, means uniform on ``domain_``, or for levels, their training shares.

        Returns
        -------
        Bunch
            ``first_order`` and ``total_order`` of shape (n_features,), and
            ``second_order``, a symmetric matrix with zeros on its diagonal. With
            several outputs, each has a first axis for them.
        """
        indices = sobol_indices(self.model_, distributions)
        return Bunch(**{k: v[self._shown] for k, v in indices._asdict().items()})

    def to_sympy(self) -> Any:
        """Return the formula inside the domain, from which SymPy prints C and more.

        It needs the ``sympy`` extra. For a classifier it gives the log-odds, or each
        class's linear predictor. A symbol is named after its column, with underscores
        for what a program could not take. It takes the column's own numbers, a time's
        seconds, or a text's place in ``categories_``. No value may be missing, or a
        fill value. See the :doc:`guide </formula>`.

        Returns
        -------
        sympy.Expr or list of sympy.Expr
            The formula, or one for each output.
        """
        from skde.chebyshev.model._formula import formulas

        return formulas(self.model_, feature_names(self))[self._shown]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
