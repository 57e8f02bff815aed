"""From format 7 (skde 0.2.0) to format 8. ``kinds`` names an object's classes."""

from typing import Any

import numpy as np

from skde._migrations._record import Record, State

_RENAMED = {
    "_blends": "blends_",
    "_floor": "floor_",
    "_limits": "floor_limits_",
    "_regrets": "regrets_",
    "_top_classes": "top_classes_",
}


def upgrade(kinds: set[str], state: State) -> None:
    if "SearchEstimator" in kinds:
        state |= {new: state.pop(old) for old, new in _RENAMED.items() if old in state}
    if "BaseBlend" in kinds:
        state["max_members"] = None
        if "coef_" in state:
            state |= {"alpha_": 0.0 * state["shrinkage_"], "cv_loss_": np.nan}
    if "_sample" in state:
        sample = state.pop("_sample")
        state["_bounds"] = sample and {"sample": sample}
        state |= dict.fromkeys(["grades_", "cut_points_"])
    if "BaseChebyshev" in kinds:
        state |= dict.fromkeys(["max_effects", "interaction_cst", "periodic"])
        state["store_cv_predictions"] = False
    if "BaseStack" in kinds:
        state["early_stopping"] = False
    if "scaler_" in state:
        _standardized(state)
    if "_factors" in state:
        _network(state)


def _schema(kinds: list[str], categories: State | Any, words: Any) -> Record:
    """With words for missing numbers, a schema compares levels by their spelling."""
    fields = {"kinds": kinds, "categories": categories, "missing_words": words}
    added: State = {key: {} for key in ("infrequent", "fill_values", "utc_offsets")}
    added |= {"ordered": [], "cycles": [], "novelty": {}}
    return Record("Schema", 8, fields | added)


def _standardized(state: State) -> None:
    encoding, n_features = state.pop("_encoding"), state["n_features_in_"]
    kinds = ["ticks" if encoding is None else "any"] * n_features
    if encoding is None:
        marked = np.zeros(n_features, bool)
        encoding = {"levels": {}, "medians": state["scaler_"].mean_, "marked": marked}
    # Each level was spelt after a colon, and a missing one as empty text.
    categories = {
        j: np.array([word[1:] if word else None for word in words.tolist()], object)
        for j, words in encoding["levels"].items()
    }
    state |= {
        "schema_": _schema(kinds, categories, {}),
        "one_hot_": {j: len(levels) for j, levels in categories.items()},
        "medians_": encoding["medians"],
        "has_missing_": encoding["marked"],
    }


def _network(state: State) -> None:
    reading, categories = state.pop("_reading"), state.pop("categories_")
    usual = "number" if reading["time_unit"] else "ticks"
    kinds = [reading["times"].get(j, usual) for j in range(state["n_features_in_"])]
    for j, levels in categories.items():
        kinds[j] = "text" if any(isinstance(v, str) for v in levels) else "number"
    coef = np.vstack([state.pop("intercept_"), np.atleast_2d(state.pop("coef_")).T])
    del state["domain_"], state["degree_"]
    n_levels = np.array([len(categories.get(j, ())) for j in range(len(kinds))])
    bases = {
        "scaling": state.pop("scaling_"),
        "knots": state.pop("knots_"),
        "mapped_knots": state.pop("mapped_knots_"),
        "warps": state.pop("warp_"),
        "margin": state.pop("margin_"),
        "reach": state.pop("reach_"),
        "damping": np.ones(len(kinds)),
        "directions": state.pop("_directions"),
        "extrapolation": state["extrapolation"],
        "n_levels": n_levels * (n_levels > 2),
        "periods": np.zeros(len(kinds)),
        "averages": state.pop("_averages"),
    }
    model = {
        "schema": _schema(kinds, categories, reading["markers"]),
        "bases": bases,
        "terms": _terms(state.pop("_factors")),
        "coef": coef,
        "is_classifier": state["link_"] in ("logit", "softmax"),
        "link": state.pop("link_"),
        "ceilings": state.pop("_ceilings"),
    }
    state["_model"], state["_selection"] = Record("ChebyshevModel", 8, model), []
    state["_inference"], state["_has_offset"] = _inference(state, coef), False


def _terms(factors: Any) -> Any:
    """Turn rows of term, feature and degree into a padded row of pairs per term."""
    factors = factors[np.lexsort((factors[:, 1], factors[:, 0]))]
    owners = factors[:, 0]
    slots = np.arange(len(owners)) - owners.searchsorted(owners)
    shape = owners.max(initial=-1) + 1, slots.max(initial=0) + 1, 2
    terms = np.zeros(shape, np.intp)
    terms[owners, slots] = factors[:, 1:]
    return terms


def _inference(state: State, coef: Any) -> State:
    if anova := state.pop("_effects"):
        anova = dict(anova)
        entries = [anova.pop(key) for key in ("terms", "owners", "transform")]
        anova |= {"entries": (_terms(anova.pop("factors")), *entries), "means": None}
    known, places = state.pop("_uncertainty"), state.pop("_places")
    parts = state.pop("_components", []) or [
        own and own | {"places": rows, "weights": coef[rows, output]}
        for output, (own, rows) in enumerate(zip(known, places, strict=True))
    ]
    covariances = [
        own
        and {
            "indices": own["places"],
            "coef": own["weights"],
            "root": (own["root"], np.ones(len(own["root"]))),
            "curvature": own.get("bends", np.zeros(state["n_features_in_"])),
            "unresolved": 0.0,
            "omitted": 0.0,
            "grids": {},
        }
        for own in parts
    ]
    mixing, slack = None, state.pop("_slack", None)
    if parts[0] and "variance" in parts[0]:
        variances = np.array([own["variance"] for own in parts])
        mixing = state["components_"], variances, slack
    intervals = [_intervals(own) if own and "noise" in own else None for own in known]
    return {
        "anova": anova,
        "covariances": covariances,
        "mixing": mixing,
        "intervals": intervals,
        "frequencies": None,
    }


def _intervals(own: State) -> State:
    """They knew nothing of levels, weights or the target's range."""
    fields = {key: own[key] for key in ("quantiles", "levels", "floor", "power")}
    added = {"levels": np.empty((0, 2), np.intp), "offsets": np.empty(0), "power": 0.0}
    fields |= {"noise": own["noise"] | added, "atoms": [None, None]}
    fields["limits"] = np.array([-np.inf, np.inf])
    return {"mixed": fields, "by_weight": None, "usual_weight": None}
