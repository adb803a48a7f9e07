/* For the stages that touch a frame, on the CPU. They work on whole rows in the order of the
 * plane's own bytes, so the inner loops are contiguous and the same for every format. */
#pragma once

#include "mask/host.h"

#include "prelude/host.h"

#include "mask/common.cl"

/* The matte is classified in runs of this many pixels. Most are wholly on one side of it. */
#define CHUNK 32

/* A plane as an array of bytes, or of 16-bit words. */
typedef struct {
  int n_elements;
  int per_chunk;
  int shift_y;
  gboolean deep;
  int bit_shift;
  float maximum;
} PlaneShape;

FUNCTION PlaneShape
shape_of (const GsFrameDesc *picture, guint plane)
{
  const GsComponent *c = picture->format->components;
  while (!c->depth || c->plane != plane)
    c++;
  int bytes = gs_component_bytes (c);
  return (PlaneShape){
    .n_elements = gs_format_row_bytes (picture->format, plane, picture->width) / bytes,
    .per_chunk = (CHUNK >> c->shift_x) * c->step / bytes,
    .shift_y = c->shift_y,
    .deep = bytes == 2,
    .bit_shift = c->bit_shift,
    .maximum = gs_component_max (c),
  };
}

/* With no memory to hand out, this only counts. */
typedef struct {
  guint8 *start;
  gsize used;
} Scratch;

FUNCTION gpointer
take_row (Scratch *scratch, gsize n_words)
{
  gpointer row = scratch->start ? scratch->start + scratch->used : NULL;
  scratch->used += (n_words * 4 + 127) / 128 * 128;
  return row;
}

FUNCTION int
read_element (const guint8 *row, int i, gboolean deep, int bit_shift)
{
  guint16 word;
  if (!deep)
    return row[i];
  memcpy (&word, row + 2 * i, sizeof word);
  return word >> bit_shift;
}

/* Levels are never negative, and lround() does not vectorise. */
FUNCTION int
round_level (float level)
{
  return (int) (level + 0.5f); /* NOLINT(bugprone-incorrect-roundings) */
}

/* Calls @function with a last argument that the compiler knows, for the common values of @n. */
#define WITH_CONSTANT(n, function, ...) \
  ((n) == 1          ? function (__VA_ARGS__, 1) \
          : (n) == 2 ? function (__VA_ARGS__, 2) \
          : (n) == 4 ? function (__VA_ARGS__, 4) \
                     : function (__VA_ARGS__, n))
