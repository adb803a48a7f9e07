"""SAM 2's whole frame at full memory, beside transformers' Sam2VideoModel in the same run.

usage: sam.py [--model FOLDER] [--size N] [--objects N]... [RUNNER...]

A RUNNER is a back end, `cuda-mma` for cuda without Hopper's own instructions, or a peer:
`torch-cpu`, `torch-cuda` or `torch-compiled`. Ours blurs 720p NV12 from host to host. The peer is
given tensors that are on its device and of the network's size, and gives logits of a quarter of it.
"""

import argparse
import os
import resource
import statistics
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "prompted"))
import environment
import numpy as np
import prompting
from sam_cases import Prompt

WIDTH, HEIGHT = 1280, 720
CPU_THREADS = int(os.environ.get("GPUSEG_BENCH_THREADS", min(len(os.sched_getaffinity(0)), 8)))

# The frames until an object's memories are all there, and until its pointers are too.
FULL_MEMORY, FULL_POINTERS = 7, 16


def count_frames(runner: str) -> tuple[int, int]:
    """Those before the timing, and those that are timed."""
    if runner.endswith("cpu"):
        return FULL_MEMORY, 2
    return FULL_POINTERS + 4, 20 if runner.startswith("torch") else 200


def place(number: int) -> tuple[int, int]:
    return (2 * number + 1) * WIDTH // 14 % WIDTH, HEIGHT // 4


def describe(model: Path, size: int, backend: str, frames: int, rest: str) -> str:
    return (
        f"videotestsrc num-buffers=1 ! video/x-raw,format=NV12,width={WIDTH},height={HEIGHT} ! "
        f"imagefreeze num-buffers={frames} ! gpusegment name=segment backend={backend} "
        f"n-threads={CPU_THREADS} model-file={model} model-width={size} {rest}"
    )


def time_ours(model: Path, size: int, runner: str, objects: int) -> float:
    backend, _, form = runner.partition("-")
    before, timed = count_frames(runner)
    prompts = ";".join("point={},{}".format(*place(n)) for n in range(objects))
    rest = f'prompts="{prompts}" render=blur ! queue max-size-buffers=2 ! fakesink name=sink'
    played = prompting.run(
        describe(model, size, backend, before + timed, rest),
        variables={"GPUSEG_GPU_TUNING": "warpgroups=0"} if form else {},
    )
    assert not played.errors + played.warnings, played.errors + played.warnings
    return float(played.frames[-1, 0] - played.frames[before - 1, 0]) / timed


def time_click(model: Path, size: int, backend: str) -> str:
    """A second object is clicked just before frame 10 enters."""
    rest = f"prompts=point=90,180 interactive=true ! {prompting.RESULTS}"
    played = prompting.run(describe(model, size, backend, 14, rest), ["10 click 1 640 180"])
    first = next(n for n, ids in enumerate(played.ids()) if 2 in ids)
    seconds = played.frames[first, 0] - played.frames[9, 0]
    return f"a click's mask is in frame {first - 9} after it, {1000 * seconds:.1f} ms later"


def time_peer(model: Path, size: int, runner: str, objects: int) -> float:
    import torch
    from sam_reference import Peer

    device = "cpu" if runner.endswith("cpu") else "cuda"
    torch.set_num_threads(CPU_THREADS)
    peer = Peer(model, size, device, half=device == "cuda")
    before, timed = count_frames(runner)
    if runner == "torch-compiled":
        parts = peer.model
        for part in (parts.vision_encoder, parts.mask_decoder, parts.memory_encoder):
            part.forward = torch.compile(part.forward, dynamic=False)

        # Its memory has another length on each of the first frames, which are left uncompiled.
        late = torch.compile(parts.memory_attention.forward, dynamic=False)
    pixels = torch.randn(3, size, size).to(device, peer.dtype)
    for number in range(objects):
        peer.prompt(number, Prompt(0, [place(number)]), (HEIGHT, WIDTH))
    ends = []
    with torch.inference_mode():
        for index in range(before + timed):
            if runner == "torch-compiled" and index == FULL_POINTERS:
                parts.memory_attention.forward = late
            peer.model(peer.session, frame_idx=index, frame=pixels).pred_masks.sum().item()
            ends.append(time.perf_counter())
    return float(statistics.median(np.diff(ends[before - 1 :])))


def list_runners() -> list[str]:
    runners = [name for name in ("cuda", "opencl") if environment.is_gpu(name)]
    if "cuda" in runners:
        runners += ["cuda-mma", "torch-cuda", "torch-compiled"]
    return [*runners, "cpu", "torch-cpu"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runners", nargs="*")
    parser.add_argument("--model", type=Path)
    parser.add_argument("--size", type=int, default=1024)
    parser.add_argument("--objects", type=int, action="append")
    options = parser.parse_args()
    environment.enter()
    model, failure = (options.model, "") if options.model else prompting.fetch("sam2-tiny")
    if failure:
        sys.exit(failure)

    for runner in options.runners or list_runners():
        is_peer = runner.startswith("torch")
        for objects in options.objects or ([1] if runner.endswith("cpu") else [1, 4]):
            seconds = (time_peer if is_peer else time_ours)(model, options.size, runner, objects)
            print(
                f"{runner:15} {objects} followed: {1000 * seconds:8.2f} ms, {1 / seconds:.2f} fps",
                flush=True,
            )
        if runner == "cpu":
            peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
            print(f"{runner:15} {CPU_THREADS} threads; the peak so far is {peak >> 10} MiB")
        elif runner in ("cuda", "opencl"):
            print(f"{runner:15} {time_click(model, options.size, runner)}", flush=True)


if __name__ == "__main__":
    main()
