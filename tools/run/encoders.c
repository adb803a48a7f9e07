#include "run/encoders.h"

#include "base/error.h"
#include "mask/render.h"

#define RAW(formats) "video/x-raw,format={" formats "}"
#define YUV_8 "I420,Y42B,Y444"
#define YUV_10 "I420_10LE,I422_10LE,Y444_10LE"
/* In full range, each grey level is its own luma. */
#define LEVELS RAW ("I420") ",colorimetry=1:3:5:1"
/* What players take video for that does not say. */
#define UNLABELLED ",colorimetry=bt601"
#define SRGB ",colorimetry=sRGB"

#define LOSSY GS_RUN_FOR_PICTURES
#define LOSSLESS (GS_RUN_FOR_PICTURES | GS_RUN_FOR_LABELS | GS_RUN_HAS_ALPHA)
#define APART (LOSSY | GS_RUN_HAS_ALPHA | GS_RUN_ALPHA_APART)

/* A fixed quantiser needs to be a little higher than a rate factor for the same size. */
#define HARDWARE(codec, element, settings, ...) \
  { \
    codec, element, LOSSY | GS_RUN_IS_HARDWARE, RAW ("NV12"), settings, { 51, 22, 12 }, \
        .after = codec "parse", __VA_ARGS__ \
  }
#define NVENC "rc-mode=constqp qp-const=@ gop-size=60"
#define VA "rate-control=cqp qpi=@ qpp=@ b-frames=0 key-int-max=60"
#define VAAPI "rate-control=cqp init-qp=@ max-bframes=0 keyframe-period=60"
#define JETSON \
  "ratecontrol-enable=false quant-i-frames=@ quant-p-frames=@ iframeinterval=60 idrinterval=60"
#define TO_NVMM "nvvidconv ! capsfilter caps=\"video/x-raw(memory:NVMM),format=NV12\""
#define ALL_HARDWARE(codec) \
  HARDWARE (codec, "nv" codec "enc", NVENC), \
      HARDWARE (codec, "nvv4l2" codec "enc", JETSON, .before = TO_NVMM), \
      HARDWARE (codec, "va" codec "enc", VA), HARDWARE (codec, "va" codec "lpenc", VA), \
      HARDWARE (codec, "vaapi" codec "enc", VAAPI)

/* With B-frames, mp4mux cuts off the end of video whose rate varies. */
#define X264 "speed-preset=faster bframes=0 "
#define X26X_LIVE "speed-preset=veryfast tune=zerolatency key-int-max=60"
/* Under any limit on the rate, x264 makes frames grey that last for long. */
#define X264_LOSSY \
  X264 "pass=qual quantizer=@ vbv-buf-capacity=0", { 50, 20, 10 }, X26X_LIVE, .after = "h264parse"
#define FIXED " min-quantizer=@ max-quantizer=@ lag-in-frames=0 threads=4"
#define VP8 \
  "deadline=1 cpu-used=-4" FIXED, \
  { \
    56, 10, 0 \
  }
#define VP9 "deadline=1 cpu-used=5 row-mt=true" FIXED
#define PRORES \
  " pass=quant quantizer=@ threads=0 vendor=apl0", \
  { \
    16, 4, 1 \
  }

