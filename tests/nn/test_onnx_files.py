"""ONNX files in forms that the node tests lack, against ONNX Runtime; and bad files."""

import json
import os
import resource
import subprocess
import sys

import numpy as np
import onnx
import onnx_toys
import onnxruntime
import pytest
from nnsupport import Refused, executor_options, gpuseg, infer, relative_error
from onnx import helper
from onnx_toys import noise, parse

X = noise(1, 4, 9, 11)
WEIGHTS = {
    "w": noise(6, 2, 3, 3),
    "back": noise(4, 3, 3, 4),
    "b": noise(6),
    "c": np.abs(noise(4)) + 0.1,
    "up": np.float32([1, 1, 2.5, 3]),
    "down": np.float32([1, 1, 0.6, 1 / 3]),
    "size": np.int64([1, 4, 9, 11]),
    "four": np.array(4),
    "last": np.array(-1),
    "parts": np.int64([2, 4, 3]),
    "blocks": np.int64([1, 12, 33]),
    "canvas": np.int64([7, 32]),
    "block": np.int64([2, 3]),
    "shifts": noise(72, 4, 1, 1),
    "gates": noise(36, 4, 1, 1),
}
PAIRS = "kernel_shape = [2, 2], strides = [2, 2]"


def compare(model, inputs, folder, tolerance=1e-5, **saving):
    model.ir_version = 10
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    outputs = session.run(
        None, {p.name: x for p, x in zip(session.get_inputs(), inputs, strict=True)}
    )
    onnx.save(model, folder / "m.onnx", **saving)
    results = infer(folder / "m.onnx", inputs, len(outputs), executor_options("reference"), folder)
    assert max(relative_error(*pair) for pair in zip(results, outputs, strict=True)) <= tolerance


@pytest.mark.parametrize(
    ("opset", "body"),
    [
        (7, 'y = Upsample<mode = "linear", scales = [1.0, 1.0, 2.0, 1.5]>(x)'),
        (7, "y = Slice<starts = [1, -4], ends = [99, -1], axes = [2, 3]>(x)"),
        (7, 'y = Pad<mode = "reflect", pads = [0, 0, 1, 2, 0, 0, 3, 0]>(x)'),
        (7, "y = BatchNormalization(x, c, c, c, c)"),
        (9, "y = Upsample(x, up)"),
        (9, "y = Clip<min = -0.5>(x)"),
        (10, "y = Resize(x, down)"),
        (10, 'y = Resize<mode = "linear">(x, up)'),
        (11, "y = Softmax<axis = 2>(x)"),
        (11, "a, y = Split<axis = 3, split = [4, 7]>(x)"),
        (11, "a = Unsqueeze<axes = [0, -1]>(x) y = Squeeze<axes = [1]>(a)"),
        (
            13,
            'y = Resize<coordinate_transformation_mode = "align_corners", mode = '
            '"linear">(x, "", down)',
        ),
        (
            13,
            'y = Resize<coordinate_transformation_mode = "asymmetric", nearest_mode = '
            '"floor">(x, "", down)',
        ),
        (17, 'y = Conv<group = 2, auto_pad = "SAME_LOWER", strides = [2, 3]>(x, w, b)'),
        (17, "y = Conv<group = 2, dilations = [2, 1], pads = [0, 1, 2, 3]>(x, w, b)"),
        (
            17,
            "y = ConvTranspose<group = 2, strides = [2, 3], dilations = [2, 1], pads = [1, "
            "0, 0, 2], output_padding = [1, 1]>(x, back, b)",
        ),
        (17, 'y = ConvTranspose<auto_pad = "SAME_LOWER", strides = [2, 3]>(x, back)'),
        (17, "y = ConvTranspose<output_shape = [18, 23], strides = [2, 2]>(x, back)"),
        (17, f"p, i = MaxPool<{PAIRS}>(x) y = MaxUnpool<{PAIRS}>(p, i, size)"),
        (17, "y = GlobalLpPool<p = 3>(x)"),
        (17, 'y = Einsum<equation = "bchw,bqhw,bqiv->bciv">(x, x, x)'),
        (
            22,
            f"y = AveragePool<{PAIRS}, ceil_mode = 1, count_include_pad = 1, pads = [1,0,1,0]>(x)",
        ),
        (
            15,
            "standard, mean, variance = BatchNormalization<training_mode = 1>"
            "(gates, c, c, up, down) y = Conv(x, standard)",
        ),
        (17, "s = SplitToSequence<axis = -1>(x, four) y = SequenceAt(s, last)"),
        (17, "s = SplitToSequence<axis = 2>(x, parts) y = SequenceAt(s, last)"),
        (17, "s = SplitToSequence<axis = 2, keepdims = 0>(x) y = SequenceAt(s, four)"),
        (
            18,
            "flat = Reshape(x, blocks) y = Col2Im<strides = [2, 3], dilations = [2, 1], "
            "pads = [1, 0, 0, 2]>(flat, canvas, block)",
        ),
        (
            22,
            "offsets = Conv<strides = [2, 1]>(x, shifts) mask = Conv<strides = [2, 1]>(x, gates) "
            "y = DeformConv<group = 2, offset_group = 4, strides = [2, 1], dilations = [1, 2], "
            "pads = [1, 2, 1, 2]>(x, w, offsets, b, mask)",
        ),
    ],
)
def test_operator_form(opset, body, tmp_path):
    compare(parse(f"(float[1,4,H,W] x) => (float[] y) {{ {body} }}", WEIGHTS, opset), [X], tmp_path)


