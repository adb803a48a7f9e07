/* Whose memory frames travel in: small pools upstream, and readers with needs downstream. */
#include "promises/card-source.h"
#include "promises/watch.h"

#include <gst/allocators/allocators.h>

#define FRAMES 9
#define HELD 30

static void
play_to_end (GsRig *rig, const GsWatch *watch, guint frames)
{
  gs_rig_start (rig);
  gs_rig_finish (rig);
  g_assert_cmpuint (watch->count, ==, frames);
}

/* ---- Upstream ---- */

static void
expect_no_added_latency (GsRig *rig)
{
  GstPad *pads[] = { gs_rig_pad (rig, "source", "src"), gs_rig_pad (rig, "segment", "src") };
  GstClockTime least[2], most[2];

  for (int i = 0; i < 2; i++) {
    g_autoptr (GstQuery) query = gst_query_new_latency ();
    gboolean is_live;
    g_assert_true (gst_pad_query (pads[i], query));
    gst_query_parse_latency (query, &is_live, &least[i], &most[i]);
    g_assert_true (is_live);
  }
  g_assert_cmpuint (least[1], ==, least[0]);
  g_assert_cmpuint (most[1], ==, most[0]);
}

/* As from a camera. With render=none the source's own buffers reach the sink. */
static void
test_small_live_pool (GsDevice *device, gconstpointer memory)
{
  for (guint size = 2; size <= 4; size++) {
    const gboolean draws = size != 3;
    g_autofree char *middle = draws
        ? g_strdup_printf (GS_CHAIN, gs_card_model ())
        : g_strdup_printf (GS_CARD_SEGMENTER " name=segment render=none", gs_card_model ());
    g_autoptr (GsRig) rig = gs_rig_parse (device,
        "cardsrc name=source is-live=true frames=%d memory=%s max-buffers=%u ! "
        "video/x-raw,format=NV12 ! %s ! fakesink name=sink sync=true",
        FRAMES, (const char *) memory, size, middle);

    play_to_end (rig, gs_watch_new (rig, "sink", draws ? &gs_chain_look : &gs_plain_look), FRAMES);
    expect_no_added_latency (rig);
  }
}

/* ---- Downstream ---- */

/* What a sink says in its allocation answer, and then insists on. */
typedef struct {
  const char *name;
  const char *layout;   /* the video meta's parameters */
  gsize align, padding; /* of the memory */
  gboolean files, pool; /* whether it wants descriptors, and whether it offers a pool */
  guint holds;
  int stride, chroma_row; /* of NV12 at 82x72, if not the default 84 and 72 */
} Needs;

static const Needs all_needs[] = {
  { "stride", "video-meta,stride-align0=(uint)255,stride-align1=(uint)255", .stride = 256 },
  { "padding", "video-meta,padding-right=(uint)14,padding-bottom=(uint)8", .stride = 96,
      .chroma_row = 80 },
  { "pages", .align = 4095, .padding = 64 },
  { "file-allocator", .files = TRUE },
  { "file-pool", .files = TRUE, .pool = TRUE },
  { "plain-pool", .pool = TRUE },
};

typedef struct {
  const Needs *needs;
  GstBufferPool *pool;
  GstAllocator *allocator;
} Reader;

static GstPadProbeReturn
state_needs (GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  const Reader *reader = data;
  const Needs *needs = reader->needs;
  GstQuery *query = info->data;
  GstVideoInfo video;
  GstCaps *caps;

  if (GST_QUERY_TYPE (query) != GST_QUERY_ALLOCATION)
    return GST_PAD_PROBE_OK;
  g_autoptr (GstStructure) layout =
      needs->layout ? gst_structure_new_from_string (needs->layout) : NULL;
  gst_query_parse_allocation (query, &caps, NULL);
  g_assert_true (gst_video_info_from_caps (&video, caps));
  gst_query_add_allocation_meta (query, GST_VIDEO_META_API_TYPE, layout);
  gst_query_add_allocation_param (query, reader->allocator,
      &(GstAllocationParams){ .align = needs->align, .padding = needs->padding });
  gst_query_add_allocation_pool (
      query, reader->pool, video.size, reader->pool ? 2 : needs->holds, reader->pool ? 2 : 0);
  return GST_PAD_PROBE_HANDLED;
}

