"""SAM 2 beside transformers, whose masks sam_reference.py has stored."""

import os

import environment
import numpy as np
import pytest
from prompting import play
from sam_cases import CASES, EXPECTED, WALKING, Case, load_masks, overlaps

THOROUGH = bool(os.environ.get("GPUSEG_TEST_THOROUGH"))


def follow(name, model, properties):
    case = CASES[name]
    played = play(
        case.read(environment.CORPUS),
        f'model-file={model} model-width={case.size} prompts="{case.prompts()}" {properties}',
    )
    assert not played.errors + played.warnings
    return played, played.masks(len(case.objects)), load_masks(EXPECTED / f"{name}.npz")


@pytest.mark.parametrize("precision", ["half", "fp32"])
def test_seeded_model(backend, precision, toy, corpus):
    if precision == "fp32" and environment.compiles_slowly(backend):
        pytest.skip("slow to compile; set GPUSEG_TEST_THOROUGH")
    played, ours, theirs = follow("toy", toy, f"backend={backend} precision={precision}")
    # Its masks cover most of the frame, so what they leave out is the finer test.
    assert overlaps(~ours, ~theirs).min() > 0.95
    assert overlaps(~ours, ~theirs).mean() > 0.98
    assert (played.frames[4:, 1:] == played.frames[-1, 1:]).all()


@pytest.mark.parametrize("precision", ["half", "fp32"])
@pytest.mark.parametrize("name", [name for name, case in CASES.items() if not case.is_toy])
def test_published_model(backend, name, precision, request, corpus):
    is_short = (name, backend, precision) == ("shop-384", "cpu", "fp32")
    if not (is_short or environment.is_gpu(backend) or (THOROUGH and backend == "cpu")):
        pytest.skip("it takes minutes without a GPU")
    tiny = request.getfixturevalue("tiny")
    played, ours, theirs = follow(name, tiny, f"backend={backend} precision={precision}")
    print(f"mean IoU {overlaps(ours, theirs).mean():.4f}")
    assert overlaps(ours, theirs).mean() >= (0.97 if precision == "fp32" else 0.95)
    assert played.ids() == [(np.flatnonzero(row) + 1).tolist() for row in theirs.any((2, 3))]
    for line, masks in zip(played.results, ours, strict=True):
        for each in line["objects"]:
            rows, columns = np.nonzero(masks[each["id"] - 1])
            box = [columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1]
            assert (each["class"], each["name"]) == (0, "object")
            assert each["box"] == pytest.approx(box, abs=4)


def test_a_right_click_takes_an_area_away_for_good(tiny, corpus):
    frames = Case(WALKING, [120, 130, 140, 150, 160], [], 0).read(corpus)
    properties = f"model-file={tiny} model-width=256 backend=cpu interactive=true"
    masks = play(frames, f"{properties} prompts=box=375,10,150,385", ["2 click 3 455 60"]).masks(1)
    hair, cardigan = masks[:, 0, 60, 455], masks[:, 0, 181, 453]
    assert hair.tolist() == [True, True, False, False, False]
    assert cardigan.all()


def test_a_hidden_object_is_held_under_invert(tiny, corpus, tmp_path):
    frames = Case(WALKING, [120, 10, 11, 12, 120], [], 0).read(corpus)
    played = play(
        frames,
        f"model-file={tiny} model-width=256 backend=cpu prompts=box=375,10,150,385 "
        "invert=true hold=2 render=mask smoothing=0",
        after=f"tee name=t ! queue ! filesink location={tmp_path}/matte "
        "t. ! queue ! gpusegresults ! fakesink name=sink",
    )
    matte = np.fromfile(tmp_path / "matte", np.uint8).reshape(frames.shape[:3])
    assert played.ids() == [[1], [], [], [], [1]]
    assert matte[:, 181, 453].tolist() == [0, 0, 0, 255, 0]
