"""Puts arrays through gpusegment with gst-launch-1.0, as a user would."""

import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np


def launch(*description: object, environment: dict[str, str] | None = None) -> str:
    """Runs a pipeline, and returns what it printed."""
    command = ["gst-launch-1.0", "--no-position", *map(str, description)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, env=environment)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def segment(frames: list[Any], backend: str, model: Path, *properties: str) -> Any:
    """The GRAY8 results of render=mask or render=labels for RGB frames of one size."""
    height, width, _ = frames[0].shape
    with tempfile.TemporaryDirectory() as folder:
        source, result = Path(folder, "in"), Path(folder, "out")
        np.pad(np.stack(frames), [(0, 0)] * 3 + [(0, 1)]).tofile(source)
        launch(
            *("filesrc", f"location={source}", "!"),
            *("rawvideoparse", "format=rgbx", f"width={width}", f"height={height}", "!"),
            *("gpusegment", f"backend={backend}", f"model-file={model}", *properties, "!"),
            *("filesink", f"location={result}"),
        )
        return np.fromfile(result, np.uint8).reshape(len(frames), height, -1)[:, :, :width]
