#include "elements/segment/properties.h"

/* A property's id is its setting's index plus one. */
void
gst_gpuseg_properties_install (GObjectClass *klass)
{
  GParamSpec *spec;

  for (guint i = 0; (spec = gs_setting_describe (i, GST_PARAM_MUTABLE_PLAYING)); i++) {
    if (G_IS_PARAM_SPEC_POINTER (spec)) {
      g_autoptr (GParamSpec) plain = g_param_spec_ref_sink (spec);
      spec = gst_param_spec_array (plain->name, g_param_spec_get_nick (plain),
          g_param_spec_get_blurb (plain),
          g_param_spec_double (
              "value", "Value", "One of the numbers", -G_MAXDOUBLE, G_MAXDOUBLE, 0, plain->flags),
          plain->flags);
    } else if (G_IS_PARAM_SPEC_ENUM (spec)) {
      gst_type_mark_as_plugin_api (spec->value_type, 0);
    } else if (gs_setting_get_group (i) == GS_SETTINGS_FRAME && !G_IS_PARAM_SPEC_STRING (spec)) {
      spec->flags |= GST_PARAM_CONTROLLABLE;
    }
    g_object_class_install_property (klass, i + 1, spec);
  }
}

GsSettings *
gst_gpuseg_properties_with (const GsSettings *settings, guint id, const GValue *value)
{
  if (!GST_VALUE_HOLDS_ARRAY (value))
    return gs_settings_with (settings, id - 1, value);

  GsNumbers numbers = { .count = gst_value_array_get_size (value) };
  GValue pointer = G_VALUE_INIT;

  for (guint i = 0; i < MIN (numbers.count, G_N_ELEMENTS (numbers.values)); i++)
    numbers.values[i] = g_value_get_double (gst_value_array_get_value (value, i));
  g_value_set_pointer (g_value_init (&pointer, G_TYPE_POINTER), &numbers);
  return gs_settings_with (settings, id - 1, &pointer);
}

void
gst_gpuseg_properties_get (const GsSettings *settings, guint id, GValue *value)
{
  GValue pointer = G_VALUE_INIT;

  if (!GST_VALUE_HOLDS_ARRAY (value)) {
    gs_settings_get (settings, id - 1, value);
    return;
  }
  gs_settings_get (settings, id - 1, g_value_init (&pointer, G_TYPE_POINTER));

  const GsNumbers *numbers = g_value_get_pointer (&pointer);
  for (guint i = 0; i < MIN (numbers->count, G_N_ELEMENTS (numbers->values)); i++) {
    GValue number = G_VALUE_INIT;
    g_value_set_double (g_value_init (&number, G_TYPE_DOUBLE), numbers->values[i]);
    gst_value_array_append_and_take_value (value, &number);
  }
}
