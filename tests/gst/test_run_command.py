"""gpuseg run's arguments and the safety of its output, and the demo that is built on it."""

import json
import os
import re
import resource
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import checking
import environment
import numpy as np
import pytest
from clips import ffmpeg, frames, make, probe, scene
from interop import jetson
from PIL import Image
from running import attempt, command, contents, run

pytestmark = pytest.mark.usefixtures("in_scratch_folder")

AWKWARD = "-a 'b' \"c\" ! d=é %s\\"
H264 = "-c:v libx264 -pix_fmt yuv420p"


@pytest.mark.parametrize("extension", ["mp4", "mkv", "webm"])
def test_video_keeps_frames_and_sound(codecs, extension):
    make("clip.mp4", f"-f lavfi -i sine=d=1 {H264}", count=10)
    source, result = f"{AWKWARD}.mp4", f"{AWKWARD} out.{extension}"
    shutil.copy("clip.mp4", source)
    done = attempt(source, result, "render=replace")
    assert done.returncode == 0, done.stderr
    assert "100%  10 frames" in done.stderr

    result = Path(result).rename(f"out.{extension}")
    assert probe(result)["streams"][0]["r_frame_rate"] == "10/1"
    assert len(frames(result)) == 10
    assert len(ffmpeg("-i", result, "-ar 8000 -ac 1 -f u8 -")) == pytest.approx(8000, 0.05)
    if extension != "webm":
        assert (
            ffmpeg("-i", result, "-vn -c copy -f data -map 0:a -")[-2000:]
            in Path(source).read_bytes()
        )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["in.png", "in.png"], "would overwrite the input"),
        (["in.png", "link.png"], "would overwrite the input"),
        (["in.png", "old.png", "background-file=./old.png"], "would overwrite the background"),
        (["absent.png", "out.png"], "cannot read absent.png"),
        (["in.png", "out.bmp"], "must end in one of"),
        (["in.png", "nowhere/out.png"], "cannot write in nowhere"),
        (["text.txt", "out.mkv"], "gpuseg run: "),
        (["in.png", "out.png", "colour=red"], "sets no property"),
        (["in.png", "out.png", "opacity=7"], "no value for opacity"),
        (["in.png", "old.png", "model-file=text.txt"], "text.txt"),
        (["text.txt", "old.png"], "neither a PNG nor a JPEG"),
    ],
)
def test_refusals_leave_nothing_behind(tmp_path, arguments, cause):
    Image.new("RGB", (8, 8)).save(tmp_path / "in.png")
    (tmp_path / "link.png").symlink_to("in.png")
    (tmp_path / "text.txt").write_text("Just words.\n")
    (tmp_path / "old.png").write_text("precious")
    before = contents(tmp_path)
    done = attempt(*arguments)
    assert done.returncode == 1
    assert cause in done.stderr
    assert contents(tmp_path) == before


def test_names_do_not_act_on_the_terminal():
    name = "\x1b]0;title\x07\x9b"
    Image.new("RGB", (8, 8)).save("in.png")
    Path(f"{name}.png").write_text("Just words.")
    for arguments in [
        (name, "out.png"),
        (f"{name}.png", "out.png"),
        ("in.png", name),
        ("in.png", f"{name}/out.png"),
        ("in.png", "out.png", f"background-file={name}.png"),
        ("in.png", "out.png", f"render={name}"),
    ]:
        text = attempt(*arguments).stderr
        assert "\\x1b]0;title" in text and text.rstrip().isprintable()


def test_output_keeps_its_link_and_permissions():
    Image.new("RGB", (8, 8)).save("in.png")
    Path("private.png").touch(0o600)
    Path("out.png").symlink_to("private.png")
    run("in.png", "out.png")
    assert Path("out.png").is_symlink() and Image.open("private.png").size == (8, 8)
    assert Path("private.png").stat().st_mode & 0o777 == 0o600
    assert len(os.listdir()) == 3


def test_results_follow_what_the_standard_output_holds():
    Image.new("RGB", (8, 8)).save("in.png")
    with open("all", "w") as file:
        for _ in range(2):
            subprocess.run(command("in.png", "--results=-"), stdout=file, check=True)
    assert Path("all").read_text().count("\n") == 2


def test_events_of_a_folder():
    Path("in").mkdir()
    Image.new("RGB", (8, 8)).save("in/a.webp")
    Image.new("RGB", (8, 8)).save("in/a2.jfif")
    Image.new("RGB", (8, 8)).save("in/b.TIF")
    Path("in/c.tiff").write_text("Just words.")
    done = attempt("in", "out", "--events=-", "--codec=jpeg")
    skipped, progress, failed = map(json.loads, done.stdout.splitlines()[-3:])
    assert (skipped["event"], skipped["source"]) == ("skipped", "c.tiff")
    assert (progress["event"], progress["frames"], progress["done"]) == ("progress", 3, 1)
    assert (failed["event"], failed["message"]) == ("failed", "skipped 1 of 4 pictures")
    assert done.returncode == 1 and sorted(os.listdir("out")) == ["a.jpg", "a2.jpg", "b.jpg"]


