/* gpusegresults: each frame's objects as a line of JSON. It never looks at the picture. */
#include "elements/gpusegresults.h"

#include "core/alarm.h"
#include "core/memory/memory.h"
#include "core/meta/objects-meta.h"
#include "segment/results/line.h"

#include <math.h>

G_DECLARE_FINAL_TYPE (GstGpusegResults, gst_gpuseg_results, GST, GPUSEG_RESULTS, GstElement)

struct _GstGpusegResults {
  GstElement parent;
  GstPad *src;

  /* Under the object lock. */
  GsMaskForm masks;
  char *source;

  /* The streaming thread's. */
  GstSegment segment;
  GsExtent size;
  guint64 n_lines;
};

G_DEFINE_TYPE (GstGpusegResults, gst_gpuseg_results, GST_TYPE_ELEMENT)
GST_ELEMENT_REGISTER_DEFINE (
    gpusegresults, "gpusegresults", GST_RANK_NONE, gst_gpuseg_results_get_type ())

enum { PROP_MASKS = 1, PROP_SOURCE };

static GstStaticPadTemplate sink_template = GST_STATIC_PAD_TEMPLATE (
    "sink", GST_PAD_SINK, GST_PAD_ALWAYS, GST_STATIC_CAPS ("video/x-raw; video/x-raw(ANY)"));
static GstStaticPadTemplate src_template = GST_STATIC_PAD_TEMPLATE (
    "src", GST_PAD_SRC, GST_PAD_ALWAYS, GST_STATIC_CAPS ("application/x-ndjson"));

/* ---- Frames ---- */

/* Stream time is what a player shows. A file's own timestamps may start anywhere. */
static double
seconds_of (const GstGpusegResults *self, GstBuffer *frame)
{
  guint64 time = GST_BUFFER_PTS (frame);

  if (!GST_CLOCK_TIME_IS_VALID (time))
    return NAN;
  const int sign = self->segment.format == GST_FORMAT_TIME
      ? gst_segment_to_stream_time_full (&self->segment, GST_FORMAT_TIME, time, &time)
      : 1;
  return sign ? sign * ((double) time / GST_SECOND) : NAN;
}

static const GsResults *
read_meta (const GstGpusegResults *self, GstCustomMeta *meta, GError **error)
{
  GstGpusegObjects *objects = gst_gpuseg_objects_meta_peek (meta, error);

  if (!objects)
    return NULL;
  const GsExtent size = gst_gpuseg_objects_get_size (objects);
  if (size.width == self->size.width && size.height == self->size.height)
    return gst_gpuseg_objects_read (objects, error);
  g_set_error (error, GS_ERROR, GS_ERROR_INVALID,
      "the objects are for a frame of %dx%d, and an element has made it %dx%d without moving them; "
      "gpuresize and gpuwarp do move them",
      size.width, size.height, self->size.width, self->size.height);
  return NULL;
}

static GstBuffer *
describe (GstGpusegResults *self, GstBuffer *frame, GError **error)
{
  g_autoptr (GPtrArray) all = g_ptr_array_new ();

  GST_OBJECT_LOCK (self);
  g_autofree char *source = g_strdup (self->source);
  const GsLineHead head = { self->n_lines, seconds_of (self, frame), source, self->size,
    self->masks };
  GST_OBJECT_UNLOCK (self);

  for (GstCustomMeta *meta; (meta = gst_gpuseg_objects_meta_nth (frame, all->len));) {
    const GsResults *results = read_meta (self, meta, error);
    if (!results)
      return NULL;
    g_ptr_array_add (all, (gpointer) results);
  }
  if (!all->len) {
    g_set_error (error, GS_ERROR, GS_ERROR_INVALID,
        "frame %" G_GUINT64_FORMAT " has no " GST_GPUSEG_OBJECTS_META_NAME
        ": gpusegresults needs a gpusegment before it, and no element between them that drops "
        "metas",
        head.frame);
    return NULL;
  }

  GString *text = g_string_new (NULL);
  gs_line_append (text, &head, (const GsResults *const *) all->pdata, all->len);
  const gsize size = text->len;
  return gst_buffer_new_wrapped (g_string_free (text, FALSE), size);
}

static GstFlowReturn
chain (GstPad *pad, GstObject *parent, GstBuffer *buffer)
{
  GstGpusegResults *self = GST_GPUSEG_RESULTS (parent);
  g_autoptr (GstBuffer) frame = buffer;
  g_autoptr (GError) error = NULL;

  if (GST_BUFFER_FLAG_IS_SET (frame, GST_BUFFER_FLAG_GAP) && gst_buffer_get_size (frame) == 0)
    return GST_FLOW_OK;

  GstBuffer *line = describe (self, frame, &error);
  if (!line) {
    g_autoptr (GError) posted = gst_gpuseg_error_translate (error);
    gst_element_post_message (GST_ELEMENT (self), gst_message_new_error (parent, posted, NULL));
    return GST_FLOW_ERROR;
  }
  GST_BUFFER_PTS (line) = GST_BUFFER_PTS (frame);
  GST_BUFFER_DURATION (line) = GST_BUFFER_DURATION (frame);
  GST_BUFFER_FLAG_SET (line, GST_BUFFER_FLAGS (frame) & GST_BUFFER_FLAG_DISCONT);
  self->n_lines++;
  /* A sink may hold the line for long, and the frame's pool may be small. */
  gst_clear_buffer (&frame);
  return gst_pad_push (self->src, line);
}

/* ---- Events and queries ---- */

