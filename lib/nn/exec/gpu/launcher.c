#include "nn/exec/gpu/launcher.h"

#include "device/buffers.h"
#include "nn/exec/gpu/forms/form.h"
#include "nn/exec/gpu/kernel.h"
#include "nn/exec/gpu/weights.h"

/* A GPU's compiler takes up to a tenth of a second a kernel, so a network is cut into programs that
 * threads compile side by side. The cut does not depend on the threads, or the cache would. */
#define MIN_PROGRAM_KERNELS 4

/* Of the next step's weights, which each step asks the shared cache for. */
#define MAX_PREFETCHED_BYTES (5 << 20)

static gboolean
build_programs (GsLauncher *self, GError **error)
{
  const guint most = gs_device_get_info (self->device)->is_gpu ? GS_MAX_PROGRAMS : 1;
  g_auto (GStrv) sources = g_new0 (char *, most + 1);

  self->n_programs = CLAMP (self->schedule->kernels->len / MIN_PROGRAM_KERNELS, 1, most);
  for (guint i = 0; i < self->n_programs; i++)
    sources[i] = gs_kernel_join (self->schedule, i, self->n_programs);
  return gs_programs_acquire (self->device, "network", self->n_programs,
      (const char *const *) sources, self->programs, error);
}

/* A multiprocessor must drain before it divides its memory anew between cache and local memory.
 * Where launches overlap, every kernel therefore asks for the same as the largest. */
static gboolean
open_kernels (GsLauncher *self, GError **error)
{
  const GsSchedule *schedule = self->schedule;

  self->kernels = g_new0 (GsKernel *, schedule->kernels->len);
  for (guint i = 0; i < schedule->steps->len; i++) {
    const GsStep *step = gs_schedule_step (schedule, i);
    GsProgram *program = self->programs[step->kernel % self->n_programs];
    g_autofree char *name = gs_kernel_name (step->kernel);
    GsKernel **kernel = &self->kernels[step->kernel];

    if (*kernel)
      continue;
    *kernel = gs_kernel_new (program, name, step->tiling.threads, 1, error);
    if (!*kernel ||
        ((schedule->target.overlap || step->grown_quads) &&
            !gs_kernel_add_local_memory (*kernel, 16 * step->grown_quads, error)))
      return FALSE;
  }
  return TRUE;
}

typedef struct {
  const GsSchedule *schedule;
  guint8 *bytes;
} Packing;

static void
fill_pack (guint index, guint slot, gpointer data)
{
  const Packing *packing = data;

  gs_pack_fill (
      packing->schedule, &g_array_index (packing->schedule->packs, GsPack, index), packing->bytes);
}

static gpointer
make_weights (gpointer data, GError **error)
{
  const GsLauncher *self = data;
  const gsize size = MAX (self->schedule->weight_bytes, GS_BUFFER_ALIGNMENT);
  g_autofree guint8 *bytes = size <= GS_MAX_CONSTANT_BYTES ? g_try_malloc0 (size) : NULL;
  Packing packing = { self->schedule, bytes };

  if (!bytes) {
    g_set_error (error, GS_ERROR, GS_ERROR_NO_MEMORY,
        "no memory for %" G_GSIZE_FORMAT " bytes of packed weights", size);
    return NULL;
  }
  gs_workers_run (
      gs_device_get_workers (self->device), 0, self->schedule->packs->len, fill_pack, &packing);
  return gs_buffer_new_filled (self->device, bytes, size, error);
}

static gboolean
allocate (GsLauncher *self, const char *graph_key, GError **error)
{
  g_autofree char *target = gs_target_print (&self->schedule->target);
  g_autofree char *key = g_strconcat (graph_key, " ", target, NULL);

  self->arena = gs_buffer_new_filled (self->device, NULL, self->schedule->arena_bytes, error);
  if (!self->arena)
    return FALSE;
  self->weights = gs_shared_table_acquire (gs_device_get_shared (self->device), key, make_weights,
      self, (GDestroyNotify) gs_buffer_free, error);
  return self->weights != NULL;
}

static gboolean
kernels_fit (const GsLauncher *self)
{
  for (guint i = 0; i < self->schedule->kernels->len; i++) {
    if (self->kernels[i] && !gs_kernel_fits (self->kernels[i]))
      return FALSE;
  }
  return TRUE;
}

