"""The manual: its commands run, its links lead somewhere, and it agrees with gst-inspect-1.0."""

import re
import shutil
import subprocess
from functools import cache

import environment
import pytest
from prompted import toy_sam

PAGES = sorted([*environment.SOURCE.glob("*.md"), *environment.SOURCE.glob("docs/*.md")])
SPECIAL_HARDWARE = r"(^| )(nv|cuda)[a-z0-9]+( |$)|NVMM|CUDAMemory|backend[= ]cuda|opencl.*onednn"
CAMERA = "videotestsrc num-buffers=3 ! video/x-raw,format=YUY2,width=640,height=480"
# It has a file to write, so that the test can see that frames came out.
SINK = "filesink location=seen"


def commands():
    """Each gst-launch-1.0 line in a block of code, and each gpuseg line that only needs files."""
    for page in PAGES:
        blocks = "".join(re.findall(r"^```\w*\n(.*?)^```", page.read_text(), re.M | re.S))
        for number, line in enumerate(re.sub(r"\\\n *", "", blocks).splitlines()):
            is_ours = re.match(r"(\w+=\S+ )*(gst-launch-1\.0|gpuseg (devices|inspect|run))\b", line)
            if is_ours and not re.search(SPECIAL_HARDWARE, line):
                yield pytest.param(line, id=f"{page.stem}-{number}")


@pytest.fixture(scope="module")
def files(installed, corpus, build, missing, tmp_path_factory):
    """A folder with the files that the manual's commands name."""
    folder = tmp_path_factory.mktemp("files")
    if installed.run("gst-inspect-1.0", "x264enc").returncode:
        missing("codecs", "the manual's pipelines need x264enc")
    installed.output(
        *"gst-launch-1.0 videotestsrc num-buffers=3 ! video/x-raw,format=I420 ! x264enc".split(),
        *"! h264parse ! tee name=t ! queue ! mp4mux ! filesink location=in.mp4".split(),
        *"t. ! queue ! matroskamux ! filesink location=in.mkv".split(),
        cwd=folder,
    )
    shutil.copyfile(environment.SOURCE / "docs/demo.jpg", folder / "beach.jpg")
    (folder / "photos").mkdir()
    shutil.copy(folder / "beach.jpg", folder / "photos")
    shutil.copyfile(
        environment.SOURCE / "tests/image/data/wide-fisheye.yaml", folder / "camera.yaml"
    )
    shutil.copyfile(build / "tests/gst/toy-red.onnx", folder / "mine.onnx")
    (folder / "classes.txt").write_text("red\n")
    models = corpus / "objects/models"
    (folder / "yolo11n-seg.onnx").symlink_to(models / "yolo11n-seg-fp16.onnx")
    (folder / "yolo26n-seg.onnx").symlink_to(models / "yolo26n-seg-e2e-fp16.onnx")
    toy_sam.save(folder / "sam2-tiny")
    (folder / "street.mp4").symlink_to("in.mp4")
    installed.output("gpuseg", "fetch", "--from", corpus / "models/selfie-tflite/model.tflite")
    small = "yolov8n-seg-320-int8"
    installed.output("gpuseg", "fetch", small, "--from", models / f"{small}.tflite")
    return folder


@pytest.mark.parametrize("line", list(commands()))
def test_command_runs(installed, files, line, tmp_path):
    assert "://" not in line, "the tests reach no other machine"
    shutil.copytree(files, tmp_path, symlinks=True, dirs_exist_ok=True)
    line = re.sub(r"\bv4l2src( device=\S+)?", CAMERA, line)
    line, n_sinks = re.subn(r"\b(autovideosink|fakesink)\b", SINK, line)
    installed.output("bash", "-c", line, cwd=tmp_path)
    if n_sinks:
        assert (tmp_path / "seen").stat().st_size > 0


