#include "image/lens/document.h"

#include <string.h>
#include <yaml.h>

typedef struct {
  GsNode *open[GS_DOCUMENT_MAX_DEPTH]; /* from the root inwards */
  gboolean is_mapping[GS_DOCUMENT_MAX_DEPTH];
  int depth;
  char *key; /* a YAML key that awaits its value */
} Builder;

void
gs_node_free (GsNode *node)
{
  g_clear_pointer (&node->children, g_ptr_array_unref);
  g_free (node->key);
  g_free (node->text);
  g_free (node);
}

/* Takes @key. */
static GsNode *
add_node (Builder *builder, char *key)
{
  GsNode *parent = builder->open[builder->depth], *node = g_new0 (GsNode, 1);

  if (!parent->children)
    parent->children = g_ptr_array_new_with_free_func ((GDestroyNotify) gs_node_free);
  node->key = key;
  g_ptr_array_add (parent->children, node);
  return node;
}

static gboolean
enter (Builder *builder, GsNode *node, gboolean is_mapping, GError **error)
{
  if (builder->depth + 1 == GS_DOCUMENT_MAX_DEPTH)
    return gs_fail (error, GS_ERROR_INVALID, "it nests over %d deep", GS_DOCUMENT_MAX_DEPTH);
  builder->open[++builder->depth] = node;
  builder->is_mapping[builder->depth] = is_mapping;
  return TRUE;
}

/* ---- XML ---- */

static void
start_element (GMarkupParseContext *context, const char *name, const char **attributes,
    const char **values, gpointer builder, GError **error)
{
  /* OpenCV names a list's items "_". */
  enter (
      builder, add_node (builder, g_str_equal (name, "_") ? NULL : g_strdup (name)), TRUE, error);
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

  char *trimmed = g_strstrip (g_strndup (text, size));

  if (*trimmed)
    add_node (builder, NULL)->text = trimmed;
  else
    g_free (trimmed);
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

/* ---- YAML, of which JSON is a subset ---- */

static void
add_scalar (Builder *builder, const char *text)
{
  if (builder->is_mapping[builder->depth] && !builder->key)
    builder->key = g_strdup (text);
  else
    add_node (builder, g_steal_pointer (&builder->key))->text = g_strdup (text);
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
    GsNode *node =
        builder->depth ? add_node (builder, g_steal_pointer (&builder->key)) : builder->open[0];
    return enter (builder, node, is_mapping, error);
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

static char *
blank_until (char *from, const char *end_mark)
{
  char *end = strstr (from, end_mark);

  for (end = end ? end + strlen (end_mark) : strchr (from, '\0'); from < end; from++)
    *from = *from == '\n' ? '\n' : ' ';
  return end;
}

/* OpenCV puts C++ comments in its JSON. */
static void
blank_json_comments (char *text)
{
  gboolean in_string = FALSE;

  for (char *c = text; *c;) {
    if (!in_string && c[0] == '/' && (c[1] == '/' || c[1] == '*')) {
      c = blank_until (c, c[1] == '/' ? "\n" : "*/");
      continue;
    }
    in_string ^= *c == '"';
    c += in_string && c[0] == '\\' && c[1] ? 2 : 1;
  }
}

/* Returns UTF-8 with no byte order mark. Text in a legacy encoding can only matter in a comment. */
static char *
decode (const char *bytes, gsize size)
{
  if (size >= 2 && (!memcmp (bytes, "\xFF\xFE", 2) || !memcmp (bytes, "\xFE\xFF", 2)))
    return g_convert (bytes, size, "UTF-8", "UTF-16", NULL, NULL, NULL);
  if (memchr (bytes, '\0', size))
    return NULL;

  gsize mark = size >= 3 && !memcmp (bytes, "\xEF\xBB\xBF", 3) ? 3 : 0;
  return g_utf8_make_valid (bytes + mark, size - mark);
}

GsNode *
gs_document_parse (const char *bytes, gsize size, GError **error)
{
  g_autofree char *text = size ? decode (bytes, size) : g_strdup ("");
  g_autoptr (GsNode) root = g_new0 (GsNode, 1);
  Builder builder = { .open = { root } };

  if (!text) {
    g_set_error_literal (error, GS_ERROR, GS_ERROR_INVALID, "it is not a text file");
    return NULL;
  }
  const char *start = text + strspn (g_strdelimit (text, "\t", ' '), " \r\n");
  gboolean is_json = *start == '{' || *start == '/';
  if (is_json)
    blank_json_comments (text);
  /* OpenCV's "%YAML:1.0" is no valid directive, and OpenCV 2 writes no "---" after it. */
  for (char *c = strstr (text, "%YAML"); c; c = strstr (c + 1, "%YAML"))
    *c = c == text || c[-1] == '\n' ? '#' : *c;
  /* Nor is its escape for an apostrophe valid. No value that matters holds one. */
  for (char *c = strchr (text, '\\'); c && c[1]; c = strchr (c + 2, '\\'))
    *c = c[1] == '\'' ? ' ' : *c;

  gboolean ok = *start == '<' ? parse_xml (&builder, start, error)
                              : parse_yaml (&builder, text, is_json ? "JSON" : "YAML", error);
  return ok ? g_steal_pointer (&root) : NULL;
}
