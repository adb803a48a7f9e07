"""gpuseg run, and the demo that is built on it."""

import os
import shutil
import signal
import struct
import subprocess
import time

import environment
import numpy as np
import pytest
from launching import launch
from PIL import Image

AWKWARD = "-a 'b' \"c\" ! d=é %s\\"
UPRIGHT = 0x0112


@pytest.fixture
def run(build, tmp_path):
    def start(*arguments, wait=True):
        model = f"model-file={build / 'tests/gst/toy-red.onnx'}"
        command = [
            "gpuseg",
            "run",
            "--",
            *map(str, arguments[:2]),
            "backend=cpu",
            model,
            *arguments[2:],
        ]
        if not wait:
            return subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True)
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)

    return start


@pytest.fixture
def codecs(missing):
    for element in ("x264enc", "avenc_aac", "avdec_h264"):
        if subprocess.run(["gst-inspect-1.0", "--exists", element]).returncode:
            missing("codecs", f"GStreamer's {element} is not installed")


def make_clip(path, frames=30):
    """Blue, with a red left half, and a tone."""
    launch(
        *f"videotestsrc num-buffers={frames} pattern=bar foreground-color=0xffff0000".split(),
        *"background-color=0xff0000ff ! video/x-raw,format=I420,width=160,height=96".split(),
        *("!", "x264enc", "!", "mux."),
        *f"audiotestsrc num-buffers={frames} samplesperbuffer=1470 ! avenc_aac ! mux.".split(),
        *("mp4mux", "name=mux", "!", "filesink", f"location={path}"),
    )


def stream_of(path, kind, tmp_path, demuxer=None):
    """A stream's caps and buffer times, and its bytes."""
    plain = shutil.copy(path, tmp_path / "plain")
    # If it decodes both streams, decodebin now and then stalls on WebM before so quick a sink.
    decoder = ["decodebin", f"caps={kind}(ANY)", "expose-all-streams=false"]
    reader = [demuxer, "!", kind] if demuxer else decoder
    text = launch(
        *("-v", "filesrc", f"location={plain}", "!", *reader, "!"),
        *("identity", "silent=false", "!", "filesink", f"location={tmp_path / 'stream'}"),
    )
    return text, (tmp_path / "stream").read_bytes()


@pytest.mark.parametrize("extension", ["mp4", "mkv", "webm"])
def test_video_keeps_frames_and_sound(run, codecs, tmp_path, extension):
    make_clip(tmp_path / "clip.mp4")
    source, result = f"{AWKWARD}.mp4", f"{AWKWARD} out.{extension}"
    shutil.copy(tmp_path / "clip.mp4", tmp_path / source)
    done = run(source, result, "render=replace")
    assert done.returncode == 0, done.stderr
    assert "100%  30 frames" in done.stderr

    text, frames = stream_of(tmp_path / result, "video/x-raw", tmp_path)
    assert "framerate=(fraction)30/1" in text
    assert len(frames) == 30 * 160 * 96 * 3 // 2
    green = 145
    assert np.abs(np.frombuffer(frames, np.uint8)[:160].astype(int) - green).min() < 4
    assert len(stream_of(tmp_path / result, "audio/x-raw", tmp_path)[1]) > 44100 * 2 * 0.9
    if extension == "mp4":
        sound = [
            stream_of(tmp_path / f, "audio/mpeg", tmp_path, "qtdemux")[1] for f in (source, result)
        ]
        assert sound[0] == sound[1]


def test_rotated_video_comes_out_upright(run, codecs, tmp_path):
    make_clip(tmp_path / "clip.mp4")
    data = (tmp_path / "clip.mp4").read_bytes()
    size = struct.pack(">2i", 160 << 16, 96 << 16)
    upright = struct.pack(">9i", 1 << 16, 0, 0, 0, 1 << 16, 0, 0, 0, 1 << 30) + size
    turned = struct.pack(">9i", 0, 1 << 16, 0, -1 << 16, 0, 0, 0, 0, 1 << 30) + size
    assert upright in data
    (tmp_path / "clip.mp4").write_bytes(data.replace(upright, turned))

    assert run("clip.mp4", "out.mp4").returncode == 0
    tags = launch(
        "-t", "filesrc", f"location={tmp_path / 'out.mp4'}", "!", "qtdemux", "!", "fakesink"
    )
    assert "rotate-90" not in tags
    assert (
        "width=(int)96, height=(int)160"
        in stream_of(tmp_path / "out.mp4", "video/x-raw", tmp_path)[0]
    )


