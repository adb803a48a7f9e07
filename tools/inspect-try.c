/* gpuseg inspect --try. Each tile comes from the element, set with the very words of its title. */
#include "core/gpuseg.h"
#include "image/picture/picture.h"
#include "inspect.h"
#include "segment/decode/decoder.h"
#include "segment/model/normalisation.h"
#include "sheet.h"

#define MAX_PHOTO_SIDE 1280.0
#define SHEET_FORMAT (G_BYTE_ORDER == G_LITTLE_ENDIAN ? "BGRx" : "xRGB")

typedef struct {
  const GsModel *model;
  const GsModelOverrides *overrides;
  const GsDecoder *decoder;
  GdkPixbuf *photo;
  GsSheet *sheet;
} Trials;

/* Opaque, and small enough to try a dozen times. */
static GdkPixbuf *
load_photo (const char *path, GError **error)
{
  g_autoptr (GdkPixbuf) photo = gs_picture_load (path, error);

  if (!photo)
    return NULL;

  const int width = gdk_pixbuf_get_width (photo), height = gdk_pixbuf_get_height (photo);
  const double scale = MIN (MAX_PHOTO_SIDE / MAX (width, height), 1);
  GdkPixbuf *small = gdk_pixbuf_new (GDK_COLORSPACE_RGB, FALSE, 8, MAX ((int) (width * scale), 1),
      MAX ((int) (height * scale), 1));
  gdk_pixbuf_fill (small, 0);
  gdk_pixbuf_composite (photo, small, 0, 0, gdk_pixbuf_get_width (small),
      gdk_pixbuf_get_height (small), 0, 0, scale, scale, GDK_INTERP_BILINEAR, 255);
  return small;
}

static void
set_channel_values (GstElement *segment, const char *name, const double *values, guint n)
{
  g_auto (GValue) array = G_VALUE_INIT;
  g_auto (GValue) number = G_VALUE_INIT;

  g_value_init (&array, GST_TYPE_ARRAY);
  g_value_init (&number, G_TYPE_DOUBLE);
  for (guint c = 0; c < n; c++) {
    g_value_set_double (&number, values[c]);
    gst_value_array_append_value (&array, &number);
  }
  g_object_set_property (G_OBJECT (segment), name, &array);
}

/* The user's own normalisation serves only the tile that has none in its title. */
static void
configure (const Trials *self, GstElement *segment, gboolean has_title)
{
  const GsModelOverrides *s = self->overrides;

  g_object_set (segment, "model-file", gs_model_get_path (self->model), "activation", s->activation,
      "output-name", s->output_name, "inputs", s->inputs, "states", s->states, "model-width",
      MAX (s->model_width, 0), "model-height", MAX (s->model_height, 0), "labels-file",
      s->labels_file, NULL);
  gst_util_set_object_arg (G_OBJECT (segment), "decoder", self->decoder->name);
  if (has_title)
    return;
  g_object_set (segment, "channel-order", s->channel_order, NULL);
  set_channel_values (segment, "mean", s->mean, s->n_mean);
  set_channel_values (segment, "std", s->std, s->n_std);
}

static gboolean
run (GstElement *pipeline, GError **error)
{
  g_autoptr (GstBus) bus = gst_element_get_bus (pipeline);
  g_autoptr (GstMessage) message =
      gst_bus_timed_pop_filtered (bus, GST_CLOCK_TIME_NONE, GST_MESSAGE_EOS | GST_MESSAGE_ERROR);

  if (GST_MESSAGE_TYPE (message) == GST_MESSAGE_ERROR)
    gst_message_parse_error (message, error, NULL);
  return GST_MESSAGE_TYPE (message) == GST_MESSAGE_EOS;
}

/* GdkPixbuf pads its rows as GStreamer does, all but the last. */
static GstBuffer *
wrap_photo (GdkPixbuf *photo)
{
  GstBuffer *buffer = gst_buffer_new_allocate (
      NULL, (gsize) gdk_pixbuf_get_rowstride (photo) * gdk_pixbuf_get_height (photo), NULL);

  gst_buffer_fill (buffer, 0, gdk_pixbuf_read_pixels (photo), gdk_pixbuf_get_byte_length (photo));
  return buffer;
}

