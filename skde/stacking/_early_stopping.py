"""Give a fold's held-out rows to a member that can stop early."""

from typing import Any

from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import get_routing_for_object, process_routing
from sklearn.utils.validation import has_fit_parameter

from skde._data import expecting_new_levels
from skde.stacking._routing import Params, routing_enabled

#: The names under which LightGBM and XGBoost take a list of the rows' weights.
_WEIGHT_LISTS = ("eval_sample_weight", "sample_weight_eval_set")


def can_stop_early(model: Any) -> bool:
    if type(model) is Pipeline:
        return can_stop_early(model.steps[-1][1])
    return getattr(model, "early_stopping", True) is not False and any(
        has_fit_parameter(model, name) for name in ("X_val", "eval_set")
    )


def check_early_stopping(members: dict[str, Any], is_prefit: bool, y: Any) -> None:
    """Raise if the setting could have no effect."""
    able = [model for model in members.values() if can_stop_early(model)]
    cause = None
    if is_prefit:
        cause = "cv='prefit' fits no member"
    elif not able:
        cause = "no member's fit takes X_val or eval_set, with its own stopping on"
    elif y.ndim > 1 and not all(get_tags(m).target_tags.multi_output for m in able):
        cause = "y has several columns, which a member that stops early cannot take"
    if cause:
        raise ValueError(f"early_stopping=True cannot take effect: {cause}.")


def validation_params(model: Any, X: Any, y: Any, weights: Any) -> Params:
    """Return the keywords under which a model's ``fit`` takes these rows, if any."""
    if not can_stop_early(model):
        return {}
    params = {"eval_set": [(X, y)]}
    if has_fit_parameter(model, "X_val"):
        params = {"X_val": X, "y_val": y}
    elif has_fit_parameter(model, "eval_X"):
        # LightGBM has deprecated eval_set.
        params = {"eval_X": X, "eval_y": y}
    if weights is not None:
        forms = {"sample_weight_val": weights} | {k: [weights] for k in _WEIGHT_LISTS}
        params |= {k: v for k, v in forms.items() if has_fit_parameter(model, k)}
    return params


def fit_with_validation(
    model: Any, X: Any, y: Any, params: Params, held_out: tuple[Any, Any, Any]
) -> None:
    """``held_out`` has the rows, their targets, and their weights or None."""
    while type(model) is Pipeline:
        pipeline, (name, model) = model, model.steps[-1]
        head = pipeline[:-1]
        for_head, params = _by_step(pipeline, name, params)
        if head.steps:
            X = head.fit_transform(X, y, **for_head)
            # A pipeline with a memory fits clones of its steps.
            pipeline.steps[:-1] = head.steps
            with expecting_new_levels():
                held_out = head.transform(held_out[0]), *held_out[1:]
    if getattr(model, "early_stopping", None) == "auto":
        # Histogram boosting would ignore the rows on a small table.
        model.set_params(early_stopping=True)
    if has_fit_parameter(model, "verbose") and not getattr(model, "verbosity", None):
        # XGBoost would print every round.
        params = {"verbose": False} | params
    model.fit(X, y, **validation_params(model, *held_out) | params)


def _by_step(pipeline: Pipeline, last: str, params: Params) -> tuple[Params, Params]:
    """Return the fit parameters of a pipeline's other steps, and of its last."""
    if routing_enabled():
        wanted = get_routing_for_object(pipeline[:-1]).consumes("fit_transform", params)
        routed = process_routing(pipeline, "fit", **params)
        return {key: params[key] for key in wanted}, dict(routed[last]["fit"])
    own = {key for key in params if key.startswith(f"{last}__")}
    return (
        {key: params[key] for key in params.keys() - own},
        {key.removeprefix(f"{last}__"): params[key] for key in own},
    )
