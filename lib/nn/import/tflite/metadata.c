/* TFLite's model metadata: a second FlatBuffer inside the first, whose label files lie in a zip
 * archive appended to the model. It is optional, so damage there is no error. */
#include "base/text.h"
#include "nn/import/tflite/tflite.h"

#include <string.h>
#define ZLIB_CONST
#include <zlib.h>

/* Field numbers in the model's schema, then in the metadata's. */
enum { MODEL_METADATA = 6, ENTRY_NAME = 0, ENTRY_BUFFER = 1 };
enum { METADATA_SUBGRAPHS = 3, SUBGRAPH_INPUTS = 2, SUBGRAPH_OUTPUTS = 3 };
enum { TENSOR_PROCESS_UNITS = 4, TENSOR_FILES = 6, FILE_NAME = 0, FILE_TYPE = 2 };
enum { UNIT_TYPE, UNIT_OPTIONS };
enum { NORMALISATION_MEAN, NORMALISATION_STD };

enum { UNIT_IS_NORMALISATION = 1, FILE_IS_AXIS_LABELS = 2, FILE_IS_VALUE_LABELS = 3 };

/* No tensor needs more process units or files, and lists may be shared between tensors. */
#define MAX_LIST 64

/* A zip member's local header. */
#define ZIP_SIGNATURE "PK\3\4"
enum { ZIP_METHOD = 8, ZIP_SIZE = 18, ZIP_NAME_LENGTH = 26, ZIP_EXTRA_LENGTH = 28, ZIP_NAME = 30 };

static gsize
zip_field (const guint8 *header, gsize offset, GsType type)
{
  return (gsize) gs_type_load (type, header + offset, 0);
}

static GBytes *
inflate_member (const guint8 *data, gsize size)
{
  g_autofree guint8 *text = g_malloc (GS_MAX_METADATA_BYTES);
  z_stream stream = {
    .next_in = data, .avail_in = size, .next_out = text, .avail_out = GS_MAX_METADATA_BYTES
  };
  gboolean whole =
      inflateInit2 (&stream, -MAX_WBITS) == Z_OK && inflate (&stream, Z_FINISH) == Z_STREAM_END;

  inflateEnd (&stream);
  return whole ? g_bytes_new (text, stream.total_out) : NULL;
}

/* The archive's offsets count from its own start or from the model's, as its writer chose, so a
 * member is found by its local header. */
static GBytes *
find_member (const GsFlatBuffer *file, gconstpointer name, gsize name_length)
{
  const guint8 *end = file->data + file->size;
  const guint8 *at = end - MIN (file->size, 4 * GS_MAX_METADATA_BYTES);

  for (; (at = memmem (at, end - at, ZIP_SIGNATURE, 4)) && end - at >= ZIP_NAME; at += 4) {
    gsize length = zip_field (at, ZIP_NAME_LENGTH, GS_TYPE_U16);
    gsize start = ZIP_NAME + length + zip_field (at, ZIP_EXTRA_LENGTH, GS_TYPE_U16);
    gsize size = zip_field (at, ZIP_SIZE, GS_TYPE_U32);
    gsize method = zip_field (at, ZIP_METHOD, GS_TYPE_U16);

    if ((method == 0 || method == Z_DEFLATED) && size <= GS_MAX_METADATA_BYTES &&
        start + size <= (gsize) (end - at) && length == name_length && length > 0 && length < 256 &&
        memcmp (at + ZIP_NAME, name, length) == 0)
      return method ? inflate_member (at + start, size) : g_bytes_new (at + start, size);
  }
  return NULL;
}

static guint
read_channels (GsFlatTable options, guint field, double values[3])
{
  GsFlatVector vector = gs_flat_vector (options, field, GS_TYPE_F32);

  for (guint c = 0; c < 3; c++)
    values[c] = gs_flat_element (vector, c);
  return vector.length >= 3 ? 3 : vector.length == 1;
}

static void
read_normalisation (GsFlatTable tensor, GsTensorInfo *input)
{
  GsFlatVector units = gs_flat_tables (tensor, TENSOR_PROCESS_UNITS);

  for (guint i = 0; i < MIN (units.length, MAX_LIST); i++) {
    GsFlatTable unit = gs_flat_table_at (units, i), options = gs_flat_table (unit, UNIT_OPTIONS);

    if (gs_flat_scalar (unit, UNIT_TYPE, GS_TYPE_U8, 0) == UNIT_IS_NORMALISATION) {
      input->n_mean = read_channels (options, NORMALISATION_MEAN, input->mean);
      input->n_std = read_channels (options, NORMALISATION_STD, input->std);
    }
  }
}

/* Translations follow the default labels, so the first file is the one. */
static GBytes *
read_labels (const GsFlatBuffer *file, GsFlatTable tensor)
{
  GsFlatVector files = gs_flat_tables (tensor, TENSOR_FILES);

  for (guint i = 0; i < MIN (files.length, MAX_LIST); i++) {
    GsFlatTable entry = gs_flat_table_at (files, i);
    GsFlatVector name = gs_flat_vector (entry, FILE_NAME, GS_TYPE_U8);
    double type = gs_flat_scalar (entry, FILE_TYPE, GS_TYPE_U8, 0);

    if (type == FILE_IS_AXIS_LABELS || type == FILE_IS_VALUE_LABELS)
      return find_member (file, name.data, name.length);
  }
  return NULL;
}

/* Under each name that Ultralytics has given it. */
static char *
read_dictionary (const GsFlatBuffer *file)
{
  static const char *const names[] = { "metadata.json", "TFLITE_ULTRALYTICS_METADATA.json",
    "temp_meta.txt", "meta.txt" };

  for (gsize i = 0; i < G_N_ELEMENTS (names); i++) {
    g_autoptr (GBytes) bytes = find_member (file, names[i], strlen (names[i]));
    if (bytes)
      return gs_text_decode (bytes, NULL);
  }
  return NULL;
}

void
gs_tflite_read_metadata (GsModelFile *file, GsFlatTable model)
{
  GsFlatVector entries = gs_flat_tables (model, MODEL_METADATA), bytes = { 0 };

  for (guint i = 0; i < MIN (entries.length, MAX_LIST); i++) {
    GsFlatTable entry = gs_flat_table_at (entries, i);
    if (gs_flat_string_is (gs_flat_vector (entry, ENTRY_NAME, GS_TYPE_U8), "TFLITE_METADATA"))
      bytes =
          gs_tflite_buffer (model, (guint) gs_flat_scalar (entry, ENTRY_BUFFER, GS_TYPE_U32, 0));
  }

  file->packed_metadata = read_dictionary (model.buffer);

  GsFlatBuffer buffer = { bytes.data, bytes.length, FALSE };
  GsFlatTable subgraph =
      gs_flat_table_at (gs_flat_tables (gs_flat_root (&buffer), METADATA_SUBGRAPHS), 0);
  for (guint i = 0; i < file->inputs->len; i++)
    read_normalisation (gs_flat_table_at (gs_flat_tables (subgraph, SUBGRAPH_INPUTS), i),
        gs_model_file_input (file, i));
  for (guint i = 0; i < file->outputs->len; i++)
    gs_model_file_output (file, i)->labels = read_labels (
        model.buffer, gs_flat_table_at (gs_flat_tables (subgraph, SUBGRAPH_OUTPUTS), i));
}
