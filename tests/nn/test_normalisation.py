"""A model's normalisation is learnt where it is written down, and never guessed."""

import io
import json
import shlex
import subprocess
import zipfile

import numpy as np
import onnx
import onnx_toys
import pytest
from launching import segment
from nnsupport import Refused, gpuseg
from onnx_toys import noise, parse, segmenter
from PIL import Image

UNKNOWN = "nothing says how its input is normalised"
IMAGENET = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}
IMAGENET_REPORT = "mean 123.675,116.28,103.53 (from {0}) and std 58.395,57.12,57.375 (from {0})"
THREE = segmenter("mask = Relu(x)", 3)


def with_metadata(**keys):
    model = segmenter("mask = Relu(x)", 3)
    onnx.helper.set_model_props(model, keys)
    return model


def first_error(model, *properties):
    """The source is live because gst-launch can miss an error that comes before its loop runs."""
    pipeline = ["videotestsrc", "num-buffers=1", "is-live=true", "!", "gpusegment", "backend=cpu"]
    pipeline += [f"model-file={model}", *properties, "!", "fakesink", "silent=false"]
    done = subprocess.run(["gst-launch-1.0", "-v", *pipeline], capture_output=True, text=True)
    assert done.returncode != 0 and "chain" not in done.stdout
    return done.stderr


def test_refusal_ends_gst_launch(tmp_path):
    onnx.save(onnx_toys.threshold(), tmp_path / "m.onnx")
    command = ["gst-launch-1.0", "videotestsrc", "!", "gpusegment", "backend=cpu"]
    command += [f"model-file={tmp_path / 'm.onnx'}", "!", "fakesink"]
    for _ in range(10):
        assert subprocess.run(command, capture_output=True, timeout=60).returncode == 1


def test_element_refuses_to_guess(tmp_path):
    onnx.save(onnx_toys.threshold(), tmp_path / "m.onnx")
    error = first_error(tmp_path / "m.onnx")
    for cure in (UNKNOWN, 'mean="<0>" std="<255>"', "m.onnx' --try PHOTO SHEET.png"):
        assert cure in error
    assert "but no std" in first_error(tmp_path / "m.onnx", "mean=<104>")
    assert "by 255" in first_error(tmp_path / "m.onnx", "mean=<0.485>", "std=<0.229>")


def test_guess_is_not_saved(inspect, tmp_path):
    with pytest.raises(Refused, match=UNKNOWN):
        inspect(THREE, "--write-modelinfo")
    assert not list(tmp_path.glob("*.modelinfo"))


def test_ultralytics(inspect):
    names = """{0: 'road', 1: "men's bike", 2: 'sky'}"""
    report = inspect(with_metadata(author="Ultralytics", task="semantic", names=names))
    assert "mean 0,0,0 (from the model's metadata) and std 255,255,255" in report
    assert "): road, men's bike, sky\n" in report
    assert "std 255,255,255" in inspect(with_metadata(stride="32", names=names))
    assert UNKNOWN in inspect(with_metadata(names=names))
    with pytest.raises(Refused, match="estimates depth"):
        inspect(with_metadata(author="Ultralytics", task="depth"))


@pytest.mark.parametrize(("name", "write"), [("metadata.json", json.dumps), ("temp_meta.txt", str)])
@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_ultralytics_in_tflite(tmp_path, name, write, method):
    cases = pytest.importorskip("tflite_cases")
    operands = [cases.x(1, 8, 8, 3), cases.w(2, 1, 1, 3), cases.w(2)]
    file = io.BytesIO(cases.build(cases.conv(operands, cases.out())))
    with zipfile.ZipFile(file, "a", method) as archive:
        keys = {
            "author": "Ultralytics",
            "args": {"nms": None},
            "names": {0: "sea", 1: "\U0001f6a2"},
        }
        archive.writestr(name, write(keys))
    (tmp_path / "m.tflite").write_bytes(file.getvalue())
    report = gpuseg("inspect", tmp_path / "m.tflite").stdout
    assert "std 255,255,255 (from the model's metadata)" in report
    assert "): sea, \U0001f6a2\n" in report


def test_metadata_that_is_not_utf8(tmp_path):
    model = with_metadata(labels="caf# table\nchair\nwall").SerializeToString()
    (tmp_path / "m.onnx").write_bytes(model.replace(b"caf#", b"caf\xe9"))
    done = gpuseg("inspect", tmp_path / "m.onnx")
    assert "table, chair, wall\n" in done.stdout and "CRITICAL" not in done.stderr


