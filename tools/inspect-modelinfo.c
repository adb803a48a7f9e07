/* gpuseg inspect --write-modelinfo. */
#include "base/json.h"
#include "inspect.h"
#include "segment/model/modelinfo.h"

static void
append_section (GString *text, const GsTensorInfo *port, const char *direction)
{
  g_string_append_printf (text, "\n[%s]\nid=%s\ndir=%s\ntype=%s\n", port->name, port->name,
      direction, gs_type_name (port->type));
  for (int axis = 0; axis < port->shape.rank; axis++)
    g_string_append_printf (text, "%s%d", axis ? "," : "dims=", port->shape.dims[axis]);
  if (port->shape.rank > 0)
    g_string_append (text, "\ndims-order=row-major\n");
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
append_mask (GString *text, const GsMaskOutput *mask, gboolean is_dense)
{
  static const char *const activations[] = { "none", "sigmoid", "softmax", "none" };
  g_autofree char *last = g_strdup_printf ("%u", mask->n_classes - 1);

  if (is_dense)
    g_string_append_printf (text, "activation=%s\n", activations[mask->kind]);
  if (g_str_equal (mask->class_names[mask->n_classes - 1], last) &&
      (mask->n_classes == 1 || g_str_equal (mask->class_names[1], "1")))
    return;

  g_autoptr (cJSON) names = cJSON_CreateArray ();
  for (guint label = 0; label < mask->n_classes; label++)
    gs_json_add_text (names, NULL, mask->class_names[label]);
  gs_json_append (g_string_append (text, "labels="), names);
  g_string_append_c (text, '\n');
}

static void
append_overrides (GString *text, const GsModelOverrides *overrides)
{
  const char *keys[] = { "decoder", "output-name", "inputs", "states" };
  const char *values[] = { overrides->decoder, overrides->output_name, overrides->inputs,
    overrides->states };

  for (gsize i = 0; i < G_N_ELEMENTS (keys); i++) {
    g_autofree char *line = values[i] ? g_strdelimit (g_strdup (values[i]), "\r\n", ' ') : NULL;
    if (line)
      g_string_append_printf (text, "%s=%s\n", keys[i], line);
  }
  if (overrides->model_width > 0)
    g_string_append_printf (text, "model-width=%d\n", overrides->model_width);
  if (overrides->model_height > 0)
    g_string_append_printf (text, "model-height=%d\n", overrides->model_height);
}

gboolean
gs_inspect_write_modelinfo (const GsModel *model, const GsModelOverrides *overrides,
    const GsNetwork *network, GError **error)
{
  const GsModelFile *file = gs_model_get_file (model);
  g_autofree char *path = g_strconcat (gs_model_get_path (model), ".modelinfo", NULL);
  g_autoptr (GString) text = g_string_new ("[modelinfo]\nversion=1.0\ngroup-id=segmentation\n");

  if (gs_model_get_info_path (model))
    return gs_fail (
        error, GS_ERROR_INVALID, "%s exists; move it away first", gs_model_get_info_path (model));
  append_overrides (text, overrides);
  for (guint i = 0; i < file->inputs->len; i++) {
    const GsTensorInfo *input = gs_model_file_input (file, i);

    append_section (text, input, "input");
    if (g_str_equal (input->name, gs_graph_input (network->graph, 0)->name))
      append_normalisation (text, &network->picture);
  }
  for (guint i = 0; i < file->outputs->len; i++) {
    const GsTensorInfo *output = gs_model_file_output (file, i);

    append_section (text, output, "output");
    for (guint m = 0; m < network->n_masks; m++)
      if (g_str_equal (output->name, network->masks[m].name))
        append_mask (text, &network->masks[m], !network->head);
  }

  g_autoptr (GBytes) bytes = g_bytes_new (text->str, text->len);
  g_autoptr (GsModelInfo) check = gs_model_info_parse (bytes, NULL);
  if (!check)
    return gs_fail (
        error, GS_ERROR_UNSUPPORTED, "a tensor's name cannot head a .modelinfo section");
  if (!g_file_set_contents (path, text->str, (gssize) text->len, error))
    return FALSE;
  gs_print (stdout, "wrote %s\n", path);
  return TRUE;
}
