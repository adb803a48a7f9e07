"""Today's networks on cuda, beside compiled PyTorch with frozen weights and a CUDA graph.

usage: modern.py [--json FILE] [--keep FOLDER] [--no-peer] [NETWORK...]

Both sides run back to back on one stream in fp16, at batch 1 and 16; times are for each picture.
Our output is checked against PyTorch's in fp32. The peers compile side by side, for about five
minutes on 16 cores, and are then timed one at a time. A network whose library is missing is left
out. FOLDER keeps each model, and its time layer by layer.
"""

import argparse
import json
import math
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict, dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

# PyTorch reads these as it is imported.
os.environ.update(TORCHINDUCTOR_FREEZING="1", TORCHINDUCTOR_COMPILE_THREADS="3")

import numpy as np
import torch
import torch_peer
from modern_networks import NETWORKS, seeded

SOURCE = Path(__file__).resolve().parents[2]
GPUSEG = Path(os.environ.get("GPUSEG_BUILD", SOURCE / "build")) / "tools/gpuseg"

BATCHES = (1, 16)
TOLERANCE = 1e-2

HEADING = (
    f"{'network':19} {'GMAC':>6} {'ours us':>8} {'peer us':>8} {'ratio':>6}"
    f" {'ours/16':>8} {'peer/16':>8} {'ratio':>6} {'error':>8} {'cold s':>6}"
)


@dataclass
class Row:
    network: str
    gmacs: float
    ours_us: list[float]  # for each of BATCHES; NaN where there is none
    peer_us: list[float]
    error: float
    cold_seconds: float

    def line(self) -> str:
        pairs = list(zip(self.ours_us, self.peer_us, strict=True))
        times = " ".join(f"{ours:8.0f} {peer:8.0f} {peer / ours:5.2f}x" for ours, peer in pairs)
        ratio, target = self.peer_us[0] / self.ours_us[0], NETWORKS[self.network].target
        verdict = f"{'meets' if ratio >= target else 'MISSES'} {target}x" if ratio > 0 else ""
        return (
            f"{self.network:19} {self.gmacs:6.1f} {times} {self.error:8.1e}"
            f" {self.cold_seconds:6.1f}  {verdict}"
        )


def export(name: str, folder: Path) -> int:
    """Leaves model.onnx, input and expected in the folder. Returns the number of outputs."""
    torch.set_num_threads(2)
    try:
        with torch.no_grad():
            model, x = seeded(name)
            results = model(x)
            torch.onnx.export(model, (x,), folder / "model.onnx", opset_version=17, dynamo=False)
    except ImportError as missing:
        print(f"{name} is left out: {missing}", flush=True)
        return 0
    outputs = [results] if torch.is_tensor(results) else list(results)
    x.numpy().tofile(folder / "input")
    outputs[NETWORKS[name].checked].numpy().tofile(folder / "expected")
    return len(outputs)


def serve_peer(name: str, batch: int, parent: Connection) -> None:
    """Compiles the peer, and times it when told to."""
    torch.set_num_threads(2)
    with torch.no_grad():
        model, x = seeded(name)
        model.to(torch_peer.DEVICE, torch_peer.DTYPE, memory_format=torch.channels_last)
        pictures = torch_peer.to_device(x.repeat(batch, 1, 1, 1).numpy())
        replay, _ = torch_peer.compile_and_capture(model, torch_peer.channels_last(pictures))
        parent.send(math.nan)
        parent.recv()
        parent.send(torch_peer.median_us(replay, calls=20, rounds=5) / batch)


def receive(pipe: Connection, ask: bool = False) -> float:
    """NaN from a peer that has failed, which has said why."""
    try:
        if ask:
            pipe.send("time")
        return float(pipe.recv())
    except (EOFError, OSError):
        return math.nan


