"""Load the public tables that the scripts and tests share.

The files are not part of the repository. ``SKDE_DATA`` names their folder.
"""

import os
from pathlib import Path

import numpy as np
import pandas as pd

REGRESSION = (
    "boston",
    "concrete",
    "ccpp",
    "airfoil",
    "energy",
    "yacht",
    "kin8nm",
    "abalone",
    "wine_red",
    "auto_mpg",
    "california",
    "insurance",
)
TIME_ORDERED = ("bike_day", "bike_hour")
CLASSIFICATION = (
    "phoneme",
    "spambase",
    "german_credit",
    "mammography",
    "segment",
    "ecoli",
)
UNSET = (
    "SKDE_DATA is not set. Point it at a folder of CSV files with a header row and "
    "the target last. Concrete Compressive Strength, Combined Cycle Power Plant and "
    "most others are published by the UCI Machine Learning Repository, and Boston "
    "housing by StatLib. docs/data.md lists every file and its source."
)


def data_folder():
    if not os.environ.get("SKDE_DATA"):
        raise SystemExit(UNSET)
    return Path(os.environ["SKDE_DATA"])


def load(name, max_rows=None):
    """Return X and y, with strings one-hot encoded and incomplete rows dropped.

    With ``max_rows`` the rows are shuffled, and then cut to that number.
    """
    paths = sorted(data_folder().glob(f"{name}.csv*"))
    if not paths:
        raise FileNotFoundError(f"SKDE_DATA={data_folder()} has no {name}.csv[.gz].")
    table = pd.read_csv(paths[0]).dropna()
    X = pd.get_dummies(table.iloc[:, :-1]).to_numpy(dtype=float)
    y = table.iloc[:, -1].to_numpy()
    if max_rows is None:
        return X, y
    rows = np.random.default_rng(0).permutation(len(y))[:max_rows]
    return X[rows], y[rows]
