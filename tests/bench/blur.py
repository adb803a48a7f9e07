"""The whole 1080p background blur, with refine and smoothing on, beside its peers in the same run.

usage: blur.py [--json FILE] [--only gpu|streams|cpu|start]...

Every side gets the same eight frames of a person and the same model, and each result is checked
against the others'.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnxruntime

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
import environment

WIDTH, HEIGHT, N_FRAMES = 1920, 1080, 8
MODEL = environment.CORPUS / "models/selfie-onnx/model.onnx"
CPU_THREADS = 2
# The blurs differ in shape, so results agree only roughly: in mean levels.
MAX_DIFFERENCE = 4.0


@dataclass
class Row:
    work: str
    ours: float
    unit: str
    peer: float | None = None
    peer_name: str = ""
    note: str = ""

    def __str__(self) -> str:
        text = f"{self.work:52}{self.ours:9.1f} {self.unit:4}"
        if self.peer:
            text += f"{self.peer:9.1f} {self.peer_name}: {self.peer / self.ours:.2f}x"
        return f"{text}  {self.note}".rstrip()


def to_nv12(rgb: Any) -> Any:
    i420 = cv2.cvtColor(rgb, cv2.COLOR_RGB2YUV_I420)
    chroma = i420[HEIGHT:].reshape(2, -1).T
    return np.concatenate([i420[:HEIGHT], chroma.reshape(-1, WIDTH)])


class Scene:
    """A webcam picture, panned a little from frame to frame."""

    def __init__(self, folder: Path) -> None:
        photo = np.asarray(cv2.imread(str(environment.CORPUS / "media/photos/webcam-frame.png")))
        wide = cv2.resize(
            photo[50:410, :, ::-1], (WIDTH + 4 * N_FRAMES, HEIGHT), interpolation=cv2.INTER_CUBIC
        )
        noise = np.random.default_rng(1).integers(0, 6, (N_FRAMES, HEIGHT, WIDTH, 3), np.uint8)
        rgb = [cv2.add(wide[:, 4 * i : 4 * i + WIDTH], noise[i]) for i in range(N_FRAMES)]
        self.folder = folder
        self.frames = {
            "RGBA": np.stack([cv2.cvtColor(frame, cv2.COLOR_RGB2RGBA) for frame in rgb]),
            "NV12": np.stack([to_nv12(frame) for frame in rgb]),
        }
        for name, frames in self.frames.items():
            frames.tofile(folder / name)

    def command(self, backend: str, form: str, *options: str) -> list[str]:
        files = [f"--frames={self.folder / form}", f"--output={self.folder / 'result'}"]
        program = str(environment.BUILD / "tests/bench-blur")
        return [
            program,
            f"--backend={backend}",
            f"--format={form}",
            *files,
            *options,
            f"model-file={MODEL}",
        ]

    def ours(self, backend: str, form: str, *options: str) -> dict[str, Any]:
        result: dict[str, Any] = json.loads(
            subprocess.check_output(self.command(backend, form, *options))
        )
        if "--memory=device" in options:
            assert result["uploads"] <= N_FRAMES and result["downloads"] <= 2, result
        elif backend != "cpu":
            assert result["uploads"] == result["downloads"] == result["frames"], result
        return result

    def check(self, form: str, peer: Any) -> str:
        """Compares our last result with the peer's, and with the frame that went in."""
        frame = self.frames[form][-1]
        result = np.fromfile(self.folder / "result", np.uint8).reshape(frame.shape)
        apart, change = (cv2.absdiff(result, other).mean() for other in (peer, frame))
        assert apart < min(MAX_DIFFERENCE, change), (
            f"{apart} from the peer, {change} from the input"
        )
        return f"{apart:.1f} levels from the peer"


