"""Which output is the mask, if any; its background; and the size at which a model runs."""

import numpy as np
import onnx
import pytest
from launching import segment
from nnsupport import Refused, gpuseg
from onnx_toys import noise, parse, segmenter

EXACT = ("std=<255>", "precision=fp32", "refine=false", "smoothing=0")
RED = np.float32([20, 0, 0]).reshape(1, 3, 1, 1)


def network(outputs, body, size=(128, 128), **weights):
    """`outputs` are names. A weight is an array, a list of integers, or the shape of noise."""
    ports = ", ".join(f"float[] {name}" for name in outputs.split())
    arrays = {
        name: noise(*value) if isinstance(value, tuple) else np.asarray(value)
        for name, value in weights.items()
    }
    return parse(f"(float[1,3,{size[0]},{size[1]}] image) => ({ports}) {{ {body} }}", arrays)


def pooled(name, source, stride):
    window = f"[{stride}, {stride}]"
    return f" {name} = AveragePool<kernel_shape = {window}, strides = {window}>({source}) "


def enlarged(name, source, factor):
    scales = f"{name}_by = Constant<value_floats = [1.0, 1.0, {factor}.0, {factor}.0]>()"
    return f' {scales} {name} = Resize<mode = "linear">({source}, "", {name}_by) '


# ---- Tables ----

VECTOR = "p = GlobalAveragePool(image) f = Flatten(p) v = MatMul(f, w) "
HEADS = "".join(f"{pooled(f'p{s}', 'image', s)} h{s} = Conv(p{s}, w)" for s in (8, 16, 32))
ANCHORS = "".join(f" a{s} = Reshape(h{s}, flat)" for s in (8, 16, 32))
ANCHORS = f"{HEADS} {ANCHORS} boxes = Concat<axis = 2>(a8, a16, a32)"
FINE = f"{pooled('p4', 'image', 4)} masks = Conv(p4, m) "
DETECTOR = {"w": (37, 3, 1, 1), "flat": [1, 37, -1]}

NO_MASKS = {
    "classifier of a square count": (network("v", VECTOR, w=(3, 1024)), "'v' is 1x1024"),
    "classifier of small pictures": (network("v", VECTOR, (32, 32), w=(3, 10)), "1x10"),
    "queries": (network("q", VECTOR + "q = Reshape(v, s)", w=(3, 8100), s=[1, 100, 81]), "100x81"),
    "table in a mask's shape": (
        network("q", VECTOR + "q = Reshape(v, s)", w=(3, 1024), s=[1, 1, 32, 32]),
        "1x1x32x32",
    ),
    "pixels cut into other rows": (
        network("q", FINE + "q = Reshape(masks, s)", m=(1, 3, 1, 1), s=[1, 1, 8, 128]),
        "1x1x8x128",
    ),
    "anchors": (network("boxes", ANCHORS, **DETECTOR), "1x37x336"),
    "anchors of one scale": (network("a8", ANCHORS, **DETECTOR), "1x37x256"),
    "anchors in a grid": (
        network("g", HEADS + " g = Reshape(h8, s)", w=(18, 3, 1, 1), s=[1, 3, 6, 16, 16]),
        "1x3x6x16x16",
    ),
    "one raw head": (network("h32", HEADS, w=(125, 3, 1, 1)), "1x125x4x4"),
    "raw heads": (network("h8 h16 h32", HEADS, w=(255, 3, 1, 1)), "'h16' is 1x255x8x8"),
    "prototypes": (network("masks boxes", FINE + ANCHORS, m=(32, 3, 1, 1), **DETECTOR), "32x32x32"),
    "prototypes and raw heads": (
        network("masks h8 h16", FINE + HEADS, m=(32, 3, 1, 1), w=(114, 3, 1, 1)),
        "1x114x16x16",
    ),
}


@pytest.mark.parametrize("kind", NO_MASKS)
def test_table_is_refused(inspect, kind):
    model, shape = NO_MASKS[kind]
    with pytest.raises(Refused, match=f"is not a mask.*{shape}"):
        inspect(model)


