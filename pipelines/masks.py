#!/usr/bin/python3
"""Reads gpusegment's masks as NumPy arrays, and prints where the foreground is in each frame.

usage: masks.py VIDEO_OR_PICTURE [property=value...]

Needs PyGObject and NumPy (python3-gi, gir1.2-gst-plugins-base-1.0, python3-numpy).
"""

import os
import re
import sys
import warnings
from typing import Any

import gi
import numpy as np

gi.require_version("Gst", "1.0")
gi.require_version("GstVideo", "1.0")
from gi.repository import GLib, GObject, Gst, GstVideo  # noqa: E402

__all__ = ["Gst", "pull", "read_mask", "set_property"]

# Without gst-python, a structure's array can be read in no other way.
warnings.filterwarnings("ignore", "GObject.ValueArray", DeprecationWarning)


def set_property(element: Any, name: str, text: str) -> None:
    """Sets a property as gst-launch-1.0 would, or raises ValueError."""
    spec = element.find_property(name)
    if not spec or not spec.flags & GObject.ParamFlags.WRITABLE:
        raise ValueError(f"'{name}' is no property that can be set")
    if spec.value_type != GObject.TYPE_STRING:
        # Gst.util_set_object_arg() ignores a bad value, and the parser does not.
        try:
            if not re.fullmatch(r"[\w<>,.+ -]+", text):
                raise ValueError
            if hasattr(spec, "minimum"):
                number = int(text, 16) if text.startswith("0x") else float(text)
                if not spec.minimum <= number <= spec.maximum:
                    raise ValueError
            Gst.parse_launch(f'{element.get_factory().get_name()} {spec.name}="{text}"')
        except (GLib.Error, ValueError):
            raise ValueError(f"'{text}' is no value for {name}") from None
    Gst.util_set_object_arg(element, name, text)


def read_mask(frame: Any, field: str) -> tuple[Any, Any]:
    """The "matte" or "labels" of a buffer, and the matrix from frame pixels to its pixels."""
    fields = frame.get_custom_meta("GpusegMaskMeta").get_structure()
    mask = fields.get_value(field)
    layout = GstVideo.buffer_get_video_meta(mask)
    # This waits for the GPU, and is the only thing that downloads the mask.
    rows = np.frombuffer(mask.extract_dup(0, mask.get_size()), np.uint8).reshape(layout.height, -1)
    numbers = fields.get_array("matrix")[1]
    matrix = np.array([numbers.get_nth(i) for i in range(9)]).reshape(3, 3)
    return rows[:, : layout.width], matrix


def pull(pipeline: Any, sink: Any) -> Any:
    """The appsink's next sample, or None at the end. An error stops the pipeline, and is raised."""
    while not (sample := sink.emit("try-pull-sample", Gst.SECOND // 10)):
        if message := pipeline.get_bus().pop_filtered(Gst.MessageType.ERROR):
            pipeline.set_state(Gst.State.NULL)
            raise RuntimeError(message.parse_error()[0].message)
        if sink.get_property("eos"):
            break
    return sample


def describe(frame: Any) -> str:
    matte, matrix = read_mask(frame, "matte")
    if not matte.any():
        return "nothing"
    y, x = np.indices(matte.shape)
    centre = np.linalg.solve(
        matrix, [np.average(x, weights=matte), np.average(y, weights=matte), 1]
    )
    return f"centre {centre[0] / centre[2]:.1f} {centre[1] / centre[2]:.1f}"


def main(path: str, *properties: str) -> None:
    Gst.init(None)
    pipeline = Gst.parse_launch(
        "filesrc name=source ! decodebin ! videoconvert ! gpusegment name=segment render=none ! "
        "appsink name=sink sync=false max-buffers=2"
    )
    pipeline.get_by_name("source").set_property("location", path)
    sink = pipeline.get_by_name("sink")
    try:
        if not os.path.exists(path):
            raise ValueError(f"{path} does not exist")
        for assignment in properties:
            name, _, text = assignment.partition("=")
            set_property(pipeline.get_by_name("segment"), name, text)
        pipeline.set_state(Gst.State.PLAYING)
        while sample := pull(pipeline, sink):
            print(describe(sample.get_buffer()))
    except (RuntimeError, ValueError) as error:
        sys.exit(str(error))
    finally:
        pipeline.set_state(Gst.State.NULL)


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] in ("-h", "--help"):
        sys.exit(__doc__)
    main(*sys.argv[1:])
