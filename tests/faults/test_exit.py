"""exit() at any moment of a pipeline's start ends the process with its own status."""

import os
import random
import subprocess

import pytest
from checking import THOROUGH

OWN_STATUS = 42


def pipeline(backend, build):
    engine = "onednn" if backend == "cpu" else "auto"
    model = build / "tests/gst/toy-colours.onnx"
    return (
        "videotestsrc ! video/x-raw,format=NV12,width=320,height=240 ! gpuwarp rotation=10 ! queue "
        f'! gpusegment model-file="{model}" mean="<0>" std="<255>" classes=1 engine={engine} '
        "render=blur ! queue ! videoconvert ! video/x-raw,format=BGR ! fakesink"
    )


@pytest.fixture(scope="module")
def leave(driver, build):
    """leave(milliseconds, way, **variables) plays, and checks how that ends."""
    variables = {**os.environ, **driver.variables, "GPUSEG_BACKEND": driver.backend}
    # As users run it, PoCL compiles once more in its own threads, at each first launch.
    variables.pop("POCL_WORK_GROUP_SPECIALIZATION", None)
    description = pipeline(driver.backend, build)
    brief = description.replace("videotestsrc", "videotestsrc num-buffers=1")
    subprocess.run(["gst-launch-1.0", "-q", *brief.split()], env=variables, check=True)

    def run(milliseconds, way, **more):
        command = [build / "tests/tool-leave", description, str(milliseconds), way]
        done = subprocess.run(command, env={**variables, **more}, capture_output=True, text=True)
        assert done.returncode == OWN_STATUS, f"after {milliseconds} ms: {done.stderr}"
        assert "error" not in done.stderr

    return run


def moments(brief):
    """Up to half a second. Most of a warm start is over within the first tenth."""
    generator = random.Random(1)
    return [int(500 * generator.random() ** 2) for _ in range(100)] if THOROUGH else brief


@pytest.mark.parametrize("way", ["main", "thread"])
def test_cold(leave, way, tmp_path):
    for number, milliseconds in enumerate(moments([250])):
        caches = ("GPUSEG_CACHE_DIR", "POCL_CACHE_DIR", "CUDA_CACHE_PATH")
        empty = {name: str(tmp_path / f"{name}-{number}") for name in caches}
        leave(milliseconds, way, **empty)


@pytest.mark.parametrize("way", ["main", "thread", "stop"])
def test_warm(leave, way):
    for milliseconds in moments([0, 10, 40, 200] if way == "main" else [100]):
        leave(milliseconds, way)


def test_a_forked_child_waits_for_nothing(leave, driver):
    if driver.backend == "opencl" or driver.name == "cuda":
        pytest.skip("the driver's own exit handlers are not made for a forked child")
    leave(300, "fork")