def test_shapes_computed_in_the_graph(tmp_path):
    compare(onnx_toys.recurrent(), [noise(1, 3, 9, 12), noise(1, 2, 5, 6)], tmp_path)
    compare(onnx_toys.with_branch(), [noise(1, 3, 9, 12)], tmp_path)


def test_many_computed_indices(tmp_path):
    """Swin and ConViT assign to slices of large tables, which exports like this."""
    steps = "".join(
        f"shifted{i} = Add(places, zero) indices{i} = Unsqueeze(shifted{i}, one)"
        f" mask{i + 1} = ScatterND(mask{i}, indices{i}, values)"
        for i in range(40)
    )
    text = f"""(float[1,1,H,W] x) => (float[] y) {{
        places = Range(zero, count, step)
        values = Cast<to = 1>(places)  length = Shape(places)  mask0 = ConstantOfShape(length)
        {steps}  mean = ReduceMean(mask40)  y = Add(x, mean) }}"""
    numbers = {"zero": np.array(0), "step": np.array(1), "count": np.array(80000)}
    compare(parse(text, numbers | {"one": np.int64([1])}), [noise(1, 1, 4, 4)], tmp_path)


def test_unsorted_nodes(tmp_path):
    model = onnx_toys.recurrent()
    model.graph.node.reverse()
    compare(model, [noise(1, 3, 4, 4), noise(1, 2, 2, 2)], tmp_path)


def test_half_weights(tmp_path):
    text = "(float16[1,4,9,11] x) => (float16[] y) { y = Conv<group = 2>(x, w) }"
    compare(
        parse(text, {"w": WEIGHTS["w"].astype("float16")}), [X.astype("float16")], tmp_path, 1e-3
    )


def test_quantised(tmp_path):
    """The output's range stands in for a ReLU."""
    text = """(float[1,4,9,11] x) => (float[] y) {
        xq = QuantizeLinear(x, step, middle)  xr = DequantizeLinear(xq, step, middle)
        wr = DequantizeLinear<axis = 0>(w, scales)  sum = Conv<group = 2>(xr, wr)
        yq = QuantizeLinear(sum, step)  y = DequantizeLinear(yq, step) }"""
    weights = {"w": (WEIGHTS["w"] * 30).astype("int8"), "scales": np.abs(noise(6)) / 100}
    weights |= {"step": np.array(0.02, "float32"), "middle": np.array(128, "uint8")}
    compare(parse(text, weights), [X], tmp_path, 2e-2)


EXTERNAL = {"save_as_external_data": True, "size_threshold": 0, "location": "m.data"}


def test_external_data(tmp_path):
    compare(onnx_toys.threshold(), [noise(1, 3, 4, 4)], tmp_path, **EXTERNAL)
    os.truncate(tmp_path / "m.data", 8)
    with pytest.raises(Refused, match="external data is truncated"):
        gpuseg("inspect", tmp_path / "m.onnx")