def peak_memory(*words):
    """In MiB. wait4() would count this process's memory too."""
    steady = os.environ | {"MALLOC_MMAP_THRESHOLD_": "65536"}  # or the heap takes long to settle
    with subprocess.Popen(command(*words), stderr=subprocess.DEVNULL, env=steady) as process:
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text()
            if found := re.search(r"VmHWM:\s*(\d+)", status):
                peak = int(found[1]) / 1024
            time.sleep(0.02)
    assert process.returncode == 0
    print(f"{peak:.1f} MiB")
    return peak


def test_a_long_video_takes_no_more_memory(codecs):
    """Its index is allowed for: 200 bytes for each frame and for each packet of sound."""
    make("second.mp4", f"-f lavfi -i sine=d=1:r=8000 {H264} -vf fps=30", (64, 48), 10)
    peaks, lengths = [], (10, 3600 if checking.THOROUGH else 60)
    for seconds in lengths:
        ffmpeg(f"-stream_loop {seconds - 1} -i second.mp4 -c copy in.mp4")
        peaks.append(peak_memory("in.mp4", "out.mp4", "--results=results", "render=blur"))
        assert Path("results").read_text().count("\n") == 30 * seconds
    assert peaks[1] - peaks[0] < 4 + lengths[1] * 38 * 200 / 2**20


def test_many_pictures_take_no_more_memory():
    """Their names are allowed for."""
    Path("in").mkdir()
    for i in range(20):
        Image.fromarray(scene(64 + i, 48)).save(f"in/{i}.{['png', 'jpg', 'webp', 'tif'][i % 4]}")
    originals, peaks = list(Path("in").iterdir()), []
    for count in (100, 10000 if checking.THOROUGH else 400):
        for i in range(len(os.listdir("in")), count):
            shutil.copy(originals[i % 20], f"in/{i}{originals[i % 20].suffix}")
        peaks.append(peak_memory("in", "out", "--results=results", "render=blur"))
        assert len(os.listdir("out")) == count
    assert peaks[1] - peaks[0] < 2 + count * 500 / 2**20


def test_a_failed_write_keeps_the_old_file(tmp_path):
    Image.effect_noise((200, 200), 60).save("in.png")
    Path("out.png").write_text("precious")
    run("in.png", "warm.png")
    before = contents(tmp_path)
    done = subprocess.run(
        command("in.png", "out.png"),
        capture_output=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)),
    )
    assert done.returncode == 1 and b"too large" in done.stderr
    assert contents(tmp_path) == before


def has_written(process):
    for handle in Path(f"/proc/{process.pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            if str(handle.readlink()).startswith(os.getcwd()) and handle.stat().st_size:
                return True
    return False


@contextmanager
def under_way(corpus):
    words = command(corpus / "media/video/walking.mp4", "out.mp4")
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as process:
        while not has_written(process):
            assert process.poll() is None
            time.sleep(0.01)
        yield process


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL], ids=lambda how: how.name)
def test_an_interrupted_job_leaves_nothing_behind(codecs, corpus, how):
    with under_way(corpus) as process:
        process.send_signal(how)
        text = process.communicate(timeout=60)[1]
    assert (process.returncode, "interrupted" in text) in [(1, True), (-signal.SIGKILL, False)]
    assert os.listdir() == []


@pytest.mark.skipif(not checking.THOROUGH, reason="it outwaits a limit of 60 seconds")
def test_a_paused_job_goes_on(codecs, corpus):
    with under_way(corpus) as process:
        process.send_signal(signal.SIGSTOP)
        time.sleep(62)
        process.send_signal(signal.SIGCONT)
        text = process.communicate(timeout=300)[1]
    assert process.returncode == 0, text
    assert probe("out.mp4")["streams"][0]["nb_frames"] == "301"


@pytest.fixture(scope="module")
def on_a_jetson(tmp_path_factory, missing):
    return os.environ | jetson.variables(tmp_path_factory.mktemp("jetson"), missing)


@pytest.mark.parametrize("on", ["cuda", "cpu"])
@pytest.mark.parametrize("codec", [H264, "-c:v mjpeg -pix_fmt yuvj422p"], ids=["h264", "mjpeg"])
def test_behind_a_jetsons_decoder(codecs, on_a_jetson, codec, on):
    """It gives only NVMM, which only CUDA reads. The stand-in for CUDA draws nothing."""
    words = command(make("in.mov", codec), "out.mp4", "render=replace", f"backend={on}")
    log = {"GST_DEBUG": "GST_ELEMENT_FACTORY:4"}
    done = subprocess.run(words, env=on_a_jetson | log, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr[-2000:]
    assert ('creating element "nvv4l2decoder"' in done.stderr) == (on == "cuda")
    after = frames("out.mp4")
    assert after.shape == (4, 96, 160, 3)
    if on == "cpu" or jetson.HAS_GPU:
        assert np.abs(after[:, :56, :56] - frames("in.mov")[:, :56, :56]).mean() < 3
        assert np.abs(after[:, :, 72:] - (0, 255, 0)).mean() < 3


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
