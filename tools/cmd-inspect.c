/* gpuseg inspect: what a model holds, and all that gpusegment infers about it. */
#include "commands.h"
#include "nn/exec/arena.h"
#include "nn/model/model-private.h"
#include "nn/model/text.h"

#include <stdio.h>
#include <string.h>

typedef struct {
  gboolean graph, operators, write;
  char *frame, *mean, *std, *channel_order, *activation;
  char *output_name, *inputs, *states, *labels_file;
  int model_width, model_height;
} Options;

static void
options_clear (Options *o)
{
  char *texts[] = { o->frame, o->mean, o->std, o->channel_order, o->activation, o->output_name,
    o->inputs, o->states, o->labels_file };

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
    { "operators", 0, 0, G_OPTION_ARG_NONE, &o->operators, "List the supported operators instead",
        NULL },
    { "mean", 0, 0, G_OPTION_ARG_STRING, &o->mean, property, "R,G,B" },
    { "std", 0, 0, G_OPTION_ARG_STRING, &o->std, property, "R,G,B" },
    { "channel-order", 0, 0, G_OPTION_ARG_STRING, &o->channel_order, property, "rgb|bgr" },
    { "activation", 0, 0, G_OPTION_ARG_STRING, &o->activation, property, "none|sigmoid|softmax" },
    { "output-name", 0, 0, G_OPTION_ARG_STRING, &o->output_name, property, "NAME,.." },
    { "inputs", 0, 0, G_OPTION_ARG_STRING, &o->inputs, property, "NAME=VALUE,.." },
    { "states", 0, 0, G_OPTION_ARG_STRING, &o->states, property, "INPUT=OUTPUT,.." },
    { "model-width", 0, 0, G_OPTION_ARG_INT, &o->model_width, property, "N" },
    { "model-height", 0, 0, G_OPTION_ARG_INT, &o->model_height, property, "N" },
    { "labels-file", 0, 0, G_OPTION_ARG_FILENAME, &o->labels_file, property, "FILE" },
    { 0 },
  };
  GsCmdSyntax syntax = { "[MODEL]", "Describes a model, or else the default one.", entries, 0, 1 };

  return gs_cmd_parse (&syntax, argc, argv, error);
}

