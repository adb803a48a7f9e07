"""Runs models through the gpuseg command, and compares the results."""

import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


class Refused(Exception):
    """gpuseg failed with this message."""


def gpuseg(*arguments: object) -> subprocess.CompletedProcess[str]:
    """Runs the command. A crash is never a refusal."""
    command = ["gpuseg", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=900, check=False)
    if result.returncode == 1:
        raise Refused(result.stderr.strip())
    assert result.returncode == 0, f"{command} ended with {result.returncode}: {result.stderr}"
    return result


def executor_options(executor: str, precision: str = "fp32") -> list[str]:
    """The options for a back end's own engine, or for "reference"."""
    choice = "--engine" if executor == "reference" else "--backend"
    return [choice, executor, "--precision", precision]


def infer(
    model: Path, inputs: Sequence[Array], n_outputs: int, options: Sequence[str], folder: Path
) -> list[Array]:
    """The model's first outputs, in the types and shapes that gpuseg reports."""
    arguments: list[object] = ["infer", model, *options]
    for i, tensor in enumerate(inputs):
        (folder / f"in{i}").write_bytes(tensor.tobytes())
        arguments += ["--input", folder / f"in{i}", "--shape", "x".join(map(str, tensor.shape))]
    for i in range(n_outputs):
        arguments += ["--output", folder / f"out{i}"]
    outputs = []
    for i, line in enumerate(gpuseg(*arguments).stderr.splitlines()[-n_outputs:]):
        dtype, dims = line.split()[-2:]
        shape = [] if dims == "scalar" else [int(size) for size in dims.split("x")]
        outputs.append(np.fromfile(folder / f"out{i}", dtype).reshape(shape))
    return outputs


def relative_error(actual: Array, expected: Array) -> float:
    """The relative L2 error."""
    assert actual.shape == expected.shape
    difference = actual.astype(np.float64) - expected
    return float(np.linalg.norm(difference) / np.linalg.norm(expected.astype(np.float64)))
