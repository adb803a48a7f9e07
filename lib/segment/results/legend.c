#include "segment/results/legend.h"

GsLegend *
gs_legend_new (const char *name, char **class_names)
{
  GsLegend *self = g_atomic_rc_box_new (GsLegend);

  *self = (GsLegend){ g_strdup (name), g_strv_length (class_names), g_strdupv (class_names) };
  return self;
}

GsLegend *
gs_legend_ref (GsLegend *self)
{
  return g_atomic_rc_box_acquire (self);
}

static void
clear (gpointer data)
{
  GsLegend *self = data;

  g_free (self->name);
  g_strfreev (self->class_names);
}

void
gs_legend_unref (GsLegend *self)
{
  g_atomic_rc_box_release_full (self, clear);
}
