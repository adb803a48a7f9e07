"""Networks on the GPU, beside compiled PyTorch with a CUDA graph in the same run.

usage: network_gpu.py [--json FILE] [NETWORK...]

Both sides run inferences back to back on one stream, at batch 1 in fp16, and both outputs are
checked against ONNX Runtime's. Each peer compiles in a process of its own, but is timed alone.
"""

import argparse
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
from dataclasses import asdict, dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
import torch_peer
import torchvision
from PIL import Image

SOURCE = Path(__file__).resolve().parents[2]
CORPUS = Path(os.environ.get("GPUSEG_CORPUS", SOURCE.parent / "shared/corpus"))
GPUSEG = Path(os.environ.get("GPUSEG_BUILD", SOURCE / "build")) / "tools/gpuseg"

TORCHVISION = {"lraspp": "lraspp_mobilenet_v3_large", "deeplabv3-resnet50": "deeplabv3_resnet50"}

# The speed wanted on each back end, as a multiple of the peer's.
TARGETS = {
    "selfie-onnx": {"cuda": 2.5, "opencl": 1.0},
    "deeplab-voc-onnx": {"cuda": 2.0, "opencl": 1.0},
    "lraspp": {"cuda": 2.0, "opencl": 1.0},
    "deeplabv3-resnet50": {"cuda": 0.7},
}

# In fp32 every product takes the portable form. It should reach this share of the fp32 peak.
PORTABLE_NETWORK, PORTABLE_TARGET = "deeplabv3-resnet50", 0.25

TOLERANCES = {"half": 1e-2, "fp32": 1e-3}


@dataclass
class Row:
    network: str
    backend: str
    precision: str
    ours_us: float
    peer_us: float
    target: float | None
    error: float
    peer_error: float
    gmacs: float
    peak_fraction: float

    def line(self) -> str:
        ratio = self.peer_us / self.ours_us
        reached = self.peak_fraction if self.precision == "fp32" else ratio
        verdict = ""
        if self.target is not None:
            wanted = f"{self.target:.0%} of peak" if self.precision == "fp32" else f"{self.target}x"
            verdict = f"{'meets' if reached >= self.target else 'MISSES'} {wanted}"
        return (
            f"{self.network:19} {self.backend:7} {self.precision:5} {self.ours_us:8.1f}"
            f" {self.peer_us:8.1f} {ratio:6.2f}x {self.error:8.1e} {self.peer_error:8.1e}"
            f" {self.gmacs:7.2f} {self.peak_fraction:7.1%}  {verdict}"
        )


HEADING = (
    f"{'network':19} {'backend':13} {'ours us':>8} {'peer us':>8} {'ratio':>7} {'error':>8}"
    f" {'peer err':>8} {'GMAC':>7} {'of peak':>7}"
)


def picture(name: str, height: int, width: int) -> Any:
    """A photo as [1, height, width, 3] in 0-1."""
    photo = Image.open(CORPUS / "media/photos" / name).convert("RGB").resize((width, height))
    return np.asarray(photo, np.float32)[None] / np.float32(255)


def seeded_torchvision(name: str) -> Any:
    """The architecture with seeded weights, set so that it computes on realistic numbers.

    As initialised its activations fade to zero or explode. So the batch norms take their statistics
    from photos, and as in a trained network no layer amplifies the rounding of those before it.
    """
    torch.manual_seed(0)
    make = getattr(torchvision.models.segmentation, TORCHVISION[name])
    model = make(weights=None, weights_backbone=None, num_classes=21)
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
            torch.nn.init.uniform_(module.weight, 0.3, 0.6)
            torch.nn.init.uniform_(module.bias, 0.3, 0.9)
    photos = [picture(photo, 256, 256) for photo in ("astronaut.png", "road-1.jpg", "road-2.jpg")]
    model.train()(torch.tensor(np.concatenate(photos)).permute(0, 3, 1, 2))
    return model.eval()


class Logits(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, x: Any) -> Any:
        return self.model(x)["out"]


def prepare(name: str, folder: Path) -> tuple[torch_peer.Network, Any]:
    """Leaves model.onnx, input and expected in the folder; returns the peer and its input."""
    model = folder / "model.onnx"
    if name in TORCHVISION:
        x = np.ascontiguousarray(picture("astronaut.png", 512, 512).transpose(0, 3, 1, 2))
        network = Logits(seeded_torchvision(name)).eval()
        torch.onnx.export(network, (torch.tensor(x),), model, opset_version=17, dynamo=False)
        session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
        network.to(torch_peer.DEVICE, torch_peer.DTYPE).to(memory_format=torch.channels_last)
        peer_input = torch_peer.channels_last(torch_peer.to_device(x))
    else:
        model.symlink_to((CORPUS / "models" / name / "model.onnx").resolve())
        network, session = torch_peer.load_onnx(model)
        x = picture("astronaut.png", *session.get_inputs()[0].shape[1:3])
        peer_input = torch_peer.to_device(x)
    x.tofile(folder / "input")
    session.run(None, {session.get_inputs()[0].name: x})[0].tofile(folder / "expected")
    return network, peer_input