static gboolean
read_overrides (const Options *o, GsModelOverrides *to, GError **error)
{
  *to = (GsModelOverrides){ .output_name = o->output_name,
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

/* An open size is @open. */
static void
append_dims (GString *text, const GsShape *shape, const char *separator, const char *open)
{
  for (int axis = 0; axis < shape->rank; axis++) {
    g_string_append (text, axis ? separator : "");
    if (shape->dims[axis] < 0)
      g_string_append (text, open);
    else
      g_string_append_printf (text, "%d", shape->dims[axis]);
  }
}

static void
print_ports (const char *direction, const GArray *ports)
{
  for (guint i = 0; i < ports->len; i++) {
    const GsTensorInfo *port = &g_array_index (ports, GsTensorInfo, i);
    g_autoptr (GString) dims = g_string_new (port->shape.rank < 0 ? "of any shape"
            : port->shape.rank                                    ? ""
                                                                  : "scalar");

    append_dims (dims, &port->shape, "x", "?");
    printf ("%-10s '%s' %s %s", direction, port->name, gs_type_name (port->type), dims->str);
    if (port->scale != 0)
      printf (", scale %g, zero point %g", port->scale, port->zero_point);
    printf ("\n");
  }
}

static void
print_file (const GsModel *model)
{
  printf ("%-10s %s\n", "file", model->path);
  printf ("%-10s %s, %u layers\n", "format", model->file->description, model->file->n_layers);
  printf ("%-10s %s\n", "sha256", model->sha256);
  if (model->known)
    printf ("%-10s %s: %s (%s)\n", "known as", model->known->name, model->known->description,
        model->known->licence);
  if (model->info)
    printf ("%-10s %s\n", "modelinfo", model->info->path);
  print_ports ("input", model->file->inputs);
  print_ports ("output", model->file->outputs);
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
    n_operations += node->op > GS_OP_CONSTANT;
  }
  if (!gs_arena_plan (blocks, graph->nodes->len, 16, &arena, error))
    return FALSE;
  printf ("\ncost: %" G_GUINT64_FORMAT " multiply-adds in %u operations; %" G_GSIZE_FORMAT
          " weights; %.1f MiB of fp32 activations\n",
      gs_graph_count_macs (graph), n_operations, n_weights, (double) arena / (1 << 20));
  return TRUE;
}

/* ---- Writing a .modelinfo ---- */

static void
append_section (GString *text, const GsTensorInfo *port, const char *direction)
{
  g_string_append_printf (text, "\n[%s]\nid=%s\ndir=%s\ntype=%s\n", port->name, port->name,
      direction, gs_type_name (port->type));
  if (port->shape.rank > 0) {
    g_string_append (text, "dims=");
    append_dims (text, &port->shape, ",", "-1");
    g_string_append (text, "\ndims-order=row-major\n");
  }
}

/* As ranges, which GStreamer's own inference elements read too. */
static void
append_normalisation (GString *text, const GsPictureInput *picture)
{
  for (int c = 0; c < MIN (picture->channels, 3); c++) {
    double mean = picture->mean[c], std = picture->std[c];
    g_string_append_printf (
        text, "%s%.10g,%.10g", c ? ";" : "ranges=", (0 - mean) / std, (255 - mean) / std);
  }
  g_string_append_printf (text, "\nchannel-order=%s\n", picture->bgr ? "bgr" : "rgb");
}

static void
append_mask (GString *text, const GsMaskOutput *mask)
{
  static const char *const activations[] = { "none", "sigmoid", "softmax", "none" };
  g_autofree char *last = g_strdup_printf ("%u", mask->n_classes - 1);

  g_string_append_printf (text, "activation=%s\n", activations[mask->kind]);
  if (g_str_equal (mask->class_names[mask->n_classes - 1], last))
    return;
  for (guint label = 0; label < mask->n_classes; label++) {
    const char *quote = strchr (mask->class_names[label], '"') ? "'" : "\"";
    g_string_append_printf (
        text, "%s%s%s%s", label ? ", " : "labels=[", quote, mask->class_names[label], quote);
  }
  g_string_append (text, "]\n");
}

static void
append_settings (GString *text, const GsModelOverrides *settings)
{
  const char *keys[] = { "output-name", "inputs", "states" };
  const char *values[] = { settings->output_name, settings->inputs, settings->states };

  for (gsize i = 0; i < G_N_ELEMENTS (keys); i++) {
    g_autofree char *line = values[i] ? g_strdelimit (g_strdup (values[i]), "\r\n", ' ') : NULL;
    if (line)
      g_string_append_printf (text, "%s=%s\n", keys[i], line);
  }
  if (settings->model_width > 0)
    g_string_append_printf (text, "model-width=%d\n", settings->model_width);
  if (settings->model_height > 0)
    g_string_append_printf (text, "model-height=%d\n", settings->model_height);
}

static gboolean
write_modelinfo (const GsModel *model, const GsModelOverrides *settings, const GsNetwork *network,
    GError **error)
{
  g_autofree char *path = g_strconcat (model->path, ".modelinfo", NULL);
  g_autoptr (GString) text = g_string_new ("[modelinfo]\nversion=1.0\ngroup-id=segmentation\n");

  if (model->info)
    return gs_fail (error, GS_ERROR_INVALID, "%s exists; move it away first", model->info->path);
  append_settings (text, settings);
  for (guint i = 0; i < model->file->inputs->len; i++) {
    const GsTensorInfo *input = gs_model_file_input (model->file, i);

    append_section (text, input, "input");
    if (g_str_equal (input->name, gs_graph_input (network->graph, 0)->name))
      append_normalisation (text, &network->picture);
  }
  for (guint i = 0; i < model->file->outputs->len; i++) {
    const GsTensorInfo *output = gs_model_file_output (model->file, i);

    append_section (text, output, "output");
    for (guint m = 0; m < network->n_masks; m++)
      if (g_str_equal (output->name, network->masks[m].name))
        append_mask (text, &network->masks[m]);
  }

  g_autoptr (GBytes) bytes = g_bytes_new (text->str, text->len);
  g_autoptr (GsModelInfo) check = gs_model_info_parse (bytes, NULL);
  if (!check)
    return gs_fail (
        error, GS_ERROR_UNSUPPORTED, "a tensor's name cannot head a .modelinfo section");
  if (!g_file_set_contents (path, text->str, (gssize) text->len, error))
    return FALSE;
  printf ("wrote %s\n", path);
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

  g_autoptr (GsModel) model = gs_model_read (argc > 1 ? argv[1] : NULL, error);
  if (!model)
    return FALSE;
  print_file (model);
  if (!gs_model_file_check_operators (model->file, error))
    return gs_model_blame (model, error) != NULL;

  g_autoptr (GsNetwork) network =
      gs_model_prepare (model, &overrides, (int) frame[0], (int) frame[1], error);
  if (!network)
    return FALSE;
  printf (
      "\n%s%s", network->follows_frame ? "the size follows the frame's\n" : "", network->report);
  if (!print_cost (network->graph, error))
    return gs_model_blame (model, error) != NULL;
  if (network->warning)
    printf ("warning: %s\n", network->warning);
  if (options.graph) {
    g_autofree char *listing = gs_graph_print (network->graph);
    printf ("\n%s", listing);
  }
  return !options.write || write_modelinfo (model, &overrides, network, error);
}