static gboolean
add_tile (const Trials *self, const char *heading, const char *properties, GError **error)
{
  const int width = gdk_pixbuf_get_width (self->photo),
            height = gdk_pixbuf_get_height (self->photo);
  g_autofree char *description = g_strdup_printf (
      "appsrc name=in format=time caps=video/x-raw,format=RGB,width=%d,height=%d,framerate=0/1 ! "
      "gpusegment name=segment backend=cpu render=overlay opacity=0.6 refine=false %s ! gpuresize "
      "backend=cpu ! "
      "video/x-raw,format=%s ! fakesink name=out sync=false",
      width, height, properties, SHEET_FORMAT);
  g_autoptr (GstElement) pipeline =
      gst_parse_launch_full (description, NULL, GST_PARSE_FLAG_FATAL_ERRORS, error);

  if (!pipeline)
    return FALSE;

  g_autoptr (GstElement) in = gst_bin_get_by_name (GST_BIN (pipeline), "in");
  g_autoptr (GstElement) segment = gst_bin_get_by_name (GST_BIN (pipeline), "segment");
  g_autoptr (GstElement) out = gst_bin_get_by_name (GST_BIN (pipeline), "out");
  g_autoptr (GstBuffer) photo = wrap_photo (self->photo);
  g_autoptr (GstSample) result = NULL;
  g_autofree guint8 *pixels = g_malloc0 ((gsize) 4 * width * height);
  GstFlowReturn flow;

  configure (self, segment, *properties != 0);
  gst_element_set_state (pipeline, GST_STATE_PLAYING);
  g_signal_emit_by_name (in, "push-buffer", photo, &flow);
  g_signal_emit_by_name (in, "end-of-stream", &flow);

  const gboolean ran = run (pipeline, error);
  g_object_get (out, "last-sample", &result, NULL);
  if (result)
    gst_buffer_extract (gst_sample_get_buffer (result), 0, pixels, (gsize) 4 * width * height);
  gst_element_set_state (pipeline, GST_STATE_NULL);
  gs_sheet_add (self->sheet, heading, properties, pixels);
  return ran;
}

gboolean
gs_inspect_try (
    const GsModel *model, const GsNetwork *network, const GsTryOptions *trial, GError **error)
{
  g_autofree char *lower = g_ascii_strdown (trial->sheet, -1);

  if (!g_str_has_suffix (lower, ".png") || gs_is_same_file (trial->sheet, trial->photo))
    return gs_fail (error, GS_ERROR_INVALID, "the sheet, %s, must end in .png and not be the photo",
        trial->sheet);

  g_autoptr (GdkPixbuf) photo = load_photo (trial->photo, error);
  if (!photo || !gst_init_check (NULL, NULL, error))
    return FALSE;
  gst_gpuseg_register (NULL);

  guint n_conventions, n_orders = network->picture.channels == 1 ? 1 : 2;
  const GsConvention *conventions = gs_conventions (&n_conventions);
  g_autoptr (GsSheet) sheet = gs_sheet_new (n_conventions * n_orders + trial->has_normalisation,
      gdk_pixbuf_get_width (photo), gdk_pixbuf_get_height (photo));
  const Trials self = { model, trial->overrides, network->decoder, photo, sheet };

  /* The numbers let a tile's properties be pasted from the terminal. */
  printf ("\n");
  for (guint i = 0; i < n_conventions * n_orders; i++) {
    const GsConvention *convention = &conventions[i / n_orders];
    const gboolean bgr = i % n_orders;
    g_autofree char *usual = gs_convention_print (convention, bgr);
    g_autofree char *properties =
        g_strconcat (usual, network->picture.bgr && !bgr ? " channel-order=rgb" : "", NULL);
    g_autofree char *heading =
        g_strdup_printf ("%u. %s%s", i + 1, convention->name, bgr ? ", BGR" : "");

    if (!add_tile (&self, heading, properties, error))
      return FALSE;
    printf ("%-23s%s\n", heading, properties);
  }
  if ((trial->has_normalisation && !add_tile (&self, "As it is set now", "", error)) ||
      !gs_sheet_save (sheet, trial->sheet, error))
    return FALSE;
  gs_print (stdout, "wrote %s\n", trial->sheet);
  return TRUE;
}
