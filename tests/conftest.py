"""Fixtures for every Python test. tests/support/support.h describes the environment variables."""

import os
import subprocess
from dataclasses import dataclass

import environment
import pytest

environment.enter()


def _missing(what, reason):
    if environment.listed("GPUSEG_TEST_REQUIRE", what, False):
        pytest.fail(f"{what} is required: {reason}")
    pytest.skip(reason)


@pytest.fixture(scope="session")
def missing():
    """missing(what, reason) skips the test, or fails it if GPUSEG_TEST_REQUIRE names `what`."""
    return _missing


@pytest.fixture(
    scope="session",
    params=[b for b in environment.BACKENDS if environment.listed("GPUSEG_TEST_BACKENDS", b, True)],
)
def backend(request):
    """Each back end's name in turn."""
    if reason := environment.why_absent(request.param):
        _missing(request.param, reason)
    return request.param


@dataclass(frozen=True)
class Driver:
    name: str
    backend: str
    variables: dict[str, str]


@pytest.fixture(
    scope="session",
    params=[
        "stand-in" if kind == "nvrtc" else kind
        for kind in (*environment.BACKENDS, "nvrtc")
        if environment.listed("GPUSEG_TEST_BACKENDS", kind, True)
    ],
)
def driver(request):
    """Each back end in turn, and then CUDA's over the stand-in."""
    if request.param != "stand-in":
        if reason := environment.why_absent(request.param):
            _missing(request.param, reason)
        return Driver(request.param, request.param, {})
    variables = {"GPUSEG_CUDA_DRIVER": str(environment.BUILD / "tests/support/libcuda-stand-in.so")}
    if b"NVRTC" in subprocess.check_output(["gpuseg", "devices"], env={**os.environ, **variables}):
        _missing("nvrtc", "NVRTC is missing")
    return Driver(request.param, "cuda", variables)


@pytest.fixture(scope="session")
def corpus():
    """The corpus folder."""
    if not environment.CORPUS.is_dir():
        _missing("corpus", "the corpus is absent")
    return environment.CORPUS


@pytest.fixture(scope="session")
def build():
    """The build folder. The gpuseg command and the plugin are already on the paths."""
    return environment.BUILD


@pytest.fixture(scope="session")
def gi_python():
    """A Python with PyGObject and NumPy: the system's, unless GPUSEG_TEST_GI_PYTHON names one."""
    python = os.environ.get("GPUSEG_TEST_GI_PYTHON", "/usr/bin/python3")
    if subprocess.run(["env", python, "-c", "import gi, numpy"], capture_output=True).returncode:
        _missing("gi", f"{python} lacks PyGObject or NumPy")
    return python
