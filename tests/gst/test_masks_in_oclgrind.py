"""The mask stages under Oclgrind, which reports bad accesses but still exits with 0."""

import shutil
import subprocess

import pytest


@pytest.mark.parametrize(
    ("form", "properties"),
    [
        ("NV12", "render=blur blur-radius=5 post-messages=true"),
        ("RGB", "render=overlay mask-grow=5 fit=letterbox"),
        ("YUY2", "render=labels"),
    ],
)
def test_kernels_are_clean(build, missing, form, properties):
    if not shutil.which("oclgrind"):
        missing("oclgrind", "Oclgrind is not installed")
    source = f"videotestsrc num-buffers=2 ! video/x-raw,format={form},width=101,height=87 !"
    model = f"model-file={build / 'tests/gst/toy-colours.onnx'}"
    element = ["gpusegment", "backend=opencl", model, "std=<255>", *properties.split()]
    command = [
        "oclgrind",
        "--data-races",
        "gst-launch-1.0",
        *source.split(),
        *element,
        "!",
        "fakesink",
    ]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)

    assert done.returncode == 0, done.stdout + done.stderr
    assert "Oclgrind" in done.stdout
    assert [line for line in done.stderr.splitlines() if "generated" not in line] == []
