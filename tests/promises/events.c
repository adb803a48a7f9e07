/* Seeks, ends, gaps, QoS and renegotiation, and the bins that applications put the elements in. */
#include "image/format.h"
#include "promises/watch.h"

#include <glib/gstdio.h>
#include <unistd.h>

static void
seek (GsRig *rig, guint card)
{
  g_assert_true (gst_element_seek_simple (rig->pipeline, GST_FORMAT_TIME,
      GST_SEEK_FLAG_FLUSH | GST_SEEK_FLAG_ACCURATE, card * GS_CARD_DURATION));
}

/* While playing, while paused, before the last seek has settled, and after the end. */
static void
test_seeks (GsDevice *device, gconstpointer data)
{
  const guint end = 100000;
  g_autoptr (GsRig) rig = gs_rig_parse (device,
      "cardsrc frames=%u ! " GS_QUEUED_CHAIN " post-messages=true ! fakesink name=sink", end,
      gs_card_model ());
  const GsWatch *watch = gs_watch_new (rig, "sink", &gs_chain_look);

  gs_rig_start (rig);
  gs_rig_await (rig, &watch->count, 1);
  for (int i = 0; i < 18; i++) {
    gst_element_set_state (rig->pipeline, i % 3 ? GST_STATE_PLAYING : GST_STATE_PAUSED);
    seek (rig, g_test_rand_int_range (0, 1000));
    if (i % 3 == 1)
      gs_rig_await (rig, &watch->count, watch->count + 3);
    else if (i % 2)
      gst_element_get_state (rig->pipeline, NULL, NULL, GST_CLOCK_TIME_NONE);
  }
  for (int i = 0; i < 2; i++) {
    rig->eos = FALSE;
    seek (rig, end - 5);
    gs_rig_finish (rig);
    g_assert_cmpuint (watch->next, ==, end);
  }
}

static void
test_end_with_no_frame (GsDevice *device, gconstpointer data)
{
  g_autoptr (GsRig) rig = gs_rig_new (device, GS_QUEUED_CHAIN, gs_card_model ());

  gs_rig_finish (rig);
  g_assert_null (gs_rig_pull (rig, "out"));
}

static GstPadProbeReturn
note_arrival (GstPad *pad, GstPadProbeInfo *info, gpointer text)
{
  GstClockTime time;

  if (GST_IS_BUFFER (info->data)) {
    g_string_append_printf (text, "%u ", gs_card_number (info->data));
  } else if (GST_EVENT_TYPE (info->data) == GST_EVENT_GAP) {
    gst_event_parse_gap (info->data, &time, NULL);
    g_string_append_printf (text, "gap%u ", (guint) (time / GS_CARD_DURATION));
  }
  return GST_PAD_PROBE_OK;
}

/* Card 0 becomes a gap event, 2 an empty gap buffer, and 4 is flagged as a gap but is whole. */
static GstPadProbeReturn
make_gaps (GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  const guint number = gs_card_number (info->data);

  if (number == 0) {
    gst_pad_push_event (pad, gst_event_new_gap (0, GS_CARD_DURATION));
    return GST_PAD_PROBE_DROP;
  }
  if (number == 2)
    gst_buffer_remove_all_memory (info->data);
  if (number == 2 || number == 4)
    GST_BUFFER_FLAG_SET (info->data, GST_BUFFER_FLAG_GAP);
  return GST_PAD_PROBE_OK;
}

static void
test_gaps (GsDevice *device, gconstpointer data)
{
  static const guint whole[] = { 1, 3, 4, 5 };
  g_autoptr (GString) arrivals = g_string_new (NULL);
  g_autoptr (GsRig) rig = gs_rig_parse (device,
      "cardsrc name=source frames=6 ! " GS_CHAIN " ! appsink name=out sync=false",
      gs_card_model ());

  gst_pad_add_probe (
      gs_rig_pad (rig, "source", "src"), GST_PAD_PROBE_TYPE_BUFFER, make_gaps, NULL, NULL);
  gst_pad_add_probe (gs_rig_pad (rig, "out", "sink"), GST_PAD_PROBE_TYPE_DATA_DOWNSTREAM,
      note_arrival, arrivals, NULL);
  gs_rig_start (rig);
  for (guint i = 0; i < G_N_ELEMENTS (whole); i++) {
    g_autoptr (GstSample) output = gs_rig_pull (rig, "out");
    gs_card_check (output, whole[i], &gs_chain_look);
  }
  gs_rig_finish (rig);
  g_assert_cmpstr (arrivals->str, ==, "gap0 1 gap2 3 4 5 ");
}

