"""Runs every benchmark that this machine can, each beside its peer, and prints the ratios.

usage: run.py [BENCHMARK...]

It needs `tools/setup.sh media test`, the corpus, tests/bench/requirements.txt and, for the GPU's
peers, PyTorch and the CUDA toolkit. Keep the machine otherwise idle.
"""

import argparse
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
import environment

BENCHMARKS = ["blur", "network_gpu", "network_cpu", "geometry", "promises", "load", "quality"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmarks", nargs="*", help=f"of {', '.join(BENCHMARKS)}; default: all")
    chosen = parser.parse_args().benchmarks or BENCHMARKS
    if unknown := set(chosen) - set(BENCHMARKS):
        parser.error(f"no benchmark is called {', '.join(unknown)}")

    environment.enter()
    print(environment.device_report(), flush=True)
    failed = []
    for name in chosen:
        print(f"\n== {name}", flush=True)
        if name == "network_gpu" and environment.why_absent("cuda"):
            print("Left out: it needs cuda.")
        elif subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py")]).returncode:
            failed.append(name)
    if failed:
        print(f"\nFailed: {', '.join(failed)}")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
