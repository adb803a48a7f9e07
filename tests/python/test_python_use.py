"""What the package takes, what it refuses, and how it lives in a Python process."""

import gc
import http.server
import io
import pickle
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import environment
import numpy as np
import package
import pytest
from package import COLOURS, QUADRANTS, RED, TOYS, scene
from PIL import Image, ImageOps

gpuseg = package.load()


@pytest.fixture(scope="module")
def segment():
    return gpuseg.Segmenter(RED, backend="cpu")


def test_the_matte_is_where_the_picture_is_red(backend):
    picture = scene()
    is_red = picture[..., 0] > 200
    assert np.mean((gpuseg.Segmenter(RED, backend=backend)(picture).matte > 127) != is_red) < 0.002


def test_any_strides_give_the_same_on_the_cpu(segment):
    picture = scene(width=201)
    wanted = segment(picture)
    views = [
        np.asfortranarray(picture),
        picture[::-1, ::-1].copy()[::-1, ::-1],
        picture[..., ::-1].copy()[..., ::-1],
        picture.transpose(2, 0, 1).copy().transpose(1, 2, 0),
        np.pad(picture.repeat(2, 1), [(3, 3), (0, 0), (0, 1)])[3:-3, ::2, :3],
        np.frombuffer(picture.tobytes(), np.uint8).reshape(picture.shape),
    ]
    for view in views:
        result = segment(view)
        np.testing.assert_array_equal(result.matte, wanted.matte)
        np.testing.assert_array_equal(result.render("blur"), wanted.render("blur"))
    assert segment(np.broadcast_to(np.uint8([255, 0, 0]), (1, 7, 3))).matte.tolist() == [[255] * 7]


def test_pillow_images_and_files_give_the_same_on_the_cpu(segment, tmp_path):
    image = Image.fromarray(scene())
    wanted = segment(scene()).matte > 127
    image.save(path := tmp_path / "pïcture.png")
    for picture in image, path, str(path), *map(image.convert, ["RGBA", "CMYK", "P", "YCbCr"]):
        assert np.mean((segment(picture).matte > 127) != wanted) < 0.02

    grey = scene()[..., 0]
    for picture in grey, Image.fromarray(grey), Image.fromarray(grey.astype(np.uint16) * 257):
        assert np.mean((segment(picture).matte > 127) != wanted) < 0.002
        assert segment(picture).render("blur").shape == (*grey.shape, 3)
    assert segment(Image.new("La", (4, 4), (51, 51))).render("none")[0, 0].tolist() == [255] * 3 + [
        51
    ]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_the_model_sees_a_turned_photo_upright_on_the_cpu(tmp_path, orientation):
    """The toy's boxes are fixed, and not symmetrical."""
    segment = gpuseg.Segmenter(QUADRANTS, backend="cpu")
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.new("RGB", (128, 64), "red").save(tmp_path / "a.png", exif=exif)
    with Image.open(tmp_path / "a.png") as stored:
        upright = segment(np.asarray(ImageOps.exif_transpose(stored)))
        masks = [Image.fromarray(found.mask) for found in segment(stored).objects]
    np.testing.assert_array_equal(segment(tmp_path / "a.png").matte, upright.matte)
    assert len(masks) == len(upright.objects) > 1
    for mask, wanted in zip(masks, upright.objects, strict=True):
        mask.info["exif"] = exif.tobytes()
        assert np.mean(np.asarray(ImageOps.exif_transpose(mask)) != wanted.mask) < 0.002


def test_results_outlive_their_segmenter_and_their_array(backend):
    segment = gpuseg.Segmenter(COLOURS, backend=backend)
    sizes = [(200, 132), (90, 300), (200, 132)]
    wanted = [segment(scene(i, *size)).render("blur").copy() for i, size in enumerate(sizes)]
    results = []
    for i, size in enumerate(sizes):
        results.append(segment(picture := scene(i, *size)))
        picture[:] = 0
    del segment
    gc.collect()
    drawn = [result.render("blur") for result in results]
    results.clear()
    for own, right in zip(drawn, wanted, strict=True):
        np.testing.assert_array_equal(own, right)


