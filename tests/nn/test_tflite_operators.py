"""Each TFLite operator against LiteRT's reference kernels."""

import numpy as np
import onnx_cases
import pytest
from nnsupport import executor_options, infer

litert = pytest.importorskip("ai_edge_litert.interpreter", reason="LiteRT is not installed")
tflite_cases = pytest.importorskip("tflite_cases")


def run_litert(model, inputs):
    kernels = litert.OpResolverType.BUILTIN_REF
    interpreter = litert.Interpreter(model_content=model, experimental_op_resolver_type=kernels)
    interpreter.allocate_tensors()
    for port, tensor in zip(interpreter.get_input_details(), inputs, strict=True):
        interpreter.set_tensor(port["index"], tensor)
    interpreter.invoke()
    return [interpreter.get_tensor(port["index"]) for port in interpreter.get_output_details()]


@pytest.mark.parametrize("case", tflite_cases.CASES, ids=lambda case: case.operator)
def test_operator(case, tmp_path):
    model = tmp_path / "model.tflite"
    model.write_bytes(tflite_cases.build(case))
    inputs = [tensor.data for tensor in case.inputs if not tensor.constant]
    outputs = run_litert(model.read_bytes(), inputs)
    results = infer(model, inputs, len(outputs), executor_options("reference"), tmp_path)
    for actual, expected in zip(results, outputs, strict=True):
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        step = 1 if case.outputs[0].scale else 1e-5
        np.testing.assert_allclose(actual.astype(float), expected.astype(float), 1e-4, step)


def test_every_builtin_operator_has_a_case():
    """MediaPipe's own operators, which LiteRT lacks, are in the corpus's models."""
    builtin = {name for name in onnx_cases.supported_operators("tflite") if name.isupper()}
    assert builtin == {case.operator for case in tflite_cases.CASES}
