import os
import shutil
import subprocess
from contextlib import suppress

import environment
import pytest


@pytest.fixture
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def has_element(name):
    return subprocess.run(["gst-inspect-1.0", "--exists", name]).returncode == 0


@pytest.fixture(scope="session")
def codecs(missing):
    """ffmpeg, and the plugins of the package group `media`."""
    if not shutil.which("ffmpeg"):
        missing("codecs", "ffmpeg is not installed")
    for element in ("x264enc", "avdec_h264", "vp9enc"):
        if not has_element(element):
            missing("codecs", f"GStreamer's {element} is not installed")


@pytest.fixture(scope="session")
def rare_codecs(codecs, missing):
    """What Debian's builds have, and conda-forge's lack."""
    options = subprocess.run(["ffmpeg", "-version"], capture_output=True, text=True).stdout
    if not (
        has_element("x265enc") and "--enable-libzimg" in options and "--enable-libxvid" in options
    ):
        missing("codecs", "x265enc, or ffmpeg's zscale or libxvid, is not installed")


@pytest.fixture(scope="session")
def mock_plugin_variables(tmp_path_factory):
    folder, name = tmp_path_factory.mktemp("mocks"), "libgstmockdevices.so"
    (folder / name).symlink_to(environment.BUILD / "tests/gst" / name)
    with suppress(KeyError, FileNotFoundError):  # it saves scanning the system's plugins
        shutil.copy(os.environ["GST_REGISTRY_1_0"], folder / "registry.bin")
    path = f"{os.environ['GST_PLUGIN_PATH']}:{folder}"
    return {"GST_PLUGIN_PATH": path, "GST_REGISTRY_1_0": str(folder / "registry.bin")}


@pytest.fixture
def mock_devices(mock_plugin_variables, monkeypatch):
    """The encoder and the camera of mock-devices.c."""
    for name, value in mock_plugin_variables.items():
        monkeypatch.setenv(name, value)
