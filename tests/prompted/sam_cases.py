"""The clips and prompts on which gpusegment is compared with transformers' Sam2VideoModel."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

RATE = 10
EXPECTED = Path(__file__).with_name("expected")


@dataclass(frozen=True)
class Prompt:
    frame: int
    points: Sequence[tuple[int, int]] = ()
    nots: Sequence[tuple[int, int]] = ()
    box: tuple[int, int, int, int] | None = None

    def words(self) -> str:
        words = [f"point={x},{y}" for x, y in self.points] + [f"not={x},{y}" for x, y in self.nots]
        words += ["box=" + ",".join(map(str, self.box))] if self.box else []
        return " ".join([*words, f"time={self.frame / RATE}"])


@dataclass(frozen=True)
class Case:
    clip: str
    frames: Sequence[int]
    objects: Sequence[Sequence[Prompt]]
    size: int  # of the network's input
    is_toy: bool = False

    def prompts(self) -> str:
        return ";".join(" ".join(map(Prompt.words, each)) for each in self.objects)

    def read(self, corpus: Path) -> Any:
        """The frames, in RGB."""
        import cv2

        video = cv2.VideoCapture(str(corpus / self.clip))
        decoded = [video.read()[1] for _ in range(max(self.frames) + 1)]
        return np.stack([decoded[i][..., ::-1] for i in self.frames])


WALKING = "media/video/walking.mp4"
SHOP = "objects/video/store-aisle-detection.mp4"

# The woman walks out of the picture, and then the clip runs backwards.
THERE_AND_BACK = (180, 184, 187, 190, 192, 197, 200, 197, 192, 190, 187, 184)
WOMAN = [[Prompt(0, [(453, 181)])]]

# A click on a jacket, corrected to the whole man; and a box that comes a frame later.
SHOPPERS = [
    [Prompt(0, [(295, 140)]), Prompt(4, [(297, 140), (296, 200), (291, 80)], [(250, 200)])],
    [Prompt(1, box=(345, 85, 73, 184))],
]

# The last prompt of the first object has only a point to leave out, so it corrects the mask. The
# peer does not remember that, so it is on the last frame.
TOY_PROMPTS = [[*SHOPPERS[0], Prompt(8, nots=[(296, 200)])], SHOPPERS[1]]

CASES = {
    "toy": Case(SHOP, range(0, 27, 3), TOY_PROMPTS, 64, is_toy=True),
    "returns-512": Case(WALKING, THERE_AND_BACK, WOMAN, 512),
    "shop-384": Case(SHOP, range(0, 36, 2), SHOPPERS, 384),
    "returns": Case(WALKING, THERE_AND_BACK, WOMAN, 1024),
    "shop": Case(SHOP, range(0, 22, 2), SHOPPERS, 1024),
}


def save_masks(path: Path, masks: Any) -> None:
    """Keeps where masks of [frames, objects, rows, columns] change, which is little."""
    changes = np.flatnonzero(np.diff(masks.ravel(), prepend=False))
    np.savez_compressed(path, shape=masks.shape, runs=np.diff(changes, prepend=0).astype(np.uint32))


def load_masks(path: Path) -> Any:
    with np.load(path) as stored:
        changes = np.zeros(np.prod(stored["shape"]), bool)
        changes[np.cumsum(stored["runs"])] = True
        return np.logical_xor.accumulate(changes).reshape(stored["shape"])


def overlaps(ours: Any, theirs: Any) -> Any:
    """The IoU of each pair of masks of which either has a pixel."""
    common, either = (ours & theirs).sum((-2, -1)), (ours | theirs).sum((-2, -1))
    return common[either > 0] / either[either > 0]
