"""scikit-learn's linear models, trees, scaler and imputer, in double precision.

What is left to skl2onnx raises ``NotImplementedError``, with the reason.
"""

from collections.abc import Callable
from operator import attrgetter
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn import ensemble, linear_model, svm, tree
from sklearn.base import is_classifier
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import StandardScaler

from skde.export._graph import Rows, Tensor, joined
from skde.export._links import Raw, exp, identity, logits, one_against_rest
from skde.export._trees import Tree, sum_of_trees


def _scaled(scaler: StandardScaler, rows: Rows) -> Rows:
    """Round each step as scikit-learn does, since a tree's threshold may lie there."""
    # Its newer releases also round the mean and the scale to the dtype of X.
    probe = StandardScaler().fit([[0.1]]).transform(np.array([[0.1]], np.float32))
    dtype = np.float32 if rows.is_single and not np.asarray(probe).any() else np.float64
    width, is_single = rows.width, rows.is_single
    if scaler.with_mean:
        rows = Rows.of(rows.matrix() - scaler.mean_.astype(dtype), width, is_single)
    if scaler.with_std:
        rows = Rows.of(rows.matrix() / scaler.scale_.astype(dtype), width, is_single)
    return rows


def _imputed(imputer: SimpleImputer, rows: Rows) -> Rows:
    marks_nan = imputer.missing_values != imputer.missing_values
    if marks_nan is not True or any(is_text for _, is_text in rows.columns()):
        raise NotImplementedError("it fills text, or other values than NaN")
    X, fills = rows.matrix(), imputer.statistics_.astype(np.float64)
    is_missing, kept = X.apply("IsNaN"), np.flatnonzero(~np.isnan(fills))
    marked = imputer.indicator_.features_ if imputer.add_indicator else []
    parts = [is_missing.where(fills, X).take(kept), is_missing.doubles().take(marked)]
    return Rows.of(joined(parts), len(kept) + len(marked), rows.is_single)


def _linear(model: Any, rows: Rows) -> Raw:
    coef = model.coef_.toarray() if issparse(model.coef_) else model.coef_
    coef = np.atleast_2d(coef)
    raw = rows.matrix() @ coef.T + model.intercept_
    return logits(raw, len(coef)) if is_classifier(model) else (raw, identity)


def _glm(model: Any, rows: Rows) -> Raw:
    link = getattr(model, "link", "log")
    is_log = model.power > 0 if link == "auto" else link == "log"
    return _linear(model, rows)[0], exp if is_log else identity


def _logistic(model: Any, rows: Rows) -> Raw:
    (raw, link), scheme = _linear(model, rows), getattr(model, "multi_class", None)
    if scheme == "multinomial":
        return logits(raw, len(model.classes_))
    is_by_class = scheme == "ovr" or model.solver == "liblinear"
    return raw, one_against_rest if is_by_class else link


def _sgd(model: Any, rows: Rows) -> Raw:
    if model.loss == "modified_huber":
        raise NotImplementedError("its loss is modified_huber")
    return _linear(model, rows)[0], one_against_rest


def _sum_of_fitted(estimators: Any, rows: Rows, n_outputs: int) -> Tensor:
    fields = "feature threshold missing_go_to_left children_left children_right value"
    read = attrgetter(*fields.split())
    trees = [Tree(e.tree_.children_left < 0, *read(e.tree_)) for e in estimators]
    # These trees round a row to float32, and compare it with thresholds in float64.
    return sum_of_trees(trees, rows.as_singles().matrix(), n_outputs)


def _forest(model: Any, rows: Rows) -> Raw:
    trees = getattr(model, "estimators_", [model])
    total = _sum_of_fitted(trees, rows, trees[0].tree_.value[0].size)
    return total / len(trees), identity


def _boosting(model: Any, rows: Rows) -> Raw:
    if model.init not in (None, "zero"):
        raise NotImplementedError("it starts from another estimator")
    n_outputs = model.estimators_.shape[1]
    raw = model.learning_rate * _sum_of_fitted(model.estimators_.flat, rows, n_outputs)
    if not is_classifier(model):
        return raw if model.init else raw + model.init_.constant_, identity
    slope = 2 if model.loss == "exponential" else 1
    if not model.init:
        logs = np.log(model.init_.class_prior_.clip(np.finfo(float).eps))
        raw += logs - logs.mean() if n_outputs > 1 else np.diff(logs) / slope
    return logits(raw, n_outputs, slope)


def _histogram_boosting(model: Any, rows: Rows) -> Raw:
    name = type(model).__name__
    if model.is_categorical_ is not None:
        raise ValueError(f"{name} has categorical features; encode them before it.")
    if not isinstance(model.loss, str):
        raise ValueError(f"{name} has a custom loss, whose link is unknown.")
    # scikit-learn offers no public way to these trees.
    stages, baseline = model._predictors, model._baseline_prediction
    fields = "is_leaf feature_idx num_threshold missing_go_to_left left right value"
    trees = [
        Tree(*(each.nodes[field] for field in fields.split()))
        for stage in stages
        for each in stage
    ]
    raw = sum_of_trees(trees, rows.matrix(), baseline.size) + baseline
    if is_classifier(model):
        return logits(raw, baseline.size)
    return raw, exp if model.loss in ("poisson", "gamma") else identity


_LINEAR = """
    ARDRegression BayesianRidge ElasticNet ElasticNetCV HuberRegressor Lars LarsCV Lasso
    LassoCV LassoLars LassoLarsCV LassoLarsIC LinearRegression MultiTaskElasticNet
    MultiTaskElasticNetCV MultiTaskLasso MultiTaskLassoCV OrthogonalMatchingPursuit
    OrthogonalMatchingPursuitCV Perceptron QuantileRegressor Ridge RidgeCV
    RidgeClassifier RidgeClassifierCV SGDRegressor TheilSenRegressor
"""
#: By exact type, since a subclass may predict otherwise.
STEPS = {StandardScaler: _scaled, SimpleImputer: _imputed}
TREES: dict[type, Callable[[Any, Rows], Raw]] = {
    getattr(module, stem + task): read
    for module, stem, read in [
        (tree, "DecisionTree", _forest),
        (tree, "ExtraTree", _forest),
        (ensemble, "RandomForest", _forest),
        (ensemble, "ExtraTrees", _forest),
        (ensemble, "GradientBoosting", _boosting),
        (ensemble, "HistGradientBoosting", _histogram_boosting),
    ]
    for task in ("Regressor", "Classifier")
}
READERS = TREES | {
    **{getattr(linear_model, name): _linear for name in _LINEAR.split()},
    svm.LinearSVC: _linear,
    svm.LinearSVR: _linear,
    LinearDiscriminantAnalysis: _linear,
    linear_model.GammaRegressor: _glm,
    linear_model.PoissonRegressor: _glm,
    linear_model.TweedieRegressor: _glm,
    linear_model.LogisticRegression: _logistic,
    linear_model.LogisticRegressionCV: _logistic,
    linear_model.SGDClassifier: _sgd,
}
