/* The format: a 64-bit length, that many bytes of JSON which place each tensor, and their data. */
#include "nn/import/safetensors.h"

#include "base/json.h"

#include <math.h>
#include <string.h>

#define LENGTH_BYTES 8

typedef struct {
  GsType type; /* GS_N_TYPES for one that is unknown */
  GsShape shape;
  const guint8 *data;
} Tensor;

typedef struct {
  GBytes *bytes;
  GHashTable *tensors; /* by name */
} Weights;

static const char *const type_names[GS_N_TYPES] = {
  [GS_TYPE_F32] = "F32", [GS_TYPE_F16] = "F16", [GS_TYPE_BF16] = "BF16", [GS_TYPE_F64] = "F64"
};

static guint64
read_length (const char *head)
{
  guint64 length;

  memcpy (&length, head, sizeof length);
  return GUINT64_FROM_LE (length);
}

gboolean
gs_safetensors_recognise (const char *head, gsize size)
{
  return size > LENGTH_BYTES && head[LENGTH_BYTES] == '{' && read_length (head) <= G_MAXUINT32;
}

/* Reads a list of at most @most whole numbers, and returns how many; or -1. */
static int
read_list (const cJSON *entry, const char *key, int *numbers, int most)
{
  const cJSON *list = cJSON_GetObjectItemCaseSensitive (entry, key);
  int count = 0;

  if (!cJSON_IsArray (list))
    return -1;
  for (const cJSON *item = list->child; item; item = item->next) {
    const double value = cJSON_GetNumberValue (item);

    if (count == most || !(value >= 0 && value <= G_MAXINT) || value != floor (value))
      return -1;
    numbers[count++] = (int) value;
  }
  return count;
}

static gboolean
read_tensor (const cJSON *entry, const guint8 *data, gsize size, Tensor *tensor, GError **error)
{
  const char *type = cJSON_GetStringValue (cJSON_GetObjectItemCaseSensitive (entry, "dtype"));
  int span[2];

  tensor->shape.rank = read_list (entry, "shape", tensor->shape.dims, GS_MAX_RANK);
  if (!type || tensor->shape.rank < 0 || read_list (entry, "data_offsets", span, 2) != 2 ||
      span[0] > span[1])
    return gs_fail (error, GS_ERROR_INVALID, "it lacks a valid dtype, shape or data_offsets");
  if (!gs_shape_is_valid (&tensor->shape))
    return gs_fail (
        error, GS_ERROR_UNSUPPORTED, "it is past the limit of %d elements", GS_MAX_ELEMENTS);
  if ((gsize) span[1] > size)
    return gs_fail (error, GS_ERROR_INVALID, "it lies past the end, so the file is truncated");

  while (tensor->type < GS_N_TYPES && g_strcmp0 (type, type_names[tensor->type]) != 0)
    tensor->type++;
  tensor->data = data + span[0];
  return tensor->type == GS_N_TYPES ||
      gs_shape_count (&tensor->shape) * gs_type_size (tensor->type) ==
      (gsize) (span[1] - span[0]) ||
      gs_fail (error, GS_ERROR_INVALID, "%d bytes do not make %s of %s", span[1] - span[0],
          gs_shape_text (&tensor->shape).text, gs_type_name (tensor->type));
}

static gboolean
read_tensors (Weights *self, const cJSON *header, const guint8 *data, gsize size, GError **error)
{
  gsize taken = 0;

  for (const cJSON *entry = header->child; entry; entry = entry->next) {
    if (g_str_equal (entry->string, "__metadata__"))
      continue;
    if (g_hash_table_size (self->tensors) == GS_MAX_LAYERS)
      return gs_fail (
          error, GS_ERROR_UNSUPPORTED, "it is past the limit of %d tensors", GS_MAX_LAYERS);

    Tensor *tensor = g_new0 (Tensor, 1);
    g_hash_table_insert (self->tensors, g_strdup (entry->string), tensor);
    if (!read_tensor (entry, data, size, tensor, error)) {
      g_autofree char *name = gs_printable (entry->string, -1);
      g_prefix_error (error, "tensor '%s': ", name);
      return FALSE;
    }
    if (tensor->type < GS_N_TYPES)
      taken += gs_shape_count (&tensor->shape) * gs_type_size (tensor->type);
  }
  /* Else a small file could stand for any amount of weights. */
  return taken <= size || gs_fail (error, GS_ERROR_INVALID, "its tensors overlap");
}

static gboolean
parse (GsModelFile *file, GBytes *bytes, GError **error)
{
  gsize size;
  const char *data = g_bytes_get_data (bytes, &size);
  const gsize length = read_length (data), start = LENGTH_BYTES + length;
  Weights *self = file->contents = g_new (Weights, 1);

  *self = (Weights){ g_bytes_ref (bytes),
    g_hash_table_new_full (g_str_hash, g_str_equal, g_free, g_free) };
  if (length > GS_MAX_WEIGHTS_HEADER_BYTES)
    return gs_fail (error, GS_ERROR_UNSUPPORTED, "its header is past the limit of %d MiB",
        GS_MAX_WEIGHTS_HEADER_BYTES >> 20);

  g_autofree char *text = start <= size ? g_strndup (data + LENGTH_BYTES, length) : NULL;
  g_autoptr (cJSON) header = text ? cJSON_ParseWithOpts (text, NULL, TRUE) : NULL;
  if (!header)
    return gs_fail (error, GS_ERROR_INVALID, "its safetensors header is truncated or damaged");
  if (!read_tensors (self, header, (const guint8 *) data + start, size - start, error))
    return FALSE;
  file->description = g_strdup ("safetensors");
  file->n_layers = g_hash_table_size (self->tensors);
  return TRUE;
}

static void
build (const GsModelFile *file, GsImport *import)
{
  gs_graph_fail (import->graph, GS_ERROR_UNSUPPORTED,
      "it holds weights but no graph, so it runs only in gpusegment, or by `gpuseg bench --part`");
}

static void
free_weights (gpointer data)
{
  Weights *self = data;

  g_hash_table_unref (self->tensors);
  g_bytes_unref (self->bytes);
  g_free (self);
}

const GsModelFormat gs_safetensors_format = { parse, build, free_weights, NULL };

gboolean
gs_weights_contain (const GsModelFile *file, const char *name)
{
  return g_hash_table_contains (((const Weights *) file->contents)->tensors, name);
}

GsNode *
gs_weights_build (const GsModelFile *file, GsGraph *graph, const char *name)
{
  const Tensor *tensor = g_hash_table_lookup (((const Weights *) file->contents)->tensors, name);

  if (!tensor || gs_shape_count (&tensor->shape) == 0)
    return gs_graph_fail (graph, GS_ERROR_INVALID, "it has no tensor '%s'", name);
  if (tensor->type == GS_N_TYPES)
    return gs_graph_fail (
        graph, GS_ERROR_UNSUPPORTED, "its tensor '%s' is not F32, F16, BF16 or F64", name);
  return gs_build_constant (graph, tensor->type, tensor->shape, tensor->data);
}
