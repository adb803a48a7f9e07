/* Writes the functions through which a kernel reads and writes tensors. Each of these returns the
 * name of one (see GsSignature), written along with all that it calls. */
#pragma once

#include "nn/exec/gpu/writer.h"

/* Read @node, wherever it is placed. */
const char *gs_write_quad (GsWriter *writer, const GsNode *node);
const char *gs_write_element (GsWriter *writer, const GsNode *node);

const char *gs_write_store (GsWriter *writer, const GsNode *node);

/* Maps the sum of a product, or the result of a line, to the value of @root, which is @core or ends
 * it. Without a core it computes @root from its operands. */
const char *gs_write_result (GsWriter *writer, const GsNode *root, const GsNode *core);

/* Maps a quad of @given, which may be NULL, to the same quad of @node. */
const char *gs_write_given (GsWriter *writer, const GsNode *node, const GsNode *given);

/* Writes a function of (PARAMS) in which a group computes the mean or dense layer @node: its share
 * under @tiling, which it stores; or without one all of it, into local memory at @local_quad. */
const char *gs_write_vector (
    GsWriter *writer, const GsNode *node, const GsTiling *tiling, int local_quad);

/* For a node that gs_node_moves(): reads a quad, or one element. */
const char *gs_write_move (GsWriter *writer, const GsNode *node, gboolean quad);

/* An expression for the sum, over the axes of @shape, of the position (from row and c) times
 * @strides. */
const char *gs_write_index (GsWriter *writer, const GsShape *shape, const gssize *strides);

/* The step in rows of @node along each of its axes. */
void gs_node_row_strides (const GsNode *node, gssize strides[GS_MAX_RANK]);
