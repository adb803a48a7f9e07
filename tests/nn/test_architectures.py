"""Well-known architectures, with seeded weights, against ONNX Runtime.

They come from the folder GPUSEG_TEST_MODELS, which architectures.py fills; or, in a thorough run,
from that script if PyTorch is installed.
"""

import os
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from nnsupport import executor_options, gpuseg, infer, relative_error

# The picture's rows and columns, and the part of `gpuseg inspect` that tells what the mask holds.
MODELS = {
    "lraspp": ((512, 512), "'mask' holds logits for a softmax"),
    "deeplabv3-resnet50": ((512, 512), "'mask' holds logits for a softmax"),
    "segformer-b0": ((256, 384), "160x120, 150 channels first"),
    "modnet": ((256, 384), "'mask' holds probabilities"),
    "u2net": ((320, 320), "'mask' holds probabilities"),
    "rvm": ((270, 484), "'pha' holds probabilities"),
}


@pytest.fixture(scope="module", params=MODELS)
def model(request, tmp_path_factory):
    if folder := os.environ.get("GPUSEG_TEST_MODELS"):
        return Path(folder) / f"{request.param}.onnx"
    if not os.environ.get("GPUSEG_TEST_THOROUGH"):
        pytest.skip("needs GPUSEG_TEST_MODELS, or PyTorch and GPUSEG_TEST_THOROUGH")
    architectures = pytest.importorskip("architectures", reason="PyTorch is not installed")
    folder = tmp_path_factory.mktemp("models")
    architectures.export(request.param, folder)
    return folder / f"{request.param}.onnx"


@pytest.fixture(scope="module")
def example(model):
    """Inputs and outputs. A recurrent model's are those of its second frame."""
    rows, columns = MODELS[model.stem][0]
    coarse = np.random.default_rng(1).random((1, 3, rows // 16 + 1, columns // 16 + 1), np.float32)
    inputs = [coarse.repeat(16, 2).repeat(16, 3)[..., :rows, :columns]]
    session = onnxruntime.InferenceSession(model)

    def run():
        return session.run(
            None, {p.name: x for p, x in zip(session.get_inputs(), inputs, strict=True)}
        )

    if model.stem == "rvm":
        inputs += [np.zeros((1, 1, 1, 1), np.float32)] * 4 + [np.float32([0.4])]
        inputs[1:5] = run()[2:]
    return inputs, run()


def test_matches_onnx_runtime(model, example, backend, tmp_path):
    inputs, outputs = example
    results = infer(model, inputs, len(outputs), executor_options(backend), tmp_path)
    errors = [relative_error(*pair) for pair in zip(results, outputs, strict=True)]
    print(f"{model.stem}: error {max(errors):.1e}")
    assert max(errors) <= 1e-3
    if outputs[0].shape[1] > 3:
        assert np.mean(results[0].argmax(1) == outputs[0].argmax(1)) >= 0.999


def test_inferred_meaning(model):
    options = ["--inputs", "downsample_ratio=0.25"] if model.stem == "rvm" else []
    assert MODELS[model.stem][1] in gpuseg("inspect", model, *options).stdout
