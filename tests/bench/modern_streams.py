"""Many streams of 1080p NV12 through one model on cuda. Times are microseconds for each frame."""

import json
import os
import re
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from blur import HEIGHT, N_FRAMES, WIDTH, to_nv12
from objects import make_frames

import environment  # isort: skip

SECONDS = 1
CLIP_FRAMES = 256


def write_frames(folder: Path) -> None:
    np.stack([to_nv12(frame[..., ::-1]) for frame in make_frames()]).tofile(folder / "frames")


def time_on_device(folder: Path, model: Path, streams: int, *properties: str) -> float:
    """The elements find masks or track objects, and draw nothing."""
    command = [str(environment.BUILD / "tests/bench-blur"), f"--frames={folder / 'frames'}"]
    command += ["--backend=cuda", "--memory=device", f"--streams={streams}", f"--seconds={SECONDS}"]
    command += [f"model-file={model}", "render=none", "smoothing=0", *properties]
    return float(json.loads(subprocess.check_output(command))["us_per_frame"])


def time_first_frames(folder: Path, model: Path) -> tuple[float, float]:
    """The seconds of a process that makes one frame: with an empty cache, and then again."""
    command = f"""gst-launch-1.0 -q filesrc location={folder / "frames"} num-buffers=1
        blocksize={WIDTH * HEIGHT * 3 // 2} ! rawvideoparse format=nv12 width={WIDTH}
        height={HEIGHT} ! gpusegment backend=cuda model-file={model} !
        filesink location={folder / "first"}"""
    times = [time.monotonic()]
    with tempfile.TemporaryDirectory() as cache:
        # The driver has a cache too, which NVRTC uses.
        empty = {"GPUSEG_CACHE_DIR": cache, "CUDA_CACHE_DISABLE": "1"}
        for _ in range(2):
            subprocess.run(command.split(), env=os.environ | empty, check=True)
            times.append(time.monotonic())
    return times[1] - times[0], times[2] - times[1]


def can_decode() -> bool:
    commands = (["gst-inspect-1.0", "--exists", name] for name in ("nvh264dec", "openh264enc"))
    return all(subprocess.call(command) == 0 for command in commands)


def launch(pipeline: str) -> float:
    """The seconds for which it played, which leave out its start."""
    output = subprocess.check_output(["gst-launch-1.0", *pipeline.split()], text=True)
    ((minutes, seconds),) = re.findall(r"Execution ended after 0:(\d+):([\d.]+)", output)
    return 60 * int(minutes) + float(seconds)


def write_clip(folder: Path) -> None:
    launch(f"""filesrc location={folder / "frames"} !
        rawvideoparse format=nv12 width={WIDTH} height={HEIGHT} ! videoconvert !
        openh264enc bitrate=8000000 ! video/x-h264,stream-format=byte-stream !
        filesink location={folder / "clip"}""")
    (folder / "clip").write_bytes((folder / "clip").read_bytes() * (CLIP_FRAMES // N_FRAMES))


def time_decoded(folder: Path, model: Path | None, streams: int) -> float:
    """From H.264 files through NVDEC; with no model, the decoding alone."""
    work = f"queue ! gpusegment backend=cuda model-file={model} render=none smoothing=0 !"
    branch = f"""filesrc location={folder / "clip"} ! h264parse ! nvh264dec !
        video/x-raw(memory:CUDAMemory) ! {work if model else ""} fakesink sync=false """
    return 1e6 * launch(branch * streams) / (CLIP_FRAMES * streams)
