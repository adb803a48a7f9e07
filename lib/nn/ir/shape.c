#include "nn/ir/shape.h"

#include <math.h>
#include <string.h>

G_STATIC_ASSERT (G_BYTE_ORDER == G_LITTLE_ENDIAN);

static const GsTypeTraits types[GS_N_TYPES] = {
  [GS_TYPE_F32] = { "float32", 4, 0, 0, .is_float = TRUE, .fits_half = TRUE, .fits_float = TRUE,
      .breadth = 10 },
  [GS_TYPE_F16] = { "float16", 2, 0, 0, .is_float = TRUE, .fits_half = TRUE, .fits_float = TRUE,
      .breadth = 10 },
  [GS_TYPE_BF16] = { "bfloat16", 2, 0, 0, .is_float = TRUE, .fits_half = TRUE, .fits_float = TRUE,
      .breadth = 10 },
  [GS_TYPE_F64] = { "float64", 8, 0, 0, .is_float = TRUE, .fits_half = TRUE, .fits_float = TRUE,
      .breadth = 10 },
  [GS_TYPE_BOOL] = { "bool", 1, 0, 1, .fits_half = TRUE, .fits_float = TRUE, .breadth = 1 },
  [GS_TYPE_U8] = { "uint8", 1, 0, G_MAXUINT8, .fits_half = TRUE, .fits_float = TRUE, .breadth = 2 },
  [GS_TYPE_I8] = { "int8", 1, G_MININT8, G_MAXINT8, .fits_half = TRUE, .fits_float = TRUE,
      .breadth = 3 },
  [GS_TYPE_U16] = { "uint16", 2, 0, G_MAXUINT16, .fits_float = TRUE, .breadth = 4 },
  [GS_TYPE_I16] = { "int16", 2, G_MININT16, G_MAXINT16, .fits_float = TRUE, .breadth = 5 },
  [GS_TYPE_U32] = { "uint32", 4, 0, G_MAXUINT32, .breadth = 6 },
  [GS_TYPE_I32] = { "int32", 4, G_MININT32, G_MAXINT32, .breadth = 7 },
  /* The greatest doubles that convert to an int64. */
  [GS_TYPE_U64] = { "uint64", 8, 0, 0x1.fffffffffffffp62, .breadth = 8 },
  [GS_TYPE_I64] = { "int64", 8, -0x1p63, 0x1.fffffffffffffp62, .breadth = 9 },
};

const GsTypeTraits *
gs_type_traits (GsType type)
{
  return &types[type];
}

const char *
gs_type_name (GsType type)
{
  return types[type].name;
}

gsize
gs_type_size (GsType type)
{
  return types[type].size;
}

void
gs_type_get_range (GsType type, double *low, double *high)
{
  *low = types[type].low;
  *high = types[type].high;
}

typedef union {
  float f32;
  double f64;
  guint8 u8;
  gint8 i8;
  guint16 u16;
  gint16 i16;
  guint32 u32;
  gint32 i32;
  guint64 u64;
  gint64 i64;
} Bits;

guint16
gs_float_to_half (float value)
{
  Bits bits = { .f32 = value };
  guint16 sign = (bits.u32 >> 16) & 0x8000;
  guint32 magnitude = bits.u32 & 0x7fffffff;

  if (magnitude > 0x7f800000)
    return sign | 0x7e00;
  if (magnitude >= 0x477ff000) /* 65520 rounds to infinity */
    return sign | 0x7c00;
  if (magnitude < 0x38800000) /* a subnormal half counts units of 2^-24 */
    return sign | (guint16) lrintf (fabsf (value) * 0x1p24f);
  magnitude += 0xfff + ((magnitude >> 13) & 1);
  return sign | (guint16) ((magnitude - 0x38000000) >> 13);
}

float
gs_half_to_float (guint16 half)
{
  guint32 magnitude = half & 0x7fff;
  Bits bits;

  if (magnitude < 0x400)
    bits.f32 = (float) magnitude * 0x1p-24f;
  else
    bits.u32 = (magnitude << 13) + (magnitude >= 0x7c00 ? 0x70000000 : 0x38000000);
  bits.u32 |= (guint32) (half & 0x8000) << 16;
  return bits.f32;
}

