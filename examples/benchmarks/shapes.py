"""Fit time and memory on awkward shapes of table, and time against CatBoost's."""

import time
import tracemalloc
import warnings

import arena
import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from report import print_table
from threadpoolctl import threadpool_limits

USUAL = {"rows": 2000, "columns": 10, "levels": 0, "classes": 0}
#: What to multiply by ten, and in which table.
GROWTH = [
    ("rows", {"rows": 200}),
    ("rows", {"rows": 2000}),
    ("rows", {"rows": 20_000}),
    ("columns", {"columns": 10}),
    ("columns", {"columns": 100}),
    ("columns", {"rows": 100, "columns": 100}),
    ("levels", {"rows": 20_000, "levels": 30}),
    ("levels", {"rows": 20_000, "levels": 300}),
    ("classes", {"classes": 3}),
]
WHOLE = ("GiveMeSomeCredit", "customer_satisfaction_in_airline")


def simulate(rows, columns, levels, classes):
    """Return the task, a frame of which five columns matter, and a noisy target."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("x")
    y = np.sin(2 * X.x0) + X.x1 * (1 + X.x2) + np.abs(X.x3) + X.x4 / 2
    y = y.to_numpy() + rng.normal(size=rows)
    if levels:
        codes = rng.integers(levels, size=rows)
        X["level"], y = codes.astype(str), y + rng.normal(size=levels)[codes]
    if classes:
        return "multiclass", X, pd.qcut(y, classes, labels=False)
    return "regression", X, y


def seconds(model, X, y):
    start = time.process_time()
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        model.fit(X, y)
    return time.process_time() - start


@arena.CACHE.cache
def measure_peer(task, X, y):
    return seconds(arena.catboost(task), arena.for_catboost(X), y)


def measure(task, X, y):
    """Return our seconds and peak megabytes, and CatBoost's seconds."""
    ours = seconds(arena.network(task), X, y)
    tracemalloc.start()
    seconds(arena.network(task), X, y)
    peak = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    return ours, peak, measure_peer(task, X, y)


def measure_simulated(shape):
    return measure(*simulate(*shape))


def measure_whole(name):
    X, y = arena.load(name, max_rows=None)
    ours, peak, theirs = measure(arena.index().task[name], X, y)
    return name, len(y), f"{ours:.1f}", f"{peak:.0f}", f"{ours / theirs:.2f}"


def growth():
    pairs = [
        [tuple((USUAL | base | {key: k * base[key]}).values()) for k in (1, 10)]
        for key, base in GROWTH
    ]
    shapes = sorted({shape for pair in pairs for shape in pair}, reverse=True)
    results = Parallel(n_jobs=-1)(map(delayed(measure_simulated), shapes))
    found = dict(zip(shapes, np.array(results), strict=True))
    for (key, _), (small, large) in zip(GROWTH, pairs, strict=True):
        sizes = zip(large, USUAL, strict=True)
        name = ", ".join(f"{n:,} {what}" for n, what in sizes if n)
        ratios = (f"{each:.1f}" for each in (found[large] / found[small])[:2])
        peer = (f"{found[s][0] / found[s][2]:.2f}" for s in (small, large))
        yield name, key, *ratios, *peer


def main():
    header = ["table", "ten times the", "time", "memory"]
    header += ["time / CatBoost's, before", "after"]
    print_table("Growth of a fit's cost", header, growth())
    header = ["table", "rows", "seconds", "peak MB", "time / CatBoost's"]
    whole = Parallel(n_jobs=-1)(map(delayed(measure_whole), WHOLE))
    print_table("Whole tables", header, whole)
