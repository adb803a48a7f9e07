/* The GEnums of sampling methods. Their values are GsMethod's. */
#pragma once

#include <glib-object.h>

#include "image/pass.h"

#define GS_TYPE_RESIZE_METHOD (gs_resize_method_get_type ())
GType gs_resize_method_get_type (void);

#define GS_TYPE_WARP_METHOD (gs_warp_method_get_type ())
GType gs_warp_method_get_type (void);
