"""The kinds of picture that are taken and given."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._device import Lane

Array: TypeAlias = NDArray[np.uint8]

# Who waits for work, other than a CUstream.
HOST, NOBODY = -1, -2
# DLPack's kinds of device.
_CUDA, _CUDA_MANAGED = 2, 13

# Whether a picture is transposed, and then mirrored in x and in y, to be shown.
UPRIGHT = (0, 0, 0)
_EXIF_ORIENTATION = 0x0112
_TURNS = {2: (0, 1, 0), 3: (0, 1, 1), 4: (0, 0, 1), 5: (1, 0, 0), 6: (1, 1, 0), 7: (1, 1, 1)}
_TURNS[8] = (1, 0, 1)


class _HasArrayInterface(Protocol):
    @property
    def __array_interface__(self) -> Any: ...


class _HasDLPack(Protocol):
    def __dlpack_device__(self) -> Any: ...


Picture: TypeAlias = Array | str | os.PathLike[str] | _HasArrayInterface | _HasDLPack


class Taken(NamedTuple):
    """A picture in a lane."""

    handle: _native.Picture
    lane: Lane
    orientation: tuple[int, int, int] = UPRIGHT
    loan: object = None  # the DLPack capsule of a CUDA tensor
    library: Any = None  # that tensor's, if its current stream can be asked for

    def find_caller(self) -> int:
        """Who has to wait for work that reads it."""
        return _current_stream(self.library, self.lane.device.id)

    def give(self, picture: _native.Picture) -> Any:
        """Something that was made from it, as the same kind of array."""
        return DeviceArray(picture, self.lane) if self.loan else to_array(picture, self.lane)


def _current_stream(library: Any, device_id: int) -> int:
    if library is None:
        return HOST
    if library.__name__ == "torch":
        return int(library.cuda.current_stream(device_id).cuda_stream)
    return int(library.cuda.get_current_stream(device_id).ptr)


def _is_of(thing: object, module: str, kind: str) -> bool:
    """A module that has not been imported has no instances."""
    return isinstance(thing, getattr(sys.modules.get(module), kind, ()))


def _find_library(tensor: object) -> Any:
    for name, kind in ("torch", "Tensor"), ("cupy", "ndarray"):
        if _is_of(tensor, name, kind):
            return sys.modules[name]
    return None


def _check_shape(shape: Sequence[int]) -> None:
    if len(shape) != 2 and (len(shape) != 3 or shape[2] not in (1, 3, 4)):
        hint = "; put the channels last" if len(shape) == 3 and shape[0] in (1, 3, 4) else ""
        raise ValueError(
            "a picture has the shape (height, width) or (height, width, channels), with 1, 3 or 4 "
            f"channels, and not {tuple(shape)}{hint}"
        )
    if not (0 < shape[0] <= _native.MAX_SIZE and 0 < shape[1] <= _native.MAX_SIZE):
        raise ValueError(
            f"a picture has 1 to {_native.MAX_SIZE} pixels on a side, not {shape[1]}x{shape[0]}"
        )


def _refuse_type(kind: object) -> TypeError:
    return TypeError(f"a picture has the type uint8, with levels from 0 to 255, and not {kind}")


def load(path: Any) -> Array:
    """A file's picture as it is shown, with rows that are each in one piece."""
    data, shape, stride = _native.load_picture(os.fsencode(path))
    return np.ndarray(shape, np.uint8, data, strides=(stride, shape[2], 1))


