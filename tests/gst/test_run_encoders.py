"""What gpuseg run writes with: codecs, quality, depth and chroma, alpha, and numbered pictures."""

import json
import os
from pathlib import Path

import checking
import clips
import numpy as np
import pytest
from clips import ffmpeg, frames, make, probe
from launching import launch
from PIL import Image
from running import attempt, run, thorough

pytestmark = pytest.mark.usefixtures("in_scratch_folder", "codecs")

H264 = "-c:v libx264 -crf 8 -pix_fmt yuv420p"
BT709 = "scale=out_color_matrix=bt709,format=yuv420p"
# With these colours behind the subject, the toy model is sure of it in 4:2:0 too.
PLAIN = "-vf lutrgb=r='val*gt(val,128)':g='min(val,60)'"
SUBJECT, BEHIND = np.s_[:, :58, :58], np.s_[:, :, 72:]


def video_of(path):
    return probe(path)["streams"][0]


def with_alpha(path):
    """Only libvpx's decoders read WebM's alpha."""
    decoder = {"vp8": "libvpx", "vp9": "libvpx-vp9"}.get(name := video_of(path)["codec_name"], name)
    data = ffmpeg(f"-c:v {decoder} -i", Path(path), "-vsync 0 -pix_fmt rgba -f rawvideo -")
    return np.frombuffer(data, np.uint8).reshape(-1, 96, 160, 4).astype(int)


def check_cut_out(after):
    assert np.abs(after[SUBJECT] - (*clips.RED, 255)).mean((0, 1, 2)).max() < 3
    assert after[BEHIND].max() <= 10


@pytest.mark.parametrize(
    ("result", "options", "codec"),
    [
        ("out.mov", [], "prores"),
        ("out.webm", [], "vp9"),
        ("out.webm", ["--codec=vp8"], "vp8"),
        thorough("out.mkv", [], "vp9"),
        thorough("out.mkv", ["--codec=ffv1"], "ffv1"),
    ],
)
def test_cut_out_video(result, options, codec):
    source = make("in.mp4", f"-f lavfi -i sine=d=0.4 {H264} {PLAIN},{BT709} -colorspace bt709")
    assert run(source, result, "render=alpha", *options) == []
    video, sound = probe(result)["streams"]
    assert (video["codec_name"], sound["codec_type"]) == (codec, "audio")
    assert codec != "prores" or video["profile"] == "4444"
    assert "vp" not in codec or video["tags"]["alpha_mode"] == "1"
    assert len(with_alpha(result)) == 4
    check_cut_out(with_alpha(result))
    assert frames(result)[BEHIND].max() <= 10  # for a player that knows no alpha


def test_webm_keeps_alpha_in_step_and_can_be_sought():
    """The subject moves, at a rate that varies. GStreamer's own reader is the second judge."""
    moves = "scroll=h=-0.0125,setpts=N+floor(N/7) -vsync vfr"
    run(make("in.mkv", f"{PLAIN},{moves} {H264}", count=70), "out.webm", "render=alpha")
    after, subject = with_alpha("out.webm"), frames("in.mkv")[..., 0] > 128
    assert ((after[..., 3] > 128) != subject).mean((1, 2)).max() < 0.01
    assert (subject[0] != subject[-1]).mean() > 0.1

    packets = ffmpeg("-i out.webm -c copy -f framecrc -").decode().splitlines()
    assert ["F=0x0" not in p for p in packets if p[0] != "#"] == [i % 60 == 0 for i in range(70)]
    late = ffmpeg("-ss 7.3 -c:v libvpx-vp9 -i out.webm -vsync 0 -pix_fmt rgba -f rawvideo -")
    assert 0 < len(late) < 10 * 160 * 96 * 4 and after.astype(np.uint8).tobytes().endswith(late)

    raw = "videoconvert ! video/x-raw,format=RGBA ! filesink location=raw"
    launch(*f"filesrc location=out.webm ! decodebin ! {raw}".split())
    alpha = np.fromfile("raw", np.uint8).reshape(-1, *after.shape[1:])[..., 3]
    may_lose_the_last = "GStreamer 1.28.1\n" in launch("--version")
    assert len(after) - may_lose_the_last <= len(alpha) <= len(after)
    assert np.array_equal(alpha, after[: len(alpha), ..., 3])


def test_a_videos_own_transparency_is_kept():
    run(make("in.mp4", f"{PLAIN} {H264}"), "cut.webm", "render=alpha")
    assert run("cut.webm", "out.mov", "render=none") == []
    check_cut_out(with_alpha("out.mov"))
    depth, alpha = run("out.mov", "out.mp4")
    assert "becomes 8-bit" in depth and "transparent becomes black" in alpha


