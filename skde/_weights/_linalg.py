"""Triangular factors and their inverses.

Only NumPy's LAPACK is used. SciPy bundles a second one, and the two thread pools
slow each other down when calls alternate.
"""

import numpy as np

from skde._utils import Floats

_MAX_CONDITION = 1e13


def unit_columns(matrix: Floats) -> tuple[Floats, Floats]:
    """Return the matrix with columns of length one or zero, and their divisors."""
    norms = np.linalg.norm(matrix, axis=0)
    norms[norms == 0] = 1
    return matrix / norms, norms


def whitener(factor: Floats) -> Floats:
    """Return ``W`` such that ``factor @ W`` has orthonormal columns.

    ``factor`` is square and upper triangular. Directions that it does not resolve
    are left out, so that solutions have the least norm.
    """
    factor, norms = unit_columns(factor)
    if np.abs(factor.diagonal()).min() * _MAX_CONDITION > 1:
        inverse = np.linalg.inv(factor)
        if np.abs(inverse).max() < _MAX_CONDITION:
            return inverse / norms[:, None]
    _, values, directions = np.linalg.svd(factor)
    kept = values * _MAX_CONDITION > values[0]
    return directions[kept].T / values[kept] / norms[:, None]


def triangle(matrix: Floats) -> Floats:
    """Return the R of a QR decomposition, padded with zero rows to be square."""
    factor = np.asarray(np.linalg.qr(matrix, mode="r"))
    if missing := matrix.shape[1] - len(factor):
        return np.pad(factor, [(0, missing), (0, 0)])
    return factor


def inverse_root(gram: Floats) -> Floats:
    """Return the upper triangle ``W`` that makes ``W.T @ gram @ W`` the identity."""
    return _invert_triangle(np.linalg.cholesky(gram).T)


def _invert_triangle(upper: Floats) -> Floats:
    """Invert by halves: less stable than ``inv``, but several times faster."""
    if len(upper) <= 32:
        return np.linalg.inv(upper)
    half = len(upper) // 2
    inverse = np.zeros_like(upper)
    inverse[:half, :half] = first = _invert_triangle(upper[:half, :half])
    inverse[half:, half:] = second = _invert_triangle(upper[half:, half:])
    inverse[:half, half:] = -first @ upper[:half, half:] @ second
    return inverse