/* The sink says that card 0 was late by three and a half cards. */
static void
test_qos (GsDevice *device, gconstpointer data)
{
  static const char *const names[] = { "warp", "resize", "segment" };

  for (int keen = -1; keen < 3; keen++) {
    g_autoptr (GsRig) rig = gs_rig_new (device, GS_CHAIN, gs_card_model ());
    for (int i = 0; i < 3; i++)
      gs_rig_set (rig, names[i], "qos", i == keen ? "true" : "false");
    gst_sample_unref (gs_rig_process (rig, gs_card_sample (0)));
    gst_pad_push_event (gs_rig_pad (rig, "out", "sink"),
        gst_event_new_qos (GST_QOS_TYPE_UNDERFLOW, 2, GS_CARD_DURATION * 7 / 2, 0));

    for (guint card = 1; card < 10; card++)
      gs_rig_push (rig, gs_card_sample (card));
    gs_rig_finish (rig);
    guint count = 0, first = 0, last = 0;
    for (GstSample *output; (output = gs_rig_pull (rig, "out")); gst_sample_unref (output)) {
      const guint card = gs_card_number (gst_sample_get_buffer (output));
      g_assert_cmpuint (card, >, last);
      gs_card_check (output, card, &gs_chain_look);
      first = count++ ? first : card;
      last = card;
    }
    /* On a slow machine the pacer skips some of the later cards too. */
    g_assert_true (keen >= 0 || count == 9);
    g_assert_cmpint (first >= 4, ==, keen >= 0);
    g_assert_cmpuint (gs_rig_stat (rig, "segment", "frames"), ==, 1 + count);
  }
}

/* Sets a caps filter while cards flow, and waits until the pad of @element has those caps. */
static void
renegotiate (
    GsRig *rig, const GsWatch *watch, const char *filter, const char *element, const char *fields)
{
  g_autofree char *text = g_strconcat ("video/x-raw,", fields, NULL);
  g_autoptr (GstCaps) wanted = gst_caps_from_string (text);

  gs_rig_set (rig, filter, "caps", text);
  for (int frames = 0;; frames++) {
    g_autoptr (GstCaps) caps = gst_pad_get_current_caps (gs_rig_pad (rig, element, "src"));
    gs_rig_await (rig, &watch->count, watch->count + 1);
    if (gst_caps_is_subset (caps, wanted))
      return;
    g_assert_cmpint (frames, <, 50);
  }
}

static void
test_renegotiation (GsDevice *device, gconstpointer data)
{
  static const char *const fields[] = { "format=NV12,width=97,height=65",
    "format=RGBA,width=128,height=80", "format=NV12,width=64,height=100" };
  g_autoptr (GsRig) rig = gs_rig_parse (device,
      "cardsrc name=source ! capsfilter name=first caps-change-mode=delayed ! " GS_QUEUED_CHAIN
      " ! fakesink name=sink",
      gs_card_model ());
  const GsWatch *watch = gs_watch_new (rig, "sink", &gs_chain_look);

  gs_rig_start (rig);
  gs_rig_await (rig, &watch->count, 1);
  for (guint i = 0; i < 6; i++) {
    renegotiate (rig, watch, "first", "warp", fields[i % 3]);
    renegotiate (rig, watch, "size", "segment", strchr (fields[(i + i / 3) % 3], ',') + 1);
  }
}

/* Neither element changes the size, so a sink's new wish has to reach the source. */
static void
test_wish_reaches_source (GsDevice *device, gconstpointer data)
{
  g_autoptr (GsRig) rig = gs_rig_parse (device,
      "cardsrc name=source ! gpuwarp rotation=180 off-edge-pixels=clamp ! " GS_CARD_SEGMENTER
      " render=none ! capsfilter name=last caps-change-mode=delayed ! fakesink name=sink",
      gs_card_model ());
  const GsWatch *watch = gs_watch_new (rig, "sink", &(GsCardLook){ .turned = TRUE });

  gs_rig_start (rig);
  gs_rig_await (rig, &watch->count, 1);
  renegotiate (rig, watch, "last", "source", "format=NV12,width=120,height=90");
  renegotiate (rig, watch, "last", "source", "format=RGBA,width=64,height=64");
}

/* Sends the element "it" caps of another width, which must not take. A seek then lands where the
 * stream has its old caps, and card 1 follows. */
