"""Prompts, signals and clicks, on the seeded model. Two ways of saying one thing give one mask."""

import os

import environment
import numpy as np
import pytest
from prompting import RESULTS, play
from sam_cases import overlaps

MAN, WOMAN = "point=295,140", "box=345,85,73,184"


@pytest.fixture(scope="module")
def follow(toy, frames):
    def call(prompts, *actions, more="", frames=frames, **options):
        properties = f'model-file={toy} backend=cpu prompts="{prompts}" {more}'
        return play(frames, properties, actions, **options)

    return call


def objects(played):
    assert not played.errors
    return [line["objects"] for line in played.results]


def is_like(ours, theirs):
    return overlaps(~ours, ~theirs).min() > 0.95


@pytest.mark.parametrize(
    "prompts, actions",
    [
        (f"{MAN} time=0.2", ["2 add-point 1 295 140 1"]),
        (f"{MAN} time=0.249", ["2 add-point 1 295 140 1"]),
        (f"{MAN} time=0.151", ["2 add-point 1 295 140 1"]),
        (f";;{WOMAN} time=0.3;", ["3 add-box 3 345 85 73 184"]),
        (f"not=9,9 {MAN}", ["0 add-point 1 9 9 0", "0 add-point 1 295 140 1"]),
        (f"not=9,9 time=0.4 {MAN}", ["0 add-point 1 295 140 1", "4 add-point 1 9 9 0"]),
        (f"{MAN} time=0 point=9,9 time=0.4", [f"0 set prompts {MAN}", "4 add-point 1 9 9 1"]),
        (
            f"{WOMAN} time=0 not=9,9 {MAN} time=0.4",
            [f"0 set prompts {WOMAN}", "4 add-point 1 9 9 0", "4 add-point 1 295 140 1"],
        ),
        (f"{MAN} time=0 {WOMAN} time=0.4", [f"0 set prompts {MAN}", "4 add-box 1 345 85 73 184"]),
        (f"{MAN};{WOMAN} time=0.3", [f"0 set prompts {MAN}", f"3 set prompts {MAN};{WOMAN}"]),
        (f"{MAN};{WOMAN}", ["0 set prompts \ufeffPoint = 295, 140.0\u00a0;\r\n box=345,85,73,184"]),
    ],
)
def test_signals_and_changes_are_as_the_property(follow, prompts, actions):
    acted = follow("", *actions)
    assert objects(acted) == objects(follow(prompts))
    assert objects(acted)[-1] and not acted.warnings


def test_a_click_is_for_the_frame_on_show(follow):
    clicked = follow("", "3 click 1 295 140", more="interactive=true")
    assert objects(clicked) == [[], [], [], *objects(follow(f"{MAN} time=0.2"))[3:]]
    assert objects(clicked)[3] != objects(follow(f"{MAN} time=0.3"))[3]


def test_a_sink_behind_a_queue_shows_an_older_frame(follow, frames):
    clicked = follow("", "6 rendered 0.1", "6 click 1 295 140", more="interactive=true")
    others = frames.copy()
    others[[0, 2, 3, 4, 5]] = 0
    again = follow(
        "", "6 rendered 0.1", "6 click 1 295 140", more="interactive=true", frames=others
    )
    assert clicked.ids() == [[]] * 6 + [[1]] * 3
    assert objects(again) == objects(clicked)


def test_clicks_come_back_through_geometry(follow):
    after = f"gpuwarp rotation=180 ! gpuresize ! video/x-raw,width=240,height=135 ! {RESULTS}"
    clicked = follow("", "3 click 1 92.5 65", more="interactive=true", after=after)
    assert objects(clicked)[3:] == objects(follow(f"{MAN} time=0.2", after=after))[3:]


def test_buttons_and_ids(follow):
    played = follow(
        f"{MAN} time=0.8",
        *("1 click 3 9 9", "2 click 1 20 20", "3 click 1 50 50", "3 click 4 50 50"),
        *("4 remove-object 3", "5 click 1 50 50", "6 click 3 9 9"),
        *("7 key Shift_L", "7 click 1 60 60"),
        more="interactive=true",
    )
    assert played.ids() == [[], [], [2], [2, 3], [2], [2, 4], [2, 4], [2, 4], [1, 2, 4]]
    assert len(played.warnings) == 1 and "none yet" in played.warnings[0]
    assert follow("", "1 click 1 20 20").ids() == [[]] * 9


