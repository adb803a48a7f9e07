"""Starts gpuseg run with the toy model that finds what is red."""

import subprocess
from pathlib import Path

import environment


def command(source: object, result: object, *properties: str) -> list[str]:
    model = f"model-file={environment.BUILD / 'tests/gst/toy-red.onnx'}"
    return ["gpuseg", "run", "--", str(source), str(result), "backend=cpu", model, *properties]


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
