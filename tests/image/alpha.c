/* What cannot be seen must not colour what can. */
#include <math.h>
#include <string.h>

#include "judge.h"
#include "support/support.h"

static const struct {
  GsMapKind map;
  GsMethod method;
} ways[] = { { GS_MAP_RESIZE, GS_METHOD_BILINEAR }, { GS_MAP_PERSPECTIVE, GS_METHOD_BILINEAR },
  { GS_MAP_RESIZE, GS_METHOD_LANCZOS }, { GS_MAP_PERSPECTIVE, GS_METHOD_BICUBIC } };

/* Stripes two pixels wide, of the colours 0xAARRGGBB. */
static Picture *
paint_stripes (const GsFrameDesc *desc, guint32 even, guint32 odd)
{
  Picture *picture = picture_new (desc, LAYOUT_ALIGNED);

  for (int i = 0; i < desc->width * desc->height; i++)
    picture_paint (picture, i % desc->width, i / desc->width, i % desc->width & 2 ? odd : even);
  return picture;
}

/* Each output pixel lies midway between two stripes. */
static Picture *
halve_stripes (
    GsDevice *device, const GsPassConfig *config, guint32 shown, guint32 hidden, guint32 border)
{
  g_autoptr (GsPass) pass = build_pass (device, config);
  g_autoptr (Picture) in = paint_stripes (&config->in, shown, hidden);
  Picture *out = picture_new (&config->out, LAYOUT_ALIGNED);
  GsGeometry geometry = gs_geometry_default (config);

  geometry.border = border;
  geometry.source = (GsRect){ 1, 0, 2 * config->out.width, 2 * config->out.height };
  memcpy (geometry.matrix, (double[]){ 2, 0, 0.5, 0, 2, 0.5 }, 6 * sizeof (double));
  run_pass (device, pass, in, out, &geometry);
  return out;
}

static void
assert_middle_is (const Picture *picture, guint32 argb)
{
  for (int x = 4; x < picture->desc.width - 4; x++)
    assert_pixel (picture, x, picture->desc.height / 2, argb, 1);
}

static void
test_edges_keep_their_colour (GsDevice *device)
{
  static const char *const formats[] = { "RGBA", "A420", "AYUV", "BGRA", "ARGB", "ABGR" };

  for (guint i = 0; i < count_cases (device, 2, G_N_ELEMENTS (formats)); i++) {
    for (guint w = 0; w < count_cases (device, 2, G_N_ELEMENTS (ways)); w++) {
      GsPassConfig config = { describe (formats[i], 162, 80), describe (formats[i], 80, 40),
        .map = ways[w].map, .method = ways[w].method };
      g_autoptr (Picture) white = halve_stripes (device, &config, 0xFFFFFFFF, 0, 0);
      g_autoptr (Picture) blue = halve_stripes (device, &config, 0xFF2040C0, 0x00FF0000, 0);
      assert_middle_is (white, 0x80FFFFFF);
      assert_middle_is (blue, 0x802040C0);
      if (w == 0 && i == 0)
        assert_pixel (white, 40, 20, 0x80FFFFFF, 0);
    }
  }
}

static void
test_border_shows_without_alpha (GsDevice *device)
{
  static const char *const formats[][2] = { { "RGBA", "RGB" }, { "A420", "I420" },
    { "RGBA", "RGBx" }, { "ARGB", "NV12" }, { "AYUV", "YUY2" }, { "A420", "RGB" } };

  for (guint i = 0; i < count_cases (device, 1, G_N_ELEMENTS (formats)); i++) {
    for (guint w = 0; w < count_cases (device, 2, G_N_ELEMENTS (ways)); w++) {
      GsPassConfig config = { describe (formats[i][0], 162, 80), describe (formats[i][1], 80, 40),
        .map = ways[w].map, .method = ways[w].method };
      g_autoptr (Picture) clear = halve_stripes (device, &config, 0xFF00, 0xFF0000, 0xFF2040C0);
      g_autoptr (Picture) half = halve_stripes (device, &config, 0xFFFFFFFF, 0xFF0000, 0xFF000000);
      assert_middle_is (clear, 0xFF2040C0);
      if (config.out.format->model == GS_MODEL_RGB || w == 2)
        assert_middle_is (half, 0xFF808080);
    }
  }
}

