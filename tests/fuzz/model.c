/* Fuzzes a model's whole way: parse, build, infer its meaning, optimise and run. The seeds decide
 * which importer that exercises. */
#include "nn/passes/passes.h"
#include "segment/model/preparation.h"
#include "segment/prepare.h"

#define OPEN_SIZE 4
#define MAX_INPUT_ELEMENTS 4096

int LLVMFuzzerTestOneInput (const guint8 *data, size_t size);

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
  g_autoptr (GsGraph) graph = gs_model_file_build_raw (model->file, inputs, &error);
  g_autoptr (GsGraph) optimised = graph ? gs_graph_optimise (graph, 0, &error) : NULL;
  g_assert_true ((optimised == NULL) == (error != NULL));
  if (optimised)
    gs_graph_run_once (optimised, NULL, 0, NULL, NULL);
}

static void
try_as_segmenter (GsModel *model)
{
  GsModelOverrides overrides = { .n_std = 1, .std = { 255 }, .defer_upsampling = TRUE };
  g_autoptr (GError) error = NULL;
  g_autoptr (GsNetwork) network = gs_model_prepare (model, &overrides, 16, 12, &error);

  g_assert_true ((network == NULL) == (error != NULL));
  g_assert_true (g_utf8_validate (network ? network->report : error->message, -1, NULL));
  if (network)
    gs_graph_run_once (network->graph, NULL, 0, NULL, NULL);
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
    g_autoptr (GsItem) metadata = gs_metadata_read (file);

    gs_hints_from_metadata (&model.hints[GS_HINTS_METADATA], metadata);
    try_as_it_is (&model);
    try_as_segmenter (&model);
    gs_hints_clear (&model.hints[GS_HINTS_METADATA]);
  }
  return 0;
}
