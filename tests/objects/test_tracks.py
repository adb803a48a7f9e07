"""Suppression, tracks and hiding, on detections that the tests dictate."""

import subprocess
from importlib.resources import files

import numpy as np
import pytest
from dictation import Box, dictate
from scipy.optimize import linear_sum_assignment


@pytest.fixture
def run(backend, tmp_path):
    return lambda frames, *words, **more: dictate(frames, backend, tmp_path, *words, **more)


def ious(a, b, extra=0):
    a, b = np.float64(a).reshape(len(a), -1)[:, None, :4], np.float64(b)[None, :, :4]
    ends = np.minimum(a[..., :2] + a[..., 2:], b[..., :2] + b[..., 2:]) + extra
    common = np.clip(ends - np.maximum(a[..., :2], b[..., :2]), 0, None).prod(-1)
    return common / ((a[..., 2:] + extra).prod(-1) + (b[..., 2:] + extra).prod(-1) - common)


def crowd(random, count, spread, n_classes=1):
    """Boxes on whole pixels, with scores that all differ."""
    scores = 0.5 + 0.5 * random.permutation(count) / count
    return [
        Box(*random.integers(20, 20 + spread, 2), *random.integers(50, 70, 2), score, class_id)
        for score, class_id in zip(scores, random.integers(0, n_classes, count), strict=True)
    ]


def covered(matte, box):
    return matte[box.y + 1 : box.y + box.height - 1, box.x + 1 : box.x + box.width - 1]


def test_suppression_is_greedy(run):
    random = np.random.default_rng(1)
    frames = [crowd(random, count, 150, 2) for count in (600, 1, 0, 77, 600)]
    outcome = run(frames, "track=false", "nms-iou=0.45", "max-objects=600")

    for boxes, objects in zip(frames, outcome.objects, strict=True):
        kept = []
        for box in sorted(boxes, key=lambda box: -box.score):
            rivals = [other for other in kept if other.class_id == box.class_id]
            if not rivals or ious([box], rivals).max() <= 0.45:
                kept.append(box)
        assert [each["class"] for each in objects] == [box.class_id for box in kept]
        assert np.allclose([each["box"] for each in objects], [b[:4] for b in kept], atol=0.02)
    assert {id for frame in outcome.ids for id in frame} == {None}


@pytest.mark.parametrize("seed", range(3))
def test_matching_costs_least(run, seed):
    """Tracks that have not moved yet expect their first boxes."""
    random = np.random.default_rng(seed)
    first, second = crowd(random, 70, 330), crowd(random, 60, 330)
    outcome = run([first, second], "nms-iou=1")

    first, second = (sorted(boxes, key=lambda box: -box.score) for boxes in (first, second))
    gains = np.clip(0.8 - (1 - ious(first, second, 1) * [box.score for box in second]), 0, None)
    assert outcome.ids[0] == list(range(1, 71))
    ours = sum(gains[id - 1, column] for column, id in enumerate(outcome.ids[1]) if id)
    assert ours == pytest.approx(gains[linear_sum_assignment(gains, maximize=True)].sum(), abs=1e-3)
    assert ours < gains.max(axis=1).sum() - 0.5, "the scene has too few conflicts to test anything"


# The MOTA and IDF1 of the original ByteTrack on the same detections.
BYTETRACK = {"TUD-Campus": (59.6, 67.9), "TUD-Stadtmitte": (69.9, 71.0)}


def read_detections(corpus, name):
    found = np.loadtxt(corpus / f"objects/tracks/{name}.det.txt", delimiter=",")
    return found[np.lexsort((-found[:, 6], found[:, 0]))]


def judge(name, tracked):
    """MOTA and IDF1 of rows of frame, id and box."""
    motmetrics = pytest.importorskip("motmetrics")
    truth = np.loadtxt(str(files(motmetrics) / f"data/{name}/gt.txt"), delimiter=",")
    events = motmetrics.MOTAccumulator(auto_id=True)
    for frame in np.unique(truth[:, 0]):
        people, ours = truth[truth[:, 0] == frame], tracked[tracked[:, 0] == frame]
        overlaps = ious(people[:, 2:6], ours[:, 2:6])
        events.update(people[:, 1], ours[:, 1], np.where(overlaps >= 0.5, 1 - overlaps, np.nan))
    scores = 100 * motmetrics.metrics.create().compute(events, metrics=["mota", "idf1"]).iloc[0]
    print(f"{name}: MOTA {scores.mota:.1f}, IDF1 {scores.idf1:.1f}")
    return scores.mota, scores.idf1


@pytest.mark.parametrize("name", BYTETRACK)
def test_as_good_as_bytetrack(backend, build, corpus, name):
    lines = "".join(",".join(map(str, row)) + "\n" for row in read_detections(corpus, name))
    command = [build / "tests/tool-follow", backend]
    done = subprocess.run(command, input=lines, capture_output=True, text=True, check=True)
    mota, idf1 = judge(name, np.loadtxt(done.stdout.splitlines(), delimiter=","))
    assert mota >= BYTETRACK[name][0] - 1 and idf1 >= BYTETRACK[name][1] - 1


