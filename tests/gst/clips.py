"""Video files as ffmpeg writes and reads them."""

import json
import struct
import subprocess
from pathlib import Path
from typing import Any

import numpy as np

FFMPEG = ["ffmpeg", "-nostdin", "-v", "error", "-y"]
RED, BLUE, PALE = (220, 30, 30), (30, 30, 200), (70, 190, 190)


def ffmpeg(*words: object) -> bytes:
    """Words that are strings are split at spaces."""
    split = [x for w in words for x in (w.split() if isinstance(w, str) else [str(w)])]
    done = subprocess.run([*FFMPEG, *split], capture_output=True, timeout=300)
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    return done.stdout


def probe(path: object) -> Any:
    parts = ["-show_streams", "-show_chapters", "-show_format"]
    return json.loads(
        subprocess.check_output(["ffprobe", "-v", "error", "-of", "json", *parts, str(path)])
    )


def scene(width: int = 160, height: int = 96) -> Any:
    """A red subject in the top left, before checks of two colours. No turn or flip keeps it."""
    y, x = np.indices((height, width))
    pixels = np.where(((x // 8 + y // 8) % 2 == 0)[..., None], BLUE, PALE).astype(np.uint8)
    pixels[: height * 2 // 3, : width * 2 // 5] = RED
    return pixels


def frames(path: object, form: str = "rgb24", filters: str = "null") -> Any:
    """Each frame as it is shown, as frames x rows x columns x channels."""
    data = ffmpeg(
        "-i",
        Path(str(path)),
        f"-map 0:V:0 -vsync passthrough -vf {filters} -pix_fmt {form} -c:v pam -f image2pipe -",
    )
    head = data[: data.index(b"ENDHDR\n") + 7]
    width, height, depth = map(int, head.split()[2:7:2])
    pixels = np.frombuffer(data, np.uint8).reshape(-1, len(head) + width * height * depth)
    return pixels[:, len(head) :].reshape(-1, height, width, depth).astype(int)


def make(path: object, options: str, size: tuple[int, int] = (160, 96), count: int = 4) -> Path:
    """The scene at 10 frames a second. The options may begin with further inputs."""
    still = Path(f"{path}.rgb")
    scene(*size).tofile(still)
    ffmpeg(
        f"-f rawvideo -pix_fmt rgb24 -s {size[0]}x{size[1]} -r 10 -stream_loop {count - 1} -i",
        *(still, options, Path(str(path))),
    )
    still.unlink()
    return Path(str(path))


def set_matrix(path: Path, a: int, b: int, c: int, d: int) -> None:
    """Of an MP4 file's first track, as a phone that is held another way writes it."""
    data = bytearray(path.read_bytes())
    struct.pack_into(">5i", data, data.index(b"tkhd") + 44, a << 16, b << 16, 0, c << 16, d << 16)
    path.write_bytes(data)
