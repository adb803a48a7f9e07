"""Today's networks on cuda, beside compiled PyTorch with frozen weights and a CUDA graph.

usage: modern.py [--json FILE] [--keep FOLDER] [--patience SECONDS] [NETWORK...]

Both sides run back to back on one stream in fp16, and our output is checked against PyTorch's in
fp32. Some networks then run in many elements at once, beside the peer's bare network on a batch.
The peers compile side by side, for some minutes on 16 cores, and are then timed one at a time. A
network whose library is missing is left out. FOLDER keeps each model.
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
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from multiprocessing.connection import Connection
from multiprocessing.pool import ThreadPool
from pathlib import Path

# PyTorch reads these as it is imported.
os.environ.update(TORCHINDUCTOR_FREEZING="1", TORCHINDUCTOR_COMPILE_THREADS="3")

import modern_streams
import numpy as np
import torch
import torch_peer
from modern_networks import NETWORKS, seeded

import environment  # isort: skip

BATCH = 16
TOLERANCE = 1e-2

# Each has a back end and a tuning. The second keeps to the instructions of Ampere and Ada.
VARIANTS = {
    "cuda": ("cuda", ""),
    "mma.sync": ("cuda", "warpgroups=0,clusters=0,overlap=0,waves=0,prefetch=0"),
    "opencl": ("opencl", ""),
}

HEADING = (
    f"{'network':19} {'GMAC':>6} {'peer us':>8} {'cuda us':>8} {'ratio':>6} {'mma.sync':>8}"
    f" {'opencl':>8} {'error':>8}"
)


def variants(name: str) -> list[str]:
    """A small network would only measure the launches of each."""
    return list(VARIANTS) if NETWORKS[name].large else ["cuda"]


def judge(ratio: float, target: float) -> str:
    return f"{'meets' if ratio >= target else 'MISSES'} {target}x" if ratio > 0 else ""


@dataclass
class Row:
    network: str
    gmacs: float
    ours_us: dict[str, float]  # by variant
    peer_us: float  # NaN if there is none
    error: float  # the worst variant's

    def line(self) -> str:
        cuda, plain, opencl = (self.ours_us.get(variant, math.nan) for variant in VARIANTS)
        ratio = self.peer_us / cuda
        return (
            f"{self.network:19} {self.gmacs:6.1f} {self.peer_us:8.0f} {cuda:8.0f} {ratio:5.2f}x"
            f" {plain:8.0f} {opencl:8.0f} {self.error:8.1e}"
            f"  {judge(ratio, NETWORKS[self.network].target)}"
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


class Peers:
    """They compile from the moment that this is made."""

    def __init__(self, names: list[str], patience: float) -> None:
        self.deadline = time.monotonic() + patience
        context = multiprocessing.get_context("spawn")
        jobs = [(name, 1) for name in names]
        jobs += [(name, BATCH) for name in names if NETWORKS[name].streams]
        self.pipes, self.processes = {}, {}
        for job in jobs if patience else []:
            self.pipes[job], theirs = context.Pipe()
            self.processes[job] = context.Process(target=serve_peer, args=(*job, theirs))
            self.processes[job].start()
            theirs.close()

    def measure(self) -> dict[tuple[str, int], float]:
        ready = []
        for job, pipe in self.pipes.items():
            if pipe.poll(max(self.deadline - time.monotonic(), 0)):
                receive(pipe)
                ready.append(job)
            else:
                self.processes[job].kill()
        times = {job: receive(self.pipes[job], ask=True) for job in ready}
        for process in self.processes.values():
            process.join()
        return times


def gpuseg(command: str, folder: Path, variant: str, *options: str) -> str:
    backend, tuning = VARIANTS[variant]
    common = [f"{folder}/model.onnx", "--backend", backend, "--input", f"{folder}/input"]
    return subprocess.check_output(
        ["gpuseg", command, *common, *options],
        env=os.environ | {"GPUSEG_GPU_TUNING": tuning},
        text=True,
    )


def find_error(folder: Path, n_outputs: int, variant: str) -> float:
    """Relative to the output's root mean square: the L2 error, or after a ranking the median."""
    network = NETWORKS[folder.name]
    gpuseg("infer", folder, variant, *(f"--output={folder}/{variant}{i}" for i in range(n_outputs)))
    got = np.fromfile(folder / f"{variant}{network.checked}", np.float32)
    expected = np.fromfile(folder / "expected", np.float32)
    if network.ranked:
        return float(np.median(np.abs(got - expected)) / np.sqrt(np.mean(expected**2)))
    return torch_peer.relative_error(got, expected)


