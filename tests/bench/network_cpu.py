"""The corpus's float networks on the CPU, beside ONNX Runtime, LiteRT and OpenVINO in the same run.

usage: network_cpu.py [--threads N] [--rounds N] [--json FILE] [NETWORK...]

Everyone runs the same file in fp32 on the same number of threads, back to back at batch 1, and
every output is checked against the corpus's. The sides take turns, each in a fresh process so that
no idle thread pool spins beside another, and each keeps its best round's median. A peer is left out
where it cannot load the file. Last comes our processor time for a frame at 30 fps, over that flat
out.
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
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

SOURCE = Path(__file__).resolve().parents[2]
MODELS = Path(os.environ.get("GPUSEG_CORPUS", SOURCE.parent / "shared/corpus")) / "models"
BUILD = Path(os.environ.get("GPUSEG_BUILD", SOURCE / "build"))

ONNXRUNTIME_TARGET = 1.5  # in geometric mean
PACED_LIMIT = 2.0
MAX_ERROR = 1e-3
MIN_LABELS = 0.999
JUDGED_BY_LABELS = {"hair-tflite"}  # it amplifies rounding noise
SECONDS = 1.0

Inference = Callable[[], list[Any]]


class Network:
    def __init__(self, name: str) -> None:
        self.folder = MODELS / name
        self.info = json.loads((self.folder / "info.json").read_text())
        self.path = next(self.folder.glob("model.*"))

    def input(self) -> Any:
        port = self.info["input"]
        x = np.asarray(Image.open(self.folder / "input.png").convert("RGB"), np.float64)
        x = ((x[..., ::-1] if port["colour_order"] == "BGR" else x) - port["mean"]) / port["std"]
        if port["layout"] == "NCHW":
            x = x.transpose(2, 0, 1)
        else:
            x = np.pad(x, [(0, 0), (0, 0), (0, port["shape"][3] - 3)])
        return np.ascontiguousarray(x[None], np.float32)

    def matches(self, outputs: list[Any]) -> bool:
        for port, output in zip(self.info["outputs"], outputs, strict=True):
            file = self.folder / port["reference_file"]
            expected = np.fromfile(file, "<f2" if file.suffix == ".f16" else "<f4").astype(float)
            got = np.ravel(output)
            if self.folder.name in JUDGED_BY_LABELS:
                labels = [x.reshape(port["shape"]).argmax(-1) for x in (got, expected)]
                right = np.mean(labels[0] == labels[1]) >= MIN_LABELS
            else:
                right = np.linalg.norm(got - expected) <= MAX_ERROR * np.linalg.norm(expected)
            if not right:
                return False
        return True


def load_onnxruntime(path: Path, x: Any, threads: int) -> Inference:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    feed = {session.get_inputs()[0].name: x}
    return lambda: list(session.run(None, feed))


def load_litert(path: Path, x: Any, threads: int) -> Inference:
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(model_path=str(path), num_threads=threads)
    interpreter.allocate_tensors()
    source = interpreter.get_input_details()[0]["index"]
    views = [interpreter.tensor(port["index"]) for port in interpreter.get_output_details()]

    def infer() -> list[Any]:
        interpreter.set_tensor(source, x)
        interpreter.invoke()
        return [view() for view in views]

    return infer


def load_openvino(path: Path, x: Any, threads: int) -> Inference:
    # Without this module, OpenVINO reports no usage statistics.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": "f32",
    }
    request = openvino.Core().compile_model(path, "CPU", settings).create_infer_request()
    return lambda: list(request.infer([x], share_inputs=True, share_outputs=True).values())


PEERS = {
    "onnxruntime": (load_onnxruntime, {".onnx"}),
    "litert": (load_litert, {".tflite"}),
    "openvino": (load_openvino, {".onnx", ".tflite"}),
}


def time_peer(peer: str, name: str, threads: int) -> float | str:
    """Microseconds, or why there are none."""
    network = Network(name)
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
    try:
        infer = PEERS[peer][0](network.path, network.input(), threads)
        if not network.matches(infer()):
            return "its output is wrong"
    except RuntimeError:
        return "it cannot run this file"
    times: list[float] = []
    while sum(times) < SECONDS or len(times) < 10:
        start = time.perf_counter()
        infer()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e6


def in_fresh_process(peer: str, name: str, threads: int) -> float | str:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(time_peer, peer, name, threads).result()


def gpuseg(command: str, network: Network, threads: int, *flags: str | Path) -> bytes:
    common = ["--backend", "cpu", "--precision", "fp32", "--threads", str(threads)]
    line: list[str | Path] = [BUILD / "tools/gpuseg", command, network.path, *common, *flags]
    result = subprocess.run(line, capture_output=True, check=False)
    if result.returncode != 0:
        sys.exit(result.stderr.decode())
    return result.stdout


def ours_matches(network: Network, threads: int) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "input")
        network.input().tofile(source)
        outputs = [Path(folder, f"output{i}") for i in range(len(network.info["outputs"]))]
        gpuseg("infer", network, threads, f"--input={source}", *(f"--output={o}" for o in outputs))
        return network.matches([np.fromfile(output, "<f4") for output in outputs])


@dataclass
class Row:
    network: str
    gmacs: float
    correct: bool
    ours_us: float
    peers_us: dict[str, float]
    left_out: dict[str, str]
    paced_ratio: float

    def line(self) -> str:
        cells = [
            f"{us:8.0f} {us / self.ours_us:5.2f}x" if (us := self.peers_us.get(peer)) else "-"
            for peer in PEERS
        ]
        return (
            f"{self.network:24} {self.gmacs:5.2f} {self.ours_us:8.0f}"
            + "".join(f" {cell:>15}" for cell in cells)
            + f" {self.paced_ratio:6.2f}x{'' if self.correct else '  WRONG OUTPUT'}"
        )


HEADING = (
    f"{'network':24} {'GMAC':>5} {'ours us':>8}"
    + "".join(f" {peer:>15}" for peer in PEERS)
    + f" {'30 fps':>7}"
)


def measure(name: str, threads: int, rounds: int) -> Row:
    network = Network(name)
    peers = [peer for peer, (_, suffixes) in PEERS.items() if network.path.suffix in suffixes]
    best: dict[str, float] = {}
    left_out: dict[str, str] = {}
    ours = []
    for _ in range(rounds):
        ours.append(json.loads(gpuseg("bench", network, threads, "--json"))["median_us"])
        for peer in (peer for peer in peers if peer not in left_out):
            result = in_fresh_process(peer, name, threads)
            if isinstance(result, str):
                left_out[peer] = result
            else:
                best[peer] = min(result, best.get(peer, result))
    pacer = [str(BUILD / "tests/bench-nn-paced"), str(network.path), str(threads)]
    cost = json.loads(subprocess.check_output(pacer))
    paced = cost["paced_cpu_us"] / cost["flat_out_cpu_us"]
    correct = ours_matches(network, threads)
    return Row(name, network.info["macs"] / 1e9, correct, min(ours), best, left_out, paced)


def summarise(rows: list[Row]) -> None:
    def verdict(text: str, ratio: float, met: bool, target: str) -> None:
        print(f"{text}: {ratio:.2f}x, which {'meets' if met else 'MISSES'} {target}")

    for row in rows:
        for peer, reason in row.left_out.items():
            print(f"{row.network}: {peer} is left out, as {reason}")
    if ratios := [us / r.ours_us for r in rows if (us := r.peers_us.get("onnxruntime"))]:
        mean = statistics.geometric_mean(ratios)
        text = f"ONNX Runtime, geometric mean of {len(ratios)}"
        verdict(text, mean, mean >= ONNXRUNTIME_TARGET, f"{ONNXRUNTIME_TARGET}x")
    if ratios := [us / row.ours_us for row in rows for us in row.peers_us.values()]:
        verdict("the closest peer on any network", min(ratios), min(ratios) >= 1, "1x")
    paced = max(row.paced_ratio for row in rows)
    verdict("processor time at 30 fps, at worst", paced, paced <= PACED_LIMIT, f"{PACED_LIMIT}x")


def main() -> int:
    names = sorted(
        folder.name
        for folder in MODELS.iterdir()
        if Network(folder.name).info["input"]["dtype"] == "float32"
    )
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=min(len(os.sched_getaffinity(0)), 4))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--json", type=Path, help="also write the rows to this file")
    parser.add_argument("networks", nargs="*", help=f"of {', '.join(names)}; default: all")
    arguments = parser.parse_args()
    if unknown := set(arguments.networks) - set(names):
        parser.error(f"unknown network: {', '.join(sorted(unknown))}")

    print(f"fp32, {arguments.threads} threads", HEADING, sep="\n")
    rows = []
    for name in arguments.networks or names:
        rows.append(measure(name, arguments.threads, arguments.rounds))
        print(rows[-1].line(), flush=True)
    summarise(rows)
    if arguments.json:
        arguments.json.write_text(json.dumps([asdict(row) for row in rows], indent=1) + "\n")
    return 0 if all(row.correct for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