@pytest.mark.parametrize("location", ["../m.data", "{}/m.data", "link"])
def test_external_data_stays_in_the_folder(location, tmp_path):
    onnx.save(onnx_toys.threshold(), tmp_path / "m.onnx", **EXTERNAL)
    model = onnx.load(tmp_path / "m.onnx", load_external_data=False)
    model.graph.initializer[0].external_data[0].value = location.format(tmp_path)
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner/link").symlink_to(tmp_path / "m.data")
    (tmp_path / "inner/m.onnx").write_bytes(model.SerializeToString())
    with pytest.raises(Refused, match="outside the model's folder"):
        gpuseg("inspect", tmp_path / "inner/m.onnx")


def test_external_data_of_a_linked_model(tmp_path):
    """It may lie beside the link or beside the target, and nowhere else."""
    store, work, other = (tmp_path / name for name in ("store", "work", "other"))
    for folder in (store, work, other):
        folder.mkdir()
    onnx.save(onnx_toys.threshold(), store / "m.onnx", **EXTERNAL)
    (work / "m.onnx").symlink_to(store / "m.onnx")
    gpuseg("inspect", work / "m.onnx")
    (store / "m.data").rename(work / "m.data")
    gpuseg("inspect", work / "m.onnx")
    (work / "m.data").rename(other / "m.data")
    (work / "m.data").symlink_to(other / "m.data")
    with pytest.raises(Refused, match="outside the model's folder"):
        gpuseg("inspect", work / "m.onnx")


# ---- Bad files and limits ----


