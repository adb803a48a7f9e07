"""What gpusegment finds in a picture, as arrays."""

import json
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np


@dataclass
class Found:
    class_id: int
    name: str
    score: float
    box: Any  # left, top, right, bottom
    mask: Any


def decode_mask(rle: dict[str, Any]) -> Any:
    from pycocotools import mask

    return mask.decode({**rle, "counts": rle["counts"].encode()}) > 0


def find(model: Path, picture: Any, backend: str, *properties: str) -> list[Found]:
    """The objects in an RGB picture, best first."""
    height, width, _ = picture.shape
    with tempfile.TemporaryDirectory() as folder:
        source, result = Path(folder, "in"), Path(folder, "out")
        np.pad(picture, [(0, 0), (0, 0), (0, 1)]).tofile(source)
        command = [
            *("gst-launch-1.0", "-q", "filesrc", f"location={source}", "!"),
            *("rawvideoparse", "format=rgbx", f"width={width}", f"height={height}", "!"),
            *("gpusegment", f"backend={backend}", f"model-file={model}", "render=none"),
            *(
                "track=false",
                *properties,
                "!",
                "gpusegresults",
                "!",
                "filesink",
                f"location={result}",
            ),
        ]
        subprocess.run(command, check=True, timeout=300)
        objects = json.loads(result.read_text())["objects"]
    return [
        Found(
            each["class"],
            each["name"],
            each["score"],
            np.array([*each["box"][:2], *np.add(each["box"][:2], each["box"][2:])]),
            decode_mask(each["mask"]),
        )
        for each in objects
    ]


def overlap(a: Any, b: Any) -> float:
    """The intersection of two masks over their union."""
    return float((a & b).sum() / max((a | b).sum(), 1))
