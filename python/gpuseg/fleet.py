"""Segments many videos or cameras at once, on a Ray cluster or on this machine.

Each input gets NAME.ndjson in OUT_FOLDER, as `gpuseg run --results` writes it, and on request a
rendered video. A second run skips the files that are finished. Cameras run until Ctrl-C.
"""

import argparse
import hashlib
import logging
import os
import re
import signal
import sys
import time
import uuid
from collections import Counter
from pathlib import Path
from typing import Any

from . import _fleet_folder as folders
from ._properties import OF_PLACE, WEIGHTS, find, is_on_disk
from ._video import check_worker

_STREAMS_PER_GPU = 8
_LOG_SECONDS = 10
_STOP_SECONDS = 30
_INTERRUPTED = 130
# These say where the work is done, and not what comes of it.
_OF_PLACE = [name.replace("_", "-") for name in OF_PLACE]
_TOLD = ("note", "connected", "lost", "retry", "reconnected")


def _parse(argv: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m gpuseg.fleet",
        "%(prog)s INPUTS... OUT_FOLDER [OPTION...] [property=value...]",
        __doc__,
    )
    add = parser.add_argument
    add(
        "words",
        nargs="+",
        metavar="INPUTS",
        help="videos, folders of them, cameras' URIs, or .txt files with one of those on each line "
        "(-: the standard input). The properties are gpusegment's, and masks=",
    )
    add(
        "--address",
        help="the Ray cluster to join, such as auto or HOST:6379; by default, a new one",
    )
    add(
        "--streams",
        type=int,
        metavar="N",
        help=f"how many share a GPU ({_STREAMS_PER_GPU}), or where there is none a core (1)",
    )
    add(
        "--video",
        choices=["mp4", "mov", "mkv", "webm"],
        help="also write each rendered video; render= implies mp4",
    )
    for name in "codec", "quality", "depth", "chroma":
        add(f"--{name}", help="as for gpuseg run")
    options = parser.parse_intermixed_args(argv)

    options.properties, paths = {}, []
    for word in options.words:
        if (given := re.fullmatch(r"([a-z][a-z_-]*)=(.*)", word, re.S)) and not os.path.exists(
            word
        ):
            options.properties[given[1].replace("_", "-")] = given[2]
        else:
            paths.append(word)
    if len(paths) < 2 or folders.is_uri(paths[-1]):
        parser.error("INPUTS need an OUT_FOLDER after them")
    if options.streams is not None and not 1 <= options.streams <= 1000:
        parser.error("--streams takes a number from 1 to 1000")
    if not re.fullmatch(r"-1|\d{1,9}", options.properties.get("device-id", "-1")):
        parser.error("device-id takes a whole number")
    for name in set(options.properties) - {*_OF_PLACE, "masks"}:
        try:
            find(name.replace("-", "_"))
        except TypeError as error:
            parser.error(str(error).replace("_", "-"))
    if options.properties.get("render", "none") != "none":
        options.video = options.video or "mp4"
    options.inputs, options.out = paths[:-1], Path(os.path.abspath(paths[-1]))
    return options


def _hash(path: Path) -> str:
    digest = hashlib.sha256()
    with (path / WEIGHTS if path.is_dir() else path).open("rb") as file:
        while more := file.read(1 << 20):
            digest.update(more)
    return digest.hexdigest()


def _read_recipe(options: argparse.Namespace) -> tuple[list[str], dict[str, Any]]:
    """The arguments for `gpuseg run`, and all that an output depends on."""
    given = {name: getattr(options, name) for name in ("codec", "quality", "depth", "chroma")}
    recipe = {f"--{name}": value for name, value in given.items() if value}
    arguments = [f"{name}={value}" for name, value in recipe.items()]
    recipe["--video"] = options.video
    for name, value in options.properties.items():
        is_file = name.endswith("-file") and is_on_disk(value)
        arguments.append(f"{name}={os.path.abspath(value) if is_file else value}")
        if name not in _OF_PLACE:
            recipe[name] = _hash(Path(value)) if is_file else value
    return arguments, recipe


class _Progress:
    """One line that is redrawn on a terminal, and repeated now and then in a log."""

    def __init__(self, total: int, skipped: int) -> None:
        self.total = total
        self.states = Counter(skipped=skipped)
        self._running: set[str] = set()
        self._counts: dict[str, Counter[str]] = {}  # of each input's latest attempt
        self._totals: Counter[str] = Counter()
        self.live: set[str] = set()
        self._over: set[str] = set()
        self._start = self._logged = time.monotonic()

    def say(self, text: str) -> None:
        shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
        print("\r\033[K" * sys.stderr.isatty() + shown, file=sys.stderr, flush=True)

    def hear(self, name: str, event: dict[str, Any]) -> None:
        if event["event"] == "connected":
            self.live.add(name)
        if event["event"] in _TOLD:
            self.say(f"{name}: {event['message']}")
        elif event["event"] == "started":
            self._counts[name] = Counter()
            self._running |= {name} - self._over
        elif event["event"] == "progress":
            counts = Counter(frames=event["frames"], dropped=event["dropped"])
            self._totals += counts - self._counts.get(name, Counter())
            self._counts[name] = counts

    def end(self, name: str, state: str) -> None:
        self.states[state] += 1
        self._over.add(name)
        self._running.discard(name)

    def show(self, is_last: bool = False) -> None:
        now, counts = time.monotonic(), self._totals
        waiting = self.total - self.states.total() - len(self._running)
        states = +self.states + Counter(running=len(self._running), waiting=waiting)
        line = (
            f"{', '.join(f'{count} {state}' for state, count in states.items())}; "
            f"{counts['frames']} frames, {counts['frames'] / (now - self._start):.1f} a second"
            + (f", {counts['dropped']} dropped" if counts["dropped"] else "")
        )
        if is_last or (not sys.stderr.isatty() and now - self._logged >= _LOG_SECONDS):
            self.say(line)
            self._logged = now
        elif sys.stderr.isatty():
            print(f"\r\033[K{line}", end="", file=sys.stderr, flush=True)


