"""The format of stored models, and the steps that bring older ones up to date.

Every pickled estimator, loss and optimiser carries its format's number, except those
of format 1, which predate it. To change what one stores, add a step to ``_STEPS``.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.stats.qmc import LatinHypercube

from skde._base import SearchEstimator
from skde.chebyshev import DEChebyshevRegressor
from skde.chebyshev._effects import Effects
from skde.losses import Loss
from skde.optimize import Optimizer
from skde.stacking import (
    DEBlendClassifier,
    DEBlendRegressor,
    DEStackingClassifier,
    DEStackingRegressor,
    FittedMember,
    StandardizedClassifier,
    StandardizedRegressor,
)
from skde.stacking.blend import BaseBlend

State = dict[str, Any]
_N_EVEN_ROWS = 1000


def _gather_members(stored: object, state: State) -> None:
    """Format 2 keeps a stack's members as ``FittedMember`` records."""
    is_stack = isinstance(stored, DEStackingRegressor | DEStackingClassifier)
    if not (is_stack and "_widths" in state):
        return
    edges = np.cumsum(state.pop("_widths"))[:-1]
    columns = np.split(state.pop("oof_predictions_"), edges, axis=1)
    calibrators = state.pop("calibrators_", {})
    state["members_"] = [
        FittedMember(
            name=name,
            model=state["estimators_"][i],
            method=state["stack_method_"][i],
            classes=classes,
            columns=columns[i],
            fit_time=float(state["fit_times_"][i]),
            calibrator=calibrators.get(name),
        )
        for i, (name, classes) in enumerate(state.pop("_member_classes").items())
    ]


def _list_factors(stored: object, state: State) -> None:
    """Format 3 stores Chebyshev terms sparsely, beside warps and uncertainty."""
    if not (isinstance(stored, DEChebyshevRegressor) and "term_degrees_" in state):
        return
    degrees = state.pop("term_degrees_")
    n_terms, n_features = degrees.shape
    terms, features = np.nonzero(degrees)
    state |= {
        "_factors": np.c_[terms, features, degrees[terms, features]].astype(np.intp),
        "_places": [np.arange(n_terms + 1)] * np.size(state["intercept_"]),
        "warp_": np.tile([0, np.inf], (n_features, 1)),
        # Its straight lines start at the edge, and never fade.
        "margin_": np.zeros(n_features),
        "reach_": np.full(n_features, np.inf),
        "_directions": np.zeros(n_features, dtype=np.intp),
        # It counted dates in whatever unit they came in.
        "_times": {},
        "_time_unit": None,
        "_uncertainty": [None] * np.size(state["intercept_"]),
        "cv_loss_": np.nan,
    }


def _keep_class_numbers(stored: object, state: State) -> None:
    """Format 4 fits members on real labels, floors them, and cross-fits by group."""
    if isinstance(stored, BaseBlend) and "coef_" in state:
        state["_limits"] = None
    if "members_" not in state:
        return
    if state["_is_blended"]:
        state["_oof_groups"] = None
    else:
        n_classes = state["members_"][0].n_classes
        state["_top_classes"] = np.arange(n_classes) if n_classes else None
    for member in state["members_"]:
        # Its columns were taken in whatever order it gave them.
        own = np.asarray(getattr(member.model, "classes_", []))
        if member.method != "predict" and 0 < member.n_classes == len(own):
            member.classes = own


def _leave_uncalibrated(stored: object, state: State) -> None:
    """Format 5 calibrates a blend's probabilities, and gives its classes offsets."""
    if "positive" in state:
        state["pos_label"] = None
    if isinstance(stored, DEBlendClassifier | DEStackingClassifier):
        state["calibrate"] = False
    if isinstance(stored, BaseBlend) and "coef_" in state:
        state["is_score_"] = state["loss_"] < 0
        if "classes_" in state:
            state["calibration_"] = state["_regrets"] = None
            state["class_offsets_"] = np.zeros(len(state["classes_"]))


def _keep_every_member(stored: object, state: State) -> None:
    """Format 6 drops members, reads raw frames, and keeps rows for intervals."""
    if isinstance(stored, DEStackingRegressor | DEStackingClassifier):
        state |= {"on_error": "raise", "max_members": None}
    if "members_" in state:
        state |= {"dropped_": [], "_passes_frame": False}
    if isinstance(stored, DEBlendRegressor) and "coef_" in state:
        state |= {"_blends": [], "_sample": None}
    if "scaler_" in state:
        state["_encoding"] = None


def _explain_evenly(stored: object, state: State) -> None:
    """Format 7 has links, levels, missing values, effects and components."""
    if not isinstance(stored, DEChebyshevRegressor):
        return
    state |= {"link": "auto", "categorical_features": None, "max_terms": "auto"}
    if "coef_" not in state:
        return
    times = {"times": state.pop("_times"), "time_unit": state.pop("_time_unit")}
    state |= {
        "link_": "identity",
        "categories_": {},
        "_reading": {"markers": {}, **times},
        "_ceilings": np.full(len(state["_places"]), np.inf),
        "_averages": {},
        "components_": None,
        "_components": [],
    }
    # Its rows are gone. Rows that fill the mapped domain evenly stand in for them.
    stored.__dict__.update(state)
    model, (n_features, _) = stored._expansion(), state["knots_"].shape
    even = (
        2 * LatinHypercube(n_features, scramble=False, rng=0).random(_N_EVEN_ROWS) - 1
    )
    X = np.column_stack(
        list(map(np.interp, even.T, model.bases.images, model.bases.knots))
    )
    weights, highest = np.full(len(X), 1 / len(X)), model.highest()
    averages = model.bases.averaged(X, weights, highest).averages
    state["_averages"] = {j: averages[j] for j in highest}
    state["_effects"] = Effects.of(model, X, weights)._asdict()


#: The first step turns an object's state of format 1 into format 2, and so on.
_STEPS: list[Callable[[object, State], None]] = [
    _gather_members,
    _list_factors,
    _keep_class_numbers,
    _leave_uncalibrated,
    _keep_every_member,
    _explain_evenly,
]
FORMAT = len(_STEPS) + 1


def _migrate(stored: object, state: State) -> State:
    state = dict(state)
    found = state.pop("_skde_format", 1)
    if found > FORMAT:
        raise ValueError(
            f"This {type(stored).__name__} was stored in format {found}, by a newer "
            f"skde than this one, which reads formats up to {FORMAT}. Upgrade skde."
        )
    for step in _STEPS[found - 1 :]:
        step(stored, state)
    return state


def _version(base: Any) -> None:
    def __getstate__(self: Any) -> State:
        return super(base, self).__getstate__() | {"_skde_format": FORMAT}

    def __setstate__(self: Any, state: State) -> None:
        super(base, self).__setstate__(_migrate(self, state))

    base.__getstate__, base.__setstate__ = __getstate__, __setstate__


def version_pickles() -> None:
    """Make the package's objects record their format, and migrate as they load.

    They cannot inherit this, because the steps import them.
    """
    wrappers = StandardizedRegressor, StandardizedClassifier
    for base in (SearchEstimator, Loss, Optimizer, *wrappers):
        _version(base)
