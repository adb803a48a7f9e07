#include "elements/segment/reporter.h"

#include <math.h>

typedef struct {
  GstStructure *fields; /* NULL ends the thread */
  GStrv names;
  guint first_class;
  GsExtent frame, mask;
  GsGridMap to_mask;
  GstBuffer *tallies;
} Report;

struct GsReporter {
  GstBaseTransform *element;
  GQueue held;
  GAsyncQueue *due;
  GThread *thread;
};

static void
report_free (Report *report)
{
  gst_clear_structure (&report->fields);
  g_strfreev (report->names);
  gst_clear_buffer (&report->tallies);
  g_free (report);
}

/* The frame's boundary between pixels that is nearest to the start of mask pixel @index. */
static int
frame_edge (GsAxis axis, int index, int size)
{
  long edge = lround ((index - 0.5 - axis.offset) / axis.scale + 0.5);
  return index <= axis.first ? 0 : index > axis.last ? size : CLAMP (edge, 0, size);
}

static GstStructure *
describe_class (const Report *report, guint id, const GsClassTally *tally)
{
  const GsGridMap *map = &report->to_mask;
  const int left = frame_edge (map->x, report->mask.width - tally->from_left, report->frame.width);
  const int top = frame_edge (map->y, report->mask.height - tally->from_top, report->frame.height);
  const double counted = (map->x.last - map->x.first + 1.0) * (map->y.last - map->y.first + 1.0);
  const guint area = llround (tally->area / counted * gs_extent_area (report->frame));

  return gst_structure_new ("class", "id", G_TYPE_UINT, id, "name", G_TYPE_STRING,
      report->names[id], "area", G_TYPE_UINT, area, "x", G_TYPE_INT, left, "y", G_TYPE_INT, top,
      "width", G_TYPE_INT, frame_edge (map->x, tally->right, report->frame.width) - left, "height",
      G_TYPE_INT, frame_edge (map->y, tally->bottom, report->frame.height) - top, NULL);
}

static void
post (GsReporter *self, Report *report)
{
  GValue classes = G_VALUE_INIT;
  GstMapInfo map;

  /* A map that fails has posted the error. */
  if (!gst_buffer_map (report->tallies, &map, GST_MAP_READ))
    return;
  g_value_init (&classes, GST_TYPE_ARRAY);
  for (guint id = 0; report->names[id]; id++) {
    const GsClassTally *tally = (const GsClassTally *) map.data + report->first_class + id;
    GValue item = G_VALUE_INIT;
    if (!tally->area)
      continue;
    g_value_init (&item, GST_TYPE_STRUCTURE);
    g_value_take_boxed (&item, describe_class (report, id, tally));
    gst_value_array_append_and_take_value (&classes, &item);
  }
  gst_buffer_unmap (report->tallies, &map);

  gst_structure_take_value (report->fields, "classes", &classes);
  gst_element_post_message (GST_ELEMENT (self->element),
      gst_message_new_element (GST_OBJECT (self->element), g_steal_pointer (&report->fields)));
}

static gpointer
post_all (gpointer data)
{
  GsReporter *self = data;

  for (gboolean more = TRUE; more;) {
    Report *report = g_async_queue_pop (self->due);
    more = report->fields != NULL;
    if (more)
      post (self, report);
    report_free (report);
  }
  return NULL;
}

GsReporter *
gs_reporter_new (GstBaseTransform *element, GError **error)
{
  GsReporter *self = g_new0 (GsReporter, 1);

  self->element = element;
  self->due = g_async_queue_new ();
  self->thread = g_thread_try_new ("gpuseg-reporter", post_all, self, error);
  if (!self->thread)
    g_clear_pointer (&self, gs_reporter_free);
  return self;
}

void
gs_reporter_free (GsReporter *self)
{
  gs_reporter_release (self, FALSE);
  if (self->thread) {
    g_async_queue_push (self->due, g_new0 (Report, 1));
    g_thread_join (self->thread);
  }
  g_async_queue_unref (self->due);
  g_free (self);
}

void
gs_reporter_add (
    GsReporter *self, GstBuffer *frame, GsExtent frame_size, const GsMask *mask, GstBuffer *tallies)
{
  const GstSegment *segment = &self->element->segment;
  const GstClockTime time = GST_BUFFER_PTS (frame);
  const gboolean timed = segment->format == GST_FORMAT_TIME;
  const Report report = {
    .fields = gst_structure_new ("gpusegment", "name", G_TYPE_STRING, mask->name, "timestamp",
        G_TYPE_UINT64, time, "duration", G_TYPE_UINT64, GST_BUFFER_DURATION (frame), "stream-time",
        G_TYPE_UINT64,
        timed ? gst_segment_to_stream_time (segment, GST_FORMAT_TIME, time) : GST_CLOCK_TIME_NONE,
        "running-time", G_TYPE_UINT64,
        timed ? gst_segment_to_running_time (segment, GST_FORMAT_TIME, time) : GST_CLOCK_TIME_NONE,
        NULL),
    .names = g_strdupv (mask->label_names + mask->first_class),
    .first_class = mask->first_class,
    .frame = frame_size,
    .mask = mask->matte->config.size,
    .to_mask = mask->matte->from_frame,
    .tallies = tallies,
  };
  g_queue_push_tail (&self->held, g_memdup2 (&report, sizeof report));
}

void
gs_reporter_release (GsReporter *self, gboolean post)
{
  for (Report *report; (report = g_queue_pop_head (&self->held));) {
    if (post)
      g_async_queue_push (self->due, report);
    else
      report_free (report);
  }
}
