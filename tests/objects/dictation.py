"""A detector that reads its answer from the picture, so that a test can dictate every frame's."""

import json
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
import onnx.parser

WIDTH, HEIGHT = 640, 480
ROWS, CLASSES = 600, 3
FIELDS = 4 + CLASSES


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    score: float = 0.9
    class_id: int = 0


def write_model(path: Path) -> Path:
    """Each field of a candidate is spelt by the red and green of a pixel in its own column."""
    model = onnx.parser.parse_model(f"""<ir_version: 8, opset_import: ["": 14]>
        g (float[1,3,{HEIGHT},{WIDTH}] images) => (float[1,{FIELDS},{ROWS}] output0)
        <int64[2] from = {{0, 0}}, int64[2] to = {{{FIELDS}, {ROWS}}}, int64[2] axes = {{2, 3}},
         float[1,3,1,1] digits = {{65280, 255, 0}}, int64[3] shape = {{1, {FIELDS}, {ROWS}}}> {{
            corner = Slice(images, from, to, axes)
            codes = Conv(corner, digits)
            scaled = Mul(codes, scales)
            output0 = Reshape(scaled, shape)
        }}""")
    scales = np.array([1 / 32] * 4 + [1 / 65535] * CLASSES, np.float32).reshape(1, 1, FIELDS, 1)
    model.graph.initializer.append(onnx.numpy_helper.from_array(scales, "scales"))
    names = "{0: 'person', 1: 'car', 2: 'dog'}"
    metadata = {"author": "Ultralytics", "task": "detect", "stride": "32", "names": names}
    onnx.helper.set_model_props(model, metadata)
    onnx.save(model, path)
    return path


def spell(boxes: Sequence[Box]) -> Any:
    """An RGBx frame. The numbers of a box are kept to a 32nd of a pixel."""
    codes = np.zeros((FIELDS, ROWS), np.int64)
    for row, (x, y, width, height, score, class_id) in enumerate(boxes):
        codes[:4, row] = np.round(32 * np.array([x + width / 2, y + height / 2, width, height]))
        codes[4 + class_id, row] = round(score * 65535)
    frame = np.zeros((HEIGHT, WIDTH, 4), np.uint8)
    frame[:FIELDS, :ROWS, 0], frame[:FIELDS, :ROWS, 1] = np.divmod(codes, 256)
    return frame


@dataclass
class Outcome:
    objects: list[list[dict[str, Any]]]  # for each frame
    mattes: Any
    messages: str

    @property
    def ids(self) -> list[list[int | None]]:
        return [[each["id"] for each in frame] for frame in self.objects]


def dictate(
    frames: Sequence[Sequence[Box]], backend: str, folder: Path, *properties: str, fps: int = 30
) -> Outcome:
    np.stack([spell(boxes) for boxes in frames]).tofile(folder / "in")
    model = write_model(folder / "dictated.onnx")
    command = f"""gst-launch-1.0 filesrc location={folder / "in"} !
        rawvideoparse format=rgbx width={WIDTH} height={HEIGHT} framerate={fps}/1 !
        gpusegment backend={backend} model-file={model} precision=fp32 render=mask
        smoothing=0 {" ".join(properties)} ! tee name=t
        t. ! queue ! filesink location={folder / "mattes"}
        t. ! queue ! gpusegresults masks=none ! filesink location={folder / "results"}"""
    done = subprocess.run(command.split(), capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return Outcome(
        [json.loads(line)["objects"] for line in (folder / "results").read_text().splitlines()],
        np.fromfile(folder / "mattes", np.uint8).reshape(-1, HEIGHT, WIDTH),
        done.stdout + done.stderr,
    )
