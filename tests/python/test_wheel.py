"""The wheel is built, repaired and installed far from the checkout, and runs the manual."""

import importlib.util
import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import environment
import numpy as np
import package
import pytest
from environment import BUILD, SOURCE


def reuse_objects(folder):
    """Options for pip. Ninja takes over each object whose command is the same, and no other."""
    info = json.loads((BUILD / "meson-info/meson-info.json").read_text())["meson_version"]
    if (info["major"], info["minor"]) < (0, 64):
        return {}, []
    for name in "gst", "lib", "tools":
        shutil.copytree(BUILD / name, folder / name, symlinks=True)
    for name in ".ninja_deps", ".ninja_log":
        shutil.copy2(BUILD / name, folder)
    options = json.loads((BUILD / "meson-info/intro-buildoptions.json").read_text())
    same = [each for each in options if each["name"] in ("buildtype", "werror")]
    settings = [f"setup-args=-D{each['name']}={str(each['value']).lower()}" for each in same]
    return {"MESON": shutil.which("meson")}, [f"--config-settings={each}" for each in settings]


@pytest.fixture(scope="module")
def wheel(missing, tmp_path_factory):
    tools = ("auditwheel", "mesonpy", "pip", "wheel")
    if not (BUILD / "python/gpuseg").is_dir() or not all(map(importlib.util.find_spec, tools)):
        missing("python", f"a wheel needs Python's headers, and {', '.join(tools)}")
    # Commands name their sources by relative paths, so it lies beside the build.
    folder = BUILD.with_name(f"{BUILD.name}-wheel-{os.getpid()}")
    try:
        variables, options = reuse_objects(folder)
        command = [SOURCE / "tools/build-wheel.sh", tmp_path_factory.mktemp("dist"), *options]
        command += ["--no-build-isolation", "--no-index", f"--config-settings=build-dir={folder}"]
        variables = {**os.environ, **variables, "PYTHON": sys.executable}
        return Path(subprocess.check_output(command, env=variables, text=True).strip())
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture(scope="module")
def site(wheel, tmp_path_factory):
    """A folder with only the package and NumPy."""
    folder = tmp_path_factory.mktemp("site")
    install = [sys.executable, "-m", "pip", "install", "-q", "--no-index", "--no-deps", "--target"]
    subprocess.run([*install, folder, "--no-compile", wheel], check=True)
    for path in Path(np.__file__).parents[1].glob("numpy*"):
        (folder / path.name).symlink_to(path)
    return folder


def test_it_is_for_the_stable_abi_and_needs_only_numpy(wheel):
    assert "-cp310-abi3-manylinux" in wheel.name
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
        metadata = archive.read(next(name for name in names if name.endswith("/METADATA"))).decode()
    needs = [line.split()[1] for line in metadata.splitlines() if line.startswith("Requires-Dist")]
    assert [need for need in needs if not need.startswith("ray")] == ["numpy>=1.21"]
    sources = {path.name for path in (SOURCE / "python/gpuseg").glob("*py*") if path.is_file()}
    assert {f"gpuseg/{name}" for name in sources} <= set(names)
    assert {name.split("/")[0].split("-")[0] for name in names} == {"gpuseg", "gpuseg.libs"}


def test_each_bundled_library_has_its_licence(site):
    folder = next(site.glob("gpuseg-*.dist-info")) / "licenses/bundled"
    files = dict(re.findall(r"^(\S+): (\S+),", (folder / "INDEX").read_text(), re.M))
    assert set(files) == {path.name for path in (site / "gpuseg.libs").iterdir()}
    for library, file in files.items():
        text = (folder / file).read_text()
        assert "copyright" in text.lower(), library
        assert "GPL-2" in text or not library.startswith("libjbig")
        for name in re.findall(r"/usr/share/(common-licenses/[\w.-]*\w)", text):
            assert (folder / name).is_file() or not Path("/usr/share", name).exists()


ALONE = """
import sys
sys.path.append(sys.argv[1])
import numpy
def libraries():
    return {line.split()[-1] for line in open("/proc/self/maps") if ".so" in line}
before = libraries()
import gpuseg
assert gpuseg.Segmenter(sys.argv[2], backend="cpu")(sys.argv[3]).render("blur").any()
print(*(path.rpartition("/")[2] for path in libraries() - before if sys.argv[1] not in path))
"""


def test_pictures_need_no_library_of_the_systems_on_the_cpu(site):
    command = [sys.executable, "-I", "-S", "-c", ALONE, site, package.RED, SOURCE / "docs/demo.jpg"]
    loaded = subprocess.check_output(command, cwd="/", text=True).split()
    usual = {"libc", "libm", "libz", "libstdc++", "libgcc_s", "libresolv"}
    assert {name.split(".")[0] for name in loaded} <= usual


def test_it_runs_the_manual(site, corpus, missing, tmp_path):
    if not shutil.which("ffmpeg"):
        missing("codecs", "ffmpeg is not installed")
    clip = corpus / "objects/video/classroom.mp4"
    subprocess.run(["ffmpeg", "-v", "error", "-i", clip, "-frames", "3", tmp_path / "in.mp4"])
    command = [sys.executable, Path(__file__).with_name("manual.py"), SOURCE / "docs/python.md"]
    variables = {**os.environ, "PYTHONPATH": str(site), "XDG_DATA_HOME": str(tmp_path)}
    variables.pop("GST_PLUGIN_PATH")
    variables["GST_REGISTRY_1_0"] = str(tmp_path / "registry.bin")
    printed = subprocess.check_output(
        [*command, corpus, SOURCE / "docs/demo.jpg", "6"], cwd=tmp_path, env=variables, text=True
    )
    summary = json.loads(printed.splitlines()[-1])
    assert summary["package"].startswith(str(site))
    assert 0.2 < summary["subject"] < 0.8
    assert summary["map"] > 0.25
    assert summary["detections"] == 3 or not environment.listed(
        "GPUSEG_TEST_REQUIRE", "python", False
    )