def _start_ray(address: str | None) -> Any:
    try:
        import ray
    except ImportError:
        raise RuntimeError('the fleet needs Ray: pip install "gpuseg[ray]"') from None

    if address:
        ray.init(address, logging_level=logging.WARNING)
    else:
        check_worker()
        # One for this machine alone need listen to no other.
        ray.init(
            "local",
            include_dashboard=False,
            logging_level=logging.WARNING,
            _node_ip_address="127.0.0.1",
        )
    return ray


def _choose_share(ray: Any, options: argparse.Namespace) -> tuple[dict[str, float], int]:
    """What each stream asks of Ray, and how many the cluster has room for now."""
    backend, cluster = options.properties.get("backend", "auto"), ray.cluster_resources()
    uses_gpus = backend != "cpu" and ("GPU" in cluster or (backend == "cuda" and options.address))
    streams = options.streams or (_STREAMS_PER_GPU if uses_gpus else 1)
    # Ray counts in ten-thousandths.
    share = 10_000 // streams / 10_000
    wanted = {"num_gpus": share, "num_cpus": 0} if uses_gpus else {"num_cpus": share}
    return wanted, int(cluster.get("GPU" if uses_gpus else "CPU", 0)) * streams


def _watch(ray: Any, tasks: dict[Any, tuple[str, str]], orders: Any, progress: _Progress) -> None:
    """Follows the tasks to their ends. At Ctrl-C or SIGTERM it stops them first."""
    stops: list[float] = []
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, lambda *_: stops.append(time.monotonic()))

    is_stopping = False
    while tasks and not (len(stops) > 1 or (stops and time.monotonic() - stops[0] > _STOP_SECONDS)):
        if stops and not is_stopping:
            is_stopping = True
            for task in reversed(tasks):
                ray.cancel(task)
        ended, _ = ray.wait(list(tasks), num_returns=len(tasks), timeout=0.5)
        for name, event in ray.get(orders.board.take.remote()):
            progress.hear(name, event)
        for task in ended:
            source, name = tasks.pop(task)
            try:
                failure = ray.get(task)
            except ray.exceptions.TaskCancelledError:
                failure = None
                if not (orders.folder / (name + folders.RESULTS)).exists():
                    is_live = name in progress.live or folders.is_camera(source)
                    progress.end(name, "stopped" if is_live else "unfinished")
                    continue
            except ray.exceptions.RayError as error:
                failure = str(getattr(error, "cause", error))
            progress.end(name, "failed" if failure else "done")
            if failure:
                progress.say(f"Failed: {folders.hide_secrets(source)}: {failure}")
        progress.show()
    for _, name in tasks.values():
        progress.end(name, "unfinished")


def _run_on_ray(
    options: argparse.Namespace,
    arguments: list[str],
    jobs: list[tuple[str, str]],
    progress: _Progress,
) -> None:
    ray = _start_ray(options.address)
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    from ._fleet_job import Board, Orders, do_input

    try:
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
        orders = Orders(
            uuid.uuid4().hex,
            options.out,
            options.video and f".{options.video}",
            arguments,
            options.properties.get("backend", "auto"),
            int(options.properties.get("device-id", -1)),
            ray.remote(num_cpus=0, scheduling_strategy=here)(Board).remote(),
        )
        share, room = _choose_share(ray, options)
        n_cameras = sum(folders.is_camera(source) for source, _ in jobs)
        if n_cameras >= room and len(jobs) > room:
            progress.say(
                f"There is room for {room} streams, and cameras never end: the other inputs wait "
                "for more nodes. --streams makes more room."
            )
        remote = ray.remote(max_retries=-1, max_calls=0, **share)(do_input)
        tasks = {}
        for source, name in sorted(jobs, key=lambda job: not folders.is_camera(job[0])):
            place = here if folders.is_device(source) else "SPREAD"
            placed = remote.options(name=folders.spell_for_ray(name), scheduling_strategy=place)
            tasks[placed.remote(orders, source, name)] = source, name
        _watch(ray, tasks, orders, progress)
    finally:
        ray.shutdown()


def main(argv: list[str] | None = None) -> int:
    """Returns the status: 1 if an input has failed, and 130 if Ctrl-C has left one unfinished."""
    options = _parse(argv)
    try:
        inputs = folders.list_inputs(options.inputs, options.out)
        arguments, recipe = _read_recipe(options)
        with folders.open_folder(options.out) as folder:
            # Two spellings of one input have one name.
            named = dict(zip(folder.enrol(inputs, recipe), inputs, strict=True))
            jobs = [
                (source, name) for name, source in named.items() if not folder.is_finished(name)
            ]
            progress = _Progress(len(named), len(named) - len(jobs))
            if jobs:
                _run_on_ray(options, arguments, jobs, progress)
    except (OSError, ValueError, RuntimeError) as error:
        _Progress(0, 0).say(f"gpuseg.fleet: {error}")
        return 1
    except KeyboardInterrupt:
        return _INTERRUPTED
    progress.show(is_last=True)
    return 1 if progress.states["failed"] else _INTERRUPTED if progress.states["unfinished"] else 0


if __name__ == "__main__":
    sys.exit(main())
