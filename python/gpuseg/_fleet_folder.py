"""A fleet's inputs, and the folder that holds their outputs."""

import codecs
import fcntl
import hashlib
import json
import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlsplit

RECORD = ".gpuseg-fleet.json"
SCRATCH = ".gpuseg-unfinished"
RESULTS = ".ndjson"

_LISTS = (".txt", ".list", ".lst")
_VIDEOS = re.compile(r"\.(mp4|m4v|mov|mkv|webm|avi|m?ts|m2ts|mpe?g|flv|ogv|wmv|3gp|mxf)$", re.I)
_LONGEST_NAME = 120  # bytes
_SAMPLE = 1 << 16  # bytes


def is_uri(source: str) -> bool:
    return bool(re.match(r"[a-z][a-z0-9+.-]*://", source, re.I))


def is_device(source: str) -> bool:
    return source.startswith(("/dev/video", "/dev/v4l/", "v4l2://"))


def is_camera(source: str) -> bool:
    """Whether it is live for certain. An HTTP URI shows what it is once it is open."""
    return is_device(source) or bool(re.match(r"(rtsp|rtmp|rtp|rist|srt|udp)\w*://", source, re.I))


def hide_secrets(source: str) -> str:
    return re.sub(r"://(.*@)?([^?]*).*", r"://\2", source) if is_uri(source) else source


def _read_list(data: bytes, name: str) -> Iterator[str]:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = data.decode("utf-16")
    else:
        text = os.fsdecode(data.removeprefix(codecs.BOM_UTF8))
    if "\0" in text:
        raise ValueError(f"{name} is no list of inputs in UTF-8")
    for line in re.split(r"[\r\n]+", text):
        line = line.strip().strip("\ufeff\x1a")
        if len(line) > 1 and line[0] == line[-1] and line[0] in "'\"":
            yield line[1:-1]
        elif line and not line.startswith("#"):
            yield line


def _is_list(path: Path) -> bool:
    """A file with no extension is one if it is text."""
    if path.suffix or not path.is_file():
        return path.suffix.lower() in _LISTS or path.is_fifo()
    with path.open("rb") as file:
        return b"\0" not in file.read(4096)


def _expand(source: str, base: str, out: Path) -> Iterator[str]:
    if source.startswith("file://"):
        source = unquote(urlsplit(source).path, errors="surrogateescape")
    if is_uri(source):
        yield source
        return
    path = os.path.abspath(os.path.join(base, os.path.expanduser(source)))
    if not os.path.isdir(path):
        yield path
        return
    if out.exists() and out.samefile(path):
        raise ValueError(f"{source} cannot be both a folder of inputs and OUT_FOLDER")
    names = sorted(n for n in os.listdir(path) if _VIDEOS.search(n) and not n.startswith("."))
    if not names:
        raise ValueError(f"{source} has no videos")
    yield from (os.path.join(path, name) for name in names)


def list_inputs(words: list[str], out: Path) -> list[str]:
    """URIs and absolute paths, each once. A list's paths start from its own folder."""
    inputs: list[str] = []
    for word in words:
        if word == "-":
            base, sources = "", list(_read_list(sys.stdin.buffer.read(), "the standard input"))
        elif not is_uri(word) and _is_list(Path(word)):
            base = "" if Path(word).is_fifo() else os.path.dirname(word)
            sources = list(_read_list(Path(word).read_bytes(), word))
        else:
            base, sources = "", [word]
        inputs += (each for source in sources for each in _expand(source, base, out))
    if not inputs:
        raise ValueError("there are no inputs")
    return list(dict.fromkeys(inputs))


def _identify(source: str) -> str:
    """It stays the same when a password changes, and does not give one away."""
    bare = re.sub(r"://.*@", "://", source) if is_uri(source) else source
    return hashlib.sha256(os.fsencode(bare)).hexdigest()


def _suggest_name(source: str) -> str:
    if is_uri(source):
        stem = re.sub(r"[^\w-]+", "-", _VIDEOS.sub("", hide_secrets(source).partition("://")[2]))
    else:
        stem = Path(source).stem
    return os.fsencode(stem.strip(".-"))[-_LONGEST_NAME:].decode(errors="ignore") or "input"


