/* Carries points and boxes through a pass's geometry, for metadata and pointer events.
 * Input coordinates are those of the whole input, not of its source rectangle. */
#pragma once

#include "image/pass.h"

/* The matrix from an output pixel to an input pixel. Fails if there is a lens. */
gboolean gs_geometry_as_matrix (GsMapKind map, const GsGeometry *geometry, double matrix[9]);

/* Between pixel indices. Both fail for a point that has no counterpart. */
gboolean gs_geometry_to_input (
    GsMapKind map, const GsGeometry *geometry, const double out[2], double in[2]);
gboolean gs_geometry_to_output (
    GsMapKind map, const GsGeometry *geometry, const double in[2], double out[2]);

/* The box in the target that holds what it shows of the input's @box. Fails if that is nothing. */
gboolean gs_geometry_move_box (
    GsMapKind map, const GsGeometry *geometry, const GsRect *box, GsRect *moved);
