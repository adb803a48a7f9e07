"""The package gives what the elements give, byte for byte."""

import importlib
import json
import subprocess

import environment
import numpy as np
import package
import pytest
from package import COLOURS, QUADRANTS, RED, scene
from PIL import Image

gpuseg = package.load()

RENDERS = {"mask": "GRAY8", "labels": "GRAY8", "alpha": "RGBA"}
RENDERS |= dict.fromkeys(["overlay", "blur", "pixelate", "replace"], "RGB")


def spell(properties):
    def value(given):
        return f"<{','.join(map(str, given))}>" if isinstance(given, tuple) else given

    return [f"{name.replace('_', '-')}={value(given)}" for name, given in properties.items()]


def launch(folder, frames, *description):
    """The frames' width is a multiple of 4, so that rows have no padding."""
    height, width, _ = frames[0].shape
    np.stack(frames).tofile(folder / "in")
    source = f"filesrc location=in ! rawvideoparse format=rgb width={width} height={height}"
    command = ["gst-launch-1.0", "-q", *source.split(), "framerate=25/1", "!", *description]
    subprocess.run(command, cwd=folder, check=True, timeout=600)


def element(folder, frames, backend, model, renders, properties):
    """Each render's frames, and the lines of the results."""
    branches = ["tee", "name=t"]
    for render in [*renders, "none"]:
        last = f"video/x-raw,format={RENDERS[render]}" if render != "none" else "gpusegresults"
        branches += ["t.", "!", "queue", "!", "gpusegment", f"backend={backend}", "qos=false"]
        branches += [f"model-file={model}", f"render={render}", *spell(properties), "!", last]
        branches += ["!", "filesink", "async=false", f"location={render}"]
    launch(folder, frames, *branches)
    shape = len(frames), *frames[0].shape[:2], -1
    drawn = {name: np.fromfile(folder / name, np.uint8).reshape(shape) for name in renders}
    return drawn, [json.loads(line) for line in (folder / "none").read_text().splitlines()]


def check_stream(folder, frames, backend, model, renders, **properties):
    drawn, lines = element(folder, frames, backend, model, renders, properties)
    stream = gpuseg.Segmenter(model, backend=backend, **properties).stream(frame_rate=25)
    results = [stream(frame) for frame in frames]
    del stream
    assert any(line["objects"] for line in lines)
    # Last first, since a result depends on nothing that has happened since.
    for i, result in reversed(list(enumerate(results))):
        assert result.to_dict() == lines[i]
        for name in renders:
            own = {"mask": lambda r=result: r.matte, "labels": lambda r=result: r.labels}
            picture = own[name]() if name in own else result.render(name)
            np.testing.assert_array_equal(np.atleast_3d(picture), drawn[name][i], f"{name} {i}")


@pytest.mark.parametrize("model", [COLOURS, QUADRANTS], ids=["dense", "objects"])
def test_a_stream_equals_the_element(tmp_path, backend, model):
    renders = ["mask", "labels"] if environment.compiles_slowly(backend) else list(RENDERS)
    check_stream(tmp_path, [scene(i) for i in range(4)], backend, model, renders)


@pytest.mark.parametrize(
    "model, properties",
    [
        (COLOURS, {"refine": False, "smoothing": 0, "fit": "letterbox"}),
        (COLOURS, {"classes": "1", "invert": True, "mask_grow": 3, "feather": 9, "interval": 2}),
        (COLOURS, {"tiles": (2, 1), "roi": (10, 8, 150, 100), "threshold": 0.7}),
        (QUADRANTS, {"objects": "1", "blur_radius": 5, "background_color": 0xFF102030}),
        (QUADRANTS, {"light_wrap": 0.5, "background_file": environment.SOURCE / "docs/demo.jpg"}),
    ],
    ids=["scores", "hidden", "tiles", "track", "background"],
)
def test_properties_mean_what_they_mean_to_the_element_on_the_cpu(tmp_path, model, properties):
    check_stream(tmp_path, [scene(i) for i in range(3)], "cpu", model, list(RENDERS), **properties)


@pytest.mark.parametrize(
    "model", ["models/selfie-tflite/model.tflite", "objects/models/yolo11n-seg-fp16.onnx"]
)
def test_a_picture_equals_the_element_with_a_trained_model(tmp_path, corpus, backend, model):
    if environment.compiles_slowly(backend):
        pytest.skip("it compiles slowly here; set GPUSEG_TEST_THOROUGH=1")
    with Image.open(corpus / "objects/coco/000000252219.jpg") as photo:
        rgb = np.asarray(photo.crop((280, 150, 440, 400)).resize((640, 1000)))
    drawn, lines = element(
        tmp_path, [rgb], backend, corpus / model, ["mask", "blur"], {"track": False}
    )
    segment = gpuseg.Segmenter(corpus / model, backend=backend)
    segment(rgb[::-1])
    result = segment(rgb)
    assert "person" in [found.name for found in result.objects]
    assert result.to_dict() == lines[0]
    np.testing.assert_array_equal(result.matte, drawn["mask"][0, ..., 0])
    np.testing.assert_array_equal(result.render("blur"), drawn["blur"][0])


