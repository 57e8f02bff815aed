"""Export fitted models. ONNX needs the ``onnx`` extra.

Importing this module registers skde's estimators with skl2onnx, where that works.
"""

from contextlib import suppress

from skde.export._models import register
from skde.export._onnx import to_onnx

__all__ = ["to_onnx"]

with suppress(ImportError):
    register()
