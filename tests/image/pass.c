/* Every form of the pass against the reference, on seeded random work. */
#include <math.h>
#include <string.h>

#include "image/matrix.h"
#include "judge.h"
#include "support/support.h"

static const GsMethod warp_methods[] = { GS_METHOD_NEAREST, GS_METHOD_BILINEAR, GS_METHOD_BICUBIC };

#define pick(count) g_test_rand_int_range (0, count)
#define between(low, high) g_test_rand_double_range (low, high)

static guint
count_formats (void)
{
  guint count = 1;

  while (gs_format_nth (count))
    count++;
  return count;
}

static int
random_size (void)
{
  static const int limits[] = { 1, 4, 20, 70, 70, 150 };

  return 1 + pick (limits[pick (G_N_ELEMENTS (limits))]);
}

static GsFrameDesc
random_desc (guint format)
{
  return (GsFrameDesc){ gs_format_nth (format), random_size (), random_size (),
    { pick (GS_MATRIX_FCC + 1), pick (2), pick (2), pick (2), GS_TRANSFER_SDR,
        GS_PRIMARIES_BT709 } };
}

static void
random_light (GsColour *colour)
{
  colour->transfer = pick (GS_N_TRANSFERS);
  /* HLG is undefined for a colour with no luminance, which XYZ has. */
  colour->primaries =
      pick (colour->transfer == GS_TRANSFER_HLG ? GS_PRIMARIES_XYZ : GS_N_PRIMARIES);
}

/* Round @round reads format @round, and half of the rounds keep it. */
static GsPassConfig
random_config (guint round, gboolean warps)
{
  guint formats = count_formats ();
  GsPassConfig config = { .in = random_desc (round % formats),
    .out = random_desc (pick (formats)),
    .map = warps ? GS_MAP_PERSPECTIVE + MAX (pick (5) - 2, 0) : GS_MAP_RESIZE,
    .method = warps ? warp_methods[pick (3)]
        : pick (3)  ? (GsMethod) pick (GS_N_METHODS)
                    : GS_METHOD_BILINEAR,
    .edges = pick (2) ? GS_EDGES_BORDER : (GsEdges) pick (4) };

  if (pick (2)) {
    config.out.format = config.in.format;
    config.out.colour = config.in.colour;
  }
  if (!pick (6)) {
    random_light (&config.in.colour);
    random_light (&config.out.colour);
  }
  if (!pick (5)) {
    config.out.width = config.in.width;
    config.out.height = config.in.height;
  }
  return config;
}

static GsRect
random_rect (GsRect whole)
{
  int x = pick (whole.width), y = pick (whole.height);

  return pick (2) ? whole
                  : (GsRect){ x, y, 1 + pick (whole.width - x), 1 + pick (whole.height - y) };
}

/* Mostly a turn about the centres; sometimes far off, or across a horizon. */
static void
random_matrix (GsGeometry *geometry)
{
  double angle = between (-G_PI, G_PI), zoom = between (0.3, 2), tilt = pick (3) ? 0.002 : 0.05;
  double reach = pick (4) ? 3 : 500;
  double centred[9] = { 1, 0, -geometry->target.width / 2.0, 0, 1, -geometry->target.height / 2.0,
    0, 0, 1 };
  double turn[9] = { zoom * cos (angle), -zoom * sin (angle), 0, zoom * sin (angle),
    zoom * cos (angle), 0, between (-tilt, tilt), between (-tilt, tilt), 1 };
  double placed[9] = { 1, 0, geometry->source.width / 2.0 + between (-reach, reach), 0, 1,
    geometry->source.height / 2.0 + between (-reach, reach), 0, 0, 1 };

  gs_matrix_multiply (turn, centred, geometry->matrix);
  gs_matrix_multiply (placed, geometry->matrix, geometry->matrix);
}

static void
random_lens (GsGeometry *geometry, GsMapKind map)
{
  double width = geometry->target.width, height = geometry->target.height;
  double focal =
      MAX (width, height) * (map == GS_MAP_FISHEYE ? between (0.1, 1) : between (0.7, 2));
  double rays[9] = { 1 / focal, 0, -width / 2 / focal, 0, 1 / focal, -height / 2 / focal, 0, 0, 1 };

  memcpy (geometry->matrix, rays, sizeof rays);
  geometry->lens = (GsLens){ geometry->source.width * between (0.3, 1),
    geometry->source.height * between (0.3, 1), geometry->source.width / 2.0,
    geometry->source.height / 2.0, between (-1, 1), { 0 } };
  for (int i = 0; i < 8; i++)
    geometry->lens.k[i] = between (-0.1, 0.1);
}

