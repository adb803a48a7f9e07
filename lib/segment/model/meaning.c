/* Works out what a mask's numbers mean from the range that the graph gives them. */
#include "segment/model/preparation.h"

#include <math.h>

#define SLACK 0.01 /* quantised ranges overshoot a little */

/* The bound of a matte that is fused from several probabilities is their number. */
#define MAX_MATTE 4.5

static gboolean
spans (GsRange range, double low, double high)
{
  return fabs (range.low - low) <= SLACK && fabs (range.high - high) <= SLACK;
}

/* As logits these would make everything foreground, and nothing holds them to a probability. */
static gboolean
is_measure (GsRange range)
{
  return range.low >= -SLACK && range.high > MAX_MATTE && !spans (range, 0, 255);
}

/* A matte that runs to 255 or from -1, or is a logarithm, is brought to 0..1 in the graph. */
static GsMaskKind
infer_kind (GsGraph *graph, GsPort *port, GsRange range)
{
  int channels = port->shape.dims[3];

  if (channels == 1 && range.n_ids)
    return GS_MASK_CLASS_IDS;
  if (range.low >= -SLACK && range.high <= 1 + SLACK)
    return GS_MASK_PROBABILITIES;
  if (spans (range, 0, 255) || (channels == 1 && spans (range, -1, 1))) {
    double scale = 1 / round (range.high - range.low);
    port->node = gs_build_unary (
        graph, GS_UNARY_AFFINE, port->node, (float) scale, range.low < -0.5 ? 0.5f : 0);
    return GS_MASK_PROBABILITIES;
  }
  if (channels == 1 && range.high <= SLACK && isinf (range.low)) {
    port->node = gs_build_unary (graph, GS_UNARY_EXP, port->node, 0, 0);
    return GS_MASK_PROBABILITIES;
  }
  if (!range.raw && isinf (range.high) && port->node->type == GS_TYPE_F32)
    return GS_MASK_PROBABILITIES;
  if (channels > 1)
    return GS_MASK_SOFTMAX_LOGITS;
  if (port->node->type != GS_TYPE_F32)
    return GS_MASK_CLASS_IDS;
  return range.low >= 0 ? GS_MASK_PROBABILITIES : GS_MASK_SIGMOID_LOGITS;
}

static gboolean
set_kind (GsPreparation *self, guint index, GsRange range, GError **error)
{
  static const GsMaskKind kinds[] = {
    [GS_OUTPUT_ACTIVATION_NONE] = GS_MASK_PROBABILITIES,
    [GS_OUTPUT_ACTIVATION_SIGMOID] = GS_MASK_SIGMOID_LOGITS,
    [GS_OUTPUT_ACTIVATION_SOFTMAX] = GS_MASK_SOFTMAX_LOGITS,
  };
  static const char *const names[] = { "probabilities", "logits for a sigmoid",
    "logits for a softmax", "class ids" };
  GsMaskOutput *mask = &self->network->masks[index];
  GsOutputActivation activation = gs_preparation_get_activation (self, self->chosen[index]);
  GsGraph *graph = self->network->graph;

  if (activation == GS_OUTPUT_ACTIVATION_SOFTMAX && mask->channels == 1)
    return gs_fail (error, GS_ERROR_INVALID,
        "activation is softmax, but output '%s' has one channel", mask->name);
  if (activation == GS_OUTPUT_ACTIVATION_AUTO || activation == GS_OUTPUT_ACTIVATION_NONE)
    mask->kind = infer_kind (graph, gs_graph_output (graph, index), range);
  if (!activation && mask->channels == 1 && mask->kind == GS_MASK_PROBABILITIES &&
      is_measure (range))
    return gs_fail (error, GS_ERROR_UNSUPPORTED,
        "what it gives is not a mask: output '%s' is never negative and may be far over 1, as a "
        "depth "
        "or a "
        "density does; if it is a matte from 0 to 1, set activation=none",
        mask->name);
  if (activation && mask->kind != GS_MASK_CLASS_IDS)
    mask->kind = kinds[activation];
  g_string_append_printf (self->report, "output '%s' holds %s (%s)\n", mask->name,
      names[mask->kind], activation ? "as activation says" : "from the graph");
  return TRUE;
}

/* ---- The last enlargement ---- */

static void
defer_upsampling (GsMaskOutput *mask, GsPort *port)
{
  const GsNode *resize = port->node;
  const GsResize *map = &resize->params.resize;

  if (resize->op != GS_OP_RESIZE || !map->bilinear || mask->kind == GS_MASK_CLASS_IDS ||
      port->axes[1] != 1 || port->axes[2] != 2 || map->scale[0] > 1 || map->scale[1] > 1)
    return;
  port->node = resize->inputs[0];
  for (int axis = 1; axis <= 2; axis++)
    port->shape.dims[axis] = port->node->shape.dims[axis];
  mask->scale_y = map->scale[0];
  mask->offset_y = map->offset[0];
  mask->scale_x = map->scale[1];
  mask->offset_x = map->offset[1];
}

static gboolean
interpret_masks (GsPreparation *self, GError **error)
{
  GsGraph *graph = self->network->graph;
  g_autofree GsRange *ranges = gs_graph_find_ranges (graph);

  for (guint i = 0; i < self->network->n_masks && !graph->error; i++) {
    GsRange range = ranges[gs_graph_output (graph, i)->node->id];

    if (!set_kind (self, i, range, error) || !gs_preparation_set_classes (self, i, range, error))
      return FALSE;
    if (self->overrides.defer_upsampling && !graph->error)
      defer_upsampling (&self->network->masks[i], gs_graph_output (graph, i));
  }
  if (!gs_graph_finish (graph, error))
    return FALSE;
  gs_preparation_set_key (self);
  return gs_preparation_find_backgrounds (self, error);
}

const GsReader gs_dense_reader = { NULL, gs_preparation_add_masks, interpret_masks };
