"""What is inferred about a model, and what its .modelinfo, labels and metadata add."""

import numpy as np
import onnx
import onnx_toys
import pytest
from launching import segment
from nnsupport import Refused, gpuseg
from onnx_toys import MODELINFO, noise, parse, segmenter

MIN_MAX = "a = ReduceMin(p) b = ReduceMax(p) up = Sub(p, a) span = Sub(b, a) mask = Div(up, span)"
AXIS = "axis = Constant<value_ints = [1]>()"
ZERO = "zero = Constant<value = uint8 {128}>()"


def scalar(name, value):
    return f"{name} = Constant<value = float {{{value}}}>()"


@pytest.mark.parametrize(
    ("channels", "ending", "holds"),
    [
        (1, "mask = Identity(x)", "logits for a sigmoid"),
        (5, "mask = Identity(x)", "logits for a softmax"),
        (256, "mask = LogSoftmax<axis = 1>(x)", "logits for a softmax"),
        (1, "mask = Sigmoid(x)", "probabilities"),
        (5, "mask = Softmax<axis = 1>(x)", "probabilities"),
        (1, f"{scalar('a', 0)} {scalar('b', 1)} mask = Clip(x, a, b)", "probabilities"),
        (1, f"{scalar('k', 255)} p = Sigmoid(x) mask = Mul(p, k)", "probabilities"),
        (1, f"{scalar('k', 0)} b = Greater(x, k) mask = Cast<to = 1>(b)", "probabilities"),
        (5, "n = ArgMax<axis = 1, keepdims = 0>(x) mask = Cast<to = 1>(n)", "class ids"),
        (1, f"p = Sigmoid(x) {MIN_MAX}", "probabilities"),
        (1, f"p = Identity(x) {MIN_MAX}", "probabilities"),
        (1, f"{scalar('k', 1)} e = Exp(x) d = Add(e, k) mask = Div(k, d)", "probabilities"),
        (5, f"e = Exp(x) {AXIS} s = ReduceSum(e, axis) mask = Div(e, s)", "probabilities"),
        (
            1,
            "p = Sigmoid(x) n = Neg(x) q = Sigmoid(n) r = Mul(p, q) mask = Add(p, r)",
            "probabilities",
        ),
        (1, "p = Sigmoid(x) mask = Log(p)", "probabilities"),
        (5, "p = Softmax<axis = 1>(x) mask = Log(p)", "logits for a softmax"),
        (1, "gate = Sigmoid(x) mask = Mul(x, gate)", "logits for a sigmoid"),
        (1, f"{scalar('k', 3)} mask = Div(x, k)", "logits for a sigmoid"),
        (
            1,
            f"{scalar('k', 0.05)} {ZERO} mask = QuantizeLinear(x, k, zero)",
            "logits for a sigmoid",
        ),
    ],
)
def test_kind(inspect, channels, ending, holds):
    report = inspect(segmenter(ending, channels))
    assert f"holds {holds}" in report
    assert f"has {max(channels, 2)} classes" in report


@pytest.mark.parametrize(
    "ending",
    [
        "mask = Relu(x)",
        "mask = Softplus(x)",
        "mask = Exp(x)",
        f"{scalar('k', 80)} p = Sigmoid(x) mask = Mul(p, k)",
        f"{scalar('k', 1)} {scalar('e', 0.01)} p = Sigmoid(x) q = Add(p, e) mask = Div(k, q)",
    ],
)
def test_depth_is_refused(inspect, ending):
    with pytest.raises(Refused, match="is not a mask.*activation=none"):
        inspect(segmenter(ending))
    assert "holds probabilities" in inspect(segmenter(ending), "--activation", "none")


def test_fourth_channel_is_not_guessed(inspect):
    text = "(float[1,4,8,8] image) => (float[] mask) { mask = Conv(image, w) }"
    model = parse(text, {"w": noise(1, 4, 1, 1)})
    with pytest.raises(Refused, match='fourth channel.*states="image=mask"'):
        inspect(model)
    assert "the previous matte" in inspect(model, info="[image]\nstates=image=mask")


