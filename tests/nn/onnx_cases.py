"""ONNX's own node tests for the supported operators, and the reasons for leaving some out."""

# mypy: disable-error-code="no-untyped-call"

import os
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import onnx
from nnsupport import Array, executor_options, gpuseg, infer
from onnx import TensorProto, numpy_helper

DEBIAN_FOLDER = Path(
    os.environ.get("GPUSEG_ONNX_TESTDATA", "/usr/share/libonnx-testdata"), "data/node"
)
DEBIAN_LAST_OPSET = 17

SUPPORTED_TYPES = {*range(1, 8), *range(9, 14), TensorProto.BFLOAT16}
OTHER_TYPES = "strings, sequences, optionals, 8-bit reals or narrower types"
EMPTY = "an empty output"
VOLUMES = "three or more spatial axes"
CACHES = "cached keys, or the scores as an output"

# A pattern for the names of tests, and why they are left out.
EXCLUSIONS = {
    r"test_(average|lp|max)pool_3d|convtranspose_3d|gridsample_volumetric|maxunpool_export_[34]d": (
        VOLUMES
    ),
    r"col2im_5d": VOLUMES,
    r"debian/test_castlike.*BFLOAT16": "the test's data does not have its model's shapes",
    r"training": "training mode",
    r"gridsample.*bicubic": "bicubic sampling",
    r"scatternd_.*(add|multiply|max|min|mean)": "scattering with a reduction",
    r"einsum_batch_diagonal": "a diagonal",
    r"resize_downsample_scales_(linear|cubic)_align_corners": (
        "the test aligns to an unrounded size; we round it first, as ONNX Runtime and PyTorch do"
    ),
    r"maxunpool_export_with_output_shape": (
        "the test's indices ignore `output_shape`; ours count in it, as ONNX Runtime's do"
    ),
}


@dataclass
class Case:
    name: str
    model: onnx.ModelProto
    inputs: list[object]
    outputs: list[object]

    @property
    def operator(self) -> str:
        return str(self.model.graph.node[0].op_type)

    def arrays(self, values: list[object]) -> list[Array]:
        """The inputs or the outputs."""
        return [
            numpy_helper.to_array(v) if isinstance(v, TensorProto) else np.asarray(v)
            for v in values
        ]

    @property
    def exclusion(self) -> str | None:
        ports = [*self.model.graph.input, *self.model.graph.output]
        if any(port.type.tensor_type.elem_type not in SUPPORTED_TYPES for port in ports):
            return OTHER_TYPES
        if any(array.size == 0 for array in self.arrays(self.outputs)):
            return EMPTY
        node = self.model.graph.node[0]
        if self.operator == "Attention" and any([*node.input[4:], *node.output[1:]]):
            return CACHES
        return next((why for words, why in EXCLUSIONS.items() if re.search(words, self.name)), None)


def debian_cases() -> Iterator[Case]:
    for folder in sorted(DEBIAN_FOLDER.glob("test_*")):
        case = Case(f"debian/{folder.name}", onnx.load(folder / "model.onnx"), [], [])
        if case.exclusion != OTHER_TYPES:
            for values, pattern in ((case.inputs, "input_*.pb"), (case.outputs, "output_*.pb")):
                paths = sorted((folder / "test_data_set_0").glob(pattern))
                values.extend(onnx.load_tensor(path) for path in paths)
        yield case


def _package_cases() -> Iterator[Case]:
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = collect_testcases(None)  # type: ignore[arg-type, unused-ignore]
    for case in cases:
        assert case.model and case.data_sets
        if max(opset.version for opset in case.model.opset_import) > DEBIAN_LAST_OPSET:
            inputs, outputs = case.data_sets[0]
            yield Case(f"package/{case.name}", case.model, list(inputs), list(outputs))


def supported_operators(file_format: str) -> list[str]:
    """From the importers' own tables."""
    lines = gpuseg("inspect", "--operators").stdout.splitlines()
    return sorted((n for f, n in map(str.split, lines) if f == file_format), key=str.lower)


@cache
def cases_by_operator() -> dict[str, list[Case]]:
    """The tests of one node, which leaves out those that spell an operator with others."""
    found: dict[str, list[Case]] = {name: [] for name in supported_operators("onnx")}
    for case in (*debian_cases(), *_package_cases()):
        nodes = case.model.graph.node
        if len(nodes) == 1 and not nodes[0].domain and case.operator in found:
            found[case.operator].append(case)
    return found


def check(case: Case, executor: str, folder: Path) -> None:
    """Integers must be exact, and reals within ONNX's own tolerance."""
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
