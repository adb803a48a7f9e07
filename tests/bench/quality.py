"""Mean per-photo person IoU on the corpus's labelled photos, beside ONNX Runtime with OpenCV.

usage: quality.py [--backend B]

Both sides get the same RGB bytes, and each photo starts a fresh stream. The element runs with its
default precision, refine and smoothing. The masks were drawn by COCO's annotators.
"""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnxruntime
from PIL import Image

TESTS = Path(__file__).resolve().parents[1]
sys.path[:0] = [str(TESTS), str(TESTS / "gst")]
import environment  # noqa: E402
import launching  # noqa: E402

PERSON, IGNORED = 15, 255
LABEL_OF_PERSON = {"selfie-onnx": 1, "deeplab-voc-onnx": PERSON}
MAX_SHORTFALL = 0.005


def iou(found: Any, truth: Any) -> float:
    found, person = found & (truth != IGNORED), truth == PERSON
    return float((found & person).sum() / (found | person).sum())


def peer_labels(session: Any, spec: dict[str, Any], picture: Any) -> Any:
    small = (cv2.resize(picture, spec["shape"][2:0:-1]) - np.float32(spec["mean"])) / spec["std"]
    scores = session.run(None, {spec["name"]: np.float32(small[None])})[0][0]
    scores = cv2.resize(scores, picture.shape[1::-1])
    return scores > 0.5 if scores.ndim == 2 else scores.argmax(-1)


def compare(name: str, backend: str) -> tuple[int, float, float]:
    """The number of photos with a person, our mean IoU, and the peer's."""
    folder = environment.CORPUS / "models" / name
    spec = json.loads((folder / "info.json").read_text())["input"]
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    scores = []
    for file in sorted((environment.CORPUS / "media/labelled").glob("*.jpg")):
        truth = np.asarray(Image.open(file.with_suffix(".mask.png")))
        if (truth == PERSON).any():
            picture = np.asarray(Image.open(file).convert("RGB"))
            ours = launching.segment([picture], backend, folder / "model.onnx", "render=labels")[0]
            both = (ours, peer_labels(session, spec, picture))
            scores.append([iou(labels == LABEL_OF_PERSON[name], truth) for labels in both])
    mean = np.mean(scores, axis=0)
    return len(scores), float(mean[0]), float(mean[1])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", default="auto")
    backend = parser.parse_args().backend

    environment.enter()
    short = False
    for name in LABEL_OF_PERSON:
        count, ours, peer = compare(name, backend)
        short |= ours < peer - MAX_SHORTFALL
        print(
            f"{name:18}{count} photos: IoU {ours:.4f}, ONNX Runtime {peer:.4f} ({ours - peer:+.4f})"
        )
    return int(short)


if __name__ == "__main__":
    sys.exit(main())
