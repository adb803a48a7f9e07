"""Small models with real heads, whose last layers give whatever was planted in them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

NOTHING = -12.0  # a logit


def logit(probability: Any) -> Any:
    return np.log(probability / (1 - probability))


@dataclass(frozen=True)
class Thing:
    """In the pixels of the model's input. Its mask is the part of its box left of `edge`."""

    class_id: int
    score: float
    box: tuple[float, float, float, float]
    edge: int


class Builder:
    """Operators are methods, such as b.Add(x, 1.0). Anything but a name is a constant."""

    def __init__(self, size: tuple[int, int]) -> None:
        self.width, self.height = size
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []

    def constant(self, value: Any) -> str:
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        self.weights.append(numpy_helper.from_array(array, f"w{len(self.weights)}"))
        return self.weights[-1].name

    def __getattr__(self, operator: str) -> Any:
        def add(*inputs: Any, n: int = 1, **attributes: Any) -> Any:
            names = [x if isinstance(x, str) else self.constant(x) for x in inputs]
            outputs = [f"t{len(self.nodes)}_{i}" for i in range(n)]
            self.nodes.append(helper.make_node(operator, names, outputs, **attributes))
            return outputs if n > 1 else outputs[0]

        return add

    def part(self, x: str, axis: int, start: int, end: int) -> Any:
        return self.Slice(x, [start], [end], [axis])

    def layer(self, planted: Any, gain: float = 0) -> Any:
        """Gives the planted maps, plus `gain` times each cell's mean red."""
        channels, rows, _ = planted.shape
        window = [self.height // rows] * 2
        red = self.AveragePool(self.part("image", 1, 0, 1), kernel_shape=window, strides=window)
        mixed = self.Add(self.Mul(red, float(gain)), planted[None].astype(float))
        return self.Conv(mixed, np.ones((channels, 1, 1, 1)), group=channels)

    def save(
        self, path: Path, outputs: Sequence[str], batch: int | str = 1, **metadata: Any
    ) -> Path:
        shape = [batch, 3, self.height, self.width]
        image = helper.make_tensor_value_info("image", TensorProto.FLOAT, shape)
        names = [f"out{i}" for i in range(len(outputs))]
        ends = [helper.make_node("Identity", [x], [n]) for x, n in zip(outputs, names, strict=True)]
        ports = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names]
        graph = helper.make_graph(self.nodes + ends, "toy", [image], ports, self.weights)
        model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)])
        helper.set_model_props(model, {key: str(value) for key, value in metadata.items()})
        onnx.save(model, path)
        return path