static GstPadProbeReturn
insist (GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  const Reader *reader = data;
  const Needs *needs = reader->needs;
  GstBuffer *buffer = info->data;
  const GstVideoMeta *meta = gst_buffer_get_video_meta (buffer);
  GstMapInfo map;

  g_assert_cmpint (meta ? meta->stride[0] : 84, ==, MAX (needs->stride, 84));
  g_assert_cmpint (meta ? meta->offset[1] / meta->stride[0] : 72, ==, MAX (needs->chroma_row, 72));
  g_assert_cmpint (gst_is_dmabuf_memory (gst_buffer_peek_memory (buffer, 0)), ==, needs->files);
  /* A pool with nothing special about it is declined, so that the frame can carry its fence. */
  if (needs->pool)
    g_assert_cmpint (buffer->pool == reader->pool, ==, needs->files);
  g_assert_true (gst_buffer_map (buffer, &map, GST_MAP_READ));
  g_assert_cmpuint ((guintptr) map.data & needs->align, ==, 0);
  g_assert_cmpuint (map.maxsize - map.size, >=, needs->padding);
  gst_buffer_unmap (buffer, &map);
  return GST_PAD_PROBE_OK;
}

static void
reader_free (gpointer data)
{
  Reader *reader = data;

  gst_clear_object (&reader->pool);
  gst_clear_object (&reader->allocator);
  g_free (reader);
}

/* Makes the sink state @needs. The result lives as long as the sink. */
static Reader *
add_reader (GsRig *rig, const Needs *needs)
{
  Reader *reader = g_new (Reader, 1);

  *reader = (Reader){ needs, needs->pool ? gst_video_buffer_pool_new () : NULL,
    needs->files ? gs_dmabuf_allocator_new () : NULL };
  gst_pad_add_probe (gs_rig_pad (rig, "sink", "sink"), GST_PAD_PROBE_TYPE_QUERY_DOWNSTREAM,
      state_needs, reader, reader_free);
  return reader;
}

static void
add_insisting_reader (GsRig *rig, const Needs *needs)
{
  gst_pad_add_probe (gs_rig_pad (rig, "sink", "sink"), GST_PAD_PROBE_TYPE_BUFFER, insist,
      add_reader (rig, needs), NULL);
}

static GstPadProbeReturn
expect_mask (GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  g_assert_nonnull (gst_buffer_get_custom_meta (info->data, "GpusegMaskMeta"));
  return GST_PAD_PROBE_OK;
}

static void
test_reader (GsDevice *device, gconstpointer needs)
{
  g_autoptr (GsRig) rig = gs_rig_parse (device,
      "cardsrc frames=%d ! video/x-raw,format=NV12 ! " GS_CHAIN " ! fakesink name=sink", FRAMES,
      gs_card_model ());

  add_insisting_reader (rig, needs);
  gst_pad_add_probe (
      gs_rig_pad (rig, "sink", "sink"), GST_PAD_PROBE_TYPE_BUFFER, expect_mask, NULL, NULL);
  play_to_end (rig, gs_watch_new (rig, "sink", &gs_chain_look), FRAMES);
}

static GstPadProbeReturn
turn_every_third (GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  GsWatch *watch = data;

  watch->look.turned = gs_card_number (info->data) / 3 % 2;
  g_object_set (GST_PAD_PARENT (pad), "rotation", watch->look.turned ? 180.0 : 0.0, NULL);
  return GST_PAD_PROBE_OK;
}

/* In passthrough the source serves the sink. No frame may fall between the two. */
static void
test_reader_across_passthrough (GsDevice *device, gconstpointer data)
{
  g_autoptr (GsRig) rig = gs_rig_parse (device,
      "cardsrc frames=%d memory=dmabuf ! video/x-raw,format=NV12,width=82,height=72 ! "
      "gpuwarp name=warp off-edge-pixels=clamp ! fakesink name=sink",
      FRAMES);
  GsWatch *watch = gs_watch_new (rig, "sink", &gs_plain_look);
  static const Needs files = { .files = TRUE };

  add_insisting_reader (rig, &files);
  gst_pad_add_probe (
      gs_rig_pad (rig, "warp", "sink"), GST_PAD_PROBE_TYPE_BUFFER, turn_every_third, watch, NULL);
  play_to_end (rig, watch, FRAMES);
}

/* A decoder with a fixed pool ahead, and an encoder that looks far ahead behind. */
static void
test_reader_holds_frames (GsDevice *device, gconstpointer render)
{
  g_autoptr (GsRig) rig = gs_rig_parse (device,
      "cardsrc frames=%d memory=ordinary spare-buffers=2 ! " GS_CARD_SEGMENTER
      " render=%s ! fakesink name=sink",
      2 * HELD, gs_card_model (), (const char *) render);
  GsWatch *watch = gs_watch_new (rig, "sink", &gs_plain_look);
  static const Needs encoder = { .holds = HELD };

  watch->holds = HELD;
  add_reader (rig, &encoder);
  play_to_end (rig, watch, 2 * HELD);
}

