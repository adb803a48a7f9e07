"""Small ONNX segmenters whose right answers are plain."""

from collections.abc import Mapping

import numpy as np
import onnx
import onnx.parser
from nnsupport import Array

MODELINFO = """[modelinfo]
version=1.0
group-id=segmentation

[image]
id=image
type=float32
dims=1,3,-1,-1
dims-order=row-major
dir=input
ranges=-1.0,1.0;-0.5,2.05;0.0,255.0

[mask]
id=mask
type=float32
dims=1,1,-1,-1
dir=output
labels=background,red thing
"""


def parse(
    text: str, weights: Mapping[str, Array] | None = None, opset: int = 17
) -> onnx.ModelProto:
    """A model from a graph in ONNX's text syntax."""
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": {opset}]> g {text}')
    for name, array in (weights or {}).items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    return model


def noise(*shape: int) -> Array:
    """Seeded by the shape."""
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def segmenter(ending: str, channels: int = 1, output: str = "float[] mask") -> onnx.ModelProto:
    """A 1x1 convolution of an NCHW picture of any size gives x, and `ending` makes mask of that."""
    text = f"(float[1,3,H,W] image) => ({output}) {{ x = Conv(image, w) {ending} }}"
    return parse(text, {"w": noise(channels, 3, 1, 1)})


def threshold() -> onnx.ModelProto:
    return segmenter("mask = Sigmoid(x)")


def with_branch() -> onnx.ModelProto:
    """Takes a sigmoid only if the picture is not empty."""
    return segmenter("""n = Size(x)  filled = Cast<to = 9>(n)
        mask = If(filled) <then_branch = a () => (float[] y) { y = Sigmoid(x) },
                           else_branch = b () => (float[] z) { z = Neg(x) }>""")


def recurrent() -> onnx.ModelProto:
    """A state of half the size, whose axes have the picture's names, is joined to the features."""
    text = """(float[1,3,H,W] src, float[1,2,H,W] r1i) => (float[1,1,H,W] pha, float[1,2,H,W] r1o) {
        half = AveragePool<kernel_shape = [2, 2], strides = [2, 2], ceil_mode = 1>(src)
        both = Concat<axis = 1>(half, r1i)
        mixed = Conv<pads = [1, 1, 1, 1]>(both, w)
        r1o = Tanh(mixed)
        logit = Conv(r1o, v)
        size = Shape<start = 2>(src)
        sizes = Concat<axis = 0>(ones, size)
        full = Resize<mode = "linear">(logit, "", "", sizes)
        pha = Sigmoid(full)
    }"""
    return parse(
        text, {"w": noise(2, 5, 3, 3), "v": noise(1, 2, 1, 1), "ones": np.ones(2, "int64")}
    )
