"""The kernel cache can be empty, damaged, read-only, full or shared, and only time is lost."""

import ctypes
import hashlib
import os
import resource
import signal
import subprocess

import pytest


class Player:
    """Plays one frame through two programs, with a cache of its own."""

    def __init__(self, backend, variables, cache):
        self.cache = cache
        self.variables = {**os.environ, **variables, "GPUSEG_CACHE_DIR": str(cache)}
        self.command = (
            "gst-launch-1.0 -q videotestsrc num-buffers=1 ! video/x-raw,format=RGBA,width=64,"
            f"height=48 ! gpuwarp backend={backend} rotation=10 ! gpuresize backend={backend} ! "
            "video/x-raw,width=40 ! fdsink"
        ).split()

    def start(self, prepare=None):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(self.command, env=self.variables, preexec_fn=prepare, **pipes)

    def finish(self, process):
        frame, complaints = process.communicate(timeout=300)
        assert (process.returncode, complaints, len(frame)) == (0, b"", 40 * 48 * 4)
        return frame

    def play(self, prepare=None):
        return self.finish(self.start(prepare))

    def entries(self):
        """What changes whenever an entry is written."""
        return {p.name: (p.stat().st_ino, p.stat().st_mtime_ns) for p in self.cache.iterdir()}

    def is_filled(self):
        contents = [path.read_bytes() for path in self.cache.iterdir()]
        return len(contents) == 2 and all(
            hashlib.md5(data[:-16]).digest() == data[-16:] for data in contents
        )


@pytest.fixture
def player(driver, tmp_path):
    if driver.backend == "cpu":
        pytest.skip("the CPU compiles nothing")
    return Player(driver.backend, driver.variables, tmp_path / "cache")


def test_empty_warm_and_damaged(player):
    expected = player.play()
    assert player.is_filled()

    entries = player.entries()
    assert player.play() == expected and player.entries() == entries

    cut, flipped = player.cache.iterdir()
    os.truncate(cut, cut.stat().st_size // 2)
    data = bytearray(flipped.read_bytes())
    data[len(data) // 2] ^= 1
    flipped.write_bytes(data)
    assert player.play() == expected and player.is_filled()


def obey_permissions():
    """Root writes anywhere, unless it gives that right up."""
    drop_from_bounding_set, override_permissions = 24, 1
    ctypes.CDLL(None).prctl(drop_from_bounding_set, override_permissions, 0, 0, 0)


def test_read_only(player):
    expected = player.play()
    next(player.cache.iterdir()).write_bytes(b"")
    entries = player.entries()
    player.cache.chmod(0o500)
    try:
        if not subprocess.call(["test", "-w", player.cache], preexec_fn=obey_permissions):
            pytest.skip("this user cannot be kept from writing")
        assert player.play(obey_permissions) == expected and player.entries() == entries
    finally:
        player.cache.chmod(0o700)


def test_full_disk(player):
    if "backend=opencl" in player.command:
        pytest.skip("a limit on files would stop the OpenCL compiler's own")

    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    frame = player.play(limit_files)
    assert player.entries() == {}
    assert player.play() == frame and player.is_filled()


def test_processes_fill_it_together(player):
    frames = {player.finish(process) for process in [player.start() for _ in range(3)]}
    assert player.is_filled()

    entries = player.entries()
    assert frames == {player.play()} and player.entries() == entries
