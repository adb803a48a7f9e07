#include "segment/classes.h"

#define MAX_NAMES_IN_ERROR 30
#define MAX_IDS 1000

static char *
list_classes (const GsMaskOutput *mask)
{
  GString *text = g_string_new (NULL);

  g_string_printf (text, "its ids 0 to %u are ", mask->n_classes - 1);
  for (guint i = 0; i < MIN (mask->n_classes, MAX_NAMES_IN_ERROR); i++)
    g_string_append_printf (text, "%s%s", i ? ", " : "", mask->class_names[i]);
  if (mask->n_classes > MAX_NAMES_IN_ERROR)
    g_string_append (text, " and more");
  return g_string_free (text, FALSE);
}

gboolean
gs_class_set_parse (GsClassSet *set, const GsMaskOutput *mask, const char *classes, GError **error)
{
  g_auto (GStrv) words = g_strsplit (classes ? classes : "", ",", -1);
  GsClassSet found = { 0 };
  gboolean any = FALSE;

  for (char **word = words; *word; word++) {
    if (!*g_strstrip (*word))
      continue;
    const int id = gs_mask_find_class (mask, *word);
    if (id < 0) {
      g_autofree char *list = list_classes (mask);
      return gs_fail (
          error, GS_ERROR_INVALID, "classes: the model has no class '%s'; %s", *word, list);
    }
    found.bits[id / 32] |= 1U << id % 32;
    any = TRUE;
  }
  for (int id = 0; !any && id < (int) mask->n_classes; id++)
    found.bits[id / 32] |= (guint32) (id != mask->background && id != mask->ignored) << id % 32;
  found.is_everything = !any && mask->background < 0 && !mask->independent;
  *set = found;
  return TRUE;
}

gboolean
gs_class_set_check_hides (
    const GsClassSet *set, const GsMaskOutput *mask, const char *render, GError **error)
{
  if (!set->is_everything)
    return TRUE;

  g_autofree char *list = list_classes (mask);
  return gs_fail (error, GS_ERROR_INVALID,
      "the model has no background class, so render=%s needs classes=NAME,... to say what the "
      "foreground is; %s",
      render, list);
}

gboolean
gs_ids_parse (const char *objects, GArray *ids, GError **error)
{
  g_auto (GStrv) words = g_strsplit_set (objects ? objects : "", ", ", -1);
  guint count = 0;

  for (char **word = words; *word; word++) {
    guint64 id;

    if (!**word)
      continue;
    if (!g_ascii_string_to_unsigned (*word, 10, 1, G_MAXINT, &id, NULL))
      return gs_fail (
          error, GS_ERROR_INVALID, "objects takes track ids from 1, as \"3,7\", not '%s'", *word);
    if (++count > MAX_IDS)
      return gs_fail (error, GS_ERROR_UNSUPPORTED, "objects is over the limit of %d ids", MAX_IDS);
    if (ids)
      g_array_append_vals (ids, &(int){ id }, 1);
  }
  return TRUE;
}
