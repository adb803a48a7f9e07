/* Element types, static shapes, and the limits on both. */
#pragma once

#include "base/error.h"

#define GS_MAX_RANK 8
#define GS_MAX_ELEMENTS (1 << 29)      /* of one tensor, so that an int holds any index */
#define GS_MAX_EXACT_INTEGER (1 << 24) /* in fp32 */
#define GS_MAX_NODES 1000000
#define GS_MAX_CONSTANT_BYTES ((guint64) 8 << 30) /* of one graph, as fp32 */
#define GS_MAX_ARENA_BYTES ((guint64) 8 << 30)

typedef enum {
  GS_TYPE_F32,
  GS_TYPE_F16,
  GS_TYPE_BF16,
  GS_TYPE_F64,
  GS_TYPE_BOOL,
  GS_TYPE_U8,
  GS_TYPE_I8,
  GS_TYPE_U16,
  GS_TYPE_I16,
  GS_TYPE_U32,
  GS_TYPE_I32,
  GS_TYPE_U64,
  GS_TYPE_I64,
  GS_N_TYPES
} GsType;

typedef struct {
  const char *name; /* "float32", "uint8" and so on */
  gsize size;
  double low, high; /* of an integer type */
  gboolean is_float;
  gboolean fits_half, fits_float; /* it is real, or fp16 and fp32 hold its every value */
  int breadth;                    /* where two types meet, the result has the broader */
} GsTypeTraits;

const GsTypeTraits *gs_type_traits (GsType type);

const char *gs_type_name (GsType type);
gsize gs_type_size (GsType type);

/* The least and greatest value of an integer type. */
void gs_type_get_range (GsType type, double *low, double *high);

static inline gboolean
gs_type_is_float (GsType type)
{
  return gs_type_traits (type)->is_float;
}

/* Element @index of little-endian @data, at any alignment. Stores round to nearest, and saturate
 * integers. */
double gs_type_load (GsType type, gconstpointer data, gsize index);
void gs_type_store (GsType type, gpointer data, gsize index, double value);

guint16 gs_float_to_half (float value);
float gs_half_to_float (guint16 half);

typedef struct {
  int rank;
  int dims[GS_MAX_RANK]; /* zero past the rank */
} GsShape;

#define GS_SHAPE(...) ((GsShape){ sizeof ((int[]){ __VA_ARGS__ }) / sizeof (int), { __VA_ARGS__ } })

/* The product of dims @from to @to - 1. */
gsize gs_shape_span (const GsShape *shape, int from, int to);
gsize gs_shape_count (const GsShape *shape);
gboolean gs_shape_equal (const GsShape *a, const GsShape *b);

/* Whether no dim is negative and the product of those that are not zero is within the limit. */
gboolean gs_shape_is_valid (const GsShape *shape);

/* NumPy's broadcasting of two shapes of one rank; FALSE if they conflict. */
gboolean gs_shape_broadcast (GsShape *shape, const GsShape *other);

/* The strides, in elements, of the dense row-major tensor. */
void gs_shape_strides (const GsShape *shape, gssize strides[GS_MAX_RANK]);

/* "1x256x256x3", or "scalar". Returned by value, for `gs_shape_text (shape).text`. */
typedef struct {
  char text[GS_MAX_RANK * 12];
} GsShapeText;

GsShapeText gs_shape_text (const GsShape *shape);
