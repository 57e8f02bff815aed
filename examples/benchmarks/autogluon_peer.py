"""Fit AutoGluon's best preset on one thread. It runs in an environment of its own.

The arguments are a folder with ``train.csv`` and ``test.csv``, the task, the seconds
allowed, and the columns to read as categories and as dates, each joined by "|".
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from autogluon.tabular import TabularPredictor

METRICS = {"regression": "rmse", "binary": "roc_auc", "multiclass": "log_loss"}

if __name__ == "__main__":
    folder, task, seconds = Path(sys.argv[1]), sys.argv[2], float(sys.argv[3])
    categories, dates = (list(filter(None, names.split("|"))) for names in sys.argv[4:])
    types = dict.fromkeys(categories, "category")
    train, test = (
        pd.read_csv(folder / name, dtype=types, parse_dates=dates, low_memory=False)
        for name in ("train.csv", "test.csv")
    )
    start = time.perf_counter()
    predictor = TabularPredictor("y", task, METRICS[task], folder / "models", 0).fit(
        train,
        presets="best_quality",
        time_limit=seconds,
        num_cpus=1,
        ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
        ds_args={"memory_safe_fits": False},
    )
    seconds = time.perf_counter() - start
    predict = predictor.predict if task == "regression" else predictor.predict_proba
    found = predict(test)
    found = found if task == "regression" else found.sort_index(axis=1)
    np.savez(folder / "result.npz", predictions=found, seconds=seconds)
