"""Finds the Python package: the build's, or an installed one if GPUSEG_TEST_INSTALLED is set."""

import importlib
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import environment
import numpy as np
import pytest

TOYS = environment.BUILD / "tests/gst"
RED, QUADRANTS, COLOURS = (TOYS / f"toy-{name}.onnx" for name in ("red", "quadrants", "colours"))


def load() -> Any:
    """Child processes find it too."""
    folder = environment.BUILD / "python"
    if not os.environ.get("GPUSEG_TEST_INSTALLED"):
        if not (folder / "gpuseg/_native.abi3.so").exists():
            reason = "the Python package has not been built; it needs Python's headers"
            assert not environment.listed("GPUSEG_TEST_REQUIRE", "python", False), reason
            pytest.skip(reason, allow_module_level=True)
        if str(folder) not in sys.path:
            sys.path.insert(0, str(folder))
            paths = [str(folder), str(Path(__file__).parent), os.environ.get("PYTHONPATH")]
            os.environ["PYTHONPATH"] = ":".join(filter(None, paths))
    return importlib.import_module("gpuseg")


def run(code: str, *arguments: object, python: object = sys.executable, **variables: str) -> str:
    """Runs a program in a new interpreter, which must succeed, and returns what it printed."""
    command = [str(python), "-c", code, *map(str, arguments)]
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=600, env={**os.environ, **variables}
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def scene(step: int = 0, width: int = 200, height: int = 132) -> Any:
    """A red disc that moves and a green one, on a textured ground."""
    y, x = np.indices((height, width))
    pixels = np.random.default_rng(step).integers(20, 90, (height, width, 3), np.uint8)
    pixels[np.hypot(x - width / 4 - 3 * step, y - height / 4) < height / 6] = 235, 40, 30
    pixels[np.hypot(x - width * 3 / 4, y - height * 3 / 4) < height / 7] = 30, 240, 50
    return pixels
