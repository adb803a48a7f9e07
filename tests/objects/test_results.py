"""gpusegresults, against pycocotools and plain NumPy."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import environment
import numpy as np
import pytest
from gst.toy_models import Quadrants
from launching import launch

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")

SIDE = 64
EXACT = "input-method=area", "smoothing=0", "track=false"


@pytest.fixture(scope="module")
def coco():
    return pytest.importorskip("pycocotools.mask", reason="pycocotools is not installed")


def toy(name):
    return environment.BUILD / f"tests/gst/toy-{name}.onnx"


def results(frames, backend, model, *properties, then="", masks="rle", variables=None):
    """The lines for RGB frames of one size. `then` is elements between the two."""
    height, width, _ = frames[0].shape
    with tempfile.TemporaryDirectory() as folder:
        source, lines = Path(folder, "in"), Path(folder, "out")
        np.pad(np.uint8(frames), [(0, 0)] * 3 + [(0, 1)]).tofile(source)
        launch(
            *("filesrc", f"location={source}", "!"),
            *("rawvideoparse", "format=rgbx", f"width={width}", f"height={height}", "!"),
            *("gpusegment", f"backend={backend}", f"model-file={model}", "render=none"),
            *(*properties, "!", *then.split(), "gpusegresults", f"masks={masks}", "!"),
            *("filesink", f"location={lines}"),
            environment={**os.environ, "GPUSEG_BACKEND": backend, **(variables or {})},
        )
        text = lines.read_bytes().decode()
    assert text.endswith("\n")
    return [json.loads(line) for line in text[:-1].split("\n")]


def decode(coco, found):
    return coco.decode(found["mask"]).astype(bool)


# ---- The forms of a mask ----


def awkward_masks():
    random = np.random.default_rng(1)
    y, x = np.indices((SIDE, SIDE))
    ring = np.maximum(abs(x - 30), abs(y - 33))
    first, last = (x == 0) & (y == 0), (x == SIDE - 1) & (y == SIDE - 1)
    return [
        *(x >= 0, first, last, ~first, ~last, first | last),
        *(x % 2 == 0, y % 2 == 0, (x + y) % 2 == 0, x == y, x != y, (y < 3) | (y > 60)),
        *(ring % 4 < 2, ring % 2 == 1, (x > 5) & (x < 60), (x % 3 != 1) | (y % 3 != 1)),
        *(random.random((SIDE, SIDE)) < share for share in (0.02, 0.3, 0.5, 0.6, 0.8, 0.98)),
    ]


def lines_of_masks(backend, masks, form):
    frames = [np.dstack([255 * mask] * 3) for mask in masks]
    return results(frames, backend, toy("level"), "activation=none", *EXACT, masks=form)


def test_rle_is_pycocotools(backend, coco):
    masks = awkward_masks()
    *lines, empty = lines_of_masks(backend, [*masks, np.zeros((SIDE, SIDE))], "rle")
    assert empty == {
        "frame": len(masks),
        "pts": pytest.approx(len(masks) / 25),
        "width": SIDE,
        "height": SIDE,
        "objects": [],
    }
    for mask, line in zip(masks, lines, strict=True):
        expected = coco.encode(np.asfortranarray(mask, np.uint8))
        (found,) = line["objects"]
        assert found["mask"] == {"size": [SIDE, SIDE], "counts": expected["counts"].decode()}
        assert found["area"] == coco.area(expected)
        assert found["box"] == list(coco.toBbox(expected))


def test_polygons_give_the_same_pixels(backend, coco):
    import cv2

    masks = awkward_masks()
    for mask, line in zip(masks, lines_of_masks(backend, masks, "polygons"), strict=True):
        polygons = line["objects"][0]["mask"]
        assert np.array_equal(coco.decode(coco.merge(coco.frPyObjects(polygons, SIDE, SIDE))), mask)
        assert len(polygons) == cv2.connectedComponents(np.uint8(mask), connectivity=4)[0] - 1


def test_long_runs(coco):
    """Lengths and their differences take up to five characters."""
    frame = np.zeros((SIDE, SIDE, 3))
    frame[3:5, 1] = frame[:, 30:50] = frame[60, 63] = 255
    larger = "gpuresize ! video/x-raw,width=4001,height=3000 !"
    (line,) = results([frame], "cpu", toy("level"), "activation=none", then=larger)
    (found,) = line["objects"]
    again = coco.encode(coco.decode(found["mask"]))
    assert found["mask"] == {"size": [3000, 4001], "counts": again["counts"].decode()}
    assert found["area"] == coco.area(again) == pytest.approx(4001 * 3000 * 20 / SIDE, rel=0.01)


def test_no_masks():
    (line,) = lines_of_masks("cpu", [np.eye(SIDE)], "none")
    assert list(line["objects"][0]) == ["id", "class", "name", "score", "box", "area"]


# ---- Objects ----

WIDTH, HEIGHT, RATIO, PAD = 256, 192, 4, 8


def blocks():
    """Each quadrant has uneven cells of one colour. The last has only a speck, and so no mask."""
    random = np.random.default_rng(2)
    cells = np.zeros((12, 16, 3))
    cells[:6, :8, 0] = random.integers(0, 250, (6, 8))
    cells[:6, 8:, 1] = random.integers(0, 230, (6, 8))
    cells[6:, :8, 2] = random.integers(0, 210, (6, 8))
    frame = cells.repeat(16, 0).repeat(16, 1)
    frame[160:164, 200:204, 1] = 255
    return frame


def interpolate(grid, x, y):
    x, y = np.clip(x, 0, grid.shape[1] - 1), np.clip(y, 0, grid.shape[0] - 1)
    left, top = x.astype(int), y.astype(int)
    grid, u, v = np.pad(grid, (0, 1)), x - left, y - top
    above = grid[top, left] * (1 - u) + grid[top, left + 1] * u
    return above * (1 - v) + (grid[top + 1, left] * (1 - u) + grid[top + 1, left + 1] * u) * v


def pooled(picture, side, how):
    return how(picture.reshape(picture.shape[0] // side, side, -1, side, 3), axis=(1, 3))


def expected_objects(frame, x, y):
    """Class, score, box and logits, best first, at points that count from the frame's corner."""
    picture = np.pad(
        pooled(frame, RATIO, np.mean), [(PAD, PAD), (0, 0), (0, 0)], constant_values=114
    )
    peaks = pooled(picture / 255, Quadrants.SIZE // 2, np.max).reshape(4, 3)
    scores = 1 / (1 + np.exp(-Quadrants.SCORE_GAIN * peaks - Quadrants.SCORE_BIAS))
    means = pooled(picture / 255, Quadrants.CELL, np.mean)
    prototypes = Quadrants.MASK_GAIN * means + Quadrants.MASK_BIAS
    cell = RATIO * Quadrants.CELL
    for row in np.argsort(-scores.max(1)):
        box = (np.array(Quadrants.BOXES[row]) - [0, PAD] * 2) * RATIO
        box = np.clip(box, 0, [WIDTH, HEIGHT] * 2)
        logits = interpolate(
            prototypes @ scores[row], x / cell - 0.5, (y + RATIO * PAD) / cell - 0.5
        )
        depth = np.minimum.reduce([x - box[0], y - box[1], box[2] - x, box[3] - y])
        yield scores[row].argmax(), scores[row].max(), box, np.minimum(logits, depth / 4)


def warp(*numbers):
    """The element, and its matrix between points that count from the corner."""
    half = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]])
    text = ",".join(str(float(n)) for n in numbers)
    element = f"gpuwarp matrix-direction=output-to-input matrix=<{text}> !"
    return element, half @ np.reshape(numbers, (3, 3)) @ np.linalg.inv(half)


