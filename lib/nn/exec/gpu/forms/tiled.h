/* What the forms share whose tiles go through local memory, and whose depth may be split. */
#pragma once

#include "nn/exec/gpu/forms/products.h"

/* A group's rows and quads, and a thread's. */
typedef struct {
  int rows, quads, thread_rows, thread_quads;
} GsTile;

typedef struct {
  const GsTile *tiles;
  guint n_tiles;
  gboolean matrix;
  int unit, step_depth; /* see gs_search_shape() */

  /* Sets the scratch of @tiling, and adds @turns of its loop to @demand. In each, @tile_quads of 16
   * bytes go to local memory. */
  void (*price) (
      const GsSearch *search, GsTiling *tiling, GsDemand *demand, double turns, int tile_quads);
} GsTiledKind;

/* Offers each of @kind's tiles, whole and split. */
void gs_search_tiled (GsSearch *search, const GsTiledKind *kind);
