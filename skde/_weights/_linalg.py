"""Triangular factors and their inverses.

Only NumPy's LAPACK is used. SciPy bundles a second one, and the two thread pools
slow each other down when calls alternate.
"""

import numpy as np

from skde._utils import Floats, blocks

_MAX_CONDITION, _STABLE_CONDITION = 1e13, 1e4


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
        _invert_triangle(inverse := factor.copy())
        if not np.abs(inverse).max() < _STABLE_CONDITION:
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
    if gram.dtype == np.float64 or len(gram) <= 48:
        _invert_triangle(root := np.linalg.cholesky(gram).T)
        return root
    # NumPy's LAPACK would work in double precision, so go by Schur complements.
    half, root = len(gram) // 2, np.zeros_like(gram)
    root[:half, :half] = first = inverse_root(gram[:half, :half])
    cross = first.T @ gram[:half, half:]
    root[half:, half:] = second = inverse_root(gram[half:, half:] - cross.T @ cross)
    root[:half, half:] = -first @ cross @ second
    return root


def _invert_triangle(upper: Floats) -> None:
    """Invert in place, by halves: less stable than ``inv``, but far faster."""
    if len(upper) <= 48:
        upper[:] = np.linalg.inv(upper)
        return
    half = len(upper) // 2
    first, second = upper[:half, :half], upper[half:, half:]
    _invert_triangle(first)
    _invert_triangle(second)
    upper[:half, half:] = -first @ upper[:half, half:] @ second


def times_triangle(matrix: Floats, upper: Floats) -> Floats:
    """Return ``matrix @ upper`` in the matrix's precision, and skip most zeros."""
    upper = upper.astype(matrix.dtype, copy=False)
    product = np.empty((upper.shape[1], len(matrix)), matrix.dtype)
    for part in blocks(len(product), 128):
        np.matmul(upper[: part.stop, part].T, matrix.T[: part.stop], out=product[part])
    return product.T
