"""What `meson install` and the Debian package give to someone who has no checkout."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import environment
import numpy as np
import pytest
from installation import Installation

PKG_CONFIG = os.environ.get("PKG_CONFIG", "pkg-config")
# tests/platforms/run.sh keeps its GStreamer within the checkout.
OWN_GSTREAMER = Path(shutil.which("gst-launch-1.0")).is_relative_to(environment.SOURCE)
# Runs a command with the folders $1 and $2 empty, as it alone sees them.
HIDING = [
    *("unshare", "--map-root-user", "--mount", "sh", "-ec"),
    'mount -t tmpfs none "$1"; mount -t tmpfs none "$2"; shift 2; exec "$@"',
    *("sh", environment.BUILD, environment.BUILD if OWN_GSTREAMER else environment.SOURCE),
]


@pytest.fixture(scope="module")
def deb(request, tmp_path_factory, missing):
    """GPUSEG_TEST_DEB names a package to test in place of the build's."""
    if path := os.environ.get("GPUSEG_TEST_DEB"):
        return Path(path)
    request.getfixturevalue("configured")
    if not shutil.which("dpkg-deb") or not shutil.which("gst-launch-1.0").startswith("/usr/bin/"):
        missing("deb", "a package needs Debian's tools and Debian's GStreamer")
    command = [environment.SOURCE / "tools/build-deb.sh", tmp_path_factory.mktemp("deb")]
    return Path(subprocess.check_output(command, text=True).strip())


@pytest.fixture(scope="module")
def packaged(deb, tmp_path_factory):
    folder = tmp_path_factory.mktemp("packaged")
    subprocess.run(["dpkg-deb", "--extract", deb, folder / "root"], check=True)
    return Installation.staged(folder / "root", folder)


@pytest.fixture(params=["installed", "packaged"])
def copy(request):
    return request.getfixturevalue(request.param)


def test_every_part_is_there(copy):
    for path in [
        copy.libdir / "gstreamer-1.0/libgstgpuseg.so",
        copy.libdir / "libgstgpuseg-1.0.so.0",
        copy.libdir / "girepository-1.0/GstGpuseg-1.0.typelib",
        copy.prefix / "share/gir-1.0/GstGpuseg-1.0.gir",
        copy.prefix / "include/gstreamer-1.0/gst/gpuseg/gpuseg.h",
    ]:
        assert path.is_file()
    assert "[libgstgpuseg-1.0.so.0]" in copy.output(
        "readelf", "-d", copy.libdir / "libgstgpuseg-1.0.so"
    )
    assert copy.output("man", "-w", "gpuseg").startswith(str(copy.prefix))
    version = copy.output(PKG_CONFIG, "--modversion", "gstreamer-gpuseg-1.0")
    assert copy.output("gpuseg", "--version") == f"gpuseg {version}"


def test_library_exports_what_the_headers_declare(copy):
    text = "".join(path.read_text() for path in (copy.prefix / "include").rglob("*.h"))
    code = re.sub(r"/\*.*?\*/", "", text, flags=re.DOTALL)
    table = copy.output("nm", "-D", "--defined-only", copy.libdir / "libgstgpuseg-1.0.so")
    exported = {line.split()[-1] for line in table.splitlines()}
    assert exported == set(re.findall(r"\b(gst_gpuseg_\w+) \(", code))


def test_headers_serve_c_and_cpp_alone(installed):
    flags = installed.output(PKG_CONFIG, "--cflags", "gstreamer-gpuseg-1.0").split()
    for header in (installed.prefix / "include").rglob("*.h"):
        for compiler, language in [("cc", "c"), ("c++", "c++")]:
            installed.output(
                *(compiler, "-x", language, "-Wall", "-Werror", "-fsyntax-only", *flags, "-"),
                input=f"#include <gst/gpuseg/{header.name}>\n",
            )


def test_man_page_has_every_command_and_option(installed):
    page = installed.run(
        "man", "--warnings", "gpuseg", variables={"MANWIDTH": "200", "LC_ALL": "C"}
    )
    assert (page.returncode, page.stderr) == (0, "")
    commands = re.findall(r"^  ([a-z-]+) ", installed.output("gpuseg", "--help"), re.MULTILINE)
    assert set(commands) == set(re.findall(r"^ {3}([a-z-]+)$", page.stdout, re.MULTILINE))
    helps = "".join(installed.output("gpuseg", command, "--help") for command in commands)
    option = r"--[a-z][a-z-]+"
    assert set(re.findall(option, page.stdout)) == {"--version", *re.findall(option, helps)}


def test_package_can_be_installed_here(deb):
    plan = subprocess.check_output(["apt-get", "install", "--simulate", deb], text=True)
    assert "Inst gstreamer1.0-gpuseg" in plan
    assert "Remv " not in plan
    depends = subprocess.check_output(["dpkg-deb", "--field", deb, "Depends"], text=True)
    assert "libdnnl" in depends
    assert not re.search("cuda|nvidia|pocl", depends)


def test_blurs_a_clip_with_no_checkout_and_no_driver(copy, corpus, tmp_path, missing):
    if subprocess.run([*HIDING, "true"], capture_output=True).returncode == 0:
        hide = HIDING
    elif "GPUSEG_TEST_PREFIX" in os.environ:
        hide = []  # its checkout has been deleted
    else:
        missing("unshare", "hiding the checkout needs a mount namespace")
    if copy.run("gst-inspect-1.0", "matroskademux").returncode:
        missing("codecs", "the clip needs gstreamer1.0-plugins-good")
    bare = {
        "GPUSEG_BACKEND": "auto",
        "GPUSEG_CACHE_DIR": str(tmp_path / "cache"),
        "XDG_DATA_HOME": str(tmp_path / "data"),
        "OCL_ICD_VENDORS": str(tmp_path / "none"),
        "CUDA_VISIBLE_DEVICES": "",
    }
    needed = copy.output("ldd", copy.libdir / "gstreamer-1.0/libgstgpuseg.so")
    assert not re.search("libcuda|libnv|not found", needed)
    assert str(copy.libdir) in copy.output(*hide, "gst-inspect-1.0", "gpuseg", variables=bare)

    model = corpus / "models/selfie-tflite/model.tflite"
    copy.output(*hide, "gpuseg", "fetch", "--from", model, variables=bare)
    text = copy.output(
        *(*hide, "gst-launch-1.0", "filesrc", f"location={corpus / 'media/video/webcam-1.mkv'}"),
        *"! decodebin ! tee name=t ! queue ! filesink location=plain".split(),
        *"t. ! queue ! gpusegment render=blur ! filesink location=blurred".split(),
        variables=bare,
        cwd=tmp_path,
    )
    assert "Using cpu" in text

    before, after = (
        np.fromfile(tmp_path / name, np.uint8).reshape(109, 720, 640)
        for name in ("plain", "blurred")
    )
    chest, screen = np.s_[:, 235:300, 300:345], np.s_[:, 180:330, 20:90]
    assert np.array_equal(before[chest], after[chest])
    detail = [np.abs(np.diff(np.int16(frames[screen]), 2)).mean() for frames in (before, after)]
    assert detail[1] < 0.5 * detail[0]
