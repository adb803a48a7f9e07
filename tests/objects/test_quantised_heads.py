"""A trained YOLO still finds its objects after ONNX Runtime's quantiser, in any form."""

import numpy as np
import onnx
import pytest
from found_objects import find, overlap
from onnx import TensorProto, numpy_helper
from onnxruntime import quantization
from onnxruntime.quantization.onnx_model import ONNXModel
from PIL import Image

pytest.importorskip("pycocotools", reason="pycocotools decodes the masks")


def widen(model):
    """The quantiser takes fp32."""
    tensors = [a.t for node in model.graph.node for a in node.attribute if a.HasField("t")]
    for tensor in (*model.graph.initializer, *tensors):
        if tensor.data_type == TensorProto.FLOAT16:
            wide = numpy_helper.to_array(tensor).astype(np.float32)
            tensor.CopyFrom(numpy_helper.from_array(wide, tensor.name))
    for node in model.graph.node:
        if node.op_type == "Cast" and node.attribute[0].i == TensorProto.FLOAT16:
            node.attribute[0].i = TensorProto.FLOAT
    for port in (*model.graph.input, *model.graph.output):
        port.type.tensor_type.elem_type = TensorProto.FLOAT
    del model.graph.value_info[:]
    ONNXModel(model).topological_sort()
    return model


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, name, photo):
        pixels = np.asarray(photo.resize((640, 640)), np.float32) / 255
        self.left = [{name: pixels.transpose(2, 0, 1)[None].copy()}]

    def get_next(self):
        return self.left.pop() if self.left else None


@pytest.mark.parametrize("form", ["QOperator", "dynamic"])
def test_finds_the_cook(corpus, form, tmp_path):
    """The static form gives boxes and scores one scale, by which every score would round to 0."""
    source, wide = corpus / "objects/models/yolo11n-seg-fp16.onnx", tmp_path / "wide.onnx"
    photo = Image.open(corpus / "objects/coco/000000397133.jpg")
    model, result = widen(onnx.load(source)), tmp_path / "quantised.onnx"
    onnx.save(model, wide)
    types = {"weight_type": quantization.QuantType.QUInt8}
    if form == "dynamic":
        quantization.quantize_dynamic(wide, result, **types)
    else:
        types["activation_type"] = quantization.QuantType.QUInt8
        reader = Calibration(model.graph.input[0].name, photo)
        quantization.quantize_static(wide, result, reader, quantization.QuantFormat[form], **types)

    ours, exact = (find(m, np.array(photo), "cpu", "classes=person")[0] for m in (result, source))
    assert ours.score == pytest.approx(exact.score, abs=0.2)
    assert overlap(ours.mask, exact.mask) > 0.85
