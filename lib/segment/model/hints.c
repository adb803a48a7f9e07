#include "segment/model/hints.h"

#include <math.h>
#include <string.h>

const char *
gs_model_task_explain_refusal (GsModelTask task)
{
  switch (task) {
    case GS_MODEL_TASK_KEY_POINTS:
      return "it finds key points, which are not supported";
    case GS_MODEL_TASK_ROTATED_BOXES:
      return "it finds rotated boxes, which are not supported";
    case GS_MODEL_TASK_DEPTH:
      return "it estimates depth";
    default:
      return NULL;
  }
}

void
gs_hints_clear (GsHints *self)
{
  g_strfreev (self->labels);
  g_free (self->fault);
}

static guint
read_channels (const GsItem *item, double scale, double values[3])
{
  guint n = gs_item_n_children (item);

  for (guint c = 0; c < 3; c++) {
    values[c] = gs_item_number (n ? gs_item_child (item, c % n) : item, NAN) / scale;
    if (!isfinite (values[c]))
      return 0;
  }
  return n == 2 || n > 4 ? 0 : 3;
}

void
gs_hints_set_normalisation (GsHints *self, double scale, const GsItem *mean, const GsItem *std)
{
  gboolean whole = read_channels (mean, scale, self->mean) && read_channels (std, scale, self->std);
  self->n_mean = self->n_std = whole ? 3 : 0;
}

void
gs_hints_set_0_to_1 (GsHints *self)
{
  self->n_mean = self->n_std = 1;
  self->mean[0] = 0;
  self->std[0] = 255;
}

void
gs_hints_set_imagenet (GsHints *self)
{
  self->n_mean = self->n_std = 3;
  memcpy (self->mean, (double[]){ GS_IMAGENET_MEAN }, sizeof self->mean);
  memcpy (self->std, (double[]){ GS_IMAGENET_STD }, sizeof self->std);
}
