"""Runs the built C tests and the Python tests side by side, and counts every case.

usage: runner.py [-j JOBS] [--gpu-jobs JOBS] [--gpu-only] [--checkers] [PATTERN...]

A PATTERN is part of a program's or a test file's name. --checkers puts the tests under the OpenCL
layer and the leaks tracer, and adds the programs asan/test-* and tsan/test-*.

Where there is a GPU, at most --gpu-jobs of the jobs use it at once, and --gpu-only leaves out those
that do not. The longest start first, by the times that earlier runs left in the build folder.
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
import scheduling
from scheduling import Job

TIMEOUT_SECONDS = int(os.environ.get("GPUSEG_TEST_TIMEOUT", 900))
PYTEST = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider"]
TAP_RESULT = re.compile(r"^(ok|not ok) \d+ (\S+)(?: # SKIP ?(.*))?", re.MULTILINE)
TAP_NOISE = re.compile("ok |1\\.\\.|# (Start of|End of|random seed|GLib-DEBUG)|Bail out|\\*\\*$")


@dataclass
class Result:
    name: str
    device: str = ""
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


def run_pytest(file: Path, cases: list[str], result: Result) -> None:
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.xml")
        chosen = [f"{file}::{case}" for case in cases] or [str(file)]
        status, output = execute([*PYTEST, f"--junitxml={report}", *chosen])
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


def list_program(job: Job) -> Job:
    status, listing = execute([*program_command(job.command), "-l"])
    # Newer releases of GLib list them as TAP comments.
    cases = re.findall(r"^(?:# )?(/.*)", listing, re.MULTILINE)
    cases = [case for case in cases if checking.THOROUGH or re.search(job.pattern, case)]
    return replace(job, cases=cases if status == 0 else ["/start"])


def list_files(jobs: list[Job]) -> list[Job]:
    """A file that yields no cases is run whole, and then reports why."""
    files = [str(environment.SOURCE / job.name) for job in jobs]
    lines = execute([*PYTEST, "--collect-only", *files])[1].splitlines() if files else []
    cases = [line.partition("::") for line in lines]
    return [
        replace(job, cases=[c for file, _, c in cases if c and file == job.name]) for job in jobs
    ]


def with_cases(jobs: list[Job], n_jobs: int, of_files: bool) -> list[Job]:
    files = [job for job in jobs if not job.command]
    programs = [job for job in jobs if job.command and not job.report]
    with ThreadPoolExecutor(n_jobs) as pool:
        listed_files = pool.submit(lambda: list_files(files) if of_files else files)
        listed = [job for job in pool.map(list_program, programs) if job.cases]
    return [job for job in jobs if job.report] + listed + listed_files.result()


def run(job: Job) -> Result:
    start = time.monotonic()
    result = Result(job.name, " on the GPU" if job.uses_gpu else "")
    if job.report:
        run_canary(job, result)
    elif job.command:
        run_program(job.command, job.cases, result)
    else:
        run_pytest(environment.SOURCE / job.name, job.cases, result)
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
        Job(f"{sanitizer.name}/{name}", sanitizer.command(name), pattern=pattern, is_repeat=True)
        for name, pattern in sanitizer.programs.items()
        if name in programs and (sanitizer.folder / "tests" / name).exists()
    ]


def run_all(jobs: list[Job], n_jobs: int, n_gpu_jobs: int, times: scheduling.Times) -> list[Result]:
    """Contexts are slow to create once many processes share a GPU, so its jobs queue apart."""
    has_own_pool = n_gpu_jobs < n_jobs and any(job.uses_gpu for job in jobs)
    n_others = n_jobs - n_gpu_jobs if has_own_pool else n_jobs
    parts = scheduling.plan(jobs, n_gpu_jobs, n_jobs // 3 + 1, times)
    results = []
    with ThreadPoolExecutor(n_others) as pool, ThreadPoolExecutor(n_gpu_jobs) as gpu_pool:
        futures = [
            (gpu_pool if has_own_pool and p.uses_gpu else pool).submit(run, p) for p in parts
        ]
        for future in as_completed(futures):
            result = future.result()
            results.append(result)
            times.add(result.name, result.seconds, result.passed + len(result.failed))
            line = f"{result.name}{result.device} ({result.seconds:.0f} s): {tally([result])}"
            print(result.log + line, flush=True)
    return results


def tally(results: list[Result]) -> str:
    passed = sum(result.passed for result in results)
    failed = sum(len(result.failed) for result in results)
    skipped = sum(len(result.skipped) for result in results)
    return f"{passed} passed, {failed} failed, {skipped} skipped"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-j", "--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--gpu-jobs", type=int, default=6)
    parser.add_argument("--gpu-only", action="store_true")
    parser.add_argument("--checkers", action="store_true")
    parser.add_argument("patterns", nargs="*")
    arguments = parser.parse_args()

    os.chdir(environment.SOURCE)
    environment.enter()
    os.environ["GPUSEG_TEST_DEVICES"] = environment.device_report()
    print(environment.device_report(), flush=True)
    execute(["gst-inspect-1.0", "gpuseg"])  # writes the plugin registry once, for all

    def is_wanted(name: str) -> bool:
        return any(word in name for word in arguments.patterns or [""])

    jobs = plain_jobs(arguments.checkers, is_wanted)
    if arguments.checkers:
        checking.enter()
        jobs += [job for each in checking.SANITIZERS for job in sanitized_jobs(each, is_wanted)]

    has_gpu = any(map(environment.is_gpu, environment.BACKENDS))
    splits_files = has_gpu or arguments.gpu_only
    times = scheduling.Times(environment.BUILD / "test-times.json")
    jobs = with_cases(jobs, arguments.jobs, splits_files)
    if splits_files:
        jobs = [part for job in jobs for part in scheduling.split_by_device(job)]
        jobs = [job for job in jobs if job.uses_gpu or not arguments.gpu_only]
    results = run_all(jobs, arguments.jobs, min(arguments.gpu_jobs, arguments.jobs), times)
    times.save()

    print()
    for reason, count in Counter(r for result in results for r in result.skipped).most_common():
        print(f"skipped {count}: {reason}")
    failures = [f"FAILED {result.name}: {case}" for result in results for case in result.failed]
    print(*failures, tally(results), sep="\n")
    return 1 if failures or not results else 0


if __name__ == "__main__":
    sys.exit(main())
