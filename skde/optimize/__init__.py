"""Population search: one loop, the algorithms, and the domains they search."""

from skde._utils import publish
from skde.optimize._base import Optimizer, Search
from skde.optimize._de import DE
from skde.optimize._domains import Box, Domain, Simplex
from skde.optimize._loss_search import minimize_loss as minimize_loss
from skde.optimize._lshade import LSHADE
from skde.optimize._mde import MDE
from skde.optimize._minimize import get_optimizer, minimize
from skde.optimize._pso import PSO

__all__ = [
    "DE",
    "LSHADE",
    "MDE",
    "PSO",
    "Box",
    "Domain",
    "Optimizer",
    "Search",
    "Simplex",
    "get_optimizer",
    "minimize",
]

publish(__name__)
