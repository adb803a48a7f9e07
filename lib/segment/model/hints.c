#include "segment/model/hints.h"

#include <math.h>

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
