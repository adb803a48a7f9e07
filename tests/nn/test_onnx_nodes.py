"""ONNX's node tests, on every executor."""

import os
import random

import numpy as np
import onnx
import onnx_cases
import pytest
from nnsupport import Refused, executor_options, infer

# Each test compiles kernels of its own, which takes PoCL a second or so.
GPU_SAMPLE = 30


@pytest.fixture(scope="module")
def cases(missing):
    if not onnx_cases.DEBIAN_FOLDER.is_dir():
        missing("onnx-testdata", "libonnx-testdata is not installed")
    every = [case for group in onnx_cases.cases_by_operator().values() for case in group]
    return [case for case in every if not case.exclusion]


def check(case, executor, folder):
    onnx.save(case.model, folder / "model.onnx")
    inputs, outputs = case.arrays(case.inputs), case.arrays(case.outputs)
    results = infer(folder / "model.onnx", inputs, len(outputs), executor_options(executor), folder)
    for actual, expected in zip(results, outputs, strict=True):
        assert (actual.shape, actual.itemsize) == (expected.shape, expected.itemsize)
        expected = expected.view(actual.dtype)
        if actual.dtype.kind in "iub":
            np.testing.assert_array_equal(actual, expected)
        else:
            tolerance = {"float16": 2e-3, "bfloat16": 2e-2}.get(actual.dtype.name, 1e-3)
            np.testing.assert_allclose(
                actual.astype(float), expected.astype(float), tolerance, tolerance / 100
            )


def check_all(cases, executor, folder):
    failures = []
    for case in cases:
        try:
            check(case, executor, folder)
        except (AssertionError, Refused) as failure:
            failures.append(f"{case.name}: {' '.join(str(failure).split())[:300]}")
    assert len(cases) >= GPU_SAMPLE
    assert not failures, "\n".join([f"{len(failures)} of {len(cases)} failed", *failures])


def test_reference(cases, tmp_path):
    check_all(cases, "reference", tmp_path)


def test_back_end(cases, backend, tmp_path):
    if backend != "cpu" and not os.environ.get("GPUSEG_TEST_THOROUGH"):
        cases = random.Random(1).sample(cases, GPU_SAMPLE)
    check_all(cases, backend, tmp_path)
