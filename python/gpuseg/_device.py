"""The process's devices, and the lanes in which work goes to them."""

from __future__ import annotations

import os
import sys
import warnings
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from . import _native
from ._canvases import Canvases
from ._properties import choice, integer

BACKENDS = {name: name for name in ("auto", "cuda", "opencl", "cpu")}
MOST = 2**31 - 1


class Device(NamedTuple):
    handle: _native.Device
    backend: str
    id: int
    name: str


class Lane(NamedTuple):
    """A queue of a device, with its memory."""

    handle: _native.Lane
    cuda_stream: int
    device: Device
    canvases: Canvases


def find_nvrtc_of_wheels() -> list[str]:
    """NVIDIA's wheels, which PyTorch brings, lie off the loader's path."""
    import glob

    patterns = (os.path.join(glob.escape(each), "nvidia/*/lib/libnvrtc.so.*") for each in sys.path)
    return [os.path.abspath(path) for pattern in patterns for path in glob.glob(pattern)]


@cache
def _open(backend: str, device_id: int) -> Device:
    if backend in ("auto", "cuda"):
        import ctypes

        # A library that is loaded answers to its name.
        for path in find_nvrtc_of_wheels():
            with suppress(OSError):
                ctypes.CDLL(path)
    *described, passed_over = _native.open_device(backend, device_id)
    device = Device._make(described)
    if "NVRTC" in passed_over:
        advice = "pip install nvidia-cuda-nvrtc-cu12"
        message = f"using {device.backend} ({passed_over}); for CUDA, {advice}"
        warnings.warn(message, RuntimeWarning, stacklevel=4)
    return device


def open_lane(backend: str, device_id: int, n_threads: int) -> Lane:
    backend = choice("backend", backend, BACKENDS)
    n_threads = integer("n_threads", n_threads, 0, MOST)
    device = _open(backend, integer("device_id", device_id, -1, MOST))
    handle, cuda_stream = _native.new_lane(device.handle, n_threads)
    return Lane(handle, cuda_stream, device, Canvases(handle))
