/* Labels files: a name a line, perhaps numbered or in columns; or a list or map on any lines. */
#include "nn/import/import.h"
#include "nn/model/model.h"
#include "nn/model/text.h"

#include <string.h>

#define MAX_ENTRIES 4096
#define HEX_DIGITS "0123456789abcdefABCDEF"

/* Splits at any of @separators outside quotes. An apostrophe within a word opens no quote. */
static GStrv
split_fields (const char *text, const char *separators)
{
  g_autoptr (GStrvBuilder) fields = g_strv_builder_new ();
  const char *start = text;
  char quote = 0;

  for (const char *at = text;; at++) {
    if (!*at || (!quote && strchr (separators, *at))) {
      g_autofree char *field = g_strndup (start, at - start);
      g_strv_builder_add (fields, g_strstrip (field));
      if (!*at)
        return g_strv_builder_end (fields);
      start = at + 1;
    } else if (quote) {
      quote = *at == quote || *at == '\n' ? 0 : quote;
    } else if ((*at == '"' || *at == '\'') && (at == start || strchr (" \t:=", at[-1]))) {
      quote = *at;
    }
  }
}

static gboolean
is_blank (const char *entry)
{
  return entry[strspn (entry, " \t,;")] == 0 || *entry == '#' || g_str_has_prefix (entry, "sep=");
}

static GPtrArray *
filled_entries (const char *text, const char *separators)
{
  g_auto (GStrv) fields = split_fields (text, separators);
  GPtrArray *entries = g_ptr_array_new_with_free_func (g_free);

  for (guint i = 0; fields[i]; i++)
    if (!is_blank (fields[i]))
      g_ptr_array_add (entries, g_strdup (fields[i]));
  return entries;
}

static gboolean
parse_id (const char *text, guint *id)
{
  g_autofree char *word = gs_text_unquote (g_strdup (text));
  guint64 value = 0;
  gboolean valid = g_ascii_string_to_unsigned (word, 10, 0, G_MAXINT, &value, NULL);

  *id = (guint) value;
  return valid;
}

/* "3 bird", "3: bird", "3,bird,..", "bird,3" and "bird: 3" give the name; anything else NULL. */
static char *
split_numbered (const char *entry, guint *id)
{
  g_autoptr (GPtrArray) fields = filled_entries (entry, ",;\t:=|");
  g_autofree char *word = g_strndup (entry, strspn (entry, "0123456789"));
  const char *rest = entry + strlen (word);

  if (fields->len >= 2 && parse_id (fields->pdata[0], id))
    return g_strdup (fields->pdata[1]);
  if (fields->len == 2 && parse_id (fields->pdata[1], id))
    return g_strdup (fields->pdata[0]);
  rest += *rest == '.' || *rest == ')';
  return *rest == ' ' && parse_id (word, id) ? g_strdup (rest) : NULL;
}

static gboolean
is_numbered (const char *entry)
{
  guint id;
  g_autofree char *name = split_numbered (entry, &id);
  return name != NULL;
}

static GPtrArray *
find_entries (const char *text)
{
  g_autofree char *body = g_strstrip (g_strdup (text));
  gsize length = strlen (body);

  if (length >= 2 && strchr ("[{", body[0]) && strchr ("]}", body[length - 1])) {
    body[length - 1] = 0;
    return filled_entries (body + 1, ",\n");
  }

  g_autoptr (GPtrArray) lines = filled_entries (body, "\n");
  if (lines->len != 1)
    return g_steal_pointer (&lines);

  g_autoptr (GPtrArray) items = filled_entries (lines->pdata[0], ",;\t");
  gboolean one_numbered =
      items->len == 2 && is_numbered (lines->pdata[0]) && !is_numbered (items->pdata[0]);
  return g_ptr_array_ref (one_numbered ? lines : items);
}

/* JSON's \uXXXX, within the basic plane. */
static char *
decode_escapes (const char *text)
{
  GString *decoded = g_string_new (NULL);

  while (*text) {
    gboolean escapes = g_str_has_prefix (text, "\\u") && strspn (text + 2, HEX_DIGITS) >= 4;
    g_autofree char *digits = escapes ? g_strndup (text + 2, 4) : NULL;
    gunichar code = digits ? (gunichar) g_ascii_strtoull (digits, NULL, 16) : 0;

    if (code && g_unichar_validate (code)) {
      g_string_append_unichar (decoded, code);
      text += strlen ("\\uXXXX");
    } else {
      g_string_append_c (decoded, *text++);
    }
  }
  return g_string_free (decoded, FALSE);
}

