#include "nn/import/tflite/flat.h"

#include <string.h>

static gboolean
holds (GsFlatBuffer *buffer, gint64 at, guint64 size)
{
  gboolean inside = at >= 0 && (gsize) at <= buffer->size && size <= buffer->size - at;
  buffer->damaged |= !inside;
  return inside;
}

static double
load (GsFlatBuffer *buffer, gint64 at, GsType type)
{
  return holds (buffer, at, gs_type_size (type)) ? gs_type_load (type, buffer->data + at, 0) : 0;
}

/* Where the offset stored at @at points; or 0. */
static gsize
follow (GsFlatBuffer *buffer, gsize at)
{
  gint64 target = (gint64) at + (gint64) load (buffer, (gint64) at, GS_TYPE_U32);
  return holds (buffer, target, sizeof (guint32)) ? target : 0;
}

/* A table starts with the distance back to its vtable: two sizes, then each field's offset. */
static gsize
find_field (GsFlatTable table, guint field)
{
  if (table.at == 0)
    return 0;

  gint64 vtable = (gint64) table.at - (gint64) load (table.buffer, (gint64) table.at, GS_TYPE_I32);
  gint64 entry = 4 + 2 * (gint64) field;
  if (entry + 2 > (gint64) load (table.buffer, vtable, GS_TYPE_U16))
    return 0;

  gsize offset = (gsize) load (table.buffer, vtable + entry, GS_TYPE_U16);
  return offset ? table.at + offset : 0;
}

GsFlatTable
gs_flat_root (GsFlatBuffer *buffer)
{
  return (GsFlatTable){ buffer, follow (buffer, 0) };
}

double
gs_flat_scalar (GsFlatTable table, guint field, GsType type, double fallback)
{
  gsize at = find_field (table, field);
  return at ? load (table.buffer, (gint64) at, type) : fallback;
}

GsFlatTable
gs_flat_table (GsFlatTable table, guint field)
{
  gsize at = find_field (table, field);
  return (GsFlatTable){ table.buffer, at ? follow (table.buffer, at) : 0 };
}

GsFlatVector
gs_flat_vector (GsFlatTable table, guint field, GsType type)
{
  GsFlatVector vector = { table.buffer, NULL, 0, type };
  gint64 at = (gint64) gs_flat_table (table, field).at;
  guint64 length = at ? (guint64) load (table.buffer, at, GS_TYPE_U32) : 0;

  if (at && holds (table.buffer, at + 4, length * gs_type_size (type))) {
    vector.data = table.buffer->data + at + 4;
    vector.length = (guint) length;
  }
  return vector;
}

double
gs_flat_element (GsFlatVector vector, guint index)
{
  return index < vector.length ? gs_type_load (vector.type, vector.data, index) : 0;
}

GsFlatTable
gs_flat_table_at (GsFlatVector vector, guint index)
{
  GsFlatBuffer *buffer = vector.buffer;
  return (GsFlatTable){ buffer,
    index < vector.length ? follow (buffer, vector.data - buffer->data + 4 * (gsize) index) : 0 };
}

gboolean
gs_flat_string_is (GsFlatVector string, const char *text)
{
  return string.data && string.length == strlen (text) &&
      memcmp (string.data, text, string.length) == 0;
}
