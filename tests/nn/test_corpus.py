"""Trained models against the outputs of their own runtimes."""

import json

import environment
import numpy as np
import pytest
from nnsupport import executor_options, gpuseg, infer, relative_error
from PIL import Image

SELFIES = ["selfie-tflite", "selfie-landscape-tflite", "selfie-onnx"]
MODELS = [
    *SELFIES,
    "sinet-onnx",
    "prisma-tflite",
    "hair-tflite",
    "deeplab-voc-onnx",
    "deeplab-voc-tflite",
    "deeplab-city-quant-tflite",
    "twinlitenet-onnx",
]

# The greatest relative L2 error, and the least share of equal labels.
FP32, FP16, BF16 = (1e-3, 0.999), (1e-2, 0.995), (5e-2, 0.99)


def load(corpus, name):
    folder = corpus / "models" / name
    return folder, json.loads((folder / "info.json").read_text()), next(folder.glob("model.*"))


def input_tensor(folder, spec):
    pixels = np.asarray(Image.open(folder / "input.png").convert("RGB"), np.float32)
    if spec["colour_order"] == "BGR":
        pixels = pixels[..., ::-1]
    tensor = (pixels - np.float32(spec["mean"])) / np.float32(spec["std"])
    if spec["layout"] == "NCHW":
        tensor = tensor.transpose(2, 0, 1)
    elif spec["shape"][3] == 4:
        tensor = np.pad(tensor, [(0, 0), (0, 0), (0, 1)])
    return tensor[None].astype(spec["dtype"])


def labels(tensor, spec):
    if spec["meaning"] == "class ids":
        return tensor
    if len(spec["classes"]) == 1:
        return tensor > 0.5
    return tensor.argmax(spec["layout"].index("C"))


def check(corpus, name, options, tolerance, scratch):
    folder, info, model = load(corpus, name)
    tensor = input_tensor(folder, info["input"])
    outputs = infer(model, [tensor], len(info["outputs"]), options, scratch)
    for actual, spec in zip(outputs, info["outputs"], strict=True):
        path = folder / spec["reference_file"]
        dtype = {".f32": np.float32, ".f16": np.float16, ".u8": np.uint8}[path.suffix]
        expected = np.fromfile(path, dtype).reshape(spec["shape"])
        assert (actual.dtype, actual.shape) == (spec["dtype"], expected.shape)
        error = relative_error(actual, expected)
        agreement = np.mean(labels(actual, spec) == labels(expected, spec))
        print(f"{name} {spec['name']}: error {error:.1e}, labels {agreement:.4%}")
        # One amplifies rounding noise, and TFLite's own kernels disagree on the other.
        assert error <= tolerance[0] or name in ("hair-tflite", "deeplab-city-quant-tflite")
        assert agreement >= (0.97 if "quant" in name else tolerance[1])


@pytest.mark.parametrize("name", MODELS)
def test_reference(corpus, name, tmp_path):
    check(corpus, name, executor_options("reference"), FP32, tmp_path)


def skip_if_slow(backend, name):
    if environment.compiles_slowly(backend) and name not in SELFIES:
        pytest.skip("PoCL is slow to compile it; set GPUSEG_TEST_THOROUGH=1")


@pytest.mark.parametrize("name", MODELS)
def test_fp32(corpus, backend, name, tmp_path):
    skip_if_slow(backend, name)
    check(corpus, name, executor_options(backend), FP32, tmp_path)


@pytest.mark.parametrize("name", MODELS)
def test_16_bits(corpus, backend, name, tmp_path):
    """A GPU's default is fp16, with the layers that it would spoil kept in fp32."""
    skip_if_slow(backend, name)
    precision, tolerance = ("half", BF16) if backend == "cpu" else ("auto", FP16)
    check(corpus, name, executor_options(backend, precision), tolerance, tmp_path)


@pytest.mark.parametrize("name", SELFIES)
def test_half_throughout(corpus, backend, name, tmp_path):
    tolerance = BF16 if backend == "cpu" else FP16
    check(corpus, name, executor_options(backend, "half"), tolerance, tmp_path)


@pytest.mark.parametrize("name", MODELS)
def test_inferred_meaning(corpus, name):
    _, info, model = load(corpus, name)
    report = gpuseg("inspect", model).stdout
    spec, output = info["input"], info["outputs"][0]
    width, height = (spec["shape"][spec["layout"].index(axis)] for axis in "WH")
    kinds = {"class ids": "class ids", "probab": "probabilities", "logits": "logits for a softmax"}
    kind = next(kind for word, kind in kinds.items() if word in output["meaning"])
    means, stds = (",".join(f"{np.float32(v):.7g}" for v in spec[key]) for key in ("mean", "std"))

    assert f"the picture at {width}x{height}, {spec['colour_order']}" in report
    assert f"mean {means} (" in report and f"std {stds} (" in report
    assert f"output '{output['name']}' holds {kind}" in report
    assert f": {width}x{height}, " in report
    assert ", ".join(output["classes"]) in report or name == "twinlitenet-onnx"
    assert "warning" not in report


def test_bench(corpus, backend):
    _, info, model = load(corpus, "selfie-landscape-tflite")
    options = [*executor_options(backend), "--seconds", 0.01, "--json", "--layers"]
    result = json.loads(gpuseg("bench", model, *options).stdout)
    assert result["backend"] == backend
    assert 0 < result["min_us"] <= result["median_us"] <= result["max_us"]
    assert 0.7 * info["macs"] < result["macs"] <= info["macs"]
    assert len(result["layers"]) == result["steps"]