/* Best first, among those that keep as much of the picture. */
static const GsRunEncoder encoders[] = {
  ALL_HARDWARE ("h264"),
  { "h264", "x264enc", LOSSY, RAW (YUV_8), X264_LOSSY },
  { "h264", "x264enc", GS_RUN_FOR_LABELS, LEVELS, X264 "pass=quant quantizer=0", .live = X26X_LIVE,
      .after = "h264parse" },
  { "h264", "openh264enc", LOSSY, RAW ("I420"), "bitrate=100000000 qp-min=@ qp-max=@",
      { 51, 20, 12 }, .after = "h264parse" },
  ALL_HARDWARE ("h265"),
  /* Phones and televisions play 10 bits as H.265, and few do as H.264. */
  { "h265", "x265enc", LOSSY, RAW (YUV_8 "," YUV_10) ",width=[64,16384],height=[64,16384]",
      "speed-preset=veryfast option-string=crf=@:bframes=0 log-level=error", { 50, 20, 10 },
      X26X_LIVE, .after = "h265parse" },
  { "h264", "x264enc", LOSSY, RAW (YUV_10), X264_LOSSY },
  { "vp9", "vp9enc", LOSSY, RAW ("I420,Y444," YUV_10), VP9, .quantiser = { 63, 16, 2 } },
  { "vp9", "vp9enc", APART, RAW ("A420"), VP9, .quantiser = { 63, 16, 2 } },
  { "vp9", "vp9enc", GS_RUN_FOR_LABELS, LEVELS, .settings = VP9 },
  { "vp8", "vp8enc", LOSSY, RAW ("I420") UNLABELLED, .settings = VP8 },
  { "vp8", "vp8enc", APART, RAW ("A420") UNLABELLED, .settings = VP8 },
  { "av1", "av1enc", LOSSY, RAW ("I420,Y444") UNLABELLED,
      "usage-profile=realtime cpu-used=8 end-usage=cbr" FIXED, { 63, 16, 2 }, .after = "av1parse" },
  { "prores", "avenc_prores_ks", LOSSY, RAW ("I422_10LE"), .settings = "profile=hq" PRORES },
  { "prores", "avenc_prores_ks", LOSSY, RAW ("Y444_10LE"), .settings = "profile=4444" PRORES },
  { "prores", "avenc_prores_ks", LOSSY | GS_RUN_HAS_ALPHA, RAW ("RGBA") SRGB, "profile=4444" PRORES,
      .before = "videoconvert dither=none ! "
                "capsfilter caps=video/x-raw,format=A444_10LE,colorimetry=bt709" },
  { "ffv1", "avenc_ffv1", LOSSLESS, RAW ("GRAY8," YUV_8 "," YUV_10 ",BGRA"), .settings = "" },
  { "png", "pngenc", LOSSLESS, RAW ("RGB,RGBA") SRGB ";" RAW ("GRAY8"), .settings = "" },
  /* JFIF's YCbCr is BT.601's in full range. Given RGB, jpegenc would store RGB. */
  { "jpeg", "jpegenc", LOSSY, RAW ("Y444") ",colorimetry=1:4:7:1;" RAW ("GRAY8"),
      "idct-method=islow quality=@", .quantiser = { 0, 92, 100 } },
};

static gboolean
is_called (const GsRunEncoder *encoder, const char *name)
{
  static const char *const synonyms[][2] = { { "avc", "h264" }, { "h.264", "h264" },
    { "hevc", "h265" }, { "h.265", "h265" }, { "jpg", "jpeg" } };

  for (guint i = 0; i < G_N_ELEMENTS (synonyms); i++) {
    if (g_ascii_strcasecmp (name, synonyms[i][0]) == 0)
      name = synonyms[i][1];
  }
  return g_ascii_strcasecmp (name, encoder->codec) == 0 || g_str_equal (name, encoder->element);
}

/* @codec may be NULL. */
static GPtrArray *
filter (const GsRunKind *kind, const char *codec, GsRunTraits traits)
{
  GPtrArray *found = g_ptr_array_new ();

  for (guint i = 0; i < G_N_ELEMENTS (encoders); i++) {
    if (g_strv_contains (kind->codecs, encoders[i].codec) &&
        (!codec || is_called (&encoders[i], codec)) && (encoders[i].traits & traits) == traits)
      g_ptr_array_add (found, (gpointer) &encoders[i]);
  }
  return found;
}

static gboolean
has_any (const GsRunKind *kind, const char *codec, GsRunTraits traits)
{
  g_autoptr (GPtrArray) found = filter (kind, codec, traits);
  return found->len > 0;
}

