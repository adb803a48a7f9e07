"""Starts gpuseg run with the toy model that finds what is red."""

import subprocess
from pathlib import Path

import checking
import environment
import pytest


def thorough(*values: object) -> object:
    """Parameters of a test that runs only in the wide sweeps."""
    reason = "set GPUSEG_TEST_THOROUGH=1"
    return pytest.param(*values, marks=pytest.mark.skipif(not checking.THOROUGH, reason=reason))


def command(source: object, result: object, *properties: str) -> list[str]:
    """Any word but the first may be an option, as in --codec=vp8."""
    model = f"model-file={environment.BUILD / 'tests/gst/toy-red.onnx'}"
    words = [str(result), *properties]
    options = [word for word in words if word.startswith("--")]
    first = [] if words[0] in options else [words.pop(0)]
    rest = [word for word in words if word not in options]
    return ["gpuseg", "run", *options, "--", str(source), *first, "backend=cpu", model, *rest]


def attempt(source: object, result: object, *properties: str) -> subprocess.CompletedProcess[str]:
    words = command(source, result, *properties)
    done = subprocess.run(words, capture_output=True, text=True, timeout=300)
    assert "CRITICAL" not in done.stderr and "WARNING **" not in done.stderr, done.stderr
    return done


def run(source: object, result: object, *properties: str) -> list[str]:
    """It must succeed. Returns the lines that it printed, but for those of its progress."""
    done = attempt(source, result, *properties)
    assert done.returncode == 0, done.stderr
    return [line for line in done.stderr.splitlines() if not line.startswith("[")]


def contents(folder: Path) -> dict[Path, bytes]:
    return {path: path.read_bytes() for path in folder.iterdir()}