def test_a_mask_has_nothing_of_an_earlier_one_and_spoils_none_that_is_kept(backend):
    segment = gpuseg.Segmenter(QUADRANTS, backend=backend)
    kept, places = [], []
    for step, size in enumerate([(200, 132)] * 4 + [(132, 200)]):
        result = segment(scene(step, *size))
        for found in result.objects:
            assert found.mask.shape == size[::-1] and found.mask.flags.c_contiguous
            assert found.mask.sum() == found.area
            places.append(found.mask.ctypes.data)
        first, second = (found.mask for found in result.objects[:2])
        kept.append((first[1:], first[1:].copy()))
        second[:] = True
        del result, found, first, second
    assert len(set(places)) < len(places)
    assert all(np.array_equal(view, wanted) for view, wanted in kept)


def test_objects_outlive_their_segmenter_and_can_be_pickled_on_the_cpu(segment):
    objects = gpuseg.Segmenter(RED, backend="cpu")(scene()).objects
    (copy,), (wanted,) = pickle.loads(pickle.dumps(objects)), segment(scene()).objects
    assert (repr(copy), copy.area) == (repr(wanted), wanted.area)
    np.testing.assert_array_equal(copy.mask, wanted.mask)


def test_a_calls_properties_last_for_that_call_on_the_cpu():
    segment = gpuseg.Segmenter(QUADRANTS, backend="cpu")

    def names(picture=None, **properties):
        result = segment(scene() if picture is None else picture, **properties)
        return sorted(found.name for found in result.objects)

    assert names(classes=["green"]) == names(classes=1) == ["green"]
    for _ in range(2):
        with pytest.raises(ValueError, match="no class 'mauve'"):
            names(classes="mauve")
    assert names() == ["green", "red"]
    assert names(min_score=1) == []
    assert set(names(scene(0, 800, 528), roi=(400, 264, 400, 264))) == {"green"}
    assert names() == ["green", "red"]


def test_streams_keep_their_own_tracks_on_the_cpu():
    segment = gpuseg.Segmenter(QUADRANTS, backend="cpu")
    first, second = segment.stream(), segment.stream(classes="green")
    for step in range(3):
        assert sorted(found.id for found in first(scene(step)).objects) == [1, 2]
        assert [(found.id, found.name) for found in second(scene(step)).objects] == [(1, "green")]
        assert [found.id for found in segment(scene()).objects] == [None, None]
    first.reset()
    assert first(scene(), pts=1.5).to_dict("none").items() >= {"frame": 0, "pts": 1.5}.items()


BAD = [
    (lambda s: s(scene() / 255), TypeError, "uint8.*float64"),
    (lambda s: s(scene().transpose(2, 0, 1)), ValueError, "channels last"),
    (lambda s: s(scene()[None]), ValueError, r"not \(1, 132, 200, 3\)"),
    (lambda s: s(scene()[:0]), ValueError, "not 200x0"),
    (lambda s: s(np.broadcast_to(np.uint8(0), (9, 10**9))), ValueError, "1 to 16384"),
    (lambda s: s(None), TypeError, "NoneType"),
    (lambda s: s("absent.png"), FileNotFoundError, "absent.png"),
    (lambda s: s(__file__), ValueError, "neither a PNG"),
    (lambda s: s(scene(), roi=(999, 0, 5, 5)), ValueError, "roi lies outside"),
    (lambda s: s(scene(), mean=0), TypeError, "belongs to the model"),
    (lambda s: s(scene(), backend="cpu"), TypeError, "where the work is done"),
    (lambda s: s(scene(), background_file=scene()), TypeError, "background_file takes a path"),
    (lambda s: gpuseg.Segmenter(scene()), TypeError, "model_file takes a path"),
    (lambda s: pickle.dumps(s(scene())), TypeError, "its objects"),
    (lambda s: s(scene(), objects=1), ValueError, "use stream"),
    (lambda s: s(scene()).render("blurr"), ValueError, "one of overlay, blur"),
    (lambda s: s(scene()).render(invert=True), TypeError, "give it to the segmenter"),
    (lambda s: s(scene()).to_dict("png"), ValueError, "rle, polygons"),
    (lambda s: gpuseg.Segmenter("absent.onnx"), FileNotFoundError, "absent.onnx"),
    (lambda s: gpuseg.Segmenter(TOYS / "toy-unknown.onnx"), ValueError, "Frobnicate"),
    (lambda s: gpuseg.Segmenter(RED, min_scor=1), TypeError, "did you mean 'min_score'"),
    (lambda s: gpuseg.Segmenter(RED, threshold=2), ValueError, "from 0 to 1"),
    (lambda s: gpuseg.Segmenter(RED, threshold=np.nan), ValueError, "finite"),
    (lambda s: gpuseg.Segmenter(RED, invert="false"), TypeError, "True or False"),
    (lambda s: gpuseg.Segmenter(RED, classes=[]), ValueError, "empty list"),
    (lambda s: gpuseg.Segmenter(RED, background_file="no.png"), FileNotFoundError, "no.png"),
    (lambda s: gpuseg.Segmenter(RED, backend="metal"), ValueError, "auto, cuda"),
    (lambda s: gpuseg.Segmenter(RED, backend="cpu", device_id=9), RuntimeError, "device"),
    (lambda s: gpuseg.resize(scene(), (0, 5)), ValueError, "size"),
    (lambda s: gpuseg.resize(scene(), (5, 5), crop=(0, 0, 999, 1)), ValueError, "outside"),
    (lambda s: gpuseg.warp(scene(), matrix=[1, 2]), ValueError, "matrix"),
    (lambda s: gpuseg.warp(scene(), zoom=1e6, expand=True), ValueError, "limit"),
    (lambda s: gpuseg.fetch("nothing"), ValueError, "there are selfie"),
]


