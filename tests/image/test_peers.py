"""The elements and their reference against OpenCV, Pillow, zscale, videoscale and videoconvert."""

import shutil
import subprocess

import cv2
import numpy as np
import pytest
from PIL import Image

W, H = 160, 120


def opaque(picture):
    return np.dstack([picture[..., :3], np.full((H, W), 255, np.uint8)])


TRANSLUCENT = np.random.default_rng(1).integers(0, 256, (H, W, 4), np.uint8)
NOISE = opaque(TRANSLUCENT)
# Detail a few pixels wide, at full contrast.
PICTURE = opaque(
    cv2.normalize(cv2.GaussianBlur(TRANSLUCENT, (0, 0), 1.5), None, 0, 255, cv2.NORM_MINMAX)
)
SMOOTH = cv2.resize(NOISE[:4, :5], (W, H), interpolation=cv2.INTER_CUBIC)
CAMERA = np.array([[130.5, 0, 82.25], [0, 128.75, 57.5], [0, 0, 1]])
DISTORTION = np.array([-0.28, 0.11, 0.002, -0.003, -0.02, 0.05, -0.01, 0.004])
SIZES = [(80, 60), (107, 80), (37, 29), (251, 173), (160, 41)]


@pytest.fixture(scope="module")
def run(build):
    """run(elements, frame) gives the pipeline's bytes, and then for ours the reference's."""

    def run(elements, frame, caps=f"format=RGBA,width={W},height={H}"):
        command = [build / "tests/tool-image-judge", caps, elements]
        result = subprocess.run(command, input=frame.tobytes(), stdout=subprocess.PIPE, check=True)
        return np.frombuffer(result.stdout, np.uint8).reshape(1 + ("ours" in elements), -1)

    return run


def errors(results, expected):
    return np.abs(results.astype(int) - expected.reshape(-1))


def resize(element, method, size):
    return f"{element} method={method} ! video/x-raw,width={size[0]},height={size[1]}"


def array(values):
    return '"<' + ",".join(repr(float(v)) for v in np.ravel(values)) + '>"'


@pytest.mark.parametrize(
    "method,flag",
    [
        ("nearest-neighbour", cv2.INTER_NEAREST_EXACT),
        ("bilinear", cv2.INTER_LINEAR),
        ("bicubic", cv2.INTER_CUBIC),
        ("area", cv2.INTER_AREA),
    ],
)
def test_resize_is_opencvs(run, method, flag):
    # OpenCV's nearest neighbour is in fixed point, which misses ties at other ratios.
    for size in [(80, 60), (320, 40)] if method == "nearest-neighbour" else SIZES:
        results = run(resize("gpuresize name=ours", method, size), NOISE)
        assert errors(results, cv2.resize(NOISE, size, interpolation=flag)).max() <= 1


def test_bilinear2_is_pillows(run):
    for size in SIZES:
        expected = Image.frombytes("CMYK", (W, H), NOISE.tobytes()).resize(size, Image.BILINEAR)
        results = run(resize("gpuresize name=ours", "bilinear2", size), NOISE)
        assert errors(results, np.asarray(expected)).max() <= 1


def shown(picture):
    """Colour times alpha, which is what counts on a screen, and alpha."""
    pixels = np.reshape(picture, (-1, 4)).astype(float)
    return np.hstack([pixels[:, :3] * pixels[:, 3:] / 255, pixels[:, 3:]])


def cut_out():
    """A disc with a soft edge, and noise under the transparency around it."""
    y, x = np.mgrid[:H, :W]
    alpha = np.clip(60 * (45 - np.hypot(x - 80, y - 60)), 0, 255).astype(np.uint8)
    return np.dstack([NOISE[..., :3], alpha])


@pytest.mark.parametrize("picture", [TRANSLUCENT, cut_out()], ids=["noise", "cut-out"])
def test_transparency_is_pillows(run, picture):
    """Pillow keeps its products in 8 bits, which costs it a level or two."""
    image = Image.fromarray(picture)
    for size in SIZES:
        expected = shown(image.resize(size, Image.BILINEAR))
        for result in run(resize("gpuresize name=ours", "bilinear2", size), picture):
            assert np.abs(shown(result) - expected).max() <= 3

    matrix = np.array([[0.7, 0.21, 11.3], [-0.16, 0.6, 27.1]])
    from_corners = matrix.copy()
    from_corners[:, 2] += 0.5 - matrix[:, :2].sum(axis=1) / 2
    expected = shown(image.transform((W, H), Image.AFFINE, from_corners.ravel(), Image.BILINEAR))
    for result in run(f"gpuwarp name=ours matrix={array(matrix)}", picture):
        assert np.abs(shown(result) - expected).max() <= 3

    flat = Image.alpha_composite(Image.new("RGBA", (W, H), (16, 32, 48, 255)), image)
    results = run("gpuresize name=ours border-color=0xFF102030 ! video/x-raw,format=RGB", picture)
    assert errors(results, np.asarray(flat.convert("RGB"))).max() <= 1


