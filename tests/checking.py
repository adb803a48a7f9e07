"""The builds and settings that `runner.py --checkers` runs the tests under."""

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from environment import BUILD, SOURCE

THOROUGH = bool(os.environ.get("GPUSEG_TEST_THOROUGH"))
SUPPRESSIONS = SOURCE / "tests/checkers/leaks.supp"
LAYER = "tests/support/libopencl-layer.so"


@dataclass(frozen=True)
class Sanitizer:
    name: str
    kinds: str  # as for -fsanitize
    variables: dict[str, str]
    programs: dict[str, str]  # each with a pattern that its cases match, unless thorough
    canaries: dict[str, str]  # faults of tool-canary, and what must be reported

    @property
    def folder(self) -> Path:
        return BUILD / self.name

    def command(self, program: str) -> list[str]:
        settings = {"G_SLICE": "always-malloc", "GST_TRACERS": "", **self.variables}
        words = (f"{name}={value}" for name, value in settings.items())
        return ["env", *words, str(self.folder / "tests" / program)]

    def build(self, programs: list[str]) -> None:
        """Unoptimised, which compiles ten times as fast and hides no access."""
        if not (self.folder / "build.ninja").exists():
            options = [f"-Db_sanitize={self.kinds}", "-Db_lundef=false", "-Doptimization=0"]
            options += ["-Ddebug=false", "-Dc_args=-gline-tables-only -fno-sanitize-recover=all"]
            quietly("env", "CC=clang", "meson", "setup", *options, str(self.folder), str(SOURCE))
        ninja = ["ninja", "-C", str(self.folder)]
        quietly(*ninja, "build.ninja")
        # The shims, mocks and models that the programs load.
        known = re.findall(
            r"^(tests/[^:]*):", quietly(*ninja, "-t", "targets", "all"), re.MULTILINE
        )
        loaded = [name for name in known if re.fullmatch(r"[\w/-]+\.(onnx|so|so\.1)", name)]
        wanted = [name for name in known if name.removeprefix("tests/") in programs]
        quietly(*ninja, "tests/tool-canary", *wanted, *loaded)


def quietly(*command: str) -> str:
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode:
        raise SystemExit(done.stdout)
    return done.stdout


ALL = ""
ON_CPU = "/cpu$"
# Unoptimised networks are slow, and the CPU back end has no queues to get wrong.
NOT_ON_CPU = "(?<!/cpu)$"

SANITIZERS = [
    Sanitizer(
        "asan",
        "address,undefined",
        {
            "ASAN_OPTIONS": "detect_stack_use_after_return=1:protect_shadow_gap=0",
            "LSAN_OPTIONS": f"suppressions='{SUPPRESSIONS}':print_suppressions=0",
            "UBSAN_OPTIONS": "print_stacktrace=1",
        },
        {
            "test-access": ALL,
            "test-allocation": ALL,
            "test-base": ALL,
            "test-contexts": ALL,
            "test-core": ALL,
            "test-cuda-memory": ALL,
            "test-device": ALL,
            "test-events": ALL,
            "test-faults": "/once/|/driver-once/pinned-input/sm_90|/no-build/",
            "test-geometry-caps": ALL,
            "test-image-alpha": ON_CPU,
            "test-image-calibration": ALL,
            "test-image-light": ON_CPU,
            "test-nvmm": ALL,
            "test-objects-changes": ON_CPU,
            "test-objects-meta": ON_CPU,
            "test-segment-element": ON_CPU,
            "test-segment-hiding": ON_CPU,
            "test-steady": ALL,
            "test-stopping": "^/stopping/(?!cycles/.*/cpu)",
            "test-threads": ALL,
            "test-waiting": ALL,
        },
        {"overrun": "heap-buffer-overflow", "overflow": "runtime error", "leak": "memory leaks"},
    ),
    Sanitizer(
        "tsan",
        "thread",
        {"TSAN_OPTIONS": "ignore_noninstrumented_modules=1:halt_on_error=1"},
        {
            "test-base": ALL,
            "test-contexts": ALL,
            "test-events": NOT_ON_CPU,
            "test-stopping": "/(random|while-loading|late-query|queries-during-stop)/",
            "test-threads": ALL,
            "test-waiting": ALL,
        },
        {"race": "data race"},
    ),
]


def enter() -> None:
    """Puts every later process under the OpenCL layer."""
    if (BUILD / LAYER).exists():
        os.environ["OPENCL_LAYERS"] = str(BUILD / LAYER)


def with_leaks_tracer(program: str) -> list[str]:
    return ["env", "GST_TRACERS=leaks", str(BUILD / "tests" / program)]
