/* Runs graphs on the CPU executor, and compares them with the reference one. */
#pragma once

#include "nn/exec/cpu/executor.h"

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
} Instance;

Instance *instance_new (
    Fixture *fixture, GsGraph *graph, GsEngine engine, gboolean half, GsCpuTuning tuning);
void instance_free (Instance *self);
void run_on_noise (const Instance *self, guint32 seed);
void assert_same_outputs (const Instance *self, const Instance *reference, double tolerance);
void check_instance (const Instance *self, const Instance *reference, double tolerance);
Instance *run_reference (Fixture *fixture, GsGraph *graph);
GsCpuTuning random_tuning (GsIsa isa);
GsGraph *finish (GsGraph *graph, GsGraphPasses skip);
gboolean has_layer (const Instance *self, const char *name);

/* Returns a copy. */
float *read_port (const Instance *self, const GsPort *port);

/* An unfinished graph of several random operators. */
GsGraph *random_chain (int trial);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (Instance, instance_free)
