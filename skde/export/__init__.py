"""Export fitted models to ONNX. It needs the ``onnx`` extra.

Importing this module registers skde's estimators with skl2onnx.
"""

from skde.export._onnx import register, to_onnx

__all__ = ["to_onnx"]

register()
