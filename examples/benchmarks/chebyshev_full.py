"""The Chebyshev comparison on all rows of the tables that it otherwise cuts short."""

import tables
from chebyshev import MAX_ROWS, compare


def main():
    data = {name: tables.load(name) for name in (*tables.REGRESSION, "bike_hour")}
    large = {name: (X, y) for name, (X, y) in data.items() if len(y) > MAX_ROWS}
    compare("Full-size tables: RMSE as a ratio to gradient boosting's", large)
