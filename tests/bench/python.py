"""The Python package beside its peers: a 1080p array in, and full-size masks out.

usage: python.py [selfie] [yolo-cpu] [yolo-cuda] [binding] [import] [fleet]

Each side is timed in turn with the other, by the clock and by CPU time. It takes the installed
package, or else the build's.
"""

import atexit
import importlib.util
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import objects
from blur import CPU_THREADS, HEIGHT, WIDTH

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
import environment

sys.path += [str(environment.BUILD / "python"), str(environment.SOURCE / "tests/python")]
import gpuseg
from cluster import isolated

SELFIE = environment.CORPUS / "models/selfie-tflite/model.tflite"
ROUNDS = 7
FLEET_COPIES = 40


def compare(title: str, sides: dict[str, Callable[[], object]], count: int) -> None:
    """Prints the median of each side's rounds, and its ratio to the first side's."""
    times: dict[str, list[tuple[float, float]]] = {name: [] for name in sides}
    for _ in range(ROUNDS):
        for name, act in sides.items():
            act()
            start = np.array([time.perf_counter(), time.process_time()])
            for _ in range(count):
                act()
            times[name].append(tuple(([time.perf_counter(), time.process_time()] - start) / count))
            # Some peers' threads spin on for a while.
            time.sleep(0.05)
    medians = {name: np.median(rounds, axis=0) * 1e3 for name, rounds in times.items()}
    for name, median in medians.items():
        clock, cpu = median / next(iter(medians.values()))
        figures = f"{median[0]:.3f} ms ({clock:.2f}x), CPU {median[1]:.3f} ms ({cpu:.2f}x)"
        print(f"{title}, {name}: {figures}", flush=True)


def check_masks(ours: Any, theirs: Any) -> None:
    agreement = (ours & theirs).sum() / (ours | theirs).sum()
    print(f"IoU with the peer: {agreement:.3f}")
    assert agreement > 0.8


def add_normalisation(data: bytes) -> bytes:
    """MediaPipe takes only a model whose metadata states it."""
    import flatbuffers
    from mediapipe.tasks.metadata import metadata_schema_py_generated as meta
    from mediapipe.tasks.metadata import schema_py_generated as schema

    def make(kind: Any, **fields: object) -> Any:
        vars(made := kind()).update(fields)
        return made

    def pack(table: Any, identifier: bytes) -> bytes:
        builder = flatbuffers.Builder()
        builder.Finish(table.Pack(builder), identifier)
        return bytes(builder.Output())

    options = make(meta.NormalizationOptionsT, mean=[0.0], std=[255.0])
    kind = meta.ProcessUnitOptions.NormalizationOptions
    unit = make(meta.ProcessUnitT, optionsType=kind, options=options)
    graph = make(
        meta.SubGraphMetadataT,
        inputTensorMetadata=[make(meta.TensorMetadataT, processUnits=[unit])],
        outputTensorMetadata=[meta.TensorMetadataT()],
    )
    described = pack(make(meta.ModelMetadataT, subgraphMetadata=[graph]), b"M001")
    model = schema.ModelT.InitFromObj(schema.Model.GetRootAs(data))
    model.metadata = [make(schema.MetadataT, name="TFLITE_METADATA", buffer=len(model.buffers))]
    model.buffers.append(make(schema.BufferT, data=list(described)))
    return pack(model, b"TFL3")


def load_selfie_peer() -> tuple[str, Callable[[Any], Any]]:
    """It gives probabilities at the picture's size."""
    import cv2

    if importlib.util.find_spec("mediapipe"):
        import mediapipe as mp

        base = mp.tasks.BaseOptions(model_asset_buffer=add_normalisation(SELFIE.read_bytes()))
        peer = mp.tasks.vision.ImageSegmenter.create_from_options(
            mp.tasks.vision.ImageSegmenterOptions(base)
        )

        atexit.register(peer.close)

        def by_mediapipe(rgb: Any) -> Any:
            return peer.segment(mp.Image(mp.ImageFormat.SRGB, rgb)).confidence_masks[0].numpy_view()

        return "MediaPipe", by_mediapipe

    from ai_edge_litert.interpreter import Interpreter

    model = Interpreter(str(SELFIE), num_threads=CPU_THREADS)
    runner = model.allocate_tensors() or model.get_input_details()[0]
    cv2.setNumThreads(CPU_THREADS)

    def by_litert(rgb: Any) -> Any:
        small = cv2.resize(rgb, tuple(runner["shape"][2:0:-1]))
        model.set_tensor(runner["index"], small[None] * np.float32(1 / 255))
        model.invoke()
        mask = model.get_tensor(model.get_output_details()[0]["index"])
        return cv2.resize(mask[0], (WIDTH, HEIGHT))

    return "LiteRT and OpenCV", by_litert


def selfie() -> None:
    # MediaPipe reports its use to Google, and has no switch for that.
    if importlib.util.find_spec("mediapipe") and len(socket.if_nameindex()) > 1:
        subprocess.run(isolated(sys.executable, __file__, "selfie"), check=True)
        return
    rgb = np.array(gpuseg.resize(environment.SOURCE / "docs/demo.jpg", (WIDTH, HEIGHT)))
    segment = gpuseg.Segmenter(SELFIE, backend="cpu", n_threads=CPU_THREADS)
    name, peer = load_selfie_peer()
    check_masks(segment(rgb).matte > 127, np.squeeze(peer(rgb).copy()) > 0.5)
    sides = {
        "gpuseg": lambda: segment(rgb).matte,
        "gpuseg, refine=False": lambda: segment(rgb).render("mask", refine=False),
        name: lambda: peer(rgb),
    }
    compare("selfie, cpu", sides, 30)