@pytest.mark.parametrize(
    ("ending", "layout"),
    [
        ("mask = Identity(x)", "48x48, 48 channels first"),
        ("mask = Transpose<perm = [0, 2, 3, 1]>(x)", "48x48, 48 channels last"),
        (
            "s = Constant<value_ints = [1, 48, -1]>() mask = Reshape(x, s)",
            "48x48, 48 channels first",
        ),
        ("mask = ReduceMax<axes = [1], keepdims = 0>(x)", "48x48, 1 channel"),
    ],
)
def test_layout_where_sizes_do_not_tell(inspect, ending, layout):
    assert layout in inspect(segmenter(ending, 48), "--frame", "48x48")


def test_input_layout_where_every_size_is_open(inspect):
    text = """(float[N,A,B,C] image) => (float[] mask) {
        t = Transpose<perm = [0,3,1,2]>(image) mask = Conv(t, w) }"""
    assert "is 1x48x64x3: the picture" in inspect(parse(text, {"w": noise(2, 3, 1, 1)}))


def test_sizes(inspect):
    model = onnx_toys.threshold()
    assert "the picture at 64x48" in inspect(model)
    assert "the picture at 32x24" in inspect(model, "--model-width", 32)
    assert "the picture at 10x30" in inspect(model, "--model-width", 10, "--model-height", 30)
    assert "the picture at 20x16" in inspect(model, info=MODELINFO.replace("3,-1,-1", "3,16,20"))


def test_size_is_rounded_to_what_the_network_divides(inspect):
    model = segmenter("""s = Constant<value_floats = [1.0, 1.0, 8.0, 8.0]>()
        small = AveragePool<kernel_shape = [8, 8], strides = [8, 8]>(x)
        large = Resize(small, "", s)  mask = Add(x, large)""")
    assert "the picture at 72x48" in inspect(model, "--frame", "70x50")


def test_states(inspect):
    report = inspect(onnx_toys.recurrent(), "--frame", "65x48")
    assert "input 'r1i' is 1x2x24x33: the previous frame's 'r1o'" in report
    assert "output 'pha' is" in report


def test_constant_input(inspect):
    text = "(float[1] gain, float[1,3,8,8] image) => (float[] mask) { mask = Mul(image, gain) }"
    assert "the constant 0.25" in inspect(parse(text), "--inputs", "gain=0.25")
    with pytest.raises(Refused, match="nothing feeds input 'gain'"):
        inspect(parse(text))
    with pytest.raises(Refused, match="decimals with a point"):
        inspect(parse(text), "--inputs", "gain=0,25")


def test_choice_of_outputs(inspect):
    model = segmenter(
        "colours = Sigmoid(image) mask = Sigmoid(x)", 1, "float[] colours, float[] mask"
    )
    assert "output 'colours' is" not in inspect(model)
    assert "output 'colours' is" in inspect(model, "--output-name", "mask,colours")
    with pytest.raises(Refused, match="no output 'matte', only 'colours', 'mask'"):
        inspect(model, "--output-name", "matte")


def test_three_classes_do_not_yield_to_an_edge_head(inspect):
    ending = "mask = Identity(x) edge = ReduceMax<axes = [1]>(x)"
    assert "output 'mask' is" in inspect(segmenter(ending, 3, "float[] mask, float[] edge"))


def test_classifier_is_refused(inspect):
    with pytest.raises(Refused, match="is not a mask"):
        inspect(segmenter("p = GlobalAveragePool(x) mask = Flatten(p)", 10))


def test_precedence_of_normalisation(inspect):
    model = onnx_toys.threshold()
    assert "nothing says how its input is normalised" in inspect(model)
    onnx.helper.set_model_props(model, {"Image.NominalPixelRange": "Normalized_1_1"})
    assert "mean 127.5,127.5,127.5 (from the model's metadata)" in inspect(model)
    assert "mean 127.5,50,0 (from the .modelinfo)" in inspect(model, info=MODELINFO)
    report = inspect(model, "--mean", "<1,2,3>")
    assert "mean 1,2,3 (from the properties) and std 127.5,100,1 (from the .modelinfo)" in report
    assert "refuses" not in report


def test_tflite_metadata(tmp_path):
    (tmp_path / "m.tflite").write_bytes(pytest.importorskip("tflite_cases").with_metadata())
    report = gpuseg("inspect", tmp_path / "m.tflite").stdout
    assert "mean 10,20,30 (from the model's metadata) and std 40,40,40" in report
    assert "(from the model's metadata): sky, sea" in report