def chain(length):
    """Convolutions with weights of their own, each with a ReLU."""
    model = parse("(float[1,3,8,8] t0) => (float[] mask) { }")
    for i in range(length // 2):
        model.graph.initializer.append(
            onnx.numpy_helper.from_array(np.full((3, 3, 1, 1), i, "f"), f"w{i}")
        )
        model.graph.node.append(helper.make_node("Conv", [f"t{i}", f"w{i}"], [f"c{i}"]))
        model.graph.node.append(helper.make_node("Relu", [f"c{i}"], [f"t{i + 1}"]))
    model.graph.node[-1].output[0] = "mask"
    return model.SerializeToString()


def nested(depth):
    body = "mask = Relu(x)"
    for _ in range(depth):
        body = f"mask = If(x) <then_branch = g () => (float[] mask) {{ {body} }}>"
    return onnx_toys.segmenter(body).SerializeToString()


def ending(body):
    return onnx_toys.segmenter(body).SerializeToString()


def expanded(*shape):
    return f"s = Constant<value_ints = {list(shape)}>() big = Expand(x, s)"


def repeated_nodes(count):
    model = onnx_toys.threshold()
    model.graph.MergeFromString(b"\x0a\x00" * count)
    return model.SerializeToString()


def truncated_tflite():
    return pytest.importorskip("tflite_cases").with_metadata()[:400]


def unknown_tflite():
    cases = pytest.importorskip("tflite_cases")
    return cases.build(cases.Case("edgetpu-custom-op", [cases.PICTURE]))


PEAK = """import resource, subprocess, sys
status = subprocess.run(sys.argv[1:]).returncode
print(status, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""

BAD_FILES = {
    "the file is empty": lambda: b"",
    "Git LFS pointer": lambda: b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n",
    "HTML": lambda: b"\n<!DOCTYPE html><html></html>",
    "PyTorch checkpoint": lambda: b"PK\3\4" + bytes(40),
    "truncated or damaged, or neither": lambda: chain(10)[:300],
    "truncated or damaged TFLite": truncated_tflite,
    "unsupported operator: edgetpu-custom-op": unknown_tflite,
    r"operators: Det, Unique \(2 times\), my.Thing": lambda: ending(
        "a = Unique(x) b = my.Thing(a) c = Det(b) mask = Unique(c)"
    ),
    "depends on itself": lambda: ending("a = Relu(mask) mask = Relu(a)"),
    "Conv 'mask': the weights do not fit": lambda: ending("mask = Conv(x, w)"),
    "must be known before the model runs": lambda: ending("mask = Reshape(x, x)"),
    "an index is outside an axis of 1": lambda: ending(
        "at = Constant<value = int64[1,1] {1}>() mask = ScatterND(x, at, x)"
    ),
    "limit of 100000 layers": lambda: repeated_nodes(100001),
    "limit of 8 deep": lambda: nested(9),
    "limit of 8 axes": lambda: ending(f"{expanded(*[1] * 9)} mask = Relu(big)"),
    "limit of 536870912 elements": lambda: ending(f"{expanded(9999, 1, 1, 1)} mask = Relu(big)"),
    "activations need": lambda: ending(
        f"{expanded(1700, 1, 1, 1)} a = Sin(big) b = Cos(big) c = Exp(big) d = Abs(big)"
        "e = Erf(big) sum = Sum(a, b, c, d, e) mask = ReduceMax<axes = [0]>(sum)"
    ),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_bad_file(cause, tmp_path):
    (tmp_path / "bad.onnx").write_bytes(BAD_FILES[cause]())
    with pytest.raises(Refused, match=rf"^gpuseg inspect: \S+/bad\.onnx: [^\n]*{cause}[^\n]*$"):
        gpuseg("inspect", tmp_path / "bad.onnx")


def test_what_is_not_a_model_file(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(3 << 30)
    for name, cause in {
        "pipe": "regular",
        ".": "folder",
        "huge": "limit",
        "no": "No such",
    }.items():
        with pytest.raises(Refused, match=cause):
            gpuseg("inspect", tmp_path / name)


@pytest.mark.parametrize(
    "head",
    [b"\0\0\0 ftypisom", b"\x1aE\xdf\xa3\xa3B\x86\x81\1", b"RIFF\0\0\0\0AVI ", b"G@\x11\x10"],
)
def test_video_is_refused_unread(head, tmp_path):
    video, model = tmp_path / "video", tmp_path / "m.onnx"
    onnx.save(onnx_toys.threshold(), model)
    video.write_bytes(head)
    os.truncate(video, 500 << 20)
    for name in ("n.modelinfo", "preprocessor_config.json"):
        (tmp_path / name).symlink_to(video)
    (tmp_path / "n.onnx").symlink_to(model)
    for arguments in (
        ["inspect", video],
        ["inspect", tmp_path / "n.onnx"],
        ["inspect", model, "--labels-file", video],
        ["infer", model, "--input", video, "--shape", "1x3x8x8", "--output", tmp_path / "out"],
        ["fetch", "--from", video],
    ):
        # A child's peak memory counts that of its parent, so the measuring one is a fresh Python.
        done = subprocess.run(
            [sys.executable, "-c", PEAK, "gpuseg", *arguments], capture_output=True
        )
        status, kibibytes = map(int, done.stdout.split()[-2:])
        assert status == 1 and kibibytes < 200 << 10, arguments


def test_names_do_not_act_on_the_terminal(tmp_path):
    hostile = "a\x1b[2J\x9b\u202e\rb"
    model = onnx_toys.threshold()
    model.graph.node[0].name = model.graph.node[1].name = hostile
    model.graph.node[1].output[0] = model.graph.output[0].name = hostile
    helper.set_model_props(model, {"labels": f'["room", {json.dumps(hostile)}]'})
    path = tmp_path / f"{hostile}.onnx"
    onnx.save(model, path)
    element = [
        "videotestsrc",
        "num-buffers=1",
        "is-live=true",
        "!",
        "gpusegment",
        f'model-file="{path}"',
    ]
    for command in (
        ["gpuseg", "inspect", "--graph", path],
        ["gpuseg", "inspect", path, "--std", "255", "--write-modelinfo"],
        ["gpuseg", "inspect", f"{path}.absent"],
        ["gpuseg", hostile],
        ["gst-launch-1.0", *element, "backend=cpu", "classes=cat", "!", "fakesink"],
    ):
        done = subprocess.run(command, capture_output=True)
        shown = (done.stdout + done.stderr).decode()
        assert r"a\x1b[2J\u009b\u202e\x0db" in shown, command
        assert not set(shown) & set("\x1b\x9b\u202e\r"), command


def test_long_graph_loads_in_linear_time(tmp_path):
    """Processor time, with room for noise: a quadratic step would give a ratio near 100."""

    def cost(length):
        (tmp_path / "m.onnx").write_bytes(chain(length))
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        assert f"in {length // 2} operations" in gpuseg("inspect", tmp_path / "m.onnx").stdout
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before

    assert cost(40000) < 35 * cost(4000)
