#include "segment/decode/heads.h"

#include <math.h>

/* How far, in cells, maps may be from the picture's proportions. */
#define MAX_MISFIT 1.0

/* ---- Tables ---- */

gboolean
gs_table_init (GsTable *table, GsNode *node, gboolean fields_last)
{
  const GsShape *shape = &node->shape;
  const int last = shape->rank - 1;

  if (shape->rank < 2 || gs_shape_span (shape, 0, last - 1) != 1 || gs_shape_count (shape) == 0)
    return FALSE;
  *table = (GsTable){ .node = node, .row_axis = last - fields_last };
  table->field_axis = last - !fields_last;
  table->rows = shape->dims[table->row_axis];
  table->fields = shape->dims[table->field_axis];
  return TRUE;
}

float
gs_table_get (const GsTable *table, GBytes *elements, int row, int field)
{
  const float *values = g_bytes_get_data (elements, NULL);

  return table->field_axis > table->row_axis ? values[(gsize) row * table->fields + field]
                                             : values[(gsize) field * table->rows + row];
}

/* Moves @table to the operand that holds the same fields, before any function of one number. */
static gboolean
step_back (GsTable *table, int *first, int count)
{
  const GsNode *node = table->node;
  const GsWalk *walk = &node->params.walk;
  const int rows = table->rows, last = node->shape.rank - 1;
  gboolean fields_last = table->field_axis == last;
  int place = *first;

  if (node->n_inputs == 0)
    return FALSE;

  GsNode *operand = node->inputs[0];
  if (node->op == GS_OP_CONCAT && node->params.axis == table->field_axis) {
    for (guint i = 1; place >= operand->shape.dims[table->field_axis]; i++) {
      place -= operand->shape.dims[table->field_axis];
      operand = node->inputs[i];
    }
  } else if (node->op == GS_OP_COPY) {
    if (walk->step[last] != 1 || walk->step[last - 1] != 1 ||
        MIN (walk->axes[last], walk->axes[last - 1]) != last - 1)
      return FALSE;
    place += walk->start[table->field_axis];
    fields_last = walk->axes[table->field_axis] == last;
  } else if (node->op != GS_OP_UNARY) {
    return FALSE;
  }
  *first = place;
  return gs_table_init (table, operand, fields_last) && table->rows == rows &&
      place + count <= table->fields;
}

GsTable
gs_table_narrow (GsGraph *graph, GsTable table, int *first, int count)
{
  g_autoptr (GPtrArray) functions = g_ptr_array_new ();
  GsTable next = table;
  guint n_functions = 0;

  for (int place = *first; table.fields > count;) {
    if (next.node->op == GS_OP_UNARY)
      g_ptr_array_add (functions, next.node);
    if (!step_back (&next, &place, count))
      break;
    if (next.fields < table.fields) {
      table = next;
      *first = place;
      n_functions = functions->len;
    }
  }
  while (n_functions-- > 0 && !graph->error) {
    GsNode *node = gs_build_like (graph, functions->pdata[n_functions], &table.node);
    table.node = node ? node : table.node;
  }
  return table;
}

gboolean
gs_table_starts_with_sigmoids (GsGraph *graph, GsTable table)
{
  int first = 0;
  const GsTable boxes = gs_table_narrow (graph, table, &first, MIN (table.fields, 4));
  g_autoptr (GBytes) rest = boxes.fields == 4 ? gs_tail_rest (boxes.node) : NULL;
  gboolean all = rest && table.fields > 4;

  for (int i = 0; all && i < 4 * boxes.rows; i++)
    all = gs_table_get (&boxes, rest, i / 4, i % 4) == GS_RESTING_PROBABILITY;
  return all;
}

/* ---- The model's outputs ---- */

gboolean
gs_head_may_use (const GsPreparation *self, guint output)
{
  gboolean is_named = self->n_chosen == 0;

  for (guint i = 0; i < self->n_chosen; i++)
    is_named |= self->chosen[i] == output;
  return is_named && !gs_preparation_feeds_state (self, output);
}

static gboolean
fits_picture (const GsPictureInput *picture, const int *sides)
{
  return MIN (sides[0], sides[1]) > 1 && sides[0] <= picture->height &&
      fabs (sides[0] - (double) sides[1] * picture->height / picture->width) <= MAX_MISFIT;
}

/* Where the graph does not show which axes are the picture's, their proportions may. */
gboolean
gs_head_find_maps (const GsPreparation *self, guint output, GsOutputLayout *layout)
{
  const GsShape *shape = &self->results[output]->shape;
  const int *dims = shape->dims;

  *layout = self->layouts[output];
  if (layout->is_grid || shape->rank != 4 || dims[0] != 1)
    return layout->is_grid && !layout->flat && shape->rank >= 3;

  const gboolean first = fits_picture (&self->network->picture, dims + 2);
  const gboolean last = fits_picture (&self->network->picture, dims + 1);
  *layout = first && (self->planar || !last)
      ? (GsOutputLayout){ .rows = dims[2],
          .columns = dims[3],
          .channels = dims[1],
          .order = { 2, 3, 1 } }
      : (GsOutputLayout){
          .rows = dims[1], .columns = dims[2], .channels = dims[3], .order = { 1, 2, 3 }
        };
  return first || last;
}

