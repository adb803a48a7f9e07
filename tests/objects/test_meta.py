"""GpusegObjectsMeta from Python, through the introspection data."""

import json
import os
import subprocess

import numpy as np
import pytest
from PIL import Image

READER = """
import json, sys
import gi, numpy as np
gi.require_version("Gst", "1.0")
gi.require_version("GstGpuseg", "1.0")
from gi.repository import Gst, GstGpuseg as G

Gst.init(None)
pipeline = Gst.parse_launch(sys.argv[1])
pipeline.set_state(Gst.State.PLAYING)
frame = pipeline.get_by_name("sink").emit("try-pull-sample", 300 * Gst.SECOND).get_buffer()
pipeline.set_state(Gst.State.NULL)
del pipeline

meta = G.objects_meta_find(frame, None)
assert G.objects_meta_read(meta)
for i in range(G.objects_meta_get_count(meta)):
    buffer = G.objects_meta_get_mask(meta, i)
    mask = np.frombuffer(buffer.extract_dup(0, buffer.get_size()), np.uint8).reshape(127, 127)
    found = {key: getattr(G, f"objects_meta_get_{key}")(meta, i) for key in sys.argv[2:]}
    y, x = mask.nonzero()
    print(json.dumps({**found, "pixels": len(x), "centre": [x.mean() + 0.5, y.mean() + 0.5]}))
"""


def test_reading(backend, build, tmp_path, gi_python, missing):
    if not (build / "gst/gpuseg/GstGpuseg-1.0.typelib").exists():
        missing("gi", "the build has no introspection data")
    picture = np.zeros((256, 256, 3), np.uint8)
    picture[32:96, 160:240, 1] = 255
    Image.fromarray(picture).save(tmp_path / "green.png")

    description = (
        f'filesrc location="{tmp_path}/green.png" ! pngdec ! videoconvert ! gpusegment render=none '
        f'model-file="{build}/tests/gst/toy-quadrants.onnx" ! gpuresize ! '
        "video/x-raw,width=127,height=127 ! appsink name=sink"
    )
    variables = {"GPUSEG_BACKEND": backend, "GI_TYPELIB_PATH": str(build / "gst/gpuseg")}
    command = [gi_python, "-c", READER, description, "id", "class", "name", "score", "box", "area"]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | variables)
    assert done.returncode == 0 and "CRITICAL" not in done.stderr, done.stderr

    found, scale = json.loads(done.stdout), 127 / 256
    assert (found["id"], found["class"], found["name"]) == (1, 1, "green")
    assert found["score"] == pytest.approx(0.982, abs=0.002)
    assert found["box"] == pytest.approx(np.array([122.4, 12.4, 133.6, 119.6]) * scale, abs=0.1)
    assert found["area"] == found["pixels"] == pytest.approx(64 * 80 * scale**2, rel=0.05)
    assert found["centre"] == pytest.approx([200 * scale, 64 * scale], abs=0.5)
