"""Whole elements, quantised models and today's float networks on the CPU, each beside its peer.

usage: modern_cpu.py [--threads N] [--models FOLDER] [PART...]

A PART is `elements`, `quantised`, the name of a float network, or a quantised TFLite file. With one
thread the times are processor time, which a busy machine disturbs less. FOLDER keeps the float
networks, which take PyTorch and some minutes to export; modern.py --keep writes one too.

The sides take turns for some rounds, and each keeps its best median: on a shared host, a core's
speed can change by a third from one second to the next.
"""

import argparse
import json
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from network_cpu import BUILD, MODELS, PEERS
from PIL import Image

OBJECTS = MODELS.parent / "objects"
PHOTOS = sorted((OBJECTS / "coco").glob("*.jpg"))[:4]

# A model, its size, and the element's properties.
ELEMENTS = {
    "deeplab-voc-onnx": (MODELS / "deeplab-voc-onnx/model.onnx", 257, "render=blur"),
    "selfie-onnx": (MODELS / "selfie-onnx/model.onnx", 256, "render=blur"),
    "yolo11n-seg": (OBJECTS / "models/yolo11n-seg-fp16.onnx", 640, "render=overlay"),
}
QUANTISED = {
    "yolov8n-seg-320-int8": OBJECTS / "models/yolov8n-seg-320-int8.tflite",
    "deeplab-city-quant": MODELS / "deeplab-city-quant-tflite/model.tflite",
}
FLOAT = [
    *("yolo11n-seg", "yolo26n-seg", "modnet", "segformer-b0", "unet-resnet34", "yolo11m-seg"),
    *("rf-detr-seg-nano", "deeplabv3-resnet50", "segformer-b2", "vit-small", "sam2-tiny-encoder"),
]
TARGETS = {"quantised": 1.2, "float": 1.3}  # in geometric mean
MAX_ERROR = 1e-3
SECONDS = 0.5
SHORT_ROUNDS, LONG_ROUNDS = 8, 3  # the latter for the float networks


def gpuseg(command: str, model: Path, threads: int, *flags: object) -> str:
    common = ["--backend=cpu", "--precision=fp32", f"--threads={threads}"]
    line = [BUILD / "tools/gpuseg", command, model, *common, *flags]
    result = subprocess.run(list(map(str, line)), capture_output=True, text=True, check=False)
    if result.returncode != 0:
        sys.exit(result.stderr)
    return result.stdout


def time_ours(model: Path, threads: int) -> float:
    report = json.loads(gpuseg("bench", model, threads, "--json", f"--seconds={SECONDS}"))
    return float(report["cpu_us" if threads == 1 else "median_us"]) / 1e3


def infer_ours(model: Path, x: Any, like: list[Any], threads: int) -> list[Any]:
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, str(i)) for i in range(len(like) + 1)]
        x.tofile(files[-1])
        flags = [f"--input={files.pop()}", *(f"--output={file}" for file in files)]
        gpuseg("infer", model, threads, *flags)
        return [np.fromfile(file, y.dtype) for file, y in zip(files, like, strict=True)]


def run_peer(peer: str, model: Path, x: Any, threads: int) -> tuple[float, list[Any]]:
    """Its time in ms, and its outputs; or infinity if it cannot run the file."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
    clock = time.process_time if threads == 1 else time.perf_counter
    try:
        infer = PEERS[peer][0](model, x, threads)
        outputs = [np.ravel(y).copy() for y in infer()]
    except RuntimeError:
        return np.inf, []
    times: list[float] = []
    while sum(times) < SECONDS:
        start = clock()
        infer()
        times.append(clock() - start)
    return statistics.median(times) * 1e3, outputs


def in_fresh_process(peer: str, model: Path, x: Any, threads: int) -> tuple[float, list[Any]]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(run_peer, peer, model, x, threads).result()


def race(rounds: int, *timers: Callable[[], float]) -> list[float]:
    return list(np.min([[timer() for timer in timers] for _ in range(rounds)], axis=0))


def peer_timer(peer: str, model: Path, x: Any, threads: int) -> Callable[[], float]:
    return lambda: in_fresh_process(peer, model, x, threads)[0]


def photo_at(path: Path, width: int, height: int) -> Any:
    return np.asarray(Image.open(path).convert("RGB").resize((width, height)))


def measure_element(name: str, threads: int) -> None:
    """The frames are RGBx at the model's size, and pan across a photo of people."""
    model, size, render = ELEMENTS[name]
    wide = np.pad(photo_at(PHOTOS[0], size + 16, size), [(0, 0), (0, 0), (0, 1)])
    with tempfile.NamedTemporaryFile() as frames:
        np.stack([wide[:, x : x + size] for x in range(0, 16, 2)]).tofile(frames.name)
        command = [str(BUILD / "tests/bench-blur"), f"--frames={frames.name}", "--format=RGBx"]
        command += [f"--width={size}", f"--height={size}", "--backend=cpu", "--memory=ordinary"]
        command += [f"--seconds={SECONDS}", f"model-file={model}", f"n-threads={threads}", render]
        key = "cpu_us_per_frame" if threads == 1 else "median_us"
        whole, network = race(
            SHORT_ROUNDS,
            lambda: json.loads(subprocess.check_output(command))[key] / 1e3,
            lambda: time_ours(model, threads),
        )
    print(f"{name:24} {network:9.2f} {whole:9.2f} {whole / network:6.2f}x", flush=True)


