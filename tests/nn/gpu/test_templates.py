"""Each kernel template says which macros the generator must define for it."""

import re
from pathlib import Path

import environment
import pytest

KERNELS = environment.SOURCE / "kernels"
TEMPLATES = sorted((KERNELS / "nn").glob("*.cl"))
COMMENT = re.compile(r"/\*.*?\*/", re.DOTALL)
MACRO = re.compile(r"\b[A-Z][A-Z_]+\b")

# The language's own, the device's, and what the head of base.cl lists for every template.
GIVEN = {"INFINITY", "GS_PTX_ARCH", "NAME", "PARAMS", "ARGS", "THREADS"}


def defined_in(paths: list[Path]) -> set[str]:
    return {name for path in paths for name in re.findall(r"#define (\w+)", path.read_text())}


@pytest.mark.parametrize("template", TEMPLATES, ids=lambda path: path.stem)
def test_lists_what_it_expects(template):
    text = template.read_text()
    used = set(MACRO.findall(COMMENT.sub("", text)))
    used -= GIVEN | defined_in([*TEMPLATES, KERNELS / "prelude/cuda.cl"])
    _, _, expected = COMMENT.match(text)[0].partition("Expects")
    listed = {
        name
        for names in re.findall(r"^ \*   ([A-Z_, ]+?)(?:  |$| \*/)", expected, re.MULTILINE)
        for name in MACRO.findall(names)
    }
    assert listed - GIVEN == used
