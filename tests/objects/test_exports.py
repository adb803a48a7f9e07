"""Models that their own tools exported, with seeded weights, against those tools' own answers.

They come from the folder GPUSEG_TEST_EXPORTS, which exports.py fills.
"""

import os
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from found_objects import Found, find, overlap
from PIL import Image

pytest.importorskip("pycocotools", reason="pycocotools decodes the masks")

FOLDER = os.environ.get("GPUSEG_TEST_EXPORTS")
EXPORTS = sorted(path.parent for path in Path(FOLDER).glob("*/answer.npz")) if FOLDER else []
pytestmark = pytest.mark.skipif(not FOLDER, reason="needs GPUSEG_TEST_EXPORTS; see exports.py")

# Nothing but their files says how these are normalised.
NORMALISATION = {
    "rt-detr": ["std=<255>"],
    "conditional-detr": ["mean=<123.675,116.28,103.53>", "std=<58.395,57.12,57.375>"],
}
SMALL_AREA = 2000  # pixels


def box_overlap(a, b):
    common = np.prod(np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0))
    return common / max(np.prod(a[2:] - a[:2]) + np.prod(b[2:] - b[:2]) - common, 1e-9)


def has_box(each):
    return each.box is not None and min(each.box[2:] - each.box[:2]) > 4


def likeness(ours, theirs):
    """A sliver's overlap says little, so a few pixels of difference count as little."""
    if ours.class_id != theirs.class_id:
        return 0
    parts = [box_overlap(ours.box, theirs.box)] if has_box(theirs) else []
    if theirs.mask is not None:
        near_miss = 1 - (ours.mask ^ theirs.mask).sum() / SMALL_AREA
        parts.append(max(overlap(ours.mask, theirs.mask), near_miss))
    return min(parts, default=0)


def read_answer(folder, limits):
    answer = dict(np.load(folder / "answer.npz"))
    nothing = [None] * len(answer["scores"])
    boxes = np.clip(answer["boxes"], 0, limits) if "boxes" in answer else nothing
    columns = answer["classes"], nothing, answer["scores"], boxes, answer.get("masks", nothing)
    return [Found(*row) for row in zip(*columns, strict=True)]


def is_visible(each):
    return has_box(each) if each.mask is None else each.mask.sum() > 20


def compare(model, folder, backend, *properties):
    # A mask's mean probability is taken at half the input's size.
    slack = 0.02 if "former" in folder.name else 0.002
    photo = np.array(Image.open(folder / "photo.png"))
    theirs = read_answer(folder, [photo.shape[1], photo.shape[0]] * 2)
    ours = find(model, photo, backend, "max-objects=300", *properties)
    table = np.array(
        [[likeness(a, b) * (abs(a.score - b.score) < slack) for a in ours] for b in theirs]
    )
    # An object at the threshold may be on either side of it.
    sure = min(each.score for each in theirs) + slack
    best = [
        table.max(axis)[[each.score > sure and is_visible(each) for each in side]]
        for axis, side in enumerate([ours, theirs])
    ]
    print(f"{folder.name}: {len(ours)} for {len(theirs)}, overlaps {np.sort(best[1]).round(2)}")
    assert len(best[1]) >= 3
    assert len(ours) <= len(theirs) + 2
    # Among many, one may overlap its rival by the threshold of suppression, to a rounding error.
    overlaps = np.sort(np.concatenate(best))
    return overlaps[len(overlaps) // 100 :]


@pytest.mark.parametrize("folder", EXPORTS, ids=lambda folder: folder.name)
def test_agrees_with_its_own_tool(folder, backend):
    overlaps = compare(next(folder.glob("model.*")), folder, backend, "precision=fp32")
    assert overlaps.min() > 0.85
    assert np.median(overlaps) > 0.95


@pytest.mark.parametrize("folder", EXPORTS, ids=lambda folder: folder.name)
def test_needs_no_metadata_and_no_order(folder, tmp_path):
    source = next(folder.glob("model.*"))
    bare = tmp_path / source.name
    properties = NORMALISATION.get(folder.name, [])
    if source.suffix == ".tflite":
        shutil.copy(source, bare)
        if zipfile.is_zipfile(source):
            with zipfile.ZipFile(source) as packed:
                os.truncate(bare, packed.infolist()[0].header_offset)
    else:
        onnx = pytest.importorskip("onnx")
        model = onnx.load(source)
        outputs = list(model.graph.output)
        del model.metadata_props[:], model.graph.output[:]
        model.graph.output.extend(reversed(outputs))
        onnx.save(model, bare)
        if model.graph.input[0].type.tensor_type.shape.dim[3].dim_param:
            properties = ["model-width=320"]
    assert compare(bare, folder, "cpu", *properties).min() > 0.85
