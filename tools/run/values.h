/* Properties as they are typed. */
#pragma once

#include <gst/gst.h>

/* Sets the property @spec of @element. An error says which values it takes. */
gboolean gs_run_set_value (GstElement *element, GParamSpec *spec, const char *text, GError **error);

/* The names of those that can be set, each after a space. */
char *gs_run_list_properties (GstElement *element);

gboolean gs_run_can_set (const GParamSpec *spec);
