"""Runs every benchmark that this machine can, each beside its peer, and prints the ratios.

usage: run.py [--chart FILE] [BENCHMARK...]

It needs `tools/setup.sh media test`, the corpus, tests/bench/requirements.txt and, for the GPU's
peers, PyTorch and the CUDA toolkit. Keep the machine otherwise idle.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
import environment

BENCHMARKS = [
    "blur",
    "objects",
    "sam",
    "network_gpu",
    "modern",
    "network_cpu",
    "modern_cpu",
    "geometry",
    "promises",
    "load",
    "python",
    "quality",
]
CHARTED = ["blur", "modern"]


def run(script: str, *arguments: str | Path) -> bool:
    command = [sys.executable, Path(__file__).with_name(f"{script}.py"), *arguments]
    return subprocess.run(command).returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmarks", nargs="*", help=f"of {', '.join(BENCHMARKS)}; default: all")
    parser.add_argument("--chart", type=Path, help="draw the GPU's headline figures, as SVG")
    arguments = parser.parse_args()
    chosen = arguments.benchmarks or BENCHMARKS
    if unknown := set(chosen) - set(BENCHMARKS):
        parser.error(f"no benchmark is called {', '.join(unknown)}")

    environment.enter()
    if arguments.chart and (environment.why_absent("cuda") or set(CHARTED) - set(chosen)):
        parser.error(f"--chart needs cuda, and the benchmarks {' and '.join(CHARTED)}")
    print(environment.device_report(), flush=True)
    failed = []
    with tempfile.TemporaryDirectory() as folder:
        rows = {name: Path(folder, name) for name in CHARTED}
        for name in chosen:
            print(f"\n== {name}", flush=True)
            if name in ("network_gpu", "modern") and environment.why_absent("cuda"):
                print("Left out: it needs cuda.")
            elif not (run(name, "--json", rows[name]) if name in rows else run(name)):
                failed.append(name)
        if arguments.chart and not failed and not run("chart", *rows.values(), arguments.chart):
            failed.append("chart")
    if failed:
        print(f"\nFailed: {', '.join(failed)}")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
