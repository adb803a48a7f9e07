/* One file on its way through `gpuseg run`, and the parts of its pipeline:
 *
 *   input -> streams -> video, audio, subtitles -> output
 *                       `-> results
 *
 * Elements are added as the input shows its streams, on its threads. File names never pass through
 * a pipeline description. */
#pragma once

#include "base/error.h"
#include "run-kind.h"
#include "run-mp4.h"

#include <gst/gst.h>

/* Other streams have to wait for as long as the video encoder looks ahead. */
#define GS_RUN_LONG_QUEUE "queue max-size-time=0 max-size-buffers=0 max-size-bytes=0"

typedef struct {
  const char *input;
  gboolean is_picture;
  const GsRunKind *kind; /* of the output; NULL if there are only results */
  GstElement *pipeline, *segment;
  GstElement *output;  /* the muxer, or a picture's sink */
  GstElement *results; /* the start of their branch, or NULL */
  GstElementFactory *demuxer;
  GsMp4 *mp4;            /* the input, if it is one */
  GstClockTime duration; /* 0 if unknown; set before the first frame */

  /* Under the pipeline's object lock. */
  GPtrArray *chapters; /* of GsChapter */
  GHashTable *notes;
  GstClockTime reached; /* the latest end of any stream's buffer, in stream time */

  /* Atomic. */
  int activity;    /* changes whenever data moves */
  int has_started; /* a frame is on its way to @segment */
} GsRunJob;

/* ---- run-job.c ---- */

/* @input must outlive the job. */
GsRunJob *gs_run_job_new (const char *input, const GsRunKind *kind, GstElement *segment);
void gs_run_job_free (GsRunJob *job);

/* Makes an element, or a bin of several. The reference is floating. */
GstElement *gs_run_make (const char *description, GError **error);

/* Also puts it into the pipeline, which owns it. */
GstElement *gs_run_add (GsRunJob *job, const char *description, GError **error);

/* Links @parts, which are in the pipeline and end in NULL, to each other and to the output, and
 * starts them. @template names the muxer's pad. Returns the first part's sink pad, borrowed, which
 * lets only harmless metadata in. */
GstPad *gs_run_add_branch (
    GsRunJob *job, GstElement *const *parts, const char *template, GError **error);

/* The same for @parts that end in the results, and not in the output. */
GstPad *gs_run_add_results_branch (GsRunJob *job, GstElement *const *parts, GError **error);

gboolean gs_run_link (GsRunJob *job, GstPad *source, GstPad *sink, GError **error);

/* Counts what passes @pad as the job's activity. */
void gs_run_watch (GsRunJob *job, GstPad *pad);

/* Tells the user about the output, unless there is none or the same has been said. */
void gs_run_note (GsRunJob *job, const char *format, ...) G_GNUC_PRINTF (2, 3);

/* Ends the job from any thread. */
void gs_run_fail (GsRunJob *job, const GError *error);

/* ---- run-input.c ---- */

gboolean gs_run_add_input (GsRunJob *job, GError **error);

/* A still picture as a frame, upright and in sRGB. Errors start with @path. */
GstSample *gs_run_load_picture (const char *path, gboolean *is_animated, GError **error);

/* Adds a source of the input's bytes, and links it to @reader. */
GstElement *gs_run_add_source (GsRunJob *job, GstElement *reader, GError **error);

/* ---- run-decoders.c ---- */

/* Steers the decodebin @decoder to decoders whose frames are right and can be read. */
void gs_run_choose_decoders (GsRunJob *job, GstElement *decoder);

/* ---- run-cut.c ---- */

/* Fails if the input, which has played to its end, is only the first part of a file. */
gboolean gs_run_check_whole (const GsRunJob *job, GError **error);

/* ---- run-streams.c ---- */

/* Gives each stream of the decodebin @decoder its way to the output, or a note. */
void gs_run_route_streams (GsRunJob *job, GstElement *decoder);

/* ---- run-video.c ---- */

/* Leads the raw video of @pad, which begins with @caps, through gpusegment to an encoder and to the
 * results. */
gboolean gs_run_link_video (GsRunJob *job, GstPad *pad, GstCaps *caps, GError **error);

/* Returns the element named "ours" in @bin, borrowed, and gives it the device of @segment. */
GstElement *gs_run_find_ours (GstElement *segment, GstElement *bin);

/* ---- run-audio.c ---- */

gboolean gs_run_can_copy_audio (const GsRunJob *job, GstCaps *caps);
gboolean gs_run_link_audio (GsRunJob *job, GstPad *pad, GstCaps *caps, GError **error);

/* ---- run-subtitles.c ---- */

gboolean gs_run_is_subtitles (GstCaps *caps);
gboolean gs_run_can_keep_subtitles (const GsRunJob *job, GstCaps *caps);

/* Keeps the streams of the decoder's @pads, which stay unlinked. */
gboolean gs_run_link_subtitles (GsRunJob *job, GPtrArray *pads, GError **error);

/* ---- run-metadata.c ---- */

/* Keeps from @pad whatever might hold a picture, and collects the chapters. */
void gs_run_filter_metadata (GsRunJob *job, GstPad *pad);

/* ---- run-output.c ---- */

/* Adds the elements that write to the open file @fd. */
gboolean gs_run_add_output (GsRunJob *job, int fd, GError **error);

/* The same for the results, which @describer makes. */
gboolean gs_run_add_results (GsRunJob *job, GstElement *describer, int fd, GError **error);

/* Completes the file, once the pipeline has stopped. */
gboolean gs_run_finish_output (GsRunJob *job, int fd, GError **error);

/* ---- run-play.c ---- */

/* Runs the pipeline to its end, showing the progress, and stops it. */
gboolean gs_run_play (GsRunJob *job, GError **error);

/* @done is from 0 to 1, @count is of @things, and @start is a monotonic time. */
void gs_run_show_progress (
    double done, guint64 count, const char *things, gint64 start, gboolean is_last);
void gs_run_erase_progress (void);

/* Prints @message if it is a warning or a note. */
void gs_run_print_note (GstMessage *message);

/* What an error message says, with its cause. */
GError *gs_run_read_error (GstMessage *message);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GsRunJob, gs_run_job_free)
