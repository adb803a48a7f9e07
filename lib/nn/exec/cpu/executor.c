/* The CPU executor: owns a program's memory, and runs its sweeps on the device's workers. On a
 * GPU it is the same, with oneDNN's layers offloaded. */
#include "nn/exec/cpu/executor.h"

#include "device/exit.h"
#include "nn/exec/arena.h"
#include "nn/exec/cpu/onednn/dnnl.h"
#include "nn/exec/cpu/onednn/gpu.h"
#include "nn/exec/cpu/onednn/offload.h"

#include <unistd.h>
#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#define USUAL_CACHE_SIZE (512 << 10)
#define SLACK_BYTES (GS_CPU_SLACK * sizeof (float))

typedef struct {
  GsBuffer *scratch;
  const float **window;
  GError *error;
} Slot;

typedef struct {
  GsCpuProgram *program;
  GArray *sweeps;
  GPtrArray *names;
  GsBuffer *arena;
  Slot *slots;
  GsCpuOffload *offload; /* only on a GPU */
} Executor;

typedef struct {
  Executor *executor;
  const GsCpuSweep *sweep;
} Run;

/* Sets the floating-point mode, and returns the old one. Layers run with denormal numbers as zero:
 * faint activations, and the idle lanes of a vector, could otherwise be a hundred times slower. */
#if defined(__x86_64__)
#define FLUSH_DENORMALS 0x9FC0 /* with every exception masked, rounding to nearest */
static guint64
swap_float_mode (guint64 mode)
{
  guint old = _mm_getcsr ();
  _mm_setcsr (mode);
  return old;
}
#else
#define FLUSH_DENORMALS 0 /* Arm's cores take denormals at full speed */
static guint64
swap_float_mode (guint64 mode)
{
  return mode;
}
#endif

static void
run_band (guint task, guint slot_number, gpointer data)
{
  const Run *run = data;
  const GsCpuRoute *route = &run->sweep->bands[task];
  Slot *slot = &run->executor->slots[slot_number];
  GsCpuBand band = { run->sweep, route->places, (float *) slot->scratch->data, slot->window,
    &slot->error };

  guint64 mode = swap_float_mode (FLUSH_DENORMALS);
  for (guint i = 0; i < route->n_calls; i++) {
    const GsCpuLayer *layer = gs_cpu_layer (run->executor->program, route->calls[i].layer);
    layer->klass->run (layer, &band, route->calls[i].y);
  }
  swap_float_mode (mode);
}

static gboolean
run_on_host (Executor *self, const GsCpuSweep *sweep, GError **error)
{
  const GsCpuProgram *program = self->program;
  Run run = { self, sweep };
  gs_workers_run (gs_device_get_workers (program->setup.device), program->n_threads,
      run.sweep->n_bands, run_band, &run);

  gboolean ok = TRUE;
  for (guint i = 0; program->dnnl && i < program->n_threads; i++) {
    if (self->slots[i].error) {
      g_propagate_error (ok ? error : NULL, g_steal_pointer (&self->slots[i].error));
      ok = FALSE;
    }
  }
  return ok;
}

static gboolean
run_sweep (Executor *self, const GsCpuSweep *sweep, GsQueue *queue, GError **error)
{
  if (!self->offload)
    return run_on_host (self, sweep, error);
  return gs_cpu_offload_begin (self->offload, sweep, queue, error) &&
      (gs_cpu_sweep_is_on_device (self->program, sweep) || run_on_host (self, sweep, error)) &&
      gs_cpu_offload_end (self->offload, sweep, queue, error);
}

static gboolean
run_step (gpointer state, GsQueue *queue, guint step, GError **error)
{
  Executor *self = state;
  const GsCpuSweep *sweep = &g_array_index (self->sweeps, GsCpuSweep, step);

  if (!self->program->dnnl)
    return run_sweep (self, sweep, queue, error);
  if (!gs_exit_hold (error))
    return FALSE;
  const gboolean ok = run_sweep (self, sweep, queue, error);
  gs_exit_let_go ();
  return ok;
}

static gboolean
run (gpointer state, GsQueue *queue, GError **error)
{
  Executor *self = state;
  for (guint step = 0; step < self->sweeps->len; step++) {
    if (!run_step (self, queue, step, error))
      return FALSE;
  }
  return TRUE;
}

static GsBuffer *
new_zeroed_buffer (GsDevice *device, gsize size, GError **error)
{
  GsBuffer *buffer = (gs_device_is_cpu (device) ? gs_buffer_new : gs_buffer_new_pinned) (
      device, size + SLACK_BYTES, error);
  if (buffer)
    gs_cpu_clear_memory (buffer->data, buffer->size);
  return buffer;
}

