/* Puts a schedule on a device, and runs it. docs/gpu-executor.md explains the whole. */
#include "nn/exec/gpu/kernel.h"
#include "nn/exec/gpu/weights.h"

/* A GPU's compiler takes a tenth of a second or so a kernel, so a network is cut into programs that
 * threads compile side by side. The cut does not depend on the threads, or the cache would. */
#define MAX_PROGRAMS 8
#define MIN_PROGRAM_KERNELS 4

typedef struct {
  GsProgram *program;
  GError *error;
} Build;

typedef struct {
  GsDevice *device;
  GsSchedule *schedule;
  Build builds[MAX_PROGRAMS];
  guint n_builds;
  GsKernel **kernels;
  GsBuffer *weights; /* from the device's shared table */
  GsBuffer *arena;
  GsSequence *sequence;
  char **step_names;
} Executor;

static void
build_program (guint index, guint slot, gpointer data)
{
  Executor *self = data;
  Build *build = &self->builds[index];
  g_autofree char *source = gs_kernel_join (self->schedule, index, self->n_builds);

  build->program = gs_program_acquire (self->device, "network", source, &build->error);
}

static gboolean
build_kernels (Executor *self, GError **error)
{
  const GsSchedule *schedule = self->schedule;
  const guint most = gs_device_get_info (self->device)->is_gpu ? MAX_PROGRAMS : 1;

  self->n_builds = CLAMP (schedule->kernels->len / MIN_PROGRAM_KERNELS, 1, most);
  gs_workers_run (gs_device_get_workers (self->device), 0, self->n_builds, build_program, self);
  for (guint i = 0; i < self->n_builds; i++) {
    if (self->builds[i].error) {
      g_propagate_error (error, g_steal_pointer (&self->builds[i].error));
      return FALSE;
    }
  }
  self->kernels = g_new0 (GsKernel *, schedule->kernels->len);
  for (guint i = 0; i < schedule->steps->len; i++) {
    const GsStep *step = gs_schedule_step (schedule, i);
    g_autofree char *name = gs_kernel_name (step->kernel);
    GsKernel **kernel = &self->kernels[step->kernel];

    if (!*kernel) {
      *kernel = gs_kernel_new (self->builds[step->kernel % self->n_builds].program, name,
          step->tiling.threads, 1, error);
    }
    if (!*kernel)
      return FALSE;
  }
  return TRUE;
}

/* Returns a buffer that holds @data, or zeros without it. */
static GsBuffer *
new_filled_buffer (GsDevice *device, gconstpointer data, gsize size, GError **error)
{
  g_autoptr (GsBuffer) buffer = gs_buffer_new (device, size, error);
  g_autoptr (GsQueue) queue = buffer ? gs_queue_new (device, error) : NULL;

  if (!queue ||
      !(data ? gs_queue_upload (queue, buffer, 0, data, size, error)
             : gs_queue_zero (queue, buffer, 0, size, error)) ||
      !gs_queue_finish (queue, error))
    return NULL;
  return g_steal_pointer (&buffer);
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
  const Executor *self = data;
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
  return new_filled_buffer (self->device, bytes, size, error);
}

static gboolean
allocate (Executor *self, const char *graph_key, GError **error)
{
  g_autofree char *target = gs_target_print (&self->schedule->target);
  g_autofree char *key = g_strconcat (graph_key, " ", target, NULL);

  self->arena = new_filled_buffer (self->device, NULL, self->schedule->arena_bytes, error);
  if (!self->arena)
    return FALSE;
  self->weights = gs_shared_table_acquire (gs_device_get_shared (self->device), key, make_weights,
      self, (GDestroyNotify) gs_buffer_free, error);
  return self->weights != NULL;
}

/* A step's launch. The arguments point into it. */
typedef struct {
  GsKernel *kernel;
  GsGrid grid;
  guint32 offsets[1 + GS_MAX_OFFSETS];
  GsArg args[GS_MAX_ARGS];
  guint n_args;
} Launch;

