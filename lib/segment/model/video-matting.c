/* Robust Video Matting, whose ports are unmistakable whatever its weights. */
#include "segment/model/model-private.h"

#define VIDEO_MATTING_SIDE 512.0

static gboolean
has_ports (const GArray *ports, const char *const *names)
{
  for (; *names; names++)
    if (gs_find_port (ports, "port", *names, NULL) < 0)
      return FALSE;
  return TRUE;
}

gboolean
gs_is_video_matting (const GsModelFile *file)
{
  return has_ports (file->inputs, (const char *[]){ "src", "r1i", "r2i", "r3i", "r4i", NULL }) &&
      has_ports (file->outputs, (const char *[]){ "pha", "r1o", "r2o", "r3o", "r4o", NULL });
}

double
gs_video_matting_ratio (int width, int height)
{
  return MIN (VIDEO_MATTING_SIDE / MAX (width, height), 1);
}

void
gs_hints_from_ports (GsHints *hints, const GsModelFile *file)
{
  if (!gs_is_video_matting (file))
    return;
  hints->source = "the ports of Robust Video Matting";
  hints->labels = g_strsplit ("person", ",", -1);
  gs_hints_set_0_to_1 (hints);
}
