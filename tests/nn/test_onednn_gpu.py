"""engine=onednn on OpenCL, with a mock in place of oneDNN's runtime for Intel GPUs."""

import subprocess

import environment
import numpy as np
import pytest
from nnsupport import gpuseg
from test_corpus import FP32, check, load

OPTIONS = ["--backend", "opencl", "--engine", "onednn"]


@pytest.fixture(autouse=True)
def mock_runtime(build, missing, monkeypatch):
    if reason := environment.why_absent("opencl"):
        missing("opencl", reason)
    monkeypatch.setenv("LD_PRELOAD", str(build / "tests/nn/cpu/onednn/libgpuseg-onednn-mock.so"))


# The first has no layer on the host; the others have few, and many.
@pytest.mark.parametrize("name", ["selfie-tflite", "deeplab-voc-onnx", "sinet-onnx"])
def test_models(corpus, name, tmp_path):
    check(corpus, name, OPTIONS, FP32, tmp_path)


def test_the_default_model_stays_on_the_device(corpus):
    model = load(corpus, "selfie-tflite")[2]
    report = gpuseg("bench", model, *OPTIONS, "--layers", "--seconds", "0.01").stdout
    steps = [line for line in report.splitlines() if " -> " in line]
    assert steps and all("onednn-gpu -> " in line for line in steps)


def test_element(corpus, tmp_path):
    folder, _, model = load(corpus, "selfie-tflite")
    masks = []
    for backend in ("opencl", "cpu"):
        command = [
            *("gst-launch-1.0", "-q", "filesrc", f"location={folder / 'input.png'}"),
            *"! pngdec ! imagefreeze num-buffers=3 ! gpusegment engine=onednn render=mask".split(),
            *(f"backend={backend}", f"model-file={model}"),
            *("!", "filesink", f"location={tmp_path / backend}"),
        ]
        subprocess.run(command, check=True, timeout=600)
        masks.append(np.fromfile(tmp_path / backend, np.uint8).astype(int))
    assert 0.05 < np.mean(masks[1] > 127) < 0.95
    assert np.abs(masks[0] - masks[1]).mean() < 0.5