@pytest.mark.parametrize("name", BYTETRACK)
def test_people_through_the_element(run, corpus, name):
    """The element starts tracks at min-score, and reports the detections' own boxes."""
    found = read_detections(corpus, name)
    numbers = range(1, int(found[-1, 0]) + 1)
    frames = [[Box(*row[2:7]) for row in found[found[:, 0] == number]] for number in numbers]
    outcome = run(frames, "min-score=0.5", "nms-iou=1")
    rows = [
        [number, each["id"], *each["box"]]
        for number, objects in zip(numbers, outcome.objects, strict=True)
        for each in objects
        if each["id"]
    ]
    mota, idf1 = judge(name, np.array(rows))
    assert mota >= BYTETRACK[name][0] - 1 and idf1 >= BYTETRACK[name][1] - 2.5


def test_life_of_a_track(run):
    def walker(frame, score=0.9):
        return Box(100 + 4 * frame, 100, 40, 100, score)

    late, faint = Box(400, 300, 50, 50, 0.3), Box(500, 50, 50, 50, 0.2)
    frames = [[walker(0)], [walker(1), late], [walker(2), late, faint], [walker(3, 0.15), late]]
    frames += [[walker(4, 0.05)], [], [walker(6)], *[[]] * 33, [late], [late]]
    outcome = run(frames)

    # An id comes with the second sighting. A weak detection continues a track, and starts none.
    assert outcome.ids[:7] == [[1], [1, None], [1, 2], [2, 1], [], [], [1]]
    assert outcome.ids[-2:] == [[None], [3]]
    assert covered(outcome.mattes[1], late).min() == 255
    assert covered(outcome.mattes[2], faint).max() == outcome.mattes[4].max() == 0


def test_classes_keep_their_tracks(run):
    person, dog = Box(100, 100, 80, 100), Box(110, 130, 80, 70, class_id=2)
    outcome = run([[person], [dog], [dog], [dog._replace(class_id=1)]])
    assert outcome.ids == [[1], [None], [2], [2]]


def test_hold_carries_the_mask(run):
    path = [Box(20 + 10 * frame, 100, 60, 120) for frame in range(24)]
    frames = [[box] for box in path[:15]] + [[]] * 9
    hidden, shown = run(frames, "invert=true", fps=10), run(frames, "hold=2")

    assert hidden.ids[15:] == shown.ids[15:] == [[]] * 9
    for frame in range(15, 24):
        assert (covered(hidden.mattes[frame], path[frame]).mean() < 16) == (frame < 20)
        assert (covered(shown.mattes[frame], path[frame]).mean() > 240) == (frame < 17)
    assert hidden.mattes[20].min() == 255


def test_masks_move_between_inferences(run):
    path = [Box(20 + 3 * frame, 100, 60, 120) for frame in range(60)]
    outcome = run([[box] for box in path], "interval=3")

    assert outcome.ids == [[1]] * 60
    for frame in range(45, 60):
        columns = np.flatnonzero(outcome.mattes[frame, 160] > 127)
        assert abs(columns[0] - path[frame].x) <= 1 and abs(len(columns) - 60) <= 1
        assert outcome.objects[frame][0]["box"][0] == pytest.approx(path[frame].x, abs=1)


def test_objects_narrow_the_foreground(run):
    boxes = [Box(100 * i + 20, 100, 50, 50, 0.9 - i / 10, i % 2) for i in range(4)]
    outcome = run([boxes] * 2, "objects=2,3")
    assert outcome.ids == [[2, 3]] * 2
    assert [covered(outcome.mattes[1], box).mean() for box in boxes] == [0, 255, 255, 0]

    assert run([boxes] * 2, "objects=4", "track=false").ids == [[4]] * 2

    outcome = run([boxes], "classes=car", "max-objects=1")
    assert [each["box"][0] for each in outcome.objects[0]] == [120]


def test_a_hidden_id_does_not_show_before_it_is_given(run):
    first, second, third = (Box(20 + 200 * i, 100, 60, 120) for i in range(3))
    frames = [[first], [first, second], [first, second], [first, second, third]]
    outcome = run(frames, "objects=2", "invert=true")

    assert outcome.ids == [[], [], [2], [2]]
    assert covered(outcome.mattes[1], second).max() == 0
    assert covered(outcome.mattes[1], first).min() == covered(outcome.mattes[3], third).min() == 255


def test_a_hidden_object_that_stops_between_inferences(run):
    path = [Box(20 + 6 * min(frame, 40), 100, 120, 200) for frame in range(48)]
    outcome = run([[box] for box in path], "interval=4", "invert=true")
    assert [covered(matte, path[-1]).max() for matte in outcome.mattes[40:]] == [0] * 8


def test_nothing_shows_past_the_limit(run):
    grid = [(20 + 24 * (i % 25), 20 + 24 * (i // 25)) for i in range(400)]
    boxes = [Box(x, y, 20, 20, 0.95 - i / 500) for i, (x, y) in enumerate(grid)]
    outcome = run([boxes] * 3, "invert=true", "max-objects=5")

    assert outcome.ids == [[1, 2, 3, 4, 5]] * 3
    assert outcome.messages.count("WARNING: from element") == 1
    assert "more objects than max-objects" in outcome.messages
    assert max(covered(matte, box).max() for matte in outcome.mattes for box in boxes) == 0
    assert outcome.mattes[:, 420:].min() == 255
    assert "WARNING" not in run([boxes[:5]], "max-objects=5").messages
