"""The scripts of pipelines/, on the installed plugin. OpenCV decodes what they write."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import checking
import cv2
import numpy as np
import pytest
from interop import jetson

from gst import clips

AWKWARD = "-a 'b' \"c\" ! d=é \\ %s"
RED, GREEN, BLUE = (0, 0, 255), (0, 255, 0), (255, 0, 0)  # as OpenCV orders them
# The toy model finds the red bar, and what is around it turns green.
BARS = "videotestsrc pattern=bar foreground-color=0xffff0000 background-color=0xff0000ff"
SMALL = "video/x-raw,format=I420,width=160,height=90,framerate=10/1"


@pytest.fixture(scope="module", autouse=True)
def codecs(installed, missing):
    if installed.run("gst-inspect-1.0", "x264enc").returncode:
        missing("codecs", "the scripts need x264enc")


@pytest.fixture
def replacing(build):
    return ["render=replace", f"model-file={build / 'tests/gst/toy-red.onnx'}"]


@pytest.fixture(scope="module")
def clip(installed):
    def make(name, source=BARS, frames=5):
        description = f"{source} num-buffers={frames} ! {SMALL} ! jpegenc ! matroskamux"
        installed.output("gst-launch-1.0", *description.split(), "!", "filesink", "location=clip")
        return (installed.home / "clip").rename(installed.home / name)

    return make


@pytest.fixture
def script(installed):
    """The path of a script. They need nothing built."""
    return lambda name: Path(__file__).parents[2] / "pipelines" / name


@contextmanager
def running(installed, *command, variables=None, **options):
    """A process and its children, which end with the block."""
    command = ["timeout", "--kill-after=10", "600", *map(str, command)]
    with subprocess.Popen(
        command, env=installed.variables | (variables or {}), **options
    ) as process:
        try:
            yield process
        finally:
            process.terminate()


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def decode(path):
    capture, frames = cv2.VideoCapture(str(path)), []
    while (result := capture.read())[0]:
        frames.append(result[1])
    return np.array(frames)


def is_colour(pixels, colour):
    return pixels.size > 0 and np.abs(pixels.astype(int) - colour).max() < 60


def is_bar_on_green(frames):
    return is_colour(frames[:, :, 2:18], RED) and is_colour(frames[:, :, 30:], GREEN)


def plain_lens(folder):
    lens = {"camera_matrix": [99, 0, 80, 0, 99, 45, 0, 0, 1], "distortion_coefficients": [0] * 5}
    (folder / "lens.json").write_text(json.dumps(lens))
    return folder / "lens.json"


def test_awkward_names(installed, script, clip, replacing, tmp_path):
    name = f"a={AWKWARD}\udcff"  # like a property, and not UTF-8
    (tmp_path / "link").symlink_to(script("mosaic.sh"))
    shutil.copy(replacing[1].split("=", 1)[1], tmp_path / AWKWARD)
    model = f"model-file={tmp_path / AWKWARD}"
    output = tmp_path / f"{name}.mp4"
    installed.output(tmp_path / "link", clip(name).name, "-o", output, "render=replace", model)
    frames = decode(output.rename(tmp_path / "out.mp4"))
    assert frames.shape == (5, 360, 640, 3)
    assert is_bar_on_green(frames[:, :, ::4])


@pytest.mark.parametrize("extension", ["mp4", "mkv"])
def test_a_phones_video(installed, script, replacing, missing, tmp_path, extension):
    """It is on its side, has 10 bits of PQ, and has a cover."""
    if not shutil.which("ffmpeg"):
        missing("codecs", "ffmpeg is not installed")
    cover, source, output = (tmp_path / n for n in ("cover.jpg", "in.mp4", f"out.{extension}"))
    cv2.imwrite(str(cover), np.random.default_rng(1).integers(0, 256, (32, 32, 3), np.uint8))
    pq = "format=gbrp,zscale=tin=bt709:pin=bt709:t=smpte2084:p=bt2020:m=bt2020nc:r=tv:npl=203"
    clips.make(tmp_path / "pq.mp4", f"-vf {pq} -pix_fmt yuv420p10le -crf 8")
    attach = "-map 0 -map 1 -c copy -disposition:v:1 attached_pic"
    clips.ffmpeg("-i", tmp_path / "pq.mp4", "-i", cover, attach, source)
    clips.set_matrix(source, 0, -1, 1, 0)
    installed.output(script("road.sh"), source, plain_lens(tmp_path), "-o", output, *replacing)

    part = cover.read_bytes()[-200:]
    assert part in source.read_bytes() and part not in output.read_bytes()
    assert clips.probe(output)["streams"][0]["color_transfer"] == "bt709"
    frames = clips.frames(output)
    assert frames.shape == (4, 160, 96, 3)
    assert np.abs(frames[:, 104:, :56] - clips.RED).mean() < 6
    assert np.abs(frames[:, :88] - (0, 255, 0)).mean() < 20


@pytest.mark.parametrize("name", ["in.mjpeg", "in.mkv", "in.jpg", "in.png"])
def test_motion_jpeg_and_pictures(installed, script, replacing, missing, tmp_path, name):
    if not shutil.which("ffmpeg"):
        missing("codecs", "ffmpeg is not installed")
    count, output = 1 if name in ("in.jpg", "in.png") else 4, tmp_path / "out.mp4"
    options = "" if name == "in.png" else "-c:v mjpeg -q:v 2 -pix_fmt yuvj444p"
    source = clips.make(tmp_path / name, options, (640, 360), count)
    installed.output(script("mosaic.sh"), source, "-o", output, *replacing, "render=none")
    frames = clips.frames(output)
    assert len(frames) == count
    assert np.abs(frames - clips.scene(640, 360))[:, 4::8, 4::8].mean() < 6


def test_scripts_refuse_bad_arguments(installed, script, clip, tmp_path):
    source = clip("in.mkv")
    before = source.read_bytes()
    for arguments, cause in [
        (["mosaic.sh", source], "there is no display"),
        (["mosaic.sh", "absent.mkv", "-o", "out.mkv"], "absent.mkv is no camera"),
        (["mosaic.sh", "\x1b[2J", "-o", "out.mkv"], "mosaic.sh: ?[2J is no camera"),
        (["mosaic.sh", source, "-o", "\x1b/out.mkv"], "mosaic.sh: cannot write ?/out.mkv"),
        (["mosaic.sh", source, "-o", source], "exists"),
        (["mosaic.sh", source, "-o", "out.gif"], "must end in"),
        (["mosaic.sh", source, "-o", "out.mkv"], "gpuseg fetch"),
        (["mosaic.sh", source, "-o", "out.mkv", "colour=red"], 'no property "colour"'),
        (["mosaic.sh", source, "classes=a\\"], "backslash"),
        (["mosaic.sh"], "mosaic.sh INPUT"),
        (["road.sh", source], "road.sh INPUT"),
        (["virtual-webcam.sh", source, "-o", source], "is no device"),
        (["virtual-webcam.sh", source, "-o", "/dev/null"], "/dev/null"),
    ]:
        done = installed.run(script(arguments[0]), *arguments[1:], cwd=tmp_path)
        assert done.returncode != 0
        assert cause in done.stdout + done.stderr
    assert source.read_bytes() == before
    assert list(tmp_path.iterdir()) == []


def test_mosaic(installed, script, clip, replacing, tmp_path):
    red, blue = (clip(colour, f"videotestsrc pattern={colour}") for colour in ("red", "blue"))
    inputs = [red, blue.as_uri(), clip("bars")]
    installed.output(script("mosaic.sh"), *inputs, "-o", tmp_path / "out.mkv", *replacing)
    frames = decode(tmp_path / "out.mkv")
    assert frames.shape == (5, 720, 1280, 3)
    assert is_colour(frames[:, :350, :630], RED)
    assert is_colour(frames[:, :350, 650:], GREEN)
    assert is_bar_on_green(frames[:, 370:, :630:4])
    assert is_colour(frames[:, 370:, 650:], 0)


def test_road(installed, script, corpus, tmp_path):
    straight = cv2.imread(str(corpus / "media/photos/road-1.jpg"))
    camera, lens = (
        np.array([[700, 0, 479.5], [0, 700, 269.5], [0, 0, 1]]),
        np.array([-0.2, 0, 0, 0, 0]),
    )
    grid = np.float32(np.dstack(np.meshgrid(range(960), range(540))))
    origins = cv2.undistortPoints(grid.reshape(-1, 1, 2), camera, lens, P=camera).reshape(
        grid.shape
    )
    bent = cv2.remap(straight, origins, None, cv2.INTER_CUBIC)
    cv2.imwrite(str(tmp_path / "bent.png"), bent)
    storage = cv2.FileStorage(str(tmp_path / "lens.yaml"), cv2.FILE_STORAGE_WRITE)
    storage.write("camera_matrix", camera)
    storage.write("distortion_coefficients", lens.reshape(1, 5))
    storage.release()

    model = corpus / "models/deeplab-city-quant-tflite/model.tflite"
    installed.output("gpuseg", "fetch", "deeplab-cityscapes", "--from", model)
    installed.output(script("road.sh"), "bent.png", "lens.yaml", "-o", "out.mkv", cwd=tmp_path)
    (frame,) = decode(tmp_path / "out.mkv")

    def change(picture, region):
        return np.abs(picture[region].astype(int) - straight[region]).mean()

    above, road = np.s_[10:260, 10:950], np.s_[420:520, 400:600]
    assert change(frame, above) < 6 < change(bent, above)
    assert change(frame, road) > 30


@pytest.fixture
def camera(installed, gi_python, missing):
    """Starts an RTSP server of the test's own, and returns its URL and its process id."""
    probe = "import gi; gi.require_version('GstRtspServer', '1.0')"
    if installed.run(gi_python, "-c", probe).returncode:
        missing("servers", "gir1.2-gst-rtsp-server-1.0 is absent")
    stream = f"{BARS} is-live=true ! {SMALL} ! x264enc tune=zerolatency ! rtph264pay name=pay0"
    server = [gi_python, Path(__file__).with_name("rtsp_server.py"), stream]

    def start():
        process = servers.enter_context(
            running(installed, *server, stdout=subprocess.PIPE, text=True)
        )
        return process.stdout.readline().strip(), child_of(process.pid)

    with ExitStack() as servers:
        yield start


