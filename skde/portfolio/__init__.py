"""Members for a stack whose only aim is accuracy."""

from skde._utils import publish
from skde.portfolio._encoded import EncodedClassifier, EncodedRegressor
from skde.portfolio._encoder import TableEncoder
from skde.portfolio._kernel import LaplaceKernelClassifier, LaplaceKernelRegressor
from skde.portfolio._members import portfolio_classifiers, portfolio_regressors

__all__ = [
    "EncodedClassifier",
    "EncodedRegressor",
    "LaplaceKernelClassifier",
    "LaplaceKernelRegressor",
    "TableEncoder",
    "portfolio_classifiers",
    "portfolio_regressors",
]

publish(__name__)
