"""gpuseg run on cameras and URIs. The servers are the tests' own, on the loopback address."""

import fcntl
import http.server
import json
import os
import signal
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import clips
import environment
import numpy as np
import pytest
from clips import ffmpeg, frames, make, probe, scene
from interop import jetson
from PIL import Image
from running import attempt, command, run, thorough

pytestmark = pytest.mark.usefixtures("in_scratch_folder", "codecs")

H264 = "-c:v libx264 -crf 8 -pix_fmt yuv420p"
# A red bar on blue, which goes 4 pixels to the left in each tenth of a second.
BAR = (
    "videotestsrc is-live=true pattern=bar foreground-color=0xffff0000 background-color=0xff0000ff"
    " horizontal-speed=4 ! video/x-raw,format=I420,width={},height={},framerate=10/1"
    " ! x264enc key-int-max=10 {} ! rtph264pay name=pay0"
)
B_FRAMES = "bframes=2 b-adapt=false rc-lookahead=0 sync-lookahead=0 threads=1"
TONE = " audiotestsrc is-live=true ! audio/x-raw,rate=8000 ! alawenc ! rtppcmapay name=pay1"


@pytest.fixture(autouse=True)
def without_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


@contextmanager
def process(words, **options):
    with subprocess.Popen(words, text=True, **options) as child:
        try:
            yield child
        finally:
            child.kill()


def lines(path):
    text = Path(path).read_text() if os.path.exists(path) else ""
    return [json.loads(line) for line in text.split("\n")[:-1]]


def events(*names):
    return [event for event in lines("events") if event["event"] in names]


