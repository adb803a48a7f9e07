"""What gpuseg run draws: every render into every kind of file, from inputs as they are met."""

import itertools
import subprocess
from pathlib import Path

import checking
import clips
import numpy as np
import pytest
from clips import frames, make, probe
from PIL import Image
from running import attempt, run

pytestmark = pytest.mark.usefixtures("in_scratch_folder")

H264 = "-c:v libx264 -crf 8 -pix_fmt yuv420p"
HEVC = "-c:v libx265 -x265-params log-level=none:crf=8 -tag:v hvc1"
TONE = "-f lavfi -i sine=d=0.4:r=48000"
BT709 = "-vf scale=out_color_matrix=bt709 -colorspace bt709 -color_primaries bt709 -color_trc bt709"
INTERLACED = "-flags +ilme+ildct -top 1"
VIDEOS = {
    "plain.mp4": f"{TONE} {H264}",
    "android.mp4": f"{TONE} {H264} {BT709} -movflags +faststart",
    "iphone.mov": f"{TONE} {HEVC} -pix_fmt yuv420p {BT709}",
    "screen.mp4": "-c:v libx264 -crf 8 -pix_fmt yuv444p -vf setpts=N*N -vsync vfr",
    "fragments.mp4": f"{TONE} {H264} -movflags frag_keyframe+empty_moov",
    "odd.mkv": "-c:v ffv1 -pix_fmt bgr0",
    "webcam.mkv": "-c:v libx264 -crf 8 -pix_fmt yuvj420p",
    "webcam.avi": f"{TONE} -c:v mjpeg -q:v 2 -pix_fmt yuvj422p -c:a pcm_s16le",
    "camera.mov": f"{TONE} -c:v prores_ks -pix_fmt yuv422p10le -c:a pcm_s24le -timecode 1:0:0:0",
    "camcorder.mts": f"{TONE} {H264} {INTERLACED} -c:a ac3 -f mpegts",
    "broadcast.ts": f"{TONE} {H264} -c:a aac",
    "browser.webm": f"{TONE} -c:v libvpx-vp9 -crf 8 -b:v 0 -pix_fmt yuv420p -live 1",
    "anamorphic.mp4": f"{H264} -vf setsar=4/3",
    "recorder.h264": H264,
    "recorder.mjpeg": "-q:v 2 -pix_fmt yuvj420p",
}
FORMS = {
    "screen.mp4": "yuv444p",
    "odd.mkv": "yuv444p",
    "webcam.avi": "yuv422p",
    "camera.mov": "yuv422p10le",
}
RENDERS = ["none", "overlay", "blur", "pixelate", "replace", "mask", "labels"]
PROPERTIES = ["blur-radius=16", "background-color=0xff20c040"]


def source_named(name):
    path = make(name, VIDEOS[name], (161, 97) if name == "odd.mkv" else (160, 96))
    if name in ("android.mp4", "iphone.mov"):
        clips.set_matrix(path, 0, 1, -1, 0)
    return path


def shrink(region, pixels):
    """What is left of a region that far from its edge."""
    padded = np.pad(region, pixels, "edge")
    return np.lib.stride_tricks.sliding_window_view(padded, (2 * pixels + 1,) * 2).all((2, 3))


def check(render, before, after, is_exact=False):
    """`before` is a frame of the scene, and `after` all the frames that were made of it."""
    subject = before[..., 0] > 128
    inside, outside = shrink(subject, 4), shrink(~subject, 6)
    kept, behind = after[:, inside], after[:, outside]

    if render == "labels":
        assert (kept == 1).all() and (behind == 0).all()
        assert after.max() == 1 or not is_exact
    elif render == "mask":
        assert kept.min() >= 240 and behind.max() < 64 and behind.mean() < 4
    elif render == "overlay":
        assert np.abs(kept - before[inside]).max(-1).min() > 20
    else:
        assert np.abs(kept - before[inside]).mean() < 3
    if render in ("none", "overlay"):
        assert np.abs(np.median(behind - before[outside], 1)).max() <= 4
        assert behind[..., 1].std() > 0.7 * before[outside][:, 1].std()
    if render in ("blur", "pixelate"):
        assert behind[..., 1].std() < 0.3 * before[outside][:, 1].std()
        assert behind[..., 0].max() < 100 and 80 < behind[..., 1].mean() < 160
    if render == "replace":
        assert np.abs(behind - (0x20, 0xC0, 0x40)).mean() < 3


