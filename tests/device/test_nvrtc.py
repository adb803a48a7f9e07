"""NVRTC is found where NVIDIA puts it, and kernels use only what it compiles for."""

import os
import re
import shutil
import subprocess
from importlib import metadata
from pathlib import Path

import pytest

TOOLKIT = Path("/usr/local/cuda/lib64")


@pytest.fixture
def gpuseg(build):
    """Runs the command over the stand-in, where the loader knows of no NVRTC by itself."""
    command = build / "tools/gpuseg"
    loader = re.search(rb"/lib[\w/-]*/ld-linux[\w.-]*", command.read_bytes())[0].decode()
    folders = os.environ.get("LD_LIBRARY_PATH", "").split(":")
    variables = {
        **os.environ,
        "GPUSEG_CUDA_DRIVER": str(build / "tests/support/libcuda-stand-in.so"),
        "LD_LIBRARY_PATH": ":".join(f for f in folders if not any(Path(f).glob("libnvrtc*"))),
    }

    def run(*arguments, **more):
        more = {name: str(value) for name, value in more.items()}
        words = [loader, "--inhibit-cache", command, *arguments]
        done = subprocess.run(words, env={**variables, **more}, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.fixture
def toolkit(missing):
    """The toolkit's library, and its builtins."""
    found = [sorted(TOOLKIT.glob(f"libnvrtc{part}.so.*")) for part in ("", "-builtins")]
    if not all(found):
        missing("nvrtc", f"{TOOLKIT} has no NVRTC")
    return [paths[0] for paths in found]


def link(folder, paths):
    for path in paths:
        (folder / path.name).symlink_to(path)
    return folder / paths[0].name


def test_the_toolkit_needs_no_search_path(gpuseg, toolkit):
    assert "auto: cuda 0" in gpuseg("devices")


# Python packages load a wheel's library by its path, as LD_PRELOAD does.
@pytest.mark.parametrize("variable", ["LD_PRELOAD", "GPUSEG_NVRTC"])
def test_a_wheel(gpuseg, toolkit, tmp_path, variable):
    assert "auto: cuda 0" in gpuseg("devices", **{variable: link(tmp_path, toolkit)})


def test_auto_passes_over_a_compiler_that_fails(gpuseg, toolkit, tmp_path):
    if list(Path("/usr/lib").glob("*/libnvrtc-builtins.so*")):
        pytest.skip("NVRTC finds the builtins of the system's package")
    assert "auto: cuda 0" in gpuseg("devices")
    report = gpuseg("devices", GPUSEG_NVRTC=link(tmp_path, toolkit[:1]))
    assert "libnvrtc-builtins" in report
    assert re.search("auto: (opencl|cpu) 0", report)


def test_a_wrong_name_is_reported(gpuseg):
    assert "GPUSEG_NVRTC names /no/such.so" in gpuseg("devices", GPUSEG_NVRTC="/no/such.so")


def test_a_gpu_that_is_newer_than_nvrtc(gpuseg, corpus, missing, tmp_path):
    """NVRTC 11.7 stops at sm_87, and the stand-in's second device is sm_90."""
    try:
        wheel = metadata.distribution("nvidia-cuda-nvrtc-cu11")
    except metadata.PackageNotFoundError:
        missing("old-nvrtc", "the wheel nvidia-cuda-nvrtc-cu11 is not installed")
    library = wheel.locate_file("nvidia/cuda_nvrtc/lib/libnvrtc.so.11.2")
    model = next((corpus / "models/selfie-tflite").glob("*.tflite"))
    options = ["--backend", "cuda", "--device-id", "1", "--seconds", "0.01"]
    gpuseg("bench", model, *options, GPUSEG_NVRTC=library, GPUSEG_CACHE_DIR=tmp_path / "cache")

    texts = [path.read_bytes().split(b"\0")[0] for path in (tmp_path / "cache").iterdir()]
    assert texts and all(b".target sm_87" in text for text in texts)
    assert any(b"mma.sync" in text for text in texts)
    # The driver's own assembler, where the toolkit has it.
    for text in texts if shutil.which("ptxas") else []:
        (tmp_path / "program.ptx").write_bytes(text)
        subprocess.run(["ptxas", "-O0", "-arch=sm_90", "program.ptx"], cwd=tmp_path, check=True)