@contextmanager
def recording(source, result, *words):
    """Gives the process, and a function that waits until a condition holds."""

    def wait_until(condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert client.poll() is None, client.stderr.read()
            assert time.monotonic() < deadline, lines("events")
            time.sleep(0.05)

    words = command(source, result, "--results=results", "--events=events", *words)
    with process(words, stderr=subprocess.PIPE) as client:
        yield client, wait_until


def more_frames(count):
    wanted = len(lines("results")) + count
    return lambda: len(lines("results")) >= wanted


def stop(client):
    client.send_signal(signal.SIGINT)
    text = client.communicate(timeout=60)[1]
    assert client.returncode == 0 and "CRITICAL" not in text, text
    assert lines("events")[-1]["event"] == "done"
    return text


# ---- RTSP ----


@pytest.fixture
def serve(gi_python, missing):
    """Starts a server of a GStreamer description, and returns its URL and its process."""
    check = "import gi; gi.require_version('GstRtspServer', '1.0')"
    if subprocess.run([gi_python, "-c", check], capture_output=True).returncode:
        missing("servers", "gir1.2-gst-rtsp-server-1.0 is absent")

    def start(description, url="//:0/"):
        port = url.rsplit(":", 1)[1].split("/")[0]
        words = [gi_python, environment.SOURCE / "tests/install/rtsp_server.py", description, port]
        server = servers.enter_context(process(words, stdout=subprocess.PIPE))
        return server.stdout.readline().strip(), server

    with ExitStack() as servers:
        yield start


def times_of(path):
    words = "ffprobe -v quiet -select_streams v -show_entries frame=pts_time -of json".split()
    found = json.loads(subprocess.check_output([*words, path]))["frames"]
    return np.array([float(frame["pts_time"]) for frame in found])


def check_bars(path):
    """No frame is out of order, and each is where its time says, but for the shifts with which
    RTCP brings sound and video into step. Returns the times."""
    pixels, times = frames(path), times_of(path)
    is_red = pixels[:, 48, :, 0] > 128
    assert np.abs(pixels[:, 48][~is_red] - (0, 255, 0)).mean() < 12
    place = np.angle(is_red @ np.exp(2j * np.pi * np.arange(160) / 160)) * 160 / 2 / np.pi
    steps = np.diff(times)
    moves = (-np.diff(place) % 160)[steps < 1]
    assert (steps > 0).all() and (moves > 2).all() and (moves < 60).all(), (times, place)
    assert (np.abs(moves - 40 * steps[steps < 1]) > 2.5).sum() <= 4, (times, place)
    return times


@pytest.mark.parametrize(
    ("result", "how", "encoding", "sound"),
    [
        ("out.mp4", signal.SIGKILL, B_FRAMES, TONE),
        ("out.mkv", signal.SIGKILL, "tune=zerolatency", ""),
        thorough("out.mp4", signal.SIGINT, B_FRAMES, ""),
        thorough("out.mov", signal.SIGKILL, "tune=zerolatency", ""),
        thorough("out.mkv", signal.SIGINT, B_FRAMES, TONE),
        thorough("out.webm", signal.SIGKILL, B_FRAMES, TONE),
    ],
    ids=lambda value: {B_FRAMES: "b-frames", TONE: "sound"}.get(value),
)
def test_a_camera_is_killed_and_comes_back(serve, result, how, encoding, sound):
    url, server = serve(BAR.format(160, 96, encoding) + sound)
    secret = url.replace("//", "//admin:hunter2@")
    with recording(secret, result, "render=replace", "smoothing=0") as (client, wait_until):
        wait_until(more_frames(12))
        server.kill()
        wait_until(lambda: len(events("retry")) == 1)
        serve(BAR.format(160, 96, encoding) + sound, url)
        wait_until(lambda: events("reconnected"))
        wait_until(more_frames(30))
        if how == signal.SIGINT:
            text = stop(client)
        else:
            client.kill()
            text = client.communicate()[1]

    assert f"Lost {url}" in text and f"Reconnected to {url}" in text
    assert "reconnecting in 0.5 s" in text and "trying again in 1 s" in text
    assert "hunter2" not in text + Path("events").read_text()
    told = [event["event"] for event in events("connected", "lost", "reconnected")]
    assert told == ["connected", "lost", "reconnected"]

    found, times = lines("results"), check_bars(result)
    assert Path("results").read_text().endswith("}\n")
    assert [line["frame"] for line in found] == list(range(len(found)))
    assert len(times) == len(found) or (how == signal.SIGKILL and len(times) >= len(found) - 20)
    count = min(len(times), len(found))
    assert np.abs(times[:count] - [line["pts"] for line in found[:count]]).max() < 0.03
    before = np.flatnonzero(np.diff(times) > 1.5)[-1] + 1
    assert 12 <= before < len(times) - 5
    if sound:
        heard = np.frombuffer(ffmpeg("-i", result, "-ar 8000 -ac 1 -f s16le -"), "<i2")
        loud = [np.abs(heard[int(t * 8000) :][:400]).max() > 9000 for t in times[[5, before + 5]]]
        assert loud == [True, True]
        assert np.abs(heard[int((times[before] - 0.5) * 8000) :][:400]).max() < 100


@pytest.mark.parametrize("how", [thorough(signal.SIGSTOP), thorough(signal.SIGKILL)], ids=str)
def test_a_camera_comes_back_changed(serve, how):
    """It has another size, and no sound any more."""
    url, server = serve(BAR.format(160, 96, "tune=zerolatency") + TONE)
    with recording(url, "out.mp4", "render=replace") as (client, wait_until):
        wait_until(more_frames(5))
        server.send_signal(how)
        wait_until(lambda: events("lost"))
        server.kill()
        server.wait()
        _, server = serve(BAR.format(320, 192, B_FRAMES), url)
        wait_until(lambda: events("reconnected"))
        wait_until(more_frames(30))
        server.send_signal(how)
        stop(client)
    assert frames("out.mp4").shape == (len(lines("results")), 96, 160, 3)


def test_a_camera_behind_a_jetsons_decoder(serve, missing, tmp_path, monkeypatch):
    """Its frames are NVMM, and it has few. The stand-in for CUDA draws nothing."""
    url, _ = serve(BAR.format(160, 96, B_FRAMES))
    log = {"GST_DEBUG": "GST_ELEMENT_FACTORY:4", "GST_DEBUG_FILE": "log"}
    for name, value in (jetson.variables(tmp_path, missing) | log).items():
        monkeypatch.setenv(name, value)
    with recording(url, "out.mkv", "render=replace", "backend=cuda") as (client, wait_until):
        wait_until(more_frames(12))
        stop(client)
    monkeypatch.delenv("LD_PRELOAD")
    assert 'creating element "nvv4l2decoder"' in Path("log").read_text()
    assert len((check_bars if jetson.HAS_GPU else times_of)("out.mkv")) == len(lines("results"))


def test_a_camera_that_never_answers(serve):
    url, server = serve(BAR.format(160, 96, ""))
    done = attempt(f"{url}-2", "out.mp4", "--results=results")
    assert done.returncode == 1 and "404" in done.stderr
    Path("old.mp4").write_text("precious")
    assert "a recording replaces no file" in attempt(url, "old.mp4").stderr
    assert "is a stream; for its frames" in attempt(url, "out.png").stderr
    assert os.listdir() == ["old.mp4"] and Path("old.mp4").read_text() == "precious"


# ---- V4L2 ----


@pytest.fixture
def camera(mock_devices, monkeypatch):
    Image.fromarray(scene(320, 192)).save("frame.jpg", quality=95, subsampling=1)
    monkeypatch.setenv("GPUSEG_MOCK_FRAME", "frame.jpg")
    Path("video0").symlink_to("/dev/null")
    return Path("video0")


def test_a_usb_camera_is_unplugged_and_plugged_in(camera):
    words = "render=replace", "--codec=x264enc"
    with recording(camera, "out.mkv", *words) as (client, wait_until):
        wait_until(more_frames(5))
        camera.rename("away")
        wait_until(lambda: events("retry"))
        Path("away").rename(camera)
        wait_until(lambda: events("reconnected"))
        wait_until(more_frames(5))
        assert "Reconnected to video0" in stop(client)
    after = frames("out.mkv")
    assert after.shape == (len(lines("results")), 192, 320, 3)
    assert probe("out.mkv")["streams"][0]["r_frame_rate"] == "30/1"
    assert np.abs(after[:, :120, :120] - clips.RED).mean() < 4
    assert np.abs(after[:, :, 140:] - (0, 255, 0)).mean() < 6


def test_a_line_that_a_kill_has_torn_is_cut_off(camera):
    with recording(camera, "%03d.jpg") as (client, wait_until):
        wait_until(lambda: os.path.exists("003.jpg"))
        client.send_signal(signal.SIGSTOP)
        os.waitpid(client.pid, os.WUNTRACED)
        with open("results", "a") as file:
            file.write('{"frame": 9, "obj')
    with open("results") as file:
        fcntl.flock(file, fcntl.LOCK_SH)
        assert file.read().endswith("}\n")
    assert {Image.open(path).convert("RGB").size for path in Path().glob("*.jpg")} == {(320, 192)}


def test_frames_are_dropped_while_nobody_reads(camera):
    words = command(camera, "--results=-", "--events=events")
    with process(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as client:
        fcntl.fcntl(client.stdout, fcntl.F_SETPIPE_SZ, 4096)
        while not any(event["dropped"] for event in events("progress")):
            assert client.poll() is None
            time.sleep(0.1)
        assert "Frames are being dropped" in stop(client)


def test_a_device_that_is_no_camera():
    done = attempt("/dev/null", "out.mp4")
    assert done.returncode == 1 and "cannot read /dev/null: " in done.stderr
    assert os.listdir() == []


# ---- HTTP ----


class Handler(http.server.SimpleHTTPRequestHandler):
    """Serves the folder; /cut/NAME breaks off, and /camera is five frames of Motion JPEG."""

    def do_GET(self):
        with suppress(ConnectionError):
            if self.path.startswith("/cut/"):
                data = Path(self.path[5:]).read_bytes()
                self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n\r\n" % len(data))
                self.wfile.write(data[:-200])
            elif self.path == "/camera":
                self.send_frames(Path("frame.jpg").read_bytes())
            else:
                super().do_GET()

    def send_frames(self, frame):
        self.wfile.write(
            b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace;boundary=b\r\n\r\n"
        )
        for _ in range(5):
            head = b"--b\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(frame)
            self.wfile.write(head + frame + b"\r\n")
            time.sleep(0.05)

    def log_message(self, *_):
        pass


@pytest.fixture
def site():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_file_by_its_uri_is_the_file(site):
    clips.set_matrix(make("a b.mp4", f"-f lavfi -i sine=d=0.4 {H264}"), 0, 1, 1, 0)
    Image.fromarray(scene()).save("picture", "WEBP", lossless=True)
    run("a b.mp4", "local.mp4", "render=blur")
    for uri in (Path("a b.mp4").resolve().as_uri(), f"{site}/a%20b.mp4?token=1"):
        assert run(uri, "out.mp4", "render=blur") == []
        assert np.array_equal(frames("out.mp4"), frames("local.mp4"))
        assert len(probe("out.mp4")["streams"]) == 2
    run(f"{site}/picture", "out.png", "render=none")
    assert np.array_equal(Image.open("out.png"), scene())

    before = sorted(os.listdir())
    for uri, cause in [
        (f"{site}/absent.mp4?token=hunter2", "404"),
        (f"{site}/cut/local.mp4", "cannot read"),
        ("nonsense://here", "no GStreamer plugin takes"),
        (Path("local.mp4").resolve().as_uri(), "would overwrite the input"),
    ]:
        done = attempt(uri, "local.mp4")
        assert done.returncode == 1 and cause in done.stderr and "hunter2" not in done.stderr
    assert sorted(os.listdir()) == before


def test_a_playlist_with_an_end_loses_nothing(site):
    hls = "-g 10 -hls_time 1 -hls_playlist_type vod"
    make("in.m3u8", f"-f lavfi -i sine=d=6 {H264} {hls}", count=60)
    assert run(f"{site}/in.m3u8", "out.mp4", "render=none") == []
    assert np.allclose(np.diff(times_of("out.mp4")), [0.1] * 59, atol=0.002)
    heard = np.frombuffer(ffmpeg("-i out.mp4 -ar 8000 -ac 1 -f s16le -"), "<i2")
    assert np.abs(heard[800:46800]).reshape(-1, 400).max(1).min() > 2000


def test_motion_jpeg_from_a_camera(site):
    Image.fromarray(scene()).save("frame.jpg", quality=95)
    with recording(f"{site}/camera", "out.mp4", "render=none") as (client, wait_until):
        wait_until(lambda: events("reconnected"))
        wait_until(more_frames(2))
        assert "Reconnected" in stop(client)
    assert np.abs(frames("out.mp4")[:, :56, :56] - clips.RED).mean() < 4
    assert (np.diff(times_of("out.mp4")) > 0).all()