/* The name in "road,128,64,128" or "road:128,64,128::"; or NULL. */
static char *
name_before_colour (const char *entry)
{
  g_autoptr (GPtrArray) fields = filled_entries (entry, ",;\t:");
  guint level;

  for (guint i = 1; i < 4; i++) {
    if (i >= fields->len || !parse_id (fields->pdata[i], &level))
      return NULL;
  }
  return g_strdup (fields->pdata[0]);
}

/* If every line but a header has a colour after its name, leaves the names. */
static void
drop_colours (GPtrArray *entries)
{
  g_autoptr (GPtrArray) names = g_ptr_array_new_with_free_func (g_free);

  for (guint i = 0; i < MIN (entries->len, MAX_ENTRIES); i++) {
    char *name = name_before_colour (entries->pdata[i]);
    if (name)
      g_ptr_array_add (names, name);
    else if (i > 0)
      return;
  }
  if (names->len > 0) {
    g_ptr_array_set_size (entries, 0);
    g_ptr_array_extend_and_steal (entries, g_steal_pointer (&names));
  }
}

/* Without a YAML list's dash, or the empty columns that spreadsheets add. */
static char *
clean_name (const char *entry)
{
  g_autofree char *name = decode_escapes (entry + (g_str_has_prefix (entry, "- ") ? 2 : 0));

  for (gsize end = strlen (name); end > 0 && strchr (",; \t", name[end - 1]); end--)
    name[end - 1] = 0;
  return gs_printable (gs_text_unquote (name), -1);
}

static GStrv
fail_entry (GError **error, const char *entry, const char *fault)
{
  g_autofree char *shown = gs_printable (entry, -1);
  g_set_error (error, GS_ERROR, GS_ERROR_INVALID, "'%s' %s", shown, fault);
  return NULL;
}

/* Lines before the first numbered one are a header. */
static GStrv
names_by_id (const GPtrArray *entries, GError **error)
{
  g_autoptr (GPtrArray) names = g_ptr_array_new_with_free_func (g_free);

  for (guint i = 0; i < entries->len; i++) {
    guint id;
    g_autofree char *name = split_numbered (entries->pdata[i], &id);

    if (!name && names->len == 0)
      continue;
    if (!name || id >= GS_MAX_CLASSES)
      return fail_entry (error, entries->pdata[i], "lacks a class id from 0 to 255");
    while (names->len <= id)
      g_ptr_array_add (names, g_strdup (""));
    if (*(char *) names->pdata[id])
      return fail_entry (error, entries->pdata[i], "repeats a class id");
    g_free (names->pdata[id]);
    names->pdata[id] = clean_name (name);
  }
  g_ptr_array_add (names, NULL);
  return (GStrv) g_ptr_array_free (g_steal_pointer (&names), FALSE);
}

GStrv
gs_labels_parse (const char *text, GError **error)
{
  g_autoptr (GPtrArray) entries = find_entries (text);
  guint n_numbered = 0;

  for (guint i = 0; i < MIN (entries->len, MAX_ENTRIES); i++)
    n_numbered += is_numbered (entries->pdata[i]);
  if (n_numbered > 0 && 2 * n_numbered >= entries->len)
    return names_by_id (entries, error);
  drop_colours (entries);
  if (entries->len == 0 || entries->len > GS_MAX_CLASSES) {
    g_set_error (error, GS_ERROR, GS_ERROR_INVALID, "there must be 1 to %d class names, not %u",
        GS_MAX_CLASSES, entries->len);
    return NULL;
  }

  GStrv names = g_new0 (char *, entries->len + 1);
  for (guint i = 0; i < entries->len; i++)
    names[i] = clean_name (entries->pdata[i]);
  return names;
}

GStrv
gs_labels_from_bytes (GBytes *bytes, GError **error)
{
  g_autofree char *text = gs_text_decode (bytes, error);
  return text ? gs_labels_parse (text, error) : NULL;
}

GStrv
gs_labels_load (const char *path, GError **error)
{
  g_autoptr (GBytes) bytes = gs_read_file (path, GS_MAX_TEXT_BYTES, NULL, error);
  GStrv names = bytes ? gs_labels_from_bytes (bytes, error) : NULL;
  g_autofree char *shown = gs_escape (path);

  if (!names)
    g_prefix_error (error, "labels file %s: ", shown);
  return names;
}