def yolo(backend: str) -> None:
    bgr = objects.make_frames()[0]
    n_threads = CPU_THREADS if backend == "cpu" else 0
    segment = gpuseg.Segmenter(objects.MODEL, backend=backend, n_threads=n_threads)
    peer = objects.load_peer(backend)
    place = {"device": "cpu"} if backend == "cpu" else {"device": 0, "half": True}

    def ours(picture: Any = bgr[..., ::-1]) -> Any:
        return [found.mask for found in segment(picture).objects]

    def theirs() -> Any:
        masks = peer.predict(bgr, retina_masks=True, verbose=False, **place)[0].masks.data
        masks[0, 0, 0].item()
        return masks

    print(f"Objects: {len(ours())}, and the peer's {len(theirs())}")
    check_masks(np.any(ours(), 0), theirs().bool().any(0).cpu().numpy())
    sides: dict[str, Callable[[], object]] = {"gpuseg": ours, "Ultralytics": theirs}
    if backend == "cuda":
        import torch

        tensor = torch.from_numpy(bgr[..., ::-1].copy()).cuda()
        sides |= {
            "Ultralytics, with its masks on the host too": lambda: theirs().cpu(),
            "gpuseg, the call alone": lambda: segment(bgr[..., ::-1]),
            "gpuseg, with the objects but no masks": lambda: segment(bgr[..., ::-1]).objects,
            "gpuseg, a tensor to a tensor of labels": lambda: torch.from_dlpack(
                segment(tensor).labels
            )[0, 0].item(),
        }
    compare(f"YOLO11n-seg, {backend}", sides, 3 if backend == "cpu" else 15)


def binding() -> None:
    """A whole call, less what the library's own code takes for the same tiny picture and model."""
    model = environment.BUILD / "tests/gst/toy-level.onnx"
    segment, rgb = (
        gpuseg.Segmenter(model, backend="cpu", n_threads=1),
        np.zeros((8, 8, 3), np.uint8),
    )
    engine = segment._engine
    picture = gpuseg._pictures.take(engine.lane, rgb).handle
    job = engine._handle, picture, engine.setup.settings, (0, 0, 0), 1, 0, 0, 0, False, -1
    sides = {
        "the whole call": lambda: segment(rgb),
        "the native function": lambda: gpuseg._native.segment(*job),
    }
    compare("an 8x8 picture and a toy model", sides, 2000)


def importing() -> None:
    code = "import numpy, time; t = time.{0}(); import gpuseg; print(time.{0}() - t)"
    variables = {**os.environ, "PYTHONPATH": str(Path(gpuseg.__file__).parents[1])}
    for clock in "perf_counter", "process_time":
        command = [sys.executable, "-c", code.format(clock)]
        times = [float(subprocess.check_output(command, env=variables)) for _ in range(ROUNDS)]
        print(f"import gpuseg after NumPy, by {clock}: {statistics.median(times) * 1e3:.1f} ms")


def fleet() -> None:
    """Beside as many `gpuseg run` at once as the fleet has streams, on the cpu back end."""
    clip, words = environment.CORPUS / "objects/video/classroom.mp4", f"model-file={objects.MODEL}"
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        variables = {**os.environ, "PYTHONPATH": str(Path(gpuseg.__file__).parents[1])}
        variables |= {"HOME": folder, "RAY_TMPDIR": folder, "GPUSEG_BACKEND": "cpu"}
        for i in range(FLEET_COPIES):
            Path(folder, f"{i}.mp4").symlink_to(clip)
        each = (
            f"xargs -P {len(os.sched_getaffinity(0))} -I @ gpuseg run @ --results @.ndjson {words}"
        )
        commands = {
            "gpuseg run": f"ls *.mp4 | {each}",
            "the fleet": f"{sys.executable} -m gpuseg.fleet *.mp4 out {words}",
            "the fleet's start and end": f"! {sys.executable} -m gpuseg.fleet absent none {words}",
        }
        for name, command in commands.items():
            start = time.perf_counter()
            script = isolated("sh", "-c", command)
            subprocess.run(script, cwd=folder, env=variables, check=True, capture_output=True)
            print(f"{FLEET_COPIES} clips, {name}: {time.perf_counter() - start:.1f} s", flush=True)


# Each with the modules that it needs.
PARTS: dict[str, tuple[Callable[[], None], list[str]]] = {
    "selfie": (selfie, []),
    "yolo-cpu": (lambda: yolo("cpu"), ["ultralytics"]),
    "yolo-cuda": (lambda: yolo("cuda"), ["ultralytics"]),
    "binding": (binding, []),
    "import": (importing, []),
    "fleet": (fleet, ["ray"]),
}


def main() -> None:
    environment.enter()
    cores = os.sched_getaffinity(0)
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="false", YOLO_CONFIG_DIR=folder)
        for name in sys.argv[1:] or PARTS:
            part, modules = PARTS[name]
            lacks = [each for each in modules if not importlib.util.find_spec(each)]
            if lacks or (name == "yolo-cuda" and environment.why_absent("cuda")):
                print(f"Left out: {name} needs {', '.join(lacks) or 'cuda'}.")
                continue
            os.sched_setaffinity(0, cores if name == "yolo-cuda" else sorted(cores)[:CPU_THREADS])
            part()


if __name__ == "__main__":
    main()