def anchor(heading):
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_and_paths_exist(page):
    text = page.read_text()
    for path, fragment in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists()
        if fragment:
            assert fragment in map(anchor, re.findall("^#+ (.*)", target.read_text(), re.M))
    for path in re.findall(r"`((?:gst|kernels|lib|pipelines|tests|tools)/[\w./*-]*\w)", text):
        assert any(environment.SOURCE.glob(path)), path


@cache
def inspect(element):
    return subprocess.check_output(["gst-inspect-1.0", element], text=True)


def properties(element):
    """From each property's name to what gst-inspect-1.0 says of it."""
    listing = inspect(element).split("Element Properties:")[1].split("Element Actions:")[0]
    found = dict(re.findall(r"^  ([a-z-]+) *: (.*?)(?=^  [a-z]|\Z)", listing, re.M | re.S))
    return {name: text for name, text in found.items() if name not in ("name", "parent")}


def section(page, heading):
    text = (environment.SOURCE / "docs" / page).read_text()
    return re.search(f"^## {heading}\n(.*?)(?=^## |\\Z)", text, re.M | re.S)[1]


def manual(element):
    common = section("elements.md", "Every element")
    if element == "gpusegresults":
        return section("objects.md", element)
    if element == "gpusegment":
        return (
            common
            + section("elements.md", element)
            + "".join(section(page, "Properties") for page in ("objects.md", "prompts.md"))
        )
    return common + section("geometry.md", element)


def rows(text):
    """From each property that a table describes to (what it says, its default or None)."""
    found = {}
    for table in re.findall(r"(?:^\|.*\n)+", text, re.M):
        head, _, *body = ([c.strip() for c in row.split("|")[1:-1]] for row in table.splitlines())
        if head[0] == "Property":
            for cells in body:
                marked = re.search(r"`?([^\s`]+)`? \(default\)", cells[1])
                default = cells[1].strip("`") if head[1] == "Default" else marked and marked[1]
                found |= dict.fromkeys(re.findall("`(.*?)`", cells[0]), (" ".join(cells), default))
        elif head[0].startswith("`"):  # a table of one property's values
            name = head[0].strip("`")
            marked = re.search(r"`([^\s`]+)` \(default\)", table)
            found[name] = (table, marked[1] if marked else found[name][1])
    return found


def value(text):
    text = text.replace("−", "-").strip('"')
    if text in ("null", "<  >", "none", "read-only", "all but the background"):
        return None
    if re.fullmatch(r"0x[0-9A-F]+", text):
        return int(text, 16)
    return float(text) if re.fullmatch(r"[-\d.]+", text) else text


FILTERS = ["gpuwarp", "gpuresize", "gpusegment"]
ELEMENTS = pytest.mark.parametrize("element", [*FILTERS, "gpusegresults"])


@ELEMENTS
def test_manual_has_exactly_the_properties(element):
    assert set(rows(manual(element))) == set(properties(element))


@ELEMENTS
def test_manual_has_the_defaults_and_choices(element):
    described = rows(manual(element))
    # input-method takes gpuresize's methods, and the manual says so.
    methods = rows(manual("gpuresize"))["method"][0]
    for name, text in properties(element).items():
        words, default = described[name]
        for choice in re.findall(r"\(\d+\): (\S+)", text):
            assert f"`{choice}`" in words + methods * (name == "input-method"), name
        if default is not None:
            real = re.search(r'Default: +(?:-?\d+, )?("[^"]*"|\S+)', text)[1]
            assert value(default) == value(real), name


@pytest.mark.parametrize("element", FILTERS)
def test_manual_has_exactly_the_formats(element):
    caps = inspect(element).split("SINK template")[1]
    offered = re.findall(r"\)(\w+)", re.search(r"video/x-raw\n +format: (.*)", caps)[1])
    listed = section("geometry.md", "Formats").split(", from ")[0]
    assert sorted(re.split(r",\s+|\s+and\s+", listed.strip())) == sorted(offered)
