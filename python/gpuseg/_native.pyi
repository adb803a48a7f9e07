"""python/native. A `caller` is a CUstream that is to wait for the work, or -1 for the host."""

from collections.abc import Sequence
from typing import Any, NewType, TypeAlias

import numpy as np
from numpy.typing import NDArray

Device = NewType("Device", object)
Engine = NewType("Engine", object)
Lane = NewType("Lane", object)
Picture = NewType("Picture", object)
Results = NewType("Results", object)
Settings = NewType("Settings", object)
Snapshot = NewType("Snapshot", object)

_Array: TypeAlias = NDArray[np.uint8] | NDArray[np.bool_]  # of three axes
_Pair: TypeAlias = tuple[int, int]
_Box: TypeAlias = tuple[float, float, float, float]
_Choices: TypeAlias = list[tuple[str, int]]

VERSION: str
MAX_SIZE: int

# Also the back end, the id, the name, and why earlier back ends were passed over.
def open_device(backend: str, device_id: int, /) -> tuple[Device, str, int, str, str]: ...

# Each one's name, path, checksums, sources (a URL, and the member if that is an archive), and the
# checksum of the config beside it.
def known_models() -> list[
    tuple[str, bytes, list[str], list[tuple[str, str | None]], str | None]
]: ...

# Each one's name, meaning, whether it is the model's, and its kind, default and range or choices.
def describe_settings() -> list[tuple[str, str, bool, tuple[str, Any, Any]]]: ...
def make_settings(base: Settings | None, by_index: dict[int, Any], /) -> Settings: ...

# Also its CUstream.
def new_lane(device: Device, n_threads: int, /) -> tuple[Lane, int]: ...

# The bytes, their shape, and the stride of their rows.
def load_picture(path: bytes, /) -> tuple[bytes, tuple[int, int, int], int]: ...

# Whether it can be read, and is of no kind that load_picture() knows.
def is_other_file(path: bytes, /) -> bool: ...
def take_array(lane: Lane, array: _Array, /) -> Picture: ...
def take_frame(
    lane: Lane,
    row_of_bytes: _Array,
    format: str,
    width: int,
    height: int,
    colour: Sequence[int],
    offsets_and_strides: Sequence[int],
    /,
) -> Picture: ...

# The rows, columns, channels and address.
def describe_picture(picture: Picture, /) -> tuple[int, int, int, int]: ...
def download(picture: Picture, to: _Array, /) -> None: ...

# The shape, and whether it is of uint8.
def describe_tensor(capsule: object, /) -> tuple[list[int], bool]: ...
def take_tensor(lane: Lane, capsule: object, caller: int, /) -> Picture: ...
def give_tensor(picture: Picture, caller: int, /) -> object: ...
def new_engine(lane: Lane, settings: Settings, /) -> Engine: ...

# Also the warnings.
def segment(
    engine: Engine,
    picture: Picture,
    settings: Settings,
    orientation: tuple[int, int, int],
    pixel_aspect: float,
    frame: int,
    pts_or_nan: float,
    frame_rate: float,
    is_discontinuous: bool,
    caller: int,
    /,
) -> tuple[Snapshot, list[str]]: ...
def draw(
    snapshot: Snapshot,
    picture: Picture,
    settings: Settings,
    render: int,
    caller: int,
    background: _Array = ...,
    background_serial: int = ...,
    /,
) -> Picture: ...
def class_names(snapshot: Snapshot, /) -> list[str]: ...

# Also each object's place, output, id, class, name, score, box and area.
def read_results(
    snapshot: Snapshot, /
) -> tuple[Results, list[tuple[_Pair, str, int, int, str, float, _Box, int]]]: ...
def wipe(lane: Lane, packed: list[NDArray[np.bool_]], /) -> None: ...
def paint_mask(results: Results, place: _Pair, zeros: _Array, /) -> None: ...
def write_line(results: Results, frame: int, pts: float, size: _Pair, masks: int, /) -> str: ...

# Those of a resize, and those of a warp.
def list_methods() -> tuple[_Choices, _Choices]: ...
def resize(
    picture: Picture,
    size: _Pair,
    method: int,
    source: Sequence[int],
    target: Sequence[int],
    border: int,
    caller: int,
    /,
) -> Picture: ...
def warp(
    picture: Picture,
    size_or_zeros: _Pair,
    method: int,
    edges: int,
    corners: tuple[float, ...],
    matrix: tuple[float, ...],
    matrix_is_forward: int,
    zoom: float,
    rotation: float,
    translation: tuple[float, float],
    expand: bool,
    file_model_and_fov: tuple[bytes, int, float],
    border: int,
    caller: int,
    /,
) -> Picture: ...
