"""Run all the benchmarks, or those named. docs/benchmarks.md has the method."""

import argparse
import importlib
import os
import platform
import sys
from pathlib import Path

import numpy as np
import scipy
import sklearn

NAMES = (
    "headline",
    "arena",
    "portfolio",
    "explanations",
    "exports",
    "forecast",
    "raw",
    "stacking",
    "classification",
    "libraries",
    "grid",
    "folds",
    "chebyshev",
    "chebyshev_full",
    "surrogates",
    "awkward",
    "uncertainty",
    "speed",
    "scale",
    "shapes",
    "bbob",
    "design",
    "one_basin",
)

if __name__ == "__main__":
    root = Path(__file__).parents[2]
    # The awkward families are those that the tests draw from.
    sys.path += [str(root / "examples"), str(root / "tests" / "makers")]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of: {', '.join(NAMES)}")
    names = parser.parse_args().names or NAMES
    if unknown := set(names) - set(NAMES):
        parser.error(f"unknown benchmarks: {sorted(unknown)}")
    print(
        f"{platform.machine()}, {os.cpu_count()} cores, Python "
        f"{platform.python_version()}, NumPy {np.__version__}, SciPy "
        f"{scipy.__version__}, scikit-learn {sklearn.__version__}"
    )
    for name in names:
        importlib.import_module(name).main()
