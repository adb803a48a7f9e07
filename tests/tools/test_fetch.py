"""gpuseg fetch and gpuseg devices. Downloads come from a server on the loopback address."""

import functools
import http.server
import os
import re
import subprocess
import threading
import zipfile

import pytest

MEMBER = "mediapipe/modules/selfie_segmentation/selfie_segmentation.tflite"


@pytest.fixture
def gpuseg(tmp_path):
    settings = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
    settings |= {"XDG_DATA_HOME": str(tmp_path / "data"), "XDG_DATA_DIRS": str(tmp_path / "none")}

    def call(*arguments, **variables):
        command = ["gpuseg", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, env=settings | variables)

    return call


@pytest.fixture
def model(corpus):
    return corpus / "models/selfie-tflite/model.tflite"


@pytest.fixture
def installed(tmp_path):
    return tmp_path / "data/gpuseg/models/selfie.tflite"


@pytest.fixture
def server(tmp_path):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as instance:
        threading.Thread(target=instance.serve_forever).start()
        yield f"http://127.0.0.1:{instance.server_port}"
        instance.shutdown()


def test_installs_from_a_file_and_then_has_it(gpuseg, model, installed):
    assert "not installed" in gpuseg("fetch", "--list").stdout.splitlines()[2]
    assert gpuseg("fetch", "--from", model).returncode == 0
    assert installed.read_bytes() == model.read_bytes()
    assert os.listdir(installed.parent) == [installed.name]
    assert str(installed) in gpuseg("fetch", "--list").stdout

    again = gpuseg("fetch")
    assert (again.returncode, again.stderr) == (0, "")
    assert "Apache-2.0" in again.stdout


def test_downloads_and_unpacks_a_wheel(gpuseg, model, installed, server, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.whl", "w", zipfile.ZIP_DEFLATED) as wheel:
        wheel.write(model, MEMBER)
    assert gpuseg("fetch", "selfie", "--from", f"{server}/a.whl").returncode == 0
    assert installed.read_bytes() == model.read_bytes()


def test_wrong_bytes_leave_the_installed_model_alone(gpuseg, model, installed, server, tmp_path):
    (tmp_path / "cut").write_bytes(model.read_bytes()[:-1])
    (tmp_path / "empty").touch()
    assert gpuseg("fetch", "--from", model).returncode == 0
    for place, cause in [
        (tmp_path / "cut", "SHA-256"),
        (tmp_path / "empty", "SHA-256"),
        (tmp_path / "absent", "absent"),
        (f"{server}/cut", "SHA-256"),
        (f"{server}/absent", "404"),
    ]:
        done = gpuseg("fetch", "--from", place)
        assert done.returncode == 1
        assert cause in done.stderr
        assert installed.read_bytes() == model.read_bytes()


def test_model_of_objects_states_its_licence(gpuseg, corpus, server, tmp_path):
    name = "yolov8n-seg-320-int8"
    (tmp_path / "m").write_bytes((corpus / f"objects/models/{name}.tflite").read_bytes())
    assert re.search(rf"{name}: .*\n  licence: AGPL-3.0", gpuseg("fetch", "--list").stdout)
    assert f"run `gpuseg fetch {name}`" in gpuseg("inspect", name).stderr
    assert "AGPL-3.0" in gpuseg("fetch", name, "--from", f"{server}/m").stdout
    assert "the decoder is yolo" in gpuseg("inspect", name).stdout


def test_a_file_comes_before_a_name(gpuseg, corpus, model, installed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert gpuseg("fetch", "--from", model).returncode == 0
    (tmp_path / "selfie").mkdir()
    assert str(installed) in gpuseg("inspect", "selfie").stdout
    (tmp_path / "selfie").rmdir()
    (tmp_path / "selfie").symlink_to(corpus / "models/hair-tflite/model.tflite")
    assert "hair segmenter" in gpuseg("inspect", "selfie").stdout


def test_unknown_name(gpuseg):
    done = gpuseg("fetch", "teapot")
    assert done.returncode == 1
    assert "no model is called 'teapot'" in done.stderr


def test_devices_says_why_there_is_none(gpuseg, tmp_path):
    text = gpuseg("devices", CUDA_VISIBLE_DEVICES="", OCL_ICD_VENDORS=str(tmp_path)).stdout
    assert re.fullmatch(r"cuda: none: .+\nopencl: none: .+\ncpu 0: .+\nauto: cpu 0\n", text)
    assert "'tpu' is no back end" in gpuseg("devices", GPUSEG_BACKEND="tpu").stderr
