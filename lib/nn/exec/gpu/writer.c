#include "nn/exec/gpu/writer.h"

#include "device/source.h"

void
gs_writer_init (GsWriter *writer, GsSchedule *schedule, guint step)
{
  *writer = (GsWriter){
    .schedule = schedule,
    .step = step,
    .text = g_string_new (NULL),
    .strings = g_string_chunk_new (1024),
    .known = g_hash_table_new (g_str_hash, g_str_equal),
    .macros = g_ptr_array_new (),
    .vector_calls = g_string_new (NULL),
    .prelude = g_string_new (NULL),
  };
  gs_schedule_step (schedule, step)->weights_offset = schedule->weight_bytes;
}

void
gs_writer_clear (GsWriter *writer)
{
  g_string_free (writer->text, TRUE);
  g_string_chunk_free (writer->strings);
  g_hash_table_unref (writer->known);
  g_ptr_array_unref (writer->macros);
  g_string_free (writer->vector_calls, TRUE);
  g_string_free (writer->prelude, TRUE);
}

const char *
gs_writer_format (GsWriter *writer, const char *format, ...)
{
  va_list args;

  va_start (args, format);
  g_autofree char *text = g_strdup_vprintf (format, args);
  va_end (args);
  return g_string_chunk_insert (writer->strings, text);
}

const char *
gs_writer_float (GsWriter *writer, float value)
{
  g_autoptr (GString) text = g_string_new (NULL);

  gs_source_append_float (text, value);
  return g_string_chunk_insert (writer->strings, text->str);
}

const char *
gs_writer_recall (GsWriter *writer, const char *kind, guint id)
{
  return g_hash_table_lookup (writer->known, gs_writer_format (writer, "%s %u", kind, id));
}

const char *
gs_writer_remember (GsWriter *writer, const char *kind, guint id, const char *text)
{
  g_hash_table_insert (
      writer->known, (gpointer) gs_writer_format (writer, "%s %u", kind, id), (gpointer) text);
  return text;
}

void
gs_writer_define (GsWriter *writer, const GsMacro *macros)
{
  for (const GsMacro *macro = macros; macro->name; macro++) {
    if (macro->text)
      gs_source_define (writer->text, macro->name, macro->text);
    else
      gs_source_define_int (writer->text, macro->name, macro->number);
    g_ptr_array_add (writer->macros, (gpointer) macro->name);
  }
}

void
gs_writer_define_window (GsWriter *writer, const GsProduct *product)
{
  const GsWindow *window = &product->window;

  GS_DEFINE (writer, GS_NUMBER ("IN_H", product->in[0]), GS_NUMBER ("IN_W", product->in[1]),
      GS_NUMBER ("OUT_H", product->out[0]), GS_NUMBER ("OUT_W", product->out[1]),
      GS_NUMBER ("TAPS_Y", window->kernel[0]), GS_NUMBER ("TAPS_X", window->kernel[1]),
      GS_NUMBER ("STRIDE_Y", window->stride[0]), GS_NUMBER ("STRIDE_X", window->stride[1]),
      GS_NUMBER ("DILATION_Y", window->dilation[0]), GS_NUMBER ("DILATION_X", window->dilation[1]),
      GS_NUMBER ("PAD_Y", window->pad_begin[0]), GS_NUMBER ("PAD_X", window->pad_begin[1]),
      GS_NUMBER ("ROW_UNROLL",
          (gint64) window->kernel[0] * window->kernel[1] <= GS_UNROLLED_TAPS
              ? MAX (window->kernel[0], 1)
              : 1));
}

void
gs_writer_include (GsWriter *writer, const char *file)
{
  gs_source_include (writer->text, file);
}

void
gs_writer_undefine (GsWriter *writer)
{
  for (guint i = 0; i < writer->macros->len; i++)
    g_string_append_printf (writer->text, "#undef %s\n", (const char *) writer->macros->pdata[i]);
  g_ptr_array_set_size (writer->macros, 0);
}

const char *
gs_writer_new_name (GsWriter *writer)
{
  return gs_writer_format (writer, "NAME (f%u)", writer->n_functions++);
}

static const struct {
  const char *result;
  gboolean returns, takes_quad;
} signatures[] = {
  [GS_RETURNS_QUAD] = { "float4", TRUE, FALSE },
  [GS_RETURNS_ELEMENT] = { "float", TRUE, FALSE },
  [GS_RETURNS_ADDRESS] = { "uint", TRUE, FALSE },
  [GS_MAPS_QUAD] = { "float4", TRUE, TRUE },
  [GS_TAKES_QUAD] = { "void", FALSE, TRUE },
};

const char *
gs_writer_function (GsWriter *writer, GsSignature signature, const char *format, ...)
{
  const char *name = gs_writer_new_name (writer);
  va_list args;

  g_string_append_printf (writer->text, "FUNCTION %s %s (PARAMS, uint row, uint c%s)\n{\n  ",
      signatures[signature].result, name, signatures[signature].takes_quad ? ", float4 own" : "");
  va_start (args, format);
  g_string_append_vprintf (writer->text, format, args);
  va_end (args);
  g_string_append (writer->text, "\n}\n");
  return name;
}

const char *
gs_writer_block (GsWriter *writer, guint block)
{
  GsStep *step = gs_schedule_step (writer->schedule, writer->step);
  const GsUse use = { writer->step, block };
  const char *address = gs_writer_recall (writer, "block", block);

  if (address)
    return address;
  g_array_append_val (writer->schedule->uses, use);
  if (step->n_blocks < GS_MAX_OFFSETS) {
    address = gs_writer_format (writer, "offset%u", step->n_blocks);
    step->blocks[step->n_blocks++] = block;
  } else {
    address = gs_writer_format (writer, "%s->x",
        gs_writer_pack (writer, (GsPack){ .size = sizeof (guint32), .block = block }));
  }
  return gs_writer_remember (writer, "block", block, address);
}

const char *
gs_writer_pack (GsWriter *writer, GsPack pack)
{
  GsSchedule *schedule = writer->schedule;
  const gsize start = gs_schedule_step (schedule, writer->step)->weights_offset;

  pack.offset = schedule->weight_bytes;
  schedule->weight_bytes += GS_ROUND_UP (pack.size, GS_BUFFER_ALIGNMENT);
  g_array_append_val (schedule->packs, pack);
  return gs_writer_format (writer, "(weights + %" G_GSIZE_FORMAT ")", (pack.offset - start) / 16);
}

static gboolean
is_by_item (const GsWriter *writer, const GsNode *node)
{
  return gs_schedule_step (writer->schedule, writer->step)->tiling.items > 1 &&
      gs_writer_value (writer, node)->items > 1;
}

const char *
gs_writer_within_item (
    GsWriter *writer, const GsNode *node, GsSignature signature, const char *function)
{
  if (!is_by_item (writer, node))
    return function;
  return gs_writer_function (writer, signature, "%s%s (ARGS, ITEM * %d + row, c%s);",
      signatures[signature].returns ? "return " : "", function,
      gs_node_rows (node) / gs_writer_value (writer, node)->items,
      signatures[signature].takes_quad ? ", own" : "");
}

const char *
gs_writer_item_block (GsWriter *writer, const GsNode *node, guint block)
{
  const char *start = gs_writer_block (writer, block);

  if (!is_by_item (writer, node))
    return start;
  return gs_writer_format (writer, "(%s + ITEM * %" G_GSIZE_FORMAT ")", start,
      gs_schedule_block (writer->schedule, block)->size / 16 /
          gs_writer_value (writer, node)->items);
}
