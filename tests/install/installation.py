"""Runs commands as the user of an installed copy would, with nothing of the build on any path."""

import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any

import environment

SEARCH_PATHS = ("PATH", "PKG_CONFIG_PATH", "GI_TYPELIB_PATH", "GST_PLUGIN_PATH")


class Installation:
    def __init__(self, prefix: Path, home: Path) -> None:
        self.prefix, self.home = prefix, home
        self.libdir = next(prefix.rglob("libgstgpuseg-1.0.so")).parent
        self.variables = {k: v for k, v in os.environ.items() if "DISPLAY" not in k}
        self.variables |= {
            "GST_REGISTRY_1_0": str(home / "registry.bin"),
            "XDG_DATA_HOME": str(home / "data"),
            "GPUSEG_BACKEND": "cpu",
        }
        folders = ("pkgconfig", "girepository-1.0", "gstreamer-1.0")
        own = [prefix / "bin", *(self.libdir / folder for folder in folders)]
        for name, first in zip(SEARCH_PATHS, own, strict=True):
            others = os.environ.get(name, "").split(":")
            others = [
                path for path in others if path and not Path(path).is_relative_to(environment.BUILD)
            ]
            self.variables[name] = ":".join([str(first), *others])
        # This saves scanning the system's plugins. GStreamer drops entries that are off its path.
        if (environment.BUILD / "registry.bin").exists():
            shutil.copy(environment.BUILD / "registry.bin", home)

    @classmethod
    def staged(cls, root: Path, home: Path) -> "Installation":
        """The files that were put under a root, as by DESTDIR, taken to live there."""
        description = next(root.rglob("gstreamer-gpuseg-1.0.pc"))
        text = description.read_text()
        prefix = root / re.findall("^prefix=/(.*)", text, re.MULTILINE)[0]
        description.write_text(re.sub("^prefix=.*", f"prefix={prefix}", text, flags=re.MULTILINE))
        return cls(prefix, home)

    def run(self, *command: object, variables: dict[str, str] | None = None, **options: Any) -> Any:
        options.setdefault("cwd", self.home)
        options.update(capture_output=True, text=True, timeout=600)
        words = list(map(str, command))
        return subprocess.run(words, env=self.variables | (variables or {}), **options)

    def output(self, *command: object, **options: Any) -> str:
        """What a command prints. It must succeed, and without a complaint from GLib."""
        done = self.run(*command, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        assert not re.search(r"(CRITICAL|WARNING) \*\*", done.stderr), done.stderr
        return str(done.stdout)
