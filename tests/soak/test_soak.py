"""A few seconds of the soak, so that the command keeps working."""

import re
import subprocess


def soak(build, *options):
    command = [build / "tests/tool-soak", *options]
    return subprocess.run(command, capture_output=True, text=True, timeout=800)


def test_a_short_soak_finds_nothing(backend, build):
    # A second round is checked for growth. A driver's compiler needs a longer warm-up than this.
    rounds = 2 if backend == "cpu" else 1
    options = ["--seconds=4", f"--rounds={rounds}", "--streams=3", "--max-size=96", "--fps=200"]
    done = soak(build, f"--backend={backend}", *options)

    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r"^[1-9]\d* frames, .*: 0 findings$", done.stdout, re.MULTILINE)


def test_bad_options_are_refused(build):
    done = soak(build, "--streams=0")
    assert done.returncode == 2 and "must be positive" in done.stderr
