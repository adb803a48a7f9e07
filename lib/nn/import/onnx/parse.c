/* Unpacks and checks an ONNX file, and reads its external data. */
#include "nn/import/onnx/onnx.h"

#include <stdlib.h>
#include <string.h>

/* Unpacking swells small messages a hundredfold, so its memory and its time are rationed. */
#define MEMORY_ALLOWANCE ((gsize) 256 << 20)
#define MEMORY_PER_FILE_BYTE 10
#define MAX_BLOCKS (GS_MAX_LAYERS * 40)
#define MAX_METADATA_KEYS 256
#define LOCATION_EXTERNAL 1

typedef struct {
  GsModelFile *file;
  GsOnnxFile *onnx;
  GHashTable *data_files; /* from location to GMappedFile */
  guint64 external_bytes;
} Parser;

static void *
allocate (void *data, size_t size)
{
  GsOnnxFile *self = data;
  gpointer block =
      size < self->memory_left && self->memory->len < MAX_BLOCKS ? g_try_malloc (size + 1) : NULL;

  self->memory_left = block ? self->memory_left - size : 0;
  if (block)
    g_ptr_array_add (self->memory, block);
  return block;
}

static void
keep_until_freed (void *data, void *block)
{
}

static gpointer
unpack (GsOnnxFile *self, const ProtobufCMessageDescriptor *descriptor, gconstpointer data,
    gsize size, GError **error)
{
  ProtobufCAllocator allocator = { allocate, keep_until_freed, self };
  gpointer message = protobuf_c_message_unpack (descriptor, &allocator, size, data);

  if (!message && self->memory_left == 0)
    g_set_error (error, GS_ERROR, GS_ERROR_UNSUPPORTED,
        "it has far more parts than the limit of %d layers allows", GS_MAX_LAYERS);
  else if (!message)
    g_set_error (error, GS_ERROR, GS_ERROR_INVALID,
        "it is truncated or damaged, or neither an ONNX nor a TFLite model");
  return message;
}

static void
onnx_free (gpointer data)
{
  GsOnnxFile *self = data;
  g_hash_table_unref (self->subgraphs);
  g_ptr_array_unref (self->memory);
  g_free (self);
}

gboolean
gs_onnx_parse_type (int code, GsType *type, GError **error)
{
  static const int codes[GS_N_TYPES] = {
    [GS_TYPE_F32] = 1,
    [GS_TYPE_U8] = 2,
    [GS_TYPE_I8] = 3,
    [GS_TYPE_U16] = 4,
    [GS_TYPE_I16] = 5,
    [GS_TYPE_I32] = 6,
    [GS_TYPE_I64] = 7,
    [GS_TYPE_BOOL] = 9,
    [GS_TYPE_F16] = 10,
    [GS_TYPE_F64] = 11,
    [GS_TYPE_U32] = 12,
    [GS_TYPE_U64] = 13,
    [GS_TYPE_BF16] = 16,
  };

  return gs_import_find_type (codes, code, type, error);
}

static gboolean
check_rank (gsize rank, GError **error)
{
  return rank <= GS_MAX_RANK ||
      gs_fail (error, GS_ERROR_UNSUPPORTED, "its rank is past the limit of %d axes", GS_MAX_RANK);
}

gboolean
gs_onnx_parse_shape (const GsOnnx__Tensor *tensor, GsShape *shape, GError **error)
{
  if (!check_rank (tensor->n_dims, error))
    return FALSE;
  *shape = (GsShape){ .rank = (int) tensor->n_dims };
  for (int axis = 0; axis < shape->rank; axis++)
    shape->dims[axis] = (int) CLAMP (tensor->dims[axis], -1, G_MAXINT);
  return gs_shape_is_valid (shape) ||
      gs_fail (error, GS_ERROR_UNSUPPORTED,
          "its shape, %s, is negative or past the limit of %d elements", gs_shape_text (shape).text,
          GS_MAX_ELEMENTS);
}

static const char *
find_entry (GsOnnx__Entry *const *entries, gsize n_entries, const char *key)
{
  for (gsize i = 0; i < n_entries; i++)
    if (g_ascii_strcasecmp (entries[i]->key, key) == 0)
      return entries[i]->value;
  return NULL;
}

