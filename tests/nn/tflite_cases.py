"""TFLite models of one operator, written with LiteRT's schema classes."""

import io
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from nnsupport import Array
from onnx_toys import noise


@dataclass
class Tensor:
    """Fed at run time, unless it is constant."""

    data: Array
    constant: bool = False
    scale: Sequence[float] = ()
    zero_point: int = 0
    axis: int = 0


@dataclass
class Case:
    operator: str
    inputs: list[Tensor]
    options: tuple[str, dict[str, Any]] | None = None
    outputs: list[Tensor] = field(default_factory=lambda: [out()])


def x(*shape: int) -> Tensor:
    return Tensor(noise(*shape))


def w(*shape: int) -> Tensor:
    return Tensor(noise(*shape), True)


def ints(values: Any) -> Tensor:
    return Tensor(np.array(values, np.int32), True)


def out(dtype: str = "float32", *quantisation: Any) -> Tensor:
    return Tensor(np.zeros((), dtype), False, *quantisation)


def quantised(dtype: str, shape: tuple[int, ...], *rest: Any) -> Tensor:
    low, high = (0, 256) if dtype == "uint8" else (-127, 128)
    return Tensor(np.random.default_rng(shape).integers(low, high, shape).astype(dtype), *rest)


def _add_tensor(model: Any, tensor: Tensor) -> int:
    graph, entry = model.subgraphs[0], schema.TensorT()
    entry.name, entry.shape = f"t{len(graph.tensors)}", list(tensor.data.shape)
    entry.type = getattr(schema.TensorType, tensor.data.dtype.name.upper())
    if tensor.constant:
        entry.buffer = _add_buffer(model, tensor.data.tobytes())
    if tensor.scale:
        q = entry.quantization = schema.QuantizationParametersT()
        q.scale, q.zeroPoint = list(tensor.scale), [tensor.zero_point] * len(tensor.scale)
        q.quantizedDimension = tensor.axis
    graph.tensors.append(entry)
    return len(graph.tensors) - 1


def _add_buffer(model: Any, data: bytes) -> int:
    model.buffers.append(schema.BufferT())
    model.buffers[-1].data = np.frombuffer(data, np.uint8)
    return len(model.buffers) - 1


def build(case: Case, metadata: bytes = b"") -> bytes:
    model, graph = schema.ModelT(), schema.SubGraphT()
    code, operator = schema.OperatorCodeT(), schema.OperatorT()
    model.version, model.buffers = 3, [schema.BufferT()]
    model.subgraphs, model.operatorCodes = [graph], [code]
    graph.tensors, graph.operators = [], [operator]
    code.builtinCode = getattr(schema.BuiltinOperator, case.operator, schema.BuiltinOperator.CUSTOM)
    code.deprecatedBuiltinCode, code.customCode = min(code.builtinCode, 127), case.operator
    code.version = 2 if case.operator == "BROADCAST_TO" else 1
    operator.inputs = [_add_tensor(model, tensor) for tensor in case.inputs]
    graph.inputs = [i for i in operator.inputs if not case.inputs[i].constant]
    graph.outputs = operator.outputs = [_add_tensor(model, tensor) for tensor in case.outputs]
    if case.options:
        operator.builtinOptionsType = getattr(schema.BuiltinOptions, f"{case.options[0]}Options")
        operator.builtinOptions = getattr(schema, f"{case.options[0]}OptionsT")()
        vars(operator.builtinOptions).update(case.options[1])
    if metadata:
        model.metadata = [schema.MetadataT()]
        model.metadata[0].name = "TFLITE_METADATA"
        model.metadata[0].buffer = _add_buffer(model, metadata)
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def with_metadata() -> bytes:
    """A segmenter with mean 10,20,30, std 40 and the classes sky and sea."""
    b = flatbuffers.Builder()

    def table(offsets: dict[int, int], small: dict[int, int] | None = None) -> int:
        b.StartObject(8)
        for slot, offset in offsets.items():
            b.PrependUOffsetTRelativeSlot(slot, offset, 0)
        for slot, value in (small or {}).items():
            b.PrependUint8Slot(slot, value, 0)
        return int(b.EndObject())

    def vector(items: Sequence[float], prepend: Callable[[float], None]) -> int:
        b.StartVector(4, len(items), 4)
        for item in reversed(items):
            prepend(item)
        return int(b.EndVector())

    def one(offset: int) -> int:
        return vector([offset], b.PrependUOffsetTRelative)

    mean, std = vector([10, 20, 30], b.PrependFloat32), vector([40], b.PrependFloat32)
    picture = table({4: one(table({1: table({0: mean, 1: std})}, {0: 1}))})
    mask = table({6: one(table({0: b.CreateString("labels.txt")}, {2: 2}))})
    b.Finish(table({3: one(table({2: one(picture), 3: one(mask)}))}), b"M001")
    case = Case("CONV_2D", [x(1, 8, 8, 3), w(2, 1, 1, 3), w(2)], ("Conv2D", window(1, 1)))
    file = io.BytesIO(build(case, bytes(b.Output())))
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr("labels.txt", "sky\nsea\n")
    return file.getvalue()


