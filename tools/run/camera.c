/* A V4L2 camera. Left to itself it takes its largest size, often at five frames a second. */
#include "run/job.h"

#define WIDTH 1920
#define HEIGHT 1080
#define RATE 30
#define SMOOTH_RATE 24

typedef struct {
  double rate; /* up to what is smooth */
  gint64 area; /* negative if it is over the wanted */
  gboolean is_raw;
} Merit;

static Merit
fixate (GstStructure *mode)
{
  int width = 0, height = 0, frames = 0, seconds = 1;

  gst_structure_fixate_field_nearest_int (mode, "width", WIDTH);
  gst_structure_fixate_field_nearest_int (mode, "height", HEIGHT);
  gst_structure_fixate_field_nearest_fraction (mode, "framerate", RATE, 1);
  gst_structure_get_int (mode, "width", &width);
  gst_structure_get_int (mode, "height", &height);
  gst_structure_get_fraction (mode, "framerate", &frames, &seconds);

  const gint64 area = (gint64) width * height;
  return (Merit){ MIN ((double) frames / seconds, SMOOTH_RATE),
    area <= (gint64) WIDTH * HEIGHT ? area : -area, gst_structure_has_name (mode, "video/x-raw") };
}

static gboolean
is_better (const Merit *a, const Merit *b)
{
  return a->rate != b->rate ? a->rate > b->rate
      : a->area != b->area  ? a->area > b->area
                            : a->is_raw > b->is_raw;
}

/* Returns NULL if @camera does not open, which it has then posted, or has no such mode. */
static GstCaps *
choose_mode (GstElement *camera)
{
  g_autoptr (GstCaps) known = gst_caps_from_string ("video/x-raw; image/jpeg; video/x-h264");
  g_autoptr (GstCaps) modes = gst_element_set_state (camera, GST_STATE_READY)
      ? gst_pad_query_caps (camera->srcpads->data, known)
      : gst_caps_new_empty ();
  GstCaps *chosen = NULL;
  Merit best = { 0 };

  for (guint i = 0; i < gst_caps_get_size (modes); i++) {
    g_autoptr (GstCaps) mode = gst_caps_copy_nth (modes, i);
    const Merit merit = fixate (gst_caps_get_structure (mode, 0));

    if (!chosen || is_better (&merit, &best)) {
      gst_caps_replace (&chosen, mode);
      best = merit;
    }
  }
  return chosen;
}

GstElement *
gs_run_add_camera (GstElement *pipeline, const char *uri, GError **error)
{
  GstElement *camera = gst_element_make_from_uri (GST_URI_SRC, uri, NULL, error);
  GstElement *decoder;

  if (!camera)
    return NULL;
  gst_bin_add (GST_BIN (pipeline), camera);
  if (!(decoder = gs_run_make ("decodebin", error)))
    return NULL;
  gst_bin_add (GST_BIN (pipeline), decoder);
  g_autoptr (GstCaps) mode = choose_mode (camera);
  gst_element_link_filtered (camera, decoder, mode);
  return decoder;
}
