/* What `gpuseg run` has been asked to do. */
#pragma once

#include "run/encoders.h"
#include "run/guard.h"
#include "run/report.h"
#include "run/source.h"

/* A program that runs jobs for another. */
typedef struct {
  GstContext *context; /* that they share, or NULL */
  int lifeline;        /* a file whose end stops this one, as Ctrl-C would */
} GsRunHost;

typedef struct {
  GsRunSource *source;
  const char *output, *results; /* one may be NULL */
  GsRunWishes wishes;
  GstElement *segment;
  GstElement *describer; /* the gpusegresults */
  GsRunGuard *guard;
  GsRunReport *report;
  const GsRunHost *host; /* NULL for the command itself */
} GsRunRequest;

/* The GsRenderKind. */
int gs_run_get_render (const GsRunRequest *request);

/* Starts a file at @path, unless that is guarded; and then it is, as @role. For a stream it is a
 * recording. */
GsRunFile *gs_run_start_file (
    const GsRunRequest *request, const char *path, const char *role, GError **error);

/* The same for the results, which go to the standard output if they are named "-". */
GsRunFile *gs_run_start_results (const GsRunRequest *request, GError **error);

/* Sets @segment up for pictures, whose objects have no tracks. */
gboolean gs_run_expect_pictures (GstElement *segment, GError **error);

/* Goes on past a bad picture, and then fails at the end. */
gboolean gs_run_folder (const GsRunRequest *request, GError **error);
