"""What gpuseg run does with all that is not the video: nothing leaks, and nothing goes unsaid."""

import base64
import io
import struct
from pathlib import Path

import numpy as np
import pytest
from clips import ffmpeg, frames, make, probe
from launching import launch
from PIL import Image
from running import attempt, run

pytestmark = pytest.mark.usefixtures("in_scratch_folder", "codecs")

H264 = "-c:v:0 libx264 -pix_fmt:v:0 yuv420p"
TONE = "-f lavfi -i sine=d=0.4:r=48000"


def make_cover():
    """Noise, so that no part of it turns up by chance."""
    file = io.BytesIO()
    noise = np.random.default_rng(1).integers(0, 256, (120, 200, 3), np.uint8)
    Image.fromarray(noise).save(file, "JPEG", quality=30)
    Path("cover.jpg").write_bytes(file.getvalue())
    return file.getvalue()


def flac_picture(cover):
    return struct.pack(">2I10s6I", 3, 10, b"image/jpeg", 0, 200, 120, 24, 0, len(cover)) + cover


def traces_of(cover, path):
    """Whether a part of it is there as it is, in hexadecimal or in base64."""
    data, parts = Path(path).read_bytes(), [cover[1000 + i : 1048 + i] for i in range(3)]
    forms = [parts[0], parts[0].hex().encode(), *map(base64.b64encode, parts)]
    return any(form in data for form in forms)


ATTACH = "-attach cover.jpg -metadata:s:t mimetype="
AS_COVER = "-c:v:1 copy -disposition:v:1 attached_pic"
COVERED = {
    "cover.mp4": f"{TONE} -i cover.jpg -map 0 -map 1 -map 2 {H264} {AS_COVER}",
    "cover.mkv": f"{TONE} {H264} -c:a aac {ATTACH}image/jpeg",
    "attachment.mkv": f"{TONE} {H264} -c:a pcm_s16le {ATTACH}application/octet-stream",
    "first-track.mkv": "-i cover.jpg -map 1 -map 0 -c:v:0 copy -c:v:1 libx264 -pix_fmt yuv420p",
    "first-track.mov": "-i cover.jpg -map 1 -map 0 -c:v:0 copy -c:v:1 mjpeg -q:v 2",
    "last-track.mkv": f"-i cover.jpg -map 0 -map 1 {H264} -c:v:1 copy",
}


@pytest.mark.parametrize(
    ("name", "extension"), [*((name, "mp4") for name in COVERED), ("cover.mkv", "mkv")]
)
def test_covers_stay_behind(name, extension):
    cover, result = make_cover(), f"out.{extension}"
    assert traces_of(cover, make(name, f"{COVERED[name]} -metadata title=Talk"))
    (note,) = run(name, result, "render=blur")
    assert note.startswith("Left out") and "might show what is hidden" in note
    assert not traces_of(cover, result)
    assert frames(result).shape == (4, 96, 160, 3)
    described = probe(result)
    assert [stream["codec_type"] for stream in described["streams"]].count("video") == 1
    assert "Talk" in described["format"]["tags"].values()


def test_a_preview_that_is_coded_as_video_is_not_taken_for_it():
    preview = make("preview.mkv", f"{H264} -frames:v 1", (80, 48))
    make("in.mkv", f"-i {preview} -map 1 -map 0 -c:v libx264 -disposition:v default")
    (note,) = run("in.mkv", "out.mp4", "render=blur")
    assert note.startswith("Left out") and frames("out.mp4").shape == (4, 96, 160, 3)


def test_a_title_keeps_its_text():
    title = 'My "holiday", day 1 \\ é'
    Path("tags").write_text(";FFMETADATA1\ntitle=" + title.replace("\\", "\\\\") + "\n")
    run(make("in.mp4", f"-i tags -map_metadata 1 {H264}"), "out.mkv")
    assert title in probe("out.mkv")["format"]["tags"].values()


def sound_of(path, index=0):
    return np.frombuffer(ffmpeg("-i", Path(path), f"-map 0:a:{index} -f s16le -"), "<i2")