def torch_blur(frame: Any) -> tuple[float, Any]:
    """Microseconds a frame, and the result, of the job compiled by PyTorch into a CUDA graph."""
    import torch
    import torch_peer
    from torch.nn import functional

    network, _ = torch_peer.load_onnx(MODEL)
    bell = np.exp(-(np.arange(-9, 10) ** 2) / 18)
    across = torch_peer.to_device(np.tile(bell / bell.sum(), (3, 1, 1, 1)))
    down = across.transpose(2, 3).contiguous()

    def enlarge(tensor: Any) -> Any:
        return functional.interpolate(tensor, (HEIGHT, WIDTH), mode="bilinear")

    def job(rgba: Any) -> Any:
        picture = rgba[None, :, :, :3].permute(0, 3, 1, 2).to(torch_peer.DTYPE)
        small = functional.interpolate(picture, (256, 256), mode="bilinear") / 255
        matte = enlarge(network(small.permute(0, 2, 3, 1)).reshape(1, 1, 256, 256))
        room = functional.conv2d(
            functional.avg_pool2d(picture, 4), across, padding=(0, 9), groups=3
        )
        room = enlarge(functional.conv2d(room, down, padding=(9, 0), groups=3))
        mixed = torch.lerp(room, picture, matte)[0].permute(1, 2, 0).to(torch.uint8)
        return torch.cat([mixed, rgba[:, :, 3:]], 2)

    with torch.no_grad():
        resident = torch.tensor(frame, device=torch_peer.DEVICE)
        replay, result = torch_peer.compile_and_capture(job, resident)
        return torch_peer.median_us(replay), result.cpu().numpy()


def gpu_backends() -> list[str]:
    report = environment.device_report().splitlines()
    return [
        b for b in ("cuda", "opencl") if any(x.startswith(f"{b} 0") and "(GPU" in x for x in report)
    ]


def on_the_gpu(scene: Scene) -> Iterator[Row]:
    if "cuda" not in gpu_backends():
        print("The GPU rows are left out: they need cuda.")
        return
    peer, picture = torch_blur(scene.frames["RGBA"][-1])
    for backend in gpu_backends():
        ours = scene.ours(backend, "RGBA", "--memory=device", "--seconds=1")["us_per_frame"]
        yield Row(
            f"{backend}, RGBA, on the device",
            ours,
            "us",
            peer,
            "PyTorch",
            scene.check("RGBA", picture),
        )
        ours = scene.ours(backend, "NV12", "--memory=device", "--seconds=1")["us_per_frame"]
        yield Row(f"{backend}, NV12, on the device", ours, "us")


