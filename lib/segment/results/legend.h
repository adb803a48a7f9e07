/* The names of one of a model's outputs and of its classes. It never changes, so all frames and
 * threads share one, which may outlive the model. */
#pragma once

#include <glib.h>

typedef struct {
  char *name;
  guint n_classes;
  GStrv class_names; /* by the model's own ids */
} GsLegend;

GsLegend *gs_legend_new (const char *name, char **class_names);
GsLegend *gs_legend_ref (GsLegend *legend);
void gs_legend_unref (GsLegend *legend);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GsLegend, gs_legend_unref)
