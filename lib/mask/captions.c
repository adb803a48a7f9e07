#include "mask/captions.h"

#include "mask/font.h"

#define LINES_PER_FRAME 36
#define MIN_LINE_HEIGHT 12

/* Work-items on a GPU: for a row of a plate, and the plates that are written side by side. */
#define LANES 128
#define PLATES_AT_ONCE 32

struct GsCaptions {
  GsCaptionParams params;
  guint max_objects;
  GsBuffer *glyphs, *names, *plates;
};

static GsName
spell (const char *name, guint id)
{
  g_autofree char *ascii = g_utf8_validate (name, -1, NULL) ? g_str_to_ascii (name, "C") : NULL;
  g_autofree char *number = g_strdup_printf ("(%u)", id);
  const char *text = ascii && (!strchr (ascii, '?') || strchr (name, '?')) ? ascii : number;
  const guint length = MIN (strlen (text), GS_NAME_LENGTH);
  GsName result = { { length } };

  for (guint i = 1; i <= length; i++)
    result.length_and_glyphs[i / 4] |= gs_font_find_glyph (text[i - 1]) << i % 4 * 8;
  return result;
}

GsCaptions *
gs_captions_new (const GsStages *stages, const char *const *class_names, guint max_objects,
    GsOrientation orientation, GError **error)
{
  GsDevice *device = gs_stages_get_device (stages);
  const GsFrameDesc *picture = gs_stages_get_picture (stages);
  const GsExtent upright =
      gs_orientation_turn_size (orientation, (GsExtent){ picture->width, picture->height });
  const GsExtent glyph = gs_font_get_glyph_size (
      MAX (MIN (upright.width, upright.height) / LINES_PER_FRAME, MIN_LINE_HEIGHT));
  const guint n_names = g_strv_length ((char **) class_names);
  g_autofree guint8 *pixels = gs_font_draw (glyph);
  g_autofree GsName *names = g_new (GsName, n_names);
  g_autoptr (GsCaptions) self = g_new0 (GsCaptions, 1);

  self->max_objects = max_objects;
  self->params = (GsCaptionParams){ .upright = upright,
    .transposed = orientation.transposed,
    .mirrored_x = orientation.mirrored_x,
    .mirrored_y = orientation.mirrored_y,
    .glyph = glyph };
  for (guint i = 0; i < n_names; i++)
    names[i] = spell (class_names[i], i);

  if (!(self->glyphs = gs_buffer_new_filled (
            device, pixels, gs_extent_area (glyph) * gs_font_count_glyphs (), error)) ||
      !(self->names = gs_buffer_new_filled (device, names, n_names * sizeof *names, error)) ||
      !(self->plates = gs_buffer_new (device, max_objects * sizeof (GsPlate), error)))
    return NULL;
  return g_steal_pointer (&self);
}

void
gs_captions_free (GsCaptions *self)
{
  if (!self)
    return;
  gs_buffer_free (self->plates);
  gs_buffer_free (self->names);
  gs_buffer_free (self->glyphs);
  g_free (self);
}

gboolean
gs_captions_write (GsCaptions *self, const GsMaskRun *run, const GsBuffer *scene,
    const GsBuffer *palette, const GsFrame *frame, GError **error)
{
  const GsComponent *c = gs_stages_get_picture (run->stages)->format->components;
  GsCaptionParams placing = self->params, writing = self->params;
  const GsBuffer *planes[GS_MAX_COMPONENTS];

  placing.items = (GsExtent){ self->max_objects, 1 };
  writing.items = (GsExtent){ gs_stages_count_lanes (run->stages, LANES),
    writing.glyph.height * gs_stages_count_lanes (run->stages, PLATES_AT_ONCE) };
  for (int i = 0; i < GS_MAX_COMPONENTS; i++) {
    const GsPlane *plane = &frame->planes[c[i].plane];
    planes[i] = plane->buffer;
    writing.components[i] = (GsSampleMap){ { plane->offset, plane->stride }, c[i].offset, c[i].step,
      c[i].shift_x, c[i].shift_y, c[i].bit_shift, gs_component_max (&c[i]) };
  }
  return GS_RUN_STAGE (run, error, place_captions, placing, scene, self->names, self->plates) &&
      GS_RUN_STAGE (run, error, write_captions, writing, scene, self->names, self->plates,
          self->glyphs, palette, planes[0], planes[1], planes[2], planes[3]);
}
