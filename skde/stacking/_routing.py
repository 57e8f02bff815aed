"""Send sample weights, groups and other fit parameters where they belong."""

import inspect
from typing import Any

from sklearn import get_config
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object, process_routing
from sklearn.utils.validation import has_fit_parameter


def routing_enabled() -> bool:
    return bool(get_config()["enable_metadata_routing"])


def check_param_names(stack: Any, params: dict[str, Any]) -> None:
    extra = sorted(set(params) - {"groups"})
    if extra and not routing_enabled():
        raise ValueError(
            f"Passing {extra} to {type(stack).__name__}.fit is only supported if "
            "enable_metadata_routing=True, which sklearn.set_config turns on."
        )


def route(
    stack: Any,
    members: dict[str, Any],
    splitter: Any,
    sample_weight: Any,
    params: dict[str, Any],
) -> tuple[dict[str, dict[str, Any]], dict[str, Any]]:
    """Return each member's fit parameters, and the splitter's.

    Without a splitter the members are prefit, and get nothing.
    """
    if params.get("groups") is not None and not _uses_groups(splitter):
        requests = (get_routing_for_object(member) for member in members.values())
        if not (
            routing_enabled() and any(r.consumes("fit", ["groups"]) for r in requests)
        ):
            name = type(splitter).__name__ if splitter else "'prefit'"
            raise ValueError(
                f"groups were given, but cv={name} ignores them. "
                "Use a splitter such as cv=GroupKFold(), or leave groups out."
            )
    if not routing_enabled():
        return {
            name: weight_params(f"Member {name!r}", member, sample_weight)
            if splitter
            else {}
            for name, member in members.items()
        }, params
    routed = process_routing(stack, "fit", sample_weight=sample_weight, **params)
    by_member = {
        name: dict(routed[name]["fit"]) if splitter else {} for name in members
    }
    return by_member, dict(routed["cv"]["split"]) if "cv" in routed else {}


def _uses_groups(splitter: Any) -> bool:
    if splitter is None:
        return False
    # Only scikit-learn's own splitters can be relied on to declare it.
    is_declared = splitter.split.__module__.startswith("sklearn.")
    if not (is_declared or routing_enabled()):
        return True
    return bool(get_routing_for_object(splitter).consumes("split", ["groups"]))


def top_layer_params(
    top: Any, sample_weight: Any, params: dict[str, Any]
) -> dict[str, Any]:
    """Return the final estimator's fit parameters."""
    if not routing_enabled():
        return weight_params("final_estimator", top, sample_weight)
    requested = get_routing_for_object(top).consumes("fit", params)
    chosen = {name: params[name] for name in requested}
    return chosen | weight_params("final_estimator", top, sample_weight)


def weight_params(role: str, estimator: Any, sample_weight: Any) -> dict[str, Any]:
    """Return the keywords under which an estimator takes the weights."""
    if sample_weight is None:
        return {}
    keywords = _weight_keywords(estimator, is_final=True)
    if not keywords:
        raise TypeError(
            f"{role} ({type(estimator).__name__}) does not support sample weights. "
            "Replace it, fit without sample_weight or, for a member, call "
            "sklearn.set_config(enable_metadata_routing=True), so that only the "
            "members that request weights get them."
        )
    return dict.fromkeys(keywords, sample_weight)


def _weight_keywords(estimator: Any, is_final: bool) -> list[str]:
    if isinstance(estimator, Pipeline) and not routing_enabled():
        last = len(estimator.steps) - 1
        by_step = [
            [f"{name}__{key}" for key in _weight_keywords(step, is_final and i == last)]
            for i, (name, step) in enumerate(estimator.steps)
        ]
        if is_final and not by_step[-1]:
            return []
        return [keyword for keywords in by_step for keyword in keywords]
    if not hasattr(estimator, "fit"):
        return []
    parameters = inspect.signature(estimator.fit).parameters.values()
    # Searches and target transformers pass on whatever they are given.
    passes_on = is_final and any(p.kind is p.VAR_KEYWORD for p in parameters)
    if passes_on or has_fit_parameter(estimator, "sample_weight"):
        return ["sample_weight"]
    return []
