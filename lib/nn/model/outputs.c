/* Finds which of a model's outputs are masks, and how each is laid out. */
#include "nn/import/lower.h"
#include "nn/model/model-private.h"
#include "nn/model/ranges.h"

#include <math.h>

#define MAX_FLAT_REDUCTION 32

typedef struct {
  int rows, columns, channels;
  gboolean planar;
} MaskLayout;

/* The axis of @node that carries the channels of the last convolution before it; or -1. */
static int
trace_channel_axis (const GsNode *node)
{
  GsWalk origin = gs_walk_identity (node->shape.rank); /* the walked node's axis for each of ours */
  int rank = node->shape.rank;

  while (node->op > GS_OP_DECONV && node->op != GS_OP_RESHAPE && node->op != GS_OP_MATMUL) {
    const GsNode *next = node->inputs[0];

    for (guint i = 1; i < node->n_inputs && (node->op == GS_OP_BINARY || node->op == GS_OP_SELECT);
         i++)
      if (gs_shape_count (&node->inputs[i]->shape) > gs_shape_count (&next->shape))
        next = node->inputs[i];
    for (int axis = 0; node->op == GS_OP_COPY && axis < rank; axis++)
      origin.axes[axis] = node->params.walk.axes[origin.axes[axis]];
    node = next;
  }
  for (int axis = 0; axis < rank && (node->op == GS_OP_CONV || node->op == GS_OP_DECONV); axis++)
    if (origin.axes[axis] == 3)
      return axis;
  return -1;
}

/* Rows and columns for @count pixels in a line: the picture's, perhaps reduced. */
static MaskLayout
unflatten (const GsPictureInput *picture, int count, int channels, gboolean planar)
{
  for (int k = 1; k <= MAX_FLAT_REDUCTION; k++) {
    for (int up = 0; up < 2; up++) {
      int rows = (picture->height + up * (k - 1)) / k,
          columns = (picture->width + up * (k - 1)) / k;
      if (rows * columns == count && MIN (rows, columns) > 1)
        return (MaskLayout){ rows, columns, channels, planar };
    }
  }
  return (MaskLayout){ 0 };
}

/* How far @layout is from the picture's proportions. A single pixel is a classifier's output. */
static double
misfit (const GsPictureInput *picture, MaskLayout layout)
{
  if (layout.channels < 1 || layout.channels > GS_MAX_CLASSES ||
      (MIN (layout.rows, layout.columns) == 1 && MIN (picture->width, picture->height) > 32))
    return INFINITY;
  return fabs (log ((double) layout.rows * picture->width / layout.columns / picture->height));
}

static guint
list_layouts (const GsPreparation *self, const GsNode *node, MaskLayout layouts[3])
{
  const GsPictureInput *picture = &self->network->picture;
  int rank = node->shape.rank;
  GsShape shape = { 3, { 1, 1, 1 } };

  for (int i = 1; i <= MIN (rank, 3); i++)
    shape.dims[3 - i] = node->shape.dims[rank - i];
  if (gs_shape_count (&shape) != gs_shape_count (&node->shape))
    return 0;

  const int *d = shape.dims;
  int traced = trace_channel_axis (node);
  MaskLayout planar = { d[1], d[2], d[0], TRUE }, packed = { d[0], d[1], d[2], FALSE };
  if (traced >= 0 && (traced == rank - 3 || traced == rank - 1)) {
    layouts[0] = traced == rank - 3 ? planar : packed;
    return 1;
  }
  layouts[0] = self->planar ? planar : packed;
  layouts[1] = self->planar ? packed : planar;
  if (d[0] != 1 || rank > 3)
    return 2;
  layouts[0] = planar;
  layouts[1] = unflatten (picture, d[1], d[2], FALSE);
  layouts[2] = unflatten (picture, d[2], d[1], TRUE);
  return 3;
}

static gboolean
find_layout (const GsPreparation *self, guint output, MaskLayout *best)
{
  MaskLayout layouts[3];
  guint n = list_layouts (self, self->results[output], layouts);
  double least = INFINITY;

  for (guint i = 0; i < n; i++) {
    if (misfit (&self->network->picture, layouts[i]) < least) {
      least = misfit (&self->network->picture, layouts[i]);
      *best = layouts[i];
    }
  }
  return isfinite (least);
}

