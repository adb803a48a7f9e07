"""Picture files, as gpuseg run's input and as background-file. Pillow and the formulas judge."""

import io
import os
import struct
import subprocess
import zlib

import numpy as np
import pictures
import pytest
from pictures import ADOBE_RGB, BT2020, DISPLAY_P3, SRGB, chunk, decode_srgb, png, shown
from PIL import Image, ImageOps
from running import attempt, command, run

pytestmark = pytest.mark.usefixtures("in_scratch_folder")

ORIENTATION = 0x0112
# Patches of 16 by 16, so that JPEG keeps them.
LEVELS = np.random.default_rng(1).integers(0, 256, (3, 5, 4), np.uint8).repeat(16, 0).repeat(16, 1)
RGB, GREY = LEVELS[..., :3], LEVELS[..., :1]
DEEP = np.random.default_rng(2).integers(0, 65536, (48, 80, 3), np.uint16)
RAMP = np.arange(256, dtype=np.uint8).reshape(16, 16, 1)


def saved(picture, kind, **options):
    file = io.BytesIO()
    picture.save(file, kind, **options)
    return file.getvalue()


def write(data):
    with open("picture", "wb") as file:
        file.write(data)
    return "picture"


def as_input(data):
    notes = run(write(data), "out.png", "render=none")
    is_deep = data.startswith(b"\x89PNG") and data[24] == 16
    assert notes == ["The picture becomes 8-bit."] * is_deep
    return np.asarray(Image.open("out.png")).astype(int)


def check(data, expected, tolerance):
    result = as_input(data)
    assert result.shape == expected.shape
    assert np.abs(result - expected).max() <= tolerance


def exif(orientation):
    data = Image.Exif()
    data[ORIENTATION] = orientation
    return data


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_turned_as_pillow_turns(kind, orientation):
    data = saved(Image.fromarray(RGB[:47, :77]), kind, exif=exif(orientation))
    check(data, np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(data)))), kind == "JPEG")


TIFF = exif(6).tobytes()
XMP = b'<rdf:Description xmlns:tiff="http://ns.adobe.com/tiff/1.0/" tiff:Orientation="6"/>'
RAW_PROFILE = b"\nexif\n%8d\n%s\n" % (len(TIFF), TIFF.hex("\n", -18).encode())
TURNED = {
    "exif-last": png(RGB, after=chunk(b"eXIf", TIFF[6:])),
    "imagemagick": png(
        RGB, chunk(b"zTXt", b"Raw profile type exif\0\0" + zlib.compress(RAW_PROFILE))
    ),
    "png-xmp": png(RGB, chunk(b"iTXt", b"XML:com.adobe.xmp\0\0\0\0\0" + XMP)),
    "jpeg-xmp": saved(Image.fromarray(RGB), "JPEG", xmp=XMP, quality=100, subsampling=0),
}


@pytest.mark.parametrize("name", TURNED)
def test_other_places_of_the_turn(name):
    assert np.abs(as_input(TURNED[name]) - np.rot90(RGB, -1)).max() <= 2


P3 = pictures.rgb_profile(DISPLAY_P3)
INKS = Image.frombytes("CMYK", (80, 48), LEVELS.tobytes())
BY_PILLOW = {
    "p3-jpeg": (Image.fromarray(RGB), "JPEG", {"icc_profile": P3}),
    "p3-png": (Image.fromarray(RGB), "PNG", {"icc_profile": P3}),
    "p3-palette": (Image.fromarray(RGB).quantize(15), "PNG", {"icc_profile": P3}),
    "progressive": (Image.fromarray(RGB), "JPEG", {"progressive": True}),
    "rgb-jpeg": (Image.fromarray(RGB), "JPEG", {"keep_rgb": True}),
    "two-pictures": (Image.fromarray(RGB), "MPO", {"save_all": True, "append_images": [INKS]}),
    "cmyk": (INKS, "JPEG", {}),
    "cmyk-profile": (INKS, "JPEG", {"icc_profile": pictures.ink_profile()}),
    "grey-jpeg": (Image.fromarray(GREY[..., 0]), "JPEG", {}),
    "grey-profile": (
        Image.fromarray(RAMP[..., 0]),
        "PNG",
        {"icc_profile": pictures.grey_profile(1.4)},
    ),
    "p3-webp": (Image.fromarray(RGB), "WEBP", {"icc_profile": P3}),
    "lossless-webp": (Image.fromarray(RGB), "WEBP", {"lossless": True}),
    "p3-tiff": (Image.fromarray(RGB), "TIFF", {"icc_profile": P3, "compression": "tiff_lzw"}),
    "big-tiff": (Image.fromarray(GREY[..., 0]), "TIFF", {"big_tiff": True}),
    "jpeg-tiff": (Image.fromarray(RGB).convert("YCbCr"), "TIFF", {"compression": "jpeg"}),
    "palette-tiff": (Image.fromarray(RGB).quantize(15), "TIFF", {}),
    "cmyk-tiff": (INKS, "TIFF", {"icc_profile": pictures.ink_profile()}),
    "fax": (Image.fromarray(GREY[..., 0] > 128), "TIFF", {"compression": "group4"}),
    "one-bit": (Image.fromarray(GREY[..., 0] > 128), "PNG", {}),
}


