"""The usual surrogates, each of which takes the box of the inputs as ``domain``."""

from math import comb

import numpy as np
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

_MAX_CANDIDATES, _MAX_DEGREE = 1100, 16


def gaussian_process(domain):
    """From one start, or with shorter scales allowed, it often predicts a constant."""
    low, high = np.array(domain, dtype=float)
    kernel = ConstantKernel(1, (1e-2, 1e6)) * RBF(np.full(len(low), 0.5), (0.05, 1e3))
    kernel += WhiteKernel(0.1, (1e-12, 1))
    return make_pipeline(
        FunctionTransformer(lambda X: (X - low) / (high - low)),
        GaussianProcessRegressor(
            kernel, normalize_y=True, n_restarts_optimizer=1, random_state=0
        ),
    )


class SparseChaos:
    """OpenTURNS' Legendre chaos, by least-angle regression and leave-one-out.

    The total degree rises until that error has not fallen for three degrees.
    """

    def __init__(self, domain):
        self.domain = domain

    def fit(self, X, y):
        import openturns as ot

        ot.TBB.Disable()
        n_inputs = X.shape[1]
        ranges = zip(*self.domain, strict=True)
        inputs = ot.JointDistribution([ot.Uniform(*ends) for ends in ranges])
        basis = ot.OrthogonalProductPolynomialFactory([ot.LegendreFactory()] * n_inputs)
        selection = ot.LeastSquaresMetaModelSelectionFactory(
            ot.LARS(), ot.CorrectedLeaveOneOut()
        )
        lowest, best = np.inf, 0
        for degree in range(1, _MAX_DEGREE + 1):
            size = comb(n_inputs + degree, degree)
            if size > _MAX_CANDIDATES or degree > best + 3:
                break
            terms, solver = (
                ot.FixedStrategy(basis, size),
                ot.LeastSquaresStrategy(selection),
            )
            chaos = ot.FunctionalChaosAlgorithm(X, y[:, None], inputs, terms, solver)
            chaos.run()
            result = chaos.getResult()
            if (error := min(result.getErrorHistory())) < lowest:
                lowest, best, self.model_ = error, degree, result.getMetaModel()
        return self

    def predict(self, X):
        return np.ravel(self.model_(X))
