"""Draws the headline chart from the rows that blur.py and modern.py wrote with --json.

usage: chart.py BLUR.json MODERN.json OUT.svg
"""

import json
import math
import sys
from collections.abc import Iterator
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

NAMES = {
    "yolo11n-seg": "YOLO11n-seg, 640²",
    "yolo26n-seg": "YOLO26n-seg, 640²",
    "modnet": "MODNet, 512²",
    "segformer-b0": "SegFormer-B0, 512²",
    "unet-resnet34": "U-Net ResNet-34, 512²",
    "yolo11m-seg": "YOLO11m-seg, 640²",
    "rf-detr-seg-nano": "RF-DETR-Seg Nano, 312²",
    "deeplabv3-resnet50": "DeepLabV3 ResNet-50, 512²",
    "segformer-b2": "SegFormer-B2, 1024²",
    "vit-small": "ViT-S, 512²",
    "sam2-tiny-encoder": "SAM 2 tiny's encoder, 1024²",
}
HEIGHT = 0.38


def pairs(blur: Path, networks: Path) -> Iterator[tuple[str, float, float]]:
    """Each work's name, our microseconds on cuda, and the peer's."""
    for row in json.loads(blur.read_text()):
        if row["work"].startswith("cuda") and row["peer"]:
            yield "Whole 1080p blur", row["ours"], row["peer"]
    for row in json.loads(networks.read_text()):
        if not math.isnan(row["peer_us"]):
            yield NAMES[row["network"]], row["ours_us"]["cuda"], row["peer_us"]


def draw(blur: Path, networks: Path, out: Path) -> None:
    names, ours, peers = zip(*pairs(blur, networks), strict=True)
    figure = Figure((8, 0.6 + 0.56 * len(names)), layout="constrained")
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