@pytest.mark.parametrize("name", BY_PILLOW)
def test_colours_are_as_pillow_shows(name):
    picture, kind, options = BY_PILLOW[name]
    data = saved(picture, kind, **options)
    expected = pictures.as_pillow_shows(io.BytesIO(data))
    check(data, expected, 3 if "icc_profile" in options else 1)
    if "icc_profile" in options:
        assert np.abs(expected - np.asarray(picture.convert("RGB"))).max() > 15


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_a_background_is_read_the_same_way(backend, kind):
    data = saved(Image.fromarray(RGB), kind, icc_profile=P3, exif=exif(7))
    Image.new("RGB", (48, 80), "blue").save("blue.png")
    properties = ["render=replace", f"background-file={write(data)}", f"backend={backend}"]
    run("blue.png", "out.png", *properties)
    unturned = pictures.as_pillow_shows(
        io.BytesIO(saved(Image.fromarray(RGB), kind, icc_profile=P3))
    )
    expected = np.rot90(unturned, 2).swapaxes(0, 1)
    assert np.abs(np.asarray(Image.open("out.png")) - expected).max() <= 3


def test_photos_with_real_profiles(corpus):
    for name in ("000000062554.jpg", "000000030213.jpg", "000000214753.jpg"):
        photo = corpus / "objects/coco" / name
        assert np.abs(as_input(photo.read_bytes()) - pictures.as_pillow_shows(photo)).max() <= 3


def gamma(exponent):
    return chunk(b"gAMA", struct.pack(">I", round(100000 / exponent)))


def chromaticities(gamut):
    return chunk(b"cHRM", struct.pack(">8I", *(round(100000 * x) for x in gamut)))


def code_points(primaries, transfer, full_range=1):
    return chunk(b"cICP", bytes([primaries, transfer, 0, full_range]))


def embedded(profile):
    return chunk(b"iCCP", b"name\0\0" + zlib.compress(profile))


def adobe_rgb_of_a_camera():
    data = Image.Exif()
    data[0x8769] = {0xA001: 0xFFFF, 0xA005: {1: "R03"}}
    return chunk(b"eXIf", data.tobytes()[6:])