@pytest.mark.parametrize("act, kind, words", BAD, ids=[words for *_, words in BAD])
def test_bad_input_raises_with_its_cause(segment, act, kind, words):
    with pytest.raises(kind, match=words):
        act(segment)
    assert segment(scene()).objects


def test_an_output_that_is_no_number_is_warned_of(backend):
    with pytest.warns(RuntimeWarning, match="not a finite number"):
        gpuseg.Segmenter(TOYS / "toy-nan.onnx", backend=backend)(scene())


def test_a_notebook_gets_a_picture_on_the_cpu(segment):
    result = segment(scene())
    np.testing.assert_array_equal(Image.open(io.BytesIO(result._repr_png_())), result.render())
    assert Image.open(io.BytesIO(segment(scene(0, 2560, 100))._repr_png_())).size == (1280, 50)


def test_a_segmenter_can_be_sent_to_another_process_on_the_cpu():
    copy = pickle.loads(pickle.dumps(gpuseg.Segmenter(QUADRANTS, backend="cpu", classes="red")))
    assert [found.name for found in copy(scene()).objects] == ["red"]


def test_threads_may_share_a_segmenter(backend):
    segment = gpuseg.Segmenter(COLOURS, backend=backend)
    wanted = [segment(scene(i)).matte for i in range(8)]
    with ThreadPoolExecutor(4) as pool:
        mattes = list(pool.map(lambda i: segment(scene(i % 8)).matte, range(64)))
    assert all(np.array_equal(matte, wanted[i % 8]) for i, matte in enumerate(mattes))


GIL = """
import sys, threading, gpuseg, numpy as np
segment, picture = gpuseg.Segmenter(sys.argv[1], backend="cpu"), np.zeros((900, 900, 3), np.uint8)
segment(picture)
# From here on, a thread runs only when the other gives way.
sys.setswitchinterval(1000)
gate, has_run = threading.Lock(), []
gate.acquire()
threading.Thread(target=lambda: has_run.append(gate.acquire())).start()
gate.release()
for _ in range(10_000):
    if has_run or not segment(picture):
        break
print(has_run)
"""


def test_other_threads_run_meanwhile_on_the_cpu():
    assert package.run(GIL, RED) == "[True]\n"


FLAT = """
import sys, gpuseg, numpy as np
def resident():
    return int(open("/proc/self/statm").read().split()[1]) * 4096
stream, count = gpuseg.Segmenter(sys.argv[1], backend=sys.argv[2]).stream(), int(sys.argv[3])
picture = np.full((48, 64, 3), (255, 0, 0), np.uint8)
for i in range(count):
    result = stream(picture)
    assert result.matte.any() and result.objects[0].mask.any() and result.to_dict()["frame"] == i
    if i == count // 2:
        warm = resident()
print(resident() - warm)
"""


def test_memory_stays_flat(backend):
    count = 200 if environment.compiles_slowly(backend) else 2000
    assert int(package.run(FLAT, QUADRANTS, backend, count)) < 1 << 20


