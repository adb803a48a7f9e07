#include "elements/tags.h"

#include <gst/video/video.h>

#define MAX_ELEMENTS_UPSTREAM 64

static GstPad *
find_source_of (GstPad *sink)
{
  GstPad *pad = gst_pad_get_peer (sink);

  while (pad && GST_IS_PROXY_PAD (pad)) {
    g_autoptr (GstPad) outer = pad;
    g_autoptr (GstPad) inner = GST_PAD (gst_proxy_pad_get_internal (GST_PROXY_PAD (outer)));
    pad = inner ? gst_pad_get_peer (inner) : NULL;
  }
  return pad;
}

/* videoflip moves the pixels, and most of its versions leave the tag as it was. One that turns them
 * is taken to have set them upright. Returns what is left of @tagged. */
static GsOrientation
allow_for_flips (GstPad *pad, GsOrientation tagged)
{
  g_autoptr (GstPad) sink = gst_object_ref (pad);

  for (int i = 0; sink && i < MAX_ELEMENTS_UPSTREAM; i++) {
    g_autoptr (GstPad) source = find_source_of (sink);
    g_autoptr (GstElement) element = source ? gst_pad_get_parent_element (source) : NULL;
    GstVideoOrientationMethod method = GST_VIDEO_ORIENTATION_IDENTITY;

    if (element && GST_IS_VIDEO_DIRECTION (element))
      g_object_get (element, "video-direction", &method, NULL);
    if (method == GST_VIDEO_ORIENTATION_HORIZ || method == GST_VIDEO_ORIENTATION_VERT)
      *((method == GST_VIDEO_ORIENTATION_HORIZ) != tagged.transposed ? &tagged.mirrored_x
                                                                     : &tagged.mirrored_y) ^= TRUE;
    else if (method != GST_VIDEO_ORIENTATION_IDENTITY)
      return (GsOrientation){ 0 };
    gst_object_unref (sink);
    sink = element ? gst_element_get_static_pad (element, "sink") : NULL;
  }
  return tagged;
}

gboolean
gst_gpuseg_orientation_follow (GsOrientation *orientation, GstPad *pad, GstEvent *event)
{
  static const GsOrientation orientations[] = {
    [GST_VIDEO_ORIENTATION_90R] = { .transposed = TRUE, .mirrored_x = TRUE },
    [GST_VIDEO_ORIENTATION_180] = { .mirrored_x = TRUE, .mirrored_y = TRUE },
    [GST_VIDEO_ORIENTATION_90L] = { .transposed = TRUE, .mirrored_y = TRUE },
    [GST_VIDEO_ORIENTATION_HORIZ] = { .mirrored_x = TRUE },
    [GST_VIDEO_ORIENTATION_VERT] = { .mirrored_y = TRUE },
    [GST_VIDEO_ORIENTATION_UL_LR] = { .transposed = TRUE },
    [GST_VIDEO_ORIENTATION_UR_LL] = { TRUE, TRUE, TRUE },
  };
  GstVideoOrientationMethod method = GST_VIDEO_ORIENTATION_IDENTITY;
  GstTagList *tags;

  if (GST_EVENT_TYPE (event) == GST_EVENT_TAG) {
    gst_event_parse_tag (event, &tags);
    if (!gst_video_orientation_from_tag (tags, &method) || method >= G_N_ELEMENTS (orientations))
      return FALSE;
  } else if (GST_EVENT_TYPE (event) != GST_EVENT_STREAM_START) {
    return FALSE;
  }

  const GsOrientation now = method == GST_VIDEO_ORIENTATION_IDENTITY
      ? orientations[method]
      : allow_for_flips (pad, orientations[method]);
  const gboolean differs = memcmp (orientation, &now, sizeof now) != 0;
  *orientation = now;
  return differs;
}

GstEvent *
gst_gpuseg_tags_drop_pictures (GstEvent *event)
{
  GstTagList *tags;

  gst_event_parse_tag (event, &tags);
  tags = gst_tag_list_copy (tags);
  /* Besides the tags for pictures, there are those for blocks of EXIF, ID3 and the like. */
  for (int i = gst_tag_list_n_tags (tags); i-- > 0;) {
    const char *name = gst_tag_list_nth_tag_name (tags, i);
    if (gst_tag_get_type (name) == GST_TYPE_SAMPLE || gst_tag_get_type (name) == GST_TYPE_BUFFER)
      gst_tag_list_remove_tag (tags, name);
  }

  GstEvent *bare = gst_event_new_tag (tags);
  gst_event_set_seqnum (bare, gst_event_get_seqnum (event));
  gst_event_unref (event);
  return bare;
}
