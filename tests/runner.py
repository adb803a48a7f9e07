"""Runs the built C tests and the Python tests side by side, and counts every case.

usage: runner.py [-j JOBS] [--checkers] [PATTERN...]

A PATTERN is part of a program's or a test file's name. --checkers puts the tests under the OpenCL
layer and the leaks tracer, and adds the programs asan/test-* and tsan/test-*.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field, replace
from pathlib import Path
from xml.etree import ElementTree

import checking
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


@dataclass
class Job:
    name: str
    command: list[str] = field(default_factory=list)  # none for a Python file
    cases: list[str] = field(default_factory=list)
    pattern: str = ""  # that the cases match
    report: str = ""  # for a canary: it must fail, and say this


def execute(command: list[str]) -> tuple[int, str]:
    limited = ["timeout", "--verbose", "--kill-after=5", str(TIMEOUT_SECONDS), *command]
    done = subprocess.run(
        limited, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    return done.returncode, done.stdout.decode(errors="replace")


def program_command(command: list[str]) -> list[str]:
    return [*command, *(["-m", "thorough"] if checking.THOROUGH else [])]


def run_program(program: list[str], cases: list[str], result: Result) -> None:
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
            result.log += "\n".join(lines[-80:]) + "\n"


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


def run_canary(job: Job, result: Result) -> None:
    status, output = execute(job.command)
    if status != 0 and job.report in output:
        result.passed += 1
    else:
        result.failed.append(f"no report of '{job.report}'")
        result.log = output


def divide(job: Job, n_parts: int) -> list[Job]:
    """Compiling kernels takes one core, so a program's cases are dealt out to several processes."""
    if not job.command or job.report:
        return [job]
    status, listing = execute([*program_command(job.command), "-l"])
    # Newer releases of GLib list them as TAP comments.
    cases = re.findall(r"^(?:# )?(/.*)", listing, re.MULTILINE)
    cases = [case for case in cases if checking.THOROUGH or re.search(job.pattern, case)]
    if status != 0:
        return [replace(job, cases=["/start"])]
    return [replace(job, cases=cases[part::n_parts]) for part in range(min(n_parts, len(cases)))]


def run(job: Job) -> Result:
    start = time.monotonic()
    result = Result(job.name)
    if job.report:
        run_canary(job, result)
    elif job.command:
        run_program(job.command, job.cases, result)
    else:
        run_pytest(environment.SOURCE / job.name, result)
    result.seconds = time.monotonic() - start
    return result


def plain_jobs(checked: bool, is_wanted: Callable[[str], bool]) -> list[Job]:
    jobs = [
        Job(path.name, checking.with_leaks_tracer(path.name) if checked else [str(path)])
        for path in sorted((environment.BUILD / "tests").glob("test-*"))
        if path.is_file() and is_wanted(path.name)
    ]
    if checked and is_wanted("canary"):
        command = [*checking.with_leaks_tracer("tool-canary"), "leaked-buffer"]
        jobs.append(Job("canary leaked-buffer", command, report="Leaks detected"))
    files = sorted((environment.SOURCE / "tests").rglob("test_*.py"))
    return jobs + [Job(str(f.relative_to(environment.SOURCE))) for f in files if is_wanted(f.name)]


def sanitized_jobs(sanitizer: checking.Sanitizer, is_wanted: Callable[[str], bool]) -> list[Job]:
    programs = [name for name in sanitizer.programs if is_wanted(f"{sanitizer.name}/{name}")]
    if not programs:
        return []
    print(f"Building in {sanitizer.folder}", flush=True)
    sanitizer.build(programs)
    canary = sanitizer.command("tool-canary")
    return [
        Job(f"{sanitizer.name}/canary {fault}", [*canary, fault], report=report)
        for fault, report in sanitizer.canaries.items()
    ] + [
        Job(f"{sanitizer.name}/{name}", sanitizer.command(name), pattern=sanitizer.programs[name])
        for name in programs
        if (sanitizer.folder / "tests" / name).exists()
    ]


def tally(results: list[Result]) -> str:
    passed = sum(result.passed for result in results)
    failed = sum(len(result.failed) for result in results)
    skipped = sum(len(result.skipped) for result in results)
    return f"{passed} passed, {failed} failed, {skipped} skipped"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-j", "--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--checkers", action="store_true")
    parser.add_argument("patterns", nargs="*")
    arguments = parser.parse_args()

    environment.enter()
    print(environment.device_report(), flush=True)
    execute(["gst-inspect-1.0", "gpuseg"])  # writes the plugin registry once, for all

    def is_wanted(name: str) -> bool:
        return any(word in name for word in arguments.patterns or [""])

    jobs = plain_jobs(arguments.checkers, is_wanted)
    if arguments.checkers:
        checking.enter()
        # These come last, and find their kernels in the cache.
        jobs += [job for each in checking.SANITIZERS for job in sanitized_jobs(each, is_wanted)]

    results = []
    with ThreadPoolExecutor(arguments.jobs) as pool:
        parts = [part for job in jobs for part in divide(job, arguments.jobs // 3 + 1)]
        for future in as_completed(pool.submit(run, part) for part in parts):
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
