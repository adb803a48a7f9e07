"""Scenes whose matte is known: one photo cut out over another, and a rough mask of it."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnx
import onnx.parser
from launching import launch

WIDTH, HEIGHT, MASK_SIDE = 1280, 720, 256
BAND = 10  # pixels on either side of the edge
# How many pixels on a side share their luma, and their chroma, in a source before it is enlarged.
SOURCES = {"RGB": (1, 1), "4:2:0": (1, 2), "enlarged 3 times": (3, 6)}


def draw_truth() -> Any:
    """A figure with smooth curves, corners and a thin limb, drawn finely and then averaged."""
    fine = np.zeros((4 * HEIGHT, 4 * WIDTH), np.uint8)
    cv2.ellipse(fine, (2300, 1000), (430, 560), 10, 0, 360, 255, -1)
    cv2.ellipse(fine, (2400, 2900), (1300, 1400), 0, 0, 360, 255, -1)
    cv2.line(fine, (3300, 2100), (4300, 900), 255, 170)
    return cv2.resize(fine.astype(np.float32) / 255, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA)


def roughen(truth: Any) -> Any:
    """As a network would give it: small, blurred, and a pixel out of place."""
    small = cv2.resize(truth, (MASK_SIDE, MASK_SIDE), interpolation=cv2.INTER_AREA)
    return np.pad(cv2.GaussianBlur(small, (0, 0), 1), ((1, 0), (1, 0)), "edge")[:-1, :-1]


def write_model(path: Path, mask: Any) -> Path:
    """A model that gives the mask whatever it is shown."""
    model = onnx.parser.parse_model(f"""<ir_version: 8, opset_import: ["": 14]>
        g (float[1,3,{len(mask)},{mask.shape[1]}] picture) => (float[] matte)
        <float[1,3,1,1] nothing = {{0, 0, 0}}> {{
            zeros = Conv(picture, nothing)
            matte = Add(zeros, mask)
        }}""")
    array = mask.astype(np.float32)[None, None]
    model.graph.initializer.append(onnx.numpy_helper.from_array(array, "mask"))
    onnx.save(model, path)
    return path


def as_source(rgb: Any, source: str) -> Any:
    """Chroma comes back as blocks, as most converters leave it, and the whole is then enlarged."""
    luma, chroma = SOURCES[source]
    if chroma == 1:
        return rgb
    size = (WIDTH // chroma * chroma // luma, HEIGHT // chroma * chroma // luma)
    small = cv2.resize(rgb, size, interpolation=cv2.INTER_AREA)
    planes = cv2.cvtColor(small, cv2.COLOR_RGB2YCrCb)
    halved = cv2.resize(planes, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    planes[..., 1:] = halved.repeat(2, 0).repeat(2, 1)[..., 1:]
    return cv2.resize(cv2.cvtColor(planes, cv2.COLOR_YCrCb2RGB), (WIDTH, HEIGHT))


@dataclass
class Scene:
    frame: Any
    subject: Any  # its own colours


def make_scenes(corpus: Path, truth: Any, source: str) -> Iterator[Scene]:
    files = sorted((corpus / "media/labelled").glob("*.jpg"))[:12]
    photos = [
        cv2.resize(np.asarray(cv2.imread(str(file)))[..., ::-1], (WIDTH, HEIGHT)) for file in files
    ]
    for front, back in zip(photos[::2], photos[1::2], strict=True):
        frame = cv2.blendLinear(front, back, truth, 1 - truth)
        yield Scene(as_source(frame, source), as_source(front, source))


def draw(frames: list[Any], backend: str, model: Path, *properties: str, form: str = "RGBx") -> Any:
    """What gpusegment makes of RGB frames that it gets in the format `form`, as RGBA."""
    height, width, _ = frames[0].shape
    with tempfile.TemporaryDirectory() as folder:
        source, result = Path(folder, "in"), Path(folder, "out")
        np.pad(np.stack(frames), [(0, 0)] * 3 + [(0, 1)]).tofile(source)
        launch(
            *f"""filesrc location={source} !
            rawvideoparse format=rgbx width={width} height={height} !
            videoconvert ! video/x-raw,format={form} ! gpusegment backend={backend} smoothing=0
            model-file={model} mean=<0> std=<255> {" ".join(properties)} !
            gpuresize ! video/x-raw,format=RGBA ! filesink location={result}""".split()
        )
        return np.fromfile(result, np.uint8).reshape(len(frames), height, width, 4)


def distance_to_edge(truth: Any) -> Any:
    inside = (truth > 0.5).astype(np.uint8)
    return sum(cv2.distanceTransform(side, cv2.DIST_L2, 5) for side in (inside, 1 - inside))


def rms(errors: Any) -> float:
    return float(np.sqrt(np.mean(np.square(errors))))


def roughness(matte: Any, truth: Any) -> float:
    """In pixels: how far the edge's place strays from its own average over some pixels along it."""
    (outline, *_), _ = cv2.findContours(
        (truth > 0.5).astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE
    )
    points = outline[:, 0].astype(np.float32)
    points = cv2.GaussianBlur(points[points[:, 1] < len(truth) - BAND], (1, 0), 1, sigmaY=3)
    along = np.gradient(points, axis=0)
    normals = along[:, ::-1] * [1, -1] / np.linalg.norm(along, axis=1, keepdims=True)
    across = (points[:, None] + normals[:, None] * np.arange(-BAND, BAND, 0.5)[:, None]).astype(
        np.float32
    )
    excess = (matte - truth).astype(np.float32)
    places = cv2.remap(excess, across[..., 0], across[..., 1], cv2.INTER_LINEAR).sum(axis=1) / 2
    return float(
        np.abs(places - cv2.GaussianBlur(places[:, None], (1, 0), 1, sigmaY=4)[:, 0]).mean()
    )
