"""A SAM 2 of under a million seeded weights, laid out as the publisher's files are."""

import json
import zlib
from pathlib import Path
from typing import Any

import numpy as np

HIDDEN, MEMORY, SIZE = 32, 64, 64
STAGES, BLOCKS = [8, 16, 32, 64], [1, 1, 2, 1]
Shapes = dict[str, tuple[int, ...]]


def config(width: int = 2 * MEMORY) -> dict[str, Any]:
    return {
        "model_type": "sam2_video",
        "image_size": SIZE,
        "num_maskmem": 7,
        "max_object_pointers_in_encoder": 4,
        "memory_attention_hidden_size": width,
        "memory_attention_num_layers": 2,
        "memory_attention_feed_forward_hidden_size": HIDDEN,
        "memory_attention_rope_feat_sizes": [SIZE // 16] * 2,
        "memory_encoder_hidden_size": width,
        "mask_downsampler_embed_dim": width,
        "memory_fuser_embed_dim": width,
        "memory_fuser_intermediate_dim": HIDDEN,
        "memory_fuser_num_layers": 1,
        "prompt_encoder_config": {"hidden_size": width, "image_size": SIZE},
        "mask_decoder_config": {
            "hidden_size": width,
            "mlp_dim": HIDDEN,
            "num_attention_heads": 4,
            "iou_head_hidden_dim": HIDDEN,
        },
        "vision_config": {
            "model_type": "sam2_vision_model",
            "fpn_hidden_size": width,
            "backbone_channel_list": STAGES[::-1],
            "backbone_feature_sizes": [[SIZE // stride] * 2 for stride in (4, 8, 16)],
            "backbone_config": {
                "model_type": "sam2_hiera_det_model",
                "hidden_size": STAGES[0],
                "embed_dim_per_stage": STAGES,
                "blocks_per_stage": BLOCKS,
                "num_attention_heads_per_stage": [1, 2, 2, 4],
                "window_size_per_stage": [8, 4, 6, 2],
                "global_attention_blocks": [3],
            },
        },
    }


def layer(name: str, outputs: int, *inputs: int) -> Shapes:
    return {f"{name}.weight": (outputs, *inputs), f"{name}.bias": (outputs,)}


def perceptron(name: str, *widths: int) -> Shapes:
    parts = ["proj_in", *["layers.0"] * (len(widths) - 3), "proj_out"]
    shapes: Shapes = {}
    for i, part in enumerate(parts):
        shapes |= layer(f"{name}.{part}", widths[i + 1], widths[i])
    return shapes


def attention(name: str, width: int, inner: int, source: int) -> Shapes:
    shapes = layer(f"{name}.q_proj", inner, width) | layer(f"{name}.o_proj", width, inner)
    return shapes | layer(f"{name}.k_proj", inner, source) | layer(f"{name}.v_proj", inner, source)


def encoder(width: int) -> Shapes:
    root, before = "vision_encoder.backbone", STAGES[0]
    shapes = layer(f"{root}.patch_embed.projection", before, 3, 7, 7)
    shapes[f"{root}.pos_embed"] = (1, before, 7, 7)
    shapes[f"{root}.pos_embed_window"] = (1, before, 8, 8)
    for i, own in enumerate(np.repeat(STAGES, BLOCKS).tolist()):
        block = f"{root}.blocks.{i}"
        shapes |= layer(f"{block}.layer_norm1", before) | layer(f"{block}.layer_norm2", own)
        shapes |= layer(f"{block}.attn.qkv", 3 * own, before)
        shapes |= layer(f"{block}.attn.proj", own, own)
        shapes |= perceptron(f"{block}.mlp", own, 4 * own, own)
        shapes |= layer(f"{block}.proj", own, before) if own != before else {}
        before = own
    for i, own in enumerate(STAGES[::-1]):
        shapes |= layer(f"vision_encoder.neck.convs.{i}", width, own, 1, 1)
    return shapes


def decoder(width: int) -> Shapes:
    shapes: Shapes = {"iou_token.weight": (1, width), "obj_score_token.weight": (1, width)}
    shapes["mask_tokens.weight"] = (4, width)
    for i in range(2):
        block = f"transformer.layers.{i}"
        shapes |= attention(f"{block}.self_attn", width, width, width)
        shapes |= attention(f"{block}.cross_attn_token_to_image", width, width // 2, width)
        shapes |= attention(f"{block}.cross_attn_image_to_token", width, width // 2, width)
        shapes |= perceptron(f"{block}.mlp", width, HIDDEN, width)
        for n in range(1, 5):
            shapes |= layer(f"{block}.layer_norm{n}", width)
        shapes |= layer(f"conv_s{i}", width // 8 << i, width, 1, 1)
    shapes |= attention("transformer.final_attn_token_to_image", width, width // 2, width)
    shapes |= layer("transformer.layer_norm_final_attn", width)
    shapes |= layer("upscale_layer_norm", width // 4)
    for n, (before, own) in enumerate([(width, width // 4), (width // 4, width // 8)], 1):
        shapes |= {f"upscale_conv{n}.weight": (before, own, 2, 2), f"upscale_conv{n}.bias": (own,)}
    for i in range(4):
        shapes |= perceptron(f"output_hypernetworks_mlps.{i}", width, width, width, width // 8)
    shapes |= perceptron("iou_prediction_head", width, HIDDEN, HIDDEN, 4)
    shapes |= perceptron("pred_obj_score_head", width, width, width, 1)
    return {f"mask_decoder.{name}": shape for name, shape in shapes.items()}


def memory(width: int) -> Shapes:
    shapes = layer("memory_attention.layer_norm", width)
    for i in range(2):
        block = f"memory_attention.layers.{i}"
        shapes |= attention(f"{block}.self_attn", width, width, width)
        shapes |= attention(f"{block}.cross_attn_image", width, width, MEMORY)
        shapes |= layer(f"{block}.linear1", HIDDEN, width) | layer(
            f"{block}.linear2", width, HIDDEN
        )
        for n in range(1, 4):
            shapes |= layer(f"{block}.layer_norm{n}", width)
    for i in range(4):
        block = f"memory_encoder.mask_downsampler.layers.{i}"
        shapes |= layer(f"{block}.conv", 4 ** (i + 1), 4**i, 3, 3)
        shapes |= layer(f"{block}.layer_norm", 4 ** (i + 1))
    shapes |= layer("memory_encoder.mask_downsampler.final_conv", width, 256, 1, 1)
    shapes |= layer("memory_encoder.feature_projection", width, width, 1, 1)
    shapes |= layer("memory_encoder.projection", MEMORY, width, 1, 1)
    block = "memory_encoder.memory_fuser.layers.0"
    shapes |= layer(f"{block}.depthwise_conv", width, 1, 7, 7) | layer(f"{block}.layer_norm", width)
    shapes |= layer(f"{block}.pointwise_conv1", HIDDEN, width) | {f"{block}.scale": (width,)}
    shapes |= layer(f"{block}.pointwise_conv2", width, HIDDEN)
    shapes |= perceptron("object_pointer_proj", width, width, width, width)
    shapes |= layer("temporal_positional_encoding_projection_layer", MEMORY, width)
    for n, (before, own) in enumerate([(1, 4), (4, 16)], 1):
        shapes |= layer(f"prompt_encoder.mask_embed.conv{n}", own, before, 2, 2)
        shapes |= layer(f"prompt_encoder.mask_embed.layer_norm{n}", own)
    shapes |= layer("prompt_encoder.mask_embed.conv3", width, 16, 1, 1)
    return shapes | {
        "memory_temporal_positional_encoding": (7, 1, 1, MEMORY),
        "no_memory_embedding": (1, 1, width),
        "no_object_pointer": (1, width),
        "occlusion_spatial_embedding_parameter": (1, MEMORY),
        "prompt_encoder.no_mask_embed.weight": (1, width),
        "prompt_encoder.not_a_point_embed.weight": (1, width),
        "prompt_encoder.point_embed.weight": (4, width),
        "prompt_encoder.shared_embedding.positional_embedding": (2, width // 2),
        "shared_image_embedding.positional_embedding": (2, width // 2),
    }


def invent(name: str, shape: tuple[int, ...]) -> Any:
    """NumPy keeps RandomState's numbers the same from release to release."""
    values = np.random.RandomState(zlib.crc32(name.encode())).standard_normal(shape)
    if name.endswith("pred_obj_score_head.proj_out.bias"):
        return values * 0 + 5  # every object shows
    if len(shape) == 1:
        return values / 10 + ("norm" in name and name.endswith("weight") or name.endswith("scale"))
    is_layer = name.endswith("weight") and "token" not in name.split(".")[-2]
    return values / np.sqrt(np.prod(shape[1:])) if is_layer and "prompt" not in name else values / 2


def weights(width: int = 2 * MEMORY) -> dict[str, Any]:
    shapes = encoder(width) | decoder(width) | memory(width)
    return {name: invent(name, shape).astype(np.float32) for name, shape in shapes.items()}


def pack(tensors: dict[str, Any]) -> bytes:
    """A .safetensors file."""
    header, data = {}, bytearray()
    for name, values in tensors.items():
        span = [len(data), len(data) + values.nbytes]
        header[name] = {
            "dtype": f"F{8 * values.itemsize}",
            "shape": values.shape,
            "data_offsets": span,
        }
        data += values.tobytes()
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + data


def save(folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config(), indent=2))
    (folder / "model.safetensors").write_bytes(pack(weights()))
    return folder / "model.safetensors"
