"""A fitted curve as one of NumPy's Chebyshev series."""

import numpy as np
from numpy.polynomial import Chebyshev
from numpy.polynomial.chebyshev import chebpts1, chebtrim
from scipy.fft import dct

from skde._utils import EPSILON
from skde.chebyshev.model._model import ChebyshevModel
from skde.losses._links import IDENTITY

_SIZES = 2 ** np.arange(6, 18)
_TOLERANCE = 1e-13


def as_series(model: ChebyshevModel) -> Chebyshev:
    """Return a series in the one feature, interpolating under a warp or a link."""
    curve, link = model.expansion, model.mean_link
    domain = curve.bases.knots[0]
    if link is IDENTITY and curve.bases[0].is_straight:
        # NumPy cannot map an interval of no length, as a constant feature has.
        degrees = np.r_[0, curve.terms.numbers[:, 0]]
        coef = np.bincount(degrees[degrees >= 0], curve.coef[degrees >= 0, 0])
        return Chebyshev(coef, domain if np.ptp(domain) else None)
    # Far from zero, x itself is known less finely.
    tolerance = max(_TOLERANCE, EPSILON * np.abs(domain).max() / np.ptp(domain))
    for size in _SIZES:
        x = np.interp(chebpts1(size)[::-1], [-1, 1], domain)
        coef = dct(link.inverse(curve(x[:, None])[:, 0])) / size
        coef[0] /= 2
        negligible = tolerance * np.abs(coef).max()
        if np.abs(coef[size // 2 :]).max() <= negligible:
            return Chebyshev(chebtrim(coef, negligible / 100), domain)
    raise ValueError(
        f"This curve is warped so much that no series of {_SIZES[-1]:,} terms in x "
        "follows it. Fit with scaling='minmax', or on the logarithm of x."
    )
