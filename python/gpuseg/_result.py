"""What a segmenter has found in one picture."""

from __future__ import annotations

import math
import weakref
from contextlib import suppress
from typing import Any, Literal, NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._background import Background
from ._canvases import Canvases
from ._pictures import HOST, NOBODY, Taken, to_array
from ._properties import RENDERS, choice, find, make_settings, optional_path

_MASK_FORMS = {"rle": 0, "polygons": 1, "none": 2}
_OF_DRAWING = (
    *("background_color", "background_file", "blur_radius", "feather"),
    *("light_wrap", "mask_grow", "opacity", "refine"),
)
_PREVIEW_SIDE = 1280


class Setup(NamedTuple):
    """The properties that a picture is segmented with."""

    settings: _native.Settings
    render: str = "overlay"
    background: Background | None = None

    def change(self, properties: dict[str, Any]) -> Setup:
        rest = dict(properties)
        background = self.background
        if "background_file" in rest:
            file = optional_path("background_file", rest.pop("background_file"))
            background = Background(file) if file else None
        settings = make_settings(self.settings, rest)
        return Setup(settings, rest.get("render") or self.render, background)


class Object:
    """One object; or for a dense model, all of one class of the foreground.

    Attributes:
        id: Its track's number in a stream, or None where it has none.
        class_id: The model's own number for its class.
        name: The name of that class.
        score: From 0 to 1.
        box: (x, y, width, height) from the edges of the pixels, as in COCO.
        area: The number of pixels in its mask.
        output: The name of the model's output that it is from.
    """

    id: int | None
    class_id: int
    name: str
    score: float
    box: tuple[float, float, float, float]
    area: int
    output: str

    def __init__(
        self, results: _native.Results, shape: tuple[int, int], canvases: Canvases, row: Any
    ) -> None:
        self._results, self._shape, self._canvases = results, shape, weakref.ref(canvases)
        self._mask: NDArray[np.bool_] | None = None
        self._place, self.output, track, self.class_id, self.name, *rest = row
        self.score, self.box, self.area = rest
        self.id = track or None

    @property
    def mask(self) -> NDArray[np.bool_]:
        """A NumPy array of bool, at the picture's size."""
        if self._mask is None:
            canvases = self._canvases()
            mask = canvases.take(self._shape) if canvases else np.zeros(self._shape, np.bool_)
            _native.paint_mask(self._results, self._place, mask[..., None])
            self._mask = mask
        return self._mask

    def __getstate__(self) -> dict[str, Any]:
        """A pickle or a copy has the painted mask in place of what it is painted from."""
        public = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        return {**public, "_mask": self.mask}

    def __repr__(self) -> str:
        box = ", ".join(f"{side:.1f}" for side in self.box)
        return f"<gpuseg.Object {self.name!r} id={self.id} score={self.score:.3f} box=({box})>"


