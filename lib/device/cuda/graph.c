/* Launches, alone and as graphs. Graphs are built node by node: stream capture would restrict what
 * other threads of the application may call meanwhile. */
#include "device/cuda/cuda.h"

#include <dlfcn.h>

/* Edges with data came with CUDA 12.3. A programmatic one lets its second kernel start once every
 * block of the first has said so, or has ended. */
typedef struct {
  guint8 from_port, to_port, type, reserved[5];
} Edge;

typedef CuStatus (*AddEdgesFunc) (
    CuHandle graph, const CuHandle *from, const CuHandle *to, const Edge *edges, size_t count);

static const Edge programmatic_edge = { .from_port = 1, .type = 1 };

/* The driver takes the address of each argument's value, and a buffer's handle is its address. */
static void
point_at_arguments (const GsLaunch *launch, void *parameters[GS_MAX_ARGS])
{
  static const CuAddress no_buffer = 0;

  G_STATIC_ASSERT (sizeof (gpointer) == sizeof (CuAddress));
  for (guint i = 0; i < launch->n_args; i++) {
    const GsArg *arg = &launch->args[i];
    gconstpointer value = arg->buffer ? &arg->buffer->handle : arg->value;
    parameters[i] = (void *) (value ? value : &no_buffer);
  }
}

gboolean
gs_cuda_launch (GsQueue *queue, const GsLaunch *launch, GError **error)
{
  const GsCuda *cuda = queue->device->handle;
  const GsKernel *kernel = launch->kernel;
  void *parameters[GS_MAX_ARGS];

  point_at_arguments (launch, parameters);
  return GS_CUDA_CALL (cuda, error, cuLaunchKernel, kernel->handle, launch->grid.x, launch->grid.y,
      launch->grid.z, kernel->group_x, kernel->group_y, 1, kernel->local_bytes,
      gs_cuda_stream (queue), parameters, NULL);
}

static gboolean
add_nodes (const GsCuda *cuda, CuHandle graph, const GArray *launches, GError **error)
{
  const AddEdgesFunc add_edges =
      (AddEdgesFunc) dlsym (cuda->driver.library, "cuGraphAddDependencies_v2");
  CuHandle node = NULL;

  for (guint i = 0; i < launches->len; i++) {
    const GsLaunch *launch = &g_array_index (launches, GsLaunch, i);
    void *parameters[GS_MAX_ARGS];
    const CuKernelNode kernel = {
      .function = launch->kernel->handle,
      .grid = { launch->grid.x, launch->grid.y, launch->grid.z },
      .block = { launch->kernel->group_x, launch->kernel->group_y, 1 },
      .shared_bytes = launch->kernel->local_bytes,
      .parameters = parameters,
    };
    CuHandle previous = node;
    const gboolean overlaps = previous && launch->overlaps && add_edges;
    const gboolean follows = previous && !overlaps;

    point_at_arguments (launch, parameters);
    if (!GS_CUDA_CALL (cuda, error, cuGraphAddKernelNode, &node, graph, follows ? &previous : NULL,
            follows ? 1 : 0, &kernel))
      return FALSE;
    if (overlaps) {
      gs_cuda_enter (cuda);
      const CuStatus status =
          gs_cuda_leave (cuda, add_edges (graph, &previous, &node, &programmatic_edge, 1));
      if (!gs_cuda_check (&cuda->driver, status, "cuGraphAddDependencies", error))
        return FALSE;
    }
  }
  return TRUE;
}

gboolean
gs_cuda_sequence_seal (GsSequence *sequence, GError **error)
{
  const GsCuda *cuda = sequence->device->handle;
  CuHandle graph, executable = NULL;

  if (!GS_CUDA_CALL (cuda, error, cuGraphCreate, &graph, 0))
    return FALSE;
  if (add_nodes (cuda, graph, sequence->launches, error) &&
      GS_CUDA_CALL (cuda, error, cuGraphInstantiateWithFlags, &executable, graph, 0))
    sequence->handle = executable;
  GS_CUDA_STATUS (cuda, cuGraphDestroy, graph);
  return sequence->handle != NULL;
}

gboolean
gs_cuda_sequence_run (GsQueue *queue, GsSequence *sequence, GError **error)
{
  const GsCuda *cuda = queue->device->handle;
  return GS_CUDA_CALL (cuda, error, cuGraphLaunch, sequence->handle, gs_cuda_stream (queue));
}

void
gs_cuda_sequence_release (GsSequence *sequence)
{
  const GsCuda *cuda = sequence->device->handle;
  GS_CUDA_STATUS (cuda, cuGraphExecDestroy, sequence->handle);
}
