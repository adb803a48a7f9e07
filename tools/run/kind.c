#include "run/kind.h"

#include "base/error.h"

#include <string.h>

#define CODECS(...) ((const char *const[]){ __VA_ARGS__, NULL })

static const char *const aac[] = { "avenc_aac bitrate=192000 ! aacparse",
  "voaacenc bitrate=192000 ! aacparse", NULL };
static const char *const xiph[] = { "opusenc bitrate=128000", "vorbisenc", NULL };

#define PLAIN_TEXT "text/x-raw,format=utf8"

static const GsRunKind kinds[] = {
  { ".mp4", "mp4mux", CODECS ("h264", "h265", "av1"), aac, PLAIN_TEXT, TRUE },
  { ".m4v", "mp4mux", CODECS ("h264", "h265", "av1"), aac, PLAIN_TEXT, TRUE },
  { ".mov", "qtmux", CODECS ("h264", "h265", "prores"), aac, PLAIN_TEXT, TRUE },
  { ".mkv", "matroskamux", CODECS ("h264", "h265", "vp9", "vp8", "av1", "ffv1"), xiph,
      PLAIN_TEXT "; application/x-ssa; application/x-ass", FALSE },
  /* WebM allows only WebVTT subtitles, which webmmux does not write. */
  { ".webm", "webmmux", CODECS ("vp9", "vp8", "av1"), xiph, NULL, FALSE },
  { ".png", .codecs = CODECS ("png") },
  { ".jpg", .codecs = CODECS ("jpeg") },
  { ".jpeg", .codecs = CODECS ("jpeg") },
};

static gboolean
ends_in (const char *path, const char *extension)
{
  const char *own = strrchr (path, '.');
  return own && g_ascii_strcasecmp (own, extension) == 0;
}

const GsRunKind *
gs_run_kind_nth (guint index)
{
  return index < G_N_ELEMENTS (kinds) ? &kinds[index] : NULL;
}

const GsRunKind *
gs_run_kind_find (const char *path, GError **error)
{
  g_autoptr (GString) known = g_string_new (NULL);

  for (guint i = 0; i < G_N_ELEMENTS (kinds); i++) {
    if (ends_in (path, kinds[i].extension))
      return &kinds[i];
    g_string_append_printf (known, " %s", kinds[i].extension);
  }
  g_set_error (error, GS_ERROR, GS_ERROR_UNSUPPORTED, "%s must end in one of%s", path, known->str);
  return NULL;
}

gboolean
gs_run_names_picture (const char *path)
{
  static const char *const only_read[] = { ".apng", ".jfif", ".jpe", ".tif", ".tiff", ".webp" };
  const GsRunKind *kind = gs_run_kind_find (path, NULL);

  for (guint i = 0; i < G_N_ELEMENTS (only_read); i++) {
    if (ends_in (path, only_read[i]))
      return TRUE;
  }
  return kind && !kind->muxer;
}