/* Bit 0 of @which flips x, bit 1 flips y, and bit 2 swaps the axes. */
static void
set_turn (GsGeometry *geometry, int which)
{
  double *m = memset (geometry->matrix, 0, sizeof geometry->matrix);

  m[which & 4 ? 1 : 0] = which & 1 ? -1 : 1;
  m[which & 4 ? 3 : 4] = which & 2 ? -1 : 1;
  m[2] = which & 1 ? geometry->source.width - 1 : 0;
  m[5] = which & 2 ? geometry->source.height - 1 : 0;
  m[8] = 1;
}

static GsGeometry
random_geometry (const GsPassConfig *config)
{
  GsGeometry geometry = gs_geometry_default (config);

  geometry.border = g_test_rand_int ();
  geometry.source = random_rect (geometry.source);
  if (config->map == GS_MAP_RESIZE && !pick (3)) {
    const GsRect all = gs_geometry_get_window (&geometry);
    geometry.window = random_rect ((GsRect){ 0, 0, all.width, all.height });
    geometry.window.x += all.x;
    geometry.window.y += all.y;
  } else if (config->map == GS_MAP_RESIZE)
    geometry.target = random_rect (geometry.target);
  else if (config->map != GS_MAP_PERSPECTIVE)
    random_lens (&geometry, config->map);
  else if (pick (5))
    random_matrix (&geometry);
  else
    set_turn (&geometry, pick (8));
  return geometry;
}

/* Compiling is what costs on a GPU back end, so it gets fewer passes and more runs of each. */
static void
judge_random_passes (GsDevice *device, gboolean warps)
{
  gboolean is_cpu = gs_device_is_cpu (device);
  guint formats = count_formats (), step = gs_test_compiles_slowly (device) ? 3 : 1;
  guint rounds = formats * (is_cpu ? 8 : 1) * (g_test_thorough () ? (is_cpu ? 10 : 2) : 1);

  for (guint round = warps; round < rounds; round += step) {
    GsPassConfig config = random_config (round, warps);
    g_autoptr (GsPass) pass = build_pass (device, &config);
    gboolean ragged = !gs_test_compiles_slowly (device) || round % 4 == 0;
    for (int run = 0; run < (is_cpu ? 3 : 8); run++) {
      GsGeometry geometry = random_geometry (&config);
      judge_pass (device, pass, &config, &geometry, ragged && run % 3 == 1);
    }
  }
}

static void
test_random_resizes (GsDevice *device)
{
  judge_random_passes (device, FALSE);
}

static void
test_random_warps (GsDevice *device)
{
  judge_random_passes (device, TRUE);
}

static void
test_extreme_resizes (GsDevice *device)
{
  static const int sizes[][4] = { { 16384, 2, 16383, 3 }, { 3, 16381, 2, 16384 },
    { 16384, 1, 1, 1 }, { 1, 16384, 3, 2 }, { 1, 1, 700, 5 }, { 1920, 30, 256, 4 } };
  static const GsMethod methods[] = { GS_METHOD_NEAREST, GS_METHOD_BILINEAR, GS_METHOD_LANCZOS };

  for (guint m = 0; m < G_N_ELEMENTS (methods); m++) {
    for (guint i = 0; i < G_N_ELEMENTS (sizes); i++) {
      GsPassConfig config = { .in = describe ("NV12", sizes[i][0], sizes[i][1]),
        .out = describe ("NV12", sizes[i][2], sizes[i][3]),
        .method = methods[m] };
      g_autoptr (GsPass) pass = build_pass (device, &config);
      GsGeometry geometry = gs_geometry_default (&config);
      judge_pass (device, pass, &config, &geometry, LAYOUT_ALIGNED);
    }
  }
}

