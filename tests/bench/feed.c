#include "bench/feed.h"

void
gs_feed_touch (GstBuffer *buffer, GstMapFlags flags)
{
  GstMapInfo map;
  if (!gst_buffer_map (buffer, &map, flags))
    g_error ("a frame cannot be mapped");
  gst_buffer_unmap (buffer, &map);
}

GstBufferPool *
gs_feed_take_pool (GstHarness *harness, GstCaps *caps)
{
  g_autoptr (GstQuery) query = gst_query_new_allocation (caps, TRUE);
  GstBufferPool *pool = NULL;

  if (gst_pad_peer_query (harness->srcpad, query) && gst_query_get_n_allocation_pools (query))
    gst_query_parse_nth_allocation_pool (query, 0, &pool, NULL, NULL, NULL);
  if (!pool || !gst_buffer_pool_set_active (pool, TRUE))
    g_error ("the element offers no pinned pool");
  return pool;
}

guint64
gs_feed_stat (GstHarness *harness, const char *field)
{
  g_autoptr (GstStructure) stats = NULL;
  guint64 value = 0;

  g_object_get (harness->element, "stats", &stats, NULL);
  gst_structure_get_uint64 (stats, field, &value);
  return value;
}
