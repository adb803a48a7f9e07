"""gpusegment as a function from NumPy pictures to NumPy masks.

    with Segmenter({"model-file": "mine.onnx"}) as segment:
        for picture in pictures:
            matte, matrix = segment(picture)

It needs what masks.py needs.
"""

from typing import Any

import numpy as np
from masks import Gst, pull, read_mask, set_property


class Segmenter:
    """Takes gpusegment's properties. Pictures are taken to be the frames of one video."""

    def __init__(self, properties: dict[str, object] | None = None) -> None:
        Gst.init(None)
        self._pipeline = Gst.parse_launch(
            "appsrc name=source format=time ! gpusegment name=segment render=none ! "
            "appsink name=sink sync=false"
        )
        self._source = self._pipeline.get_by_name("source")
        self._sink = self._pipeline.get_by_name("sink")
        self._shape = None
        for name, value in (properties or {}).items():
            set_property(self._pipeline.get_by_name("segment"), name, str(value))
        self._pipeline.set_state(Gst.State.PLAYING)

    def __call__(self, picture: Any, field: str = "matte") -> tuple[Any, Any]:
        """What masks.read_mask() gives for a picture of rows, columns and 8-bit RGB."""
        if picture.dtype != np.uint8 or picture.shape[2:] != (3,):
            raise ValueError("a picture has the shape (height, width, 3) and the type uint8")
        height, width, _ = picture.shape
        if picture.shape != self._shape:
            caps = f"video/x-raw,format=RGB,width={width},height={height},framerate=0/1"
            self._source.set_property("caps", Gst.Caps.from_string(caps))
            self._shape = picture.shape

        # GStreamer's rows start at multiples of 4 bytes.
        rows = np.zeros((height, (width * 3 + 3) // 4 * 4), np.uint8)
        rows[:, : width * 3] = picture.reshape(height, -1)
        frame = Gst.Buffer.new_allocate(None, rows.size, None)
        frame.fill(0, rows.tobytes())
        self._source.emit("push-buffer", frame)
        if not (sample := pull(self._pipeline, self._sink)):
            raise RuntimeError("the segmenter has stopped")
        return read_mask(sample.get_buffer(), field)

    def __enter__(self) -> "Segmenter":
        return self

    def __exit__(self, *exception: object) -> None:
        self._pipeline.set_state(Gst.State.NULL)