@pytest.mark.parametrize(
    ("words", "text"),
    [
        ("out.mp4 render=alpha", "of render=alpha; write one of .mov .mkv .webm .png"),
        ("out.jpg render=alpha", "would lose the transparency"),
        ("out.mov render=alpha --codec=h264", "--codec takes one of prores"),
        ("out.webm render=labels --codec=vp8", "would change the ids of render=labels"),
        ("out.webm --codec=h264", "--codec takes one of vp9 vp8 av1"),
        ("out.mp4 --codec=divx", "--codec takes one of h264 h265 av1"),
        ("out.mp4 --quality=101", "from 0 to 100"),
        ("out.mp4 --quality=-1", "from 0 to 100"),
        ("out.mp4 --depth=12", "8 or 10"),
        ("out.mp4 --chroma=411", "420, 422 or 444"),
        ("out.mp4 render=blurry", "one of overlay"),
        ("out.mp4 invert=maybe", "true or false"),
        ("out.mp4 opacity=2", "a number from 0 to 1"),
        ("out.mp4 blur-radius=", "a whole number from 0 to 65535"),
        ("out.mp4 roi=all", "a list such as"),
        ("out.mp4 masks=png", "rle polygons none"),
        ("out.mp4 background-color=#12345", "#rrggbb"),
        ("out.mp4 background-color=112233", "#rrggbb"),
        ("out.mp4 blur=9", " blur-radius "),
        ("out.png", "write an OUT such as %05d.png"),
    ],
)
def test_a_wrong_value_lists_the_right_ones(words, text):
    Path("in.mp4").write_text("Just words.")
    done = attempt("in.mp4", *words.split())
    assert done.returncode == 1 and text in done.stderr and done.stderr.count("\n") == 1
    assert os.listdir() == ["in.mp4"]


@pytest.mark.parametrize(
    ("text", "colour"),
    [
        ("#20c0Fe", (32, 192, 254, 255)),
        ("#2cf", (34, 204, 255, 255)),
        ("#ff000080", (255, 0, 0, 128)),
    ],
)
def test_colours_as_in_css(text, colour):
    Image.new("RGBA", (160, 96), "blue").save("in.png")
    run("in.png", "out.png", "render=replace", f"background-color={text}")
    assert Image.open("out.png").getpixel((150, 90)) == colour


@pytest.mark.parametrize(
    ("extension", "name", "codec"),
    [
        ("mp4", "h264", "h264"),
        ("mp4", "HEVC", "hevc"),
        ("webm", "vp9", "vp9"),
        ("mov", "prores", "prores"),
        thorough("mp4", "openh264enc", "h264"),
        thorough("mp4", "av1", "av1"),
        thorough("webm", "av1", "av1"),
        thorough("mkv", "vp8", "vp8"),
    ],
)
def test_codec_and_quality(request, extension, name, codec):
    if codec == "hevc":
        request.getfixturevalue("rare_codecs")
    source = make("in.mkv", f"-vf {BT709},noise=c0s=20:c0f=t -colorspace bt709 {H264}")
    sizes, errors = [], []
    for quality in ["--quality=0", "--quality=100", *["--quality=50"] * checking.THOROUGH]:
        run(source, result := f"out.{extension}", "render=none", f"--codec={name}", quality)
        assert video_of(result)["codec_name"] == codec
        sizes.append(os.path.getsize(result))
        errors.append(np.abs(frames(result) - frames(source))[SUBJECT].mean())
    assert sizes[0] * 1.5 < sizes[1] and errors[1] < min(errors[0], 3)
    assert all(sizes[0] < size < sizes[1] for size in sizes[2:])


@pytest.mark.parametrize(
    ("form", "result", "options", "kept", "said"),
    [
        ("yuv422p10le", "out.mp4", [], "yuv422p10le", None),
        ("yuv444p10le", "out.webm", [], "yuv444p10le", None),
        ("yuv422p", "out.mkv", [], "yuv422p", None),
        ("yuv444p12le", "out.mkv", ["--codec=ffv1"], "yuv444p10le", "12 bits become 10"),
        ("yuv422p", "out.webm", ["--codec=vp8"], "yuv420p", "chroma becomes 4:2:0"),
        ("yuv420p10le", "out.webm", ["--codec=vp8"], "yuv420p", "becomes 8-bit"),
        ("yuv422p10le", "out.mp4", ["--depth=8", "--chroma=4:2:0"], "yuv420p", None),
        thorough("yuv422p", "out.webm", [], "yuv444p", None),
        thorough("yuv444p", "out.mov", [], "yuv444p", None),
        thorough("yuv422p10le", "out.mov", ["--codec=prores"], "yuv422p10le", None),
        thorough("yuv420p10le", "out.mp4", ["--codec=h264"], "yuv420p10le", None),
        thorough("yuv420p", "out.mp4", ["--depth=10"], "yuv420p10le", None),
    ],
)
def test_depth_and_chroma(form, result, options, kept, said):
    """The colours change from each row to the next, which only 4:2:0 cannot hold."""
    rows = "geq=lum='lum(X,Y)':cb='cb(X,Y)*(1-0.2*mod(Y,2)*gt(X,W/2))':cr='cr(X,Y)'"
    source = make("in.mkv", f"-vf format={form},{rows}:i=n -c:v ffv1")
    notes = run(source, result, "render=none", *options)
    assert [said in note for note in notes] == [True] * bool(said)
    assert video_of(result)["pix_fmt"] == kept
    difference = np.abs(frames(result) - frames(source))
    assert difference[SUBJECT].mean() < 3
    assert "420" in kept or difference[:, :, 4::8].mean() < 3


