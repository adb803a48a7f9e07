"""Runs commands on the mock Jetson that nvmm/mock.h describes."""

import os
import subprocess
from collections.abc import Callable
from pathlib import Path

import environment

MOCK = environment.BUILD / "tests/interop/nvmm"
HAS_GPU = environment.why_absent("cuda") is None


def variables(home: Path, missing: Callable[[str, str], None]) -> dict[str, str]:
    """Under these the plugin has NVMM, NVIDIA's library and elements are mocks, and there is no
    OpenCL. The empty folder `home` gets GStreamer's registry and the installed models."""
    result = {
        "GST_PLUGIN_PATH": str(MOCK),
        "GST_REGISTRY_1_0": str(home / "registry.bin"),
        "LD_PRELOAD": str(MOCK / "libgstjetsonmock.so"),
        "OCL_ICD_VENDORS": str(home),
        "XDG_DATA_HOME": str(home),
    }
    if not HAS_GPU:
        folders = [str(MOCK.parent / "driver"), os.environ.get("LD_LIBRARY_PATH")]
        result["LD_LIBRARY_PATH"] = ":".join(filter(None, folders))
    devices = subprocess.run(
        ["gpuseg", "devices"], env=os.environ | result, capture_output=True, text=True
    )
    if "auto: cuda" not in devices.stdout:
        missing("nvrtc", "NVRTC is absent")
    return result
