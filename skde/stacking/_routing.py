"""Send sample weights, groups and other fit parameters where they belong."""

import inspect
from itertools import takewhile
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.feature_selection import RFE, RFECV, SelectFromModel
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection._search import BaseSearchCV
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import (
    MetadataRequest,
    MetadataRouter,
    MethodMapping,
    get_routing_for_object,
    process_routing,
)
from sklearn.utils.validation import has_fit_parameter

from skde._utils import Ints, number_groups
from skde.losses._names import takes_groups
from skde.stacking._members import NamedMembers

Params = dict[str, Any]

#: With routing off, these hand their fit parameters to ``estimator``.
_WRAPPERS = (
    CalibratedClassifierCV,
    MultiOutputClassifier,
    MultiOutputRegressor,
    RFE,
    SelectFromModel,
)


def routing_enabled() -> bool:
    return bool(get_config()["enable_metadata_routing"])


def calls(caller: str, callee: str) -> MethodMapping:
    return MethodMapping().add(caller=caller, callee=callee)


def check_params(stack: Any, params: Params) -> Params:
    """Return the fit parameters that were given a value."""
    params = {name: value for name, value in params.items() if value is not None}
    extra = sorted(set(params) - {"groups"})
    if extra and not routing_enabled():
        raise ValueError(
            f"Passing {extra} to {type(stack).__name__}.fit is only supported if "
            "enable_metadata_routing=True, which sklearn.set_config turns on."
        )
    return params


def route(
    stack: Any, members: Any, splitter: Any, top: Any, weights: Any, params: Params
) -> tuple[dict[str, Params], Params, Params]:
    """Return each member's fit parameters, the splitter's and the top layer's.

    Without a splitter the members are prefit, and get nothing.
    """
    models = members if splitter else {}
    is_split_by_groups = _uses_groups(splitter)
    if "groups" in params and not (is_split_by_groups or _rates_groups(top)):
        requests = map(get_routing_for_object, models.values())
        wanted = (request.consumes("fit", ["groups"]) for request in requests)
        if not (routing_enabled() and any(wanted)):
            raise ValueError(
                "groups were given, but cv ignores them. Use a splitter such as "
                "cv=GroupKFold(), or leave groups out."
            )
    if not routing_enabled():
        by_member = {
            name: _weight_params(model, weights, name) | _group_params(model, params)
            for name, model in models.items()
        }
        for_top = _weight_params(top, weights) | _group_params(top, params)
        return by_member, params if is_split_by_groups else {}, for_top

    # The top layer has a router of its own, since it gets the weights unasked.
    router = MetadataRouter("stack").add(top=top, method_mapping=calls("fit", "fit"))
    requested = {name: params[name] for name in router.consumes("fit", params)}
    for_top = router.route_params(caller="fit", params=requested)["top"]["fit"]
    shared = get_routing_for_object(stack).consumes("fit", params)
    params = {k: v for k, v in params.items() if k in shared or k not in requested}
    routed = process_routing(stack, "fit", sample_weight=weights, **params)
    return (
        {name: dict(routed[name]["fit"]) for name in models},
        dict(routed.get("cv", {"split": {}})["split"]),
        _weight_params(top, weights) | for_top,
    )


def hold_out_whole_groups(
    splits: list[tuple[Ints, Ints]], top: Any, groups: Any
) -> list[tuple[Ints, Ints]]:
    """Keep from a metric on groups any group that is held out only in part."""
    if groups is None or not _rates_groups(top):
        return splits
    numbers = number_groups(groups, len(groups))
    unseen = np.delete(numbers, np.concatenate([test for _, test in splits]))
    is_whole = ~np.isin(numbers, unseen)
    if not is_whole.any():
        raise ValueError(
            "The loss takes groups, but cv holds out no group whole. Use a splitter "
            "such as cv=GroupKFold()."
        )
    return [(a, b[is_whole[b]]) for a, b in splits if is_whole[b].any()]


def request_groups(router: MetadataRouter, top: Any) -> None:
    """Ask for groups on behalf of a metric that takes them."""
    if _rates_groups(top):
        request = MetadataRequest(owner="loss")
        request.fit.add_request(param="groups", alias=True)
        router.add(loss=request, method_mapping=calls("fit", "fit"))


def _rates_groups(estimator: Any) -> bool:
    """Tell whether its loss, or that of a part of it, is a metric on groups."""
    settings = estimator.get_params().items()
    return any(takes_groups(v) for k, v in settings if k.split("__")[-1] == "loss")


def _uses_groups(splitter: Any) -> bool:
    if splitter is None:
        return False
    # Only scikit-learn's own splitters can be relied on to declare it.
    is_declared = type(splitter).__module__.startswith("sklearn.")
    if not (is_declared or routing_enabled()):
        return True
    return bool(get_routing_for_object(splitter).consumes("split", ["groups"]))


def _group_params(estimator: Any, params: Params) -> Params:
    """Return any groups under the keyword that takes them with routing off."""
    if "groups" not in params or not hasattr(estimator, "fit"):
        return {}
    if isinstance(estimator, Pipeline):
        # After a step that resamples, the groups no longer match the rows.
        steps = takewhile(lambda s: not hasattr(s[1], "fit_resample"), estimator.steps)
        return {
            f"{name}__{key}": value
            for name, step in steps
            for key, value in _group_params(step, params).items()
        }
    if isinstance(estimator, TransformedTargetRegressor):
        return _group_params(estimator.regressor, params)
    takes_them = has_fit_parameter(estimator, "groups")
    if isinstance(estimator, BaseSearchCV | RFECV | NamedMembers):
        # A stack refuses groups that its splitter ignores, and a search warns.
        cv = estimator.cv
        takes_them = (
            hasattr(cv, "get_n_splits")
            and "groups" in inspect.signature(cv.split).parameters
            and _uses_groups(cv)
        )
        if hasattr(estimator, "_current_top_layer"):
            takes_them |= _rates_groups(estimator._current_top_layer())
    elif isinstance(estimator, _WRAPPERS):
        return _group_params(estimator.estimator, params)
    return {"groups": params["groups"]} if takes_them else {}


def _weight_params(estimator: Any, weights: Any, member: str | None = None) -> Params:
    """Return the keywords under which a member or the top layer takes the weights."""
    if weights is None:
        return {}
    if keywords := _weight_keywords(estimator, is_final=True):
        return dict.fromkeys(keywords, weights)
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
