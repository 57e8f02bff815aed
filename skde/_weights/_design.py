"""A design matrix that need not fit in memory."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property
from typing import Self

import numpy as np

from skde._utils import Floats

#: A design of more values than this is built anew, block by block, on every pass.
KEPT_VALUES = 2 * 10**7


class Design:
    """A design matrix, transposed. ``build`` gives it for a slice of the rows."""

    def __init__(
        self, build: Callable[[slice], Floats], parts: Iterable[slice], n_values: int
    ) -> None:
        self._parts = parts = list(parts)

        def block(index: int) -> Floats:
            return build(parts[index])

        self._n_values = n_values
        self._block = cache(block) if n_values <= KEPT_VALUES else block

    @classmethod
    def of(cls, matrix: Floats) -> Self:
        """Wrap a matrix of shape (n_rows, n_coefficients)."""
        return cls(lambda _: matrix.T, [slice(None)], matrix.size)

    def __iter__(self) -> Iterator[tuple[slice, Floats]]:
        return ((rows, self._block(i)) for i, rows in enumerate(self._parts))

    @cached_property
    def single(self) -> Self:
        """The same in single precision."""
        whole, starts = self._block, [rows.start for rows in self._parts]

        def build(rows: slice) -> Floats:
            return whole(starts.index(rows.start)).astype(np.float32)

        return type(self)(build, self._parts, self._n_values)

    def matrix(self) -> Floats:
        """Return it whole, with a row for each row of the data."""
        blocks = [block for _, block in self]
        return (np.hstack(blocks) if blocks[1:] else blocks[0]).T

    def predict(self, coef: Floats) -> Floats:
        return np.hstack([coef @ block for _, block in self])

    def totals(self, values: Floats) -> Floats:
        """Return each column's sum over the rows, weighted by each row of values."""
        return np.sum([values[:, rows] @ block.T for rows, block in self], axis=0)

    def grams(self, weights: Floats) -> Floats:
        """Return the Gram matrix under each row of weights."""
        grams = None
        for rows, block in self:
            if grams is None:
                grams = np.zeros((len(weights), len(block), len(block)))
            for gram, roots in zip(grams, np.sqrt(weights[:, rows]), strict=True):
                scaled = block * roots.astype(block.dtype)
                gram += scaled @ scaled.T
        assert grams is not None
        return grams
