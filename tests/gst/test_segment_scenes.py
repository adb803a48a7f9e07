"""gpusegment on the corpus's pictures as they come from the field: on their side, and with cuts."""

import subprocess

import numpy as np
import onnx
import onnx.parser
import pytest
from launching import launch, segment
from PIL import Image

# What turns an upright picture into one that is stored under each tag.
STORED = {
    "rotate-90": Image.Transpose.ROTATE_90,
    "rotate-180": Image.Transpose.ROTATE_180,
    "rotate-270": Image.Transpose.ROTATE_270,
    "flip-rotate-0": Image.Transpose.FLIP_LEFT_RIGHT,
    "flip-rotate-180": Image.Transpose.FLIP_TOP_BOTTOM,
    "flip-rotate-270": Image.Transpose.TRANSPOSE,
    "flip-rotate-90": Image.Transpose.TRANSVERSE,
}


def photo(corpus, name, size=(640, 480)):
    return Image.open(corpus / "media/photos" / name).convert("RGB").resize(size)


def draw(picture, tag, between, properties, folder):
    picture.convert("RGBA").save(folder / "in.png")
    launch(
        *f"filesrc location={folder / 'in.png'} ! pngdec !".split(),
        *f"taginject tags=image-orientation={tag} ! {between} ! gpusegment {properties} !".split(),
        *f"pngenc ! filesink location={folder / 'out.png'}".split(),
    )
    return Image.open(folder / "out.png")


def share_that_differs(a, b):
    assert a.size == b.size
    return (np.abs(np.int32(a) - np.int32(b)).max(axis=2) > 24).mean()


@pytest.mark.parametrize(
    "model, fit, tags",
    [
        ("selfie-landscape-tflite/model.tflite", "stretch", list(STORED)),
        ("deeplab-voc-onnx/model.onnx", "letterbox", ["rotate-90", "flip-rotate-90"]),
        ("hair-tflite/model.tflite", "stretch", ["rotate-270"]),
    ],
)
def test_rotation_tag(backend, corpus, tmp_path, model, fit, tags):
    """The frame stays as it lies, and is drawn as the upright one is."""
    if backend == "opencl" and len(tags) > 1:
        tags = tags[:1] if fit == "stretch" else pytest.skip("covered by the other two models")
    upright = photo(corpus, "webcam-frame.png")
    properties = f"backend={backend} model-file={corpus / 'models' / model} fit={fit}"
    properties += f" render=replace background-file={corpus / 'media/photos/road-1.jpg'}"
    expected = draw(upright, "rotate-0", "identity", properties, tmp_path).copy()

    assert 0.2 < share_that_differs(expected, upright.convert("RGBA")) < 0.995
    for tag in tags:
        actual = draw(upright.transpose(STORED[tag]), tag, "identity", properties, tmp_path)
        assert share_that_differs(actual, expected.transpose(STORED[tag])) < 0.002, tag


@pytest.mark.parametrize("tag", STORED)
def test_frames_that_videoflip_has_turned(corpus, tmp_path, tag):
    """GStreamer's own reading of each tag, which is not applied twice."""
    upright = photo(corpus, "webcam-frame.png")
    properties = (
        f"backend=cpu model-file={corpus / 'models/selfie-tflite/model.tflite'} render=replace"
    )
    expected = draw(upright, "rotate-0", "identity", properties, tmp_path).copy()
    flip = "videoflip video-direction=auto ! queue"
    actual = draw(upright.transpose(STORED[tag]), tag, flip, properties, tmp_path)
    assert share_that_differs(actual, expected) == 0


def test_frames_that_videoflip_has_mirrored(corpus, tmp_path):
    upright = photo(corpus, "webcam-frame.png")
    model = corpus / "models/selfie-tflite/model.tflite"
    properties = f"backend=cpu model-file={model} render=replace"
    expected = draw(upright, "rotate-0", "identity", properties, tmp_path).copy()
    stored, flip = upright.transpose(STORED["rotate-90"]), "videoflip video-direction=horiz"
    actual = draw(stored, "rotate-90", flip, properties, tmp_path)
    assert share_that_differs(actual, expected.transpose(Image.Transpose.TRANSVERSE)) < 0.002


def test_person_after_a_cut(backend, corpus):
    frames = [
        np.array(photo(corpus, name)) for name in ["road-1.jpg"] * 4 + ["webcam-frame.png"] * 4
    ]
    model = corpus / "models/selfie-tflite/model.tflite"
    person = segment(frames[-1:], backend, model, "render=mask")[0] > 250
    shown = segment(frames, backend, model, "render=mask", "invert=true", "interval=3")

    assert person.mean() > 0.1
    assert (shown[:4] > 127).mean() > 0.9
    assert shown[4:, person].max() < 32


def test_model_with_no_background(backend, corpus):
    model = corpus / "models/deeplab-city-quant-tflite/model.tflite"
    command = f"gst-launch-1.0 videotestsrc num-buffers=1 ! gpusegment backend={backend}"
    command += f" model-file={model} render=blur ! fakesink"
    done = subprocess.run(command.split(), capture_output=True, text=True)
    assert done.returncode != 0
    assert "needs classes=" in done.stderr and "road, sidewalk" in done.stderr


@pytest.mark.parametrize("ending", ["Identity", "Sigmoid"])
def test_independent_scores(backend, tmp_path, ending):
    """Three sigmoids, for red, green and blue, on stripes of black, red and green."""
    text = f"""<ir_version: 8, opset_import: ["": 14]>
        g (float[1,3,64,64] picture) => (float[1,3,64,64] mask)
        <float[3,3,1,1] w = {{20, 0, 0, 0, 20, 0, 0, 0, 20}}, float[3] b = {{-10, -10, -10}}>
        {{ x = Conv(picture, w, b) mask = {ending}(x) }}"""
    onnx.save(onnx.parser.parse_model(text), tmp_path / "model.onnx")
    stripes = np.uint8([[0, 0, 0], [255, 0, 0], [0, 255, 0]]).repeat(32, 0)[None].repeat(64, 0)
    common = ["mean=<0>", "std=<255>", *["activation=sigmoid"] * (ending == "Identity")]

    def row(*properties):
        result = segment([stripes], backend, tmp_path / "model.onnx", *common, *properties)
        return result[0, 32, 16::32].tolist()

    assert row("render=mask") == [0, 255, 255]
    assert row("render=mask", "classes=0") == [0, 255, 0]
    assert row("render=labels") == [0, 1, 2]
    assert row("render=labels", "refine=false", "smoothing=0") == [0, 1, 2]
