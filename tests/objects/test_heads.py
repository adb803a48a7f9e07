"""Each kind of head, built small, must give back what was planted in it."""

import hashlib
import json
import re
import subprocess
from dataclasses import replace

import environment
import numpy as np
import onnx
import pytest
from found_objects import find, overlap
from PIL import Image
from toy_heads import NOTHING, Queries, Thing, Yolo, logit

pytest.importorskip("pycocotools", reason="pycocotools decodes the masks")

# The frames are 288x192, three times the input. Letterboxed ones are 60 rows shorter.
WIDE = np.zeros((132, 288, 3), np.uint8)
WHOLE = np.zeros((192, 288, 3), np.uint8)
THINGS = [Thing(1, 0.9, (8, 12, 40, 44), 28), Thing(0, 0.6, (48, 20, 88, 52), 72)]
ULTRALYTICS = {"author": "Ultralytics", "task": "segment", "stride": 32}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "m.onnx"


def inspect(model, *options, status=0):
    done = subprocess.run(["gpuseg", "inspect", model, *options], capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done.stderr if status else done.stdout


def check(found, things, frame=WIDE, has_masks=True):
    """The frame is in the middle of the input."""
    top = (64 - len(frame) / 3) / 2
    assert [each.class_id for each in found] == [thing.class_id for thing in things]
    for each, thing in zip(found, things, strict=True):
        box = (np.array(thing.box) - [0, top, 0, top]) * 3
        mask = np.zeros(frame.shape[:2], bool)
        left, upper, right, lower = np.round(box).astype(int)
        mask[upper:lower, left : thing.edge * 3 if has_masks else right] = True
        assert each.score == pytest.approx(thing.score, abs=2e-3)
        assert each.box == pytest.approx(box, abs=0.1)
        assert overlap(each.mask, mask) > 0.98


def names(count):
    return {i: f"thing {i}" for i in range(count)}


def within(classes):
    return [replace(thing, class_id=thing.class_id * (classes - 1)) for thing in THINGS]


# ---- YOLO ----

FORMS = {
    "raw": ("yolo", Yolo.raw),
    "raw in fractions": ("yolo", lambda y: y.raw(fractions=True)),
    "raw corners, fields last": ("yolo", lambda y: y.rows(corners=True)),
    "YOLOv5": ("yolo", Yolo.with_shapes),
    "end to end": ("yolo-end-to-end", Yolo.ranked),
    "end to end in fractions": ("yolo-end-to-end", lambda y: y.ranked(fractions=True)),
    "suppressed": ("yolo-end-to-end", lambda y: y.suppressed(0.25, 0.7, 20)),
}


# With one or two classes, raw rows are as long as ranked ones.
@pytest.mark.parametrize(("classes", "prototypes"), [(1, 2), (2, 4), (300, 16), (1, 0), (2, 0)])
@pytest.mark.parametrize("form", FORMS)
def test_yolo_without_metadata(path, form, classes, prototypes):
    decoder, build = FORMS[form]
    yolo = Yolo(within(classes), classes, prototypes)
    yolo.save(path, [yolo.prototypes(), build(yolo)] if prototypes else [build(yolo)])
    report = inspect(path)
    assert f"the decoder is {decoder}\n" in report
    assert f" has {classes} class" in report
    check(find(path, WIDE, "cpu"), within(classes), has_masks=prototypes > 0)


@pytest.mark.parametrize("form", ["raw", "YOLOv5", "end to end"])
def test_yolo_on_each_back_end(path, backend, form):
    if environment.compiles_slowly(backend) and form != "end to end":
        pytest.skip("one form is enough where kernels compile slowly")
    yolo = Yolo(THINGS)
    yolo.save(path, [FORMS[form][1](yolo), yolo.prototypes()], "N", **ULTRALYTICS, names=names(3))
    found = find(path, WIDE, backend, "precision=fp32")
    check(found, THINGS)
    assert [each.name for each in found] == ["thing 1", "thing 0"]


def test_fp16_keeps_boxes_and_indices(path, backend):
    """Halves are 2 apart past 2,048, as this box is, and 8 past 8,192, as its anchor is."""
    yolo = Yolo([], 5, 0, size=(4096, 128))
    distances = yolo.branch(4, 0.3, [])
    low = yolo.Sub(yolo.centres, yolo.part(distances, 1, 0, 2))
    high = yolo.Add(yolo.centres, yolo.part(distances, 1, 2, 4))
    yolo.boxes = lambda **_: yolo.Mul(yolo.Concat(low, high, axis=1), yolo.strides)
    logits = [np.full((5, *grid), NOTHING) for grid in yolo.grids]
    logits[2][3, 2, 101] = 2
    flat = [yolo.Reshape(yolo.layer(each), [0, 5, -1]) for each in logits]
    yolo.scores = lambda: yolo.Sigmoid(yolo.Concat(*flat, axis=2))
    yolo.save(path, [yolo.ranked(1000)])
    (found,) = find(path, np.zeros((128, 4096, 3), np.uint8), backend, "precision=half")
    assert found.class_id == 3
    assert found.box == pytest.approx(np.array([101.2, 2.2, 101.8, 2.8]) * 32, abs=0.05)


def test_fp16_keeps_class_ids(path, backend):
    if environment.compiles_slowly(backend):
        pytest.skip("kernels compile slowly here")
    yolo = Yolo(within(2052), 2052, 0)
    yolo.save(path, [yolo.Clip(yolo.ranked(), 0.0, 4000.0)])
    check(find(path, WIDE, backend, "precision=half"), within(2052), has_masks=False)


@pytest.mark.parametrize("form", ["raw", "raw corners, fields last"])
def test_300_anchors_are_not_ranked_rows(path, form):
    yolo = Yolo(THINGS, classes=2, prototypes=32, size=(240, 64), strides=(8, 16))
    yolo.save(path, [FORMS[form][1](yolo), yolo.prototypes()])
    assert "each of 300 candidates has a probability for each class" in inspect(path)


def test_prototypes_last_and_as_many_as_their_sides(path):
    yolo = Yolo(THINGS, prototypes=24, size=(96, 96))
    yolo.save(path, [yolo.raw(), yolo.Transpose(yolo.prototypes(), perm=[0, 2, 3, 1])])
    found = find(path, np.zeros((96, 96, 3), np.uint8), "cpu")
    assert [each.mask.sum() for each in found] == [20 * 32, 24 * 32]


def test_yolo_sees_0_to_1_on_grey(path):
    """The first anchor lies in the padding, and the third in the picture."""
    yolo = Yolo([replace(THINGS[0], score=0.5), replace(THINGS[0], score=1e-6), THINGS[1]], 3, 0)
    yolo.save(path, [yolo.Concat(yolo.boxes(), yolo.scores(gain=1), axis=1)])
    found = find(path, np.full_like(WIDE, (204, 0, 0)), "cpu")
    assert [logit(each.score) for each in found] == pytest.approx(
        [logit(0.6) + 0.8, 114 / 255], abs=5e-3
    )


# The second overlaps the first by 0.6, and the third is the first in another class.
RIVALS = [
    Thing(0, 0.9, (8, 12, 48, 44), 0),
    Thing(0, 0.8, (18, 12, 58, 44), 0),
    Thing(1, 0.4, (8, 20, 48, 44), 0),
    Thing(2, 0.2, (60, 12, 90, 44), 0),
]


@pytest.mark.parametrize(
    ("build", "survivors"),
    [
        (Yolo.raw, [0, 1, 2]),
        (Yolo.with_shapes, [0, 2]),
        (Yolo.ranked, [0, 1, 2]),
        (lambda y: y.suppressed(0.1, 0.5, 20), [0, 2, 3]),
        (lambda y: y.suppressed(0.1, 0.7, 20, by_class=False), [0, 1, 3]),
        (lambda y: y.suppressed(0.5, 0.5, 20), [0]),
        (lambda y: y.suppressed(0.1, 0.7, 2), [0, 1]),
    ],
)
def test_thresholds_are_the_family_s_or_the_graph_s(path, build, survivors):
    yolo = Yolo(RIVALS, prototypes=0)
    yolo.save(path, [build(yolo)])
    check(find(path, WIDE, "cpu"), [RIVALS[i] for i in survivors], has_masks=False)


def test_suppression_is_fed_by_the_table_and_not_by_a_wider_one(path):
    """Before 8.4, Ultralytics joins the undecoded boxes to the logits, and parts them again."""
    yolo = Yolo(THINGS, prototypes=0)
    wider = yolo.Concat(yolo.branch(64, 0.0, []), yolo.scores(), axis=1)
    yolo.scores = lambda: yolo.part(wider, 1, 64, 67)
    check(
        find(yolo.save(path, [yolo.suppressed(0.25, 0.7, 20)]), WIDE, "cpu"),
        THINGS,
        has_masks=False,
    )


def disguised(yolo, table):
    """The same table, after a last layer that hides how it was made."""
    return yolo.MatMul(table, np.eye(len(yolo.strides)))


def test_metadata_or_the_user_vouch_for_a_rewritten_graph(path):
    yolo = Yolo(THINGS)
    outputs = [disguised(yolo, yolo.raw()), yolo.prototypes()]
    assert "'out0' is 1x11x126, 'out1' is 1x4x16x24" in inspect(yolo.save(path, outputs), status=1)
    check(find(path, WIDE, "cpu", "decoder=yolo"), THINGS)
    check(find(yolo.save(path, outputs, **ULTRALYTICS, names=names(3)), WIDE, "cpu"), THINGS)
    assert "1x11x126" in inspect(yolo.save(path, outputs, **ULTRALYTICS, names=names(9)), status=1)


def test_metadata_tells_rewritten_ranked_rows(path):
    yolo = Yolo(THINGS, classes=2)
    outputs = [yolo.MatMul(yolo.ranked(), np.eye(10)), yolo.prototypes()]
    yolo.save(path, outputs, **ULTRALYTICS, names=names(2), end2end=True)
    check(find(path, WIDE, "cpu"), THINGS)


def key_points(yolo):
    points = yolo.Mul(yolo.Add(yolo.branch(2, 0.0, []), yolo.centres), yolo.strides)
    return [yolo.Concat(yolo.raw(), points, yolo.Sigmoid(yolo.branch(1, 0.0, [])), axis=1)]


def angle(yolo):
    return [yolo.Concat(yolo.raw(), yolo.branch(1, 0.0, []), axis=1)]


def yolox(yolo):
    centres = yolo.Add(yolo.branch(2, 0.0, []), yolo.centres - 0.5)
    boxes = yolo.Mul(yolo.Concat(centres, yolo.Exp(yolo.branch(2, 0.0, [])), axis=1), yolo.strides)
    return [yolo.Concat(boxes, yolo.scores(), yolo.scores(), axis=1)]


@pytest.mark.parametrize(
    ("build", "options", "shapes"),
    [
        (key_points, [], "1x8x126"),
        (key_points, ["--decoder", "yolo"], "no raw YOLO head.*1x8x126"),
        (angle, [], "1x6x126"),
        (angle, ["--decoder", "yolo-end-to-end"], "1x6x126"),
        (yolox, [], "1x6x126"),
        (lambda y: [y.boxes(), y.scores()], [], "1x4x126.*1x1x126"),
        (lambda y: [y.raw()], ["--decoder", "yolo-end-to-end"], "1x5x126"),
        (lambda y: [y.ranked()], ["--decoder", "yolo"], "1x20x6"),
        (lambda y: [y.raw()], ["--decoder", "queries"], "no head of queries.*1x5x126"),
        (lambda y: [y.raw()], ["--decoder", "dense"], "not a mask.*1x5x126"),
        (lambda y: [y.raw()], ["--decoder", "best"], "auto, dense, yolo, yolo-end-to-end, queries"),
        (lambda y: [y.raw()], ["--activation", "sigmoid"], "need none"),
        (lambda y: [y.raw(), y.NonZero(y.scores())], [], "'out0' is .*operator: NonZero"),
        (lambda y: [y.NonMaxSuppression(y.boxes(), y.scores())], [], "no decoder.*NonMaxSupp"),
    ],
)
def test_what_is_not_understood_gets_one_error(path, build, options, shapes):
    yolo = Yolo(within(1), classes=1, prototypes=0)
    message = inspect(yolo.save(path, build(yolo)), *options, status=1)
    assert len(message.splitlines()) == 1
    assert re.search(shapes, message), message


@pytest.mark.parametrize(("task", "reason"), [("pose", "key points"), ("obb", "rotated boxes")])
def test_other_tasks_are_named(path, task, reason):
    yolo = Yolo(THINGS)
    yolo.save(path, angle(yolo), **{**ULTRALYTICS, "task": task}, names=names(3))
    assert f"{reason}, which are not supported ('out0' is 1x12x126)" in inspect(path, status=1)


def test_maps_beside_a_detector_come_first(path):
    yolo = Yolo(THINGS, prototypes=0)
    yolo.save(path, [yolo.raw(), yolo.layer(np.zeros((2, 64, 96)))])
    assert "the decoder is dense" in inspect(path)
    assert "the decoder is yolo" in inspect(path, "--output-name", "out0")


# ---- Queries ----


def scores_of_masks(things):
    return [replace(thing, box=(*thing.box[:2], thing.edge, thing.box[3])) for thing in things]


@pytest.mark.parametrize("classes", [2, 4, 300])
@pytest.mark.parametrize("order", [[0, 1, 2], [2, 1, 0]])
def test_rf_detr(path, classes, order):
    q = Queries(within(classes))
    outputs = [q.scaled_boxes(), q.sigmoid_logits(classes), q.masks()]
    report = inspect(q.save(path, [outputs[i] for i in order], "N"))
    assert "mean 123.675,116.28,103.53 (from the DETR family)" in report
    assert "fit=stretch input-method=bilinear," in report
    check(find(path, WHOLE, "cpu"), within(classes), WHOLE)


def test_mask_former(path, backend):
    if environment.compiles_slowly(backend):
        pytest.skip("kernels compile slowly here")
    q = Queries(THINGS)
    assert "input-method=bilinear2" in inspect(q.save(path, [q.masks(), q.softmax_logits(3)]))
    check(find(path, WHOLE, backend, "precision=fp32"), scores_of_masks(THINGS), WHOLE)


def test_a_score_is_weighed_by_the_enlarged_mask(path):
    q = Queries(THINGS[:1])
    q.save(path, [q.masks(certainty=3), q.softmax_logits(3)])
    cells = np.pad(np.full((8, 5), 3, np.float32), 2, constant_values=-3)
    logits = np.array(Image.fromarray(cells).resize((9 * 4, 12 * 4), Image.BILINEAR))
    (found,) = find(path, WHOLE, "cpu")
    assert found.score == pytest.approx(
        0.9 * np.mean(1 / (1 + np.exp(-logits[logits > 0]))), abs=6e-3
    )


def test_detr(path):
    q = Queries(THINGS)
    assert " has 3 classes" in inspect(q.save(path, [q.softmax_logits(3), q.plain_boxes()]))
    check(find(path, WHOLE, "cpu"), THINGS, WHOLE, has_masks=False)


@pytest.mark.parametrize(
    ("boxes", "method"), [("plain", Image.BILINEAR), ("scaled", Image.NEAREST)]
)
def test_each_family_resamples_in_its_own_way(path, boxes, method):
    """Two taps, like one, find only every third column of a picture thrice as wide."""
    frame = np.zeros_like(WHOLE)
    frame[:, 1::3] = 255
    red = np.array(Image.fromarray(frame).resize((96, 64), method))[..., 0].mean()
    q = Queries([replace(THINGS[1], score=0.5)])
    seen = q.Reshape(q.GlobalAveragePool(q.part("image", 1, 0, 1)), [0, 1, 1])
    q.save(path, [q.Add(q.sigmoid_logits(2), seen), getattr(q, f"{boxes}_boxes")()])
    (found,) = find(path, frame, "cpu", "activation=sigmoid", "min-score=0.1")
    assert logit(found.score) == pytest.approx((red - 123.675) / 58.395, abs=0.02)


def test_activation_overrules_the_graph(path):
    q = Queries(THINGS)
    q.save(path, [q.sigmoid_logits(3), q.plain_boxes()])
    check(find(path, WHOLE, "cpu", "activation=sigmoid"), THINGS, WHOLE, has_masks=False)


def test_rt_detr_and_its_likes_differ_in_normalisation(path):
    q = Queries(THINGS)
    assert "nothing says how" in inspect(q.save(path, [q.sigmoid_logits(4), q.moved_boxes()]))
    check(find(path, WHOLE, "cpu", "std=<255>"), THINGS, WHOLE, has_masks=False)


@pytest.mark.parametrize("metadata", [{}, {**ULTRALYTICS, "task": "detect", "names": names(2)}])
def test_rt_detr_in_one_table(path, metadata):
    q = Queries(THINGS)
    q.save(path, [q.Concat(q.moved_boxes(), q.Sigmoid(q.sigmoid_logits(2)), axis=2)], **metadata)
    check(find(path, WHOLE, "cpu"), THINGS, WHOLE, has_masks=False)


def test_rf_detr_s_metadata(path):
    keys = {"class_id_to_name": {"1": "cat", "3": "dog"}, "num_select": 1, "resize_antialias": True}
    q = Queries(THINGS)
    q.save(path, [q.scaled_boxes(), q.sigmoid_logits(5)], rfdetr_inference=json.dumps(keys))
    report = inspect(path)
    assert "): 0, cat, 2, dog, 4\n" in report
    assert "input-method=bilinear2" in report
    assert [each.name for each in find(path, WHOLE, "cpu")] == ["cat"]


def test_rf_detr_s_metadata_beside_the_file(path):
    q = Queries(THINGS)
    q.save(path, [q.scaled_boxes(), q.sigmoid_logits(3)])
    keys = {"class_id_to_name": {"0": "cat", "1": "dog"}}
    for content, said in [(path.read_bytes(), "): cat, dog, 2\n"), (b"", "describes another file")]:
        envelope = {"artifact_sha256": hashlib.sha256(content).hexdigest(), "metadata": keys}
        path.with_suffix(".onnx.rfdetr.json").write_text(json.dumps(envelope, indent=2))
        assert said in inspect(path)


def test_pixel_mask_is_all_ones(path):
    q = Queries(THINGS)
    gate = q.Cast(q.ReduceMin("pixel_mask"), to=onnx.TensorProto.FLOAT)
    model = onnx.load(q.save(path, [q.Mul(q.sigmoid_logits(3), gate), q.scaled_boxes()]))
    port = onnx.helper.make_tensor_value_info("pixel_mask", onnx.TensorProto.INT64, list("NHW"))
    model.graph.input.append(port)
    onnx.save(model, path)
    assert "'pixel_mask' is 1x64x96: the constant 1" in inspect(path)
    check(find(path, WHOLE, "cpu"), THINGS, WHOLE, has_masks=False)


def test_further_outputs_need_output_name(path):
    q = Queries(THINGS)
    q.save(path, [q.sigmoid_logits(8), q.softmax_logits(3), q.masks()])
    assert "'out0' is 1x6x8, 'out1' is 1x6x4" in inspect(path, status=1)
    assert " has 3 classes" in inspect(path, "--output-name", "out1,out2")


# ---- Names, and gpuseg inspect ----


@pytest.mark.parametrize(
    "text",
    [
        "a\nb\nc\n",
        "1 a\n2 b\n3 c\n",
        '{"categories": [{"id": 1, "name": "a"}, {"id": 7, "name": "b"}, {"id": 90, "name": "c"}]}',
    ],
)
def test_labels_file(path, tmp_path, text):
    yolo = Yolo(THINGS)
    yolo.save(path, [yolo.raw(), yolo.prototypes()], **ULTRALYTICS, names=names(3))
    (tmp_path / "names").write_text(text)
    assert "(from labels-file): a, b, c\n" in inspect(path, "--labels-file", tmp_path / "names")
    (tmp_path / "names").write_text("a\nb\n")
    assert "names 2 classes, but" in inspect(path, "--labels-file", tmp_path / "names", status=1)


@pytest.mark.parametrize("classes", [1, 300])
def test_modelinfo_keeps_the_decoder_and_the_names(path, tmp_path, classes):
    yolo = Yolo(within(classes), classes)
    yolo.save(path, [yolo.prototypes(), disguised(yolo, yolo.raw())])
    (tmp_path / "names").write_text("\n".join(names(classes).values()))
    if classes > 126:
        yolo.save(path, [yolo.prototypes(), yolo.raw()])
    inspect(path, "--decoder", "yolo", "--labels-file", tmp_path / "names", "--write-modelinfo")
    found = find(path, WIDE, "cpu")
    check(found, within(classes))
    assert found[0].name == f"thing {classes - 1}"


def test_try_draws_objects(path, tmp_path):
    q = Queries(THINGS)
    q.save(path, [q.sigmoid_logits(3), q.moved_boxes()])
    Image.fromarray(WHOLE).save(tmp_path / "photo.png")
    inspect(path, "--try", tmp_path / "photo.png", tmp_path / "sheet.png")
    sheet = np.array(Image.open(tmp_path / "sheet.png").convert("RGB"), int)
    assert (np.ptp(sheet, axis=2) > 60).mean() > 0.1
