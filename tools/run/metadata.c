/* No picture of the input may reach the output but through gpusegment. Covers, previews and
 * attachments travel as tags on any stream, in chapters' tags, and in the headers of sound. So only
 * what is known to be harmless passes. */
#include "run/job.h"

#include <gst/tag/tag.h>
#include <string.h>

/* Neither the place of recording is here, nor the orientation, which the pixels have taken. */
static const char *const harmless[] = { GST_TAG_ALBUM, GST_TAG_ALBUM_ARTIST, GST_TAG_ARTIST,
  GST_TAG_COMMENT, GST_TAG_COMPOSER, GST_TAG_COPYRIGHT, GST_TAG_DATE, GST_TAG_DATE_TIME,
  GST_TAG_DESCRIPTION, GST_TAG_DEVICE_MANUFACTURER, GST_TAG_DEVICE_MODEL, GST_TAG_GENRE,
  GST_TAG_KEYWORDS, GST_TAG_LANGUAGE_CODE, GST_TAG_LANGUAGE_NAME, GST_TAG_LICENSE,
  GST_TAG_PERFORMER, GST_TAG_SHOW_EPISODE_NUMBER, GST_TAG_SHOW_NAME, GST_TAG_SHOW_SEASON_NUMBER,
  GST_TAG_TITLE, GST_TAG_TRACK_COUNT, GST_TAG_TRACK_NUMBER, NULL };

static GstEvent *
filter_tags (GsRunJob *job, GstEvent *event)
{
  GstTagList *tags;

  gst_event_parse_tag (event, &tags);
  GstTagList *kept = gst_tag_list_copy (tags);
  for (int i = 0; i < gst_tag_list_n_tags (tags); i++) {
    const char *name = gst_tag_list_nth_tag_name (tags, i);

    if (!g_strv_contains (harmless, name))
      gst_tag_list_remove_tag (kept, name);
    if (g_str_equal (name, GST_TAG_IMAGE) || g_str_equal (name, GST_TAG_PREVIEW_IMAGE))
      gs_run_note (job, "Left out: a cover or preview picture, which might show what is hidden.");
    if (g_str_equal (name, GST_TAG_ATTACHMENT))
      gs_run_note (job, "Left out: the attachments, which might show what is hidden.");
  }
  return gst_event_new_tag (kept);
}

static void
collect_chapters (GPtrArray *chapters, GList *entries)
{
  for (; entries; entries = entries->next) {
    const GstTocEntry *entry = entries->data;
    const GstTagList *tags = gst_toc_entry_get_tags (entry);
    const gboolean is_edition = gst_toc_entry_is_alternative (entry);
    g_autofree char *title = NULL;
    gint64 start = -1;

    gst_toc_entry_get_start_stop_times (entry, &start, NULL);
    if (tags)
      gst_tag_list_get_string_index (tags, GST_TAG_TITLE, 0, &title);
    if (!is_edition && start >= 0)
      g_ptr_array_add (chapters, gs_chapter_new (start, title ? title : "", -1));
    collect_chapters (chapters, gst_toc_entry_get_sub_entries (entry));
    if (is_edition && chapters->len)
      return;
  }
}

static void
take_chapters (GsRunJob *job, GstEvent *event)
{
  GstToc *toc;

  gst_event_parse_toc (event, &toc, NULL);
  GST_OBJECT_LOCK (job->pipeline);
  if (!job->chapters->len)
    collect_chapters (job->chapters, gst_toc_get_entries (toc));
  GST_OBJECT_UNLOCK (job->pipeline);
  gst_toc_unref (toc);
}

/* The second header of Vorbis and Speex is a list of comments. FLAC's further ones are all
 * metadata. Returns an empty list in the codec's form, or NULL for other codecs. */
static GstBuffer *
make_empty_comments (const GstStructure *codec)
{
  g_autoptr (GstTagList) none = gst_tag_list_new_empty ();
  /* The last block, which is of comments and 8 bytes long: two lengths of zero. */
  static const guint8 flac[12] = { 0x84, 0, 0, 8 };

  if (gst_structure_has_name (codec, "audio/x-flac"))
    return gst_buffer_new_memdup (flac, sizeof flac);
  if (gst_structure_has_name (codec, "audio/x-vorbis"))
    return gst_tag_list_to_vorbiscomment_buffer (none, (const guint8 *) "\3vorbis", 7, NULL);
  if (gst_structure_has_name (codec, "audio/x-speex"))
    return gst_tag_list_to_vorbiscomment_buffer (none, NULL, 0, NULL);
  return NULL;
}

static GstEvent *
filter_headers (GstEvent *event)
{
  GstCaps *original;
  GValue kept = G_VALUE_INIT;

  gst_event_parse_caps (event, &original);
  const GstStructure *codec = gst_caps_get_structure (original, 0);
  const GValue *headers = gst_structure_get_value (codec, "streamheader");
  g_autoptr (GstBuffer) comments = make_empty_comments (codec);
  if (!comments || !GST_VALUE_HOLDS_ARRAY (headers) || gst_value_array_get_size (headers) < 2)
    return event;

  GValue second = G_VALUE_INIT;
  g_value_init (&second, GST_TYPE_BUFFER);
  gst_value_set_buffer (&second, comments);
  g_value_init (&kept, GST_TYPE_ARRAY);
  gst_value_array_append_value (&kept, gst_value_array_get_value (headers, 0));
  gst_value_array_append_and_take_value (&kept, &second);
  if (gst_structure_has_name (codec, "audio/x-vorbis") && gst_value_array_get_size (headers) > 2)
    gst_value_array_append_value (&kept, gst_value_array_get_value (headers, 2));

  g_autoptr (GstCaps) caps = gst_caps_copy (original);
  gst_structure_take_value (gst_caps_get_structure (caps, 0), "streamheader", &kept);
  return gst_event_new_caps (caps);
}

static GstPadProbeReturn
filter_event (GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  GstEvent *event = info->data;

  if (GST_EVENT_TYPE (event) == GST_EVENT_TOC) {
    take_chapters (data, event);
    return GST_PAD_PROBE_DROP;
  }
  if (GST_EVENT_TYPE (event) == GST_EVENT_TAG)
    info->data = filter_tags (data, event);
  if (GST_EVENT_TYPE (event) == GST_EVENT_CAPS)
    info->data = filter_headers (event);
  if (info->data != event)
    gst_event_unref (event);
  return GST_PAD_PROBE_OK;
}

void
gs_run_filter_metadata (GsRunJob *job, GstPad *pad)
{
  gst_pad_add_probe (pad, GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, filter_event, job, NULL);
}
