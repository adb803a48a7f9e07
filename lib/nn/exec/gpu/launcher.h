/* A schedule on a device: its kernels, weights and arena. */
#pragma once

#include "nn/exec/gpu/schedule.h"

#define GS_MAX_PROGRAMS 16

typedef struct {
  GsDevice *device;
  GsGraph *graph;
  GsSchedule *schedule;
  GsProgram *programs[GS_MAX_PROGRAMS]; /* the first also holds nn/survey.cl */
  guint n_programs;
  GsKernel **kernels;
  GsBuffer *weights; /* from the device's shared table */
  GsBuffer *arena;   /* starts as zeros */
} GsLauncher;

/* @key names @graph with its weights and precision marks. */
GsLauncher *gs_launcher_new (
    GsDevice *device, GsGraph *graph, const GsTarget *target, const char *key, GError **error);
void gs_launcher_free (GsLauncher *launcher);

/* Sets the buffer, offset, size, type and strides of a stored @node. */
void gs_launcher_locate (const GsLauncher *launcher, const GsNode *node, GsBinding *binding);

void gs_launcher_record (const GsLauncher *launcher, GsSequence *sequence);
gboolean gs_launcher_launch (
    const GsLauncher *launcher, GsQueue *queue, guint step, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GsLauncher, gs_launcher_free)