def device_megabytes(command: list[str]) -> int:
    """The most GPU memory in use while the command runs."""
    query = ["nvidia-smi", "--id=0", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    most = 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            most = max(most, int(subprocess.check_output(query)))
    return most


def host_to_host(scene: Scene) -> Iterator[Row]:
    if "cuda" not in gpu_backends():
        print("The host-to-host rows are left out: they need cuda.")
        return
    for memory in ("pinned", "ordinary"):
        one = scene.ours("cuda", "NV12", f"--memory={memory}", "--seconds=1")
        tail = f"99th percentile {one['p99_us']} us"
        yield Row(f"cuda, NV12, {memory} memory, median latency", one["median_us"], "us", note=tail)
        many = scene.ours("cuda", "NV12", f"--memory={memory}", "--seconds=1.5", "--streams=16")
        yield Row(f"cuda, NV12, {memory} memory, 16 streams", 1e6 / many["us_per_frame"], "fps")
    few, most = (
        device_megabytes(scene.command("cuda", "NV12", "--seconds=0.5", f"--streams={count}"))
        for count in (1, 16)
    )
    yield Row("cuda, NV12, device memory for each added stream", (most - few) / 15, "MB")


def opencv_blur(frames: Any) -> tuple[float, Any]:
    """Microseconds a frame, and the last result, of OpenCV with ONNX Runtime."""
    cv2.setNumThreads(CPU_THREADS)
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = CPU_THREADS
    settings.log_severity_level = 3
    settings.add_session_config_entry("session.intra_op.allow_spinning", "0")
    network = onnxruntime.InferenceSession(MODEL, settings)
    name = network.get_inputs()[0].name

    times = []
    for frame in [*frames] * 10:
        start = time.perf_counter()
        rgb = cv2.cvtColor(frame, cv2.COLOR_YUV2RGB_NV12)
        small = cv2.resize(rgb, (256, 256))[None] / np.float32(255)
        matte = cv2.resize(network.run(None, {name: small})[0].reshape(256, 256), (WIDTH, HEIGHT))
        room = cv2.resize(rgb, (WIDTH // 4, HEIGHT // 4), interpolation=cv2.INTER_AREA)
        room = cv2.resize(cv2.GaussianBlur(room, (19, 19), 3), (WIDTH, HEIGHT))
        mixed = cv2.blendLinear(rgb, room, matte, 1 - matte)
        cv2.cvtColor(mixed, cv2.COLOR_RGB2YUV_I420)
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e6, to_nv12(mixed)


def on_the_cpu(scene: Scene) -> Iterator[Row]:
    peer, picture = opencv_blur(scene.frames["NV12"])
    threads = f"n-threads={CPU_THREADS}"
    ours = scene.ours("cpu", "NV12", "--memory=ordinary", threads)
    work = f"cpu, NV12, {CPU_THREADS} threads"
    yield Row(
        work, ours["median_us"], "us", peer, "OpenCV + ONNX Runtime", scene.check("NV12", picture)
    )
    yield Row(
        f"{work}, peak memory",
        ours["peak_rss_mb"],
        "MB",
        note="50 MB of it is the benchmark's frames",
    )
    paced = scene.ours("cpu", "NV12", "--memory=ordinary", "--fps=30", threads)["cpu_us_per_frame"]
    note = f"{paced / ours['cpu_us_per_frame']:.2f} times that flat out"
    yield Row(f"{work}, processor time a frame at 30 fps", paced, "us", note=note)
    for radius in (4, 16, 200):
        result = scene.ours(
            "cpu", "NV12", "--memory=ordinary", "--seconds=1", threads, f"blur-radius={radius}"
        )
        yield Row(f"{work}, blur-radius={radius}", result["median_us"], "us")


def start_up(scene: Scene) -> Iterator[Row]:
    model = environment.CORPUS / "models/selfie-tflite/model.tflite"
    for backend in [*gpu_backends(), "cpu"]:
        source = [
            "videotestsrc",
            "num-buffers=1",
            "!",
            "video/x-raw,format=NV12,width=1920,height=1080",
        ]
        element = ["gpusegment", "render=blur", f"backend={backend}", f"model-file={model}"]
        command = [
            "gst-launch-1.0",
            "-q",
            *source,
            "!",
            *element,
            "!",
            "filesink",
            "location=/dev/null",
        ]
        with tempfile.TemporaryDirectory() as cache:
            caches = {"GPUSEG_CACHE_DIR": cache, "CUDA_CACHE_PATH": cache}
            for state in ("cold", "warm"):
                start = time.perf_counter()
                subprocess.run(command, check=True, env=os.environ | caches)
                seconds = time.perf_counter() - start
                yield Row(
                    f"{backend}, a process for one frame, {state} cache", seconds * 1000, "ms"
                )


def main() -> None:
    sections: dict[str, Callable[[Scene], Iterator[Row]]] = {
        "gpu": on_the_gpu,
        "streams": host_to_host,
        "cpu": on_the_cpu,
        "start": start_up,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", type=Path, help="also write the rows to this file")
    parser.add_argument("--only", action="append", choices=list(sections))
    arguments = parser.parse_args()

    environment.enter()
    subprocess.run(["gst-inspect-1.0", "gpuseg"], check=True, stdout=subprocess.DEVNULL)
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        scene = Scene(Path(folder))
        for name in arguments.only or sections:
            for row in sections[name](scene):
                print(row, flush=True)
                rows.append(asdict(row))
    if arguments.json:
        arguments.json.write_text(json.dumps(rows, indent=1))


if __name__ == "__main__":
    main()