def test_objects_do_not_touch_one_another(follow):
    alone = objects(follow(MAN))
    company = follow(f"{MAN};{WOMAN}", "3 remove-object 2", "5 add-point 7 9 9 1")
    assert [line[:1] for line in objects(company)] == alone
    assert objects(follow(f"{MAN};{WOMAN}", more="objects=1")) == alone
    assert objects(company)[5][1] == objects(follow("", "5 add-point 7 9 9 1"))[5][0]


def test_sixteen_objects_allocate_nothing_and_one_more_is_refused(follow):
    played = follow(MAN, *(f"4 add-point {n} {n}0 100 1" for n in range(2, 18)), more="render=blur")
    assert played.ids()[-1] == list(range(1, 17))
    assert played.warnings == [
        "object 17: it is past the limit of 16 objects; the prompt is ignored"
    ]
    assert (played.frames[3:, 1:] == played.frames[3, 1:]).all()


def test_clicks_keep_to_cuda_s_rules_and_allocate_nothing(driver, toy, frames):
    if driver.backend != "cuda" and not environment.is_gpu(driver.backend):
        pytest.skip("the accuracy test covers this back end")
    if driver.name == "stand-in" and not os.environ.get("GPUSEG_TEST_THOROUGH"):
        pytest.skip("slow to compile; set GPUSEG_TEST_THOROUGH")
    played = play(
        frames,
        f"model-file={toy} backend={driver.backend} interactive=true render=blur",
        ["5 click 1 295 140", "6 click 3 9 9", "7 remove-object 1"],
        variables=driver.variables,
    )
    assert not played.errors + played.warnings
    assert (played.frames[4:, 1:] == played.frames[4, 1:]).all()


def test_many_corrections_fit_in_the_memory(follow):
    prompts = " ".join(f"point={20 * n},140 time=0.{n}" for n in range(8))
    assert follow(prompts).ids() == [[1]] * 9


def test_a_seek_keeps_prompts_and_forgets_recent_frames(follow, frames):
    others = frames.copy()
    others[1:4] = 255 - others[1:4]
    sought = [follow(MAN, "4 seek 0.6", frames=each) for each in (frames, others)]
    assert sought[0].ids() == [[1]] * 7
    assert objects(sought[0])[4:] == objects(sought[1])[4:]
    assert objects(follow(MAN))[6] != objects(follow(MAN, frames=others))[6]


def test_a_prompt_that_a_seek_passes_over_waits(follow):
    played = follow(f"{MAN} time=0.3", "1 seek 0.7", "3 seek 0.2")
    assert [line["pts"] for line in played.results[:4]] == [0, 0.7, 0.2, 0.3]
    assert played.ids() == [[], [], []] + [[1]] * 6


def test_a_prompt_that_no_frame_meets_gets_a_warning(follow):
    assert not follow(f"{MAN} time=0.8").warnings
    (late,) = follow(f"{MAN};{WOMAN} time=120").warnings
    assert "object 2: no frame came at time=120" in late
    (skipped,) = follow(f"{MAN} time=0.3", "1 seek 0.7").warnings
    assert "object 1: no frame came at time=0.3" in skipped


@pytest.mark.parametrize("change", ["render blur", "interactive true", "max-objects 5"])
def test_objects_outlast_other_settings(follow, change):
    assert objects(follow(MAN, f"4 set {change}")) == objects(follow(MAN))


def test_dropping_an_object_from_the_property_removes_it(follow):
    played = follow(f"{MAN};{WOMAN}", f"4 set prompts ;{WOMAN}")
    assert played.ids() == [[1, 2]] * 4 + [[2]] * 5


def test_a_prompt_ends_an_interval(follow):
    masks = follow(f"{MAN};{WOMAN} time=0.2", more="interval=9").masks(2)
    assert masks[2, 1].any()
    assert (masks[0, 0] != masks[2, 0]).any()