static void
fail_to_resize_and_seek (GsRig *rig, int width, const GsCardLook *look)
{
  GstPad *sink = gs_rig_pad (rig, "it", "sink");
  g_autoptr (GstCaps) old = gst_pad_get_current_caps (sink);
  g_autoptr (GstCaps) other = gst_caps_copy (old);
  GstEvent *segment = gst_pad_get_sticky_event (sink, GST_EVENT_SEGMENT, 0);

  gst_caps_set_simple (other, "width", G_TYPE_INT, width, NULL);
  g_assert_false (gst_pad_send_event (sink, gst_event_new_caps (other)));
  g_assert_cmpint (gs_rig_has_error (rig), ==, !GST_PAD_IS_FLUSHING (sink));
  g_ptr_array_set_size (rig->errors, 0);

  gst_pad_send_event (sink, gst_event_new_flush_start ());
  g_assert_true (gst_pad_send_event (sink, gst_event_new_flush_stop (FALSE)));
  g_assert_true (gst_pad_send_event (sink, gst_event_new_caps (old)));
  g_assert_true (gst_pad_send_event (sink, segment));
  /* After an error, a bin does not return to PLAYING by itself. */
  gs_rig_start (rig);
  g_autoptr (GstSample) output = gs_rig_process (rig, gs_card_sample (1));
  gs_card_check (output, 1, look);
}

/* An element asks whether its new caps will do just before it takes them up. */
static GstPadProbeReturn
flush_once_accepted (GstPad *pad, GstPadProbeInfo *info, gpointer sink)
{
  if (GST_QUERY_TYPE (info->data) != GST_QUERY_ACCEPT_CAPS)
    return GST_PAD_PROBE_OK;
  g_assert_true (gst_pad_send_event (sink, gst_event_new_flush_start ()));
  return GST_PAD_PROBE_REMOVE;
}

static void
test_seek_during_new_caps (GsDevice *device, gconstpointer data)
{
  g_autoptr (GsRig) rig =
      gs_rig_new (device, GS_CARD_SEGMENTER " name=it render=none", gs_card_model ());

  gst_sample_unref (gs_rig_process (rig, gs_card_sample (0)));
  gst_pad_add_probe (gs_rig_pad (rig, "out", "sink"),
      GST_PAD_PROBE_TYPE_QUERY_DOWNSTREAM | GST_PAD_PROBE_TYPE_PULL, flush_once_accepted,
      gs_rig_pad (rig, "it", "sink"), NULL);
  fail_to_resize_and_seek (rig, 64, &gs_plain_look);
}

/* The pads never had the refused caps, so GstBaseTransform sees no change on the way back. */
static void
test_seek_after_refused_caps (GsDevice *device, gconstpointer data)
{
  g_autofree char *segmenter =
      g_strdup_printf (GS_CARD_SEGMENTER " name=it render=none", gs_card_model ());
  const struct {
    const char *description;
    GsCardLook look;
  } cases[] = {
    { "gpuwarp name=it rotation=180 off-edge-pixels=clamp", { .turned = TRUE } },
    { "gpuresize name=it", { 0 } },
    { "gpuresize name=it add-borders=false ! video/x-raw,width=82,height=72", { 0 } },
    { segmenter, { 0 } },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autoptr (GsRig) rig = gs_rig_new (device, "%s", cases[i].description);
    gst_sample_unref (gs_rig_process (rig, gs_card_sample (0)));
    fail_to_resize_and_seek (rig, GS_MAX_FRAME_SIZE + 1, &cases[i].look);
  }
}

/* ---- Codecs and bins ---- */

#define CLIP_FRAMES 30

static gboolean
have_elements (const char *names)
{
  g_auto (GStrv) list = g_strsplit (names, " ", -1);

  for (char **name = list; *name; name++) {
    g_autoptr (GstElementFactory) factory = gst_element_factory_find (*name);
    if (!factory) {
      g_autofree char *reason = g_strdup_printf ("the element %s is not installed", *name);
      gs_test_missing ("codecs", reason);
      return FALSE;
    }
  }
  return TRUE;
}

static GsCardLook
after_codec (GsCardLook look)
{
  look.tolerance = 3;
  return look;
}

static void
test_encoder_looks_ahead (GsDevice *device, gconstpointer data)
{
  if (!have_elements ("x264enc avdec_h264"))
    return;
  g_autoptr (GsRig) rig = gs_rig_parse (device,
      "cardsrc frames=90 max-buffers=2 ! video/x-raw,format=NV12 ! " GS_CHAIN
      " ! x264enc rc-lookahead=60 pass=qual quantizer=2 qp-min=0 ! avdec_h264 ! fakesink name=sink",
      gs_card_model ());
  const GsCardLook look = after_codec (gs_chain_look);
  const GsWatch *watch = gs_watch_new (rig, "sink", &look);

  gs_rig_start (rig);
  gs_rig_finish (rig);
  g_assert_cmpuint (watch->count, ==, 90);
}

/* Returns the path of a new H.264 file of cards, or NULL after a skip. Its height is no multiple of
 * 16, so that decoders pad their frames. */
