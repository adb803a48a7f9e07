"""Runs the fleet on a real Ray of two nodes, kills one node in mid-run, and notes what it saw.

usage: cluster.py FOLDER MODEL

FOLDER holds the videos that its inputs.txt lists, and camera.jpg. Start it by `isolated()`.
"""

import http.server
import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
import urllib.request
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

ADDRESS = "127.0.0.1:6379"
METRICS_PORT = 9400
PATIENCE_SECONDS = 180
MARK = "GPUSEG_TEST_NODE"


def isolated(*command: object) -> list[str]:
    """In namespaces of its own: with no network but loopback, and no process that outlives it."""
    namespaces = ["unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child"]
    script = 'ip link set lo up && env RAY_USAGE_STATS_ENABLED=0 no_proxy="*" "$@"'
    return [*namespaces, "sh", "-c", script, "sh", *map(str, command)]


def start_node(name: str, *options: str) -> None:
    """Ray is told of a GPU, so that it packs streams as it would there."""
    command = [sys.executable, "-m", "ray.scripts.scripts", "start", *options, "--num-cpus=0"]
    command += ["--num-gpus=1", "--node-ip-address=127.0.0.1", "--disable-usage-stats"]
    command += ["--object-store-memory=80000000"]
    variables = {**os.environ, MARK: name, "RAY_metrics_report_interval_ms": "500"}
    subprocess.run(command, env=variables, check=True, stdout=sys.stderr)


def processes_of(node: str) -> list[Path]:
    """Ray's workers write their titles over their environment, so they are known by descent."""
    parents, found = {}, set()
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            parents[process.name] = (process / "stat").read_text().rpartition(")")[2].split()[1]
            if f"{MARK}={node}\0".encode() in (process / "environ").read_bytes():
                found.add(process.name)
    while more := {child for child, parent in parents.items() if parent in found} - found:
        found |= more
    return [Path("/proc", name) for name in found]


def open_files(node: str) -> dict[str, str]:
    """The process that has each file open, among the node's."""
    owners = {}
    for process in processes_of(node):
        with suppress(OSError):
            if (process / "comm").read_text() == "gpuseg-worker\n":
                for fd in (process / "fd").iterdir():
                    owners[fd.readlink().name] = process.name
    return owners


def read_metrics() -> str:
    headers = {"Authorization": f"Bearer {os.environ['RAY_AUTH_TOKEN']}"}
    request = urllib.request.Request(f"http://127.0.0.1:{METRICS_PORT}", headers=headers)
    with suppress(OSError), urllib.request.urlopen(request) as page:
        return "".join(line for line in map(bytes.decode, page) if line.startswith("ray_gpuseg"))
    return ""


class Camera(http.server.BaseHTTPRequestHandler):
    """Motion JPEG, at ten frames a second."""

    def do_GET(self) -> None:
        picture = Path("camera.jpg").read_bytes()
        head = f"--b\r\nContent-Type: image/jpeg\r\nContent-Length: {len(picture)}\r\n\r\n"
        self.send_response(200)
        self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=b")
        self.end_headers()
        with suppress(OSError):
            while self.wfile.write(head.encode() + picture + b"\r\n"):
                time.sleep(0.1)


def has_lines(pattern: str) -> bool:
    return any(path.stat().st_size for path in Path("out").glob(pattern))


def main() -> None:
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    os.chdir(sys.argv[1])
    os.environ.update(RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=os.urandom(32).hex())
    camera = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Camera)
    threading.Thread(target=camera.serve_forever, daemon=True).start()
    uri = f"http://user:secret@127.0.0.1:{camera.server_port}/camera"

    head = ["--head", "--include-dashboard=false", f"--metrics-export-port={METRICS_PORT}"]
    start_node("head", *head, '--system-config={"health_check_period_ms": 500}')
    import ray

    # The head has no room until the other node is gone, so that the streams begin there.
    ray.init(ADDRESS)
    reservation = ray.util.placement_group([{"GPU": 1}])
    assert reservation.wait(PATIENCE_SECONDS)
    start_node("other", f"--address={ADDRESS}")
    command = [sys.executable, "-m", "gpuseg.fleet", uri, "inputs.txt", "out", "--streams=2"]
    with open("said", "w") as said:
        fleet = subprocess.Popen(
            [*command, f"--address={ADDRESS}", f"model-file={sys.argv[2]}"], stderr=said
        )

    def wait_for(what: str, condition: Callable[[], Any]) -> Any:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (answer := condition()):
            assert time.monotonic() < deadline and fleet.poll() is None, f"there is no {what}"
            time.sleep(0.05)
        return answer

    def find_victims() -> dict[str, str]:
        files = open_files("other") if has_lines("*.0001.ndjson") else {}
        return files if any(name.endswith(".mkv") for name in files) else {}

    def find_metrics() -> str:
        page = read_metrics()
        return page if "reconnects_total{" in page and "frames_total{" in page else ""

    files = wait_for("file that runs beside the camera", find_victims)
    for process in processes_of("other"):
        with suppress(ProcessLookupError):
            os.kill(int(process.name), signal.SIGKILL)
    ray.util.remove_placement_group(reservation)

    wait_for("second part of the recording", lambda: has_lines("*.0002.ndjson"))
    for video in Path().glob("*.mkv"):
        wait_for(f"result for {video}", partial(has_lines, f"{video.stem}.ndjson"))
    wait_for("report", lambda: "Failed" in Path("said").read_text())
    metrics = wait_for("metric", find_metrics)
    fleet.send_signal(signal.SIGINT)
    status = fleet.wait(PATIENCE_SECONDS)
    Path("seen").write_text(json.dumps({"killed": files, "status": status, "metrics": metrics}))


if __name__ == "__main__":
    main()
