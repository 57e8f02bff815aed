"""LightGBM's and XGBoost's trees, read from their own dumps.

What is left to skl2onnx raises ``NotImplementedError``, with the reason.
"""

import json
from typing import Any

import numpy as np
from scipy.special import logit
from sklearn.base import is_classifier

from skde.export._graph import Rows
from skde.export._links import Raw, exp, identity, logits
from skde.export._trees import Tree, sum_of_trees

_LIGHTGBM_LINKS = {
    **dict.fromkeys(["regression", "regression_l1", "huber", "fair"], identity),
    **dict.fromkeys(["quantile", "mape"], identity),
    **dict.fromkeys(["poisson", "gamma", "tweedie"], exp),
}
_XGBOOST_LOGITS = ("binary:logistic", "multi:softprob")
_XGBOOST_LINKS = {
    **dict.fromkeys(["reg:squarederror", "reg:squaredlogerror"], identity),
    **dict.fromkeys(["reg:absoluteerror", "reg:pseudohubererror"], identity),
    "reg:quantileerror": identity,
    **dict.fromkeys(["count:poisson", "reg:gamma", "reg:tweedie"], exp),
}


def _lightgbm_tree(root: dict[str, Any]) -> Tree:
    queue, nodes = [root], []
    for node in queue:
        if "leaf_coeff" in node:
            raise NotImplementedError("its leaves are linear")
        if "leaf_value" in node:
            nodes.append((True, 0, 0.0, False, 0, 0, node["leaf_value"]))
            continue
        if node["decision_type"] != "<=" or node["missing_type"] == "Zero":
            raise NotImplementedError("it has categorical splits, or zero_as_missing")
        threshold = node["threshold"]
        # Where training had no missing values, they count as zero.
        had_missing = node["missing_type"] == "NaN"
        goes_left = node["default_left"] if had_missing else threshold >= 0
        split = node["split_feature"], threshold, goes_left
        nodes.append((False, *split, len(queue), len(queue) + 1, 0.0))
        queue += node["left_child"], node["right_child"]
    return Tree(*map(np.array, zip(*nodes, strict=True)))


def _lightgbm(model: Any, rows: Rows) -> Raw:
    dump = model.booster_.dump_model()
    trees = [_lightgbm_tree(each["tree_structure"]) for each in dump["tree_info"]]
    n_outputs = dump["num_tree_per_iteration"]
    objective = dump.get("objective", "custom")
    raw = sum_of_trees(trees, rows.matrix(), n_outputs)
    if dump["average_output"]:
        raw /= len(trees) // n_outputs
    name, _, slope = objective.partition(" sigmoid:")
    if is_classifier(model) and name.split()[0] in ("binary", "multiclass"):
        return logits(raw, n_outputs, float(slope or 1))
    if is_classifier(model) or objective not in _LIGHTGBM_LINKS:
        raise NotImplementedError(f"its objective is {objective}")
    return raw, _LIGHTGBM_LINKS[objective]


def _xgboost_tree(tree: dict[str, Any]) -> Tree:
    if any(tree["split_type"]) or int(tree["tree_param"]["size_leaf_vector"]) > 1:
        raise NotImplementedError("it has categorical splits, or leaves of vectors")
    left, right = np.array(tree["left_children"]), np.array(tree["right_children"])
    # These are a leaf's value, and a split's bound in ``x < bound``.
    values = np.array(tree["split_conditions"], np.float32)
    below = np.nextafter(values, -np.inf)
    feature, goes_left = np.array(tree["split_indices"]), np.array(tree["default_left"])
    return Tree(left < 0, feature, below, goes_left, left, right, values)


def _xgboost(model: Any, rows: Rows) -> Raw:
    if model.booster not in (None, "gbtree") or not np.isnan(model.missing):
        raise NotImplementedError("its booster is not gbtree, or missing is not NaN")
    booster = model.get_booster()
    if hasattr(model, "best_iteration"):
        booster = booster[: model.best_iteration + 1]
    learner = json.loads(booster.save_raw("json"))["learner"]
    dump, objective = learner["gradient_booster"]["model"], learner["objective"]["name"]
    if objective not in (_XGBOOST_LOGITS if is_classifier(model) else _XGBOOST_LINKS):
        raise NotImplementedError(f"its objective is {objective}")
    link, n_outputs = _XGBOOST_LINKS.get(objective), max(dump["tree_info"]) + 1
    base = np.array(json.loads(learner["learner_model_param"]["base_score"]))
    if objective == "binary:logistic" or link is exp:
        base = np.log(base) if link else logit(base)
    # Parallel trees come output by output, and must take turns instead.
    order = np.argsort(dump["tree_info"], kind="stable").reshape(n_outputs, -1).T
    trees = [_xgboost_tree(dump["trees"][i]) for i in order.flat]
    for first, start in zip(trees, np.broadcast_to(base, n_outputs), strict=False):
        first.value[:] += np.float32(start)
    raw = sum_of_trees(trees, rows.as_singles().matrix(), n_outputs)
    return (raw, link) if link else logits(raw, n_outputs)


#: By name, since neither library need be installed.
READERS = {
    "lightgbm.sklearn.LGBMClassifier": _lightgbm,
    "lightgbm.sklearn.LGBMRegressor": _lightgbm,
    "xgboost.sklearn.XGBClassifier": _xgboost,
    "xgboost.sklearn.XGBRegressor": _xgboost,
}
