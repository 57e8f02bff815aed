"""Growth of time, and peak memory, from 100,000 to 1,000,000 rows."""

import tracemalloc

import numpy as np
from common import synthetic_predictions, timed
from report import print_table
from scipy.special import expit, softmax
from sklearn.datasets import make_friedman1

from skde import (
    DEBlendClassifier,
    DEBlendRegressor,
    DEChebyshevClassifier,
    DEChebyshevRegressor,
)
from skde.losses import Quantile, Tweedie

SIZES = (100_000, 1_000_000)


def curved_table(n_rows):
    return make_friedman1(n_rows, 10, noise=1, random_state=0)


def curved_counts(n_rows):
    X, y = curved_table(n_rows)
    return X, np.random.default_rng(0).poisson(np.exp(y / 10 - 1))


def curved_classes(n_rows):
    X, y = curved_table(n_rows)
    return X, y > 15


def positive_predictions(n_rows):
    predictions, y = synthetic_predictions(n_rows, 20)
    return np.exp(predictions / 3), np.exp(y / 3)


def probabilities(n_rows):
    predictions, y = synthetic_predictions(n_rows, 20)
    return expit(3 * predictions), y > 0


def cases():
    yield "Chebyshev, 10 features", DEChebyshevRegressor(), curved_table
    yield "Chebyshev, Poisson", DEChebyshevRegressor(loss="poisson"), curved_counts
    yield "Chebyshev, two classes", DEChebyshevClassifier(), curved_classes
    regression = ["squared_error", "absolute_error", "huber", "max_error", "mape"]
    for loss in (*regression, "trimmed", "poisson", Quantile(0.9), Tweedie(1.5)):
        yield f"blend, {loss}", DEBlendRegressor(loss), positive_predictions
    for loss in ("log_loss", "brier"):
        yield f"blend, {loss}", DEBlendClassifier(loss), probabilities
    for loss in ("roc_auc", "average_precision", "accuracy", "balanced_accuracy", "f1"):
        yield f"blend, {loss}", DEBlendClassifier(loss), probabilities


def measure(model, data):
    model.set_params(random_state=0)
    tracemalloc.start()
    seconds, _ = timed(model.fit, *data)
    model.predict(data[0])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak / 1e6


def rows():
    for name, model, make_data in cases():
        (small, _), (large, peak) = (measure(model, make_data(n)) for n in SIZES)
        yield name, f"{large:.1f}", f"{large / small:.1f}", f"{peak:.0f}"


def many_classes(n_classes):
    rng = np.random.default_rng(0)
    y = rng.integers(n_classes, size=20_000)
    logits = rng.normal(2 * np.eye(n_classes)[y][:, None], size=(len(y), 5, n_classes))
    return softmax(logits, axis=2).reshape(len(y), -1), y


def growth_with_classes():
    for loss in ("log_loss", "roc_auc", "balanced_accuracy", "f1"):
        blend = DEBlendClassifier(loss, random_state=0)
        few, many = (timed(blend.fit, *many_classes(k))[0] for k in (10, 100))
        yield loss, f"{many:.1f}", f"{many / few:.1f}"


def main():
    header = ["fit", "seconds at 1,000,000", "ratio to 100,000", "peak MB beyond input"]
    print_table("Scale; blends have 20 members", header, rows())
    header = ["loss", "seconds at 100 classes", "ratio to 10 classes"]
    print_table("Five members on 20,000 rows", header, growth_with_classes())
