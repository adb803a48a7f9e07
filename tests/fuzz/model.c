/* Fuzzes a model's whole way: parse, build, infer its meaning, optimise and run. The seeds decide
 * which importer that exercises. */
#include "nn/exec/reference/reference.h"
#include "nn/model/model-private.h"
#include "nn/passes/passes.h"

#define OPEN_SIZE 4
#define MAX_INPUT_ELEMENTS 4096
#define MAX_WORK 200000

int LLVMFuzzerTestOneInput (const guint8 *data, size_t size);

static double
count_work (const GsGraph *graph)
{
  double work = 0;

  for (guint id = 0; id < graph->nodes->len; id++)
    work += gs_node_estimate_work (gs_graph_node (graph, id));
  return work;
}

/* Each tensor has a block of its own, so that a sanitizer sees any step outside one. */
static void
run (const GsGraph *graph)
{
  g_autoptr (GPtrArray) tensors = g_ptr_array_new_with_free_func (g_free);

  if (count_work (graph) > MAX_WORK)
    return;
  for (guint id = 0; id < graph->nodes->len; id++) {
    const GsNode *node = gs_graph_node (graph, id);
    g_autofree GsTensorData *operands = g_new0 (GsTensorData, node->n_inputs);
    gsize size = gs_shape_count (&node->shape) * sizeof (float);
    float *result = node->data ? g_memdup2 (gs_node_floats (node), size) : g_malloc0 (size);

    for (guint i = 0; i < node->n_inputs; i++)
      operands[i].floats = node->inputs[i] ? tensors->pdata[node->inputs[i]->id] : NULL;
    if (node->op > GS_OP_CONSTANT)
      gs_reference_compute (node, operands, (GsTensorData){ result, NULL }, NULL, 1);
    g_ptr_array_add (tensors, result);
  }
}

static void
try_as_it_is (const GsModel *model)
{
  static const gint64 zeros[MAX_INPUT_ELEMENTS];
  GsRawInput inputs[GS_MAX_PORTS];

  for (guint i = 0; i < model->file->inputs->len; i++) {
    GsShape shape = gs_model_file_input (model->file, i)->shape;

    shape.rank = MAX (shape.rank, 0);
    for (int axis = 0; axis < shape.rank; axis++)
      shape.dims[axis] = shape.dims[axis] < 0 ? OPEN_SIZE : shape.dims[axis];
    inputs[i] = (GsRawInput){ shape,
      gs_shape_is_valid (&shape) && gs_shape_count (&shape) <= MAX_INPUT_ELEMENTS ? zeros : NULL };
  }

  g_autoptr (GError) error = NULL;
  g_autoptr (GsGraph) graph = gs_model_build_raw (model, inputs, &error);
  g_autoptr (GsGraph) optimised = graph ? gs_graph_optimise (graph, 0, &error) : NULL;
  g_assert_true ((optimised == NULL) == (error != NULL));
  if (optimised)
    run (optimised);
}

static void
try_as_segmenter (GsModel *model)
{
  GsModelOverrides overrides = { .defer_upsampling = TRUE };
  g_autoptr (GError) error = NULL;
  g_autoptr (GsNetwork) network = gs_model_prepare (model, &overrides, 16, 12, &error);

  g_assert_true ((network == NULL) == (error != NULL));
  g_assert_true (g_utf8_validate (network ? network->report : error->message, -1, NULL));
  if (network)
    run (network->graph);
}

int
LLVMFuzzerTestOneInput (const guint8 *data, size_t size)
{
  g_autoptr (GBytes) bytes = g_bytes_new_static (data, size);
  g_autoptr (GError) error = NULL;
  g_autoptr (GsModelFile) file = gs_model_file_parse (bytes, NULL, &error);
  GsModel model = { .path = "fuzz", .identity = "fuzz", .file = file };

  g_assert_true ((file == NULL) == (error != NULL));
  if (file) {
    try_as_it_is (&model);
    try_as_segmenter (&model);
  }
  return 0;
}
