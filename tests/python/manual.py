"""Runs the examples of docs/python.md one after another, in the working folder.

usage: manual.py PAGE CORPUS PORTRAIT [PHOTOS]

PHOTOS limits how many are scored. It prints what it has left out, and then some of the results.
"""

import importlib.util
import json
import re
import sys
from pathlib import Path
from typing import Any

import gpuseg


def lay_files(corpus: Path, portrait: Path, n_photos: int) -> None:
    objects = corpus / "objects"
    truth = json.loads((objects / "coco/instances.json").read_text())
    truth["images"] = truth["images"][:n_photos]
    kept = {image["id"] for image in truth["images"]}
    truth["annotations"] = [each for each in truth["annotations"] if each["image_id"] in kept]
    Path("coco").mkdir()
    Path("coco/instances.json").write_text(json.dumps(truth))
    for name, target in {
        "portrait.jpg": portrait,
        "street.jpg": objects / "coco/000000252219.jpg",
        "yolo11n-seg.onnx": objects / "models/yolo11n-seg-fp16.onnx",
        **{f"coco/{i['file_name']}": objects / "coco" / i["file_name"] for i in truth["images"]},
    }.items():
        Path(name).symlink_to(target)
    gpuseg.fetch("selfie", corpus / "models/selfie-tflite/model.tflite")


def main() -> None:
    page, corpus, portrait = map(Path, sys.argv[1:4])
    lay_files(corpus, portrait, int([*sys.argv, "1000"][4]))
    names: dict[str, Any] = {}
    for code in re.findall(r"^```python\n(.*?)^```", page.read_text(), re.M | re.S):
        modules = re.findall(r"^(?:import|from) (\w+)", code, re.M)
        lacks = [name for name in modules if not importlib.util.find_spec(name)]
        if lacks or ("cuda" in code and names["segment"].backend != "cuda"):
            print("Left out, for lack of", *lacks or ["cuda"])
        else:
            exec(code, names)
    summary = {
        "package": gpuseg.__file__,
        "backend": names["segment"].backend,
        "subject": (names["cut_out"][..., 3] > 127).mean(),
        "map": names["evaluation"].stats[0] if "evaluation" in names else None,
        "detections": len(names.get("detections", ())),
    }
    print(json.dumps(summary))


if __name__ == "__main__":
    main()
