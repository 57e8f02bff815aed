"""A design matrix whose size does not grow with the number of levels."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from skde._utils import Floats


@dataclass(frozen=True)
class FactoredDesign:
    """The product ``[dense, codes] @ table``.

    ``dense`` holds the terms that are evaluated, and ``codes`` the rows' levels in
    one-hot form. ``table`` puts each in its place, and a missing level at its average.
    """

    dense: Floats
    codes: sparse.csr_array
    table: sparse.csr_array

    def __matmul__(self, coef: Any) -> Floats:
        own, width = self.table @ coef, self.dense.shape[1]
        return self.dense @ own[:width] + self.codes @ own[width:]

    def __pow__(self, power: int) -> Self:
        # Each cell of the product comes from one cell of the table.
        return replace(self, dense=self.dense**power, table=self.table.power(power))

    def take(self, columns: Any) -> Self:
        return replace(self, table=self.table[:, columns])

    def totals(self, weights: Floats) -> Floats:
        """Return ``weights @ design``."""
        return np.r_[weights @ self.dense, weights @ self.codes] @ self.table

    def quadratic_forms(self, matrix: sparse.csr_array) -> Floats:
        """Return ``row @ matrix @ row`` for each row. The matrix is symmetric."""
        own, width = self.table @ matrix @ self.table.T, self.dense.shape[1]
        mixed = self.dense @ own[:width, :width] + 2 * self.codes @ own[width:, :width]
        levels = (self.codes @ own[width:, width:]) * self.codes
        return np.vecdot(mixed, self.dense) + levels.sum(axis=1)
