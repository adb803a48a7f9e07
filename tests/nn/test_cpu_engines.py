"""The corpus under the CPU's other engines, instruction sets and thread counts."""

import subprocess

import environment
import pytest
from nnsupport import infer
from test_corpus import BF16, FP32, MODELS, check, input_tensor, load

SMALL_MODELS = ["selfie-tflite", "sinet-onnx", "hair-tflite"]


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", FP32), ("half", BF16)])
def test_onednn(corpus, name, precision, tolerance, tmp_path):
    options = ["--backend", "cpu", "--engine", "onednn", "--precision", precision]
    check(corpus, name, options, tolerance, tmp_path)


@pytest.mark.parametrize("name", SMALL_MODELS)
@pytest.mark.parametrize(
    ("variable", "value"), [("GPUSEG_ISA", "baseline"), ("GPUSEG_CPU_SKIP", "all")]
)
def test_plainer_forms(corpus, name, variable, value, monkeypatch, tmp_path):
    monkeypatch.setenv(variable, value)
    check(corpus, name, ["--backend", "cpu", "--engine", "native"], FP32, tmp_path)


@pytest.mark.parametrize("name", [*SMALL_MODELS, "twinlitenet-onnx"])
def test_threads_change_no_bit(corpus, name, tmp_path):
    folder, info, model = load(corpus, name)
    tensor = input_tensor(folder, info["input"])
    one, many = (
        infer(model, [tensor], 1, ["--backend", "cpu", "--threads", threads], tmp_path)[0]
        for threads in ("1", "0")
    )
    assert one.tobytes() == many.tobytes()


def test_onednn_names_the_device_it_refuses(corpus, backend):
    if backend == "cpu":
        pytest.skip("oneDNN runs on the CPU back end")
    model = load(corpus, "selfie-onnx")[2]
    command = ["gpuseg", "bench", model, "--backend", backend, "--engine", "onednn"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if backend == "opencl" and "opencl 0: Intel" in environment.device_report():
        pytest.skip("oneDNN may take this device")
    assert result.returncode == 1
    assert "Intel GPUs" in result.stderr and "use engine=native" in result.stderr
