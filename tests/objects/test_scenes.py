"""Trained models on the corpus's clips and photos: tracks, hiding, edges, regions and tiles."""

import json
import subprocess

import cv2
import environment
import numpy as np
import pytest
from launching import segment

coco_mask = pytest.importorskip("pycocotools.mask")

YOLO11 = "objects/models/yolo11n-seg-fp16.onnx"
YOLO26 = "objects/models/yolo26n-seg-e2e-fp16.onnx"


@pytest.fixture
def run(backend, corpus, tmp_path):
    """Gives the objects and the matte of each RGB frame."""
    if environment.compiles_slowly(backend):
        pytest.skip("PoCL is slow to compile it; GPUSEG_TEST_THOROUGH=1 runs it")

    def run(frames, model, *properties, fps=30, tag="rotate-0"):
        height, width, _ = frames[0].shape
        np.pad(np.stack(frames), [(0, 0)] * 3 + [(0, 1)]).tofile(tmp_path / "in")
        command = f"""gst-launch-1.0 filesrc location={tmp_path / "in"} !
            rawvideoparse format=rgbx width={width} height={height} framerate={fps}/1 !
            taginject tags=image-orientation={tag} !
            gpusegment backend={backend} model-file={corpus / model} render=mask
            {" ".join(properties)} ! tee name=t
            t. ! queue ! filesink location={tmp_path / "mattes"}
            t. ! queue ! gpusegresults ! filesink location={tmp_path / "results"}"""
        subprocess.run(command.split(), check=True, capture_output=True, timeout=600)
        lines = (tmp_path / "results").read_text().splitlines()
        mattes = np.fromfile(tmp_path / "mattes", np.uint8).reshape(len(frames), height, -1)
        return [json.loads(line)["objects"] for line in lines], mattes[:, :, :width]

    return run


def read_clip(path):
    clip, frames = cv2.VideoCapture(str(path)), []
    while (frame := clip.read()[1]) is not None:
        frames.append(frame[..., ::-1])
    return frames


def mask_of(found):
    return coco_mask.decode(found["mask"]) > 0


def iou(a, b):
    return (a & b).sum() / (a | b).sum()


def test_four_people_keep_four_ids(run, corpus):
    frames = read_clip(corpus / "objects/video/classroom.mp4")
    objects, _ = run(frames, YOLO11, "classes=person", fps=15)

    places = {}
    for found in (found for frame in objects for found in frame if found["id"]):
        places.setdefault(found["id"], []).append(found["box"][0] + found["box"][2] / 2)
    assert sorted(places) == [1, 2, 3, 4]
    assert all(len(each) > 0.9 * len(frames) and np.ptp(each) < 40 for each in places.values())


def count_exposed(frames, mattes):
    """The camera stands still, and the first frame is empty: a walker is what differs from it."""
    exposed = []
    for number, (frame, matte) in enumerate(zip(frames, mattes, strict=True)):
        differs = np.uint8(cv2.absdiff(frame, frames[0]).max(axis=2) > 60)
        walker = cv2.morphologyEx(differs, cv2.MORPH_OPEN, np.ones((7, 7))) > 0
        if walker.sum() > 3000 and (matte[walker] > 127).mean() > 0.5:
            exposed.append(number)
    return exposed


def test_walker_stays_hidden(run, corpus):
    frames = read_clip(corpus / "media/video/walking.mp4")
    _, mattes = run(frames, YOLO26, "classes=person invert=true mask-grow=10", fps=10)
    print("exposed in", count_exposed(frames, mattes))
    assert len(count_exposed(frames, mattes)) <= 2
    assert mattes[:40].min() == 255 and (mattes > 127).mean() > 0.85


def test_edges_are_the_logits_own(run, corpus):
    """The matte is a third of the frame's size; the results' masks come from the logits."""
    frame = cv2.resize(read_clip(corpus / "media/video/walking.mp4")[120], (1920, 1080))
    (objects,), (matte,) = run([frame], YOLO11, "classes=person refine=false")
    mask = np.uint8(mask_of(objects[0]))
    depth = np.maximum(*(cv2.distanceTransform(side, cv2.DIST_L2, 5) for side in (mask, 1 - mask)))

    assert len(objects) == 1 and mask.sum() > 100_000
    assert ((matte > 127) != mask).sum() < 0.1 * (depth <= 1).sum()
    assert depth[(matte > 127) != mask].max() < 3


