"""A tiny model with YOLO's outputs, whose objects can be worked out by hand.

Each quadrant of its input has one fixed box. Its class is the quadrant's strongest colour, and its
mask is where that colour is.

usage: quadrants.py FILE
"""

import struct
import sys
from pathlib import Path

from gst.toy_models import Field, constant, message, node, port

SIZE, CELL = 64, 4
NAMES = ["red", "green", "blue"]
# Left, top, right, bottom. They overlap, and some leave the input.
BOXES = [(-6, -5, 35.3, 34.2), (30.6, 3.1, 70, 33), (2.2, 30.4, 33.7, 60.1), (34.6, 35.2, 61.3, 72)]
# A score is the sigmoid of the first, and a prototype the second, of a colour from 0 to 1.
SCORE_GAIN, SCORE_BIAS = 12.0, -8.0
MASK_GAIN, MASK_BIAS = 8.0, -4.0


def each_colour(pool: str, side: int, gain: float, bias: float, output: str) -> list[Field]:
    weights = [gain * (i % 4 == 0) for i in range(9)]
    return [
        node(pool, "images", f"{output}-pooled", kernel_shape=[side] * 2, strides=[side] * 2),
        constant(f"{output}-w", [3, 3, 1, 1], weights),
        constant(f"{output}-b", [3], [bias] * 3),
        node("Conv", f"{output}-pooled {output}-w {output}-b", output),
    ]


def model() -> bytes:
    rows = [((a + c) / 2, (b + d) / 2, c - a, d - b) for a, b, c, d in BOXES]
    axis = message((1, "axis"), (3, 1), (20, 2))
    parts = [
        *each_colour("MaxPool", SIZE // 2, SCORE_GAIN, SCORE_BIAS, "logits"),
        *each_colour("AveragePool", CELL, MASK_GAIN, MASK_BIAS, "output1"),
        (5, message((1, 3), (2, 7), (8, "shape"), (9, struct.pack("<3q", 1, 3, 4)))),
        node("Reshape", "logits shape", "flat"),
        node("Sigmoid", "flat", "scores"),
        constant("boxes", [1, 4, 4], [row[field] for field in range(4) for row in rows]),
        (1, message((1, "boxes"), *[(1, "scores")] * 2, (2, "output0"), (4, "Concat"), (5, axis))),
    ]
    graph = message(
        *parts,
        (2, "quadrants"),
        (11, port("images", [1, 3, SIZE, SIZE])),
        (12, port("output0", [1, 10, 4])),
        (12, port("output1", [1, 3, SIZE // CELL, SIZE // CELL])),
    )
    metadata = {
        "author": "Ultralytics",
        "task": "segment",
        "stride": "32",
        "imgsz": str([SIZE, SIZE]),
        "names": str(dict(enumerate(NAMES))),
    }
    keys = [(14, message((1, key), (2, value))) for key, value in metadata.items()]
    return message((1, 8), (7, graph), (8, message((2, 14))), *keys)


if __name__ == "__main__":
    Path(sys.argv[1]).write_bytes(model())
