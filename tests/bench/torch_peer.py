"""The GPU peer: PyTorch with cuDNN, fp16, channels-last, compiled and replayed as a CUDA graph.

Call everything here under torch.no_grad().
"""

import statistics
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from torch.nn import functional

Tensor = Any
Network = Callable[[Tensor], Tensor]

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
DTYPE = torch.half if DEVICE == "cuda" else torch.float

torch.backends.cudnn.benchmark = True


def to_device(array: Any) -> Tensor:
    return torch.tensor(array, device=DEVICE, dtype=DTYPE)


def channels_last(tensor: Tensor) -> Tensor:
    return tensor.contiguous(memory_format=torch.channels_last) if tensor.dim() == 4 else tensor


@dataclass
class Node:
    kind: str
    inputs: list[str]
    output: str
    attributes: dict[str, Any]
    # Each input's value as Python numbers if it is a small constant, so that it compiles in.
    literals: list[Any]

    def literal(self, index: int, default: Any = None) -> Any:
        given = index < len(self.literals) and self.literals[index] is not None
        return self.literals[index] if given else default


def _conv(node: Node, x: Tensor, weight: Tensor, bias: Tensor = None) -> Tensor:
    get = node.attributes.get
    if get("auto_pad", "NOTSET").startswith("SAME"):
        raise NotImplementedError("Conv with auto_pad")
    top, left, bottom, right = get("pads", [0, 0, 0, 0])
    if (top, left) != (bottom, right):
        x = functional.pad(x, (left, right, top, bottom))
        top = left = 0
    return functional.conv2d(
        x, weight, bias, get("strides", 1), (top, left), get("dilations", 1), get("group", 1)
    )


def _conv_transpose(node: Node, x: Tensor, weight: Tensor, bias: Tensor = None) -> Tensor:
    get = node.attributes.get
    return functional.conv_transpose2d(x, weight, bias, get("strides", 1), get("pads", [0, 0])[:2])


def _average_pool(node: Node, x: Tensor) -> Tensor:
    window = node.attributes.get("kernel_shape")
    if window is None or window == list(x.shape[2:]):
        return x.mean((2, 3), keepdim=True)
    return functional.avg_pool2d(x, window, node.attributes["strides"])


def _clip(node: Node, x: Tensor, *_: Tensor) -> Tensor:
    get = node.attributes.get
    return x.clamp(node.literal(1, get("min")), node.literal(2, get("max")))


def _resize(node: Node, x: Tensor, *_: Tensor) -> Tensor:
    size = node.literal(3)
    if size is None:
        size = [round(x.shape[axis] * scale) for axis, scale in enumerate(node.literals[-1])]
    corners = node.attributes.get("coordinate_transformation_mode") == "align_corners"
    return functional.interpolate(x, size[2:], mode="bilinear", align_corners=corners)


OPERATORS: dict[str, Callable[..., Tensor]] = {
    "Add": lambda node, a, b: a + b,
    "AveragePool": _average_pool,
    "Clip": _clip,
    "Concat": lambda node, *parts: torch.cat(parts, node.attributes["axis"]),
    "Conv": _conv,
    "ConvTranspose": _conv_transpose,
    "Div": lambda node, a, b: a / b,
    "GlobalAveragePool": _average_pool,
    "Mul": lambda node, a, b: a * b,
    "Relu": lambda node, x: functional.relu(x),
    "Reshape": lambda node, x, _: x.reshape(node.literals[1]),
    "Resize": _resize,
    "Sigmoid": lambda node, x: torch.sigmoid(x),
    "Transpose": lambda node, x: x.permute(node.attributes["perm"]),
    "Upsample": _resize,
}


def _read_node(proto: Any, arrays: dict[str, Any]) -> Node:
    if proto.op_type not in OPERATORS:
        raise NotImplementedError(proto.op_type)
    attributes = {}
    for attribute in proto.attribute:
        value = onnx.helper.get_attribute_value(attribute)
        attributes[attribute.name] = value.decode() if isinstance(value, bytes) else value
    literals = [
        arrays[name].tolist() if name in arrays and arrays[name].size <= 8 else None
        for name in proto.input
    ]
    return Node(proto.op_type, list(proto.input), proto.output[0], attributes, literals)


def load_onnx(path: Path | str) -> tuple[Network, Any]:
    """Returns the model as a PyTorch function of its one input, and ONNX Runtime's session of it.

    ONNX Runtime folds the constants first, so that the peer does no shape arithmetic.
    """
    with tempfile.TemporaryDirectory() as folder:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = f"{folder}/folded.onnx"
        options.log_severity_level = 3
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        graph = onnx.load(options.optimized_model_filepath).graph

    arrays = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    weights = {
        name: channels_last(to_device(array))
        for name, array in arrays.items()
        if array.dtype == np.float32
    }
    nodes = [_read_node(proto, arrays) for proto in graph.node]
    source, result = session.get_inputs()[0].name, session.get_outputs()[0].name

    def network(x: Tensor) -> Tensor:
        values = {**weights, source: x}
        for node in nodes:
            operands = [values.get(name) for name in node.inputs]
            values[node.output] = OPERATORS[node.kind](node, *operands)
        return values[result]

    return network, session


def capture(function: Network, x: Tensor) -> tuple[Callable[[], None], Tensor]:
    """Returns a call that replays function(x) as a CUDA graph, and the tensor that it fills."""
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(3):
            function(x)
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = function(x)
    return graph.replay, result


def compile_and_capture(function: Network, x: Tensor) -> tuple[Callable[[], None], Tensor]:
    """capture() after torch.compile, which takes half a minute or more."""
    compiled = torch.compile(function)
    compiled(x)
    return capture(compiled, x)


def median_us(call: Callable[[], object], calls: int = 100, rounds: int = 7) -> float:
    """Microseconds a call, with the calls back to back on one stream."""
    times = []
    for _ in range(rounds + 1):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(calls):
            call()
        torch.cuda.synchronize()
        times.append((time.perf_counter() - start) / calls * 1e6)
    return statistics.median(times[1:])


def relative_error(got: Any, expected: Any) -> float:
    """Relative L2 error between two arrays with the same elements in the same order."""
    reference = np.asarray(expected, np.float64).ravel()
    difference = np.asarray(got, np.float64).ravel() - reference
    return float(np.linalg.norm(difference) / np.linalg.norm(reference))
