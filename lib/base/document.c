#include "base/document.h"

#include "base/json.h"

#include <math.h>
#include <string.h>
#include <yaml.h>

typedef struct {
  GsItem *open[GS_DOCUMENT_MAX_DEPTH]; /* from the root inwards */
  gboolean is_mapping[GS_DOCUMENT_MAX_DEPTH];
  int depth;
  char *key; /* a YAML key that awaits its value */
} Builder;

void
gs_item_free (GsItem *item)
{
  g_clear_pointer (&item->children, g_ptr_array_unref);
  g_free (item->key);
  g_free (item->text);
  g_free (item);
}

GsItem *
gs_item_add (GsItem *parent, const char *key, const char *text)
{
  GsItem *item = g_new (GsItem, 1);

  *item = (GsItem){ g_strdup (key), g_strdup (text), NULL };
  if (!parent->children)
    parent->children = g_ptr_array_new_with_free_func ((GDestroyNotify) gs_item_free);
  g_ptr_array_add (parent->children, item);
  return item;
}

/* Uses up the key that awaits its value. */
static GsItem *
add_value (Builder *builder, const char *text)
{
  g_autofree char *key = g_steal_pointer (&builder->key);
  return gs_item_add (builder->open[builder->depth], key, text);
}

static gboolean
enter (Builder *builder, GsItem *item, gboolean is_mapping, GError **error)
{
  if (builder->depth + 1 == GS_DOCUMENT_MAX_DEPTH)
    return gs_fail (error, GS_ERROR_INVALID, "it nests over %d deep", GS_DOCUMENT_MAX_DEPTH);
  builder->open[++builder->depth] = item;
  builder->is_mapping[builder->depth] = is_mapping;
  return TRUE;
}

/* ---- XML ---- */

static void
start_element (GMarkupParseContext *context, const char *name, const char **attributes,
    const char **values, gpointer builder, GError **error)
{
  /* OpenCV names a list's items "_". */
  ((Builder *) builder)->key = g_str_equal (name, "_") ? NULL : g_strdup (name);
  enter (builder, add_value (builder, NULL), TRUE, error);
}

static void
end_element (GMarkupParseContext *context, const char *name, gpointer builder, GError **error)
{
  ((Builder *) builder)->depth--;
}

static void
add_text (
    GMarkupParseContext *context, const char *text, gsize size, gpointer builder, GError **error)
{
  g_autofree char *trimmed = g_strstrip (g_strndup (text, size));

  if (*trimmed)
    add_value (builder, trimmed);
}

static gboolean
parse_xml (Builder *builder, const char *text, GError **error)
{
  static const GMarkupParser parser = { start_element, end_element, add_text, NULL, NULL };
  g_autoptr (GMarkupParseContext) context =
      g_markup_parse_context_new (&parser, G_MARKUP_TREAT_CDATA_AS_TEXT, builder, NULL);
  g_autoptr (GError) cause = NULL;

  return (g_markup_parse_context_parse (context, text, -1, &cause) &&
             g_markup_parse_context_end_parse (context, &cause)) ||
      gs_fail (error, GS_ERROR_INVALID, "it is not valid XML: %s", cause->message);
}

/* ---- YAML ---- */

static void
add_scalar (Builder *builder, const char *text)
{
  if (builder->is_mapping[builder->depth] && !builder->key)
    builder->key = g_strdup (text);
  else
    add_value (builder, text);
}

static gboolean
handle_event (Builder *builder, const yaml_event_t *event, GError **error)
{
  gboolean is_mapping = event->type == YAML_MAPPING_START_EVENT;

  if (event->type == YAML_SCALAR_EVENT) {
    add_scalar (builder, (const char *) event->data.scalar.value);
  } else if (event->type == YAML_ALIAS_EVENT) {
    add_scalar (builder, "*alias");
  } else if (is_mapping || event->type == YAML_SEQUENCE_START_EVENT) {
    GsItem *item = builder->depth ? add_value (builder, NULL) : builder->open[0];
    return enter (builder, item, is_mapping, error);
  } else if (event->type == YAML_MAPPING_END_EVENT || event->type == YAML_SEQUENCE_END_EVENT) {
    g_assert (builder->depth > 0);
    g_clear_pointer (&builder->key, g_free);
    builder->depth--;
  }
  return TRUE;
}