/* ---- The graph's outputs ---- */

GsHeadFields
gs_head_add_fields (GsPreparation *self, GsTable table, int first, int count)
{
  GsGraph *graph = self->graph;

  table = gs_table_narrow (graph, table, &first, count);

  const int extra = table.node->shape.rank - 3, *sizes = table.node->shape.dims + extra + 1;
  GsHeadFields fields = { 0, table.row_axis - extra, table.field_axis - extra, first };
  GsNode *node = gs_build_retype (
      graph, gs_build_reshape (graph, table.node, GS_SHAPE (1, sizes[0], sizes[1])), GS_TYPE_F32);

  while (
      fields.output < graph->outputs->len && gs_graph_output (graph, fields.output)->node != node)
    fields.output++;
  if (fields.output == graph->outputs->len)
    gs_graph_add_output (graph, table.node->name, GS_TYPE_F32, node);
  return fields;
}

void
gs_head_add_masks (GsPreparation *self, GsHead *head, guint output, const GsOutputLayout *layout)
{
  head->has_masks = TRUE;
  head->masks = self->graph->outputs->len;
  gs_preparation_add_maps (self, output, layout);
  g_string_append_printf (self->report, "output '%s' holds %s\n",
      gs_model_file_output (self->file, output)->name,
      head->n_coefficients ? "prototypes of masks" : "the logits of each query's mask");
}

static void
report (GsPreparation *self, const GsHead *head)
{
  static const char *const ratings[] = {
    [GS_RATING_BEST] = "a probability for each class",
    [GS_RATING_GIVEN] = "a score and a class id",
    [GS_RATING_SIGMOID] = "logits for a sigmoid",
    [GS_RATING_SOFTMAX] = "logits for a softmax",
  };
  const GsPictureInput *picture = &self->network->picture;
  char number[G_ASCII_DTOSTR_BUF_SIZE];
  GString *text = self->report;

  g_string_append_printf (text, "each of %d candidates has %s%s", head->rows,
      head->has_objectness ? "an objectness, " : "", ratings[head->rating]);
  if (head->box_form != GS_BOXES_OF_MASKS)
    g_string_append_printf (text, ", and a box's %s, in %s",
        head->box_form == GS_BOXES_CORNERS ? "corners" : "centre and size",
        head->box_scale_x == 1 ? "pixels" : "fractions");
  g_string_append_printf (text, "\n%sthe family has min-score=%s",
      head->has_masks ? "" : "there are no masks, so boxes serve\n",
      g_ascii_formatd (number, sizeof number, "%g", head->min_score));
  if (head->nms_iou > 0)
    g_string_append_printf (text, " nms-iou=%s%s",
        g_ascii_formatd (number, sizeof number, "%g", head->nms_iou),
        head->ignores_classes ? " (across classes)" : "");
  g_string_append_printf (text, " fit=%s input-method=%s, and at most %d objects\n",
      picture->letterboxed ? "letterbox" : "stretch",
      picture->antialiased ? "bilinear2" : "bilinear", head->limit ? head->limit : head->rows);
}

gboolean
gs_head_install (
    GsPreparation *self, const GsHead *head, guint output, guint n_classes, GError **error)
{
  GsNetwork *network = self->network;
  const char *name = gs_model_file_output (self->file, output)->name;

  if (n_classes > GS_MAX_OBJECT_CLASSES)
    return gs_fail (error, GS_ERROR_UNSUPPORTED, "output '%s' has over %d classes", name,
        GS_MAX_OBJECT_CLASSES);
  network->head = g_memdup2 (head, sizeof *head);
  network->n_masks = 1;
  network->masks = g_new0 (GsMaskOutput, 1);
  *network->masks = (GsMaskOutput){ .name = g_strdup (name),
    .n_classes = n_classes,
    .background = -1,
    .ignored = -1,
    .independent = TRUE };
  report (self, head);
  return gs_preparation_name_objects (self, output, error);
}

/* In fp16, a box's side would be rounded to half a pixel of the input, and large ids to even ones.
 * Only the layers that give nothing but boxes are small enough to be run in fp32 as well. */
gboolean
gs_head_keep_precise (GsPreparation *self, GError **error)
{
  const GsGraph *graph = self->network->graph;
  const GsHead *head = self->network->head;
  g_autofree gboolean *needed = g_new0 (gboolean, graph->nodes->len);

  needed[gs_graph_output (graph, head->boxes.output)->node->id] =
      head->box_form != GS_BOXES_OF_MASKS;
  if (head->rating == GS_RATING_GIVEN)
    needed[gs_graph_output (graph, head->class_ids.output)->node->id] = TRUE;
  for (guint id = graph->nodes->len; id-- > 0;) {
    GsNode *node = gs_graph_node (graph, id);
    const gboolean has_weights = gs_node_has_weights (node);

    if (!needed[id] || node->op == GS_OP_INPUT || node->type != GS_TYPE_F32 ||
        (has_weights && node->shape.dims[node->shape.rank - 1] > 4))
      continue;
    node->precise = TRUE;
    for (guint i = 0; i < node->n_inputs; i++)
      if (node->inputs[i] && (!has_weights || i == GS_CONV_RESIDUAL))
        needed[node->inputs[i]->id] = TRUE;
  }
  return TRUE;
}
