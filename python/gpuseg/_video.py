"""Videos, which the package's worker program decodes with the system's GStreamer."""

import json
import os
import select
import subprocess
import tempfile
import warnings
from collections.abc import Generator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from . import _native
from ._device import Lane
from ._pictures import Taken

WORKER = Path(__file__).with_name("gpuseg-worker")

_INSTALL = (
    "on Debian or Ubuntu, `apt install gstreamer1.0-plugins-base gstreamer1.0-plugins-good "
    "gstreamer1.0-plugins-bad gstreamer1.0-plugins-ugly gstreamer1.0-libav`"
)
_LOADER_FAILED = (1, 127)
_NOTES = ("note", "lost", "retry")


class Frame(NamedTuple):
    picture: Taken
    pts: float | None
    rate: float
    pixel_aspect: float
    is_discontinuous: bool


def find_worker() -> Path:
    if not WORKER.exists():
        raise RuntimeError(
            "videos need GStreamer, and gpuseg was built without it; install "
            "libgstreamer-plugins-base1.0-dev and then gpuseg again"
        )
    return WORKER


def explain_end(status: int, printed: bytes) -> RuntimeError:
    """Why the worker has ended without a word of its own."""
    last = printed.decode(errors="replace").strip().rpartition("\n")[2].rpartition("worker: ")[2]
    if status in _LOADER_FAILED and ".so" in last:
        return RuntimeError(f"videos need the system's GStreamer ({last}); {_INSTALL}")
    return RuntimeError(f"the decoding process has ended with status {status}: {last}")


def check_worker() -> None:
    """Raises unless it can be started."""
    trial = subprocess.run([find_worker()], capture_output=True)
    if trial.returncode:
        raise explain_end(trial.returncode, trial.stderr)


def advise(message: str) -> str:
    lacks_plugin = "plugin is missing" in message or "plug-in" in message or "decoder" in message
    return f"{message}; {_INSTALL}" if lacks_plugin else message


class _Reader:
    """The worker's frames. Its events are read meanwhile, so that they never hold it up."""

    def __init__(self, frames: IO[bytes], events: IO[bytes]) -> None:
        self.last_event: dict[str, Any] = {}
        self._frames, self._events = frames.fileno(), events.fileno()
        self._poller = select.poll()
        self._poller.register(self._frames, select.POLLIN)
        self._poller.register(self._events, select.POLLIN)
        self._ahead = self._unfinished_event = b""

    def _read_events(self) -> bool:
        if not (more := os.read(self._events, 1 << 16)):
            self._poller.unregister(self._events)
            self._events = -1
        *lines, self._unfinished_event = (self._unfinished_event + more).split(b"\n")
        for self.last_event in map(json.loads, lines):
            if self.last_event["event"] in _NOTES:
                warnings.warn(self.last_event["message"], RuntimeWarning, stacklevel=1)
        return bool(more)

    def _wait(self) -> None:
        while self._events in dict(self._poller.poll()):
            self._read_events()

    def read(self) -> tuple[dict[str, Any], Any] | None:
        """The next frame's description and bytes."""
        while b"\n" not in self._ahead:
            self._wait()
            if not (more := os.read(self._frames, 512)):
                return None
            self._ahead += more
        line, _, rest = self._ahead.partition(b"\n")
        head = json.loads(line)
        data = np.empty(head["size"], np.uint8)
        done = min(len(rest), data.size)
        data.data[:done], self._ahead = rest[:done], rest[done:]
        while done < data.size:
            if not (count := os.readv(self._frames, [data.data[done:]])):
                return None
            done += count
        return head, data

    def finish(self) -> None:
        while self._events >= 0:
            self._read_events()


def _take(lane: Lane, head: dict[str, Any], data: Any) -> Frame:
    described = (head[key] for key in ("format", "width", "height", "colour", "planes"))
    picture = Taken(_native.take_frame(lane.handle, data[None, :, None], *described), lane)
    rate, aspect = (head[key][0] / head[key][1] for key in ("rate", "aspect"))
    return Frame(picture, head["pts"], rate, aspect, head["discontinuous"])


def read_frames(source: bytes, lane: Lane) -> Generator[Frame, None, None]:
    """The frames of a file, camera or URI, upright and progressive."""
    with ExitStack() as stack:
        printed = stack.enter_context(tempfile.TemporaryFile())
        reading, writing = os.pipe()
        events = stack.enter_context(open(reading, "rb", 0))
        with open(writing, "wb", 0):
            # In a session of its own it gets no Ctrl-C, which is for the caller to act on.
            worker = subprocess.Popen(
                [find_worker(), "frames", source, str(writing)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=printed,
                pass_fds=[writing],
                start_new_session=True,
            )
        stack.enter_context(worker)
        # A forked child must not end its parent's video.
        owner = os.getpid()
        stack.callback(lambda: worker.kill() if os.getpid() == owner else None)

        assert worker.stdout
        reader = _Reader(worker.stdout, events)
        while frame := reader.read():
            yield _take(lane, *frame)
        reader.finish()
        if reader.last_event.get("event") == "failed":
            message = advise(reader.last_event["message"])
            if b"://" in source:
                raise OSError(message)
            if (name := os.fsdecode(source)) not in message:
                message = f"{name}: {message}"
            raise (ValueError if os.path.exists(source) else FileNotFoundError)(message)
        if reader.last_event.get("event") != "done":
            status = worker.wait()
            printed.seek(0)
            raise explain_end(status, printed.read())
