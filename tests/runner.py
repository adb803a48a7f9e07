"""Runs the built C tests and the Python tests side by side, and counts every case.

usage: runner.py [-j JOBS] [PATTERN...]   PATTERN: part of a program's or a test file's name
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

import environment

TIMEOUT_SECONDS = int(os.environ.get("GPUSEG_TEST_TIMEOUT", 900))
TAP_RESULT = re.compile(r"^(ok|not ok) \d+ (\S+)(?: # SKIP ?(.*))?", re.MULTILINE)
TAP_NOISE = re.compile("ok |1\\.\\.|# (Start of|End of|random seed|GLib-DEBUG)|Bail out|\\*\\*$")


@dataclass
class Result:
    name: str
    passed: int = 0
    failed: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)  # the reasons
    log: str = ""
    seconds: float = 0


def execute(command: list[str]) -> tuple[int, str]:
    limited = ["timeout", "--verbose", "--kill-after=5", str(TIMEOUT_SECONDS), *command]
    done = subprocess.run(
        limited, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    return done.returncode, done.stdout.decode(errors="replace")


def program_command(program: Path) -> list[str]:
    return [str(program), *(["-m", "thorough"] if os.environ.get("GPUSEG_TEST_THOROUGH") else [])]


def run_program(program: Path, cases: list[str], result: Result) -> None:
    """A failed GLib assertion ends the program, so it is started again after each failure."""
    while cases:
        status, output = execute([*program_command(program), *(f"-p={case}" for case in cases)])
        reported = {match[2]: match for match in TAP_RESULT.finditer(output) if match[1] == "ok"}
        for match in (reported[case] for case in cases if case in reported):
            if match[3] is None:
                result.passed += 1
            else:
                result.skipped.append(match[3])
        cases = [case for case in cases if case not in reported]
        if cases or status != 0:
            result.failed.append(cases.pop(0) if cases else "(exit)")
            lines = [line for line in output.splitlines() if not TAP_NOISE.match(line)]
            result.log += "\n".join(lines[-30:]) + "\n"


def run_pytest(file: Path, result: Result) -> None:
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.xml")
        options = ["-q", "--tb=short", "-p", "no:cacheprovider", f"--junitxml={report}"]
        status, output = execute([sys.executable, "-m", "pytest", *options, str(file)])
        for case in ElementTree.parse(report).iter("testcase") if report.exists() else []:
            if case.find("failure") is not None or case.find("error") is not None:
                result.failed.append(case.get("name", ""))
            elif (skip := case.find("skipped")) is not None:
                result.skipped.append(skip.get("message", ""))
            else:
                result.passed += 1
    nothing_collected = 5
    if status not in (0, nothing_collected):
        result.failed = result.failed or ["(exit)"]
        result.log = "\n".join(output.splitlines()[-80:]) + "\n"


def divide(path: Path, n_parts: int) -> list[tuple[Path, list[str]]]:
    """Compiling kernels takes one core, so a program's cases are dealt out to several processes."""
    if path.suffix == ".py":
        return [(path, [])]
    status, listing = execute([*program_command(path), "-l"])
    # Newer releases of GLib list them as TAP comments.
    cases = re.findall(r"^(?:# )?(/.*)", listing, re.MULTILINE)
    if status != 0:
        return [(path, ["/start"])]
    return [(path, cases[part::n_parts]) for part in range(min(n_parts, len(cases)))]


def run(path: Path, cases: list[str]) -> Result:
    start = time.monotonic()
    if path.suffix == ".py":
        result = Result(str(path.relative_to(environment.SOURCE)))
        run_pytest(path, result)
    else:
        result = Result(path.name)
        run_program(path, cases, result)
    result.seconds = time.monotonic() - start
    return result


def tally(results: list[Result]) -> str:
    passed = sum(result.passed for result in results)
    failed = sum(len(result.failed) for result in results)
    skipped = sum(len(result.skipped) for result in results)
    return f"{passed} passed, {failed} failed, {skipped} skipped"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-j", "--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("patterns", nargs="*")
    arguments = parser.parse_args()

    environment.enter()
    print(environment.device_report(), flush=True)
    execute(["gst-inspect-1.0", "gpuseg"])  # writes the plugin registry once, for all
    paths = [path for path in (environment.BUILD / "tests").glob("test-*") if path.is_file()]
    paths += (environment.SOURCE / "tests").rglob("test_*.py")
    paths = [p for p in paths if any(word in p.name for word in arguments.patterns or [""])]

    results = []
    with ThreadPoolExecutor(arguments.jobs) as pool:
        parts = [part for path in sorted(paths) for part in divide(path, arguments.jobs // 3 + 1)]
        for future in as_completed(pool.submit(run, *part) for part in parts):
            result = future.result()
            results.append(result)
            print(
                f"{result.log}{result.name} ({result.seconds:.0f} s): {tally([result])}", flush=True
            )

    print()
    for reason, count in Counter(r for result in results for r in result.skipped).most_common():
        print(f"skipped {count}: {reason}")
    failures = [f"FAILED {result.name}: {case}" for result in results for case in result.failed]
    print(*failures, tally(results), sep="\n")
    return 1 if failures or not results else 0


if __name__ == "__main__":
    sys.exit(main())