def test_rf_detr(inspect):
    keys = {"means": IMAGENET["image_mean"], "stds": IMAGENET["image_std"], "pixel_scale": 1 / 255}
    keys["class_id_to_name"] = {1: "cat", 2: "dog"}
    report = inspect(with_metadata(rfdetr_inference=json.dumps(keys)))
    assert IMAGENET_REPORT.format("the model's metadata") in report
    assert "): background, cat, dog\n" in report


@pytest.mark.parametrize(
    ("keys", "fact"),
    [
        (IMAGENET, IMAGENET_REPORT.format("preprocessor_config.json")),
        ({"image_mean": 0.5, "image_std": 0.5}, "std 127.5,127.5,127.5"),
        ({**IMAGENET, "do_normalize": False}, "std 255,255,255"),
        ({"do_normalize": False, "do_rescale": False}, "std 1,1,1"),
        (
            {"image_mean": [1, 1, 1], "image_std": [1], "rescale_factor": 1 / 128},
            "mean 128,128,128",
        ),
        ({**IMAGENET, "image_processor_type": "MobileViTImageProcessor"}, "std 255,255,255"),
        ({"feature_extractor_type": "MobileViTFeatureExtractor"}, "BGR"),
        ({**IMAGENET, "size": {"height": 40, "width": 56}}, "picture at 56x40"),
        ({**IMAGENET, "size": 512}, "picture at 512x512"),
        ({**IMAGENET, "size": {"shortest_edge": 96}}, "picture at 128x96"),
        ({**IMAGENET, "size": 512, "do_resize": False}, "picture at 64x48"),
        ({"sampling_rate": 16000}, f"{UNKNOWN} (preprocessor_config.json lacks"),
    ],
)
def test_hugging_face_preprocessor(inspect, tmp_path, keys, fact):
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(keys, indent=2))
    assert fact in inspect(THREE)


def test_input_of_plain_bytes_has_its_preprocessing_built_in(inspect, tmp_path):
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(IMAGENET))
    text = "(uint8[1,3,8,8] image) => (float[] mask) { x = Cast<to = 1>(image) mask = Conv(x, w) }"
    assert "std 1,1,1 (from the input's type)" in inspect(parse(text, {"w": noise(1, 3, 1, 1)}))


def test_hugging_face_cache(tmp_path):
    """Every file is a link into blobs/, and the export lies a folder below its settings."""
    snapshot, blobs = tmp_path / "snapshots/1d5f", tmp_path / "blobs"
    (snapshot / "onnx").mkdir(parents=True)
    blobs.mkdir()
    saving = {"save_as_external_data": True, "size_threshold": 0, "location": "model.onnx_data"}
    onnx.save(segmenter("mask = Relu(x)", 3), snapshot / "onnx/model.onnx", **saving)
    (snapshot / "preprocessor_config.json").write_text(json.dumps(IMAGENET))
    names = {"id2label": {"2": "bed ", "0": "wall", "1": "person, someone"}}
    (snapshot / "config.json").write_text(json.dumps(names))
    for index, file in enumerate([path for path in snapshot.rglob("*") if path.is_file()]):
        file.rename(blobs / str(index))
        file.symlink_to("../" * len(file.relative_to(tmp_path).parents[1:]) + f"blobs/{index}")
    report = gpuseg("inspect", snapshot / "onnx/model.onnx").stdout
    assert IMAGENET_REPORT.format("preprocessor_config.json") in report
    assert "(from config.json): wall, person, someone, bed\n" in report


@pytest.mark.parametrize(
    "text", ["{", "[" * 100000, '{"id2label": {"0": "LABEL_0"}}', "\0\0\0"], ids=range(4)
)
def test_neighbours_that_say_nothing_stop_nothing(inspect, tmp_path, text):
    for name in ("config.json", "preprocessor_config.json"):
        (tmp_path / name).write_text(text)
    assert "3 classes, without names" in inspect(THREE, "--std", 255)
    assert "preprocessor_config.json" in inspect(THREE).partition(UNKNOWN)[2]


def test_robust_video_matting(inspect):
    states = range(1, 5)
    inputs = "".join(f", float[1,1,1,1] r{i}i" for i in states)
    outputs = "".join(f", float[] r{i}o" for i in states)
    text = f"""(float[1,3,H,W] src {inputs}, float[1] downsample_ratio)
        => (float[] fgr, float[] pha {outputs}) {{
        fgr = Relu(src) x = Conv(src, w) pha = Sigmoid(x)
        {" ".join(f"r{i}o = Add(r{i}i, downsample_ratio)" for i in states)} }}"""
    report = inspect(parse(text, {"w": noise(1, 3, 1, 1)}), "--frame", "2048x1024")
    for fact in ("std 255,255,255", "picture at 2048x1024", "constant 0.25", "output 'pha' is"):
        assert fact in report
    assert UNKNOWN in inspect(onnx_toys.recurrent())


