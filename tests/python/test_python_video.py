"""Segmenter.video() reads what `gpuseg run` reads."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import package
import pytest
from package import QUADRANTS, RED, scene

gpuseg = package.load()


@pytest.fixture
def encode(missing, tmp_path):
    if not shutil.which("ffmpeg"):
        missing("codecs", "ffmpeg is not installed")

    def encode(name, frames, options="-pix_fmt yuv420p"):
        height, width, _ = frames[0].shape
        command = f"ffmpeg -v error -f rawvideo -pix_fmt rgb24 -s {width}x{height} -r 10 -i -"
        words = [*command.split(), *options.split(), tmp_path / name]
        subprocess.run(words, input=np.stack(frames).tobytes(), check=True)
        return tmp_path / name

    return encode


def check_lines(source, backend, model):
    command = ["gpuseg", "run", source, "--results=-", f"backend={backend}", f"model-file={model}"]
    lines = [json.loads(line) for line in subprocess.check_output(command).splitlines()]
    results = list(gpuseg.Segmenter(model, backend=backend).video(source))
    assert lines[-1]["objects"]
    assert [result.to_dict() for result in results] == lines
    return results


def test_a_video_gives_the_commands_lines(encode, backend):
    results = check_lines(encode("a b.mp4", [scene(i) for i in range(6)]), backend, QUADRANTS)
    assert [result.pts for result in results] == pytest.approx(np.arange(6) / 10)
    assert np.abs(results[3].render("none").astype(int) - scene(3)).mean() < 20


@pytest.mark.parametrize(
    "name, options",
    [
        ("deep.mkv", "-c:v ffv1 -pix_fmt yuv422p10le -color_trc smpte2084 -colorspace bt2020nc"),
        ("odd.webm", "-vf scale=201:131,setsar=2 -color_range pc -pix_fmt yuv420p"),
        ("grey.avi", "-c:v ffv1 -pix_fmt gray -vf negate"),
    ],
)
def test_other_kinds_do_too_on_the_cpu(encode, name, options):
    results = check_lines(encode(name, [scene(i) for i in range(3)], options), "cpu", RED)
    assert results[0].render("blur").shape == (results[0].height, results[0].width, 3)


def test_a_phones_video_comes_upright_on_the_cpu(encode, tmp_path):
    stored, turned = encode("stored.mp4", [scene()]), tmp_path / "turned.mp4"
    data = bytearray(stored.read_bytes())
    quarter = np.array([0, 1 << 16, 0, -1 << 16, 0], ">i4").tobytes()
    data[(at := data.index(b"tkhd") + 44) : at + len(quarter)] = quarter
    turned.write_bytes(data)
    (result,) = check_lines(turned, "cpu", RED)
    assert np.mean((result.matte > 127) != np.rot90(scene()[..., 0] > 200, -1)) < 0.01


def test_a_background_video_follows_the_time_and_loops_on_the_cpu(encode):
    film = encode("film.mp4", [np.full((64, 64, 3), level, np.uint8) for level in (50, 120, 200)])
    stream = gpuseg.Segmenter(RED, backend="cpu", background_file=film).stream(frame_rate=20)
    results = [stream(scene()) for _ in range(8)]
    levels = [result.render("replace")[-1, 0, 0] for result in [*results, results[2]]]
    assert levels == pytest.approx([50, 50, 120, 120, 200, 200, 50, 50, 120], abs=3)


def test_bad_videos_raise_and_no_process_stays_on_the_cpu(encode, tmp_path):
    segment = gpuseg.Segmenter(RED, backend="cpu")
    whole = encode("a.mkv", [scene(i) for i in range(200)], "-c:v ffv1 -pix_fmt yuv420p")
    (tmp_path / "cut.mkv").write_bytes(whole.read_bytes()[: whole.stat().st_size // 8])
    frames = []
    with pytest.raises(ValueError, match="cut.mkv"):
        frames.extend(result.frame for result in segment.video(tmp_path / "cut.mkv"))
    assert 10 < len(frames) < 30
    with pytest.raises(FileNotFoundError, match="absent.mp4"):
        next(segment.video("absent.mp4"))
    with pytest.raises(ValueError, match="test_python_video.py"):
        next(segment.video(__file__))
    assert next(segment.video(whole)).frame == 0
    assert Path(f"/proc/self/task/{os.getpid()}/children").read_text() == ""


def test_without_gstreamer_it_says_what_to_install_on_the_cpu(tmp_path, monkeypatch):
    """The loader stops at a library that is no library, as it does at one that is absent."""
    (tmp_path / "libgstreamer-1.0.so.0").touch()
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    with pytest.raises(RuntimeError, match="libgstreamer-1.0.so.0.*apt install gstreamer1.0"):
        next(gpuseg.Segmenter(RED, backend="cpu").video(__file__))
