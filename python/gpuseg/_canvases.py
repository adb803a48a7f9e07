"""Memory for objects' masks. Fresh pages cost many times more than a mask's painting."""

from __future__ import annotations

import weakref
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from . import _native

Canvas = NDArray[np.bool_]

_MOST_SPARE_BYTES = 256 << 20


def _drain(canvases: list[Canvas]) -> Iterator[Canvas]:
    with suppress(IndexError):
        while True:
            yield canvases.pop()


class Canvases:
    """Lends arrays of zeros, and takes each back once it and all its views have gone.

    That may happen in any thread, and in the midst of take(), so a list's own atomic steps stand in
    for a lock.
    """

    def __init__(self, lane: _native.Lane) -> None:
        self._lane = lane
        self._clean: list[Canvas] = []
        self._used: list[Canvas] = []

    def _find_spare(self, shape: tuple[int, int]) -> Canvas | None:
        return next((each for each in _drain(self._clean) if each.shape[:2] == shape), None)

    def take(self, shape: tuple[int, int]) -> Canvas:
        if (canvas := self._find_spare(shape)) is None:
            # All at once, so that the workers wake once for a frame's masks.
            used = [each for each in _drain(self._used) if each.shape[:2] == shape]
            _native.wipe(self._lane, used)
            canvas = used.pop() if used else np.zeros((*shape, 1), np.bool_)
            self._clean += used
        return np.asarray(_Loan(self, canvas))

    def take_back(self, canvas: Canvas) -> None:
        if (len(self._clean) + len(self._used) + 1) * canvas.size <= _MOST_SPARE_BYTES:
            self._used.append(canvas)


class _Loan:
    """The base of a lent array. It keeps no segmenter's memory alive."""

    def __init__(self, owner: Canvases, canvas: Canvas) -> None:
        self._owner, self._canvas = weakref.ref(owner), canvas
        self.__array_interface__ = canvas[..., 0].__array_interface__

    def __del__(self) -> None:
        if owner := self._owner():
            owner.take_back(self._canvas)