static gboolean
set_caps (GstGpusegResults *self, const GstCaps *caps)
{
  const GstStructure *fields = gst_caps_get_structure (caps, 0);
  g_autoptr (GstCaps) lines = gst_pad_get_pad_template_caps (self->src);

  return gst_structure_get_int (fields, "width", &self->size.width) &&
      gst_structure_get_int (fields, "height", &self->size.height) &&
      gst_pad_set_caps (self->src, lines);
}

static gboolean
sink_event (GstPad *pad, GstObject *parent, GstEvent *event)
{
  GstGpusegResults *self = GST_GPUSEG_RESULTS (parent);

  if (GST_EVENT_TYPE (event) == GST_EVENT_CAPS) {
    g_autoptr (GstEvent) taken = event;
    GstCaps *caps;
    gst_event_parse_caps (taken, &caps);
    return set_caps (self, caps);
  }
  if (GST_EVENT_TYPE (event) == GST_EVENT_SEGMENT)
    gst_event_copy_segment (event, &self->segment);
  return gst_pad_event_default (pad, parent, event);
}

/* A line that is late for its sink is no reason for upstream to drop frames. */
static gboolean
src_event (GstPad *pad, GstObject *parent, GstEvent *event)
{
  if (GST_EVENT_TYPE (event) != GST_EVENT_QOS)
    return gst_pad_event_default (pad, parent, event);
  gst_event_unref (event);
  return TRUE;
}

static gboolean
sink_query (GstPad *pad, GstObject *parent, GstQuery *query)
{
  if (GST_QUERY_TYPE (query) != GST_QUERY_ALLOCATION)
    return gst_pad_query_default (pad, parent, query);

  /* Any layout will do, and nothing need be downloaded. */
  gst_query_add_allocation_meta (query, GST_VIDEO_META_API_TYPE, NULL);
  gst_query_add_allocation_meta (query, gst_gpuseg_device_marker_get_type (), NULL);
  return TRUE;
}

/* ---- States and properties ---- */

static GstStateChangeReturn
change_state (GstElement *element, GstStateChange transition)
{
  GstGpusegResults *self = GST_GPUSEG_RESULTS (element);

  if (transition == GST_STATE_CHANGE_READY_TO_PAUSED) {
    gst_segment_init (&self->segment, GST_FORMAT_UNDEFINED);
    self->n_lines = 0;
  }
  return GST_ELEMENT_CLASS (gst_gpuseg_results_parent_class)->change_state (element, transition);
}

static void
set_property (GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
  GstGpusegResults *self = GST_GPUSEG_RESULTS (object);

  GST_OBJECT_LOCK (self);
  if (id == PROP_MASKS) {
    self->masks = g_value_get_enum (value);
  } else {
    g_free (self->source);
    self->source = g_value_dup_string (value);
  }
  GST_OBJECT_UNLOCK (self);
}

static void
get_property (GObject *object, guint id, GValue *value, GParamSpec *spec)
{
  GstGpusegResults *self = GST_GPUSEG_RESULTS (object);

  GST_OBJECT_LOCK (self);
  if (id == PROP_MASKS)
    g_value_set_enum (value, self->masks);
  else
    g_value_set_string (value, self->source);
  GST_OBJECT_UNLOCK (self);
}

static void
finalize (GObject *object)
{
  g_free (GST_GPUSEG_RESULTS (object)->source);
  G_OBJECT_CLASS (gst_gpuseg_results_parent_class)->finalize (object);
}

static void
gst_gpuseg_results_class_init (GstGpusegResultsClass *klass)
{
  static const GEnumValue forms[] = {
    { GS_MASKS_RLE, "COCO's compressed run lengths", "rle" },
    { GS_MASKS_POLYGONS, "COCO's polygons", "polygons" },
    { GS_MASKS_NONE, "Leave the masks out", "none" },
    { 0 },
  };
  const GParamFlags flags = G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS | GST_PARAM_MUTABLE_PLAYING;
  GObjectClass *object_class = G_OBJECT_CLASS (klass);
  GstElementClass *element_class = GST_ELEMENT_CLASS (klass);

  object_class->set_property = set_property;
  object_class->get_property = get_property;
  object_class->finalize = finalize;
  g_object_class_install_property (object_class, PROP_MASKS,
      g_param_spec_enum ("masks", "Masks", "How each object's mask is written",
          g_enum_register_static ("GstGpusegResultsMasks", forms), GS_MASKS_RLE, flags));
  g_object_class_install_property (object_class, PROP_SOURCE,
      g_param_spec_string ("source", "Source",
          "A name to put in each line, such as the camera's (unset: none)", NULL, flags));

  element_class->change_state = change_state;
  gst_element_class_add_static_pad_template (element_class, &sink_template);
  gst_element_class_add_static_pad_template (element_class, &src_template);
  gst_element_class_set_static_metadata (element_class, "Segmentation results",
      "Converter/Metadata/Video", "Writes the objects that gpusegment has found as lines of JSON",
      "The gst-gpuseg authors");
}

static void
gst_gpuseg_results_init (GstGpusegResults *self)
{
  GstPad *sink = gst_pad_new_from_static_template (&sink_template, "sink");

  gst_pad_set_chain_function (sink, chain);
  gst_pad_set_event_function (sink, sink_event);
  gst_pad_set_query_function (sink, sink_query);
  GST_PAD_SET_ACCEPT_INTERSECT (sink);
  gst_element_add_pad (GST_ELEMENT (self), sink);

  self->src = gst_pad_new_from_static_template (&src_template, "src");
  gst_pad_set_event_function (self->src, src_event);
  gst_pad_use_fixed_caps (self->src);
  gst_element_add_pad (GST_ELEMENT (self), self->src);
}
