/* Assembles the text of one step's kernel from generated functions and the templates in kernels/nn.
 *
 * Nothing in the text tells which layer it is for: functions are numbered within the step, and
 * addresses are relative to its arguments. Returned strings last as long as the writer. */
#pragma once

#include "nn/exec/gpu/product.h"
#include "nn/exec/gpu/step.h"

typedef struct {
  GsSchedule *schedule;
  guint step;
  GString *text;
  GStringChunk *strings;
  GHashTable *known; /* what has been written, by kind and node */
  GPtrArray *macros; /* in force */
  guint n_functions;

  GString *vector_calls; /* the statements that fill local memory */
  int vector_quads;
  GString *prelude;       /* those that need not wait for the step before */
  gboolean reads_padding; /* an address may be NOWHERE */
} GsWriter;

void gs_writer_init (GsWriter *writer, GsSchedule *schedule, guint step);
void gs_writer_clear (GsWriter *writer);

const char *gs_writer_format (GsWriter *writer, const char *format, ...) G_GNUC_PRINTF (2, 3);
const char *gs_writer_float (GsWriter *writer, float value);

/* Returns what was remembered under @kind and @id, or NULL; and remembers @text, returning it. */
const char *gs_writer_recall (GsWriter *writer, const char *kind, guint id);
const char *gs_writer_remember (GsWriter *writer, const char *kind, guint id, const char *text);

/* A macro for templates. A table of them ends with an empty one. */
typedef struct {
  const char *name;
  gint64 number;
  const char *text; /* if not NULL, replaces the number */
} GsMacro;

void gs_writer_define (GsWriter *writer, const GsMacro *macros);

#define GS_NUMBER(name, value) ((GsMacro){ name, value, NULL })
#define GS_TEXT(name, text) ((GsMacro){ name, 0, text })
#define GS_DEFINE(writer, ...) gs_writer_define (writer, (const GsMacro[]){ __VA_ARGS__, { 0 } })

/* Defines the window and the sizes of its input and output. */
void gs_writer_define_window (GsWriter *writer, const GsProduct *product);

void gs_writer_include (GsWriter *writer, const char *file);

/* Undefines every macro. Write the functions that a template calls before defining its macros. */
void gs_writer_undefine (GsWriter *writer);

const char *gs_writer_new_name (GsWriter *writer);

/* Writes a function of (PARAMS, uint row, uint c), and returns its name. */
typedef enum {
  GS_RETURNS_QUAD,
  GS_RETURNS_ELEMENT,
  GS_RETURNS_ADDRESS, /* of eight channels: see gs_write_address() */
  GS_MAPS_QUAD,       /* also takes a float4 called own */
  GS_TAKES_QUAD,      /* that, and returns nothing */
} GsSignature;

const char *gs_writer_function (GsWriter *writer, GsSignature signature, const char *format, ...)
    G_GNUC_PRINTF (3, 4);

/* Expressions for the start of an arena block, which this step then uses; and for the
 * address of a new piece of the weights. */
const char *gs_writer_block (GsWriter *writer, guint block);
const char *gs_writer_pack (GsWriter *writer, GsPack pack);

/* In a step whose groups each keep to one item, templates count rows from the start of that item.
 * This returns @function, which takes a row of @node, for rows that are counted so. */
const char *gs_writer_within_item (
    GsWriter *writer, const GsNode *node, GsSignature signature, const char *function);

/* Likewise gs_writer_block(), for the group's item. Each item's share is a multiple of 16 bytes. */
const char *gs_writer_item_block (GsWriter *writer, const GsNode *node, guint block);

static inline const GsValue *
gs_writer_value (const GsWriter *writer, const GsNode *node)
{
  return &writer->schedule->values[node->id];
}
