#include "run/values.h"

#include "base/error.h"

#include <gst/base/gstbasetransform.h>
#include <string.h>

static gboolean
is_colour (const GParamSpec *spec)
{
  return G_IS_PARAM_SPEC_UINT (spec) && g_str_has_suffix (spec->name, "-color");
}

/* As in CSS: #rgb, #rgba, #rrggbb or #rrggbbaa. @digits follow the #. */
static gboolean
read_css_colour (const char *digits, GValue *value)
{
  const gsize length = strlen (digits), each = length < 6 ? 1 : 2;
  guint channels[4] = { [3] = 0xff };

  if (!g_regex_match_simple (
          "^([[:xdigit:]]{3,4}|([[:xdigit:]]{2}){3,4})\\z", digits, G_REGEX_RAW, 0))
    return FALSE;
  for (gsize i = 0; i < length; i += each)
    channels[i / each] =
        g_ascii_xdigit_value (digits[i]) << 4 | g_ascii_xdigit_value (digits[i + each - 1]);
  g_value_set_uint (value, channels[3] << 24 | channels[0] << 16 | channels[1] << 8 | channels[2]);
  return TRUE;
}

static gboolean
read_value (GParamSpec *spec, const char *text, GValue *value)
{
  if (G_VALUE_HOLDS_STRING (value)) {
    g_value_set_string (value, text);
    return TRUE;
  }
  if (is_colour (spec) && *text == '#')
    return read_css_colour (text + 1, value);
  /* 112233 is no decimal number to whoever left the # out. */
  if (is_colour (spec) && strlen (text) == 6 && g_ascii_isdigit (text[1]))
    return FALSE;
  return *text && gst_value_deserialize_with_pspec (value, text, spec) &&
      !g_param_value_validate (spec, value);
}

static char *
describe_values (GParamSpec *spec)
{
  if (is_colour (spec))
    return g_strdup ("#rrggbb, #rrggbbaa or 0xAARRGGBB");
  if (G_IS_PARAM_SPEC_BOOLEAN (spec))
    return g_strdup ("true or false");
  if (G_IS_PARAM_SPEC_INT (spec))
    return g_strdup_printf ("a whole number from %d to %d", G_PARAM_SPEC_INT (spec)->minimum,
        G_PARAM_SPEC_INT (spec)->maximum);
  if (G_IS_PARAM_SPEC_UINT (spec))
    return g_strdup_printf ("a whole number from %u to %u", G_PARAM_SPEC_UINT (spec)->minimum,
        G_PARAM_SPEC_UINT (spec)->maximum);
  if (G_IS_PARAM_SPEC_DOUBLE (spec))
    return g_strdup_printf ("a number from %g to %g", G_PARAM_SPEC_DOUBLE (spec)->minimum,
        G_PARAM_SPEC_DOUBLE (spec)->maximum);
  if (GST_IS_PARAM_SPEC_ARRAY_LIST (spec))
    return g_strdup_printf ("a list such as \"<1,2>\". %s", g_param_spec_get_blurb (spec));
  if (!G_IS_PARAM_SPEC_ENUM (spec))
    return g_strdup (g_param_spec_get_blurb (spec));

  const GEnumClass *choices = G_PARAM_SPEC_ENUM (spec)->enum_class;
  GString *text = g_string_new ("one of");
  for (guint i = 0; i < choices->n_values; i++)
    g_string_append_printf (text, " %s", choices->values[i].value_nick);
  return g_string_free (text, FALSE);
}

gboolean
gs_run_set_value (GstElement *element, GParamSpec *spec, const char *text, GError **error)
{
  g_auto (GValue) value = G_VALUE_INIT;

  if (read_value (spec, text, g_value_init (&value, spec->value_type))) {
    g_object_set_property (G_OBJECT (element), spec->name, &value);
    return TRUE;
  }
  g_autofree char *right = describe_values (spec);
  return gs_fail (
      error, GS_ERROR_INVALID, "'%s' is no value for %s, which takes %s", text, spec->name, right);
}

gboolean
gs_run_can_set (const GParamSpec *spec)
{
  return spec->flags & G_PARAM_WRITABLE && !G_IS_PARAM_SPEC_OBJECT (spec);
}

char *
gs_run_list_properties (GstElement *element)
{
  guint count;
  g_autofree GParamSpec **specs =
      g_object_class_list_properties (G_OBJECT_GET_CLASS (element), &count);
  GString *names = g_string_new (NULL);

  for (guint i = 0; i < count; i++) {
    if (gs_run_can_set (specs[i]) && !g_type_is_a (GST_TYPE_BASE_TRANSFORM, specs[i]->owner_type))
      g_string_append_printf (names, " %s", specs[i]->name);
  }
  return g_string_free (names, FALSE);
}
