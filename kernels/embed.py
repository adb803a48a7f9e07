"""Turns kernel files into the C table behind gs_source_include().

usage: embed.py OUTPUT.c KERNEL_FILE...
"""

import sys
from pathlib import Path


def main(output: str, inputs: list[str]) -> None:
    root = Path(__file__).resolve().parent
    lines = ['#include "device/source-private.h"']
    rows = []
    for index, path in enumerate(Path(name).resolve() for name in inputs):
        data = ",".join(str(byte) for byte in path.read_bytes() + b"\0")
        lines.append(f"static const unsigned char file{index}[] = {{{data}}};")
        rows.append(f'{{"{path.relative_to(root).as_posix()}", (const char *) file{index}}},')
    lines += ["const GsEmbeddedFile gs_embedded_files[] = {", *rows, "{NULL, NULL}};", ""]
    Path(output).write_text("\n".join(lines), encoding="ascii")


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
