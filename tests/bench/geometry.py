"""Times gpuwarp and gpuresize beside NPP, cudascale, OpenCV and videoscale, in one run.

A section whose device or peer is missing says so and is skipped. Our output is checked against
the reference before it is timed.
"""

import argparse
import math
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
import environment  # noqa: E402

Size = tuple[int, int]
HD, FULL_HD, UHD, UHD_8K = (1280, 720), (1920, 1080), (3840, 2160), (7680, 4320)
FORMATS = ("RGBA", "NV12")


def perspective(size: Size) -> list[float]:
    """The same slight turn, zoom and tilt at any size, from input to output."""
    k = size[0] / UHD[0]
    return [1.05, 0.08, -150 * k, -0.06, 1.07, -20 * k, 1e-6 / k, 2e-6 / k, 1]


def warp(size: Size, method: str = "bilinear", threads: int = 0) -> str:
    matrix = ",".join(map(repr, perspective(size)))
    return (
        f"gpuwarp name=ours n-threads={threads} method={method} "
        f'matrix-direction=input-to-output matrix="<{matrix}>"'
    )


def scaled(element: str, size: Size, memory: str = "") -> str:
    return f"{element} ! video/x-raw{memory},width={size[0]},height={size[1]}"


def resize(size: Size, method: str = "bilinear", threads: int = 0) -> str:
    return scaled(f"gpuresize name=ours n-threads={threads} method={method}", size)


def measure(backend: str, mode: str, form: str, size: Size, elements: str) -> float:
    """Microseconds a frame; geometry.c explains the modes."""
    caps = f"format={form},width={size[0]},height={size[1]},pixel-aspect-ratio=1/1"
    command = [str(environment.BUILD / "tests/bench-geometry"), backend, mode, caps, elements]
    return float(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout) / 1000


def show(work: str, ours: float, peer: str, theirs: float, target: float) -> float:
    """Prints a row. The ratio is the peer's time over ours, so more is better."""
    ratio = theirs / ours
    verdict = "met" if ratio >= target else "MISSED"
    print(
        f"{work:46}{ours:9.1f} us  {peer:11}{theirs:9.1f} us {ratio:6.2f}x"
        f"  target {target:.2f}x {verdict}",
        flush=True,
    )
    return ratio


def time_npp() -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        program = f"{folder}/npp"
        source = str(Path(__file__).with_name("geometry_npp.cu"))
        subprocess.run(["nvcc", "-O2", source, "-lnppig", "-lnppc", "-o", program], check=True)
        lines = subprocess.check_output([program, *map(repr, perspective(UHD))], text=True)
    return {name: float(value) / 1000 for name, value in map(str.split, lines.splitlines())}


def kernels() -> str | None:
    if reason := environment.why_absent("cuda"):
        return reason
    if not shutil.which("nvcc"):
        return "nvcc is needed to build the NPP peer"
    npp = time_npp()
    works = {f"warp-{m}": warp(UHD, m) for m in ("bilinear", "bicubic")}
    works |= {f"resize-{m}": resize(FULL_HD, m) for m in ("bilinear", "bicubic", "lanczos", "area")}
    targets = {"warp-bilinear": 2.2, "warp-bicubic": 2.0}

    cuda, ratios = {}, []
    for name, elements in works.items():
        cuda[name] = measure("cuda", "resident", "RGBA", UHD, elements)
        ratio = show(f"cuda 4K RGBA {name}", cuda[name], "NPP", npp[name], targets.get(name, 1))
        ratios += [] if name in targets else [ratio]
    print(f"{'cuda resizes, geometric mean':82}{statistics.geometric_mean(ratios):6.2f}x", end="")
    print("  target 1.40x", "met" if statistics.geometric_mean(ratios) >= 1.4 else "MISSED")
    for name in targets:
        nv12 = measure("cuda", "resident", "NV12", UHD, works[name])
        show(f"cuda 4K NV12 {name}", nv12, "our RGBA", cuda[name], 1 / 0.7)
    if reason := environment.why_absent("opencl"):
        return reason
    for name, elements in works.items():
        opencl = measure("opencl", "resident", "RGBA", UHD, elements)
        show(f"opencl 4K RGBA {name}", opencl, "our cuda", cuda[name], 1 / 1.25)
    return None


