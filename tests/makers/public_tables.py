"""The public tables in the folder that ``SKDE_DATA`` names; see docs/data.md."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

REGRESSION = ["boston", "concrete", "ccpp", "airfoil", "energy", "yacht", "kin8nm"]
REGRESSION += ["abalone", "wine_red", "auto_mpg", "california", "insurance"]
TIME_ORDERED = ["bike_day", "bike_hour"]
CLASSIFICATION = ["phoneme", "spambase", "german_credit", "mammography", "segment"]
CLASSIFICATION += ["ecoli"]


def path(name):
    return min(Path(os.environ["SKDE_DATA"]).glob(f"{name}.*"))


def load(name, max_rows=None):
    """Return the complete rows, one-hot encoded; with ``max_rows``, a random sample."""
    frame = pd.read_csv(path(name)).dropna()
    if max_rows:
        frame = frame.iloc[np.random.default_rng(0).permutation(len(frame))[:max_rows]]
    y = frame.pop(frame.columns[-1]).to_numpy()
    return pd.get_dummies(frame).to_numpy(dtype=float), y
