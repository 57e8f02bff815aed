"""Losses that score many candidates at once. Lower is always better."""

from skde._utils import publish
from skde.losses._adapters import FunctionLoss, ScorerLoss
from skde.losses._base import (
    ClassificationLoss,
    Loss,
    PiecewiseLinearLoss,
    RowLoss,
    SmoothLoss,
)
from skde.losses._classification import (
    F1,
    Accuracy,
    BalancedAccuracy,
    Brier,
    LogLoss,
    RocAuc,
)
from skde.losses._names import LossLike, check_loss, get_loss
from skde.losses._regression import (
    MAPE,
    R2,
    AbsoluteError,
    Huber,
    MaxError,
    Quantile,
    RootMeanSquaredError,
    RootMeanSquaredLogError,
    SquaredError,
    SquaredLogError,
    Trimmed,
    Tweedie,
)

__all__ = [
    "F1",
    "MAPE",
    "R2",
    "AbsoluteError",
    "Accuracy",
    "BalancedAccuracy",
    "Brier",
    "ClassificationLoss",
    "FunctionLoss",
    "Huber",
    "LogLoss",
    "Loss",
    "LossLike",
    "MaxError",
    "PiecewiseLinearLoss",
    "Quantile",
    "RocAuc",
    "RootMeanSquaredError",
    "RootMeanSquaredLogError",
    "RowLoss",
    "ScorerLoss",
    "SmoothLoss",
    "SquaredError",
    "SquaredLogError",
    "Trimmed",
    "Tweedie",
    "check_loss",
    "get_loss",
]

publish(__name__)