static gboolean
parse_yaml (Builder *builder, const char *text, const char *form, GError **error)
{
  gboolean ok = TRUE, done = FALSE;
  yaml_parser_t parser;
  yaml_event_t event;

  if (!yaml_parser_initialize (&parser))
    return gs_fail (error, GS_ERROR_NO_MEMORY, "there is no memory to read it");
  yaml_parser_set_input_string (&parser, (const guchar *) text, strlen (text));
  while (ok && !done && yaml_parser_parse (&parser, &event)) {
    done = event.type == YAML_STREAM_END_EVENT;
    ok = handle_event (builder, &event, error);
    yaml_event_delete (&event);
  }
  if (ok && !done) {
    ok = gs_fail (error, GS_ERROR_INVALID, "it is not valid %s: line %zu: %s", form,
        parser.problem_mark.line + 1, parser.problem ? parser.problem : "no memory");
  }
  yaml_parser_delete (&parser);
  g_clear_pointer (&builder->key, g_free);
  return ok;
}

/* ---- JSON ---- */

static gboolean
add_json (Builder *builder, GsItem *item, const cJSON *value, GError **error)
{
  char number[G_ASCII_DTOSTR_BUF_SIZE];

  if (!cJSON_IsArray (value) && !cJSON_IsObject (value)) {
    item->text = cJSON_IsString (value) ? g_utf8_make_valid (value->valuestring, -1)
        : cJSON_IsNumber (value)
        ? g_strdup (g_ascii_dtostr (number, sizeof number, value->valuedouble))
        : cJSON_IsBool (value) ? g_strdup (cJSON_IsTrue (value) ? "true" : "false")
                               : g_strdup ("null");
    return TRUE;
  }
  if (!enter (builder, item, cJSON_IsObject (value), error))
    return FALSE;
  for (const cJSON *child = value->child; child; child = child->next)
    if (!add_json (builder, gs_item_add (item, child->string, NULL), child, error))
      return FALSE;
  builder->depth--;
  return TRUE;
}

/* What is not strictly JSON, such as a list with a last comma, is still YAML. */
GsItem *
gs_document_parse (const char *text, GError **error)
{
  const char *start = text + strspn (text, " \t\r\n");
  g_autoptr (cJSON) json = cJSON_ParseWithOpts (start, NULL, TRUE);
  g_autoptr (GsItem) root = g_new0 (GsItem, 1);
  Builder builder = { .open = { root } };
  gboolean ok = json  ? add_json (&builder, root, json, error)
      : *start == '<' ? parse_xml (&builder, start, error)
                      : parse_yaml (&builder, text, *start == '{' ? "JSON" : "YAML", error);

  return ok ? g_steal_pointer (&root) : NULL;
}

/* ---- Looking up ---- */

const GsItem *
gs_item_find (const GsItem *item, const char *key)
{
  for (guint i = 0; i < gs_item_n_children (item); i++) {
    const GsItem *child = gs_item_child (item, i);
    if (child->key && g_ascii_strcasecmp (child->key, key) == 0)
      return child;
  }
  return NULL;
}

const char *
gs_item_text (const GsItem *item)
{
  return item && item->text ? item->text : "";
}

double
gs_item_number (const GsItem *item, double fallback)
{
  const char *text = gs_item_text (item);
  char *end;
  double value = g_ascii_strtod (text, &end);

  return *text && !*end && isfinite (value) ? value : fallback;
}

gboolean
gs_item_flag (const GsItem *item, gboolean fallback)
{
  return g_ascii_strcasecmp (gs_item_text (item), fallback ? "false" : "true") == 0 ? !fallback
                                                                                    : fallback;
}