/* Expects the colour 0xRRGGBB in the top half of a tensor, and the border below it. */
static void
assert_network_sees (GsDevice *device, const char *format, guint32 even, guint32 odd, guint32 seen)
{
  enum { SIZE = 18, COUNT = 3 * SIZE * SIZE, BORDER = 0x28 };
  GsPassConfig config = { describe (format, 4 * SIZE, 4 * SIZE),
    .tensor = { SIZE, SIZE, FALSE, GS_TENSOR_BGR, 3, 3 * SIZE, 1, { 0 }, { 1, 1, 1 } },
    .method = GS_METHOD_AREA };
  GsFrameDesc block = describe ("GRAY8", COUNT * sizeof (float), 1);
  g_autoptr (GsPass) pass = build_pass (device, &config);
  g_autoptr (Picture) in = paint_stripes (&config.in, even, odd);
  g_autoptr (Picture) out = picture_new (&block, LAYOUT_ALIGNED);
  GsGeometry geometry = gs_geometry_default (&config);
  const float *levels = (const float *) gs_plane_row (&out->frame.planes[0], 0);

  geometry.target.height = SIZE / 2;
  geometry.border = 0xFF000000 | BORDER;
  run_pass (device, pass, in, out, &geometry);
  for (int i = 0; i < COUNT; i++) {
    int c = i % 3, x = i / 3 % SIZE, y = i / 3 / SIZE;
    double expected = (y < SIZE / 2 ? seen : BORDER) >> 8 * c & 255;
    /* At the sides, chroma has one stripe fewer. */
    if (x == 0 || x == SIZE - 1)
      continue;
    g_assert_cmpfloat_with_epsilon (levels[i], expected, 2.5);
    g_assert_cmpfloat_with_epsilon (
        gs_reference_sample (&config, &in->frame, &geometry, c, x, y, NULL), expected, 2.5);
  }
}

static const char *const network_formats[] = { "RGBA", "A420", "AYUV" };

static void
test_network_sees_no_hidden_colour (GsDevice *device)
{
  for (guint i = 0; i < count_cases (device, 1, G_N_ELEMENTS (network_formats)); i++)
    assert_network_sees (device, network_formats[i], 0xFF0064C8, 0x00FF0000, 0x003278);
}

static void
test_network_ignores_unset_alpha (GsDevice *device)
{
  for (guint i = 0; i < count_cases (device, 1, G_N_ELEMENTS (network_formats)); i++)
    assert_network_sees (device, network_formats[i], 0x000064C8, 0x00C80000, 0x643264);
}

static void
test_transparent_border_tints_nothing (GsDevice *device)
{
  static const char *const formats[][2] = { { "NV12", "RGBA" }, { "RGBA", "RGBA" },
    { "I420", "A420" }, { "RGB", "A420" }, { "A420", "A420" }, { "P010_10LE", "AYUV" } };

  for (guint i = 0; i < count_cases (device, 2, G_N_ELEMENTS (formats)); i++) {
    GsPassConfig config = { describe (formats[i][0], 40, 40), describe (formats[i][1], 40, 40),
      .map = GS_MAP_PERSPECTIVE, .method = GS_METHOD_BILINEAR };
    g_autoptr (GsPass) pass = build_pass (device, &config);
    g_autoptr (Picture) in = paint_stripes (&config.in, 0xFF2040C0, 0xFF2040C0);
    g_autoptr (Picture) out = picture_new (&config.out, LAYOUT_ALIGNED);
    GsGeometry geometry = gs_geometry_default (&config);
    geometry.border = 0x00FF0000;
    geometry.matrix[2] = -4.5;
    run_pass (device, pass, in, out, &geometry);
    assert_pixel (out, 4, 20, 0x802040C0, 2);
    assert_pixel (out, 6, 20, 0xFF2040C0, 2);
  }
}

static void
copy_colour (Picture *to, const Picture *from)
{
  for (int c = 0; c < 3; c++) {
    const GsComponent *component = &from->desc.format->components[c];
    for (int y = 0; y < gs_subsampled (from->desc.height, component->shift_y); y++) {
      for (int x = 0; x < gs_subsampled (from->desc.width, component->shift_x); x++)
        picture_write (to, c, x, y, gs_reference_read (&from->desc, &from->frame, c, x, y));
    }
  }
}

