/* When each row is made, by which thread, and where it lies.
 *
 * The layers are cut into sweeps, with all threads meeting between two. A sweep is cut into bands
 * of rows, one for each thread. A band makes each row just before it is needed and reuses its
 * memory just after, so only what later sweeps read is stored whole. The rows that two bands both
 * need are made by both. */
#pragma once

#include "nn/exec/cpu/program.h"

typedef struct {
  guint32 layer; /* in the program */
  gint32 y;
} GsCpuCall;

typedef struct {
  GsCpuCall *calls;
  guint n_calls;
  gint32 *places; /* see GsCpuBand */
} GsCpuRoute;

struct GsCpuSweep {
  guint first, end; /* layers */
  int n_bands;
  GsCpuRoute *bands;
  gsize scratch; /* the floats that one band needs */
};

/* Returns the sweeps, an array of GsCpuSweep without bands, that an estimate finds quickest. Also
 * sets each value's readers. */
GArray *gs_cpu_choose_sweeps (GsCpuProgram *program);

/* Fills in the bands, whose memory is the program's. @sweep must not move afterwards. */
gboolean gs_cpu_route_bands (GsCpuProgram *program, GsCpuSweep *sweep, GError **error);

static inline GsCpuLayer *
gs_cpu_layer (const GsCpuProgram *program, guint index)
{
  return g_ptr_array_index (program->layers, index);
}

/* A layer on the device has a sweep to itself. */
static inline gboolean
gs_cpu_sweep_is_on_device (const GsCpuProgram *program, const GsCpuSweep *sweep)
{
  return gs_cpu_layer (program, sweep->first)->klass->enqueue != NULL;
}

/* Whether a sweep that ends before layer @end must store @value whole. */
static inline gboolean
gs_cpu_is_stored (const GsCpuValue *value, guint end)
{
  return value->last_reader >= end;
}

/* The rows of @operand that the layer reads to make @rows, which are whole blocks. */
GsCpuSpan gs_cpu_find_reads (const GsCpuLayer *layer, const GsCpuOperand *operand, GsCpuSpan rows);

/* Adds what @layer reads to make @rows to @needs, which has a span for each layer from @first on.
 */
void gs_cpu_add_needs (const GsCpuLayer *layer, GsCpuSpan rows, GsCpuSpan *needs, guint first);

/* The least span of the layer's whole blocks that holds both. Either may be empty. */
GsCpuSpan gs_cpu_join_spans (const GsCpuLayer *layer, GsCpuSpan a, GsCpuSpan b);
