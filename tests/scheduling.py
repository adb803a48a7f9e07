"""How runner.py cuts the tests into jobs, and in which order it starts them."""

import json
import math
import re
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

# Every process pays for its start and for the kernels that its cases share.
PART_SECONDS = 20
UNKNOWN_CASE_SECONDS = 2.0
LEAST_GPU_CASE_SECONDS = 1.0

NAMES_A_GPU = re.compile(r"[/\[-](cuda|opencl)\b")
NAMES_THE_HOST = re.compile(r"[/\[-](cpu|sm_\d+|stand-in)\b(?!/)|^test_reference(\[|$)|_on_the_cpu")
# A case that names no device may take the GPU through `auto`, except in these.
ON_THE_HOST = re.compile(
    r"test-(base|image-|nn-compiler|nn-cpu)"
    r"|test_(cpu_engines|docs|fetch|floors|install|meaning|nvrtc|oclgrind|onnx_files|tflite_)"
    r"|test_(fleet|wheel)"
)


@dataclass
class Job:
    name: str
    command: list[str] = field(default_factory=list)  # none for a Python file
    cases: list[str] = field(default_factory=list)  # none for all of a Python file
    pattern: str = ""  # that the cases match
    report: str = ""  # for a canary: it must fail, and say this
    is_repeat: bool = False  # it comes last, and finds its kernels in the cache
    uses_gpu: bool = False


class Times:
    """The mean seconds of each program's or file's cases, kept from run to run."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.milliseconds: Counter[str] = Counter()
        self.counts: Counter[str] = Counter()
        try:
            self.known: dict[str, list[float]] = json.loads(path.read_text())
        except (OSError, ValueError):
            self.known = {}

    def estimate(self, job: Job) -> float:
        each, count = self.known.get(job.name, (UNKNOWN_CASE_SECONDS, 1))
        least = LEAST_GPU_CASE_SECONDS if job.uses_gpu else 0
        return max(each, least) * (len(job.cases) or count)

    def add(self, name: str, seconds: float, n_cases: int) -> None:
        self.milliseconds[name] += round(1000 * seconds)
        self.counts[name] += n_cases

    def save(self) -> None:
        for name, count in (+self.counts).items():
            self.known[name] = [round(self.milliseconds[name] / 1000 / count, 3), count]
        self.path.write_text(json.dumps(self.known, sort_keys=True))


def uses_gpu(job: Job, case: str) -> bool:
    if NAMES_THE_HOST.search(case):
        return False
    return bool(NAMES_A_GPU.search(case) or not ON_THE_HOST.search(job.name))


def split_by_device(job: Job) -> list[Job]:
    if not job.cases:
        return [job]
    parts = [
        replace(job, cases=[c for c in job.cases if uses_gpu(job, c) == on_gpu], uses_gpu=on_gpu)
        for on_gpu in (True, False)
    ]
    return [part for part in parts if part.cases]


def deal(job: Job, n_parts: int) -> list[Job]:
    """Compiling kernels takes one core, so cases are dealt out to several processes."""
    n_parts = max(min(n_parts, len(job.cases)), 1)
    return [replace(job, cases=job.cases[part::n_parts]) for part in range(n_parts)]


def plan(jobs: list[Job], most_on_gpu: int, most_on_host: int, times: Times) -> list[Job]:
    """The jobs' parts, longest first."""
    parts = []
    for job in jobs:
        # The install tests and their like share a costly set-up.
        most = most_on_gpu if job.uses_gpu else most_on_host if job.command else 1
        parts += deal(job, min(math.ceil(times.estimate(job) / PART_SECONDS), most))
    return sorted(parts, key=lambda part: (part.is_repeat, -times.estimate(part)))
