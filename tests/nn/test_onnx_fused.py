"""Fused operators, as ONNX Runtime's optimiser and PyTorch's exporter write them."""

import numpy as np
import onnx
import onnxruntime
import pytest
from nnsupport import Refused, executor_options, gpuseg, infer, relative_error
from onnx_toys import noise, parse

X = noise(2, 7, 12)
WEIGHTS = {
    "scale": noise(12),
    "shift": noise(1, 12)[0],
    "bias": noise(12, 1)[:, 0],
    "other": noise(2, 5, 12),
    "same": noise(1, 2, 7, 12)[0],
    "heads": noise(2, 3, 5, 4),
    "matrix": noise(12, 12) / 3,
    "projection": noise(12, 33) / 3,
    "offsets": noise(33),
    "three": noise(36),
    "near": noise(1, 3, 7, 7),
    "far": noise(2, 1, 7, 5),
    "kernel": noise(7, 7, 3) / 4,
    "levels": np.abs(noise(12, 12) * 30).astype("uint8"),
    "steps": np.abs(noise(12)) / 100,
    "middles": np.arange(20, 32, dtype="uint8"),
    "zero": np.array(0, "float32"),
}
OWN = "com.microsoft."


def save(body, folder, opset=17):
    model = parse(f"(float[2,7,12] x) => (float[] y) {{ {body} }}", WEIGHTS, opset)
    model.opset_import.append(onnx.helper.make_opsetid(OWN[:-1], 1))
    onnx.save(model, folder / "m.onnx")
    return folder / "m.onnx"


def run_onnxruntime(model):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model, options).run(None, {"x": X})[0]


@pytest.mark.parametrize(
    "body",
    [
        f"y = {OWN}Gelu(x)",
        f"y = {OWN}BiasGelu(x, bias)",
        f"y = {OWN}FastGelu(x, bias)",
        f"y = {OWN}QuickGelu(x)",
        f"y = {OWN}QuickGelu<alpha = 1.0>(x)",
        f"y = {OWN}SkipLayerNormalization(x, same, scale)",
        f"a, m, d, sum = {OWN}SkipLayerNormalization<epsilon = 0.1>(x, same, scale, shift, bias)"
        " y = Mul(a, sum)",
        "y = SimplifiedLayerNormalization<axis = -1, epsilon = 0.1>(x, scale)",
        f"y = {OWN}FusedMatMul<alpha = 0.3, transB = 1>(x, other)",
        f"y = {OWN}FusedMatMul<transA = 1>(x, same)",
        f"y = {OWN}FusedMatMul<transA = 1, transBatchA = 1, transBatchB = 1>(x, same)",
        f'y = {OWN}FusedConv<activation = "Relu", pads = [1, 1]>(x, kernel, "", same)',
        f'y = {OWN}FusedConv<activation = "Clip", activation_params = [-0.5, 1.0]>(x, kernel)',
        f'y = {OWN}FusedConv<activation = "HardSigmoid", activation_params = [0.3, 0.4]>'
        "(x, kernel)",
        f'flat = Flatten<axis = 2>(x) y = {OWN}FusedGemm<activation = "LeakyRelu", alpha = 2.0, '
        "activation_alpha = 0.3, transB = 1>(flat, matrix, bias)",
        f"y = {OWN}DynamicQuantizeMatMul(x, levels, steps, middles, bias)",
        "q, step, middle = DynamicQuantizeLinear(x) "
        f"y = {OWN}MatMulIntegerToFloat(q, levels, step, steps, middle, middles, bias)",
        f"y = {OWN}Attention<num_heads = 3, qkv_hidden_sizes = [12, 12, 9]>"
        '(x, projection, offsets, "", "", near)',
        f'y = {OWN}MultiHeadAttention<num_heads = 3, scale = 0.2>(x, other, other, three, "", far)',
        f"y = {OWN}MultiHeadAttention<num_heads = 3>(x, heads, heads)",
        f"y = {OWN}MultiHeadAttention<num_heads = 2, unidirectional = 1>(x, same, same)",
    ],
)
def test_operator_of_onnxruntime(body, tmp_path):
    model = save(body, tmp_path)
    [ours] = infer(model, [X], 1, executor_options("cpu"), tmp_path)
    assert relative_error(ours, run_onnxruntime(model)) < 1e-5


def test_masked_attention_is_one_layer(tmp_path):
    """The mask depends on the input, and hides every key from some queries."""
    body = """t = Transpose<perm = [0, 2, 1]>(other)  affinity = MatMul(x, t)
        one = Constant<value_ints = [1]>()  rows = Unsqueeze(affinity, one)
        limit = Constant<value_float = 3.0>()  seen = Greater(rows, limit)
        y = Attention<q_num_heads = 3, kv_num_heads = 3>(x, other, other, seen)"""
    model = save(body, tmp_path, 23)
    blind = (X @ WEIGHTS["other"].transpose(0, 2, 1) <= 3).all(-1)
    [ours] = infer(model, [X], 1, executor_options("cpu"), tmp_path)
    assert blind.any() and not ours[blind].any()
    assert relative_error(ours[~blind], run_onnxruntime(model)[~blind]) < 1e-5
    layers = gpuseg("bench", model, "--backend", "cpu", "--layers", "--seconds", 0.01).stdout
    assert "attention" in layers and "softmax" not in layers


@pytest.mark.parametrize("fill", [-1e9, float(np.finfo("float32").min)])
def test_filled_rows_weigh_all_keys_alike(fill, tmp_path):
    """Whatever the scores were, and however many masks fill them."""
    body = f"""fill = Constant<value_float = {fill:e}>()  large = Constant<value_float = 30.0>()
        t = Transpose<perm = [0, 2, 1]>(other)  products = MatMul(x, t)  s = Mul(products, large)
        sums = ReduceMean<axes = [2]>(x)  hidden = Less(sums, zero)
        once = Where(hidden, fill, s)  twice = Where(hidden, fill, once)
        weights = Softmax(twice)  y = MatMul(weights, other)"""
    model = save(body, tmp_path)
    [ours] = infer(model, [X], 1, executor_options("cpu"), tmp_path)
    assert relative_error(ours, run_onnxruntime(model)) < 1e-4


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("y = Attention<q_num_heads = 5, kv_num_heads = 5>(x, x, x)", "does not hold 5 heads"),
        ("y = Attention<q_num_heads = 3, kv_num_heads = 2>(x, x, x)", "3 heads cannot share 2"),
        ('y = Attention(heads, heads, heads, "", heads, heads)', "cached and padded keys"),
        (f'y = {OWN}FusedConv<activation = "Conv">(x, kernel)', "'Conv', is unsupported"),
        ("y = SequenceAt(x, zero)", "not a sequence"),
    ],
)
def test_refusal(body, cause, tmp_path):
    with pytest.raises(Refused, match=cause):
        infer(save(body, tmp_path, 23), [X], 1, executor_options("cpu"), tmp_path)
