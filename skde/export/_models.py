"""Each estimator's methods as nodes. They follow the methods of the same names."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier

from skde._utils import EPSILON, feature_names
from skde.chebyshev import DEChebyshevClassifier, DEChebyshevRegressor
from skde.export._chebyshev import predict_network, read_levels
from skde.export._graph import ML, Rows, Tensor, as_labels, joined
from skde.export._others import last_step, other_outputs
from skde.stacking import (
    DEBlendClassifier,
    DEBlendRegressor,
    DEStackingClassifier,
    DEStackingRegressor,
    FittedMember,
    FoldAverage,
    StandardizedClassifier,
    StandardizedRegressor,
)
from skde.stacking._outputs import align_classes

_ESTIMATORS = (
    DEBlendClassifier,
    DEBlendRegressor,
    DEChebyshevClassifier,
    DEChebyshevRegressor,
    DEStackingClassifier,
    DEStackingRegressor,
    StandardizedClassifier,
    StandardizedRegressor,
)


def register() -> None:
    from skde.export import _foreign

    _foreign.register(_ESTIMATORS, outputs, _n_targets)


def _n_targets(model: Any) -> int:
    if isinstance(model, DEStackingRegressor):
        return int(model.members_[0].columns.shape[1])
    return int(np.size(getattr(model, "intercept_", 0)))


def outputs(model: Any, rows: Rows, n_targets: int) -> list[Tensor]:
    """Return a regressor's predictions, or a classifier's labels and probabilities."""
    if not is_classifier(model):
        return [predict(model, rows, n_targets)]
    places, chances = classify(model, rows)
    labels = rows.graph.constant(as_labels(model.classes_))
    return [labels.apply("Gather", places), chances]


def predict(model: Any, rows: Rows, n_targets: int) -> Tensor:
    """Return a regressor's predictions, with a column per target."""
    model, rows = last_step(model, rows)
    match model:
        case DEChebyshevRegressor():
            return predict_network(model, rows)
        case DEBlendRegressor():
            X, places = rows.matrix(), np.arange(rows.width)
            return joined(
                [
                    _weighted_sum(blend, X.take(places[t::n_targets]))
                    for t, blend in enumerate(model.blends_ or [model])
                ]
            )
        case DEStackingRegressor():
            return predict(model.final_estimator_, _features(model, rows), n_targets)
        case StandardizedRegressor():
            inner = predict(model.estimator_, _standardized(model, rows), 1)
            return model.target_center_ + model.target_scale_ * inner
        case FoldAverage():
            return _mean([predict(each, rows, n_targets) for each in _folds(model)])
    return other_outputs(model, rows)[0].doubles().shaped(n_targets)


def classify(model: Any, rows: Rows) -> tuple[Tensor, Tensor]:
    """Return each row's place in ``classes_``, and the probabilities."""
    model, rows = last_step(model, rows)
    match model:
        case DEChebyshevClassifier():
            logits = predict_network(model, rows)
            logits = logits * [0, 1] if len(model.classes_) == 2 else logits
            chances = logits.apply("Softmax", axis=1)
            return _decide(model, logits, chances), chances
        case DEBlendClassifier():
            chances = _blended(model, rows.matrix())
            return _decide(model, _log(chances), chances), chances
        case DEStackingClassifier():
            top = model.final_estimator_
            places, chances = classify(top, _features(model, rows))
            classes = getattr(model, "top_classes_", model.classes_)
            alignment = _alignment(top, classes)
            table = rows.graph.constant(alignment.argmax(axis=1).astype(np.int64))
            return table.apply("Gather", places), chances @ alignment
        case StandardizedClassifier():
            return classify(model.estimator_, _standardized(model, rows))
    labels, chances = other_outputs(model, rows)
    classes = as_labels(model.classes_)
    keys = "keys_strings" if classes.dtype == object else "keys_int64s"
    index: Any = {keys: classes.tolist(), "values_int64s": list(range(len(classes)))}
    places = labels.shaped().apply("LabelEncoder", domain=ML, **index)
    return places, chances.doubles().shaped(len(classes))


def _log(chances: Tensor) -> Tensor:
    return chances.at_least(EPSILON**2).apply("Log")


def _decide(model: Any, logs: Tensor, chances: Tensor) -> Tensor:
    if model.regrets_ is None:
        return (logs + model.class_offsets_).argmax()
    return (model.class_offsets_ - _log(chances @ model.regrets_)).argmax()


def _mean(parts: list[Tensor]) -> Tensor:
    return sum(parts[1:], parts[0]) / len(parts)


def _folds(average: FoldAverage) -> list[Any]:
    if average.train_indices_:
        raise ValueError("its fold models take precomputed kernels; use refit=True.")
    return average.estimators_