/* Far coordinates, terms that cancel, and matrices that need only be safe. */
static void
test_extreme_warps (GsDevice *device)
{
  static const struct {
    int size[2];
    double matrix[9];
  } warps[] = {
    { { 8192, 9 }, { 0.99993, 0.1, 0.3, 0.0004, 1.01, -1.7, 1e-7, 0, 1 } },
    { { 9, 16384 }, { 1.01, 0.0001, 0.3, 0.2, -0.99991, 16381.2, 0, 0, 1 } },
    { { 4000, 9 }, { -0.999, 0, 3999.3, 0, 0.01, 0.01, -0.000249, 0, 1 } },
    { { 40, 40 }, { 1e30, -1e30, 5, 1e-30, 1e38, 1e300, 1e-9, 0, 1e-40 } },
    { { 40, 40 }, { NAN, 0, 0, 0, INFINITY, 0, 0, 0, 1 } },
  };

  for (guint i = 0; i < G_N_ELEMENTS (warps); i++) {
    GsFrameDesc desc = describe ("RGBA", warps[i].size[0], warps[i].size[1]);
    GsPassConfig config = { desc, desc, .map = GS_MAP_PERSPECTIVE, .method = GS_METHOD_BILINEAR };
    g_autoptr (GsPass) pass = build_pass (device, &config);
    GsGeometry geometry = gs_geometry_default (&config);
    memcpy (geometry.matrix, warps[i].matrix, sizeof geometry.matrix);
    judge_pass (device, pass, &config, &geometry, LAYOUT_ALIGNED);
  }
}

/* Each plane must come out as its own samples, rearranged. */
static void
assert_turned (const Picture *in, const Picture *out, int which)
{
  for (int c = 0; c < GS_MAX_COMPONENTS && in->desc.format->components[c].depth; c++) {
    const GsComponent *component = &in->desc.format->components[c];
    int width = gs_subsampled (in->desc.width, component->shift_x);
    int height = gs_subsampled (in->desc.height, component->shift_y);
    for (int i = 0; i < width * height; i++) {
      int x = which & 1 ? width - 1 - i % width : i % width;
      int y = which & 2 ? height - 1 - i / width : i / width;
      g_assert_cmpint (gs_reference_read (&in->desc, &in->frame, c, i % width, i / width), ==,
          gs_reference_read (&out->desc, &out->frame, c, which & 4 ? y : x, which & 4 ? x : y));
    }
  }
}

static void
test_turns_are_lossless (GsDevice *device)
{
  static const struct {
    const char *format;
    GsMethod method;
    int turns; /* 4:2:2 can only be flipped */
  } cases[] = { { "NV12", GS_METHOD_BILINEAR, 8 }, { "RGBA", GS_METHOD_BICUBIC, 8 },
    { "GRAY16_LE", GS_METHOD_BILINEAR, 8 }, { "YUY2", GS_METHOD_NEAREST, 4 } };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    for (int n = 0; n < 2 * cases[i].turns; n++) {
      int which = n / 2, width = 140 + n % 2, height = 36 + n % 2;
      GsPassConfig config = { describe (cases[i].format, width, height),
        describe (cases[i].format, which & 4 ? height : width, which & 4 ? width : height),
        .map = GS_MAP_PERSPECTIVE, .method = cases[i].method };
      g_autoptr (GsPass) pass = build_pass (device, &config);
      g_autoptr (Picture) in = picture_new (&config.in, LAYOUT_ALIGNED);
      g_autoptr (Picture) out = picture_new (&config.out, LAYOUT_ALIGNED);
      GsGeometry geometry = gs_geometry_default (&config);
      set_turn (&geometry, which);
      run_pass (device, pass, in, out, &geometry);
      assert_turned (in, out, which);
    }
  }
}

static double
read_element (const guint8 *bytes, gboolean half)
{
  int bits = bytes[0] | bytes[1] << 8, exponent = bits >> 10 & 31;
  float value;

  if (half)
    return (bits >> 15 ? -1 : 1) *
        ldexp ((bits & 1023) + (exponent ? 1024 : 0), MAX (exponent, 1) - 25);
  memcpy (&value, bytes, sizeof value);
  return value;
}

/* The elements that lie before pixel (0, 0). */
static gssize
tensor_origin (const GsTensorDesc *tensor)
{
  return (tensor->width - 1) * MAX (-tensor->x_stride, 0) +
      (tensor->height - 1) * MAX (-tensor->y_stride, 0);
}

