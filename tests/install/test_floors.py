"""Nothing newer than GStreamer 1.20 or Meson 0.61 is needed. The compiler holds GLib's floor.

tests/platforms/run.sh builds with those very releases; this is the part that takes seconds.
"""

import re
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import environment

C = "{http://www.gtk.org/introspection/c/1.0}"
LIBRARIES = ("Gst", "GstAllocators", "GstApp", "GstBase", "GstController", "GstVideo")


def names_after(floor, folder):
    """The functions, macros, types and constants whose "Since:" is above the floor."""
    names = set()
    for library in LIBRARIES:
        for node in ElementTree.parse(folder / f"{library}-1.0.gir").iter():
            if tuple(map(int, re.findall(r"\d+", node.get("version", ""))[:2])) > floor:
                names.add(node.get(C + "identifier") or node.get(C + "type"))
    return names - {None}


def unconditional_names(code):
    """The identifiers outside comments, and outside any #if on a version or an optional feature."""
    names, guards = set(), []
    for line in re.sub(r"/\*.*?\*/", "", code, flags=re.DOTALL).splitlines():
        if re.match(r"#\s*if", line):
            guards.append(bool(re.search("GST_CHECK_VERSION|GS_HAVE_", line)))
        elif re.match(r"#\s*endif", line):
            guards.pop()
        elif not any(guards):
            names.update(re.findall(r"\w+", line))
    return names


def test_no_gstreamer_name_is_newer_than_1_20(missing):
    folder = Path("/usr/share/gir-1.0")
    if not (folder / "Gst-1.0.gir").exists():
        missing("install", "GStreamer's introspection data is absent")
    used = set()
    for part in ("gst", "tools", "pipelines", "tests"):
        for path in (environment.SOURCE / part).rglob("*.[ch]"):
            used |= unconditional_names(path.read_text())

    assert "gst_meta_register_custom" in used & names_after((1, 18), folder)
    assert used & names_after((1, 20), folder) == set()


def test_meson_finds_no_feature_newer_than_0_61(configured, tmp_path):
    assert "meson_version: '>= 0.61'" in (environment.SOURCE / "meson.build").read_text()
    command = ["meson", "setup", "--backend=ninja", tmp_path, environment.SOURCE]
    text = subprocess.check_output(command, text=True)
    assert re.findall(".*(?:Project target|uses features which were added).*", text) == []
