"""The corpus's trained models on COCO's photos, through gpuseg run and pycocotools."""

import json
import subprocess

import cv2
import environment
import numpy as np
import pytest
from found_objects import decode_mask, find, overlap
from PIL import Image

# Mask AP of each model's own runtime and a plain post-processing; see the corpus's SOURCES.md.
REFERENCE = {
    "yolov8n-seg-320-int8.tflite": 0.243,
    "yolo11n-seg-fp16.onnx": 0.336,
    "yolo26n-seg-e2e-fp16.onnx": 0.386,
}


def mask_ap(model, photos, results, *properties):
    """Class k is the k-th category."""
    coco = pytest.importorskip("pycocotools.coco", reason="pycocotools is the judge")
    cocoeval = pytest.importorskip("pycocotools.cocoeval")
    settings = [f"model-file={model}", "min-score=0.05", *properties]
    subprocess.run(["gpuseg", "run", photos, "--results", results, *settings], check=True)

    truth = coco.COCO(str(photos / "instances.json"))
    categories = sorted(truth.cats)
    ids = {image["file_name"]: image["id"] for image in truth.imgs.values()}
    lines = [json.loads(line) for line in results.read_text().splitlines()]
    assert sorted(line["source"] for line in lines) == sorted(ids)
    found = [
        {
            "image_id": ids[line["source"]],
            "category_id": categories[each["class"]],
            "score": each["score"],
            "segmentation": each["mask"],
        }
        for line in lines
        for each in line["objects"]
    ]
    judge = cocoeval.COCOeval(truth, truth.loadRes(found), "segm")
    judge.evaluate()
    judge.accumulate()
    judge.summarize()
    return judge.stats[0]


@pytest.mark.parametrize("name", REFERENCE)
def test_mask_ap(corpus, backend, name, tmp_path):
    if environment.compiles_slowly(backend):
        pytest.skip("needs GPUSEG_TEST_THOROUGH where kernels run on the CPU")
    objects = corpus / "objects"
    model, results = objects / "models" / name, tmp_path / "results.ndjson"
    # A GPU chooses fp16 by itself.
    precision = [] if backend == "cpu" or environment.is_gpu(backend) else ["precision=half"]
    ap = mask_ap(model, objects / "coco", results, f"backend={backend}", *precision)
    print(f"{name} on {backend}: mask AP {ap:.3f}")
    assert ap >= REFERENCE[name] - 0.01


def test_the_cook_in_fp16(corpus, backend):
    """One photo against its annotation, which is cheap enough for any back end."""
    coco = pytest.importorskip("pycocotools.coco", reason="pycocotools draws the annotation")
    objects, number = corpus / "objects", 397133
    truth = coco.COCO(str(objects / "coco/instances.json"))
    people = truth.loadAnns(truth.getAnnIds(imgIds=number, catIds=1))
    cook = truth.annToMask(max(people, key=lambda each: each["area"])) > 0
    photo = np.array(Image.open(objects / f"coco/{number:012}.jpg"))
    model = objects / "models/yolov8n-seg-320-int8.tflite"
    best = find(model, photo, backend, "precision=half")[0]
    assert best.name == "person"
    assert overlap(best.mask, cook) > 0.8


@pytest.mark.parametrize("feather", [0, 20])
def test_the_rim_of_a_hidden_object_does_not_show(corpus, backend, tmp_path, feather):
    """At 1080p the matte is coarser than the frame, so its edge is soft."""
    photo = Image.open(corpus / "objects/coco/000000184324.jpg").convert("RGB")
    photo.resize((1920, 1080)).save(tmp_path / "in.png", compress_level=1)
    model = corpus / "objects/models/yolov8n-seg-320-int8.tflite"
    settings = [f"model-file={model}", f"backend={backend}", "invert=true", "render=replace"]
    subprocess.run(
        [
            "gpuseg",
            "run",
            "in.png",
            "out.png",
            "--results",
            "found",
            *settings,
            f"feather={feather}",
        ],
        cwd=tmp_path,
        check=True,
    )
    found = json.loads((tmp_path / "found").read_text())["objects"]
    reported = np.any([decode_mask(each["mask"]) for each in found], 0)
    is_green = np.abs(np.int16(Image.open(tmp_path / "out.png")) - [0, 255, 0]).max(2) <= 2
    # A sliver under the 6 pixels between this model's samples is in no matte.
    solid = cv2.morphologyEx(np.uint8(reported), cv2.MORPH_OPEN, np.ones((7, 7), np.uint8)) > 0

    assert len(found) > 3 and is_green[solid].all()
    assert is_green.sum() < 2 * reported.sum()
