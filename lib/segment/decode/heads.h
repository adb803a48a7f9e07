/* What the decoders of objects share in reading a model's outputs. */
#pragma once

#include "segment/decode/tail.h"
#include "segment/model/preparation.h"

/* A tensor with a row of fields for each candidate. Its other axes have a size of 1. */
typedef struct {
  GsNode *node;
  int row_axis, field_axis;
  int rows, fields;
} GsTable;

/* Takes @node as a table whose fields come last, or else first. FALSE if it has no such shape. */
gboolean gs_table_init (GsTable *table, GsNode *node, gboolean fields_last);

/* One field, among all of the table's @elements. */
float gs_table_get (const GsTable *table, GBytes *elements, int row, int field);

/* The smallest table that was joined into @table and holds its @count fields from *@first, which
 * becomes their place in that. It may add nodes to @graph. */
GsTable gs_table_narrow (GsGraph *graph, GsTable table, int *first, int count);

/* Whether its first four fields are sigmoids of their own, as a query's box is. */
gboolean gs_table_starts_with_sigmoids (GsGraph *graph, GsTable table);

/* Whether a decoder may use the model's @output: it feeds no state, and output-name, if it is set,
 * lists it. */
gboolean gs_head_may_use (const GsPreparation *self, guint output);

/* Whether the model's @output is a stack of maps over the picture, which @layout then describes. */
gboolean gs_head_find_maps (const GsPreparation *self, guint output, GsOutputLayout *layout);

/* These two make outputs of the graph. */
GsHeadFields gs_head_add_fields (GsPreparation *self, GsTable table, int first, int count);
void gs_head_add_masks (
    GsPreparation *self, GsHead *head, guint output, const GsOutputLayout *layout);

/* Gives the network a copy of @head, and the classes that the model's @output scores. */
gboolean gs_head_install (
    GsPreparation *self, const GsHead *head, guint output, guint n_classes, GError **error);

/* The interpret function of every reader of objects. */
gboolean gs_head_keep_precise (GsPreparation *self, GError **error);
