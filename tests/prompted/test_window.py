"""Clicks with a real mouse pointer, in a real window on an X server of the test's own."""

import json
import os
import shutil
import subprocess
import time
from contextlib import contextmanager

import pytest
from prompting import decode_mask
from sam_cases import WALKING, Case

SECONDS = 300


@contextmanager
def running(*command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@pytest.fixture
def display(missing):
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        missing("xvfb", "Xvfb or xdotool is missing")
    command = "Xvfb -displayfd 1 -nolisten tcp -noreset -screen 0 640x480x24".split()
    with running(*command, stdout=subprocess.PIPE, text=True) as server:
        yield os.environ | {"DISPLAY": f":{int(server.stdout.readline())}"}


def test_clicks_in_a_window(display, tiny, corpus, tmp_path):
    Case(WALKING, [120], [], 0).read(corpus).tofile(tmp_path / "frame")
    results = tmp_path / "results"
    results.touch()
    pipeline = (
        f"filesrc location={tmp_path}/frame ! rawvideoparse format=rgb width=768 height=432 ! "
        "imagefreeze is-live=true ! video/x-raw,framerate=2/1 ! "
        f"gpusegment backend=cpu model-file={tiny} model-width=256 interactive=true ! tee name=t ! "
        "queue ! gpuresize ! video/x-raw,width=384,height=216 ! videoconvert ! ximagesink "
        f"t. ! queue ! gpusegresults ! filesink location={results} buffer-mode=unbuffered"
    )

    def wait_until(is_met):
        """`is_met` takes the masks of the latest frame, by id."""
        for _ in range(10 * SECONDS):
            if lines := results.read_text().split("\n")[:-1]:
                objects = json.loads(lines[-1])["objects"]
                if is_met(masks := {each["id"]: decode_mask(each["mask"]) for each in objects}):
                    return masks
            assert player.poll() is None
            time.sleep(0.1)
        pytest.fail("the click had no such effect")

    def xdotool(words):
        command = ["xdotool", *words.split()]
        return subprocess.check_output(command, env=display, text=True, timeout=SECONDS).strip()

    def point_at(x, y):
        return f"mousemove --window {window} {x // 2} {y // 2}"

    with running("gst-launch-1.0", "-q", *pipeline.split(), env=display) as player:
        assert wait_until(lambda masks: True) == {}
        window = xdotool("search --sync --onlyvisible --name gst-launch")
        xdotool(f"{point_at(40, 80)} click 1")
        screen = wait_until(lambda masks: masks)[1]
        assert screen[80, 40] and not screen[:, 150:].any()

        xdotool(f"{point_at(455, 60)} click 1")
        assert wait_until(lambda masks: 2 in masks)[2][60, 455]
        xdotool(f"{point_at(453, 230)} keydown shift click 1 keyup shift")
        wait_until(lambda masks: masks[2][60, 455] and masks[2][230, 453])
        xdotool(f"{point_at(455, 60)} click 3")
        masks = wait_until(lambda masks: not masks[2][60, 455])
        assert sorted(masks) == [1, 2] and masks[2][230, 453] and masks[1][80, 40]
