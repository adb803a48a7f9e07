"""The corpus's webcam clip through all three elements, and the choice of a back end."""

import os
import re
import subprocess

import cv2
import numpy as np
import pytest
from launching import launch

GEOMETRY = "gpuwarp rotation=5 ! gpuresize ! video/x-raw,width=960,height=720"


def decode(corpus, backend, tail, output):
    """Returns the timestamps and the bytes of the I420 frames that come out."""
    text = launch(
        *("-v", "filesrc", f"location={corpus / 'media/video/webcam-1.mkv'}"),
        *f"! decodebin ! {tail} ! identity silent=false".split(),
        *("!", "filesink", f"location={output}"),
        environment=os.environ | {"GPUSEG_BACKEND": backend},
    )
    times = re.findall(r"chain .* pts: (\S+), duration: (\S+),", text)
    return times, np.fromfile(output, np.uint8).reshape(len(times), -1)


def sharpness(luma):
    return np.abs(cv2.Laplacian(np.float32(luma), cv2.CV_32F)).mean()


def test_webcam_clip(backend, corpus, tmp_path):
    model = corpus / "models/selfie-tflite/model.tflite"
    output = tmp_path / "frames"
    expected_times, _ = decode(corpus, "cpu", "queue", output)
    _, plain = decode(corpus, backend, GEOMETRY, output)
    times, blurred = decode(
        corpus, backend, f"{GEOMETRY} ! gpusegment render=blur model-file={model}", output
    )

    assert len(times) == 109
    assert times == expected_times
    for before, after in zip(
        plain.reshape(-1, 1080, 960), blurred.reshape(-1, 1080, 960), strict=True
    ):
        chest, screen = np.s_[340:460, 440:520], np.s_[280:520, 40:130]
        assert np.array_equal(before[chest], after[chest])
        assert sharpness(after[screen]) < 0.5 * sharpness(before[screen])


@pytest.fixture
def without_gpus(tmp_path):
    return os.environ | {"CUDA_VISIBLE_DEVICES": "", "OCL_ICD_VENDORS": str(tmp_path)}


def one_frame(model, *properties):
    return [
        "videotestsrc",
        "num-buffers=1",
        "!",
        "gpusegment",
        f"model-file={model}",
        *properties,
        "!",
        "fakesink",
    ]


@pytest.mark.parametrize(
    ("name", "cause"), [("cuda", "driver|cuInit"), ("opencl", "OpenCL driver")]
)
def test_named_backend_never_falls_back(build, without_gpus, name, cause):
    command = ["gst-launch-1.0", *one_frame(build / "tests/gst/toy-red.onnx", f"backend={name}")]
    done = subprocess.run(command, capture_output=True, text=True, env=without_gpus)
    errors = [line for line in done.stderr.splitlines() if line.startswith("ERROR: from element")]
    assert done.returncode != 0
    assert len(errors) == 1
    assert re.search(f"gpusegment0: cannot use {name}: .*({cause})", errors[0])


def test_auto_says_what_it_fell_back_to(build, without_gpus):
    text = launch(*one_frame(build / "tests/gst/toy-red.onnx"), environment=without_gpus)
    assert re.search("Using cpu: .*cannot use cuda: .*cannot use opencl: ", text)
