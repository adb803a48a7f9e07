/* gpuseg inspect: what a model holds, and all that gpusegment infers about it. */
#include "commands.h"
#include "inspect.h"
#include "nn/exec/arena.h"
#include "segment/decode/decoder.h"
#include "segment/model/modelinfo.h"
#include "segment/model/values.h"

#include <stdio.h>
#include <string.h>

typedef struct {
  gboolean graph, operators, write;
  char *frame, *mean, *std, *channel_order, *activation;
  char *decoder, *output_name, *inputs, *states, *labels_file, *photo;
  int model_width, model_height;
} Options;

static void
options_clear (Options *o)
{
  char *texts[] = { o->frame, o->mean, o->std, o->channel_order, o->activation, o->decoder,
    o->output_name, o->inputs, o->states, o->labels_file, o->photo };

  for (gsize i = 0; i < G_N_ELEMENTS (texts); i++)
    g_free (texts[i]);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Options, options_clear)

static gboolean
parse_options (Options *o, int *argc, char ***argv, GError **error)
{
  const char *property = "As gpusegment's property";
  const GOptionEntry entries[] = {
    { "frame", 0, 0, G_OPTION_ARG_STRING, &o->frame, "The frame that open sizes follow",
        "640x480" },
    { "graph", 0, 0, G_OPTION_ARG_NONE, &o->graph, "Print the optimised graph too", NULL },
    { "write-modelinfo", 0, 0, G_OPTION_ARG_NONE, &o->write, "Save the result as MODEL.modelinfo",
        NULL },
    { "try", 0, 0, G_OPTION_ARG_FILENAME, &o->photo,
        "Draw SHEET.png: this picture's result under each usual normalisation", "PHOTO" },
    { "operators", 0, 0, G_OPTION_ARG_NONE, &o->operators, "List the supported operators instead",
        NULL },
    { "mean", 0, 0, G_OPTION_ARG_STRING, &o->mean, property, "R,G,B" },
    { "std", 0, 0, G_OPTION_ARG_STRING, &o->std, property, "R,G,B" },
    { "channel-order", 0, 0, G_OPTION_ARG_STRING, &o->channel_order, property, "rgb|bgr" },
    { "activation", 0, 0, G_OPTION_ARG_STRING, &o->activation, property, "none|sigmoid|softmax" },
    { "decoder", 0, 0, G_OPTION_ARG_STRING, &o->decoder, property, "NAME" },
    { "output-name", 0, 0, G_OPTION_ARG_STRING, &o->output_name, property, "NAME,.." },
    { "inputs", 0, 0, G_OPTION_ARG_STRING, &o->inputs, property, "NAME=VALUE,.." },
    { "states", 0, 0, G_OPTION_ARG_STRING, &o->states, property, "INPUT=OUTPUT,.." },
    { "model-width", 0, 0, G_OPTION_ARG_INT, &o->model_width, property, "N" },
    { "model-height", 0, 0, G_OPTION_ARG_INT, &o->model_height, property, "N" },
    { "labels-file", 0, 0, G_OPTION_ARG_FILENAME, &o->labels_file, property, "FILE" },
    { 0 },
  };
  GsCmdSyntax syntax = { "[MODEL] [--try PHOTO SHEET.png]",
    "Describes a model, or else the default one.", entries, 0, 2 };

  if (!gs_cmd_parse (&syntax, argc, argv, error))
    return FALSE;
  if (o->photo ? *argc > 1 : *argc < 3)
    return TRUE;
  g_set_error (error, G_OPTION_ERROR, G_OPTION_ERROR_FAILED, "usage: %s [OPTION...] %s",
      g_get_prgname (), syntax.operands);
  return FALSE;
}

static gboolean
read_overrides (const Options *o, GsModelOverrides *to, GError **error)
{
  *to = (GsModelOverrides){ .decoder = o->decoder,
    .output_name = o->output_name,
    .inputs = o->inputs,
    .states = o->states,
    .model_width = o->model_width,
    .model_height = o->model_height,
    .labels_file = o->labels_file };
  return (!o->mean ||
             (to->n_mean = gs_text_to_numbers (o->mean, GS_ONE_OR_THREE, to->mean, error))) &&
      (!o->std || (to->n_std = gs_text_to_numbers (o->std, GS_ONE_OR_THREE, to->std, error))) &&
      (!o->channel_order || gs_channel_order_parse (o->channel_order, &to->channel_order, error)) &&
      (!o->activation || gs_output_activation_parse (o->activation, &to->activation, error));
}

static gboolean
read_frame (const char *text, guint64 size[2], GError **error)
{
  g_auto (GStrv) sides = g_strsplit (text ? text : "640x480", "x", 2);

  for (guint i = 0; i < 2; i++)
    if (!sides[i] || !g_ascii_string_to_unsigned (sides[i], 10, 1, 16384, &size[i], NULL))
      return gs_fail (
          error, GS_ERROR_INVALID, "--frame must be WIDTHxHEIGHT, each from 1 to 16384");
  return TRUE;
}

