"""The subject's edge: its smoothness, its colour, its translucency, and what shapes it."""

import cv2
import known_matte as known
import numpy as np
import pytest
from launching import segment

RED, CYAN, DARK_BLUE = np.array([230, 20, 20]), np.array([20, 235, 235]), np.array([10, 20, 80])
REPLACE = ["render=replace", "background-color=0xff0a1450"]


@pytest.fixture
def red_model(build):
    return build / "tests/gst/toy-red.onnx"


def radii(side):
    y, x = np.mgrid[:side, :side] - (side - 1) / 2
    return np.hypot(x, y)


def disc(side, softness, inside=RED, outside=CYAN):
    """A third of the side in radius. Its edge is a Gaussian's, of that deviation."""
    share = cv2.GaussianBlur(np.clip(side / 3 - radii(side) + 0.5, 0, 1), (0, 0), softness)
    return np.uint8(np.round(outside + (inside - outside) * share[..., None]))


@pytest.mark.parametrize("form", ["RGBx", "NV12"])
@pytest.mark.parametrize("side, softness", [(256, 2), (720, 1), (720, 5), (1080, 12)])
def test_no_rim(backend, red_model, form, side, softness):
    frame = disc(side, softness)
    (replaced,) = known.draw([frame], backend, red_model, *REPLACE, form=form)
    (cut_out,) = known.draw([frame], backend, red_model, "render=alpha", form=form)
    laid = DARK_BLUE + (cut_out[..., :3] - DARK_BLUE) * (cut_out[..., 3:] / 255)

    assert replaced[..., 1].max() < 50 and laid[..., 1].max() < 50
    assert np.abs(replaced[radii(side) < side / 4, :3] - RED).max() <= 3
    assert np.abs(replaced[radii(side) > side / 2.5, :3] - DARK_BLUE).max() <= 3


def test_inside_keeps_its_bytes(backend, corpus):
    photo = cv2.imread(str(corpus / "media/photos/webcam-frame.png"))[..., ::-1]
    frame, model = cv2.resize(photo, (1280, 960)), corpus / "models/selfie-tflite/model.tflite"
    (cut_out,) = known.draw([frame], backend, model, "render=alpha")
    inside = cv2.erode(np.uint8(cut_out[..., 3] == 255), np.ones((61, 61))) > 0

    assert inside.mean() > 0.1
    assert np.array_equal(cut_out[inside, :3], frame[inside])


@pytest.mark.parametrize("source", known.SOURCES)
def test_no_steps(backend, tmp_path, source):
    """Yellow on white differs mostly in chroma, which the source has in blocks."""
    truth = known.draw_truth()
    model = known.write_model(tmp_path / "model.onnx", known.roughen(truth))
    frame = np.uint8(np.round([235, 235, 235] + truth[..., None] * [15, -35, -215]))
    frames = [known.as_source(frame, source)]
    form = "RGBx" if source == "RGB" else "NV12"
    (matte,) = known.draw(frames, backend, model, "activation=none", "render=mask", form=form)[
        ..., 0
    ]
    near = known.distance_to_edge(truth) <= known.BAND
    plain = cv2.resize(known.roughen(truth), truth.shape[::-1])

    assert known.roughness(matte / 255, truth) < 0.2
    assert known.rms((matte / 255 - truth)[near]) < 0.5 * known.rms((plain - truth)[near])


def test_translucent_hair_stays(backend, tmp_path):
    """A solid part, a veil of a third, and a wide fade; the model gives them as they are."""
    profile = np.interp(np.arange(256), [60, 100, 160, 220], [1, 1 / 3, 1 / 3, 0])
    model = known.write_model(tmp_path / "model.onnx", np.tile(profile, (256, 1)))
    truth = cv2.resize(np.tile(profile, (256, 1)), (1024, 512))
    frame = np.uint8(220 - 180 * truth)[..., None].repeat(3, 2)
    (cut_out,) = known.draw([frame], backend, model, "activation=none", "render=alpha")
    assert np.abs(cut_out[..., 3] - 255 * truth)[truth > 0.05].max() <= 8