def test_a_region_is_as_a_crop(follow, frames):
    whole = follow(MAN, more='roi="<200,40,240,200>"').masks(1)
    assert is_like(
        whole[..., 40:240, 200:440],
        follow("point=95,100", frames=frames[:, 40:240, 200:440]).masks(1),
    )
    whole[..., 40:240, 200:440] = False
    assert not whole.any()


def test_a_turned_video_is_seen_upright(follow, frames):
    tag = 'taginject tags="image-orientation=rotate-90" !'
    turned = follow(
        "point=140,185;box=85,62,184,73", frames=np.rot90(frames, 1, (1, 2)), before=tag
    )
    assert is_like(np.rot90(turned.masks(2), -1, (2, 3)), follow(f"{MAN};{WOMAN}").masks(2))


def test_the_matte_is_empty_until_a_prompt_and_then_the_mask(follow, frames, tmp_path):
    after = f"tee name=t ! queue ! filesink location={tmp_path}/matte t. ! queue ! {RESULTS}"
    played = follow(
        f"{MAN} time=0.3",
        more="render=mask refine=false",
        frames=frames[:4, :48, :64].repeat(5, 1).repeat(5, 2),
        after=after,
    )
    matte = np.fromfile(tmp_path / "matte", np.uint8).reshape(4, 240, 320)
    assert not matte[:3].any()
    assert overlaps(matte[3:] > 127, played.masks(1)[3]) > 0.9


BAD = [
    ("point=480,10", "object 1: the point at 480,10 is outside the 480x270"),
    (f"{MAN};{MAN} not=-1,5 time=9", "object 2: the point at -1,5 is outside"),
    ("box=500,0,10,10", "the box at 500,0 is outside"),
    ("box=5,5,0,10", "a box needs a width"),
    ("point=1", "'point=1' is not point=X,Y"),
    ("point=1,2,3", "'point=1,2,3' is not"),
    ("point=nan,2", "'point=nan,2' is not"),
    ("spot=\x1b[2J", "'spot=\\x1b[2J' is not"),
    ("time=4 point=1,2", "comes after the points"),
    ("not=1,2", "needs a point or a box"),
    (f"{WOMAN} {WOMAN}", "two boxes"),
    (f"{MAN} " * 17, "limit of 16 points"),
    (f"{MAN};" * 17, "object 17: it is past the limit of 16 objects"),
]


@pytest.mark.parametrize("prompts, cause", BAD, ids=range(len(BAD)))
def test_bad_prompts(follow, frames, prompts, cause):
    refused = follow(prompts, frames=frames[:1])
    assert cause in refused.errors[0] and not refused.results
    warned = follow(MAN, f"1 set prompts {prompts}", frames=frames[:3])
    assert len(warned.warnings) == 1 and cause in warned.warnings[0]
    assert warned.ids() == [[1]] * 3


@pytest.mark.parametrize(
    "action, cause",
    [
        ("add-point 1 480 10 1", "outside"),
        ("add-point 2 nan 10 1", "outside"),
        ("add-point 2 10 10 0", "needs a point"),
        ("add-point 0 10 10 1", "ids are from 1"),
        ("add-box 2 10 10 -5 5", "needs a width"),
        ("add-box 2 10 10 5 5", "past max-objects=1"),
        ("remove-object 2", "none to remove"),
    ],
)
def test_bad_signals(follow, action, cause):
    played = follow(MAN, f"2 {action}", more="max-objects=1")
    assert len(played.warnings) == 1 and cause in played.warnings[0]
    assert objects(played) == objects(follow(MAN))


def test_other_models_take_no_prompts(frames, build):
    model = f"model-file={build}/tests/gst/toy-red.onnx backend=cpu"
    assert "prompts is for SAM 2" in play(frames, f"{model} prompts={MAN}").errors[0]
    assert "interactive is for SAM 2" in play(frames, f"{model} interactive=true").errors[0]
    assert "safetensors" in play(frames, f"{model} decoder=prompted").errors[0]
    played = play(frames, model, ["1 add-point 1 9 9 1", f"2 set prompts {MAN}"])
    assert ["for SAM 2" in text for text in played.warnings] == [True, True]
    assert len(played.results) == len(frames)
