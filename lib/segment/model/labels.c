/* Labels files: a name a line, perhaps numbered or in columns; or a list or mapping. */
#include "segment/model/labels.h"

#include "base/escape.h"
#include "base/file.h"
#include "segment/model/network.h"
#include "segment/model/values.h"

#include <string.h>

#define MAX_ENTRIES 4096
#define MAX_TITLE_LINES 8

/* ---- Fields ---- */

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

static gboolean
is_number (const char *text)
{
  g_autofree char *pointed = g_strdelimit (g_strdup (text), ",", '.');
  double value;

  return gs_text_to_number (pointed, &value, NULL);
}

/* "3 bird", "3: bird", "3,bird,..", "3,0.2,bird", "bird,3" and "bird: 3" give the name; anything
 * else NULL. */
static char *
split_numbered (const char *entry, guint *id)
{
  g_autoptr (GPtrArray) fields = filled_entries (entry, ",;\t:=|");
  g_autofree char *word = g_strndup (entry, strspn (entry, "0123456789"));
  const char *rest = entry + strlen (word);

  if (fields->len >= 2 && parse_id (fields->pdata[0], id)) {
    guint column = 1;

    while (column < fields->len && is_number (fields->pdata[column]))
      column++;
    return g_strdup (fields->pdata[column < fields->len ? column : 1]);
  }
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

/* ---- Collecting names ---- */

static GPtrArray *
new_names (void)
{
  return g_ptr_array_new_with_free_func (g_free);
}

/* @entry is what an error quotes. @name may be NULL, which is one. */
static gboolean
set_name (GPtrArray *names, guint id, const char *name, const char *entry, GError **error)
{
  g_autofree char *shown = gs_printable (entry, -1), *plain = g_strdup (name);

  if (!name || id > GS_MAX_OBJECT_CLASSES)
    return gs_fail (error, GS_ERROR_INVALID, "'%s' lacks a name, or a class id from 0 to %d", shown,
        GS_MAX_OBJECT_CLASSES - 1);
  while (names->len <= id)
    g_ptr_array_add (names, g_strdup (""));
  if (*(char *) names->pdata[id])
    return gs_fail (error, GS_ERROR_INVALID, "'%s' repeats a class id", shown);
  g_free (names->pdata[id]);
  names->pdata[id] = gs_printable (g_strstrip (plain), -1);
  return TRUE;
}

static gboolean
check_count (guint count, GError **error)
{
  return (count > 0 && count <= GS_MAX_OBJECT_CLASSES) ||
      gs_fail (error, GS_ERROR_INVALID, "there must be 1 to %d class names, not %u",
          GS_MAX_OBJECT_CLASSES, count);
}

static GStrv
finish_names (GPtrArray *names, GError **error)
{
  if (!check_count (names->len - (names->len > 1 && !*(char *) names->pdata[0]), error))
    return NULL;
  g_ptr_array_add (names, NULL);
  return g_strdupv ((GStrv) names->pdata);
}

/* ---- JSON, YAML and Python ---- */

static gboolean
add_item (GPtrArray *names, const GsItem *item, guint index, GError **error)
{
  const GsItem *record_id = gs_item_find (item, "id"), *record_name = gs_item_find (item, "name");
  const char *name = record_name ? record_name->text : item->text;
  guint id = index;

  if (record_id) {
    name = parse_id (gs_item_text (record_id), &id) ? name : NULL;
  } else if (item->key && !parse_id (item->key, &id)) {
    name = parse_id (gs_item_text (item), &id) ? item->key : NULL;
  }
  return set_name (names, id, name, item->key ? item->key : name ? name : "an entry", error);
}

GStrv
gs_labels_from_item (const GsItem *item, GError **error)
{
  g_autoptr (GPtrArray) names = new_names ();

  if (!check_count (gs_item_n_children (item), error))
    return NULL;
  for (guint i = 0; i < gs_item_n_children (item); i++)
    if (!add_item (names, gs_item_child (item, i), i, error))
      return NULL;
  return finish_names (names, error);
}

/* The names in a Hugging Face config.json, a data set's YAML or COCO's annotations; or NULL. */
static const GsItem *
find_names (const GsItem *root)
{
  static const char *const keys[] = { "id2label", "names", "categories", "labels", "classes" };

  for (gsize i = 0; i < G_N_ELEMENTS (keys); i++)
    if (gs_item_n_children (gs_item_find (root, keys[i])))
      return gs_item_find (root, keys[i]);
  return NULL;
}

/* ---- Typed text ---- */

/* Without a YAML list's dash, the empty columns that spreadsheets add, or quotes. NULL stays so. */
static char *
clean_name (const char *entry)
{
  char *name = entry ? g_strdup (entry + (g_str_has_prefix (entry, "- ") ? 2 : 0)) : NULL;

  for (gsize end = name ? strlen (name) : 0; end > 0 && strchr (",; \t", name[end - 1]); end--)
    name[end - 1] = 0;
  return name ? gs_text_unquote (name) : NULL;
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

/* Lines before the first numbered one are a header. */
static GStrv
read_list (GPtrArray *entries, GError **error)
{
  g_autoptr (GPtrArray) names = new_names ();
  guint n_numbered = 0;

  for (guint i = 0; i < MIN (entries->len, MAX_ENTRIES); i++)
    n_numbered += is_numbered (entries->pdata[i]);

  const gboolean by_id = n_numbered > 0 && 2 * n_numbered >= entries->len;
  if (!by_id)
    drop_colours (entries);
  if (!by_id && !check_count (entries->len, error))
    return NULL;
  for (guint i = 0, id = 0; i < entries->len; id = ++i) {
    const char *entry = entries->pdata[i];
    g_autofree char *field = by_id ? split_numbered (entry, &id) : g_strdup (entry);
    g_autofree char *name = clean_name (field);

    if ((name || names->len > 0) && !set_name (names, id, name, entry, error))
      return NULL;
  }
  return finish_names (names, error);
}

/* ---- Tables with a header ---- */

typedef struct {
  const char *separator;
  guint header, n_columns;
  int name, id; /* columns, or -1 */
} Table;

/* Spaces may come in runs. */
static GStrv
split_row (const Table *table, const char *line)
{
  return *table->separator == ' ' ? g_regex_split_simple ("\\s+", line, 0, 0)
                                  : split_fields (line, table->separator);
}

static int
find_column (GStrv titles, GStrv row, const char *pattern, gboolean numeric)
{
  for (int i = 0; titles[i] && row[i]; i++)
    if (is_number (row[i]) == numeric &&
        g_regex_match_simple (pattern, gs_text_unquote (titles[i]), G_REGEX_CASELESS, 0))
      return i;
  return -1;
}

/* Whether line table->header, cut at table->separator, names a column of names. */
static gboolean
read_header (Table *table, const GPtrArray *lines)
{
  g_auto (GStrv) titles = split_row (table, lines->pdata[table->header]);
  g_auto (GStrv) row = split_row (table, lines->pdata[table->header + 1]);

  table->n_columns = g_strv_length (titles);
  if (table->n_columns < 2 || table->n_columns > MAX_ENTRIES ||
      is_numbered (lines->pdata[table->header]))
    return FALSE;
  table->name = find_column (titles, row, "^((class|label|category)[ _-]?)?names?$", FALSE);
  if (table->name < 0)
    table->name = find_column (titles, row, "^(label|class|category)$", FALSE);
  table->id = find_column (titles, row, "^((class|label|category)[ _-]?)?(id|idx|index)$", TRUE);
  if (table->id < 0 && find_column (titles, row, "^(?!(r|red)$)", TRUE) == 0)
    table->id = 0;
  return table->name >= 0 && (table->id >= 0 || *table->separator != ' ');
}

static gboolean
find_table (Table *table, const GPtrArray *lines)
{
  static const char *const separators[] = { "\t", ";", ",", "|", " " };

  for (guint line = 0; line + 1 < lines->len && line < MAX_TITLE_LINES; line++) {
    for (gsize i = 0; i < G_N_ELEMENTS (separators); i++) {
      *table = (Table){ .separator = separators[i], .header = line };
      if (read_header (table, lines))
        return TRUE;
    }
  }
  return FALSE;
}

static GStrv
read_table (const Table *table, const GPtrArray *lines, GError **error)
{
  g_autoptr (GPtrArray) names = new_names ();
  const gboolean takes_rest = *table->separator == ' ' && table->name + 1 == (int) table->n_columns;

  if (!check_count (lines->len - table->header - 1, error))
    return NULL;
  for (guint i = table->header + 1; i < lines->len; i++) {
    g_auto (GStrv) row = split_row (table, lines->pdata[i]);
    guint id = i - table->header - 1;
    gboolean whole = MAX (table->name, table->id) < (int) g_strv_length (row) &&
        (table->id < 0 || parse_id (row[table->id], &id));
    g_autofree char *rest = whole && takes_rest ? g_strjoinv (" ", row + table->name) : NULL;
    g_autofree char *name = whole ? clean_name (rest ? rest : row[table->name]) : NULL;

    if (!set_name (names, id, name, lines->pdata[i], error))
      return NULL;
  }
  return finish_names (names, error);
}

/* ---- Files ---- */

/* Programs quote their strings. Brackets with bare words in them were typed, by no grammar. */
GStrv
gs_labels_parse (const char *text, GError **error)
{
  g_autoptr (GsItem) root = gs_document_parse (text, NULL);
  const char first = text[strspn (text, " \t\n")];
  const GsItem *item = find_names (root);
  Table table;

  if (!item && (first == '[' || first == '{') && strpbrk (text, "\"'"))
    item = root;

  GStrv names = gs_labels_from_item (item, NULL);
  if (names)
    return names;

  g_autoptr (GPtrArray) entries = find_entries (text);
  return find_table (&table, entries) ? read_table (&table, entries, error)
                                      : read_list (entries, error);
}

GStrv
gs_labels_from_bytes (GBytes *bytes, GError **error)
{
  g_autofree char *text = gs_text_decode_typed (bytes, error);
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
