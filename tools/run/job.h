/* One file or stream on its way through `gpuseg run`, and the parts of its pipeline:
 *
 *   a file:    input -> streams ---.
 *                                   >-> video, audio, subtitles -> output
 *   a stream:  capture -> feed  ---'    `-> results
 *
 * Elements are added as the input shows its streams, on its threads. File names never pass through
 * a pipeline description. */
#pragma once

#include "base/error.h"
#include "run/mp4.h"
#include "run/request.h"

#include <gst/video/video.h>

/* Other streams have to wait for as long as the video encoder looks ahead. */
#define GS_RUN_LONG_QUEUE "queue max-size-time=0 max-size-buffers=0 max-size-bytes=0"
#define GS_RUN_APPSINK "appsink sync=false async=false enable-last-sample=false emit-signals=true"

typedef struct {
  const GsRunRequest *request;
  const GsRunSource *source;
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
  int is_busy;     /* @segment is at work on a frame */
  int dropped;     /* frames of a live source */
} GsRunJob;

/* ---- cmd-run.c ---- */

/* Does what `gpuseg run` does with these arguments. Only the
 * report and the host of @request are set. Several may run at once. */
gboolean gs_run_command (GsRunRequest request, int argc, char **argv, GError **error);

/* ---- run/job.c ---- */

/* @request must outlive the job. */
GsRunJob *gs_run_job_new (const GsRunRequest *request, const GsRunKind *kind);
void gs_run_job_free (GsRunJob *job);

/* Makes an element, or a bin of several. The reference is floating. */
GstElement *gs_run_make (const char *description, GError **error);

/* Also puts it into the pipeline, which owns it. */
GstElement *gs_run_add (GsRunJob *job, const char *description, GError **error);

/* Returns the element of that name in @bin, borrowed. */
GstElement *gs_run_find (GstElement *bin, const char *name);

/* The caps that @pad has, or else those that it may have. */
GstCaps *gs_run_caps_of (GstPad *pad);
gboolean gs_run_is_of (GstCaps *caps, const char *prefix);

/* Whether the frames are in the host's memory. */
gboolean gs_run_is_in_memory (GstCaps *caps);

/* Those that gpusegment has done. */
guint64 gs_run_count_frames (const GsRunJob *job);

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

/* ---- run/input.c ---- */

gboolean gs_run_add_input (GsRunJob *job, GError **error);

/* A still picture as a frame, upright and in sRGB. Errors start with @path. */
typedef struct {
  gboolean is_animated, is_deep; /* which the frame is not */
} GsRunPictureLoss;

GstSample *gs_run_load_picture (const char *path, GsRunPictureLoss *loss, GError **error);

/* Adds a source of the input's bytes, and links it to @reader. */
GstElement *gs_run_add_source (GsRunJob *job, GstElement *reader, GError **error);

/* ---- run/live.c ---- */

typedef struct GsRunLive GsRunLive;

/* Feeds the job, whose pipeline is playing, from its source's URI. */
GsRunLive *gs_run_live_start (GsRunJob *job);

/* Ends the job's streams at once. Returns FALSE if there has been no frame, and so is no end. */
gboolean gs_run_live_stop (GsRunLive *live);

/* Stops and frees @live. Fails if its stream was a recording that broke off. */
gboolean gs_run_live_finish (GsRunLive *live, GError **error);

/* ---- run/camera.c ---- */

/* Adds the camera of a v4l2:// URI to @pipeline, in its best mode, and returns its decodebin. */
GstElement *gs_run_add_camera (GstElement *pipeline, const char *uri, GError **error);

/* ---- run/decoders.c ---- */

/* Steers the decodebin @decoder to decoders whose frames are right and can be read. */
void gs_run_choose_decoders (GsRunJob *job, GstElement *decoder);

/* ---- run/cut.c ---- */

/* Fails if the input, which has played to its end, is only the first part of a file. */
gboolean gs_run_check_whole (const GsRunJob *job, GError **error);

/* ---- run/streams.c ---- */

/* Gives each stream of the decodebin @decoder its way to the output, or a note. */
void gs_run_route_streams (GsRunJob *job, GstElement *decoder);

/* ---- run/video.c ---- */

/* Leads the raw video of @pad, which begins with @caps, through gpusegment to an encoder and to the
 * results. */
gboolean gs_run_link_video (GsRunJob *job, GstPad *pad, GstCaps *caps, GError **error);

/* Returns the element named "ours" in @bin, borrowed, and gives it the device of @segment. */
GstElement *gs_run_find_ours (GstElement *segment, GstElement *bin);

/* ---- run/choice.c ---- */

/* 420, 422, 444, or 400 for grey. */
int gs_run_chroma_of (const GstVideoFormatInfo *format);

/* Adds the encoder for video that comes as @frame. @input gets what it is to be given. */
GstElement *gs_run_add_encoder (
    GsRunJob *job, const GstVideoInfo *frame, GstCaps **input, GError **error);

/* ---- run/colours.c ---- */

/* @part has been made from @encoder's description. */
void gs_run_label_colours (const GsRunEncoder *encoder, GstElement *part);

/* ---- run/matroska.c ---- */

/* Watches over what the job's muxer writes. */
void gs_run_mend_matroska (GsRunJob *job);

/* Has both streams of @encoder, which takes its alpha apart, reach that muxer's file. */
void gs_run_join_alpha (GsRunJob *job, GstElement *encoder);

/* ---- run/audio.c ---- */

gboolean gs_run_can_keep_audio (const GsRunJob *job, GstCaps *caps);
gboolean gs_run_can_copy_audio (const GsRunJob *job, GstCaps *caps);
gboolean gs_run_link_audio (GsRunJob *job, GstPad *pad, GstCaps *caps, GError **error);

/* ---- run/subtitles.c ---- */

gboolean gs_run_is_subtitles (GstCaps *caps);
gboolean gs_run_can_keep_subtitles (const GsRunJob *job, GstCaps *caps);

/* Keeps the streams of the decoder's @pads, which stay unlinked. */
gboolean gs_run_link_subtitles (GsRunJob *job, GPtrArray *pads, GError **error);

/* ---- run/metadata.c ---- */

/* Keeps from @pad whatever might hold a picture, and collects the chapters. */
void gs_run_filter_metadata (GsRunJob *job, GstPad *pad);

/* ---- run/output.c ---- */

/* Adds the elements that write to the open file @fd. */
gboolean gs_run_add_output (GsRunJob *job, int fd, GError **error);

/* The same for the results. @file must outlive the pipeline's playing. */
gboolean gs_run_add_results (GsRunJob *job, GsRunFile *file, GError **error);

gboolean gs_run_write_sample (GsRunFile *file, GstSample *sample, GError **error);

/* Completes the file, once the pipeline has stopped. */
gboolean gs_run_finish_output (GsRunJob *job, int fd, GError **error);

/* ---- run/numbered.c ---- */

/* Whether @output, whose @kind may be NULL, stands for a picture for each frame. */
gboolean gs_run_is_numbered (const char *output, const GsRunKind *kind);

/* In the place of gs_run_add_output(), for such an output. */
gboolean gs_run_add_numbered (GsRunJob *job, GError **error);

/* ---- run/play.c ---- */

/* Runs the pipeline to its end, showing the progress, and stops it. */
gboolean gs_run_play (GsRunJob *job, GError **error);

/* Prints @message if it is a warning or a note. */
void gs_run_print_note (GsRunReport *report, GstMessage *message);

/* What an error message says, with its cause and without any password. */
GError *gs_run_read_error (GstMessage *message);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GsRunJob, gs_run_job_free)
