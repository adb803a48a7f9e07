"""PyTorch captures graphs in CUDA's global mode, which restricts every thread of the process."""

import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import environment
import pytest


def test_frames_flow_during_a_capture(backend, build):
    if backend == "cpu" or environment.why_absent("cuda") or not find_spec("torch"):
        pytest.skip("it takes an NVIDIA GPU and PyTorch")
    model = build / "tests/gst/toy-colours.onnx"
    description = (
        f"videotestsrc num-buffers=30 ! gpuwarp backend={backend} rotation=10 ! queue ! gpusegment "
        f'backend={backend} model-file="{model}" mean="<0>" std="<255>" classes=1 render=blur '
        "! queue ! filesink location=/dev/null"
    )
    script = Path(__file__).with_name("torch_capture.py")
    subprocess.run([sys.executable, script, description], check=True, timeout=300)