static void
print_operators (void)
{
  const char *name;

  for (guint i = 0; (name = gs_onnx_format.get_operator (i)); i++)
    printf ("onnx %s\n", name);
  for (guint i = 0; (name = gs_tflite_format.get_operator (i)); i++)
    printf ("tflite %s\n", name);
}

static void
print_ports (const char *direction, const GArray *ports)
{
  for (guint i = 0; i < ports->len; i++) {
    const GsTensorInfo *port = &g_array_index (ports, GsTensorInfo, i);
    g_autoptr (GString) dims = g_string_new (port->shape.rank < 0 ? "of any shape"
            : port->shape.rank                                    ? ""
                                                                  : "scalar");

    for (int axis = 0; axis < port->shape.rank; axis++)
      g_string_append_printf (dims, "%s%d", axis ? "x" : "", port->shape.dims[axis]);
    g_string_replace (dims, "-1", "?", 0);
    printf ("%-10s '%s' %s %s", direction, port->name, gs_type_name (port->type), dims->str);
    if (port->scale != 0)
      printf (", scale %g, zero point %g", port->scale, port->zero_point);
    printf ("\n");
  }
}

static void
print_file (const GsModel *model)
{
  const GsModelFile *file = gs_model_get_file (model);
  const GsKnownModel *known = gs_model_get_known (model);
  g_autofree char *path = gs_escape (gs_model_get_path (model));
  g_auto (GStrv) faults = gs_model_list_faults (model);

  printf ("%-10s %s\n", "file", path);
  printf ("%-10s %s, %u layers\n", "format", file->description, file->n_layers);
  printf ("%-10s %s\n", "sha256", gs_model_get_sha256 (model));
  if (known)
    printf ("%-10s %s: %s (%s)\n", "known as", known->name, known->description, known->licence);
  if (gs_model_get_info_path (model))
    gs_print (stdout, "%-10s %s\n", "modelinfo", gs_model_get_info_path (model));
  for (char **fault = faults; *fault; fault++)
    gs_print (stdout, "%-10s %s\n", "not used", *fault);
  print_ports ("input", file->inputs);
  print_ports ("output", file->outputs);
  fflush (stdout);
}

static gboolean
print_cost (const GsGraph *graph, GError **error)
{
  g_autofree GsArenaBlock *blocks = gs_arena_blocks_for_nodes (graph);
  gsize arena, n_weights = 0;
  guint n_operations = 0;

  for (guint id = 0; id < graph->nodes->len; id++) {
    const GsNode *node = gs_graph_node (graph, id);
    n_weights += node->op == GS_OP_CONSTANT ? gs_shape_count (&node->shape) : 0;
    n_operations += node->n_inputs > 0;
  }
  if (!gs_arena_place (blocks, graph->nodes->len, 16, &arena, error))
    return FALSE;
  printf ("\ncost: %" G_GUINT64_FORMAT " multiply-adds in %u operations; %" G_GSIZE_FORMAT
          " weights; %.1f MiB of fp32 activations\n",
      gs_graph_count_macs (graph), n_operations, n_weights, (double) arena / (1 << 20));
  return TRUE;
}

gboolean
gs_cmd_inspect (int argc, char **argv, GError **error)
{
  g_auto (Options) options = { 0 };
  GsModelOverrides overrides;
  guint64 frame[2];

  if (!parse_options (&options, &argc, &argv, error) ||
      !read_overrides (&options, &overrides, error) || !read_frame (options.frame, frame, error))
    return FALSE;
  if (options.operators) {
    print_operators ();
    return TRUE;
  }

  const char *sheet = options.photo ? argv[--argc] : NULL;
  g_autoptr (GsModel) model = gs_model_read (argc > 1 ? argv[1] : NULL, error);
  if (!model)
    return FALSE;
  print_file (model);
  if (!gs_model_check_operators (model, error))
    return FALSE;

  g_autoptr (GError) unknown = NULL;
  g_autoptr (GsNetwork) network =
      gs_model_describe (model, &overrides, (int) frame[0], (int) frame[1], &unknown, error);
  if (!network)
    return FALSE;
  if (network->sam && options.write)
    return gs_fail (
        error, GS_ERROR_UNSUPPORTED, "SAM 2 has its config.json, and reads no .modelinfo");
  printf ("\nthe decoder is %s\n%s%s", network->decoder->name,
      network->follows_frame ? "the size follows the frame's\n" : "", network->report);
  if (!print_cost (network->graph, error))
    return gs_model_blame (model, error) != NULL;
  if (options.graph) {
    g_autofree char *listing = gs_graph_print (network->graph);
    printf ("\n%s", listing);
  }
  if (sheet &&
      !gs_inspect_try (
          model, network, &(GsTryOptions){ options.photo, sheet, &overrides, !unknown }, error))
    return FALSE;
  if (unknown && options.write) {
    g_propagate_error (error, g_steal_pointer (&unknown));
    return gs_model_blame (model, error) != NULL;
  }
  if (unknown && !sheet)
    gs_print (stdout, "\ngpusegment refuses it as it is: %s\n", unknown->message);
  return !options.write || gs_inspect_write_modelinfo (model, &overrides, network, error);
}