def window(rows: int, columns: int, **more: int) -> dict[str, int]:
    return {"strideH": rows, "strideW": columns, **more}


PICTURE = x(1, 7, 10, 4)
POSITIVE = Tensor(np.abs(PICTURE.data) + 0.1)
WHOLE = Tensor(np.arange(-6, 6, dtype=np.int32).reshape(3, 4))
FLAGS, MORE_FLAGS = Tensor(noise(3, 4) > 0), Tensor(noise(4) > 0)
BOOL, INT = [out("bool")], [out("int32")]
VALID, RELU6 = {"padding": 1}, {"fusedActivationFunction": 3}
DILATED = {"dilationHFactor": 2, "dilationWFactor": 3}
POOL = {"filterHeight": 3, "filterWidth": 2}
PADS = ints([[0, 0], [1, 2], [3, 0], [0, 1]])
U8 = quantised("uint8", (1, 7, 10, 4), False, [0.02], 120)
I8 = quantised("int8", (1, 7, 10, 4), False, [0.02], -5)
SCALES = [0.002, 0.003, 0.001]

UNARY = """ABS CEIL COS ELU EXP FLOOR HARD_SWISH LOG_SOFTMAX LOGISTIC NEG RELU RELU6 RELU_0_TO_1
    RELU_N1_TO_1 ROUND SIGN SIN SQUARE TANH ZEROS_LIKE"""
BINARY = "FLOOR_DIV FLOOR_MOD MAXIMUM MINIMUM PRELU SQUARED_DIFFERENCE"
COMPARISONS = "EQUAL NOT_EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL"
REDUCTIONS = "MEAN SUM REDUCE_MAX REDUCE_MIN REDUCE_PROD"


def strided(begin: list[int], end: list[int], step: list[int], **masks: int) -> Case:
    operands = [PICTURE, ints(begin), ints(end), ints(step)]
    return Case("STRIDED_SLICE", operands, ("StridedSlice", masks))


def transposed(size: list[int], kernel: int, **options: int) -> Case:
    operands = [ints([1, *size, 3]), w(3, kernel, kernel, 4), PICTURE, w(3)]
    return Case("TRANSPOSE_CONV", operands, ("TransposeConv", window(2, 2, **options)))


def conv(operands: list[Tensor], result: Tensor, **options: int) -> Case:
    return Case("CONV_2D", operands, ("Conv2D", window(2, 1, **options)), [result])


def with_dead_channel(case: Case, channel: int, bias_scale: float) -> Case:
    """Adds zero weights with an infinite scale, as converters write them, and a bias."""
    weights = case.inputs[1]
    count = weights.data.shape[weights.axis]
    scales = [np.inf if c == channel else 0.002 for c in range(count)]
    np.moveaxis(weights.data, weights.axis, 0)[channel] = 0
    weights.scale = scales
    bias = ints(np.arange(count) * 400 - 900).data
    case.inputs.append(Tensor(bias, True, [min(0.02 * s, bias_scale) for s in scales]))
    case.outputs = [out("int8", [0.01], -20)]
    return case


def int8(*shape: int, axis: int = 0) -> Tensor:
    return quantised("int8", shape, True, (), 0, axis)