/* ---- Writers on the host ---- */

/* Paints the card afresh over the frame, in place if nobody else has it. */
static GstPadProbeReturn
repaint (GstPad *pad, GstPadProbeInfo *info, gpointer in_place)
{
  GstMemory *before = gst_buffer_peek_memory (info->data, 0);
  GstBuffer *buffer = info->data = gst_buffer_make_writable (info->data);
  g_autoptr (GstCaps) caps = gst_pad_get_current_caps (pad);
  GstVideoInfo video;
  GstVideoFrame frame;

  g_assert_true (gst_video_info_from_caps (&video, caps));
  g_assert_true (gst_video_frame_map (
      &frame, &video, buffer, GST_MAP_WRITE | GST_VIDEO_FRAME_MAP_FLAG_NO_REF));
  gs_card_paint (&frame, gs_card_number (buffer));
  gst_video_frame_unmap (&frame);
  if (in_place)
    g_assert_true (gst_buffer_peek_memory (buffer, 0) == before);
  return GST_PAD_PROBE_OK;
}

/* The writer undoes the turn, so the segmenter shows whether it saw the device's old copy. */
static void
test_writer_in_place (GsDevice *device, gconstpointer data)
{
  g_autoptr (GsRig) rig = gs_rig_parse (device,
      "cardsrc frames=%d ! gpuwarp rotation=180 ! identity name=writer ! " GS_CARD_SEGMENTER
      " render=blur ! fakesink name=sink",
      FRAMES, gs_card_model ());

  gst_pad_add_probe (
      gs_rig_pad (rig, "writer", "src"), GST_PAD_PROBE_TYPE_BUFFER, repaint, "in place", NULL);
  play_to_end (rig, gs_watch_new (rig, "sink", &gs_plain_look), FRAMES);
}

/* One frame goes to a reader on the device, a reader on the host and a writer, all at once. */
static void
test_tee (GsDevice *device, gconstpointer data)
{
  g_autoptr (GsRig) rig = gs_rig_parse (device,
      "cardsrc frames=%d ! gpuwarp rotation=180 ! tee name=t "
      "t. ! queue name=writer ! fakesink name=written "
      "t. ! queue ! gpuwarp name=reader rotation=180 ! fakesink name=device "
      "t. ! queue ! fakesink name=host",
      4 * FRAMES);
  const GsWatch *written = gs_watch_new (rig, "written", &gs_plain_look);
  const GsWatch *host = gs_watch_new (rig, "host", &(GsCardLook){ .turned = TRUE });

  gst_pad_add_probe (
      gs_rig_pad (rig, "writer", "src"), GST_PAD_PROBE_TYPE_BUFFER, repaint, NULL, NULL);
  play_to_end (rig, gs_watch_new (rig, "device", &gs_plain_look), 4 * FRAMES);
  g_assert_cmpuint (written->count + host->count, ==, 8 * FRAMES);
  g_assert_cmpuint (gs_rig_stat (rig, "reader", "uploads"), ==, 0);
}

int
main (int argc, char **argv)
{
  gs_cards_init (&argc, &argv);
  gs_test_add_per_backend ("/allocation/small-live-pool/offered", test_small_live_pool, "offered");
  gs_test_add_per_backend (
      "/allocation/small-live-pool/ordinary", test_small_live_pool, "ordinary");
  gs_test_add_per_backend ("/allocation/small-live-pool/dmabuf", test_small_live_pool, "dmabuf");
  for (guint i = 0; i < G_N_ELEMENTS (all_needs); i++) {
    g_autofree char *path = g_strconcat ("/allocation/reader/", all_needs[i].name, NULL);
    gs_test_add_per_backend (path, test_reader, &all_needs[i]);
  }
  gs_test_add_per_backend ("/allocation/across-passthrough", test_reader_across_passthrough, NULL);
  gs_test_add_per_backend ("/allocation/held-frames/blur", test_reader_holds_frames, "blur");
  gs_test_add_per_backend ("/allocation/held-frames/none", test_reader_holds_frames, "none");
  gs_test_add_per_backend ("/allocation/writer-in-place", test_writer_in_place, NULL);
  gs_test_add_per_backend ("/allocation/tee", test_tee, NULL);
  return g_test_run ();
}
