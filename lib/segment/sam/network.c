/* Turns SAM 2's files into a network. */
#include "base/cancel.h"
#include "base/text.h"
#include "nn/eval/eval.h"
#include "nn/passes/passes.h"
#include "segment/model/preparation.h"
#include "segment/sam/layers.h"

#include <math.h>

#define MAX_CONFIG_BYTES (4 << 20)

/* ImageNet's, on the 0-255 scale. */
static const double usual_mean[3] = { 123.675, 116.28, 103.53 },
                    usual_std[3] = { 58.395, 57.12, 57.375 };

GsSamConfig *
gs_sam_config_load (const char *path, char **identity, GError **error)
{
  g_autofree char *folder = g_path_get_dirname (path);
  g_autofree char *place = g_build_filename (folder, GS_CONFIG_FILE_NAME, NULL);
  g_autofree char *text = gs_text_load (place, MAX_CONFIG_BYTES, error);
  g_autoptr (GsItem) document = text ? gs_document_parse (text, error) : NULL;
  GsSamConfig config;

  if (!document || !gs_sam_config_read (&config, document, error)) {
    g_prefix_error (error, "its weights need the " GS_CONFIG_FILE_NAME " beside them: ");
    return NULL;
  }
  *identity = g_compute_checksum_for_string (G_CHECKSUM_SHA256, text, -1);
  return g_memdup2 (&config, sizeof config);
}

static gboolean
check_overrides (const GsModelOverrides *given, GError **error)
{
  const struct {
    const char *name;
    gboolean is_set;
  } unused[] = {
    { "tiles", given->batch > 1 },
    { "output-name", given->output_name && *given->output_name },
    { "inputs", given->inputs && *given->inputs },
    { "states", given->states && *given->states },
    { "labels-file", given->labels_file && *given->labels_file },
    { "activation", given->activation != GS_OUTPUT_ACTIVATION_AUTO },
  };

  for (gsize i = 0; i < G_N_ELEMENTS (unused); i++) {
    if (unused[i].is_set)
      return gs_fail (error, GS_ERROR_UNSUPPORTED, "SAM 2 does not take %s", unused[i].name);
  }
  return TRUE;
}

static gboolean
describe_picture (GsPictureInput *picture, const GsSamConfig *config, const GsModelOverrides *given,
    GError **error)
{
  const int width = given->model_width, height = given->model_height;
  const int size = width > 0 ? width : height > 0 ? height : config->image_size;

  if (size % GS_SAM_SIZE_STEP || size > GS_SAM_MAX_SIZE || (height > 0 && height != size))
    return gs_fail (error, GS_ERROR_UNSUPPORTED,
        "SAM 2 takes a square: model-width must be a multiple of %d up to %d, such as 512, and "
        "model-height the same or unset",
        GS_SAM_SIZE_STEP, GS_SAM_MAX_SIZE);

  *picture = (GsPictureInput){ size, size, 3, given->channel_order == GS_CHANNELS_BGR,
    .antialiased = TRUE, .seen = { 0, 0, size, size } };
  for (guint c = 0; c < 3; c++) {
    picture->mean[c] = given->n_mean ? given->mean[c % given->n_mean] : usual_mean[c];
    picture->std[c] = given->n_std ? given->std[c % given->n_std] : usual_std[c];
    if (!isfinite (picture->mean[c]) || !isnormal (picture->std[c]))
      return gs_fail (error, GS_ERROR_INVALID, "mean and std must be finite, and std not 0");
  }
  return TRUE;
}

static GsGraph *
build_graph (GsSamBuilder *b, void (*build) (GsSamBuilder *), const char *key, GError **error)
{
  g_autoptr (GsGraph) graph = b->graph = gs_graph_new ();

  if (!gs_cancel_check (error))
    return NULL;
  graph->fold = gs_eval_fold;
  graph->key = g_compute_checksum_for_string (G_CHECKSUM_SHA256, key, -1);
  build (b);
  if (graph->error && graph->error->code == GS_ERROR_INVALID)
    g_prefix_error (&graph->error,
        "it is not the SAM 2 that its " GS_CONFIG_FILE_NAME " describes: at or after '%s': ",
        graph->layer);
  /* The channels come last throughout, so that moving transposes could only do harm. */
  return gs_graph_finish (graph, error) ? gs_graph_optimise (graph, GS_GRAPH_PASS_LAYOUT, error)
                                        : NULL;
}

