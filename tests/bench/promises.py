"""The time in the chain function, and how far the elements' queues overlap.

usage: promises.py [--backend B]... [--only chain|overlap] [--small]

Runs that differ only in their memory or their queues must give the same bytes.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
import environment

PICTURE = environment.CORPUS / "media/photos/webcam-frame.png"
MODEL = environment.CORPUS / "models/selfie-onnx/model.onnx"
BLUR = f'gpusegment render=blur model-file="{MODEL}"'
BRANCHES = 4
PROCESSES = 5
ROUTES = [("device", "device"), ("pinned", "device"), ("pinned", "host"), ("ordinary", "host")]


@dataclass
class Work:
    name: str
    element: str
    form: str
    width: int
    height: int
    frames: int


CUBIC = Work("4K RGBA cubic warp", "gpuwarp method=bicubic rotation=10", "RGBA", 3840, 2160, 200)
TURN = Work("1080p RGBA quarter turn", "gpuwarp rotation=90 expand=true", "RGBA", 1920, 1080, 300)
SEGMENT = Work("1080p NV12 blur", BLUR, "NV12", 1920, 1080, 400)


@dataclass
class Bench:
    backend: str
    small: bool

    def run(self, work: Work, *options: str, trace: Path | None = None) -> Any:
        shrink = 12 if self.small else 1
        size = f"width={work.width // shrink},height={work.height // shrink}"
        command = [
            str(environment.BUILD / "tests/bench-promises"),
            f"--backend={self.backend}",
            f"--picture={PICTURE}",
            f"--caps=format={work.form},{size}",
            f"--element={work.element}",
            f"--frames={work.frames // shrink}",
            *options,
        ]
        variables = {**os.environ, "GPUSEG_TRACE": str(trace or "")}
        return json.loads(subprocess.check_output(command, env=variables, timeout=900))


def require_same(work: Work, results: list[Any]) -> None:
    if len({result["digest"] for result in results}) != 1:
        sys.exit(f"{work.name}: the runs gave different frames")


def time_chain(bench: Bench, work: Work) -> None:
    """Processes differ far more than the frames within one, so the median process counts."""
    results = []
    for memory, reader in ROUTES:
        options = [f"--memory={memory}", "--no-back-pressure", "--calls"]
        options += ["--stay"] if reader == "device" else []
        count = 1 if bench.small or memory == "ordinary" else PROCESSES
        runs = [bench.run(work, *options) for _ in range(count)]
        runs.sort(key=lambda run: run["chain_median_us"])
        middle = runs[count // 2]
        calls = ", ".join(f"{name} {us:.0f}" for name, (_, us) in middle["calls"].items())
        print(
            f"{f'{work.name}, {memory} to {reader}':44}"
            f"chain median {middle['chain_median_us']:7.1f} us"
            f" ({runs[0]['chain_median_us']:.0f} to {runs[-1]['chain_median_us']:.0f}),"
            f" p99 {middle['chain_p99_us']:7.1f}; {middle['us_per_frame']:7.1f} us a frame;"
            f" GPU busy at {middle['busy_share']:.0%} of pushes\n    mean us in {calls}"
        )
        results += runs
    require_same(work, results)


def compare_queues(bench: Bench, work: Work, memory: str) -> None:
    options = [f"--streams={BRANCHES}", f"--memory={memory}"]
    own, one = bench.run(work, *options), bench.run(work, *options, "--one-queue")
    require_same(work, [own, one])
    print(
        f"{f'{BRANCHES} x {work.name} from {memory} memory':52}"
        f"{own['us_per_frame']:7.1f} us a frame; on one queue {one['us_per_frame']:7.1f}:"
        f" {one['us_per_frame'] / own['us_per_frame']:.2f}x"
    )


def share_of_kernels_beside_copies(events: list[Any]) -> float:
    """The share of the kernels' time in which another element has a copy under way."""
    rows = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    edges = [
        (time, step, rows[event["tid"]].removesuffix(" uploads"), event["cat"])
        for event in events
        if event["ph"] == "X" and event["name"] != "zero" and event["tid"] in rows
        for time, step in ((event["ts"], 1), (event["ts"] + event["dur"], -1))
    ]
    running: dict[str, Counter[str]] = {"kernel": Counter(), "copy": Counter()}
    total = beside = last = 0.0
    for time, step, element, kind in sorted(edges):
        for computing in +running["kernel"]:
            total += time - last
            beside += (time - last) * any(other != computing for other in +running["copy"])
        running[kind][element] += step
        last = time
    return beside / total


def read_timeline(bench: Bench) -> None:
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder, "trace.json")
        bench.run(TURN, f"--streams={BRANCHES}", trace=trace)
        share = share_of_kernels_beside_copies(json.loads(trace.read_text()))
    print(f"In their GPUSEG_TRACE, {share:.0%} of kernel time lies beside another element's copy.")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", action="append", choices=["cuda", "opencl"])
    parser.add_argument("--only", choices=["chain", "overlap"])
    parser.add_argument("--small", action="store_true", help="tiny frames, to try it with no GPU")
    arguments = parser.parse_args()

    environment.enter()
    for backend in arguments.backend or ["cuda", "opencl"]:
        if reason := environment.why_absent(backend):
            print(f"Left out: {reason}")
            continue
        if not arguments.backend and not environment.is_gpu(backend):
            print(f"Left out: the {backend} device is no GPU.")
            continue
        print(f"-- {backend}", flush=True)
        bench = Bench(backend, arguments.small)
        if arguments.only != "overlap":
            time_chain(bench, CUBIC)
            time_chain(bench, SEGMENT)
        if arguments.only != "chain":
            compare_queues(bench, TURN, "pinned")
            read_timeline(bench)
            compare_queues(bench, SEGMENT, "device")
    return 0


if __name__ == "__main__":
    sys.exit(main())
