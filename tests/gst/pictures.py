"""Picture files with colour profiles and PNG chunks, written from the specifications."""

import io
import struct
import zlib
from typing import Any

import numpy as np
from PIL import Image, ImageCms

# The x and y of white, red, green and blue.
SRGB = (0.3127, 0.3290, 0.64, 0.33, 0.30, 0.60, 0.15, 0.06)
DISPLAY_P3 = (0.3127, 0.3290, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06)
ADOBE_RGB = (0.3127, 0.3290, 0.64, 0.33, 0.21, 0.71, 0.15, 0.06)
BT2020 = (0.3127, 0.3290, 0.708, 0.292, 0.17, 0.797, 0.131, 0.046)
D50 = np.array([0.9642, 1, 0.8249])
BRADFORD = np.array(
    [[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]]
)


def to_xyz(gamut: tuple[float, ...]) -> Any:
    x, y = np.reshape(gamut, (4, 2)).T
    columns = np.array([x / y, np.ones(4), (1 - x - y) / y])
    return columns[:, 1:] * np.linalg.solve(columns[:, 1:], columns[:, 0])


def decode_srgb(signal: Any) -> Any:
    return np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)


def shown(light: Any, gamut: tuple[float, ...] = SRGB) -> Any:
    """The sRGB levels of linear light in a gamut."""
    light = np.clip(light @ np.linalg.solve(to_xyz(SRGB), to_xyz(gamut)).T, 0, 1)
    return 255 * np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)


def fixed(numbers: Any) -> bytes:
    return bytes(np.round(np.array(numbers) * 65536).astype(">i4").tobytes())


def profile(kind: bytes, tags: dict[bytes, bytes]) -> bytes:
    """Of ICC version 2. `kind` is the class, the colour space and the connection space."""
    tags = {b"wtpt": b"XYZ \0\0\0\0" + fixed(D50), **tags}
    start, table, data = 132 + 12 * len(tags), b"", b""
    for name, body in tags.items():
        table += name + struct.pack(">2I", start + len(data), len(body))
        data += body + bytes(-len(body) % 4)
    header = struct.pack(
        ">I4xI12s12x4s28x12s", start + len(data), 0x02100000, kind, b"acsp", fixed(D50)
    )
    return header.ljust(128, b"\0") + struct.pack(">I", len(tags)) + table + data


def curve(light: Any) -> bytes:
    return struct.pack(">4s4xI", b"curv", len(light)) + bytes(np.round(light * 65535).astype(">u2"))


def rgb_profile(gamut: tuple[float, ...]) -> bytes:
    """With sRGB's curve."""
    xyz = to_xyz(gamut)
    gains = np.diag(BRADFORD @ D50 / (BRADFORD @ xyz.sum(1)))
    adapted = np.linalg.inv(BRADFORD) @ gains @ BRADFORD @ xyz
    tags = {}
    for name, column in zip((b"r", b"g", b"b"), adapted.T, strict=True):
        tags[name + b"XYZ"] = b"XYZ \0\0\0\0" + fixed(column)
        tags[name + b"TRC"] = curve(decode_srgb(np.linspace(0, 1, 1024)))
    return profile(b"mntrRGB XYZ ", tags)


def grey_profile(gamma: float) -> bytes:
    return profile(b"mntrGRAYXYZ ", {b"kTRC": curve(np.linspace(0, 1, 1024) ** gamma)})


def ink_profile() -> bytes:
    """A press whose inks are far from ideal: a table of Lab at the 16 corners."""
    c, m, y, k = np.indices((2, 2, 2, 2)).reshape(4, -1)
    lightness = 100 * (1 - 0.4 * c) * (1 - 0.5 * m) * (1 - 0.1 * y) * (1 - 0.9 * k)
    a, b = (1 - k) * (60 * m - 30 * c), (1 - k) * (70 * y - 40 * c)
    table = np.stack([lightness * 2.55, a + 128, b + 128], 1).round().astype(np.uint8).tobytes()
    straight = bytes(range(256))
    head = b"mft1\0\0\0\0\4\3\2\0" + fixed(np.eye(3))
    return profile(b"prtrCMYKLab ", {b"A2B0": head + straight * 4 + table + straight * 3})


def as_pillow_shows(file: Any) -> Any:
    """The sRGB levels of a file, by its profile if it has one."""
    picture: Any = Image.open(file)
    if embedded := picture.info.get("icc_profile"):
        picture = picture.convert("RGB") if picture.mode == "P" else picture
        srgb, exact = ImageCms.createProfile("sRGB"), ImageCms.Flags.NOOPTIMIZE
        picture = ImageCms.profileToProfile(
            picture, io.BytesIO(embedded), srgb, outputMode="RGB", flags=exact
        )
    return np.asarray(picture.convert("RGB")).astype(int)


def chunk(name: bytes, data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))


def png(samples: Any, before: bytes = b"", after: bytes = b"") -> bytes:
    """Of rows x columns x channels, at 8 or 16 bits, with chunks before and after the pixels."""
    height, width, channels = samples.shape
    kind = {1: 0, 2: 4, 3: 2, 4: 6}[channels]
    header = struct.pack(">2I2B3x", width, height, 8 * samples.itemsize, kind)
    rows = b"".join(b"\0" + row.astype(f">u{samples.itemsize}").tobytes() for row in samples)
    pixels = chunk(b"IDAT", zlib.compress(rows))
    return (
        b"\x89PNG\r\n\x1a\n"
        + chunk(b"IHDR", header)
        + before
        + pixels
        + after
        + chunk(b"IEND", b"")
    )