def test_prompts_mean_what_they_mean_to_the_element_on_the_cpu(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(environment.SOURCE / "tests/prompted")
    (folder := tmp_path / "sam").mkdir()
    model = importlib.import_module("toy_sam").save(folder)
    frames, first, second = [scene(i) for i in range(3)], "point=50,33", "box=130,80,40,40"
    prompts = f"{first};{second} time=0.04"
    check_stream(tmp_path, frames, "cpu", model, ["mask", "overlay"], prompts=prompts)

    segment = gpuseg.Segmenter(model, backend="cpu")
    stream = segment.stream()
    assert not segment(scene()).objects and not stream(scene()).objects
    wanted = stream(scene(), prompts=[first, second]).to_dict()["objects"]
    assert wanted and stream(scene()).objects
    for _ in range(2):
        assert segment(scene(), prompts=[first, second]).to_dict()["objects"] == wanted
        with pytest.raises(ValueError, match="prompts"):
            segment(scene(), prompts="pont=1,2")
        for _ in range(2):
            with pytest.raises(ValueError, match="outside"):
                segment(scene(), prompts="point=900,2")


def test_objects_are_those_of_the_line(backend):
    coco = pytest.importorskip("pycocotools.mask")
    result = gpuseg.Segmenter(QUADRANTS, backend=backend).stream()(scene())
    assert sorted(found.name for found in result.objects) == ["green", "red"]
    assert result.class_names == ["red", "green", "blue"]
    for found, line in zip(result.objects, result.to_dict()["objects"], strict=True):
        assert (found.id, found.class_id, found.area) == (line["id"], line["class"], line["area"])
        assert (*found.box, found.score) == pytest.approx((*line["box"], line["score"]), abs=0.02)
        assert found.mask.dtype == bool
        assert (
            coco.encode(np.asfortranarray(found.mask))["counts"].decode() == line["mask"]["counts"]
        )
    assert isinstance(result.to_dict("polygons")["objects"][0]["mask"], list)


def test_a_render_takes_properties_of_its_own(backend):
    result = gpuseg.Segmenter(RED, backend=backend, render="replace")(picture := scene() & 0x9F)
    assert result.render()[-1, 0].tolist() == [0, 255, 0]
    for colour in (1, 2, 3), "#010203", 0xFF010203:
        assert result.render(background_color=colour)[-1, 0].tolist() == [1, 2, 3]
    np.testing.assert_array_equal(result.render("none"), picture)


GEOMETRY = [
    ("warp", (200, 132), {"rotation": 5, "zoom": 1.2, "translation_x": 3, "border_color": 0xFF}),
    ("warp", (132, 200), {"rotation": 90, "expand": True}),
    ("warp", (64, 48), {"corners": (9, 9, 150, 20, 180, 120, 5, 100), "method": "bicubic"}),
    ("warp", (200, 132), {"matrix": (1, 0.2, 30, 0, 1, 9), "off_edge_pixels": "mirror"}),
    ("warp", (200, 132), {"matrix": (1, 0.2, 30, 0, 1, 9), "matrix_direction": "input-to-output"}),
    (
        "warp",
        (200, 132),
        {"calibration_file": environment.SOURCE / "tests/image/data/wide-fisheye.yaml"},
    ),
    ("resize", (64, 36), {}),
    ("resize", (80, 80), {"method": "lanczos", "crop": (8, 8, 120, 61), "add_borders": True}),
]


@pytest.mark.parametrize("name, size, properties", GEOMETRY)
def test_geometry_equals_the_elements(tmp_path, backend, name, size, properties):
    if environment.compiles_slowly(backend) and properties.keys() - GEOMETRY[0][2].keys():
        pytest.skip("it compiles slowly here; set GPUSEG_TEST_THOROUGH=1")
    caps = f"video/x-raw,format=RGB,width={size[0]},height={size[1]}"
    caps += ",pixel-aspect-ratio=1/1" * ("add_borders" in properties)
    words = [f"gpu{name}", f"backend={backend}", *spell(properties), "!", caps]
    launch(tmp_path, [scene()], *words, "!", "filesink", "location=out")
    given = [size] if name == "resize" or "corners" in properties else []
    own = getattr(gpuseg, name)(scene(), *given, backend=backend, **properties)
    np.testing.assert_array_equal(
        own, np.fromfile(tmp_path / "out", np.uint8).reshape(*size[::-1], 3)
    )


def test_every_property_of_the_element_is_described():
    listing = subprocess.check_output(["gst-inspect-1.0", "gpusegment"], text=True)
    listing = listing.split("Element Properties:")[1].split("Element Actions:")[0]
    names = {line.split(":")[0].strip() for line in listing.splitlines() if line[2:3].isalpha()}
    absent = {name for name in names if name.replace("-", "_") not in gpuseg.Segmenter.__doc__}
    assert "min-score" in names
    assert absent <= {"analytics-meta", "post-messages", "interactive", "parent", "qos", "stats"}