FORK = """
import multiprocessing, sys, gpuseg, numpy as np
picture = np.full((400, 400, 3), (255, 0, 0), np.uint8)
def fresh():
    return int(gpuseg.Segmenter(sys.argv[1], backend=sys.argv[2])(picture).matte.min())
def child(*acts):
    for act in acts:
        try:
            print(act())
        except RuntimeError as error:
            print("spawn" in str(error))
    globals().pop("segment", None)
def fork(*acts):
    process = multiprocessing.get_context("fork").Process(target=child, args=acts)
    process.start()
    process.join()
    assert process.exitcode == 0
fork(fresh)
segment = gpuseg.Segmenter(sys.argv[1], backend=sys.argv[2])
result = segment(picture)
fork(lambda: segment(picture), lambda: result.labels, fresh, lambda: gpuseg.warp(picture))
print(result.matte.min())
"""


def test_a_child_works_if_forked_before_any_use_and_else_gets_an_error(backend):
    assert package.run(FORK, RED, backend).split() == ["255", *["True"] * 4, "255"]


INTERRUPT = """
import os, signal, sys, threading, time, gpuseg, numpy as np
def interrupt_the_build():
    def names():
        for task in os.listdir("/proc/self/task"):
            try:
                yield open(f"/proc/self/task/{task}/comm").read()
            except OSError:
                pass
    while "gpuseg-build\\n" not in names():
        time.sleep(0.001)
    os.kill(os.getpid(), signal.SIGINT)
signal.signal(signal.SIGINT, signal.default_int_handler)
segment = gpuseg.Segmenter(sys.argv[1], backend="cpu")
threading.Thread(target=interrupt_the_build, daemon=True).start()
try:
    for side in range(64, 9000):
        segment(np.zeros((side, side, 3), np.uint8))
except KeyboardInterrupt:
    print(segment(sys.argv[2]).objects[0].name)
"""


def test_ctrl_c_ends_a_build_and_the_segmenter_goes_on_on_the_cpu(corpus):
    model, photo = "objects/models/yolo11n-seg-fp16.onnx", "objects/coco/000000252219.jpg"
    assert package.run(INTERRUPT, corpus / model, corpus / photo) == "person\n"


BESIDE_GI = """
import sys, numpy as np
def ours():
    import gpuseg
    segment = gpuseg.Segmenter(sys.argv[1], fit="letterbox")
    assert segment(np.full((9, 9), 255, np.uint8)).matte.all()
def theirs():
    import gi
    gi.require_version("Gst", "1.0")
    from gi.repository import Gst
    Gst.init(None)
    assert Gst.parse_launch("gpusegment render=blur").get_property("render").value_nick == "blur"
for name in sys.argv[2:]:
    globals()[name]()
"""


@pytest.mark.parametrize("order", ["ours theirs ours", "theirs ours theirs"])
def test_it_shares_a_process_with_the_plugin_on_the_cpu(gi_python, order):
    variables = {"G_DEBUG": "fatal-warnings", "GPUSEG_BACKEND": "cpu"}
    package.run(BESIDE_GI, RED, *order.split(), python=gi_python, **variables)


FETCH = """
import sys, gpuseg
for source in sys.argv[1:]:
    try:
        gpuseg.Segmenter("selfie", backend="cpu")
    except FileNotFoundError as error:
        assert 'gpuseg.fetch("selfie")' in str(error)
    else:
        sys.exit("it is installed too soon")
    try:
        path = gpuseg.fetch("selfie", source)
    except (OSError, ValueError) as error:
        print(type(error).__name__)
print(path, gpuseg.fetch() == path, gpuseg.Segmenter(backend="cpu").backend)
"""


def test_fetch_installs_only_the_right_file_on_the_cpu(corpus, tmp_path):
    model = (corpus / "models/selfie-tflite/model.tflite").read_bytes()
    (tmp_path / "cut").write_bytes(model[:-1])
    members = [member for _, member in gpuseg._native.known_models()[0][3] if member]
    with zipfile.ZipFile(tmp_path / "wheel", "w") as archive:
        archive.writestr(members[0], model)
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        urls = [f"http://127.0.0.1:{server.server_port}/{name}" for name in ("absent", "wheel")]
        folders = {"XDG_DATA_HOME": str(tmp_path), "XDG_DATA_DIRS": str(tmp_path)}
        said = package.run(FETCH, tmp_path / "cut", *urls, no_proxy="*", **folders)
        server.shutdown()
    path = tmp_path / "gpuseg/models/selfie.tflite"
    assert said.split() == ["ValueError", "HTTPError", str(path), "True", "cpu"]
    assert path.read_bytes() == model