def test_naming_a_table_does_not_make_it_a_mask(inspect):
    with pytest.raises(Refused, match="1x100x81, is not a mask"):
        inspect(NO_MASKS["queries"][0], "--output-name", "q")


@pytest.mark.parametrize("options", [["--decoder", "dense"], ["--output-name", "output1"]])
def test_prototypes_are_no_mask(corpus, options):
    with pytest.raises(Refused, match=r"finds objects.* is 1x116x8400, .* is 1x32x160x160"):
        gpuseg("inspect", corpus / "objects/models/yolo11n-seg-fp16.onnx", *options)


def test_mask_beside_a_table_or_a_class(inspect):
    model = network("boxes masks", FINE + ANCHORS, m=(2, 3, 1, 1), **DETECTOR)
    assert "output 'masks' is" in inspect(model)
    assert "output 'masks' is" in inspect(
        network("v masks", FINE + VECTOR, m=(21, 3, 1, 1), w=(3, 21))
    )


# ---- Ways in which rows and columns reach the output ----

TOKENS = "f = Reshape(x, flat) t = Transpose<perm = [0, 2, 1]>(f) "
ROUTES = {
    "transposed": ("mask = Transpose<perm = [0, 1, 3, 2]>(x)", {}),
    "flat": ("mask = Flatten(x)", {}),
    "tokens": (TOKENS + "mask = MatMul(t, one)", {"flat": [1, 1, -1], "one": np.float32([[1]])}),
    "tokens that had a class token": (
        TOKENS
        + """all = Concat<axis = 1>(token, t) rest = Slice(all, first, last, first)
        mask = Reshape(rest, grid)""",
        {"flat": [1, 1, -1], "token": (1, 1, 1), "first": [1], "last": [9999], "grid": [1, 16, 24]},
    ),
    "windows": (
        """a = Reshape(x, split) b = Transpose<perm = [0, 2, 1, 3]>(a) c = Reshape(b, batch)
        d = LeakyRelu<alpha = 0.5>(c) e = Reshape(d, back) f = Transpose<perm = [0, 2, 1, 3]>(e)
        mask = Reshape(f, grid)""",
        {"split": [4, 4, 6, 4], "batch": [24, 16], "back": [4, 6, 4, 4], "grid": [1, 1, 16, 24]},
    ),
    "depth to space": (
        """a = SpaceToDepth<blocksize = 2>(x) c = Conv(a, same)
        mask = DepthToSpace<blocksize = 2>(c)""",
        {"same": np.eye(4, dtype="f").reshape(4, 4, 1, 1)},
    ),
    "resampling by matrices": (
        "a = MatMul(x, across) mask = MatMul(down, a)",
        {"across": np.eye(24, dtype="f"), "down": np.eye(16, dtype="f")},
    ),
}


@pytest.mark.parametrize("route", ROUTES)
def test_mask_lies_on_the_picture(route, tmp_path):
    body, weights = ROUTES[route]
    model = network(
        "mask", f"x = Conv(image, w, b) {body}", (16, 24), w=RED, b=np.float32([-10]), **weights
    )
    onnx.save(model, tmp_path / "m.onnx")
    frame = np.zeros((16, 24, 3), np.uint8)
    frame[2:7, 9:22, 0] = 255
    labels = segment([frame], "cpu", tmp_path / "m.onnx", "render=labels", *EXACT)[0]
    assert np.array_equal(labels, frame[..., 0] > 0)


@pytest.mark.parametrize(("frame", "size"), [("1x1", "1x1"), ("64x1", "64x1"), ("20x64", "32x64")])
def test_tiny_frames(inspect, frame, size):
    window = "kernel_shape = [32, 32], strides = [32, 32], ceil_mode = 1"
    shrinks = f"small = MaxPool<{window}>(x) {enlarged('mask', 'small', 32)}"
    model = segmenter(shrinks if frame == "20x64" else "mask = Relu(x)", 2)
    assert f": {size}, 2 channels" in inspect(model, "--frame", frame)