static char *
make_clip (void)
{
  char *path = NULL;

  if (!have_elements ("openh264enc h264parse matroskamux playbin"))
    return NULL;
  close (g_file_open_tmp (NULL, &path, NULL));
  g_autoptr (GsRig) rig = gs_rig_parse (NULL,
      "cardsrc frames=%d ! video/x-raw,format=I420,width=176,height=152 ! "
      "openh264enc qp-max=10 gop-size=8 ! h264parse ! matroskamux ! filesink location=\"%s\"",
      CLIP_FRAMES, path);
  gs_rig_start (rig);
  gs_rig_finish (rig);
  return path;
}

static void
play_and_seek (GsRig *rig, const GsWatch *watch)
{
  gs_rig_start (rig);
  gs_rig_finish (rig);
  g_assert_cmpuint (watch->count, ==, CLIP_FRAMES);
  rig->eos = FALSE;
  seek (rig, CLIP_FRAMES - 11);
  gs_rig_finish (rig);
  g_assert_cmpuint (watch->count, ==, CLIP_FRAMES + 11);
}

/* Cards 4 to 23, which lie across two key frames. */
static void
play_at_rates (GsRig *rig, const GsWatch *watch)
{
  static const double rates[] = { -1, 2, -2, 0.5 };

  for (guint i = 0; i < G_N_ELEMENTS (rates); i++) {
    const guint before = watch->count;
    rig->eos = FALSE;
    g_assert_true (gst_element_seek (rig->pipeline, rates[i], GST_FORMAT_TIME,
        GST_SEEK_FLAG_FLUSH | GST_SEEK_FLAG_ACCURATE, GST_SEEK_TYPE_SET, 4 * GS_CARD_DURATION,
        GST_SEEK_TYPE_SET, 24 * GS_CARD_DURATION));
    gs_rig_finish (rig);
    g_assert_cmpuint (watch->count - before, ==, 20);
  }
}

static void
test_decodebin (GsDevice *device, gconstpointer data)
{
  g_autofree char *clip = make_clip ();
  const GsCardLook look = after_codec (gs_chain_look);

  if (!clip)
    return;
  g_autoptr (GsRig) rig = gs_rig_parse (device,
      "filesrc location=\"%s\" ! decodebin ! " GS_CHAIN " ! fakesink name=sink", clip,
      gs_card_model ());
  const GsWatch *watch = gs_watch_new (rig, "sink", &look);

  play_and_seek (rig, watch);
  play_at_rates (rig, watch);
  g_remove (clip);
}

static void
test_playbin (GsDevice *device, gconstpointer data)
{
  g_autofree char *clip = make_clip ();
  const GsCardLook look = after_codec ((GsCardLook){ .backdrop = gs_chain_look.backdrop });

  if (!clip)
    return;
  g_autofree char *uri = gst_filename_to_uri (clip, NULL);
  g_autofree char *description =
      g_strdup_printf (GS_CARD_SEGMENTER " render=replace background-color=%u backend=%s",
          gs_card_model (), look.backdrop, gs_backend_name (gs_device_get_info (device)->backend));
  g_autoptr (GsRig) rig = gs_rig_parse (NULL, "playbin");
  GstElement *sink = gst_element_factory_make ("fakesink", NULL);

  g_object_set (rig->pipeline, "uri", uri, "video-filter", gst_parse_launch (description, NULL),
      "video-sink", sink, NULL);
  play_and_seek (rig, gs_watch_pad (sink->sinkpads->data, &look));
  g_remove (clip);
}

int
main (int argc, char **argv)
{
  gs_cards_init (&argc, &argv);
  gs_test_add_per_backend ("/events/seeks", test_seeks, NULL);
  gs_test_add_per_backend ("/events/end-with-no-frame", test_end_with_no_frame, NULL);
  gs_test_add_per_backend ("/events/gaps", test_gaps, NULL);
  gs_test_add_per_backend ("/events/qos", test_qos, NULL);
  gs_test_add_per_backend ("/events/renegotiation", test_renegotiation, NULL);
  gs_test_add_per_backend ("/events/wish-reaches-source", test_wish_reaches_source, NULL);
  gs_test_add_per_backend ("/events/seek-during-new-caps", test_seek_during_new_caps, NULL);
  gs_test_add_per_backend ("/events/seek-after-refused-caps", test_seek_after_refused_caps, NULL);
  gs_test_add_per_backend ("/events/encoder-looks-ahead", test_encoder_looks_ahead, NULL);
  gs_test_add_per_backend ("/events/decodebin", test_decodebin, NULL);
  gs_test_add_per_backend ("/events/playbin", test_playbin, NULL);
  return g_test_run ();
}
