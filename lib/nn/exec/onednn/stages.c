/* Cuts the layers into stages, by dynamic programming over an estimate in cycles.
 *
 * A longer stage saves a meeting of the threads, and the trip of a tensor through the shared cache.
 * It pays for the rows that neighbouring bands both make, and for outgrowing the core's cache. */
#include "nn/exec/onednn/schedule.h"

#include <math.h>

#define MAX_LAYERS 48
#define CALL_CYCLES 80
#define MEETING_CYCLES 5000
#define MEETING_CYCLES_PER_BAND 600
#define STORED_CYCLES_PER_BYTE 0.1
#define SPILLED_CYCLES_PER_BYTE 0.04

/* The cheapest way to run the layers before some point, by its last stage. */
typedef struct {
  double cycles;
  guint first;
  int n_bands;
} Choice;

static void
find_readers (GsCpuProgram *program)
{
  for (guint i = 0; i < program->layers->len; i++) {
    GsCpuLayer *layer = gs_cpu_layer (program, i);
    layer->output->last_reader = layer->output->is_port ? G_MAXUINT : i;
    layer->output->first_whole_reader = G_MAXUINT;
    for (guint j = 0; j < layer->n_operands; j++) {
      const GsCpuOperand *operand = &layer->operands[j];
      GsCpuValue *value = operand->value;
      value->last_reader = MAX (value->last_reader, i);
      if (value->maker &&
          (operand->read == GS_CPU_READ_WHOLE || operand->row_size != value->row_size ||
              value->maker->klass->writes_whole))
        value->first_whole_reader = MIN (value->first_whole_reader, i);
    }
  }
}

/* The largest share of the rows, in the middle, where a band has neighbours on both sides. */
static GsCpuSpan
typical_share (const GsCpuLayer *layer, int n_bands)
{
  int n_blocks = gs_cpu_count_blocks (layer), first = (gint64) n_blocks * (n_bands / 2) / n_bands;
  return (GsCpuSpan){ first * layer->block,
    (first + gs_cpu_ceil_div (n_blocks, n_bands)) * layer->block };
}

typedef struct {
  double cycles;
  double resident; /* bytes that the band keeps coming back to */
  double traffic;  /* bytes of those that it moves in all */
} Estimate;

static void
estimate_layer (Estimate *estimate, const GsCpuLayer *layer, int rows, int stored_rows)
{
  double row_bytes = layer->output->row_size * sizeof (float), calls = (double) rows / layer->block;
  estimate->cycles += rows * layer->row_cycles + calls * CALL_CYCLES +
      stored_rows * row_bytes * STORED_CYCLES_PER_BYTE;
  if (calls > 1) {
    estimate->resident +=
        layer->weight_bytes + layer->temporary * sizeof (float) + row_bytes * layer->block / 2;
    estimate->traffic += calls * layer->weight_bytes + 2 * rows * row_bytes;
  }
  if (layer->reach) {
    GsCpuSpan reach = layer->reach[gs_cpu_count_blocks (layer) / 2];
    estimate->resident += MAX (reach.end - reach.first, 0) * layer->operands[0].row_size * 4.0;
  }
}

static double
total_cycles (const GsCpuTuning *tuning, const Estimate *estimate, int n_bands)
{
  if (tuning->stress)
    return 1 + 1.0 / n_bands;
  double spilled = CLAMP (2 * estimate->resident / tuning->cache_size - 1, 0, 1);
  return estimate->cycles + spilled * estimate->traffic * SPILLED_CYCLES_PER_BYTE +
      (n_bands > 1 ? MEETING_CYCLES + n_bands * MEETING_CYCLES_PER_BAND : 0);
}

/* Tries each stage of @n_bands that ends before layer @end. What a layer must make depends only on
 * those after it, so one walk backwards prices them all. */
static void
try_stages (const GsCpuProgram *program, guint end, int n_bands, Choice *choices)
{
  guint longest = program->tuning.skip & GS_CPU_PASS_STREAM ? 1 : MAX_LAYERS;
  guint earliest = end - MIN (end, longest);
  GsCpuSpan needs[MAX_LAYERS] = { 0 };
  Estimate estimate = { 0 };

  for (guint first = end; first-- > earliest;) {
    const GsCpuLayer *layer = gs_cpu_layer (program, first);
    if (layer->output->first_whole_reader < end)
      break;
    GsCpuSpan own =
        gs_cpu_is_stored (layer->output, end) ? typical_share (layer, n_bands) : (GsCpuSpan){ 0 };
    GsCpuSpan rows = gs_cpu_join_spans (layer, own, needs[first - earliest]);
    gs_cpu_add_needs (layer, rows, needs, earliest);
    estimate_layer (&estimate, layer, rows.end - rows.first, own.end - own.first);

    double cycles = choices[first].cycles + total_cycles (&program->tuning, &estimate, n_bands);
    if (cycles < choices[end].cycles)
      choices[end] = (Choice){ cycles, first, n_bands };
  }
}

GArray *
gs_cpu_choose_stages (GsCpuProgram *program)
{
  find_readers (program);
  g_autofree Choice *choices = g_new0 (Choice, program->layers->len + 1);
  for (guint end = 1; end <= program->layers->len; end++) {
    choices[end].cycles = INFINITY;
    for (int n_bands = program->tuning.bands; n_bands > 0; n_bands /= 2)
      try_stages (program, end, n_bands, choices);
  }

  guint n_stages = 0;
  for (guint end = program->layers->len; end > 0; end = choices[end].first)
    n_stages++;
  GArray *stages = g_array_set_size (g_array_new (FALSE, TRUE, sizeof (GsCpuStage)), n_stages);
  for (guint end = program->layers->len; end > 0; end = choices[end].first)
    g_array_index (stages, GsCpuStage, --n_stages) =
        (GsCpuStage){ .first = choices[end].first, .end = end, .n_bands = choices[end].n_bands };
  return stages;
}
