"""YOLO11n on 1080p NV12, with 20 objects tracked and drawn, beside Ultralytics in the same run.

usage: objects.py [BACKEND...]

The peer is given frames that are already BGR, and draws nothing. The masks are compared.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnx
from blur import CPU_THREADS, HEIGHT, N_FRAMES, WIDTH, Row, to_nv12

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
import environment

MODEL = environment.CORPUS / "objects/models/yolo11n-seg-fp16.onnx"
PHOTOS = ["005001", "252219", "397133", "520707", "184324", "303818"]
N_OBJECTS = 20
SECONDS = 2


def make_frames() -> list[Any]:
    """Six photos of people side by side, panned a little from frame to frame, in BGR."""
    paths = [environment.CORPUS / f"objects/coco/000000{name}.jpg" for name in PHOTOS]
    size = ((WIDTH + 2 * N_FRAMES) // 3 + 1, HEIGHT // 2)
    tiles = [cv2.resize(np.asarray(cv2.imread(str(path))), size) for path in paths]
    wide = np.vstack([np.hstack(tiles[:3]), np.hstack(tiles[3:])])
    return [np.ascontiguousarray(wide[:, 2 * i : 2 * i + WIDTH]) for i in range(N_FRAMES)]


def time_element(folder: Path, backend: str, *properties: str) -> dict[str, Any]:
    command = [str(environment.BUILD / "tests/bench-blur"), f"--frames={folder / 'frames'}"]
    command += [f"--backend={backend}", f"--seconds={SECONDS}", f"model-file={MODEL}"]
    command += ["--memory=ordinary" if backend == "cpu" else "--memory=device", "render=overlay"]
    result: dict[str, Any] = json.loads(
        subprocess.check_output([*command, f"n-threads={CPU_THREADS}", *properties])
    )
    return result


def time_network(backend: str) -> float:
    command = ["gpuseg", "bench", str(MODEL), "-b", backend, "-t", str(CPU_THREADS), "--json"]
    return float(json.loads(subprocess.check_output(command))["median_us"])


def find(folder: Path, backend: str, *properties: str) -> tuple[int, Any]:
    """How many objects the last frame has, and their union."""
    command = f"""gst-launch-1.0 -q filesrc location={folder / "frames"} !
        rawvideoparse format=nv12 width={WIDTH} height={HEIGHT} colorimetry=bt601 !
        gpusegment backend={backend} model-file={MODEL} render=mask refine=false smoothing=0
        {" ".join(properties)} ! tee name=t ! queue ! filesink location={folder / "mattes"}
        t. ! queue ! gpusegresults masks=none ! filesink location={folder / "results"}"""
    subprocess.run(command.split(), check=True, capture_output=True)
    last = json.loads((folder / "results").read_text().splitlines()[-1])
    matte = np.fromfile(folder / "mattes", np.uint8).reshape(-1, HEIGHT, WIDTH)[-1]
    return len(last["objects"]), matte > 127


def load_peer(backend: str) -> Any:
    """On ONNX Runtime for the CPU; on PyTorch, with the same weights, for a GPU."""
    import torch
    from ultralytics import YOLO

    torch.set_num_threads(CPU_THREADS)
    if backend == "cpu":
        return YOLO(MODEL, task="segment")
    peer = YOLO("yolo11n-seg.yaml")
    peer.model.eval().fuse(verbose=False)
    weights = {
        each.name: onnx.numpy_helper.to_array(each) for each in onnx.load(MODEL).graph.initializer
    }
    for name, parameter in peer.model.named_parameters():
        parameter.data = torch.from_numpy(weights[name].astype(np.float32))
    return peer


def time_peer(backend: str, frames: list[Any]) -> tuple[float, Any]:
    """The median microseconds of a frame, and the union of the last one's masks."""
    peer, times = load_peer(backend), []
    place = {"device": "cpu"} if backend == "cpu" else {"device": 0, "quantize": 16}
    for frame in frames * (3 if backend == "cpu" else 12):
        start = time.perf_counter()
        (result,) = peer.track(
            frame, persist=True, tracker="bytetrack.yaml", retina_masks=True, verbose=False,
            max_det=N_OBJECTS, **place
        )  # fmt: skip
        result.masks.data[0, 0, 0].item()
        times.append(1e6 * (time.perf_counter() - start))
    return statistics.median(times[N_FRAMES:]), result.masks.data.bool().any(0).cpu().numpy()


def measure(folder: Path, backend: str, frames: list[Any]) -> None:
    few, many = [f"max-objects={N_OBJECTS}"], [f"max-objects={10 * N_OBJECTS}", "min-score=0.002"]
    (count, ours), (crowd, _) = find(folder, backend, *few), find(folder, backend, *many)
    assert (count, crowd) == (N_OBJECTS, 10 * N_OBJECTS), (count, crowd)

    network = time_network(backend)
    usual, crowded = time_element(folder, backend, *few), time_element(folder, backend, *many)
    whole = usual["us_per_frame"]
    print(Row(f"{backend}: the network alone", network, "us"))
    row = Row(
        f"{backend}: {count} objects", whole, "us", note=f"{whole / network:.2f}x the network"
    )
    if backend != "opencl":
        row.peer_name = "Ultralytics"
        row.peer, theirs = time_peer(backend, frames)
        agreement = (ours & theirs).sum() / (ours | theirs).sum()
        assert agreement > 0.8, agreement
        row.note += f"; IoU {agreement:.2f} with the peer"
    print(row)
    memory = f"peak memory {usual['peak_rss_mb']} to {crowded['peak_rss_mb']} MB"
    print(
        Row(f"{backend}: {crowd} objects", crowded["us_per_frame"], "us", note=memory), flush=True
    )


def main() -> None:
    environment.enter()
    frames = make_frames()
    with tempfile.TemporaryDirectory() as name:
        os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="false", YOLO_CONFIG_DIR=name)
        np.stack([to_nv12(frame[..., ::-1]) for frame in frames]).tofile(Path(name, "frames"))
        for backend in sys.argv[1:] or environment.BACKENDS:
            reason = environment.why_absent(backend)
            if reason or environment.compiles_slowly(backend):
                print(f"Left out: {reason or 'OpenCL on a CPU'}")
                continue
            cores = os.sched_getaffinity(0)
            os.sched_setaffinity(0, sorted(cores)[:CPU_THREADS] if backend == "cpu" else cores)
            measure(Path(name), backend, frames)
            os.sched_setaffinity(0, cores)


if __name__ == "__main__":
    main()