static void
add_block (GArray *blocks, GPtrArray *values, GsCpuValue *value, guint first, guint last)
{
  g_array_append_val (blocks, ((GsArenaBlock){ value->size * sizeof (float), first, last, 0 }));
  g_ptr_array_add (values, value);
}

/* Places the inputs, and the values that outlive their sweep. */
static gboolean
make_arena (Executor *self, GError **error)
{
  GsCpuProgram *program = self->program;
  g_autoptr (GArray) blocks = g_array_new (FALSE, FALSE, sizeof (GsArenaBlock));
  g_autoptr (GPtrArray) values = g_ptr_array_new ();
  for (guint i = 0; i < program->graph->inputs->len; i++)
    add_block (blocks, values, program->values[gs_graph_input (program->graph, i)->node->id], 0,
        G_MAXUINT);
  for (guint i = 0; i < program->layers->len; i++) {
    GsCpuValue *value = gs_cpu_layer (program, i)->output;
    if (gs_cpu_is_stored (value, value->sweep->end))
      add_block (blocks, values, value, value->sweep->first,
          value->is_port ? G_MAXUINT
                         : gs_cpu_layer (program, value->last_reader)->output->sweep->first);
  }

  gsize size;
  if (!gs_arena_place (
          (GsArenaBlock *) blocks->data, blocks->len, GS_BUFFER_ALIGNMENT, &size, error))
    return FALSE;
  self->arena = new_zeroed_buffer (program->setup.device, size, error);
  for (guint i = 0; self->arena && i < values->len; i++)
    ((GsCpuValue *) values->pdata[i])->data =
        (float *) (self->arena->data + g_array_index (blocks, GsArenaBlock, i).offset);
  return self->arena != NULL;
}

static gboolean
make_slots (Executor *self, GError **error)
{
  GsCpuProgram *program = self->program;
  gsize scratch = 0;
  int taps = 1;
  for (guint i = 0; i < program->layers->len; i++) {
    const GsCpuLayer *layer = gs_cpu_layer (program, i);
    scratch = MAX (scratch, layer->output->sweep->scratch);
    taps = MAX (taps, layer->window_taps);
  }
  for (guint i = 0; i < program->n_threads; i++) {
    self->slots[i].window = gs_cpu_new (program, const float *, 2 * taps);
    self->slots[i].scratch =
        new_zeroed_buffer (program->setup.device, scratch * sizeof (float), error);
    if (!self->slots[i].scratch)
      return FALSE;
  }
  return TRUE;
}

static gboolean
offload (Executor *self, GError **error)
{
  self->offload = gs_cpu_offload_new (self->program, error);
  return self->offload && gs_dnnl_gpu_bind (self->program, self->offload, error);
}

/* Such as "conv depthwise conv -> 1x64x64x16 in 2 bands". */
static char *
name_sweep (const GsCpuProgram *program, const GsCpuSweep *sweep)
{
  GString *name = g_string_new (NULL);
  for (guint i = sweep->first; i < sweep->end; i++)
    g_string_append_printf (name, "%s ", gs_cpu_layer (program, i)->klass->name);
  g_string_append_printf (
      name, "-> %s", gs_shape_text (&gs_cpu_layer (program, sweep->end - 1)->node->shape).text);
  if (sweep->n_bands > 1)
    g_string_append_printf (name, " in %d bands", sweep->n_bands);
  return g_string_free (name, FALSE);
}

static void
destroy (gpointer state)
{
  Executor *self = state;
  for (guint i = 0; i < self->program->n_threads; i++)
    g_clear_pointer (&self->slots[i].scratch, gs_buffer_free);
  g_clear_pointer (&self->arena, gs_buffer_free);
  g_ptr_array_unref (self->names);
  g_array_unref (self->sweeps);
  gs_cpu_program_free (self->program);
  g_clear_pointer (&self->offload, gs_cpu_offload_free);
  g_free (self);
}

