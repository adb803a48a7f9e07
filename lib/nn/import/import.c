#include "nn/import/import.h"

#include "nn/eval/eval.h"
#include "nn/import/safetensors.h"

#include <string.h>

#define MAX_LISTED_OPERATORS 200

/* What people save under a model's name by mistake; or NULL. */
static const char *
recognise_mistake (const char *data, gsize size)
{
  static const struct {
    const char *start, *verdict;
  } mistakes[] = {
    { "version https://git-lfs", "it is a Git LFS pointer, not the model; run `git lfs pull`" },
    { "<", "it is an HTML or XML page, not a model; download the raw file" },
    { "{", "it is JSON, not a model" },
    { "PK\3\4", "it is a zip archive or a PyTorch checkpoint; unpack it, or export it to ONNX" },
    { "\x80\2", "it is a Python pickle; export the model to ONNX" },
    { "\x89HDF", "it is a Keras HDF5 file; convert the model to TFLite or ONNX" },
    { "\x1f\x8b", "it is compressed with gzip; unpack it" },
  };
  gsize skipped = size >= 3 && memcmp (data, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;

  if (size == 0)
    return "the file is empty";
  while (skipped < MIN (size, 1024) && g_ascii_isspace (data[skipped]))
    skipped++;
  for (gsize i = 0; i < G_N_ELEMENTS (mistakes); i++) {
    gsize length = strlen (mistakes[i].start);
    if (size - skipped >= length && memcmp (data + skipped, mistakes[i].start, length) == 0)
      return mistakes[i].verdict;
  }
  return NULL;
}

static gboolean
is_tflite (const char *data, gsize size)
{
  return size >= 8 && memcmp (data + 4, "TFL3", 4) == 0;
}

/* ONNX has no signature, but the few fields that come before its graph are always the same ones. */
static gboolean
may_be_onnx (const guint8 *data, gsize size)
{
  enum { IR_VERSION = 1, MODEL_VERSION = 5, DOC_STRING = 6, GRAPH = 7, OPSETS = 8, METADATA = 14 };

  for (gsize at = 0; at < size;) {
    const guint field = data[at] >> 3, is_integer = field == IR_VERSION || field == MODEL_VERSION;
    guint64 value = 0;

    if (field == 0 || (field > OPSETS && field != METADATA) ||
        (data[at++] & 7) != (is_integer ? 0 : 2))
      return FALSE;
    for (guint shift = 0, more = TRUE; more && at < size && shift < 64; shift += 7) {
      more = data[at] >> 7;
      value |= (guint64) (data[at++] & 127) << shift;
    }
    if (field == GRAPH || (!is_integer && value > size - at))
      return field >= DOC_STRING || size < GS_FILE_HEAD_BYTES;
    at += is_integer ? 0 : value;
  }
  return TRUE;
}

gboolean
gs_model_file_check_head (const char *head, gsize size, GError **error)
{
  const char *mistake = recognise_mistake (head, size);

  return is_tflite (head, size) || gs_safetensors_recognise (head, size) ||
      (!mistake && may_be_onnx ((const guint8 *) head, size)) ||
      gs_fail (error, GS_ERROR_INVALID, "%s",
          mistake ? mistake : "it is truncated or damaged, or neither an ONNX nor a TFLite model");
}

static GArray *
new_ports (void)
{
  return g_array_new (FALSE, TRUE, sizeof (GsTensorInfo));
}

static void
free_ports (GArray *ports)
{
  for (guint i = 0; i < ports->len; i++) {
    g_free (g_array_index (ports, GsTensorInfo, i).name);
    g_clear_pointer (&g_array_index (ports, GsTensorInfo, i).labels, g_bytes_unref);
  }
  g_array_unref (ports);
}

static int
compare_names (gconstpointer a, gconstpointer b, gpointer unused)
{
  return strcmp (a, b);
}

GsModelFile *
gs_model_file_parse (GBytes *bytes, const char *path, GError **error)
{
  gsize size;
  const char *data = g_bytes_get_data (bytes, &size);

  if (!gs_model_file_check_head (data, MIN (size, GS_FILE_HEAD_BYTES), error))
    return NULL;

  g_autoptr (GsModelFile) self = g_new0 (GsModelFile, 1);
  self->format = is_tflite (data, size)       ? &gs_tflite_format
      : gs_safetensors_recognise (data, size) ? &gs_safetensors_format
                                              : &gs_onnx_format;
  self->path = g_strdup (path);
  self->inputs = new_ports ();
  self->outputs = new_ports ();
  self->unsupported = g_tree_new_full (compare_names, NULL, g_free, NULL);
  if (!self->format->parse (self, bytes, error))
    return NULL;
  if (self->outputs->len == 0 && !gs_model_file_is_weights (self)) {
    g_set_error (error, GS_ERROR, GS_ERROR_INVALID, "the model has no output");
    return NULL;
  }
  return g_steal_pointer (&self);
}

void
gs_model_file_free (GsModelFile *self)
{
  g_clear_pointer (&self->contents, self->format->free_contents);
  g_clear_pointer (&self->external, g_checksum_free);
  g_tree_unref (self->unsupported);
  free_ports (self->inputs);
  free_ports (self->outputs);
  g_free (self->description);
  g_strfreev (self->metadata);
  g_free (self->packed_metadata);
  g_free (self->path);
  g_free (self);
}

void
gs_model_file_note_unsupported (GsModelFile *self, const char *name)
{
  char *key = gs_printable (name, -1);
  guint count = GPOINTER_TO_UINT (g_tree_lookup (self->unsupported, key));

  g_tree_insert (self->unsupported, key, GUINT_TO_POINTER (count + 1));
}

gboolean
gs_model_file_check_operators (const GsModelFile *self, GError **error)
{
  GTreeNode *entry = g_tree_node_first (self->unsupported);
  g_autoptr (GString) list = g_string_new (NULL);

  if (!entry)
    return TRUE;
  for (guint i = 0; entry && i < MAX_LISTED_OPERATORS; i++, entry = g_tree_node_next (entry)) {
    guint count = GPOINTER_TO_UINT (g_tree_node_value (entry));

    g_string_append_printf (list, "%s%s", i ? ", " : "", (char *) g_tree_node_key (entry));
    if (count > 1)
      g_string_append_printf (list, " (%u times)", count);
  }
  return gs_fail (error, GS_ERROR_UNSUPPORTED, "unsupported operator%s: %s%s",
      g_tree_nnodes (self->unsupported) > 1 ? "s" : "", list->str, entry ? " and more" : "");
}

/* Moves and activations, between a convolution and the rounding of its result. */
#define MAX_LAYER_ENDING 4

static gboolean
is_layer_result (const GsNode *node)
{
  for (int depth = 0; depth < MAX_LAYER_ENDING && node->n_inputs > 0; depth++) {
    if (gs_node_is_conv (node))
      return TRUE;
    if (node->op != GS_OP_COPY && node->op != GS_OP_RESHAPE &&
        !(node->op == GS_OP_UNARY && node->params.activation.kind == GS_UNARY_CLIP &&
            node->params.step == 0))
      break;
    node = node->inputs[0];
  }
  return FALSE;
}

/* Later layers were calibrated on rounded numbers, but a result only loses by it. Exporters even
 * join scores and boxes in pixels under one scale, which leaves the scores one or two levels. */
static void
leave_tail_unrounded (GsGraph *graph)
{
  g_autoptr (GHashTable) feeds_layer = g_hash_table_new (NULL, NULL);

  for (guint id = graph->nodes->len; id-- > 0;) {
    GsNode *node = gs_graph_node (graph, id);

    if (gs_node_is_conv (node) || g_hash_table_contains (feeds_layer, node)) {
      for (guint i = 0; i < node->n_inputs; i++)
        g_hash_table_add (feeds_layer, node->inputs[i]);
    } else if (node->params.step > 0 && !is_layer_result (node->inputs[0])) {
      node->params.step = 0;
    }
  }
}

void
gs_model_file_build (const GsModelFile *self, GsImport *import)
{
  GsGraph *graph = import->graph;

  graph->fold = gs_eval_fold;
  if (!graph->error && (import->cut || gs_model_file_check_operators (self, &graph->error)))
    self->format->build (self, import);
  if (import->real_outputs && !import->graph->error)
    leave_tail_unrounded (import->graph);
}

gboolean
gs_import_find_type (const int codes[GS_N_TYPES], int code, GsType *type, GError **error)
{
  for (*type = 0; *type < GS_N_TYPES; (*type)++)
    if (codes[*type] == code)
      return TRUE;
  *type = GS_TYPE_F32;
  return gs_fail (error, GS_ERROR_UNSUPPORTED,
      "element type %d is unsupported, as are all strings, complex numbers, 8-bit reals and "
      "narrower types",
      code);
}

gboolean
gs_import_need_constant (GsImport *import, const GsNode *node, const char *what)
{
  if (!import->graph->error && (!node || node->op != GS_OP_CONSTANT)) {
    import->not_constant = node;
    gs_graph_fail (import->graph, node ? GS_ERROR_UNSUPPORTED : GS_ERROR_INVALID,
        node ? "its %s must be known before the model runs" : "its %s must be given", what);
  }
  return node && !import->graph->error;
}

void
gs_import_blame (GsImport *import, const char *operator_name)
{
  g_autofree char *layer = gs_printable (import->graph->layer, -1);
  g_prefix_error (&import->graph->error, "%s '%s': ", operator_name, layer);
}
