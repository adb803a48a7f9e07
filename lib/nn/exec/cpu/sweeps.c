/* Cuts the layers into sweeps, by dynamic programming over an estimate in cycles.
 *
 * A longer sweep saves a meeting of the threads, and the trip of a tensor through the shared cache.
 * It pays for the rows that neighbouring bands both make, and for outgrowing the core's cache. */
#include "nn/exec/cpu/schedule.h"

#include <math.h>

#define MAX_LAYERS 48
#define CALL_CYCLES 80
#define MEETING_CYCLES 5000
#define MEETING_CYCLES_PER_BAND 600
#define SHARED_CACHE_BYTES (8 << 20)
#define STORED_CYCLES_PER_BYTE 0.05
#define MEMORY_CYCLES_PER_BYTE 0.2
#define SPILLED_WEIGHT_CYCLES_PER_BYTE 0.015
#define SPILLED_ROW_CYCLES_PER_BYTE 0.04

/* The cheapest way to run the layers before some point, by its last sweep. */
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
  return (GsCpuSpan){ gs_cpu_block_start (layer, first),
    gs_cpu_block_start (layer, first + gs_cpu_ceil_div (n_blocks, n_bands)) };
}

typedef struct {
  double cycles;
  double resident;     /* bytes that the band keeps coming back to */
  double passing;      /* the most that one call adds to those */
  double spill_cycles; /* the cost if none of them stays in the cache */
} Estimate;

/* To write or read @rows of a whole tensor. */
static double
transfer_cycles (const GsCpuValue *value, gsize row_size, GsCpuSpan rows)
{
  gboolean huge = value->size * sizeof (float) > SHARED_CACHE_BYTES;
  return (double) MAX (rows.end - rows.first, 0) * row_size * sizeof (float) *
      (huge ? MEMORY_CYCLES_PER_BYTE : STORED_CYCLES_PER_BYTE);
}

/* Weights, windows and blocks wait for a whole round of the sweep; other rows are read at once. */
static void
estimate_cache (Estimate *estimate, const GsCpuLayer *layer, int calls)
{
  double row_bytes = layer->output->row_size * sizeof (float);
  estimate->passing = MAX (estimate->passing, layer->temporary * sizeof (float) + 2 * row_bytes);
  estimate->resident += layer->weight_bytes + (layer->block - 1) * row_bytes;
  estimate->spill_cycles += calls *
      (layer->weight_bytes * SPILLED_WEIGHT_CYCLES_PER_BYTE +
          (layer->block - 1) * row_bytes * SPILLED_ROW_CYCLES_PER_BYTE);
  if (layer->reach) {
    GsCpuSpan reach = layer->reach[gs_cpu_ceil_div (layer->height, layer->block) / 2];
    double in_bytes = layer->operands[0].row_size * sizeof (float);
    estimate->resident += MAX (reach.end - reach.first - layer->block, 0) * in_bytes;
    estimate->spill_cycles +=
        calls * (layer->window_taps - layer->block) * in_bytes * SPILLED_ROW_CYCLES_PER_BYTE;
  }
}

/* Counts every operand as read from a whole tensor. @refunds, by maker from @earliest on, takes
 * that back should the maker join the sweep. */
static void
estimate_layer (
    Estimate *estimate, const GsCpuLayer *layer, GsCpuSpan rows, double *refunds, guint earliest)
{
  int calls = gs_cpu_ceil_div (rows.end - rows.first, layer->block);
  estimate->cycles += (rows.end - rows.first) * layer->row_cycles + calls * CALL_CYCLES -
      refunds[layer->index - earliest];
  if (calls > 1)
    estimate_cache (estimate, layer, calls);

  for (guint i = 0; i < layer->n_operands && calls > 0; i++) {
    const GsCpuOperand *operand = &layer->operands[i];
    const GsCpuLayer *maker = operand->value->maker;
    double cycles = transfer_cycles (
        operand->value, operand->row_size, gs_cpu_find_reads (layer, operand, rows));
    estimate->cycles += cycles;
    if (maker && maker->index >= earliest)
      refunds[maker->index - earliest] += cycles;
  }
}

static double
total_cycles (const GsCpuTuning *tuning, const Estimate *estimate, int n_bands)
{
  if (tuning->stress)
    return 1 + 1.0 / n_bands;
  double spilled =
      CLAMP (2 * (estimate->resident + estimate->passing) / tuning->cache_size - 1, 0, 1);
  return estimate->cycles + spilled * estimate->spill_cycles +
      (n_bands > 1 ? MEETING_CYCLES + n_bands * MEETING_CYCLES_PER_BAND : 0);
}

/* Tries each sweep of @n_bands that ends before layer @end. What a layer must make depends only on
 * those after it, so one walk backwards prices them all. */
static void
try_sweeps (const GsCpuProgram *program, guint end, int n_bands, Choice *choices)
{
  guint longest = program->tuning.skip & GS_CPU_OPTIMISE_STREAM ? 1 : MAX_LAYERS;
  guint earliest = end - MIN (end, longest);
  GsCpuSpan needs[MAX_LAYERS] = { 0 };
  double refunds[MAX_LAYERS] = { 0 };
  Estimate estimate = { 0 };

  for (guint first = end; first-- > earliest;) {
    const GsCpuLayer *layer = gs_cpu_layer (program, first);
    if (layer->output->first_whole_reader < end ||
        (first + 1 < end &&
            (layer->klass->enqueue || gs_cpu_layer (program, end - 1)->klass->enqueue)))
      break;
    GsCpuSpan own =
        gs_cpu_is_stored (layer->output, end) ? typical_share (layer, n_bands) : (GsCpuSpan){ 0 };
    GsCpuSpan rows = gs_cpu_join_spans (layer, own, needs[first - earliest]);
    gs_cpu_add_needs (layer, rows, needs, earliest);
    estimate_layer (&estimate, layer, rows, refunds, earliest);
    estimate.cycles += transfer_cycles (layer->output, layer->output->row_size, own);

    double cycles = choices[first].cycles + total_cycles (&program->tuning, &estimate, n_bands);
    if (cycles < choices[end].cycles)
      choices[end] = (Choice){ cycles, first, n_bands };
  }
}

GArray *
gs_cpu_choose_sweeps (GsCpuProgram *program)
{
  find_readers (program);
  g_autofree Choice *choices = g_new0 (Choice, program->layers->len + 1);
  for (guint end = 1; end <= program->layers->len; end++) {
    choices[end].cycles = INFINITY;
    for (int n_bands = program->tuning.bands; n_bands > 0; n_bands /= 2)
      try_sweeps (program, end, n_bands, choices);
  }

  guint n_sweeps = 0;
  for (guint end = program->layers->len; end > 0; end = choices[end].first)
    n_sweeps++;
  GArray *sweeps = g_array_set_size (g_array_new (FALSE, TRUE, sizeof (GsCpuSweep)), n_sweeps);
  for (guint end = program->layers->len; end > 0; end = choices[end].first)
    g_array_index (sweeps, GsCpuSweep, --n_sweeps) =
        (GsCpuSweep){ .first = choices[end].first, .end = end, .n_bands = choices[end].n_bands };
  return sweeps;
}
