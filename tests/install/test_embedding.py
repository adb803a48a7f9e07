"""The C and Python programs of pipelines/, on the installed library."""

import json
import re

import environment
import numpy as np
import pytest


@pytest.fixture
def red(build):
    return build / "tests/gst/toy-red.onnx"


def test_read_mask(installed, examples, backend, red, tmp_path):
    frames = np.zeros((3, 128, 512, 4), np.uint8)
    frames[0, 32:64, 100:180, 0] = frames[2, 80:120, 300:310, 0] = 255
    frames.tofile(tmp_path / "frames")
    with open(tmp_path / "frames") as source:
        text = installed.output(
            examples / "read-mask",
            512,
            128,
            red,
            stdin=source,
            variables={"GPUSEG_BACKEND": backend},
        )
    first, second, third = text.splitlines()
    assert second == "nothing"
    for line, box in [(first, [100, 32, 80, 32]), (third, [300, 80, 10, 40])]:
        assert list(map(float, line.split()[1::2])) == pytest.approx(box, abs=0.5)


def test_two_pipelines_upload_once(installed, examples, backend, red):
    text = installed.output(examples / "two-pipelines", red, variables={"GPUSEG_BACKEND": backend})
    assert text.splitlines() == [
        f"first: 30 frames on {backend}, {0 if backend == 'cpu' else 30} uploaded",
        f"second: 30 frames on {backend}, 0 uploaded",
    ]


def test_programs_name_the_cause_of_a_failure(installed, examples, red):
    for command, frames, cause in [
        (["read-mask", 1, 1, "absent.onnx"], "RGBA", "absent.onnx"),
        (["read-mask", 1, 1, red], "RGB", "within a frame"),
        (["read-mask", 0, 1], "", "usage"),
        (["two-pipelines", "absent.onnx"], "", "absent.onnx"),
        (["two-pipelines"], "", "gpuseg fetch"),
    ]:
        done = installed.run(examples / command[0], *command[1:], input=frames)
        assert done.returncode in (1, 2)
        assert re.fullmatch(f".*{cause}.*\n", done.stderr)


@pytest.fixture
def python(installed, examples, gi_python):
    """python(code, *arguments) runs code beside the examples, and reads the JSON it prints."""

    def run(code, *arguments, **options):
        return json.loads(
            installed.output(gi_python, "-c", code, *arguments, cwd=examples, **options)
        )

    return run


MANY_FRAMES = """
import json, sys
import numpy as np
from masks import Gst, pull, read_mask

def resident():
    return int(open("/proc/self/statm").read().split()[1]) * 4096

count, right, picture = int(sys.argv[2]), 0, np.zeros((48, 64, 3), np.uint8)
Gst.init(None)
pipeline = Gst.parse_launch(
    "appsrc name=source caps=video/x-raw,format=RGB,width=64,height=48,framerate=0/1 format=time ! "
    f"gpusegment model-file={sys.argv[1]} activation=none smoothing=0 render=none ! "
    "appsink name=sink sync=false"
)
source, sink = pipeline.get_by_name("source"), pipeline.get_by_name("sink")
pipeline.set_state(Gst.State.PLAYING)
for i in range(count):
    picture[:] = 0
    picture[:, i % 64, 0] = 255
    frame = Gst.Buffer.new_allocate(None, picture.size, None)
    frame.fill(0, picture.tobytes())
    source.emit("push-buffer", frame)
    sample = pull(pipeline, sink)
    matte, _ = read_mask(sample.get_buffer(), "matte")
    right += bool(matte.shape == (64, 64) and matte[32].argmax() == i % 64)
    if i == count // 5:
        warm = resident()
print(json.dumps([right, resident() - warm]))
pipeline.set_state(Gst.State.NULL)
"""


def test_python_maps_a_mask_for_every_frame_in_flat_memory(python, backend, build):
    count = 1_000 if environment.compiles_slowly(backend) else 50_000
    model = build / "tests/gst/toy-level.onnx"
    right, growth = python(MANY_FRAMES, model, count, variables={"GPUSEG_BACKEND": backend})
    assert right == count
    assert growth < 1 << 20


INTROSPECTED = """
import json, sys
import gi
gi.require_version("GstGpuseg", "1.0")
from gi.repository import GLib, Gst, GstGpuseg

Gst.init(None)
try:
    GstGpuseg.Context.new("tpu", -1)
except GLib.Error as error:
    refusal = error.message
context = GstGpuseg.Context.new("cpu", -1)
pipeline = Gst.parse_launch(
    "videotestsrc pattern=red ! video/x-raw,format=RGBA,width=128,height=512 ! "
    f"gpusegment name=segment model-file={sys.argv[1]} ! appsink name=sink max-buffers=1"
)
pipeline.set_context(context.pack(True))
pipeline.set_state(Gst.State.PLAYING)
frame = pipeline.get_by_name("sink").emit("try-pull-sample", 60 * Gst.SECOND).get_buffer()
meta = GstGpuseg.mask_meta_find(frame, None)
labels = GstGpuseg.mask_meta_get_labels(meta)
print(json.dumps({
    "refusal": refusal,
    "backend": pipeline.get_by_name("segment").get_property("stats").get_string("backend"),
    "labels": sorted(set(labels.extract_dup(0, labels.get_size()))),
    "classes": len(GstGpuseg.mask_meta_get_class_names(meta)),
    "matrix": list(GstGpuseg.mask_meta_get_matrix(meta)),
}))
pipeline.set_state(Gst.State.NULL)
"""


def test_introspection_data(python, installed, red):
    variables = {"GPUSEG_BACKEND": "auto", "LD_LIBRARY_PATH": str(installed.libdir)}
    result = python(INTROSPECTED, red, variables=variables)
    assert "'tpu' is no back end" in result.pop("refusal")
    matrix = pytest.approx([2, 0, 0.5, 0, 0.5, -0.25, 0, 0, 1])
    assert result == {"backend": "cpu", "labels": [1], "classes": 2, "matrix": matrix}


def test_masks_py_names_a_bad_argument(installed, examples, gi_python, red):
    for arguments, cause in [
        (["nope"], "nope does not exist"),
        ([red, "colour=red"], "'colour' is no property"),
        ([red, "smoothing"], "'' is no value for smoothing"),
        ([red, "smoothing=7"], "'7' is no value"),
        ([red, "background-color=0xff00ff00", "mean=<1,2,3>", "fit=tight"], "'tight' is no value"),
    ]:
        done = installed.run(gi_python, examples / "masks.py", *arguments)
        assert done.returncode == 1
        assert re.fullmatch(f"{cause}.*\n", done.stderr)