CASES = [
    with_dead_channel(conv([I8, int8(3, 3, 3, 4)], out()), 0, np.inf),
    with_dead_channel(conv([I8, int8(3, 3, 3, 4)], out()), 1, 4e-5),
    with_dead_channel(conv([I8, int8(1, 3, 3, 4)], out()), 0, np.inf),
    with_dead_channel(
        Case(
            "DEPTHWISE_CONV_2D",
            [I8, int8(1, 3, 3, 4, axis=3)],
            ("DepthwiseConv2D", window(1, 1, depthMultiplier=1)),
        ),
        1,
        np.inf,
    ),
    *(Case(name, [PICTURE]) for name in UNARY.split()),
    *(Case(name, [POSITIVE]) for name in ("LOG", "SQRT", "RSQRT")),
    *(Case(name, [PICTURE, w(4)]) for name in BINARY.split()),
    *(Case(n.upper(), [PICTURE, x(7, 1, 4)], (n, RELU6)) for n in ("Add", "Sub", "Mul", "Div")),
    *(Case(name, [WHOLE, ints([-5, 3, 0, 3])], None, BOOL) for name in COMPARISONS.split()),
    *(Case(n, [WHOLE, ints([-5, 3, 2, -3])], None, INT) for n in ("FLOOR_DIV", "FLOOR_MOD")),
    *(Case(name, [FLAGS, MORE_FLAGS], None, BOOL) for name in ("LOGICAL_AND", "LOGICAL_OR")),
    *(Case(n, [FLAGS, ints([1])], ("Reducer", {}), BOOL) for n in ("REDUCE_ANY", "REDUCE_ALL")),
    *(
        Case(name, [PICTURE, ints(axes)], ("Reducer", {"keepDims": keep}))
        for name in REDUCTIONS.split()
        for axes, keep in (([1, 2], True), ([-1, 1], False))
    ),
    *(
        Case(name, [PICTURE], ("Pool2D", window(2, 3, **POOL, **more)))
        for name in ("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D")
        for more in (VALID, RELU6)
    ),
    *(
        Case(name, [PICTURE, ints(size)], (options, flags))
        for name, options in (
            ("RESIZE_BILINEAR", "ResizeBilinear"),
            ("RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighbor"),
        )
        for flags in ({}, {"alignCorners": True}, {"halfPixelCenters": True})
        for size in ([16, 23], [4, 5])
    ),
    *(Case("GELU", [PICTURE], ("Gelu", {"approximate": flag})) for flag in (False, True)),
    *(Case("MIRROR_PAD", [PICTURE, PADS], ("MirrorPad", {"mode": mode})) for mode in (0, 1)),
    Case("POW", [POSITIVE, w(4)]),
    Case("LOGICAL_NOT", [FLAGS], None, BOOL),
    Case("ADD_N", [PICTURE, POSITIVE, PICTURE]),
    Case("LEAKY_RELU", [PICTURE], ("LeakyRelu", {"alpha": 0.3})),
    Case("SOFTMAX", [PICTURE], ("Softmax", {"beta": 0.7})),
    Case("L2_NORMALIZATION", [PICTURE], ("L2Norm", {})),
    Case("ARG_MAX", [PICTURE, ints([3])], ("ArgMax", {"outputType": 2}), INT),
    Case("ARG_MIN", [PICTURE, ints([1])], ("ArgMin", {"outputType": 2}), INT),
    Case("CAST", [PICTURE], None, INT),
    Case("TOPK_V2", [x(2, 3, 40), ints(7)], None, [out(), out("int32")]),
    Case("CUMSUM", [PICTURE, ints(1)], ("Cumsum", {"exclusive": True, "reverse": True})),
    Case("SELECT", [Tensor(np.array([True, False, True])), x(3, 4), w(3, 4)]),
    Case("SELECT_V2", [FLAGS, x(2, 3, 4), w(4)]),
    conv([PICTURE, w(3, 3, 2, 4), w(3)], out(), **RELU6),
    conv([PICTURE, w(3, 3, 2, 4), w(3)], out(), **VALID, **DILATED),
    conv([PICTURE, w(6, 3, 3, 2), w(6)], out()),
    Case(
        "DEPTHWISE_CONV_2D",
        [PICTURE, w(1, 3, 3, 8), w(8)],
        ("DepthwiseConv2D", window(1, 1, depthMultiplier=2, **DILATED, **RELU6)),
    ),
    transposed([14, 20], 3),
    transposed([13, 19], 4, **RELU6),
    transposed([15, 21], 3, **VALID),
    Case("FULLY_CONNECTED", [PICTURE, w(5, 40), w(5)], ("FullyConnected", RELU6)),
    Case("FULLY_CONNECTED", [PICTURE, w(5, 4)], ("FullyConnected", {"keepNumDims": True})),
    Case("BATCH_MATMUL", [PICTURE, x(7, 3, 10)], ("BatchMatMul", {"adjX": True, "adjY": True})),
    Case("RESHAPE", [PICTURE, ints([5, -1])]),
    Case("RESHAPE", [PICTURE], ("Reshape", {"newShape": [-1, 7]})),
    Case("SQUEEZE", [x(1, 3, 1)], ("Squeeze", {"squeezeDims": [-1]})),
    Case("EXPAND_DIMS", [PICTURE, ints(-2)]),
    Case("TRANSPOSE", [PICTURE, ints([2, 0, 3, 1])]),
    Case("SHAPE", [PICTURE], ("Shape", {"outType": 2}), INT),
    Case("RANK", [PICTURE], None, INT),
    Case("FILL", [ints([2, 3]), x()]),
    Case("RANGE", [ints(2), ints(-9), ints(-3)], None, INT),
    Case("BROADCAST_TO", [x(3, 1), ints([2, 3, 4])]),
    Case("BROADCAST_ARGS", [ints([3, 1]), ints([2, 1, 4])], None, INT),
    Case("CONCATENATION", [PICTURE, x(1, 7, 2, 4)], ("Concatenation", {"axis": -2})),
    Case("PACK", [PICTURE, POSITIVE], ("Pack", {"valuesCount": 2, "axis": 2})),
    Case("UNPACK", [x(3, 2, 4)], ("Unpack", {"num": 2, "axis": 1}), [out()] * 2),
    Case("SPLIT", [ints(2), PICTURE], ("Split", {"numSplits": 2}), [out()] * 2),
    Case("SPLIT_V", [PICTURE, ints([2, -1]), ints(1)], ("SplitV", {"numSplits": 2}), [out()] * 2),
    Case("SLICE", [PICTURE, ints([0, 1, 2, 1]), ints([1, -1, 3, 2])]),
    strided([0, -2, 1, 0], [1, 0, 99, 0], [1, -2, 3, 1], endMask=8),
    strided([0, 3, 0, -1], [0, 4, 0, 0], [1, 1, -1, 1], beginMask=5, endMask=5, shrinkAxisMask=10),
    strided([0, 0, 1], [0, 0, 3], [1, 1, 1], ellipsisMask=1, newAxisMask=2),
    Case("REVERSE_V2", [PICTURE, ints([2])]),
    Case("TILE", [PICTURE, ints([2, 1, 3, 2])]),
    Case("PAD", [PICTURE, PADS]),
    Case("PADV2", [PICTURE, PADS, w(1)]),
    Case("DEPTH_TO_SPACE", [x(1, 3, 2, 12)], ("DepthToSpace", {"blockSize": 2})),
    Case("SPACE_TO_DEPTH", [x(1, 4, 6, 3)], ("SpaceToDepth", {"blockSize": 2})),
    Case("SPACE_TO_BATCH_ND", [PICTURE, ints([2, 3]), ints([[1, 2], [0, 2]])]),
    Case("BATCH_TO_SPACE_ND", [x(12, 3, 4, 2), ints([2, 3]), ints([[1, 0], [2, 1]])]),
    Case(
        "GATHER", [PICTURE, Tensor(np.array([[6, 0], [2, 2]], np.int32))], ("Gather", {"axis": 1})
    ),
    Case("GATHER_ND", [x(3, 4, 2), Tensor(np.array([[2, 3], [0, 1]], np.int32))]),
    Case("ONE_HOT", [WHOLE, ints(3), w(), w(1)], ("OneHot", {"axis": 1})),
    Case("DEQUANTIZE", [U8]),
    Case("DEQUANTIZE", [Tensor(noise(3, 4).astype(np.float16), True)]),
    Case("QUANTIZE", [PICTURE], None, [out("int8", [0.01], 3)]),
    Case("LOGISTIC", [I8], None, [out("int8", [1 / 256], -128)]),
    Case("ADD", [U8, U8], ("Add", {}), [out("uint8", [0.02], 0)]),
    conv(
        [
            U8,
            quantised("uint8", (3, 3, 3, 4), True, [0.002], 131),
            Tensor(ints([900, -70, 4]).data, True, [4e-5]),
        ],
        out("uint8", [0.01], 0),
    ),
    conv(
        [
            I8,
            quantised("int8", (3, 3, 3, 4), True, SCALES),
            Tensor(ints([900, -70, 4]).data, True, [0.02 * s for s in SCALES]),
        ],
        out("int8", [0.01], -100),
    ),
]
