/* Reads FlatBuffers without trusting them. Anything out of bounds reads as absent, and is noted. */
#pragma once

#include "nn/ir/shape.h"

typedef struct {
  const guint8 *data;
  gsize size;
  gboolean damaged;
} GsFlatBuffer;

typedef struct {
  GsFlatBuffer *buffer;
  gsize at; /* 0 if the table is absent; then so is each field */
} GsFlatTable;

typedef struct {
  GsFlatBuffer *buffer;
  const guint8 *data;
  guint length;
  GsType type;
} GsFlatVector;

GsFlatTable gs_flat_root (GsFlatBuffer *buffer);

/* Fields go by their number in the schema. */
double gs_flat_scalar (GsFlatTable table, guint field, GsType type, double fallback);
GsFlatTable gs_flat_table (GsFlatTable table, guint field);

/* A string is a vector of GS_TYPE_U8, and a list of tables one of GS_TYPE_U32. */
GsFlatVector gs_flat_vector (GsFlatTable table, guint field, GsType type);

/* An index past the end gives 0, or an absent table. */
double gs_flat_element (GsFlatVector vector, guint index);
GsFlatTable gs_flat_table_at (GsFlatVector vector, guint index);

gboolean gs_flat_string_is (GsFlatVector string, const char *text);

static inline GsFlatVector
gs_flat_tables (GsFlatTable table, guint field)
{
  return gs_flat_vector (table, field, GS_TYPE_U32);
}
