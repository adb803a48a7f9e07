"""gpuresize follow=true, on a red subject before ramps that tell where the window is."""

import numpy as np
import pytest
from launching import launch

WIDTH, HEIGHT, RATE = 256, 144, 25


def paint(box):
    """Green is the column and blue the row, around subjects of x, y, width and height."""
    y, x = np.mgrid[:HEIGHT, :WIDTH]
    frame = np.stack([0 * x, x, y, 0 * x], -1).astype(np.uint8)
    for left, top, width, height in np.round(box or []).astype(int).reshape(-1, 4):
        frame[top : top + height, left : left + width] = (255, 0, 0, 0)
    return frame


def fit_window(frame):
    """The left, top, right and bottom that it shows, by a line through each ramp."""
    clear = frame[..., 0] == 0
    lines = []
    for axis, channel in [(0, 1), (1, 2)]:
        counts, sums = clear.sum(axis), (frame[..., channel] * clear).sum(axis)
        (at,) = np.nonzero(counts)
        lines.append(np.polyfit((at + 0.5) / len(counts), sums[at] / counts[at] + 0.5, 1))
    (across, left), (down, top) = lines
    return left, top, left + across, top + down


@pytest.fixture
def follow(backend, build, tmp_path):
    def run(boxes, *properties, size=(320, 180), between=""):
        np.stack([paint(box) for box in boxes]).tofile(tmp_path / "in")
        launch(
            *f"""filesrc location={tmp_path / "in"} ! rawvideoparse format=rgbx width={WIDTH}
            height={HEIGHT} framerate={RATE}/1 ! gpusegment backend={backend} render=none
            model-file={build / "tests/gst/toy-red.onnx"} ! {between} gpuresize follow=true
            backend={backend} {" ".join(properties)} ! video/x-raw,width={size[0]},height={size[1]},
            pixel-aspect-ratio=1/1 ! filesink location={tmp_path / "out"}""".split()
        )
        frames = np.fromfile(tmp_path / "out", np.uint8).reshape(len(boxes), size[1], size[0], 4)
        return frames, np.array([fit_window(frame) for frame in frames])

    return run


def holds(window, box):
    return np.all(window[:2] <= box[:2]) and np.all(window[2:] >= np.add(box[:2], box[2:]))


def test_still_while_they_fidget_and_whole_when_they_leave(follow):
    jitter = np.random.default_rng(1).integers(-2, 3, (9 * RATE, 4))
    boxes = [tuple(each) for each in np.add((150, 50, 30, 50), jitter)] + [None] * 7 * RATE
    frames, windows = follow(boxes)
    settled, whole = windows[6 * RATE : 9 * RATE], [0, 0, WIDTH, HEIGHT]

    assert np.allclose(windows[0], whole, atol=0.2) and np.allclose(windows[-1], whole, atol=0.2)
    assert np.ptp(settled, axis=0).max() < 0.1
    assert holds(settled[0], (148, 48, 36, 56)) and settled[0, 3] - settled[0, 1] < 75
    assert np.array_equal(frames[-1], frames[-RATE // 2])


def test_smooth_when_they_move(follow):
    places = np.interp(np.arange(12 * RATE) / RATE, [4, 8], [20, 170])
    boxes = [(place, 50, 30, 50) for place in places]
    frames, windows = follow(boxes)

    assert all(holds(window, box) for window, box in zip(windows, boxes, strict=True))
    # Whole pixels would change the speed by 1 from frame to frame.
    assert np.abs(np.diff(windows, 2, axis=0))[3 * RATE :].max() < 0.7
    assert np.abs((windows[-1, 0] + windows[-1, 2]) / 2 - 185) < 4
    assert np.allclose(
        windows[:, 2] - windows[:, 0], (windows[:, 3] - windows[:, 1]) * 16 / 9, 0.01
    )

    again, _ = follow(boxes, between="queue ! identity sleep-time=2000 !")
    assert np.array_equal(frames, again)


def test_a_flicker_moves_nothing(follow):
    boxes = [(150, 50, 30, 50)] * 9 * RATE
    boxes[7 * RATE : 7 * RATE + 2] = [None, (10, 50, 170, 50)]
    _, windows = follow(boxes)
    assert np.ptp(windows[6 * RATE :], axis=0).max() < 0.3


def test_another_shape_pans_without_borders(follow):
    _, windows = follow([(190, 10, 40, 120)] * 4 * RATE, size=(90, 160))
    assert np.allclose(windows[0], [128 - 40.5, 0, 128 + 40.5, HEIGHT], atol=0.3)
    assert np.allclose(windows[-1], [210 - 40.5, 0, 210 + 40.5, HEIGHT], atol=2)


@pytest.mark.parametrize(
    "tag, size, box, side, head",
    [
        ("rotate-0", (320, 90), (100, 20, 40, 124), 1, 20),
        ("rotate-180", (320, 90), (100, 0, 40, 124), 3, 124),
        ("rotate-90", (160, 180), (30, 50, 226, 40), 0, 30),
        ("rotate-270", (160, 180), (0, 50, 226, 40), 2, 226),
    ],
)
def test_a_tall_subject_keeps_its_head(follow, tag, size, box, side, head):
    tagger = f"taginject tags=image-orientation={tag} !"
    _, windows = follow([box] * 4 * RATE, size=size, between=tagger)
    room = (head - windows[-1, side]) * (1 if side < 2 else -1)
    assert 2 < room < 15


def test_one_of_two_who_stand_far_apart(follow):
    """They take turns at being a little the larger."""
    turns = [[(20, 10, 30, 120), (200, 10, 26, 120)], [(20, 10, 26, 120), (200, 10, 30, 120)]]
    _, windows = follow([turns[0]] * 3 * RATE + [turns[1]] * 3 * RATE, size=(90, 160))
    assert all(holds(window + [-1, -1, 1, 1], turns[0][0]) for window in windows[3 * RATE :])


def test_stays_within_the_crop(follow):
    _, windows = follow([(40, 30, 20, 30)] * 4 * RATE, "crop=<32,18,192,108>")
    assert np.allclose(windows[0], [32, 18, 224, 126], atol=0.3)
    assert windows[:, :2].min(0) == pytest.approx([32, 18], abs=0.3)
    assert holds(windows[-1], (40, 30, 20, 30)) and windows[-1, 2] < 120


def test_says_when_there_is_no_mask(backend):
    printed = launch(
        *f"videotestsrc num-buffers=9 ! gpuresize backend={backend} follow=true ! fakesink".split()
    )
    assert printed.count("put gpusegment before it") == 1
