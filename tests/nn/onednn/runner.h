/* Runs graphs on the oneDNN executor, and compares them with the reference one. */
#pragma once

#include "nn/exec/onednn/executor.h"

#define TOLERANCE 2e-4

typedef struct {
  GsDevice *device;
  GsQueue *queue;
  guint onednn_graphs; /* that have run with a oneDNN primitive in them */
} Fixture;

/* An executor with its graph. */
typedef struct {
  const GsExecutor *executor;
  GsExecutorSetup setup;
  GsPlanInfo info;
  gpointer state;
  GsQueue *queue;
} Runner;

Runner *runner_new (
    Fixture *fixture, GsGraph *graph, GsEngine engine, gboolean half, GsCpuTuning tuning);
void runner_free (Runner *self);
void run_on_noise (const Runner *self, guint32 seed);
void assert_same_outputs (const Runner *self, const Runner *reference, double tolerance);
void check_runner (const Runner *self, const Runner *reference, double tolerance);
Runner *run_reference (Fixture *fixture, GsGraph *graph);
GsCpuTuning random_tuning (GsIsa isa);
GsGraph *finish (GsGraph *graph, GsPasses skip);
gboolean has_layer (const Runner *self, const char *name);

/* Returns a copy. */
float *read_port (const Runner *self, const GsPort *port);

/* An unfinished graph of several random operators. */
GsGraph *random_chain (int trial);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (Runner, runner_free)