BY_FORMULA = {
    "plain": (png(RGB), RGB, 0),
    "grey": (png(RAMP), RAMP.repeat(3, 2), 0),
    "deep": (png(DEEP), DEEP / 257, 0.51),
    "deep-grey": (png(DEEP[..., :1]), DEEP[..., :1].repeat(3, 2) / 257, 0.6),
    "deep-p3": (png(DEEP, embedded(P3)), shown(decode_srgb(DEEP / 65535), DISPLAY_P3), 2),
    "deep-linear": (png(DEEP // 16, gamma(1)), shown(DEEP // 16 / 65535), 1),
    "gamma": (png(RGB, gamma(1.8)), shown((RGB / 255) ** 1.8), 1),
    "grey-linear": (png(RAMP, gamma(1)), shown(RAMP.repeat(3, 2) / 255), 1),
    "gamma-of-srgb": (png(RGB, gamma(2.2) + chromaticities(SRGB)), RGB, 0),
    "primaries": (
        png(RGB, gamma(2.6) + chromaticities(ADOBE_RGB)),
        shown((RGB / 255) ** 2.6, ADOBE_RGB),
        2,
    ),
    "cicp-p3": (png(RGB, code_points(12, 13)), shown(decode_srgb(RGB / 255), DISPLAY_P3), 1),
    "cicp-linear": (png(DEEP, code_points(9, 8)), shown(DEEP / 65535, BT2020), 2),
    "cicp-first": (png(RGB, code_points(1, 13) + embedded(P3) + gamma(1)), RGB, 0),
    "cicp-narrow": (
        png(RAMP, code_points(1, 13, 0)),
        np.clip((RAMP.repeat(3, 2) - 16.0) * 255 / 219, 0, 255),
        1.6,
    ),
    "camera": (png(RGB, adobe_rgb_of_a_camera()), shown((RGB / 255) ** (563 / 256), ADOBE_RGB), 2),
    "broken-profile": (png(RGB, embedded(P3[:300])), RGB, 0),
    "no-end": (png(RGB)[:-12], RGB, 0),
}


@pytest.mark.parametrize("name", BY_FORMULA)
def test_colours_are_as_the_png_says(name):
    check(*BY_FORMULA[name])


@pytest.mark.parametrize(("transfer", "grey_card", "white"), [(16, 0.38, 0.58), (18, 0.38, 0.75)])
def test_hdr_is_tone_mapped(transfer, grey_card, white):
    """BT.2408's signals for 26 and 203 cd/m2. BT.1886 gives the first (26 / 203) ^ (1 / 2.4)."""
    signals = np.array([0, grey_card, white, 1]).reshape(1, 4, 1).repeat(3, 2)
    levels = as_input(png((signals * 65535).astype(np.uint16), code_points(9, transfer)))[0, :, 1]
    assert levels[0] == 0 and abs(levels[1] - 108) <= 3 and 225 < levels[2] < levels[3] == 255


def test_a_profile_for_other_pixels_is_passed_over():
    data = saved(Image.fromarray(GREY[..., 0]), "JPEG", icc_profile=P3, quality=100)
    check(data, GREY.repeat(3, 2), 1)


def test_jpeg_output_is_ordinary():
    data = saved(Image.fromarray(RGB), "PNG", icc_profile=P3)
    run(write(data), "out.jpg", "render=none")
    result = Image.open("out.jpg")
    assert "jfif" in result.info and "adobe" not in result.info
    assert [layer[0] for layer in result.layer] == [1, 2, 3]
    assert (
        np.abs(pictures.as_pillow_shows("out.jpg") - pictures.as_pillow_shows("picture")).max() <= 3
    )


@pytest.mark.parametrize("result", ["out.png", "out.jpg"])
def test_what_was_cut_away_stays_away(result):
    alpha = np.zeros((48, 80, 1), np.uint8)
    alpha[:, 32:] = 255
    run(write(png(np.dstack([RGB, alpha]))), result, "render=none")
    pixels = np.asarray(Image.open(result)).astype(int)
    assert pixels[:, :32].max() <= (result == "out.jpg")
    assert np.abs(pixels[:, 32:, :3] - RGB[:, 32:]).max() <= 3


def test_a_palette_keeps_its_transparency():
    picture = Image.fromarray(RGB).quantize(15)
    expected = np.array(picture.convert("RGBA"))
    expected[np.asarray(picture) == 3] = 0
    assert np.array_equal(as_input(saved(picture, "PNG", transparency=3)), expected)


def test_metadata_and_its_thumbnail_stay_behind():
    thumbnail = saved(Image.fromarray(RGB), "JPEG")
    data = saved(Image.fromarray(RGB), "JPEG", exif=exif(1).tobytes() + thumbnail) + thumbnail
    for result in ("out.png", "out.jpg"):
        run(write(data), result, "render=blur")
        with open(result, "rb") as file:
            assert thumbnail[-200:] not in file.read()
        assert not Image.open(result).getexif()


@pytest.mark.parametrize("kind", ["PNG", "WEBP", "TIFF"])
def test_an_animation_is_named(kind):
    frames = {"save_all": True, "append_images": [Image.fromarray(255 - RGB)], "lossless": True}
    (note,) = run(write(saved(Image.fromarray(RGB), kind, **frames)), "out.png", "render=none")
    assert "animation" in note
    assert np.array_equal(np.asarray(Image.open("out.png"))[..., :3], RGB)


@pytest.mark.parametrize("kind", ["WEBP", "TIFF"])
def test_transparency_is_kept(kind):
    data = saved(Image.fromarray(LEVELS), kind, lossless=True)
    check(data, LEVELS * (LEVELS[..., 3:] > 0), 0)


def tiff(samples, photometric, tile=None, is_planar=False, **tags):
    """Big-endian and uncompressed, in one strip or in tiles. `tags` are named as _338."""
    height, width, count = samples.shape
    rows, columns = (tile, tile) if tile else (height, width)
    whole = np.pad(samples, [(0, -height % rows), (0, -width % columns), (0, 0)])
    planes = np.split(whole.astype(samples.dtype.newbyteorder(">")), count if is_planar else 1, 2)
    starts = [(y, x) for y in range(0, height, rows) for x in range(0, width, columns)]
    pieces = [p[y : y + rows, x : x + columns].tobytes() for p in planes for y, x in starts]
    offsets = [8 + i * len(pieces[0]) for i in range(len(pieces))]
    fields = {256: [width], 257: [height], 258: [8 * samples.itemsize] * count, 262: [photometric]}
    fields |= {277: [count], 284: [1 + is_planar], **{int(k[1:]): [v] for k, v in tags.items()}}
    fields |= {322: [tile], 323: [tile], 324: offsets} if tile else {273: offsets}
    fields[325 if tile else 279] = [len(pieces[0])] * len(pieces)

    body, entries = b"".join(pieces), b""
    for tag, values in sorted(fields.items()):
        entries += struct.pack(
            ">HHII", tag, 4, len(values), 8 + len(body) if values[1:] else values[0]
        )
        body += struct.pack(f">{len(values)}I", *values)
    directory = struct.pack(">H", len(fields)) + entries + bytes(4)
    return b"MM\0*" + struct.pack(">I", 8 + len(body)) + body + directory


HALF = np.dstack([RGB // 2, np.full_like(GREY, 128)])
TIFFS = {
    "deep-tiles": (tiff(DEEP, 2, tile=32), DEEP / 257, 0.51),
    "planes": (tiff(RGB, 2, is_planar=True), RGB, 0),
    "tiled-planes": (tiff(DEEP, 2, tile=32, is_planar=True), DEEP / 257, 0.51),
    "white-is-zero": (tiff(GREY, 0), 255 - GREY.repeat(3, 2), 0),
    "premultiplied": (tiff(HALF, 2, _338=1), np.dstack([RGB, HALF[..., 3]]), 2),
    "further-channel": (tiff(LEVELS, 2, _338=0), RGB, 0),
}


@pytest.mark.parametrize("orientation", [3, 6])
def test_a_tiff_that_libtiff_converts_is_turned_once(orientation):
    picture = Image.fromarray(RGB).quantize(15)
    turned = np.rot90(picture.convert("RGB"), {3: 2, 6: -1}[orientation])
    check(saved(picture, "TIFF", exif=exif(orientation)), turned, 0)


@pytest.mark.parametrize("name", TIFFS)
def test_layouts_of_tiff(name):
    data, expected, tolerance = TIFFS[name]
    run(write(data), "out.png", "render=none")
    assert np.abs(np.asarray(Image.open("out.png")).astype(int) - expected).max() <= tolerance


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (tiff(RGB, 2, _254=1), "starts with a preview"),
        (tiff(RGB.astype(np.float32), 2, _339=3), "floating-point"),
        (tiff(RGB, 2, tile=16, _256=16385), "picture: it is"),
    ],
    ids=["raw", "float", "huge"],
)
def test_tiff_that_would_be_wrong_is_refused(data, cause):
    done = attempt(write(data), "out.png")
    assert done.returncode == 1 and cause in done.stderr


NOISE = Image.fromarray((DEEP >> 8).astype(np.uint8))
WHOLE = {
    "png": saved(NOISE, "PNG"),
    "jpeg": saved(NOISE, "JPEG"),
    "progressive": saved(NOISE, "JPEG", progressive=True),
    "webp": saved(NOISE, "WEBP"),
    "tiff": saved(NOISE, "TIFF"),
    "restarts": saved(NOISE, "JPEG", restart_marker_rows=1),
}


@pytest.mark.parametrize("name", WHOLE)
def test_a_cut_file_is_refused(name):
    data = WHOLE[name]
    cuts = [data[:40], data[: len(data) // 3], data[:-40]]
    if data.startswith(b"\xff"):
        last_scan = data.rindex(b"\xff\xda")
        cuts += [data[:last_scan], data[: (last_scan + len(data)) // 2] + b"\xff\xd9"]
    results = [attempt(write(cut), "out.png") for cut in cuts]
    NOISE.save("whole.png")
    results.append(attempt("whole.png", "out.png", "render=replace", "background-file=picture"))
    for done in results:
        assert done.returncode == 1
        assert "picture: it is cut short" in done.stderr
    assert not os.path.exists("out.png")


def test_a_jpeg_needs_no_end_marker():
    assert np.array_equal(as_input(WHOLE["jpeg"][:-2]), as_input(WHOLE["jpeg"]))


@pytest.mark.parametrize(
    ("head", "cause"),
    [
        (b"\0\0\0\x20ftypisom", "neither a PNG nor a JPEG"),
        (WHOLE["jpeg"], "limit of 1 GiB"),
        (WHOLE["png"][:33], "limit of 1 GiB"),
    ],
    ids=["mp4", "mjpeg", "png"],
)
def test_a_huge_file_is_refused_unread(head, cause):
    os.truncate(write(head), 4 << 30)
    NOISE.save("whole.png")
    for words in (["picture", "out.png"], ["whole.png", "out.png", "background-file=picture"]):
        with subprocess.Popen(command(*words), stderr=subprocess.PIPE, text=True) as process:
            assert cause in process.stderr.read()
            usage = os.wait4(process.pid, 0)[2]
        assert usage.ru_maxrss < 1 << 20  # KiB
    os.remove("picture")


def test_a_huge_picture_is_refused():
    done = attempt(write(png(np.zeros((1, 16385, 1), np.uint8))), "out.png")
    assert done.returncode == 1 and "over the limit of 16384x16384" in done.stderr