def _standardized(model: Any, rows: Rows) -> Rows:
    schema, scaler = model.schema_, model.scaler_
    X = read_levels(schema, feature_names(model), rows)
    if model.one_hot_:
        X = joined(
            [
                x.equals(np.arange(model.one_hot_[j])).doubles()
                if j in model.one_hot_
                else x
                for j, x in ((j, X.take([j])) for j in range(rows.width))
            ]
        )
    is_missing, indicated = X.apply("IsNaN"), np.flatnonzero(model.has_missing_)
    indicators = [is_missing.take(indicated).doubles()] if len(indicated) else []
    X = joined([is_missing.where(model.medians_, X), *indicators])
    X = (X - scaler.mean_ * scaler.with_mean) / scaler.scale_
    return Rows.of(X, len(scaler.scale_))


def _weighted_sum(blend: Any, members: Tensor) -> Tensor:
    if (floor := blend.floor_) is not None and blend.floor_limits_ is not None:
        members = (members > blend.floor_limits_).where(members, floor)
    total = members @ blend.coef_[:, None] + blend.intercept_
    if (cuts := getattr(blend, "cut_points_", None)) is not None:
        steps = np.diff(blend.grades_)[:, None]
        return (total > cuts).doubles() @ steps + blend.grades_[0]
    return total if floor is None else (total > 0).where(total, floor)


def _blended(blend: Any, X: Tensor) -> Tensor:
    X, n_classes = X.clip(0, 1), len(blend.classes_)
    if n_classes == 2:
        mix = _weighted_sum(blend, X) * [-1, 1] + [1, 0]
    else:
        X = X.shaped(len(blend.coef_), n_classes)
        X = (X / (X @ np.ones((n_classes, 1)))).apply("Transpose", perm=[0, 2, 1])
        mix = _weighted_sum(blend, X).shaped(n_classes)
    mix = mix.clip(0, 1)
    if (fit := blend.calibration_) is None:
        return mix
    logs = (mix + fit["floors"]).apply("Log") / fit["temperature"] + fit["biases"]
    return logs.apply("Softmax", axis=1)


def _features(stack: Any, rows: Rows) -> Rows:
    """Return what the top layer sees. Members of weight zero are left out."""
    if isinstance(getattr(stack, "classes_", None), list):
        raise ValueError("A multilabel stack cannot be exported to ONNX.")
    members, parts = stack.members_, {}
    for member in stack.weighted_members_:
        try:
            parts[member.name] = _columns(member, rows)
        except ValueError as error:
            message = f"Member {member.name!r} cannot be exported to ONNX: {error}"
            raise ValueError(message) from error
    filler = next(iter(parts.values()))
    columns = [parts.get(member.name, filler) for member in members]
    width = sum(member.columns.shape[1] for member in members)
    blocks = Rows.of(joined(columns), width).blocks
    return Rows(blocks + rows.blocks if stack.passthrough else blocks)


def _columns(member: FittedMember, rows: Rows) -> Tensor:
    model, classes = member.model, member.classes
    folds = _folds(model) if isinstance(model, FoldAverage) else [model]
    if hasattr(folds[0], "averages_folds"):
        raise ValueError("of the portfolio, only the network can. Export that alone.")
    if not is_classifier(folds[0]):
        return predict(model, rows, member.columns.shape[1])
    assert classes is not None
    if member.method == "predict":
        return _votes(folds, rows, member)
    if member.method == "predict_proba":
        values = _mean([classify(m, rows)[1] @ _alignment(m, classes) for m in folds])
    else:
        values = _mean([_scores(each, rows, classes) for each in folds])
        if member.calibrator is None:
            return values
        width = member.calibrator.n_features_in_
        values = classify(member.calibrator, Rows.of(values, width))[1]
        values @= _alignment(member.calibrator, np.arange(len(classes)))
    return values.take([1]) if len(classes) == 2 else values


def _alignment(model: Any, classes: Any) -> Any:
    """Return the matrix that puts a model's probabilities in the classes' order."""
    return align_classes(model, "predict_proba", np.eye(len(model.classes_)), classes)


def _scores(model: Any, rows: Rows, classes: Any) -> Tensor:
    if len(model.classes_) != len(classes):
        raise ValueError("it has no score for some of the classes.")
    scores = other_outputs(*last_step(model, rows), wants_scores=True)[1].doubles()
    return scores.take([-1]) if len(classes) == 2 else scores


def _votes(folds: list[Any], rows: Rows, member: FittedMember) -> Tensor:
    """Return the commonest label: as it is if it is a number, or else as its place."""
    constant, classes = rows.graph.constant, np.asarray(member.classes)
    votes = [
        constant(_alignment(each, classes)).apply("Gather", classify(each, rows)[0])
        for each in folds
    ]
    is_numbered = member.numbers_labels or classes.dtype.kind in "OSU"
    values = np.arange(len(classes)) if is_numbered else classes
    return constant(np.c_[values].astype(float)).apply("Gather", _mean(votes).argmax())
