"""Segments, warps and resizes pictures on CUDA, OpenCL or the CPU, with the code of gst-gpuseg.

    segment = gpuseg.Segmenter("yolo11n-seg.onnx", min_score=0.4)
    result = segment("street.jpg")
    for found in result.objects:
        print(found.name, found.score, found.box, found.mask.sum())

Keyword arguments are the properties of the GStreamer elements, with underscores.
"""

from . import _native
from ._fetch import fetch
from ._geometry import resize, warp
from ._pictures import DeviceArray, Picture
from ._result import Object, Result
from ._segmenter import Segmenter, Stream

__all__ = [
    "DeviceArray",
    "Object",
    "Picture",
    "Result",
    "Segmenter",
    "Stream",
    "fetch",
    "resize",
    "warp",
]
__version__: str = _native.VERSION
