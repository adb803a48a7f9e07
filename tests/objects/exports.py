"""Exports models that find objects, with their own tools and seeded weights.

usage: exports.py FOLDER PHOTO [NAME...]

Each goes into FOLDER/NAME, with the photo and what the tool's own post-processing finds in it. It
needs torch, onnx, onnxruntime and onnxslim, and each model's library: ultralytics (with
litert-torch for TFLite), yolov5, rfdetr or transformers. Nothing is downloaded.
"""

import math
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

N_OBJECTS = 20  # about how many candidates pass the family's threshold
SIZE = 320
LETTERBOXED = SIZE, 208  # its padding is whole cells of the prototypes


def save_answer(folder: Path, scores: Any, classes: Any, boxes: Any, masks: Any = None) -> None:
    """Boxes are corners, in the photo's pixels."""
    arrays = {"scores": scores, "classes": classes, "boxes": boxes, "masks": masks}
    kept: dict[str, Any] = {key: np.asarray(a) for key, a in arrays.items() if a is not None}
    np.savez_compressed(folder / "answer.npz", **kept)
    print(f"{folder.name}: {len(scores)} objects")


def as_tensor(photo: Image.Image, size: int) -> Tensor:
    pixels = np.array(photo.resize((size, size)), np.float32) / 255
    return torch.from_numpy(pixels).permute(2, 0, 1)[None]


def place(folder: Path, photo: Image.Image, size: tuple[int, int], zoom: int) -> Image.Image:
    """Seeded weights amplify rounding, so the photo is one that reduces to `size` without any."""
    larger = size[0] * zoom, size[1] * zoom
    photo = photo.resize(size).resize(larger, Image.Resampling.NEAREST)
    photo.save(folder / "photo.png")
    return photo


# ---- Weights that give an answer ----


def measure_statistics(model: nn.Module, run: Callable[[], Any]) -> None:
    """Keeps the activations in range, and so near to linear that rounding is not amplified."""
    for layer in model.eval().modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.train().momentum = 1.0
            nn.init.constant_(layer.weight, 0.3)
            nn.init.constant_(layer.bias, 0.5)
    run()
    model.eval()


def standardise(
    layer: Any, run: Callable[[], Any], spread: float, passing: int = 0, threshold: float = 0.5
) -> None:
    """Gives each of a layer's channels a deviation of `spread` about 0; or about whatever leaves
    `passing` of all its sigmoids over the threshold."""
    seen = []
    nn.init.normal_(layer.weight, std=0.1)
    with layer.register_forward_hook(lambda _layer, _inputs, output: seen.append(output)):
        run()
    values = seen[-1].movedim(1, -1) if isinstance(layer, nn.Conv2d) else seen[-1]
    if values.ndim == 4 and isinstance(layer, nn.Linear):
        values = values[-1]
    values = values.flatten(0, -2)
    factor = spread / values.std(0)
    layer.weight *= factor.reshape(-1, *[1] * (layer.weight.ndim - 1))
    layer.bias.copy_((layer.bias - values.mean(0)) * factor)
    if passing:
        best = ((values - values.mean(0)) * factor).flatten().topk(passing + 1).values
        layer.bias += math.log(threshold / (1 - threshold)) - best[-2:].mean()


# ---- Ultralytics ----


