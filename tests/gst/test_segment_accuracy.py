"""gpusegment's masks against the reference runtimes, preprocessing included."""

import json

import cv2
import environment
import numpy as np
import onnx
import onnxruntime
import pytest
from launching import segment
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

EXACT = ("precision=fp32", "refine=false", "smoothing=0")
MODELS = [
    "selfie-tflite",
    "selfie-landscape-tflite",
    "selfie-onnx",
    "sinet-onnx",
    "prisma-tflite",
    "hair-tflite",
    "deeplab-voc-tflite",
    "deeplab-voc-onnx",
    "deeplab-city-quant-tflite",
    "twinlitenet-onnx",
]
TYPES = {".f32": np.float32, ".f16": np.float16, ".u8": np.uint8}


def read_rgb(path):
    return np.asarray(Image.open(path).convert("RGB"))


def spare_pocl(backend, is_kept):
    if environment.compiles_slowly(backend) and not is_kept:
        pytest.skip("PoCL is slow to compile it; GPUSEG_TEST_THOROUGH=1 runs it")


def labels_of(scores):
    return scores[..., 0] > 0.5 if scores.shape[-1] == 1 else scores.argmax(-1)


def as_rows(tensor, layout, size):
    """An output as rows, columns and channels."""
    if layout == "NCHW":
        return tensor.reshape(-1, *size).transpose(1, 2, 0)
    return tensor.reshape(*size, -1)


@pytest.mark.parametrize("name", MODELS)
def test_reference_labels(backend, corpus, name):
    spare_pocl(backend, name in ("selfie-tflite", "hair-tflite"))
    folder = corpus / "models" / name
    picture = read_rgb(folder / "input.png")
    model = next(folder.glob("model.*"))
    for output in json.loads((folder / "info.json").read_text())["outputs"]:
        file = folder / output["reference_file"]
        scores = as_rows(np.fromfile(file, TYPES[file.suffix]), output["layout"], picture.shape[:2])
        expected = scores[..., 0] if output["meaning"] == "class ids" else labels_of(scores)
        chosen = f"output-name={output['name']}"
        labels = segment([picture], backend, model, "render=labels", chosen, *EXACT)[0]
        assert (labels == expected).mean() >= (0.97 if "quant" in name else 0.999)


def scale_with_opencv(picture, size):
    return cv2.resize(picture, size)


def scale_with_pil(picture, size):
    return np.asarray(Image.fromarray(picture).resize(size, Image.Resampling.BILINEAR))


@pytest.mark.parametrize(
    ("method", "scale"), [("bilinear", scale_with_opencv), ("bilinear2", scale_with_pil)]
)
@pytest.mark.parametrize("name", ["selfie-onnx", "deeplab-voc-onnx"])
def test_full_size_photos(backend, corpus, name, method, scale):
    spare_pocl(backend, name == "deeplab-voc-onnx")
    folder = corpus / "models" / name
    spec = json.loads((folder / "info.json").read_text())["input"]
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    for file in ("webcam-frame.png", "astronaut.png", "road-1.jpg"):
        picture = read_rgb(corpus / "media/photos" / file)
        small = (scale(picture, spec["shape"][2:0:-1]) - np.float32(spec["mean"])) / spec["std"]
        scores = session.run(None, {spec["name"]: np.float32(small[None])})[0][0]
        expected = labels_of(np.atleast_3d(cv2.resize(scores, picture.shape[1::-1])))
        properties = ("render=labels", f"input-method={method}", *EXACT)
        labels = segment([picture], backend, folder / "model.onnx", *properties)[0]
        assert (labels == expected).mean() >= 0.995


def save_model(path, nodes, inputs, outputs, **constants):
    def ports(shapes):
        return [helper.make_tensor_value_info(n, TensorProto.FLOAT, s) for n, s in shapes.items()]

    weights = [numpy_helper.from_array(value, name) for name, value in constants.items()]
    graph = helper.make_graph(nodes, "test", ports(inputs), ports(outputs), weights)
    opsets = [helper.make_opsetid("", 13)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=8)
    helper.set_model_props(model, {"Image.NominalPixelRange": "Normalized_0_1"})
    onnx.save(model, path)
    return path


def recurrent_model(path):
    """A matte from a state of half the size, whose axes carry the picture's symbolic names. The
    square root is not a number for frames with more green than red."""
    node = helper.make_node
    nodes = [
        node("Concat", ["ones", "ratio", "ratio"], ["scales"], axis=0),
        node("Resize", ["src", "", "scales"], ["small"], mode="linear"),
        node("Conv", ["small", "w"], ["difference"]),
        node("Sqrt", ["difference"], ["feature"]),
        node("Mul", ["r1i", "decay"], ["past"]),
        node("Add", ["feature", "past"], ["r1o"]),
        node("Shape", ["src"], ["shape"]),
        node("Slice", ["shape", "two", "four"], ["size"]),
        node("Concat", ["batch", "size"], ["sizes"], axis=0),
        node("Resize", ["r1o", "", "", "sizes"], ["large"], mode="linear"),
        node("Sigmoid", ["large"], ["pha"]),
    ]
    plane = [1, 1, "height", "width"]
    return save_model(
        path,
        nodes,
        {"src": [1, 3, "height", "width"], "r1i": plane, "ratio": [1]},
        {"pha": plane, "r1o": plane},
        ones=np.float32([1, 1]),
        w=np.float32([1, -1, 0]).reshape(1, 3, 1, 1),
        decay=np.float32(0.6),
        two=np.int64([2]),
        four=np.int64([4]),
        batch=np.int64([1, 1]),
    )