/* A driver tells a kernel's own limit only once it is compiled. */
GsLauncher *
gs_launcher_new (
    GsDevice *device, GsGraph *graph, const GsTarget *target, const char *key, GError **error)
{
  for (GsTarget fitted = *target;; fitted.threads /= 2) {
    g_autoptr (GsLauncher) self = g_new0 (GsLauncher, 1);

    self->device = device;
    self->graph = gs_graph_ref (graph);
    self->schedule = gs_schedule_new (graph, &fitted, error);
    if (!self->schedule || !allocate (self, key, error) || !build_programs (self, error) ||
        !open_kernels (self, error))
      return NULL;
    if (kernels_fit (self) || fitted.threads == GS_MIN_THREADS)
      return g_steal_pointer (&self);
  }
}

void
gs_launcher_free (GsLauncher *self)
{
  if (!self)
    return;
  for (guint i = 0; self->kernels && i < self->schedule->kernels->len; i++)
    g_clear_pointer (&self->kernels[i], gs_kernel_free);
  for (guint i = 0; i < self->n_programs; i++)
    g_clear_pointer (&self->programs[i], gs_program_release);
  if (self->weights)
    gs_shared_table_release (gs_device_get_shared (self->device), self->weights);
  g_clear_pointer (&self->arena, gs_buffer_free);
  g_free (self->kernels);
  gs_schedule_free (self->schedule);
  gs_graph_unref (self->graph);
  g_free (self);
}

void
gs_launcher_locate (const GsLauncher *self, const GsNode *node, GsBinding *binding)
{
  const GsSchedule *schedule = self->schedule;
  const GsArenaBlock *block = gs_schedule_block (schedule, schedule->values[node->id].block);
  GsShape padded = node->shape;

  if (padded.rank > 0)
    padded.dims[padded.rank - 1] = gs_node_pitch (node);
  gs_shape_strides (&padded, binding->strides);
  binding->buffer = self->arena;
  binding->offset = block->offset;
  binding->size = block->size;
  binding->type = gs_target_stores_half (&schedule->target, node) ? GS_TYPE_F16 : GS_TYPE_F32;
}

/* A step's launch. The arguments point into it. */
typedef struct {
  GsKernel *kernel;
  GsGrid grid;
  struct {
    guint32 weights, joins, next_weights, next_lines;
  } head; /* see nn/step.cl */
  guint32 offsets[GS_MAX_OFFSETS];
  GsArg args[GS_MAX_ARGS];
  guint n_args;
} Launch;

static void
prepare_launch (const GsLauncher *self, guint index, Launch *launch)
{
  const GsStep *step = gs_schedule_step (self->schedule, index);

  *launch = (Launch){
    .kernel = self->kernels[step->kernel],
    .grid = { (guint) step->tiling.groups, 1, 1 },
    .head = { (guint32) (step->weights_offset / 16), step->joins },
    .args = { GS_ARG_BUFFER (self->arena), GS_ARG_BUFFER (self->weights),
        GS_ARG_VALUE (launch->head) },
    .n_args = 3,
  };
  if (self->schedule->target.prefetch && index + 1 < self->schedule->steps->len) {
    launch->head.next_weights = (guint32) (step[1].weights_offset / 128);
    launch->head.next_lines = (guint32) (MIN (step[1].weights_size, MAX_PREFETCHED_BYTES) / 128);
  }
  for (guint i = 0; i < step->n_blocks; i++) {
    launch->offsets[i] = gs_schedule_block (self->schedule, step->blocks[i])->offset / 16;
    launch->args[launch->n_args++] = GS_ARG_VALUE (launch->offsets[i]);
  }
}

void
gs_launcher_record (const GsLauncher *self, GsSequence *sequence)
{
  for (guint i = 0; i < self->schedule->steps->len; i++) {
    const GsStep *step = gs_schedule_step (self->schedule, i);
    Launch launch;

    prepare_launch (self, i, &launch);
    gs_sequence_add (sequence, launch.kernel, launch.grid, launch.args, launch.n_args);
    if (self->schedule->target.overlap && (step->joins || !step->tiling.form->starts_late))
      gs_sequence_overlap_last (sequence);
  }
}

gboolean
gs_launcher_launch (const GsLauncher *self, GsQueue *queue, guint step, GError **error)
{
  Launch launch;

  prepare_launch (self, step, &launch);
  return gs_queue_launch (queue, launch.kernel, launch.grid, launch.args, launch.n_args, error);
}
