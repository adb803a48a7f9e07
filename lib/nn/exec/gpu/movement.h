/* Operators that only move elements become arithmetic on the coordinates of whoever reads them. */
#pragma once

#include "nn/exec/gpu/writer.h"

/* Returns the name of a function that gives a quad of @node, an element or an address. */
typedef const char *(*GsReadFunc) (GsWriter *writer, const GsNode *node, GsSignature what);

/* Such a function for a @node that only moves elements, whose operands are written by @read. */
const char *gs_write_move (GsWriter *writer, const GsNode *node, GsSignature what, GsReadFunc read);

/* An expression for the sum, over the axes of @shape, of the position (from row and c) times
 * @strides. */
const char *gs_write_index (GsWriter *writer, const GsShape *shape, const gssize *strides);

/* The step in rows of @node along each of its axes. */
void gs_node_row_strides (const GsNode *node, gssize strides[GS_MAX_RANK]);
