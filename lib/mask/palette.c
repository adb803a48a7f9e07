#include "mask/palette.h"

#include "mask/stages.h"

#include <math.h>

void
gs_palette_encode (const GsFrameDesc *picture, guint32 argb, float levels[GS_MAX_COMPONENTS])
{
  double codes[GS_MAX_COMPONENTS];

  gs_colour_encode (picture->format, &picture->colour, argb, codes);
  for (int c = 0; c < GS_MAX_COMPONENTS; c++) {
    const GsComponent *component = &picture->format->components[c];
    levels[c] = component->depth ? CLAMP (codes[c] / gs_component_max (component), 0, 1) : 0;
  }
}

/* Steps of the golden ratio keep any run of labels far apart in hue. Label 1 is green. */
static guint32
colour_of_label (int label)
{
  const double peak = label / 8 % 2 ? 0.6 : 1, pale = label / 16 % 3 * 0.3;
  guint32 argb = 0xff;

  for (int c = 0; c < 3; c++) {
    const double hue = fmod (0.715 + 0.618034 * label + (3 - c) / 3.0, 1);
    const double pure = CLAMP (fabs (6 * hue - 3) - 1, 0, 1);
    argb = argb << 8 | lround ((pure * (1 - pale) + pale) * peak * 255);
  }
  return argb;
}

static guint32
ink_on (guint32 argb)
{
  const double luma = 0.299 * (argb >> 16 & 255) + 0.587 * (argb >> 8 & 255) + 0.114 * (argb & 255);
  return luma > 128 ? 0xff000000 : 0xffffffff;
}

GsBuffer *
gs_palette_new (GsDevice *device, const GsFrameDesc *picture, GError **error)
{
  float colours[2][GS_PALETTE_SIZE][GS_MAX_COMPONENTS];

  for (int label = 0; label < GS_PALETTE_SIZE; label++) {
    gs_palette_encode (picture, colour_of_label (label), colours[0][label]);
    gs_palette_encode (picture, ink_on (colour_of_label (label)), colours[1][label]);
  }
  return gs_buffer_new_filled (device, colours, sizeof colours, error);
}