/* ---- External data ---- */

static gboolean
is_inside (const char *path, const char *folder)
{
  g_autofree char *base = realpath (folder, NULL);
  g_autofree char *prefix = base ? g_build_filename (base, G_DIR_SEPARATOR_S, NULL) : NULL;

  return prefix && g_str_has_prefix (path, prefix);
}

/* The real path of @location, if that lies in the model's folder or below it. A model that is a
 * link, as in Hugging Face's cache, has its target's folder too. */
static char *
resolve_location (const char *model, const char *location, GError **error)
{
  g_autofree char *shown = gs_printable (location, -1);
  g_autofree char *target = model ? realpath (model, NULL) : NULL, *path = NULL;
  g_autofree char *own = target ? g_path_get_dirname (model) : NULL;
  g_autofree char *other = target ? g_path_get_dirname (target) : NULL;

  for (int i = 0; i < 2 && target && !path; i++) {
    g_autofree char *joined = g_build_filename (i ? other : own, location, NULL);
    path = realpath (joined, NULL);
  }
  if (g_path_is_absolute (location) || !target ||
      (path && !is_inside (path, own) && !is_inside (path, other)))
    g_set_error (error, GS_ERROR, GS_ERROR_INVALID,
        "its external data, '%s', is outside the model's folder", shown);
  else if (!path || !g_file_test (path, G_FILE_TEST_IS_REGULAR))
    g_set_error (error, GS_ERROR, GS_ERROR_NOT_FOUND,
        "its external data, '%s', is missing from the model's folder", shown);
  else
    return g_steal_pointer (&path);
  return NULL;
}

static GMappedFile *
open_data_file (Parser *self, const char *location, GError **error)
{
  GMappedFile *mapped = g_hash_table_lookup (self->data_files, location);
  g_autofree char *path = mapped ? NULL : resolve_location (self->file->path, location, error);

  if (path && (mapped = g_mapped_file_new (path, FALSE, error)))
    g_hash_table_insert (self->data_files, (gpointer) location, mapped);
  return mapped;
}

static gboolean
read_external (Parser *self, GsOnnx__Tensor *tensor, gsize size, GError **error)
{
  const char *location = find_entry (tensor->external, tensor->n_external, "location");
  const char *offset_text = find_entry (tensor->external, tensor->n_external, "offset");
  GMappedFile *mapped = open_data_file (self, location ? location : "", error);
  guint64 offset = 0;

  if (!mapped)
    return FALSE;

  gsize available = g_mapped_file_get_length (mapped);
  if ((offset_text && !g_ascii_string_to_unsigned (offset_text, 10, 0, available, &offset, NULL)) ||
      size > available - offset)
    return gs_fail (error, GS_ERROR_INVALID, "its external data is truncated");
  if ((self->external_bytes += size) > GS_MAX_CONSTANT_BYTES)
    return gs_fail (error, GS_ERROR_UNSUPPORTED, "the weights are past the limit of %u GiB",
        (guint) (GS_MAX_CONSTANT_BYTES >> 30));
  self->onnx->memory_left += size;
  if (!(tensor->raw.data = allocate (self->onnx, size)))
    return gs_fail (error, GS_ERROR_NO_MEMORY, "there is no memory for its external data");
  if (size > 0)
    memcpy (tensor->raw.data, g_mapped_file_get_contents (mapped) + offset, size);
  tensor->raw.len = size;
  tensor->has_raw = TRUE;
  if (!self->file->external)
    self->file->external = g_checksum_new (G_CHECKSUM_SHA256);
  g_checksum_update (self->file->external, tensor->raw.data, (gssize) size);
  return TRUE;
}

static gboolean
blame (GError **error, const char *what, const char *name)
{
  g_autofree char *shown = gs_printable (name, -1);
  g_prefix_error (error, "%s '%s': ", what, shown);
  return FALSE;
}

