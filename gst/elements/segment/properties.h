/* A segmenter's settings as an element's properties. */
#pragma once

#include "segment/settings.h"

#include <gst/gst.h>

void gst_gpuseg_properties_install (GObjectClass *klass);

/* Returns a copy of @settings in which the property @id has @value. */
GsSettings *gst_gpuseg_properties_with (const GsSettings *settings, guint id, const GValue *value);
void gst_gpuseg_properties_get (const GsSettings *settings, guint id, GValue *value);
