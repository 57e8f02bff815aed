"""The arithmetic of a Gaussian process under the kernel ``exp(-distance)``."""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy.linalg import cho_solve, cholesky, lapack
from scipy.optimize import minimize

from skde._utils import Floats, Ints, blocks

#: The length scales are first learnt on so many rows, and then on so many blocks of
#: neighbours, of so many rows each.
_FIRST_ROWS, _N_BLOCKS, _BLOCK_ROWS = 1000, 8, 400
_FIRST_STEPS, _STEPS = 5, 12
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
    determination. Columns of one owner share their length scale. On many rows it is a
    composite likelihood of neighbourhoods, which are as dense as the whole table and so
    show detail that a random sample cannot.
    """
    Y, n_owners = Y.astype(np.float32), owners.max() + 1

    def decode(z: Floats) -> tuple[Floats, float]:
        z = z.clip(-8, 8)
        logs = _SCALE_PRIOR[0] + _SCALE_PRIOR[1] * z[0] + _FEATURE_SPREAD * z[2:]
        noise = np.exp(_NOISE_PRIOR[0] + _NOISE_PRIOR[1] * z[1])
        return np.exp(logs)[owners] / np.sqrt(n_owners), float(noise)

    def objective(z: Floats, parts: list[Ints]) -> tuple[float, Floats]:
        scales, noise = decode(z)
        found = [_Block.of(X[p] * scales, Y[p], noise / weights[p]) for p in parts]
        value, by_column, by_noise = _likelihood(found)
        by_owner = np.bincount(owners, by_column)
        gradient = np.r_[
            _SCALE_PRIOR[1] * by_owner.sum(),
            _NOISE_PRIOR[1] * by_noise,
            _FEATURE_SPREAD * by_owner,
        ]
        value, gradient = float(value + z @ z / 2), gradient + z
        return value / _OBJECTIVE_UNIT, gradient / _OBJECTIVE_UNIT

    def descend(z: Floats, parts: list[Ints], steps: int) -> Floats:
        options = {"maxfun": steps, "ftol": 1e-5}
        return minimize(objective, z, (parts,), "L-BFGS-B", True, options=options).x

    z, parts = np.zeros(n_owners + 2), [np.arange(min(len(X), _FIRST_ROWS))]
    if len(X) > _FIRST_ROWS:
        z = descend(z, parts, _FIRST_STEPS)
        parts = _neighbourhoods(X * decode(z)[0])
    return decode(descend(z, parts, _STEPS))


def _neighbourhoods(X: Floats) -> list[Ints]:
    """Take the nearest rows to the first that is left, again and again."""
    rest = np.arange(len(X))
    parts: list[Ints] = []
    while len(rest) and len(parts) < _N_BLOCKS:
        order = np.sum((X[rest] - X[rest[0]]) ** 2, axis=1).argsort(kind="stable")
        parts.append(rest[order[:_BLOCK_ROWS]])
        rest = np.sort(rest[order[_BLOCK_ROWS:]])
    return parts


class _Block(NamedTuple):
    """Some scaled rows, and what the likelihood needs of their covariance matrix."""

    X: Floats
    noise: Floats
    inverse: Floats
    log_det: float
    dual: Floats
    misfit: float
    #: Each kernel value over its distance.
    slopes: Floats

    @classmethod
    def of(cls, X: Floats, Y: Floats, noise: Floats) -> Self:
        D = distances(X, X, np.float32)
        K = kernel(D.copy())
        slopes = K / np.where(D > _LEAST_DISTANCE, D, np.float32(np.inf))
        root = _factor(K, noise)
        log_det = 2 * np.log(root.diagonal()).sum(dtype=float)
        lower = lapack.spotri(root, lower=True, overwrite_c=True)[0]
        dual = (inverse := lower + np.tril(lower, -1).T) @ Y
        misfit = np.sum(dual * Y, dtype=float)
        return cls(X.astype(np.float32), noise, inverse, log_det, dual, misfit, slopes)


def _likelihood(parts: list[_Block]) -> tuple[float, Floats, float]:
    """Return minus its logarithm, and its slopes in those of the scales and the noise.

    The signal's variance is profiled out.
    """
    n_rows, n_outputs = sum(len(p.X) for p in parts), parts[0].dual.shape[1]
    variance = sum(p.misfit for p in parts) / (n_rows * n_outputs) + 1e-12
    value = n_rows * np.log(variance) + sum(p.log_det for p in parts)
    by_column, by_noise = np.zeros(parts[0].X.shape[1]), 0.0
    for p in parts:
        W = p.inverse - p.dual @ p.dual.T / np.float32(variance * n_outputs)
        by_noise += float(W.diagonal() @ p.noise) / 2
        W *= p.slopes
        by_column += np.sum((W @ p.X) * p.X, axis=0) - W.sum(axis=1) @ p.X**2
    # The indicators of several classes add up to one, so one of them says nothing.
    count = max(n_outputs - 1, 1)
    return count * value / 2, count * by_column, count * by_noise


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
