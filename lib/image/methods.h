/* The GEnums of sampling methods. Their values are GsMethod's. */
#pragma once

#include <glib-object.h>

#include "image/pass.h"

/* g_enum_register_static(), under another name if that one is taken: a process may hold both the
 * plugin and the Python package. */
GType gs_enum_register (const char *name, const GEnumValue *values);

#define GS_TYPE_RESIZE_METHOD (gs_resize_method_get_type ())
GType gs_resize_method_get_type (void);

#define GS_TYPE_WARP_METHOD (gs_warp_method_get_type ())
GType gs_warp_method_get_type (void);
