/* A frame's results as one line of JSON. docs/objects.md describes it. */
#pragma once

#include "segment/results/results.h"

typedef enum { GS_MASKS_RLE, GS_MASKS_POLYGONS, GS_MASKS_NONE } GsMaskForm;

typedef struct {
  guint64 frame;
  double pts;         /* seconds; NAN if the frame has no time */
  const char *source; /* the name of the picture or camera, or NULL */
  GsExtent size;      /* of the viewport that the results are for */
  GsMaskForm masks;
} GsLineHead;

/* Appends the line, and its newline. Where there are several @results, each object names the output
 * that it is from. */
void gs_line_append (
    GString *text, const GsLineHead *head, const GsResults *const *results, guint count);