double
gs_type_load (GsType type, gconstpointer data, gsize index)
{
  Bits bits = { .u64 = 0 };

  memcpy (&bits, (const guint8 *) data + index * types[type].size, types[type].size);
  switch (type) {
    case GS_TYPE_F32:
      return bits.f32;
    case GS_TYPE_F16:
      return gs_half_to_float (bits.u16);
    case GS_TYPE_BF16:
      return (Bits){ .u32 = bits.u32 << 16 }.f32;
    case GS_TYPE_F64:
      return bits.f64;
    case GS_TYPE_BOOL:
      return bits.u8 != 0;
    case GS_TYPE_I8:
      return bits.i8;
    case GS_TYPE_I16:
      return bits.i16;
    case GS_TYPE_I32:
      return bits.i32;
    case GS_TYPE_I64:
      return (double) bits.i64;
    default:
      return (double) bits.u64;
  }
}

void
gs_type_store (GsType type, gpointer data, gsize index, double value)
{
  Bits bits = { .f32 = (float) value };

  if (type == GS_TYPE_F16)
    bits.u16 = gs_float_to_half (bits.f32);
  else if (type == GS_TYPE_BF16)
    bits.u16 = isnan (value) ? 0x7fc0 : (bits.u32 + 0x7fff + ((bits.u32 >> 16) & 1)) >> 16;
  else if (type == GS_TYPE_F64)
    bits.f64 = value;
  else if (type != GS_TYPE_F32)
    bits.i64 = isnan (value) ? 0 : (gint64) CLAMP (rint (value), types[type].low, types[type].high);
  memcpy ((guint8 *) data + index * types[type].size, &bits, types[type].size);
}

gsize
gs_shape_span (const GsShape *shape, int from, int to)
{
  gsize count = 1;
  for (int axis = from; axis < to; axis++)
    count *= shape->dims[axis];
  return count;
}

gsize
gs_shape_count (const GsShape *shape)
{
  return gs_shape_span (shape, 0, shape->rank);
}

gboolean
gs_shape_equal (const GsShape *a, const GsShape *b)
{
  return a->rank == b->rank && memcmp (a->dims, b->dims, a->rank * sizeof (int)) == 0;
}

gboolean
gs_shape_is_valid (const GsShape *shape)
{
  guint64 count = 1;

  if (shape->rank < 0 || shape->rank > GS_MAX_RANK)
    return FALSE;
  for (int axis = 0; axis < shape->rank; axis++) {
    count *= MAX (shape->dims[axis], 1);
    if (shape->dims[axis] < 0 || count > GS_MAX_ELEMENTS)
      return FALSE;
  }
  return TRUE;
}

gboolean
gs_shape_broadcast (GsShape *shape, const GsShape *other)
{
  if (shape->rank != other->rank)
    return FALSE;
  for (int axis = 0; axis < shape->rank; axis++) {
    if (shape->dims[axis] == 1)
      shape->dims[axis] = other->dims[axis];
    else if (other->dims[axis] != 1 && other->dims[axis] != shape->dims[axis])
      return FALSE;
  }
  return TRUE;
}

void
gs_shape_strides (const GsShape *shape, gssize strides[GS_MAX_RANK])
{
  gssize stride = 1;
  for (int axis = shape->rank - 1; axis >= 0; axis--) {
    strides[axis] = stride;
    stride *= shape->dims[axis];
  }
}

GsShapeText
gs_shape_text (const GsShape *shape)
{
  GsShapeText result = { "scalar" };
  gsize length = 0;

  for (int axis = 0; axis < MIN (shape->rank, GS_MAX_RANK); axis++)
    length += g_snprintf (result.text + length, sizeof result.text - length, "%s%d",
        axis ? "x" : "", shape->dims[axis]);
  return result;
}
