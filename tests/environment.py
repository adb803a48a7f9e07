"""Where the tests and benchmarks find the build and the corpus, and what they run under."""

import os
import re
import subprocess
from functools import cache
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("GPUSEG_BUILD", SOURCE / "build")).resolve()
CORPUS = Path(os.environ.get("GPUSEG_CORPUS", SOURCE.parent / "shared/corpus")).resolve()
BACKENDS = ("cuda", "opencl", "cpu")


def listed(variable: str, word: str, if_unset: bool) -> bool:
    """Whether a comma-separated environment variable names the word."""
    value = os.environ.get(variable)
    return word in value.split(",") if value else if_unset


def enter() -> None:
    """Points this process and its children at the build, and away from the user's caches."""
    if os.environ.get("GPUSEG_SOURCE") == str(SOURCE):
        return
    os.environ.pop("GPUSEG_BACKEND", None)
    os.environ.update(
        GPUSEG_SOURCE=str(SOURCE),
        GPUSEG_BUILD=str(BUILD),
        GPUSEG_CORPUS=str(CORPUS),
        GST_PLUGIN_PATH=str(BUILD / "gst/plugin"),
        GST_REGISTRY_1_0=str(BUILD / "registry.bin"),
        PATH=f"{BUILD / 'tools'}:{os.environ['PATH']}",
    )
    os.environ.setdefault("GPUSEG_CACHE_DIR", str(BUILD / "kernel-cache"))
    # PoCL would otherwise compile each kernel twice: for its binary, and at its first launch.
    os.environ.setdefault("POCL_WORK_GROUP_SPECIALIZATION", "0")
    if (BUILD / "locales").is_dir():
        os.environ["LOCPATH"] = f"{BUILD / 'locales'}:/usr/lib/locale"


@cache
def device_report() -> str:
    """What `gpuseg devices` prints. It opens every device, so the runner asks once for all."""
    if report := os.environ.get("GPUSEG_TEST_DEVICES"):
        return report
    command = [str(BUILD / "tools/gpuseg"), "devices"]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def is_gpu(backend: str) -> bool:
    """Whether a back end's first device is a GPU, and not PoCL or the like."""
    return bool(re.search(rf"^{backend} 0: .*\((integrated )?GPU, ", device_report(), re.MULTILINE))


def compiles_slowly(backend: str) -> bool:
    """Whether a test should spare the back end some of its kernels."""
    return backend != "cpu" and not is_gpu(backend) and not os.environ.get("GPUSEG_TEST_THOROUGH")


def why_absent(backend: str) -> str | None:
    """The reason that a back end's first device cannot be used, or None if it can."""
    lines = device_report().splitlines()
    first = next(i for i, line in enumerate(lines) if line.startswith(backend))
    if lines[first].startswith(f"{backend}: none"):
        return lines[first]
    return lines[first + 1].strip() if lines[first + 1].startswith(" ") else None
