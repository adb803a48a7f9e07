/* An object's pixels, as runs along the rows of a frame. */
#pragma once

#include "image/frame.h"

typedef struct {
  int y, first, end;
} GsPixelRun;

/* All zeros is an empty one. */
typedef struct {
  GsPixelRun *runs; /* in reading order; none is empty, and none touches the next */
  guint n_runs, capacity;
  guint area;
  GsRect rect; /* the smallest that holds them */
} GsSilhouette;

void gs_silhouette_clear (GsSilhouette *silhouette);

/* Adds those of @count pixels from (@x, @y) on that are 1 and not 0. Rows come in order, each once.
 */
void gs_silhouette_add_row (
    GsSilhouette *silhouette, int x, int y, const guint8 *pixels, int count);

/* The pixels that any of @parts has. */
GsSilhouette gs_silhouette_unite (const GsSilhouette *const *parts, guint count);

/* Sets its pixels to @value and leaves the rest. @pixels has packed rows of the part @window of the
 * frame, which holds the silhouette. */
void gs_silhouette_paint (
    const GsSilhouette *silhouette, guint8 *pixels, GsRect window, guint8 value);