def video_cases():
    pairs = [*itertools.product(RENDERS, ["mp4", "mov", "mkv", "webm"]), ("blur", "m4v")]
    if checking.THOROUGH:
        return [(name, *pair) for name in VIDEOS for pair in pairs]
    return [(name, *pair) for name, pair in zip(itertools.cycle(VIDEOS), pairs)]


@pytest.mark.parametrize(("name", "render", "extension"), video_cases())
def test_video(codecs, name, render, extension):
    source, result = source_named(name), f"out.{extension}"
    notes = run(source, result, f"render={render}", *PROPERTIES)
    assert name == "camera.mov" or notes == []
    form = probe(result)["streams"][0]["pix_fmt"].replace("j", "")
    kept = "yuv420p" if render in ("mask", "labels") else FORMS.get(name, "yuv420p")
    assert form == ("yuv444p" if (kept, extension) == ("yuv422p", "webm") else kept)

    before, after = frames(source), frames(result)
    height, width = (size & ~(form == "yuv420p") for size in before.shape[1:3])
    assert after.shape == (len(before) * (2 if "camcorder" in name else 1), height, width, 3)
    check(render, before[0, :height, :width], after, is_exact=True)

    old, new = (probe(file)["streams"] for file in (source, result))
    assert [s["codec_type"] for s in new] == [s["codec_type"] for s in old][:2]
    across, down = map(int, new[0]["sample_aspect_ratio"].split(":"))
    assert across / down == pytest.approx(4 / 3 if "anamorphic" in name else 1, 0.01)
    assert "side_data_list" not in new[0]


FULL_709 = BT709.replace("bt709", "bt709:out_range=pc", 1) + " -color_range pc"


@pytest.mark.parametrize(
    ("name", "options", "result"),
    [
        ("action-camera.mp4", f"{H264} {FULL_709}", "out.mp4"),
        ("screen.mov", f"{HEVC} -pix_fmt yuv420p {FULL_709}", "out.mp4"),
        ("full.y4m", "-vf scale=out_range=pc -color_range pc -pix_fmt yuv420p", "out.mp4"),
        ("webcam.mkv", VIDEOS["webcam.mkv"], "out.mov --codec=prores"),
        ("webcam.avi", VIDEOS["webcam.avi"], "out.mov --codec=prores"),
        ("rgb.mp4", "-c:v libx264rgb -crf 0", "out.mp4"),
        ("title.mov", "-c:v prores_ks -pix_fmt yuva444p10le", "out.mov"),
        ("edit.mov", "-vf pad=256:128 -c:v dnxhd -profile:v dnxhr_sq -pix_fmt yuv422p", "out.mp4"),
        ("thermal.mkv", "-c:v ffv1 -pix_fmt gray16le", "out.mkv"),
    ],
)
def test_colours_are_kept(codecs, name, options, result):
    """A range that is taken for the other moves these colours by 10 levels or more."""
    before = frames(make(name, options, count=12))
    run(name, *result.split(), "render=none")
    errors = (frames(result.split()[0]) - before)[:, 4::8, 4::8]
    assert np.abs(errors).mean(axis=(1, 2)).max() < 4


@pytest.mark.parametrize("result", ["out.mp4", "out.mkv"])
def test_frames_of_one_time_are_all_kept(rare_codecs, result):
    """GStreamer gives some of this file's frames the time of the one before."""
    source = make("in.avi", "-c:v libxvid -bf 2", count=30)
    run(source, result, "render=none")
    assert len(frames(result)) == len(frames(source))
    assert float(probe(result)["format"]["duration"]) == pytest.approx(3, abs=0.35)


def test_a_time_lapse(codecs):
    make("in.mp4", f"{H264} -vf setpts=N*30/TB -r 1/30")
    run("in.mp4", "out.mp4", "render=none")
    assert np.abs(frames("out.mp4") - clips.scene())[:, 4::8, 4::8].mean() < 4