def quantised_inputs(interpreter: Any) -> list[Any]:
    """Each photo over the input's whole range, or from 0 to 1."""
    port = interpreter.get_input_details()[0]
    planar = port["shape"][1] == 3
    height, width = port["shape"][2:] if planar else port["shape"][1:3]
    inputs = []
    for path in PHOTOS:
        x = photo_at(path, width, height).astype(int)[None]
        x = x / 255 if port["dtype"] == np.float32 else x + np.iinfo(port["dtype"]).min
        inputs.append(np.ascontiguousarray(x.transpose(0, 3, 1, 2) if planar else x, port["dtype"]))
    return inputs


def measure_quantised(name: str, model: Path, threads: int) -> float:
    """Also how far the largest output is from LiteRT's, and how far its other kernels' is."""
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    kinds = OpResolverType.AUTO, OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    peers = [Interpreter(model_path=str(model), experimental_op_resolver_type=k) for k in kinds]
    inputs, equal = quantised_inputs(peers[0]), np.zeros(2)
    for x in inputs:
        results = []
        for peer in peers:
            peer.allocate_tensors()
            peer.set_tensor(peer.get_input_details()[0]["index"], x)
            peer.invoke()
            results.append([peer.get_tensor(y["index"]).ravel() for y in peer.get_output_details()])
        largest = int(np.argmax([y.size for y in results[0]]))
        others = infer_ours(model, x, results[0], threads), results[1]
        equal += [np.mean(np.isclose(y[largest], results[0][largest])) for y in others]
    equal /= len(inputs)

    litert = peer_timer("litert", model, inputs[0], threads)
    ours, theirs = race(SHORT_ROUNDS, lambda: time_ours(model, threads), litert)
    times = f"{ours:9.1f} {theirs:9.1f} {theirs / ours:6.2f}x"
    print(f"{name:24} {times} {equal[0]:9.1%} {equal[1]:9.1%}", flush=True)
    return theirs / ours


def measure_float(name: str, folder: Path, threads: int) -> float:
    """NaN for a network that cannot be exported. The last output is compared."""
    model = folder / "model.onnx"
    if not model.exists():
        folder.mkdir(parents=True, exist_ok=True)
        script = f"import modern, pathlib; modern.export({name!r}, pathlib.Path({str(folder)!r}))"
        subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parent, check=False)
    if not model.exists():
        return np.nan
    x = np.fromfile(folder / "input", np.float32)
    x = x.reshape(1, 3, -1, round((x.size / 3) ** 0.5))

    peers = [peer_timer(peer, model, x, threads) for peer in ("onnxruntime", "openvino")]
    ours, first, second = race(LONG_ROUNDS, lambda: time_ours(model, threads), *peers)
    expected = in_fresh_process("onnxruntime", model, x, threads)[1]
    got = infer_ours(model, x, expected, threads)[-1]
    error = np.linalg.norm(got - expected[-1]) / np.linalg.norm(expected[-1])
    ratio = min(first, second) / ours
    print(
        f"{name:24} {ours:9.1f} {first:9.1f} {second:9.1f} {ratio:6.2f}x {error:8.1e}", flush=True
    )
    if not error <= MAX_ERROR:
        sys.exit(f"{name}: WRONG OUTPUT")
    return ratio


def summarise(kind: str, ratios: list[float]) -> None:
    if ratios := [ratio for ratio in ratios if ratio > 0]:
        mean = statistics.geometric_mean(ratios)
        verdict = "meets" if mean >= TARGETS[kind] and min(ratios) >= 1 else "MISSES"
        print(f"{mean:.2f}x in geometric mean, and {min(ratios):.2f}x at least,", end=" ")
        print(f"which {verdict} {TARGETS[kind]}x with none slower")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=min(len(os.sched_getaffinity(0)), 4))
    parser.add_argument("--models", type=Path, default=BUILD / "modern-networks")
    parser.add_argument("parts", nargs="*", default=["elements", "quantised", *FLOAT])
    arguments = parser.parse_args()
    parts, threads = arguments.parts, arguments.threads
    files = {Path(part).stem: Path(part) for part in parts if part.endswith(".tflite")}
    known = {"elements", "quantised", *FLOAT}
    if unknown := [part for part in parts if part not in known and not part.endswith(".tflite")]:
        parser.error(f"unknown part: {', '.join(unknown)}")

    print(f"{threads} threads, in ms")
    if "elements" in parts:
        print(f"\n{'element':24} {'network':>9} {'whole':>9}")
        for name in ELEMENTS:
            measure_element(name, threads)
    if files := (QUANTISED if "quantised" in parts else {}) | files:
        print(f"\n{'quantised':24} {'ours':>9} {'LiteRT':>9} {'':7} {'equal':>9} {'its own':>9}")
        summarise("quantised", [measure_quantised(*file, threads) for file in files.items()])
    if names := [name for name in FLOAT if name in parts]:
        print(f"\n{'float':24} {'ours':>9} {'ORT':>9} {'OpenVINO':>9} {'':7} {'error':>8}")
        folder = arguments.models.resolve()
        summarise("float", [measure_float(name, folder / name, threads) for name in names])


if __name__ == "__main__":
    main()