static void
prepare_launch (const Executor *self, guint index, Launch *launch)
{
  const GsStep *step = gs_schedule_step (self->schedule, index);

  *launch = (Launch){
    .kernel = self->kernels[step->kernel],
    .grid = { (guint) step->tiling.groups, 1, 1 },
    .offsets = { (guint32) (step->weights_offset / 16) },
    .args = { GS_ARG_BUFFER (self->arena), GS_ARG_BUFFER (self->weights) },
    .n_args = 2,
  };
  for (guint i = 0; i < step->n_blocks; i++)
    launch->offsets[1 + i] = gs_schedule_block (self->schedule, step->blocks[i])->offset / 16;
  for (guint i = 0; i <= step->n_blocks; i++)
    launch->args[launch->n_args++] = GS_ARG_VALUE (launch->offsets[i]);
}

static void
record (gpointer state, GsSequence *sequence)
{
  const Executor *self = state;

  for (guint i = 0; i < self->schedule->steps->len; i++) {
    Launch launch;

    prepare_launch (self, i, &launch);
    gs_sequence_add (sequence, launch.kernel, launch.grid, launch.args, launch.n_args);
    if (self->schedule->target.overlap)
      gs_sequence_overlap_last (sequence);
  }
}

static void
destroy (gpointer state)
{
  Executor *self = state;

  g_clear_pointer (&self->sequence, gs_sequence_free);
  for (guint i = 0; self->kernels && i < self->schedule->kernels->len; i++)
    g_clear_pointer (&self->kernels[i], gs_kernel_free);
  for (guint i = 0; i < self->n_builds; i++) {
    g_clear_pointer (&self->builds[i].program, gs_program_release);
    g_clear_error (&self->builds[i].error);
  }
  if (self->weights)
    gs_shared_table_release (gs_device_get_shared (self->device), self->weights);
  g_clear_pointer (&self->arena, gs_buffer_free);
  g_free (self->kernels);
  g_strfreev (self->step_names);
  gs_schedule_free (self->schedule);
  g_free (self);
}

static gboolean
prepare (Executor *self, const GsExecutorSetup *setup, GError **error)
{
  GsTarget target;

  if (!gs_target_init (&target, setup, error))
    return FALSE;
  self->schedule = gs_schedule_new (setup->graph, &target, error);
  if (!self->schedule || !allocate (self, setup->key, error) || !build_kernels (self, error))
    return FALSE;
  self->step_names = g_new0 (char *, self->schedule->steps->len + 1);
  for (guint i = 0; i < self->schedule->steps->len; i++)
    self->step_names[i] = gs_step_describe (gs_schedule_step (self->schedule, i));
  self->sequence = gs_sequence_new (self->device);
  record (self, self->sequence);
  return gs_sequence_seal (self->sequence, error);
}

static gpointer
create (const GsExecutorSetup *setup, GsPlanInfo *info, GError **error)
{
  Executor *self = g_new0 (Executor, 1);

  self->device = setup->device;
  if (!prepare (self, setup, error)) {
    destroy (self);
    return NULL;
  }
  *info = (GsPlanInfo){
    .engine = "native",
    .compute_type = setup->half ? GS_TYPE_F16 : GS_TYPE_F32,
    .arena_bytes = self->schedule->arena_bytes,
    .weight_bytes = self->schedule->weight_bytes,
    .n_steps = self->schedule->steps->len,
  };
  return self;
}

static void
locate (gpointer state, const GsNode *node, GsBinding *binding)
{
  const Executor *self = state;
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

static gboolean
run (gpointer state, GsQueue *queue, GError **error)
{
  return gs_queue_run (queue, ((Executor *) state)->sequence, error);
}

static const char *
get_step_name (gpointer state, guint step)
{
  return ((Executor *) state)->step_names[step];
}

static gboolean
run_step (gpointer state, GsQueue *queue, guint step, GError **error)
{
  Launch launch;

  prepare_launch (state, step, &launch);
  return gs_queue_launch (queue, launch.kernel, launch.grid, launch.args, launch.n_args, error);
}

const GsExecutor gs_gpu_executor = {
  .create = create,
  .destroy = destroy,
  .locate = locate,
  .run = run,
  .record = record,
  .get_step_name = get_step_name,
  .run_step = run_step,
};
