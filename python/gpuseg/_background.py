"""What `background_file` names: a picture, or a video that loops."""

import itertools
import os
import threading
from collections.abc import Iterator
from typing import Any

from . import _native, _pictures
from ._device import open_lane
from ._pictures import HOST, Array
from ._properties import path

_USUAL_RATE = 30
# Times that were rounded to milliseconds still meet their frames.
_SLACK = 1e-3
_serials = itertools.count(1)


class Background:
    def __init__(self, file: Any) -> None:
        self._path = os.path.abspath(path("background_file", file))
        self._serial = next(_serials)
        self._film = _Film(self._path) if _native.is_other_file(self._path) else None
        if not self._film:
            self._picture = _pictures.load(self._path)

    def at(self, seconds: float) -> tuple[Array, int]:
        """The picture, and a number that no other picture has."""
        return self._film.at(seconds) if self._film else (self._picture, self._serial)


class _Film:
    """It is quick to follow in order, and is decoded from its start to go back."""

    def __init__(self, file: bytes) -> None:
        self._path = file
        self._lane = open_lane("cpu", -1, 0)
        self._lock = threading.Lock()
        self._length: float | None = None
        self._rewind()

    def _rewind(self) -> None:
        from ._video import Frame, read_frames

        self._frames: Iterator[Frame] = read_frames(self._path, self._lane)
        self._now = next(self._frames)
        self._next = next(self._frames, None)
        self._origin = self._now.pts or 0
        self._shown: tuple[Array, int] | None = None

    def _start_of(self, frame: Any) -> float:
        return float((frame.pts or 0) - self._origin)

    def _seek(self, seconds: float) -> None:
        place = (seconds + _SLACK) % self._length if self._length else seconds + _SLACK
        if place < self._start_of(self._now):
            self._rewind()
        while self._next and self._start_of(self._next) <= place:
            self._now, self._next, self._shown = self._next, next(self._frames, None), None
        if not self._next and not self._length:
            self._length = self._start_of(self._now) + 1 / (self._now.rate or _USUAL_RATE)
            self._seek(seconds)

    def at(self, seconds: float) -> tuple[Array, int]:
        with self._lock:
            self._seek(max(seconds, 0))
            if not self._shown:
                frame = self._now.picture.handle
                height, width, *_ = _native.describe_picture(frame)
                size = min(max(round(width * self._now.pixel_aspect), 1), _native.MAX_SIZE), height
                whole, filled = (0, 0, width, height), (0, 0, *size)
                bilinear = dict(_native.list_methods()[0])["bilinear"]
                drawn = _native.resize(frame, size, bilinear, whole, filled, 0, HOST)
                rgb = _pictures.to_array(drawn, self._lane)
                self._shown = rgb if rgb.ndim == 3 else rgb[..., None].repeat(3, 2), next(_serials)
            return self._shown