def test_numbered_pictures():
    source = make("in.mp4", f"-f lavfi -i sine=d=0.4 {H264} {PLAIN},scroll=h=0.1")
    (note,) = run(source, "100%d/a%%03d.png", "render=alpha", "--results=r.json")
    assert "sound" in note
    names = sorted(os.listdir("100%d"))
    lines = map(json.loads, Path("r.json").read_text().splitlines())
    assert names == [f"a%{line['frame']:03}.png" for line in lines]
    after = np.array([Image.open(Path("100%d", name)) for name in names])
    assert ((after[..., 3] > 128) != (frames(source)[..., 0] > 128)).mean() < 0.01
    check_cut_out(after[:1].astype(int))

    Path("4.jpg").write_text("older")
    (note,) = run(
        make("wide.mp4", f"{H264} -vf setsar=3/2"), "%d.jpg", "render=none", "--quality=9"
    )
    assert "from 4.jpg on are from an earlier run" in note
    assert Image.open("3.jpg").size == (240, 96) and Image.open("3.jpg").quantization[0][0] > 50


def test_results_fit_the_pictures_of_anamorphic_video():
    (note,) = run(make("wide.mp4", f"{H264} -vf setsar=3/2"), "%d.png", "--results=lines")
    line = json.loads(Path("lines").read_text().splitlines()[0])
    assert Image.open("0.png").size == (line["width"], line["height"]) == (160, 96)
    assert "not square" in note


def test_a_file_without_its_index_fails_at_once():
    """The demuxer's error races with decodebin, so it is tried several times."""
    Path("half.mp4").write_bytes(make("in.mp4", H264).read_bytes()[:1000])
    for _ in range(8):
        done = attempt("half.mp4", "out.mp4")
        assert done.returncode == 1 and "60 seconds" not in done.stderr


def test_a_gif_is_a_video():
    first, *rest = (Image.new("RGB", (32, 32), (level,) * 3) for level in (40, 120, 200))
    first.save("in.gif", save_all=True, append_images=rest, duration=[100, 300, 100])
    run("in.gif", "out.mkv", "render=none", "--results=lines")
    lines = map(json.loads, Path("lines").read_text().splitlines())
    assert [line["pts"] for line in lines] == pytest.approx([0, 0.1, 0.4])

    first.save("in.png")
    assert " 1 frame, " in attempt("in.png", "out.png").stderr


def test_numbered_pictures_spare_the_background():
    Image.new("RGB", (8, 8)).save("2.png")
    done = attempt(make("in.mp4", H264), "%d.png", "render=replace", "background-file=2.png")
    assert done.returncode == 1 and "2.png would overwrite the background" in done.stderr
    assert Image.open("2.png").size == (8, 8)


@pytest.mark.parametrize("behaviour", ["works", "busy", "crashes", thorough("hangs")])
def test_a_hardware_encoder_is_tried_first(mock_devices, monkeypatch, behaviour):
    monkeypatch.setenv("GPUSEG_MOCK_ENCODER", behaviour)
    source = make("in.mkv", "-c:v libx264 -crf 8 -pix_fmt yuvj420p")

    def encoder(*options):
        notes = run(source, "out.mp4", "render=none", "--events=events", *options)
        assert np.abs(frames("out.mp4") - frames(source))[SUBJECT].mean() < 3
        events = map(json.loads, Path("events").read_text().splitlines())
        return [event["element"] for event in events if event["event"] == "encoder"][-1], notes

    if behaviour == "works":
        assert encoder() == ("nvh264enc", [])
        assert encoder("--codec=x264enc") == ("x264enc", [])
    else:
        assert encoder() == ("x264enc", ["The hardware encoder nvh264enc does not work here."])
