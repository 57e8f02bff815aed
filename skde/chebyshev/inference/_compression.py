"""Store a covariance matrix in space that is linear in the number of coefficients."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.fft import dct

from skde._utils import Floats

#: A standard error is then off by at most 1 / sqrt(2 * 256), or 4%, in the mean square.
_MAX_RANK = 256
#: A root of no more values than this is not worth rounding coarsely.
_FEW_VALUES = 128**2
#: Rounding may change the standard errors of some typical rows by this share.
_TOLERANCE = 0.015


def compress(root: Floats, design: Floats) -> tuple[NDArray[Any], Floats]:
    """Return short rows and their scales, which give about the same ``root @ root.T``.

    A subsampled random cosine transform of the rows keeps the length of any sum of them
    (Ailon and Chazelle, 2009). So the relative error is the same near and far from the
    data, and however much the terms cancel, which a truncated spectrum cannot offer.
    Rounding does suffer from cancellation, and is checked on the rows of ``design``.
    Rows of zeros are left out, and have a scale of zero.
    """
    is_kept, width = root.any(axis=1), root.shape[1]
    rng, rank = np.random.default_rng(0), min(width, _MAX_RANK)
    mixed = dct(root[is_kept] * rng.choice([-1.0, 1.0], width), norm="ortho")
    mixed = mixed[:, rng.permutation(width)[:rank]] * np.sqrt(width / rank)
    design, scales = design[:, is_kept], np.zeros(len(root))
    sizes, exact = np.abs(mixed).max(axis=1), _lengths(design @ mixed)
    integers: list[Any] = [np.int8, np.int16] * (mixed.size > _FEW_VALUES) + [np.int32]
    for kind in integers:
        scales[is_kept] = steps = sizes / np.iinfo(kind).max
        rounded = np.rint(mixed / steps[:, None])
        errors = _lengths(design * steps @ rounded) / exact - 1
        if np.sqrt(np.mean(errors**2)) <= _TOLERANCE:
            return rounded.astype(kind), scales
    return mixed, is_kept.astype(float)


def expand(rows: NDArray[Any], scales: Floats) -> Floats:
    """Return the root that :func:`compress` stored."""
    root, is_kept = np.zeros((len(scales), rows.shape[1])), scales > 0
    root[is_kept] = rows * scales[is_kept, None]
    return root


def _lengths(rows: Floats) -> Floats:
    return np.linalg.norm(rows, axis=1) + 1e-300
