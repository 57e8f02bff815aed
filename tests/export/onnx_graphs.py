"""Run ONNX graphs, and compare them with the estimators' own methods."""

import numpy as np
import onnx
import onnxruntime
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal

from skde.export import to_onnx

try:
    import skl2onnx
except ImportError:
    # skl2onnx 1.20 imports a class that scikit-learn 1.10 has removed.
    if tuple(map(int, sklearn.__version__.split(".")[:2])) < (1, 10):
        raise
    skl2onnx = None

needs_skl2onnx = pytest.mark.skipif(not skl2onnx, reason="skl2onnx cannot be imported")


def run(graph, X):
    onnx.checker.check_model(graph, full_check=True)
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    names = [each.name for each in session.get_inputs()]
    parts = [np.asarray(X)] if names == ["X"] else [X[[c]].to_numpy() for c in X]
    return session.run(None, dict(zip(names, parts, strict=True)))


def check(model, X, tolerance=1e-9, exported_with=None):
    graph = to_onnx(model, X if exported_with is None else exported_with)
    *labels, values = run(graph, X)
    if labels:
        assert_array_equal(labels[0], model.predict(X))
    if not labels or hasattr(model, "predict_proba"):
        expected = model.predict_proba(X) if labels else model.predict(X)
        assert_allclose(values, expected.reshape(len(X), -1), tolerance, tolerance)
    assert run(graph, X[:0])[-1].shape == values[:0].shape
