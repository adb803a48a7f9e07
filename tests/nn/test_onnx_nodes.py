"""ONNX's node tests, on every executor."""

import os
import random
import re

import environment
import onnx_cases
import pytest
from nnsupport import Refused

# Each case opens the device and compiles kernels of its own, which takes a second or so.
GPU_SAMPLE = 20


@pytest.fixture(scope="module")
def cases(missing):
    if not onnx_cases.DEBIAN_FOLDER.is_dir():
        missing("onnx-testdata", "libonnx-testdata is not installed")
    every = [case for group in onnx_cases.cases_by_operator().values() for case in group]
    return [case for case in every if not case.exclusion]


def check_all(cases, executor, folder):
    failures = []
    for case in cases:
        try:
            onnx_cases.check(case, executor, folder)
        except (AssertionError, Refused) as failure:
            failures.append(f"{case.name}: {' '.join(str(failure).split())[:300]}")
    assert len(cases) >= GPU_SAMPLE
    assert not failures, "\n".join([f"{len(failures)} of {len(cases)} failed", *failures])


def test_reference(cases, tmp_path):
    check_all(cases, "reference", tmp_path)


def test_back_end(cases, backend, tmp_path):
    if backend != "cpu" and not os.environ.get("GPUSEG_TEST_THOROUGH"):
        cases = random.Random(1).sample(cases, GPU_SAMPLE * (1 + 2 * environment.is_gpu(backend)))
    check_all(cases, backend, tmp_path)


def test_manual_lists_the_operators():
    """If not, run tests/nn/update_manual.py."""
    manual = (environment.SOURCE / "docs/models.md").read_text()
    listed = re.findall(r"`(\w+)`(?: \(\d+\))?[,.]\s", manual.split("## Operators")[1])
    for file_format in ("onnx", "tflite"):
        names = {name.split(".")[-1] for name in onnx_cases.supported_operators(file_format)}
        assert names <= set(listed)
