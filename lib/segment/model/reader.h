/* How a decoder reads a model's outputs. preparation.h has what it works with. */
#pragma once

#include <glib.h>

typedef struct GsPreparation GsPreparation;

typedef struct {
  /* Whether the results are of its kind. NULL takes those that no other decoder does. */
  gboolean (*recognise) (GsPreparation *self);

  /* Makes the graph's outputs, and the network's masks or head; or says why it cannot. */
  gboolean (*add_outputs) (GsPreparation *self, GError **error);

  /* Completes the network from its optimised graph, which it may edit. May be NULL. */
  gboolean (*interpret) (GsPreparation *self, GError **error);
} GsReader;