def resize(width, height, properties=""):
    caps = f"video/x-raw,width={width},height={height},pixel-aspect-ratio=1/1"
    return f"gpuresize {properties} ! {caps} !"


# The elements, their matrix from the output to the input, and the part of the input that they keep.
WHOLE = 0, 0, WIDTH, HEIGHT
MOVES = {
    "none": ("", np.eye(3), WHOLE),
    "enlarge": (resize(640, 480), np.diag([0.4, 0.4, 1]), WHOLE),
    "borders": (resize(128, 128), [[2, 0, 0], [0, 2, -32], [0, 0, 1]], WHOLE),
    "crop-and-borders": (
        resize(200, 100, "crop=<20,10,100,100>"),
        [[1, 0, -30], [0, 1, 10], [0, 0, 1]],
        (20, 10, 120, 110),
    ),
    "mirror": (*warp(-1, 0, WIDTH - 1, 0, 1, 0, 0, 0, 1), WHOLE),
    "rotate": (*warp(0.9, -0.4, 50.03, 0.4, 0.9, -40.03, 0, 0, 1), WHOLE),
    "horizon": (*warp(1, 0, 0, 0, 1, 0, 0.00101, -0.00803, 1), WHOLE),
    "out-and-back": (
        warp(1, 0, 140, 0, 1, 0, 0, 0, 1)[0] + " " + warp(1, 0, -140, 0, 1, 0, 0, 0, 1)[0],
        np.eye(3),
        (140, 0, WIDTH, HEIGHT),
    ),
}


