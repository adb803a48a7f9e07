#include "run-kind.h"

#include "base/error.h"

#include <string.h>

#define ENCODERS(...) ((const GsRunEncoder *const[]){ __VA_ARGS__, NULL })

/* Players expect 4:2:0. */
#define YUV_8 "video/x-raw,format=I420"
#define YUV_10 "video/x-raw,format=I420_10LE"
/* In full range, each grey level is its own luma. */
#define YUV_LEVELS YUV_8 ",colorimetry=1:3:5:1"

/* With B-frames, mp4mux cuts off the end of video whose rate varies. */
#define X264 "x264enc speed-preset=faster bframes=0 "
#define X264_LOSSY X264 "pass=qual quantizer=20 bitrate=100000 ! h264parse"
#define VPX "deadline=1 threads=4 "

static const GsRunEncoder x264 = { YUV_8, X264_LOSSY };
static const GsRunEncoder x264_deep = { YUV_10, X264_LOSSY };
static const GsRunEncoder x264_exact = { YUV_LEVELS, X264 "pass=quant quantizer=0 ! h264parse" };
static const GsRunEncoder openh264 = { YUV_8, "openh264enc bitrate=10000000 ! h264parse" };
/* Phones and televisions play 10 bits as H.265, and few do as H.264. */
static const GsRunEncoder x265_deep = { YUV_10 ",width=[64,16384],height=[64,16384]",
  "x265enc speed-preset=veryfast option-string=crf=20:bframes=0 log-level=error ! h265parse" };
/* VP8 cannot signal any other colorimetry. */
static const GsRunEncoder vp8 = { YUV_8 ",colorimetry=bt601",
  "vp8enc " VPX "end-usage=cq cq-level=8 target-bitrate=20000000" };
static const GsRunEncoder vp9_exact = { YUV_LEVELS,
  "vp9enc cpu-used=5 " VPX "min-quantizer=0 max-quantizer=0" };

static const GsRunEncoder png = { "video/x-raw,format={RGB,RGBA,GRAY8}", "pngenc" };
/* JFIF's YCbCr is BT.601's in full range. Given RGB, jpegenc would store RGB. */
#define JFIF "video/x-raw,format=Y444,colorimetry=1:4:7:1; video/x-raw,format=GRAY8"
static const GsRunEncoder jpeg = { JFIF, "jpegenc idct-method=islow quality=92" };

static const char *const aac[] = { "avenc_aac bitrate=192000 ! aacparse",
  "voaacenc bitrate=192000 ! aacparse", NULL };
static const char *const xiph[] = { "opusenc bitrate=128000", "vorbisenc", NULL };

#define PLAIN_TEXT "text/x-raw,format=utf8"
#define MP4 \
  .video = ENCODERS (&x264, &openh264), .deep = ENCODERS (&x265_deep, &x264_deep), \
  .labels = ENCODERS (&x264_exact), .audio = aac, .subtitles = PLAIN_TEXT, .is_mp4 = TRUE
#define JPEG .video = ENCODERS (&jpeg), .is_always_lossy = TRUE

static const GsRunKind kinds[] = {
  { ".mp4", "mp4mux", MP4 },
  { ".m4v", "mp4mux", MP4 },
  { ".mov", "qtmux", MP4 },
  { ".mkv", "matroskamux", .video = ENCODERS (&x264, &openh264, &vp8),
      .deep = ENCODERS (&x265_deep, &x264_deep), .labels = ENCODERS (&x264_exact, &vp9_exact),
      .audio = xiph, .subtitles = PLAIN_TEXT "; application/x-ssa; application/x-ass" },
  /* WebM allows only WebVTT subtitles, which webmmux does not write. vp9enc does not label HDR. */
  { ".webm", "webmmux", .video = ENCODERS (&vp8), .labels = ENCODERS (&vp9_exact), .audio = xiph },
  { ".png", .video = ENCODERS (&png), .labels = ENCODERS (&png), .has_alpha = TRUE },
  { ".jpg", JPEG },
  { ".jpeg", JPEG },
};

const GsRunKind *
gs_run_kind_find (const char *path, GError **error)
{
  const char *extension = strrchr (path, '.');
  g_autoptr (GString) known = g_string_new (NULL);

  for (guint i = 0; i < G_N_ELEMENTS (kinds); i++) {
    if (extension && g_ascii_strcasecmp (extension, kinds[i].extension) == 0)
      return &kinds[i];
    g_string_append_printf (known, " %s", kinds[i].extension);
  }
  g_set_error (error, GS_ERROR, GS_ERROR_UNSUPPORTED, "%s must end in one of%s", path, known->str);
  return NULL;
}