def with_cover_in_sound(codec, cover):
    """Taggers put pictures into the sound's own headers, and Matroska carries those."""
    picture = flac_picture(cover)
    comment = b"METADATA_BLOCK_PICTURE=" + base64.b64encode(picture)
    Path("tags").write_bytes(
        b";FFMETADATA1\n" + comment.replace(b"=", b"\\=").replace(b"\\", b"", 1)
    )
    ffmpeg(f"{TONE} -i tags -map_metadata 1 -c:a {codec} sound.ogg")
    make("video.mkv", H264)
    launch(
        *"filesrc location=video.mkv ! matroskademux ! queue ! matroskamux name=m".split(),
        *"! filesink location=in.mkv filesrc location=sound.ogg ! oggdemux !".split(),
        *("flacparse" if codec == "flac" else "vorbisparse", "!", "queue", "!", "m."),
    )
    return "in.mkv"


@pytest.mark.parametrize("codec", ["flac", "libvorbis"])
def test_covers_in_sound_stay_behind(codec):
    cover = make_cover()
    assert traces_of(cover, with_cover_in_sound(codec, cover))
    for extension in ("webm", "mp4", "mkv"):
        run("in.mkv", f"out.{extension}", "render=blur")
        assert not traces_of(cover, f"out.{extension}")
        assert np.abs(sound_of(f"out.{extension}")).max() > 3000
    assert np.array_equal(sound_of("out.mkv"), sound_of("in.mkv"))


CUES = [
    ("00:00:00,500 --> 00:00:01,200", "Tom & <i>Jerry</i>"),
    ("00:00:01,200 --> 00:00:02,000", "1 < 2 & 3"),
    ("00:00:25,000 --> 00:00:26,000", "deux\nlignes é"),
]
CHAPTERS = [(0, "One"), (4, "Twö"), (11, "Three")]


def make_film(name, options):
    """Half a minute, with a silence between subtitles that is longer than any queue."""
    Path("cues.srt").write_text("".join(f"{i}\n{t}\n{w}\n\n" for i, (t, w) in enumerate(CUES, 1)))
    ends = [start for start, _ in CHAPTERS[1:]] + [30]
    Path("chapters").write_text(
        ";FFMETADATA1\n"
        + "".join(
            f"[CHAPTER]\nTIMEBASE=1/1\nSTART={start}\nEND={end}\ntitle={title}\n"
            for (start, title), end in zip(CHAPTERS, ends, strict=True)
        )
    )
    inputs = "-f lavfi -i sine=d=30:r=8000 -f lavfi -i sine=d=2:r=8000 -i cues.srt -i chapters"
    maps = "-map 0 -map 1 -map 2 -map 3 -map_chapters 4 -avoid_negative_ts disabled"
    languages = "-metadata:s:a:1 language=ita -metadata:s:s language=spa"
    return make(name, f"{inputs} {maps} {languages} {H264} -c:a aac {options}", (64, 48), 300)


def cues_of(path):
    text = ffmpeg("-i", Path(path), "-c:s text -f srt -").decode().replace("\r", "")
    return [tuple(cue.split("\n", 2)[1:]) for cue in text.strip().split("\n\n")]


def chapters_of(path):
    return [(float(c["start_time"]), c["tags"]["title"]) for c in probe(path)["chapters"]]


@pytest.mark.parametrize(
    ("name", "options", "extension"),
    [
        ("in.mp4", "-c:s mov_text", "mp4"),
        ("in.mov", "-c:s mov_text -movflags disable_chpl", "mkv"),
        ("in.mkv", "-c:s srt", "mov"),
        ("in.mkv", "-c:s ass", "mp4"),
        ("in.mkv", "-c:s ass", "mkv"),
    ],
)
def test_sound_subtitles_and_chapters_are_kept(name, options, extension):
    source, result = make_film(name, options), f"out.{extension}"
    assert run(source, result, "interval=100", "render=none") == []
    assert cues_of(result) == [(t, w.replace("<i>", "").replace("</i>", "")) for t, w in CUES]
    assert chapters_of(result) == CHAPTERS
    streams = probe(result)["streams"]
    assert [s["codec_type"] for s in streams] == ["video", "audio", "audio", "subtitle"]
    assert [s["tags"]["language"] for s in streams[2:]] == ["ita", "spa"]
    for index in (0, 1):
        assert abs(len(sound_of(result, index)) - len(sound_of(source, index))) <= 2048