@pytest.mark.parametrize(
    "method", ["4-tap", "lanczos", "sinc", "hermite", "spline", "catrom", "mitchell"]
)
def test_filters_are_videoscales(run, method):
    for size in SIZES:
        expected = run(resize("videoscale", method, size), PICTURE)
        assert (
            errors(run(resize("gpuresize name=ours", method, size), PICTURE), expected).mean() <= 2
        )


@pytest.mark.parametrize(
    "edges,mode",
    [
        ("ignore", cv2.BORDER_CONSTANT),
        ("clamp", cv2.BORDER_REPLICATE),
        ("wrap", cv2.BORDER_WRAP),
        ("mirror", cv2.BORDER_REFLECT_101),
    ],
)
def test_warp_is_opencvs(run, edges, mode):
    matrix = np.array([[0.7, 0.21, 11.3], [-0.16, 0.8, 27.1], [4e-4, -7e-4, 1]])
    for method, flag in enumerate([cv2.INTER_NEAREST, cv2.INTER_LINEAR, cv2.INTER_CUBIC]):
        name = ["nearest-neighbour", "bilinear", "bicubic"][method]
        results = run(
            f"gpuwarp name=ours method={name} off-edge-pixels={edges} border-color=0xFF102030 "
            f"matrix-direction=input-to-output matrix={array(matrix)}",
            NOISE,
        )
        expected = cv2.warpPerspective(
            NOISE, matrix, (W, H), flags=flag, borderMode=mode, borderValue=(16, 32, 48, 255)
        )
        assert (errors(results, expected) > 1).mean() <= (0 if method else 0.001)


def test_motion_and_corners_are_opencvs(run):
    corners = np.float32([[20, 9], [150, 17], [139, 111], [4, 95]])
    frame = np.float32([[0, 0], [W - 1, 0], [W - 1, H - 1], [0, H - 1]])
    shear = np.array([[1, 0.1, -3], [0, 1, 2], [0, 0, 1]])
    motion = np.vstack([cv2.getRotationMatrix2D(((W - 1) / 2, (H - 1) / 2), 25, 1.2), [0, 0, 1]])
    motion[:2, 2] += (7, -4)
    matrix = motion @ np.linalg.inv(shear) @ cv2.getPerspectiveTransform(corners, frame)
    results = run(
        f"gpuwarp name=ours corners={array(corners)} matrix={array(shear[:2])} rotation=25 "
        "zoom=1.2 translation-x=7 translation-y=-4",
        NOISE,
    )
    assert errors(results, opaque(cv2.warpPerspective(NOISE, matrix, (W, H)))).max() <= 1


def write_calibration(path, **keys):
    storage = cv2.FileStorage(str(path), cv2.FILE_STORAGE_WRITE)
    storage.write("calibration_time", 'Mon 1: "x" // y')
    storage.writeComment("flags: +fix_aspect_ratio")
    for key, value in keys.items():
        storage.write(key, value)
    storage.release()
    return f'gpuwarp name=ours calibration-file="{path}"'


def remap(maps):
    return opaque(cv2.remap(NOISE, *maps, cv2.INTER_LINEAR))


@pytest.mark.parametrize("count,suffix", [(4, "xml"), (5, "yml"), (8, "json"), (14, "xml")])
def test_undistort_is_opencvs(run, tmp_path, count, suffix):
    k = np.pad(DISTORTION, (0, 6))[:count]
    elements = write_calibration(
        tmp_path / f"lens.{suffix}", camera_matrix=CAMERA, distortion_coefficients=k
    ) + (" lens-model=pinhole" if count == 4 else "")
    maps = cv2.initUndistortRectifyMap(CAMERA, k, None, CAMERA, (W, H), cv2.CV_32FC1)
    assert errors(run(elements, NOISE), remap(maps)).max() <= 1
    # undistort() itself rounds its coordinates to 1/32 of a pixel.
    assert errors(run(elements, PICTURE), opaque(cv2.undistort(PICTURE, CAMERA, k))).max() <= 2