def check(folder: Path, got: Any) -> float:
    return torch_peer.relative_error(got, np.fromfile(folder / "expected", np.float32))


def serve_peer(name: str, folder: Path, parent: Connection) -> None:
    """Compiles the peer, reports its error, and times it when told to."""
    with torch.no_grad():
        replay, result = torch_peer.compile_and_capture(*prepare(name, folder))
        replay()
        parent.send(check(folder, result.float().cpu().numpy()))
        parent.recv()
        parent.send(torch_peer.median_us(replay))


def measure_peers(folders: dict[str, Path]) -> dict[str, tuple[float, float]]:
    """Returns each peer's microseconds and error."""
    context = multiprocessing.get_context("spawn")
    peers = {}
    for name, folder in folders.items():
        ours, theirs = context.Pipe()
        process = context.Process(target=serve_peer, args=(name, folder, theirs))
        process.start()
        theirs.close()
        peers[name] = (process, ours)
    errors = {name: pipe.recv() for name, (_, pipe) in peers.items()}
    results = {}
    for name, (process, pipe) in peers.items():
        pipe.send("time")
        results[name] = (pipe.recv(), errors[name])
        process.join()
    return results


def measure_peaks() -> dict[str, float]:
    """Multiply-adds a microsecond: of a large cuBLAS product in fp16, and by the clock in fp32."""
    side = 8192
    matrix = torch.randn(side, side, device="cuda", dtype=torch.half)
    device = torch.cuda.get_device_properties(0)
    lanes = 64 if (device.major, device.minor) <= (8, 0) else 128
    query = ["nvidia-smi", "--id=0", "--query-gpu=clocks.max.sm", "--format=csv,noheader,nounits"]
    megahertz = float(subprocess.check_output(query))
    return {
        "half": side**3 / torch_peer.median_us(lambda: matrix @ matrix, calls=10, rounds=3),
        "fp32": device.multi_processor_count * lanes * megahertz,
    }


def measure_ours(folder: Path, backend: str, precision: str) -> tuple[Any, float]:
    """Returns the report of `gpuseg bench`, and the error of `gpuseg infer`."""
    common = [str(folder / "model.onnx"), "--backend", backend, "--precision", precision]
    files = ["--input", str(folder / "input"), "--output", str(folder / "output")]
    subprocess.run([GPUSEG, "infer", *common, *files], check=True)
    report = json.loads(subprocess.check_output([GPUSEG, "bench", *common, "--json"]))
    return report, check(folder, np.fromfile(folder / "output", np.float32))


def measure(names: list[str], root: Path) -> list[Row]:
    folders = {name: root / name for name in names}
    for folder in folders.values():
        folder.mkdir()
    peers, peaks = measure_peers(folders), measure_peaks()
    print(f"{torch.cuda.get_device_name()}; PyTorch {torch.__version__}", HEADING, sep="\n")
    rows = []
    for name, folder in folders.items():
        runs = [(backend, "half", TARGETS[name].get(backend)) for backend in ("cuda", "opencl")]
        if name == PORTABLE_NETWORK:
            runs += [(backend, "fp32", PORTABLE_TARGET) for backend in ("cuda", "opencl")]
        for backend, precision, target in runs:
            report, error = measure_ours(folder, backend, precision)
            time, macs, (peer_time, peer_error) = report["median_us"], report["macs"], peers[name]
            figures = (error, peer_error, macs / 1e9, macs / time / peaks[precision])
            rows.append(Row(name, backend, precision, time, peer_time, target, *figures))
            print(rows[-1].line(), flush=True)
    return rows


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", type=Path, help="also write the rows to this file")
    parser.add_argument("networks", nargs="*", help=f"of {', '.join(TARGETS)}; default: all")
    arguments = parser.parse_args()
    if unknown := set(arguments.networks) - set(TARGETS):
        parser.error(f"unknown network: {', '.join(sorted(unknown))}")
    if not torch.cuda.is_available():
        parser.error("PyTorch finds no CUDA device")

    with tempfile.TemporaryDirectory() as root:
        rows = measure(arguments.networks or list(TARGETS), Path(root))
    if arguments.json:
        arguments.json.write_text(json.dumps([asdict(row) for row in rows], indent=1) + "\n")
    wrong = [row for row in rows if not row.error <= TOLERANCES[row.precision]]
    for row in wrong:
        print(f"WRONG OUTPUT: {row.network} on {row.backend} in {row.precision}")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
