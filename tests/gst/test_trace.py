"""GPUSEG_TRACE, as a user of gst-launch-1.0 meets it."""

import json
import os
import resource
import signal
import subprocess
import time
from collections import Counter, defaultdict
from itertools import pairwise

import pytest

FRAMES = 12
SOURCE = f"videotestsrc num-buffers={FRAMES} ! video/x-raw,format=RGBA,width=320,height=240 !"


def command(backend, *words, source=SOURCE):
    warp = ["gpuwarp", f"backend={backend}", "rotation=10", *words]
    return ["gst-launch-1.0", "-q", *source.split(), *warp, "!", "fakesink"]


def run(arguments, trace, preexec_fn=None, **variables):
    variables = {**os.environ, "GPUSEG_TRACE": str(trace), **variables}
    return subprocess.run(
        arguments, env=variables, capture_output=True, timeout=300, preexec_fn=preexec_fn
    )


def read_rows(trace):
    """Each named row's spans."""
    events = json.loads(trace.read_bytes().decode())
    names = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    rows = defaultdict(list)
    for event in events:
        if event["ph"] == "X":
            rows[names[event["tid"]]].append(event)
    return rows


def named(spans, name):
    return [span for span in spans if span["name"] == name]


def ends_before(first, second):
    slack = 2  # microseconds; CUDA's events are good to about half of one
    return first["ts"] + first["dur"] <= second["ts"] + slack


def test_every_copy_and_kernel_is_there_in_order(backend, build, tmp_path):
    trace = tmp_path / "trace.json"
    trace.write_text("an older and longer file " * 100_000)
    segment = ["gpusegment", "name=second", f"backend={backend}", "render=blur"]
    segment.append(f"model-file={build / 'tests/gst/toy-colours.onnx'}")
    start = time.monotonic()
    done = run(command(backend, "name=first", "!", *segment), trace)
    seconds = time.monotonic() - start
    assert done.returncode == 0, done.stderr

    rows = read_rows(trace)
    warps, composes = named(rows["first"], "warp"), named(rows["second"], "compose_stage")
    assert len(warps) == len(composes) == FRAMES
    chain = [warps, composes]
    if backend != "cpu":
        chain = [named(rows["first uploads"], "upload"), *chain, named(rows["second"], "download")]
        assert Counter(span["args"]["bytes"] for span in chain[0] + chain[-1]) == {
            320 * 240 * 4: 2 * FRAMES
        }
    if backend != "opencl":
        assert len(named(rows["second"], "network")) == FRAMES

    # The rows share one clock: each frame passes through them in turn.
    for frame in zip(*chain, strict=True):
        assert all(ends_before(*pair) for pair in pairwise(frame)), frame
        assert all(span["dur"] > 0 for span in frame)
    for spans in rows.values():
        assert all(ends_before(*pair) for pair in pairwise(spans))
    assert 0 < composes[-1]["ts"] - warps[0]["ts"] < seconds * 1e6


def test_times_follow_a_live_source(backend, tmp_path):
    """Frames 0.5 s apart, for longer than CUDA's differences of times are used."""
    source = "videotestsrc num-buffers=5 ! video/x-raw,format=RGBA,framerate=2/1 ! clocksync !"
    start = time.monotonic()
    assert run(command(backend, "name=w", source=source), tmp_path / "t").returncode == 0
    seconds = time.monotonic() - start

    times = [span["ts"] / 1e6 for span in named(read_rows(tmp_path / "t")["w"], "warp")]
    assert times == sorted(times) and 1 < times[-1] - times[0] < seconds


@pytest.mark.parametrize("locale", ["de_DE.UTF-8", "tr_TR.UTF-8"])
def test_any_name_in_any_locale(locale, build, missing, tmp_path):
    if not (build / "locales" / locale).is_dir():
        missing("locales", f"the locale {locale} is not installed")
    name = 'a"b\\c\td\x01İ}],'
    quoted = name.replace("\\", "\\\\").replace('"', '\\"')
    done = run(command("cpu", f'name="{quoted}"'), tmp_path / "t", LC_ALL=locale)

    assert done.returncode == 0, done.stderr
    assert len(read_rows(tmp_path / "t")[name]) == FRAMES


def test_two_devices_share_the_file(backend, tmp_path):
    words = ["name=a", "!", "gpuwarp", "backend=cpu", "zoom=2", "name=b"]
    assert run(command(backend, *words), tmp_path / "t").returncode == 0

    rows = read_rows(tmp_path / "t")
    assert len(named(rows["a"], "warp")) == len(named(rows["b"], "warp")) == FRAMES
    assert (rows["a"][0]["pid"] == rows["b"][0]["pid"]) == (backend == "cpu")


def test_a_stopped_process_leaves_whole_json(tmp_path):
    trace = tmp_path / "t"
    arguments = command("cpu", "name=w", source="videotestsrc is-live=true !")
    with subprocess.Popen(arguments, env={**os.environ, "GPUSEG_TRACE": str(trace)}) as process:
        try:
            while process.poll() is None and not (trace.exists() and b"warp" in trace.read_bytes()):
                time.sleep(0.02)
        finally:
            process.terminate()
    assert read_rows(trace)["w"]


def test_a_full_disk_cuts_the_trace_and_not_the_stream(tmp_path):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (700, 700))

    done = run(command("cpu", "name=w"), tmp_path / "t", limit_files)

    assert done.returncode == 0 and done.stderr.count(b"ends early") == 1
    assert 0 < len(read_rows(tmp_path / "t")["w"]) < FRAMES


@pytest.mark.parametrize("kind", ["no folder", "pipe"])
def test_a_bad_path_is_one_error(kind, tmp_path):
    trace = tmp_path / "absent/t"
    if kind == "pipe":
        os.mkfifo(trace := tmp_path / "pipe")
    done = run(command("auto"), trace)

    assert done.returncode != 0
    assert done.stderr.count(f"GPUSEG_TRACE: cannot write {trace}".encode()) == 1