/* Odd weights may build, and yet give what their readers have no room for. */
static gboolean
check_ports (const GsNetwork *network, int grid, GError **error)
{
  const GsGraph *recall = network->further[GS_SAM_RECALL],
                *decode = network->further[GS_SAM_DECODE];
  const GsShape *features = &gs_graph_output (network->graph, GS_SAM_FEATURES)->shape;
  const int width = gs_graph_input (recall, GS_SAM_RECALL_MEMORIES)->shape.dims[3];
  const struct {
    const GsPort *port;
    GsShape shape;
  } wanted[] = {
    { gs_graph_output (network->graph, GS_SAM_QUERIES), *features },
    { gs_graph_output (recall, 0), *features },
    { gs_graph_output (network->further[GS_SAM_REFINE], GS_SAM_REFINE_FEATURES), *features },
    { gs_graph_output (decode, GS_SAM_MASK), GS_SHAPE (1, 4 * grid, 4 * grid, 1) },
    { gs_graph_output (decode, GS_SAM_PRESENCE), GS_SHAPE (1, 1, 1, 1) },
    { gs_graph_output (decode, GS_SAM_MEMORY), GS_SHAPE (1, grid, grid, width) },
    { gs_graph_output (decode, GS_SAM_POINTER), GS_SHAPE (1, 1, 1, features->dims[3]) },
  };

  for (gsize i = 0; i < G_N_ELEMENTS (wanted); i++) {
    if (!gs_shape_equal (&wanted[i].port->shape, &wanted[i].shape))
      return gs_fail (error, GS_ERROR_INVALID, "its weights give a %s of %s, not %s",
          wanted[i].port->name, gs_shape_text (&wanted[i].port->shape).text,
          gs_shape_text (&wanted[i].shape).text);
  }
  return TRUE;
}

static gboolean
build_graphs (GsNetwork *network, const GsModel *model, GError **error)
{
  static void (*const builders[]) (GsSamBuilder *) = { [GS_SAM_RECALL] = gs_sam_build_recall,
    [GS_SAM_DECODE] = gs_sam_build_decode,
    [GS_SAM_REFINE] = gs_sam_build_refine };
  const int size = network->picture.width;
  g_autoptr (GStringChunk) names = g_string_chunk_new (4096);
  GsSamBuilder b = { NULL, model->file, model->sam, size, size / GS_SAM_GRID_STRIDE, names, NULL };
  const char *key = gs_sam_name (&b, "%s/%d", model->identity, size);

  if (!(b.encoder = network->graph = build_graph (&b, gs_sam_build_encoder, key, error)))
    return FALSE;
  for (guint i = 0; i < G_N_ELEMENTS (builders); i++) {
    if (!(network->further[i] =
                build_graph (&b, builders[i], gs_sam_name (&b, "%s/%u", key, i), error)))
      return FALSE;
  }
  return check_ports (network, b.grid, error);
}

static char *
write_report (const GsNetwork *network)
{
  const GsSamConfig *config = network->sam;

  return g_strdup_printf (
      "SAM 2 sees %dx%d, and follows the objects that prompts or clicks point out\n"
      "each remembers %d frames, of which up to %d are prompted ones\n"
      "each adds %" G_GUINT64_FORMAT " multiply-adds to the cost of a frame\n",
      network->picture.width, network->picture.height, config->n_memories,
      gs_sam_count_prompted (config),
      gs_graph_count_macs (network->further[GS_SAM_RECALL]) +
          gs_graph_count_macs (network->further[GS_SAM_DECODE]));
}

GsNetwork *
gs_sam_prepare (const GsModel *model, const GsModelOverrides *overrides, GError **error)
{
  g_autoptr (GsNetwork) network = g_new0 (GsNetwork, 1);

  network->sam = g_memdup2 (model->sam, sizeof *model->sam);
  if (!check_overrides (overrides, error) ||
      !describe_picture (&network->picture, model->sam, overrides, error) ||
      !build_graphs (network, model, error))
    return NULL;
  gs_picture_set_range (&network->picture, gs_graph_input (network->graph, 0));

  network->n_masks = 1;
  network->masks = g_new (GsMaskOutput, 1);
  network->masks[0] = (GsMaskOutput){ .name = g_strdup ("objects"),
    .n_classes = 1,
    .class_names = g_strsplit ("object", ",", -1),
    .background = -1,
    .ignored = -1,
    .independent = TRUE };
  network->report = write_report (network);
  return g_steal_pointer (&network);
}

/* The graphs come from the weights, and never from a file of operators. */
static gboolean
recognise (GsPreparation *preparation)
{
  return FALSE;
}

static gboolean
refuse (GsPreparation *preparation, GError **error)
{
  return gs_preparation_refuse (
      preparation, error, "decoder=prompted takes SAM 2's model.safetensors, not a graph");
}

const GsReader gs_prompted_reader = { recognise, refuse, NULL };
