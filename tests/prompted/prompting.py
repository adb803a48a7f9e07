"""Plays frames through gpusegment while acting on it, with prompter.c."""

import json
import os
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import environment
import numpy as np
from sam_cases import RATE

RESULTS = "gpusegresults ! fakesink name=sink"


def decode_mask(rle: dict[str, Any]) -> Any:
    """COCO's compressed runs. The GPU host has no pycocotools."""
    runs: list[int] = []
    value = shift = 0
    for code in (ord(letter) - 48 for letter in rle["counts"]):
        value |= (code & 31) << shift
        shift += 5
        if not code & 32:
            value -= (code & 16) << (shift - 4)
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return np.repeat(np.arange(len(runs)) % 2 > 0, runs).reshape(rle["size"][::-1]).T


@dataclass
class Played:
    results: list[dict[str, Any]]
    warnings: list[str]
    errors: list[str]
    frames: Any  # for each: seconds, allocations and builds so far

    def ids(self) -> list[list[int]]:
        return [[each["id"] for each in line["objects"]] for line in self.results]

    def masks(self, count: int) -> Any:
        """Of [frames, objects, rows, columns], for the ids from 1 to count."""
        size = self.results[0]["height"], self.results[0]["width"]
        masks = np.zeros((len(self.results), count, *size), bool)
        for frame, line in enumerate(self.results):
            for each in line["objects"]:
                masks[frame, each["id"] - 1] = decode_mask(each["mask"])
        return masks


def play(
    frames: Any,
    properties: str,
    actions: Sequence[str] = (),
    before: str = "",
    after: str = RESULTS,
    variables: dict[str, str] | None = None,
) -> Played:
    """`frames` are RGB. `before` and `after` are parts of the pipeline."""
    _, height, width, _ = frames.shape
    with tempfile.NamedTemporaryFile() as source:
        np.pad(frames, [(0, 0)] * 3 + [(0, 1)]).tofile(source.name)
        description = (
            f"filesrc location={source.name} ! rawvideoparse format=rgbx width={width} "
            f"height={height} framerate={RATE}/1 ! {before} "
            f"gpusegment name=segment {properties} ! {after}"
        )
        return run(description, actions, variables)


def run(
    description: str, actions: Sequence[str] = (), variables: dict[str, str] | None = None
) -> Played:
    command = [str(environment.BUILD / "tests/tool-prompter"), description, *actions]
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=800, env=os.environ | (variables or {})
    )
    lines: dict[str, list[str]] = {"result": [], "warning": [], "error": [], "frame": []}
    for kind, _, text in (line.partition(" ") for line in done.stdout.splitlines()):
        lines.get(kind, []).append(text)
    assert done.returncode == bool(lines["error"]), done.stdout[-2000:] + done.stderr
    return Played(
        [json.loads(line) for line in lines["result"]],
        lines["warning"],
        lines["error"],
        np.array([line.split() for line in lines["frame"]], float),
    )


def fetch(name: str) -> tuple[Path, str]:
    """Installs a model in the build folder. Returns its path, and the reason if that failed."""
    data = environment.BUILD / "models"
    done = subprocess.run(
        ["gpuseg", "fetch", name],
        capture_output=True,
        text=True,
        timeout=800,
        env=os.environ | {"XDG_DATA_HOME": str(data)},
    )
    return data / "gpuseg/models" / name, done.stderr if done.returncode else ""
