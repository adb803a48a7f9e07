"""Writes tiny ONNX models whose masks can be worked out by hand. It runs at build time, where the
onnx package may be absent, so it encodes the few protobuf fields itself.

usage: toy_models.py FOLDER
"""

import struct
import sys
from pathlib import Path

Field = tuple[int, int | str | bytes]


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def message(*fields: Field) -> bytes:
    data = b""
    for tag, value in fields:
        if isinstance(value, int):
            data += varint(tag << 3) + varint(value)
        else:
            payload = value.encode() if isinstance(value, str) else value
            data += varint(tag << 3 | 2) + varint(len(payload)) + payload
    return data


def node(operator: str, inputs: str, output: str, **lists: list[int]) -> Field:
    attributes = [
        (5, message((1, name), *((8, item) for item in items), (20, 7)))
        for name, items in lists.items()
    ]
    return 1, message(
        *((1, name) for name in inputs.split()), (2, output), (4, operator), *attributes
    )


def constant(name: str, shape: list[int], values: list[float]) -> Field:
    raw = struct.pack(f"<{len(values)}f", *values)
    return 5, message(*((1, size) for size in shape), (2, 1), (8, name), (9, raw))


def port(name: str, shape: list[int]) -> bytes:
    dims = message(*((1, message((1, size))) for size in shape))
    return message((1, name), (2, message((1, message((1, 1), (2, dims))))))


def mix(rows: list[list[float]], output: str = "x") -> list[Field]:
    """A 1x1 convolution; each row is the weights of red, green and blue, and a bias."""
    return [
        constant("w", [len(rows), 3, 1, 1], [weight for row in rows for weight in row[:3]]),
        constant("b", [len(rows)], [row[3] for row in rows]),
        node("Conv", "picture w b", output),
    ]


def model(parts: list[Field], width: int, height: int, channels: int = 1, pool: int = 1) -> bytes:
    picture = port("picture", [1, 3, height, width])
    mask = port("mask", [1, channels, height // pool, width // pool])
    graph = message(*parts, (2, "toy"), (11, picture), (12, mask))
    from_0_to_1 = message((1, "Image.NominalPixelRange"), (2, "Normalized_0_1"))
    return message((1, 8), (7, graph), (8, message((2, 14))), (14, from_0_to_1))


class Quadrants:
    """YOLO's outputs. Each quadrant of the input has one fixed box. Its class is the quadrant's
    strongest colour, and its mask is where that colour is."""

    SIZE, CELL = 64, 4
    NAMES = ["red", "green", "blue"]
    # Left, top, right, bottom. They overlap, and some leave the input.
    BOXES = [
        (-6, -5, 35.3, 34.2),
        (30.6, 3.1, 70, 33),
        (2.2, 30.4, 33.7, 60.1),
        (34.6, 35.2, 61.3, 72),
    ]
    # A score is the sigmoid of the first, and a prototype the second, of a colour from 0 to 1.
    SCORE_GAIN, SCORE_BIAS = 12.0, -8.0
    MASK_GAIN, MASK_BIAS = 8.0, -4.0

    @staticmethod
    def each_colour(pool: str, side: int, gain: float, bias: float, output: str) -> list[Field]:
        weights = [gain * (i % 4 == 0) for i in range(9)]
        return [
            node(pool, "images", f"{output}-pooled", kernel_shape=[side] * 2, strides=[side] * 2),
            constant(f"{output}-w", [3, 3, 1, 1], weights),
            constant(f"{output}-b", [3], [bias] * 3),
            node("Conv", f"{output}-pooled {output}-w {output}-b", output),
        ]

    @classmethod
    def model(cls) -> bytes:
        rows = [((a + c) / 2, (b + d) / 2, c - a, d - b) for a, b, c, d in cls.BOXES]
        axis = message((1, "axis"), (3, 1), (20, 2))
        parts = [
            *cls.each_colour("MaxPool", cls.SIZE // 2, cls.SCORE_GAIN, cls.SCORE_BIAS, "logits"),
            *cls.each_colour("AveragePool", cls.CELL, cls.MASK_GAIN, cls.MASK_BIAS, "output1"),
            (5, message((1, 3), (2, 7), (8, "shape"), (9, struct.pack("<3q", 1, 3, 4)))),
            node("Reshape", "logits shape", "flat"),
            node("Sigmoid", "flat", "scores"),
            constant("boxes", [1, 4, 4], [row[field] for field in range(4) for row in rows]),
            (
                1,
                message(
                    (1, "boxes"), *[(1, "scores")] * 2, (2, "output0"), (4, "Concat"), (5, axis)
                ),
            ),
        ]
        graph = message(
            *parts,
            (2, "quadrants"),
            (11, port("images", [1, 3, cls.SIZE, cls.SIZE])),
            (12, port("output0", [1, 10, 4])),
            (12, port("output1", [1, 3, cls.SIZE // cls.CELL, cls.SIZE // cls.CELL])),
        )
        metadata = {
            "author": "Ultralytics",
            "task": "segment",
            "stride": "32",
            "imgsz": str([cls.SIZE, cls.SIZE]),
            "names": str(dict(enumerate(cls.NAMES))),
        }
        keys = [(14, message((1, key), (2, value))) for key, value in metadata.items()]
        return message((1, 8), (7, graph), (8, message((2, 14))), *keys)


RED = mix([[20, 0, 0, -10]])
SIGMOID = node("Sigmoid", "x", "mask")
BOUNDS = [constant("low", [], [-2.5]), constant("high", [], [6.0])]

MODELS = {
    # sigmoid(20 * (red - 0.5))
    "red": model([*RED, SIGMOID], 256, 256),
    "green": model([*mix([[0, 20, 0, -10]]), SIGMOID], 256, 256),
    "red-pooled": model(
        [*RED, node("Sigmoid", "x", "p")]
        + [node("AveragePool", "p", "mask", kernel_shape=[8, 8], strides=[8, 8])],
        640,
        384,
        pool=8,
    ),
    # The matte is the red channel itself, given activation=none.
    "level": model(mix([[1, 0, 0, 0]], "mask"), 64, 64),
    # Logits for a background, red, green and blue.
    "colours": model(
        mix([[0, 0, 0, 10], [20, 0, 0, 0], [0, 20, 0, 0], [0, 0, 20, 0]], "mask"), 64, 64, 4
    ),
    # Not a number where there is more green than red, and foreground elsewhere.
    "nan": model([*mix([[100, -100, 0, 0]], "d"), node("Sqrt", "d", "x"), SIGMOID], 64, 64),
    "decimals": model(
        [*mix([[9.5, 0.25, 0, -4.5]], "a"), *BOUNDS, node("Clip", "a low high", "c")]
        + [node("HardSwish", "c", "x"), SIGMOID],
        64,
        64,
    ),
    "quadrants": Quadrants.model(),
    "unknown": model([*RED, node("Frobnicate", "x", "mask")], 64, 64),
}

if __name__ == "__main__":
    for name, data in MODELS.items():
        Path(sys.argv[1], f"toy-{name}.onnx").write_bytes(data)
