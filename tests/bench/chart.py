"""Draws the headline chart from the rows that blur.py and network_gpu.py wrote with --json.

usage: chart.py BLUR.json NETWORK_GPU.json OUT.svg
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

NAMES = {
    "selfie-onnx": "Selfie segmenter, 256²",
    "deeplab-voc-onnx": "DeepLab MobileNet, 257²",
    "lraspp": "LR-ASPP, 512²",
    "deeplabv3-resnet50": "DeepLabV3 ResNet-50, 512²",
}
HEIGHT = 0.38


def pairs(blur: Path, networks: Path) -> Iterator[tuple[str, float, float]]:
    """Each work's name, our microseconds on cuda, and the peer's."""
    for row in json.loads(blur.read_text()):
        if row["work"].startswith("cuda") and row["peer"]:
            yield "Whole 1080p blur", row["ours"], row["peer"]
    for row in json.loads(networks.read_text()):
        if (row["backend"], row["precision"]) == ("cuda", "half"):
            yield NAMES[row["network"]], row["ours_us"], row["peer_us"]


def draw(blur: Path, networks: Path, out: Path) -> None:
    names, ours, peers = zip(*pairs(blur, networks), strict=True)
    figure = Figure((8, 3.4), layout="constrained")
    axes = figure.subplots()
    rows = range(len(names))

    bars = axes.barh([y - HEIGHT / 2 for y in rows], ours, HEIGHT, label="gpusegment")
    axes.bar_label(
        bars, [f"{a:.0f} µs, {b / a:.1f}×" for a, b in zip(ours, peers, strict=True)], padding=3
    )
    peer = "Compiled PyTorch with a CUDA graph"
    bars = axes.barh([y + HEIGHT / 2 for y in rows], peers, HEIGHT, label=peer, color="0.7")
    axes.bar_label(bars, fmt="%.0f µs", padding=3)
    axes.set_yticks(rows, names)
    axes.set_xlabel("Time a frame on the device, fp16, batch 1 (shorter is better)")
    axes.set_xticks([])
    axes.margins(x=0.18)
    axes.invert_yaxis()
    axes.spines[["top", "right", "bottom"]].set_visible(False)
    axes.legend(frameon=False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "gpuseg"}):
        figure.savefig(out, metadata={"Date": None})


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    draw(*map(Path, sys.argv[1:]))
