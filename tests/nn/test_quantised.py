"""Quantised models beside their own runtimes: each form that ONNX Runtime's quantiser writes, and
the corpus's int8 YOLO."""

import platform

import numpy as np
import onnx
import onnxruntime
import pytest
from nnsupport import Refused, executor_options, gpuseg, infer, relative_error
from onnx_toys import noise, parse
from onnxruntime import quantization
from PIL import Image

NETWORK = """(float[1,8,12,10] x) => (float[1,5,12,10] mask, float[1,6] scores) {
    sum = Conv<pads = [1, 1, 1, 1]>(x, first, bias)  gate = Sigmoid(sum)  a = Mul(sum, gate)
    wide = Conv<group = 16, pads = [1, 1, 1, 1]>(a, deep)  b = LeakyRelu<alpha = 0.2>(wide)
    c = Add(a, b)
    d = AveragePool<kernel_shape = [3, 3], pads = [1, 1, 1, 1], count_include_pad = 1>(c)
    e = MaxPool<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>(c)  both = Concat<axis = 1>(d, e)
    logits = Conv(both, last)  mask = Softmax<axis = 1>(logits)
    mean = GlobalAveragePool(both)  flat = Flatten(mean)  hidden = MatMul(flat, matrix)
    scores = Gemm<transB = 1>(hidden, turned, shift) }"""
WEIGHTS = {
    "first": noise(16, 8, 3, 3) / 8,
    "bias": noise(16),
    "deep": noise(16, 1, 3, 3) / 3,
    "last": noise(5, 32, 1, 1) / 6,
    "matrix": noise(32, 20) / 6,
    "turned": noise(6, 20) / 4,
    "shift": noise(6),
}
X = noise(1, 8, 12, 10)
SIGNED, UNSIGNED = quantization.QuantType.QInt8, quantization.QuantType.QUInt8


class Calibration(quantization.CalibrationDataReader):
    def __init__(self):
        self.left = [{"x": X}]

    def get_next(self):
        return self.left.pop() if self.left else None


def quantise(form, folder):
    """Signed weights have 7 bits, since ONNX Runtime's own sums saturate without VNNI."""
    model = parse(NETWORK, WEIGHTS)
    model.ir_version = 10
    source, result = folder / "float.onnx", folder / "quantised.onnx"
    onnx.save(model, source)
    if form == "dynamic":
        quantization.quantize_dynamic(source, result, weight_type=UNSIGNED)
        return result
    layout, kind = form.split("-")
    signed = kind == "signed"
    quantization.quantize_static(
        source,
        result,
        Calibration(),
        quant_format=quantization.QuantFormat[layout],
        per_channel=signed,
        reduce_range=signed,
        activation_type=SIGNED if signed and layout == "QDQ" else UNSIGNED,
        weight_type=SIGNED if signed else UNSIGNED,
    )
    return result


def run_onnxruntime(model):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model, options).run(None, {"x": X})


@pytest.mark.parametrize(
    ("form", "operator"),
    [
        ("QDQ-signed", "DequantizeLinear"),
        ("QDQ-unsigned", "DequantizeLinear"),
        ("QOperator-signed", "QLinearConv"),
        ("QOperator-unsigned", "QLinearConcat"),
        ("dynamic", "ConvInteger"),
    ],
)
@pytest.mark.parametrize("executor", ["reference", "cpu"])
def test_rounds_as_onnxruntime_does(form, operator, executor, tmp_path):
    model = quantise(form, tmp_path)
    assert operator in {node.op_type for node in onnx.load(model).graph.node}
    results = infer(model, [X], 2, executor_options(executor), tmp_path)
    exact = run_onnxruntime(tmp_path / "float.onnx")
    for ours, theirs, unrounded in zip(results, run_onnxruntime(model), exact, strict=True):
        assert relative_error(ours, theirs) < relative_error(unrounded, theirs) / 3


@pytest.mark.parametrize("form", ["QOperator-signed", "dynamic"])
def test_runs_in_half_precision(form, backend, tmp_path):
    model = quantise(form, tmp_path)
    results = infer(model, [X], 2, executor_options(backend, "half"), tmp_path)
    for ours, theirs in zip(results, run_onnxruntime(model), strict=True):
        assert relative_error(ours, theirs) < 0.05


@pytest.mark.parametrize("form", ["QDQ-unsigned", "QOperator-signed", "dynamic"])
def test_multiplies_integers(form, tmp_path, monkeypatch):
    if platform.machine() != "x86_64":
        pytest.skip("only x86 always has a quick product of integers")
    monkeypatch.setenv("GPUSEG_ISA", "baseline")
    monkeypatch.setenv("GPUSEG_CPU_SKIP", "winograd")
    options = ["--backend", "cpu", "--layers", "--seconds", 0.01]
    assert gpuseg("bench", quantise(form, tmp_path), *options).stdout.count("integer") >= 3


def test_missing_scale(tmp_path):
    model = onnx.load(quantise("QOperator-signed", tmp_path))
    next(node for node in model.graph.node if node.op_type == "QLinearAdd").input[4] = ""
    onnx.save(model, tmp_path / "broken.onnx")
    with pytest.raises(Refused, match=r"QLinearAdd.*scale is missing"):
        infer(tmp_path / "broken.onnx", [X], 2, executor_options("cpu"), tmp_path)


def test_as_close_to_litert_as_its_own_other_kernels(corpus, tmp_path):
    litert = pytest.importorskip("ai_edge_litert.interpreter", reason="LiteRT is not installed")
    model = corpus / "objects/models/yolov8n-seg-320-int8.tflite"
    kinds = litert.OpResolverType
    interpreters = [
        litert.Interpreter(model_path=str(model), experimental_op_resolver_type=kind)
        for kind in (kinds.AUTO, kinds.BUILTIN_WITHOUT_DEFAULT_DELEGATES)
    ]
    errors = np.zeros(2)
    for photo in sorted((corpus / "objects/coco").glob("*.jpg"))[:4]:
        pixels = np.asarray(Image.open(photo).convert("RGB").resize((320, 320)), int)
        x = (pixels[None] - 128).astype(np.int8)
        prototypes = []
        for interpreter in interpreters:
            interpreter.allocate_tensors()
            interpreter.set_tensor(interpreter.get_input_details()[0]["index"], x)
            interpreter.invoke()
            prototypes.append(interpreter.get_tensor(interpreter.get_output_details()[1]["index"]))
        ours = infer(model, [x], 2, executor_options("cpu"), tmp_path)[1]
        errors += [relative_error(each, prototypes[0]) for each in (ours, prototypes[1])]
    assert errors[0] <= errors[1]