/* The tensor has room for four channels, and those not written must keep their bytes. */
static void
judge_tensor (GsDevice *device, const GsPassConfig *config)
{
  const GsTensorDesc *tensor = &config->tensor;
  int bytes = tensor->half ? 2 : 4, pixels = tensor->width * tensor->height;
  GsFrameDesc block = describe ("GRAY8", 4 * pixels * bytes, 1);
  g_autoptr (GsPass) pass = build_pass (device, config);
  g_autoptr (Picture) in = picture_new (&config->in, LAYOUT_ALIGNED);
  g_autoptr (Picture) out = picture_new (&block, LAYOUT_ALIGNED);
  g_autofree guint8 *before = g_memdup2 (out->host.data, out->host.size);
  GsGeometry geometry = gs_geometry_default (config);

  geometry.target = (GsRect){ 0, 3, tensor->width, tensor->height - 7 };
  out->frame.planes[0].offset += bytes * tensor_origin (tensor);
  run_pass (device, pass, in, out, &geometry);
  for (int i = 0; i < pixels * (tensor->channels == GS_TENSOR_GRAY ? 1 : 3); i++) {
    int c = i / pixels, x = i % tensor->width, y = i % pixels / tensor->width;
    gsize at = out->frame.planes[0].offset +
        bytes * (x * tensor->x_stride + y * tensor->y_stride + c * tensor->channel_stride);
    double level =
        read_element (out->host.data + at, tensor->half) * tensor->std[c] + tensor->mean[c];
    g_assert_cmpfloat_with_epsilon (level, round (level), tensor->half ? 0.13 : 1e-3);
    g_assert_cmpfloat_with_epsilon (round (level),
        round (gs_reference_sample (config, &in->frame, &geometry, c, x, y, NULL)), 2.5);
    memcpy (before + at, out->host.data + at, bytes);
  }
  g_assert_cmpmem (out->host.data, out->host.size, before, out->host.size);
}

static void
test_tensors (GsDevice *device)
{
  static const char *const formats[] = { "NV12", "RGB", "YUY2" };
  static const GsMethod methods[] = { GS_METHOD_BILINEAR, GS_METHOD_BILINEAR2, GS_METHOD_BICUBIC };

  for (int i = 0; i < (gs_device_is_cpu (device) ? 36 : 3); i++) {
    gboolean planar = i / 2 % 2;
    GsPassConfig config = { .in = describe (formats[i % 3], 301, 171),
      .tensor = { 40, 31, i % 2, (i + i / 3) % 3, planar ? 1 : 4, planar ? 40 : 160,
          planar ? 40 * 31 : 1, { 123.675F, 116.28F, 0 }, { 58.395F, 127.5F, 255 } },
      .method = methods[(i + i / 9) % 3] };
    judge_tensor (device, &config);
  }
}

/* All eight turns and flips, by the bits of set_turn(), with channels first and last. */
static void
test_turned_tensors (GsDevice *device)
{
  enum { WIDTH = 40, HEIGHT = 31 };

  for (int i = 0; i < 16; i++) {
    gssize unit = i & 8 ? 1 : 4;
    gssize across = i & 4 ? HEIGHT * unit : unit, down = i & 4 ? unit : WIDTH * unit;
    GsPassConfig config = { .in = describe ("NV12", 90, 50),
      .tensor = { WIDTH, HEIGHT, FALSE, GS_TENSOR_RGB, i & 1 ? -across : across,
          i & 2 ? -down : down, i & 8 ? WIDTH * HEIGHT : 1, { 0 }, { 255, 255, 255 } },
      .method = GS_METHOD_BILINEAR };
    judge_tensor (device, &config);
  }
}

static void
test_tensor_before_its_buffer (GsDevice *device)
{
  GsPassConfig config = { .in = describe ("NV12", 8, 8),
    .tensor = { 4, 4, FALSE, GS_TENSOR_RGB, -12, 3, 1, { 0 }, { 1, 1, 1 } },
    .method = GS_METHOD_BILINEAR };
  GsFrameDesc block = describe ("GRAY8", 400, 1);
  g_autoptr (GsPass) pass = build_pass (device, &config);
  g_autoptr (Picture) in = picture_new (&config.in, LAYOUT_ALIGNED);
  g_autoptr (Picture) out = picture_new (&block, LAYOUT_ALIGNED);
  g_autoptr (GError) error = NULL;
  GsGeometry geometry = gs_geometry_default (&config);

  out->frame.planes[0].offset = sizeof (float) * (tensor_origin (&config.tensor) - 1);
  g_assert_false (gs_pass_enqueue (pass, NULL, &in->frame, &out->frame, &geometry, 0, &error));
  g_assert_error (error, GS_ERROR, GS_ERROR_INVALID);
}

