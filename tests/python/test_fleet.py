"""python -m gpuseg.fleet. Ray only ever runs in a network namespace that has only loopback."""

import importlib.util
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import package
import pytest
from cluster import isolated
from package import QUADRANTS, scene
from PIL import Image

package.load()
from gpuseg import _fleet_folder as folders  # noqa: E402
from gpuseg._video import WORKER  # noqa: E402

FLEET = [sys.executable, "-m", "gpuseg.fleet"]
MODEL = f"model-file={QUADRANTS}"


@pytest.fixture
def run_isolated(missing, tmp_path):
    if not importlib.util.find_spec("ray"):
        missing("ray", "Ray is not installed")
    if not shutil.which("ffmpeg"):
        missing("codecs", "ffmpeg is not installed")
    trial = subprocess.run(["env", *isolated("true")], capture_output=True, text=True)
    if trial.returncode:
        pytest.skip(f"no network namespace can be made for Ray: {trial.stderr.strip()}")

    # The paths of Ray's sockets must be short.
    with tempfile.TemporaryDirectory(dir="/tmp") as sessions:
        variables = {
            **os.environ,
            "HOME": sessions,
            "RAY_TMPDIR": sessions,
            "GPUSEG_BACKEND": "cpu",
            # Ray's own patience is too short for a busy machine.
            "RAY_agent_register_timeout_ms": "180000",
            "RAY_worker_register_timeout_seconds": "180",
        }
        yield lambda *command: subprocess.run(
            isolated(*command),
            cwd=tmp_path,
            env=variables,
            capture_output=True,
            text=True,
            timeout=800,
        )


def encode(path, first_step, count):
    frames = np.stack([scene(first_step + i) for i in range(10)])
    command = "ffmpeg -v error -f rawvideo -pix_fmt rgb24 -s 200x132 -r 25 -i - -pix_fmt yuv420p"
    loop = ["-vf", "loop=-1:10", "-frames", str(count), "-preset", "ultrafast"]
    path.parent.mkdir(exist_ok=True)
    subprocess.run([*command.split(), *loop, path], input=frames.tobytes(), check=True)


def undisturbed(source):
    command = ["gpuseg", "run", source, "--results=-", "backend=cpu", MODEL]
    return subprocess.run(command, capture_output=True, check=True).stdout


def visible(folder):
    return sorted(path.name for path in folder.iterdir() if not path.name.startswith("."))


def test_a_node_dies_and_the_results_are_an_undisturbed_runs_on_the_cpu(run_isolated, tmp_path):
    videos = [tmp_path / f"{i}.mkv" for i in range(4)]
    encode(videos[0], 0, 800)
    for video in videos[1:]:
        shutil.copy(videos[0], video)
    (tmp_path / "bad.mp4").write_text("no video")
    (tmp_path / "inputs.txt").write_text("".join(f"{v.name}\n" for v in videos) + "bad.mp4\n")
    Image.fromarray(scene()).save(tmp_path / "camera.jpg")

    script = Path(__file__).with_name("cluster.py")
    done = run_isolated(sys.executable, script, tmp_path, QUADRANTS)
    said = (tmp_path / "said").read_text() if (tmp_path / "said").exists() else ""
    assert done.returncode == 0, done.stderr + said
    seen, out = json.loads((tmp_path / "seen").read_text()), tmp_path / "out"

    streams = {name: pid for name, pid in seen["killed"].items() if name.endswith((".mkv", "json"))}
    assert len(streams) > 1 and len(set(streams.values())) == 1
    assert {(out / f"{v.stem}.ndjson").read_bytes() for v in videos} == {undisturbed(videos[0])}
    recordings = [name for name in visible(out) if "camera" in name]
    assert len(visible(out)) == len(videos) + len(recordings)
    assert [name.split(".")[-2] for name in recordings] == ["0001", "0002"]
    for name in recordings:
        lines = (out / name).read_text().splitlines()
        assert [json.loads(line)["frame"] for line in lines] == list(range(len(lines)))

    assert seen["status"] == 1 and "bad.mp4: " in said
    assert all(words in said.splitlines()[-1] for words in ("4 done", "1 failed", "1 stopped"))
    assert "ray_gpuseg_frames_total{" in seen["metrics"]
    assert "ray_gpuseg_reconnects_total{" in seen["metrics"]
    assert "secret" not in said + seen["metrics"] + (out / folders.RECORD).read_text()