def test_turned_pixels_keep_their_shape(codecs):
    clips.set_matrix(make("in.mp4", VIDEOS["anamorphic.mp4"]), 0, 1, -1, 0)
    run("in.mp4", "out.mp4", "render=none")
    video = probe("out.mp4")["streams"][0]
    assert (video["width"], video["height"], video["sample_aspect_ratio"]) == (96, 160, "3:4")


def test_a_size_that_no_muxer_takes_is_named(codecs):
    done = attempt(make("in.mkv", "-c:v ffv1", (8, 8)), "out.mp4")
    assert done.returncode == 1 and "no video under 16x16" in done.stderr


UNUSUAL_PIXELS = {
    "palette.avi": "-c:v rawvideo -pix_fmt pal8",
    "48-bit.mov": "-c:v png -pix_fmt rgb48be",
    "alpha.mkv": "-c:v ffv1 -pix_fmt yuva444p",
    "16-bit.mkv": "-c:v ffv1 -pix_fmt yuv444p16le",
    "440.mkv": "-c:v ffv1 -pix_fmt yuv440p",
    "jpeg2000-yuv.mov": "-c:v jpeg2000 -pix_fmt yuv444p",
    "jpeg2000-palette.mov": "-c:v jpeg2000 -pix_fmt pal8",
    "graphics.mov": "-c:v smc",
    "r210.mov": "-c:v r210",
}


@pytest.mark.parametrize("name", UNUSUAL_PIXELS)
def test_unreadable_pixels_are_no_black_video(codecs, name):
    """Which of these GStreamer can read depends on its version."""
    source = make(name, UNUSUAL_PIXELS[name])
    done = attempt(source, "out.mp4", "render=none")
    if done.returncode:
        assert "cannot read the pixels" in done.stderr and not Path("out.mp4").exists()
    else:
        assert np.abs(frames("out.mp4") - frames(source)).mean() < 16


@pytest.mark.parametrize("name", ["48-bit.mov", "440.mkv", "jpeg2000-yuv.mov", "r210.mov"])
def test_unreadable_pixels_in_a_background(codecs, name):
    source = make(name, UNUSUAL_PIXELS[name])
    words = "render=replace", f"background-file={source}"
    done = attempt(make("in.mp4", H264), "out.mp4", *words)
    if done.returncode:
        assert "cannot read the pixels" in done.stderr and not Path("out.mp4").exists()
    else:
        assert np.abs(frames("out.mp4") - frames(source)).mean() < 16


REPAINTED = {"qtrle.mov": "qtrle", "msvideo1.avi": "msvideo1", "cinepak.avi": "cinepak"}


@pytest.mark.parametrize("name", REPAINTED)
def test_a_codec_that_paints_over_its_last_frame(codecs, name):
    source = make(name, f"-vf scroll=h=0.1 -c:v {REPAINTED[name]}", count=6)
    run(source, "out.mkv", "--codec=ffv1", "render=none")
    assert frames("out.mkv").shape == (6, 96, 160, 3)
    assert np.abs(frames("out.mkv") - frames(source)).mean() < 8


MJPEG_444 = "-c:v mjpeg -q:v 2 -pix_fmt yuvj444p"


@pytest.mark.parametrize("name", ["in.mjpeg", "in.avi", "in.mov", "in.mkv"])
def test_motion_jpeg_keeps_its_chroma_and_its_last_frame(codecs, name):
    assert run(make(name, MJPEG_444), "out.mp4", "render=none") == []
    after = frames("out.mp4")
    assert len(after) == 4
    assert probe("out.mp4")["streams"][0]["avg_frame_rate"] == (
        "25/1" if "jpeg" in name else "10/1"
    )
    assert np.abs(after - clips.scene())[:, 4::8, 4::8].mean() < 4


