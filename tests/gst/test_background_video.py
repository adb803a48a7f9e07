"""A video as background-file."""

import os
import shutil
import subprocess

import numpy as np
import pytest
from launching import launch
from PIL import Image
from running import thorough

from gst import clips

WIDTH, HEIGHT, STEP = 96, 64, 10
BLUE = f"pattern=blue ! video/x-raw,format=RGBx,width={WIDTH},height={HEIGHT},framerate=30/1"
needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")


def write_film(path, frames, rate, *between):
    height, width, _ = frames[0].shape
    np.stack(frames).astype(np.uint8).tofile(f"{path}.rgb")
    launch(
        *("filesrc", f"location={path}.rgb", "!", "rawvideoparse", "format=rgb"),
        *(f"width={width}", f"height={height}", f"framerate={rate}/1", "!", *between),
        *("pngenc", "!", "qtmux", "!", "filesink", f"location={path}"),
    )
    return path


def numbered(count):
    return [np.full((48, 48, 3), 20 + STEP * i) for i in range(count)]


def numbers(frames):
    return [round((frame[..., :3].mean() - 20) / STEP) for frame in frames]


@pytest.fixture
def element(backend, build):
    model = build / "tests/gst/toy-red.onnx"
    return ["gpusegment", f"backend={backend}", f"model-file={model}", "render=replace"]


@pytest.fixture
def show(element, tmp_path):
    def run(source, background, *more):
        out = tmp_path / "out"
        printed = launch(
            *f"videotestsrc {source} !".split(),
            *(*element, f"background-file={background}", *more, "!", "filesink", f"location={out}"),
        )
        assert "WARNING" not in printed
        return np.fromfile(out, np.uint8).reshape(-1, HEIGHT, WIDTH, 4)

    return run