static Executor *
build (const GsExecutorSetup *setup, const GsCpuTuning *tuning, GsPlanInfo *info, GError **error)
{
  GsCpuProgram *program = gs_cpu_program_new (setup, tuning, error);
  if (!program)
    return NULL;

  Executor *self = g_new0 (Executor, 1);
  self->program = program;
  self->sweeps = gs_cpu_choose_sweeps (program);
  self->names = g_ptr_array_new_with_free_func (g_free);
  self->slots = gs_cpu_new (program, Slot, program->n_threads);
  gboolean ok = TRUE;
  for (guint i = 0; ok && i < self->sweeps->len; i++) {
    GsCpuSweep *sweep = &g_array_index (self->sweeps, GsCpuSweep, i);
    g_ptr_array_add (self->names, name_sweep (program, sweep));
    ok = gs_cpu_route_bands (program, sweep, error);
  }
  if (!ok || !make_arena (self, error) || !make_slots (self, error) ||
      (!gs_device_is_cpu (setup->device) && !offload (self, error))) {
    destroy (self);
    return NULL;
  }

  *info = (GsPlanInfo){
    .engine = program->dnnl ? "onednn" : "native",
    .compute_type = gs_cpu_dnnl_uses_bf16 (program->dnnl) ? GS_TYPE_BF16 : GS_TYPE_F32,
    .arena_bytes = self->arena->size + program->n_threads * self->slots[0].scratch->size,
    .weight_bytes = program->weight_bytes,
    .n_steps = self->sweeps->len,
  };
  return self;
}

/* Any layer may turn out to be oneDNN's. */
gpointer
gs_cpu_executor_new (
    const GsExecutorSetup *setup, const GsCpuTuning *tuning, GsPlanInfo *info, GError **error)
{
  if (!gs_exit_hold (error))
    return NULL;
  Executor *self = build (setup, tuning, info, error);
  gs_exit_come_first ();
  gs_exit_let_go ();
  return self;
}

GsCpuTuning
gs_cpu_tuning_detect (void)
{
  static const GDebugKey names[] = {
    { "reorder", GS_CPU_OPTIMISE_REORDER },
    { "winograd", GS_CPU_OPTIMISE_WINOGRAD },
    { "fuse", GS_CPU_OPTIMISE_FUSE },
    { "stream", GS_CPU_OPTIMISE_STREAM },
    { "attention", GS_CPU_OPTIMISE_ATTENTION },
    { "integers", GS_CPU_OPTIMISE_INTEGERS },
    { "tables", GS_CPU_OPTIMISE_TABLES },
    { "order", GS_CPU_OPTIMISE_ORDER },
  };
  long cache_size = 0;
#ifdef _SC_LEVEL2_CACHE_SIZE
  cache_size = sysconf (_SC_LEVEL2_CACHE_SIZE);
#endif
  return (GsCpuTuning){
    .isa = gs_isa_best (),
    .byte_products = gs_isa_has_byte_products (gs_isa_best ()),
    .skip = g_parse_debug_string (g_getenv ("GPUSEG_CPU_SKIP"), names, G_N_ELEMENTS (names)),
    .cache_size = cache_size > 0 ? cache_size : USUAL_CACHE_SIZE,
  };
}

static gpointer
create (const GsExecutorSetup *setup, GsPlanInfo *info, GError **error)
{
  GsCpuTuning tuning = gs_cpu_tuning_detect ();
  return gs_cpu_executor_new (setup, &tuning, info, error);
}

/* The program's graph has other nodes than the caller's, but the same ports. */
static const GsNode *
find_own_node (const GArray *ports, const GArray *own_ports, const GsNode *node)
{
  for (guint i = 0; i < ports->len; i++) {
    if (g_array_index (ports, GsPort, i).node == node)
      return g_array_index (own_ports, GsPort, i).node;
  }
  return NULL;
}

static void
locate (gpointer state, const GsNode *node, GsBinding *binding)
{
  const Executor *self = state;
  const GsGraph *graph = self->program->setup.graph, *own = self->program->graph;
  const GsNode *own_node = node->op == GS_OP_INPUT
      ? find_own_node (graph->inputs, own->inputs, node)
      : find_own_node (graph->outputs, own->outputs, node);
  const GsCpuValue *value = self->program->values[own_node->id];
  binding->buffer = self->offload ? gs_cpu_offload_locate (self->offload, value) : self->arena;
  binding->offset = self->offload ? 0 : (guint8 *) value->data - self->arena->data;
  binding->size = value->size * sizeof (float);
  binding->type = GS_TYPE_F32;
  gs_shape_strides (&node->shape, binding->strides);
}

static const char *
get_step_name (gpointer state, guint step)
{
  return g_ptr_array_index (((Executor *) state)->names, step);
}

const GsExecutor gs_cpu_executor = {
  .create = create,
  .destroy = destroy,
  .locate = locate,
  .run = run,
  .get_step_name = get_step_name,
  .run_step = run_step,
};
