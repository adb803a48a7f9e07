"""Exports well-known segmentation architectures to ONNX, with seeded weights.

usage: architectures.py FOLDER [NAME...]

It needs torch, torchvision, transformers and onnx. LR-ASPP, DeepLabV3 and SegFormer are their
libraries' own. The other three follow their papers' block structure.
"""

# mypy: disable-error-code="misc,no-any-return"

import sys
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch
import torchvision
from torch import Tensor, nn
from torch.nn import functional as F


def conv(inputs: int, outputs: int, kernel: int = 3, stride: int = 1, dilation: int = 1) -> Any:
    layer = nn.Conv2d(inputs, outputs, kernel, stride, dilation * (kernel // 2), dilation)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ReLU())


def resize_like(x: Tensor, like: Tensor) -> Tensor:
    return F.interpolate(x, size=like.shape[2:], mode="bilinear")


def rescale(x: Tensor, factor: float) -> Tensor:
    return F.interpolate(x, scale_factor=factor, mode="bilinear")


def taps(layers: Any, x: Tensor, after: tuple[int, ...]) -> list[Tensor]:
    results = []
    for index, layer in enumerate(layers):
        x = layer(x)
        if index in after:
            results.append(x)
    return results


class Head(nn.Module):
    """Picks one entry of a library model's result."""

    def __init__(self, model: Any, key: str) -> None:
        super().__init__()
        self.model, self.key = model, key

    def forward(self, x: Tensor) -> Tensor:
        return self.model(x)[self.key]


class HalfInstanceNorm(nn.Module):
    """MODNet's block: batch normalisation on half of the channels, and instance on the rest."""

    def __init__(self, inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> None:
        super().__init__()
        self.split = outputs // 2
        self.conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2)
        self.batch, self.instance = nn.BatchNorm2d(self.split), nn.InstanceNorm2d(self.split)

    def forward(self, x: Tensor) -> Tensor:
        x = self.conv(x)
        halves = self.batch(x[:, : self.split]), self.instance(x[:, self.split :])
        return F.relu(torch.cat(halves, 1))


class ModNet(nn.Module):
    """A semantic branch on MobileNetV2, a detail branch and their fusion."""

    def __init__(self) -> None:
        super().__init__()
        block = HalfInstanceNorm
        self.backbone = torchvision.models.mobilenet_v2().features
        self.attention = nn.Sequential(
            nn.Linear(1280, 320, False), nn.ReLU(), nn.Linear(320, 1280, False), nn.Sigmoid()
        )
        self.low16, self.low8 = block(1280, 96, 5), block(96, 32, 5)
        self.from2, self.from4, self.down = block(16, 32, 1), block(24, 32, 1), block(35, 32, 3, 2)
        self.high4 = nn.Sequential(block(64, 64), block(64, 64), block(64, 32))
        self.mix4, self.mix2 = block(67, 32), nn.Sequential(block(64, 64), block(64, 32))
        self.low4, self.fuse2 = block(32, 24, 5), block(56, 32)
        self.matte = nn.Sequential(block(35, 16), nn.Conv2d(16, 1, 1))

    def forward(self, image: Tensor) -> Tensor:
        enc2, enc4, enc32 = taps(self.backbone, image, (1, 3, 18))
        n, c = enc32.shape[:2]
        gate = self.attention(F.adaptive_avg_pool2d(enc32, 1).view(n, c)).view(n, c, 1, 1)
        low8 = self.low8(rescale(self.low16(rescale(enc32 * gate.expand_as(enc32), 2)), 2))
        enc2 = self.from2(enc2)
        high = self.down(torch.cat([rescale(image, 0.5), enc2], 1))
        high = self.high4(torch.cat([high, self.from4(enc4)], 1))
        high = self.mix4(torch.cat([high, rescale(low8, 2), rescale(image, 0.25)], 1))
        high = self.mix2(torch.cat([rescale(high, 2), enc2], 1))
        fused = self.fuse2(torch.cat([rescale(self.low4(rescale(low8, 2)), 2), high], 1))
        return self.matte(torch.cat([rescale(fused, 2), image], 1)).sigmoid()


class ResidualU(nn.Module):
    """U2-Net's block: a small U-Net that pools, or else dilates, around a shortcut."""

    def __init__(self, inputs: int, depth: int, pools: bool) -> None:
        super().__init__()
        rates = [1] * (depth - 1) + [2] if pools else [2**level for level in range(depth)]
        self.pools, self.enter = pools, conv(inputs, 64)
        self.down = nn.ModuleList(conv(16 if i else 64, 16, 3, 1, r) for i, r in enumerate(rates))
        self.up = nn.ModuleList(
            conv(32, 16 if i else 64, 3, 1, r) for i, r in enumerate(rates[:-1])
        )

    def forward(self, x: Tensor) -> Tensor:
        x = shortcut = self.enter(x)
        skips = []
        for level, layer in enumerate(self.down):
            pool = self.pools and 0 < level < len(self.up)
            x = layer(F.max_pool2d(x, 2, ceil_mode=True) if pool else x)
            skips.append(x)
        for layer, skip in zip(self.up[::-1], skips[-2::-1], strict=True):
            x = layer(torch.cat([resize_like(x, skip), skip], 1))
        return x + shortcut


class U2Net(nn.Module):
    """The small variant: a U of residual Us, with a side output from each decoder stage."""

    def __init__(self) -> None:
        super().__init__()
        stages = [(7, True), (6, True), (5, True), (4, True), (4, False), (4, False)]
        self.down = nn.ModuleList(ResidualU(64 if i else 3, *s) for i, s in enumerate(stages))
        self.up = nn.ModuleList(ResidualU(128, *stage) for stage in stages[-2::-1])
        self.sides = nn.ModuleList(nn.Conv2d(64, 1, 3, padding=1) for _ in stages)
        self.fuse = nn.Conv2d(6, 1, 1)

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        skips = [self.down[0](image)]
        for stage in self.down[1:]:
            skips.append(stage(F.max_pool2d(skips[-1], 2, ceil_mode=True)))
        decoded = [skips.pop()]
        for stage, skip in zip(self.up, skips[::-1], strict=True):
            decoded.append(stage(torch.cat([resize_like(decoded[-1], skip), skip], 1)))
        sides = [resize_like(side(x), image) for side, x in zip(self.sides, decoded, strict=True)]
        return tuple(x.sigmoid() for x in [self.fuse(torch.cat(sides, 1)), *sides])


class HalfGru(nn.Module):
    """A convolutional GRU on half of the channels."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.split = channels // 2
        self.gates = nn.Conv2d(channels, channels, 3, padding=1)
        self.candidate = nn.Conv2d(channels, self.split, 3, padding=1)

    def forward(self, x: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        kept, x = x.split(self.split, 1)
        state = state.expand_as(x)
        reset, update = self.gates(torch.cat([x, state], 1)).sigmoid().split(self.split, 1)
        candidate = self.candidate(torch.cat([x, reset * state], 1)).tanh()
        state = (1 - update) * state + update * candidate
        return torch.cat([kept, state], 1), state


class Downsample(torch.autograd.Function):
    """A Resize whose scale is one of the graph's inputs."""

    @staticmethod
    def forward(_: Any, x: Tensor, ratio: Tensor) -> Tensor:
        return rescale(x, float(ratio))

    @staticmethod
    def symbolic(graph: Any, x: Any, ratio: Any) -> Any:
        ones, roi = (graph.op("Constant", value_t=torch.ones(n)) for n in (2, 0))
        scales = graph.op("Concat", ones, ratio, ratio, axis_i=0)
        mode = {"coordinate_transformation_mode_s": "pytorch_half_pixel", "mode_s": "linear"}
        return graph.op("Resize", x, roi, scales, **mode)


class VideoMatting(nn.Module):
    """Robust Video Matting: a recurrent decoder at reduced size, then a deep guided filter."""

    def __init__(self) -> None:
        super().__init__()
        widths = [128, 80, 40, 32]
        self.backbone = torchvision.models.mobilenet_v3_large(dilated=True).features
        self.context = conv(960, 128, 1)
        self.gate = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Conv2d(960, 128, 1), nn.Sigmoid())
        self.grus = nn.ModuleList(HalfGru(width) for width in widths)
        pairs = zip(pairwise(widths), (40, 24, 16), strict=True)
        self.merges = nn.ModuleList(conv(a + skip + 3, b) for (a, b), skip in pairs)
        self.last, self.project = nn.Sequential(conv(35, 16), conv(16, 16)), nn.Conv2d(16, 4, 1)
        self.slopes = nn.Sequential(conv(24, 16, 1), conv(16, 16, 1), nn.Conv2d(16, 4, 1))
        self.register_buffer("box", torch.full((4, 1, 3, 3), 1 / 9))

    def refine(self, fine: Tensor, base: Tensor, target: Tensor, hidden: Tensor) -> Tensor:
        def box(x: Tensor) -> Tensor:
            return F.conv2d(x, self.box, padding=1, groups=4)

        fine, base = (torch.cat([x, x.mean(1, keepdim=True)], 1) for x in (fine, base))
        moments = [box(base * y) - box(base) * box(y) for y in (target, base)]
        slope = self.slopes(torch.cat([*moments, hidden], 1))
        return resize_like(slope, fine) * fine + resize_like(box(target) - slope * box(base), fine)

    def forward(self, source: Tensor, *rest: Tensor) -> tuple[Tensor, ...]:
        *states, ratio = rest
        pyramid = [Downsample.apply(source, ratio)]
        *skips, x = taps(self.backbone, (pyramid[0] - 0.45) / 0.225, (1, 3, 6, 16))
        for _ in range(3):
            pyramid.append(F.avg_pool2d(pyramid[-1], 2, ceil_mode=True, count_include_pad=False))
        x, states[3] = self.grus[0](self.context(x) * self.gate(x), states[3])
        for i, level in enumerate((2, 1, 0)):
            image = pyramid[level + 1]
            x = rescale(x, 2)[:, :, : image.shape[2], : image.shape[3]]
            x = self.merges[i](torch.cat([x, skips[level], image], 1))
            x, states[level] = self.grus[i + 1](x, states[level])
        x = rescale(x, 2)[:, :, : pyramid[0].shape[2], : pyramid[0].shape[3]]
        hidden = self.last(torch.cat([x, pyramid[0]], 1))
        colour, alpha = self.refine(source, pyramid[0], self.project(hidden), hidden).split(
            [3, 1], 1
        )
        return (colour + source).clamp(0, 1), alpha.clamp(0, 1), *states


def segformer() -> Any:
    import transformers

    config = transformers.SegformerConfig(num_labels=150, initializer_range=0.1)
    return Head(transformers.SegformerForSemanticSegmentation(config), "logits")


def from_torchvision(name: str) -> Any:
    return Head(getattr(torchvision.models.segmentation, name)(weights_backbone=None), "out")


MODELS: dict[str, tuple[Callable[[], Any], int, int]] = {
    # name: (constructor, size, opset)
    "lraspp": (lambda: from_torchvision("lraspp_mobilenet_v3_large"), 512, 17),
    "deeplabv3-resnet50": (lambda: from_torchvision("deeplabv3_resnet50"), 512, 17),
    "segformer-b0": (segformer, 512, 14),
    "modnet": (ModNet, 512, 11),
    "u2net": (U2Net, 320, 13),
    "rvm": (VideoMatting, 512, 12),
}


def example_inputs(name: str, batch: int, size: int) -> tuple[Tensor, ...]:
    picture = resize_like(torch.rand(batch, 3, 24, 24), torch.empty(1, 1, size, size))
    if name != "rvm":
        return (picture,)
    return picture, *(torch.zeros(1, 1, 1, 1) for _ in range(4)), torch.tensor([0.5])


def export(name: str, folder: Path) -> None:
    make, size, opset = MODELS[name]
    torch.manual_seed(0)
    model = make()

    # Measured statistics keep the activations in the range that a trained network's have.
    for layer in model.eval().modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.train().momentum = 1.0
    with torch.no_grad():
        model(*example_inputs(name, 2, min(size, 320)))

    inputs, outputs = ["image"], ["mask"]
    if name == "rvm":
        inputs = ["src", *(f"r{i}i" for i in range(1, 5)), "downsample_ratio"]
        outputs = ["fgr", "pha", *(f"r{i}o" for i in range(1, 5))]
    axes = {port: {0: "batch", 2: "height", 3: "width"} for port in inputs[:5]}
    for port in inputs[1:5]:
        axes[port][1] = "channels"
    torch.onnx.export(
        model.eval(),
        example_inputs(name, 1, size),
        str(folder / f"{name}.onnx"),
        input_names=inputs,
        output_names=outputs,
        dynamic_axes=axes if name in ("segformer-b0", "modnet", "rvm") else None,
        opset_version=opset,
        dynamo=False,
    )


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    for chosen in sys.argv[2:] or MODELS:
        export(chosen, Path(sys.argv[1]))
