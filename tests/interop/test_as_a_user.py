"""The example, the self-test and the camera script; the last two also on the mock Jetson."""

import os
import re
import subprocess

import environment
import pytest
from interop import jetson as mock


def run(*command, variables=None):
    return subprocess.run(
        [*map(str, command)],
        env=os.environ | (variables or {}),
        capture_output=True,
        text=True,
        timeout=600,
    )


def verdicts(report):
    return dict(re.findall(r"^([^:\n]+): ((?:ok|skipped|FAILED).*)$", report, re.MULTILINE))


@pytest.fixture(scope="module")
def jetson(tmp_path_factory, corpus, missing):
    """The mock's variables, with the default model installed."""
    variables = mock.variables(tmp_path_factory.mktemp("jetson"), missing)
    if run("gst-inspect-1.0", "--exists", "openh264enc").returncode:
        missing("codecs", "openh264enc is absent")
    model = corpus / "models/selfie-tflite/model.tflite"
    assert run("gpuseg", "fetch", "--from", model, variables=variables).returncode == 0
    return variables


def test_own_context(build, missing):
    if reason := environment.why_absent("opencl"):
        missing("opencl", reason)
    done = run(build / "tests/install/example-own-context")
    assert done.stdout == f"{(320 - 80) * 240} white pixels\n" * 5 + "0 downloads\n", done.stderr


def test_selftest(tmp_path):
    done = run(
        "gpuseg",
        "selftest",
        variables={"XDG_DATA_HOME": str(tmp_path), "XDG_DATA_DIRS": str(tmp_path)},
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert f"plugin: {environment.BUILD}/gst/plugin/" in done.stdout
    results = verdicts(done.stdout)
    for backend in environment.BACKENDS:
        expected = "skipped" if environment.why_absent(backend) else "ok (10 frames"
        assert results[f"warp on {backend}"].startswith(expected)


def test_selftest_on_a_jetson(jetson):
    done = run("gpuseg", "selftest", "--camera", variables=jetson)
    results = verdicts(done.stdout)
    nvmm = ["NVMM in, pitch-linear", "NVMM in, block-linear", "NVMM out"]

    assert re.search("^built for: .*memory:NVMM", done.stdout, re.MULTILINE), done.stderr
    assert results["camera to H.264"] == "ok (30 frames, 0 uploads, 0 downloads)"
    if mock.HAS_GPU:
        assert done.returncode == 0, done.stdout
        assert all("ok (10 frames, 0 uploads" in results[name] for name in nvmm[:2])
        assert results["NVMM out"].endswith(" 0 downloads)")
    else:
        # The stand-in runs no kernels, and that must be noticed.
        assert done.returncode == 1
        assert all("differs from the CPU's" in results[name] for name in nvmm)


@pytest.mark.parametrize("route", [{"NVMM": "1"}, {"NVMM": "0"}, {"X264": "1"}], ids=str)
def test_camera_script(jetson, tmp_path, route, missing):
    if "X264" in route and run("gst-inspect-1.0", "x264enc").returncode:
        missing("codecs", "GStreamer's x264enc is not installed")
    output = tmp_path / "camera 1.mkv"
    done = run(
        *(environment.SOURCE / "pipelines/jetson-camera.sh", "-o", output),
        *(environment.SOURCE / "tests/image/data/wide-fisheye.yaml", "blur-radius=8"),
        variables=jetson | {"WIDTH": "200", "HEIGHT": "200", "FRAMES": "6"} | route,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    frames = tmp_path / "frames"
    run(
        *("gst-launch-1.0", "filesrc", f"location={output}"),
        *"! matroskademux ! h264parse ! openh264dec ! filesink".split(),
        f"location={frames}",
    )
    assert frames.stat().st_size == 6 * 200 * 200 * 3 // 2


@pytest.mark.parametrize("on", ["cuda", "cpu"])
def test_file_behind_the_hardware_decoder(jetson, corpus, tmp_path, on):
    """Only CUDA reads NVMM, so for another back end nvvidconv brings the frames out."""
    first = tmp_path / "first"
    done = run(
        *("gst-launch-1.0", "-v", "filesrc", f"location={next(corpus.rglob('webcam-1.mkv'))}"),
        *"! decodebin ! identity eos-after=2".split(),
        *("! nvvidconv ! video/x-raw" if on == "cpu" else "").split(),
        *f"! gpusegment backend={on} render=mask ! videoconvert ! filesink".split(),
        f"location={first}",
        variables=jetson,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r"GsMockDecoder.*src: caps = video/x-raw\(memory:NVMM\)", done.stdout)
    matte = first.read_bytes()
    assert matte
    if on == "cpu" or mock.HAS_GPU:
        assert 0.1 < sum(value > 127 for value in matte) / len(matte) < 0.7