def seed_yolo_head(head: Any, run: Callable[[], Any]) -> None:
    for prefix in ("", "one2one_"):
        for branch in getattr(head, f"{prefix}cv3", None) or []:
            standardise(branch[-1], run, 1.5, N_OBJECTS // 5, 0.25)
        for branch in getattr(head, f"{prefix}cv2", None) or []:
            standardise(branch[-1], run, 1 if head.reg_max > 1 else 0.5)
            branch[-1].bias += -torch.arange(16).repeat(4) / 3 if head.reg_max > 1 else 3
        for branch in getattr(head, f"{prefix}cv4", None) or []:
            standardise(branch[-1], run, 1)


def ultralytics(
    folder: Path, photo: Image.Image, design: str, classes: int = 80, **options: Any
) -> None:
    from ultralytics import RTDETR, YOLO, settings

    settings.update(sync=False)
    photo = place(folder, photo, (SIZE, SIZE) if design.startswith("rtdetr") else LETTERBOXED, 2)
    family = RTDETR if design.startswith("rtdetr") else YOLO
    tool = family(f"{design}.yaml")
    tool.model = model = type(tool.model)(f"{design}.yaml", nc=classes, verbose=False)
    model.args, model.task = {"imgsz": SIZE, "data": None, **tool.overrides}, tool.task
    model.names = {i: f"thing {i}" for i in range(classes)}
    run = partial(model, as_tensor(photo, SIZE))
    measure_statistics(model, run)
    if family is RTDETR:
        standardise(model.model[-1].dec_score_head[-1], run, 1.5, N_OBJECTS, 0.25)
    else:
        seed_yolo_head(model.model[-1], run)

    exported = Path(tool.export(**{"format": "onnx", "imgsz": SIZE, **options}))
    path = shutil.move(exported, folder / f"model{exported.suffix}")
    found = family(str(path)) if family is RTDETR else YOLO(path, task=tool.task)
    result = found.predict(photo, retina_masks=True, imgsz=options.get("imgsz", SIZE))[0]
    boxes, masks = result.boxes, result.masks and result.masks.data > 0
    save_answer(folder, boxes.conf, boxes.cls, boxes.xyxy, masks)


def yolov5(folder: Path, photo: Image.Image, design: str, classes: int = 80) -> None:
    from yolov5 import export
    from yolov5.models.yolo import DetectionModel, SegmentationModel
    from yolov5.utils import augmentations, general
    from yolov5.utils.segment.general import process_mask_native

    photo = place(folder, photo, LETTERBOXED, 2)
    kind = SegmentationModel if "seg" in design else DetectionModel
    model = kind(str(Path(export.__file__).parent / f"models/{design}.yaml"), nc=classes)
    model.names = {i: f"thing {i}" for i in range(classes)}
    head, example = model.model[-1], as_tensor(photo, SIZE)
    run = partial(model, example)
    measure_statistics(model, run)
    for layer in head.m:
        standardise(layer, run, 1)
        layer.weight.view(head.na, head.no, -1)[:, 2:4] /= 4
        layer.bias.view(head.na, -1)[:, 2:4] /= 4
        layer.bias.view(head.na, -1)[:, 4] -= 3.8
    head.export, head.inplace = True, False
    with mock.patch("torch.onnx.export", partial(torch.onnx.export, dynamo=False)):
        export.export_onnx(model.fuse(), example, folder / "model.pt", 12, False, False)

    boxed = augmentations.letterbox(np.array(photo), SIZE, auto=False)[0]
    table, *prototypes = model(torch.from_numpy(boxed).permute(2, 0, 1)[None] / 255)
    rows = general.non_max_suppression(table, nm=getattr(head, "nm", 0))[0]
    shape = photo.height, photo.width
    boxes = general.scale_boxes((SIZE, SIZE), rows[:, :4], shape)
    masks = process_mask_native(prototypes[0][0], rows[:, 6:], boxes, shape) if prototypes else None
    save_answer(folder, rows[:, 4], rows[:, 5], boxes, None if masks is None else masks > 0)


# ---- Queries ----


def rf_detr(folder: Path, photo: Image.Image, variant: str, classes: int = 90) -> None:
    import rfdetr

    tool = getattr(rfdetr, variant)(pretrain_weights=None, num_classes=classes, device="cpu")
    tool.model.class_names = [f"thing {i}" for i in range(classes)]
    model = tool.model.model.eval()
    photo = place(folder, photo, (tool.model.resolution, tool.model.resolution), 2)
    run = partial(tool.predict, photo)
    for name, weights in model.named_parameters():
        if "refpoint_embed" in name or "query_feat" in name:
            nn.init.normal_(weights, std=0.3)
    standardise(model.class_embed, run, 1.5, N_OBJECTS)
    standardise(model.bbox_embed.layers[-1], run, 0.5)
    found = run()
    save_answer(folder, found.confidence, found.class_id, found.xyxy, found.mask)
    shutil.move(tool.export(verbose=False), folder / "model.onnx")


class Outputs(nn.Module):  # type: ignore[misc]
    """A model of the transformers library, with some of its results as a tuple."""

    def __init__(self, model: nn.Module, keys: Sequence[str]) -> None:
        super().__init__()
        self.model, self.keys = model, keys

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        results = self.model(*inputs)
        return tuple(results[key] for key in self.keys)


def export_transformer(
    folder: Path, model: Any, processor: Any, inputs: dict[str, Tensor], keys: list[str]
) -> None:
    model.config.architectures = [type(model).__name__]
    model.config.save_pretrained(folder)
    processor.save_pretrained(folder)
    torch.onnx.export(
        Outputs(model, keys).eval(),
        tuple(inputs.values()),
        str(folder / "model.onnx"),
        input_names=list(inputs),
        output_names=keys,
        dynamic_axes={name: {0: "batch"} for name in inputs},
        opset_version=17,
        dynamo=False,
    )


def named(classes: int) -> dict[str, Any]:
    return {"id2label": {i: f"thing {i}" for i in range(classes)}}


def set_queries_apart(model: nn.Module) -> None:
    for name, weights in model.named_parameters():
        if "query_position_embeddings" in name or "queries_" in name:
            nn.init.normal_(weights)
        elif ".decoder.layers." in name and weights.ndim == 2:
            nn.init.normal_(weights, std=0.08)


STAGES = ["stage1", "stage2", "stage3", "stage4"]


def mask_former(folder: Path, photo: Image.Image, family: str) -> None:
    import transformers as t

    swin = t.SwinConfig(embed_dim=32, depths=[2] * 4, num_heads=[1, 2, 4, 4], out_features=STAGES)
    if family == "Mask2Former":
        config = t.Mask2FormerConfig(
            backbone_config=swin, encoder_layers=2, decoder_layers=4, **named(80)
        )
        model = t.Mask2FormerForUniversalSegmentation(config)
    else:
        decoder = t.DetrConfig(decoder_layers=2, backbone_config=swin)
        config = t.MaskFormerConfig(backbone_config=swin, decoder_config=decoder, **named(80))
        model = t.MaskFormerForInstanceSegmentation(config)
    photo = place(folder, photo, (384, 384), 1)
    processor = getattr(t, f"{family}ImageProcessor")(size={"height": 384, "width": 384})
    inputs = {"pixel_values": processor(photo, return_tensors="pt")["pixel_values"]}
    run = partial(model.eval(), **inputs)
    set_queries_apart(model)
    standardise(model.class_predictor, run, 3)
    model.class_predictor.bias[-1] += 5
    embedder = next(m for name, m in model.named_modules() if name.endswith("mask_embedder"))
    last = [m for m in embedder.modules() if isinstance(m, nn.Linear)][-1]
    standardise(last, run, 1)
    factor = 8 / run().masks_queries_logits.std()
    last.weight *= factor
    last.bias *= factor

    # Mask2Former's processor does this itself, and MaskFormer's gives blocks without it.
    outputs = run()
    outputs.masks_queries_logits = nn.functional.interpolate(
        outputs.masks_queries_logits, (384, 384), mode="bilinear"
    )
    found = processor.post_process_instance_segmentation(
        outputs, target_sizes=[(photo.height, photo.width)], return_binary_maps=True
    )[0]
    scores, classes = (
        [each[key] for each in found["segments_info"]] for key in ("score", "label_id")
    )
    save_answer(folder, scores, classes, None, found["segmentation"] > 0)
    export_transformer(
        folder, model, processor, inputs, ["class_queries_logits", "masks_queries_logits"]
    )


def detr(folder: Path, photo: Image.Image, family: str) -> None:
    import transformers as t

    small = {"embedding_size": 16, "hidden_sizes": [16, 32, 64, 128], "depths": [1] * 4}
    if family == "RTDetr":
        backbone = t.RTDetrResNetConfig(out_features=STAGES[1:], **small)
    else:
        backbone = t.ResNetConfig(out_features=STAGES[-1:], **small)
    config = getattr(t, f"{family}Config")(
        backbone_config=backbone, encoder_layers=1, decoder_layers=2, **named(80)
    )
    model = getattr(t, f"{family}ForObjectDetection")(config).eval()
    photo = place(folder, photo, (SIZE, SIZE), 1)
    processor = getattr(t, f"{family}ImageProcessor")(size={"height": SIZE, "width": SIZE})
    inputs = dict(reversed(sorted(processor(photo, return_tensors="pt").items())))
    run = partial(model, **inputs)
    set_queries_apart(model)
    measure_statistics(model, run)
    if family == "Detr":
        standardise(model.class_labels_classifier, run, 3)
        model.class_labels_classifier.bias[-1] += 6
    else:
        rater = (
            model.model.decoder.class_embed[-1]
            if family == "RTDetr"
            else model.class_labels_classifier
        )
        standardise(rater, run, 1.5, N_OBJECTS)
    if family != "RTDetr":
        standardise(model.bbox_predictor.layers[-1], run, 0.5)

    sizes = [(photo.height, photo.width)]
    found = processor.post_process_object_detection(run(), target_sizes=sizes)[0]
    save_answer(folder, found["scores"], found["labels"], found["boxes"])
    export_transformer(folder, model, processor, inputs, ["logits", "pred_boxes"])


MODELS: dict[str, Callable[[Path, Image.Image], None]] = {
    "yolov5n-seg": partial(yolov5, design="segment/yolov5n-seg"),
    "yolov5n-one-class": partial(yolov5, design="yolov5n", classes=1),
    "yolov8n-seg-two-classes": partial(ultralytics, design="yolov8n-seg", classes=2),
    "yolov8n-seg-p6-open": partial(ultralytics, design="yolov8n-seg-p6", dynamic=True),
    "yolo11n-300-classes": partial(ultralytics, design="yolo11n", classes=300, imgsz=[256, 320]),
    "yolo11n-seg-open": partial(ultralytics, design="yolo11n-seg", dynamic=True, simplify=False),
    "yolo11n-seg-nms": partial(ultralytics, design="yolo11n-seg", nms=True, conf=0.3, iou=0.4),
    "yolo11n-nms-agnostic": partial(
        ultralytics, design="yolo11n", nms=True, agnostic_nms=True, iou=0.3, dynamic=True, max_det=8
    ),
    "yolo11n-seg-litert": partial(ultralytics, design="yolo11n-seg", format="litert"),
    "yolo26n-seg-raw": partial(ultralytics, design="yolo26n-seg", classes=1),
    "yolo26n-seg": partial(ultralytics, design="yolo26n-seg", nms=False),
    "yolo26n-one-class": partial(ultralytics, design="yolo26n", classes=1, nms=False, dynamic=True),
    "yolo26n-seg-litert": partial(ultralytics, design="yolo26n-seg", nms=False, format="litert"),
    "rtdetr-ultralytics": partial(ultralytics, design="rtdetr-l"),
    "rf-detr-seg": partial(rf_detr, variant="RFDETRSegNano"),
    "rf-detr-three-classes": partial(rf_detr, variant="RFDETRNano", classes=3),
    "mask2former": partial(mask_former, family="Mask2Former"),
    "maskformer": partial(mask_former, family="MaskFormer"),
    "detr": partial(detr, family="Detr"),
    "conditional-detr": partial(detr, family="ConditionalDetr"),
    "rt-detr": partial(detr, family="RTDetr"),
}


def export(make: Callable[[Path, Image.Image], None], folder: Path, photo: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    picture = Image.open(photo).convert("RGB")
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as scratch, torch.no_grad():
        os.environ.update(
            HF_HUB_OFFLINE="1", YOLO_OFFLINE="1", YOLO_AUTOINSTALL="0", YOLO_CONFIG_DIR=scratch
        )
        os.chdir(scratch)
        make(folder, picture)
        os.chdir(folder)


if __name__ == "__main__":
    destination, source = (Path(argument).resolve() for argument in sys.argv[1:3])
    for chosen in sys.argv[3:] or MODELS:
        export(MODELS[chosen], destination / chosen, source)
