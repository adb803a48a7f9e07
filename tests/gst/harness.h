/* Drives pipelines from C tests. The elements are linked in, so gs_device_counters() sees them.
 * Every wait has a time limit, and anything unexpected fails the test. */
#pragma once

#include "support/support.h"

#include <gst/app/app.h>
#include <gst/video/video.h>

typedef struct {
  GstElement *pipeline;
  GPtrArray *errors;   /* GstMessage, in order; complete once the pipeline has stopped */
  GPtrArray *warnings; /* likewise */
  GMutex lock;
  gboolean eos;
  int latency_changed; /* atomic; an element has asked for the latency to be worked out again */
  guint pushed;
} GsRig;

/* gs_test_init(), gst_init(), and registering the elements. */
void gs_rig_init (int *argc, char ***argv);

/* Parses a whole pipeline and leaves it at NULL. Our elements whose backend is auto get @device's
 * back end, unless @device is NULL. */
GsRig *gs_rig_parse (GsDevice *device, const char *format, ...) G_GNUC_PRINTF (2, 3);

/* Parses "appsrc name=in ! ... ! appsink name=out" around the description, and starts it. */
GsRig *gs_rig_new (GsDevice *device, const char *format, ...) G_GNUC_PRINTF (2, 3);

/* Goes to PLAYING, without waiting. A failure shows in later calls. */
void gs_rig_start (GsRig *rig);

/* Stops the pipeline. */
void gs_rig_free (GsRig *rig);

/* Borrowed. */
GstElement *gs_rig_element (GsRig *rig, const char *name);

/* Sets a property from text, as gst-launch-1.0 does. */
void gs_rig_set (GsRig *rig, const char *name, const char *property, const char *value);

/* A counter from the element's stats. */
guint64 gs_rig_stat (GsRig *rig, const char *name, const char *field);

/* Fails the test if an error has been posted, or a wait that began at the monotonic time @start has
 * gone on too long. */
void gs_rig_check (GsRig *rig, gint64 start);

/* Pushes @frame, which it takes, into "in". A buffer with no timestamp gets the next at 30 fps. */
void gs_rig_push (GsRig *rig, GstSample *frame);

/* The next frame from the appsink @name, or NULL at the end of the stream. */
GstSample *gs_rig_pull (GsRig *rig, const char *name);

/* Pushes @frame, which it takes, and returns what "out" gives for it. */
GstSample *gs_rig_process (GsRig *rig, GstSample *frame);

/* Ends "in", if there is one, and waits for the end of the stream. */
void gs_rig_finish (GsRig *rig);

/* Waits for an error and stops the pipeline. The first error must come from one of our elements,
 * contain @text, and be the only one from ours. */
void gs_rig_expect_error (GsRig *rig, const char *text);

gboolean gs_rig_has_error (GsRig *rig);
gboolean gs_rig_has_warning (GsRig *rig, const char *text);

/* Waits for a warning that contains @text. */
void gs_rig_expect_warning (GsRig *rig, const char *text);

/* ---- Frames ---- */

/* Gives component @component (Y, U, V, A or R, G, B, A) of the sample that starts at pixel (x, y).
 */
typedef int (*GsPaintFunc) (int component, int x, int y, gconstpointer data);

/* A frame of @fields, such as "format=NV12,width=16,height=4", at 30 fps unless they say. */
GstSample *gs_sample_paint (const char *fields, GsPaintFunc paint, gconstpointer data);

/* Paints the four ints at @data. */
int gs_paint_flat (int component, int x, int y, gconstpointer data);

/* Maps a frame for gs_frame_at(); end with gst_video_frame_unmap(). */
void gs_sample_map (GstSample *sample, GstVideoFrame *frame);

/* The sample of @component that covers pixel (x, y). */
int gs_frame_at (const GstVideoFrame *frame, int component, int x, int y);

/* The same, mapping for one look. */
int gs_sample_at (GstSample *sample, int component, int x, int y);

/* The largest difference between samples of two frames, which must agree in format and size. */
int gs_sample_difference (GstSample *a, GstSample *b);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GsRig, gs_rig_free)