def test_fisheye_is_opencvs_at_another_size(run, tmp_path):
    k = np.array([[0.08], [-0.03], [0.01], [-0.002]])
    doubled = np.array([[2, 0, 0.5], [0, 2, 0.5], [0, 0, 1]]) @ CAMERA
    elements = write_calibration(
        tmp_path / "lens.yml",
        image_width=2 * W,
        image_height=2 * H,
        K=doubled,
        D=k,
        fisheye_model=1,
    )
    focal = W / 2 / np.tan(np.radians(140 / 2))
    wide = np.array([[focal, 0, 79.5], [0, focal * CAMERA[1, 1] / CAMERA[0, 0], 59.5], [0, 0, 1]])
    for fov, projection in [(0, CAMERA), (140, wide)]:
        maps = cv2.fisheye.initUndistortRectifyMap(
            CAMERA, k, np.eye(3), projection, (W, H), cv2.CV_32FC1
        )
        assert errors(run(f"{elements} output-fov={fov}", NOISE), remap(maps)).max() <= 1


def test_rectification_is_opencvs(run, tmp_path):
    rotation = cv2.Rodrigues(np.array([0.02, -0.05, 0.03]))[0]
    projection = np.array([[110, 0, 77, -9], [0, 110, 61, 0], [0, 0, 1, 0]], float)
    elements = write_calibration(
        tmp_path / "left.yml",
        camera_matrix=CAMERA,
        distortion_coefficients=DISTORTION[None, :5],
        rectification_matrix=rotation,
        projection_matrix=projection,
    )
    maps = cv2.initUndistortRectifyMap(
        CAMERA, DISTORTION[:5], rotation, projection, (W, H), cv2.CV_32FC1
    )
    assert errors(run(elements, NOISE), remap(maps)).max() <= 1


@pytest.mark.parametrize(
    "source,target",
    [
        ("RGBA", "NV12,colorimetry=bt709,chroma-site=mpeg2"),
        ("BGR", "YUY2,colorimetry=bt601"),
        ("ARGB", "A420,colorimetry=(string)1:4:0:0"),
        ("xBGR", "GRAY8"),
        ("NV21,colorimetry=bt709,chroma-site=mpeg2", "BGRA"),
        ("YV12,colorimetry=(string)1:4:0:0,chroma-site=jpeg", "RGB"),
        ("UYVY,colorimetry=(string)2:6:5:1", "ABGR"),
        ("P010_10LE,colorimetry=bt709", "RGB"),
        ("I420_10LE,colorimetry=bt601", "Y444,colorimetry=bt709"),
        ("AYUV,colorimetry=smpte240m", "NV16,colorimetry=(string)1:2:0:0"),
        ("Y42B,colorimetry=bt709", "YVYU,colorimetry=bt709"),
        ("GRAY16_LE", "RGBA"),
    ],
)
def test_conversion_is_videoconverts(run, source, target):
    convert = "videoconvert dither=none ! video/x-raw,format="
    frame = run(convert + source, SMOOTH)
    caps = f"width={W},height={H},format={source}"
    results = run(f"gpuresize name=ours ! video/x-raw,format={target}", frame, caps)
    difference = errors(results, run(convert + target, frame, caps))
    # videoconvert has 8-bit coefficients, and repeats chroma samples on its fast paths.
    assert difference.mean() <= 2


# For each: the colorimetry of full-range RGB, and zscale's names for its transfer and primaries.
LIGHTS = {
    "sdr": ("1:1:5:1", "bt709", "bt709"),
    "srgb": ("sRGB", "iec61966-2-1", "bt709"),
    "p3": ("1:1:7:11", "iec61966-2-1", "smpte432"),
    "wide": ("1:1:5:7", "bt709", "bt2020"),
    "pq": ("1:1:14:7", "smpte2084", "bt2020"),
    "hlg": ("1:1:15:7", "arib-std-b67", "bt2020"),
    "linear": ("1:1:1:1", "linear", "bt709"),
    "log": ("1:1:9:1", "log100", "bt709"),
    "deeplog": ("1:1:10:1", "log316", "bt709"),
}