/* The rows' padding is noise, and so transparent. */
static void
test_opaque_frames_are_as_without_alpha (GsDevice *device)
{
  static const char *const twins[][2] = { { "RGBA", "RGBx" }, { "A420", "I420" } };

  for (guint i = 0; i < count_cases (device, 2, 2 * G_N_ELEMENTS (ways)); i++) {
    g_autoptr (GPtrArray) kept = g_ptr_array_new_with_free_func ((GDestroyNotify) picture_free);
    for (int twin = 0; twin < 2; twin++) {
      const char *format = twins[i / 4][twin];
      GsPassConfig config = { describe (format, 101, 61), describe (format, 70, 45),
        .map = ways[i % 4].map, .method = ways[i % 4].method };
      g_autoptr (GsPass) pass = build_pass (device, &config);
      GsGeometry geometry = gs_geometry_default (&config);
      g_ptr_array_add (kept, picture_new (&config.in, LAYOUT_ALIGNED));
      g_ptr_array_add (kept, picture_new (&config.out, LAYOUT_ALIGNED));
      picture_set_alpha (kept->pdata[0], ALPHA_OPAQUE);
      if (twin)
        copy_colour (kept->pdata[2], kept->pdata[0]);
      memcpy (geometry.matrix, (double[]){ 1.3, 0.2, -3, -0.2, 1.3, 5 }, 6 * sizeof (double));
      run_pass (device, pass, kept->pdata[2 * twin], kept->pdata[2 * twin + 1], &geometry);
    }
    Picture *with = kept->pdata[1];
    g_autofree guint8 *before = g_memdup2 (with->host.data, with->host.size);
    picture_set_alpha (with, ALPHA_OPAQUE);
    copy_colour (with, kept->pdata[3]);
    g_assert_cmpmem (with->host.data, with->host.size, before, with->host.size);
  }
}

/* Frames of odd sizes, cropped at odd places, with every kind of alpha. */
static void
test_follows_the_reference (GsDevice *device)
{
  static const char *const formats[][2] = { { "A420", "A420" }, { "BGRA", "A420" },
    { "A420", "NV12" }, { "A420", "RGBA" }, { "AYUV", "RGB" }, { "ARGB", "ARGB" },
    { "I420_10LE", "A420" }, { "RGBA", "GRAY8" }, { "GRAY8", "A420" } };
  guint n = G_N_ELEMENTS (formats);

  for (guint i = 0; i < count_cases (device, 4, n * G_N_ELEMENTS (ways)); i++) {
    guint w = (i % n + i / n + 1) % G_N_ELEMENTS (ways);
    GsPassConfig config = { describe (formats[i % n][0], 75, 37),
      describe (formats[i % n][1], 47, 27), .map = ways[w].map, .method = ways[w].method };
    g_autoptr (GsPass) pass = build_pass (device, &config);
    for (Alpha kind = 0; kind < N_ALPHAS; kind++) {
      g_autoptr (Picture) in = picture_new (&config.in, LAYOUT_ALIGNED);
      g_autoptr (Picture) out = picture_new (&config.out, LAYOUT_ALIGNED);
      GsGeometry geometry = gs_geometry_default (&config);
      geometry.source = (GsRect){ 3, 5, 72, 32 };
      geometry.border = g_test_rand_int ();
      memcpy (geometry.matrix, (double[]){ 1.61, 0.1, -3, -0.1, 1.33, 1 }, 6 * sizeof (double));
      picture_set_alpha (in, kind);
      run_pass (device, pass, in, out, &geometry);
      g_autofree char *fault = find_fault (&config, &geometry, &in->frame, &out->frame, 1);
      g_assert_cmpstr (fault, ==, NULL);
    }
  }
}

int
main (int argc, char **argv)
{
  gs_test_init (&argc, &argv);
  add_per_form ("/alpha/edges-keep-their-colour", test_edges_keep_their_colour);
  add_per_form ("/alpha/border-shows-without-alpha", test_border_shows_without_alpha);
  add_per_form ("/alpha/network-sees-no-hidden-colour", test_network_sees_no_hidden_colour);
  add_per_form ("/alpha/network-ignores-unset-alpha", test_network_ignores_unset_alpha);
  add_per_form ("/alpha/transparent-border-tints-nothing", test_transparent_border_tints_nothing);
  add_per_form (
      "/alpha/opaque-frames-are-as-without-alpha", test_opaque_frames_are_as_without_alpha);
  add_per_form ("/alpha/follows-the-reference", test_follows_the_reference);
  return g_test_run ();
}
