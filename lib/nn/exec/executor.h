/* What plan.c asks of an executor. Private to exec/. */
#pragma once

#include "nn/exec/plan.h"

/* It, and all that it points to, outlives the executor's state. */
typedef struct {
  GsDevice *device;
  const GsGraph *graph;  /* finished; any graph pass may have been skipped */
  gboolean half;         /* use fp16 on a GPU, and bf16 on a CPU that has it */
  GsPrecision precision; /* as it was asked for */
  gboolean bears_half;
  GsEngine engine;
  guint n_threads;
  /* Names the graph with its weights, the executor and the fields above but n_threads: a key, or
   * the start of one, for gs_device_get_shared(). */
  const char *key;
} GsExecutorSetup;

typedef struct {
  /* Returns the state for the other calls, with its uploads and zeroing ended. Fills @info. */
  gpointer (*create) (const GsExecutorSetup *setup, GsPlanInfo *info, GError **error);
  void (*destroy) (gpointer state);

  /* Sets buffer, offset, size, type and strides (on the node's own axes) for a port's node, even an
   * input that nothing uses. Those bytes hold no other tensor while the port's contents last. The
   * two nodes of a GsState get the same size, type and strides. */
  void (*locate) (gpointer state, const GsNode *node, GsBinding *binding);

  gboolean (*run) (gpointer state, GsQueue *queue, GError **error);

  const char *(*get_step_name) (gpointer state, guint step);
  gboolean (*run_step) (gpointer state, GsQueue *queue, guint step, GError **error);
} GsExecutor;

extern const GsExecutor gs_reference_executor;

/* CUDA and OpenCL. */
extern const GsExecutor gs_gpu_executor;

/* The CPU back end under every engine but the reference, and GS_ENGINE_ONEDNN on any device. */
extern const GsExecutor gs_cpu_executor;