def test_a_local_run_renders_and_a_second_skips_on_the_cpu(run_isolated, tmp_path):
    sources = [tmp_path / name for name in ("a/clé.mp4", "b/clé.mp4", "cut.mkv")]
    for i, source in enumerate(sources):
        encode(source, i, 40)
    sources[2].write_bytes(sources[2].read_bytes()[: sources[2].stat().st_size // 2])
    out = tmp_path / "out"

    done = run_isolated(*FLEET, "a", "b/clé.mp4", "cut.mkv", "out", MODEL, "render=blur")
    assert done.returncode == 1 and "2 done, 1 failed" in done.stderr, done.stderr
    second = next(out.glob("clé-*.ndjson")).stem
    stems = ["clé", second, "cut.partial"]
    assert visible(out) == sorted(stem + kind for stem in stems for kind in (".mp4", ".ndjson"))
    for stem, source in zip(stems[:2], sources, strict=False):
        assert (out / f"{stem}.ndjson").read_bytes() == undisturbed(source)
    command = ["gpuseg", "run", sources[0], tmp_path / "own.mp4", "backend=cpu", "render=blur"]
    subprocess.run([*command, MODEL], check=True)
    sums = [
        subprocess.check_output(["ffmpeg", "-v", "error", "-i", video, "-f", "md5", "-"])
        for video in (tmp_path / "own.mp4", out / "clé.mp4")
    ]
    assert sums[0] == sums[1]

    before = {name: (out / name).stat().st_mtime_ns for name in visible(out)}
    done = run_isolated(*FLEET, "b", "a", "out", MODEL, "render=blur")
    assert done.returncode == 0 and done.stderr.startswith("2 skipped;")
    done = run_isolated(*FLEET, "a", "out", MODEL, "render=pixelate")
    assert done.returncode == 1 and "made with another render" in done.stderr
    assert {name: (out / name).stat().st_mtime_ns for name in visible(out)} == before


def test_a_worker_runs_jobs_at_once_as_the_command_runs_each(backend, tmp_path):
    words = [f"backend={backend}", MODEL]
    sources = [tmp_path / f"{i}.mkv" for i in range(3)]
    for i, source in enumerate(sources):
        picture = f"videotestsrc num-buffers=20 horizontal-speed={i} ! video/x-raw,format=I420"
        coder = f"jpegenc ! matroskamux ! filesink location={source}"
        subprocess.run(f"gst-launch-1.0 -q {picture} ! {coder}".split(), check=True)
    address = f"\0gpuseg-test-{os.getpid()}-{backend}"
    with socket.create_server(address, family=socket.AF_UNIX) as listener:
        subprocess.run([WORKER, "serve", backend, "-1"], stdin=listener, check=True)

    clients = [socket.socket(socket.AF_UNIX) for _ in sources]
    for client, source in zip(clients, sources, strict=True):
        client.connect(address)
        client.sendall("\0".join([str(source), f"--results={source}.out", *words, "\0"]).encode())
    for client, source in zip(clients, sources, strict=True):
        with client, client.makefile() as events:
            assert json.loads(events.readlines()[-1])["event"] == "done"
        wanted = subprocess.check_output(["gpuseg", "run", source, "--results=-", *words])
        assert b"counts" in wanted and Path(f"{source}.out").read_bytes() == wanted


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_list_is_read_as_editors_save_it(tmp_path, encoding):
    text = 'é 1.mp4 \r\n\r\n# a comment\r\n"/b c.mp4"\r\nfile:///d%20e.mp4\nrtsp://f/g#h\né 1.mp4'
    (tmp_path / "list.txt").write_bytes(text.encode(encoding))
    inputs = folders.list_inputs([str(tmp_path / "list.txt")], tmp_path / "out")
    assert inputs == [f"{tmp_path}/é 1.mp4", "/b c.mp4", "/d e.mp4", "rtsp://f/g#h"]


def test_no_output_takes_the_name_of_another_file(tmp_path):
    (tmp_path / "mine.mp4").touch()
    inputs = [f"{tmp_path}/mine.mp4", "/a/x.mp4", "/a/X.mkv", "/a/x.0001.mp4", "rtsp://u:p@h/1?k"]
    with folders.open_folder(tmp_path) as folder:
        names = folder.enrol(inputs, {})
        with pytest.raises(ValueError, match="another fleet"), folders.open_folder(tmp_path):
            pass
    assert [name[:-12] if len(name) > 12 else name for name in names] == [
        *("mine-", "x", "X-", "x.0001-", "h-1")
    ]
    with folders.open_folder(tmp_path) as folder:
        assert folder.enrol([*inputs[:-1], "rtsp://u:new@h/1?k"][::-1], {}) == names[::-1]


def test_a_finished_file_that_changes_is_another_input(tmp_path):
    source, names = tmp_path / "a.mp4", []
    for step, content in enumerate([b"a", b"aa", b"aa", b"aaa", b"aab", None]):
        source.write_bytes(content) if content else source.unlink()
        with folders.open_folder(tmp_path / "out") as folder:
            names += folder.enrol([str(source)], {})
        if step:
            (tmp_path / f"out/{names[-1]}.ndjson").touch()
    assert [names.index(name) for name in names] == [0, 0, 0, 3, 4, 4]
