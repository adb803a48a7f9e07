#include "mask/guide.h"

#include <math.h>

/* A cell is a little larger than a mask pixel: colour brings back the detail. */
#define CELL_PER_MASK_PIXEL 1.25
#define MAX_CELLS 160000.0

GsGuide *
gs_guide_new (const GsStages *stages, const GsGridMap *to_mask, GError **error)
{
  GsDevice *device = gs_stages_get_device (stages);
  const GsFrameDesc *picture = gs_stages_get_picture (stages);
  const GsExtent frame = { picture->width, picture->height };
  const double mask_pixel = 1 / sqrt (to_mask->x.scale * to_mask->y.scale);
  const double finest = sqrt (gs_extent_area (frame) / MAX_CELLS);
  /* The cap keeps a blur's grid fine when the mask is tiny. */
  const double cell = CLAMP (mask_pixel * CELL_PER_MASK_PIXEL, finest, 3 * finest);
  g_autoptr (GsGuide) self = g_new0 (GsGuide, 1);

  self->cell = 2 * MAX ((int) (cell / 2 + 0.5), 1);
  self->size = gs_extent_in_cells (frame, self->cell);

  /* The first frame's motion is measured against zeros. */
  const gsize count = gs_extent_area (self->size);
  if (!(self->cells = gs_buffer_new_filled (device, NULL, count * GS_CELL_BYTES, error)) ||
      !(self->before = gs_buffer_new (device, count * 4 * sizeof (float), error)) ||
      !(self->marks = gs_buffer_new (device, (1 + count) * sizeof (int), error)))
    return NULL;
  return g_steal_pointer (&self);
}

void
gs_guide_free (GsGuide *self)
{
  if (!self)
    return;
  gs_buffer_free (self->marks);
  gs_buffer_free (self->before);
  gs_buffer_free (self->cells);
  g_free (self);
}

gboolean
gs_guide_update (
    GsGuide *self, const GsMaskRun *run, const GsFrame *frame, gboolean keep_motion, GError **error)
{
  return gs_stages_reduce (run, frame, self->cell, keep_motion, self->cells, error);
}

gboolean
gs_guide_remember (GsGuide *self, const GsMaskRun *run, GError **error)
{
  return gs_queue_copy (run->queue, self->before, 0, self->cells, 0, self->before->size, error);
}

gboolean
gs_guide_find_changes (GsGuide *self, const GsMaskRun *run, int slack, GError **error)
{
  const GsChangeParams params = { self->size, slack };

  return gs_queue_zero (run->queue, self->marks, 0, self->marks->size, error) &&
      GS_RUN_STAGE (run, error, find_changes, params, self->cells, self->before, self->marks);
}

gboolean
gs_guide_knows_of_cut (const GsGuide *self)
{
  return gs_device_is_cpu (self->marks->device) && *(const int *) self->marks->data;
}