def half_planes(b: Builder, edges: Sequence[int]) -> Any:
    """For each edge, logits at a quarter of the size that are positive to its left."""
    centres = np.arange(b.width // 4) * 4 + 2
    ramps = np.array(edges)[:, None, None] - centres
    return b.layer(np.repeat(ramps, b.height // 4, 1))


class Yolo(Builder):
    """Thing i is found by anchor i of the finest grid's diagonal, and weighs prototype i."""

    def __init__(
        self,
        things: Sequence[Thing],
        classes: int = 3,
        prototypes: int = 4,
        size: tuple[int, int] = (96, 64),
        strides: Sequence[int] = (8, 16, 32),
    ) -> None:
        super().__init__(size)
        self.things, self.classes, self.n_prototypes = things, classes, prototypes
        self.grids = [(self.height // stride, self.width // stride) for stride in strides]
        cells = [np.mgrid[:rows, :columns][::-1].reshape(2, -1) for rows, columns in self.grids]
        self.centres = np.concatenate(cells, 1)[None] + 0.5
        self.strides = np.repeat(strides, [each.shape[1] for each in cells]).astype(float)

    def prototypes(self) -> Any:
        edges = [thing.edge for thing in self.things] + [0] * self.n_prototypes
        return half_planes(self, edges[: self.n_prototypes])

    def branch(self, channels: int, rest: float, planted: Sequence[Any], gain: float = 0) -> Any:
        """A layer for each grid, joined as [batch, channels, anchors]."""
        maps = [np.full((channels, *grid), rest) for grid in self.grids]
        for i, values in enumerate(planted):
            maps[0][:, i, i] = values
        flat = [self.Reshape(self.layer(each, gain), [0, channels, -1]) for each in maps]
        return self.Concat(*flat, axis=2)

    def class_logits(self, thing: Thing, score: float) -> Any:
        return np.where(np.arange(self.classes) == thing.class_id, logit(score), NOTHING)

    def weights_of(self, index: int) -> Any:
        return np.eye(self.n_prototypes)[index % self.n_prototypes]

    def boxes(self, corners: bool = False, fractions: bool = False) -> Any:
        sides = [
            (np.array(thing.box) / self.strides[0] - (i + 0.5)) * [-1, -1, 1, 1]
            for i, thing in enumerate(self.things)
        ]
        distances = self.branch(4, 1.0, sides)
        low = self.Sub(self.centres, self.part(distances, 1, 0, 2))
        high = self.Add(self.centres, self.part(distances, 1, 2, 4))
        pair = (low, high) if corners else (self.Div(self.Add(low, high), 2.0), self.Sub(high, low))
        units = np.array([self.width, self.height] * 2)[:, None] if fractions else 1
        return self.Mul(self.Concat(*pair, axis=1), self.strides / units)

    def scores(self, gain: float = 0) -> Any:
        planted = [self.class_logits(thing, thing.score) for thing in self.things]
        return self.Sigmoid(self.branch(self.classes, NOTHING, planted, gain))

    def coefficients(self) -> list[str]:
        if not self.n_prototypes:
            return []
        planted = [self.weights_of(i) for i in range(len(self.things))]
        return [self.branch(self.n_prototypes, 0.0, planted)]

    def raw(self, **form: bool) -> Any:
        """As YOLOv8, 11 and 26."""
        return self.Concat(self.boxes(**form), self.scores(), *self.coefficients(), axis=1)

    def rows(self, **form: bool) -> Any:
        return self.Transpose(self.raw(**form), perm=[0, 2, 1])

    def with_shapes(self) -> Any:
        """As YOLOv5: three boxes to a cell, and an objectness. Only the second is planted."""
        tables: list[str] = []
        n_sigmoids = 5 + self.classes
        fields = n_sigmoids + self.n_prototypes
        shapes = np.reshape([10.0, 13, 60, 50, 80, 90], (3, 1, 1, 2))
        for rows, columns in self.grids:
            stride = self.height / rows
            planted = np.zeros((3, fields, rows, columns))
            planted[:, 4] = NOTHING
            for i, thing in enumerate([] if tables else self.things):
                low, high = np.reshape(thing.box, (2, 2))
                centre = (low + high) / 2 / stride
                x, y = centre.astype(int)
                planted[1, :2, y, x] = logit((centre - [x, y] + 0.5) / 2)
                planted[1, 2:4, y, x] = logit(np.sqrt((high - low) / shapes[1, 0, 0]) / 2)
                planted[1, 4, y, x] = logit(0.95)
                planted[1, 5:n_sigmoids, y, x] = self.class_logits(thing, thing.score / 0.95)
                planted[1, n_sigmoids:, y, x] = self.weights_of(i) if self.n_prototypes else []
            maps = self.Reshape(
                self.layer(planted.reshape(-1, rows, columns)), [0, 3, fields, rows, columns]
            )
            table = self.Transpose(maps, perm=[0, 1, 3, 4, 2])
            squashed = self.Sigmoid(self.part(table, 4, 0, n_sigmoids))
            cells = np.moveaxis(np.mgrid[:rows, :columns][::-1], 0, -1) - 0.5
            centres = self.Mul(self.Add(self.Mul(self.part(squashed, 4, 0, 2), 2.0), cells), stride)
            sizes = self.Mul(self.Pow(self.Mul(self.part(squashed, 4, 2, 4), 2.0), 2.0), shapes)
            rest = self.part(squashed, 4, 4, fields), self.part(table, 4, n_sigmoids, fields)
            tables.append(self.Reshape(self.Concat(centres, sizes, *rest, axis=4), [0, -1, fields]))
        return self.Concat(*tables, axis=1)

    def ranked(self, count: int = 20, **form: bool) -> Any:
        """As YOLO26 end to end: the best anchors, and then their best pairs with a class."""

        def pick(table: str, indices: str, fields: int) -> Any:
            spread = self.Expand(self.Unsqueeze(indices, [2]), [1, 1, fields])
            return self.GatherElements(table, spread, axis=1)

        table = self.rows(corners=True, **form)
        scores = self.part(table, 2, 4, 4 + self.classes)
        _, anchors = self.TopK(self.ReduceMax(scores, axes=[2], keepdims=0), [count], n=2)
        best, pairs = self.TopK(self.Flatten(pick(scores, anchors, self.classes)), [count], n=2)
        anchors = self.GatherElements(anchors, self.Div(pairs, self.classes), axis=1)
        rows = pick(table, anchors, 4 + self.classes + self.n_prototypes)
        ids = self.Cast(self.Mod(pairs, self.classes), to=TensorProto.FLOAT)
        columns = self.Unsqueeze(best, [2]), self.Unsqueeze(ids, [2])
        rest = self.part(rows, 2, 4 + self.classes, 1 << 20)
        return self.Concat(self.part(rows, 2, 0, 4), *columns, rest, axis=2)

    def suppressed(self, min_score: float, iou: float, count: int, by_class: bool = True) -> Any:
        """Suppresses within the graph, and pads the survivors to `count` rows."""
        fields = 6 + self.n_prototypes
        table = self.Gather(self.rows(corners=True), 0)
        scores = self.part(table, 1, 4, 4 + self.classes)
        best = self.ReduceMax(scores, axes=[1])
        ids = self.Cast(self.ArgMax(scores, axis=1), to=TensorProto.FLOAT)
        passing = self.Transpose(self.NonZero(self.Greater(self.Squeeze(best, [1]), min_score)))
        pieces = (
            self.part(table, 1, 0, 4),
            best,
            ids,
            self.part(table, 1, 4 + self.classes, 1 << 20),
        )
        boxes, best, ids, rest = (self.GatherND(piece, passing) for piece in pieces)
        apart = self.Add(boxes, self.Mul(ids, 1000.0)) if by_class else boxes
        kept = self.NonMaxSuppression(
            self.Unsqueeze(apart, [0]), self.Reshape(best, [1, 1, -1]), [1 << 40], [iou]
        )
        kept = self.part(self.Gather(kept, 2, axis=1), 0, 0, count)
        rows = self.Gather(self.Concat(boxes, best, ids, rest, axis=1), kept)
        padded = self.part(self.Concat(rows, np.zeros((count, fields)), axis=0), 0, 0, count)
        return self.ScatterND(np.zeros((1, count, fields)), [[0]], self.Unsqueeze(padded, [0]))


class Queries(Builder):
    """Thing i is found by query i."""

    def __init__(self, things: Sequence[Thing], count: int = 6) -> None:
        super().__init__((96, 64))
        self.things, self.count = things, count

    def linear(self, planted: Any, rest: Any) -> Any:
        table = np.full((1, self.count, len(planted[0])), rest)
        table[0, : len(planted)] = planted
        shares = self.Softmax(self.Reshape(self.GlobalAveragePool("image"), [0, 1, 3]))
        zero = self.Mul(self.ReduceMax(shares, axes=[2]), 0.0)
        return self.MatMul(self.Add(zero, table), np.eye(table.shape[2]))

    def sigmoid_logits(self, classes: int) -> Any:
        ids = np.arange(classes)
        rows = [np.where(ids == t.class_id, logit(t.score), NOTHING) for t in self.things]
        return self.linear(rows, NOTHING)

    def softmax_logits(self, classes: int) -> Any:
        """With a last one for no object, and all of them far from 0."""
        ids = np.arange(classes)
        rows = [[*np.where(ids == t.class_id, logit(t.score), NOTHING), 0] for t in self.things]
        return self.linear(np.array(rows) + 5, [NOTHING] * classes + [0])

    def fractions(self) -> Any:
        corners = np.array([t.box for t in self.things]) / ([self.width, self.height] * 2)
        return np.c_[(corners[:, :2] + corners[:, 2:]) / 2, corners[:, 2:] - corners[:, :2]]

    def plain_boxes(self) -> Any:
        """As DETR."""
        return self.Sigmoid(self.linear(logit(self.fractions()), 0.0))

    def moved_boxes(self) -> Any:
        """As RT-DETR: offsets from each query's reference."""
        references = np.linspace(-1, 1, self.count * 4).reshape(-1, 4)
        offsets = logit(self.fractions()) - references[: len(self.things)]
        return self.Sigmoid(self.Add(self.linear(offsets, 0.0), references))

    def scaled_boxes(self) -> Any:
        """As RF-DETR: in the units of a reference box."""
        boxes = self.fractions()
        deltas = self.linear(np.c_[(boxes[:, :2] - 0.5) / 0.25, np.log(boxes[:, 2:] / 0.25)], 0.0)
        centres = self.Add(self.Mul(self.part(deltas, 2, 0, 2), 0.25), 0.5)
        return self.Concat(centres, self.Mul(self.Exp(self.part(deltas, 2, 2, 4)), 0.25), axis=2)

    def masks(self, certainty: float = 100) -> Any:
        planted = np.full((self.count, self.height // 4, self.width // 4), -certainty)
        for each, thing in zip(planted, self.things, strict=False):
            left, top, _, bottom = (round(side / 4) for side in thing.box)
            each[top:bottom, left : thing.edge // 4] = certainty
        return self.layer(planted)