def test_motion_jpeg_with_a_webcams_headers(codecs):
    """They start with AVI1 in the place of JFIF."""
    data = make("in.mjpeg", "-q:v 2 -pix_fmt yuvj422p -vf setsar=1").read_bytes()
    assert data.count(b"JFIF") == 4
    Path("in.mjpeg").write_bytes(data.replace(b"JFIF\0\1\2", b"AVI1\0\0\0"))
    assert run("in.mjpeg", "out.mkv", "render=none") == []
    assert np.abs(frames("out.mkv") - clips.scene())[:, 4::8, 4::8].mean(axis=(1, 2, 3)).max() < 4
    assert len(frames("out.mkv")) == 4


def test_motion_jpeg_is_refused_where_it_would_be_wrong(codecs, monkeypatch, tmp_path):
    plugins = Path(subprocess.getoutput("pkg-config --variable=pluginsdir gstreamer-1.0"))
    for (
        name
    ) in "app coreelements typefindfunctions playback jpeg matroska videoconvertscale".split():
        Path(f"libgst{name}.so").symlink_to(plugins / f"libgst{name}.so")
    Path("libgstdeinterlace.so").symlink_to(plugins / "libgstdeinterlace.so")
    monkeypatch.setenv("GST_PLUGIN_SYSTEM_PATH_1_0", str(tmp_path))
    monkeypatch.setenv("GST_REGISTRY_1_0", str(tmp_path / "registry"))
    done = attempt(make("in.mkv", MJPEG_444), "--results=-")
    assert done.returncode == 1 and "needs the plugins gstreamer1.0-libav" in done.stderr
    run(make("in.mkv", "-c:v mjpeg -pix_fmt yuvj422p"), "--results=-")


def picture_named(kind):
    """A screenshot, or a phone's photo."""
    exif = Image.Exif()
    exif[0x0112] = 6 if kind == "jpg" else 1
    stored = np.rot90(clips.scene(161, 97), kind == "jpg")
    Image.fromarray(stored).save(f"in.{kind}", exif=exif, quality=100, subsampling=0)
    return f"in.{kind}"


@pytest.mark.parametrize(("kind", "extension"), [("jpg", "png"), ("png", "jpg")])
@pytest.mark.parametrize("render", RENDERS)
def test_picture(render, kind, extension):
    words = picture_named(kind), f"out.{extension}", f"render={render}", *PROPERTIES
    if (render, extension) == ("labels", "jpg"):
        done = attempt(*words)
        assert done.returncode == 1 and "would change the ids" in done.stderr
        return
    assert run(*words) == []
    result = Image.open(f"out.{extension}")
    assert result.mode == ("L" if render in ("mask", "labels") else "RGB")
    after = np.asarray(result.convert("RGB")).astype(int)
    check(render, clips.scene(161, 97).astype(int), after[None], extension == "png")


def test_picture_into_video(codecs):
    run(picture_named("jpg"), "out.mp4", "render=replace", *PROPERTIES)
    check("replace", clips.scene(161, 97).astype(int), frames("out.mp4"))


def test_cut_out(backend):
    run(picture_named("jpg"), "out.png", "render=alpha", f"backend={backend}")
    before, after = clips.scene(161, 97), np.asarray(Image.open("out.png")).astype(int)
    subject = before[..., 0] > 128
    assert np.abs(after[shrink(subject, 3)] - (*clips.RED, 255)).max() <= 2
    assert not after[shrink(~subject, 3)].any()
    assert not after[after[..., 3] < 8].any()


@pytest.mark.parametrize("codec", ["prores_ks -pix_fmt yuva444p10le", "png -pix_fmt rgba"])
def test_what_a_video_cut_away_stays_away(codecs, codec):
    cut = "geq=r='r(X,Y)':g='g(X,Y)':b='b(X,Y)':a='255*lt(X,64)'"
    source = make("in.mov", f"-vf format=gbrap,{cut} -c:v {codec}")
    run(source, "out.mp4", "render=none")
    after = frames("out.mp4")
    assert after[:, :, 70:].max() <= 4
    assert np.abs(after[:, :56, :56] - clips.RED).mean() < 3


TURNS = [
    m
    for m in itertools.product((-1, 0, 1), repeat=4)
    if abs(m[0] * m[3] - m[1] * m[2]) == 1 and sum(map(abs, m)) == 2
]


