"""The mask meta from Python, through pipelines/masks.py and PyGObject."""

import subprocess

import environment
import numpy as np
from PIL import Image


def test_meta_places_a_letterboxed_mask(backend, build, tmp_path, gi_python):
    picture = np.full((1080, 1920, 3), (0, 0, 255), np.uint8)
    picture[252:444, 1200:1440] = (255, 0, 0)
    Image.fromarray(picture).save(tmp_path / "box.png")

    model = build / "tests/gst/toy-red-pooled.onnx"
    properties = [f"backend={backend}", f"model-file={model}", "fit=letterbox"]
    command = [
        gi_python,
        environment.SOURCE / "pipelines/masks.py",
        tmp_path / "box.png",
        *properties,
    ]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert "CRITICAL" not in done.stderr
    word, x, y = done.stdout.split()
    assert word == "centre"
    assert np.hypot(float(x) - 1319.5, float(y) - 347.5) <= 2