@pytest.mark.parametrize(
    ("dtype", "scale", "zero", "options", "mean", "std"),
    [
        ("uint8", 1 / 128, 128, [], 0, 1),
        ("int8", 1 / 255, -128, [], 128, 1),
        ("int8", 1 / 255, -128, ["--mean", 128, "--std", 1], 128, 1),
        ("int8", 1 / 255, -128, ["--mean", 0, "--std", 255], 128, 1),
        ("int8", 1 / 255, -128, ["--std", 255], 128, 1),
        ("int8", 0.018658, -14, [], 123.675 + 14 * 58.395 * 0.018658, 58.395 * 0.018658),
        ("int8", 0.05, 0, [], None, None),
        ("int8", 0.05, 0, ["--mean", 120, "--std", 20], 120, 1),
    ],
)
def test_quantised_input(tmp_path, dtype, scale, zero, options, mean, std):
    """The report gives what turns a pixel into the stored integer."""
    cases = pytest.importorskip("tflite_cases")
    picture = cases.quantised(dtype, (1, 8, 8, 3), False, [scale], zero)
    (tmp_path / "m.tflite").write_bytes(cases.build(cases.Case("DEQUANTIZE", [picture])))
    report = gpuseg("inspect", tmp_path / "m.tflite", *options).stdout
    if mean is None:
        assert UNKNOWN in report
    else:
        found = [float(report.split(word)[1].split(",")[0]) for word in ("has mean", "and std")]
        assert found == pytest.approx([mean, std], 1e-4)


# ---- Choosing by eye ----


def test_sheet_shows_what_each_title_does(tmp_path):
    """The model finds the pixels whose first channel is above 0.25, on a ramp of red."""
    text = "(float[1,3,H,W] image) => (float[] mask) { x = Conv(image, w, b) mask = Sigmoid(x) }"
    weights = {"w": np.float32([400, 0, 0]).reshape(1, 3, 1, 1), "b": np.float32([-100])}
    onnx.save(parse(text, weights), tmp_path / "m.onnx")
    photo = np.zeros((60, 420, 3), np.uint8)
    photo[..., 0] = np.linspace(0, 255, 420)
    Image.fromarray(photo).save(tmp_path / "photo.png")
    trying = ["inspect", tmp_path / "m.onnx", "--try", tmp_path / "photo.png"]
    titles = [
        line for line in gpuseg(*trying, tmp_path / "s.png").stdout.splitlines() if "mean=" in line
    ]

    sheet = np.asarray(Image.open(tmp_path / "s.png").convert("RGB"))
    rows = np.flatnonzero(np.diff((sheet[:, 12:432, 2] < 200).all(1).astype(int)) == 1) + 1
    assert len(titles) == 14 and len(rows) == 4
    for index in (0, 1, 2, 4, 6, 10):
        top, left = rows[index // 4], 12 + index % 4 * 432
        assert sheet[top - 80 : top, left : left + 420].min() < 100, "the title is missing"
        properties = shlex.split(titles[index][titles[index].index("mean=") :])
        labels = segment([photo], "cpu", tmp_path / "m.onnx", "render=labels", *properties)[0]
        tinted = sheet[top + 30, left : left + 420, 1] > 76
        assert abs(int(tinted.sum()) - int(labels[30].sum())) <= 3

    with pytest.raises(Refused, match="not be the photo"):
        gpuseg(*trying, tmp_path / "photo.png")


def test_sheet_offers_a_cure_for_an_unknown_export(corpus, tmp_path):
    known = corpus / "models/sinet-onnx/model.onnx"
    (tmp_path / "m.onnx").write_bytes(known.read_bytes().replace(b"pytorch", b"pytorcH", 1))
    offered = [line for line in first_error(tmp_path / "m.onnx").splitlines() if "mean=" in line]
    photo = np.asarray(Image.open(known.parent / "input.png").convert("RGB"))
    truth = np.fromfile(known.parent / "output0.f32", "f").reshape(2, 320, 320).argmax(0)

    def overlap(line):
        properties = shlex.split(line[line.index("mean=") :])
        labels = segment([photo], "cpu", tmp_path / "m.onnx", "render=labels", *properties)[0]
        return (labels & truth).sum() / (labels | truth).sum()

    assert max(map(overlap, offered)) > 0.9
