"""gpuseg run --results, and folders of pictures."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import environment
import numpy as np
import pytest
from PIL import Image

MODEL = environment.BUILD / "tests/gst/toy-quadrants.onnx"
SIZES = {"a.png": (128, 128), "b.JPG": (131, 97), "c.jpeg": (70, 200), "d.png": (128, 128)}


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def attempt(*words, backend="cpu", model=MODEL, **options):
    command = ["gpuseg", "run", *words, f"backend={backend}", f"model-file={model}"]
    done = subprocess.run(command, capture_output=True, errors="replace", timeout=300, **options)
    assert "CRITICAL" not in done.stderr and "WARNING **" not in done.stderr, done.stderr
    return done


def run(*words, **options):
    done = attempt(*words, **options)
    assert done.returncode == 0, done.stderr
    return done


def refused(text, *words, **options):
    """It must fail with one line, and leave every file as it was."""

    def files():
        return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}

    before, done = files(), attempt(*words, **options)
    assert done.returncode and text in done.stderr and done.stderr.count("\n") == 1, done.stderr
    assert files() == before


def lines(path="r.json"):
    return [json.loads(line) for line in Path(path).read_text().split("\n")[:-1]]


def picture(width, height, colour=0):
    """A patch of one colour, up and left of the centre."""
    pixels = np.zeros((height, width, 3), np.uint8)
    pixels[height // 8 : 3 * height // 8, width // 8 : 3 * width // 8, colour] = 255
    return Image.fromarray(pixels)


@pytest.fixture
def photos():
    Path("photos").mkdir()
    for i, (name, size) in enumerate(SIZES.items()):
        picture(*size, i % 3).save(Path("photos", name))


@pytest.fixture
def clip(missing):
    """Five frames that are stored on their side, with B-frames and sound."""
    if not shutil.which("ffmpeg") or subprocess.call("gst-inspect-1.0 --exists x264enc".split()):
        missing("codecs", "ffmpeg or x264enc is not installed")
    picture(96, 128).transpose(Image.Transpose.ROTATE_90).save("frame.png")
    for command in (
        "-loop 1 -r 10 -i frame.png -f lavfi -i sine -t 0.5 -pix_fmt yuv420p stored.mp4",
        "-i stored.mp4 -c copy in.mp4",
    ):
        subprocess.run(["ffmpeg", "-v", "error", *command.split()], check=True)
    data = bytearray(Path("in.mp4").read_bytes())
    matrix = data.index(b"tkhd") + 44
    data[matrix : matrix + 20] = np.array([0, 1 << 16, 0, -1 << 16, 0], ">i4").tobytes()
    Path("in.mp4").write_bytes(data)


def test_video(clip, backend):
    done = run("in.mp4", "--results", "r.json", "masks=none", backend=backend)
    assert "Left out" not in done.stderr
    found = lines()
    assert [(line["frame"], line["pts"]) for line in found] == [(i, i / 10) for i in range(5)]
    for line in found:
        (red,) = line["objects"]
        assert (line["width"], line["height"], red["id"], red["name"]) == (96, 128, 1, "red")
        assert red["box"][:2] == [0, 0] and red["area"] == pytest.approx(24 * 32, rel=0.2)
        assert "mask" not in red and "source" not in line

    run("in.mp4", "out.mkv", "--results=both.json", "masks=none", "render=blur", backend=backend)
    assert [len(line["objects"]) for line in lines("both.json")] == [1] * 5
    probe = "ffprobe -v error -count_frames -show_entries stream=nb_read_frames -of csv out.mkv"
    video, _sound = subprocess.check_output(probe.split(), text=True).split()
    assert video == "stream,5"


def test_picture_has_no_ids():
    picture(128, 128, 2).save("in.png")
    line = json.loads(run("in.png", "--results", "-", "masks=polygons").stdout)
    (blue,) = line["objects"]
    assert (blue["id"], blue["name"], len(blue["mask"])) == (None, "blue", 1)
    assert os.listdir() == ["in.png"]


@pytest.mark.parametrize("toy", ["quadrants", "colours"])
def test_folder_equals_its_pictures(photos, backend, toy):
    if toy == "colours" and environment.compiles_slowly(backend):
        pytest.skip("a second model needs a GPU or GPUSEG_TEST_THOROUGH")
    options = {"backend": backend, "model": MODEL.with_name(f"toy-{toy}.onnx")}
    settings = "render=overlay", "smoothing=0.9", "interval=5"
    Path("photos/._a.png").write_text("hidden")
    Path("photos/instances.json").write_text("{}")
    run("photos", "made/out", "--results", "made/out/r.json", *settings, **options)

    found = lines("made/out/r.json")
    assert sorted(os.listdir("made/out")) == [*SIZES, "r.json"]
    for i, (name, line) in enumerate(zip(SIZES, found, strict=True)):
        run(f"photos/{name}", name, "--results", "one.json", *settings, **options)
        assert line == {**lines("one.json")[0], "frame": i, "source": name}
        assert [each["id"] for each in line["objects"]] == [None]
        assert (line["width"], line["height"]) == SIZES[name]
        assert Path("made/out", name).read_bytes() == Path(name).read_bytes()


def test_model_is_loaded_once(photos):
    """It is gone by the time that the first line has been read, and more lines fill the pipe."""
    for i in range(400):
        os.link(f"photos/{list(SIZES)[i % 4]}", f"photos/{'z' * 200}{i:03}.png")
    shutil.copy(MODEL, "model.onnx")
    command = "gpuseg run photos --results - backend=cpu model-file=model.onnx".split()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        os.remove("model.onnx")
        assert len(process.stdout.readlines()) == 403
    assert process.returncode == 0


def test_bad_files_are_named_and_skipped(photos, backend):
    Path("photos/0.jpg").write_bytes(Path("photos/b.JPG").read_bytes()[:700])
    Path("photos/b\x1b.png").write_text("no picture")
    Path("photos/gone.png").symlink_to("nowhere")
    picture(64, 64).save("photos/other.bmp")
    done = attempt("photos", "out", "--results", "r.json", "roi=<0,100,128,100>", backend=backend)
    assert done.returncode == 1 and "skipped 5 of 8 pictures" in done.stderr
    for name in ("0.jpg", "b.JPG: roi lies outside", "gone.png", "other.bmp"):
        assert f"Skipped photos/{name}" in done.stderr
    assert "\x1b" not in done.stderr
    good = ["a.png", "c.jpeg", "d.png"]
    assert [line["source"] for line in lines()] == sorted(os.listdir("out")) == good


def test_names_stay_text():
    Path("photos").mkdir()
    names = ['a "b" \\ ! 猫\n.png', "render=%s.png"]
    for name in [*names, os.fsdecode(b"z\xff.png")]:
        picture(64, 64).save(Path("photos", name))
    run("photos", "out", "--results", "r.json")
    assert [line["source"] for line in lines()] == [*names, "z\ufffd.png"]
    assert sorted(os.listdir("out")) == sorted(os.listdir("photos"))


@pytest.mark.parametrize("render, mode", [("alpha", "RGBA"), ("labels", "L")])
def test_jpeg_becomes_png_where_it_would_spoil(photos, render, mode):
    picture(50, 60).save("photos/a.jpg")
    run("photos", "out", f"render={render}")
    written = {path.name: Image.open(path) for path in Path("out").iterdir()}
    assert sorted(written) == ["a.jpg.png", "a.png", "b.png", "c.png", "d.png"]
    assert (written["a.png"].size, written["a.jpg.png"].size) == (SIZES["a.png"], (50, 60))
    assert {each.mode for each in written.values()} == {mode}


def test_an_assignment_is_never_out(photos):
    refused("needs an OUT", "photos/a.png", "output_name=out.png")
    refused("needs an OUT", "photos", "masks=none")
    run("photos/a.png", "other=out.png")
    assert Path("other=out.png").exists()


def test_refusals(photos):
    Path("r.json").write_text("earlier")
    Path("empty").mkdir()
    Path("link").symlink_to("photos")
    Path("cut.png").write_bytes(Path("photos/a.png").read_bytes()[:100])
    shutil.copy(MODEL, "model.onnx")
    refused("overwrite the input", "photos", "link")
    refused("overwrite the input", "photos", "--results", "link/b.JPG")
    refused("overwrite the input", "photos/a.png", "--results", "link/a.png")
    refused("overwrite the output", "photos/a.png", "x.png", "--results", "empty/../x.png")
    refused("overwrite the model", "photos", "--results", "model.onnx", model="model.onnx")
    refused("not a regular file", "photos", "--results", "empty")
    refused("must be a folder", "photos", "out.mp4")
    refused("has no .png, .jpg", "empty", "--results", "r.json")
    refused("no value for masks", "photos", "--results", "r.json", "masks=bitmap")
    refused("a picture has none", "photos", "out", "objects=1")
    refused("cut.png", "cut.png", "--results", "r.json")
    refused("absent.onnx", "photos", "out", "--results", "r.json", model="absent.onnx")
    refused("no class 'cat'", "photos", "out", "--results", "r.json", "classes=cat")


def test_results_that_cannot_be_written(photos, clip):
    import resource

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300))

    for source in ("photos", "in.mp4"):
        refused("too large", source, "--results", "r.json", preexec_fn=limit)