@pytest.mark.parametrize(
    "saved",
    [
        MODELINFO.replace("\n", "\r\n").encode("utf-8-sig"),
        MODELINFO.replace("\n", "\r").encode("utf-16"),
        ("; café\n" + MODELINFO.replace("=", " = ")).encode("cp1252"),
        MODELINFO.replace("ranges=", 'Ranges="').replace("255.0", '255.0;"  # by channel'),
        MODELINFO.replace("[image]", "[renamed]").replace("-0.5", "\N{MINUS SIGN}5e-1"),
    ],
    ids=range(5),
)
def test_modelinfo_as_people_save_it(inspect, saved):
    report = inspect(onnx_toys.threshold(), info=saved)
    assert "mean 127.5,50,0 (from the .modelinfo) and std 127.5,100,1" in report
    assert "background, red thing" in report


@pytest.mark.parametrize(
    "line",
    ["ranges=-1,0,1,0", "ranges=0,0;1,0", "mean=127,5", "std=58,4;57,1;57,4", "mean=127,5;128"],
)
def test_decimal_comma_is_refused(inspect, line):
    with pytest.raises(Refused, match=r"m\.modelinfo: \[image\] .* point"):
        inspect(onnx_toys.threshold(), info=f"[image]\n{line}\n")


@pytest.mark.parametrize(
    "saved",
    [
        b"sky\ntraffic light\ncaf\xc3\xa9\n",
        "sky \r\ntraffic light\r\ncafé\r\n\r\n".encode("utf-16"),
        "# classes\nsky;;\ntraffic light;;\ncafé;;".encode("cp1252"),
        "0 sky\n1 traffic light\n2 café".encode(),
        'id,name,red\n2,café,9\n0,sky,0\n1,"traffic light",4'.encode("utf-8-sig"),
        "sky;traffic light;café".encode(),
        '[\n "sky",\n "traffic light",\n "café"\n]'.encode(),
        "{0: 'sky', 1: 'traffic light', 2: 'café'}".encode(),
        b'["sky", "traffic light", "caf\\u00e9"]',
        "name,r,g,b\nsky,0,0,0\ntraffic light,1,2,3\ncafé,4,5,6".encode(),
        "# label:color_rgb\nsky:0,0,0::\ntraffic light:1,2,3::\ncafé:4,5,6::".encode(),
        "sky\ntraffic light\ncafé\n".encode("utf-16-le"),
        "sky\ntraffic light\ncafé\n".encode("utf-16-be"),
        "[sky\ntraffic light\ncafé]".encode(),
        "{0:'sky',1:'traffic light',2:'café'}".encode(),
        "[“sky”, “traffic light”, “café”,]".encode("cp1252"),
        b'{"traffic light": 1, "sky": 0, "caf\\u00e9": 2}',
        b'{"id2label": {"0": "sky", "1": "traffic light", "2": "caf\\u00e9"}, "n": 3}',
        """{"categories": [{"id": 2, "name": "traffic light"}, {"id": 1, "name": "sky"},
        {"id": 3, "name": "café"}]}""".encode(),
        "path: data\nnc: 3\nnames:\n  0: sky\n  1: traffic light\n  2: café\n".encode(),
        "Idx\tRatio\tVal\tName\n1\t0.2\t11\tsky\n2\t0.1\t6\ttraffic light\n3\t0\t8\tcafé".encode(),
        "Idx  Ratio Name\n1    0.2   sky\n2    0.1   traffic light\n3    0.1   café".encode(),
        "Nr;Anteil;Klasse\n1;0,2;sky\n2;0,1;traffic light\n3;0,1;café".encode(),
        "Classes\n\nr,g,b,name\n0,0,0,sky\n9,0,0,traffic light\n9,9,0,café".encode(),
        "group,name,id\nair,sky,0\nshop,café,2\nroad,traffic light,1".encode(),
        "1 sky\n2 traffic light\n3 café".encode(),
    ],
    ids=range(26),
)
def test_labels_as_people_save_them(inspect, tmp_path, saved):
    (tmp_path / "names.txt").write_bytes(saved)
    report = inspect(segmenter("mask = Relu(x)", 3), info="[mask]\nlabels-file=names.txt")
    assert "): sky, traffic light, café\n" in report