@pytest.mark.parametrize("move", MOVES)
def test_objects(backend, coco, move):
    if move not in ("none", "borders") and environment.compiles_slowly(backend):
        pytest.skip("the other moves need a GPU or GPUSEG_TEST_THOROUGH")
    then, matrix, kept = MOVES[move]
    (line,) = results([blocks()], backend, toy("quadrants"), *EXACT, then=then)
    rows, columns = np.indices((line["height"], line["width"])) + 0.5
    x, y, w = np.tensordot(matrix, [columns, rows, np.ones_like(rows)], 1)
    x, y = x / w, y / w
    shown = (w > 0) & (x > kept[0]) & (y > kept[1]) & (x < kept[2]) & (y < kept[3])
    expected = [each for each in expected_objects(blocks(), x, y) if (each[3][shown] > 0).any()]
    assert 0 < len(expected) < 4

    for found, (class_id, score, box, logits) in zip(line["objects"], expected, strict=True):
        assert (found["id"], found["class"]) == (None, class_id)
        assert found["name"] == Quadrants.NAMES[class_id]
        assert found["score"] == pytest.approx(score, abs=0.003)
        mask = decode(coco, found)
        sure = (abs(logits) > 0.03) | ~shown
        assert np.array_equal(mask[sure], ((logits > 0) & shown)[sure])
        assert found["area"] == mask.sum()

        within = shown & (x >= box[0]) & (y >= box[1]) & (x < box[2]) & (y < box[3])
        around = [f(axis[within]) for f in (np.min, np.max) for axis in (columns, rows)]
        left, top, width, height = found["box"]
        edges = [left, top, left + width, top + height]
        assert edges == (pytest.approx(box, abs=0.1) if not then else pytest.approx(around, abs=2))


def test_ids_last(backend):
    lines = results([blocks()] * 3, backend, toy("quadrants"), "input-method=area", masks="none")
    ids = [{found["name"]: found["id"] for found in line["objects"]} for line in lines]
    assert ids[0] == ids[1] == ids[2] and len(set(ids[0].values()) - {None}) == 3


