"""Send sample weights, groups and other fit parameters where they belong."""

import inspect
from typing import Any

from sklearn import get_config
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import (
    MetadataRouter,
    MethodMapping,
    get_routing_for_object,
    process_routing,
)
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
    fitted_here = members if splitter else {}
    by_member: dict[str, dict[str, Any]] = {name: {} for name in members}
    if "groups" in params and not _uses_groups(splitter):
        requests = map(get_routing_for_object, fitted_here.values())
        if not (
            routing_enabled() and any(r.consumes("fit", ["groups"]) for r in requests)
        ):
            raise ValueError(
                "groups were given, but cv ignores them. Use a splitter such as "
                "cv=GroupKFold(), or leave groups out."
            )
    if not routing_enabled():
        for name, member in fitted_here.items():
            by_member[name] = _weight_params(member, sample_weight, name)
        return by_member, params

    for_top = get_routing_for_object(stack.final_estimator).consumes("fit", params)
    only_for_top = for_top - get_routing_for_object(stack).consumes("fit", params)
    params = {name: params[name] for name in params.keys() - only_for_top}
    routed = process_routing(stack, "fit", sample_weight=sample_weight, **params)
    by_member |= {name: dict(routed[name]["fit"]) for name in fitted_here}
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
    """Return the weights, and whatever else the final estimator requests."""
    weights = _weight_params(top, sample_weight)
    if not routing_enabled():
        return weights
    mapping = MethodMapping().add(caller="fit", callee="fit")
    router = MetadataRouter(owner="stack").add(top=top, method_mapping=mapping)
    requested = {name: params[name] for name in sorted(router.consumes("fit", params))}
    return weights | router.route_params(caller="fit", params=requested)["top"]["fit"]


def _weight_params(
    estimator: Any, sample_weight: Any, member: str | None = None
) -> dict[str, Any]:
    """Return the keywords under which a member or the top layer takes the weights."""
    if sample_weight is None:
        return {}
    if keywords := _weight_keywords(estimator, is_final=True):
        return dict.fromkeys(keywords, sample_weight)
    role, remedy = "final_estimator", "Replace it, or fit without sample_weight."
    if member is not None:
        role = f"Member {member!r}"
        remedy = (
            "Replace it, or call sklearn.set_config(enable_metadata_routing=True) so "
            "that only the members that request weights get them."
        )
    raise TypeError(
        f"{role} ({type(estimator).__name__}) does not support sample weights. {remedy}"
    )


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
    inner = getattr(estimator, "estimator", getattr(estimator, "regressor", None))
    parameters = inspect.signature(estimator.fit).parameters.values()
    # Searches and target transformers pass on whatever they are given.
    passes_on = is_final and any(p.kind is p.VAR_KEYWORD for p in parameters)
    if has_fit_parameter(estimator, "sample_weight"):
        return ["sample_weight"]
    if passes_on and inner is not None and not isinstance(estimator, FrozenEstimator):
        return _weight_keywords(inner, is_final)
    return ["sample_weight"] if passes_on else []