def zscale(picture, source, target):
    """In floats, with SDR's white at 203 cd/m2 and HLG's display as BT.2100 has it."""
    (_, tin, pin), (_, t, p) = LIGHTS[source], LIGHTS[target]
    raw = ["-f", "rawvideo", "-pix_fmt", "gbrpf32le"]
    conversion = f"zscale=tin={tin}:pin={pin}:min=gbr:rin=pc:t={t}:p={p}:m=gbr:npl=203:agamma=0"
    planes = (picture.transpose(2, 0, 1)[[1, 2, 0]] / 255).astype("<f4")
    command = ["ffmpeg", "-v", "error", *raw, "-s", f"{W}x{H}", "-i", "-", "-vf", conversion]
    result = subprocess.check_output([*command, *raw, "-"], input=planes.tobytes())
    planes = np.frombuffer(result, "<f4").reshape(3, H, W)
    return 255 * planes[[2, 0, 1]].transpose(1, 2, 0).clip(0, 1)


@pytest.fixture
def convert(run, missing):
    """convert(colours, source, elements) gives the input frame and our results."""
    if not shutil.which("ffmpeg"):
        missing("ffmpeg", "ffmpeg is not installed")

    def convert(colours, source, elements):
        is_hdr = source in ("pq", "hlg")
        frame = np.rint(zscale(colours, "sdr", source) if is_hdr else colours).astype(np.uint8)
        caps = f"format=RGB,width={W},height={H},colorimetry=(string){LIGHTS[source][0]}"
        return frame, run(elements, frame, caps)

    return convert


@pytest.mark.parametrize(
    "pair",
    ["pq-sdr", "hlg-sdr", "wide-sdr", "sdr-wide", "p3-srgb", "srgb-p3"]
    + ["linear-srgb", "srgb-linear", "log-srgb", "srgb-deeplog"],
)
def test_sdr_is_zscales(convert, pair):
    source, target = pair.split("-")
    # zscale has no tone mapping, so HDR is compared below the knee.
    colours = NOISE[..., :3] * (0.8 if source in ("pq", "hlg") else 1)
    caps = f"video/x-raw,format=RGB,colorimetry=(string){LIGHTS[target][0]}"
    frame, results = convert(colours, source, f"gpuresize name=ours ! {caps}")
    assert errors(results, np.rint(zscale(frame, source, target))).max() <= 1


def test_adobe_rgb(run):
    """By the matrices and curves of Adobe RGB (1998) and of IEC 61966-2-1."""
    to_xyz = [[0.57667, 0.18556, 0.18823], [0.29734, 0.62736, 0.07529], [0.02703, 0.07069, 0.99134]]
    to_srgb = [[3.2406, -1.5372, -0.4986], [-0.9689, 1.8758, 0.0415], [0.0557, -0.2040, 1.0570]]
    light = ((NOISE[..., :3] / 255) ** (563 / 256) @ (np.array(to_srgb) @ to_xyz).T).clip(0, 1)
    expected = np.where(light > 0.0031308, 1.055 * light ** (1 / 2.4) - 0.055, 12.92 * light)
    caps = f"format=RGB,width={W},height={H},colorimetry=(string)1:1:12:8"
    results = run("gpuresize name=ours ! video/x-raw,colorimetry=sRGB", NOISE[..., :3], caps)
    assert errors(results, np.rint(255 * expected)).max() <= 1


@pytest.mark.parametrize("pair", ["sdr-pq", "sdr-hlg", "pq-hlg", "hlg-pq"])
def test_hdr_is_zscales(convert, pair):
    source, target = pair.split("-")
    blocks = NOISE[: H // 4, : W // 4, :3].repeat(4, axis=0).repeat(4, axis=1)
    caps = f"video/x-raw,format=I420_10LE,colorimetry=bt2100-{target}"
    frame, results = convert(blocks, source, f"gpuresize ! {caps}")
    rgb = zscale(frame, source, target) / 255
    luma = rgb @ [0.2627, 0.6780, 0.0593]
    chroma = np.array([(rgb[..., 2] - luma) / 1.8814, (rgb[..., 0] - luma) / 1.4746])
    codes = results[0].view("<u2")
    assert np.abs(codes[: W * H].reshape(H, W) - (64 + 876 * luma)).max() <= 1
    middles = codes[W * H :].reshape(2, H // 2, W // 2)[:, 1::2, 1::2]
    assert np.abs(middles - (512 + 896 * chroma[:, ::4, ::4])).max() <= 1