def test_trained_model(backend, coco, corpus):
    """As YOLO's own tools draw a photo's masks: enlarged, unpadded, enlarged and cropped."""
    import cv2
    import onnxruntime

    if environment.compiles_slowly(backend):
        pytest.skip("this model needs a GPU or GPUSEG_TEST_THOROUGH")
    model = corpus / "objects/models/yolo11n-seg-fp16.onnx"
    photo = cv2.imread(str(corpus / "objects/coco/000000252219.jpg"))[:424, :, ::-1]
    top = (640 - len(photo)) // 2
    square = np.pad(photo, [(top, top), (0, 0), (0, 0)], constant_values=114)
    tensor = np.float32(square / 255).transpose(2, 0, 1)[None]
    (table,), (prototypes,) = onnxruntime.InferenceSession(model).run(None, {"images": tensor})

    larger = cv2.resize(photo, None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
    (line,) = results([larger], backend, model, *EXACT, "min-score=0.5")
    assert [found["name"] for found in line["objects"]].count("person") == 3
    y, x = np.indices(larger.shape[:2]) + 0.5
    for found in line["objects"]:
        left, upper, width, height = found["box"]
        box = np.array([left + width / 2, upper + height / 2 + 2 * top, width, height]) / 2
        distances = abs(table[:4].T - box).max(1)
        row = table[:, np.argmax(table[4 + found["class"]] * (distances < 0.5))]
        assert found["score"] == pytest.approx(row[4 + found["class"]], abs=0.01)
        logits = cv2.resize(np.tensordot(row[-32:], prototypes, 1), (640, 640))[top:-top]
        expected = cv2.resize(logits, larger.shape[1::-1]) > 0
        expected &= (x >= left) & (x < left + width) & (y >= upper) & (y < upper + height)
        mask = decode(coco, found)
        assert (mask & expected).sum() > 0.98 * (mask | expected).sum()


# ---- Dense models ----


def stripes():
    """Red, green and blue side by side, on the toy's background. It is not the model's size."""
    frame = np.zeros((128, 192, 3))
    for colour in range(3):
        frame[32:96, 24 + 48 * colour : 72 + 48 * colour, colour] = 255
    return frame


@pytest.mark.parametrize("fit", ["stretch", "letterbox"])
def test_dense_classes(backend, coco, fit):
    found, inverted = (
        results([stripes()], backend, toy("colours"), *EXACT, f"fit={fit}", invert)[0]["objects"]
        for invert in ("invert=false", "invert=true")
    )
    assert [(each["id"], each["class"]) for each in found] == [(None, 1), (None, 2), (None, 3)]
    for colour, (plain, other) in enumerate(zip(found, inverted, strict=True)):
        assert plain["box"] == pytest.approx([24 + 48 * colour, 32, 48, 64], abs=2)
        assert 0.9 < plain["score"] <= 1
        assert other == {**plain, "score": pytest.approx(plain["score"], abs=0.001)}


def test_dense_classes_share_out_their_border(coco):
    """The frame's pixels lie exactly between the mask's."""
    half = "gpuwarp matrix=<1.0,0.0,0.5,0.0,1.0,0.0> !"
    (line,) = results([stripes()[::2, ::3]], "cpu", toy("colours"), *EXACT, then=half)
    owners = sum(np.uint8(decode(coco, found)) for found in line["objects"])
    assert owners.max() == 1 and owners[17:47, 9:55].min() == 1


def test_dense_foreground_is_the_chosen_classes():
    (line,) = results([stripes()], "cpu", toy("colours"), "classes=0,3", masks="none")
    assert [found["class"] for found in line["objects"]] == [0, 3]


@pytest.mark.parametrize("threshold", [0.25, 0.75])
def test_dense_edge_follows_the_threshold(threshold):
    ramp = np.broadcast_to((np.arange(640)[:, None] + 0.5) / 640 * 255, (64, 640, 3)).round()
    settings = "activation=none", f"threshold={threshold}", *EXACT
    (line,) = results([ramp], "cpu", toy("level"), *settings)
    assert line["objects"][0]["box"] == pytest.approx(
        [640 * threshold, 0, 640 * (1 - threshold), 64], abs=3
    )


def test_pixels_with_no_score_are_no_object():
    frame = np.zeros((SIDE, SIDE, 3))
    frame[:, :40, 0] = frame[:, 40:, 1] = 255
    for invert in ("invert=false", "invert=true"):
        (line,) = results([frame], "cpu", toy("nan"), invert, *EXACT)
        assert line["objects"][0]["box"] == [0, 0, 40, SIDE]


def test_two_models():
    second = f"gpusegment model-file={toy('quadrants')} render=none !"
    (line,) = results([blocks()], "cpu", toy("colours"), then=second, masks="none")
    outputs = [found["output"] for found in line["objects"]]
    assert outputs[:3] == ["mask"] * 3 and len(set(outputs)) == 2


# ---- The line ----


def test_names_stay_text_in_any_locale(tmp_path, missing):
    german = {"LC_ALL": "de_DE.UTF-8"}
    if subprocess.check_output(["locale", "decimal_point"], env={**os.environ, **german}) != b",\n":
        missing("locales", "the locale de_DE.UTF-8 is not installed")
    names = ["background", 'a "b" \\n {c}: 1', "%s%n", "größe 猫"]
    (tmp_path / "names.json").write_text(json.dumps(names))
    labels = f"labels-file={tmp_path / 'names.json'}"
    lines = results([stripes()] * 2, "cpu", toy("colours"), labels, variables=german)
    assert [found["name"] for found in lines[1]["objects"]] == names[1:]
    assert lines[1]["pts"] == 0.04


def test_late_lines_cost_no_frames(tmp_path):
    launch(
        *"videotestsrc num-buffers=20 ! video/x-raw,width=64,height=64,framerate=1000/1 !".split(),
        *("identity", "sleep-time=10000", "!"),
        *("gpusegment", "backend=cpu", "qos=true", f"model-file={toy('level')}", "!"),
        *("gpusegresults", "!", "filesink", "sync=true", "qos=true", f"location={tmp_path}/out"),
    )
    lines = map(json.loads, (tmp_path / "out").read_text().splitlines())
    assert [(line["frame"], line["pts"]) for line in lines] == [(i, i / 1000) for i in range(20)]


def test_no_meta():
    command = "gst-launch-1.0 videotestsrc is-live=true ! gpusegresults ! fakesink".split()
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode and "gpusegresults needs a gpusegment before it" in done.stderr
