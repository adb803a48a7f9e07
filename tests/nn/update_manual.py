"""Rewrites the operator lists in docs/models.md from the importers' tables and a run of the tests.

usage: PYTHONPATH=tests python3 tests/nn/update_manual.py
"""

import tempfile
import textwrap
from collections import Counter, defaultdict
from pathlib import Path

import environment
import onnx
import onnx_cases

MARKER = "<!-- tests/nn/update_manual.py writes what follows. -->\n"
RUNTIME_DOMAIN = "com.microsoft."


def paragraph(items: list[str]) -> str:
    text = ", ".join(item.replace(" ", "\0") for item in items) + "."
    return textwrap.fill(text, 100).replace("\0", " ")


def onnx_section(folder: Path) -> str:
    passed: Counter[str] = Counter()
    excluded: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for operator, cases in onnx_cases.cases_by_operator().items():
        if operator.startswith(RUNTIME_DOMAIN):
            continue
        passed[operator] = 0
        for case in cases:
            if case.exclusion:
                excluded[case.exclusion][operator] += 1
            else:
                onnx_cases.check(case, "reference", folder)
                passed[operator] += 1
    rows = [
        f"| {reason} | {', '.join(f'{name} ({count})' for name, count in operators.items())} |"
        for reason, operators in excluded.items()
    ]
    introduction = (
        f"Each of the {len(passed)} operators is followed by how many of ONNX's own node tests it "
        f"passes, {passed.total()} in all: those of Debian's `libonnx-testdata` up to opset 17, "
        f"and of the `onnx` {onnx.__version__} package after that. "
        f"Another {sum(operators.total() for operators in excluded.values())} are left out."
    )
    listing = paragraph([f"`{name}` ({count})" for name, count in passed.items()])
    table = "\n".join(["| Left out for | Tests |", "|---|---|", *rows])
    return f"### ONNX\n\n{textwrap.fill(introduction, 100)}\n\n{listing}\n\n{table}\n"


def runtime_section() -> str:
    names = (name.partition(RUNTIME_DOMAIN)[2] for name in onnx_cases.supported_operators("onnx"))
    return f"### ONNX Runtime's `com.microsoft`\n\n{paragraph([f'`{n}`' for n in names if n])}\n"


def main() -> None:
    environment.enter()
    manual = environment.SOURCE / "docs/models.md"
    tflite = paragraph([f"`{name}`" for name in onnx_cases.supported_operators("tflite")])
    with tempfile.TemporaryDirectory() as folder:
        lists = f"\n{onnx_section(Path(folder))}\n{runtime_section()}\n### TFLite\n\n{tflite}\n"
    manual.write_text(manual.read_text().split(MARKER)[0] + MARKER + lists)


if __name__ == "__main__":
    main()
