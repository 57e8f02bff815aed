"""Blends: weights over members' predictions. They know nothing of the members."""

from skde.stacking.blend._base import BaseBlend
from skde.stacking.blend._classifier import DEBlendClassifier
from skde.stacking.blend._regressor import DEBlendRegressor, has_several_targets
from skde.stacking.blend._report import summarise

__all__ = [
    "BaseBlend",
    "DEBlendClassifier",
    "DEBlendRegressor",
    "has_several_targets",
    "summarise",
]