static gboolean
check_tensor (Parser *self, GsOnnx__Tensor *tensor, GError **error)
{
  GsShape shape;
  GsType type;

  if (tensor->location != LOCATION_EXTERNAL)
    return TRUE;
  return (gs_onnx_parse_type (tensor->type, &type, error) &&
             gs_onnx_parse_shape (tensor, &shape, error) &&
             read_external (self, tensor, gs_shape_count (&shape) * gs_type_size (type), error)) ||
      blame (error, "tensor", tensor->name);
}

/* ---- Graphs ---- */

static gboolean check_graph (Parser *self, const GsOnnx__Graph *graph, int depth, GError **error);

static gboolean
check_node (Parser *self, const GsOnnx__Node *node, int depth, GError **error)
{
  if (!gs_onnx_find_operator (node)) {
    g_autofree char *name =
        g_strconcat (node->domain, *node->domain ? "." : "", node->op_type, NULL);
    gs_model_file_note_unsupported (self->file, name);
    self->file->suppresses |= gs_onnx_classify (node) == GS_LAYER_SUPPRESSION;
  }
  for (gsize i = 0; i < node->n_attributes; i++) {
    GsOnnx__Attribute *attribute = node->attributes[i];

    if (attribute->tensor && !check_tensor (self, attribute->tensor, error))
      return FALSE;
    if (!attribute->has_graph)
      continue;
    if (depth == GS_MAX_NESTING)
      return gs_fail (error, GS_ERROR_UNSUPPORTED, "its subgraphs nest past the limit of %d deep",
          GS_MAX_NESTING);

    GsOnnx__Graph *graph = unpack (self->onnx, &gs_onnx__graph__descriptor, attribute->graph.data,
        attribute->graph.len, error);
    if (!graph || !check_graph (self, graph, depth + 1, error))
      return FALSE;
    g_hash_table_insert (self->onnx->subgraphs, attribute, graph);
  }
  return TRUE;
}

static gboolean
check_graph (Parser *self, const GsOnnx__Graph *graph, int depth, GError **error)
{
  self->file->n_layers += graph->n_nodes;
  if (self->file->n_layers > GS_MAX_LAYERS)
    return gs_fail (
        error, GS_ERROR_UNSUPPORTED, "it is past the limit of %d layers", GS_MAX_LAYERS);
  for (gsize i = 0; i < graph->n_initializers; i++)
    if (!check_tensor (self, graph->initializers[i], error))
      return FALSE;
  for (gsize i = 0; i < graph->n_nodes; i++)
    if (!check_node (self, graph->nodes[i], depth, error))
      return FALSE;
  return TRUE;
}

static gboolean
describe_value (const GsOnnx__Value *value, GsTensorInfo *info, GError **error)
{
  const GsOnnx__TensorType *type = value->type ? value->type->tensor : NULL;

  if (value->type && !type)
    return gs_fail (error, GS_ERROR_UNSUPPORTED, "it is a sequence or map, not a tensor");
  info->shape.rank = -1;
  if (type && type->type && !gs_onnx_parse_type (type->type, &info->type, error))
    return FALSE;
  if (!type || !type->shape)
    return TRUE;
  if (!check_rank (type->shape->n_dims, error))
    return FALSE;
  info->shape.rank = (int) type->shape->n_dims;
  for (int axis = 0; axis < info->shape.rank; axis++) {
    const GsOnnx__Dim *dim = type->shape->dims[axis];
    info->shape.dims[axis] = dim->has_size ? (int) CLAMP (dim->size, -1, G_MAXINT) : -1;
  }
  return TRUE;
}

static gboolean
add_port (GArray *ports, const char *direction, const GsOnnx__Value *value, GError **error)
{
  GsTensorInfo info = { 0 };

  if (ports->len == GS_MAX_PORTS)
    return gs_fail (
        error, GS_ERROR_UNSUPPORTED, "it is past the limit of %d %ss", GS_MAX_PORTS, direction);
  if (!describe_value (value, &info, error))
    return blame (error, direction, value->name);
  info.name = gs_printable (value->name, -1);
  g_array_append_val (ports, info);
  return TRUE;
}