static void
test_bad_arguments (GsDevice *device)
{
  GsPassConfig config = { .in = describe ("NV12", 16, 16), .out = describe ("NV12", 16385, 8) };
  g_autoptr (GError) error = NULL;

  g_assert_null (gs_pass_new (device, &config, &error));
  g_assert_error (error, GS_ERROR, GS_ERROR_UNSUPPORTED);
  config.out.width = 8;

  g_autoptr (GsPass) pass = build_pass (device, &config);
  g_autoptr (Picture) in = picture_new (&config.in, LAYOUT_ALIGNED);
  g_autoptr (Picture) out = picture_new (&config.out, LAYOUT_ALIGNED);
  GsGeometry geometry = gs_geometry_default (&config);
  for (int fault = 0; fault < 3; fault++) {
    g_clear_error (&error);
    geometry.source.x = fault == 0;
    in->host.size -= fault == 1;
    in->host.size += fault == 2;
    out->frame.planes[1].stride = fault == 2 ? 7 : 8;
    g_assert_false (gs_pass_enqueue (pass, NULL, &in->frame, &out->frame, &geometry, 0, &error));
    g_assert_error (error, GS_ERROR, GS_ERROR_INVALID);
  }
}

static void
test_cuda_builds (GsDevice *device, gconstpointer data)
{
  const GsPassConfig configs[] = {
    { describe ("NV12", 64, 64), describe ("RGBA", 64, 64), .map = GS_MAP_PERSPECTIVE,
        .method = GS_METHOD_BILINEAR },
    { describe ("RGB", 64, 64), describe ("YUY2", 64, 64), .map = GS_MAP_PINHOLE,
        .method = GS_METHOD_NEAREST, .edges = GS_EDGES_WRAP },
    { describe ("GRAY16_LE", 64, 64), describe ("GRAY8", 64, 64), .map = GS_MAP_FISHEYE,
        .method = GS_METHOD_BICUBIC, .edges = GS_EDGES_MIRROR },
    { describe ("P010_10LE", 64, 64), describe ("I420", 32, 32), .method = GS_METHOD_LANCZOS },
    { describe ("NV12", 64, 64), .tensor = { .width = 16, .height = 16, .half = TRUE },
        .method = GS_METHOD_BILINEAR },
    { describe ("A420", 64, 64), describe ("NV12", 64, 64), .map = GS_MAP_PERSPECTIVE,
        .method = GS_METHOD_BILINEAR },
    { describe ("A420", 64, 64), describe ("RGB", 32, 32), .method = GS_METHOD_AREA },
  };

  for (guint i = 0; i < G_N_ELEMENTS (configs); i++) {
    GsPassConfig config = configs[i];
    config.in.colour.transfer = i == 3 ? GS_TRANSFER_PQ
        : i == 4                       ? GS_TRANSFER_HLG
        : i == 2                       ? GS_TRANSFER_LOG_100
                                       : GS_TRANSFER_SDR;
    gs_pass_free (build_pass (device, &config));
  }
}

int
main (int argc, char **argv)
{
  static const struct {
    const char *path;
    void (*func) (GsDevice *device);
  } tests[] = {
    { "/image/random-resizes", test_random_resizes },
    { "/image/random-warps", test_random_warps },
    { "/image/extreme-resizes", test_extreme_resizes },
    { "/image/extreme-warps", test_extreme_warps },
    { "/image/turns-are-lossless", test_turns_are_lossless },
    { "/image/tensors", test_tensors },
    { "/image/turned-tensors", test_turned_tensors },
    { "/image/tensor-before-its-buffer", test_tensor_before_its_buffer },
    { "/image/bad-arguments", test_bad_arguments },
  };

  gs_test_init (&argc, &argv);
  for (guint i = 0; i < G_N_ELEMENTS (tests); i++)
    add_per_form (tests[i].path, tests[i].func);
  gs_test_add_cuda_build ("/image/cuda-builds", test_cuda_builds, NULL);
  return g_test_run ();
}