def time_ours(folder: Path, peer_us: float, error: float) -> Row:
    reports = {
        variant: json.loads(gpuseg("bench", folder, variant, "--json", "--seconds=0.2"))
        for variant in variants(folder.name)
    }
    times = {variant: report["median_us"] for variant, report in reports.items()}
    return Row(folder.name, reports["cuda"]["macs"] / 1e9, times, peer_us, error)


def time_streams(root: Path, name: str, peer_us: float) -> Iterator[str]:
    """Seeded weights find no objects, so a network that tracks them is the trained one."""
    network = NETWORKS[name]
    model = environment.CORPUS / network.trained if network.trained else root / name / "model.onnx"
    scaling = () if network.trained else ("mean=<0>", "std=<255>")
    ours = modern_streams.time_on_device(root, model, network.streams, *scaling)
    yield (
        f"{network.streams} streams of {name}: {ours:.0f} us a frame; the peer at batch {BATCH}"
        f" {peer_us:.0f}: {peer_us / ours:.2f}x  {judge(peer_us / ours, network.streams_target)}"
    )
    if not network.trained:
        return
    cold, warm = modern_streams.time_first_frames(root, model)
    yield f"Its first frame: {cold:.2f} s cold, {warm:.2f} s warm"
    if modern_streams.can_decode():
        modern_streams.write_clip(root)
        alone = modern_streams.time_decoded(root, None, network.streams)
        whole = modern_streams.time_decoded(root, model, network.streams)
        ratio = max(alone, ours) / whole
        yield f"From H.264: {whole:.0f} us; decoding {alone:.0f}: {ratio:.2f}x  {judge(ratio, 0.8)}"


def measure(names: list[str], root: Path, patience: float) -> list[Row]:
    peers = Peers(names, patience)
    for name in names:
        (root / name).mkdir(parents=True)
    with multiprocessing.get_context("spawn").Pool(len(names)) as pool:
        counts = pool.starmap(export, [(name, root / name) for name in names])
    outputs = {name: count for name, count in zip(names, counts, strict=True) if count}

    # This compiles our kernels too.
    with ThreadPool() as threads:
        jobs = [(root / name, outputs[name], each) for name in outputs for each in variants(name)]
        errors = dict(zip(jobs, threads.starmap(find_error, jobs, 1), strict=True))
    peer_us = peers.measure()
    print(f"{torch.cuda.get_device_name()}; PyTorch {torch.__version__}", HEADING, sep="\n")
    rows = []
    for name, count in outputs.items():
        error = np.max([errors[root / name, count, variant] for variant in variants(name)])
        rows.append(time_ours(root / name, peer_us.get((name, 1), math.nan), float(error)))
        print(rows[-1].line(), flush=True)
    modern_streams.write_frames(root)
    for name in (name for name in outputs if NETWORKS[name].streams):
        for line in time_streams(root, name, peer_us.get((name, BATCH), math.nan)):
            print(line, flush=True)
    return rows


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", type=Path, help="also write the rows to this file")
    parser.add_argument("--keep", type=Path, help="a new folder for the models")
    parser.add_argument("--patience", type=float, default=900, help="for the peers; 0: none")
    parser.add_argument("networks", nargs="*", help=f"of {', '.join(NETWORKS)}; default: all")
    arguments = parser.parse_args()
    if unknown := set(arguments.networks) - set(NETWORKS):
        parser.error(f"unknown network: {', '.join(sorted(unknown))}")
    if not torch.cuda.is_available():
        parser.error("PyTorch finds no CUDA device")

    environment.enter()
    with tempfile.TemporaryDirectory() as scratch:
        root = arguments.keep or Path(scratch)
        rows = measure(arguments.networks or list(NETWORKS), root, arguments.patience)
    if arguments.json:
        arguments.json.write_text(json.dumps([asdict(row) for row in rows], indent=1) + "\n")
    wrong = [row.network for row in rows if not row.error <= TOLERANCE]
    if wrong:
        print(f"WRONG OUTPUT: {', '.join(wrong)}")
    return int(bool(wrong))


if __name__ == "__main__":
    sys.exit(main())