def child_of(parent):
    return int(Path(f"/proc/{parent}/task/{parent}/children").read_text())


def fragments(path):
    """Each is half a second of a recording."""
    return path.read_bytes().count(b"moof") if path.exists() else 0


@contextmanager
def recording(installed, output, *command, variables=None):
    options = {"variables": {"no_proxy": "*"} | (variables or {}), "stderr": subprocess.PIPE}
    with running(installed, *command, "-o", output, **options) as client:
        wait_until(lambda: fragments(output) >= 3 or client.poll() is not None)
        yield client


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL], ids=lambda how: how.name)
def test_rtsp(installed, script, replacing, camera, tmp_path, how):
    output = tmp_path / "out.mp4"
    with recording(installed, output, script("mosaic.sh"), camera()[0], *replacing) as client:
        os.kill(child_of(client.pid), how)
        client.communicate(timeout=60)  # until the pipeline has closed its stderr too
        assert (client.returncode == 0) == (how == signal.SIGTERM)
    frames = decode(output)
    assert len(frames) >= 10
    assert is_bar_on_green(frames[:, :, ::4])


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP], ids=["closed", "silent"])
def test_rtsp_tells_of_a_lost_camera(installed, script, replacing, camera, tmp_path, how):
    if how == signal.SIGSTOP and not checking.THOROUGH:
        pytest.skip("a silent camera takes half a minute to time out")
    (url, server), output = camera(), tmp_path / "out.mp4"
    refused = installed.run(
        script("mosaic.sh"), f"{url}-2", "-o", output, *replacing, variables={"no_proxy": "*"}
    )
    assert refused.returncode != 0 and "404" in refused.stderr

    with recording(installed, output, script("mosaic.sh"), url, *replacing) as client:
        os.kill(server, how)
        assert f"lost the camera {url}" in client.communicate(timeout=120)[1].decode()
        assert client.returncode == 1
    assert is_bar_on_green(decode(output)[:10, :, ::4])


