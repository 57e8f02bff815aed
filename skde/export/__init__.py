"""Export fitted models. ONNX needs the ``onnx`` extra.

Importing this module registers skde's estimators with skl2onnx, where that works.
"""

from contextlib import suppress

from skde.export._models import register
from skde.export._onnx import to_onnx
from skde.export._sql import to_sql

__all__ = ["to_onnx", "to_sql"]

with suppress(ImportError):
    register()