@pytest.mark.parametrize(("channels", "kept"), [(4, [4]), (6, [6]), (8, [6]), (16, [])])
def test_a_cameras_many_channels(channels, kept):
    """A .mov's are for no speaker."""
    tones = "|".join(f"sin({1000 + 100 * i}*t)/16" for i in range(channels))
    source = make("in.mov", f"-f lavfi -i aevalsrc={tones}:d=0.4 -c:v libx264 -c:a pcm_s16le")
    notes = run(source, "out.mp4")
    written = [stream["channels"] for stream in probe("out.mp4")["streams"][1:]]
    assert written in (kept, [channels])
    assert any("Left out: sound" in note for note in notes) == (not written)


def test_what_cannot_be_kept_is_named():
    source = make_film("in.mp4", "-c:s mov_text -timecode 01:00:00:00 -frames:v 20")
    notes = run(source, "out.webm", "render=none")
    assert len(notes) == 2 and "tmcd" in notes[0] and "subtitles" in notes[1]
    assert chapters_of("out.webm") == CHAPTERS


def test_subtitles_that_overlap_or_never_come():
    Path("two.srt").write_text(
        "1\n00:00:00,000 --> 00:00:02,000\nfirst\n\n2\n00:00:01,000 --> 00:00:03,000\nsecond\n"
    )
    Path("none.srt").write_text("1\n00:10:00,000 --> 00:10:01,000\nlate\n")
    make("in.mkv", f"-i two.srt -i none.srt -map 0 -map 1 -map 2 {H264} -t 3", (64, 48), 30)
    assert run("in.mkv", "out.mp4", "render=none") == []
    assert cues_of("out.mp4") == [
        ("00:00:00,000 --> 00:00:02,000", "first"),
        ("00:00:02,000 --> 00:00:03,000", "second"),
    ]


def test_a_trimmed_file_keeps_its_end():
    """Trimming without encoding keeps the start, and hides it by an edit list."""
    make("whole.mp4", f"-f lavfi -i sine=d=4 {H264} -g 12", (64, 48), 40)
    ffmpeg("-ss 0.8 -i whole.mp4 -c copy in.mp4")
    assert run("in.mp4", "out.mp4", "render=none") == []
    assert len(frames("out.mp4")) == 32
    assert len(sound_of("out.mp4")) == pytest.approx(3.2 * 44100, abs=2048)


def test_streams_without_a_decoder(monkeypatch):
    make_cover()
    make("sound.mkv", f"{TONE} {H264} -c:a flac")
    make("video.mkv", "-i cover.jpg -map 0 -map 1 -c:v:0 ffv1 -c:v:1 copy")
    monkeypatch.setenv("GST_PLUGIN_FEATURE_RANK", "flacdec:NONE,avdec_flac:NONE,avdec_ffv1:NONE")
    (note,) = run("sound.mkv", "out.mp4")
    assert note.startswith("Left out") and "FLAC" in note
    done = attempt("video.mkv", "out.mkv")
    assert done.returncode == 1 and "no GStreamer plugin decodes the input's video" in done.stderr


@pytest.mark.parametrize("name", ["in.mkv", "in.mp4", "in.avi", "in.flv"])
def test_a_cut_video_is_written_as_far_as_it_goes(name):
    whole = make(name, f"{H264} -g 1 -movflags +faststart", count=30).read_bytes()
    assert run(name, "out.mkv", "render=none") == []
    Path(name).write_bytes(whole[: len(whole) * 3 // 5])
    done = attempt(name, "out.mkv", "render=none")
    assert done.returncode == 1 and "the input is cut short; the first 1." in done.stderr
    assert 10 <= len(frames("out.mkv")) < 19
