/* Writes the functions through which a kernel reads and writes tensors. Each of these returns the
 * name of one (see GsSignature), written along with all that it calls. */
#pragma once

#include "nn/exec/gpu/writer.h"

/* Read @node, wherever it is placed. */
const char *gs_write_quad (GsWriter *writer, const GsNode *node);
const char *gs_write_element (GsWriter *writer, const GsNode *node);

/* For a node that gs_values_has_addresses(): where in the arena, in 16 bytes, its eight channels
 * from c lie; or NOWHERE. */
const char *gs_write_address (GsWriter *writer, const GsNode *node);

const char *gs_write_store (GsWriter *writer, const GsNode *node);

/* Whether two quads of @node can be stored at once; and a function that takes them both. */
gboolean gs_can_store_octets (const GsTarget *target, const GsNode *node);
const char *gs_write_octet_store (GsWriter *writer, const GsNode *node);

/* Maps the sum of a product, or the result of a line, to the value of @root, which is @core or ends
 * it. Without a core it computes @root from its operands. */
const char *gs_write_result (GsWriter *writer, const GsNode *root, const GsNode *core);

/* Maps a quad of @given, which may be NULL, to the same quad of @node. */
const char *gs_write_given (GsWriter *writer, const GsNode *node, const GsNode *given);

/* Writes a function of (PARAMS) in which a group computes the mean or dense layer @node: its share
 * under @tiling, which it stores; or without one all of it, into local memory at @local_quad. */
const char *gs_write_vector (
    GsWriter *writer, const GsNode *node, const GsTiling *tiling, int local_quad);