def test_on_its_side(run, corpus):
    frame = read_clip(corpus / "objects/video/store-aisle-detection.mp4")[0]
    (upright,), (matte,) = run([frame], YOLO11)
    (lying,), (turned,) = run([np.rot90(frame)], YOLO11, tag="rotate-90")

    assert len(upright) == len(lying) >= 2
    assert all(
        iou(np.rot90(mask_of(a)), mask_of(b)) > 0.98 for a, b in zip(upright, lying, strict=True)
    )
    assert iou(np.rot90(matte) > 127, turned > 127) > 0.98


def test_region(run, corpus):
    frame = read_clip(corpus / "objects/video/store-aisle-detection.mp4")[0]
    (cut,), (matte,) = run([frame[20:260, 200:440]], YOLO11)
    (whole,), (placed,) = run([frame], YOLO11, "roi=<200,20,240,240>")

    assert len(cut) == len(whole) >= 2
    for a, b in zip(cut, whole, strict=True):
        assert np.allclose(np.add(a["box"], [200, 20, 0, 0]), b["box"], atol=0.1)
        assert iou(mask_of(a), mask_of(b)[20:260, 200:440]) > 0.995
    assert iou(matte > 127, placed[20:260, 200:440] > 127) > 0.97
    assert placed[:, :198].max() == placed[:, 442:].max() == 0


def test_object_across_tiles_is_one(run, corpus):
    """The walker stands across the seams, and is taller than a tile."""
    frame = read_clip(corpus / "media/video/walking.mp4")[120]
    (alone,), _ = run([frame], YOLO11, "classes=person")
    (tiled,), _ = run([frame], YOLO11, "classes=person tiles=<2,2>")
    assert len(alone) == len(tiled) == 1
    assert iou(mask_of(alone[0]), mask_of(tiled[0])) > 0.9


def test_piece_does_not_replace_its_object(run, corpus):
    """One tile's box of the head ends short of that tile's edges."""
    frame = cv2.imread(str(corpus / "media/photos/astronaut.png"))[..., ::-1]
    (alone,), _ = run([frame], YOLO26, "classes=person")
    (tiled,), _ = run([frame], YOLO26, "classes=person tiles=<4,4>")
    assert iou(mask_of(alone[0]), mask_of(tiled[0])) > 0.9


def make_mosaic(corpus):
    """All photos in a 4K frame, and the boxes of the people whom COCO's annotators marked."""
    truth = json.loads((corpus / "objects/coco/instances.json").read_text())
    mosaic, boxes = np.zeros((2160, 3840, 3), np.uint8), []
    for index, image in enumerate(truth["images"]):
        left, top = index % 8 * 480, index // 8 * 360
        scale = min(480 / image["width"], 360 / image["height"])
        photo = cv2.imread(str(corpus / "objects/coco" / image["file_name"]))[..., ::-1]
        photo = cv2.resize(photo, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        mosaic[top : top + len(photo), left : left + photo.shape[1]] = photo
        boxes += [
            np.array(each["bbox"]) * scale + [left, top, 0, 0]
            for each in truth["annotations"]
            if (each["image_id"], each["category_id"], each["iscrowd"]) == (image["id"], 1, 0)
        ]
    return mosaic, np.array(boxes)


def test_tiles_find_small_people(run, corpus):
    mosaic, people = make_mosaic(corpus)
    recalls = []
    for tiles in ("<1,1>", "<4,3>"):
        (objects,), _ = run([mosaic], YOLO11, "classes=person max-objects=300", f"tiles={tiles}")
        boxes = np.reshape([each["box"] for each in objects], (-1, 4))
        matches = (
            np.reshape(coco_mask.iou(boxes, people, [0] * len(people)), (-1, len(people))) > 0.5
        )
        recalls.append(matches.any(axis=0).mean())
        print(f"tiles={tiles}: {len(boxes)} found, recall {recalls[-1]:.2f} of {len(people)}")
        assert matches.any(axis=0).sum() >= 0.6 * len(boxes)
    assert recalls[1] > recalls[0] + 0.3


@pytest.mark.parametrize("view", ["tiles=<3,2>", "roi=<420,200,300,240>"])
def test_views_of_a_dense_model(backend, build, view):
    """The toy's mask is wherever the picture is red."""
    frame = np.zeros((600, 900, 3), np.uint8)
    frame[100:500, 250:500, 0] = frame[301:304, 601:604, 0] = 255
    expected = frame[..., 0] > 0
    if view.startswith("roi"):
        expected[:200] = expected[440:] = expected[:, :420] = False
    (matte,) = segment([frame], backend, build / "tests/gst/toy-red.onnx", "render=mask", view)

    assert iou(matte > 127, expected) > 0.98
    assert matte[302, 602] > 127