def edge_radius(matte):
    """Of a disc, by its area; and how far any point of its edge is from that."""
    radius = np.sqrt(matte.sum() / 255 / np.pi)
    wrong = (matte > 127) != (radii(len(matte)) < radius)
    return radius, np.abs(radii(len(matte)) - radius)[wrong].max(initial=0)


@pytest.mark.parametrize("grow", [3, 25, -25])
def test_grow_starts_from_the_refined_edge(backend, tmp_path, grow):
    """The mask is 4 pixels out of place, which refining mends."""
    frame = disc(1024, 0.5)
    rough = cv2.GaussianBlur(np.roll(np.float32(radii(256) < 256 / 3), 1, 1), (0, 0), 1)
    model = known.write_model(tmp_path / "model.onnx", rough)
    words = ["activation=none", "render=mask", f"mask-grow={grow}"]
    (matte,) = known.draw([frame], backend, model, *words)[..., 0]
    radius, stray = edge_radius(matte)

    assert radius == pytest.approx(1024 / 3 + grow, abs=1) and stray < 2.5


@pytest.mark.parametrize("more", [[], ["refine=false"], ["mask-grow=10"]])
def test_feather(backend, red_model, more):
    widths, sizes = [], []
    for feather in (0, 4, 12, 40):
        words = ["render=mask", f"feather={feather}", *more]
        (matte,) = segment([disc(1024, 0.5)], backend, red_model, *words)
        widths.append(((matte > 25) & (matte < 230)).sum() / (2 * np.pi * 1024 / 3))
        sizes.append(edge_radius(matte)[0])

    assert all(np.diff(widths) > 0.5) and widths[-1] == pytest.approx(40, rel=0.2)
    assert np.ptp(sizes) < 1


def test_light_wrap(backend, red_model, tmp_path):
    """A picture that is blue on the left and green on the right lights each side by its own."""
    picture = np.zeros((720, 720, 3), np.uint8)
    picture[:, :360, 0] = picture[:, 360:, 1] = 255
    cv2.imwrite(str(tmp_path / "behind.png"), picture)
    words = ["render=replace", f"background-file={tmp_path / 'behind.png'}"]
    plain, half, full = (
        np.int32(known.draw([disc(720, 0.5)], backend, red_model, *words, f"light-wrap={wrap}")[0])
        for wrap in (0, 0.5, 1)
    )

    left, right = (full - plain)[360, 123, :3], (full - plain)[360, 596, :3]
    assert left[2] > 40 and abs(left[1]) < 10 and right[1] > 40 and abs(right[2]) < 10
    assert np.abs(2 * (half - plain) - (full - plain)).max() <= 4
    assert not (full - plain)[np.abs(radii(720) - 225) > 20].any()


@pytest.mark.parametrize("render", ["blur", "pixelate"])
def test_hidden_face_has_no_features(backend, corpus, tmp_path, render):
    """A face fills half of the height. Nothing is left at the scale of its eyes and mouth."""
    photo = cv2.imread(str(corpus / "media/photos/astronaut.png"))[..., ::-1]
    frame = cv2.resize(photo[10:230, 110:330], (720, 720))
    model = known.write_model(tmp_path / "model.onnx", np.ones((256, 256)))
    words = ["activation=none", f"render={render}", "invert=true"]
    (hidden,) = known.draw([frame], backend, model, *words)[..., :3]

    def features(picture):
        grey = np.float32(picture.mean(axis=2))
        return (cv2.GaussianBlur(grey, (0, 0), 6) - cv2.GaussianBlur(grey, (0, 0), 18))[
            220:520, 260:500
        ]

    assert np.sum(features(hidden) * features(frame)) < 0.15 * np.sum(features(frame) ** 2)