def sideways_jpeg(path, left, right):
    """Stored on its side; shown upright it is 61 by 40, in two halves."""
    pixels = np.full((40, 61, 3), right, np.uint8)
    pixels[:, :30] = left
    exif = Image.Exif()
    exif[UPRIGHT] = 6
    Image.fromarray(np.rot90(pixels)).save(path, exif=exif, quality=100, subsampling=0)


def test_pictures_honour_exif(run, tmp_path):
    sideways_jpeg(tmp_path / "in.jpg", (255, 0, 0), (0, 0, 255))
    sideways_jpeg(tmp_path / "back.jpg", (0, 0, 0), (0, 200, 200))
    done = run("in.jpg", "out.png", "render=replace", "background-file=back.jpg")
    assert done.returncode == 0, done.stderr
    result = np.asarray(Image.open(tmp_path / "out.png")).astype(int)
    assert result.shape == (40, 61, 3)
    assert np.abs(result[:, :25] - (255, 0, 0)).max() <= 3
    assert np.abs(result[:, 36:] - (0, 200, 200)).max() <= 3


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["in.png", "in.png"], "would overwrite the input"),
        (["in.png", "link.png"], "would overwrite the input"),
        (["in.png", "old.png", "background-file=./old.png"], "would overwrite the background"),
        (["absent.png", "out.png"], "cannot read absent.png"),
        (["in.png", "out.bmp"], "must end in one of"),
        (["in.png", "out.jpg", "render=alpha"], "would lose the transparency"),
        (["in.png", "out.png", "colour=red"], "sets no property"),
        (["in.png", "out.png", "opacity=7"], "no value for opacity"),
        (["in.png", "old.png", "model-file=text.txt"], "text.txt"),
        (["text.txt", "old.png"], "neither a PNG nor a JPEG"),
    ],
)
def test_refusals_leave_nothing_behind(run, tmp_path, arguments, cause):
    Image.new("RGB", (8, 8)).save(tmp_path / "in.png")
    (tmp_path / "link.png").symlink_to("in.png")
    (tmp_path / "text.txt").write_text("Just words.\n")
    (tmp_path / "old.png").write_text("precious")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    done = run(*arguments)
    assert done.returncode == 1
    assert cause in done.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_cut_input_is_reported(run, codecs, corpus, tmp_path):
    clip = (corpus / "media/video/webcam-1.mkv").read_bytes()
    (tmp_path / "cut.mkv").write_bytes(clip[: len(clip) // 4])
    assert "may be cut short" in run("cut.mkv", "out.mkv").stderr


def test_interrupt_leaves_nothing_behind(run, codecs, corpus, tmp_path):
    process = run(corpus / "media/video/walking.mp4", "out.mp4", wait=False)
    while not any(tmp_path.iterdir()) and process.poll() is None:
        time.sleep(0.01)
    process.send_signal(signal.SIGINT)
    assert "interrupted" in process.communicate(timeout=60)[1]
    assert process.returncode == 1
    assert not any(tmp_path.iterdir())


def test_demo_blurs_the_portrait(corpus, tmp_path, missing):
    portrait = "/usr/share/matplotlib/mpl-data/sample_data/grace_hopper.jpg"
    if not os.path.exists(portrait) or not (environment.BUILD / "build.ninja").exists():
        missing("demo", "the demo needs its packages and a build folder")
    if any(name.startswith("video") for name in os.listdir("/dev")):
        pytest.skip("the demo would use this machine's camera")
    settings = {k: v for k, v in os.environ.items() if "DISPLAY" not in k}
    settings["XDG_DATA_HOME"] = str(tmp_path)
    model = corpus / "models/selfie-tflite/model.tflite"
    subprocess.run(["gpuseg", "fetch", "--from", model], check=True, env=settings)

    demo = environment.SOURCE / "pipelines/demo.sh"
    text = subprocess.check_output([demo], cwd=tmp_path, env=settings, text=True)
    assert text.endswith(f"Wrote {tmp_path}/blurred.png\n")
    before, after = (
        np.asarray(Image.open(f)).astype(int) for f in (portrait, tmp_path / "blurred.png")
    )
    face, flag = np.s_[180:280, 220:320], np.s_[20:200, 10:110]
    assert np.abs(before[face] - after[face]).max() <= 2
    assert (
        np.abs(np.diff(after[flag], axis=1)).mean()
        < 0.5 * np.abs(np.diff(before[flag], axis=1)).mean()
    )
