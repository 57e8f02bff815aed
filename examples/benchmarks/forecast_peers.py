"""What people forecast with when they have only a date."""

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

#: For each cycle, its length in days and its number of harmonics: Prophet's defaults.
HARMONICS = {1: 4, 7: 3, 365.25: 10}


def days(X):
    return ((X.when - pd.Timestamp(0)) / pd.Timedelta(days=1)).to_numpy()


def calendar(X):
    when = X.when.dt
    parts = when.hour + when.minute / 60, when.dayofweek, when.dayofyear, when.month
    return np.column_stack([days(X), *parts, when.year, X.drop(columns="when")])


def lightgbm(X):
    model = LGBMRegressor(verbose=-1, n_jobs=1, random_state=0)
    return make_pipeline(FunctionTransformer(calendar), model)


def fourier(X):
    """A line, and harmonics of each cycle that the dates span twice and resolve."""
    span, step = np.ptp(days(X)), np.median(np.diff(np.unique(days(X))))
    rates = [
        2 * np.pi * k / period
        for period, most in HARMONICS.items()
        for k in range(1, most + 1)
        if span >= 2 * period and period / k >= 1.9 * step
    ]

    def columns(X):
        # Whole months are evenly spaced, which keeps the last harmonic in bounds.
        months = 12 * X.when.dt.year + X.when.dt.month
        t = months.to_numpy() * 365.25 / 12 if step >= 28 else days(X)
        angles = np.outer(t, rates)
        waves = np.c_[np.cos(angles), np.sin(angles)].round(9)
        return np.column_stack([t / span, waves, X.drop(columns="when")])

    return make_pipeline(FunctionTransformer(columns), LinearRegression())


PEERS = {"LightGBM": lightgbm, "Fourier": fourier}