@pytest.mark.parametrize("rate", [10, 30, 60])
@pytest.mark.parametrize("start", [0, 3601])
def test_loops_with_the_running_time(show, tmp_path, rate, start):
    film = write_film(tmp_path / "film.mov", numbered(7), rate)
    frames = show(f"num-buffers=50 timestamp-offset={start * 10**9} {BLUE}", film)
    assert numbers(frames) == [(30 * start + i) * rate // 30 % 7 for i in range(50)]


def test_speed_changes_nothing(show, tmp_path):
    film = write_film(tmp_path / "film.mov", numbered(7), 25)
    fast = show(f"num-buffers=30 {BLUE}", film, "light-wrap=1")
    slow = show(f"num-buffers=30 {BLUE} ! identity sleep-time=20000", film, "light-wrap=1")
    assert np.array_equal(fast, slow)


def test_a_live_source_keeps_the_film_moving(show, tmp_path):
    film = write_film(tmp_path / "film.mov", numbered(7), 10)
    show(f"num-buffers=1 {BLUE}", film)  # compiles the kernels
    assert set(numbers(show(f"num-buffers=90 is-live=true {BLUE}", film))) == set(range(7))


@needs_ffmpeg
@pytest.mark.parametrize("start", [0, thorough(3), 100])
@pytest.mark.parametrize(
    "name, options",
    [
        ("film.mp4", "-c:v libx264 -bf 3 -g 8"),
        ("film.mkv", "-f lavfi -i sine=d=4 -c:v libx264 -bf 3"),
        ("film.webm", "-c:v libvpx-vp9 -live 1"),
        ("film.avi", "-c:v mjpeg -q:v 2"),
        ("fragments.mp4", "-c:v libx264 -bf 3 -movflags frag_keyframe+empty_moov"),
        ("film.y4m", "-pix_fmt yuv420p"),
        ("alpha.webm", "-c:v libvpx-vp9 -pix_fmt yuva420p"),
        ("film.ivf", "-c:v libvpx"),
    ],
)
def test_files_of_others(show, tmp_path, name, options, start):
    np.stack(numbered(21)).astype(np.uint8).tofile(tmp_path / "rgb")
    film = tmp_path / name
    clips.ffmpeg("-f rawvideo -pix_fmt rgb24 -s 48x48 -r 6 -i", tmp_path / "rgb", options, film)
    frames = show(f"num-buffers=120 timestamp-offset={start * 10**9} {BLUE}", film)
    assert numbers(frames) == [(30 * start + i) // 5 % 21 for i in range(120)]


@needs_ffmpeg
@pytest.mark.parametrize(
    "name, options",
    [
        ("film.avi", "-c:v mjpeg -q:v 2 -pix_fmt yuvj444p"),
        ("film.mov", "-c:v prores_ks -pix_fmt yuva444p10le"),
        (
            "film.mp4",
            "-c:v libx264 -crf 8 -pix_fmt yuvj420p -colorspace smpte170m "
            "-color_primaries bt709 -color_trc bt709",
        ),
    ],
)
def test_colours_are_kept(show, tmp_path, name, options):
    film = clips.make(tmp_path / name, options, (WIDTH, HEIGHT))
    errors = show(f"num-buffers=20 {BLUE}", film)[..., :3] - np.int16(clips.scene(WIDTH, HEIGHT))
    assert np.abs(errors[:, 4::8, 4::8]).mean() < 4


@needs_ffmpeg
def test_a_trimmed_film_that_starts_late(show, tmp_path):
    """Its edit list starts after the key frame."""
    whole = write_film(tmp_path / "whole.mov", numbered(20), 10)
    clips.ffmpeg("-i", whole, "-c:v libx264", tmp_path / "whole.mp4")
    clips.ffmpeg("-ss 0.5 -i", tmp_path / "whole.mp4", "-c copy", tmp_path / "film.mp4")
    frames = show(f"num-buffers=90 timestamp-offset={100 * 10**9} {BLUE}", tmp_path / "film.mp4")
    assert numbers(frames) == [5 + (1000 + i // 3) % 15 for i in range(90)]


@needs_ffmpeg
def test_a_seek_that_misses_the_key_frame(show, tmp_path):
    np.full((20, 48, 64, 3), np.reshape(range(20, 220, STEP), (-1, 1, 1, 1)), np.uint8).tofile(
        tmp_path / "rgb"
    )
    film = tmp_path / "film.ts"
    clips.ffmpeg(
        "-f rawvideo -pix_fmt rgb24 -s 64x48 -r 10 -i",
        tmp_path / "rgb",
        "-c:v libx264 -pix_fmt yuv420p",
        film,
    )
    frames = show(f"num-buffers=15 timestamp-offset={57 * 10**8} {BLUE}", film)
    assert numbers(frames) == [(57 + i // 3) % 20 for i in range(15)]


@needs_ffmpeg  # GStreamer's libav plugin comes with it
@pytest.mark.parametrize("start", [0, 101])
@pytest.mark.parametrize("tenths", [[1], [1, 3, 1, 2]])
def test_a_gif(show, tmp_path, tenths, start):
    first, *rest = (Image.fromarray(np.uint8(frame)) for frame in numbered(len(tenths)))
    times = [100 * each for each in tenths]
    first.save(tmp_path / "a.gif", save_all=True, append_images=rest, duration=times, loop=0)
    lap = np.repeat(range(len(tenths)), tenths)

    frames = show(f"num-buffers=60 timestamp-offset={start * 10**9} {BLUE}", tmp_path / "a.gif")
    assert numbers(frames) == [lap[(10 * start + i // 3) % len(lap)] for i in range(60)]


@pytest.mark.parametrize("stream", ["rotate-0", "rotate-90", "flip-rotate-180"])
@pytest.mark.parametrize("own, turns", [("rotate-0", 0), ("rotate-270", 1)])
def test_covers_as_a_picture_does(show, tmp_path, stream, own, turns):
    scene = clips.scene()
    Image.fromarray(np.rot90(scene, turns)).save(tmp_path / "still.png")
    film = write_film(tmp_path / "film.mov", [scene] * 3, 10)
    if turns:
        clips.set_matrix(film, 0, -1, 1, 0)
    source = f"num-buffers=2 {BLUE} ! taginject tags=image-orientation={stream}"

    assert np.abs(np.int16(show(source, film)) - show(source, tmp_path / "still.png")).max() <= 2


def test_a_film_that_needs_no_conversion(element, tmp_path):
    caps = f"video/x-raw,format=RGB,width={WIDTH},height={HEIGHT}"
    frames = [np.full((HEIGHT, WIDTH, 3), 20 + STEP * i) for i in range(7)]
    film, out = write_film(tmp_path / "film.mov", frames, 30), tmp_path / "out"
    launch(
        *f"videotestsrc num-buffers=20 pattern=blue ! {caps} !".split(),
        *(*element, f"background-file={film}", "!", "filesink", f"location={out}"),
    )
    assert numbers(np.fromfile(out, np.uint8).reshape(20, -1, 3)) == [i % 7 for i in range(20)]


def test_the_last_frame_stays_after_a_failure(element, tmp_path):
    film = write_film(tmp_path / "film.mov", numbered(7), 30)
    frame = np.full((HEIGHT, WIDTH, 4), [0, 0, 255, 255], np.uint8).tobytes()
    command = [
        *"gst-launch-1.0 -q fdsrc ! rawvideoparse format=rgbx framerate=30/1".split(),
        *(f"width={WIDTH}", f"height={HEIGHT}", "!", *element, f"background-file={film}"),
        *("!", "fdsink", "sync=false", "async=false"),
    ]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, env=os.environ | {"GST_DEBUG": "gpuseg:2"}, **pipes) as process:
        process.stdin.write(frame * 2)
        process.stdin.flush()
        first = process.stdout.raw.read(1)
        os.truncate(film, 100)
        rest, printed = process.communicate(frame * 38, timeout=80)
    shown = numbers(np.frombuffer(first + rest, np.uint8).reshape(40, -1, 4))

    assert process.returncode == 0 and b"its last frame stays" in printed
    assert shown[:2] == [0, 1] and len(set(shown[20:])) == 1


def refusal(element, path):
    words = ["videotestsrc", "!", *element, f"background-file={path}", "!", "fakesink"]
    done = subprocess.run(["gst-launch-1.0", *words], capture_output=True, text=True, timeout=60)
    assert done.returncode and done.stderr.count("ERROR: from") == 1
    return done.stderr


@pytest.mark.parametrize("content", [b"", b"words\n" * 999, b"\0\0\0\x20ftypisom" + bytes(999)])
def test_what_is_no_video_is_refused(element, tmp_path, content):
    (tmp_path / "film").write_bytes(content)
    assert "does not play as a video" in refusal(element, tmp_path / "film")


@needs_ffmpeg
@pytest.mark.parametrize(
    "name, source, cause",
    [("a.m4a", "sine=d=1", "holds no video"), ("a.m3u8", "color=d=1", "only names other files")],
)
def test_a_refusal_names_its_cause(element, tmp_path, name, source, cause):
    clips.ffmpeg(f"-f lavfi -i {source}", tmp_path / name)
    assert cause in refusal(element, tmp_path / name)


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir])
def test_only_a_file_is_read(element, tmp_path, make):
    make(tmp_path / "film")
    assert "not a file" in refusal(element, tmp_path / "film")
