"""Other libraries' models and steps: by our converters, or else by skl2onnx's."""

from contextlib import suppress
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import Pipeline

from skde.export import _boosters, _sklearn
from skde.export._graph import Block, Rows, Tensor, as_labels


def last_step(model: Any, rows: Rows) -> tuple[Any, Rows]:
    """Return the model within pipelines and searches, and the rows that reach it."""
    if type(model) is FrozenEstimator:
        return last_step(model.estimator, rows)
    if type(model) in (GridSearchCV, RandomizedSearchCV):
        return last_step(model.best_estimator_, rows)
    if type(model) is not Pipeline:
        return model, rows
    for _, step in model.steps[:-1]:
        rows = _transformed(*last_step(step, rows))
    return last_step(model[-1], rows)


def _transformed(step: Any, rows: Rows) -> Rows:
    if step in (None, "passthrough"):
        return rows
    with suppress(NotImplementedError):
        if write := _sklearn.STEPS.get(type(step)):
            return write(step, rows)
    # Later steps round as they do in scikit-learn, whatever precision this one had.
    (X, dtype, width), *_ = blocks = _by_skl2onnx(step, rows)
    is_text = np.dtype(dtype).kind == "O"
    return Rows(blocks) if is_text else Rows.of(X.doubles(), width, rows.is_single)


def other_outputs(model: Any, rows: Rows, wants_scores: bool = False) -> list[Tensor]:
    """Return predictions, or a classifier's labels and its probabilities or scores."""
    try:
        return _by_reader(model, rows, wants_scores)
    except NotImplementedError as reason:
        blocks = _by_skl2onnx(model, rows, wants_scores, str(reason))
        return [block.tensor for block in blocks]


def _by_reader(model: Any, rows: Rows, wants_scores: bool) -> list[Tensor]:
    kind = type(model)
    if kind in _sklearn.STEPS:
        return [_sklearn.STEPS[kind](model, rows).matrix()]
    name = f"{kind.__module__}.{kind.__name__}"
    if not (read := _sklearn.READERS.get(kind) or _boosters.READERS.get(name)):
        raise NotImplementedError
    raw, inverse_link = read(model, rows)
    if not is_classifier(model):
        return [inverse_link(raw)]
    classes = rows.graph.constant(as_labels(model.classes_))
    labels = classes.apply("Gather", raw.argmax())
    is_raw = wants_scores or not hasattr(model, "predict_proba")
    return [labels, raw if is_raw else inverse_link(raw)]


def _by_skl2onnx(
    model: Any, rows: Rows, wants_scores: bool = False, reason: str = ""
) -> list[Block]:
    need = f"{type(model).__name__} needs skl2onnx{reason and ' as '}{reason}"
    try:
        from skde.export._foreign import splice
    except ImportError as error:
        raise ValueError(f"{need}, but importing that fails: {error}") from error
    # Its trees misplace missing values and hang on infinite thresholds, and its steps
    # round otherwise than scikit-learn's.
    writers = dict.fromkeys([*_sklearn.TREES, *_sklearn.STEPS], _by_reader)
    try:
        return splice(model, rows, wants_scores, writers)
    except Exception as error:  # Converters fail in every way.
        raise ValueError(f"{need}, but that cannot convert it: {error}") from error
