"""scikit-learn estimators fitted by evolutionary search."""

from skde import losses, optimize, portfolio
from skde._base import SearchEstimator
from skde._data import Schema
from skde._migrations import version_pickles
from skde._summary import Summary
from skde._utils import publish
from skde.chebyshev import ChebyshevModel, DEChebyshevClassifier, DEChebyshevRegressor
from skde.portfolio import portfolio_classifiers, portfolio_regressors
from skde.stacking import (
    DEBlendClassifier,
    DEBlendRegressor,
    DEStackingClassifier,
    DEStackingRegressor,
    FittedMember,
    FoldAverage,
    StandardizedClassifier,
    StandardizedRegressor,
    default_classifiers,
    default_regressors,
    members_from_grid,
)

__version__ = "0.3.0.dev0"

__all__ = [
    "ChebyshevModel",
    "DEBlendClassifier",
    "DEBlendRegressor",
    "DEChebyshevClassifier",
    "DEChebyshevRegressor",
    "DEStackingClassifier",
    "DEStackingRegressor",
    "FittedMember",
    "FoldAverage",
    "Schema",
    "StandardizedClassifier",
    "StandardizedRegressor",
    "Summary",
    "default_classifiers",
    "default_regressors",
    "losses",
    "members_from_grid",
    "optimize",
    "portfolio",
    "portfolio_classifiers",
    "portfolio_regressors",
]

publish(__name__)
for _stored in (
    SearchEstimator,
    losses.Loss,
    optimize.Optimizer,
    StandardizedRegressor,
    StandardizedClassifier,
    FittedMember,
    Schema,
    ChebyshevModel,
    portfolio.EncodedRegressor,
    portfolio.EncodedClassifier,
    portfolio.LaplaceKernelRegressor,
    portfolio.LaplaceKernelClassifier,
    portfolio.TableEncoder,
):
    version_pickles(_stored)