static gboolean
feeds_state (const GsPreparation *self, guint output)
{
  for (guint i = 0; i < self->file->inputs->len; i++)
    if (self->inputs[i].role == GS_ROLE_STATE && self->inputs[i].output == output)
      return TRUE;
  return FALSE;
}

/* The first output that is a mask, and if possible no state. A matting model gives the foreground's
 * colours before its matte, so three channels that are not logits yield to one of the same size. */
static void
choose_default_mask (GsPreparation *self)
{
  g_autofree GsRange *ranges = gs_graph_find_ranges (self->graph);
  MaskLayout chosen = { 0 }, layout = { 0 };
  gboolean may_yield = FALSE;

  for (int states_too = 0; states_too < 2 && chosen.channels == 0; states_too++) {
    for (guint o = 0; o < self->file->outputs->len; o++) {
      if ((!states_too && feeds_state (self, o)) || !find_layout (self, o, &layout))
        continue;
      if (chosen.channels == 0 ||
          (may_yield && layout.channels == 1 && layout.rows == chosen.rows)) {
        chosen = layout;
        self->masks[0] = o;
        may_yield = layout.channels == 3 && ranges[self->results[o]->id].low > -INFINITY;
      }
    }
  }
}

static gboolean
choose_masks (GsPreparation *self, GError **error)
{
  g_auto (GStrv) names =
      g_strsplit (self->settings.output_name ? self->settings.output_name : "", ",", GS_MAX_PORTS);
  guint n = 0;

  for (guint i = 0; names[i]; i++) {
    if (!*g_strstrip (names[i]))
      continue;

    int output = gs_find_port (self->file->outputs, "output", names[i], error);
    if (output < 0)
      return FALSE;
    self->masks[n++] = output;
  }
  if (n == 0)
    choose_default_mask (self);
  self->network->n_masks = MAX (n, 1);
  self->network->masks = g_new0 (GsMaskOutput, self->network->n_masks);
  return TRUE;
}

static gboolean
add_mask (GsPreparation *self, guint index, GError **error)
{
  const char *name = gs_model_file_output (self->file, self->masks[index])->name;
  GsNode *node = self->results[self->masks[index]];
  GsGraph *graph = self->graph;
  MaskLayout l = { 0 };

  if (!find_layout (self, self->masks[index], &l))
    return gs_fail (error, GS_ERROR_UNSUPPORTED,
        "output '%s', of shape %s, is not a mask of rows, columns and up to %d classes", name,
        gs_shape_text (&node->shape).text, GS_MAX_CLASSES);
  g_string_append_printf (self->report, "output '%s' is %s: %dx%d, %d channel%s%s\n", name,
      gs_shape_text (&node->shape).text, l.columns, l.rows, l.channels, l.channels > 1 ? "s" : "",
      l.channels == 1 ? ""
          : l.planar  ? " first"
                      : " last");
  self->network->masks[index] = (GsMaskOutput){ .name = g_strdup (name),
    .channels = l.channels,
    .width = l.columns,
    .height = l.rows,
    .scale_x = 1,
    .scale_y = 1 };
  gs_graph_set_layer (graph, name);
  if (l.planar)
    node = gs_lower_to_nhwc (
        graph, gs_build_reshape (graph, node, GS_SHAPE (1, l.channels, l.rows, l.columns)));
  node = gs_build_reshape (graph, node, GS_SHAPE (1, l.rows, l.columns, l.channels));
  gs_graph_add_output (graph, name, GS_TYPE_F32, node);
  return TRUE;
}

gboolean
gs_preparation_add_outputs (GsPreparation *self, GError **error)
{
  GsGraph *graph = self->graph;

  if (!choose_masks (self, error))
    return FALSE;
  for (guint i = 0; i < self->network->n_masks; i++)
    if (!add_mask (self, i, error))
      return FALSE;
  for (guint i = 0, port = 1; i < self->file->inputs->len && !graph->error; i++) {
    const GsInputPlan *input = &self->inputs[i];
    GsState state = { port, graph->outputs->len };

    if (input->role != GS_ROLE_STATE)
      continue;

    GsType type = gs_graph_input (graph, port++)->node->type;
    gs_graph_add_output (graph, gs_model_file_output (self->file, input->output)->name, type,
        gs_build_retype (graph, self->results[input->output], type));
    g_array_append_val (graph->states, state);
  }
  return gs_graph_finish (graph, error);
}