def transfers() -> str | None:
    if reason := environment.why_absent("cuda"):
        return reason
    has_peer = subprocess.run(["gst-inspect-1.0", "--exists", "cudascale"]).returncode == 0
    peer = scaled("cudaupload ! cudascale", FULL_HD, "(memory:CUDAMemory)")
    for form in FORMATS:
        pooled, link = (measure("cuda", m, form, UHD, resize(FULL_HD)) for m in ("pooled", "link"))
        show(f"cuda 4K to 1080p {form}, from our pool", pooled, "the link", link, 0.8)
        if has_peer:
            ours = measure("cuda", "ordinary", form, UHD, resize(FULL_HD))
            theirs = measure("cuda", "ordinary", form, UHD, f"{peer} ! cudadownload ! video/x-raw")
            show(f"cuda 4K to 1080p {form}, from ordinary memory", ours, "cudascale", theirs, 2)
    return None if has_peer else "cudascale is missing; GStreamer 1.28 has one that works"


def time_opencv(form: str, size: Size, to: Size | None, threads: int) -> float:
    """Warps, or resizes to `to`, eight frames in turn; NV12 as its two planes."""
    import cv2
    import numpy as np

    cv2.setNumThreads(threads)
    planes = [(1, 4)] if form == "RGBA" else [(1, 1), (2, 2)]
    out = to or size
    noise = np.random.default_rng(1)
    calls = [
        (
            noise.integers(0, 256, (size[1] // k, size[0] // k, channels), np.uint8),
            np.zeros((out[1] // k, out[0] // k, channels), np.uint8),
            (out[0] // k, out[1] // k),
            np.reshape(perspective((size[0] // k, size[1] // k)), (3, 3)),
        )
        for _ in range(8)
        for k, channels in planes
    ]
    rounds = []
    for _ in range(11):
        start = time.perf_counter()
        for source, target, shape, matrix in calls:
            if to:
                cv2.resize(source, shape, target)
            else:
                cv2.warpPerspective(source, matrix, shape, target)
        rounds.append((time.perf_counter() - start) / 8)
    return 1e6 * statistics.median(rounds)


def cpu() -> str | None:
    threads = min(len(os.sched_getaffinity(0)), 4)
    print(f"Both sides have {threads} threads. Ours runs in a pipeline; OpenCV is called directly.")
    for form in FORMATS:
        ours = measure("cpu", "ordinary", form, FULL_HD, warp(FULL_HD, threads=threads))
        show(
            f"cpu 1080p {form} warp", ours, "OpenCV", time_opencv(form, FULL_HD, None, threads), 1.1
        )
        for size, to in ((UHD, FULL_HD), (FULL_HD, HD)):
            ours = measure("cpu", "ordinary", form, size, resize(to, threads=threads))
            videoscale = scaled(f"videoscale n-threads={threads}", to)
            theirs, peer = min(
                (time_opencv(form, size, to, threads), "OpenCV"),
                (measure("cpu", "ordinary", form, size, videoscale), "videoscale"),
            )
            show(f"cpu {size[1]}p to {to[1]}p {form}", ours, peer, theirs, 1.1)
    return None


def sizes() -> str | None:
    print(f"{'picoseconds an input pixel':28}     720p    1080p       4K       8K")
    for backend in ("cuda", "cpu"):
        for name in () if environment.why_absent(backend) else ("warp", "resize to 2/3"):
            row = ""
            for size in (HD, FULL_HD, UHD, UHD_8K):
                smaller = (size[0] * 2 // 3, size[1] * 2 // 3)
                work = warp(size) if name == "warp" else resize(smaller)
                microseconds = measure(backend, "resident", "RGBA", size, work)
                row += f"{1e6 * microseconds / math.prod(size):9.1f}"
            print(f"{f'{backend} RGBA {name}':28}{row}", flush=True)
    return None


def main() -> None:
    sections: dict[str, Callable[[], str | None]] = {
        section.__name__: section for section in (kernels, transfers, cpu, sizes)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=list(sections))
    names = parser.parse_args().only or sections
    environment.enter()
    for name in names:
        if reason := sections[name]():
            print(f"skipped in {name}: {reason}")


if __name__ == "__main__":
    main()
