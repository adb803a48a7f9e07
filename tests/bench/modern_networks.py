"""Today's segmentation networks as PyTorch modules, with seeded weights. Nothing is downloaded.

Each needs its own library: torchvision, transformers, timm, ultralytics, rfdetr or
segmentation-models-pytorch.
"""

import os
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "nn"))
import architectures

os.environ.update(HF_HUB_OFFLINE="1", YOLO_OFFLINE="1", YOLO_AUTOINSTALL="0")
os.environ.setdefault("YOLO_CONFIG_DIR", tempfile.gettempdir())


class Picked(nn.Module):  # type: ignore[misc]
    """A model, and the tensors that are wanted of what it returns."""

    def __init__(self, model: Any, pick: Callable[[Any], Any]) -> None:
        super().__init__()
        self.model, self.pick = model, pick

    def forward(self, x: Tensor) -> Any:
        return self.pick(self.model(x))


def yolo(design: str) -> Any:
    from ultralytics.nn.tasks import SegmentationModel

    model = SegmentationModel(f"{design}.yaml", verbose=False)
    head = model.model[-1]
    head.export, head.format = True, "onnx"
    if hasattr(head, "one2one_cv2"):
        head.end2end = True
    return model


def fuse_yolo(model: Any) -> None:
    """As its exporter does. The head makes its anchors again, on the device and in the new type."""
    model.fuse(verbose=False)
    model.model[-1].shape = None


def unet() -> Any:
    import segmentation_models_pytorch

    return segmentation_models_pytorch.Unet("resnet34", encoder_weights=None, classes=4)


def segformer_b2() -> Any:
    import transformers

    config = transformers.SegformerConfig(
        num_labels=19,
        hidden_sizes=[64, 128, 320, 512],
        depths=[3, 4, 6, 3],
        decoder_hidden_size=768,
    )
    return Picked(transformers.SegformerForSemanticSegmentation(config), lambda y: y.logits)


def vit_small() -> Any:
    import timm

    model = timm.create_model(
        "vit_small_patch16_224", img_size=512, num_classes=21, class_token=False, global_pool=""
    )
    return Picked(model, lambda tokens: tokens.transpose(1, 2).reshape(-1, 21, 32, 32))


def sam2_encoder() -> Any:
    import transformers

    model = transformers.Sam2VisionModel(transformers.Sam2VisionConfig())
    return Picked(model, lambda y: tuple(y.fpn_hidden_states))


def rf_detr() -> Any:
    import rfdetr

    model = rfdetr.RFDETRSegNano(pretrain_weights=None, device="cpu").model.model.eval()
    for name, weights in model.named_parameters():
        if "refpoint_embed" in name or "query_feat" in name:
            nn.init.normal_(weights, std=0.3)
    model.export()
    return model


@dataclass
class Network:
    make: Callable[[], Any]
    size: int
    target: float  # the speed wanted on cuda, as a multiple of the peer's
    checked: int = 0  # the output to compare
    ranked: bool = False  # its order comes from a ranking, in which rounding swaps near ties
    large: bool = False  # it takes over a millisecond without Hopper's instructions
    streams: int = 0  # elements that also run it at once
    streams_target: float = 1  # their speed, as a multiple of the peer's on a batch
    trained: str = ""  # the corpus's model of the same design


NETWORKS = {
    "yolo11n-seg": Network(
        partial(yolo, "yolo11n-seg"),
        640,
        2.5,
        streams=32,
        streams_target=1.2,
        trained="objects/models/yolo11n-seg-fp16.onnx",
    ),
    "yolo26n-seg": Network(partial(yolo, "yolo26n-seg"), 640, 2.5, checked=1),
    "modnet": Network(architectures.ModNet, 512, 2),
    "segformer-b0": Network(architectures.segformer, 512, 2, streams=16),
    "unet-resnet34": Network(unet, 512, 1.5, streams=16),
    "yolo11m-seg": Network(partial(yolo, "yolo11m-seg"), 640, 1.5),
    "rf-detr-seg-nano": Network(rf_detr, 312, 1.5, checked=2, ranked=True),
    "deeplabv3-resnet50": Network(
        architectures.MODELS["deeplabv3-resnet50"][0], 512, 1.25, large=True
    ),
    "segformer-b2": Network(segformer_b2, 1024, 1.25, large=True),
    "vit-small": Network(vit_small, 512, 1.25),
    "sam2-tiny-encoder": Network(sam2_encoder, 1024, 1.25, large=True),
}


def leave_pooled_features(norm: Any, inputs: tuple[Tensor]) -> None:
    """They hardly vary between two pictures, so their rounding would be amplified."""
    norm.train(inputs[0][0, 0].numel() > 1)


def settle(model: Any, size: int) -> Tensor:
    """Gives the batch norms statistics that keep activations in a trained network's range.

    Returns a smooth picture of the kind that they were measured on.
    """
    pictures = architectures.example_inputs("", 2, size)[0]
    norms = [layer for layer in model.eval().modules() if isinstance(layer, nn.BatchNorm2d)]
    for norm in norms:
        norm.train().momentum = 1.0
        nn.init.uniform_(norm.weight, 0.3, 0.6)
        nn.init.uniform_(norm.bias, 0.3, 0.9)
    hooks = [norm.register_forward_pre_hook(leave_pooled_features) for norm in norms]
    if norms:
        model(pictures)
    for hook in hooks:
        hook.remove()
    model.eval()
    return pictures[:1].contiguous()


def seeded(name: str) -> tuple[Any, Tensor]:
    """The network and an input. Call it under torch.no_grad()."""
    torch.manual_seed(0)
    model = NETWORKS[name].make()
    picture = settle(model, NETWORKS[name].size)
    if name.startswith("yolo"):
        fuse_yolo(model)
    return model, picture
