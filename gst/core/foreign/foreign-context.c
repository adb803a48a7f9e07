/* Sharing one device with the elements that make and take foreign memory. */
#include "core/foreign/foreign.h"

static GstContext *
ask_neighbours (GstElement *element, const char *pad_name, const char *type)
{
  g_autoptr (GstPad) pad = gst_element_get_static_pad (element, pad_name);
  g_autoptr (GstQuery) query = gst_query_new_context (type);
  GstContext *carrier = NULL;

  if (gst_pad_peer_query (pad, query))
    gst_query_parse_context (query, &carrier);
  return carrier ? gst_context_ref (carrier) : NULL;
}

static GstContext *
find_carrier (GstElement *element, const char *type)
{
  GstContext *carrier;

  if ((carrier = gst_element_get_context (element, type)) ||
      (carrier = ask_neighbours (element, "src", type)) ||
      (carrier = ask_neighbours (element, "sink", type)))
    return carrier;
  gst_element_post_message (element, gst_message_new_need_context (GST_OBJECT (element), type));
  return gst_element_get_context (element, type);
}

GstGpusegContext *
gst_gpuseg_foreign_adopt_context (GstElement *element, int id)
{
  for (const GstGpusegForeign *const *kind = gst_gpuseg_foreign_kinds; *kind; kind++) {
    if (!(*kind)->context_type || !(*kind)->is_in_use ())
      continue;
    g_autoptr (GstContext) carrier = find_carrier (element, (*kind)->context_type);
    GstGpusegContext *context = carrier ? (*kind)->adopt_context (carrier, id) : NULL;
    if (context)
      return context;
  }
  return NULL;
}

static GstContext *
pack (const GstGpusegForeign *kind, GstGpusegContext *context)
{
  return kind->context_type && gst_gpuseg_foreign_is_usable (kind, context)
      ? kind->pack_context (context)
      : NULL;
}

void
gst_gpuseg_foreign_announce_context (GstGpusegContext *context, GstElement *element)
{
  for (const GstGpusegForeign *const *kind = gst_gpuseg_foreign_kinds; *kind; kind++) {
    GstContext *carrier = pack (*kind, context);
    if (carrier)
      gst_element_post_message (
          element, gst_message_new_have_context (GST_OBJECT (element), carrier));
  }
}

gboolean
gst_gpuseg_foreign_answer_context (GstGpusegContext *context, const char *type, GstQuery *query)
{
  for (const GstGpusegForeign *const *kind = gst_gpuseg_foreign_kinds; *kind; kind++) {
    g_autoptr (GstContext) carrier =
        g_strcmp0 (type, (*kind)->context_type) == 0 ? pack (*kind, context) : NULL;
    if (carrier) {
      gst_query_set_context (query, carrier);
      return TRUE;
    }
  }
  return FALSE;
}
