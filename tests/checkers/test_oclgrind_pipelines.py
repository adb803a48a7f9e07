"""Every image and mask kernel under Oclgrind, which reports bad accesses but still exits with 0.

The network's kernels have a test of their own. Sizes are odd, so that every edge is ragged.
"""

import json
import os
import re
import shutil
import subprocess

import environment
import onnx
import pytest
from prompted import toy_sam

RECURRENT = """
<ir_version: 8, opset_import: ["" : 14]>
toy (float[1,4,24,24] picture, float[1,1,24,24] h_in) => (float[1,1,24,24] mask, float[1,1,24,24] h_out) {
  grey = ReduceMean <axes = [1]> (picture)
  h_out = Add (grey, h_in)
  mask = Sigmoid (h_out)
}"""  # noqa: E501

ODD_STRIDE = "rawvideoparse format=rgba width=11 height=31 plane-strides=<47> frame-size=1628 ! "
SEGMENT = "gpusegment model-file={colours} std=<255> "
FED_BACK = "gpusegment model-file={recurrent} std=<255> states=picture=mask "
OBJECTS = "gpusegment model-file={objects} min-score=0.01 "
PROMPTED_KERNELS = {
    f"{name}_stage"
    for name in ["copy_tensor", "fill_tensor", "cut_followed", "list_followed", "report_followed"]
}

CHAINS = [
    ("NV12", "gpuwarp rotation=17 method=bicubic off-edge-pixels=mirror"),
    ("RGBA", "gpuwarp matrix=<1,0.2,-3,0.1,1,2,0.004,0.001,1>"),
    ("GRAY8", ODD_STRIDE + "gpuwarp zoom=0.4 method=nearest-neighbour off-edge-pixels=wrap"),
    ("P010_10LE", "gpuwarp calibration-file={lens} ! video/x-raw,format=YUY2"),
    ("RGBA", "gpuresize ! video/x-raw,width=75,height=19"),
    ("GRAY8", ODD_STRIDE + "gpuresize method=lanczos ! video/x-raw,format=I420,width=13,height=47"),
    ("NV12", SEGMENT + "render=blur blur-radius=5 post-messages=true"),
    ("NV12", SEGMENT + "render=pixelate refine=false"),
    ("NV12", SEGMENT + "render=mask"),
    ("RGB", SEGMENT + "render=overlay mask-grow=5 fit=letterbox"),
    ("RGB", SEGMENT + "render=labels"),
    ("RGB", FED_BACK + "render=replace"),
    ("A420", SEGMENT + "render=replace interval=2 background-color=0x80402010 light-wrap=1"),
    ("RGBA", SEGMENT + "render=blur tiles=<2,1> roi=<3,2,35,30>"),
    ("NV12", OBJECTS + "interval=2"),
    ("NV12", FED_BACK + "render=replace mask-grow=-2 feather=9"),
    ("RGB", OBJECTS + "render=mask invert=true tiles=<2,2> max-objects=2 nms-iou=0.01"),
]


def declared_kernels():
    names = set()
    for folder in ("image", "mask", "objects"):
        for file in (environment.SOURCE / "kernels" / folder).glob("*.cl"):
            text = file.read_text()
            names |= set(re.findall(r"^KERNEL \(.*\)\n(\w+)", text, re.MULTILINE))
            names |= {
                f"{name}_stage"
                for name in re.findall(r"^(?:TEAM_)?STAGE \((\w+)", text, re.MULTILINE)
            }
    return names


@pytest.fixture
def oclgrind(build, missing, tmp_path):
    """Runs a command; returns what Oclgrind found, and the kernels that were launched."""
    if not shutil.which("oclgrind"):
        missing("oclgrind", "Oclgrind is not installed")

    def run(*command):
        trace = tmp_path / "trace.json"
        done = subprocess.run(
            ["oclgrind", "--data-races", *command],
            env={**os.environ, "GPUSEG_TRACE": str(trace), "GPUSEG_CACHE_DIR": str(tmp_path)},
            capture_output=True,
            text=True,
            timeout=800,
        )
        assert done.returncode == 0 and "Oclgrind" in done.stdout, done.stdout + done.stderr
        events = json.loads(trace.read_text())
        findings = [line for line in done.stderr.splitlines() if "generated" not in line]
        return findings, {event["name"] for event in events if event.get("cat") == "kernel"}

    return run


def test_every_kernel_is_clean(oclgrind, build, tmp_path):
    files = {
        "colours": build / "tests/gst/toy-colours.onnx",
        "objects": build / "tests/gst/toy-quadrants.onnx",
        "lens": environment.SOURCE / "tests/image/data/wide-fisheye.yaml",
        "recurrent": tmp_path / "recurrent.onnx",
    }
    onnx.save(onnx.parser.parse_model(RECURRENT), files["recurrent"])
    pipelines = [
        f"videotestsrc num-buffers=3 ! video/x-raw,format={form},width=43,height=37 ! "
        f"{chain.format(**files)} ! fakesink"
        for form, chain in CHAINS
    ]

    findings, launched = oclgrind(build / "tests/tool-play-as-gpu", *pipelines)

    assert findings == []
    # Only a head of queries has masks to survey, and only Python's CUDA tensors are gathered.
    expected = declared_kernels() - PROMPTED_KERNELS - {"survey_masks_stage", "gather"}
    assert expected | {"survey"} <= launched and len(expected) > 10


@pytest.mark.skipif(not os.environ.get("GPUSEG_TEST_THOROUGH"), reason="set GPUSEG_TEST_THOROUGH=1")
def test_prompted_kernels_are_clean(oclgrind, build, tmp_path):
    (tmp_path / "sam").mkdir()
    findings, launched = oclgrind(
        build / "tests/tool-play-as-gpu",
        "videotestsrc num-buffers=2 ! video/x-raw,format=NV12,width=43,height=37 ! "
        f"gpusegment model-file={toy_sam.save(tmp_path / 'sam')} prompts=point=20,20 ! fakesink",
    )
    assert findings == [] and launched >= PROMPTED_KERNELS
