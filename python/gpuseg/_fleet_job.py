"""One input of a fleet, as a Ray task.

Ray gives each task a process, and a share of a GPU. So that the streams of one GPU share a context
and the model's weights, the tasks only hand their inputs to one worker, and watch over them.
"""

import errno
import hashlib
import itertools
import json
import os
import socket
import struct
import subprocess
import time
import uuid
from collections.abc import Generator
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ray
from ray.util import metrics

from ._device import find_nvrtc_of_wheels
from ._fleet_folder import RECORD, RESULTS, SCRATCH, spell_for_ray
from ._video import advise, check_worker, find_worker

_RETRY_SECONDS = 5
_COUNTERS = {
    "frames": ("gpuseg_frames", "Frames that have been segmented"),
    "dropped": ("gpuseg_dropped_frames", "Frames of a camera that came too fast"),
    "reconnects": ("gpuseg_reconnects", "Connections to a camera that were made again"),
}


class Board:
    """Holds the jobs' events until the command takes them."""

    def __init__(self) -> None:
        self._events: list[tuple[str, dict[str, Any]]] = []

    def post(self, name: str, event: dict[str, Any]) -> None:
        self._events.append((name, event))

    def take(self) -> list[tuple[str, dict[str, Any]]]:
        taken, self._events = self._events, []
        return taken


@dataclass(frozen=True)
class Orders:
    """What all of a fleet's jobs have in common."""

    fleet: str  # unique
    folder: Path
    video: str | None  # the extension of the rendered video
    arguments: list[str]  # for `gpuseg run`
    backend: str
    device_id: int
    board: Any  # a Board, as an actor


def _start_worker(address: bytes, orders: Orders) -> None:
    """Starts one at the address, unless another task has just done so."""
    with socket.socket(socket.AF_UNIX) as listener:
        try:
            listener.bind(address)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
            time.sleep(0.01)
            return
        listener.listen(socket.SOMAXCONN)
        check_worker()
        folders = [os.environ.get("LD_LIBRARY_PATH"), *map(os.path.dirname, find_nvrtc_of_wheels())]
        subprocess.run(
            [find_worker(), "serve", orders.backend, str(orders.device_id)],
            stdin=listener.fileno(),
            env={**os.environ, "LD_LIBRARY_PATH": ":".join(filter(None, folders))},
            check=True,
        )


def _connect(orders: Orders, is_alone: bool) -> socket.socket:
    """To the worker of this task's node and GPU, or to one of its own."""
    context = ray.get_runtime_context()
    place = uuid.uuid4() if is_alone else (context.get_node_id(), ray.get_gpu_ids())
    address = b"\0gpuseg-" + hashlib.sha256(f"{orders.fleet}{place}".encode()).hexdigest().encode()
    while True:
        with socket.socket(socket.AF_UNIX) as client:
            if client.connect_ex(address) == 0:
                peer = client.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
                if struct.unpack("iII", peer)[1] != os.geteuid():
                    raise PermissionError("the worker's socket is another user's")
                return client.dup()
        _start_worker(address, orders)


def _run(
    orders: Orders, arguments: list[str], is_alone: bool
) -> Generator[dict[str, Any], None, None]:
    """The events of one `gpuseg run`. However this ends, a recording is closed first."""
    with _connect(orders, is_alone) as client, client.makefile("rb") as lines:
        try:
            with suppress(ConnectionError):
                client.sendall(b"".join(os.fsencode(word) + b"\0" for word in [*arguments, ""]))
                yield from (json.loads(line) for line in lines if line.endswith(b"\n"))
        finally:
            with suppress(OSError):
                client.shutdown(socket.SHUT_WR)
                lines.read()


class _Job:
    def __init__(self, orders: Orders, source: str, name: str) -> None:
        self.orders, self.source, self.name = orders, source, name
        # The results come last, since they mark the input as finished.
        self.kinds = [orders.video, RESULTS] if orders.video else [RESULTS]
        tags = {"input": spell_for_ray(name)}
        self.counters = {
            key: metrics.Counter(*described, tag_keys=("input",)).set_default_tags(tags)
            for key, described in _COUNTERS.items()
        }

    def output(self, kind: str, part: str = "") -> Path:
        return self.orders.folder / f"{self.name}{part}{kind}"

    def has_recorded(self) -> bool:
        return self.output(RESULTS, ".0001").exists()

    def publish(self, stem: Path, part: str = "") -> None:
        for kind in self.kinds:
            with suppress(FileNotFoundError):
                stem.with_suffix(kind).replace(self.output(kind, part))

    def publish_recording(self, stem: Path) -> None:
        """It goes on being written under its new name, which no earlier part has."""
        for part in (f".{number:04}" for number in itertools.count(1)):
            if not any(self.output(kind, part).exists() for kind in self.kinds[:-1]):
                with suppress(FileExistsError):
                    self.output(RESULTS, part).touch(exist_ok=False)
                    self.publish(stem, part)
                    return

    def tell(self, event: dict[str, Any]) -> None:
        # Ray gives a task's core to another task while it waits for an answer.
        self.orders.board.post.remote(self.name, event)

    def attempt(self, is_alone: bool) -> dict[str, Any]:
        """The last event, which is no "done" or "failed" if the worker has died."""
        stem = self.orders.folder / SCRATCH / uuid.uuid4().hex
        *video, results = (str(stem.with_suffix(kind)) for kind in self.kinds)
        arguments = [self.source, *video, "--results", results, *self.orders.arguments]
        event: dict[str, Any] = {"event": "started"}
        counts = {"frames": 0, "dropped": 0}
        is_live, is_back = False, self.has_recorded()

        self.tell(event)
        with closing(_run(self.orders, arguments, is_alone)) as events:
            for event in events:
                if event["event"] == "connected":
                    is_live = True
                    self.publish_recording(stem)
                if event["event"] == "reconnected" or (event["event"] == "connected" and is_back):
                    self.counters["reconnects"].inc()
                for key, before in counts.items():
                    if event.get(key, 0) > before:
                        self.counters[key].inc(event[key] - before)
                        counts[key] = event[key]
                self.tell(event)

        if event["event"] == "failed" and not is_live:
            self.publish(stem, ".partial")
        if event["event"] == "done" and not is_live and not self.output(RESULTS).exists():
            self.publish(stem)
            if not self.output(RESULTS).exists():
                return {"event": "failed", "message": "its output has vanished"}
            for kind in self.kinds:
                self.output(kind, ".partial").unlink(missing_ok=True)
        return event


def do_input(orders: Orders, source: str, name: str) -> str | None:
    """Returns why it has failed, if it has. Ray calls it again elsewhere if its node dies."""
    job = _Job(orders, source, name)
    if not (orders.folder / RECORD).exists():
        return f"the node {socket.gethostname()} does not see {orders.folder}, which all must share"

    is_alone = False
    while not job.output(RESULTS).exists():
        event = job.attempt(is_alone)
        if event["event"] == "done":
            break
        has_crashed = event["event"] != "failed"
        why = "its process has died" if has_crashed else advise(event["message"])
        # What has crashed may be any of the worker's streams, so each goes on in one of its own.
        if has_crashed and not is_alone:
            is_alone = True
        elif job.has_recorded() and (has_crashed or why.startswith("cannot read ")):
            job.tell({"event": "retry", "message": f"{why}; trying again in {_RETRY_SECONDS} s."})
            time.sleep(_RETRY_SECONDS)
        else:
            return why
    return None
