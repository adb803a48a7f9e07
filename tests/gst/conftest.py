import shutil
import subprocess

import pytest


@pytest.fixture
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def codecs(missing):
    """ffmpeg, and the plugins of the package group `media`."""
    if not shutil.which("ffmpeg"):
        missing("codecs", "ffmpeg is not installed")
    for element in ("x264enc", "x265enc", "avdec_h264", "vp9enc"):
        if subprocess.run(["gst-inspect-1.0", "--exists", element]).returncode:
            missing("codecs", f"GStreamer's {element} is not installed")
