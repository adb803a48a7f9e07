#include "nn/exec/gpu/kernel.h"

#include "device/source.h"
#include "nn/exec/gpu/forms/form.h"

/* These are known only once the rest has been written, but go before it. */
static void
define_step (GsWriter *writer, GsStep *step)
{
  const GsTiling *tiling = &step->tiling;
  const int alignment = tiling->warpgroups ? GS_TILE_ALIGNMENT : 1;
  const int vectors = GS_ROUND_UP (writer->vector_quads, alignment);
  const int scratch = MAX (tiling->scratch_quads, vectors ? tiling->threads : 0);
  const char *params = "", *args = "";

  for (guint i = 0; i < step->n_blocks; i++) {
    params = gs_writer_format (writer, "%s, uint offset%u", params, i);
    args = gs_writer_format (writer, "%s, offset%u", args, i);
  }
  if (vectors + scratch > GS_MAX_DECLARED_QUADS - 8)
    step->grown_quads =
        writer->schedule->target.large_quads > GS_MAX_DECLARED_QUADS ? vectors + scratch : 0;
  GS_DEFINE (writer,
      GS_NUMBER ("ITEM_GROUPS", tiling->items > 1 ? tiling->groups / tiling->items : 0),
      GS_NUMBER ("THREADS", tiling->threads),
      GS_NUMBER ("RESIDENT_GROUPS", MAX (tiling->resident, 1)),
      GS_NUMBER ("CLUSTER", MAX (tiling->cluster, 1)), GS_NUMBER ("VECTOR_QUADS", vectors),
      GS_NUMBER ("SCRATCH_QUADS", scratch), GS_NUMBER ("LOCAL_ALIGNMENT", 16 * alignment),
      GS_NUMBER ("GROWS", step->grown_quads > 0),
      GS_NUMBER ("READS_PADDING", writer->reads_padding),
      GS_TEXT ("OFFSET_PARAMS", gs_writer_format (writer, "uint4 launch%s", params)),
      GS_TEXT ("PARAMS",
          gs_writer_format (writer,
              "GLOBAL uint4 *arena, const GLOBAL uint4 *weights, LOCAL float4 *nearby%s", params)),
      GS_TEXT ("ARGS", gs_writer_format (writer, "arena, weights, nearby%s", args)));
}

char *
gs_kernel_write (GsSchedule *schedule, guint index)
{
  GsStep *step = gs_schedule_step (schedule, index);
  GsWriter writer;

  gs_writer_init (&writer, schedule, index);
  step->tiling.form->write (&writer, step);
  step->weights_size = schedule->weight_bytes - step->weights_offset;
  gs_writer_undefine (&writer);

  g_autofree char *body = g_strdup (writer.text->str);

  g_string_truncate (writer.text, 0);
  define_step (&writer, step);
  g_string_append_printf (writer.text,
      "%sFUNCTION void NAME (prelude) (PARAMS)\n{\n%s}\n"
      "FUNCTION void NAME (vectors) (PARAMS)\n{\n%s}\n",
      body, writer.prelude->str, writer.vector_calls->str);
  gs_writer_include (&writer, "nn/step.cl");
  gs_writer_undefine (&writer);

  char *text = g_strdup (writer.text->str);

  gs_writer_clear (&writer);
  return text;
}

char *
gs_kernel_join (const GsSchedule *schedule, guint first, guint stride)
{
  GString *source = g_string_new (NULL);

  gs_source_define_int (source, "ROLLED_LOOPS", !schedule->target.unrolling);
  gs_source_define_int (source, "EMULATE_MATRIX", schedule->target.emulate);
  gs_source_include (source, "nn/base.cl");
  gs_source_include (source, "nn/operators.cl");
  gs_source_include (source, "nn/matrix.cl");
  gs_source_include (source, "nn/tiles.cl");
  if (first == 0)
    gs_source_include (source, "nn/survey.cl");
  for (guint i = first; i < schedule->kernels->len; i += stride) {
    g_string_append_printf (source, "#define NAME(name) JOIN (k%u_, name)\n%s#undef NAME\n", i,
        (const char *) schedule->kernels->pdata[i]);
  }
  return g_string_free (source, FALSE);
}

char *
gs_kernel_name (guint kernel)
{
  return g_strdup_printf ("k%u_run", kernel);
}
