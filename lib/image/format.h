/* The table of pixel formats. Everything that reads or writes pixels is specialised from it. */
#pragma once

#include <glib.h>

#define GS_MAX_PLANES 4
#define GS_MAX_COMPONENTS 4
#define GS_MAX_FRAME_SIZE 16384 /* pixels, on either axis */

/* The index of alpha among the components of every format. */
#define GS_ALPHA 3

typedef enum { GS_MODEL_YUV, GS_MODEL_RGB, GS_MODEL_GRAY } GsColourModel;

/* Sample (x, y) of a component is at byte `y * stride + x * step + offset` of its plane, and covers
 * the pixels from (x << shift_x, y << shift_y). Up to a depth of 8 it is one byte; deeper, it is a
 * little-endian 16-bit word that holds `value << bit_shift`. */
typedef struct {
  guint8 depth; /* bits; 0 if the format lacks this component */
  guint8 plane;
  guint8 offset;
  guint8 step;
  guint8 shift_x;
  guint8 shift_y;
  guint8 bit_shift;
} GsComponent;

typedef struct {
  const char *name; /* GStreamer's */
  GsColourModel model;
  guint8 n_planes;
  /* Y, U, V, A or R, G, B, A. Grey has only the first. */
  GsComponent components[GS_MAX_COMPONENTS];
  /* components[GS_ALPHA] is the unused byte of RGBx and its kin: read it as opaque. Writers may
   * leave anything in it. */
  gboolean alpha_is_padding;
} GsFormat;

/* Returns NULL if @name is not in the table. */
const GsFormat *gs_format_find (const char *name);

/* Returns the table's entry number @index, or NULL past its end. */
const GsFormat *gs_format_nth (guint index);

/* The bytes of a row that hold samples, and the rows, in @plane of a frame of that size. */
gsize gs_format_row_bytes (const GsFormat *format, guint plane, int width);
int gs_format_plane_rows (const GsFormat *format, guint plane, int height);

static inline gboolean
gs_format_has_alpha (const GsFormat *format)
{
  return format->components[GS_ALPHA].depth && !format->alpha_is_padding;
}

static inline int
gs_component_bytes (const GsComponent *component)
{
  return component->depth > 8 ? 2 : 1;
}

static inline int
gs_component_max (const GsComponent *component)
{
  return (1 << component->depth) - 1;
}

/* The number of samples that cover @pixels on an axis subsampled by @shift. */
static inline int
gs_subsampled (int pixels, int shift)
{
  return (pixels + (1 << shift) - 1) >> shift;
}