# ---- Masks that cover less than the picture, or more ----


def middle_tap(side):
    return np.pad(np.float32([[[[1]]]]), [(0, 0), (0, 0), *[(side // 2, side // 2)] * 2])


STRIDED = "strides = [2, 2]"
PARTS = {
    "unpadded": ("mask = Conv(x, wide)", "48x48 of the picture, from 8,8"),
    "unpadded U-Net": (
        f"""a = Conv(x, narrow) {pooled("b", "a", 2)} c = Conv(b, narrow)
        d = ConvTranspose<{STRIDED}>(c, block) skip = Slice(a, four, less, sides)
        both = Add(d, skip) mask = Conv(both, narrow)""",
        "48x48 of the picture, from 8,8",
    ),
    "cropped": ("mask = Slice(x, corner, less, sides)", "40x52 of the picture, from 20,8"),
    "padded": ("mask = Pad(x, after)", "96x80 of the picture, from 0,0"),
}
WHOLES = {
    "padded first": "p = Pad(x, around) mask = Conv(p, narrow)",
    "mirrored first": 'p = Pad<mode = "reflect">(x, around) mask = Conv(p, narrow)',
    "strided": f"p = Pad(x, around) mask = Conv<{STRIDED}>(p, narrow)",
    "resized to the picture": 'a = Conv(x, wide) mask = Resize(a, "", "", whole)',
}


def with_edges(body):
    weights = {"wide": middle_tap(17), "narrow": middle_tap(5), "block": np.ones((1, 1, 2, 2), "f")}
    lists = {"four": [4, 4], "less": [-4, -4], "corner": [8, 20], "sides": [2, 3]}
    lists |= {"after": [0] * 6 + [16, 32], "around": [0, 0, 2, 2] * 2, "whole": [1, 1, 64, 64]}
    body = f"x = Conv(image, w, b) {body}"
    return network("mask", body, (64, 64), w=RED, b=np.float32([-10]), **weights, **lists)


@pytest.mark.parametrize("kind", PARTS)
@pytest.mark.parametrize("setting", ["fit=stretch", "fit=letterbox", "tiles=<2,1>"])
def test_frame_goes_where_the_mask_is(inspect, tmp_path, kind, setting):
    model = with_edges(PARTS[kind][0])
    assert f"covers {PARTS[kind][1]}" in inspect(model)
    onnx.save(model, tmp_path / "m.onnx")
    frame = np.zeros((48, 64, 3), np.uint8)
    frame[:16, :24, 0] = frame[28:44, 40:, 0] = 255
    labels = segment([frame], "cpu", tmp_path / "m.onnx", "render=labels", setting, *EXACT)[0]
    wrong = labels != (frame[..., 0] > 0)
    assert not (wrong[1:, 1:] & wrong[:-1, :-1] & wrong[1:, :-1] & wrong[:-1, 1:]).any()


@pytest.mark.parametrize("kind", WHOLES)
def test_mask_covers_the_picture(inspect, kind):
    assert "of the picture, from" not in inspect(with_edges(WHOLES[kind]))


# ---- Several masks ----

SIDES = f"""x = Conv(image, w) {pooled("coarse", "x", 32)} {enlarged("side1", "coarse", 32)}
    fused = Add(x, side1) a = Sigmoid(side1) b = Sigmoid(fused)
    other = Conv(image, v) {pooled("p", "image", 4)} low = Conv(p, v) {enlarged("wide", "low", 4)}
    aux = Identity(other) cutout = Mul(image, b) inverse = Neg(x) sure = Sigmoid(x)"""


def with_sides(outputs):
    return network(outputs, SIDES, w=RED, v=(1, 3, 1, 1))


@pytest.mark.parametrize(
    ("outputs", "chosen"),
    [
        ("coarse fused", "fused"),
        ("a b", "b"),
        ("x fused", "fused"),
        ("coarse x", "x"),
        ("wide x", "x"),
        ("aux x", "x"),
        ("cutout b", "b"),
        ("sure x", "sure"),
    ],
)
def test_side_outputs_are_passed_over(inspect, outputs, chosen):
    assert f"output '{chosen}' is" in inspect(with_sides(outputs))


@pytest.mark.parametrize("outputs", ["other x", "inverse x"])
def test_tie(inspect, outputs):
    with pytest.raises(Refused, match="'x' is 1x1x128x128.*output-name"):
        inspect(with_sides(outputs))
    assert "output 'x' is" in inspect(with_sides(outputs), "--output-name", "x")
    assert "output 'x' is" in inspect(with_sides(outputs), info="[x]\nactivation=sigmoid")


def test_fused_output_is_drawn(backend, tmp_path):
    body = f"x = Conv(image, w, b) {pooled('coarse', 'x', 32)} {enlarged('up', 'coarse', 32)}"
    body += "faint = Mul(up, tenth) fused = Add(x, faint)"
    weights = {"w": RED, "b": np.float32([-10]), "tenth": np.float32(0.1)}
    onnx.save(network("coarse fused", body, (64, 64), **weights), tmp_path / "m.onnx")
    frame = np.zeros((64, 64, 3), np.uint8)
    frame[5:14, 20:41, 0] = 255
    labels = segment([frame], backend, tmp_path / "m.onnx", "render=labels", *EXACT)[0]
    assert np.array_equal(labels, frame[..., 0] > 0)


# ---- The background ----

ALONE, NONE = "scores each class alone", "has no class that is known to be the background"
COLOURS = {"w": 20 * np.eye(3, dtype="f").reshape(3, 3, 1, 1), "b": np.float32([-10] * 3)}
OPPOSITES = {"w": np.concatenate([-RED, RED]), "b": np.float32([10, -10])}


@pytest.mark.parametrize(
    ("weights", "ending", "info", "verdict"),
    [
        (COLOURS, "mask = Sigmoid(x)", "", ALONE),
        (COLOURS, "mask = Identity(x)", "activation=sigmoid", ALONE),
        (COLOURS, "mask = Sigmoid(x)", "labels=red,green,blue", ALONE),
        (COLOURS, "p = Sigmoid(x) mask = Mul(p, full)", "", ALONE),
        (COLOURS, "p = Softmax<axis = 1>(x) mask = Slice(p, one, three, one)", "", ALONE),
        (COLOURS, "mask = Sigmoid(x)", "labels=red,Background,blue", "has class 1 as"),
        (COLOURS, "mask = Softmax<axis = 1>(x)", "", "has class 0 as"),
        (COLOURS, "e = Exp(x) s = ReduceSum(e, one) mask = Div(e, s)", "", "has class 0 as"),
        (OPPOSITES, "mask = Sigmoid(x)", "", "has class 0 as"),
        (OPPOSITES, "mask = Identity(x)", "activation=sigmoid", "has class 0 as"),
    ],
)
def test_independent_scores(inspect, monkeypatch, tmp_path, weights, ending, info, verdict):
    monkeypatch.setenv("GPUSEG_CACHE_DIR", str(tmp_path / "cache"))
    constants = {"one": [1], "three": [3], "full": np.float32(255)}
    model = network("mask", f"x = Conv(image, w, b) {ending}", (32, 32), **weights, **constants)
    for _cold_and_warm in range(2):
        assert verdict in inspect(model, "--std", 255, info=f"[mask]\n{info}")


@pytest.mark.parametrize(
    ("count", "first", "verdict"),
    [
        (4, None, "has class 0 as"),
        (21, None, "has class 0 as"),
        (19, None, NONE),
        (150, None, NONE),
        (3, "road", NONE),
        (3, "unlabeled", "has class 0 as"),
        (20, "unlabeled", NONE),
        (20, "_background_", "has class 0 as"),
    ],
)
@pytest.mark.parametrize("ending", ["mask = Identity(x)", "mask = ArgMax<axis = 1>(x)"])
def test_background(inspect, ending, count, first, verdict):
    names = ",".join([first, *(f"thing {i}" for i in range(1, count))]) if first else ""
    assert verdict in inspect(segmenter(ending, count), info=f"[mask]\nlabels={names}")


def test_backgrounds_of_trained_models(corpus, tmp_path):
    for model in sorted(corpus.glob("models/*/model.*")):
        verdict = NONE if "city" in model.parent.name else "has class 0 as"
        assert verdict in gpuseg("inspect", model).stdout
    city = corpus / "models/deeplab-city-quant-tflite/model.tflite"
    (tmp_path / "unknown.tflite").write_bytes(city.read_bytes() + b"\0")
    assert NONE in gpuseg("inspect", tmp_path / "unknown.tflite").stdout


# ---- Open sizes ----


@pytest.mark.parametrize(
    ("frame", "size"),
    [
        ("640x480", "640x480"),
        ("4000x3000", "640x480"),
        ("1080x1920", "416x736"),
        ("900x200", "900x200"),
    ],
)
def test_large_frame_is_reduced(inspect, frame, size):
    assert f"the picture at {size}" in inspect(segmenter("mask = Sigmoid(x)"), "--frame", frame)


def test_open_size_that_is_really_fixed(inspect):
    model = segmenter("s = Constant<value_ints = [1, 1, 720, 1280]>() mask = Reshape(x, s)")
    assert "the picture at 1280x720" in inspect(model, "--frame", "1280x720")


def test_open_sizes_that_must_be_equal(inspect):
    model = segmenter("""t = Transpose<perm = [0, 1, 3, 2]>(x)  u = Concat<axis = 1>(x, t)
        mask = ReduceMean<axes = [1]>(u)""")
    assert "the picture at 544x544" in inspect(model, "--frame", "1280x720")


def test_queries_that_pass_among_the_patches(inspect):
    body = """p = Conv<strides = [16, 16]>(image, patch)  f = Reshape(p, flat)
        t = Transpose<perm = [0, 2, 1]>(f)  all = Concat<axis = 1>(queries, t)  z = Relu(all)
        q = Slice(z, zero, seven, one)  classes = MatMul(q, w)
        product = MatMul(q, f)  masks = Reshape(product, grid)"""
    shapes = {"patch": (8, 3, 16, 16), "queries": (1, 7, 8), "w": (8, 6)}
    lists = {"flat": [1, 8, 64], "grid": [1, 7, 8, 8], "zero": [0], "seven": [7], "one": [1]}
    report = inspect(network("classes masks", body, **shapes, **lists))
    assert "'masks' holds the logits of each query's mask" in report


def test_given_size_is_not_reduced(inspect):
    report = inspect(segmenter("mask = Sigmoid(x)"), "--frame", "4000x3000", "--model-width", 2000)
    assert "the picture at 2000x1500" in report


@pytest.mark.parametrize(
    ("resizing", "rest", "size"),
    [
        ('"", quarter', "mask = Sigmoid(x)", "1920x1080"),
        ('"", "", fixed', "mask = Sigmoid(x)", "1920x1080"),
        ('"", double', "mask = Sigmoid(x)", "736x416"),
        ('"", quarter', "y = Conv(image, w) g = GlobalMaxPool(x) mask = Add(y, g)", "736x416"),
    ],
)
def test_model_that_reduces_its_own_input(inspect, resizing, rest, size):
    body = f"small = Resize(image, {resizing}) x = Conv(small, w) {rest}"
    scales = {"quarter": np.float32([1, 1, 0.25, 0.25]), "double": np.float32([1, 1, 2, 2])}
    model = network("mask", body, "HW", w=RED, fixed=[1, 3, 800, 800], **scales)
    assert f"the picture at {size}" in inspect(model, "--frame", "1920x1080")