@pytest.mark.parametrize("size", [(48, 64), (96, 32)])
def test_recurrent_state(backend, tmp_path, size):
    model = recurrent_model(tmp_path / "model.onnx")
    frames = np.random.default_rng(1).integers(0, 128, (10, *size, 3), np.uint8)
    frames[..., 0] += 128
    frames[4] = (0, 255, 0)
    masks = segment(list(frames), backend, model, "render=mask", "inputs=ratio=0.5", *EXACT)

    session = onnxruntime.InferenceSession(model)
    state = np.zeros((1, 1, size[0] // 2, size[1] // 2), np.float32)
    for frame, mask in zip(frames, masks, strict=True):
        picture = frame.transpose(2, 0, 1)[None] / np.float32(255)
        matte, state = session.run(None, {"src": picture, "r1i": state, "ratio": np.float32([0.5])})
        # What is not a number is hidden, and never enters the state.
        state = np.nan_to_num(state)
        assert np.abs(mask - np.nan_to_num(matte[0, 0]) * 255).max() <= 1


def test_fourth_channel_is_the_last_matte(backend, tmp_path):
    nodes = [helper.make_node("Conv", ["picture", "w"], ["matte"])]
    weights = np.float32([0.5, 0, 0, 0.5]).reshape(1, 4, 1, 1)
    shapes = ({"picture": [1, 4, 16, 16]}, {"matte": [1, 1, 16, 16]})
    model = save_model(tmp_path / "model.onnx", nodes, *shapes, w=weights)
    frames = [np.full((16, 16, 3), 240, np.uint8)] * 4
    masks = segment(
        frames, backend, model, "render=mask", "activation=none", "states=picture=matte", *EXACT
    )
    assert masks[:, 8, 8].tolist() == [120, 180, 210, 225]


def known_matte(width, height):
    """A head and shoulders, with a wavy outline."""
    y, x = np.mgrid[:height, :width]
    waves = 10 * np.sin(9 * np.arctan2(y - 280, x - 640))
    head = 170 + waves - np.hypot((x - 640) * 1.2, y - 280)
    shoulders = 330 - np.hypot((x - 640) * 0.8, y - 760)
    return np.float32(np.clip(np.maximum(head, shoulders) / 2 + 0.5, 0, 1))


def test_refine_finds_the_edge(backend, corpus, tmp_path):
    size = (1280, 720)
    truth = known_matte(*size)
    coarse = cv2.GaussianBlur(
        cv2.resize(truth, (256, 256), interpolation=cv2.INTER_AREA), (0, 0), 1
    )
    coarse = np.pad(coarse, ((1, 0), (1, 0)), "edge")[:-1, :-1]
    nodes = [
        helper.make_node("Conv", ["picture", "nothing"], ["zeros"]),
        helper.make_node("Add", ["zeros", "coarse"], ["matte"]),
    ]
    shapes = ({"picture": [1, 3, 256, 256]}, {"matte": [1, 1, 256, 256]})
    constants = {"nothing": np.zeros((1, 3, 1, 1), np.float32), "coarse": coarse[None, None]}
    model = save_model(tmp_path / "model.onnx", nodes, *shapes, **constants)

    files = sorted((corpus / "media/labelled").glob("*.jpg"))[:12]
    photos = [cv2.resize(read_rgb(file), size) for file in files]
    frames = [
        cv2.blendLinear(a, b, truth, 1 - truth)
        for a, b in zip(photos[::2], photos[1::2], strict=True)
    ]
    masks = segment(frames, backend, model, "render=mask", "activation=none", "smoothing=0") / 255

    inside = np.uint8(truth > 0.5)
    distance = sum(cv2.distanceTransform(side, cv2.DIST_L2, 5) for side in (inside, 1 - inside))
    bilinear = np.sqrt(np.mean((cv2.resize(coarse, size) - truth)[distance <= 10] ** 2))
    ratios = [np.sqrt(np.mean((mask - truth)[distance <= 10] ** 2)) / bilinear for mask in masks]
    print("error as a share of bilinear's:", np.round(ratios, 2))
    assert np.sqrt(np.mean(np.square(ratios))) <= 0.7
    assert max(ratios) < 1
    # No texture: away from the edge the matte is flat.
    assert np.abs(masks - truth)[:, distance > 10].mean() < 0.001
    assert np.abs(masks - truth)[:, distance > 20].max() == 0