def _from_pillow(image: Any) -> Array:
    _check_shape((image.height, image.width))
    if image.mode.startswith("I;16"):
        return ((np.asarray(image, np.uint32) + 128) // 257).astype(np.uint8)
    if image.mode in ("I", "F"):
        raise _refuse_type(f"Pillow's mode {image.mode}")
    if image.mode == "La":  # which Pillow converts to nothing else
        image = image.convert("LA")
    has_alpha = image.mode[-1] in "Aa" or "transparency" in image.info
    mode = "RGBA" if has_alpha else "L" if image.mode in ("1", "L") else "RGB"
    return np.asarray(image if image.mode == mode else image.convert(mode))


def find_cuda_device(picture: Any) -> int | None:
    """The id of the GPU that a picture lies on, if any."""
    if isinstance(picture, np.ndarray) or not hasattr(picture, "__dlpack_device__"):
        return None
    kind, device_id = picture.__dlpack_device__()
    return int(device_id) if kind in (_CUDA, _CUDA_MANAGED) else None


def _take_tensor(lane: Lane, tensor: Any, device_id: int) -> Taken:
    if (lane.device.backend, lane.device.id) != ("cuda", device_id):
        raise ValueError(
            f"the tensor is on CUDA device {device_id}, and the work is on {lane.device.backend} "
            f'device {lane.device.id}; give backend="cuda", device_id={device_id}'
        )
    library = _find_library(tensor)
    # Any other library puts our stream after its own, and the host then waits for ours.
    loan = tensor.__dlpack__(stream=-1 if library else lane.cuda_stream)
    shape, is_of_bytes = _native.describe_tensor(loan)
    if not is_of_bytes:
        raise _refuse_type(getattr(tensor, "dtype", "this tensor's"))
    _check_shape(shape)
    handle = _native.take_tensor(lane.handle, loan, _current_stream(library, device_id))
    return Taken(handle, lane, UPRIGHT, loan, library)


def take(lane: Lane, picture: Any) -> Taken:
    orientation = UPRIGHT
    if isinstance(picture, np.ndarray):
        array = picture
    elif isinstance(picture, str | os.PathLike):
        array = load(picture)
    elif _is_of(picture, "PIL.Image", "Image"):
        array = _from_pillow(picture)
        orientation = _TURNS.get(picture.getexif().get(_EXIF_ORIENTATION), UPRIGHT)
    elif (device_id := find_cuda_device(picture)) is not None:
        return _take_tensor(lane, picture, device_id)
    elif hasattr(picture, "__array__") or hasattr(picture, "__array_interface__"):
        array = np.asarray(picture)
    elif hasattr(picture, "__dlpack__"):
        array = np.from_dlpack(picture)
    else:
        raise TypeError(
            "a picture is a NumPy array, a Pillow image, a path or a DLPack tensor, and not "
            + type(picture).__name__
        )

    if array.dtype != np.uint8:
        raise _refuse_type(array.dtype)
    _check_shape(array.shape)
    handle = _native.take_array(lane.handle, array if array.ndim == 3 else array[..., None])
    return Taken(handle, lane, orientation)


class _HostMemory:
    """The base of an array whose memory is a lane's."""

    def __init__(self, picture: _native.Picture, shape: tuple[int, ...], address: int) -> None:
        self._picture = picture
        self.__array_interface__ = {
            "version": 3,
            "shape": shape,
            "typestr": "|u1",
            "data": (address, False),
        }


def _describe(picture: _native.Picture) -> tuple[tuple[int, ...], int]:
    height, width, channels, address = _native.describe_picture(picture)
    return (height, width) if channels == 1 else (height, width, channels), address


def to_array(picture: _native.Picture, lane: Lane) -> Array:
    shape, address = _describe(picture)
    if lane.device.backend == "cpu":
        return np.asarray(_HostMemory(picture, shape, address))
    array = np.empty(shape, np.uint8)
    _native.download(picture, np.atleast_3d(array))
    return array


class DeviceArray:
    """A picture of uint8 on a CUDA device, which is what a CUDA tensor's results are.

    `torch.from_dlpack`, `cupy.from_dlpack` and their like take it without a copy, and put their
    current stream after the work that makes it. `numpy.asarray` downloads it.
    """

    dtype = np.dtype(np.uint8)

    def __init__(self, picture: _native.Picture, lane: Lane) -> None:
        self._picture = picture
        self._lane = lane

    @property
    def shape(self) -> tuple[int, ...]:
        return _describe(self._picture)[0]

    def __dlpack_device__(self) -> tuple[int, int]:
        return _CUDA, self._lane.device.id

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        if copy or (dl_device and tuple(dl_device) != self.__dlpack_device__()):
            raise BufferError("a DeviceArray is only lent where it lies; numpy.asarray copies it")
        # None and 1 stand for the legacy default stream, and -1 for no order at all.
        waiter = 0 if stream is None or stream == 1 else NOBODY if stream < 0 else stream
        return _native.give_tensor(self._picture, waiter)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a DeviceArray reaches the host only by a copy")
        return np.asarray(to_array(self._picture, self._lane), dtype)

    def __repr__(self) -> str:
        return f"<gpuseg.DeviceArray {self.shape} of uint8 on cuda:{self._lane.device.id}>"
