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
from skde.losses._classification import AveragePrecision, Brier, LogLoss, RocAuc
from skde.losses._labels import (
    F1,
    Accuracy,
    BalancedAccuracy,
    Cost,
    LabelLoss,
    MatthewsCorrelation,
    QuadraticKappa,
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
    "AveragePrecision",
    "BalancedAccuracy",
    "Brier",
    "ClassificationLoss",
    "Cost",
    "FunctionLoss",
    "Huber",
    "LabelLoss",
    "LogLoss",
    "Loss",
    "LossLike",
    "MatthewsCorrelation",
    "MaxError",
    "PiecewiseLinearLoss",
    "QuadraticKappa",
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
