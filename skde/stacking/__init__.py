"""Stacks and blends: members' out-of-fold predictions, and weights over them."""

from skde.stacking._defaults import (
    StandardizedClassifier,
    StandardizedRegressor,
    default_classifiers,
    default_regressors,
)
from skde.stacking._fitted_member import FittedMember
from skde.stacking._fold_average import FoldAverage
from skde.stacking._selection import members_from_grid
from skde.stacking._stack_classifier import DEStackingClassifier
from skde.stacking._stack_regressor import DEStackingRegressor
from skde.stacking.blend import DEBlendClassifier, DEBlendRegressor

__all__ = [
    "DEBlendClassifier",
    "DEBlendRegressor",
    "DEStackingClassifier",
    "DEStackingRegressor",
    "FittedMember",
    "FoldAverage",
    "StandardizedClassifier",
    "StandardizedRegressor",
    "default_classifiers",
    "default_regressors",
    "members_from_grid",
]
