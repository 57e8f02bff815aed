"""From format 1 (skde 0.1.0) to format 7. ``kinds`` names an object's classes."""

import numpy as np

from skde._migrations._record import Record, State


def upgrade(kinds: set[str], state: State) -> None:
    if "positive" in state:
        state["pos_label"] = None
    if kinds & {"DEBlendClassifier", "DEStackingClassifier"}:
        state["calibrate"] = False
    if kinds & {"DEStackingRegressor", "DEStackingClassifier"}:
        state |= {"on_error": "raise", "max_members": None}
        if "_widths" in state:
            _stack(state)
    if kinds & {"DEBlendRegressor", "DEBlendClassifier"} and "coef_" in state:
        state |= {"_limits": None, "is_score_": state["loss_"] < 0}
        if "classes_" in state:
            offsets = np.zeros(len(state["classes_"]))
            state |= {"calibration_": None, "_regrets": None, "class_offsets_": offsets}
        else:
            state |= {"_blends": [], "_sample": None}
    if "scaler_" in state:
        state["_encoding"] = None
    if "DEChebyshevRegressor" in kinds:
        state |= {"link": "auto", "categorical_features": None, "max_terms": "auto"}
        if "coef_" in state:
            _network(state)


def _stack(state: State) -> None:
    edges = np.cumsum(state.pop("_widths"))[:-1]
    columns = np.split(state.pop("oof_predictions_"), edges, axis=1)
    calibrators, members = state.pop("calibrators_", {}), []
    for i, (name, classes) in enumerate(state.pop("_member_classes").items()):
        model, method = state["estimators_"][i], state["stack_method_"][i]
        n_classes = 0 if classes is None else len(classes)
        # Its columns were taken in whatever order it gave them.
        own = np.asarray(getattr(model, "classes_", []))
        fields = {
            "name": name,
            "model": model,
            "method": method,
            "classes": own
            if method != "predict" and 0 < n_classes == len(own)
            else classes,
            "columns": columns[i],
            "fit_time": float(state["fit_times_"][i]),
            "calibrator": calibrators.get(name),
            "numbers_labels": False,
            "error": None,
        }
        members.append(Record("FittedMember", 7, fields))
    state |= {"members_": members, "dropped_": [], "_passes_frame": False}
    if state["_is_blended"]:
        state["_oof_groups"] = None
    else:
        state["_top_classes"] = np.arange(n_classes) if n_classes else None


def _network(state: State) -> None:
    degrees, n_targets = state.pop("term_degrees_"), np.size(state["intercept_"])
    (n_terms, n_features), (terms, features) = degrees.shape, np.nonzero(degrees)
    # Its rows are gone, so each polynomial is averaged over [-1, 1] instead.
    means = np.zeros(degrees.max(initial=0) + 2)
    means[:-1:2] = 1 / (1 - np.arange(0.0, len(means) - 1, 2) ** 2)
    state |= {
        "_factors": np.c_[terms, features, degrees[terms, features]].astype(np.intp),
        "_places": [np.arange(n_terms + 1)] * n_targets,
        "warp_": np.tile([0, np.inf], (n_features, 1)),
        # Its straight lines start at the edge, and never fade.
        "margin_": np.zeros(n_features),
        "reach_": np.full(n_features, np.inf),
        "_directions": np.zeros(n_features, dtype=np.intp),
        "_reading": {"markers": {}, "times": {}, "time_unit": None},
        "_uncertainty": [None] * n_targets,
        "_ceilings": np.full(n_targets, np.inf),
        "_averages": dict.fromkeys(features.tolist(), means),
        "_effects": None,
        "_components": [],
        "components_": None,
        "categories_": {},
        "link_": "identity",
        "cv_loss_": np.nan,
    }
