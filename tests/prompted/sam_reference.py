"""Writes the masks that transformers' Sam2VideoModel gives for cases of sam_cases.py.

usage: sam_reference.py MODEL_FOLDER CASE... [--into FOLDER] [--device cuda]

It needs PyTorch, torchvision and transformers, which the tests themselves do not.
"""

import argparse
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import toy_sam
from sam_cases import CASES, EXPECTED, Case, Prompt, save_masks

sys.path.append(str(Path(__file__).parent.parent))
import environment


class Peer:
    """The model at one input size, fed frame by frame."""

    def __init__(self, folder: Path, size: int, device: str = "cpu", half: bool = False) -> None:
        import torch
        import transformers

        config = transformers.Sam2VideoConfig.from_pretrained(folder)
        config.image_size = config.prompt_encoder_config.image_size = size
        config.memory_attention_rope_feat_sizes = [size // 16] * 2
        config.vision_config.backbone_feature_sizes = [[size // n] * 2 for n in (4, 8, 16)]
        self.size, self.device = size, device
        self.dtype = torch.float16 if half else torch.float32
        self.model: Any = transformers.Sam2VideoModel.from_pretrained(folder, config=config)
        self.model.to(device, self.dtype).eval()
        sides = {"height": size, "width": size}
        self.processor: Any = transformers.Sam2VideoProcessor(
            transformers.Sam2ImageProcessor(size=sides),
            transformers.Sam2VideoVideoProcessor(size=sides),
            target_size=size,
        )
        self.session = self.processor.init_video_session(inference_device=device, dtype=self.dtype)

    def prompt(self, number: int, prompt: Prompt, frame_size: tuple[int, int]) -> None:
        inputs: dict[str, Any] = {}
        if prompt.points or prompt.nots:
            inputs["input_points"] = [[[list(each) for each in (*prompt.points, *prompt.nots)]]]
            inputs["input_labels"] = [[[1] * len(prompt.points) + [0] * len(prompt.nots)]]
        if prompt.box:
            x, y, width, height = prompt.box
            inputs["input_boxes"] = [[[x, y, x + width, y + height]]]
        others = list(self.session.obj_with_new_inputs)
        self.processor.add_inputs_to_inference_session(
            self.session, prompt.frame, number, original_size=frame_size, **inputs
        )
        self.session.obj_with_new_inputs = [*others, number]

    def take_away(self, logits: Any, prompt: Prompt, frame_size: tuple[int, int]) -> Any:
        """A correction as docs/prompts.md describes it, by the model's own decoder for pictures."""
        import torch

        logits, side = logits.clamp(-32, 32), logits.shape[-1]
        nots = np.divide(prompt.nots, frame_size[::-1]) * self.size
        cells = (np.indices((side, side))[::-1].reshape(2, -1).T + 0.5) * self.size / side - 0.5
        distances = np.linalg.norm(cells[:, None] - nots, axis=-1).min(1).clip(0, self.size / 8)
        reach = side // 16
        bulk = torch.nn.functional.avg_pool2d(
            logits.relu(), 2 * reach + 1, 1, reach, count_include_pad=False
        )
        anchor = cells[np.argmax(distances * (bulk * (logits > 0)).cpu().numpy().ravel())]
        return self.model._single_frame_forward(
            pixel_values=self.session.get_frame(prompt.frame)[None],
            input_points=logits.new_tensor(np.vstack([anchor, nots]))[None, None],
            input_labels=torch.tensor([[[1] + [0] * len(nots)]], device=self.device),
            input_masks=logits,
            multimask_output=False,
        ).pred_masks[0]

    def follow(self, case: Case, frames: Any) -> Any:
        """Masks of [frames, objects, rows, columns]."""
        size = frames.shape[1:3]
        masks = np.zeros((len(frames), len(case.objects), *size), bool)
        for index, frame in enumerate(frames):
            due = [(n, p) for n, own in enumerate(case.objects) for p in own if p.frame == index]
            pixels = self.processor(images=frame, return_tensors="pt").pixel_values[0]
            for number, prompt in due:
                if prompt.points or prompt.box:
                    self.prompt(number, prompt, size)
            result = self.model(self.session, frame_idx=index, frame=pixels)
            logits = result.pred_masks.float()
            for number, prompt in due:
                if not (prompt.points or prompt.box):
                    logits[number] = self.take_away(logits[number, None], prompt, size)
            drawn = self.processor.post_process_masks([logits], [size])[0]
            masks[index, result.object_ids] = drawn[:, 0].cpu().numpy()
        return masks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("cases", nargs="+", choices=CASES)
    parser.add_argument("--into", type=Path, default=EXPECTED)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()

    import torch

    torch.backends.cudnn.allow_tf32 = False
    options.into.mkdir(exist_ok=True)
    for name in options.cases:
        case = CASES[name]
        with tempfile.TemporaryDirectory() as scratch, torch.inference_mode():
            folder = toy_sam.save(Path(scratch)).parent if case.is_toy else options.model
            peer = Peer(folder, case.size, options.device)
            masks = peer.follow(case, case.read(environment.CORPUS))
        save_masks(options.into / f"{name}.npz", masks)
        print(name, "has areas of", masks.sum((2, 3)).T.tolist(), flush=True)


if __name__ == "__main__":
    main()
