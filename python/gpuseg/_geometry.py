"""What the elements gpuwarp and gpuresize do, to one picture."""

import os
import threading
from collections.abc import Sequence
from typing import Any

from numpy.typing import ArrayLike

from . import _native
from ._device import open_lane
from ._pictures import Picture, Taken, find_cuda_device, take
from ._properties import choice, colour, flag, integer, path, real, reals

_RESIZE_METHODS, _WARP_METHODS = map(dict, _native.list_methods())
_EDGES = {"ignore": 0, "clamp": 1, "wrap": 2, "mirror": 3}
_DIRECTIONS = {"output-to-input": 0, "input-to-output": 1}
_LENS_MODELS = {"auto": 0, "pinhole": 1, "fisheye": 2}

# A lane keeps its last pass, so each thread has one for each use.
_lanes = threading.local()


def _take(use: str, picture: Picture, backend: str, device_id: int, n_threads: int) -> Taken:
    if (gpu := find_cuda_device(picture)) is not None and backend in ("auto", "cuda"):
        backend, device_id = "cuda", gpu if device_id == -1 else device_id
    key, lanes = repr((use, backend, device_id, n_threads)), vars(_lanes)
    if key not in lanes:
        lanes[key] = open_lane(backend, device_id, n_threads)
    return take(lanes[key], picture)


def _read_size(size: Any) -> tuple[int, int]:
    if not hasattr(size, "__len__") or len(size) != 2:
        raise TypeError(f"size takes (width, height), not {size!r}")
    width, height = (integer("size", side, 1, _native.MAX_SIZE) for side in size)
    return width, height


def _read_crop(crop: Any, width: int, height: int) -> list[int]:
    given = reals("crop", crop) or (0, 0, width, height)
    if len(given) != 4 or any(number % 1 for number in given):
        raise ValueError(f"crop takes 4 whole numbers, (x, y, width, height), not {crop!r}")
    x, y, across, down = whole = [int(number) for number in given]
    if not (0 <= x < x + across <= width and 0 <= y < y + down <= height):
        raise ValueError(f"the crop {crop!r} is empty or outside the {width}x{height} picture")
    return whole


def _fit(source: Sequence[int], width: int, height: int) -> tuple[int, int, int, int]:
    """The largest centred rectangle of the source's shape."""
    *_, across, down = source
    if width * down // across <= height:
        columns, rows = width, max(width * down // across, 1)
    else:
        columns, rows = max(height * across // down, 1), height
    return (width - columns) // 2, (height - rows) // 2, columns, rows


def resize(
    picture: Picture,
    size: Sequence[int],
    *,
    method: str = "bilinear",
    crop: Sequence[int] | None = None,
    add_borders: bool = False,
    border_color: int | str | Sequence[int] = 0xFF000000,
    backend: str = "auto",
    device_id: int = -1,
    n_threads: int = 0,
) -> Any:
    """Scales a picture, as `gpuresize` does, to a NumPy array or a CUDA tensor's DeviceArray.

    Args:
        picture: Any that a Segmenter takes.
        size: (width, height).
        method: "bilinear", "bicubic" and "area" are OpenCV's, and "bilinear2", "catrom" and
            "lanczos" Pillow's; also "nearest-neighbour", "4-tap", "sinc", "hermite", "spline" and
            "mitchell".
        crop: The part to use, as (x, y, width, height).
        add_borders: Keeps its shape, and fills the rest with border_color.
        border_color: (r, g, b), "#rrggbb" or 0xAARRGGBB.
        backend, device_id, n_threads: As for a Segmenter.
    """
    size = _read_size(size)
    number, border = choice("method", method, _RESIZE_METHODS), colour("border_color", border_color)
    taken = _take("resize", picture, backend, device_id, n_threads)
    height, width, *_ = _native.describe_picture(taken.handle)
    source = _read_crop(crop, width, height)
    target = _fit(source, *size) if flag("add_borders", add_borders) else (0, 0, *size)
    return taken.give(
        _native.resize(taken.handle, size, number, source, target, border, taken.find_caller())
    )


def warp(
    picture: Picture,
    size: Sequence[int] | None = None,
    *,
    rotation: float = 0,
    zoom: float = 1,
    translation_x: float = 0,
    translation_y: float = 0,
    expand: bool = False,
    matrix: ArrayLike | None = None,
    matrix_direction: str = "output-to-input",
    corners: ArrayLike | None = None,
    calibration_file: str | os.PathLike[str] | None = None,
    lens_model: str = "auto",
    output_fov: float = 0,
    method: str = "bilinear",
    off_edge_pixels: str = "ignore",
    border_color: int | str | Sequence[int] = 0xFF000000,
    backend: str = "auto",
    device_id: int = -1,
    n_threads: int = 0,
) -> Any:
    """Warps a picture, as `gpuwarp` does, to a NumPy array or a CUDA tensor's DeviceArray.

    Args:
        picture: Any that a Segmenter takes.
        size: The result's (width, height). By default it is the picture's.
        rotation: Degrees anticlockwise about the centre.
        zoom: The factor of magnification.
        translation_x, translation_y: Pixels of the result to move it right and down.
        expand: Sizes the result to hold all of the picture, centred.
        matrix: 2x3 or 3x3, in pixel indices.
        matrix_direction: "output-to-input", or "input-to-output" as in OpenCV.
        corners: The four points of the picture, clockwise from the top left, that fill the result.
        calibration_file: A camera calibration from OpenCV, ROS or Kalibr, to correct the lens by.
        lens_model: "auto", "pinhole" or "fisheye".
        output_fov: Horizontal degrees after that correction, or 0 for the file's own.
        method: "nearest-neighbour", "bilinear" or "bicubic".
        off_edge_pixels: "ignore" for border_color, "clamp", "wrap" or "mirror".
        border_color: (r, g, b), "#rrggbb" or 0xAARRGGBB.
        backend, device_id, n_threads: As for a Segmenter.
    """
    lens = (
        path("calibration_file", calibration_file or ""),
        choice("lens_model", lens_model, _LENS_MODELS),
        real("output_fov", output_fov, 0, 179),
    )
    arguments = (
        (0, 0) if size is None else _read_size(size),
        choice("method", method, _WARP_METHODS),
        choice("off_edge_pixels", off_edge_pixels, _EDGES),
        reals("corners", corners),
        reals("matrix", matrix),
        choice("matrix_direction", matrix_direction, _DIRECTIONS),
        real("zoom", zoom, 0),
        real("rotation", rotation),
        (real("translation_x", translation_x), real("translation_y", translation_y)),
        flag("expand", expand),
        lens,
        colour("border_color", border_color),
    )
    taken = _take("warp", picture, backend, device_id, n_threads)
    return taken.give(_native.warp(taken.handle, *arguments, taken.find_caller()))
