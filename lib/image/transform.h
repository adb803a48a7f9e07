/* Turns gpuwarp's corners, matrix, zoom, rotation and translation into one matrix and a size. */
#pragma once

#include "image/frame.h"

/* A list of numbers as the user gave it, which may be of the wrong length. */
typedef struct {
  guint count;
  double values[9];
} GsNumberList;

typedef struct {
  GsNumberList corners;       /* none or 8 */
  GsNumberList matrix;        /* none, 6 or 9 */
  gboolean matrix_is_forward; /* from input to output */
  double zoom;
  double rotation; /* degrees, anticlockwise */
  double translation[2];
  gboolean expand;
  gboolean any_angle; /* expand to the size that holds every rotation */
} GsTransform;

typedef struct {
  int width, height;
  double pixel_aspect; /* a pixel's width over its height */
} GsPictureSize;

typedef struct {
  int size[2];
  gboolean exact;        /* a quarter turn or flip, whose size must not be made even */
  gboolean swaps_aspect; /* the pixels themselves are turned, and their aspect ratio with them */
} GsExpansion;

/* The output that holds the whole result, for a transform that expands. */
gboolean gs_transform_expand (
    const GsTransform *transform, const GsPictureSize *in, GsExpansion *expansion, GError **error);

/* The matrix from output pixels to input pixels, as GsGeometry has it. Errors name the property. */
gboolean gs_transform_solve (const GsTransform *transform, const GsPictureSize *in,
    const int out[2], double matrix[9], GError **error);
