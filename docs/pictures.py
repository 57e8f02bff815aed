"""Redraw the pictures in this folder, by running the examples that they illustrate."""

import doctest
import runpy
from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).parent
SCRIPTS = {"bakery": "plot_4_business_loss", "rare_classes": "plot_9_rare_classes"}

if __name__ == "__main__":
    plt.switch_backend("agg")
    readme = DOCS.parent / "README.md"
    doctest.testfile(str(readme), module_relative=False, raise_on_error=True)
    plt.savefig(DOCS / "effects.png")
    for name, script in SCRIPTS.items():
        runpy.run_path(str(DOCS.parent / "examples" / "gallery" / f"{script}.py"))
        plt.savefig(DOCS / f"{name}.png")
