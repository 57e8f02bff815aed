"""The arithmetic of a Gaussian process under the kernel ``exp(-distance)``."""

from typing import Any

import numpy as np
from scipy.linalg import cho_solve, cholesky, lapack
from scipy.optimize import minimize

from skde._utils import Floats, Ints, blocks

#: The length scales are learnt on so many rows, in so many evaluations.
_TUNING_ROWS, _TUNING_STEPS = 1000, 12
#: Normal priors on logarithms: the centre and the spread for the inverse of the overall
#: length scale and for the noise, and the spread of each feature's own factor.
_SCALE_PRIOR, _NOISE_PRIOR, _FEATURE_SPREAD = (-1.2, 1.0), (-1.5, 1.5), 0.7
#: A first step of unit length suits the objective in these units.
_OBJECTIVE_UNIT = 30
_BLOCK_CELLS = 2**18
_LEAST_DISTANCE = 2e-3


def distances(A: Floats, B: Floats, dtype: Any) -> Floats:
    """Their squares need double precision, or equal rows would lie apart."""
    left = np.c_[A, np.vecdot(A, A), np.ones(len(A))]
    right = np.c_[-2 * B, np.ones(len(B)), np.vecdot(B, B)].T.copy()
    found = np.empty((len(A), len(B)), dtype)
    for rows in blocks(len(A), _BLOCK_CELLS // len(B)):
        found[rows] = left[rows] @ right
        np.sqrt(np.abs(found[rows], out=found[rows]), out=found[rows])
    return found


def kernel(distances: Floats) -> Floats:
    """It overwrites the distances."""
    return np.exp(np.negative(distances, out=distances), out=distances)


def _factor(K: Floats, noise: Floats) -> Floats:
    """Overwrite a kernel matrix with the Cholesky factor of it and the noise."""
    # The jitter covers the rounding of single precision, which grows with the rows.
    K[np.diag_indices(len(K))] += noise + max(1e-3, 5e-7 * len(K))
    return cholesky(K.T, lower=True, overwrite_a=True, check_finite=False)


def tune(X: Floats, Y: Floats, weights: Floats, owners: Ints) -> tuple[Floats, float]:
    """Return each column's inverse length scale, and the noise in a row of unit weight.

    They maximise the marginal likelihood, times a prior: automatic relevance
    determination. Columns of one owner share their length scale.
    """
    X, Y, weights = (each[:_TUNING_ROWS] for each in (X, Y, weights))
    Y, n_owners = Y.astype(np.float32), owners.max() + 1
    n_rows, n_outputs = Y.shape
    # The indicators of several classes add up to one, so one of them says nothing.
    share = max(n_outputs - 1, 1) / n_outputs

    def decode(z: Floats) -> tuple[Floats, float]:
        logs = _SCALE_PRIOR[0] + _SCALE_PRIOR[1] * z[0] + _FEATURE_SPREAD * z[2:]
        noise = np.exp(_NOISE_PRIOR[0] + _NOISE_PRIOR[1] * z[1])
        return np.exp(logs)[owners] / np.sqrt(n_owners), float(noise)

    def objective(z: Floats) -> tuple[float, Floats]:
        scales, noise = decode(z)
        U = X * scales
        D = distances(U, U, np.float32)
        K = kernel(D.copy())
        slopes = K / np.where(D > _LEAST_DISTANCE, D, np.float32(np.inf))
        root = _factor(K, noise / weights)
        log_det = 2 * np.log(root.diagonal()).sum(dtype=float)
        lower = lapack.spotri(root, lower=True, overwrite_c=True)[0]
        inverse = lower + np.tril(lower, -1).T
        dual = inverse @ Y
        # The signal's variance is profiled out.
        variance = np.mean(dual * Y, dtype=float) + 1e-12
        W = n_outputs * inverse - dual @ dual.T / np.float32(variance)
        by_noise = _NOISE_PRIOR[1] * noise * W.diagonal() @ (1 / weights) / 2
        W *= slopes
        by_column = np.vecdot((W @ U.astype(np.float32)).T, U.T) - W.sum(axis=1) @ U**2
        by_owner = np.bincount(owners, by_column)
        gradient = np.r_[
            _SCALE_PRIOR[1] * by_owner.sum(), by_noise, _FEATURE_SPREAD * by_owner
        ]
        value = share * n_outputs * (n_rows * np.log(variance) + log_det) + z @ z
        return value / 2 / _OBJECTIVE_UNIT, (share * gradient + z) / _OBJECTIVE_UNIT

    start, options = np.zeros(n_owners + 2), {"maxfun": _TUNING_STEPS, "ftol": 1e-5}
    bounds = [(-8, 8)] * len(start)
    found = minimize(
        objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options
    )
    return decode(found.x)


def solve(
    X: Floats, Y: Floats, noise: Floats, n_left_out: int
) -> tuple[Floats, Floats]:
    """Return the dual coefficients, and the last rows' leave-one-out predictions."""
    root = _factor(kernel(distances(X, X, np.float32)), noise)
    dual = cho_solve((root, True), Y.astype(np.float32), check_finite=False)
    # The last block of the matrix's inverse needs only the factor's last block.
    last = slice(-n_left_out, None)
    corner = lapack.strtri(root[last, last], lower=True)[0]
    left_out = Y[last] - dual[last] / np.sum(corner**2, axis=0)[:, None]
    return dual.astype(np.float64), left_out
