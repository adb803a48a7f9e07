"""The time to a first frame, the cost of being idle, and what an overloaded element shows.

usage: load.py [--seconds SECONDS] [--only start|idle|overload] [BACKEND...]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
import environment

CAPS = "format=NV12,width=1920,height=1080"


def element(model: str) -> list[str]:
    file = next((environment.CORPUS / "models" / model).glob("model.*"))
    return ["gpusegment", "render=blur", f"model-file={file}"]


def first_frame(backend: str, cache: str) -> float:
    """Seconds for a whole process that blurs one frame."""
    source = f"gst-launch-1.0 -q videotestsrc num-buffers=1 ! video/x-raw,{CAPS} !".split()
    command = [*source, *element("selfie-onnx"), f"backend={backend}", "!", "fakesink"]
    # The drivers have caches of their own, which would hide the compiler.
    variables = {"GPUSEG_CACHE_DIR": cache, "POCL_CACHE_DIR": cache, "CUDA_CACHE_PATH": cache}
    start = time.monotonic()
    subprocess.run(command, check=True, env={**os.environ, **variables})
    return time.monotonic() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", default="10")
    parser.add_argument("--only", choices=["start", "idle", "overload"])
    parser.add_argument("backends", nargs="*", default=environment.BACKENDS)
    arguments = parser.parse_args()

    environment.enter()
    for backend in (b for b in arguments.backends if not environment.why_absent(b)):
        if arguments.only in (None, "start"):
            with tempfile.TemporaryDirectory() as cache:
                cold, *warm = (first_frame(backend, cache) for _ in range(4))
            print(f"{backend}: first frame {cold:.2f} s cold, {sorted(warm)[1]:.2f} s warm")
        for part, model in (("idle", "selfie-onnx"), ("overload", "deeplab-voc-onnx")):
            if arguments.only in (None, part):
                sys.stdout.flush()
                words = [backend, arguments.seconds, CAPS, " ".join(element(model)), part]
                subprocess.run([environment.BUILD / "tests/bench-load", *words], check=True)


if __name__ == "__main__":
    main()
