#include "image/methods.h"

GType
gs_enum_register (const char *name, const GEnumValue *values)
{
  g_autoptr (GString) unused = g_string_new (name);

  while (g_type_from_name (unused->str))
    g_string_append_c (unused, '+');
  return g_enum_register_static (unused->str, values);
}

static GType
register_once (gsize *type, const char *name, const GEnumValue *values)
{
  if (g_once_init_enter (type))
    g_once_init_leave (type, gs_enum_register (name, values));
  return *type;
}

GType
gs_resize_method_get_type (void)
{
  static const GEnumValue values[] = {
    { GS_METHOD_NEAREST, "Nearest neighbour", "nearest-neighbour" },
    { GS_METHOD_BILINEAR, "Bilinear, 2 taps (OpenCV's)", "bilinear" },
    { GS_METHOD_4TAP, "Sinc, 4 taps", "4-tap" },
    { GS_METHOD_LANCZOS, "Lanczos, widened on reduction", "lanczos" },
    { GS_METHOD_BILINEAR2, "Bilinear, widened on reduction (PIL's)", "bilinear2" },
    { GS_METHOD_SINC, "Sinc, widened on reduction", "sinc" },
    { GS_METHOD_HERMITE, "Hermite, widened on reduction", "hermite" },
    { GS_METHOD_SPLINE, "B-spline, widened on reduction", "spline" },
    { GS_METHOD_CATROM, "Catmull-Rom, widened on reduction", "catrom" },
    { GS_METHOD_MITCHELL, "Mitchell, widened on reduction", "mitchell" },
    { GS_METHOD_BICUBIC, "Bicubic, 4 taps (OpenCV's)", "bicubic" },
    { GS_METHOD_AREA, "The mean of the area that each pixel covers", "area" },
    { 0 },
  };
  static gsize type;

  return register_once (&type, "GstGpusegResizeMethod", values);
}

GType
gs_warp_method_get_type (void)
{
  static const GEnumValue values[] = {
    { GS_METHOD_NEAREST, "Nearest neighbour", "nearest-neighbour" },
    { GS_METHOD_BILINEAR, "Bilinear", "bilinear" },
    { GS_METHOD_BICUBIC, "Bicubic (OpenCV's)", "bicubic" },
    { 0 },
  };
  static gsize type;

  return register_once (&type, "GstGpusegWarpMethod", values);
}
