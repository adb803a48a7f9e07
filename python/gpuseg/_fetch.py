"""Installing known models: the only code of the package's own that uses the network."""

import os
from typing import IO, TYPE_CHECKING

from . import _native

if TYPE_CHECKING:
    from pathlib import Path

_MOST_BYTES = 1 << 30
_CONFIG = "config.json"
_HUB = "https://huggingface.co"
_STALL_SECONDS = 60


def _read(file: IO[bytes]) -> bytearray:
    data = bytearray()
    while more := file.read(1 << 20):
        data += more
        if len(data) > _MOST_BYTES:
            raise ValueError(f"its size is past the limit of {_MOST_BYTES >> 20} MiB")
    return data


def _obtain(place: str, name: str, sums: list[str], members: list[str]) -> bytearray:
    """The model at a URL or in a file, either of which may be the publisher's archive."""
    import hashlib
    import http.client
    import io
    import urllib.request
    import zipfile
    import zlib

    is_url = place.startswith(("https://", "http://"))
    try:
        with (
            urllib.request.urlopen(place, timeout=_STALL_SECONDS)
            if is_url
            else open(place, "rb") as file
        ):
            data = _read(file)
        if members and data.startswith(b"PK"):
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                for member in set(members).intersection(archive.namelist()):
                    data = _read(archive.open(member))
    except (http.client.HTTPException, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"it is cut short or damaged: {error}") from None
    if (digest := hashlib.sha256(data).hexdigest()) not in sums:
        raise ValueError(f"it is no file of the model {name!r}: its SHA-256 is {digest}")
    return data


def _install(path: "Path", data: bytearray) -> None:
    """The file appears whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{os.urandom(8).hex()}")
    try:
        with scratch.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def fetch(name: str = "selfie", source: str | os.PathLike[str] | None = None) -> "Path":
    """Installs a known model where `gpuseg fetch` does, checked by SHA-256, and returns its path.

    Segmenter then takes its name. A model that is there already is not downloaded again.

    Args:
        source: A file or URL of the model, or of the publisher's archive of it, to take it from;
            or for SAM 2, its folder.
    """
    from pathlib import Path

    models = {row[0]: row for row in _native.known_models()}
    if name not in models:
        raise ValueError(f"no model is called {name!r}; there are {', '.join(models)}")
    _, file, sums, sources, config_sum = models[name]
    path, members = Path(os.fsdecode(file)), [member for _, member in sources if member]

    def take(place: str) -> Path:
        if config_sum and os.path.isdir(place):
            place = os.path.join(place, path.name)
        beside = place[: place.rfind("/") + 1] + _CONFIG
        files = {_CONFIG: _obtain(beside, name, [config_sum], [])} if config_sum else {}
        files[path.name] = _obtain(place, name, sums, members)
        if place != str(path):
            for each, data in files.items():
                _install(path.with_name(each), data)
        return path

    if source is not None:
        return take(os.fspath(source))
    hub, failures = (os.environ.get("HF_ENDPOINT") or _HUB).rstrip("/"), []
    for place in str(path), *(url.replace(_HUB, hub, 1) for url, _ in sources):
        try:
            return take(place)
        except (OSError, ValueError) as error:
            failures.append(f"\n  {place}: {error}")
    raise OSError(
        f"no source gave the model; if you have the file, call gpuseg.fetch({name!r}, FILE)"
        + "".join(failures[1:])
    )