def spell_for_ray(name: str) -> str:
    """Its labels take only ASCII."""
    return quote(name, safe=" ")


def _fingerprint(source: str) -> str | None:
    """Of a file's size, start, middle and end, which unlike its time are the same in a copy."""
    if not os.path.isfile(source) or not os.access(source, os.R_OK):
        return None
    size, digest = os.path.getsize(source), hashlib.sha256()
    with open(source, "rb") as file:
        for start in (0, size // 2, max(size - _SAMPLE, 0)):
            file.seek(start)
            digest.update(file.read(_SAMPLE))
    return f"{size} {digest.hexdigest()[:32]}"


def _stems_of(file_name: str) -> set[str]:
    """The names whose outputs it might be taken for."""
    stem = file_name.casefold().rpartition(".")[0]
    return {stem, re.sub(r"\.(\d{4,}|partial)$", "", stem)}


class Folder:
    """Its record says which name each input has, and how the outputs were made."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            record = json.loads((path / RECORD).read_bytes())
            self._names: dict[str, dict[str, Any]] = record["inputs"]
            self._recipe: dict[str, Any] = record["recipe"]
        except FileNotFoundError:
            self._names, self._recipe = {}, {}
        except (ValueError, KeyError, TypeError):
            raise ValueError(f"{path / RECORD} is damaged") from None

    def is_finished(self, name: str) -> bool:
        return (self.path / (name + RESULTS)).exists()

    def _check_recipe(self, recipe: dict[str, Any]) -> None:
        keys = sorted({*recipe, *self._recipe})
        changed = [key for key in keys if recipe.get(key) != self._recipe.get(key)]
        if changed and any(self.is_finished(each["name"]) for each in self._names.values()):
            raise ValueError(
                f"the results in {self.path} were made with another {', '.join(changed)}; "
                "use a new folder, or remove them"
            )

    def enrol(self, inputs: list[str], recipe: dict[str, Any]) -> list[str]:
        """Each input's name, which no other input's and no stranger's file has."""
        self._check_recipe(recipe)
        taken = {stem for file in os.listdir(self.path) for stem in _stems_of(file)}
        taken.update(s for each in self._names.values() for s in _stems_of(each["name"] + RESULTS))
        for source in inputs:
            key, content = _identify(source), _fingerprint(source)
            old = self._names.get(key)
            # A file that has changed is another input, and the results of the earlier one stay.
            if old and content not in (None, old.get("content")) and self.is_finished(old["name"]):
                self._names[f"{key} {old['name']}"] = self._names.pop(key)
            if key not in self._names:
                name = stem = _suggest_name(source)
                while taken & _stems_of(name + RESULTS):
                    name = f"{stem}-{_identify(key + name)[:12]}"
                taken |= _stems_of(name + RESULTS)
                self._names[key] = {"name": name, "input": hide_secrets(source)}
            if content:
                self._names[key]["content"] = content

        scratch = self.path / SCRATCH / RECORD
        with scratch.open("w") as file:
            json.dump({"recipe": recipe, "inputs": self._names}, file, indent=1)
            file.flush()
            os.fsync(file.fileno())
        scratch.replace(self.path / RECORD)
        return [self._names[_identify(source)]["name"] for source in inputs]


@contextmanager
def open_folder(path: Path) -> Iterator[Folder]:
    """Keeps it for this fleet alone, and clears away what was left unfinished."""
    if path.exists() and not path.is_dir():
        raise ValueError(f"the last argument is OUT_FOLDER, and {path} is no folder")
    path.mkdir(parents=True, exist_ok=True)
    with (path / ".gpuseg-fleet.lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise ValueError(f"another fleet is writing in {path}") from None
        (path / SCRATCH).mkdir(exist_ok=True)
        try:
            yield Folder(path)
        finally:
            shutil.rmtree(path / SCRATCH, ignore_errors=True)