def measure_peers(names: list[str]) -> dict[tuple[str, int], float]:
    context = multiprocessing.get_context("spawn")
    peers = {}
    for job in ((name, batch) for batch in BATCHES for name in names):
        ours, theirs = context.Pipe()
        process = context.Process(target=serve_peer, args=(*job, theirs))
        process.start()
        theirs.close()
        peers[job] = process, ours
    for _, pipe in peers.values():
        receive(pipe)
    times = {}
    for job, (process, pipe) in peers.items():
        times[job] = receive(pipe, ask=True)
        process.join()
    return times


def gpuseg(command: str, folder: Path, *options: Any) -> str:
    """Its cache is the folder's own, so that the first run is cold."""
    common = [f"{folder}/model.onnx", "--backend", "cuda", "--input", f"{folder}/input"]
    return subprocess.check_output(
        [GPUSEG, command, *common, *map(str, options)],
        env=os.environ | {"GPUSEG_CACHE_DIR": str(folder / "cache")},
        text=True,
    )


def time_batch(folder: Path, batch: int) -> float:
    """NaN for a batch past the limits, of which gpuseg has told."""
    try:
        report = json.loads(gpuseg("bench", folder, "--json", "--batch", batch))
    except subprocess.CalledProcessError:
        return math.nan
    return float(report["median_us"]) / batch


def find_error(name: str, folder: Path) -> float:
    """Relative to the output's root mean square: the L2 error, or after a ranking the median."""
    got = np.fromfile(folder / f"output{NETWORKS[name].checked}", np.float32)
    expected = np.fromfile(folder / "expected", np.float32)
    if NETWORKS[name].ranked:
        return float(np.median(np.abs(got - expected)) / np.sqrt(np.mean(expected**2)))
    return torch_peer.relative_error(got, expected)


def measure_ours(name: str, folder: Path, n_outputs: int, peer_us: list[float]) -> Row:
    start = time.monotonic()
    gpuseg("infer", folder, *(f"--output={folder}/output{i}" for i in range(n_outputs)))
    cold = time.monotonic() - start
    layers = gpuseg("bench", folder, "--json", "--layers")
    (folder / "layers.json").write_text(layers)
    report = json.loads(layers)
    times = [report["median_us"], *(time_batch(folder, batch) for batch in BATCHES[1:])]
    return Row(name, report["macs"] / 1e9, times, peer_us, find_error(name, folder), cold)


def measure(names: list[str], root: Path, with_peer: bool) -> list[Row]:
    for name in names:
        (root / name).mkdir(parents=True)
    with multiprocessing.get_context("spawn").Pool() as pool:
        counts = pool.starmap(export, [(name, root / name) for name in names])
    outputs = {name: count for name, count in zip(names, counts, strict=True) if count}
    peers = measure_peers(list(outputs)) if with_peer else {}
    print(f"{torch.cuda.get_device_name()}; PyTorch {torch.__version__}", HEADING, sep="\n")
    rows = []
    for name, count in outputs.items():
        peer_us = [peers.get((name, batch), math.nan) for batch in BATCHES]
        rows.append(measure_ours(name, root / name, count, peer_us))
        print(rows[-1].line(), flush=True)
    return rows


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", type=Path, help="also write the rows to this file")
    parser.add_argument("--keep", type=Path, help="a new folder for the models and their layers")
    parser.add_argument("--no-peer", action="store_true", help="time only our side")
    parser.add_argument("networks", nargs="*", help=f"of {', '.join(NETWORKS)}; default: all")
    arguments = parser.parse_args()
    if unknown := set(arguments.networks) - set(NETWORKS):
        parser.error(f"unknown network: {', '.join(sorted(unknown))}")
    if not torch.cuda.is_available():
        parser.error("PyTorch finds no CUDA device")

    with tempfile.TemporaryDirectory() as scratch:
        root = arguments.keep or Path(scratch)
        rows = measure(arguments.networks or list(NETWORKS), root, not arguments.no_peer)
    if arguments.json:
        arguments.json.write_text(json.dumps([asdict(row) for row in rows], indent=1) + "\n")
    wrong = [row.network for row in rows if not row.error <= TOLERANCE]
    if wrong:
        print(f"WRONG OUTPUT: {', '.join(wrong)}")
    return int(bool(wrong))


if __name__ == "__main__":
    sys.exit(main())
