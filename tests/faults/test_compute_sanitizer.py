"""The CUDA kernels under NVIDIA's compute-sanitizer, where there is a GPU and the toolkit."""

import os
import shutil
import subprocess

import environment
import pytest

SOURCE = "videotestsrc num-buffers=4 ! video/x-raw,format=NV12,width=161,height=121"
GEOMETRY = "gpuwarp rotation=17 method=bicubic ! gpuresize method=lanczos ! video/x-raw,width=97"


@pytest.mark.parametrize("tool", ["memcheck", "racecheck", "synccheck"])
def test_pipeline_is_clean(tool, corpus, missing):
    program = shutil.which("compute-sanitizer", path=f"{os.environ['PATH']}:/usr/local/cuda/bin")
    if not environment.listed("GPUSEG_TEST_BACKENDS", "cuda", True):
        pytest.skip("GPUSEG_TEST_BACKENDS leaves out cuda")
    if reason := environment.why_absent("cuda"):
        missing("cuda", reason)
    if not program:
        missing("compute-sanitizer", "compute-sanitizer is not installed")

    model = corpus / "models/selfie-onnx/model.onnx"
    source = SOURCE if tool == "memcheck" else SOURCE.replace("=4", "=1")
    pipeline = f"{source} ! {GEOMETRY} ! gpusegment render=blur post-messages=true".split()
    options = ["--tool", tool, "--error-exitcode", "9"]
    options += ["--leak-check", "full"] if tool == "memcheck" else []
    done = subprocess.run(
        [program, *options, "gst-launch-1.0", *pipeline, f"model-file={model}", "!", "fakesink"],
        env={**os.environ, "GPUSEG_BACKEND": "cuda"},
        capture_output=True,
        text=True,
        timeout=600,
    )

    assert done.returncode == 0 and "SUMMARY: 0 " in done.stdout, done.stdout[-6000:] + done.stderr
    assert "Got EOS" in done.stdout
