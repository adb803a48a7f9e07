"""Every network kernel under Oclgrind, which reports bad accesses and data races."""

import shutil
import subprocess


def test_kernels_are_clean(build, missing):
    if not shutil.which("oclgrind"):
        missing("oclgrind", "Oclgrind is not installed")
    program = build / "tests/test-gpu-kernels"
    listing = subprocess.check_output([program, "-l"], text=True).split()
    cases = [case for case in listing if case.endswith("/opencl")]
    command = ["oclgrind", "--data-races", "--uniform-writes", program]
    done = subprocess.run(
        [*command, *(word for case in cases for word in ("-p", case))],
        capture_output=True,
        text=True,
    )

    assert done.returncode == 0, done.stdout + done.stderr
    assert cases and done.stdout.count("\nok ") == len(cases) and "SKIP" not in done.stdout
    assert [line for line in done.stderr.splitlines() if "generated" not in line] == []
