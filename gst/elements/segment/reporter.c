#include "elements/segment/reporter.h"

#include <math.h>

/* A report holds memory of the device's, and reading or handling it may take longer than a frame.
 * This is more than the frames in flight, so the limit never makes one wait for the device. */
#define MAX_FRAMES_DUE 16

typedef struct {
  GstStructure *fields;      /* NULL ends the thread */
  GstGpusegObjects *objects; /* else the rest is set */
  GStrv names;
  guint first_class;
  GsExtent frame, mask;
  GsGridMap to_mask;
  GstBuffer *tallies;
  gboolean ends_frame;
} Report;

struct GsReporter {
  GstBaseTransform *element;
  GQueue held;
  GAsyncQueue *due;
  GAsyncQueue *places; /* an item for each further frame whose reports may be due */
  GThread *thread;
};

static void
report_free (Report *report)
{
  gst_clear_structure (&report->fields);
  g_clear_pointer (&report->objects, gst_gpuseg_objects_unref);
  g_strfreev (report->names);
  gst_clear_buffer (&report->tallies);
  g_free (report);
}

/* Takes @item. */
static void
append (GValue *array, GstStructure *item)
{
  GValue value = G_VALUE_INIT;

  g_value_init (&value, GST_TYPE_STRUCTURE);
  g_value_take_boxed (&value, item);
  gst_value_array_append_and_take_value (array, &value);
}

static GstStructure *
describe (const char *kind, guint id, const char *name, guint area, GsRect box)
{
  return gst_structure_new (kind, "id", G_TYPE_UINT, id, "name", G_TYPE_STRING, name, "area",
      G_TYPE_UINT, area, "x", G_TYPE_INT, box.x, "y", G_TYPE_INT, box.y, "width", G_TYPE_INT,
      box.width, "height", G_TYPE_INT, box.height, NULL);
}

/* ---- Dense masks ---- */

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

  return describe ("class", id, report->names[id], area,
      (GsRect){ left, top, frame_edge (map->x, tally->right, report->frame.width) - left,
          frame_edge (map->y, tally->bottom, report->frame.height) - top });
}

/* A map that fails has posted the error. */
static gboolean
list_tallies (Report *report)
{
  GValue classes = G_VALUE_INIT;
  GstMapInfo map;

  if (!gst_buffer_map (report->tallies, &map, GST_MAP_READ))
    return FALSE;
  g_value_init (&classes, GST_TYPE_ARRAY);
  for (guint id = 0; report->names[id]; id++) {
    const GsClassTally *tally = (const GsClassTally *) map.data + report->first_class + id;
    if (tally->area)
      append (&classes, describe_class (report, id, tally));
  }
  gst_buffer_unmap (report->tallies, &map);
  gst_structure_take_value (report->fields, "classes", &classes);
  return TRUE;
}

/* ---- Objects ---- */

/* Appends the next class after @done that has objects, and returns it; or -1. */
static int
unite_next_class (const GsResults *results, int done, GValue *classes)
{
  g_autoptr (GPtrArray) masks = g_ptr_array_new ();
  int id = G_MAXINT;

  for (guint i = 0; i < results->count; i++) {
    const GsResult *object = &results->objects[i];

    if (object->class_id > done && object->class_id < id) {
      id = object->class_id;
      g_ptr_array_set_size (masks, 0);
    }
    if (object->class_id == id)
      g_ptr_array_add (masks, (gpointer) &object->mask);
  }
  if (!masks->len)
    return -1;

  GsSilhouette all = gs_silhouette_unite ((const GsSilhouette *const *) masks->pdata, masks->len);
  append (classes, describe ("class", id, results->legend->class_names[id], all.area, all.rect));
  gs_silhouette_clear (&all);
  return id;
}

static gboolean
list_objects (Report *report)
{
  const GsResults *results = gst_gpuseg_objects_read (report->objects, NULL);
  GValue classes = G_VALUE_INIT, objects = G_VALUE_INIT;

  if (!results)
    return FALSE;
  g_value_init (&classes, GST_TYPE_ARRAY);
  for (int id = -1; (id = unite_next_class (results, id, &classes)) >= 0;)
    continue;
  gst_structure_take_value (report->fields, "classes", &classes);

  g_value_init (&objects, GST_TYPE_ARRAY);
  for (guint i = 0; i < results->count; i++) {
    const GsResult *object = &results->objects[i];
    GstStructure *item = describe (
        "object", object->id, object->name, object->mask.area, gs_result_round_box (object));

    gst_structure_set (item, "class", G_TYPE_UINT, object->class_id, "score", G_TYPE_DOUBLE,
        (double) object->score, NULL);
    append (&objects, item);
  }
  gst_structure_take_value (report->fields, "objects", &objects);
  return TRUE;
}

/* ---- The thread ---- */

static gpointer
post_all (gpointer data)
{
  GsReporter *self = data;

  for (gboolean more = TRUE; more;) {
    Report *report = g_async_queue_pop (self->due);
    more = report->fields != NULL;
    if (more && (report->objects ? list_objects (report) : list_tallies (report)))
      gst_element_post_message (GST_ELEMENT (self->element),
          gst_message_new_element (GST_OBJECT (self->element), g_steal_pointer (&report->fields)));
    if (report->ends_frame)
      g_async_queue_push (self->places, self);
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
  self->places = g_async_queue_new ();
  for (int i = 0; i < MAX_FRAMES_DUE; i++)
    g_async_queue_push (self->places, self);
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
  g_async_queue_unref (self->places);
  g_free (self);
}

static Report *
hold_report (GsReporter *self, GstBuffer *frame, const char *name)
{
  const GstSegment *segment = &self->element->segment;
  const GstClockTime time = GST_BUFFER_PTS (frame);
  const gboolean timed = segment->format == GST_FORMAT_TIME;
  Report *report = g_new0 (Report, 1);

  report->fields = gst_structure_new ("gpusegment", "name", G_TYPE_STRING, name, "timestamp",
      G_TYPE_UINT64, time, "duration", G_TYPE_UINT64, GST_BUFFER_DURATION (frame), "stream-time",
      G_TYPE_UINT64,
      timed ? gst_segment_to_stream_time (segment, GST_FORMAT_TIME, time) : GST_CLOCK_TIME_NONE,
      "running-time", G_TYPE_UINT64,
      timed ? gst_segment_to_running_time (segment, GST_FORMAT_TIME, time) : GST_CLOCK_TIME_NONE,
      NULL);
  g_queue_push_tail (&self->held, report);
  return report;
}

void
gs_reporter_add_tallies (
    GsReporter *self, GstBuffer *frame, GsExtent frame_size, const GsMask *mask, GstBuffer *tallies)
{
  Report *report = hold_report (self, frame, mask->name);

  report->names = g_strdupv (mask->label_names + mask->first_class);
  report->first_class = mask->first_class;
  report->frame = frame_size;
  report->mask = mask->matte->config.size;
  report->to_mask = mask->matte->from_frame;
  report->tallies = tallies;
}

void
gs_reporter_add_objects (
    GsReporter *self, GstBuffer *frame, const char *name, GstGpusegObjects *objects)
{
  hold_report (self, frame, name)->objects = gst_gpuseg_objects_ref (objects);
}

void
gs_reporter_release (GsReporter *self, gboolean post)
{
  if (post && self->held.length)
    g_async_queue_pop (self->places);
  for (Report *report; (report = g_queue_pop_head (&self->held));) {
    report->ends_frame = !self->held.length;
    if (post)
      g_async_queue_push (self->due, report);
    else
      report_free (report);
  }
}
