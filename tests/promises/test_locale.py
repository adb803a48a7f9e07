"""No result depends on the locale: the same commands under C and under two real ones.

German writes a decimal comma. Turkish does too, and its capital I is not the capital of i.
"""

import json
import os
import re
import shutil
import subprocess

import pytest

SOURCE = "videotestsrc num-buffers=2 ! video/x-raw,format=RGBA,width=96,height=64 !".split()
LENS = """image_width: 96
image_height: 64
camera_matrix: {rows: 3, cols: 3, data: [58.25, 0, 47.5, 0, 57.75, 31.5, 0, 0, 1]}
distortion_model: equidistant
distortion_coefficients: {rows: 1, cols: 4, data: [-0.125, 2.5e-2, 0.0, 0.0]}
"""


@pytest.fixture(params=["de_DE.UTF-8", "tr_TR.UTF-8"])
def locale(request, missing):
    if run(request.param, "locale", "decimal_point") != b",\n":
        missing("locales", f"the locale {request.param} is not installed")
    return request.param


@pytest.fixture
def model(build, tmp_path):
    return shutil.copy(build / "tests/gst/toy-colours.onnx", tmp_path / "model.onnx")


def run(locale, *command, **variables):
    variables = {**os.environ, "LC_ALL": locale, **variables}
    done = subprocess.run(list(map(str, command)), env=variables, capture_output=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_elements_and_their_files(locale, backend, model, tmp_path):
    """gst-launch-1.0 adopts the locale. The class is named with a capital I."""
    (tmp_path / "lens.yaml").write_text(LENS)
    (tmp_path / "labels.txt").write_text("ground\npink\nlime\nindigo\n")

    def launch(locale, threshold):
        return run(
            locale,
            *("gst-launch-1.0", "-q", *SOURCE),
            *("gpuwarp", f"calibration-file={tmp_path / 'lens.yaml'}", "zoom=1.25", "!"),
            *("gpusegment", f"model-file={model}", f"labels-file={tmp_path / 'labels.txt'}"),
            *("classes=PINK,INDIGO", "mean=<0.5>", "std=<254.5>", f"threshold={threshold}"),
            *("render=mask", "!", "fdsink"),
            GPUSEG_BACKEND=backend.upper(),
        )

    expected = launch("C", 0.25)
    assert len(expected) == 2 * 96 * 64 and {0, 255} < set(expected)
    assert launch(locale, 0.25) == expected


def test_json(locale, model):
    output = run(
        locale, "gpuseg", "bench", model, "--backend=cpu", "--json", "--layers", "--seconds=0.02"
    )
    result = json.loads(output)
    assert 0 < result["min_us"] <= result["median_us"] <= result["max_us"]
    assert re.search(rb'"median_us": \d+\.\d+,', output) and result["layers"]


def test_modelinfo_is_written_and_read_alike(locale, model):
    info = model.with_name("model.onnx.modelinfo")
    results = []
    for name in ("C", locale):
        info.unlink(missing_ok=True)
        run(name, "gpuseg", "inspect", model, "--mean=12.5", "--std=57.25", "--write-modelinfo")
        results.append((info.read_bytes(), run(name, "gpuseg", "inspect", model)))
    assert results[0] == results[1] and b"57.25" in results[1][1]


def test_library_calls_nothing_that_follows_the_locale(build, missing):
    if not shutil.which("nm"):
        missing("binutils", "nm is not installed")
    symbols = run("C", "nm", "--dynamic", "--undefined-only", build / "gst/libgstgpuseg-1.0.so")
    names = set(re.findall(r" U (\w+)", symbols.decode()))
    banned = r"(g_)?strto(d|f|ld)|atof|.*scanf|to(low|upp)er|__ctype_.*|strn?casecmp|setlocale"
    assert "g_ascii_strtod" in names
    assert [name for name in names if re.fullmatch(banned, name)] == []