/* Older exporters list the weights as inputs too. Those are dropped from the graph's list. */
static gboolean
list_ports (GsModelFile *file, GsOnnx__Graph *graph, GError **error)
{
  g_autoptr (GHashTable) weights = g_hash_table_new (g_str_hash, g_str_equal);

  for (gsize i = 0; i < graph->n_initializers; i++)
    g_hash_table_add (weights, graph->initializers[i]->name);
  for (gsize i = 0; i < graph->n_inputs; i++) {
    if (g_hash_table_contains (weights, graph->inputs[i]->name))
      continue;
    graph->inputs[file->inputs->len] = graph->inputs[i];
    if (!add_port (file->inputs, "input", graph->inputs[i], error))
      return FALSE;
  }
  graph->n_inputs = file->inputs->len;
  for (gsize i = 0; i < graph->n_outputs; i++)
    if (!add_port (file->outputs, "output", graph->outputs[i], error))
      return FALSE;
  return TRUE;
}

/* ONNX's texts are meant to be UTF-8, but nothing that writes them checks that. */
static GStrv
list_metadata (const GsOnnx__Model *model)
{
  g_autoptr (GStrvBuilder) texts = g_strv_builder_new ();

  for (gsize i = 0; i < MIN (model->n_metadata, MAX_METADATA_KEYS); i++) {
    const GsOnnx__Entry *entry = model->metadata[i];

    if (strlen (entry->value) > GS_MAX_METADATA_BYTES)
      continue;

    g_autofree char *value = g_utf8_make_valid (entry->value, -1);
    g_strv_builder_add_many (texts, entry->key, value, NULL);
  }
  return g_strv_builder_end (texts);
}

static gboolean
check_model (GsOnnxFile *onnx, GError **error)
{
  const GsOnnx__Model *model = onnx->model;

  for (gsize i = 0; i < model->n_opsets; i++)
    if (!*model->opsets[i]->domain || g_str_equal (model->opsets[i]->domain, "ai.onnx"))
      onnx->opset = (int) CLAMP (model->opsets[i]->version, 0, G_MAXINT);
  if (!model->graph || model->n_opsets == 0)
    return gs_fail (error, GS_ERROR_INVALID,
        "it has no %s, so it is truncated or is not an ONNX model",
        model->graph ? "opset" : "graph");
  if (onnx->opset > GS_ONNX_NEWEST_OPSET)
    return gs_fail (error, GS_ERROR_UNSUPPORTED, "opset %d is newer than %d, the last supported",
        onnx->opset, GS_ONNX_NEWEST_OPSET);
  return TRUE;
}

static gboolean
onnx_parse (GsModelFile *file, GBytes *bytes, GError **error)
{
  g_autoptr (GHashTable) data_files =
      g_hash_table_new_full (g_str_hash, g_str_equal, NULL, (GDestroyNotify) g_mapped_file_unref);
  GsOnnxFile *onnx = file->contents = g_new0 (GsOnnxFile, 1);
  Parser parser = { file, onnx, data_files, 0 };
  gsize size;
  gconstpointer data = g_bytes_get_data (bytes, &size);

  onnx->subgraphs = g_hash_table_new (NULL, NULL);
  onnx->memory = g_ptr_array_new_with_free_func (g_free);
  onnx->memory_left = MEMORY_ALLOWANCE + MEMORY_PER_FILE_BYTE * size;
  onnx->model = unpack (onnx, &gs_onnx__model__descriptor, data, size, error);
  if (!onnx->model || !check_model (onnx, error) ||
      !check_graph (&parser, onnx->model->graph, 0, error))
    return FALSE;

  /* Unsupported operators are the better news, and often the reason for an unsupported port. */
  g_autoptr (GError) port_error = NULL;
  if (!list_ports (file, onnx->model->graph, &port_error)) {
    if (gs_model_file_check_operators (file, error))
      g_propagate_error (error, g_steal_pointer (&port_error));
    return FALSE;
  }
  file->metadata = list_metadata (onnx->model);
  file->description = g_strdup_printf ("ONNX, opset %d", onnx->opset);
  return TRUE;
}

static const char *
onnx_get_operator (guint index)
{
  const GsOnnxOperator *entry = gs_onnx_get_operator (index);
  return entry ? entry->name : NULL;
}

const GsModelFormat gs_onnx_format = { onnx_parse, gs_onnx_build, onnx_free, onnx_get_operator };