@pytest.mark.parametrize(
    ("names", "encoding"),
    [
        ("bébé,niño,Öl", "cp1252"),
        ("дорога,человек,автомобиль", "cp1251"),
        ("道路和人行道,行人,汽车和卡车", "gbk"),
        ("どうろ,ひと,くるま", "cp932"),
    ],
)
def test_labels_in_a_code_page(inspect, tmp_path, names, encoding):
    (tmp_path / "names.txt").write_bytes(names.replace(",", "\r\n").encode(encoding))
    report = inspect(segmenter("mask = Relu(x)", 3), "--labels-file", tmp_path / "names.txt")
    assert f"): {names.replace(',', ', ')}\n" in report


def test_table_with_ids_from_1(inspect, tmp_path):
    """As ADE20K's: a model may or may not have a class before them, and names have synonyms."""
    table = tmp_path / "objectInfo.txt"
    table.write_text("Idx\tRatio\tName\n1\t0.2\twall\n2\t0.1\tperson, someone\n3\t0.1\tsky\n")
    assert "): background, wall, " in inspect(
        segmenter("mask = Relu(x)", 4), "--labels-file", table
    )

    text = "(float[1,3,8,8] image) => (float[] mask) { mask = Conv(image, w) }"
    onnx.save(
        parse(text, {"w": 20 * np.eye(3, dtype="f").reshape(3, 3, 1, 1)}), tmp_path / "m.onnx"
    )
    frames = [np.full((8, 8, 3), colour, np.uint8) for colour in 255 * np.eye(3)]
    properties = [
        "render=mask",
        "std=<255>",
        "smoothing=0",
        f"labels-file={table}",
        "classes=person",
    ]
    assert segment(frames, "cpu", tmp_path / "m.onnx", *properties)[:, 4, 4].tolist() == [0, 255, 0]


@pytest.mark.parametrize(
    ("info", "fact"),
    [
        ("[input]\nmeans=1,2,3\nstddev=4", "mean 1,2,3 (from the .modelinfo) and std 4,4,4"),
        ("[image]\ncolor_format=BGR\nauthor=me", "BGR"),
        ("[output]\nclass_names=room,cat", "): room, cat"),
    ],
)
def test_modelinfo_keys_of_other_tools(inspect, info, fact):
    assert fact in inspect(onnx_toys.threshold(), info=info)


@pytest.mark.parametrize(
    ("info", "cause"),
    [
        ("[modelinfo]\nfit=letterbox", "fit: it has no effect"),
        ("[mask]\nclasses=person", "classes: it has no effect"),
        ("[mask]\ndir=output\nranges=0,1", "has an input's keys, but there is no input 'mask'"),
        ("[image]\ndir=input\nactivation=none", "has an output's keys"),
        ("[a]\nlabels=cat\n[b]\nlabels=dog", "there is no output 'a', only 'mask'"),
    ],
)
def test_modelinfo_keys_are_not_passed_over(inspect, info, cause):
    with pytest.raises(Refused, match=cause):
        inspect(onnx_toys.threshold(), info=info)


def test_wrong_number_of_labels(inspect, tmp_path):
    (tmp_path / "names.txt").write_text("a\nb\n")
    with pytest.raises(Refused, match="names 2 classes, but output 'mask' has 3"):
        inspect(segmenter("mask = Relu(x)", 3), "--labels-file", tmp_path / "names.txt")


def test_ignored_id_needs_no_name(inspect, tmp_path):
    model = segmenter(
        f"""n = ArgMax<axis = 1>(x) best = ReduceMax<axes = [1]>(x) {scalar("k", 0)}
        sure = Greater(best, k) none = Constant<value_int = 255>() mask = Where(sure, n, none)""",
        2,
        "int64[] mask",
    )
    (tmp_path / "names.txt").write_text("room\ncat\n")
    assert "): room, cat, 2, " in inspect(model, "--labels-file", tmp_path / "names.txt")


def test_written_modelinfo_reads_back(inspect, tmp_path):
    (tmp_path / "names.txt").write_text("it's\na, b\nc #1\n")
    model = segmenter("mask = Relu(x)", 3)
    options = ["--mean", "123.675,116.28,103.53", "--std", 58, "--channel-order", "bgr"]
    options += ["--activation", "sigmoid", "--labels-file", tmp_path / "names.txt"]
    inspect(model, *options, "--model-width", 32, "--write-modelinfo")
    report = inspect(model)
    for fact in ("32x24, BGR", "mean 123.675,116.28,103.53", "std 58,58,58", "for a sigmoid"):
        assert fact in report
    assert "it's, a, b, c #1\n" in report
    with pytest.raises(Refused, match="exists"):
        inspect(model, "--write-modelinfo")
