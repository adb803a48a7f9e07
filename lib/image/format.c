#include "image/format.h"

#include <string.h>

/* clang-format off */
#define FULL(plane, offset, step) { 8, plane, offset, step, 0, 0, 0 }
#define C422(plane, offset, step) { 8, plane, offset, step, 1, 0, 0 }
#define C420(plane, offset, step) { 8, plane, offset, step, 1, 1, 0 }
#define RGB24(name, r, g, b) \
  { name, GS_MODEL_RGB, 1, { FULL (0, r, 3), FULL (0, g, 3), FULL (0, b, 3) }, FALSE }
#define RGB32(name, r, g, b, a, padding) \
  { name, GS_MODEL_RGB, 1, \
    { FULL (0, r, 4), FULL (0, g, 4), FULL (0, b, 4), FULL (0, a, 4) }, padding }
#define YUV(name, planes, ...) { name, GS_MODEL_YUV, planes, { __VA_ARGS__ }, FALSE }

static const GsFormat formats[] = {
  YUV ("NV12", 2, FULL (0, 0, 1), C420 (1, 0, 2), C420 (1, 1, 2)),
  YUV ("NV21", 2, FULL (0, 0, 1), C420 (1, 1, 2), C420 (1, 0, 2)),
  YUV ("NV16", 2, FULL (0, 0, 1), C422 (1, 0, 2), C422 (1, 1, 2)),
  YUV ("I420", 3, FULL (0, 0, 1), C420 (1, 0, 1), C420 (2, 0, 1)),
  YUV ("YV12", 3, FULL (0, 0, 1), C420 (2, 0, 1), C420 (1, 0, 1)),
  YUV ("Y42B", 3, FULL (0, 0, 1), C422 (1, 0, 1), C422 (2, 0, 1)),
  YUV ("Y444", 3, FULL (0, 0, 1), FULL (1, 0, 1), FULL (2, 0, 1)),
  YUV ("A420", 4, FULL (0, 0, 1), C420 (1, 0, 1), C420 (2, 0, 1), FULL (3, 0, 1)),
  YUV ("YUY2", 1, FULL (0, 0, 2), C422 (0, 1, 4), C422 (0, 3, 4)),
  YUV ("YVYU", 1, FULL (0, 0, 2), C422 (0, 3, 4), C422 (0, 1, 4)),
  YUV ("UYVY", 1, FULL (0, 1, 2), C422 (0, 0, 4), C422 (0, 2, 4)),
  YUV ("AYUV", 1, FULL (0, 1, 4), FULL (0, 2, 4), FULL (0, 3, 4), FULL (0, 0, 4)),
  YUV ("P010_10LE", 2, { 10, 0, 0, 2, 0, 0, 6 }, { 10, 1, 0, 4, 1, 1, 6 }, { 10, 1, 2, 4, 1, 1, 6 }),
  YUV ("I420_10LE", 3, { 10, 0, 0, 2, 0, 0, 0 }, { 10, 1, 0, 2, 1, 1, 0 }, { 10, 2, 0, 2, 1, 1, 0 }),
  YUV ("I422_10LE", 3, { 10, 0, 0, 2, 0, 0, 0 }, { 10, 1, 0, 2, 1, 0, 0 }, { 10, 2, 0, 2, 1, 0, 0 }),
  YUV ("Y444_10LE", 3, { 10, 0, 0, 2, 0, 0, 0 }, { 10, 1, 0, 2, 0, 0, 0 }, { 10, 2, 0, 2, 0, 0, 0 }),
  RGB32 ("RGBA", 0, 1, 2, 3, FALSE),
  RGB32 ("BGRA", 2, 1, 0, 3, FALSE),
  RGB32 ("ARGB", 1, 2, 3, 0, FALSE),
  RGB32 ("ABGR", 3, 2, 1, 0, FALSE),
  RGB32 ("RGBx", 0, 1, 2, 3, TRUE),
  RGB32 ("BGRx", 2, 1, 0, 3, TRUE),
  RGB32 ("xRGB", 1, 2, 3, 0, TRUE),
  RGB32 ("xBGR", 3, 2, 1, 0, TRUE),
  RGB24 ("RGB", 0, 1, 2),
  RGB24 ("BGR", 2, 1, 0),
  { "GRAY8", GS_MODEL_GRAY, 1, { FULL (0, 0, 1) }, FALSE },
  { "GRAY16_LE", GS_MODEL_GRAY, 1, { { 16, 0, 0, 2, 0, 0, 0 } }, FALSE },
};
/* clang-format on */

const GsFormat *
gs_format_nth (guint index)
{
  return index < G_N_ELEMENTS (formats) ? &formats[index] : NULL;
}

const GsFormat *
gs_format_find (const char *name)
{
  for (guint i = 0; i < G_N_ELEMENTS (formats); i++) {
    if (strcmp (formats[i].name, name) == 0)
      return &formats[i];
  }
  return NULL;
}

gsize
gs_format_row_bytes (const GsFormat *format, guint plane, int width)
{
  gsize bytes = 0;
  for (int c = 0; c < GS_MAX_COMPONENTS; c++) {
    const GsComponent *component = &format->components[c];
    if (component->depth && component->plane == plane)
      bytes = MAX (bytes, (gsize) gs_subsampled (width, component->shift_x) * component->step);
  }
  return bytes;
}

int
gs_format_plane_rows (const GsFormat *format, guint plane, int height)
{
  for (int c = 0; c < GS_MAX_COMPONENTS; c++) {
    const GsComponent *component = &format->components[c];
    if (component->depth && component->plane == plane)
      return gs_subsampled (height, component->shift_y);
  }
  return 0;
}