@pytest.mark.parametrize("matrix", TURNS, ids=str)
def test_turned_as_ffmpeg_turns(codecs, matrix):
    clips.set_matrix(make("in.mp4", H264, count=1), *matrix)
    run("in.mp4", "out.mp4", "render=replace", *PROPERTIES)
    check("replace", frames("in.mp4")[0], frames("out.mp4"))


def hdr_clip(transfer, form="yuv420p10le"):
    """The scene, with its white at 203 cd/m2."""
    convert = f"zscale=tin=bt709:pin=bt709:t={transfer}:p=bt2020:m=bt2020nc:r=tv:npl=203"
    tags = f"-color_trc {transfer} -color_primaries bt2020 -colorspace bt2020nc"
    # zscale's HLG is not quite BT.2100's, so the checks are given no red to begin with.
    pure = "lutrgb=r='val*gt(val,128)':g='min(val,150)':b='min(val,150)'"
    source = make("in.mov", f"-vf {pure},format=gbrp,{convert},format={form} {HEVC} {tags}")
    clips.set_matrix(source, 0, -1, 1, 0)
    return source


def luma(path):
    data = clips.ffmpeg("-i", Path(path), "-frames:v 1 -pix_fmt yuv420p10le -f rawvideo -")
    return np.frombuffer(data, "<u2")[: 160 * 96].reshape(160, 96).astype(int)


@pytest.mark.parametrize(
    ("transfer", "form", "extension", "white"),
    [
        ("arib-std-b67", "yuv420p10le", "mp4", 721),  # BT.2408's 75% and 58%
        ("arib-std-b67", "yuv422p10le", "mov", 721),
        ("smpte2084", "yuv420p10le", "mkv", 573),
        ("smpte2084", "yuv420p10le", "webm", 573),
    ],
)
def test_hdr_keeps_its_depth(rare_codecs, backend, transfer, form, extension, white):
    source, result = hdr_clip(transfer, form), f"out.{extension}"
    properties = ["render=replace", "background-color=0xffffffff", f"backend={backend}"]
    assert run(source, result, *properties) == []
    (video,) = probe(result)["streams"]
    described = [
        video[key] for key in ("pix_fmt", "color_transfer", "color_primaries", "color_space")
    ]
    assert described == [form, transfer, "bt2020", "bt2020nc"]

    subject = np.rot90(clips.scene()[..., 0] > 128)
    assert np.abs(luma(result) - luma(source))[shrink(subject, 4)].mean() < 4
    assert np.abs(luma(result) - white)[shrink(~subject, 6)].mean() < 4


@pytest.mark.parametrize(
    ("render", "transfer"), [("mask", "arib-std-b67"), ("replace", "smpte2084")]
)
def test_hdr_at_8_bits_is_sdr(rare_codecs, render, transfer):
    source = hdr_clip(transfer)
    run(source, "out.webm", f"render={render}", "--depth=8", *PROPERTIES)
    (video,) = probe("out.webm")["streams"]
    assert video["pix_fmt"] == "yuv420p" and video["color_transfer"] in ("bt709", "smpte170m")
    check(render, np.rot90(clips.scene()).astype(int), frames("out.webm"))


@pytest.mark.parametrize(("result", "render"), [("%d.png", "none"), ("out.mov", "alpha")])
def test_hdr_that_cannot_be_kept_is_tone_mapped_and_named(rare_codecs, result, render):
    (note,) = run(hdr_clip("smpte2084"), result, f"render={render}")
    assert "becomes 8-bit SDR" in note
    assert np.abs(frames(result)[:, 104:, :56] - (220, 30, 30)).mean() < 6


@pytest.mark.parametrize("extension", ["mp4", "mkv", "webm"])
def test_a_change_of_size_is_fitted(codecs, extension):
    parts = [make(f"{n}.h264", H264, (160 * n, 96 * n), 3) for n in (1, 7)]
    Path("in.h264").write_bytes(b"".join(part.read_bytes() for part in parts))
    run("in.h264", f"out.{extension}", "render=mask")
    after = frames(f"out.{extension}")
    assert after.shape == (6, 96, 160, 3)
    check("mask", clips.scene().astype(int), after)