def test_mosaic_outlives_a_camera(installed, script, replacing, camera, tmp_path):
    (first, server), (second, _), output = camera(), camera(), tmp_path / "out.mp4"
    with recording(installed, output, script("mosaic.sh"), first, second, *replacing) as client:
        os.kill(server, signal.SIGKILL)
        assert any(f"lost the camera {first}".encode() in line for line in client.stderr)
        before = fragments(output)
        wait_until(lambda: fragments(output) > before + 3 or client.poll() is not None)
        if client.poll() is not None:  # the server died with data unread, which resets
            assert client.returncode == 1 and is_bar_on_green(decode(output)[-9:-8, :, 640::4])
            return
        unfinished = shutil.copy(output, tmp_path / "unfinished.mp4")
        os.kill(child_of(client.pid), signal.SIGTERM)
        assert client.wait(60) == 1

    for frames in (decode(output), decode(unfinished)):
        assert len(frames) > 20
        assert is_bar_on_green(frames[-9:-8, :, 640::4])
        assert not is_bar_on_green(frames[-1:, :, :640:4])


@pytest.fixture(scope="module")
def mock_jetson(tmp_path_factory, missing):
    return jetson.variables(tmp_path_factory.mktemp("jetson"), missing)


@pytest.mark.parametrize("on", ["cuda", "cpu"])
@pytest.mark.parametrize("name", ["mosaic.sh", "road.sh", "rtsp"])
def test_behind_a_jetsons_decoder(
    installed, script, clip, replacing, mock_jetson, request, tmp_path, name, on
):
    """It gives only NVMM, which only CUDA reads. The stand-in for CUDA draws nothing."""
    output, log = tmp_path / "out.mp4", tmp_path / "log"
    variables = mock_jetson | {"GST_DEBUG": "GST_ELEMENT_FACTORY:4", "GST_DEBUG_FILE": str(log)}
    properties = [*replacing, f"backend={on}"]
    if name == "rtsp":
        command = [script("mosaic.sh"), request.getfixturevalue("camera")()[0], *properties]
        with recording(installed, output, *command, variables=variables) as client:
            os.kill(child_of(client.pid), signal.SIGTERM)
            assert client.wait(60) == 0
    else:
        operands = [clip("in.mkv"), *[plain_lens(tmp_path)] * (name == "road.sh")]
        installed.output(script(name), *operands, "-o", output, *properties, variables=variables)

    assert ('creating element "nvv4l2decoder"' in log.read_text()) == (on == "cuda")
    frames = decode(output)
    assert len(frames) >= 5
    if on == "cpu" or jetson.HAS_GPU:
        assert is_bar_on_green(frames[:, :, :: frames.shape[2] // 160])


PIPEWIRE = """
context.properties = { core.daemon = true core.name = pipewire-0 support.dbus = false }
context.spa-libs = { support.* = support/libspa-support }
context.modules = [
  { name = libpipewire-module-protocol-native }
  { name = libpipewire-module-access }
  { name = libpipewire-module-client-node }
  { name = libpipewire-module-link-factory }
]
"""
PIPEWIRE_CLIENT = """
context.properties = { support.dbus = false }
context.spa-libs = { support.* = support/libspa-support }
context.modules = [
  { name = libpipewire-module-protocol-native }
  { name = libpipewire-module-client-node }
  { name = libpipewire-module-adapter }
  { name = libpipewire-module-metadata }
]
"""


@pytest.fixture
def pipewire(installed, missing):
    """The variables that lead to a PipeWire server of the test's own."""
    if not shutil.which("pipewire") or installed.run("gst-inspect-1.0", "pipewiresink").returncode:
        missing("servers", "pipewire or gstreamer1.0-pipewire is absent")
    with tempfile.TemporaryDirectory() as folder:  # short enough for a socket's name
        Path(folder, "pipewire.conf").write_text(PIPEWIRE)
        Path(folder, "client.conf").write_text(PIPEWIRE_CLIENT)
        variables = dict.fromkeys(("PIPEWIRE_RUNTIME_DIR", "PIPEWIRE_CONFIG_DIR"), folder)
        variables["PIPEWIRE_REMOTE"] = "pipewire-0"
        with running(installed, "pipewire", variables=variables):
            wait_until(Path(folder, "pipewire-0").exists)
            yield variables


def test_virtual_webcam(installed, script, clip, replacing, pipewire, tmp_path):
    def ports(direction):
        return installed.output("pw-link", direction, variables=pipewire).splitlines()

    camera = [script("virtual-webcam.sh"), clip("long.mkv", frames=1200), *replacing, "qos=false"]
    viewer = "gst-launch-1.0 pipewiresrc num-buffers=3 ! filesink location=seen"
    with running(installed, *camera, variables=pipewire):
        wait_until(lambda: ports("--output"))
        assert "Video/Source" in installed.output("pw-cli", "ls", "Node", variables=pipewire)
        with running(installed, *viewer.split(), variables=pipewire, cwd=tmp_path) as process:
            wait_until(lambda: ports("--input"))
            # On a desktop the session manager makes this link.
            installed.output("pw-link", *ports("--output"), *ports("--input"), variables=pipewire)
            assert process.wait(120) == 0

    packed = np.fromfile(tmp_path / "seen", np.uint8).reshape(3, 90, 160, 2)
    assert is_bar_on_green(np.array([cv2.cvtColor(f, cv2.COLOR_YUV2BGR_YUY2) for f in packed]))