static void
explain_refusal (const GsRunKind *kind, const char *codec, GsRunTraits traits, GError **error)
{
  const char *harm = traits & GS_RUN_HAS_ALPHA ? "lose the transparency of render=alpha"
                                               : "change the ids of render=labels";
  g_autoptr (GString) codecs = g_string_new (NULL), kinds = g_string_new (NULL);
  const GsRunKind *other;

  for (const char *const *name = kind->codecs; *name; name++) {
    if (has_any (kind, *name, traits))
      g_string_append_printf (codecs, " %s", *name);
  }
  for (guint i = 0; (other = gs_run_kind_nth (i)); i++) {
    if (has_any (other, NULL, traits))
      g_string_append_printf (kinds, " %s", other->extension);
  }
  if (!codecs->len)
    g_set_error (error, GS_ERROR, GS_ERROR_INVALID, "a %s file would %s; write one of%s",
        kind->extension, harm, kinds->str);
  else if (has_any (kind, codec, 0))
    g_set_error (error, GS_ERROR, GS_ERROR_INVALID,
        "%s would %s; for a %s file, --codec takes one of%s", codec, harm, kind->extension,
        codecs->str);
  else
    g_set_error (error, GS_ERROR, GS_ERROR_INVALID,
        "'%s' is no codec for a %s file; --codec takes one of%s", codec, kind->extension,
        codecs->str);
}

GPtrArray *
gs_run_list_encoders (const GsRunKind *kind, const GsRunWishes *wishes, int render, GError **error)
{
  const GsRunTraits traits = render == GS_RENDER_LABELS ? GS_RUN_FOR_LABELS
      : render == GS_RENDER_ALPHA                       ? GS_RUN_HAS_ALPHA
                                                        : GS_RUN_FOR_PICTURES;
  g_autoptr (GPtrArray) found = filter (kind, wishes->codec, traits);

  if (found->len)
    return g_steal_pointer (&found);
  explain_refusal (kind, wishes->codec, traits, error);
  return NULL;
}

static void
append_element (GString *text, const GsRunEncoder *encoder, int quantiser, gboolean is_live)
{
  g_autofree char *number = g_strdup_printf ("%d", quantiser);

  g_string_append_printf (text, "%s %s %s", encoder->element, encoder->settings,
      is_live && encoder->live ? encoder->live : "");
  g_string_replace (text, "@", number, 0);
}

char *
gs_run_describe_encoder (const GsRunEncoder *encoder, int quality, gboolean is_live)
{
  static const char opaque[] = "! capsfilter caps=video/x-raw,format=I420 ! ";
  /* A player can start only where both streams have a key frame. */
  static const char in_step[] = " keyframe-mode=disabled keyframe-max-dist=60";
  const int worst = encoder->quantiser.worst, best = encoder->quantiser.best;
  const int quantiser = quality < 0 ? encoder->quantiser.usual
                                    : (worst * (100 - quality) + best * quality + 50) / 100;
  GString *text = g_string_new (NULL);

  if (encoder->before)
    g_string_append_printf (text, "%s ! ", encoder->before);
  if (encoder->traits & GS_RUN_ALPHA_APART) {
    g_string_append_printf (
        text, "tee name=planes ! queue ! videoconvert name=alpha-in %s", opaque);
    append_element (text, encoder, quantiser / 2, is_live);
    g_string_append_printf (text,
        "%s ! appsink name=alpha-out sync=false async=false planes. ! videoconvert %s", in_step,
        opaque);
  }
  append_element (text, encoder, quantiser, is_live);
  g_string_append_printf (
      text, "%s name=encoder", encoder->traits & GS_RUN_ALPHA_APART ? in_step : "");
  if (encoder->after)
    g_string_append_printf (text, " ! %s", encoder->after);
  return g_string_free (text, FALSE);
}
