/* The functions through which a template reads and writes tensors. They must all be written before
 * any macro is defined, so their macros are gathered first. */
#pragma once

#include "nn/exec/gpu/writer.h"

/* Starts as zeros. Pass macros to gs_writer_define(). */
typedef struct {
  GsMacro macros[16];
  guint count;
} GsHooks;

void gs_hooks_add (GsHooks *hooks, const char *name, const char *text);

/* A function that reads a quad of @node, within the group's item. */
void gs_hooks_add_operand (GsHooks *hooks, GsWriter *writer, const char *name, const GsNode *node);

/* Likewise for gs_write_address(). */
void gs_hooks_add_address (GsHooks *hooks, GsWriter *writer, const char *name, const GsNode *node);

/* RESULT; and as far as @step has a use for them STORE, POOLED, POOLED_SUMS and SPLIT_SUMS. */
void gs_hooks_add_ending (GsHooks *hooks, GsWriter *writer, const GsStep *step);

/* Defines the tiles of a result of @rows x @columns, and includes nn/place.cl. */
void gs_write_tiles (
    GsWriter *writer, const GsTiling *tiling, gint64 rows, gint64 columns, int splits);
