/* A schedule on a device: its kernels, weights and arena. */
#pragma once

#include "nn/exec/gpu/schedule.h"

#define GS_MAX_PROGRAMS 8

typedef struct {
  GsDevice *device;
  GsGraph *graph;
  GsSchedule *schedule;
  GsProgram *programs[GS_MAX_PROGRAMS]; /* the first also holds nn/survey.cl */
  guint n_programs;
  GsKernel **kernels;
  GsBuffer *weights; /* from the device's shared table */
  GsBuffer *arena;   /* starts as zeros */
} GsRunner;

/* @key names @graph with its weights and precision marks. */
GsRunner *gs_runner_new (
    GsDevice *device, GsGraph *graph, const GsTarget *target, const char *key, GError **error);
void gs_runner_free (GsRunner *runner);

/* Sets the buffer, offset, size, type and strides of a stored @node. */
void gs_runner_locate (const GsRunner *runner, const GsNode *node, GsBinding *binding);

void gs_runner_record (const GsRunner *runner, GsSequence *sequence);
gboolean gs_runner_launch (const GsRunner *runner, GsQueue *queue, guint step, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GsRunner, gs_runner_free)