class Result:
    """A picture's masks and objects. Each part is made when it is first asked for.

    It stays valid whatever becomes of its segmenter. Pictures are NumPy arrays of uint8, or
    DeviceArrays where the input was a CUDA tensor. In a notebook it shows as a picture.

    Attributes:
        frame: Its number in its stream, from 0.
        pts: Its time in seconds, or None if that is unknown.
    """

    def __init__(
        self,
        snapshot: _native.Snapshot,
        picture: Taken,
        setup: Setup,
        frame: int,
        pts: float | None,
    ) -> None:
        self._snapshot, self._picture, self._setup = snapshot, picture, setup
        self.frame, self.pts = frame, pts
        self._masks: dict[str, Any] = {}
        self._found: tuple[_native.Results, list[Object]] | None = None
        # The masks follow the picture's edges, and a tensor's owner may soon write to it again.
        if picture.loan:
            for kind in "mask", "labels":
                with suppress(ValueError):
                    self._get_mask(kind)

    def _draw(self, kind: str, setup: Setup) -> _native.Picture:
        picture = self._picture
        caller = picture.find_caller() if picture.loan else NOBODY
        job = (
            self._snapshot,
            picture.handle,
            setup.settings,
            choice("render", kind, RENDERS),
            caller,
        )
        if kind != "replace" or not setup.background:
            return _native.draw(*job)
        return _native.draw(*job, *setup.background.at(self.pts or self.frame / 30))

    def _get_mask(self, kind: str) -> Any:
        if kind not in self._masks:
            self._masks[kind] = self._picture.give(self._draw(kind, self._setup))
        return self._masks[kind]

    def _read(self) -> tuple[_native.Results, list[Object]]:
        if not self._found:
            results, rows = _native.read_results(self._snapshot)
            shape, canvases = (self.height, self.width), self._picture.lane.canvases
            self._found = results, [Object(results, shape, canvases, row) for row in rows]
        return self._found

    @property
    def width(self) -> int:
        return _native.describe_picture(self._picture.handle)[1]

    @property
    def height(self) -> int:
        return _native.describe_picture(self._picture.handle)[0]

    @property
    def matte(self) -> Any:
        """How much of each pixel is foreground, from 0 to 255: the element's `render=mask`."""
        return self._get_mask("mask")

    @property
    def labels(self) -> Any:
        """Each pixel's class: the element's `render=labels`.

        For objects, and for independent sigmoid channels, 0 is the background and the rest are the
        class's id + 1.
        """
        return self._get_mask("labels")

    @property
    def objects(self) -> list[Object]:
        """The objects, best first; or for a dense model, each class of the foreground in view."""
        return self._read()[1]

    @property
    def class_names(self) -> list[str]:
        """The names of all the model's classes, by their ids."""
        return _native.class_names(self._snapshot)

    def render(self, render: str | None = None, **properties: Any) -> Any:
        """Draws the picture by its matte, in RGB, or in RGBA for "alpha" or where it has alpha.

        Args:
            render: "overlay", "blur", "pixelate", "replace", "alpha", "mask", "labels", or "none"
                for the picture itself. By default it is the segmenter's, which is "overlay".
            **properties: Any of background_color, background_file, blur_radius, feather,
                light_wrap, mask_grow, opacity and refine, in place of the segmenter's.
        """
        for name in properties:
            find(name)
            if name not in _OF_DRAWING:
                raise TypeError(f"{name} decides what is found, so give it to the segmenter")
        setup = self._setup.change(properties) if properties else self._setup
        return self._picture.give(self._draw(render or setup.render, setup))

    def to_dict(self, masks: Literal["rle", "polygons", "none"] = "rle") -> dict[str, Any]:
        """The line that `gpuseg run --results` writes, with masks in either of COCO's forms."""
        import json

        pts = math.nan if self.pts is None else self.pts
        form, size = choice("masks", masks, _MASK_FORMS), (self.width, self.height)
        return dict(json.loads(_native.write_line(self._read()[0], self.frame, pts, size, form)))

    def _repr_png_(self) -> bytes:
        drawn = self._draw(
            "overlay" if self._setup.render == "none" else self._setup.render, self._setup
        )
        if (scale := _PREVIEW_SIDE / max(self.width, self.height)) < 1:
            size = max(round(self.width * scale), 1), max(round(self.height * scale), 1)
            area, whole = dict(_native.list_methods()[0])["area"], (0, 0, self.width, self.height)
            drawn = _native.resize(drawn, size, area, whole, (0, 0, *size), 0, HOST)
        return _encode_png(np.atleast_3d(to_array(drawn, self._picture.lane)))

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Result cannot be pickled; its objects, matte and to_dict() can")

    def __repr__(self) -> str:
        names = ", ".join(repr(each.name) for each in self.objects) or "nothing"
        return f"<gpuseg.Result {self.width}x{self.height}: {names}>"


def _encode_png(picture: NDArray[np.uint8]) -> bytes:
    import struct
    import zlib

    def chunk(kind: bytes, data: bytes) -> bytes:
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    height, width, channels = picture.shape
    head = struct.pack(">IIBBBBB", width, height, 8, {1: 0, 3: 2, 4: 6}[channels], 0, 0, 0)
    # Filter 2 is each row's difference from the one above.
    rows = np.diff(picture.reshape(height, -1), axis=0, prepend=np.uint8(0))
    body = zlib.compress(np.insert(rows, 0, 2, axis=1).tobytes(), 3)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", head) + chunk(b"IDAT", body) + chunk(b"IEND", b"")
